//! What each effort may spend.

use super::Effort;
use crate::saturate::{NodeLimits, Saturation};

/// The budget of one region. The figures are the best that were found on the benchmark corpus
/// within 1, 5 and 50 times Mesa's compile time.
pub(crate) struct Plan {
    pub rounds: usize,
    /// For each doubling of its size, the rounds in a row without a gain after which a region is given up.
    pub patience: f64,
    /// How many times its size a graph may grow.
    growth: usize,
    /// The nodes that any graph may have besides, so that a small one can saturate.
    allowance: usize,
    /// The extractor's passes.
    pub sweeps: u32,
}

impl Plan {
    pub fn of(effort: Effort) -> Plan {
        let (rounds, patience, growth, allowance, sweeps) = match effort {
            Effort::None => (0, 0.0, 1, 0, 0),
            Effort::Quick => (3, 0.0, 3, 40, 4),
            Effort::Default => (8, 0.3, 3, 1000, 24),
            Effort::Max => (150, 3.0, 6, 1500, 24),
        };
        Plan { rounds, patience, growth, allowance, sweeps }
    }

    /// How far a freshly loaded graph may grow in one round.
    pub fn limits(&self, graph: &Saturation, node_limit: usize) -> NodeLimits {
        let grown = graph.nodes() * self.growth + self.allowance;
        let [all_rules, total] = [grown, 2 * grown].map(|nodes| nodes.min(node_limit));
        NodeLimits { all_rules, total }
    }
}

/// How many candidates of a module the judge may compare, and how many searches may supply them.
#[derive(Clone, Copy)]
pub(super) struct Trials {
    modules: usize,
    /// A driver's time grows with its output, so the candidates together get this many instructions.
    instructions: u64,
    searches: usize,
}

impl Trials {
    pub fn of(effort: Effort) -> Trials {
        let (modules, instructions, searches) = match effort {
            Effort::None => (0, 0, 0),
            Effort::Quick => (4, 10_000, 1),
            Effort::Default => (32, 40_000, 8),
            Effort::Max => (200, 1_000_000, 8),
        };
        Trials { modules, instructions, searches }
    }

    /// The searches for a module of so many instructions. One costs as much as several compilations.
    pub fn searches_for(&self, instructions: u64) -> usize {
        ((self.instructions / 10 / instructions.max(1)).max(2) as usize).min(self.searches)
    }

    /// The candidates for a module of which a driver makes so many instructions.
    pub fn modules_for(&self, instructions: u64) -> usize {
        ((self.instructions / instructions.max(1)).max(1) as usize).min(self.modules)
    }
}
