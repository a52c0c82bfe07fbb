//! Facts that still hold once the rules have taken their liberties.
//!
//! A loose float stands for every form that extraction may choose, and the forms are equal only up
//! to a liberty. A fact about it must be true of all of them, or a rule could reach a conclusion
//! from one form that another form contradicts, and two unrelated values would become equal.
//!
//! | What may differ between forms | What the facts therefore leave out |
//! |---|---|
//! | The sign of a zero | A loose float has no known bits and no integer bounds, and a bound of zero admits both zeros |
//! | The payload of a NaN | Every float NaN is the same constant |
//! | Rounding | The bounds of a sum or product are widened, and so are those of any float that is rounded to an integer |
//! | Denormals | Every interval admits what flushing could make of it |
//!
//! A constant is the exception: it is always extracted as itself, so all its bits are known.

use smallvec::SmallVec;

use super::rounding::SLACK;
use super::{facts_by, transfer, undefined};
use crate::ir::{Denormals, Dialect, Facts, Kind, MAX_OPERANDS, Op, Program, Scalar, Size};

/// What decides an operation's facts, besides its opcode and operands.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub denormals: Denormals,
    pub dialect: Dialect,
    /// The first two operands are one value, as in a square.
    pub twins: bool,
    pub exact: bool,
    pub pinned: bool,
    /// The result is a float. For a select, that depends on its arms.
    pub float: bool,
}

/// The facts of each value that will still hold once the program is optimized.
pub(crate) fn lasting_facts(program: &Program) -> Vec<Facts> {
    let floats = program.floats();
    facts_by(program, |value, operation, operands, twins| {
        let (op, exact, pinned) = (operation.op, operation.exact, operation.pinned);
        let (denormals, dialect) = (program.denormals, program.dialect);
        let float = floats[value.index()];
        lasting(op, operands, Setting { denormals, dialect, twins, exact, pinned, float })
    })
}

/// The facts of a result, in whichever form it and its operands are finally computed.
pub(crate) fn lasting(op: Op, operands: &[&Facts], setting: Setting) -> Facts {
    let Setting { denormals, dialect, twins, exact, pinned, float } = setting;
    let n = op.shared_size(|index| operands[index].size);
    if undefined::may_be_undefined(dialect, op, operands) {
        return Facts::any(op.result().size_at(n));
    }
    let rounds_to_integer = op.is_step() && op.arity() == 1 && op != Op::Fsign;
    let mut facts = match rounds_to_integer && !pinned && !operands[0].integral {
        true => derive_facts(op, &[&widened(*operands[0], 0.0)], twins, denormals),
        // A driver computes it, with an error of its own, even if all its operands are known.
        false if pinned && dialect == Dialect::Spirv && op.may_round() => {
            transfer(op, n, operands, twins).as_float()
        }
        false => derive_facts(op, operands, twins, denormals),
    };
    if facts.as_constant().is_some() {
        return facts;
    }
    facts.nan |= !exact && undefined::may_pass_nan(dialect, op, operands);
    if !pinned
        && !exact
        && matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Ffma | Op::Flrp)
    {
        facts = widened(facts, cancelling_magnitude(op, operands, twins));
    }
    if float && !pinned { facts.as_float() } else { facts }
}

/// The facts of a result that is computed just as it is written.
pub(crate) fn derive_facts(
    op: Op,
    operands: &[&Facts],
    twins: bool,
    denormals: Denormals,
) -> Facts {
    let n = op.shared_size(|index| operands[index].size);
    if operands.iter().all(|facts| facts.as_constant().is_some()) {
        let bits: SmallVec<[u64; MAX_OPERANDS]> = operands.iter().map(|facts| facts.ones).collect();
        return fold(op, n, &bits, denormals)
            .map_or(Facts::any(op.result().size_at(n)), Facts::constant);
    }
    transfer(op, n, operands, twins)
}

/// The result for constant operands, unless it depends on a denormal mode that is not known.
pub(crate) fn fold(op: Op, n: Size, operands: &[u64], denormals: Denormals) -> Option<Scalar> {
    let kept = op.eval(n, operands);
    let is_safe =
        denormals == Denormals::Keep || !op.is_float() || kept == op.eval_flushing(n, operands);
    let result = Scalar::new(op.result().size_at(n), kept);
    let is_computed_float = op.result().kind == Kind::Float && !op.selects();
    is_safe.then_some(if is_computed_float { result.with_canonical_nan() } else { result })
}

/// Where terms can cancel, the error is relative to the largest of them and not to the result.
/// This is that term's largest finite bound, or 0 if nothing can cancel.
fn cancelling_magnitude(op: Op, operands: &[&Facts], twins: bool) -> f64 {
    let same_sign = operands.iter().skip(if twins { 2 } else { 0 }).all(|f| f.low >= 0.0)
        || (op == Op::Fadd && operands.iter().all(|f| f.high <= 0.0));
    let can_cancel =
        matches!(op, Op::Fsub | Op::Flrp) || (matches!(op, Op::Fadd | Op::Ffma) && !same_sign);
    let bounds = operands.iter().flat_map(|facts| [facts.low, facts.high]).map(f64::abs);
    bounds.filter(|&bound| can_cancel && bound < operands[0].size.float_max()).fold(0.0, f64::max)
}

/// The facts with each bound moved outward by [`SLACK`] ulps of itself, or of `magnitude` if that is more.
fn widened(mut facts: Facts, magnitude: f64) -> Facts {
    if facts.as_constant().is_some() || facts.low > facts.high {
        return facts;
    }
    let size = facts.size;
    let widen = |bound: f64, outward: f64| match bound.abs() < size.float_max() {
        true => size.round(bound + outward * SLACK * size.epsilon() * bound.abs().max(magnitude)),
        false => bound,
    };
    (facts.low, facts.high) = (widen(facts.low, -1.0), widen(facts.high, 1.0));
    facts.nonzero &= magnitude == 0.0 || facts.low > 0.0 || facts.high < 0.0;
    facts
}
