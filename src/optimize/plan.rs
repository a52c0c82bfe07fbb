//! What each effort may spend.

use super::{Effort, Options};
use crate::saturate::{NodeLimits, Saturation};

/// The budget of one region. The figures are the best that were found on the benchmark corpus
/// within 1, 5 and 100 times Mesa's compile time.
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
            Effort::Quick => (8, 0.0, 4, 20, 6),
            Effort::Default => (20, 0.4, 7, 50, 8),
            Effort::Max => (150, 5.0, 11, 150, 12),
        };
        Plan { rounds, patience, growth, allowance, sweeps }
    }

    /// How far a freshly loaded graph may grow in one round.
    pub fn limits(&self, graph: &Saturation, options: &Options) -> NodeLimits {
        let grown = graph.nodes() * self.growth + self.allowance;
        let [all_rules, total] = [grown, 2 * grown].map(|nodes| nodes.min(options.node_limit));
        NodeLimits { all_rules, total }
    }
}
