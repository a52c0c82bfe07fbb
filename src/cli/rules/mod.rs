//! `eggshade rules`: lists rules, checks them, tries them, and audits Mesa's.

mod audit;
mod check;
mod list;
mod trial;

use std::path::PathBuf;

use eggshade::proof::Checker;
use eggshade::{Rule, RuleError, RuleFile, RuleSet, UnknownName};
use rayon::prelude::*;

use crate::failure::{Failure, Outcome};
use crate::{console, input};

const EXAMPLES: &str = "\
Examples:
  eggshade rules list --only sums
  eggshade rules check
  eggshade rules check mine.rules
  eggshade rules check 0001-nir.patch
  eggshade rules try mine.py dumps/
  eggshade rules audit ~/src/mesa";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print rules, with the liberties that the optimizer grants them
    List(list::Args),
    /// Prove rules with z3, or find counterexamples
    Check(check::Args),
    /// Apply rules as Mesa would, and print shader-db's report
    Try(Box<trial::Args>),
    /// Check the rules of a Mesa source tree, and show which of them eggshade covers. This runs that tree's Python code
    Audit(audit::Args),
}

pub fn run(args: Args) -> Outcome {
    match args.command {
        Command::List(args) => list::run(args),
        Command::Check(args) => check::run(args),
        Command::Try(args) => trial::run(*args),
        Command::Audit(args) => audit::run(args),
    }
}

/// Which rules a subcommand is about.
#[derive(clap::Args)]
struct Selection {
    /// Files in the rule language or in Mesa's notation, patches, or `-` [default: the built-in rules]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only these rules or groups
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
}

impl Selection {
    /// The rules of all files, and `Failure::Reported` if a file was refused or a rule was skipped.
    /// `read` takes a name and a text.
    fn rules(
        &self,
        read: impl Fn(&str, &str) -> Result<RuleFile, RuleError>,
    ) -> Outcome<(RuleFile, Outcome)> {
        let (mut all, mut outcome) = (RuleFile::default(), Ok(()));
        if self.files.is_empty() {
            all.rules = RuleSet::builtin().rules().to_vec();
        }
        for path in &self.files {
            let (name, text) = (input::name_of(path), input::read_text(path));
            match text.and_then(|text| read(&name, &text).map_err(Failure::refused)) {
                Ok(file) if file.rules.is_empty() => {
                    console::warning(format_args!("{name} has no rules"))
                }
                Ok(file) => {
                    for fault in &file.skipped {
                        console::error(format_args!("{name}: skipped the rule at {fault}"));
                        outcome = Err(Failure::Reported);
                    }
                    all.rules.extend(file.rules);
                    all.context.extend(file.context);
                }
                Err(failure) => {
                    failure.report();
                    outcome = Err(Failure::Reported);
                }
            }
        }
        let rules = &all.rules;
        let known = || rules.iter().flat_map(|rule| [rule.name(), rule.group()]);
        let unknown = self.only.iter().find(|name| !known().any(|known| known == *name));
        if let (Some(name), Ok(())) = (unknown, &outcome) {
            return Err(UnknownName::new("rule or group", name, known()).into());
        }
        let chosen =
            |rule: &Rule| self.only.iter().any(|name| name == rule.name() || name == rule.group());
        all.context.extend(all.rules.extract_if(.., |rule| !self.only.is_empty() && !chosen(rule)));
        Ok((all, outcome))
    }
}

/// How rules are checked.
#[derive(clap::Args)]
pub struct CheckerFlags {
    /// The z3 program [default: z3, if it is on the path]
    #[arg(long, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandName)]
    z3: Option<PathBuf>,
    /// Only test by sampling, which is quick
    #[arg(long, conflicts_with = "z3")]
    sample: bool,
}

impl CheckerFlags {
    pub fn checker(&self) -> Outcome<Checker> {
        match &self.z3 {
            Some(program) => {
                Checker::with_z3(program).map_err(|error| Failure::at(program.display(), error))
            }
            None if self.sample => Ok(Checker::sampling()),
            None => Ok(Checker::with_z3("z3").unwrap_or_else(|error| {
                console::warning(format_args!("{error}; rules are only tested by sampling"));
                Checker::sampling()
            })),
        }
    }
}

/// Works on each item in parallel, under a progress bar.
fn each<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let bar = console::progress(items.len());
    items.par_iter().with_max_len(1).map(&work).inspect(|_| bar.inc(1)).collect()
}
