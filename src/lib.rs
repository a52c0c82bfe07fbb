//! An equality-saturation optimizer for shader arithmetic.
//!
//! eggshade loads expressions into an [egg](https://docs.rs/egg) e-graph, grows it with proved
//! rules, and extracts the form that takes an Intel Gen GPU the fewest cycles.
//!
//! ```
//! let result = eggshade::optimize_expr("(fadd (fmul a b) c)", &eggshade::Options::default())?;
//! assert!(result.program.to_string().ends_with("(output out (ffma a b c))"));
//! assert_eq!((result.before.cycles, result.after.cycles), (4, 2));
//! # Ok::<(), eggshade::Error>(())
//! ```
//!
//! For more than one expression, make an [`Optimizer`] once and share it between threads. A
//! [`Program`] comes from text or from a [`Builder`], and [`Program::values`] walks one.
//! [`read_shaders`] reads whole files.

#![forbid(unsafe_code)]

mod analysis;
mod cost;
mod error;
mod extract;
mod formats;
mod hash;
mod ir;
mod judge;
pub mod lab;
mod machine;
mod names;
mod optimize;
mod precision;
mod read;
pub mod report;
mod rules;
mod saturate;

pub use symbolic_expressions::Sexp;

pub use cost::{Cost, CostModel, Step, WeightedModel, cost_model};
pub use error::Error;
pub use extract::Extractor;
pub use formats::assumptions::{AssumptionError, Assumptions};
pub use formats::glslang::{GlslangError, SourceOptions};
pub use formats::host::{Precompute, PrecomputedBlock, SourceBlock};
pub use formats::source::{Diagnostic, decode_text};
pub use formats::spirv::{SpirvError, spirv_words};
#[cfg(feature = "wgsl")]
pub use formats::wgsl::{WgslError, compile_wgsl};
pub use formats::{Format, MAX_FILE_BYTES};
pub use ir::{
    Attribute, BuildError, Builder, Definition, Denormals, EvalError, Fact, Kind, Op, Program,
    Scalar, Shader, Size, Stage, Type, Value,
};
pub use judge::{
    CommandDriver, Comparison, Driver, DriverError, DriverFailure, Executable, Expected, Figures,
};
pub use machine::{Assembly, Machine, MissingWidth, Simd, Target, Unsupported};
pub use names::UnknownName;
pub use optimize::{
    Effort, IntoProgram, Invariance, Optimized, OptimizedModule, OptimizedShader, Optimizer,
    Options, Statistics, Stop, optimize_expr,
};
pub use read::{compile_source, read_shaders};
pub use rules::{Liberties, Rule, RuleError, RuleFile, RuleSet};
pub use saturate::FloatMode;

/// Proving and refuting rules, eggshade's and Mesa's.
pub mod proof {
    pub use crate::rules::{
        Checker, Counterexample, Difference, Doubt, Finding, MesaError, MesaRule, MesaTree,
        MissingVariant, SolverError, Verdict,
    };
}
