//! `eggshade rules check`.

use eggshade::proof::{Counterexample, Doubt, Finding, Verdict};
use eggshade::{Liberties, Rule, Size};

use super::{CheckerFlags, Selection, each};
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  eggshade rules check --only sums
  eggshade rules check mine.rules
  echo \"(('fadd', a, 0.0), a),\" | eggshade rules check -

Each rule is proved, tested only, refuted or vacuous. The last two make the exit status 1.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    checking: CheckerFlags,
    /// Also fail if a rule without a transcendental is only tested
    #[arg(long)]
    require_proof: bool,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
}

/// A verdict, as `--format json` prints it.
#[derive(Default, serde::Serialize)]
pub struct VerdictRecord<'a> {
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    up_to_bits: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<&'a Counterexample>,
}

impl<'a> From<&'a Verdict> for VerdictRecord<'a> {
    fn from(verdict: &'a Verdict) -> Self {
        let mut record = VerdictRecord { verdict: verdict.name(), ..VerdictRecord::default() };
        match verdict {
            Verdict::Proved { up_to, .. } => record.up_to_bits = up_to.map(Size::bits),
            Verdict::Tested(doubt) => record.reason = Some(doubt.to_string()),
            Verdict::Refuted(example) => record.counterexample = Some(example),
            _ => {}
        }
        record
    }
}

#[derive(serde::Serialize)]
struct Record<'a> {
    name: &'a str,
    group: &'a str,
    #[serde(flatten)]
    verdict: VerdictRecord<'a>,
    takes: Vec<&'static str>,
    needs: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inaccuracy: Option<&'a Counterexample>,
}

pub fn run(args: Args) -> Outcome {
    let (rules, outcome) = args.selection.rules(Rule::read)?;
    if rules.is_empty() {
        return outcome;
    }
    let checker = args.checking.checker()?;
    let findings = each(&rules, |rule| checker.check(rule));
    let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0).min(40);
    let lines = rules.iter().zip(&findings).map(|(rule, finding)| match args.format {
        Layout::Text => {
            let verdict = finding.verdict.name();
            let warning = finding.inaccuracy.as_ref().filter(|_| verdict != "refuted");
            let warning =
                warning.map(|own| format!("{:9}without an accuracy condition, {own}\n", ""));
            format!("{verdict:7}  {:width$}  {}\n", rule.name(), remarks(rule, finding))
                + &warning.unwrap_or_default()
        }
        Layout::Json => console::json_line(&Record {
            name: rule.name(),
            group: rule.group(),
            verdict: (&finding.verdict).into(),
            takes: rule.liberties().names(),
            needs: finding.needed.names(),
            inaccuracy: finding.inaccuracy.as_ref(),
        }),
    });
    console::write(lines.collect::<String>())?;
    if args.format == Layout::Text {
        let verdicts = findings.iter().map(|finding| &finding.verdict);
        console::print(format_args!("\n{}", tally(verdicts)))?;
    }
    let passes = |finding: &Finding| match finding.verdict {
        Verdict::Proved { .. } | Verdict::Tested(Doubt::Transcendental(_)) => true,
        Verdict::Tested(_) => !args.require_proof,
        _ => false,
    };
    match findings.iter().filter(|finding| !passes(finding)).count() {
        0 => outcome,
        failed => Err(Failure::refused(format_args!("{failed} of {} failed", count(rules.len())))),
    }
}

fn remarks(rule: &Rule, finding: &Finding) -> String {
    match &finding.verdict {
        Verdict::Proved { up_to, .. } => {
            let mut remarks = vec![promise(finding.needed)];
            remarks.extend(up_to.map(|size| format!("up to {size} bits, and sampled above")));
            let needed = finding.needed.names();
            let spare = rule.liberties().names().into_iter().filter(|name| !needed.contains(name));
            remarks.extend(spare.map(|name| format!("does not need `{name}`")));
            remarks.join("; ")
        }
        Verdict::Tested(doubt) => doubt.to_string(),
        Verdict::Refuted(example) => format!("{example}\n{:9}in {}", "", example.rewrite),
        _ => "its conditions can never hold".to_owned(),
    }
}

fn promise(liberties: Liberties) -> String {
    let (what, when) = match liberties {
        Liberties { rounding: true, .. } => ("equal over the reals", ""),
        Liberties { denormals: true, .. } => ("exact", ", unless denormals are flushed"),
        _ => ("exact", ", even if denormals are flushed"),
    };
    format!("{what}{}{when}", if liberties.signed_zero { " but for the sign of zero" } else { "" })
}

fn count(rules: usize) -> String {
    format!("{rules} rule{}", if rules == 1 { "" } else { "s" })
}

/// How many rules have each verdict, leaving out those that none has.
pub fn tally<'a>(verdicts: impl Iterator<Item = &'a Verdict>) -> String {
    let verdicts: Vec<_> = verdicts.collect();
    let partly =
        verdicts.iter().filter(|v| matches!(v, Verdict::Proved { up_to: Some(_), .. })).count();
    let counts = ["proved", "tested", "refuted", "vacuous"].into_iter().filter_map(|name| {
        match (name, verdicts.iter().filter(|verdict| verdict.name() == name).count()) {
            (_, 0) => None,
            ("proved", all) if partly > 0 => {
                Some(format!("{all} proved ({partly} not at every size)"))
            }
            ("tested", all) => Some(format!("{all} tested only")),
            (_, all) => Some(format!("{all} {name}")),
        }
    });
    format!("{}: {}", count(verdicts.len()), counts.collect::<Vec<_>>().join(", "))
}
