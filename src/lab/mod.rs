//! Experiments on the optimizer: each is one library call behind one subcommand.

mod audit;
#[doc(hidden)]
pub mod bench;
mod compare;
mod digest;
mod explain;
mod facts;
mod provenance;
mod saturate;
mod schedule;
mod serialized;
mod suggest;
mod trial;

use crate::ir::Program;
use crate::optimize::Options;
use crate::precision::protect_alone;
pub use crate::saturate::Scheduler;
pub use audit::{Auditor, Coverage};
pub use compare::{
    CompareExperiment, Comparison, Entry, GraphComparison, GraphError, GraphExtraction,
    SerializedGraph, Tally,
};
pub use digest::Digest;
pub use explain::{Equality, Explanation, MissedRule, Proof, ProofStep};
pub use facts::UsefulFacts;
pub use saturate::{ExportedGraph, Growth, GrowthRun, Iteration, RuleUse, SaturateExperiment};
pub use schedule::Schedule;
pub use suggest::Suggestions;
pub use trial::{RuleTrial, Trial, TrialReport, TryExperiment};

fn as_text<S: serde::Serializer>(program: &Program, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(program)
}

fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// A program on its own, with the values that must keep their bits pinned.
fn protected(program: &Program, options: &Options) -> Program {
    protect_alone(program, options.float, options.stage)
}
