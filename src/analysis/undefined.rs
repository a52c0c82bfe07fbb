//! The results that SPIR-V leaves undefined.
//!
//! The opcode table gives every operation the result that it has on Intel's hardware. A module
//! may run anywhere, so a clamp or a mask behind an undefined result is all that keeps it in range.
//! Shifts are not among these, because the writer masks every count.

use std::f64::consts::PI;

use super::integer::tight;
use crate::ir::{Dialect, Facts, Kind, Op};

/// Whether the result may be any value at all. Nothing is then known of it, and no rule matches it.
pub(crate) fn may_be_undefined(dialect: Dialect, op: Op, operands: &[&Facts]) -> bool {
    if dialect != Dialect::Spirv {
        return false;
    }
    let (a, integer) = (operands[0], |index: usize| tight(operands[index]));
    let leaves_the_word = |offset: usize| {
        integer(offset).umax.saturating_add(integer(offset + 1).umax) > a.size.bits().into()
    };
    match op {
        Op::Udiv | Op::Umod => integer(1).umin == 0,
        Op::Idiv => {
            let may_overflow =
                integer(0).smin == a.size.signed_min() && integer(1).umax == a.size.mask();
            integer(1).umin == 0 || may_overflow
        }
        // Vulkan defines these for negative operands only with an optional feature.
        Op::Irem | Op::Imod => integer(0).smin < 0 || integer(1).smin <= 0,
        Op::UbitfieldExtract | Op::IbitfieldExtract => leaves_the_word(1),
        Op::BitfieldInsert => leaves_the_word(2),
        _ if op.is_step() && matches!(op.result().kind, Kind::Int | Kind::Uint) => {
            let values = op.result().size_at(a.size).mask() as f64 + 1.0;
            let least = if op.result().kind == Kind::Int { -values / 2.0 } else { 0.0 };
            a.nan || a.low.trunc() < least || a.high >= least + values
        }
        _ => false,
    }
}

/// Whether the result may be NaN where the opcode table says that it is a number. `FMin`, `FMax`
/// and `FClamp` may return a NaN operand, and Vulkan bounds a sine's error only from -π to π.
pub(super) fn may_pass_nan(dialect: Dialect, op: Op, operands: &[&Facts]) -> bool {
    dialect == Dialect::Spirv
        && match op {
            Op::Fsin | Op::Fcos => operands[0].low < -PI || operands[0].high > PI,
            _ => (op.clamps() || op == Op::Fsign) && operands.iter().any(|facts| facts.nan),
        }
}
