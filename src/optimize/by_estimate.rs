//! The choice of a module without a driver.
//!
//! It starts from the candidates that gain on their own. It then tries other forms of each region
//! in the whole module, since Mesa simplifies across regions and registers are live across them.

use std::cmp::Reverse;

use super::candidates::{Candidates, Recipe, Winner};
use super::plan::Trials;
use super::proposal::Proposal;
use crate::error::Error;
use crate::formats::spirv::Style;
use crate::judge::{Emphasis, ModuleEstimate, Refusal};

/// An estimate is worth less than a driver's verdict, so a driver's budgets are divided by this.
const SHARE_OF_TRIALS: u64 = 6;
const MOST_SEARCHES: usize = 4;

struct Choice<'c, 'a> {
    candidates: &'c mut Candidates<'a>,
    before: &'c ModuleEstimate,
    trials: Trials,
    recipe: Recipe,
    /// The module of the recipe, unless that is the input.
    written: Option<(Vec<u32>, ModuleEstimate)>,
}

/// The winner, and why any other candidate has lost.
pub(super) fn choose(
    candidates: &mut Candidates,
    before: &ModuleEstimate,
    trials: Trials,
) -> Result<(Winner, Refusal), Error> {
    // If the folded module is taken, it is what the candidates have to beat.
    let folded = candidates.folded().and_then(|words| candidates.estimate.module(&words).ok());
    let folded = folded.filter(|own| own.gains_by_folding(before));
    candidates.takes_folding = folded.is_some();
    let (before, recipe) = (folded.as_ref().unwrap_or(before), candidates.plain());
    let mut choice = Choice { candidates, before, trials, recipe, written: None };
    let forms = choice.candidates.forms(0, Proposal::is_accepted);
    let raises_pressure = choice.start_from(Recipe { forms, style: Style::default() });
    // Dropping candidates seldom adds to the gain, so a module that starts below what it needs
    // is given up.
    let is_promising = |(_, after): &(_, ModuleEstimate)| after.is_worth_a_risk(before);
    if !before.is_short_of_registers() || choice.written.as_ref().is_some_and(is_promising) {
        choice.try_regions(0);
    }
    // A small module can afford more searches.
    let values: usize = choice.candidates.searches[0].iter().map(Proposal::size).sum();
    let searches = trials.searches_for(SHARE_OF_TRIALS * values as u64);
    for search in (1..searches.min(MOST_SEARCHES)).filter(|_| searches > 2) {
        let emphasis =
            if raises_pressure && search == 1 { Emphasis::Registers } else { Emphasis::None };
        choice.candidates.search_again(emphasis)?;
        choice.try_regions(search);
    }
    let Choice { recipe, written, .. } = choice;
    let written = written.filter(|_| recipe.forms.iter().any(Option::is_some));
    let refusal = written.as_ref().and_then(|(_, after)| after.refusal(before));
    let why = if raises_pressure { Refusal::Pressure } else { Refusal::NoGainInModule };
    Ok(match written.filter(|_| refusal.is_none()) {
        Some((words, _)) => (Some((recipe, words)), why),
        None => (candidates.fallback(), refusal.unwrap_or(why)),
    })
}

impl Choice<'_, '_> {
    fn evaluate(&mut self, recipe: &Recipe) -> Option<(Vec<u32>, ModuleEstimate)> {
        let words = self.candidates.write(recipe)?;
        let after = self.candidates.estimate.module(&words).ok()?;
        Some((words, after))
    }

    /// Returns whether the recipe raises the register pressure too far.
    fn start_from(&mut self, recipe: Recipe) -> bool {
        if recipe.forms.iter().any(Option::is_some) {
            self.written = self.evaluate(&recipe);
            self.recipe = recipe;
        }
        self.written.as_ref().is_some_and(|(_, after)| after.excess_pressure(self.before) > 0)
    }

    /// Takes or drops each candidate of a search, the largest first, if the module gains by that.
    fn try_regions(&mut self, search: usize) {
        let proposals = &self.candidates.searches[search];
        let mut regions: Vec<usize> = (0..proposals.len()).collect();
        regions.retain(|&region| proposals[region].is_writable());
        regions.sort_by_key(|&region| Reverse(proposals[region].size()));
        regions
            .truncate(self.trials.modules_for(SHARE_OF_TRIALS * self.before.figures.instructions));
        for region in regions {
            let mut recipe = self.recipe.clone();
            recipe.forms[region] = (recipe.forms[region] != Some(search)).then_some(search);
            let Some(new) = self.evaluate(&recipe) else { continue };
            let old = self.written.as_ref().map_or(self.before, |(_, after)| after);
            if new.1.rank(self.before) < old.rank(self.before) {
                (self.recipe, self.written) = (recipe, Some(new));
            }
        }
    }
}
