//! What the lines before a dump's first function say.

use super::Fault;
use super::log::Dump;
use crate::hash::Set;
use crate::ir::{Denormals, Size, Stage};

const FLOAT_SIZES: [Size; 3] = [Size::B16, Size::B32, Size::B64];

pub(super) struct Header<'a> {
    pub name: &'a str,
    pub stage: Stage,
    pub denormals: Denormals,
    pub workgroup: Option<[u64; 3]>,
    /// The output variables that are known not to be the position.
    pub varyings: Set<&'a str>,
    /// Whether it writes one vertex with one position, so that the position's slot is fixed.
    pub position_slot_is_known: bool,
    controls: [Controls; 3],
}

/// What a shader demands of the floats of one size.
#[derive(Clone, Copy)]
struct Controls {
    denormals: Denormals,
    /// Signed zeros, infinities or NaNs must be preserved.
    preserve: bool,
    /// It rounds toward zero, or its demands cannot be decoded.
    foreign: bool,
}

/// Where each group of three bits, one per size, starts in `float_controls_execution_mode`.
struct Layout {
    keep: u32,
    flush: u32,
    toward_zero: u32,
    preserve: &'static [u32],
}

const RELEASE_23: Layout = Layout { keep: 0, flush: 3, toward_zero: 12, preserve: &[6] };
const RELEASE_25: Layout = Layout { keep: 9, flush: 12, toward_zero: 18, preserve: &[0, 3, 6] };
const RELEASE_26: Layout = Layout { keep: 0, flush: 3, toward_zero: 9, preserve: &[] };

impl<'a> Header<'a> {
    pub fn new(dump: &Dump<'a>) -> Result<Self, Fault<'a>> {
        let controls = controls(dump)?;
        Ok(Header {
            name: dump.field("name").or_else(|| dump.field("label")).unwrap_or_default(),
            stage: match dump.stage {
                "VERTEX" => Stage::Vertex,
                "TESS_CTRL" => Stage::TessControl,
                "TESS_EVAL" => Stage::TessEval,
                // A mesh shader writes positions as a geometry shader does.
                "GEOMETRY" | "MESH" => Stage::Geometry,
                "FRAGMENT" => Stage::Fragment,
                _ => Stage::Compute,
            },
            denormals: controls[1].denormals,
            workgroup: workgroup(dump),
            varyings: dump.header.iter().filter_map(|line| varying(line)).collect(),
            position_slot_is_known: dump.stage == "VERTEX" && dump.field("view_mask").is_none(),
            controls,
        })
    }

    fn controls(&self, size: Size) -> Option<Controls> {
        FLOAT_SIZES.iter().position(|&float| float == size).map(|index| self.controls[index])
    }

    /// Whether a program can express what the shader demands of floats of this size.
    pub fn models(&self, size: Size) -> bool {
        self.controls(size).is_none_or(|controls| {
            !controls.foreign
                && (controls.denormals == self.denormals || controls.denormals == Denormals::Either)
        })
    }

    /// Whether every operation on floats of this size is to be exact.
    pub fn preserves(&self, size: Size) -> bool {
        self.controls(size).is_some_and(|controls| controls.preserve)
    }
}

fn controls<'a>(dump: &Dump<'a>) -> Result<[Controls; 3], Fault<'a>> {
    let text = dump.field("float_controls_execution_mode").unwrap_or("0x0");
    let mode = text.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
    let mode =
        mode.ok_or_else(|| Fault::new(text, "expected the float controls in hexadecimal"))?;
    let layout = if mode == 0 { Some(RELEASE_25) } else { layout(dump, text, mode) };
    Ok([0, 1, 2].map(|index| {
        let Some(layout) = &layout else {
            return Controls { denormals: Denormals::Either, preserve: true, foreign: true };
        };
        let set = |first: u32| mode >> (first + index) & 1 != 0;
        let denormals = match (set(layout.keep), set(layout.flush)) {
            (_, true) => Denormals::Flush,
            (true, _) => Denormals::Keep,
            _ => Denormals::Either,
        };
        Controls {
            denormals,
            preserve: layout.preserve.iter().any(|&first| set(first)),
            foreign: set(layout.toward_zero),
        }
    }))
}

/// A dump does not name its release, but its other lines usually betray the layout.
fn layout(dump: &Dump, text: &str, mode: u32) -> Option<Layout> {
    let mentions = |mark| dump.functions.iter().flatten().any(|line| line.contains(mark));
    if text.len() == "0x0000".len() {
        Some(RELEASE_23)
    } else if mentions("// exact") || mentions("preserve:") {
        Some(RELEASE_26)
    } else if dump.field("source_sha1").is_some() {
        None
    } else {
        (dump.field("max_subgroup_size").is_none() || mode >> 12 != 0 || mentions("! "))
            .then_some(RELEASE_25)
    }
}

/// `None` if the size is variable, which the line says after the last number.
fn workgroup(dump: &Dump) -> Option<[u64; 3]> {
    let text = dump.field("workgroup_size").or_else(|| dump.field("workgroup-size"))?;
    let extent =
        |text: &str| text.trim().parse::<u16>().ok().filter(|&extent| extent > 0).map(u64::from);
    text.split(',').map(extent).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn varying(line: &str) -> Option<&str> {
    let (declaration, slot) = line.strip_prefix("decl_var ")?.split_once(" (VARYING_SLOT_")?;
    declaration.split_whitespace().last().filter(|_| !slot.starts_with("POS"))
}
