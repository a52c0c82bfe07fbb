//! Before-and-after statistics in shader-db's layout, and the tables and pages of all experiments.

mod chart;
mod document;
mod layout;
mod metric;
mod page;
mod results;
mod statistics;
mod table;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub(crate) use chart::Chart;
pub(crate) use document::{Document, Listing};
use metric::{Change, Metric};
pub use results::Results;
pub(crate) use table::{Cell, Table, percent_change, printable};

use crate::names::UnknownName;
use results::Record;

/// What a [`Report`] covers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The metrics, in this order. If empty, all that both sides have.
    pub metrics: Vec<String>,
    /// Leaves the per-shader lines out of the text.
    pub summary_only: bool,
    /// Leaves out the metrics that no shader changed in.
    pub changes_only: bool,
}

/// Which shaders a change helped and hurt. It prints in the layout of shader-db's `report.py`,
/// and serializes as `eggshade report --format json` does.
///
/// ```
/// use eggshade::report::{Report, ReportOptions, Results};
///
/// let before = Results::parse("a.shader_test - FS SIMD8 shader: 41 inst, 380 cycles")?;
/// let after = Results::parse("a.shader_test - FS SIMD8 shader: 31 inst, 380 cycles")?;
/// let report = Report::new(&before, &after, &ReportOptions::default())?;
/// assert!(report.to_string().contains("in shared programs: 41 -> 31 (-24.39%)"));
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    metrics: Vec<Metric>,
    /// The drivers, or the estimate, that the figures of modules come from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    judges: Vec<String>,
    /// The shaders found only before.
    pub lost: Vec<String>,
    /// The shaders found only after.
    pub gained: Vec<String>,
    /// The number of shaders found on both sides.
    pub shared: usize,
    /// CPU time.
    seconds_before: f64,
    seconds_after: f64,
    #[serde(skip)]
    summary_only: bool,
    #[serde(skip)]
    examples: Vec<page::Example>,
}

/// A shader that both sides have.
struct Pair<'a> {
    name: &'a str,
    before: &'a Record,
    after: &'a Record,
}

impl Report {
    /// Compares two sets of results. Fails if `options` names a metric that they do not share.
    pub fn new(
        before: &Results,
        after: &Results,
        options: &ReportOptions,
    ) -> Result<Report, UnknownName> {
        // Figures from different judges cannot be compared, but the back end's own can.
        let [before, after] = [before, after].map(|side| match &side.own {
            Some(own) if before.judges != after.judges => own,
            _ => side,
        });
        let pair = |(name, before): (_, _)| Some(Pair { name, before, after: after.get(name)? });
        let pairs: Vec<Pair> = before.records().filter_map(pair).collect();
        let metrics: Vec<Metric> = chosen_metrics(before, after, &options.metrics)?
            .into_iter()
            .map(|name| Metric::new(name, &pairs))
            .filter(|metric| !options.changes_only || metric.changes().next().is_some())
            .collect();
        Ok(Report {
            examples: page::examples(&metrics, before, after),
            metrics,
            judges: after.judges.iter().cloned().collect(),
            lost: before.missing_from(after),
            gained: after.missing_from(before),
            shared: pairs.len(),
            seconds_before: before.seconds,
            seconds_after: after.seconds,
            summary_only: options.summary_only,
        })
    }

    /// One self-contained page: the summary, histograms of the gains, and code before and after.
    pub fn to_html(&self) -> String {
        page::document(self).to_html()
    }

    /// A row for each shader and metric that changed.
    pub fn to_csv(&self) -> String {
        page::changes(&self.metrics).to_csv()
    }
}

fn chosen_metrics<'a>(
    before: &'a Results,
    after: &'a Results,
    wanted: &[String],
) -> Result<Vec<&'a str>, UnknownName> {
    let in_after = |name: &&String| after.is_empty() || after.metrics.contains(name);
    let named = if before.is_empty() { &after.metrics } else { &before.metrics };
    let shared: Vec<&str> = named.iter().filter(in_after).map(String::as_str).collect();
    if wanted.is_empty() {
        return Ok(shared);
    }
    let find = |name: &String| {
        let name = results::full_name(name);
        let found = shared.iter().copied().find(|known| known.eq_ignore_ascii_case(name));
        found.ok_or_else(|| UnknownName::new("metric", name, shared.iter().copied()))
    };
    wanted.iter().map(find).collect()
}
