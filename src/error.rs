//! The error of the library's entry points.

use crate::formats::MAX_FILE_BYTES;
use crate::formats::assumptions::AssumptionError;
use crate::formats::glslang::GlslangError;
use crate::formats::source::Diagnostic;
use crate::formats::spirv::SpirvError;
use crate::ir::BuildError;
use crate::machine::Unsupported;
use crate::names::UnknownName;
use crate::rules::RuleError;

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
    /// A SPIR-V module is malformed, or beyond a limit.
    #[error(transparent)]
    Spirv(#[from] SpirvError),
    /// The assumptions do not fit a module.
    #[error(transparent)]
    Assumption(#[from] AssumptionError),
    /// The module already has a variable, of this name, where the precomputed block should go.
    #[error("`{0}` already has the set and binding that were given for the precomputed block")]
    BindingInUse(String),
    /// A WGSL module is malformed.
    #[cfg(feature = "wgsl")]
    #[error(transparent)]
    Wgsl(#[from] crate::formats::wgsl::WgslError),
    /// GLSL or HLSL was not compiled.
    #[error(transparent)]
    Glslang(#[from] GlslangError),
    /// A file is of a kind that eggshade does not read. The text says what it is, and what to do.
    #[error("{0}")]
    FileKind(&'static str),
    /// A file of rules is malformed.
    #[error(transparent)]
    Rules(#[from] RuleError),
    /// A file is larger than [`MAX_FILE_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    /// An option names something that does not exist.
    #[error(transparent)]
    Name(#[from] UnknownName),
    /// Two programs do not have the same inputs and outputs.
    #[error("the programs cannot be compared: {0}")]
    Incomparable(String),
    /// The target cannot run a program.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}
