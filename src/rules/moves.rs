//! The moves: built-in rewrites of many operations at once, which no single rule can state.

use super::Liberties;

/// A kind of move. It can be switched off by its name, like a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Move {
    /// Turns shifts and masks into a bit reversal, or into a packing of bytes.
    GatherBits,
    /// Multiplies polynomials out, and factors them anew.
    Expand,
    /// Shares the terms and factors that sums and products have in common.
    Regroup,
}

impl Move {
    /// In the order in which they are tried.
    pub const ALL: [Move; 3] = [Move::GatherBits, Move::Expand, Move::Regroup];

    pub fn name(self) -> &'static str {
        match self {
            Move::GatherBits => "gather-bits",
            Move::Expand => "expand",
            Move::Regroup => "regroup",
        }
    }

    /// The groups of rules whose work it does. Without them it is switched off too.
    pub(super) fn groups(self) -> &'static [&'static str] {
        match self {
            Move::GatherBits => &["fields", "shifts"],
            Move::Expand | Move::Regroup => &["sums", "products", "integers"],
        }
    }

    /// Those that it takes with a value that is a float, or is not.
    pub fn liberties(self, is_float: bool) -> Liberties {
        let is_loose = is_float && self != Move::GatherBits;
        Liberties { rounding: is_loose, signed_zero: is_loose, denormals: false }
    }
}
