//! What a comparison found, and how findings add up.

use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use serde::Serialize;

use crate::cost::Cost;
use crate::extract::Extractor;
use crate::lab::provenance::Provenance;

/// How many disagreements are kept.
const DISAGREEMENTS: usize = 3;

/// What a [`CompareExperiment`](super::CompareExperiment) found, summed over regions. It prints as tables.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The names of the models, in the order of every list of scores.
    pub models: Vec<String>,
    /// The extractors.
    pub extractors: Vec<Extractor>,
    /// The number of regions that were compared.
    pub regions: u64,
    /// The number of regions that were left out, by reason.
    pub left_out: BTreeMap<&'static str, u64>,
    /// The figures of the input.
    pub input: Tally,
    /// One for each model and extractor, model by model.
    pub results: Vec<Entry>,
    pub(super) stops: BTreeMap<&'static str, u64>,
    /// For each model, if the exact extractor takes part.
    pub(super) optimality: Vec<Optimality>,
    /// The widest first.
    pub(super) disagreements: Vec<Disagreement>,
    pub(super) by_region: Vec<RegionRow>,
    pub(super) options: Provenance,
}

/// What was found in one region.
#[derive(Clone, Debug, Serialize)]
pub(super) struct RegionRow {
    pub shader: String,
    pub region: usize,
    pub operations: usize,
    pub stop: &'static str,
    pub input: Tally,
    pub results: Vec<Entry>,
}

/// The figures of one program for each region, summed.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// The score under each model.
    pub scores: Vec<u64>,
    /// What the emitter made of them on the options' target. Registers are summed like the rest.
    pub emitted: Cost,
    /// The regions in which the optimizer's numeric guard would refuse the program.
    pub rejected: u64,
    /// How many of the last bits of a float output are wrong, on average over ordinary, large, tiny
    /// and nearly equal inputs. It too is summed over the regions.
    pub error: f64,
}

/// What one extractor achieved under one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The model that the extractor minimized.
    pub model: String,
    /// The extractor.
    pub extractor: Extractor,
    /// The figures of its results.
    #[serde(flatten)]
    pub tally: Tally,
    /// The regions in which that model scores its result worse than the input.
    pub worse: u64,
    /// The time that extraction took.
    pub milliseconds: f64,
}

/// The regions in which the exact extractor proved its result optimal under one model.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Optimality {
    pub model: String,
    pub proved: u64,
    /// The operations of those regions, and of the largest of them.
    pub operations: u64,
    pub most_operations: u64,
    /// The sum of the optimal prices.
    pub optimum: u64,
    /// For each extractor, the sum of its prices, and the regions in which it is optimal.
    pub prices: Vec<u64>,
    pub optimal: Vec<u64>,
}

/// A region whose results differ in emitted cycles.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Disagreement {
    pub shader: String,
    pub region: usize,
    pub input_cycles: u64,
    /// The best and the worst.
    pub versions: [Version; 2],
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Version {
    pub model: String,
    pub extractor: Extractor,
    pub cycles: u64,
    pub program: String,
    pub asm: String,
}

impl Comparison {
    /// Adds what the same experiment found in another shader.
    pub fn merge(&mut self, other: Comparison) {
        if self.models.is_empty() {
            *self = other;
            return;
        }
        self.regions += other.regions;
        add_counts(&mut self.left_out, other.left_out);
        add_counts(&mut self.stops, other.stops);
        self.input.add(&other.input);
        for (ours, theirs) in self.results.iter_mut().zip(other.results) {
            ours.tally.add(&theirs.tally);
            ours.worse += theirs.worse;
            ours.milliseconds += theirs.milliseconds;
        }
        for (ours, theirs) in self.optimality.iter_mut().zip(&other.optimality) {
            ours.add(theirs);
        }
        self.by_region.extend(other.by_region);
        self.disagreements.extend(other.disagreements);
        self.disagreements.sort_by_key(|disagreement| OrderedFloat(-disagreement.width()));
        self.disagreements.truncate(DISAGREEMENTS);
    }

    /// The results with the fewest and the most emitted cycles, unless all have the same.
    pub(super) fn extremes(&self) -> Option<[usize; 2]> {
        let cycles = |&index: &usize| self.results[index].tally.emitted.cycles;
        let all = 0..self.results.len();
        let (best, worst) = (all.clone().min_by_key(cycles)?, all.rev().max_by_key(cycles)?);
        (cycles(&best) < cycles(&worst)).then_some([best, worst])
    }
}

impl Tally {
    fn add(&mut self, other: &Tally) {
        add_each(&mut self.scores, &other.scores);
        self.emitted.instructions += other.emitted.instructions;
        self.emitted.cycles += other.emitted.cycles;
        self.emitted.latency += other.emitted.latency;
        self.emitted.registers += other.emitted.registers;
        self.emitted.spills += other.emitted.spills;
        self.rejected += other.rejected;
        self.error += other.error;
    }
}

impl Optimality {
    /// Records that the optimum of the one region at hand was proved, with each extractor's price.
    pub fn record(&mut self, optimum: u64, prices: Vec<u64>, operations: u64) {
        (self.proved, self.optimum) = (1, optimum);
        (self.operations, self.most_operations) = (operations, operations);
        self.optimal = prices.iter().map(|&price| u64::from(price <= optimum)).collect();
        self.prices = prices;
    }

    fn add(&mut self, other: &Optimality) {
        self.proved += other.proved;
        self.operations += other.operations;
        self.most_operations = self.most_operations.max(other.most_operations);
        self.optimum += other.optimum;
        add_each(&mut self.prices, &other.prices);
        add_each(&mut self.optimal, &other.optimal);
    }
}

impl Disagreement {
    /// The worst result's cycles as a multiple of the best's.
    fn width(&self) -> f64 {
        let [best, worst] = &self.versions;
        worst.cycles as f64 / best.cycles.max(1) as f64
    }
}

fn add_counts(sums: &mut BTreeMap<&'static str, u64>, counts: BTreeMap<&'static str, u64>) {
    counts.into_iter().for_each(|(reason, count)| *sums.entry(reason).or_default() += count);
}

/// Saturates, because a caller's model may score anything.
fn add_each(sums: &mut [u64], terms: &[u64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.saturating_add(*term));
}
