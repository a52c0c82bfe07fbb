//! A report as a page.

use super::layout::arrow;
use super::results::Record;
use super::{
    Cell, Change, Chart, Document, Listing, Metric, Report, Results, Table, percent_change,
};

/// How many of the most helped shaders, and of the most hurt, are shown with their code.
const EXAMPLES: usize = 5;

/// A shader's code before and after.
#[derive(Clone, Debug)]
pub(super) struct Example {
    title: String,
    listings: Vec<Listing>,
}

/// The shaders that changed most in cycles, or else in the first metric.
pub(super) fn examples(metrics: &[Metric], before: &Results, after: &Results) -> Vec<Example> {
    let Some(metric) = metrics.iter().find(|metric| metric.name == "cycles").or(metrics.first())
    else {
        return Vec::new();
    };
    let example = |change: &Change| {
        let listings = listings(before.get(&change.name)?, after.get(&change.name)?)?;
        let figures = arrow(change.before, change.after);
        Some(Example { title: format!("{}: {} {figures}", change.name, metric.name), listings })
    };
    let sides = [&metric.helped, &metric.hurt].into_iter();
    sides.flat_map(|side| side.iter().rev().filter_map(example).take(EXAMPLES)).collect()
}

/// Assembly if both sides have it, else programs. Regions that did not change are left out.
fn listings(before: &Record, after: &Record) -> Option<Vec<Listing>> {
    let assembly = before.regions.iter().chain(&after.regions).all(|(_, asm)| asm.is_some());
    let listing = |caption: &str, own: &Record, other: &Record| {
        let regions = own.regions.iter().enumerate();
        let changed = regions.filter(|&(index, region)| other.regions.get(index) != Some(region));
        let code = changed
            .map(|(_, (program, asm))| asm.as_deref().filter(|_| assembly).unwrap_or(program));
        Listing { caption: caption.to_owned(), code: code.collect::<Vec<_>>().join("\n") }
    };
    let listings = vec![listing("before", before, after), listing("after", after, before)];
    listings.iter().all(|listing| !listing.code.is_empty()).then_some(listings)
}

pub(super) fn document(report: &Report) -> Document {
    let mut page = Document::new("eggshade report");
    let (shared, lost, gained) = (report.shared, report.lost.len(), report.gained.len());
    page.paragraph(format!("Shaders on both sides: {shared}. Lost: {lost}. Gained: {gained}."));
    page.table(totals(&report.metrics));

    let changed = || report.metrics.iter().filter(|metric| metric.changes().next().is_some());
    if changed().next().is_some() {
        page.heading("Affected shaders");
        page.charts(changed().map(|metric| {
            let percents: Vec<_> = metric.changes().map(|own| 100.0 * own.relative()).collect();
            let caption = format!("Shaders by change in {}", metric.name);
            Chart::histogram(&caption, "change (%)", &percents)
        }));
        page.table(changes(&report.metrics));
    }
    if lost + gained > 0 {
        page.heading("On one side only");
        let mut table = Table::new(["shader", "status"]);
        for (names, status) in [(&report.lost, "lost"), (&report.gained, "gained")] {
            names.iter().for_each(|name| table.push([Cell::text(name), Cell::text(status)]));
        }
        page.table(table);
    }
    if !report.examples.is_empty() {
        page.heading("The largest changes");
        report.examples.iter().for_each(|shown| page.listings(&shown.title, &shown.listings));
    }
    page.heading("For a commit message");
    let code = std::fmt::from_fn(|f| report.write_summary(f)).to_string();
    page.listings("shader-db's layout", &[Listing { caption: String::new(), code }]);
    page
}

fn figures(before: u64, after: u64) -> [Cell; 3] {
    let change = percent_change(before as f64, after as f64).unwrap_or_default();
    [Cell::number(before), Cell::number(after), Cell::number(change)]
}

fn totals(metrics: &[Metric]) -> Table {
    let mut table =
        Table::new(["metric", "before", "after", "change", "helped", "hurt", "verdict"]);
    for metric in metrics {
        let mut row = vec![Cell::text(&metric.name)];
        row.extend(figures(metric.total_before, metric.total_after));
        row.extend([metric.helped.len(), metric.hurt.len()].map(Cell::number));
        row.push(Cell::text(metric.conclusion().unwrap_or_default()));
        table.push(row);
    }
    table
}

pub(super) fn changes(metrics: &[Metric]) -> Table {
    let mut table = Table::new(["metric", "shader", "before", "after", "change"]);
    for metric in metrics {
        for change in metric.changes() {
            let names = [Cell::text(&metric.name), Cell::text(&change.name)];
            table.push(names.into_iter().chain(figures(change.before, change.after)));
        }
    }
    table
}
