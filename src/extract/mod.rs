//! Extraction: choosing the cheapest program that an e-graph holds.
//!
//! The [`Tiler`] states the choice as a [`Tiling`], and an [`Extractor`] solves that.

mod bottom_up;
mod climb;
mod cover;
mod exact;
mod local_search;
#[cfg(test)]
mod tests;
mod tiler;
mod tiling;

use fastrand::Rng;

pub(crate) use climb::climb;
pub(crate) use exact::improve;
pub(crate) use local_search::search_from_scratch;
pub(crate) use tiler::Tiler;
pub(crate) use tiling::{Extracted, Goal, Selection, TileId, Tiling};

/// The budget of an exact search, for each sweep that local search would make.
const EXACT_WORK_PER_SWEEP: u64 = 100_000;

/// The way in which a program is chosen from the e-graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extractor {
    /// As egg's own: it prices a shared value once for each use.
    Tree,
    /// Bottom up, the cheapest DAG for each value on its own.
    Greedy,
    /// Annealing from the input program, with shared values counted once.
    #[default]
    LocalSearch,
    /// Branch and bound from local search's result, until the optimum or the end of a budget.
    Exact,
}

crate::names::named!(Extractor, "extractor", {
    "tree" => Tree,
    "greedy" => Greedy,
    "local-search" => LocalSearch,
    "exact" => Exact,
});

impl Extractor {
    /// All of them, the simplest first.
    pub(crate) const ALL: [Extractor; 4] =
        [Extractor::Tree, Extractor::Greedy, Extractor::LocalSearch, Extractor::Exact];

    /// `sweeps` says how hard to try, in passes over the goals.
    pub(crate) fn run(self, tiling: &Tiling, sweeps: u32, rng: &mut Rng) -> Selection {
        match self {
            Extractor::LocalSearch => local_search::extract(tiling, sweeps, rng),
            Extractor::Tree => bottom_up::tree(tiling),
            Extractor::Greedy => bottom_up::greedy(tiling),
            Extractor::Exact => {
                let start = local_search::extract(tiling, sweeps, rng);
                improve(tiling, start, u64::from(sweeps) * EXACT_WORK_PER_SWEEP).selection
            }
        }
    }
}
