//! `eggshade rules audit`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use eggshade::Options;
use eggshade::lab::{Auditor, Coverage};
use eggshade::proof::{Doubt, MesaRule, MesaTree, Verdict};

use super::check::{VerdictRecord, tally};
use super::{Judging, each};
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
    judging: Judging,
    #[command(flatten)]
    rules: RuleFlags,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
}

/// What was found out about one of Mesa's rules.
struct Row<'a> {
    mesa: &'a MesaRule,
    /// Or why the rule language cannot say the rule.
    verdict: Result<Verdict, &'a str>,
    coverage: Option<Coverage>,
}

impl Row<'_> {
    fn is_covered(&self) -> bool {
        self.coverage.as_ref().is_some_and(Coverage::is_covered)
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
    let checker = args.judging.checker()?;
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
    let MesaRule { name, text, inexact, .. } = row.mesa;
    let (verdict, skipped) =
        (row.verdict.as_ref().ok().map(Into::into), row.verdict.as_ref().err().copied());
    console::json_line(&Record {
        name,
        rule: text,
        inexact: *inexact,
        verdict,
        skipped,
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
    let mut text = format!(
        "\nOf {} rules, Tiger Lake enables {}, and {} of those use only known opcodes ({skipped} skipped).\n",
        tree.total,
        tree.enabled,
        rows.len()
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
        text.extend(
            differences.iter().map(|(difference, count)| format!("{count:6}  {difference}\n")),
        );
    }
    let gaining = rows.iter().filter(|row| row.coverage.as_ref().is_some_and(Coverage::gains));
    text + &format!(
        "Under `--float fast`, eggshade matches or beats {}.\nThe left side is dearer than the right in {}; of those, it matches or beats {}.\n",
        share(rows.iter(), |row| row.is_covered()),
        share(rows.iter(), |row| row.coverage.as_ref().is_some_and(Coverage::gains)),
        share(gaining, |row| row.is_covered()),
    )
}

fn share<'a>(rows: impl Iterator<Item = &'a Row<'a>> + Clone, test: fn(&&Row) -> bool) -> String {
    let (part, whole) = (rows.clone().filter(test).count(), rows.count());
    format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64)
}
