//! The scheduler, which decides what each iteration of an e-graph's growth may do.

use fastrand::Rng;

use super::{Budget, Progress, Saturation, Scope};

/// A graph that still grows after so many iterations with all rules is only making new constants.
const MOST_WITH_ALL_RULES: usize = 8;
/// The matches that a rule may have in an iteration before [`Scheduler::Backoff`] first bans it.
const BACKOFF_MATCHES: u64 = 100;
/// The iterations of a first ban.
const BACKOFF_ITERATIONS: usize = 2;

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
    /// What the optimizer does at the options' effort: rounds of `Staged`, each from the last
    /// result. An experiment that needs a single graph takes that of the first round.
    Opt,
}

crate::names::named!(Scheduler, "scheduler", {
    "staged" => Staged,
    "simple" => Simple,
    "backoff" => Backoff,
    "frugal" => Frugal,
    "opt" => Opt,
});

/// Why a graph stopped growing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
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

/// The most nodes that a graph may have.
#[derive(Clone, Copy)]
pub(crate) struct NodeLimits {
    /// While [`Scheduler::Staged`] applies all matches.
    pub all_rules: usize,
    pub total: usize,
}

/// Grows a graph an iteration at a time.
pub(crate) struct Grower<'a> {
    pub graph: Saturation<'a>,
    scheduler: Scheduler,
    limits: NodeLimits,
    iteration: usize,
    scope: Scope,
    /// By rule, for [`Scheduler::Backoff`].
    bans: Vec<Ban>,
    halt: Option<Halt>,
}

impl<'a> Grower<'a> {
    pub fn new(graph: Saturation<'a>, scheduler: Scheduler, limits: NodeLimits) -> Grower<'a> {
        let scope = match scheduler {
            Scheduler::Staged | Scheduler::Opt => Scope::Definitions,
            Scheduler::Simple | Scheduler::Backoff => Scope::All,
            Scheduler::Frugal => Scope::Frugal,
        };
        Grower { graph, scheduler, limits, iteration: 0, scope, bans: Vec::new(), halt: None }
    }

    /// The iterations so far.
    pub fn iterations(&self) -> usize {
        self.iteration
    }

    /// Why the scheduler has finished, if it has.
    pub fn halt(&self) -> Option<Halt> {
        self.halt
    }

    /// Runs one iteration.
    pub fn step(&mut self, rng: &mut Rng) {
        let progress = match self.scheduler {
            Scheduler::Staged | Scheduler::Opt => self.staged(rng),
            Scheduler::Backoff => self.backoff(rng),
            Scheduler::Simple | Scheduler::Frugal => self.iterate(self.limits.total, rng),
        };
        self.iteration += 1;
        self.halt = match progress {
            Progress::Saturated => Some(Halt::Saturated),
            Progress::OutOfBudget => Some(Halt::NodeLimit),
            Progress::Grew => None,
        };
    }

    fn iterate(&mut self, nodes: usize, rng: &mut Rng) -> Progress {
        self.graph.iterate(self.scope, Budget { nodes }, rng)
    }

    fn staged(&mut self, rng: &mut Rng) -> Progress {
        let nodes =
            if self.scope == Scope::All { self.limits.all_rules } else { self.limits.total };
        self.scope = match (self.iterate(nodes, rng), self.scope) {
            (_, Scope::Definitions) => Scope::All,
            (_, Scope::Frugal) => return Progress::OutOfBudget,
            (Progress::Saturated, Scope::All) => return Progress::Saturated,
            (Progress::Grew, Scope::All) if self.iteration < MOST_WITH_ALL_RULES => Scope::All,
            (_, Scope::All) => Scope::Frugal,
        };
        Progress::Grew
    }

    fn backoff(&mut self, rng: &mut Rng) -> Progress {
        self.bans.resize(self.graph.counts().len(), Ban::default());
        let allowance = |ban: &Ban| {
            if ban.until > self.iteration { 0 } else { BACKOFF_MATCHES << ban.count.min(32) }
        };
        let rules = || self.graph.counts().iter().zip(&self.bans);
        self.graph.meter().caps =
            rules().map(|(count, ban)| count.matches + allowance(ban)).collect();
        let progress = self.iterate(self.limits.total, rng);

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
