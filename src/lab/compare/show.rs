//! A comparison as tables.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::zip;

use super::findings::{Disagreement, Version};
use super::{Comparison, Entry, Tally};
use crate::cost::Cost;
use crate::extract::Extractor;
use crate::report::{Cell, Chart, Document, Listing, Table, percent_change};

type Figure = fn(&Cost) -> u64;

/// The emitter's figures. Each gets a column unless a model of that name has one.
const EMITTED: [(&str, Figure); 4] = [
    ("instructions", |cost| cost.instructions),
    ("cycles", |cost| cost.cycles),
    ("latency", |cost| cost.latency),
    ("registers", |cost| cost.registers),
];

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document(false).fmt(f)
    }
}

impl Comparison {
    /// One self-contained page, with the matrix and the assembly of the disagreements.
    pub fn to_html(&self) -> String {
        self.document(true).to_html()
    }

    /// The matrix of each region: a row for its input, and one for each model and extractor.
    pub fn to_csv(&self) -> String {
        let places = ["shader", "region", "operations", "stop"];
        let mut table =
            Table::new(self.matrix_headings().chain(places).chain(self.options.headings()));
        for own in &self.by_region {
            let place = [
                Cell::text(&own.shader),
                Cell::number(own.region),
                Cell::number(own.operations),
                Cell::text(own.stop),
            ];
            for row in self.matrix_rows(&own.input, &own.results) {
                table.push(row.into_iter().chain(place.clone()).chain(self.options.cells()));
            }
        }
        table.to_csv()
    }

    fn document(&self, with_assembly: bool) -> Document {
        let mut document = Document::new("eggshade compare");
        let counts = |lead: &str, counts: &BTreeMap<&str, u64>| {
            let list: Vec<String> =
                counts.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
            if list.is_empty() { String::new() } else { format!(" {lead}: {}.", list.join(", ")) }
        };
        let (stops, left_out) =
            (counts("Stopped", &self.stops), counts("Left out", &self.left_out));
        document.paragraph(format!("Regions: {}.{stops}{left_out}", self.regions));
        document.heading("Each model's score, by extractor");
        document.table(self.summary());
        if with_assembly && self.models.len() > 1 {
            document.heading("One model against another");
            document.paragraph("Each point is a region. Both axes are the change in its emitted cycles, in percent, when the model of that axis guides the extractor.");
            document.charts(self.scatters());
        }
        if with_assembly {
            document.heading("Cost against error");
            document.charts(vec![self.trade()]);
        }
        document.heading("Every result under every model");
        document.table(self.matrix());
        if !self.optimality.is_empty() {
            document.heading("Distance from the optimum");
            document.paragraph("In the regions where it was proved: the excess price (and the regions that have some).");
            document.table(self.distances());
        }
        if !self.disagreements.is_empty() {
            document.heading("The widest disagreements");
        }
        for Disagreement { shader, region, input_cycles, versions } in &self.disagreements {
            let title = format!("{shader}, region {region}: {input_cycles} cycles as given");
            let listings = versions.each_ref().map(|version| version.listing(with_assembly));
            document.listings(&title, &listings);
        }
        if with_assembly {
            document.paragraph(format!("Options: {}.", self.options));
        }
        document
    }

    /// Each other model against `cycles`, or else against the first.
    fn scatters(&self) -> Vec<Chart> {
        let base = self.models.iter().position(|model| model == "cycles").unwrap_or(0);
        let extractor =
            self.extractors.iter().position(|&own| own == Extractor::LocalSearch).unwrap_or(0);
        let scatter = |model: usize| {
            let points = self.by_region.iter().filter_map(|own| {
                let change = |model: usize| {
                    let cycles = own
                        .results
                        .get(model * self.extractors.len() + extractor)?
                        .tally
                        .emitted
                        .cycles;
                    Some(100.0 * (cycles as f64 / own.input.emitted.cycles as f64 - 1.0))
                        .filter(|x| x.is_finite())
                };
                Some((
                    change(base)?,
                    change(model)?,
                    format!("{}, region {}", own.shader, own.region),
                ))
            });
            let caption = format!("{} (up) against {}", self.models[model], self.models[base]);
            Chart::scatter(&caption, &self.models[base], vec![(String::new(), points.collect())])
        };
        (0..self.models.len()).filter(|&model| model != base).map(scatter).collect()
    }

    /// For each result in each region, its change in error against its change in emitted cycles.
    fn trade(&self) -> Chart {
        let points = self.by_region.iter().flat_map(|own| {
            own.results.iter().filter(|_| own.input.emitted.cycles > 0).map(move |entry| {
                let ratio = entry.tally.emitted.cycles as f64 / own.input.emitted.cycles as f64;
                let label = format!(
                    "{}, region {}: {}, {}",
                    own.shader, own.region, entry.model, entry.extractor
                );
                (100.0 * (ratio - 1.0), entry.tally.error - own.input.error, label)
            })
        });
        Chart::scatter(
            "More bits of error (up)",
            "change in cycles, in percent",
            vec![(String::new(), points.collect())],
        )
    }

    fn summary(&self) -> Table {
        let extractors = self.extractors.iter().map(Extractor::to_string);
        let mut table =
            Table::new(["model", "input"].map(String::from).into_iter().chain(extractors));
        for (index, entries) in self.results.chunks(self.extractors.len().max(1)).enumerate() {
            let input = self.input.scores[index];
            let scores = entries.iter().map(|entry| entry.tally.scores[index]);
            let least = scores.clone().min();
            let cells = scores.map(|score| {
                let change =
                    percent_change(input as f64, score as f64).unwrap_or_else(|| score.to_string());
                Cell::number(change).marked(Some(score) == least)
            });
            table.push(
                [Cell::text(&self.models[index]), Cell::number(input)].into_iter().chain(cells),
            );
        }
        table
    }

    fn matrix(&self) -> Table {
        let mut table = Table::new(self.matrix_headings());
        self.matrix_rows(&self.input, &self.results).into_iter().for_each(|row| table.push(row));
        table
    }

    /// The emitter's figures that no model stands for.
    fn extra_figures(&self) -> impl Iterator<Item = (&str, Figure)> {
        EMITTED.into_iter().filter(|(name, _)| !self.models.iter().any(|model| model == name))
    }

    fn matrix_headings(&self) -> impl Iterator<Item = &str> {
        let columns = self
            .models
            .iter()
            .map(String::as_str)
            .chain(self.extra_figures().map(|(name, _)| name));
        ["model", "extractor"]
            .into_iter()
            .chain(columns)
            .chain(["worse", "rejected", "ms", "error"])
    }

    fn matrix_rows(&self, input: &Tally, results: &[Entry]) -> Vec<Vec<Cell>> {
        let figures = |tally: &Tally| -> Vec<u64> {
            let emitted = self.extra_figures().map(|(_, figure)| figure(&tally.emitted));
            tally.scores.iter().copied().chain(emitted).collect()
        };
        let mut least = figures(input);
        for entry in results {
            least = zip(least, figures(&entry.tally)).map(|(a, b)| a.min(b)).collect();
        }
        let row = |model: &str, extractor: String, tally: &Tally, worse: u64, milliseconds: f64| {
            let mut row = vec![Cell::text(model), Cell::text(extractor)];
            for (figure, &least) in zip(figures(tally), &least) {
                row.push(Cell::number(figure).marked(figure == least));
            }
            row.extend([worse, tally.rejected].map(Cell::number));
            row.push(Cell::number(format_args!("{milliseconds:.1}")));
            row.push(Cell::number(format_args!("{:.2}", tally.error)));
            row
        };

        let mut rows = vec![row("input", String::new(), input, 0, 0.0)];
        for Entry { model, extractor, tally, worse, milliseconds } in results {
            rows.push(row(model, extractor.to_string(), tally, *worse, *milliseconds));
        }
        rows
    }

    fn distances(&self) -> Table {
        let heuristics = || self.extractors.iter().enumerate().filter(|e| *e.1 != Extractor::Exact);
        let lead = ["model", "proved", "out of budget", "optimum"].map(String::from);
        let names = heuristics().map(|(_, extractor)| extractor.to_string());
        let mut table = Table::new(lead.into_iter().chain(names));
        for found in &self.optimality {
            let mut row = vec![Cell::text(&found.model)];
            let unproved = self.regions - found.proved;
            row.extend([found.proved, unproved, found.optimum].map(Cell::number));
            row.extend(heuristics().map(|(index, _)| {
                let excess = percent_change(found.optimum as f64, found.prices[index] as f64);
                Cell::number(excess.map_or(String::new(), |excess| {
                    format!("{excess} ({})", found.proved - found.optimal[index])
                }))
            }));
            table.push(row);
        }
        table
    }
}

impl Version {
    fn listing(&self, with_assembly: bool) -> Listing {
        // Both sides declare the same inputs.
        let body = self.program.lines().filter(|line| {
            line.starts_with("(let") || line.starts_with("(output") || line.starts_with(' ')
        });
        let mut code = body.collect::<Vec<_>>().join("\n");
        if with_assembly {
            code = format!("{code}\n\n{}", self.asm);
        }
        let caption = format!("{}, {}: {} cycles", self.model, self.extractor, self.cycles);
        Listing { caption, code }
    }
}
