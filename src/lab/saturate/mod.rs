//! How does the e-graph grow, and which rules make it?

mod export;
mod rounds;
mod show;
mod sweep;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rayon::prelude::*;
use serde::Serialize;

use super::explain::prove;
use super::provenance::Provenance;
use super::schedule::{Schedule, Scheduled};
use crate::error::Error;
use crate::extract::{Selection, Tiler, Tiling};
use crate::hash::Set;
use crate::ir::{Op, Program, Shader, Size};
use crate::optimize::{Optimizer, Options, Search};
use crate::precision::Guard;
use crate::saturate::{Forms, Saturation, Scheduler};
pub use export::ExportedGraph;

/// Grows one e-graph for each region of a shader, under one setting or several, and records what
/// each iteration and each rule does. With [`Scheduler::Opt`] it runs the optimizer instead, and
/// records each of its rounds as an iteration. Otherwise the effort plays no part.
///
/// ```
/// use eggshade::{Options, Program};
/// use eggshade::lab::{SaturateExperiment, Schedule};
///
/// let experiment = SaturateExperiment::new(Options::default(), Schedule::default())
///     .sweep("iterations", &["0", "4"])?;
/// let program: Program = "(fadd (fmul a b) (fmul a c))".parse()?;
/// let growth = experiment.run(&program.into())?;
/// assert!(growth.runs[1].last().best_cost < growth.runs[0].last().best_cost);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Debug)]
pub struct SaturateExperiment {
    /// At least one.
    settings: Vec<Setting>,
}

#[derive(Debug)]
struct Setting {
    /// How it differs from what the experiment was made with, such as `seed=3`.
    label: String,
    optimizer: Optimizer,
    schedule: Schedule,
}

/// What a [`SaturateExperiment`] found, summed over regions. It prints as tables.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// The name of the cost model.
    pub model: String,
    /// The number of regions.
    pub regions: u64,
    /// One for each setting.
    pub runs: Vec<GrowthRun>,
}

/// The growth under one setting.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GrowthRun {
    /// Such as `seed=3` or `without sums`. Empty if nothing is varied.
    pub setting: String,
    /// The input, then each iteration. A graph that has stopped counts as it was left.
    pub iterations: Vec<Iteration>,
    /// How many graphs stopped for each reason, such as `saturated` or `node-limit`.
    pub stops: BTreeMap<&'static str, u64>,
    /// Every rule of the setting, in the order of its set.
    pub rules: Vec<RuleUse>,
    /// The regions in whose best result extraction fused a product into a sum, which no match does.
    pub fused: u64,
    by_region: Vec<RegionGrowth>,
    options: Provenance,
}

/// The growth of one region's graph.
#[derive(Clone, Debug, Serialize)]
struct RegionGrowth {
    shader: String,
    region: usize,
    stop: &'static str,
    iterations: Vec<Iteration>,
}

/// The state after one iteration.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Iteration {
    /// E-nodes.
    pub nodes: u64,
    /// E-classes.
    pub classes: u64,
    /// The model's least score so far, of the input and of extractions that the numeric guard passes.
    pub best_cost: u64,
    /// The time that matching, applying and rebuilding took.
    pub milliseconds: f64,
    /// The time that extracting, emitting and checking took.
    pub extraction_milliseconds: f64,
}

/// What one rule did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleUse {
    /// The rule.
    pub name: String,
    /// Its group.
    pub group: String,
    /// Matches whose conditions held. A match counts again in each iteration.
    pub matches: u64,
    /// Matches that joined two classes.
    pub unions: u64,
    /// The e-nodes that it added.
    pub new_nodes: u64,
    /// The time spent searching for it and applying it.
    pub milliseconds: f64,
    /// The regions in which the proof that the best result equals the input uses it.
    pub contributed: u64,
    /// Whether it was found to be wrong when it first matched, and so was never applied.
    pub unsound: bool,
    #[serde(skip)]
    definition: String,
}

impl SaturateExperiment {
    /// An experiment with one setting.
    pub fn new(options: Options, schedule: Schedule) -> SaturateExperiment {
        let setting =
            Setting { label: String::new(), optimizer: Optimizer::new(options), schedule };
        SaturateExperiment { settings: vec![setting] }
    }

    /// Runs each setting on each region, in parallel on the current rayon pool.
    pub fn run(&self, shader: &Shader) -> Result<Growth, Error> {
        self.run_named(shader.name(), shader)
    }

    /// As [`SaturateExperiment::run`], with the name that the rows of its regions get.
    pub fn run_named(&self, name: &str, shader: &Shader) -> Result<Growth, Error> {
        let runs: Vec<_> =
            self.settings.par_iter().map(|setting| setting.run(name, shader)).collect();
        Ok(Growth {
            model: self.settings[0].optimizer.options().cost.name().to_owned(),
            regions: shader.regions.len() as u64,
            runs: runs.into_iter().collect::<Result<_, _>>()?,
        })
    }
}

impl Setting {
    fn run(&self, name: &str, shader: &Shader) -> Result<GrowthRun, Error> {
        let search = self.optimizer.search();
        let runs: Vec<Result<GrowthRun, Error>> = match self.schedule.scheduler {
            Scheduler::Opt => self.run_optimizer(shader)?.into_iter().map(Ok).collect(),
            _ => {
                let regions = self.optimizer.protected(shader)?;
                regions.par_iter().map(|region| self.observe(&search, region)).collect()
            }
        };
        let options = self.optimizer.options();
        let options = Provenance::of(options, &self.schedule)
            .with("cost", options.cost.name())
            .with("extractor", options.extractor);
        let mut sum = GrowthRun { options, ..self.blank() };
        for (region, run) in runs.into_iter().enumerate() {
            let run = run?;
            let (stop, iterations) =
                (run.stops.keys().next().copied().unwrap_or_default(), run.iterations.clone());
            sum.by_region.push(RegionGrowth { shader: name.to_owned(), region, stop, iterations });
            sum.merge(run);
        }
        Ok(sum)
    }

    fn blank(&self) -> GrowthRun {
        let unused = self.optimizer.options().rules.rules().iter().map(|rule| RuleUse {
            name: rule.name().to_owned(),
            group: rule.group().to_owned(),
            matches: 0,
            unions: 0,
            new_nodes: 0,
            milliseconds: 0.0,
            contributed: 0,
            unsound: false,
            definition: rule.to_string(),
        });
        let (setting, iterations) = (self.label.clone(), vec![Iteration::default()]);
        let (stops, fused, by_region, options) = Default::default();
        GrowthRun { setting, iterations, stops, rules: unused.collect(), fused, by_region, options }
    }

    fn observe(&self, search: &Search, region: &Program) -> Result<GrowthRun, Error> {
        let score = |program: &Program| search.score(program.clone()).map(|own| own.score);
        let guard = LazyCell::new(|| Guard::new(region, search.options.float));
        let mut tiler = Tiler::new(search.machine, search.model);
        let mut growth = Scheduled::new(search.load(region), search, &self.schedule);
        growth.grower.graph.meter();
        let (mut least, mut best) = (score(region)?, None);
        let mut iterations = vec![Iteration::of(&growth.grower.graph, least, [Duration::ZERO; 2])];
        let halt = loop {
            let start = Instant::now();
            if let Err(halt) = growth.advance() {
                break halt;
            }
            let grown = Instant::now();
            if let Some(program) = self.extract(search, &growth.grower.graph, &mut tiler)
                && let Some(cost) = score(&program).ok().filter(|&cost| cost < least)
                && guard.breaches(&program).is_empty()
            {
                (least, best) = (cost, Some((program, iterations.len())));
            }
            iterations.push(Iteration::of(
                &growth.grower.graph,
                least,
                [grown - start, grown.elapsed()],
            ));
        };

        let mut run = GrowthRun { iterations, stops: [(halt.name(), 1)].into(), ..self.blank() };
        let contributors = best
            .map(|(best, iterations)| self.contributors(search, [region, &best], iterations))
            .unwrap_or_default();
        run.count_rules(&growth.grower.graph, search);
        self.credit(&mut run, contributors);
        Ok(run)
    }

    /// Notes the rules of one region's proof, each with whether it is used backwards.
    fn credit(&self, run: &mut GrowthRun, contributors: Set<(usize, bool)>) {
        let rules = &self.optimizer.options().rules;
        let unfusing = rules
            .fusion_instance(Op::Ffma, Size::B32)
            .map(|own| rules.instances(Op::Ffma, Size::B32)[own].rule);
        for (rule, backwards) in contributors {
            run.rules[rule].contributed = 1;
            run.fused |= u64::from(backwards && unfusing == Some(rule));
        }
    }

    /// The rules that a proof of the result uses. Keeping a proof log would distort the timings, so
    /// the graph is grown again.
    fn contributors(
        &self,
        search: &Search,
        [region, result]: [&Program; 2],
        iterations: usize,
    ) -> Set<(usize, bool)> {
        let (search, schedule) = (
            Search { deadline: None, ..*search },
            Schedule { iterations, ..self.schedule.clone() },
        );
        let (graph, _) =
            Scheduled::new(search.load_with_proof_log(region), &search, &schedule).finish();
        let mut log = graph.proof_log_for(result).expect("the graph keeps a proof log");
        let goals = log.outputs(region).into_iter().zip(log.outputs(result)).collect();
        let rules = search.matcher.rules();
        let (uses, _) = prove(&log.terms.draft, &log.lemmas, rules, &goals);
        uses.iter()
            .filter_map(|used| Some((log.lemmas[used.lemma].rule?.of(rules).rule, used.backwards)))
            .collect()
    }

    fn extract(&self, search: &Search, graph: &Saturation, tiler: &mut Tiler) -> Option<Program> {
        let forms = (!graph.is_poisoned()).then(|| graph.forms())?;
        let tiling = tiler.tile(&forms);
        Some(tiling.program(&forms, &self.select(search, &forms, &tiling))?.program)
    }

    fn select(&self, search: &Search, forms: &Forms, tiling: &Tiling) -> Selection {
        search.select(forms, tiling, self.schedule.sweeps, &mut Rng::with_seed(search.options.seed))
    }
}

impl Iteration {
    fn of(graph: &Saturation, best_cost: u64, times: [Duration; 2]) -> Iteration {
        let (nodes, classes) = graph.size();
        let [milliseconds, extraction_milliseconds] = times.map(super::milliseconds);
        Iteration {
            nodes: nodes as u64,
            classes: classes as u64,
            best_cost,
            milliseconds,
            extraction_milliseconds,
        }
    }
}

impl Growth {
    /// Adds what the same experiment found in another shader.
    pub fn merge(&mut self, other: Growth) {
        if self.runs.is_empty() {
            *self = other;
        } else {
            self.regions += other.regions;
            self.runs.iter_mut().zip(other.runs).for_each(|(ours, theirs)| ours.merge(theirs));
        }
    }
}

impl GrowthRun {
    /// The state in which the graphs were left.
    pub fn last(&self) -> Iteration {
        self.iterations.last().copied().unwrap_or_default()
    }

    /// Adds what the rules have done in one graph.
    fn count_rules(&mut self, graph: &Saturation, search: &Search) {
        for (index, (rule, count)) in self.rules.iter_mut().zip(graph.counts()).enumerate() {
            rule.matches += count.matches;
            rule.unions += count.unions;
            rule.new_nodes += count.new_nodes;
            rule.milliseconds += super::milliseconds(graph.time_of(index));
            rule.unsound |= count.matches > 0 && search.matcher.is_unsound(index);
        }
    }

    fn merge(&mut self, mut other: GrowthRun) {
        let length = self.iterations.len().max(other.iterations.len());
        for run in [&mut *self, &mut other] {
            let idle = Iteration { milliseconds: 0.0, extraction_milliseconds: 0.0, ..run.last() };
            run.iterations.resize(length, idle);
        }
        for (ours, theirs) in self.iterations.iter_mut().zip(other.iterations) {
            ours.nodes += theirs.nodes;
            ours.classes += theirs.classes;
            ours.best_cost = ours.best_cost.saturating_add(theirs.best_cost);
            ours.milliseconds += theirs.milliseconds;
            ours.extraction_milliseconds += theirs.extraction_milliseconds;
        }
        self.fused += other.fused;
        self.by_region.append(&mut other.by_region);
        for (reason, count) in other.stops {
            *self.stops.entry(reason).or_default() += count;
        }
        for (ours, theirs) in self.rules.iter_mut().zip(other.rules) {
            ours.matches += theirs.matches;
            ours.unions += theirs.unions;
            ours.new_nodes += theirs.new_nodes;
            ours.milliseconds += theirs.milliseconds;
            ours.unsound |= theirs.unsound;
            ours.contributed += theirs.contributed;
        }
    }
}
