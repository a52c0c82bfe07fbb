//! The arithmetic that is too long for a row of the opcode table.
//!
//! Floats are computed in `f64` and rounded once to their size, which is correctly rounded for sums,
//! products, quotients and roots. Transcendentals come from `libm`, so no result depends on the host.

use super::{Scalar, Size};

/// What a row of the opcode table may return.
pub(super) trait Encode {
    fn encode(self, size: Size) -> u64;
}

impl Encode for f64 {
    fn encode(self, size: Size) -> u64 {
        Scalar::from_float(size, self).bits()
    }
}

macro_rules! encode_by_wrapping {
    ($($integer:ty)*) => {$(
        impl Encode for $integer {
            fn encode(self, size: Size) -> u64 {
                self as u64 & size.mask()
            }
        }
    )*};
}

encode_by_wrapping!(bool i32 u32 i64 u64 i128 u128);

/// The signed value, with room for any sum or product.
pub(super) fn wide(a: Scalar) -> i128 {
    a.int().into()
}

/// The unsigned value, with room for any sum or product.
pub(super) fn uwide(a: Scalar) -> u128 {
    a.bits().into()
}

pub(super) fn count(amount: Scalar, n: Size) -> u32 {
    amount.bits() as u32 % n.bits()
}

/// A NaN gives the other operand, and -0 is below +0.
pub(super) fn min(a: f64, b: f64) -> f64 {
    if a.is_nan() || b < a || (a == b && b.is_sign_negative()) { b } else { a }
}

pub(super) fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

pub(super) fn sign(a: f64) -> f64 {
    match a {
        _ if a.is_nan() => 0.0,
        0.0 => a,
        _ => 1f64.copysign(a),
    }
}

pub(super) fn fused(n: Size, a: f64, b: f64, c: f64) -> f64 {
    match n {
        Size::B32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
        // For halves this is exact wherever a second rounding could matter.
        _ => libm::fma(a, b, c),
    }
}

pub(super) fn lerp(n: Size, a: f64, b: f64, t: f64) -> f64 {
    n.round(a * n.round(1.0 - t)) + n.round(b * t)
}

pub(super) fn remainder(n: Size, a: f64, b: f64, to_integer: fn(f64) -> f64) -> f64 {
    a - n.round(b * to_integer(n.round(a / b)))
}

pub(super) fn ldexp(n: Size, a: f64, exponent: i64) -> u64 {
    Scalar::from_float(n, libm::ldexp(a, exponent as i32)).flushed().bits()
}

pub(super) fn quantize(a: f64) -> f64 {
    if a.abs() < Size::B16.min_normal() { 0f64.copysign(a) } else { Size::B16.round(a) }
}

pub(super) fn half_toward_zero(a: f64) -> u64 {
    let nearest = Scalar::from_float(Size::B16, a);
    nearest.bits() - u64::from(nearest.float().abs() > a.abs())
}

/// An integer as an `f64` that rounds to a narrower float as the integer itself would.
pub(super) fn rounded_to_odd(x: i128) -> f64 {
    let excess = (128 - x.unsigned_abs().leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let sticky = i128::from(x & ((1 << excess) - 1) != 0);
    ((x >> excess | sticky) << excess) as f64
}

pub(super) fn clamp_signed(n: Size, x: i128) -> i128 {
    x.clamp(n.signed_min().into(), n.signed_max().into())
}

pub(super) fn clamp_unsigned(n: Size, x: i128) -> i128 {
    x.clamp(0, n.mask().into())
}

/// The remainder with the sign of the divisor.
pub(super) fn modulo(a: i128, b: i128) -> i128 {
    let remainder = a.checked_rem(b).unwrap_or(0);
    if remainder != 0 && (remainder < 0) != (b < 0) { remainder + b } else { remainder }
}

/// `width` bits of `value` from bit `offset`, extended; both are at most 32.
pub(super) fn field(value: Scalar, offset: u32, width: u32, signed: bool) -> i64 {
    let width = width.min(32 - offset);
    if width == 0 {
        return 0;
    }
    let at_top = value.bits() << (64 - offset - width);
    if signed { at_top as i64 >> (64 - width) } else { (at_top >> (64 - width)) as i64 }
}

/// The offset and width of a GLSL bit field, unless it leaves the word.
fn glsl_field(offset: Scalar, width: Scalar) -> Option<(u32, u32)> {
    (offset.bits() + width.bits() <= 32).then_some((offset.bits() as u32, width.bits() as u32))
}

pub(super) fn glsl_extract(value: Scalar, offset: Scalar, width: Scalar, signed: bool) -> i64 {
    glsl_field(offset, width).map_or(0, |(offset, width)| field(value, offset, width, signed))
}

pub(super) fn glsl_insert(base: Scalar, insert: Scalar, offset: Scalar, width: Scalar) -> u64 {
    match glsl_field(offset, width) {
        _ if width.bits() == 0 => base.bits(),
        Some((offset, width)) => masked_insert(((1 << width) - 1) << offset, insert, base),
        None => 0,
    }
}

pub(super) fn masked_insert(mask: u64, insert: Scalar, base: Scalar) -> u64 {
    base.bits() & !mask | insert.bits() << (mask.trailing_zeros() % 64) & mask
}

/// Part number `index` of `a`, counting parts of size `part` from the lowest.
pub(super) fn extract(a: Scalar, index: u64, part: Size) -> Scalar {
    Scalar::new(part, (a.int() >> index.saturating_mul(part.bits().into()).min(63)) as u64)
}

pub(super) fn highest_bit(x: u64) -> i32 {
    63 - x.leading_zeros() as i32
}

/// The dot product of the bytes of `a` and `b`, each signed or not.
pub(super) fn dot(a: Scalar, a_signed: bool, b: Scalar, b_signed: bool) -> i128 {
    let byte = |word, index: u32, signed| i128::from(field(word, 8 * index, 8, signed));
    (0..4).map(|index| byte(a, index, a_signed) * byte(b, index, b_signed)).sum()
}
