//! The error of the library's entry points.

use crate::{BuildError, Diagnostic, RuleError, UnknownName};

/// Why an input was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A text is malformed.
    #[error(transparent)]
    Text(#[from] Diagnostic),
    /// A program built in code is malformed.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A file of rules is malformed.
    #[error(transparent)]
    Rules(#[from] RuleError),
    /// An option names something that does not exist.
    #[error(transparent)]
    Name(#[from] UnknownName),
}
