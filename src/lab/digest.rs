//! The explanations of a shader's regions, led by what was saved and by which rules.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::Explanation;
use crate::report::{Cell, Document, Listing, Table, percent_change};
use crate::rules::RuleSet;

/// The rules that the text names for a region.
const RULES_PER_REGION: usize = 4;

/// A summary of some explained regions. It prints as two tables.
#[derive(Clone, Copy, Debug)]
pub struct Digest<'a> {
    name: &'a str,
    regions: &'a [(usize, Explanation)],
    rules: &'a RuleSet,
}

/// How many steps use each rule, the most used first.
fn steps_by_rule<'e>(regions: impl Iterator<Item = &'e Explanation>) -> Vec<(&'e str, usize)> {
    let mut counts = BTreeMap::new();
    for step in regions.flat_map(|region| &region.proof.steps) {
        *counts.entry(step.rule.as_deref().unwrap_or("(constants and facts)")).or_insert(0) += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

impl<'a> Digest<'a> {
    /// `regions` have their numbers in the shader, and `rules` are those that they were optimized with.
    pub fn new(
        name: &'a str,
        regions: &'a [(usize, Explanation)],
        rules: &'a RuleSet,
    ) -> Digest<'a> {
        Digest { name, regions, rules }
    }

    /// One self-contained page: for each shader its summary, then each region that changed, before
    /// and after, with the steps between.
    pub fn to_html(digests: &[Digest]) -> String {
        let mut page = Document::new("eggshade explain");
        for digest in digests {
            digest.summarize(&mut page, true);
            for (number, region) in digest.changed() {
                let listing = |side: &str, cycles: u64, code: String| Listing {
                    caption: format!("{side}: {cycles} cycles"),
                    code,
                };
                let before = listing("before", region.before.cycles, region.original.to_string());
                let after = listing("after", region.after.cycles, region.program.to_string());
                page.listings(&format!("Region {number}"), &[before, after]);
                let steps = Listing { caption: String::new(), code: region.proof.to_string() };
                page.listings(&format!("The steps of region {number}"), &[steps]);
            }
        }
        page.to_html()
    }

    /// The regions that were rewritten, the largest saving first.
    fn changed(&self) -> Vec<&(usize, Explanation)> {
        let mut changed: Vec<_> =
            self.regions.iter().filter(|(_, region)| !region.proof.steps.is_empty()).collect();
        changed.sort_by_key(|(_, region)| {
            Reverse(region.before.cycles.saturating_sub(region.after.cycles))
        });
        changed
    }

    fn summarize(&self, document: &mut Document, with_definitions: bool) {
        let all = || self.regions.iter().map(|(_, region)| region);
        let [before, after] = all().fold([0, 0], |[before, after], region| {
            [before + region.before.cycles, after + region.after.cycles]
        });
        let change =
            percent_change(before as f64, after as f64).unwrap_or_else(|| "0.00%".to_owned());
        let changed = self.changed();
        document.heading(&format!("{}: {before} -> {after} cycles ({change})", self.name));
        document.paragraph(format!(
            "Regions: {}. Rewritten: {}.",
            self.regions.len(),
            changed.len()
        ));
        if changed.is_empty() {
            return;
        }
        let mut regions = Table::new(["region", "before", "after", "mostly by"]);
        for (number, region) in changed {
            let rules: Vec<&str> = steps_by_rule([region].into_iter())
                .into_iter()
                .take(RULES_PER_REGION)
                .map(|(name, _)| name)
                .collect();
            let figures =
                [*number as u64, region.before.cycles, region.after.cycles].map(Cell::number);
            regions.push(figures.into_iter().chain([Cell::text(rules.join(", "))]));
        }
        document.table(regions);
        let mut rules = Table::new(
            ["rule", "steps"].into_iter().chain(with_definitions.then_some("definition")),
        );
        for (name, count) in steps_by_rule(all()) {
            let rule = self.rules.rules().iter().find(|rule| rule.name() == name);
            let definition = Cell::code(&rule.map(ToString::to_string).unwrap_or_default());
            rules.push(
                [Cell::text(name), Cell::number(count)]
                    .into_iter()
                    .chain(with_definitions.then_some(definition)),
            );
        }
        document.table(rules);
    }
}

impl fmt::Display for Digest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut document = Document::new("eggshade explain");
        self.summarize(&mut document, false);
        document.fmt(f)
    }
}
