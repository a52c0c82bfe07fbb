//! What each effort may spend, and how a round spends it.

use fastrand::Rng;

use super::Effort;
use crate::saturate::{Budget, Progress, Saturation, Scope};

/// The budget of one region.
pub(super) struct Plan {
    pub rounds: usize,
    /// For each doubling of its size, the rounds in a row without a gain after which a region is given up.
    pub patience: f64,
    /// How many times its size a graph may grow.
    growth: usize,
    /// The extractor's passes.
    pub sweeps: u32,
}

impl Plan {
    pub fn of(effort: Effort) -> Plan {
        let plan = match effort {
            Effort::None => Plan { rounds: 0, patience: 0.0, growth: 1, sweeps: 0 },
            Effort::Quick => Plan { rounds: 3, patience: 0.0, growth: 4, sweeps: 4 },
            Effort::Default => Plan { rounds: 14, patience: 0.6, growth: 6, sweeps: 6 },
            Effort::Max => Plan { rounds: 200, patience: 8.0, growth: 8, sweeps: 12 },
        };
        Plan {
            rounds: tune!("ROUNDS", plan.rounds),
            patience: tune!("PATIENCE", (plan.patience * 10.0) as usize) as f64 / 10.0,
            growth: tune!("GROWTH", plan.growth),
            sweeps: tune!("SWEEPS", plan.sweeps as usize) as u32,
        }
    }

    /// Grows a freshly loaded graph. Returns the number of iterations, and how the growing ones ended.
    pub fn grow(
        &self,
        graph: &mut Saturation,
        node_limit: usize,
        rng: &mut Rng,
    ) -> (u64, Progress) {
        let limit = |nodes: usize| Budget { nodes: nodes.min(node_limit) };
        let grown = graph.nodes() * self.growth + tune!("FLOOR", 60);
        graph.iterate(Scope::Definitions, limit(4 * grown), rng);
        let (mut iterations, mut progress) = (0, Progress::Grew);
        while progress == Progress::Grew && iterations < tune!("ITERS", 8) as u64 {
            let share = tune!("SHARE", 100) as u32;
            let is_roomy = iterations < tune!("FULL", 0) as u64 || graph.nodes() < 40;
            progress = graph.iterate(
                if share == 100 || is_roomy { Scope::All } else { Scope::Share(share) },
                limit(grown),
                rng,
            );
            if share != 100 && !is_roomy && progress == Progress::Saturated {
                progress = graph.iterate(Scope::All, limit(grown), rng);
            }
            iterations += 1;
        }
        for _ in 0..tune!("FRUGAL", 1) {
            if progress != Progress::Saturated {
                graph.iterate(Scope::Frugal, limit(grown * tune!("FGROW", 20) / 10), rng);
                iterations += 1;
            }
        }
        (iterations, progress)
    }
}
