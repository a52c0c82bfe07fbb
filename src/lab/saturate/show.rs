//! Growth as tables and curves.

use std::cmp::Reverse;
use std::fmt;

use super::{Growth, GrowthRun, Iteration};
use crate::report::{Cell, Chart, Document, Table, percent_change};

/// The rules that the text lists. A page and JSON have all.
const RULES_IN_TEXT: usize = 25;

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document(false).fmt(f)
    }
}

impl Growth {
    /// One self-contained page, with growth curves and every setting's tables.
    pub fn to_html(&self) -> String {
        self.document(true).to_html()
    }

    /// A row for each setting, region and iteration.
    pub fn to_csv(&self) -> String {
        let headings = [
            "setting",
            "iteration",
            "nodes",
            "classes",
            "best_cost",
            "milliseconds",
            "extraction_milliseconds",
        ];
        let options = self.runs.first().into_iter().flat_map(|run| run.options.headings());
        let mut table =
            Table::new(headings.into_iter().chain(["shader", "region", "stop"]).chain(options));
        for run in &self.runs {
            for own in &run.by_region {
                for (index, iteration) in own.iterations.iter().enumerate() {
                    let [nodes, classes, cost, _, growing, extracting] = run.cells(iteration);
                    let figures = [
                        Cell::text(&run.setting),
                        Cell::number(index),
                        nodes,
                        classes,
                        cost,
                        growing,
                        extracting,
                    ];
                    let place =
                        [Cell::text(&own.shader), Cell::number(own.region), Cell::text(own.stop)];
                    table.push(figures.into_iter().chain(place).chain(run.options.cells()));
                }
            }
        }
        table.to_csv()
    }

    fn document(&self, in_full: bool) -> Document {
        let mut document = Document::new("eggshade saturate");
        document.paragraph(format!("Regions: {}. Cost model: {}.", self.regions, self.model));
        let chart = |caption, figure: fn(&Iteration) -> u64| {
            let curve = |run: &GrowthRun| {
                (run.setting.clone(), run.iterations.iter().map(|at| figure(at) as f64).collect())
            };
            Chart::curves(caption, "iteration", self.runs.iter().map(curve).collect())
        };
        document.charts([
            chart("Nodes", |at| at.nodes),
            chart("Classes", |at| at.classes),
            chart("Best cost", |at| at.best_cost),
        ]);
        if self.runs.len() > 1 {
            document.table(self.summary());
        }
        for run in self.runs.iter().filter(|_| in_full || self.runs.len() == 1) {
            if !run.setting.is_empty() {
                document.heading(&run.setting);
            }
            document.table(run.iteration_table());
            document.paragraph(format!("Stopped: {}.", run.stop_list()));
            run.describe_rules(&mut document, in_full);
            if in_full {
                document.paragraph(format!("Options: {}.", run.options));
            }
        }
        document
    }

    fn summary(&self) -> Table {
        let mut table =
            Table::new(["setting", "iterations"].into_iter().chain(FIGURES).chain(["stopped"]));
        let least = self.runs.iter().map(|run| run.last().best_cost).min();
        for run in &self.runs {
            let whole = Iteration {
                milliseconds: run.iterations.iter().map(|at| at.milliseconds).sum(),
                extraction_milliseconds: run
                    .iterations
                    .iter()
                    .map(|at| at.extraction_milliseconds)
                    .sum(),
                ..run.last()
            };
            let name = Cell::text(&run.setting).marked(Some(whole.best_cost) == least);
            let lead = [name, Cell::number(run.iterations.len().saturating_sub(1))];
            table.push(
                lead.into_iter().chain(run.cells(&whole)).chain([Cell::text(run.stop_list())]),
            );
        }
        table
    }
}

/// The headings of [`GrowthRun::cells`].
const FIGURES: [&str; 6] = ["nodes", "classes", "best cost", "change", "grow ms", "extract ms"];

impl GrowthRun {
    fn cells(&self, at: &Iteration) -> [Cell; 6] {
        let input = self.iterations.first().map_or(0, |first| first.best_cost);
        [
            Cell::number(at.nodes),
            Cell::number(at.classes),
            Cell::number(at.best_cost),
            Cell::number(percent_change(input as f64, at.best_cost as f64).unwrap_or_default()),
            Cell::number(format_args!("{:.2}", at.milliseconds)),
            Cell::number(format_args!("{:.2}", at.extraction_milliseconds)),
        ]
    }

    fn iteration_table(&self) -> Table {
        let mut table = Table::new(["iteration"].into_iter().chain(FIGURES));
        for (index, iteration) in self.iterations.iter().enumerate() {
            table.push([Cell::number(index)].into_iter().chain(self.cells(iteration)));
        }
        table
    }

    fn stop_list(&self) -> String {
        let stops: Vec<String> =
            self.stops.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        if stops.is_empty() { "none".to_owned() } else { stops.join(", ") }
    }

    /// The rules that matched, those that added most nodes first.
    fn describe_rules(&self, document: &mut Document, in_full: bool) {
        let most = if in_full { usize::MAX } else { RULES_IN_TEXT };
        let mut matched: Vec<_> = self.rules.iter().filter(|rule| rule.matches > 0).collect();
        matched.sort_by_key(|rule| Reverse((rule.new_nodes, rule.matches)));
        let headings = ["rule", "group", "matches", "unions", "new nodes", "ms", "contributed"];
        let mut table = Table::new(headings.into_iter().chain(in_full.then_some("definition")));
        for rule in matched.iter().take(most) {
            let mut row = vec![Cell::text(&rule.name), Cell::text(&rule.group)];
            row.extend([rule.matches, rule.unions, rule.new_nodes].map(Cell::number));
            row.push(Cell::number(format_args!("{:.2}", rule.milliseconds)));
            row.push(Cell::number(rule.contributed).marked(rule.contributed > 0));
            row.extend(in_full.then(|| Cell::code(&rule.definition)));
            table.push(row);
        }
        if self.fused > 0 {
            let row = ["fusion", "(extraction)", "", "", "", ""].map(Cell::text);
            let definition = in_full.then(|| Cell::code("(fadd (fmul a b) c) => (ffma a b c)"));
            table.push(
                row.into_iter().chain([Cell::number(self.fused).marked(true)]).chain(definition),
            );
        }
        if !matched.is_empty() || self.fused > 0 {
            document.table(table);
        }
        for rule in matched.iter().filter(|rule| rule.unsound) {
            document.paragraph(format!(
                "`{}` is wrong, and was not applied; see `eggshade rules check`.",
                rule.name
            ));
        }
        let (all, count) = (self.rules.len(), matched.len());
        let contributed = matched.iter().filter(|rule| rule.contributed > 0).count();
        let fusion = if self.fused > 0 { " So did fusion." } else { "" };
        let cut = if count > most { " The JSON and the page list them all." } else { "" };
        document.paragraph(format!(
            "Of {all} rules, {count} matched and {contributed} contributed.{fusion}{cut}"
        ));
    }
}
