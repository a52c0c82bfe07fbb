//! The modules that can be made from one input.

use super::proposal::{Proposal, judge_regions, propose};
use super::{Options, Search};
use crate::error::Error;
use crate::formats::host::PrecomputedBlock;
use crate::formats::spirv::{Changes, NewModule, Reading, Style};
use crate::judge::{Emphasis, MesaEstimate, Refusal};

/// One way to write the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Recipe {
    /// For each region, the number of the search whose candidate is written, or `None` for the
    /// region as it is.
    pub forms: Vec<Option<usize>>,
    pub style: Style,
}

pub(super) struct Candidates<'a> {
    pub search: Search<'a>,
    pub reading: &'a Reading<'a>,
    pub estimate: &'a MesaEstimate,
    /// For each search, its proposal for each region.
    pub searches: Vec<Vec<Proposal>>,
    /// Why a module could not be written.
    pub obstacle: Option<String>,
    /// Whether the judge has preferred the [folded](Candidates::folded) module to the input.
    pub takes_folding: bool,
}

/// The module that has won, if it is not the input.
pub(super) type Winner = Option<(Recipe, Vec<u32>)>;

impl Candidates<'_> {
    /// The candidates of one search that are `wanted`.
    pub fn forms(&self, search: usize, wanted: fn(&Proposal) -> bool) -> Vec<Option<usize>> {
        self.searches[search].iter().map(|proposal| wanted(proposal).then_some(search)).collect()
    }

    /// Adds a search with another seed.
    pub fn search_again(&mut self, emphasis: Emphasis) -> Result<(), Error> {
        let (search, first) = (self.search, &self.searches[0]);
        let seed = search.options.seed.wrapping_add(self.searches.len() as u64);
        let options = &Options { seed, ..search.options.clone() };
        let mut proposals: Vec<Proposal> = first.iter().map(Proposal::without_candidate).collect();
        let (estimate, all) =
            (self.estimate.with_emphasis(emphasis), proposals.iter_mut().enumerate());
        propose(Search { options, ..search }, Some((self.reading, &estimate)), all.collect())?;
        judge_regions(&mut proposals, Some(&estimate));
        self.searches.push(proposals);
        Ok(())
    }

    pub fn write(&mut self, recipe: &Recipe) -> Option<Vec<u32>> {
        self.module(recipe).map(|module| module.words)
    }

    /// The block that goes with a recipe's module, or with the input, if the caller wants one.
    pub fn precomputed(&mut self, recipe: Option<&Recipe>) -> Option<PrecomputedBlock> {
        let empty = self.reading.empty_block()?;
        recipe.map_or(Some(empty), |recipe| self.module(recipe)?.precomputed)
    }

    /// Entry points without a new form are copied, unless the style is all that changes.
    fn module(&mut self, recipe: &Recipe) -> Option<NewModule> {
        let change = |(region, form): (usize, &Option<usize>)| {
            self.searches[form.unwrap_or(0)][region].changes(form.is_some())
        };
        let changes: Vec<Changes> = recipe.forms.iter().enumerate().map(change).collect();
        let mut entries: Vec<usize> = (0..self.reading.entries.len()).collect();
        let is_changed = |&entry: &usize| {
            self.reading.entries[entry].is_informed()
                || changes.iter().any(|own| {
                    own.place.0 == entry && (own.patch.is_some() || own.position.is_some())
                })
        };
        let is_restyled = !entries.iter().any(is_changed);
        entries.retain(|entry| match is_restyled {
            true => changes.iter().any(|own| own.place.0 == *entry),
            false => is_changed(entry),
        });
        let written = self.reading.write(&entries, &changes, &recipe.style);
        written.map_err(|why| self.obstacle = Some(why)).ok()
    }

    /// The recipe that takes no candidate.
    pub fn plain(&self) -> Recipe {
        Recipe { forms: self.forms(0, |_| false), style: Style::default() }
    }

    /// The module without what the caller's facts make dead and what the host can do, if there
    /// may be any.
    pub fn folded(&mut self) -> Option<Vec<u32>> {
        self.reading.entries.iter().find(|entry| entry.is_informed())?;
        self.write(&self.plain())
    }

    /// What is written if no candidate wins. That is the input, unless folding has paid, or a
    /// position was optimized apart: other shaders rely on its new form.
    pub fn fallback(&mut self) -> Winner {
        let has_position = self.searches[0].iter().any(|proposal| proposal.position.is_some());
        let recipe = (has_position || self.takes_folding).then(|| self.plain())?;
        self.write(&recipe).map(|words| (recipe, words))
    }

    /// The proposals that a recipe takes. The other candidates are refused, for `why` if for no
    /// earlier reason.
    pub fn settle(self, recipe: Option<&Recipe>, why: Refusal) -> Vec<Proposal> {
        let mut searches = self.searches.into_iter();
        let mut proposals = searches.next().unwrap_or_default();
        let form = |region: usize| recipe.and_then(|recipe| recipe.forms[region]);
        for (search, others) in (1..).zip(searches) {
            let taken = others.into_iter().enumerate().filter(|(at, _)| form(*at) == Some(search));
            taken.for_each(|(region, other)| proposals[region] = other);
        }
        for (region, proposal) in proposals.iter_mut().enumerate() {
            proposal.refusal = proposal.refusal.or(Some(why)).filter(|_| form(region).is_none());
            proposal.position.take_if(|_| recipe.is_none());
        }
        proposals
    }
}
