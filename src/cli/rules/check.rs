//! `eggshade rules check`.

use eggshade::proof::{Counterexample, Doubt, Finding, MissingVariant, Verdict};
use eggshade::{Liberties, Rule, RuleFile, Size};

use super::{CheckerFlags, Selection, each};
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  eggshade rules check --only sums
  eggshade rules check mine.rules
  git show | eggshade rules check -
  echo \"(('fadd', a, 0.0), a),\" | eggshade rules check -

Each rule is proved, tested only, refuted or vacuous. The last two make the exit status 1, as does
a rule that cannot be read. Of a patch, the rules that it adds or changes are checked.";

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
    assumes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mesa: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    weakest: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing: Vec<&'a MissingVariant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inaccuracy: Option<&'a Counterexample>,
}

pub fn run(args: Args) -> Outcome {
    let (RuleFile { rules, context, .. }, outcome) = args.selection.rules(RuleFile::read)?;
    if rules.is_empty() {
        return outcome;
    }
    let checker = args.checking.checker()?;
    let checked = each(&rules, |rule| {
        let finding = checker.check(rule);
        (checker.weakest_marks(rule, &finding.verdict), finding)
    });
    let (weakest, findings): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
    let missing = checker.missing_variants(&rules, &context);
    let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0).min(40);
    let lines = rules.iter().zip(&findings).zip(&weakest).map(|((rule, finding), weakest)| {
        match args.format {
            Layout::Text => {
                let verdict = finding.verdict.name();
                let notes = notes(rule, finding, weakest);
                format!("{verdict:7}  {:width$}  {}\n{notes}", rule.name(), remarks(rule, finding))
            }
            Layout::Json => console::json_line(&Record {
                name: rule.name(),
                group: rule.group(),
                verdict: (&finding.verdict).into(),
                takes: rule.liberties().names(),
                needs: finding.needed.names(),
                inaccuracy: finding.inaccuracy.as_ref(),
                assumes: rule.assumptions(),
                mesa: rule.mesa_source(),
                weakest,
                missing: missing.iter().filter(|variant| variant.of == rule.name()).collect(),
            }),
        }
    });
    console::write(lines.collect::<String>())?;
    if args.format == Layout::Text {
        let verdicts = findings.iter().map(|finding| &finding.verdict);
        console::print(format_args!("{}\n{}", missing_lines(&missing), tally(verdicts)))?;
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

/// The lines under a verdict.
fn notes(rule: &Rule, finding: &Finding, weakest: &[String]) -> String {
    let mut notes = Vec::new();
    if !matches!(finding.verdict, Verdict::Refuted(_)) {
        notes.extend(rule.mesa_source());
        notes.extend(
            finding.inaccuracy.iter().map(|own| format!("without an accuracy condition, {own}")),
        );
    }
    notes.extend(weakest.iter().map(|line| format!("it holds as {line}")));
    notes.iter().map(|note| format!("{:9}{note}\n", "")).collect()
}

fn remarks(rule: &Rule, finding: &Finding) -> String {
    match &finding.verdict {
        Verdict::Proved { up_to, .. } => {
            let mut remarks = vec![promise(finding.needed) + &assumptions(rule)];
            remarks.extend(up_to.map(|size| format!("up to {size} bits, and sampled above")));
            let needed = finding.needed.names();
            let spare = rule.liberties().names().into_iter().filter(|name| !needed.contains(name));
            remarks.extend(spare.map(|name| format!("does not need `{name}`")));
            remarks.join("; ")
        }
        Verdict::Tested(doubt) => doubt.to_string() + &assumptions(rule),
        Verdict::Refuted(example) => {
            format!(
                "{example}\n{:9}in {}",
                "",
                rule.mesa_source().as_ref().unwrap_or(&example.rewrite)
            )
        }
        _ => "its conditions can never hold".to_owned(),
    }
}

fn assumptions(rule: &Rule) -> String {
    /// The conditions of a family of rules are many, and are there to read in its text.
    const LONGEST: usize = 100;
    match rule.assumptions().join(" ") {
        all if all.is_empty() => all,
        all if all.len() > LONGEST && rule.mesa_source().is_none() => {
            "; assumes its conditions".to_owned()
        }
        all => format!("; assumes {all}"),
    }
}

/// The variants, as lines to paste.
pub fn missing_lines(missing: &[MissingVariant]) -> String {
    let lines = missing.iter().map(|variant| {
        let verdict = if variant.proved { "proved" } else { "sampled, not proved" };
        format!("   # {}, {}; {verdict}\n   {}\n", variant.of, variant.change, variant.mesa)
    });
    let heading = if missing.is_empty() {
        ""
    } else {
        "\nMissing variants, which none of these rules matches:\n"
    };
    heading.to_owned() + &lines.collect::<String>()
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
