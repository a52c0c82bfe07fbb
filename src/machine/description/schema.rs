//! What a target file says, once its ancestors are merged in. `docs/backend.md` explains the keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::hardware::Hardware;
use super::vocabulary::{Opcode, Ty};

/// A target file, without its recipes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    pub name: Spanned<String>,
    pub platform: Spanned<String>,
    pub hardware: Spanned<Hardware>,
    pub timing: BTreeMap<TimingClass, Timing>,
    pub instructions: BTreeMap<Opcode, Spanned<Spec>>,
}

/// A row of the cycle model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TimingClass {
    #[default]
    Simple,
    ThreeSource,
    /// Takes the place of an instruction's own class for 64-bit types and full multiplies.
    Wide,
    Interpolate,
    Math,
    Power,
    Divide,
}

impl TimingClass {
    pub const COUNT: usize = Self::Divide as usize + 1;
}

/// Cycles that grow with the size of an operand: for each 32 bytes, and a fixed number more.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct Cycles(u8, i8);

impl Cycles {
    /// Mesa's model counts in this many bytes, whatever the size of a register.
    pub const UNIT_BYTES: u32 = 32;

    pub fn for_bytes(self, bytes: u32) -> u32 {
        (u32::from(self.0) * bytes.div_ceil(Self::UNIT_BYTES)).saturating_add_signed(self.1.into())
    }
}

/// The time that a class of instructions takes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Timing {
    /// Until the next instruction can issue, by the size of the destination.
    pub issue: Cycles,
    /// Until the unit is free again, by the size of the execution type.
    pub busy: Cycles,
    /// Until a register, the accumulator and a flag can be read.
    pub latency: [u8; 3],
    /// Whether two factors in one register bank delay the issue.
    #[serde(default)]
    pub bank_conflicts: bool,
}

/// Something that an instruction does at no cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ability {
    /// `-x` and `(abs)x`.
    Negate,
    /// `~x`.
    Invert,
    Saturate,
    /// Sets a flag by comparing its result with zero.
    Flag,
    /// Reads a narrower integer and extends it.
    Extend,
}

/// What a target allows of one opcode.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    /// The types that it can write.
    pub types: Vec<Ty>,
    #[serde(default)]
    can: Vec<Ability>,
    #[serde(default)]
    pub timing: TimingClass,
    /// The types at which it runs on no more than 8 lanes, and on no more than 16.
    #[serde(default)]
    simd8: Vec<Ty>,
    #[serde(default)]
    simd16: Vec<Ty>,
    /// For a three-source instruction, by type: the sources that may be 16-bit immediates.
    #[serde(default)]
    immediates: BTreeMap<Ty, Vec<usize>>,
}

impl Spec {
    pub fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
    }

    /// The most lanes that it runs on when it writes `ty`, if it has a limit of its own.
    pub fn lane_limit(&self, ty: Ty) -> Option<u32> {
        let limits = [(8, &self.simd8), (16, &self.simd16)];
        limits.into_iter().find(|(_, types)| types.contains(&ty)).map(|(lanes, _)| lanes)
    }

    /// Whether source `slot` of `opcode`, writing `ty`, can be an immediate of type `given`.
    pub fn takes_immediate(&self, opcode: Opcode, ty: Ty, slot: usize, given: Ty) -> bool {
        match opcode.arity() {
            1 => opcode == Opcode::Mov && given.bytes() > 1,
            2 => slot == 1 && matches!(given.bytes(), 2 | 4),
            _ => {
                let slots = self.immediates.get(&ty);
                slot != 1 && given.bytes() == 2 && slots.is_some_and(|slots| slots.contains(&slot))
            }
        }
    }
}
