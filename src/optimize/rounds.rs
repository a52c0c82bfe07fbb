//! The search of one region.
//!
//! Associativity and distribution never saturate on a real shader, and one large e-graph is mostly
//! forms of the few values that happened to match first. So the search runs in short rounds: grow
//! the graph a little, extract, check, and start again from the result.

use std::cell::OnceCell;
use std::time::Instant;

use fastrand::Rng;

use super::guard::Guard;
use super::{Effort, Optimized, Options, Statistics, Stop, windows};
use crate::cost::target::Machine;
use crate::cost::{Cost, CostModel, Extracted, Tiler};
use crate::ir::{Program, Value};
use crate::saturate::{Budget, Matcher, Progress, Saturation, Scope};
use crate::{Error, isa};

/// Everything that a search needs but the region.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub options: &'a Options,
    pub machine: &'a Machine,
    pub model: &'a dyn CostModel,
    pub matcher: &'a Matcher,
    pub deadline: Option<Instant>,
    /// Is shown each round in turn, with a graph that keeps a journal.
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

/// What an effort may spend on a region.
struct Plan {
    rounds: usize,
    /// The rounds in a row without a gain after which a region is given up, for each doubling of its size.
    patience: f64,
    /// How many times its size a graph may grow.
    growth: usize,
    sweeps: u32,
}

impl Plan {
    fn of(effort: Effort) -> Plan {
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
        let [original, program] = [input.program, best.program].map(|mut program| {
            program.mark(|_, operation| (operation.exact, false));
            program
        });
        Ok(Optimized { original, program, before: input.cost, after: best.cost, statistics, stop })
    }

    pub(super) fn score(&self, program: Program) -> Result<Scored, Error> {
        let cost = isa::compile(&program, self.machine)?.cost();
        Ok(Scored { score: self.model.score(&program, &cost), program, cost })
    }

    pub(super) fn rounds(&self, input: &Scored) -> Outcome {
        let plan = Plan::of(self.options.effort);
        let patience =
            1 + (plan.patience * f64::from(input.program.len().max(4).ilog2() - 2)) as usize;
        let mut rounds = Rounds {
            search: self,
            tiler: Tiler::new(self.machine, self.model),
            rng: Rng::with_seed(self.options.seed),
            statistics: Statistics::default(),
            plan,
        };
        let guard = OnceCell::new();
        let (mut best, mut current) = (input.clone(), input.clone());
        let (mut stop, mut idle) = (Stop::RoundLimit, 0);
        for _ in 0..rounds.plan.rounds {
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                stop = Stop::TimeLimit;
                break;
            }
            idle += 1;
            let Some((Extracted { program, counterparts }, saturated)) =
                rounds.propose(&current.program)
            else {
                rounds.statistics.rejected += 1;
                continue;
            };
            // Ties are taken too: the next round starts from another corner of the plateau.
            let candidate = Some(program)
                .filter(|program| *program != current.program)
                .and_then(|program| self.score(program).ok());
            if tune!("TRACE", 0) == 1 {
                eprintln!(
                    "n={} cur={} cand={:?}",
                    current.program.len(),
                    current.score,
                    candidate.as_ref().map(|c| c.score)
                );
            }
            if let Some(candidate) = candidate.filter(|candidate| {
                candidate.score <= best.score + best.score * tune!("SLACK", 0) as u64 / 1000
            }) {
                let guard = guard.get_or_init(|| Guard::new(&input.program, self.options.float));
                let breaches = if tune!("NOGUARD", 0) == 1 {
                    Vec::new()
                } else {
                    guard.breaches(&candidate.program)
                };
                if !breaches.is_empty() {
                    rounds.statistics.rejected += 1;
                    let mut blamed = vec![false; current.program.len()];
                    for breach in &breaches {
                        let values = guard.blame(
                            breach,
                            &current.program,
                            &candidate.program,
                            &counterparts,
                        );
                        values.iter().for_each(|value| blamed[value.index()] = true);
                    }
                    current.program.mark(|value, operation| {
                        (operation.exact, operation.pinned || blamed[value.index()])
                    });
                    idle -= 1;
                    continue;
                }
                if candidate.score < best.score {
                    idle = 0;
                }
                if candidate.rank() < best.rank() {
                    best = candidate.clone();
                }
                current = candidate;
            }
            if (saturated && (idle > 0 || current.program.len() < 8)) || idle >= patience {
                stop = if saturated { Stop::Saturated } else { Stop::Converged };
                break;
            }
        }
        Outcome { best, statistics: rounds.statistics, stop }
    }
}

struct Rounds<'a> {
    search: &'a Search<'a>,
    plan: Plan,
    tiler: Tiler<'a>,
    rng: Rng,
    statistics: Statistics,
}

impl Rounds<'_> {
    /// One round's candidate, and whether the graph saturated. `None` if the graph was poisoned.
    fn propose(&mut self, program: &Program) -> Option<(Extracted, bool)> {
        let options = self.search.options;
        let load =
            if self.search.observer.is_some() { Saturation::with_journal } else { Saturation::new };
        let mut graph = load(program, self.search.matcher, options.float);
        let loaded = graph.nodes();
        let limit = |nodes: usize| Budget { nodes: nodes.min(options.node_limit) };
        let grown = loaded * self.plan.growth + tune!("FLOOR", 60);
        graph.iterate(Scope::Definitions, limit(4 * grown), &mut self.rng);
        let mut progress = Progress::Grew;
        for _ in 0..tune!("ITERS", 8) {
            if progress == Progress::Grew {
                progress = graph.iterate(Scope::All, limit(grown), &mut self.rng);
                self.statistics.iterations += 1;
            }
        }
        for _ in 0..tune!("FRUGAL", 1) {
            if progress != Progress::Saturated {
                graph.iterate(Scope::Frugal, limit(2 * grown), &mut self.rng);
                self.statistics.iterations += 1;
            }
        }
        self.statistics.rounds += 1;
        self.statistics.nodes = self.statistics.nodes.max(graph.nodes() as u64);
        self.statistics.rewrites += graph.counts().iter().map(|count| count.unions).sum::<u64>();
        if graph.is_poisoned() {
            if tune!("TRACE", 0) == 1 {
                eprintln!("poisoned");
            }
            return None;
        }
        let forms = graph.forms();
        let tiling = self.tiler.tile(&forms);
        let selection = options.extractor.run(&tiling, self.plan.sweeps, &mut self.rng);
        let extracted = tiling.program(&forms, &selection)?;
        if let Some(observer) = self.search.observer {
            observer(Round {
                graph: &graph,
                before: program,
                after: &extracted.program,
                window: self.search.window,
            });
        }
        Some((extracted, progress == Progress::Saturated))
    }
}
