//! An equality-saturation optimizer for shader arithmetic.

#![forbid(unsafe_code)]

mod analysis;
mod error;
mod formats;
mod hash;
mod ir;
mod names;
mod rules;

pub use symbolic_expressions::Sexp;

pub use error::Error;
pub use formats::source::{Diagnostic, decode_text};
pub use formats::{Format, MAX_FILE_BYTES, read_shaders};
pub use ir::{
    BuildError, Builder, EvalError, Kind, Op, Program, Scalar, Shader, Size, Stage, Type, Value,
};
pub use names::UnknownName;
pub use rules::{Liberties, Rule, RuleError, RuleSet};
