//! Growing one e-graph an iteration at a time, as `saturate` and `compare` both do.

use std::time::Instant;

use fastrand::Rng;

use crate::ir::Program;
use crate::optimize::Search;
use crate::saturate::{Budget, Progress, Saturation, Scope};

/// The nodes that a graph may gain on top of its growth, which lets a small one saturate.
const HEADROOM: usize = 200;
/// The matches that a rule may have in an iteration before [`Scheduler::Backoff`] first bans it.
const BACKOFF_MATCHES: u64 = 100;
/// The iterations of a first ban.
const BACKOFF_ITERATIONS: usize = 2;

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
    pub(super) const BRIEF: Schedule =
        Schedule { iterations: 7, growth: Some(8), scheduler: Scheduler::Staged, sweeps: 6 };
}

impl Default for Schedule {
    fn default() -> Schedule {
        Schedule { iterations: 12, growth: Some(12), scheduler: Scheduler::default(), sweeps: 12 }
    }
}

/// Which matches each iteration applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheduler {
    /// Definitions first, then all matches up to half the nodes, then the frugal ones once.
    #[default]
    Staged,
    /// All of them.
    Simple,
    /// All, but as in egg, a rule that matches too often sits out, for twice as long each time.
    Backoff,
    /// Those whose right side is built from values that the graph already has.
    Frugal,
}

crate::names::named!(Scheduler, "scheduler", {
    "staged" => Staged,
    "simple" => Simple,
    "backoff" => Backoff,
    "frugal" => Frugal,
});

/// Why a graph stopped growing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Saturated,
    /// Its nodes ran out, or the matching that they pay for.
    NodeLimit,
    IterationLimit,
    TimeLimit,
    /// Inexact rules made two constants equal, so nothing in it can be trusted.
    Contradiction,
}

impl Halt {
    pub fn name(self) -> &'static str {
        match self {
            Halt::Saturated => "saturated",
            Halt::NodeLimit => "node-limit",
            Halt::IterationLimit => "iteration-limit",
            Halt::TimeLimit => "time-limit",
            Halt::Contradiction => "contradiction",
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Ban {
    count: u32,
    /// The first iteration after it.
    until: usize,
}

pub(super) struct Grower<'a> {
    pub graph: Saturation<'a>,
    schedule: &'a Schedule,
    deadline: Option<Instant>,
    node_limit: usize,
    rng: Rng,
    iteration: usize,
    scope: Scope,
    /// By rule.
    bans: Vec<Ban>,
    halt: Option<Halt>,
}

impl<'a> Grower<'a> {
    pub fn new(region: &'a Program, search: &Search<'a>, schedule: &'a Schedule) -> Grower<'a> {
        Self::of(Saturation::new(region, search.matcher, search.options.float), search, schedule)
    }

    pub fn of(graph: Saturation<'a>, search: &Search<'a>, schedule: &'a Schedule) -> Grower<'a> {
        let grown = |growth| graph.nodes().saturating_mul(growth).saturating_add(HEADROOM);
        Grower {
            schedule,
            deadline: search.deadline,
            node_limit: schedule.growth.map_or(usize::MAX, grown).min(search.options.node_limit),
            rng: Rng::with_seed(search.options.seed),
            iteration: 0,
            scope: match schedule.scheduler {
                Scheduler::Staged => Scope::Definitions,
                Scheduler::Simple | Scheduler::Backoff => Scope::All,
                Scheduler::Frugal => Scope::Frugal,
            },
            bans: vec![Ban::default(); graph.counts().len()],
            halt: None,
            graph,
        }
    }

    /// Grows a graph about as far as one round of the optimizer does.
    pub fn briefly(graph: Saturation<'a>, search: &Search<'a>) -> Saturation<'a> {
        let mut grower = Grower::of(graph, search, &Schedule::BRIEF);
        grower.finish();
        grower.graph
    }

    /// Runs one more iteration, or says why there is none.
    pub fn advance(&mut self) -> Result<(), Halt> {
        if let Some(halt) = self.halt {
            return Err(halt);
        } else if self.iteration >= self.schedule.iterations {
            return Err(Halt::IterationLimit);
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Halt::TimeLimit);
        }
        let progress = match self.schedule.scheduler {
            Scheduler::Staged => self.staged(),
            Scheduler::Backoff => self.backoff(),
            Scheduler::Simple | Scheduler::Frugal => self.iterate(self.node_limit),
        };
        self.iteration += 1;
        self.halt = match progress {
            _ if self.graph.is_poisoned() => Some(Halt::Contradiction),
            Progress::Saturated => Some(Halt::Saturated),
            Progress::OutOfBudget => Some(Halt::NodeLimit),
            Progress::Grew => None,
        };
        Ok(())
    }

    /// Runs all remaining iterations.
    pub fn finish(&mut self) -> Halt {
        loop {
            if let Err(halt) = self.advance() {
                return halt;
            }
        }
    }

    fn iterate(&mut self, nodes: usize) -> Progress {
        self.graph.iterate(self.scope, Budget { nodes }, &mut self.rng)
    }

    fn staged(&mut self) -> Progress {
        let share = if self.scope == Scope::All { 2 } else { 1 };
        self.scope = match (self.iterate(self.node_limit / share), self.scope) {
            (_, Scope::Frugal) => return Progress::OutOfBudget,
            (Progress::Saturated, Scope::All) => return Progress::Saturated,
            (Progress::OutOfBudget, _) => Scope::Frugal,
            _ => Scope::All,
        };
        Progress::Grew
    }

    fn backoff(&mut self) -> Progress {
        let allowance = |ban: &Ban| {
            if ban.until > self.iteration { 0 } else { BACKOFF_MATCHES << ban.count.min(32) }
        };
        let rules = || self.graph.counts().iter().zip(&self.bans);
        self.graph.observer().caps =
            rules().map(|(count, ban)| count.matches + allowance(ban)).collect();
        let progress = self.iterate(self.node_limit);

        let mut held_back = false;
        for (_, ban) in
            self.bans.iter_mut().enumerate().filter(|&(rule, _)| self.graph.is_capped(rule))
        {
            held_back = true;
            if ban.until <= self.iteration {
                ban.until = self.iteration + 1 + (BACKOFF_ITERATIONS << ban.count.min(16));
                ban.count += 1;
            }
        }
        if progress == Progress::Saturated && held_back {
            // Nothing else has anything to do, so waiting is pointless.
            self.bans.iter_mut().for_each(|ban| ban.until = 0);
            return Progress::Grew;
        }
        progress
    }
}
