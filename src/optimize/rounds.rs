//! The search of one region.
//!
//! Associativity and distribution never saturate on a real shader, and one large e-graph is mostly
//! forms of the few values that happened to match first. So the search runs in short rounds: grow
//! the graph a little, extract, check, and start again from the result.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::difference::UniformWork;
use super::moves::{self, Moved};
use super::plan::Plan;
use super::restore::without_idle_changes;
use super::{Options, Statistics, Stop};
use crate::cost::CostModel;
use crate::error::Error;
use crate::extract::{Extracted, Tiler};
use crate::hash::Set;
use crate::ir::{Patch, Program, Value};
use crate::judge::Scored;
use crate::machine::Machine;
use crate::precision::Guard;
use crate::saturate::{Grower, Halt, Matcher, RuleCount, Saturation, Scheduler};

/// Everything that a search needs but the region.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub options: &'a Options,
    pub machine: &'a Machine,
    pub model: &'a dyn CostModel,
    pub matcher: &'a Matcher,
    pub deadline: Option<Instant>,
    pub observer: Option<&'a dyn Observer>,
    /// For the observer: the number of the region, and the parts that lead from it to the program
    /// which is searched. Each part is cut from the one before.
    pub region: usize,
    pub parts: &'a [&'a Patch],
}

/// An experiment that watches the search. It sees the rounds of one region in order.
pub(crate) trait Observer: Sync {
    /// Loads the graph of a round, with whatever it should record.
    fn load<'a>(&self, search: &Search<'a>, program: &'a Program) -> Saturation<'a>;

    fn round(&self, search: &Search, round: Round);

    /// A move has been made from `start`.
    fn moved(&self, _search: &Search, _start: &Program, _moved: &Moved) {}
}

/// A round that has ended.
pub(crate) struct Round<'r> {
    pub graph: &'r Saturation<'r>,
    /// What the graph was loaded from.
    pub start: &'r Program,
    /// What was extracted, whether it was taken or not.
    pub candidate: Option<&'r Extracted>,
    /// The best program before the round, and after it.
    pub best: [&'r Program; 2],
    /// How long the graph took to grow, and how long all the rest took.
    pub times: [Duration; 2],
}

pub(crate) struct Outcome {
    pub best: Scored,
    pub statistics: Statistics,
    pub stop: Stop,
}

impl<'a> Search<'a> {
    pub fn score(&self, program: Program) -> Result<Scored, Error> {
        Ok(Scored::new(program, self.machine, self.model)?)
    }

    /// An e-graph that holds the program.
    pub fn load(&self, program: &'a Program) -> Saturation<'a> {
        Saturation::new(program, self.matcher, self.options.float)
    }

    /// Likewise, with a proof log.
    pub fn load_with_proof_log(&self, program: &'a Program) -> Saturation<'a> {
        Saturation::with_proof_log(program, self.matcher, self.options.float)
    }

    pub(super) fn rounds(&self, input: &Scored) -> Outcome {
        let mut rounds = Rounds {
            search: self,
            plan: Plan::of(self.options.effort),
            input: &input.program,
            guard: None,
            tiler: Tiler::new(self.machine, self.model),
            rng: Rng::with_seed(self.options.seed),
            node_limit: self.options.node_limit,
            statistics: Statistics::default(),
            current: input.program.clone(),
            best: input.clone(),
            in_current: input.program.nodes().map(|(value, _)| Some(value)).collect(),
            in_best: None,
        };
        rounds.make_moves();
        let stop = rounds.run();
        rounds.make_last_moves();
        rounds.restore();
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
    node_limit: usize,
    statistics: Statistics,
    /// Where the next round starts.
    current: Program,
    best: Scored,
    /// For each value of the input, its counterpart in `current`, and in `best` once that differs.
    in_current: Vec<Option<Value>>,
    in_best: Option<Vec<Option<Value>>>,
}

/// What became of a round's candidate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Better,
    NoBetter,
    /// It computed something else, and the cause has been pinned. Or the graph contradicted itself,
    /// and the next will be smaller.
    Wrong,
}

impl Rounds<'_> {
    fn make_moves(&mut self) {
        let Search { options, observer, model, .. } = *self.search;
        let kinds = options.rules.moves();
        for (kind, &uniform) in
            kinds.flat_map(|kind| UniformWork::of(model).iter().map(move |own| (kind, own)))
        {
            let Some(moved) = moves::propose(kind, &self.current, options.float, uniform) else {
                continue;
            };
            observer.inspect(|observer| observer.moved(self.search, &self.current, &moved));
            self.check(&moved.form);
        }
    }

    /// The rounds may have spelt out what a move can use, or undone its work by taking ties.
    fn make_last_moves(&mut self) {
        if let Some(in_best) = &self.in_best {
            (self.current, self.in_current) = (self.best.program.clone(), in_best.clone());
            self.make_moves();
        }
    }

    fn run(&mut self) -> Stop {
        let doublings = self.input.len().max(4).ilog2() - 2;
        let patience = 1 + (self.plan.patience * f64::from(doublings)) as usize;
        let mut idle = 0;
        for _ in 0..self.plan.rounds {
            if self.search.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Stop::TimeLimit;
            }
            let (verdict, is_saturated) = self.round();
            match verdict {
                Verdict::Wrong => continue,
                Verdict::Better => idle = 0,
                Verdict::NoBetter => idle += 1,
            }
            // A new form may have tighter facts, so a large program gets one more look.
            if is_saturated && (idle > 0 || doublings == 0) {
                return Stop::Saturated;
            } else if idle >= patience {
                return Stop::Converged;
            }
        }
        Stop::RoundLimit
    }

    /// Returns the verdict on the round's candidate, and whether its graph saturated.
    fn round(&mut self) -> (Verdict, bool) {
        let (search, start, began) = (self.search, self.current.clone(), Instant::now());
        let observed = search.observer.map(|observer| (observer, self.best.program.clone()));
        let graph = match search.observer {
            Some(observer) => observer.load(search, &start),
            None => search.load(&start),
        };
        let (graph, halt) = self.grow(graph);
        let growing = began.elapsed();
        let extracted = self.extract(&graph);
        let verdict = match &extracted {
            Some(found) => self.check(found),
            None if graph.is_poisoned() => {
                self.node_limit = graph.nodes() / 2;
                Verdict::Wrong
            }
            None => Verdict::NoBetter,
        };
        if let Some((observer, old_best)) = observed {
            let candidate = extracted.as_ref();
            let (best, times) =
                ([&old_best, &self.best.program], [growing, began.elapsed() - growing]);
            observer.round(search, Round { graph: &graph, start: &start, candidate, best, times });
        }
        (verdict, halt == Halt::Saturated)
    }

    fn grow<'g>(&mut self, graph: Saturation<'g>) -> (Saturation<'g>, Halt) {
        let matcher = self.search.matcher;
        let limits = self.plan.limits(&graph, self.node_limit);
        let mut grower = Grower::new(graph, Scheduler::Opt, limits);
        let halt = loop {
            grower.step(&mut self.rng);
            if let Some(halt) = grower.halt() {
                break halt;
            }
        };
        let is_unsound =
            |&(rule, count): &(usize, &RuleCount)| count.matches > 0 && matcher.is_unsound(rule);
        let unsound = grower.graph.counts().iter().enumerate().filter(is_unsound);
        let name = |(rule, _): (usize, _)| matcher.rules().rules()[rule].name().to_owned();
        self.statistics.absorb(Statistics {
            rounds: 1,
            // The pass that expands definitions does not count.
            iterations: grower.iterations() as u64 - 1,
            nodes: grower.graph.nodes() as u64,
            rewrites: grower.graph.counts().iter().map(|count| count.unions).sum(),
            rejected: grower.graph.is_poisoned().into(),
            blamed: 0,
            unsound_rules: unsound.map(name).collect(),
        });
        (grower.graph, halt)
    }

    fn extract(&mut self, graph: &Saturation) -> Option<Extracted> {
        let forms = (!graph.is_poisoned()).then(|| graph.forms())?;
        let tiling = self.tiler.tile(&forms);
        tiling
            .program(&forms, &self.search.select(&forms, &tiling, self.plan.sweeps, &mut self.rng))
    }

    /// Moves on to the candidate if it is right and about as cheap as the best. Taking ties lets
    /// the next round start from another corner of the plateau.
    fn check(&mut self, Extracted { program, counterparts }: &Extracted) -> Verdict {
        if *program == self.current {
            return Verdict::NoBetter;
        }
        // The tiles only approximate the back end, so a large program needs some slack to move at all.
        let slack = self.best.score / 100;
        let Some(candidate) = self
            .search
            .score(program.clone())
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
                |breach| guard.blame(breach, &self.current, &candidate.program, counterparts);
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
        for place in &mut self.in_current {
            *place = place.and_then(|value| counterparts[value.index()]);
        }
        if candidate.rank() < self.best.rank() {
            (self.best, self.in_best) = (candidate, Some(self.in_current.clone()));
        }
        verdict
    }

    /// Puts back what was rewritten for no gain.
    fn restore(&mut self) {
        let Some((counterparts, guard)) = self.in_best.as_ref().zip(self.guard.as_ref()) else {
            return;
        };
        let score = |program| self.search.score(program).ok();
        let uniform = UniformWork::of(self.search.model)[0];
        let restored = without_idle_changes(score, uniform, self.input, &self.best, counterparts);
        if let Some(restored) = restored.filter(|own| guard.breaches(&own.program).is_empty()) {
            self.best = restored;
        }
    }
}
