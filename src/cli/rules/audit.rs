//! `eggshade rules audit`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use eggshade::Options;
use eggshade::lab::{Auditor, Coverage};
use eggshade::proof::{Doubt, MesaRule, MesaTree, Verdict};

use super::check::{VerdictRecord, tally};
use super::{CheckerFlags, each};
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::options::RuleFlags;

const EXAMPLES: &str = "\
Examples:
  eggshade rules audit ~/src/mesa
  eggshade rules audit ~/src/mesa --sample --format json

Python expands the tree's nir_opt_algebraic.py. That runs the tree's code, so audit only a tree
that you would build.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The root of Mesa's source
    #[arg(value_name = "MESA_SOURCE_DIR", value_hint = clap::ValueHint::DirPath)]
    source: PathBuf,
    #[command(flatten)]
    checking: CheckerFlags,
    #[command(flatten)]
    rules: RuleFlags,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
}

/// What was found out about one of Mesa's rules.
struct Row<'a> {
    mesa: &'a MesaRule,
    /// The error says why the rule language cannot express the rule.
    verdict: Result<Verdict, &'a str>,
    coverage: Option<Coverage>,
}

impl Row<'_> {
    fn is_covered(&self) -> bool {
        self.coverage.as_ref().is_some_and(Coverage::is_covered)
    }

    fn gains(&self) -> bool {
        self.coverage.as_ref().is_some_and(Coverage::gains)
    }
}

#[derive(serde::Serialize)]
struct Record<'a> {
    name: &'a str,
    rule: &'a str,
    inexact: bool,
    #[serde(flatten)]
    verdict: Option<VerdictRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a str>,
    covered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cycles: Option<&'a Coverage>,
}

pub fn run(args: Args) -> Outcome {
    let tree = MesaTree::load(&args.source).map_err(Failure::refused)?;
    let checker = args.checking.checker()?;
    let mut options = Options::default();
    options.rules = args.rules.rules()?;
    let auditor = Auditor::new(&options);
    let rows = each(&tree.rules, |mesa| Row {
        mesa,
        verdict: mesa.rule.as_ref().map(|rule| checker.verdict(rule)).map_err(String::as_str),
        coverage: mesa.rule.as_ref().ok().and_then(|rule| auditor.coverage(rule)),
    });
    match args.format {
        Layout::Json => console::write(rows.iter().map(json_line).collect::<String>()),
        Layout::Text => {
            console::print(rows.iter().map(text_lines).collect::<String>() + &summary(&tree, &rows))
        }
    }
}

fn json_line(row: &Row) -> String {
    console::json_line(&Record {
        name: &row.mesa.name,
        rule: &row.mesa.text,
        inexact: row.mesa.inexact,
        verdict: row.verdict.as_ref().ok().map(Into::into),
        skipped: row.verdict.as_ref().err().copied(),
        covered: row.is_covered(),
        cycles: row.coverage.as_ref(),
    })
}

fn text_lines(row: &Row) -> String {
    let remark = match &row.verdict {
        Ok(Verdict::Refuted(example)) => Some(example.to_string()),
        Ok(Verdict::Tested(Doubt::NoSolver)) => None,
        Ok(Verdict::Tested(doubt)) => Some(doubt.to_string()),
        Ok(_) => None,
        Err(reason) => Some((*reason).to_owned()),
    };
    let remark = remark.map(|remark| format!("{:9}{remark}\n", "")).unwrap_or_default();
    let verdict = row.verdict.as_ref().map_or("skipped", Verdict::name);
    let coverage = match &row.coverage {
        None => "unpriced",
        Some(coverage) if !coverage.is_covered() => "missed",
        Some(coverage) if coverage.gains() => "covered",
        Some(_) => "no gain",
    };
    format!("{verdict:7}  {coverage:8}  {}  {}\n{remark}", row.mesa.name, row.mesa.text)
}

fn summary(tree: &MesaTree, rows: &[Row]) -> String {
    let skipped = rows.iter().filter(|row| row.verdict.is_err()).count();
    let (total, enabled, known) = (tree.total, tree.enabled, rows.len());
    let mut text = format!(
        "\nOf {total} rules, Tiger Lake enables {enabled}, and {known} of those use only known opcodes ({skipped} skipped).\n"
    );
    for (inexact, title) in
        [(false, "Without `~`, held to the same bits"), (true, "With `~`, held to the reals")]
    {
        let marked = rows.iter().filter(|row| row.mesa.inexact == inexact);
        let verdicts = marked.filter_map(|row| row.verdict.as_ref().ok());
        text += &format!("{title}, {}\n", tally(verdicts.clone()));
        let mut differences = BTreeMap::new();
        for verdict in verdicts {
            if let Verdict::Refuted(example) = verdict {
                *differences.entry(example.difference).or_insert(0) += 1;
            }
        }
        text.extend(differences.iter().map(|(kind, count)| format!("{count:6}  {kind}\n")));
    }
    let covered = share(rows.iter(), |row| row.is_covered());
    let gaining = share(rows.iter(), |row| row.gains());
    let both = share(rows.iter().filter(|row| row.gains()), |row| row.is_covered());
    text += &format!("Under `--float fast`, eggshade matches or beats {covered}.\n");
    text += &format!("The left side costs more than the right in {gaining}; ");
    text + &format!("of those, it matches or beats {both}.\n")
}

fn share<'a>(rows: impl Iterator<Item = &'a Row<'a>> + Clone, test: fn(&&Row) -> bool) -> String {
    let (part, whole) = (rows.clone().filter(test).count(), rows.count());
    format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64)
}
