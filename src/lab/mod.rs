//! Experiments on the optimizer: each is one library call behind one subcommand.

mod audit;
pub mod bench;
mod compare;
mod explain;
mod grow;
mod saturate;
mod spell;
mod suggest;

use fastrand::Rng;

use crate::ir::Program;
use crate::optimize::{Options, prepare};
use crate::saturate::{Budget, Saturation, Scope};
pub use audit::{Auditor, Coverage};
pub use compare::{CompareExperiment, Comparison, Entry, Tally};
pub use explain::{Equality, Example, Explanation, MissedRule, Proof, ProofStep};
pub use grow::{Schedule, Scheduler};
pub use saturate::{ExportedGraph, Growth, GrowthRun, Iteration, RuleUse, SaturateExperiment};
pub use suggest::{Suggestion, Suggestions};

fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// A program on its own, with the values that must keep their bits pinned.
fn prepared(program: &Program, options: &Options) -> Program {
    prepare(&program.clone().into(), options).remove(0)
}

fn grow_briefly(graph: &mut Saturation, options: &Options) {
    let budget = Budget { nodes: (8 * graph.nodes() + 200).min(options.node_limit) };
    let mut rng = Rng::with_seed(options.seed);
    for scope in [Scope::Definitions, Scope::All, Scope::All, Scope::All, Scope::All] {
        graph.iterate(scope, budget, &mut rng);
    }
}
