//! The little that the reader needs to know about what it leaves opaque.

use super::header::Header;
use super::syntax::Instruction;
use crate::ir::{Facts, Kind, Size};

/// The widest subgroup that Vulkan allows.
const MAX_SUBGROUP: u64 = 128;
/// More than any framebuffer's width or height.
const MAX_FRAMEBUFFER: f64 = 65536.0;

/// Where the position is in a vertex that Intel's compiler has laid out. Slot 0 is the header.
const POSITION_SLOT: u32 = 1;

/// Memories that cannot overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Memory {
    /// Variables, scratch space and arrays of registers.
    Private,
    Shared,
    Buffers,
    Outputs,
}

/// How an instruction touches memory.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub memory: Memory,
    pub reads: bool,
    pub writes: bool,
}

pub(super) fn access(instruction: &Instruction) -> Option<Access> {
    let has = |words: &[&str]| instruction.name.split('_').any(|word| words.contains(&word));
    let memory = match () {
        _ if !instruction.intrinsic && instruction.name != "call" => return None,
        _ if has(&["constant", "id", "index", "size"]) => return None,
        _ if has(&["ssbo", "global", "image"]) => Memory::Buffers,
        _ if has(&["deref", "scratch", "reg", "call"]) => Memory::Private,
        _ if has(&["shared", "payload"]) => Memory::Shared,
        _ if has(&["output", "urb"]) => Memory::Outputs,
        _ => return None,
    };
    let unchanging =
        instruction.attribute("access").is_some_and(|access| access.contains("reorderable"));
    let both = has(&["atomic", "copy", "call"]);
    Some(Access {
        memory,
        reads: both || (has(&["load"]) && !unchanging),
        writes: both || has(&["store"]),
    })
}

/// Whether the instruction may write the position, or names a variable that may be it.
pub(super) fn touches_position(instruction: &Instruction, header: &Header) -> bool {
    match instruction.name {
        "deref_var" => {
            let variable =
                instruction.details.trim_start_matches('&').split(' ').next().unwrap_or_default();
            instruction.details.contains("(shader_out ") && !header.varyings.contains(variable)
        }
        "store_urb_vec4_intel" if header.position_slot_is_known => {
            let first_slot = instruction.attribute("base").and_then(|base| base.parse().ok());
            first_slot.is_none_or(|slot: u32| slot <= POSITION_SLOT)
        }
        // A store that is lowered past its location could be anything.
        name if name.starts_with("store_") && (name.contains("output") || name.contains("urb")) => {
            matches!(instruction.attribute("location"), None | Some("0" | "VARYING_SLOT_POS"))
        }
        _ => false,
    }
}

/// Whether the instruction reads a texture at float coordinates.
pub(super) fn is_sample(instruction: &Instruction) -> bool {
    let name = instruction.name.rsplit(')').next().unwrap_or_default();
    matches!(name, "tex" | "txb" | "txl" | "txd" | "tg4")
}

/// How the results are to be read, where the instruction tells.
pub(super) fn kind(instruction: &Instruction) -> Option<Kind> {
    const BOOLEANS: [&str; 8] = [
        "vote_",
        "quad_vote_",
        "elect",
        "inverse_ballot",
        "is_",
        "load_front_face",
        "load_helper_invocation",
        "b32a",
    ];
    let name = instruction.name;
    if BOOLEANS.iter().any(|start| name.starts_with(start)) && !name.ends_with("_fsign") {
        return Some(Kind::Bool);
    }
    let ty = instruction.attribute("dest_type").or_else(|| name.strip_prefix('('))?;
    let kinds = [("float", Kind::Float), ("int", Kind::Int), ("uint", Kind::Uint)];
    kinds.into_iter().find(|(start, _)| ty.starts_with(start)).map(|(_, kind)| kind)
}

/// What is certain of one component of a system value.
pub(super) fn facts(name: &str, component: usize, size: Size, header: &Header) -> Option<Facts> {
    let any = Facts::any(size);
    let below = |limit: u64| {
        let known = size.mask() & !(limit.next_power_of_two() - 1);
        Some(Facts { umax: limit - 1, smin: 0, smax: limit as i64 - 1, known, ..any })
            .filter(|_| limit < size.sign_bit())
    };
    let up_to =
        |high: f64| Some(Facts { low: 0.0, high, nan: false, ..any }).filter(|_| size == Size::B32);
    match name {
        "load_subgroup_invocation" | "first_invocation" | "last_invocation" => below(MAX_SUBGROUP),
        "load_local_invocation_id" => below(*header.workgroup?.get(component)?),
        "load_local_invocation_index" | "load_subgroup_id" => {
            below(header.workgroup?.iter().product())
        }
        "load_sample_pos" | "load_sample_pos_or_center" => up_to(1.0),
        "load_frag_coord" if component < 2 => up_to(MAX_FRAMEBUFFER),
        _ => None,
    }
}
