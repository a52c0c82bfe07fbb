//! Interval arithmetic on floats.
//!
//! Rounding to nearest is monotonic, so a correctly rounded operation is bounded by its results on
//! the bounds. An interval admits what flushing could make of its members.

use crate::ir::{Facts, Scalar, Size};

const INFINITY: f64 = f64::INFINITY;

/// The float part of [`Facts`].
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub size: Size,
    pub low: f64,
    pub high: f64,
    pub nan: bool,
    /// It is no zero, and no denormal either.
    pub nonzero: bool,
    pub integral: bool,
}

impl Interval {
    /// From `low` to `high`, which must be floats of the size. A NaN bound is no bound.
    pub fn new(size: Size, low: f64, high: f64, nan: bool) -> Interval {
        let tiny = size.min_normal();
        let low = if low > 0.0 && low < tiny { 0.0 } else { low.max(-INFINITY) };
        let high = if high < 0.0 && high > -tiny { 0.0 } else { high.min(INFINITY) };
        Interval { size, low, high, nan, nonzero: low > 0.0 || high < 0.0, integral: false }
    }

    pub fn any(size: Size) -> Interval {
        Interval::new(size, -INFINITY, INFINITY, true)
    }

    pub fn exactly(size: Size, x: f64) -> Interval {
        Interval::new(size, x, x, false)
    }

    /// The value as a float operation sees it.
    pub fn of(facts: &Facts) -> Interval {
        let Facts { size, mut low, mut high, mut nan, .. } = *facts;
        let largest = facts.umax.min(facts.ones | !facts.known);
        if largest < size.sign_bit() {
            // Floats without a sign bit are ordered as their bits are.
            let [least, most] =
                [facts.umin.max(facts.ones), largest].map(|bits| Scalar::new(size, bits).float());
            (low, high, nan) = (low.max(least), high.min(most), nan && most.is_nan());
        }
        if low > high {
            return Interval::any(size);
        }
        let interval = Interval::new(size, low, high, nan).integral_if(facts.integral);
        Interval { nonzero: interval.nonzero || (facts.nonzero && facts.integral), ..interval }
    }

    pub fn facts(self) -> Facts {
        let Interval { size, low, high, nan, nonzero, integral } = self;
        if low == high && nonzero && !nan {
            return Facts::constant(Scalar::from_float(size, low));
        }
        Facts { low, high, nan, nonzero, integral, ..Facts::any(size) }
    }

    pub fn integral_if(self, integral: bool) -> Interval {
        Interval { integral, ..self }
    }

    pub fn or_nan(self, nan: bool) -> Interval {
        Interval { nan: self.nan || nan, ..self }
    }

    pub fn may_be_zero(self) -> bool {
        !self.nonzero
    }

    pub fn may_be_infinite(self) -> bool {
        self.low == -INFINITY || self.high == INFINITY
    }

    /// The image under a function that never falls, rounded to `size`.
    pub fn map(self, size: Size, function: impl Fn(f64) -> f64) -> Interval {
        Interval::new(
            size,
            round(size, function(self.low)),
            round(size, function(self.high)),
            self.nan,
        )
    }

    /// The results of a function that is within `ulps` units in the last place of these bounds.
    pub fn roughly(size: Size, low: f64, high: f64, ulps: f64, nan: bool) -> Interval {
        let error = ulps * size.epsilon();
        let outward = |x: f64, way: f64| match x {
            0.0 => 0.0,
            // The approximation may stay finite where the function overflows.
            _ if way * x < 0.0 => {
                x.clamp(-size.float_max(), size.float_max()) * (1.0 - error).max(0.0)
            }
            _ => x * (1.0 + error),
        };
        Interval::new(size, round(size, outward(low, -1.0)), round(size, outward(high, 1.0)), nan)
    }

    pub fn neg(self) -> Interval {
        Interval { low: -self.high, high: -self.low, ..self }
    }

    pub fn abs(self) -> Interval {
        Interval { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low), ..self }
    }

    pub fn add(self, other: Interval) -> Interval {
        let opposed = |a: Interval, b: Interval| a.high == INFINITY && b.low == -INFINITY;
        let nan = self.nan || other.nan || opposed(self, other) || opposed(other, self);
        let (low, high) =
            (round(self.size, self.low + other.low), round(self.size, self.high + other.high));
        Interval::new(self.size, low, high, nan).integral_if(self.integral && other.integral)
    }

    /// The product, not yet rounded to the size. `square` says that the two are one value.
    fn product(self, other: Interval, square: bool) -> Interval {
        let (a, b) = if square { (self.abs(), self.abs()) } else { (self, other) };
        // Beside zero times infinity lie products that are zero.
        let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        let [w, x, y, z] = corners.map(|corner| if corner.is_nan() { 0.0 } else { corner });
        let undefined =
            |a: Interval, b: Interval| !square && a.may_be_zero() && b.may_be_infinite();
        let nan = a.nan || b.nan || undefined(a, b) || undefined(b, a);
        let (low, high) = (w.min(x).min(y.min(z)), w.max(x).max(y.max(z)));
        Interval {
            size: a.size,
            low,
            high,
            nan,
            nonzero: false,
            integral: a.integral && b.integral,
        }
    }

    pub fn mul(self, other: Interval, square: bool) -> Interval {
        let product = self.product(other, square);
        product.map(self.size, |x| x).integral_if(product.integral)
    }

    /// The product as `ffma` adds it, whether rounded first or not.
    pub fn fusable_mul(self, other: Interval, square: bool) -> Interval {
        let Interval { size, low, high, nan, integral, .. } = self.product(other, square);
        let low = if square { round_down(size, low).max(0.0) } else { round_down(size, low) };
        Interval::new(size, low, -round_down(size, -high), nan).integral_if(integral)
    }

    pub fn rcp(self) -> Interval {
        if self.low > 0.0 || self.high < 0.0 {
            Interval::roughly(self.size, 1.0 / self.high, 1.0 / self.low, 4.0, self.nan)
        } else {
            Interval::new(self.size, -INFINITY, INFINITY, self.nan)
        }
    }

    /// As `fmin`, which prefers a number to a NaN.
    pub fn min(self, other: Interval) -> Interval {
        let alone = |a: Interval, b: Interval| if b.nan { a.high } else { -INFINITY };
        let high = self.high.min(other.high).max(alone(self, other)).max(alone(other, self));
        let smaller =
            Interval::new(self.size, self.low.min(other.low), high, self.nan && other.nan);
        let nonzero = smaller.nonzero || (self.nonzero && other.nonzero);
        Interval { nonzero, integral: self.integral && other.integral, ..smaller }
    }

    pub fn max(self, other: Interval) -> Interval {
        self.neg().min(other.neg()).neg()
    }
}

fn round(size: Size, x: f64) -> f64 {
    match size {
        Size::B32 => (x as f32).into(),
        _ => size.round(x),
    }
}

/// A float of the size that is no more than the product of which `x` is the nearest `f64`.
fn round_down(size: Size, x: f64) -> f64 {
    let nearest = round(size, x);
    match size {
        Size::B64 => x.next_down(),
        _ if nearest <= x => nearest,
        Size::B32 => (nearest as f32).next_down().into(),
        _ => {
            let bits = Scalar::from_float(size, nearest).bits();
            Scalar::new(size, if x < 0.0 { bits + 1 } else { bits - 1 }).float()
        }
    }
}
