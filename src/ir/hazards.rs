//! What a rewrite of a float must beware of.

/// What the accuracy conditions of rules need to know of a value, besides its [`Facts`](super::Facts).
///
/// Facts are certain. Hazards describe the shader as it was written, so they are found once, and
/// then stay with the value in all its forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hazards {
    /// Unless it is zero or infinite, its magnitude is taken to lie between `2^-span` and `2^span`.
    pub(crate) span: u8,
    /// It may be computed in halves, whose range is too small for that assumption.
    pub(crate) narrow: bool,
    /// It may be infinite although the inputs are ordinary, as after a division by zero.
    pub(crate) infinite: bool,
    pub(crate) exactness: Exactness,
    /// It is a sum that keeps a divisor or the like from zero, as `(a - b) + epsilon` does, or a
    /// term of one. Its terms then stay in their order even if they are rounded.
    pub(crate) ordered: bool,
}

/// Whether a value may have no rounding error. A difference of two such values is exact when they
/// are close, and any other order of the arithmetic loses that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Exactness {
    /// An operation has rounded it: `x * y`.
    Rounded,
    /// It may be exact: an input, `-x`, `min(x, y * z)`.
    Unrounded,
    /// It may be one constant for a whole range of inputs: `saturate(x)`, `floor(x)`, and any
    /// polynomial in those, such as a `smoothstep`.
    Discrete,
}

impl Hazards {
    /// The span of a value that the shader computes. A product of three such values and a small
    /// constant is still a normal single.
    pub(crate) const ORDINARY: u8 = 40;
    /// The span of a value that may have any magnitude. A new value must stay below it.
    pub(crate) const WHOLE_RANGE: u8 = 127;

    pub(crate) const OF_INPUT: Hazards = Hazards {
        span: Hazards::ORDINARY,
        narrow: false,
        infinite: false,
        exactness: Exactness::Unrounded,
        ordered: false,
    };
}
