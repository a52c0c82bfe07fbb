//! What an operation gets for free on one machine. Lowering works it out, and the target caches it.

/// What an operation does at no further cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub absorbs: [Absorbs; 4],
    /// How many of the operands can be byte extracts together.
    pub bytes_at_once: u8,
    /// Masks of the rows of the fusion table in which it may be the user, and the producer. They
    /// rule out most pairs cheaply.
    pub user_in: u8,
    pub producer_in: u8,
    /// Whether it can set the flag for a `bcsel` whose condition it computes.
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

impl Absorbs {
    pub fn float_only() -> Absorbs {
        Absorbs { float_modifiers: true, ..Absorbs::default() }
    }

    /// The part that a fused instruction keeps. It has stricter rules on integer sources.
    pub fn when_fused(self) -> Absorbs {
        Absorbs { float_modifiers: self.float_modifiers, not: self.not, ..Absorbs::default() }
    }
}
