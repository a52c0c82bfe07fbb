//! `eggshade explain`: why a result equals its input, or whether two programs are equal.

use eggshade::lab::Explanation;
use eggshade::{Format, Optimizer, Program};

use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Inputs};
use crate::{batch, options};

const EXAMPLES: &str = "\
Examples:
  eggshade explain -e '(fadd (fmul a b) (fmul a c))'    The rules behind the result
  eggshade explain shader.nir --format json             The same for each region
  eggshade explain -e '(fmul a 2.0)' -e '(fadd a a)'    Whether two programs are equal

Exactly two programs in the text format are compared with each other. The exit status is then 1
unless they were shown to be equal.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
    #[command(flatten)]
    flags: options::Flags,
}

/// One shader, as `--format json` prints it.
#[derive(serde::Serialize)]
struct Record {
    name: String,
    regions: Vec<Explanation>,
}

pub fn run(args: Args) -> Outcome {
    let optimizer = args.flags.optimizer()?;
    let inputs = args.inputs.find(optimizer.options().stage)?;
    let is_alone = inputs.len() == 1;
    let show = |records: Vec<Record>| {
        records.iter().try_for_each(|record| print(record, args.format, is_alone))
    };
    let ([first, second], false) = (inputs.as_slice(), args.inputs.has_folder()) else {
        let work = |input: &Input| explain(&optimizer, input, &input.bytes()?);
        return batch::run(&inputs, work, |_, records| show(records));
    };
    let pair = [(first, first.bytes()?), (second, second.bytes()?)];
    if pair.iter().any(|(_, bytes)| Format::of(bytes) != Format::Text) {
        return pair.iter().try_for_each(|(input, bytes)| show(explain(&optimizer, input, bytes)?));
    }
    let [first, second] = pair.map(|(input, bytes)| {
        eggshade::decode_text(&bytes).parse::<Program>().map_err(|fault| input.refuse(fault))
    });
    let equality = optimizer.explain_equality(first?, second?)?;
    console::print(match args.format {
        Layout::Text => equality.to_string(),
        Layout::Json => console::json_line(&equality),
    })?;
    if equality.equal == Some(true) { Ok(()) } else { Err(Failure::Reported) }
}

fn explain(optimizer: &Optimizer, input: &Input, bytes: &[u8]) -> Outcome<Vec<Record>> {
    let shaders = input.shaders_of(bytes, optimizer.machine())?.into_iter();
    let record = |(name, shader)| {
        let regions = optimizer.explain(&shader).map_err(|error| input.refuse(error))?;
        Ok(Record { name, regions })
    };
    shaders.map(record).collect()
}

fn print(record: &Record, layout: Layout, is_alone: bool) -> Outcome {
    let name = &record.name;
    match (layout, record.regions.as_slice()) {
        (Layout::Json, _) => console::write(console::json_line(record)),
        (Layout::Text, []) => console::print(format_args!("== {name} has no arithmetic")),
        (Layout::Text, [only]) if is_alone => console::print(only),
        (Layout::Text, regions) => regions.iter().enumerate().try_for_each(|(number, region)| {
            console::print(format_args!("== {name}, region {number}\n{region}\n"))
        }),
    }
}
