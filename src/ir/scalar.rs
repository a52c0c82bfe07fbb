//! Sizes, the ways to read bits, and values.

use std::fmt;

use half::f16;

/// The width of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Size {
    /// A boolean.
    B1 = 1,
    /// A byte.
    B8 = 8,
    /// A word, or a half-precision float.
    B16 = 16,
    /// A double word, or a single-precision float.
    B32 = 32,
    /// A quad word, or a double-precision float.
    B64 = 64,
}

impl Size {
    pub(crate) const ALL: &[Size] = &[Size::B1, Size::B8, Size::B16, Size::B32, Size::B64];

    /// The size of so many bits, if there is one.
    pub fn from_bits(bits: u32) -> Option<Size> {
        Size::ALL.iter().copied().find(|size| size.bits() == bits)
    }

    /// The number of bits.
    pub const fn bits(self) -> u32 {
        self as u32
    }

    pub(crate) const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub(crate) const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(crate) const fn signed_max(self) -> i64 {
        (self.sign_bit() - 1) as i64
    }

    pub(crate) const fn signed_min(self) -> i64 {
        -self.signed_max() - 1
    }

    pub(crate) const fn holds_floats(self) -> bool {
        self.bits() >= 16
    }

    /// The largest finite float.
    pub(crate) const fn float_max(self) -> f64 {
        match self {
            Size::B16 => f16::MAX.to_f64_const(),
            Size::B32 => f32::MAX as f64,
            _ => f64::MAX,
        }
    }

    /// The smallest positive float that is not a denormal.
    pub(crate) const fn min_normal(self) -> f64 {
        match self {
            Size::B16 => f16::MIN_POSITIVE.to_f64_const(),
            Size::B32 => f32::MIN_POSITIVE as f64,
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The distance from 1.0 to the next float.
    pub(crate) const fn epsilon(self) -> f64 {
        match self {
            Size::B16 => f16::EPSILON.to_f64_const(),
            Size::B32 => f32::EPSILON as f64,
            _ => f64::EPSILON,
        }
    }

    /// The nearest float of this size.
    pub(crate) fn round(self, x: f64) -> f64 {
        Scalar::from_float(self, x).float()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bits().fmt(f)
    }
}

/// A way to read bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// True or false.
    Bool,
    /// A two's complement integer.
    Int,
    /// An unsigned integer, or plain bits.
    Uint,
    /// An IEEE 754 float.
    Float,
}

/// A size and a way to read it, such as `f32` or `u16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Type {
    /// How the bits are read.
    pub kind: Kind,
    /// How many there are.
    pub size: Size,
}

macro_rules! types {
    ($($constant:ident $name:literal $kind:ident $size:ident,)*) => {
        impl Type {
            $(#[doc = concat!("`", $name, "`")]
            pub const $constant: Type = Type { kind: Kind::$kind, size: Size::$size };)*

            pub(crate) const NAMED: &[(&str, Type)] = &[$(($name, Type::$constant)),*];
        }
    };
}

types! {
    BOOL "bool" Bool B1,
    I8 "i8" Int B8, I16 "i16" Int B16, I32 "i32" Int B32, I64 "i64" Int B64,
    U8 "u8" Uint B8, U16 "u16" Uint B16, U32 "u32" Uint B32, U64 "u64" Uint B64,
    F16 "f16" Float B16, F32 "f32" Float B32, F64 "f64" Float B64,
}

impl Type {
    /// The type of this size that is nearest to `kind`: one bit is always a boolean, and a byte no float.
    pub(crate) fn new(kind: Kind, size: Size) -> Type {
        let kind = match (kind, size) {
            (_, Size::B1) => Kind::Bool,
            (Kind::Bool, _) | (Kind::Float, Size::B8) => Kind::Uint,
            _ => kind,
        };
        Type { kind, size }
    }

    pub(crate) fn from_name(name: &str) -> Option<Type> {
        Type::NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, ty)| ty)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Bool => f.write_str("bool"),
            Kind::Int => write!(f, "i{}", self.size),
            Kind::Uint => write!(f, "u{}", self.size),
            Kind::Float => write!(f, "f{}", self.size),
        }
    }
}

/// A bit pattern and its size. Equality is by bits, so the two zeros differ and a NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalar {
    size: Size,
    bits: u64,
}

impl Scalar {
    /// The low `size` bits of `bits`.
    pub const fn new(size: Size, bits: u64) -> Scalar {
        Scalar { size, bits: bits & size.mask() }
    }

    /// The nearest float of this size, ties to even. Every NaN becomes the same quiet one,
    /// because hosts disagree on the sign and payload that they produce.
    pub fn from_float(size: Size, x: f64) -> Scalar {
        let bits = match size {
            Size::B16 if x.is_nan() => 0x7e00,
            Size::B32 if x.is_nan() => 0x7fc0_0000,
            _ if x.is_nan() => 0x7ff8 << 48,
            Size::B16 => {
                // `half` ignores the low word, so fold it into a sticky bit to break ties right.
                let sticky = u64::from(x.to_bits() as u32 != 0) << 32;
                f16::from_f64_const(f64::from_bits(x.to_bits() | sticky)).to_bits().into()
            }
            Size::B32 => (x as f32).to_bits().into(),
            _ => x.to_bits(),
        };
        Scalar::new(size, bits)
    }

    /// The size.
    pub const fn size(self) -> Size {
        self.size
    }

    /// The bits, which are also the value as an unsigned integer.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value as a signed integer.
    pub const fn int(self) -> i64 {
        let unused = 64 - self.size.bits();
        (self.bits << unused) as i64 >> unused
    }

    /// The value as a float. NaN for a size that has no floats.
    pub fn float(self) -> f64 {
        match self.size {
            Size::B16 => f16::from_bits(self.bits as u16).to_f64_const(),
            Size::B32 => f32::from_bits(self.bits as u32).into(),
            Size::B64 => f64::from_bits(self.bits),
            Size::B1 | Size::B8 => f64::NAN,
        }
    }

    /// Whether a 16-bit float can hold its value exactly.
    pub(crate) fn fits_a_half(self) -> bool {
        Scalar::from_float(Size::B16, self.float()).float() == self.float()
    }

    pub(crate) fn is_denormal(self) -> bool {
        let magnitude = self.float().abs();
        magnitude != 0.0 && magnitude < self.size.min_normal()
    }

    /// The float with a denormal replaced by a zero of its sign.
    pub(crate) fn flushed(self) -> Scalar {
        if self.is_denormal() {
            Scalar::new(self.size, self.bits & self.size.sign_bit())
        } else {
            self
        }
    }

    /// The float, with any NaN replaced by the one that [`Scalar::from_float`] gives.
    pub(crate) fn with_canonical_nan(self) -> Scalar {
        if self.float().is_nan() { Scalar::from_float(self.size, f64::NAN) } else { self }
    }

    /// Whether the two are the same when read as `kind`, all NaNs counting as one.
    pub(crate) fn same_as(self, other: Scalar, kind: Kind) -> bool {
        self == other || (kind == Kind::Float && self.float().is_nan() && other.float().is_nan())
    }
}

impl From<bool> for Scalar {
    fn from(x: bool) -> Scalar {
        Scalar::new(Size::B1, x.into())
    }
}

impl From<f32> for Scalar {
    fn from(x: f32) -> Scalar {
        Scalar::new(Size::B32, x.to_bits().into())
    }
}

impl From<u32> for Scalar {
    fn from(x: u32) -> Scalar {
        Scalar::new(Size::B32, x.into())
    }
}

impl From<i32> for Scalar {
    fn from(x: i32) -> Scalar {
        Scalar::new(Size::B32, x as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(Scalar::from_float(Size::B16, tie).bits(), 0x3c00);
        assert_eq!(Scalar::from_float(Size::B16, tie + 2f64.powi(-50)).bits(), 0x3c01);
        assert_eq!(Scalar::from_float(Size::B16, 65520.0).bits(), 0x7c00);
        assert_eq!(Scalar::from_float(Size::B16, 2f64.powi(-25) * 1.000_000_000_1).bits(), 1);
    }

    #[test]
    fn every_half_survives_the_round_trip() {
        for bits in 0..=0xffff {
            let half = Scalar::new(Size::B16, bits);
            assert!(Scalar::from_float(Size::B16, half.float()).same_as(half, Kind::Float));
        }
    }
}
