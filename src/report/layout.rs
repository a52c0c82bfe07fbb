//! The text of a report, as Mesa developers paste it into commit messages.

use std::fmt::{self, Display, Formatter};

use super::Report;
use super::metric::{Both, Metric, Significance};
use super::statistics::Spread;
use super::table::{percent, percent_change, printable};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.summary_only {
            self.write_shaders(f)?;
        }
        self.write_summary(f)
    }
}

impl Report {
    fn write_shaders(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for metric in &self.metrics {
            for (side, changes) in [("helped", &metric.helped), ("HURT", &metric.hurt)] {
                let lines = changes.iter().map(|change| {
                    let figures = arrow(change.before, change.after);
                    format!("{} {side}:   {}: {figures}", metric.name, change.name)
                });
                paragraph(f, lines)?;
            }
        }
        paragraph(f, self.lost.iter().map(|name| format!("LOST:   {name}")))?;
        paragraph(f, self.gained.iter().map(|name| format!("GAINED: {name}")))
    }

    /// Writes the totals and statistics, without the line for each shader.
    pub(super) fn write_summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Report { metrics, lost, gained, seconds_before, seconds_after, .. } = self;
        let judges = (!self.judges.is_empty()).then(|| self.judges.join(", "));
        paragraph(f, judges.map(|names| format!("Modules are judged by {names}.")).into_iter())?;
        metrics.iter().try_for_each(|metric| paragraph(f, metric.summary().into_iter()))?;
        writeln!(f, "LOST:   {}\nGAINED: {}\n", lost.len(), gained.len())?;
        let change = bracketed_change(*seconds_before, *seconds_after);
        writeln!(f, "Total CPU time (seconds): {seconds_before:.2} -> {seconds_after:.2}{change}")
    }
}

impl Metric {
    fn summary(&self) -> Vec<String> {
        let (name, helped, hurt) = (&self.name, self.helped.len(), self.hurt.len());
        let total = arrow(self.total_before, self.total_after);
        let affected = arrow(self.affected_before, self.affected_after);
        let mut lines = vec![
            format!("total {name} in shared programs: {total}"),
            format!("{name} in affected programs: {affected}"),
            format!("helped: {helped}"),
            format!("HURT: {hurt}"),
        ];
        for (side, gap, stats, count, others) in [
            ("helped", " ", self.helped_stats, helped, hurt),
            ("HURT", "   ", self.hurt_stats, hurt, helped),
        ] {
            if let Some(Both { absolute, relative }) = stats.filter(|_| count > 2 || others > 0) {
                let Spread { min, max, mean, median } = absolute;
                let figures = format!("min: {min} max: {max} x̄: {mean:.2} x̃: {}", median.floor());
                lines.push(format!("{side} stats (abs){gap}{figures}"));
                let [min, max, mean, median] =
                    [relative.min, relative.max, relative.mean, relative.median].map(percent);
                let figures = format!("min: {min} max: {max} x̄: {mean} x̃: {median}");
                lines.push(format!("{side} stats (rel){gap}{figures}"));
            }
        }
        if let Some(Both { absolute, relative }) = self.confidence_interval {
            let lead = format!("95% mean confidence interval for {name}");
            lines.push(format!("{lead} value: {:.2} {:.2}", absolute.low, absolute.high));
            let (low, high) = (percent(relative.low), percent(relative.high));
            lines.push(format!("{lead} %-change: {low} {high}"));
        }
        lines.extend(self.conclusion());
        lines
    }

    pub(super) fn conclusion(&self) -> Option<String> {
        const VALUE: &str = "value mean confidence interval";
        const PERCENT: &str = "%-change mean confidence interval";
        let mut letters = self.name.chars();
        let initial: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
        let name = initial + letters.as_str();
        Some(match self.verdict? {
            Significance::Helped => format!("{name} are helped."),
            Significance::Hurt => format!("{name} are HURT."),
            Significance::ValueIncludesZero => format!("Inconclusive result ({VALUE} includes 0)."),
            Significance::PercentIncludesZero => {
                format!("Inconclusive result ({PERCENT} includes 0).")
            }
            Significance::Disagree => {
                format!("Inconclusive result ({VALUE} and {PERCENT} disagree).")
            }
        })
    }
}

/// Writes the lines, and a blank one after them if there are any.
fn paragraph(
    f: &mut Formatter<'_>,
    mut lines: impl ExactSizeIterator<Item = String>,
) -> fmt::Result {
    let end = if lines.len() == 0 { "" } else { "\n" };
    lines.try_for_each(|line| writeln!(f, "{}", printable(&line)))?;
    f.write_str(end)
}

/// `41 -> 31 (-24.39%)`
pub(super) fn arrow(before: u64, after: u64) -> String {
    format!("{before} -> {after}{}", bracketed_change(before as f64, after as f64))
}

fn bracketed_change(before: f64, after: f64) -> String {
    let change = percent_change(before, after).filter(|_| after != 0.0);
    change.map(|change| format!(" ({change})")).unwrap_or_default()
}
