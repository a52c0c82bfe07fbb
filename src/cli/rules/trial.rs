//! `eggshade rules try`.

use std::path::PathBuf;

use eggshade::lab::{Trial, TrialReport, TryExperiment};
use eggshade::report::ReportOptions;
use eggshade::{Machine, RuleSet};

use crate::experiment::for_each_shader;
use crate::failure::{Failure, Outcome};
use crate::input::{Inputs, name_of};
use crate::options::{SearchFlags, add_rules};
use crate::present::Presentation;

const EXAMPLES: &str = "\
Examples:
  eggshade rules try mine.py dumps/             What Mesa would gain and lose
  eggshade rules try 0001-nir.patch dumps/ -s   The same for a patch, without a line per shader

The inputs should be Mesa's optimized NIR. The built-in rules play no part.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("rule_files", |arg| arg.hide(true)), mut_arg("no_builtin_rules", |arg| arg.hide(true)))]
pub struct Args {
    /// Rules in Mesa's notation or in the rule language, or a patch
    #[arg(value_name = "RULES")]
    file: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    /// Leave out the line for each shader
    #[arg(short, long)]
    summary_only: bool,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    flags: SearchFlags,
}

pub fn run(args: Args) -> Outcome {
    let mut rules = RuleSet::empty();
    add_rules(&mut rules, &args.file)?;
    let options = args.flags.options_from(rules)?;
    if options.rules.rules().is_empty() {
        return Err(Failure::at(name_of(&args.file), "there is no rule to try"));
    }
    let inputs = args.inputs.find(options.stage)?;
    let machine = Machine::new(options.target.clone(), options.simd);
    let (experiment, mut trial) = (TryExperiment::new(options), Trial::default());
    let run = |name: &str, shader| experiment.run(name, &shader);
    let refusals = for_each_shader(&inputs, &machine, run, |found| {
        trial.merge(found);
        Ok(())
    })?;
    let mut layout = ReportOptions::default();
    layout.summary_only = args.summary_only;
    let to_csv = |report: &TrialReport| report.ordered.to_csv();
    let to_html = |report: &TrialReport| report.ordered.to_html();
    args.presentation.show(&trial.report(&layout)?, to_csv, to_html).and(refusals)
}
