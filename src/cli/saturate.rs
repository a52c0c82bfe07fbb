//! `eggshade saturate`: how does the e-graph grow?

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use eggshade::Extractor;
use eggshade::lab::{ExportedGraph, Growth, SaturateExperiment};

use crate::experiment::{GrowthFlags, for_each_shader};
use crate::failure::{Failure, Outcome};
use crate::input::{Inputs, is_standard_stream};
use crate::options::cost_model;
use crate::present::{Presentation, export};

const EXAMPLES: &str = "\
Examples:
  eggshade saturate -e '(fadd (fmul a b) (fmul a c))' --dot graph.dot
  eggshade saturate shader.nir --sweep node-limit=1000,10000 --html growth.html
  eggshade saturate shaders/ --leave-out-groups";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Try several values of iterations, growth, node-limit, scheduler, effort, sweeps, seed,
    /// float, cost, extractor, target or simd. If repeated, all combinations are tried
    #[arg(long, value_name = "OPTION=A,B,...")]
    sweep: Vec<String>,
    /// Also run without each group of rules in turn
    #[arg(long)]
    leave_out_groups: bool,
    /// The model that finds the best cost
    #[arg(long, value_name = "NAME|FILE", default_value = "cycles")]
    cost: String,
    /// The extractor that finds it: tree, greedy, local-search or exact
    #[arg(long, value_name = "NAME", default_value_t)]
    extractor: Extractor,
    /// Write the first setting's final graph for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Write it as egraph-serialize JSON, for extraction-gym and the e-graph visualizer. With a
    /// folder, such as `graphs/`, each region gets a file
    #[arg(long, value_name = "FILE|FOLDER")]
    egraph_json: Option<PathBuf>,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    flags: GrowthFlags,
}

pub fn run(args: Args) -> Outcome {
    let (machine, mut options, schedule) = args.flags.settings()?;
    let inputs = args.inputs.find(options.stage)?;
    options.cost = cost_model(&args.cost)?;
    options.extractor = args.extractor;
    let experiment = args.vary(SaturateExperiment::new(options, schedule))?;

    let is_folder = |path: &&PathBuf| {
        path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
    };
    let folder = args.egraph_json.as_ref().filter(is_folder);
    let json_file = args.egraph_json.as_ref().filter(|_| folder.is_none());
    let graph_paths = || args.dot.iter().chain(json_file);
    let mut stems = HashSet::new();
    let (mut growth, mut graph) = (Growth::default(), ExportedGraph::default());
    let run =
        |name: &str, shader| Ok((experiment.run_named(name, &shader)?, name.to_owned(), shader));
    let refusals = for_each_shader(&inputs, &machine, run, |(found, name, shader)| {
        growth.merge(found);
        if let Some(folder) = folder {
            let stem = unused_stem(&name, &mut stems);
            for (region, own) in experiment.export_regions(&shader)?.iter().enumerate() {
                export(&folder.join(format!("{stem}-{region}.json")), "json", &own.to_json())?;
            }
        }
        if graph_paths().next().is_some() {
            experiment.export(&shader, &mut graph)?;
        }
        Ok(())
    })?;
    if let Some(path) = &args.dot {
        export(path, "dot", &graph.to_dot())?;
    }
    if let Some(path) = json_file {
        export(path, "json", &graph.to_json())?;
    }
    if graph_paths().any(|path| is_standard_stream(path)) {
        args.presentation.write_page(&growth, Growth::to_html)?;
    } else {
        args.presentation.show(&growth, Growth::to_csv, Growth::to_html)?;
    }
    refusals
}

/// The shader's file name, with a number if an earlier shader had that name.
fn unused_stem(shader: &str, used: &mut HashSet<String>) -> String {
    let name = Path::new(shader).file_name().unwrap_or_default().to_string_lossy();
    let stems =
        (1..).map(|count| if count == 1 { name.to_string() } else { format!("{name}.{count}") });
    stems
        .into_iter()
        .find(|stem| used.insert(stem.clone()))
        .expect("there is always another number")
}

impl Args {
    fn vary(&self, mut experiment: SaturateExperiment) -> Outcome<SaturateExperiment> {
        for sweep in &self.sweep {
            let wrong =
                || Failure::usage(format!("`--sweep {sweep}` has no values; write `seed=1,2,3`"));
            let (option, values) = sweep.split_once('=').ok_or_else(wrong)?;
            let values: Vec<&str> = values.split(',').map(str::trim).collect();
            experiment = match option.trim() {
                "cost" => experiment.sweep_models(
                    &values.into_iter().map(cost_model).collect::<Outcome<Vec<_>>>()?,
                ),
                option => experiment.sweep(option, &values)?,
            };
        }
        Ok(if self.leave_out_groups { experiment.leave_out_each_group() } else { experiment })
    }
}
