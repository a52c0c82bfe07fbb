//! How far an experiment grows an e-graph.

use std::time::Instant;

use fastrand::Rng;

use crate::optimize::{Plan, Search};
use crate::saturate::{Grower, Halt, NodeLimits, Saturation, Scheduler};

/// The nodes that a graph may gain on top of its growth, which lets a small one saturate.
const HEADROOM: usize = 200;

/// How an experiment grows each e-graph and searches it. The rest comes from [`Options`](crate::Options).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// The most iterations.
    pub iterations: usize,
    /// How many times its first size a graph may grow to, if that is below the node limit.
    pub growth: Option<usize>,
    /// Which matches each iteration applies.
    pub scheduler: Scheduler,
    /// The passes of local search over a graph.
    pub sweeps: u32,
}

impl Schedule {
    /// About one round of the optimizer.
    pub(super) const BRIEF: Schedule =
        Schedule { iterations: 7, growth: Some(8), scheduler: Scheduler::Staged, sweeps: 6 };
}

impl Default for Schedule {
    fn default() -> Schedule {
        Schedule { iterations: 12, growth: Some(12), scheduler: Scheduler::default(), sweeps: 12 }
    }
}

/// A graph that grows under a [`Schedule`].
pub(super) struct Scheduled<'a> {
    pub grower: Grower<'a>,
    iterations: usize,
    deadline: Option<Instant>,
    rng: Rng,
}

impl<'a> Scheduled<'a> {
    pub fn new(graph: Saturation<'a>, search: &Search, schedule: &Schedule) -> Scheduled<'a> {
        let grown = |growth| graph.nodes().saturating_mul(growth).saturating_add(HEADROOM);
        let total = schedule.growth.map_or(usize::MAX, grown).min(search.options.node_limit);
        let limits = match schedule.scheduler {
            Scheduler::Opt => {
                Plan::of(search.options.effort).limits(&graph, search.options.node_limit)
            }
            _ => NodeLimits { all_rules: total / 2, total },
        };
        Scheduled {
            grower: Grower::new(graph, schedule.scheduler, limits),
            iterations: schedule.iterations,
            deadline: search.deadline,
            rng: Rng::with_seed(search.options.seed),
        }
    }

    /// Runs one more iteration, or says why there is none.
    pub fn advance(&mut self) -> Result<(), Halt> {
        match self.grower.halt() {
            _ if self.grower.graph.is_poisoned() => Err(Halt::Contradiction),
            Some(halt) => Err(halt),
            None if self.grower.iterations() >= self.iterations => Err(Halt::IterationLimit),
            None if self.deadline.is_some_and(|end| Instant::now() >= end) => Err(Halt::TimeLimit),
            None => {
                self.grower.step(&mut self.rng);
                Ok(())
            }
        }
    }

    /// Runs all remaining iterations.
    pub fn finish(mut self) -> (Saturation<'a>, Halt) {
        loop {
            if let Err(halt) = self.advance() {
                return (self.grower.graph, halt);
            }
        }
    }
}
