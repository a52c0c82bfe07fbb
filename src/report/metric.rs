//! The statistics of one metric.

use ordered_float::OrderedFloat;
use serde::Serialize;

use super::Pair;
use super::statistics::{Interval, Spread};

/// How one metric, such as `instructions`, changed over the shaders that both sides have.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Metric {
    pub name: String,
    pub total_before: u64,
    pub total_after: u64,
    /// The shaders that got better, the largest relative change last.
    pub helped: Vec<Change>,
    /// The shaders that got worse, the largest relative change last.
    pub hurt: Vec<Change>,
    /// What the confidence intervals say, if more than three shaders changed.
    pub verdict: Option<Significance>,
    pub(super) affected_before: u64,
    pub(super) affected_after: u64,
    pub(super) helped_stats: Option<Both<Spread>>,
    pub(super) hurt_stats: Option<Both<Spread>>,
    pub(super) confidence_interval: Option<Both<Interval>>,
}

/// A statistic of the changes themselves, and of the changes as fractions of the old figures.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Both<T> {
    pub(super) absolute: T,
    pub(super) relative: T,
}

/// A shader whose figure changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Change {
    pub name: String,
    pub before: u64,
    pub after: u64,
}

impl Change {
    fn absolute(&self) -> f64 {
        self.after as f64 - self.before as f64
    }

    /// As in shader-db, a change from 0 counts as 0.
    pub(super) fn relative(&self) -> f64 {
        if self.before == 0 { 0.0 } else { self.absolute() / self.before as f64 }
    }
}

/// What the 95% confidence intervals of the mean change and of the mean relative change say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Significance {
    /// Both lie on the better side of 0.
    Helped,
    /// Both lie on the worse side of 0.
    Hurt,
    /// Inconclusive: the interval of the change includes 0.
    ValueIncludesZero,
    /// Inconclusive: the interval of the relative change includes 0.
    PercentIncludesZero,
    /// Inconclusive: they lie on different sides of 0.
    Disagree,
}

impl Significance {
    fn new(Both { absolute, relative }: Both<Interval>, more_is_better: bool) -> Significance {
        let grew = absolute.low > 0.0;
        if absolute.includes_zero() {
            Significance::ValueIncludesZero
        } else if relative.includes_zero() {
            Significance::PercentIncludesZero
        } else if grew != (relative.low > 0.0) {
            Significance::Disagree
        } else if grew == more_is_better {
            Significance::Helped
        } else {
            Significance::Hurt
        }
    }
}

impl Metric {
    pub(super) fn new(name: &str, pairs: &[Pair]) -> Metric {
        // Once a loop is unrolled, a shader's other figures are not comparable.
        let comparable =
            |pair: &&Pair| name == "loops" || pair.before.get("loops") == pair.after.get("loops");
        let figures = |pair: &Pair| {
            let (before, after) = (pair.before.get(name)?, pair.after.get(name)?);
            Some(Change { name: pair.name.to_owned(), before, after })
        };
        let mut changes: Vec<Change> =
            pairs.iter().filter(comparable).filter_map(figures).collect();
        let (total_before, total_after) = sums(&changes);
        changes.retain(|change| change.before != change.after);
        changes.sort_by_key(|change| OrderedFloat(change.relative().abs()));
        let (affected_before, affected_after) = sums(&changes);

        let confidence_interval = both(&changes, |sample| Interval::of(sample));
        let more_is_better = matches!(name.split(' ').next(), Some("threads" | "waves"));
        let (helped, hurt): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|change| (change.after > change.before) == more_is_better);
        let magnitudes = |side| both(side, |sample| Spread::of(sample.map(f64::abs)));
        Metric {
            name: name.to_owned(),
            total_before,
            total_after,
            verdict: confidence_interval.map(|both| Significance::new(both, more_is_better)),
            affected_before,
            affected_after,
            helped_stats: magnitudes(&helped),
            hurt_stats: magnitudes(&hurt),
            confidence_interval,
            helped,
            hurt,
        }
    }

    /// The shaders that changed, from the most helped to the most hurt.
    pub(super) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.helped.iter().rev().chain(&self.hurt)
    }
}

fn sums(changes: &[Change]) -> (u64, u64) {
    changes.iter().fold((0, 0), |(before, after), change| {
        (change.before.saturating_add(before), change.after.saturating_add(after))
    })
}

fn both<T>(
    changes: &[Change],
    statistic: impl Fn(&mut dyn Iterator<Item = f64>) -> Option<T>,
) -> Option<Both<T>> {
    Some(Both {
        absolute: statistic(&mut changes.iter().map(Change::absolute))?,
        relative: statistic(&mut changes.iter().map(Change::relative))?,
    })
}
