//! `eggshade rules audit`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use eggshade::lab::{Auditor, Coverage};
use eggshade::proof::{Doubt, MesaRule, MesaTree, MissingVariant, Verdict};
use eggshade::{Options, Rule};

use super::check::{VerdictRecord, missing_lines, tally};
use super::{CheckerFlags, each};
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::options::RuleFlags;

const EXAMPLES: &str = "\
Examples:
  eggshade rules audit ~/src/mesa
  eggshade rules audit ~/src/mesa --sample --format json
  eggshade rules audit ~/src/mesa --since ~/src/mesa-main     Only what a branch changes
  eggshade rules audit ~/src/mesa --missing                   With the operand orders that it lacks

Python expands the tree's nir_opt_algebraic.py. That runs the tree's code, so audit only a tree
that you would build.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The root of Mesa's source
    #[arg(value_name = "MESA_SOURCE_DIR", value_hint = clap::ValueHint::DirPath)]
    source: PathBuf,
    /// Take only the rules that this older tree lacks, whichever drivers enable them
    #[arg(long, value_name = "MESA_SOURCE_DIR", value_hint = clap::ValueHint::DirPath)]
    since: Option<PathBuf>,
    /// Also look for mirrored and negated variants that are absent, as --since always does
    #[arg(long)]
    missing: bool,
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
    weakest: Vec<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a str>,
    assumes: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    weakest: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing: Vec<&'a MissingVariant>,
}

pub fn run(args: Args) -> Outcome {
    let tree = MesaTree::load(&args.source).map_err(Failure::refused)?;
    let older = args.since.as_deref().map(MesaTree::load).transpose().map_err(Failure::refused)?;
    let changes = older.map(|older| tree.changes_since(&older));
    let audited = changes.as_ref().unwrap_or(&tree.rules);
    let checker = args.checking.checker()?;
    let mut options = Options::default();
    options.rules = args.rules.rules()?;
    let auditor = Auditor::new(&options);
    let rows = each(audited, |mesa| {
        let verdict = mesa.rule.as_ref().map(|rule| checker.verdict(rule)).map_err(String::as_str);
        let weakest = match (&mesa.rule, &verdict) {
            (Ok(rule), Ok(verdict @ Verdict::Refuted(_))) => checker.weakest_marks(rule, verdict),
            _ => Vec::new(),
        };
        let coverage = mesa.rule.as_ref().ok().and_then(|rule| auditor.coverage(rule));
        Row { mesa, verdict, coverage, weakest }
    });
    let readable = |all: &[MesaRule]| -> Vec<Rule> {
        all.iter().filter_map(|mesa| mesa.rule.clone().ok()).collect()
    };
    let missing = match args.missing || changes.is_some() {
        true => checker.missing_variants(&readable(audited), &readable(&tree.rules)),
        false => Vec::new(),
    };
    match args.format {
        Layout::Json => {
            console::write(rows.iter().map(|row| json_line(row, &missing)).collect::<String>())
        }
        Layout::Text => {
            let lines: String = rows.iter().map(text_lines).collect();
            console::print(
                lines + &missing_lines(&missing) + &summary(&tree, changes.is_some(), &rows),
            )
        }
    }
}

fn json_line(row: &Row, missing: &[MissingVariant]) -> String {
    console::json_line(&Record {
        name: &row.mesa.name,
        rule: &row.mesa.text,
        inexact: row.mesa.inexact,
        verdict: row.verdict.as_ref().ok().map(Into::into),
        skipped: row.verdict.as_ref().err().copied(),
        covered: row.is_covered(),
        cycles: row.coverage.as_ref(),
        status: row.mesa.status.as_deref(),
        assumes: row.mesa.rule.as_ref().map(Rule::assumptions).unwrap_or_default(),
        weakest: &row.weakest,
        missing: missing.iter().filter(|variant| variant.of == row.mesa.name).collect(),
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
    let status = row
        .mesa
        .status
        .iter()
        .filter(|_| remark.is_some())
        .map(|status| format!("Mesa's own test is {status}"));
    let weakest = row.weakest.iter().map(|line| format!("it holds as {line}"));
    let remarks = remark.clone().into_iter().chain(status).chain(weakest);
    let remark: String = remarks.map(|remark| format!("{:9}{remark}\n", "")).collect();
    let verdict = row.verdict.as_ref().map_or("skipped", Verdict::name);
    let coverage = match &row.coverage {
        None => "unpriced",
        Some(coverage) if !coverage.is_covered() => "missed",
        Some(coverage) if coverage.gains() => "covered",
        Some(_) => "no gain",
    };
    format!("{verdict:7}  {coverage:8}  {}  {}\n{remark}", row.mesa.name, row.mesa.text)
}

fn summary(tree: &MesaTree, only_changes: bool, rows: &[Row]) -> String {
    let name =
        tree.version.as_ref().map_or("The tree".to_owned(), |version| format!("Mesa {version}"));
    let audited = match only_changes {
        true => format!("{} are new or changed", rows.len()),
        false => format!("Tiger Lake enables {}", tree.enabled),
    };
    let read = share(rows.iter(), |row| row.verdict.is_ok());
    let mut text =
        format!("\n{name} has {} rules, of which {audited}. eggshade reads {read}.\n", tree.total);
    for (inexact, title) in
        [(false, "Without `~`, held to the same bits"), (true, "With `~`, held to the reals")]
    {
        let marked = rows.iter().filter(|row| row.mesa.inexact == inexact);
        let verdicts = marked.filter_map(|row| row.verdict.as_ref().ok());
        if verdicts.clone().next().is_none() {
            continue;
        }
        text += &format!("{title}, {}\n", tally(verdicts.clone()));
        let mut differences = BTreeMap::new();
        for verdict in verdicts {
            if let Verdict::Refuted(example) = verdict {
                *differences.entry(example.difference).or_insert(0) += 1;
            }
        }
        text.extend(differences.iter().map(|(kind, count)| format!("{count:6}  {kind}\n")));
    }
    let refuted = rows.iter().filter(|row| matches!(row.verdict, Ok(Verdict::Refuted(_))));
    if rows.iter().any(|row| row.mesa.status.is_some()) {
        let known = share(refuted, |row| row.mesa.status.is_some());
        text += &format!("Of the refuted rules, Mesa marks {known} as XFAIL or UNSUPPORTED.\n");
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
