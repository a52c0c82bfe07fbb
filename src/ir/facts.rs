//! What is known about a value.

use super::{Kind, Scalar, Size};

/// A set of bit patterns that is certain to hold a value, described once for each way to read it.
///
/// The descriptions hold together, but nothing keeps one as tight as the others imply;
/// [`Facts::constant`] and the transfer functions in `analysis` do that where it pays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Facts {
    pub(crate) size: Size,
    /// As a float, unless it is NaN: the inclusive bounds. A bound of zero admits both zeros.
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// As a float it may be NaN.
    pub(crate) nan: bool,
    /// As a float it is neither zero.
    pub(crate) nonzero: bool,
    /// As a float it has no fraction, or is infinite or NaN.
    pub(crate) integral: bool,
    /// The inclusive bounds as an unsigned integer.
    pub(crate) umin: u64,
    pub(crate) umax: u64,
    /// The inclusive bounds as a signed integer.
    pub(crate) smin: i64,
    pub(crate) smax: i64,
    /// The bits that are known, and what they are; `ones` lies within `known`.
    pub(crate) known: u64,
    pub(crate) ones: u64,
}

impl Facts {
    /// Nothing is known.
    pub(crate) const fn any(size: Size) -> Facts {
        Facts {
            size,
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            nan: true,
            nonzero: false,
            integral: false,
            umin: 0,
            umax: size.mask(),
            smin: size.signed_min(),
            smax: size.signed_max(),
            known: 0,
            ones: 0,
        }
    }

    /// Everything is known.
    pub(crate) fn constant(value: Scalar) -> Facts {
        let (size, bits, x) = (value.size(), value.bits(), value.float());
        let (smin, smax) = (value.int(), value.int());
        let integer = Facts {
            umin: bits,
            umax: bits,
            smin,
            smax,
            known: size.mask(),
            ones: bits,
            ..Facts::any(size)
        };
        if x.is_nan() {
            return integer;
        }
        Facts {
            low: x,
            high: x,
            nan: false,
            nonzero: x != 0.0,
            integral: x == libm::trunc(x),
            ..integer
        }
    }

    /// The value, if all its bits are known.
    pub(crate) fn as_constant(&self) -> Option<Scalar> {
        (self.known == self.size.mask()).then_some(Scalar::new(self.size, self.ones))
    }

    /// Neither NaN nor infinite.
    pub(crate) fn is_finite(&self) -> bool {
        !self.nan && self.low.is_finite() && self.high.is_finite()
    }

    /// Whether the value may be this one.
    pub(crate) fn admits(&self, value: Scalar) -> bool {
        let x = value.float();
        let as_float = if x.is_nan() {
            self.nan
        } else {
            (self.low..=self.high).contains(&x)
                && !(self.nonzero && x == 0.0)
                && !(self.integral && x != libm::trunc(x))
        };
        as_float
            && (self.umin..=self.umax).contains(&value.bits())
            && (self.smin..=self.smax).contains(&value.int())
            && value.bits() & self.known == self.ones
    }

    /// What both say, or `None` if they plainly contradict each other.
    pub(crate) fn meet(&self, other: &Facts) -> Option<Facts> {
        let both = Facts {
            size: self.size,
            low: self.low.max(other.low),
            high: self.high.min(other.high),
            nan: self.nan && other.nan,
            nonzero: self.nonzero || other.nonzero,
            integral: self.integral || other.integral,
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            smin: self.smin.max(other.smin),
            smax: self.smax.min(other.smax),
            known: self.known | other.known,
            ones: self.ones | other.ones,
        };
        let bits_agree = (self.ones ^ other.ones) & self.known & other.known == 0;
        let inhabited =
            (both.nan || both.low <= both.high) && both.umin <= both.umax && both.smin <= both.smax;
        (bits_agree && inhabited).then_some(both)
    }

    /// What holds of a value that is one or the other.
    pub(crate) fn join(&self, other: &Facts) -> Facts {
        let known = self.known & other.known & !(self.ones ^ other.ones);
        Facts {
            size: self.size,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            nan: self.nan || other.nan,
            nonzero: self.nonzero && other.nonzero,
            integral: self.integral && other.integral,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
            known,
            ones: self.ones & known,
        }
    }

    /// What they say of the value as a float, and nothing of its bits.
    pub(crate) fn as_float(&self) -> Facts {
        let Facts { low, high, nan, nonzero, integral, size, .. } = *self;
        Facts { low, high, nan, nonzero, integral, ..Facts::any(size) }
    }

    /// The part that the declaration of an input of this kind can state.
    pub(crate) fn declarable(&self, kind: Kind) -> Facts {
        let bits = Facts { known: self.known, ones: self.ones, ..Facts::any(self.size) };
        match kind {
            Kind::Bool => bits,
            Kind::Int => Facts { smin: self.smin, smax: self.smax, umin: self.umin.min(1), ..bits },
            Kind::Uint => Facts { umin: self.umin, umax: self.umax, ..bits },
            Kind::Float => {
                let Facts { low, high, nan, nonzero, integral, size, .. } = *self;
                let (low, high) = if low <= high {
                    (size.round(low), size.round(high))
                } else {
                    (bits.low, bits.high)
                };
                Facts { low, high, nan, nonzero, integral, ..bits }
            }
        }
    }

    /// A value that the facts allow: `value` if it is one, else one derived from it.
    /// `None` if a few attempts find none, as with facts that contradict each other.
    pub(crate) fn nearest(&self, value: Scalar, kind: Kind) -> Option<Scalar> {
        let size = self.size;
        let with_known = |bits: u64| Scalar::new(size, bits & !self.known | self.ones);
        let wrap = |x: i128, low: i128, high: i128| {
            with_known((low + (x - low).rem_euclid((high - low + 1).max(1))) as u64)
        };
        let admitted = |candidate: &Scalar| self.admits(*candidate);
        if self.admits(value) {
            return Some(value);
        }
        if kind != Kind::Float {
            let unsigned = wrap(value.bits().into(), self.umin.into(), self.umax.into());
            let signed = wrap(value.int().into(), self.smin.into(), self.smax.into());
            let ends =
                [self.umin, self.umax, self.smin as u64, self.smax as u64, 0].map(with_known);
            return [with_known(value.bits()), unsigned, signed]
                .into_iter()
                .chain(ends)
                .find(admitted);
        }
        let x = if value.float().is_finite() { value.float() } else { 0.0 };
        let span = self.high - self.low;
        let inside = match x {
            _ if (self.low..=self.high).contains(&x) => x,
            _ if span < 4.0 => self.low + span * (x - libm::floor(x)),
            _ if x < self.low => self.low + x.abs(),
            _ => self.high - x.abs(),
        };
        [inside, libm::round(4.0 * inside), libm::ceil(inside), 1.0, -1.0, self.low, self.high]
            .into_iter()
            .map(|x| with_known(Scalar::from_float(size, x).bits()))
            .find(admitted)
    }
}
