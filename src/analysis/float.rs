//! The transfer functions of the opcodes that read or write floats.

use super::interval::Interval;
use super::{decide, integer, truth};
use crate::ir::{Facts, Kind, Op, Scalar, Size};

/// Twice the absolute error that Vulkan allows `fsin` and `fcos`, and more than a half's rounding.
const SINE_ERROR: f64 = 1.0 / 512.0;

/// For an opcode whose first operand is a float.
pub(super) fn from_floats(op: Op, n: Size, operands: &[&Facts], twins: bool) -> Facts {
    let size = op.result().size_at(n);
    let operand = |index: usize| Interval::of(operands[index]);
    let has_nan =
        || operands.iter().any(|facts| facts.as_constant().is_some_and(|x| x.float().is_nan()));
    let a = operand(0);
    let result = match op {
        Op::Flt | Op::Fge | Op::Feq | Op::Fneu if has_nan() => return truth(Some(op == Op::Fneu)),
        Op::Flt | Op::Fge | Op::Feq | Op::Fneu => return truth(compare(op, a, operand(1))),
        Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Ffma if has_nan() => {
            return Facts::constant(Scalar::from_float(size, f64::NAN));
        }
        Op::Fsat if a.high <= 0.0 => return Facts::constant(Scalar::new(size, 0)),
        Op::Fadd if twins => Interval { nan: a.nan, ..a.add(a) },
        Op::Fadd => a.add(operand(1)),
        Op::Fsub => a.add(operand(1).neg()),
        Op::Fmul => a.mul(operand(1), twins),
        Op::Ffma => a.fusable_mul(operand(1), twins).add(operand(2)),
        Op::Fdiv => quotient(a, operand(1)),
        Op::Flrp => lerp(a, operand(1), operand(2)),
        Op::Fmin => a.min(operand(1)),
        Op::Fmax => a.max(operand(1)),
        Op::Fpow => power(a, operand(1)),
        Op::Slt | Op::Sge | Op::Seq | Op::Sne => zero_or_one(size),
        Op::FrexpExp | Op::PackHalf2x16Split => return Facts::any(size),
        _ if op.result().kind == Kind::Float => unary(op, a, size),
        _ => return truncate(a, op.result().kind, size),
    };
    result.facts()
}

/// For an opcode that makes a float of an integer or a boolean.
pub(super) fn from_integer(op: Op, n: Size, operand: &Facts) -> Facts {
    let size = op.result().size_at(n);
    if matches!(op, Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY) {
        return Facts::any(size);
    }
    let a = integer::tight(operand);
    let (low, high) = if op.operands()[0].kind == Kind::Int {
        (a.smin as u64, a.smax as u64)
    } else {
        (a.umin, a.umax)
    };
    let convert = |bits| Scalar::new(size, op.eval(n, &[bits])).float();
    let interval = Interval::new(size, convert(low), convert(high), false).integral_if(true);
    Interval { nonzero: a.umin > 0, ..interval }.facts()
}

/// Which way `fcsel` or one of its kin goes.
pub(super) fn selects(op: Op, condition: &Facts) -> Option<bool> {
    let (a, zero) = (Interval::of(condition), Interval::exactly(condition.size, 0.0));
    match op {
        Op::FcselGt => compare(Op::Flt, zero, a),
        Op::FcselGe => compare(Op::Fge, a, zero),
        _ => compare(Op::Fneu, a, zero),
    }
}

fn compare(op: Op, a: Interval, b: Interval) -> Option<bool> {
    let numbers = !a.nan && !b.nan;
    let is_zero = |x: Interval| x.low == 0.0 && x.high == 0.0;
    let apart =
        a.high < b.low || b.high < a.low || (a.nonzero && is_zero(b)) || (b.nonzero && is_zero(a));
    let (below, not_below) = (a.high < b.low || (a.high == b.low && apart), a.low >= b.high);
    let equal = numbers && not_below && b.low >= a.high;
    match op {
        Op::Flt => decide(numbers && below, not_below),
        Op::Fge => decide(numbers && not_below, below),
        Op::Feq => decide(equal, apart),
        _ => decide(apart, equal),
    }
}

fn zero_or_one(size: Size) -> Interval {
    Interval::new(size, 0.0, 1.0, false).integral_if(true)
}

fn unary(op: Op, a: Interval, size: Size) -> Interval {
    let rounded = |function: fn(f64) -> f64| a.map(size, function).integral_if(true);
    let undefined_root = a.nan || a.low < 0.0;
    let (least, most) = (a.low.max(0.0), a.high.max(0.0));
    match op {
        Op::Fneg => a.neg(),
        Op::Fabs => a.abs(),
        Op::Fsat => a
            .max(Interval::exactly(size, 0.0))
            .min(Interval::exactly(size, 1.0))
            .integral_if(a.integral),
        Op::Fsign => {
            let sign = |x: f64| f64::from(x > 0.0) - f64::from(x < 0.0);
            let (low, high) = if a.nan {
                (sign(a.low).min(0.0), sign(most))
            } else {
                (sign(a.low), sign(a.high))
            };
            Interval {
                nonzero: a.nonzero && !a.nan,
                ..Interval::new(size, low, high, false).integral_if(true)
            }
        }
        Op::Ffloor => rounded(libm::floor),
        Op::Fceil => rounded(libm::ceil),
        Op::Ftrunc => rounded(libm::trunc),
        Op::FroundEven => rounded(libm::roundeven),
        Op::Ffract => Interval::new(
            size,
            0.0,
            if a.integral { 0.0 } else { 1.0 },
            a.nan || a.may_be_infinite(),
        ),
        Op::Frcp => a.rcp(),
        Op::Fsqrt => Interval::roughly(size, least.sqrt(), most.sqrt(), 8.0, undefined_root),
        Op::Frsq if a.low > 0.0 => {
            Interval::roughly(size, 1.0 / most.sqrt(), 1.0 / least.sqrt(), 4.0, a.nan)
        }
        // The root of -0 is -0, and its reciprocal is negative.
        Op::Frsq => Interval::new(size, f64::NEG_INFINITY, f64::INFINITY, undefined_root),
        Op::Fexp2 => {
            let reach = a.abs().high.min(libm::log2(size.float_max()));
            Interval::roughly(size, libm::exp2(a.low), libm::exp2(a.high), 4.0 + 2.0 * reach, a.nan)
        }
        Op::Flog2 => {
            // Near 1 the error is absolute.
            let error = 8.0 * size.epsilon();
            Interval::roughly(
                size,
                libm::log2(least) - error,
                libm::log2(most) + error,
                4.0,
                undefined_root,
            )
        }
        Op::Fsin | Op::Fcos => {
            Interval::new(size, -1.0 - SINE_ERROR, 1.0 + SINE_ERROR, a.nan || a.may_be_infinite())
        }
        Op::FrexpSig if !a.may_be_infinite() => Interval::new(size, -1.0, 1.0, a.nan),
        Op::F2f16 | Op::F2f32 | Op::F2f64 | Op::F2f16Rtne => {
            a.map(size, |x| x).integral_if(a.integral)
        }
        Op::F2f16Rtz => Interval::roughly(size, a.low, a.high, 2.0, a.nan).integral_if(a.integral),
        Op::Fquantize2f16 => Interval {
            size,
            ..Interval::new(Size::B16, a.low, a.high, a.nan).map(Size::B16, |x| x)
        },
        _ => Interval::any(size),
    }
}

/// Division is either correctly rounded or a product with an approximate reciprocal.
fn quotient(a: Interval, b: Interval) -> Interval {
    let product = a.mul(b.rcp(), false);
    let nan = product.nan
        || (a.may_be_zero() && b.may_be_zero())
        || (a.may_be_infinite() && b.may_be_infinite());
    // The reciprocal of a huge divisor is flushed, but the quotient need not be.
    if b.abs().high * a.size.min_normal() > 0.5 {
        let signed = |x: f64| if b.low > 0.0 && x <= 0.0 { 0.0 } else { f64::INFINITY };
        return Interval::new(a.size, -signed(-a.low), signed(a.high), nan);
    }
    product.or_nan(nan)
}

/// Drivers expand `flrp` in either of two ways, fused or not.
fn lerp(a: Interval, b: Interval, t: Interval) -> Interval {
    let rest = Interval::exactly(a.size, 1.0).add(t.neg());
    let weighted = a.fusable_mul(rest, false).add(b.fusable_mul(t, false));
    let stepped = b.add(a.neg()).fusable_mul(t, false).add(a);
    Interval::new(
        a.size,
        weighted.low.min(stepped.low),
        weighted.high.max(stepped.high),
        weighted.nan || stepped.nan,
    )
}

/// The machine may take the logarithm of the base, so only a positive one is safe.
fn power(base: Interval, exponent: Interval) -> Interval {
    let ordinary = |x: Interval| !x.nan && !x.may_be_infinite();
    let positive = base.low > 0.0 || (base.low == 0.0 && exponent.low >= 0.0);
    let low = if positive { 0.0 } else { f64::NEG_INFINITY };
    Interval::new(
        base.size,
        low,
        f64::INFINITY,
        !(base.low > 0.0 && ordinary(base) && ordinary(exponent)),
    )
}

/// For `f2i` and `f2u`, which clamp, and turn NaN into zero.
fn truncate(a: Interval, kind: Kind, size: Size) -> Facts {
    let (least, most) = match kind {
        Kind::Int => (size.signed_min().into(), size.signed_max().into()),
        _ => (0, size.mask().into()),
    };
    let (low, high) = if a.nan { (a.low.min(0.0), a.high.max(0.0)) } else { (a.low, a.high) };
    integer::between(size, (low as i128).clamp(least, most), (high as i128).clamp(least, most))
}
