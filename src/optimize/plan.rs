//! What each effort may spend, and how a round spends it.

use fastrand::Rng;

use super::Effort;
use crate::saturate::{Budget, Progress, Saturation, Scope};

/// A graph that still grows after so many iterations is only making new constants.
const MAX_ITERATIONS: u64 = 8;

/// The budget of one region. The figures are the best that were found on the benchmark corpus
/// within 1, 5 and 100 times Mesa's compile time.
pub(super) struct Plan {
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

    /// Grows a freshly loaded graph. Returns the number of iterations, and how the growing ones ended.
    pub fn grow(
        &self,
        graph: &mut Saturation,
        node_limit: usize,
        rng: &mut Rng,
    ) -> (u64, Progress) {
        let grown = graph.nodes() * self.growth + self.allowance;
        let budget = |times: usize| Budget { nodes: (times * grown).min(node_limit) };
        graph.iterate(Scope::Definitions, budget(2), rng);
        let (mut iterations, mut progress) = (0, Progress::Grew);
        while progress == Progress::Grew && iterations < MAX_ITERATIONS {
            progress = graph.iterate(Scope::All, budget(1), rng);
            iterations += 1;
        }
        if progress != Progress::Saturated {
            graph.iterate(Scope::Frugal, budget(2), rng);
            iterations += 1;
        }
        (iterations, progress)
    }
}
