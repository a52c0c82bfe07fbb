//! The modules that can be made from one input.

use super::proposal::{Proposal, judge_regions, propose};
use super::{Options, Search};
use crate::error::Error;
use crate::formats::spirv::{Changes, Reading, Style};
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
}

/// The module that has won, if it is not the input.
pub(super) type Winner = Option<(Recipe, Vec<u32>)>;

impl Candidates<'_> {
    /// The candidates of one search that are `wanted`.
    pub fn forms(&self, search: usize, wanted: fn(&Proposal) -> bool) -> Vec<Option<usize>> {
        self.searches[search].iter().map(|proposal| wanted(proposal).then_some(search)).collect()
    }

    /// Adds a search of the regions that are `wanted`, with another seed.
    pub fn search_again(
        &mut self,
        emphasis: Emphasis,
        wanted: &dyn Fn(usize, &Proposal) -> bool,
    ) -> Result<(), Error> {
        let (search, first) = (self.search, &self.searches[0]);
        let seed = search.options.seed.wrapping_add(self.searches.len() as u64);
        let options = &Options { seed, ..search.options.clone() };
        let mut proposals: Vec<Proposal> = first.iter().map(Proposal::without_candidate).collect();
        let chosen = proposals.iter_mut().enumerate().filter(|(at, _)| wanted(*at, &first[*at]));
        let chosen: Vec<(usize, &mut Proposal)> = chosen.collect();
        if !chosen.is_empty() {
            let estimate = self.estimate.with_emphasis(emphasis);
            propose(Search { options, ..search }, Some((self.reading, &estimate)), chosen)?;
            judge_regions(&mut proposals, Some(&estimate));
        }
        self.searches.push(proposals);
        Ok(())
    }

    /// Entry points without a new form are copied, unless the style is all that changes.
    pub fn write(&mut self, recipe: &Recipe) -> Option<Vec<u32>> {
        let change = |(region, form): (usize, &Option<usize>)| {
            self.searches[form.unwrap_or(0)][region].changes(form.is_some())
        };
        let mut changes: Vec<Changes> = recipe.forms.iter().enumerate().map(change).collect();
        let patched = changes.iter().filter(|own| !own.patches.is_empty());
        let entries: Vec<usize> = patched.map(|own| own.place.0).collect();
        changes.retain(|own| entries.is_empty() || entries.binary_search(&own.place.0).is_ok());
        self.reading.write(&changes, &recipe.style).map_err(|why| self.obstacle = Some(why)).ok()
    }

    /// What is written if no candidate wins. That is the input, unless a position was optimized
    /// apart: other shaders rely on its new form.
    pub fn fallback(&mut self) -> Winner {
        let recipe = Recipe { forms: self.forms(0, |_| false), style: Style::default() };
        self.searches[0].iter().find(|proposal| proposal.position.is_some())?;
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
