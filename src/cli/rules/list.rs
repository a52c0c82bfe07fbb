//! `eggshade rules list`.

use eggshade::{Rule, RuleFile, RuleSet};

use super::Selection;
use crate::console::{self, Layout};
use crate::failure::Outcome;

const EXAMPLES: &str = "\
Examples:
  eggshade rules list --only sums
  eggshade rules list --only sums --mesa     As lines for nir_opt_algebraic.py
  eggshade rules list pasted.py              Mesa's lines in the rule language";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print them in Mesa's notation
    #[arg(long, conflicts_with = "format")]
    mesa: bool,
    /// How to print the rules
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
}

#[derive(serde::Serialize)]
struct Record<'a> {
    name: &'a str,
    group: &'a str,
    takes: Vec<&'static str>,
    text: String,
}

pub fn run(args: Args) -> Outcome {
    let (RuleFile { rules, .. }, outcome) = args.selection.rules(|name, text| {
        let (mut set, mut file) = (RuleSet::empty(), RuleFile::default());
        file.skipped = set.add_readable(name, text)?;
        file.rules = set.rules().to_vec();
        Ok(file)
    })?;
    let groups = rules.chunk_by(|a, b| a.group() == b.group()).map(|group| {
        let name = group[0].group();
        let lines = |line: fn(&Rule) -> String| group.iter().map(line).collect::<String>();
        match args.format {
            Layout::Json => lines(json_line),
            Layout::Text if args.mesa => format!("# {name}\n{}\n", lines(mesa_lines)),
            Layout::Text => format!("; {name}\n{}\n", lines(|rule| format!("{rule}\n"))),
        }
    });
    console::write(groups.collect::<String>())?;
    outcome
}

fn json_line(rule: &Rule) -> String {
    let (takes, text) = (rule.liberties().names(), rule.to_string());
    console::json_line(&Record { name: rule.name(), group: rule.group(), takes, text })
}

fn mesa_lines(rule: &Rule) -> String {
    match rule.to_mesa() {
        Some(lines) => format!("# {}\n{lines}\n", rule.name()),
        None => format!("# {} cannot be written in this notation\n", rule.name()),
    }
}
