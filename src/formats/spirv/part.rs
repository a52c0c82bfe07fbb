//! The names of values, which the graph and the [flat form](super::flat) of an entry point share.

use super::types::Cell;
use crate::ir::{Scalar, Type};

/// Sources are numbered in the order in which they run, so the number is also a time.
pub(super) type SourceId = usize;

/// One cell of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Const(Type, Scalar),
    Undef(Cell),
    /// This cell of a source's result.
    Of(u32, u32),
}
