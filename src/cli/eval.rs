//! `eggshade eval`: runs a program in the bit-exact interpreter, or Gen code in the simulator.

use std::collections::BTreeMap;
use std::path::Path;

use eggshade::{
    Assembly, Diagnostic, Machine, Program, Scalar, Stage, Type, UnknownName, decode_text,
};

use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, SourceFlags};
use crate::options::MachineFlags;

const EXAMPLES: &str = "\
Examples:
  eggshade eval -e '(ffma a b 1.0)' a=2 b=0.5
  eggshade eval -e '(fmin a b)' a=nan b=0x80000000
  eggshade eval light.sexp n=0.5 l=-1 --format json
  eggshade eval -e '(udiv a b)' a=100 b=7 --simulate --target dg2
  eggshade eval --assembly light.asm n=0.5 l=-1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "eggshade eval [OPTIONS] <FILE | -e EXPR> [NAME=VALUE]...")]
pub struct Args {
    /// The file (`-` for standard input) unless -e is given, then a literal for each input
    #[arg(value_name = "FILE | NAME=VALUE", value_hint = clap::ValueHint::FilePath)]
    words: Vec<String>,
    /// A program in the text format
    #[arg(short, long, allow_hyphen_values = true)]
    expr: Option<String>,
    /// Which region of a shader to run, from 0
    #[arg(long, value_name = "N")]
    region: Option<usize>,
    /// How to print the outputs
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
    /// Compile the program as it stands, then validate and simulate its Gen code
    #[arg(long)]
    simulate: bool,
    /// The input is Gen code, as `opt --emit asm` writes it: validate and simulate it
    #[arg(long, conflicts_with_all = ["simulate", "region"])]
    assembly: bool,
    /// The stage of GLSL or HLSL whose name does not tell it
    #[arg(long)]
    stage: Option<Stage>,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

pub fn run(args: Args) -> Outcome {
    let (input, bindings) = match (&args.expr, args.words.as_slice()) {
        (Some(text), bindings) => (Input::expression(text), bindings),
        (None, [file, bindings @ ..]) => (Input::file(Path::new(file)), bindings),
        (None, []) => return Err(Failure::usage("no program: name a file, `-`, or use `-e EXPR`")),
    };
    let input = input.compiled_with(args.source.options(args.stage));
    let machine = args.machine.machine()?;
    if args.assembly {
        let code = Assembly::parse(&decode_text(&input.bytes()?), &machine)
            .map_err(|fault| input.refuse(fault))?;
        let values = bind(&code.inputs().collect::<Vec<_>>(), bindings)?;
        let results = simulate(&code, values).map_err(|fault| input.refuse(fault))?;
        return print_outputs(code.outputs().zip(results), args.format);
    }
    let program = choose_region(&input, args.region, &machine)?;
    let values = bind(&program.inputs().collect::<Vec<_>>(), bindings)?;
    // This also refuses values that break the facts, on which the code may rely.
    let mut results = program.evaluate(&values).map_err(Failure::refused)?;
    if args.simulate {
        let code = Assembly::compile(&program, &machine).map_err(|fault| input.refuse(fault))?;
        let values = reordered(program.inputs(), values, code.inputs());
        let outputs = simulate(&code, values).map_err(|fault| input.refuse(fault))?;
        results = reordered(code.outputs(), outputs, program.outputs());
    }
    print_outputs(program.outputs().zip(results), args.format)
}

/// The outputs of one lane.
fn simulate(code: &Assembly, inputs: Vec<Scalar>) -> Result<Vec<Scalar>, Diagnostic> {
    code.validate()?;
    Ok(code.simulate(&[inputs])?.concat())
}

/// `values`, which are in the order of the names in `given`, in the order of those in `wanted`.
fn reordered<'a>(
    given: impl Iterator<Item = (&'a str, Type)>,
    values: Vec<Scalar>,
    wanted: impl Iterator<Item = (&'a str, Type)>,
) -> Vec<Scalar> {
    let by_name: BTreeMap<&str, Scalar> = given.map(|(name, _)| name).zip(values).collect();
    wanted.map(|(name, _)| by_name[name]).collect()
}

fn choose_region(input: &Input, number: Option<usize>, machine: &Machine) -> Outcome<Program> {
    let shaders = input.shaders(machine)?;
    let regions: Vec<_> = shaders.iter().flat_map(|(_, shader)| shader.regions()).collect();
    match (number.or((regions.len() == 1).then_some(0)), regions.len()) {
        (_, 0) => Err(input.refuse("it has no arithmetic")),
        (Some(number), count) if number < count => Ok(regions[number].clone()),
        (_, count) => Err(Failure::usage(format_args!(
            "{}: choose a region with `--region`, from 0 to {}",
            input.name(),
            count - 1
        ))),
    }
}

/// A value for each input, from words of the form `NAME=VALUE`.
fn bind(inputs: &[(&str, Type)], bindings: &[String]) -> Outcome<Vec<Scalar>> {
    let mut values = vec![None; inputs.len()];
    for binding in bindings {
        let (name, literal) = binding.rsplit_once('=').ok_or_else(|| {
            Failure::usage(format_args!("expected NAME=VALUE, found `{binding}`"))
        })?;
        let names = || inputs.iter().map(|&(name, _)| name);
        let index = names().position(|known| known == name);
        let index = index.ok_or_else(|| UnknownName::new("input", name, names()))?;
        let ty = inputs[index].1;
        let value = Scalar::parse(literal, ty).map_err(|fault| {
            Failure::usage(format_args!("`{name}` is {ty}: {}", fault.message()))
        })?;
        if values[index].replace(value).is_some() {
            return Err(Failure::usage(format_args!("`{name}` is given twice")));
        }
    }
    let unbound = inputs.iter().zip(&values).filter(|(_, value)| value.is_none());
    let missing: Vec<_> = unbound.map(|((name, ty), _)| format!("`{name}` ({ty})")).collect();
    values.into_iter().collect::<Option<_>>().ok_or_else(|| {
        Failure::usage(format_args!("no value for {}; add NAME=VALUE", missing.join(", ")))
    })
}

/// One output of the program, as `--format json` prints it.
#[derive(serde::Serialize)]
struct Record<'a> {
    name: &'a str,
    r#type: String,
    value: String,
    bits: String,
}

fn print_outputs<'a>(
    outputs: impl Iterator<Item = ((&'a str, Type), Scalar)>,
    layout: Layout,
) -> Outcome {
    let lines = outputs.map(|((name, ty), result)| {
        let digits = ty.size.bits().div_ceil(4) as usize;
        let bits = format!("0x{:0digits$x}", result.bits());
        let value = result.to_literal(ty.kind);
        match layout {
            Layout::Text => format!("{name} = {value} ; {ty} {bits}\n"),
            Layout::Json => {
                console::json_line(&Record { name, r#type: ty.to_string(), value, bits })
            }
        }
    });
    console::write(lines.collect::<String>())
}
