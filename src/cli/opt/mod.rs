//! `eggshade opt`: optimizes shaders, and prints or writes the results.

mod destination;
mod render;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eggshade::{Cost, Format, Invariance, Optimized, Optimizer, Stop};

use crate::batch;
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Inputs, is_standard_stream};
use crate::options::Flags;
use destination::Destination;

const EXAMPLES: &str = "\
Examples:
  eggshade opt -e '(fadd (fmul a b) (fmul a c))'        Print the cheapest form
  eggshade opt light.sexp --target dg2 --emit asm       Print it as assembly
  eggshade opt shader.spv -o better.spv                 Rewrite a SPIR-V module
  eggshade opt shaders/ -o better/                      Mirror a folder
  eggshade opt dumps/ --format json > run.jsonl         Measure, for `eggshade report`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// What to produce [default: spirv for a module that is written with -o, else program]
    #[arg(long, value_enum, ignore_case = true)]
    emit: Option<Emit>,
    /// How to print it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
    /// Write to this file, or for a folder of inputs to this folder
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Print no summary on standard error
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    flags: Flags,
    /// What becomes of a position: keep (its bits), or isolate (optimize it alike in every shader)
    #[arg(long, value_name = "MODE", default_value_t, help_heading = "Optimization")]
    invariance: Invariance,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// The text format
    Program,
    /// Gen assembly, for iga64
    Asm,
    /// A SPIR-V module
    Spirv,
}

/// One shader, optimized.
struct Shader {
    name: String,
    time: Duration,
    before: Cost,
    after: Cost,
    regions: Vec<Optimized>,
}

/// What one input gave.
struct Product {
    /// What `-o` is for.
    content: Vec<u8>,
    extension: &'static str,
    /// For standard output, when `content` is a module.
    records: String,
    warnings: Vec<String>,
    costs: Vec<(Cost, Cost)>,
}

pub fn run(args: Args) -> Outcome {
    let mut options = args.flags.options()?;
    let inputs = args.inputs.find_outside(args.output.as_deref(), options.stage)?;
    options.invariance = args.invariance;
    let optimizer = Optimizer::new(options);
    let mut destination = Destination::new(&args, &inputs);
    let mut costs = Vec::new();
    let outcome = batch::run(
        &inputs,
        |input| optimize(input, &optimizer, &args),
        |input, product| {
            product.warnings.iter().for_each(console::warning);
            destination.take(input, &product.content, product.extension)?;
            costs.extend(product.costs);
            console::write(product.records)
        },
    );
    destination.finish()?;
    if !args.quiet && !costs.is_empty() && (costs.len() > 1 || args.output.is_some()) {
        console::note(render::summary(&costs));
    }
    outcome
}

fn optimize(input: &Input, optimizer: &Optimizer, args: &Args) -> Outcome<Product> {
    let mut start = Instant::now();
    let bytes = input.bytes()?;
    let is_written_module = args.output.is_some() && Format::of(&bytes) == Format::Spirv;
    let emit = args.emit.unwrap_or(if is_written_module { Emit::Spirv } else { Emit::Program });
    if emit == Emit::Spirv {
        return rewrite_module(input, &bytes, optimizer, args);
    }
    let mut shaders = Vec::new();
    for (name, shader) in input.shaders_of(&bytes, optimizer.machine())? {
        let done = optimizer.optimize_shader(&shader).map_err(|error| input.refuse(error))?;
        let time = std::mem::replace(&mut start, Instant::now()).elapsed();
        let (before, after, regions) = (done.before, done.after, done.regions);
        shaders.push(Shader { name, time, before, after, regions });
    }
    let as_assembly = emit == Emit::Asm;
    let text = shaders.iter().map(|shader| match args.format {
        Layout::Text => render::text(shader, optimizer, as_assembly),
        Layout::Json => render::json(shader, optimizer, as_assembly),
    });
    Ok(Product {
        content: text.collect::<Result<String, _>>().map_err(|error| input.refuse(error))?.into(),
        extension: match args.format {
            Layout::Json => "json",
            Layout::Text if as_assembly => "asm",
            Layout::Text => "sexp",
        },
        records: String::new(),
        warnings: shaders.iter().flat_map(warnings).collect(),
        costs: shaders.iter().map(|shader| (shader.before, shader.after)).collect(),
    })
}

fn rewrite_module(
    input: &Input,
    bytes: &[u8],
    optimizer: &Optimizer,
    args: &Args,
) -> Outcome<Product> {
    let start = Instant::now();
    if Format::of(bytes) != Format::Spirv {
        return Err(input.refuse("`--emit spirv` needs SPIR-V, WGSL, GLSL or HLSL as its input"));
    }
    let is_streamed = args.output.as_deref().is_none_or(is_standard_stream);
    if is_streamed && (std::io::stdout().is_terminal() || args.format == Layout::Json) {
        return Err(Failure::usage("a module is binary: write it to a file with `-o`"));
    }
    let words = eggshade::spirv_words(bytes).map_err(|error| input.refuse(error))?;
    let module = optimizer.optimize_spirv(&words).map_err(|error| input.refuse(error))?;
    let (before, after, regions) =
        (module.shader.before, module.shader.after, module.shader.regions);
    let shader =
        Shader { name: input.name().to_owned(), time: start.elapsed(), before, after, regions };
    let left_alone = module.warnings.iter().map(|warning| format!("{}: {warning}", input.name()));
    Ok(Product {
        content: module.words.into_iter().flat_map(u32::to_le_bytes).collect(),
        extension: "spv",
        records: match args.format {
            Layout::Json => {
                render::json(&shader, optimizer, false).map_err(|error| input.refuse(error))?
            }
            Layout::Text => String::new(),
        },
        warnings: left_alone.chain(warnings(&shader)).collect(),
        costs: vec![(before, after)],
    })
}

fn warnings(shader: &Shader) -> Vec<String> {
    let Shader { name, regions, .. } = shader;
    let unsound: std::collections::BTreeSet<_> =
        regions.iter().flat_map(|region| &region.statistics.unsound_rules).collect();
    let mut warnings: Vec<_> = (unsound.iter())
        .map(|rule| {
            format!("{name}: the rule `{rule}` gave a wrong result and was dropped; try `eggshade rules check` on it")
        })
        .collect();
    if regions.iter().any(|region| region.stop == Stop::TimeLimit) {
        warnings
            .push(format!("{name}: the time limit struck, so another run may give another result"));
    }
    warnings
}
