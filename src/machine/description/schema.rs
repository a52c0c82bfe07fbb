//! What a target file says, once its ancestors are merged in. `docs/backend.md` explains the keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::vocabulary::{Opcode, Ty};

/// A target file, without its recipes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    pub name: Spanned<String>,
    pub platform: Spanned<String>,
    pub hardware: Hardware,
    pub timing: BTreeMap<TimingClass, Timing>,
    pub instructions: BTreeMap<Opcode, Spanned<Spec>>,
}

/// The restrictions that apply to all instructions.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hardware {
    pub scoreboard: Scoreboard,
    /// Whether `df`, `q` and `uq` exist.
    pub wide_types: bool,
    /// Whether one `mul` takes two 32-bit integers.
    pub full_multiply: bool,
    /// Whether an integer multiplication with a 32-bit factor takes source modifiers.
    pub multiply_modifiers: bool,
    /// Whether a source other than the first may be a byte.
    pub late_bytes: bool,
    /// Whether three-source operands may be strided, of several types, or written to nothing.
    pub free_three_source: bool,
    /// Whether the sources of a float result may have another stride and offset than the result.
    pub unaligned_floats: bool,
    /// Whether one arithmetic instruction may have both `f` and `hf` registers.
    pub mixed_floats: bool,
    /// How many immediates one instruction may have.
    pub immediates: usize,
    /// Whether a write of two registers has to be kept from following `math.pow` directly.
    pub nop_after_pow: bool,
}

/// Who makes an instruction wait for its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scoreboard {
    Hardware,
    /// The code does, by distances in the one in-order pipe.
    OnePipe,
    /// The code does, by distances in the float pipe and in the integer pipe.
    TwoPipes,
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

/// Cycles that grow with the size of an operand: per register, and a fixed number more.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct Cycles(u8, i8);

impl Cycles {
    pub fn at(self, registers: u32) -> u32 {
        (u32::from(self.0) * registers).saturating_add_signed(self.1.into())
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
    /// The types at which it runs on no more than eight lanes.
    #[serde(default)]
    pub simd8: Vec<Ty>,
    /// For a three-source instruction, by type: the sources that may be 16-bit immediates.
    #[serde(default)]
    immediates: BTreeMap<Ty, Vec<usize>>,
}

impl Spec {
    pub fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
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
