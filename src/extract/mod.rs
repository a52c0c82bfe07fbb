//! Extractors: ways to choose a cheap solution of a [`Tiling`].

mod cover;
mod local_search;

use fastrand::Rng;

use crate::cost::{Selection, Tiling};
pub(crate) use local_search::LocalSearch;

pub(crate) trait Extract {
    /// A tile for each goal, chosen with no randomness but `rng`'s.
    fn extract(&self, tiling: &Tiling, rng: &mut Rng) -> Selection;
}

/// The way in which a program is chosen from the e-graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extractor {
    /// Annealing from the input program, with shared values counted once.
    #[default]
    LocalSearch,
}

crate::names::named!(Extractor, "extractor", { "local-search" => LocalSearch });

impl Extractor {
    /// `sweeps` says how hard to try, in passes over the goals.
    pub(crate) fn run(self, tiling: &Tiling, sweeps: u32, rng: &mut Rng) -> Selection {
        match self {
            Extractor::LocalSearch => LocalSearch { sweeps }.extract(tiling, rng),
        }
    }
}
