//! What would some rules do in Mesa, and what do they do in an e-graph?

use std::fmt;
use std::sync::Mutex;

use serde::Serialize;
use serde_json::json;

use crate::cost::Cost;
use crate::error::Error;
use crate::ir::{Program, Shader};
use crate::optimize::{Observer, Optimizer, Options, Round, Search};
use crate::report::{Cell, Document, Report, ReportOptions, Results, Table};
use crate::rules::{OrderedRules, Rule, RuleSet};
use crate::saturate::Saturation;

/// Rules that still match after so many passes, or that make a region so many times larger, would
/// keep Mesa's optimization loop running for ever.
const MAX_PASSES: usize = 16;
const MAX_GROWTH: usize = 64;

/// Applies the rules of its options twice: as Mesa would, and by saturation.
///
/// Mesa applies the first rule that matches, whether or not that pays, so it can hurt a shader.
/// Saturation keeps both forms and chooses afterwards.
///
/// ```
/// use eggshade::lab::TryExperiment;
/// use eggshade::{Options, Program, RuleSet};
///
/// let mut options = Options::default();
/// options.rules = RuleSet::empty();
/// options.rules.add("mine.py", "(('ineg', ('ineg', a)), a),")?;
/// let program: Program = "(ixor (ineg (ineg x)) y)".parse()?;
/// let trial = TryExperiment::new(options).run("example", &program.into())?;
/// assert_eq!(trial.rules[0].applied, 1);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Debug)]
pub struct TryExperiment {
    ordered: OrderedRules,
    saturating: Optimizer,
    /// The optimizer gains a little without any rule, which is not the rules' credit.
    baseline: Optimizer,
}

/// What a [`TryExperiment`] found, over all its shaders.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trial {
    /// Each rule, in the order of its set.
    pub rules: Vec<RuleTrial>,
    /// The shaders in which the rules never stopped matching.
    pub endless: Vec<String>,
    /// For ordered rewriting and for saturation, a line for each shader as `opt --format json` has it.
    results: [String; 2],
}

/// How often one rule matched.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleTrial {
    /// The rule.
    pub name: String,
    /// How it is written.
    pub text: String,
    /// How often Mesa would apply it.
    pub applied: u64,
    /// The shaders in which Mesa would apply it.
    pub shaders: u64,
    /// Its matches in saturation. A match counts again in each iteration.
    pub matches: u64,
    /// Its predicates on users and on shape that were taken to be true.
    pub untested: Vec<String>,
}

/// A [`Trial`] as two of shader-db's reports. It prints as they do, and serializes as
/// `eggshade rules try --format json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrialReport {
    /// The inputs, against what Mesa would make of them.
    pub ordered: Report,
    /// Saturation without any rule, against saturation with these.
    pub saturation: Report,
    rules: Vec<RuleTrial>,
    endless: Vec<String>,
}

/// Counts the matches of each rule.
struct Counter(Mutex<Vec<u64>>);

impl Observer for Counter {
    fn load<'a>(&self, search: &Search<'a>, program: &'a Program) -> Saturation<'a> {
        search.load(program)
    }

    fn round(&self, _: &Search, round: Round) {
        let mut sums = self.0.lock().expect("no observer panics");
        sums.iter_mut().zip(round.graph.counts()).for_each(|(sum, count)| *sum += count.matches);
    }
}

impl TryExperiment {
    /// An experiment on all the rules of the options, in their order.
    pub fn new(options: Options) -> TryExperiment {
        let rules = options.rules.rules().iter().map(Rule::for_ordered_rewriting);
        TryExperiment {
            ordered: OrderedRules::like_mesa(rules.collect()),
            baseline: Optimizer::new(Options { rules: RuleSet::empty(), ..options.clone() }),
            saturating: Optimizer::new(options),
        }
    }

    /// Tries the rules on one shader. `name` is what the reports call it.
    pub fn run(&self, name: &str, shader: &Shader) -> Result<Trial, Error> {
        let rules = self.saturating.options().rules.rules();
        let (mut applied, mut is_endless) = (vec![0; rules.len()], false);
        let (mut costs, mut changes) = ([Vec::new(), Vec::new()], Vec::new());
        for region in shader.regions() {
            // Constant folding is no credit to the rules either.
            let before = OrderedRules::like_mesa(Vec::new()).run(region.clone());
            let (after, has_settled) = self.rewrite(&before, &mut applied);
            is_endless |= !has_settled;
            for (costs, program) in costs.iter_mut().zip([&before, &after]) {
                costs.push(self.saturating.machine().compile(program)?.cost());
            }
            if after != before {
                changes.push(json!({"before": before.to_string(), "after": after.to_string()}));
            }
        }
        let [before, after] = costs.each_ref().map(|costs| figures(costs));
        let ordered = json!({"name": name, "before": before, "after": after, "regions": changes});

        let counter = Counter(Mutex::new(vec![0; rules.len()]));
        let with = self.saturating.run(shader, Some(&counter))?.shader.after;
        let matches = counter.0.into_inner().expect("no observer panics");
        let without = match matches.iter().any(|&count| count > 0) {
            true => self.baseline.optimize_shader(shader)?.after,
            false => with,
        };
        let saturated =
            json!({"name": name, "before": figures(&[without]), "after": figures(&[with])});

        let count = |(index, rule): (usize, &Rule)| RuleTrial {
            name: rule.name().to_owned(),
            text: rule.mesa_source().unwrap_or_else(|| rule.to_string()),
            applied: applied[index],
            shaders: u64::from(applied[index] > 0),
            matches: matches[index],
            untested: rule.untested_predicates().into_iter().map(str::to_owned).collect(),
        };
        Ok(Trial {
            rules: rules.iter().enumerate().map(count).collect(),
            endless: is_endless.then(|| name.to_owned()).into_iter().collect(),
            results: [ordered, saturated].map(|line| format!("{line}\n")),
        })
    }

    /// The region once no rule matches, and whether it came to that.
    fn rewrite(&self, region: &Program, applied: &mut [u64]) -> (Program, bool) {
        let mut program = region.clone();
        for _ in 0..MAX_PASSES {
            match self.ordered.observed_pass(&program, |rule| applied[rule] += 1) {
                None => return (program, true),
                Some(next) if next.len() > MAX_GROWTH * region.len() => break,
                Some(next) => program = next,
            }
        }
        (program, false)
    }
}

fn figures(costs: &[Cost]) -> serde_json::Value {
    let sum = |figure: fn(&Cost) -> u64| costs.iter().map(figure).sum::<u64>();
    json!({"instructions": sum(|cost| cost.instructions), "cycles": sum(|cost| cost.cycles)})
}

impl Trial {
    /// Adds what the same experiment found in another shader.
    pub fn merge(&mut self, other: Trial) {
        for (ours, theirs) in self.rules.iter_mut().zip(&other.rules) {
            ours.applied += theirs.applied;
            ours.shaders += theirs.shaders;
            ours.matches += theirs.matches;
        }
        if self.rules.is_empty() {
            self.rules = other.rules;
        }
        self.endless.extend(other.endless);
        self.results.iter_mut().zip(&other.results).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// Both reports. It fails if two shaders with different figures have one name.
    pub fn report(&self, options: &ReportOptions) -> Result<TrialReport, Error> {
        let report = |lines: &str, options: &ReportOptions| -> Result<Report, Error> {
            Ok(Report::new(&Results::parse_before(lines)?, &Results::parse(lines)?, options)?)
        };
        let summary = ReportOptions { summary_only: true, ..options.clone() };
        Ok(TrialReport {
            ordered: report(&self.results[0], options)?,
            saturation: report(&self.results[1], &summary)?,
            rules: self.rules.clone(),
            endless: self.endless.clone(),
        })
    }
}

impl fmt::Display for TrialReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (title, report) in
            [("As Mesa would apply them", &self.ordered), ("By saturation", &self.saturation)]
        {
            // No shader is lost or gained here, and no time is taken.
            let text = report.to_string();
            writeln!(
                f,
                "== {title}\n\n{}\n",
                text.split("LOST:").next().unwrap_or_default().trim()
            )?;
        }
        let mut document = Document::new("eggshade rules try");
        document.heading("Matches");
        let mut table = Table::new(["rule", "applied", "shaders", "in saturation", "definition"]);
        for rule in &self.rules {
            let counts = [rule.applied, rule.shaders, rule.matches].map(Cell::number);
            table.push(
                [Cell::text(&rule.name)].into_iter().chain(counts).chain([Cell::code(&rule.text)]),
            );
        }
        document.table(table);
        for rule in self.rules.iter().filter(|rule| !rule.untested.is_empty()) {
            document.paragraph(format!(
                "In {}, `{}` was taken to be true.",
                rule.name,
                rule.untested.join("`, `")
            ));
        }
        if let [first, ..] = &self.endless[..] {
            let count = self.endless.len();
            document.paragraph(format!("Mesa would not finish: the rules never stop matching in {count} shader(s), such as {first}."));
        }
        document.fmt(f)
    }
}
