//! `eggshade compare`: which cost model or extractor is best?

use eggshade::lab::{CompareExperiment, Comparison};
use eggshade::{Extractor, Target};

use crate::experiment::{GrowthFlags, for_each_shader};
use crate::failure::Outcome;
use crate::input::Inputs;
use crate::options::{cost_model, name_or_file};
use crate::present::Presentation;

const EXAMPLES: &str = "\
Examples:
  eggshade compare shader.nir --html matrix.html
  eggshade compare shaders/ --models cycles,cycles@skl,mine.toml --extractors tree,local-search";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Cost models, by name or file; MODEL@TARGET puts one on another target
    /// [default: the built-in ones, and cycles on each other target]
    #[arg(long, visible_alias = "cost", value_name = "LIST", value_delimiter = ',')]
    models: Vec<String>,
    /// Of tree, greedy, local-search and exact [default: all]
    #[arg(long, visible_alias = "extractor", value_name = "LIST", value_delimiter = ',')]
    extractors: Vec<Extractor>,
    /// The work that the exact extractor may spend on one graph under one model
    #[arg(long, value_name = "N", default_value_t = CompareExperiment::EXACT_BUDGET)]
    exact_budget: u64,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    flags: GrowthFlags,
}

pub fn run(args: Args) -> Outcome {
    let (machine, options, schedule) = args.flags.settings()?;
    let inputs = args.inputs.find(options.stage)?;
    let mut experiment = CompareExperiment::new(options, schedule);
    experiment.exact_budget = args.exact_budget;
    if !args.extractors.is_empty() {
        experiment.extractors = args.extractors;
    }
    let models =
        if args.models.is_empty() { default_models(machine.target()) } else { args.models };
    for word in models.iter().map(|word| word.trim()) {
        // A file's name may have an `@` of its own.
        match word.rsplit_once('@').filter(|_| !std::path::Path::new(word).is_file()) {
            None => experiment.add_model(cost_model(word)?),
            Some((model, target)) => {
                let target = name_or_file(target, str::parse, Target::from_toml)?;
                experiment.add_model_on(cost_model(model)?, target);
            }
        }
    }

    let mut comparison = Comparison::default();
    let run = |name: &str, shader| experiment.run(name, &shader);
    let refusals = for_each_shader(&inputs, &machine, run, |found| {
        comparison.merge(found);
        Ok(())
    })?;
    args.presentation.show(&comparison, Comparison::to_csv, Comparison::to_html).and(refusals)
}

fn default_models(own: &Target) -> Vec<String> {
    let others = Target::NAMES.iter().filter(|&&name| name != own.name());
    let named = ["nodes", "instructions", "latency", "registers", "cycles"].map(String::from);
    named.into_iter().chain(others.map(|target| format!("cycles@{target}"))).collect()
}
