//! The moves: built-in rewrites of many operations at once, which no single rule can state.

use super::Liberties;

/// A kind of move. It can be switched off by its name, like a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Move {
    /// Turns shifts, masks and sums into a bit count, a reversal, rotations or a packing of bytes.
    GatherBits,
    /// Multiplies polynomials out, and factors them anew.
    Expand,
    /// Shares the terms and factors that sums and products have in common.
    Regroup,
    /// Turns a tree of conjunctions or disjunctions into a chain.
    ChainTests,
    /// Groups the work that does not change in a loop. It steers the whole search of a region.
    GroupInvariants,
    /// Uses what an enclosing scope has computed. It steers the whole search too.
    ReuseOuter,
}

impl Move {
    /// In the order in which they are tried.
    pub const ALL: [Move; 6] = [
        Move::GatherBits,
        Move::Expand,
        Move::Regroup,
        Move::ChainTests,
        Move::GroupInvariants,
        Move::ReuseOuter,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Move::GatherBits => "gather-bits",
            Move::Expand => "expand",
            Move::Regroup => "regroup",
            Move::ChainTests => "chain-tests",
            Move::GroupInvariants => "group-invariants",
            Move::ReuseOuter => "reuse-outer",
        }
    }

    /// The groups of rules whose work it does. Without them it is switched off too.
    pub(super) fn groups(self) -> &'static [&'static str] {
        match self {
            Move::GatherBits => &["fields", "shifts"],
            Move::Expand | Move::Regroup => &["sums", "products", "integers"],
            Move::ChainTests => &["logic"],
            Move::GroupInvariants | Move::ReuseOuter => &[],
        }
    }

    /// Those that it takes with a value that is a float, or is not.
    pub fn liberties(self, is_float: bool) -> Liberties {
        let is_loose = is_float && matches!(self, Move::Expand | Move::Regroup);
        Liberties { rounding: is_loose, signed_zero: is_loose, denormals: false }
    }
}
