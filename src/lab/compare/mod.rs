//! Which cost model, and which extractor, is best?

mod findings;
mod graph;
mod show;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use rayon::prelude::*;

use super::provenance::Provenance;
use super::schedule::{Schedule, Scheduled};
use crate::cost::{self, CostModel};
use crate::error::Error;
use crate::extract::{self, Extractor, Tiler, Tiling};
use crate::ir::{Program, Shader};
use crate::machine::{Machine, Target};
use crate::optimize::{Optimizer, Options, Search};
use crate::precision::Guard;
use crate::saturate::{FloatMode, Forms, Halt};
pub use findings::{Comparison, Entry, Tally};
use findings::{Disagreement, Optimality, RegionRow, Version};
use graph::GraphOptions;
pub use graph::{GraphComparison, GraphError, GraphExtraction, SerializedGraph};

/// Grows one e-graph for each region of a shader, extracts from it with each model and each
/// extractor, and scores every result under every model and by the real emitter.
///
/// Unlike the optimizer, it keeps results that are worse than the input, and counts them.
///
/// ```
/// use eggshade::{Options, Program, cost_model};
/// use eggshade::lab::{CompareExperiment, Schedule};
///
/// let mut experiment = CompareExperiment::new(Options::default(), Schedule::default());
/// experiment.add_model(cost_model("nodes")?);
/// experiment.add_model(cost_model("cycles")?);
/// let program: Program = "(fadd (fmul a b) c)".parse()?;
/// let comparison = experiment.run("example", &program.into())?;
/// assert_eq!(comparison.input.scores, [2, 4]);
/// assert!(comparison.results.iter().all(|entry| entry.tally.scores == [1, 2]));
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Debug)]
pub struct CompareExperiment {
    optimizer: Optimizer,
    schedule: Schedule,
    scorers: Vec<Scorer>,
    /// The extractors to compare; all by default.
    pub extractors: Vec<Extractor>,
    /// What the exact extractor may spend on one graph under one model, in visits to tiles.
    pub exact_budget: u64,
}

/// A model on a machine.
#[derive(Debug)]
struct Scorer {
    name: String,
    model: Arc<dyn CostModel>,
    /// `None` for the machine in the experiment's options.
    machine: Option<Machine>,
}

/// What one extractor chose under one model.
struct Extraction {
    program: Program,
    /// The sum of the model's prices, which is what extractors minimize, before any refinement.
    price: u64,
    proved: bool,
    milliseconds: f64,
}

impl CompareExperiment {
    /// The default of [`exact_budget`](Self::exact_budget).
    pub const EXACT_BUDGET: u64 = 2_000_000;

    /// An experiment without models. The options' effort, cost model and extractor play no part.
    pub fn new(options: Options, schedule: Schedule) -> CompareExperiment {
        CompareExperiment {
            optimizer: Optimizer::new(options),
            schedule,
            scorers: Vec::new(),
            extractors: Extractor::ALL.to_vec(),
            exact_budget: Self::EXACT_BUDGET,
        }
    }

    /// Adds a model, on the options' target.
    pub fn add_model(&mut self, model: Arc<dyn CostModel>) {
        self.scorers.push(Scorer { name: model.name().to_owned(), model, machine: None });
    }

    /// Adds a model on another target, under a name such as `cycles@skl`. If that target lacks the
    /// options' SIMD width, it runs at the nearest that it has.
    pub fn add_model_on(&mut self, model: Arc<dyn CostModel>, target: Target) {
        let name = format!("{}@{}", model.name(), target.name());
        let simd = target.width_near(self.optimizer.options().simd);
        let machine = Some(Machine::new(target, simd));
        self.scorers.push(Scorer { name, model, machine });
    }

    /// Runs on each region, in parallel on the current rayon pool. `name` labels the examples.
    pub fn run(&self, name: &str, shader: &Shader) -> Result<Comparison, Error> {
        let search = self.optimizer.search();
        let regions = self.optimizer.protected(shader)?;
        let found: Vec<_> = (regions.par_iter().with_max_len(1).enumerate())
            .map(|(index, region)| self.compare(&search, region, (name, index)))
            .collect();
        let options = Provenance::of(self.optimizer.options(), &self.schedule);
        let mut sum =
            Comparison { options: options.with("exact_budget", self.exact_budget), ..self.blank() };
        for comparison in found {
            sum.merge(comparison?);
        }
        Ok(sum)
    }

    /// Runs each extractor on a graph from a file, under that file's own costs.
    pub fn run_graph(&self, name: &str, graph: &SerializedGraph) -> GraphComparison {
        let (seed, sweeps) = (self.optimizer.options().seed, self.schedule.sweeps);
        graph.compare(
            name,
            &self.extractors,
            GraphOptions { seed, sweeps, exact_budget: self.exact_budget },
        )
    }

    fn blank(&self) -> Comparison {
        let tally = || Tally { scores: vec![0; self.scorers.len()], ..Tally::default() };
        let mut results = Vec::new();
        for scorer in &self.scorers {
            for &extractor in &self.extractors {
                let model = scorer.name.clone();
                results.push(Entry {
                    model,
                    extractor,
                    tally: tally(),
                    worse: 0,
                    milliseconds: 0.0,
                });
            }
        }
        let optimality = |scorer: &Scorer| {
            let (model, zeros) = (scorer.name.clone(), vec![0; self.extractors.len()]);
            Optimality { model, prices: zeros.clone(), optimal: zeros, ..Optimality::default() }
        };
        let is_exact = self.extractors.contains(&Extractor::Exact);
        Comparison {
            models: self.scorers.iter().map(|scorer| scorer.name.clone()).collect(),
            extractors: self.extractors.clone(),
            input: tally(),
            results,
            optimality: self.scorers.iter().filter(|_| is_exact).map(optimality).collect(),
            ..Comparison::default()
        }
    }

    fn compare(
        &self,
        search: &Search,
        region: &Program,
        place: (&str, usize),
    ) -> Result<Comparison, Error> {
        search.machine.compile(region)?;
        let left_out = |reason| Comparison { left_out: [(reason, 1)].into(), ..self.blank() };
        let (graph, halt) = Scheduled::new(search.load(region), search, &self.schedule).finish();
        if halt == Halt::Contradiction {
            return Ok(left_out(halt.name()));
        }
        // The only error left is a type that another target lacks.
        Ok(match self.extract_and_score(search, &graph.forms(), place) {
            Ok(found) => {
                let row = RegionRow {
                    shader: place.0.to_owned(),
                    region: place.1,
                    operations: region.opcodes().count(),
                    stop: halt.name(),
                    input: found.input.clone(),
                    results: found.results.clone(),
                };
                Comparison { stops: [(halt.name(), 1)].into(), by_region: vec![row], ..found }
            }
            Err(_) => left_out("unsupported by a target"),
        })
    }

    fn extract_and_score(
        &self,
        search: &Search,
        forms: &Forms,
        (shader, region_number): (&str, usize),
    ) -> Result<Comparison, Error> {
        let region = forms.program;
        let guard = LazyCell::new(|| Guard::new(region, search.options.float));
        let unpinned = region.clone().unpinned();
        let gauge = Guard::new(&unpinned, FloatMode::Relaxed);
        let tally = |program: &Program| {
            let error = gauge.bits_of_error(program).unwrap_or(0.0);
            self.tally(program).map(|tally| Tally { error, ..tally })
        };
        let mut found = Comparison { regions: 1, input: tally(region)?, ..self.blank() };
        // Many extractions give the same program, which is then compiled only once.
        let mut distinct = vec![(region.clone(), found.input.clone())];
        let mut versions = Vec::new();
        let by_model: Vec<_> = self
            .scorers
            .par_iter()
            .map(|scorer| self.extract_under(scorer, search, forms))
            .collect();
        for (index, extractions) in by_model.into_iter().enumerate() {
            if let Some(optimum) = extractions.iter().find(|extraction| extraction.proved) {
                let prices = extractions.iter().map(|extraction| extraction.price).collect();
                let operations = region.opcodes().count() as u64;
                found.optimality[index].record(optimum.price, prices, operations);
            }
            for Extraction { program, milliseconds, .. } in extractions {
                let known = distinct.iter().position(|(known, _)| *known == program);
                let version = known.unwrap_or(distinct.len());
                if version == distinct.len() {
                    let rejected = u64::from(!guard.breaches(&program).is_empty());
                    let tally = Tally { rejected, ..tally(&program)? };
                    distinct.push((program, tally));
                }
                let entry = &mut found.results[versions.len()];
                (entry.tally, entry.milliseconds) = (distinct[version].1.clone(), milliseconds);
                entry.worse = u64::from(entry.tally.scores[index] > found.input.scores[index]);
                versions.push(version);
            }
        }
        let show = |entry: usize| self.version(&found.results[entry], &distinct[versions[entry]].0);
        if let Some([best, worst]) = found.extremes() {
            let disagreement = Disagreement {
                shader: shader.to_owned(),
                region: region_number,
                input_cycles: found.input.emitted.cycles,
                versions: [show(best)?, show(worst)?],
            };
            found.disagreements.push(disagreement);
        }
        Ok(found)
    }

    /// What each extractor chooses under one model.
    fn extract_under(&self, scorer: &Scorer, search: &Search, forms: &Forms) -> Vec<Extraction> {
        let machine = scorer.machine.as_ref().unwrap_or(search.machine);
        let search = Search { machine, model: &*scorer.model, ..*search };
        let tiling = Tiler::new(machine, search.model).tile(forms);
        let extract = |&extractor| self.extract(extractor, &search, forms, &tiling);
        self.extractors.iter().map(extract).collect()
    }

    fn extract(
        &self,
        extractor: Extractor,
        search: &Search,
        forms: &Forms,
        tiling: &Tiling,
    ) -> Extraction {
        let (start, sweeps) = (Instant::now(), self.schedule.sweeps);
        let rng = &mut Rng::with_seed(search.options.seed);
        let (selection, proved) = if extractor == Extractor::Exact {
            let guess = Extractor::LocalSearch.run(tiling, sweeps, rng);
            let optimum = extract::improve(tiling, guess, self.exact_budget);
            (optimum.selection, optimum.proved)
        } else {
            (extractor.run(tiling, sweeps, rng), false)
        };
        let price = tiling.price(&selection).unwrap_or_default();
        let selection = search.refine(extractor, (forms, tiling), selection, sweeps, rng);
        let milliseconds = super::milliseconds(start.elapsed());
        let program = tiling
            .program(forms, &selection)
            .map_or_else(|| forms.program.clone(), |found| found.program);
        Extraction { program, price, proved, milliseconds }
    }

    fn tally(&self, program: &Program) -> Result<Tally, Error> {
        let own = self.optimizer.machine();
        let emitted = own.compile(program)?.cost();
        let score = |scorer| {
            let Scorer { model, machine, .. }: &Scorer = scorer;
            let cost = match machine {
                Some(other) => other.compile(program)?.cost(),
                None => emitted,
            };
            let machine = machine.as_ref().unwrap_or(own);
            let emit = |part: &Program| Some(machine.compile(part).ok()?.cost());
            Ok(cost::score(&**model, program, &cost, emit))
        };
        let scores = self.scorers.iter().map(score).collect::<Result<_, Error>>()?;
        Ok(Tally { scores, emitted, ..Tally::default() })
    }

    fn version(&self, entry: &Entry, program: &Program) -> Result<Version, Error> {
        Ok(Version {
            model: entry.model.clone(),
            extractor: entry.extractor,
            cycles: entry.tally.emitted.cycles,
            program: program.to_string(),
            asm: self.optimizer.assembly(program)?,
        })
    }
}
