//! `eggshade suggest`: the rules that Mesa is missing, from a corpus of its optimized NIR.

use std::num::NonZeroUsize;

use crate::console::{self, Layout};
use crate::failure::Outcome;
use crate::input::{Input, Inputs};
use crate::rules::CheckerFlags;
use crate::{batch, options};

const EXAMPLES: &str = "\
Examples:
  eggshade suggest dumps/ > missing.py         The rules that help the most shaders
  eggshade suggest dumps/ --float exact        Only those that keep every bit
  eggshade suggest dumps/ --format json        With an example of each
  eggshade rules check missing.py              Prove them again";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The most rules to give
    #[arg(long, value_name = "N", default_value = "20")]
    top: NonZeroUsize,
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Layout,
    #[command(flatten)]
    checking: CheckerFlags,
    #[command(flatten)]
    flags: options::Flags,
}

pub fn run(args: Args) -> Outcome {
    let optimizer = args.flags.optimizer()?;
    let inputs = args.inputs.find(optimizer.options().stage)?;
    let checker = args.checking.checker()?;
    let mut shaders = Vec::new();
    let read = |input: &Input| input.shaders(optimizer.machine());
    let reading = batch::run(&inputs, read, |_, named| {
        shaders.extend(named.into_iter().map(|(_, shader)| shader));
        Ok(())
    });
    if reading.is_ok() || !shaders.is_empty() {
        let suggestions = optimizer.suggest(&shaders, &checker, args.top.get());
        console::print(match args.format {
            Layout::Text => suggestions.to_string(),
            Layout::Json => console::json_line(&suggestions),
        })?;
    }
    reading
}
