//! The `[hardware]` table of a target file.

use serde::Deserialize;

use super::simd::Simd;

pub(crate) const MAX_FLAG_REGISTERS: usize = 4;
pub(crate) const MAX_TOKENS: usize = 32;

/// The registers, and the restrictions that apply to all instructions.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hardware {
    /// The SIMD widths, the narrowest first.
    #[serde(deserialize_with = "super::simd::deserialize_widths")]
    pub widths: Vec<Simd>,
    pub register_bytes: u32,
    /// Each has 32 lanes, and serves as two flags of 16.
    pub flag_registers: u8,
    /// Two operands are in one register bank if their byte addresses agree in these bits.
    pub bank_bits: u32,
    pub scoreboard: Scoreboard,
    /// How many out-of-order instructions can be in flight.
    pub tokens: u8,
    /// Whether the code has to wait for a flag register that another pipe uses.
    pub flag_waits: bool,
    /// Whether `mach` is told by the option `AccWrEn` to write the accumulator.
    pub accumulator_option: bool,
    /// Whether `df`, `q` and `uq` exist.
    pub wide_types: bool,
    /// Whether a three-source instruction can read a 64-bit scalar.
    pub wide_scalars: bool,
    /// Whether `math` can read a scalar half, and `mov` can convert a scalar byte to a float.
    pub narrow_scalars: bool,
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
    /// The same, for an instruction with a 64-bit operand.
    pub unaligned_wide: bool,
    /// Whether an integer result with less than four bytes a lane can be gathered from any region.
    /// Otherwise only the first source may be spread out, and only to the start of each four bytes.
    pub free_packing: bool,
    /// Whether one arithmetic instruction may have both `f` and `hf` registers.
    pub mixed_floats: bool,
    /// How many immediates one instruction may have.
    pub immediates: usize,
    /// Whether a write of two registers has to be kept from following `math.pow` directly.
    pub nop_after_pow: bool,
}

impl Hardware {
    /// Says what the emitter and its checks have no room for.
    pub(super) fn check(&self) -> Result<(), String> {
        // Four registers, the longest run that is allocated, must hold a 64-bit value.
        let fits = |simd: &Simd| 8 * simd.lanes() <= 4 * self.register_bytes;
        Err(match () {
            _ if !matches!(self.register_bytes, 32 | 64) => "`register_bytes` is 32 or 64".into(),
            _ if self.widths.is_empty() || !self.widths.is_sorted_by_key(|simd| simd.lanes()) => {
                "`widths` has one width or more, the narrowest first".into()
            }
            _ if !self.widths.iter().all(fits) => "SIMD32 needs registers of 64 bytes".into(),
            _ if !(1..=MAX_FLAG_REGISTERS).contains(&usize::from(self.flag_registers)) => {
                format!("`flag_registers` is from 1 to {MAX_FLAG_REGISTERS}")
            }
            _ if !(1..=MAX_TOKENS).contains(&usize::from(self.tokens)) => {
                format!("`tokens` is from 1 to {MAX_TOKENS}")
            }
            _ => return Ok(()),
        })
    }

    /// The most lanes that an instruction can name.
    pub fn most_lanes(&self) -> u32 {
        self.register_bytes / 2
    }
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
    /// As with two, but doubles and `math` each have an in-order pipe of their own.
    FourPipes,
}
