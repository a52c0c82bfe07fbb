//! How C and Rust spell each operation that the host can do.
//!
//! A float is a `float` or an `f32`, any integer a `uint32_t` or a `u32`, and a boolean an `int` or
//! a `bool`. Every spelling is defined for all operands and means what the interpreter computes,
//! since the host also does the work that the shader had under a guard.

use crate::ir::{Op, Size};

/// The operands are `$a` to `$d`. Each is a name, a call or a literal, so it needs no parentheses.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    pub c: &'static str,
    pub rust: &'static str,
}

/// Whether the host can do an operation on operands of this size.
pub(crate) fn can_compute(op: Op, n: Size) -> bool {
    spelling(op, n).is_some()
}

pub(super) fn spelling(op: Op, n: Size) -> Option<Spelling> {
    let (c, rust) = match (op, n) {
        (Op::Bcsel, Size::B1 | Size::B32) => ("$a ? $b : $c", "if $a { $b } else { $c }"),
        (_, Size::B1) => on_booleans(op)?,
        (_, Size::B32) => on_floats(op).or_else(|| on_integers(op))?,
        _ => return None,
    };
    Some(Spelling { c, rust })
}

type Pair = (&'static str, &'static str);

const fn both(text: &'static str) -> Pair {
    (text, text)
}

fn on_booleans(op: Op) -> Option<Pair> {
    Some(match op {
        Op::Inot => both("!$a"),
        Op::Iand => both("$a && $b"),
        Op::Ior => both("$a || $b"),
        Op::Ieq => both("$a == $b"),
        Op::Ine | Op::Ixor => both("$a != $b"),
        Op::B2f32 => ("$a ? 1.0f : 0.0f", "f32::from(u8::from($a))"),
        _ => return None,
    })
}

#[rustfmt::skip]
fn on_floats(op: Op) -> Option<Pair> {
    Some(match op {
        Op::Fneg => both("-$a"),
        Op::Fadd => both("$a + $b"),
        Op::Fsub => both("$a - $b"),
        Op::Fmul => both("$a * $b"),
        Op::Fdiv => both("$a / $b"),
        Op::Flt => both("$a < $b"),
        Op::Fge => both("$a >= $b"),
        Op::Feq => both("$a == $b"),
        Op::Fneu => both("$a != $b"),
        Op::Fabs => ("fabsf($a)", "$a.abs()"),
        Op::Ffma => ("fmaf($a, $b, $c)", "$a.mul_add($b, $c)"),
        Op::Flrp => ("$a * (1.0f - $c) + $b * $c", "$a * (1.0 - $c) + $b * $c"),
        // `fminf` may return NaN for a signalling NaN.
        Op::Fmin => ("isnan($a) || $b < $a ? $b : $a", "if $a.is_nan() || $b < $a { $b } else { $a }"),
        Op::Fmax => ("isnan($a) || $b > $a ? $b : $a", "if $a.is_nan() || $b > $a { $b } else { $a }"),
        Op::Fsat => ("$a > 1.0f ? 1.0f : $a > 0.0f ? $a : 0.0f", "if $a > 0.0 { $a.min(1.0) } else { 0.0 }"),
        Op::Fsign => ("isnan($a) ? 0.0f : $a == 0.0f ? $a : copysignf(1.0f, $a)", "if $a.is_nan() { 0.0 } else if $a == 0.0 { $a } else { $a.signum() }"),
        Op::Ffloor => ("floorf($a)", "$a.floor()"),
        Op::Fceil => ("ceilf($a)", "$a.ceil()"),
        Op::Ftrunc => ("truncf($a)", "$a.trunc()"),
        Op::FroundEven => ("nearbyintf($a)", "$a.round_ties_even()"),
        Op::Ffract => ("$a - floorf($a)", "$a - $a.floor()"),
        Op::Fmod => ("$a - $b * floorf($a / $b)", "$a - $b * ($a / $b).floor()"),
        Op::Frem => ("$a - $b * truncf($a / $b)", "$a - $b * ($a / $b).trunc()"),
        Op::Frcp => ("1.0f / $a", "1.0 / $a"),
        Op::Fsqrt => ("sqrtf($a)", "$a.sqrt()"),
        // In double precision, these round to the same float in nearly any library.
        Op::Frsq => ("(float)(1.0 / sqrt($a))", "(1.0 / f64::from($a).sqrt()) as f32"),
        Op::Fexp2 => ("(float)exp2($a)", "f64::from($a).exp2() as f32"),
        Op::Flog2 => ("(float)log2($a)", "f64::from($a).log2() as f32"),
        Op::Fpow => ("(float)pow($a, $b)", "f64::from($a).powf(f64::from($b)) as f32"),
        Op::Fsin => ("(float)sin($a)", "f64::from($a).sin() as f32"),
        Op::Fcos => ("(float)cos($a)", "f64::from($a).cos() as f32"),
        Op::F2i32 => ("$a >= 0x1p31f ? 0x7fffffffu : $a <= -0x1p31f ? 0x80000000u : isnan($a) ? 0u : (uint32_t)(int32_t)$a", "$a as i32 as u32"),
        Op::F2u32 => ("$a >= 0x1p32f ? 0xffffffffu : $a > 0.0f ? (uint32_t)$a : 0u", "$a as u32"),
        _ => return None,
    })
}

#[rustfmt::skip]
fn on_integers(op: Op) -> Option<Pair> {
    Some(match op {
        Op::I2f32 => ("(float)(int32_t)$a", "$a as i32 as f32"),
        Op::U2f32 => ("(float)$a", "$a as f32"),
        Op::Iadd => ("$a + $b", "$a.wrapping_add($b)"),
        Op::Isub => ("$a - $b", "$a.wrapping_sub($b)"),
        Op::Imul => ("$a * $b", "$a.wrapping_mul($b)"),
        Op::Ineg => ("0u - $a", "$a.wrapping_neg()"),
        Op::Iabs => ("(int32_t)$a < 0 ? 0u - $a : $a", "($a as i32).unsigned_abs()"),
        Op::Isign => ("(int32_t)$a < 0 ? 0xffffffffu : $a != 0u", "($a as i32).signum() as u32"),
        Op::Udiv => ("$b ? $a / $b : 0u", "$a.checked_div($b).unwrap_or(0)"),
        Op::Umod => ("$b ? $a % $b : 0u", "$a.checked_rem($b).unwrap_or(0)"),
        Op::Idiv => ("$b ? (uint32_t)((int64_t)(int32_t)$a / (int32_t)$b) : 0u", "i64::from($a as i32).checked_div(i64::from($b as i32)).unwrap_or(0) as u32"),
        Op::Irem => ("$b ? (uint32_t)((int64_t)(int32_t)$a % (int32_t)$b) : 0u", "($a as i32).checked_rem($b as i32).unwrap_or(0) as u32"),
        Op::Imod => ("$b ? (uint32_t)(((int64_t)(int32_t)$a % (int32_t)$b + (int32_t)$b) % (int32_t)$b) : 0u", "($a as i32).checked_rem($b as i32).map_or(0, |r| (i64::from(r) + i64::from($b as i32)) % i64::from($b as i32)) as u32"),
        Op::Imin => ("(int32_t)$a < (int32_t)$b ? $a : $b", "($a as i32).min($b as i32) as u32"),
        Op::Imax => ("(int32_t)$a < (int32_t)$b ? $b : $a", "($a as i32).max($b as i32) as u32"),
        Op::Umin => ("$a < $b ? $a : $b", "$a.min($b)"),
        Op::Umax => ("$a < $b ? $b : $a", "$a.max($b)"),
        Op::Ilt => ("(int32_t)$a < (int32_t)$b", "($a as i32) < ($b as i32)"),
        Op::Ige => ("(int32_t)$a >= (int32_t)$b", "($a as i32) >= ($b as i32)"),
        Op::Ult => both("$a < $b"),
        Op::Uge => both("$a >= $b"),
        Op::Ieq => both("$a == $b"),
        Op::Ine => both("$a != $b"),
        Op::Iand => both("$a & $b"),
        Op::Ior => both("$a | $b"),
        Op::Ixor => both("$a ^ $b"),
        Op::Inot => ("~$a", "!$a"),
        Op::Ishl => ("$a << ($b & 31u)", "$a.wrapping_shl($b)"),
        Op::Ushr => ("$a >> ($b & 31u)", "$a.wrapping_shr($b)"),
        Op::Ishr => ("(int32_t)$a < 0 ? ~(~$a >> ($b & 31u)) : $a >> ($b & 31u)", "($a as i32).wrapping_shr($b) as u32"),
        _ => return None,
    })
}
