//! What a caller gets back.

use serde::Serialize;

use crate::cost::Cost;
use crate::formats::host::PrecomputedBlock;
use crate::ir::Program;
use crate::judge::{Comparison, DriverFailure, Expected};

/// An optimized program, and what it took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The input, with the facts that reach it from the rest of its shader.
    pub original: Program,
    /// The result. It has the same inputs and outputs.
    pub program: Program,
    /// The cost of the input.
    pub before: Cost,
    /// The cost of the result.
    pub after: Cost,
    /// The work that was done.
    pub statistics: Statistics,
    /// Why the search ended.
    pub stop: Stop,
}

/// An optimized shader.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptimizedShader {
    /// The sum of the regions' costs before; `registers` is their maximum.
    pub before: Cost,
    /// Likewise, after.
    pub after: Cost,
    /// In the order of the shader's regions.
    pub regions: Vec<Optimized>,
    /// The IR after each stage of the pipeline, if [`Options::record_stages`](crate::Options) is
    /// set. It is for people to read, and its layout may change.
    pub stages: String,
}

/// An optimized SPIR-V module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptimizedModule {
    /// The module, in the byte order of the input. With nothing to gain, it is the input.
    pub words: Vec<u32>,
    /// The regions of all its entry points, as they were and as they were written.
    pub shader: OptimizedShader,
    /// A sentence for each part of the module that had to be left as it is, which says why,
    /// and for each variable that can be read before it is set.
    pub warnings: Vec<String>,
    /// What Mesa is expected to make of the input.
    pub expected_before: Expected,
    /// Likewise, of the result.
    pub expected_after: Expected,
    /// What each of [`Options::drivers`](crate::Options) makes of the input and of the result. It is
    /// empty if one of them failed on the input.
    pub drivers: Vec<Comparison>,
    /// The drivers that failed, on the input or on a candidate. No such candidate is the result.
    pub failures: Vec<DriverFailure>,
    /// What the host must now compute, if [`Options::precompute`](crate::Options) is set.
    pub precomputed: Option<PrecomputedBlock>,
}

impl OptimizedShader {
    pub(crate) fn of(regions: Vec<Optimized>) -> OptimizedShader {
        let total = |cost: fn(&Optimized) -> Cost| {
            regions.iter().map(cost).fold(Cost::default(), |sum, cost| Cost {
                instructions: sum.instructions + cost.instructions,
                cycles: sum.cycles + cost.cycles,
                latency: sum.latency + cost.latency,
                registers: sum.registers.max(cost.registers),
                spills: sum.spills + cost.spills,
            })
        };
        OptimizedShader {
            before: total(|region| region.before),
            after: total(|region| region.after),
            regions,
            stages: String::new(),
        }
    }
}

/// The work of a search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How often an e-graph was grown and extracted from.
    pub rounds: u64,
    /// The iterations of all rounds.
    pub iterations: u64,
    /// The e-nodes of the largest e-graph.
    pub nodes: u64,
    /// The matches that joined two classes.
    pub rewrites: u64,
    /// The rounds whose result was dropped because it computed something else.
    pub rejected: u64,
    /// The added rules that matched but were found to be wrong, and so were not used.
    pub unsound_rules: Vec<String>,
    /// The operations that the guard pinned.
    #[serde(skip)]
    pub(crate) blamed: usize,
}

impl Statistics {
    pub(super) fn absorb(&mut self, other: Statistics) {
        self.rounds += other.rounds;
        self.iterations += other.iterations;
        self.nodes = self.nodes.max(other.nodes);
        self.rewrites += other.rewrites;
        self.rejected += other.rejected;
        self.blamed += other.blamed;
        self.unsound_rules.extend(other.unsound_rules);
        self.unsound_rules.sort();
        self.unsound_rules.dedup();
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The effort is [`None`](crate::Effort::None).
    NotRun,
    /// No rule had anything to add.
    Saturated,
    /// Several rounds in a row found nothing better.
    Converged,
    /// The effort's rounds were used up.
    RoundLimit,
    /// [`Options::time_limit`](crate::Options::time_limit) struck.
    TimeLimit,
}

crate::names::named!(Stop, "reason to stop", {
    "not-run" => NotRun,
    "saturated" => Saturated,
    "converged" => Converged,
    "round-limit" => RoundLimit,
    "time-limit" => TimeLimit,
});
