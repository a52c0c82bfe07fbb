//! Reading one side of a report: `opt --format json` lines, or a shader-db log.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::formats::source::{Diagnostic, Span, without_colours};
use crate::hash::Map;
use crate::judge::{Comparison, Expected, Figures};

/// The most metrics that a file may name. Real ones have about a dozen.
const MAX_METRICS: usize = 256;

/// The name of the estimate among the judges.
const ESTIMATE: &str = "the estimate of Mesa";

/// The figures of a set of shaders, as one run of a compiler left them.
#[derive(Clone, Debug, Default)]
pub struct Results {
    records: BTreeMap<String, Record>,
    /// In the order of their first appearance.
    pub(super) metrics: Vec<String>,
    pub(super) seconds: f64,
    /// The drivers, or the estimate, whose figures stand for the modules among the shaders.
    pub(super) judges: BTreeSet<String>,
    /// If there are judges, the figures of eggshade's own back end, which every run has.
    pub(super) own: Option<Box<Results>>,
}

/// The figures of one shader.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    figures: Vec<(String, u64)>,
    /// Each region in the text format, and as assembly if the file has that.
    pub(super) regions: Vec<(String, Option<String>)>,
}

impl Record {
    fn of(figures: Vec<(String, u64)>) -> Record {
        Record { figures, regions: Vec::new() }
    }

    pub(super) fn get(&self, metric: &str) -> Option<u64> {
        self.figures.iter().find(|(name, _)| name == metric).map(|&(_, figure)| figure)
    }
}

/// Which figures of a JSON line are read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Side {
    Before,
    #[default]
    After,
}

#[derive(Deserialize)]
struct JsonLine {
    name: String,
    #[serde(default)]
    milliseconds: f64,
    before: Option<BTreeMap<String, Value>>,
    after: Option<BTreeMap<String, Value>>,
    expected: Option<Sides>,
    #[serde(default)]
    drivers: Vec<Comparison>,
    /// Set on the line of a shader that was refused.
    error: Option<Value>,
    #[serde(default)]
    regions: Vec<JsonRegion>,
}

#[derive(Deserialize)]
struct Sides {
    before: Expected,
    after: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonRegion {
    before: String,
    after: String,
    asm_before: Option<String>,
    asm: Option<String>,
}

impl Results {
    /// Reads a shader-db log, or the `after` figures of `eggshade opt --format json`. For a module
    /// those are the drivers' if it has any, and else the expected ones.
    ///
    /// Files may be concatenated, and other output between the results is skipped.
    pub fn parse(text: &str) -> Result<Results, Diagnostic> {
        Results::read(text, Side::After)
    }

    /// Reads the `before` figures of `eggshade opt --format json`: what that run was given.
    pub fn parse_before(text: &str) -> Result<Results, Diagnostic> {
        Results::read(text, Side::Before)
    }

    fn read(text: &str, side: Side) -> Result<Results, Diagnostic> {
        let text = &without_colours(text);
        let read = |uses_judges| Reader { text, side, uses_judges, ..Reader::default() }.read();
        let results = read(true)?;
        let own = (!results.judges.is_empty()).then(|| read(false).map(Box::new)).transpose()?;
        Ok(Results { own, ..results })
    }

    /// Adds what some drivers make of a module to the two sides of a report.
    pub fn add_compiled(sides: [&mut Results; 2], name: &str, drivers: &[Comparison]) {
        for (results, side) in sides.into_iter().zip([Side::Before, Side::After]) {
            results.judges.extend(drivers.iter().map(|driver| driver.name.clone()));
            results.insert(name.to_owned(), Record::of(compiled_figures(drivers, side)));
        }
    }

    /// Adds what Mesa is [expected](crate::Optimizer::estimate_spirv) to make of a module.
    pub fn add_expected(&mut self, name: &str, expected: Expected) {
        self.judges.insert(ESTIMATE.to_owned());
        self.insert(name.to_owned(), Record::of(expected_figures(expected)));
    }

    fn insert(&mut self, name: String, record: Record) {
        for (metric, _) in &record.figures {
            if self.metrics.len() <= MAX_METRICS && !self.metrics.contains(metric) {
                self.metrics.push(metric.clone());
            }
        }
        self.records.insert(name, record);
    }

    /// Whether there are no shaders.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (&str, &Record)> {
        self.records.iter().map(|(name, record)| (name.as_str(), record))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Record> {
        self.records.get(name)
    }

    pub(super) fn missing_from(&self, other: &Results) -> Vec<String> {
        self.records.keys().filter(|&name| other.get(name).is_none()).cloned().collect()
    }
}

/// The name that a report gives a metric.
pub(super) fn full_name(metric: &str) -> &str {
    if metric == "inst" { "instructions" } else { metric }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    side: Side,
    uses_judges: bool,
    results: Results,
    /// How often a log has named each shader.
    repeats: Map<String, usize>,
    recognized: bool,
}

impl Reader<'_> {
    fn read(mut self) -> Result<Results, Diagnostic> {
        let mut at = 0;
        while let Some(skipped) =
            self.text[at..].find(|c: char| !c.is_whitespace() && c != '\u{feff}')
        {
            at += skipped;
            let rest = &self.text[at..];
            at += if rest.starts_with('{') {
                self.json(at)?
            } else {
                let line = rest.split(['\n', '\r']).next().unwrap_or(rest);
                self.log_line(line, at..at + line.len())?;
                line.len()
            };
        }
        if at > 0 && !self.recognized {
            let hint = "expected the output of `eggshade opt --format json`, or a shader-db log";
            return Err(Diagnostic::new(self.text, 0..0, "no results found").with_hint(hint));
        }
        Ok(self.results)
    }

    /// Reads the object that starts at `at`, and returns its length.
    fn json(&mut self, at: usize) -> Result<usize, Diagnostic> {
        let text = self.text;
        let fault = |message: &str| Diagnostic::new(text, at..at + 1, message);
        let mut objects = serde_json::Deserializer::from_str(&text[at..]).into_iter::<JsonLine>();
        let line = objects.next().ok_or_else(|| fault("expected a result"))?.map_err(|error| {
            // serde's line and column count from the start of this object, so they are dropped.
            let error = error.to_string();
            let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
            fault(&format!("this result is malformed or cut short: {cause}"))
        })?;
        self.recognized = true;
        if line.error.is_some() {
            return Ok(objects.byte_offset());
        }

        let (name, seconds) = (line.name.clone(), line.milliseconds / 1000.0);
        let judged = self.judged_figures(&line);
        let mut record = json_record(line, self.side).map_err(|message| fault(&message))?;
        record.figures = judged.unwrap_or(record.figures);
        match self.results.get(&name) {
            // Shards of a run may overlap.
            Some(earlier) if earlier.figures == record.figures => {}
            Some(_) => {
                return Err(fault(&format!("`{name}` appears again, with other figures"))
                    .with_hint("keep runs with different options in different files"));
            }
            None => {
                if self.side == Side::After {
                    self.results.seconds += seconds;
                }
                self.add(name, record, at..at + 1)?;
            }
        }
        Ok(objects.byte_offset())
    }

    fn judged_figures(&mut self, line: &JsonLine) -> Option<Vec<(String, u64)>> {
        let Sides { before, after } = line.expected.as_ref().filter(|_| self.uses_judges)?;
        if line.drivers.is_empty() {
            self.results.judges.insert(ESTIMATE.to_owned());
            return Some(expected_figures(*if self.side == Side::Before { before } else { after }));
        }
        self.results.judges.extend(line.drivers.iter().map(|driver| driver.name.clone()));
        Some(compiled_figures(&line.drivers, self.side))
    }

    fn log_line(&mut self, line: &str, span: Span) -> Result<(), Diagnostic> {
        let line = line.replace('\t', " ");
        self.results.seconds += thread_seconds(&line).unwrap_or(0.0);
        let Some((shader, figures)) = line.rsplit_once(" shader: ") else { return Ok(()) };
        let Some((file, stage)) = shader.rsplit_once(" - ") else { return Ok(()) };
        let figures: Vec<_> = figures.split(',').flat_map(log_figures).collect();
        if figures.is_empty() {
            return Ok(());
        }
        if self.side == Side::Before {
            return Err(Diagnostic::new(self.text, span, "a shader-db log has only one side")
                .with_hint("give two logs, the one before and the one after"));
        }
        self.recognized = true;

        // One file can hold several shaders of a stage. They pair up in the order of their lines.
        let mut name = format!("{} {}", file.trim(), stage.trim());
        let count = self.repeats.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            name = format!("{name} #{count}");
        }
        self.add(name, Record::of(figures), span)
    }

    fn add(&mut self, name: String, record: Record, span: Span) -> Result<(), Diagnostic> {
        self.results.insert(name, record);
        if self.results.metrics.len() > MAX_METRICS {
            let message = format!("more than the limit of {MAX_METRICS} metrics");
            return Err(Diagnostic::new(self.text, span, message));
        }
        Ok(())
    }
}

fn expected_figures(Expected { instructions, cycles, registers }: Expected) -> Vec<(String, u64)> {
    let figures = [("instructions", instructions), ("cycles", cycles), ("registers", registers)];
    figures.map(|(metric, figure)| (metric.to_owned(), figure)).into()
}

/// With several drivers, each metric has the name of its driver. A metric is a whole number, so
/// the cycles per lane are given for 32 lanes.
fn compiled_figures(drivers: &[Comparison], side: Side) -> Vec<(String, u64)> {
    let mut all = Vec::new();
    for Comparison { name, before, after, .. } in drivers {
        let Figures { instructions, cycles, cycles_per_lane, spills, waves, loops } =
            *if side == Side::Before { before } else { after };
        let figures = [
            ("loops", loops),
            ("instructions", instructions),
            ("cycles", cycles),
            ("cycles_per_32_lanes", (32.0 * cycles_per_lane).ceil() as u64),
            ("spills", spills),
            ("waves", waves),
        ];
        let comparable = if before.loops == after.loops { figures.len() } else { 1 };
        let suffix = if drivers.len() > 1 { format!(" ({name})") } else { String::new() };
        let named = figures[1..comparable].iter().chain(&figures[..1]);
        all.extend(named.map(|&(metric, figure)| (format!("{metric}{suffix}"), figure)));
    }
    all
}

fn json_record(line: JsonLine, side: Side) -> Result<Record, String> {
    const ORDER: [&str; 5] = ["instructions", "cycles", "latency", "registers", "spills"];
    let (key, figures) = match side {
        Side::Before => ("before", line.before),
        Side::After => ("after", line.after),
    };
    let mut figures = figures
        .ok_or_else(|| format!("this result has no `{key}`"))?
        .into_iter()
        .map(|(metric, figure)| match count(&figure) {
            Some(figure) => Ok((metric, figure)),
            None => Err(format!("`{key}.{metric}` is {figure}, which is not a count")),
        })
        .collect::<Result<Vec<_>, _>>()?;
    figures
        .sort_by_key(|(metric, _)| ORDER.iter().position(|m| m == metric).unwrap_or(ORDER.len()));
    let regions = line.regions.into_iter().map(|region| match side {
        Side::Before => (region.before, region.asm_before),
        Side::After => (region.after, region.asm),
    });
    Ok(Record { figures, regions: regions.collect() })
}

/// Also accepts `41.0`, as tools such as pandas write whole numbers.
fn count(figure: &Value) -> Option<u64> {
    figure.as_u64().or_else(|| figure.as_f64()?.to_string().parse().ok())
}

/// The figures of `41 inst` or `0:2 spills:fills`. Prose, like `Promoted 0 constants`, has none.
fn log_figures(field: &str) -> Vec<(String, u64)> {
    let words: Vec<&str> = field.trim_end().trim_end_matches('.').split_whitespace().collect();
    let [counts, names] = words[..] else { return Vec::new() };
    let figure =
        |(name, count): (&str, &str)| Some((full_name(name).to_owned(), count.parse().ok()?));
    names.split(':').zip(counts.split(':')).filter_map(figure).collect()
}

/// The time in `Thread 3 took 1.25 seconds and compiled ...`.
fn thread_seconds(line: &str) -> Option<f64> {
    let (_, rest) = line.split_once("Thread ")?.1.split_once(" took ")?;
    rest.split_once(" seconds")?.0.parse().ok().filter(|seconds: &f64| seconds.is_finite())
}
