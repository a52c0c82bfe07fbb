//! `eggshade compare`: which cost model or extractor is best?

use std::path::Path;

use eggshade::lab::{CompareExperiment, Comparison, GraphComparison, GraphError};
use eggshade::{Extractor, Format, Machine, Target};

use crate::batch;
use crate::experiment::GrowthFlags;
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Inputs};
use crate::options::{cost_model, name_or_file};
use crate::present::Presentation;

const EXAMPLES: &str = "\
Examples:
  eggshade compare shader.nir --html matrix.html
  eggshade compare shaders/ --models cycles,cycles@skl,mine.toml --extractors tree,local-search
  eggshade compare graph.json --format json     An egraph-serialize file, under its own costs";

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
    let inputs = args.inputs.find_with_graphs(options.stage)?;
    let mut experiment = CompareExperiment::new(options, schedule);
    experiment.exact_budget = args.exact_budget;
    if !args.extractors.is_empty() {
        experiment.extractors = args.extractors;
    }
    let models =
        if args.models.is_empty() { default_models(machine.target()) } else { args.models };
    for word in models.iter().map(|word| word.trim()) {
        // A file's name may have an `@` of its own.
        match word.rsplit_once('@').filter(|_| !Path::new(word).is_file()) {
            None => experiment.add_model(cost_model(word)?),
            Some((model, target)) => {
                let target = name_or_file(target, str::parse, Target::from_toml)?;
                experiment.add_model_on(cost_model(model)?, target);
            }
        }
    }

    let (mut comparison, mut graphs) = (None::<Comparison>, Vec::new());
    let outcome = batch::run(
        &inputs,
        |input| compare(&experiment, &machine, input),
        |_, findings| {
            match findings {
                Findings::Graph(graph) => graphs.push(graph),
                Findings::Shaders(all) => {
                    all.into_iter().for_each(|own| comparison.get_or_insert_default().merge(own))
                }
            }
            Ok(())
        },
    );
    if !graphs.is_empty() {
        args.presentation.show_each(&graphs, GraphComparison::to_csv)?;
    }
    if let Some(comparison) = comparison {
        args.presentation.show(&comparison, Comparison::to_csv, Comparison::to_html)?;
    }
    outcome
}

enum Findings {
    Graph(GraphComparison),
    Shaders(Vec<Comparison>),
}

fn compare(experiment: &CompareExperiment, machine: &Machine, input: &Input) -> Outcome<Findings> {
    let bytes = input.bytes()?;
    let text = eggshade::decode_text(&bytes);
    let is_named_json =
        input.path().and_then(Path::extension).is_some_and(|own| own.eq_ignore_ascii_case("json"));
    if is_named_json || Format::of(&bytes) == Format::Text && text.trim_start().starts_with('{') {
        let graph = text.parse().map_err(|error: GraphError| input.refuse(error))?;
        return Ok(Findings::Graph(experiment.run_graph(input.name(), &graph)));
    }
    let run = |(name, shader): (String, _)| {
        experiment.run(&name, &shader).map_err(|error| Failure::at(&name, error))
    };
    input
        .shaders_of(&bytes, machine)?
        .into_iter()
        .map(run)
        .collect::<Outcome<_>>()
        .map(Findings::Shaders)
}

fn default_models(own: &Target) -> Vec<String> {
    let others = Target::NAMES.iter().filter(|&&name| name != own.name());
    let named = ["nodes", "instructions", "latency", "registers", "cycles"].map(String::from);
    named.into_iter().chain(others.map(|target| format!("cycles@{target}"))).collect()
}
