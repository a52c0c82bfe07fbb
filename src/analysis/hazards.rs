//! The [`Hazards`] of a result from those of its operands, and what the facts show about accuracy.

use super::rounding::MODERATE;
use crate::ir::{Exactness, Facts, Hazards, Kind, Op, Scalar, Size};

/// What is known of an operand.
pub(crate) type Known<'a> = (&'a Facts, Hazards);

pub(crate) fn of_constant(constant: Scalar) -> Hazards {
    let x = constant.float();
    // The bits of a small integer look like a denormal.
    let is_normal = x.is_normal() && !constant.is_denormal();
    let span = if is_normal { libm::ilogb(x).unsigned_abs() + 1 } else { 0 };
    Hazards {
        span: span.min(Hazards::WHOLE_RANGE.into()) as u8,
        infinite: x.is_infinite(),
        exactness: Exactness::Discrete,
        ..Hazards::OF_INPUT
    }
}

/// The hazards of a new operation, whose result has these facts.
pub(crate) fn derive(op: Op, operands: &[Known], facts: &Facts) -> Hazards {
    if let Some(constant) = facts.as_constant() {
        return of_constant(constant);
    }
    if op.is_step() || !(op.is_copy() || op.operands()[0].kind == Kind::Float) {
        let exactness = if facts.integral { Exactness::Discrete } else { Exactness::Unrounded };
        return Hazards { exactness, narrow: facts.size == Size::B16, ..Hazards::OF_INPUT };
    }
    let floats = &operands[usize::from(op.selects())..];
    let is_conversion = op.result().size.is_some() && !op.selects();
    Hazards {
        span: span(op, |slot| operands[slot].1.span),
        narrow: facts.size == Size::B16
            || (!is_conversion && floats.iter().any(|operand| operand.1.narrow)),
        infinite: largest(facts).is_infinite() && may_give_infinity(op, floats),
        exactness: if is_conversion { Exactness::Unrounded } else { exactness(op, floats) },
        ordered: false,
    }
}

/// The span of a result, given that of each operand. A sum that cancels may be smaller than this
/// says, but only by what its terms have lost to rounding.
pub(crate) fn span(op: Op, of: impl Fn(usize) -> u8) -> u8 {
    let span = match op {
        Op::Fmul | Op::Fdiv => of(0) + of(1),
        Op::Ffma => (of(0) + of(1)).max(of(2)),
        Op::Flrp => of(0).max(of(1)) + of(2),
        Op::Fsqrt | Op::Frsq => of(0).div_ceil(2),
        Op::Fadd | Op::Fsub | Op::Fmin | Op::Fmax => of(0).max(of(1)),
        Op::Fneg | Op::Fabs | Op::Frcp | Op::Mov => of(0),
        _ if op.selects() => of(1).max(of(2)),
        _ => Hazards::ORDINARY,
    };
    span.min(Hazards::WHOLE_RANGE)
}

fn may_give_infinity(op: Op, operands: &[Known]) -> bool {
    let may_be_zero = |slot: usize| !is_nonzero(operands[slot].0);
    match op {
        Op::Frcp | Op::Frsq => may_be_zero(0),
        Op::Fdiv => operands[0].1.infinite || may_be_zero(1),
        Op::Flog2 => operands[0].1.infinite || may_be_zero(0),
        Op::Fpow => operands[0].1.infinite || (may_be_zero(0) && operands[1].0.low < 0.0),
        Op::Fexp2 => true,
        _ => operands.iter().any(|operand| operand.1.infinite),
    }
}

fn exactness(op: Op, operands: &[Known]) -> Exactness {
    let all = || operands.iter().map(|operand| operand.1.exactness);
    // A power of two keeps a value exact, and so does a weight that is 1 for a range of inputs.
    let keeps = |(facts, hazards): Known| match facts.as_constant() {
        Some(constant) => is_power_of_two(constant),
        None => hazards.exactness == Exactness::Discrete,
    };
    // Arithmetic on numbers of a few bits is exact.
    let is_short = |(facts, hazards): &Known| {
        hazards.exactness == Exactness::Discrete
            && facts.as_constant().is_none_or(Scalar::fits_a_half)
    };
    match (op, operands) {
        (Op::Fsat, _) => Exactness::Discrete,
        _ if !op.may_round() || op == Op::Ffract => all().max().unwrap_or(Exactness::Unrounded),
        (Op::Fmod | Op::Frem | Op::Ldexp | Op::FrexpSig | Op::Fquantize2f16, _) => {
            Exactness::Unrounded
        }
        _ if op != Op::Fmul && !op.is_sum() => Exactness::Rounded,
        _ if operands.iter().all(is_short) => Exactness::Discrete,
        (Op::Fmul, &[a, b]) if keeps(b) => a.1.exactness,
        (Op::Fmul, &[a, b]) if keeps(a) => b.1.exactness,
        _ => Exactness::Rounded,
    }
}

pub(crate) fn is_power_of_two(constant: Scalar) -> bool {
    libm::frexp(constant.float()).0.abs() == 0.5
}

pub(crate) fn is_nonzero(facts: &Facts) -> bool {
    facts.nonzero || smallest(facts) > 0.0
}

pub(crate) fn largest(facts: &Facts) -> f64 {
    facts.low.abs().max(facts.high.abs())
}

fn smallest(facts: &Facts) -> f64 {
    facts.low.max(-facts.high).max(0.0)
}

/// Whether the sum of these terms may be far smaller than both. It may not if they have one sign,
/// and neither for `1 - x` with `x` below 0.8, nor for `x - 1` with `x` above 1.2.
pub(crate) fn may_cancel(a: &Facts, b: &Facts) -> bool {
    let same_sign = (a.low >= 0.0 && b.low >= 0.0) || (a.high <= 0.0 && b.high <= 0.0);
    // A whole number comes no nearer to a fraction than the nearest one does.
    let gap = |whole: &Facts, other: &Facts| match other.as_constant().map(Scalar::float) {
        Some(x) if whole.integral => (x - libm::round(x)).abs(),
        _ => 0.0,
    };
    let least_sum = (a.low + b.low).max(-(a.high + b.high)).max(gap(a, b)).max(gap(b, a));
    let is_far_from_zero =
        largest(a).min(largest(b)) <= MODERATE * least_sum && least_sum.is_finite();
    !(same_sign || is_far_from_zero)
}

/// Whether the facts show that a result of `op` neither overflows nor underflows at this size. A
/// sum that underflows is exact.
pub(crate) fn fits(op: Option<Op>, facts: &Facts, size: Size) -> bool {
    let is_exact = matches!(op, Some(Op::Fadd | Op::Fsub)) || facts.integral;
    largest(facts) < size.float_max()
        && (is_exact || smallest(facts) >= size.min_normal() || largest(facts) == 0.0)
}

/// Whether the facts show that `op` gives the mathematical result, unless it leaves the range.
pub(crate) fn is_unrounded(op: Op, operands: &[&Facts], result: &Facts) -> bool {
    let constant = |slot: usize| operands.get(slot)?.as_constant();
    let scales =
        |slot: usize| constant(slot).is_some_and(|k| is_power_of_two(k) || k.float() == 0.0);
    let (x, y) = (constant(0).map(Scalar::float), constant(1).map(Scalar::float));
    let is_sum = |a: f64, b: f64, sum: f64| sum - a == b && sum - b == a;
    match (op, x, y, result.as_constant().map(Scalar::float)) {
        (Op::Fadd, Some(a), Some(b), Some(sum)) => is_sum(a, b, sum),
        (Op::Fsub, Some(a), Some(b), Some(sum)) => is_sum(a, -b, sum),
        (Op::Fmul, Some(a), Some(b), Some(product)) => libm::fma(a, b, -product) == 0.0,
        (Op::Fdiv, Some(a), Some(b), Some(quotient)) => libm::fma(quotient, b, -a) == 0.0,
        (Op::Fmul, ..) => scales(0) || scales(1),
        (Op::Frcp, ..) => scales(0),
        _ => !op.may_round(),
    }
}
