//! Improves what the extractor selects: by other extractors if the problem is small, and with the real
//! back end in the loop if the model's score is no sum.

use std::cmp::min_by_key;

use fastrand::Rng;

use super::Search;
use crate::extract::{Extractor, Selection, Tiling, climb, improve};
use crate::saturate::Forms;

/// A few sweeps over so few classes are too few moves to find a form of several new values, such as
/// `x^16` by squaring. A short exact search follows them.
const SMALL_GRAPH: usize = 24;
const WORK_ON_A_SMALL_GRAPH: u64 = 10_000;
/// A small program may have a form that shares nothing with it, to which no local move leads. The
/// tree extractor finds those, and its result is taken if it is cheaper.
const SMALL_PROGRAM: usize = 32;
/// The values that may go through the back end, for each sweep.
const VALUES_PER_SWEEP: u64 = 2000;
/// The most moves in a sweep, for each value of the program.
const MOVES_PER_VALUE: u64 = 4;

impl Search<'_> {
    /// Runs the extractor of the options, and refines its result.
    pub fn select(&self, forms: &Forms, tiling: &Tiling, sweeps: u32, rng: &mut Rng) -> Selection {
        let extractor = self.options.extractor;
        let mut selection = extractor.run(tiling, sweeps, rng);
        if extractor == Extractor::LocalSearch && forms.program.len() <= SMALL_PROGRAM {
            let price = |own: &Selection| tiling.price(own).unwrap_or(u64::MAX);
            selection = min_by_key(selection, Extractor::Tree.run(tiling, sweeps, rng), price);
        }
        if extractor == Extractor::LocalSearch && forms.len() <= SMALL_GRAPH {
            selection = improve(tiling, selection, WORK_ON_A_SMALL_GRAPH).selection;
        }
        self.refine(extractor, (forms, tiling), selection, sweeps, rng)
    }

    /// Improves the score of what an extractor selected by prices, if prices do not tell the whole
    /// story. The tree and greedy extractors are baselines, and are left as they are.
    pub fn refine(
        &self,
        extractor: Extractor,
        (forms, tiling): (&Forms, &Tiling),
        selection: Selection,
        sweeps: u32,
        rng: &mut Rng,
    ) -> Selection {
        if self.model.is_additive() || matches!(extractor, Extractor::Tree | Extractor::Greedy) {
            return selection;
        }
        let values = forms.program.len().max(1) as u64;
        let moves =
            u64::from(sweeps) * (VALUES_PER_SWEEP / values).clamp(1, MOVES_PER_VALUE * values);
        climb(tiling, selection, moves, rng, |selection| {
            let program = tiling.program(forms, selection)?.program;
            Some(self.score(program).ok()?.score)
        })
    }
}
