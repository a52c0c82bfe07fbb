//! The error of the emitter.

use crate::ir::{Op, Size};
use crate::machine::description::MissingWidth;
use crate::machine::lowering::{MAX_DEPTH, MAX_STEPS};

/// A program needs something that the target does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// The target has no type of this size.
    #[error("{target} has no {}-bit types", size.bits())]
    #[non_exhaustive]
    Size {
        /// The target's name.
        target: String,
        /// The size.
        size: Size,
    },
    /// The target's file has no usable recipe for an operation.
    #[error("{target} has no way to compute a {}-bit `{op}`", size.bits())]
    #[non_exhaustive]
    Operation {
        /// The target's name.
        target: String,
        /// The opcode.
        op: Op,
        /// The size of its operands.
        size: Size,
    },
    /// The target's recipes for an operation call each other in a loop, or are too long.
    #[error(
        "{target}'s recipes for a {}-bit `{op}` pass the limit of {MAX_DEPTH} nested calls or {MAX_STEPS} steps",
        size.bits()
    )]
    #[non_exhaustive]
    Recipes {
        /// The target's name.
        target: String,
        /// The opcode.
        op: Op,
        /// The size of its operands.
        size: Size,
    },
    /// The target does not have the SIMD width.
    #[error(transparent)]
    Width(#[from] MissingWidth),
}
