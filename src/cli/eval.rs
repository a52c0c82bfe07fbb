//! `eggshade eval`: runs a program in the bit-exact interpreter.

use std::path::Path;

use eggshade::{Machine, Program, Scalar, Type, UnknownName};

use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::Input;

const EXAMPLES: &str = "\
Examples:
  eggshade eval -e '(ffma a b 1.0)' a=2 b=0.5
  eggshade eval -e '(fmin a b)' a=nan b=0x80000000
  eggshade eval light.sexp n=0.5 l=-1 --format json";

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
    #[arg(long, value_enum, default_value_t)]
    format: Layout,
}

pub fn run(args: Args) -> Outcome {
    let (input, bindings) = match (&args.expr, args.words.as_slice()) {
        (Some(text), bindings) => (Input::expression(text), bindings),
        (None, [file, bindings @ ..]) => (Input::file(Path::new(file)), bindings),
        (None, []) => return Err(Failure::usage("no program: name a file, `-`, or use `-e EXPR`")),
    };
    let program = choose_region(&input, args.region)?;
    let values = bind(&program.inputs().collect::<Vec<_>>(), bindings)?;
    let results = program.evaluate(&values).map_err(Failure::refused)?;
    print_outputs(program.outputs().zip(results), args.format)
}

fn choose_region(input: &Input, number: Option<usize>) -> Outcome<Program> {
    let shaders = input.shaders(&Machine::default())?;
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
