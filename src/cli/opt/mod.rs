//! `eggshade opt`: optimizes shaders, and prints or writes the results.

mod destination;
mod host;
mod render;
mod totals;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eggshade::{
    Comparison, DriverError, DriverFailure, Error, Expected, Format, Invariance, OptimizedShader,
    Optimizer, PrecomputedBlock, Stop,
};

use crate::assumptions::{AssumptionFlags, require_module};
use crate::batch;
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Inputs, is_standard_stream};
use crate::options::{DriverFlags, Flags};
use destination::Destination;
use host::PrecomputeFlags;
use totals::Totals;

const EXAMPLES: &str = "\
Examples:
  eggshade opt -e '(fadd (fmul a b) (fmul a c))'        Print the cheapest form
  eggshade opt light.sexp --target dg2 --emit asm       Print it as assembly
  eggshade opt shader.spv -o better.spv                 Rewrite a SPIR-V module
  eggshade opt a.spv -o b.spv --driver mesa:tgl         Let Mesa choose the result
  eggshade opt a.spv -o b.spv --assume u.mode=0         Use what the engine knows
  eggshade opt a.spv -o b.spv --precompute 3.0          Move uniform work to the host, in b.h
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
    /// Print the IR after each stage of the pipeline, on standard error
    #[arg(long)]
    print_stages: bool,
    #[command(flatten)]
    flags: Flags,
    /// What becomes of a position: keep (its bits), or isolate (optimize it alike in every shader)
    #[arg(long, value_name = "MODE", default_value_t, help_heading = "Optimization")]
    invariance: Invariance,
    #[command(flatten)]
    drivers: DriverFlags,
    #[command(flatten)]
    assumptions: AssumptionFlags,
    #[command(flatten)]
    precompute: PrecomputeFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// The text format
    Program,
    /// Gen assembly, for iga64
    Asm,
    /// A SPIR-V module
    Spirv,
    /// Statements of scalar GLSL
    Glsl,
}

/// One shader, optimized.
struct Shader {
    name: String,
    time: Duration,
    result: OptimizedShader,
    /// For a module, what Mesa is expected to make of it, and what the drivers do make of it.
    expected: Option<Sides>,
    drivers: Vec<Comparison>,
    precomputed: Option<PrecomputedBlock>,
}

#[derive(Clone, Copy, serde::Serialize)]
struct Sides {
    before: Expected,
    after: Expected,
}

/// What one input gave.
struct Product {
    /// What `-o` is for.
    content: Vec<u8>,
    extension: &'static str,
    /// For standard output, when `content` is a module.
    records: String,
    warnings: Vec<String>,
    failures: Vec<DriverFailure>,
    shaders: Vec<Shader>,
}

pub fn run(args: Args) -> Outcome {
    let mut options = args.flags.options()?;
    let inputs = args.inputs.find_outside(args.output.as_deref(), options.stage)?;
    options.invariance = args.invariance;
    options.record_stages = args.print_stages;
    options.drivers = args.drivers.drivers();
    options.assumptions = args.assumptions.for_inputs(&inputs)?;
    options.precompute = args.precompute.precompute();
    let optimizer = Optimizer::new(options);
    let mut destination = Destination::new(&args, &inputs);
    let (mut totals, mut unavailable) = (Totals::default(), BTreeSet::new());
    let outcome = batch::run(
        &inputs,
        |input| optimize(input, &optimizer, &args),
        |input, product| {
            let stages = product.shaders.iter().flat_map(|shader| shader.result.stages.lines());
            stages.for_each(console::note);
            product.warnings.iter().for_each(console::warning);
            for failure in &product.failures {
                let is_local = !matches!(failure.error, DriverError::Unavailable(_));
                if is_local && product.shaders.iter().any(|shader| !shader.drivers.is_empty()) {
                    // The input has its figures, so it was a candidate that failed.
                    console::warning(format_args!(
                        "{}: a candidate was dropped: {failure}",
                        input.name()
                    ));
                } else if is_local {
                    console::warning(format_args!("{}: {failure}", input.name()));
                } else if unavailable.insert(failure.driver.clone()) {
                    console::error(format_args!("{failure}. Each input is passed on unchanged"));
                }
            }
            let block = product.shaders.iter().find_map(|shader| shader.precomputed.as_ref());
            let host = block.map(|block| (args.precompute.host, block));
            destination.take(input, &product.content, product.extension, host)?;
            product.shaders.iter().for_each(|shader| totals.add(shader));
            console::write(product.records)
        },
    );
    destination.finish()?;
    if !args.quiet && (totals.shaders > 1 || args.output.is_some()) {
        totals.lines().for_each(console::note);
    }
    if unavailable.is_empty() { outcome } else { Err(Failure::Reported) }
}

fn optimize(input: &Input, optimizer: &Optimizer, args: &Args) -> Outcome<Product> {
    let mut start = Instant::now();
    let bytes = input.bytes()?;
    let is_module = Format::of(&bytes) == Format::Spirv;
    let is_written_module = is_module && args.output.is_some();
    let emit = args.emit.unwrap_or(if is_written_module { Emit::Spirv } else { Emit::Program });
    let is_streamed = args.output.as_deref().is_none_or(is_standard_stream);
    let is_json = args.format == Layout::Json;
    require_module(input, &bytes, optimizer.options())?;
    if emit == Emit::Spirv && !is_module {
        return Err(input.refuse("`--emit spirv` needs SPIR-V, WGSL, GLSL or HLSL as its input"));
    } else if emit == Emit::Spirv && is_streamed && optimizer.options().precompute.is_some() {
        return Err(Failure::usage(
            "the host's code goes beside the module: name a file with `-o`",
        ));
    } else if emit == Emit::Spirv && is_streamed && (std::io::stdout().is_terminal() || is_json) {
        return Err(Failure::usage("a module is binary: write it to a file with `-o`"));
    }

    let refuse = |error: Error| input.refuse(error);
    let mut timed = |name, result| Shader {
        name,
        time: std::mem::replace(&mut start, Instant::now()).elapsed(),
        result,
        expected: None,
        drivers: Vec::new(),
        precomputed: None,
    };
    let (mut shaders, mut words) = (Vec::new(), Vec::new());
    let (mut warnings, mut failures) = (Vec::new(), Vec::new());
    if is_module {
        let old = eggshade::spirv_words(&bytes).map_err(|error| input.refuse(error))?;
        let module = optimizer.optimize_spirv(&old).map_err(refuse)?;
        warnings.extend(module.warnings.iter().map(|text| format!("{}: {text}", input.name())));
        let expected = Some(Sides { before: module.expected_before, after: module.expected_after });
        let shader = timed(input.name().to_owned(), module.shader);
        shaders.push(Shader {
            expected,
            drivers: module.drivers,
            precomputed: module.precomputed,
            ..shader
        });
        (words, failures) = (module.words, module.failures);
    } else {
        for (name, shader) in input.shaders_of(&bytes, optimizer.machine())? {
            shaders.push(timed(name, optimizer.optimize_shader(&shader).map_err(refuse)?));
        }
    }
    warnings.extend(shaders.iter().flat_map(search_warnings));

    let text = shaders.iter().map(|shader| match (args.format, emit) {
        (Layout::Json, _) => render::json(shader, optimizer, emit == Emit::Asm),
        (Layout::Text, Emit::Spirv) => Ok(String::new()),
        (Layout::Text, _) => render::text(shader, optimizer, emit),
    });
    let text: String = text.collect::<Result<_, _>>().map_err(refuse)?;
    let (content, extension, records) = match emit {
        Emit::Spirv => (words.into_iter().flat_map(u32::to_le_bytes).collect(), "spv", text),
        _ if is_json => (text.into(), "json", String::new()),
        Emit::Asm => (text.into(), "asm", String::new()),
        Emit::Glsl => (text.into(), "glsl", String::new()),
        Emit::Program => (text.into(), "sexp", String::new()),
    };
    Ok(Product { content, extension, records, warnings, failures, shaders })
}

fn search_warnings(shader: &Shader) -> Vec<String> {
    let (name, regions) = (&shader.name, &shader.result.regions);
    let unsound: BTreeSet<_> =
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
