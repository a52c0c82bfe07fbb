//! Literals, whose bits depend on how and at what size they are read.

use crate::formats::source::Diagnostic;
use crate::ir::{Kind, Scalar, Size, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Bool(bool),
    /// Hexadecimal: always a bit pattern.
    Bits(i128),
    /// A decimal integer, which is a float where a float is read. The float keeps the sign of `-0`.
    Integer(i128, f64),
    Float(f64),
}

/// A literal as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Literal {
    number: Number,
    /// From `@16`, or because it is `true` or `false`.
    pub(crate) size: Option<Size>,
}

/// Why a word is not a literal, or does not fit the type that is expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LiteralError {
    #[error("`{0}` is not a number")]
    Malformed(String),
    #[error("`{0}` is not an integer")]
    NotInteger(String),
    #[error("`@{0}` is not a size; there are 1, 8, 16, 32 and 64")]
    NoSuchSize(String),
    #[error("this number does not fit in {0} bits")]
    TooLarge(Size),
    #[error("there are no {0}-bit floats")]
    NoFloats(Size),
    #[error("this literal is {0}-bit, but must be {1}-bit")]
    WrongSize(Size, Size),
}

/// The size that follows an `@`.
pub(crate) fn parse_size(bits: &str) -> Result<Size, LiteralError> {
    let size = bits.parse().ok().and_then(Size::from_bits);
    size.ok_or_else(|| LiteralError::NoSuchSize(bits.to_owned()))
}

impl Literal {
    pub(crate) fn parse(word: &str) -> Result<Literal, LiteralError> {
        let malformed = || LiteralError::Malformed(word.to_owned());
        let lower = word.to_ascii_lowercase();
        let (text, size) = match lower.split_once('@') {
            Some((text, bits)) => (text, Some(parse_size(bits)?)),
            None => (lower.as_str(), None),
        };
        let number = if let Ok(truth) = text.parse() {
            let only_one_bit = size.is_none_or(|size| size == Size::B1);
            return only_one_bit
                .then_some(Literal { number: Number::Bool(truth), size: Some(Size::B1) })
                .ok_or_else(malformed);
        } else if let Some((sign @ ("" | "+" | "-"), digits)) = text.split_once("0x") {
            // `from_str_radix` would accept a second sign.
            let starts_with_digit = digits.starts_with(|c: char| c.is_ascii_hexdigit());
            let bits = i128::from_str_radix(&format!("{sign}{digits}"), 16).ok();
            Number::Bits(bits.filter(|_| starts_with_digit).ok_or_else(malformed)?)
        } else {
            // C's suffix, as in `1.0f`.
            let decimal = text.strip_suffix('f').filter(|_| !text.ends_with("inf")).unwrap_or(text);
            let float = decimal.parse().map_err(|_| malformed())?;
            text.parse().map_or(Number::Float(float), |integer| Number::Integer(integer, float))
        };
        Ok(Literal { number, size })
    }

    /// The kind that its spelling implies: `1.0` is a float and `-1` signed, but `1` may be anything.
    pub(crate) fn kind(self) -> Option<Kind> {
        match self.number {
            Number::Bool(_) => Some(Kind::Bool),
            Number::Float(_) => Some(Kind::Float),
            Number::Integer(..0, _) => Some(Kind::Int),
            Number::Integer(..) | Number::Bits(_) => None,
        }
    }

    /// Its bits where a value of this kind and size is read.
    pub(crate) fn read_as(self, kind: Kind, size: Size) -> Result<Scalar, LiteralError> {
        if let Some(own) = self.size.filter(|&own| own != size) {
            return Err(LiteralError::WrongSize(own, size));
        }
        let float = |x: f64| match Scalar::from_float(size, x) {
            _ if !size.holds_floats() => Err(LiteralError::NoFloats(size)),
            value => Ok(value),
        };
        match self.number {
            Number::Bool(truth) => Ok(truth.into()),
            Number::Float(x) => float(x),
            Number::Integer(_, x) if kind == Kind::Float => float(x),
            Number::Integer(x, _) | Number::Bits(x) => {
                let fits = (size.signed_min().into()..=size.mask().into()).contains(&x);
                fits.then_some(Scalar::new(size, x as u64)).ok_or(LiteralError::TooLarge(size))
            }
        }
    }
}

impl Scalar {
    /// Reads a literal of the text format as a value of type `ty`.
    pub fn parse(literal: &str, ty: Type) -> Result<Scalar, Diagnostic> {
        let value = Literal::parse(literal).and_then(|parsed| match parsed.kind() {
            Some(Kind::Float) if ty.kind != Kind::Float => {
                Err(LiteralError::NotInteger(literal.to_owned()))
            }
            _ => parsed.read_as(ty.kind, ty.size),
        });
        value.map_err(|error| Diagnostic::new(literal, 0..literal.len(), error))
    }

    /// The shortest literal of the text format that reads back to the same bits as `kind`.
    pub fn to_literal(self, kind: Kind) -> String {
        /// Larger unsigned numbers are mostly masks.
        const LARGEST_DECIMAL: u64 = 9999;
        let (size, x) = (self.size(), self.float());
        match Type::new(kind, size).kind {
            Kind::Bool => (self.bits() != 0).to_string(),
            Kind::Int => self.int().to_string(),
            Kind::Uint if self.bits() <= LARGEST_DECIMAL => self.bits().to_string(),
            Kind::Float if self == Scalar::from_float(size, f64::NAN) => "nan".to_owned(),
            Kind::Float if !x.is_nan() => {
                // The parser goes through `f64`, and rounding twice can miss the shortest `f32`.
                let short = format!("{:?}", x as f32);
                let reads_back =
                    short.parse().is_ok_and(|read| Scalar::from_float(size, read) == self);
                let text = if reads_back { short } else { format!("{x:?}") };
                if text.contains('.') { text } else { text.replace('e', ".0e") }
            }
            _ => format!("{:#x}", self.bits()),
        }
    }
}
