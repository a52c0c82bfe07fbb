//! An equality-saturation optimizer for shader arithmetic.

#![forbid(unsafe_code)]

mod analysis;
mod cost;
mod error;
mod formats;
mod hash;
mod ir;
mod isa;
mod names;
mod read;
mod report;
mod rules;

pub use symbolic_expressions::Sexp;

pub use cost::Cost;
pub use cost::target::{Machine, Simd, Target};
pub use error::Error;
pub use formats::source::{Diagnostic, decode_text};
pub use formats::{Format, MAX_FILE_BYTES};
pub use ir::{
    BuildError, Builder, EvalError, Kind, Op, Program, Scalar, Shader, Size, Stage, Type, Value,
};
pub use isa::Unsupported;
pub use names::UnknownName;
pub use read::read_shaders;
pub use report::{Change, Metric, Report, ReportOptions, Results, Verdict};
pub use rules::{Liberties, Rule, RuleError, RuleSet};
