//! `eggshade explain`: why a result equals its input, or whether two programs are equal.

use std::path::PathBuf;

use eggshade::lab::{Digest, Explanation, UsefulFacts};
use eggshade::{Format, Optimizer, Program, RuleSet};

use crate::assumptions::{AssumptionFlags, require_module};
use crate::console::{self, Layout};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Inputs, is_standard_stream};
use crate::present::export;
use crate::{batch, options};

const EXAMPLES: &str = "\
Examples:
  eggshade explain -e '(fadd (fmul a b) (fmul a c))'    The rules behind the result
  eggshade explain shader.nir --format json             The same for each region
  eggshade explain shader.nir --region 3 --html why.html
  eggshade explain -e '(fmul a 2.0)' -e '(fadd a a)'    Whether two programs are equal

Exactly two programs in the text format are compared with each other. The exit status is then 1
unless they were shown to be equal.";

/// A region of so many instructions is read at a glance, and needs no summary.
const SHORT: u64 = 24;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Only the region of this number, counted from 0
    #[arg(long, value_name = "N")]
    region: Option<usize>,
    /// Also write a self-contained page, with the code before and after
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
    #[command(flatten)]
    flags: options::Flags,
    #[command(flatten)]
    assumptions: AssumptionFlags,
}

/// One shader, and the regions that are asked for with their numbers.
struct Record {
    name: String,
    regions: Vec<(usize, Explanation)>,
    /// For a whole module, what is worth assuming.
    facts: Option<Vec<UsefulFacts>>,
}

pub fn run(args: Args) -> Outcome {
    let mut options = args.flags.options()?;
    let inputs = args.inputs.find(options.stage)?;
    options.assumptions = args.assumptions.for_inputs(&inputs)?;
    let optimizer = Optimizer::new(options);
    let is_alone = inputs.len() == 1;
    let rules = &optimizer.options().rules;
    let mut for_page = Vec::new();
    let mut show = |records: Vec<Record>| {
        if !args.html.as_deref().is_some_and(is_standard_stream) {
            records.iter().try_for_each(|record| print(record, rules, args.format, is_alone))?;
        }
        for_page.extend(records.into_iter().filter(|_| args.html.is_some()));
        Ok(())
    };
    let work = |input: &Input, bytes: &[u8]| explain(&optimizer, input, bytes, args.region);
    let outcome = match (inputs.as_slice(), args.inputs.has_folder()) {
        ([first, second], false) => {
            let pair = [(first, first.bytes()?), (second, second.bytes()?)];
            if pair.iter().all(|(_, bytes)| Format::of(bytes) == Format::Text) {
                require_module(first, &pair[0].1, optimizer.options())?;
                return compare(&optimizer, pair, &args);
            }
            pair.iter().try_for_each(|(input, bytes)| show(work(input, bytes)?))
        }
        _ => batch::run(&inputs, |input| work(input, &input.bytes()?), |_, records| show(records)),
    };
    if let Some(path) = args.html.as_ref().filter(|_| !for_page.is_empty()) {
        let digests: Vec<_> = for_page
            .iter()
            .map(|record| Digest::new(&record.name, &record.regions, rules))
            .collect();
        export(path, "html", &Digest::to_html(&digests))?;
    }
    outcome
}

fn compare(optimizer: &Optimizer, pair: [(&Input, Vec<u8>); 2], args: &Args) -> Outcome {
    if args.html.is_some() || args.region.is_some() {
        return Err(Failure::usage(
            "two programs are compared with each other, which has no page and no regions",
        ));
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

fn explain(
    optimizer: &Optimizer,
    input: &Input,
    bytes: &[u8],
    only: Option<usize>,
) -> Outcome<Vec<Record>> {
    require_module(input, bytes, optimizer.options())?;
    let is_whole_module = only.is_none() && Format::of(bytes) == Format::Spirv;
    let words = eggshade::spirv_words(bytes).ok().filter(|_| is_whole_module);
    let shaders = input.shaders_of(bytes, optimizer.machine())?.into_iter();
    let record = |(name, shader)| {
        let all = optimizer.explain(&shader).map_err(|error| input.refuse(error))?;
        if let Some(number) = only.filter(|&number| number >= all.len()) {
            return Err(Failure::at(
                name,
                format!("there is no region {number}: it has {}, counted from 0", all.len()),
            ));
        }
        let regions = all
            .into_iter()
            .enumerate()
            .filter(|(number, _)| only.is_none_or(|only| only == *number));
        let facts = words.as_ref().map(|words| optimizer.useful_facts(words)).transpose();
        Ok(Record {
            name,
            regions: regions.collect(),
            facts: facts.map_err(|error| input.refuse(error))?,
        })
    };
    shaders.map(record).collect()
}

fn print(record: &Record, rules: &RuleSet, layout: Layout, is_alone: bool) -> Outcome {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        name: &'a str,
        regions: Vec<&'a Explanation>,
        #[serde(skip_serializing_if = "Option::is_none")]
        facts: Option<&'a [UsefulFacts]>,
    }
    let name = &record.name;
    match (layout, record.regions.as_slice()) {
        (Layout::Json, regions) => console::write(console::json_line(&Line {
            name,
            regions: regions.iter().map(|(_, own)| own).collect(),
            facts: record.facts.as_deref(),
        })),
        (Layout::Text, []) => console::print(format_args!("== {name} has no arithmetic")),
        (Layout::Text, [(_, only)]) if is_alone && only.before.instructions <= SHORT => {
            console::print(only)
        }
        (Layout::Text, regions) => {
            if regions.len() > 1 || regions[0].1.before.instructions > SHORT {
                console::print(format_args!("{}\n", Digest::new(name, regions, rules)))?;
            }
            regions.iter().try_for_each(|(number, region)| {
                console::print(format_args!("== {name}, region {number}\n{region}\n"))
            })
        }
    }?;
    match record.facts.as_deref() {
        Some(all @ [_, ..]) if layout == Layout::Text => {
            console::print(format_args!("== {name}: facts that would pay, if they are true"))?;
            all.iter().try_for_each(|facts| {
                let plural = if facts.instructions == 1 { "" } else { "s" };
                console::print(format_args!(
                    "  {facts}  # saves {} instruction{plural}",
                    facts.instructions
                ))
            })
        }
        _ => Ok(()),
    }
}
