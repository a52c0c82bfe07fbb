//! `eggshade report`: did a change help?

mod modules;

use std::path::{Path, PathBuf};

use eggshade::report::{Report, ReportOptions, Results};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::input::{is_standard_stream, name_of, read_text};
use crate::options::DriverFlags;
use crate::present::Presentation;

const EXAMPLES: &str = "\
Examples:
  eggshade opt shaders/ --format json | eggshade report -     What one run gained
  eggshade report old.jsonl new.jsonl --html report.html      Two runs
  eggshade report before.txt after.txt -s -m inst,cycles      Two shader-db logs
  eggshade report shaders/ better/ --driver mesa:tgl --check  Fail if a module got worse";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The output of `opt --format json`, or a shader-db log; `-` is standard input. Or a module,
    /// or a folder of modules
    before: PathBuf,
    /// The same after the change [default: BEFORE's own results against its inputs]
    after: Option<PathBuf>,
    /// The metrics to report [default: all]
    #[arg(short, long, visible_alias = "measurements", value_name = "LIST", value_delimiter = ',')]
    metrics: Vec<String>,
    /// Leave out the line for each shader
    #[arg(short, long)]
    summary_only: bool,
    /// Leave out the metrics that did not change
    #[arg(short, long)]
    changes_only: bool,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    drivers: DriverFlags,
    /// Fail if a module is worse for a driver, or is missing after the change
    #[arg(long, requires = "drivers")]
    check: bool,
}

pub fn run(args: Args) -> Outcome {
    let drivers = args.drivers.drivers();
    let ([before, after], outcome) = match &args.after {
        Some(after) if !drivers.is_empty() || modules::is_named(&args.before) => {
            modules::compare([&args.before, after], &drivers, args.check)?
        }
        None if !drivers.is_empty() || modules::is_named(&args.before) => {
            return Err(Failure::usage("name two modules, or two folders of them"));
        }
        _ => (read_sides(&args.before, args.after.as_deref())?.into(), Ok(())),
    };
    for (results, path) in [(&before, Some(&args.before)), (&after, args.after.as_ref())] {
        if let Some(path) = path.filter(|_| results.is_empty()) {
            console::warning(format_args!("{} has no results", name_of(path)));
        }
    }
    let mut options = ReportOptions::default();
    options.metrics = args.metrics;
    options.summary_only = args.summary_only;
    options.changes_only = args.changes_only;
    let report = Report::new(&before, &after, &options)?;
    if let (0, [lost, ..], [gained, ..]) = (report.shared, &*report.lost, &*report.gained) {
        console::warning(format_args!(
            "shaders pair up by name, and none is on both sides: one has {lost:?}, the other {gained:?}"
        ));
    }
    let shown = args.presentation.show(&report, Report::to_csv, Report::to_html);
    outcome.and(shown)
}

fn read_sides(first: &Path, second: Option<&Path>) -> Outcome<(Results, Results)> {
    if is_standard_stream(first) && second.is_some_and(is_standard_stream) {
        return Err(Failure::usage("`-` is given twice; give it once for one run's own gain"));
    }
    let text = read_text(first)?;
    let in_first = |error| Failure::at(name_of(first), error);
    let results = Results::parse(&text).map_err(in_first)?;
    let Some(second) = second else {
        return Ok((Results::parse_before(&text).map_err(in_first)?, results));
    };
    let after = Results::parse(&read_text(second)?);
    Ok((results, after.map_err(|error| Failure::at(name_of(second), error))?))
}
