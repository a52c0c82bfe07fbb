//! Experiments on the optimizer: each is one library call behind one subcommand.

mod audit;
mod compare;
mod explain;
mod grow;
mod saturate;
mod spell;

pub use audit::{Auditor, Coverage};
pub use compare::{CompareExperiment, Comparison, Entry, Tally};
pub use explain::{Equality, Example, Explanation, MissedRule, Proof, ProofStep};
pub use grow::{Schedule, Scheduler};
pub use saturate::{ExportedGraph, Growth, GrowthRun, Iteration, RuleUse, SaturateExperiment};

fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
