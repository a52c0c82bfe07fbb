//! The search of one region.
//!
//! Associativity and distribution never saturate on a real shader, and one large e-graph is mostly
//! forms of the few values that happened to match first. So the search runs in short rounds: grow
//! the graph a little, extract, check, and start again from the result.

use std::time::Instant;

use fastrand::Rng;

use super::plan::Plan;
use super::{Effort, Optimized, Options, Statistics, Stop, windows};
use crate::cost::{Cost, CostModel};
use crate::error::Error;
use crate::extract::{Extracted, Tiler};
use crate::hash::Set;
use crate::ir::{Program, Value};
use crate::machine::Machine;
use crate::precision::Guard;
use crate::saturate::{Matcher, Progress, RuleCount, Saturation};

/// Everything that a search needs but the region.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub options: &'a Options,
    pub machine: &'a Machine,
    pub model: &'a dyn CostModel,
    pub matcher: &'a Matcher,
    pub deadline: Option<Instant>,
    /// Is shown each round in turn, with a graph that keeps a proof log.
    pub observer: Option<&'a (dyn Fn(Round) + Sync)>,
    /// While a window is searched, the values of the region that its inputs stand for.
    pub window: Option<&'a [Value]>,
}

/// A round that has come up with a candidate, which may yet be turned down.
pub(crate) struct Round<'r> {
    pub graph: &'r Saturation<'r>,
    pub before: &'r Program,
    pub after: &'r Program,
    pub window: Option<&'r [Value]>,
}

/// A program, and what the back end makes of it.
#[derive(Clone)]
pub(super) struct Scored {
    pub program: Program,
    pub cost: Cost,
    score: u64,
}

impl Scored {
    /// Lower is better. Ties go to fewer cycles, then to lower latency, then to fewer operations.
    pub fn rank(&self) -> (u64, u64, u64, usize) {
        (self.score, self.cost.cycles, self.cost.latency, self.program.opcodes().count())
    }
}

pub(super) struct Outcome {
    pub best: Scored,
    pub statistics: Statistics,
    pub stop: Stop,
}

impl Search<'_> {
    /// Optimizes a region that [`prepare`](super::prepare) has made.
    pub fn optimize(&self, region: Program) -> Result<Optimized, Error> {
        let input = self.score(region)?;
        let Outcome { best, statistics, stop } = match self.options.effort {
            Effort::None => Outcome {
                best: input.clone(),
                statistics: Statistics::default(),
                stop: Stop::NotRun,
            },
            _ if windows::is_needed(&input.program) => windows::search(self, &input)?,
            _ => self.rounds(&input),
        };
        Ok(Optimized::new(input, best, statistics, stop))
    }

    pub(super) fn score(&self, program: Program) -> Result<Scored, Error> {
        let cost = self.machine.compile(&program)?.cost();
        Ok(Scored { score: self.model.score(&program, &cost), program, cost })
    }

    pub(super) fn rounds(&self, input: &Scored) -> Outcome {
        let mut rounds = Rounds {
            search: self,
            plan: Plan::of(self.options.effort),
            input: &input.program,
            guard: None,
            tiler: Tiler::new(self.machine, self.model),
            rng: Rng::with_seed(self.options.seed),
            statistics: Statistics::default(),
            current: input.program.clone(),
            best: input.clone(),
        };
        let stop = rounds.run();
        Outcome { best: rounds.best, statistics: rounds.statistics, stop }
    }
}

struct Rounds<'a> {
    search: &'a Search<'a>,
    plan: Plan,
    input: &'a Program,
    /// Made when the first candidate needs it.
    guard: Option<Guard<'a>>,
    tiler: Tiler<'a>,
    rng: Rng,
    statistics: Statistics,
    /// Where the next round starts.
    current: Program,
    best: Scored,
}

/// What became of a round's candidate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Better,
    NoBetter,
    /// It computed something else, and the cause has been pinned.
    Wrong,
}

impl Rounds<'_> {
    fn run(&mut self) -> Stop {
        let doublings = self.input.len().max(4).ilog2() - 2;
        let patience = 1 + (self.plan.patience * f64::from(doublings)) as usize;
        let mut idle = 0;
        for _ in 0..self.plan.rounds {
            if self.search.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Stop::TimeLimit;
            }
            let (candidate, progress) = self.propose();
            match candidate.map_or(Verdict::NoBetter, |candidate| self.judge(candidate)) {
                Verdict::Wrong => continue,
                Verdict::Better => idle = 0,
                Verdict::NoBetter => idle += 1,
            }
            // A new form may have tighter facts, so a large program gets one more look.
            if progress == Progress::Saturated && (idle > 0 || doublings == 0) {
                return Stop::Saturated;
            } else if idle >= patience {
                return Stop::Converged;
            }
        }
        Stop::RoundLimit
    }

    /// Grows an e-graph from the current program, and extracts from it unless it is poisoned.
    fn propose(&mut self) -> (Option<Extracted>, Progress) {
        let Search { options, matcher, observer, window, .. } = *self.search;
        let load = if observer.is_some() { Saturation::with_proof_log } else { Saturation::new };
        let mut graph = load(&self.current, matcher, options.float);
        let (iterations, progress) = self.plan.grow(&mut graph, options.node_limit, &mut self.rng);
        let is_unsound =
            |&(rule, count): &(usize, &RuleCount)| count.matches > 0 && matcher.is_unsound(rule);
        let unsound = graph.counts().iter().enumerate().filter(is_unsound);
        self.statistics.absorb(Statistics {
            rounds: 1,
            iterations,
            nodes: graph.nodes() as u64,
            rewrites: graph.counts().iter().map(|count| count.unions).sum(),
            rejected: graph.is_poisoned().into(),
            blamed: 0,
            unsound_rules: unsound
                .map(|(rule, _)| matcher.rules().rules()[rule].name().to_owned())
                .collect(),
        });
        if graph.is_poisoned() {
            return (None, Progress::OutOfBudget);
        }
        let forms = graph.forms();
        let tiling = self.tiler.tile(&forms);
        let selection = options.extractor.run(&tiling, self.plan.sweeps, &mut self.rng);
        let selection = self.search.refine(
            options.extractor,
            (&forms, &tiling),
            selection,
            self.plan.sweeps,
            &mut self.rng,
        );
        let extracted = tiling.program(&forms, &selection);
        if let (Some(observer), Some(extracted)) = (observer, &extracted) {
            observer(Round {
                graph: &graph,
                before: &self.current,
                after: &extracted.program,
                window,
            });
        }
        (extracted, progress)
    }

    /// Moves on to the candidate if it is right and about as cheap as the best. Taking ties lets
    /// the next round start from another corner of the plateau.
    fn judge(&mut self, Extracted { program, counterparts }: Extracted) -> Verdict {
        if program == self.current {
            return Verdict::NoBetter;
        }
        // The tiles only approximate the back end, so a large program needs some slack to move at all.
        let slack = self.best.score / 100;
        let Some(candidate) = self
            .search
            .score(program)
            .ok()
            .filter(|candidate| candidate.score <= self.best.score.saturating_add(slack))
        else {
            return Verdict::NoBetter;
        };
        let guard =
            self.guard.get_or_insert_with(|| Guard::new(self.input, self.search.options.float));
        let breaches = guard.breaches(&candidate.program);
        if !breaches.is_empty() {
            let blame =
                |breach| guard.blame(breach, &self.current, &candidate.program, &counterparts);
            let blamed: Set<Value> = breaches.iter().flat_map(blame).collect();
            self.current.mark(|value, operation| {
                (operation.exact, operation.pinned || blamed.contains(&value))
            });
            self.statistics.rejected += 1;
            self.statistics.blamed += blamed.len();
            return Verdict::Wrong;
        }
        let verdict =
            if candidate.score < self.best.score { Verdict::Better } else { Verdict::NoBetter };
        self.current = candidate.program.clone();
        if candidate.rank() < self.best.rank() {
            self.best = candidate;
        }
        verdict
    }
}
