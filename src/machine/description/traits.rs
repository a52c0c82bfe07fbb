//! What an operation gets for free on one machine. Lowering works it out, and the target caches it.

/// What an operation does at no further cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub absorbs: [Absorbs; 4],
    /// How many of the operands can be byte extracts together.
    pub bytes_at_once: u8,
    /// Whether an `fsat` that is its only user is free.
    pub saturates: bool,
    /// Whether it can set the flag for a `bcsel` on it, or on its comparison with zero.
    pub sets_flag: bool,
}

/// The operations that are free when they feed one operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Absorbs {
    pub float_modifiers: bool,
    pub integer_modifiers: bool,
    pub not: bool,
    pub byte: bool,
    pub word: bool,
    /// An extract of the lowest byte or word.
    pub low_field: bool,
}
