//! [`Target`], a GPU generation, and [`Machine`], a target at one SIMD width.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use super::file::{self, Tables};
use super::hardware::Hardware;
use super::recipe::Recipe;
use super::schema::{Spec, Timing, TimingClass};
use super::simd::{MissingWidth, Simd};
use super::traits::Traits;
use super::vocabulary::Opcode;
use crate::formats::source::Diagnostic;
use crate::ir::{Op, Size};
use crate::names::UnknownName;

/// A GPU generation: its instructions, their restrictions and their timing.
///
/// Parse one of [`Target::NAMES`], or read your own with [`Target::from_toml`]. The default is
/// `tgl`. Cloning is cheap.
#[derive(Clone)]
pub struct Target(Arc<Tables>);

impl Target {
    /// The built-in targets: Gen9, Gen11, Gen12, Xe-HPG and Xe2.
    pub const NAMES: &[&str] = &["skl", "icl", "tgl", "dg2", "lnl"];

    /// Reads a target file. It may inherit from a built-in target.
    pub fn from_toml(text: &str) -> Result<Self, Diagnostic> {
        file::read(text).map(|tables| Self(Arc::new(tables)))
    }

    /// The name that its file gives it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The platform to give `iga64 -p`.
    pub fn platform(&self) -> &str {
        &self.0.platform
    }

    /// Its SIMD widths, the narrowest first. There is at least one.
    pub fn widths(&self) -> &[Simd] {
        &self.0.hardware.widths
    }

    /// The one of its widths that is nearest to `simd`.
    pub(crate) fn width_near(&self, simd: Simd) -> Simd {
        let distance = |own: &Simd| own.lanes().abs_diff(simd.lanes());
        self.widths().iter().copied().min_by_key(distance).expect("a target has a width")
    }

    pub(crate) fn hardware(&self) -> &Hardware {
        &self.0.hardware
    }

    /// What it allows of `opcode`, if it has that.
    pub(crate) fn spec(&self, opcode: Opcode) -> Option<&Spec> {
        self.0.specs[opcode as usize].as_ref()
    }

    pub(crate) fn timing_of(&self, class: TimingClass) -> &Timing {
        &self.0.timing[class as usize]
    }

    pub(in crate::machine) fn recipes(&self, op: Op, n: Size) -> &[Recipe] {
        self.0.recipes[op.sized_index(n)].as_deref().unwrap_or_default()
    }
}

impl FromStr for Target {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        static LOADED: [OnceLock<Target>; Target::NAMES.len()] = [const { OnceLock::new() }; _];
        let index = Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let index =
            index.ok_or_else(|| UnknownName::new("target", name, Self::NAMES.iter().copied()))?;
        let load = || {
            let text = file::builtin(Self::NAMES[index]).expect("each name has a file");
            Self::from_toml(text)
                .unwrap_or_else(|error| panic!("a built-in target is bad: {error}"))
        };
        Ok(LOADED[index].get_or_init(load).clone())
    }
}

impl Default for Target {
    fn default() -> Self {
        "tgl".parse().expect("tgl is built in")
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Target").field(&self.name()).finish()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A target at a SIMD width: all that decides which code is emitted and what it costs.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    target: Target,
    simd: Simd,
    driver: bool,
}

impl Machine {
    /// `target`, running `simd` lanes. If it lacks that width, nothing compiles for the machine:
    /// [`Machine::check_width`] says so beforehand.
    pub fn new(target: Target, simd: Simd) -> Self {
        Self { target, simd, driver: false }
    }

    /// The target.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The SIMD width.
    pub fn simd(&self) -> Simd {
        self.simd
    }

    /// Fails if the target does not have the machine's width.
    pub fn check_width(&self) -> Result<(), MissingWidth> {
        let (target, simd) = (&self.target, self.simd);
        if target.widths().contains(&simd) {
            return Ok(());
        }
        Err(MissingWidth { target: target.name().into(), simd, widths: target.widths().into() })
    }

    pub(in crate::machine) fn register_bytes(&self) -> u32 {
        self.target.hardware().register_bytes
    }

    /// The same machine, used only as Mesa's code generator uses it: no `csel` for selects, no
    /// integer `mad`, no `bfn`, and no extracts folded into integer arithmetic.
    pub(crate) fn as_driver(&self) -> Self {
        Self { driver: true, ..self.clone() }
    }

    pub(in crate::machine) fn is_driver(&self) -> bool {
        self.driver
    }

    pub(in crate::machine) fn traits_cell(&self, op: Op, n: Size) -> &OnceLock<Option<Traits>> {
        &self.target.0.traits[op.sized_index(n)][self.simd as usize][usize::from(self.driver)]
    }
}
