//! Seeded values for inputs, within their facts.

use fastrand::Rng;

use crate::ir::{Input, Kind, Scalar, Size};

/// The sort of values that a sample has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// Floats spread between two bounds.
    Between(f64, f64),
    /// Of each hundred floats, so many are round numbers such as 0 and 1, as uniforms often are.
    Round(u32),
    /// Every float is this one, so differences vanish.
    Equal(f64),
    /// Ordinary, with a few NaNs.
    Nans,
    /// Infinities, denormals, extremes and arbitrary bits.
    Edges,
}

pub(crate) fn draw(input: &Input, style: Style, rng: &mut Rng) -> Option<Scalar> {
    let size = input.ty.size;
    let value = match input.ty.kind {
        Kind::Float if style == Style::Edges && rng.u32(..4) == 0 => Scalar::new(size, rng.u64(..)),
        Kind::Float => Scalar::from_float(size, float(input, style, rng)),
        _ => Scalar::new(size, integer(size, style, rng)),
    };
    input.facts.nearest(value, input.ty.kind)
}

fn pick<T: Copy, const N: usize>(choices: [T; N], rng: &mut Rng) -> T {
    choices[rng.u32(..N as u32) as usize]
}

fn float(input: &Input, style: Style, rng: &mut Rng) -> f64 {
    /// A bound beyond this says that a value is finite rather than that it is large.
    const LARGEST_TYPICAL: f64 = 1e9;
    let (size, facts) = (input.ty.size, &input.facts);
    let unit = f64::from(rng.u32(..)) / f64::from(u32::MAX);
    let is_bounded = facts.low.abs().max(facts.high.abs()) < LARGEST_TYPICAL.min(size.float_max());
    match style {
        Style::Between(..) if is_bounded && rng.bool() => {
            facts.low + unit * (facts.high - facts.low)
        }
        Style::Between(low, high) => low + unit * (high - low),
        Style::Round(percent) if rng.u32(..100) < percent => {
            pick([0.0, 0.0, 0.0, 1.0, 1.0, 0.5, -1.0, 2.0], rng)
        }
        Style::Equal(x) => x,
        Style::Nans if rng.u32(..4) == 0 => f64::NAN,
        Style::Round(_) | Style::Nans => unit,
        Style::Edges => {
            let denormal = size.min_normal() * unit;
            pick(
                [0.0, 1.0, unit, 8.0 * unit, denormal, size.float_max(), f64::INFINITY, f64::NAN],
                rng,
            ) * pick([1.0, -1.0], rng)
        }
    }
}

fn integer(size: Size, style: Style, rng: &mut Rng) -> u64 {
    match style {
        Style::Edges if rng.bool() => rng.u64(..),
        Style::Edges => {
            pick([0, 1, u64::MAX, size.sign_bit(), size.sign_bit() - 1, rng.u64(..70)], rng)
        }
        Style::Round(_) | Style::Equal(_) => rng.u64(..3),
        Style::Between(..) | Style::Nans => rng.u64(..64),
    }
}
