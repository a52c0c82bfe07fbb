//! The `eggshade` command: a file per subcommand, each thin over the library.

mod assumptions;
mod batch;
mod compare;
mod console;
mod eval;
mod experiment;
mod explain;
mod failure;
mod input;
mod opt;
mod options;
mod output;
mod present;
mod report;
mod rules;
mod saturate;
mod suggest;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::Outcome;

const EXAMPLES: &str = "\
Examples:
  eggshade opt -e '(fadd (fmul a b) (fmul a c))'    Optimize an expression
  eggshade opt shader.spv -o better.spv             Optimize a SPIR-V module
  eggshade opt dumps/ --format json > run.jsonl     Measure a folder of shaders
  eggshade eval -e '(ffma a b 1.0)' a=2 b=0.5       Run a program

`eggshade COMMAND --help` has more. The exit status is 1 if an input was refused or a check
failed, and 2 for a usage error.";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of threads, which never changes a result [default: one per core]
    #[arg(short, long, global = true, value_name = "N", display_order = 900)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize shaders or expressions
    Opt(opt::Args),
    /// Run a program on given inputs
    Eval(eval::Args),
    /// Watch the e-graph grow, iteration by iteration and rule by rule
    Saturate(saturate::Args),
    /// Compare cost models and extractors
    Compare(compare::Args),
    /// Show why a result equals its input, or whether two programs are equal
    Explain(explain::Args),
    /// Find the rules that Mesa is missing, from its optimized NIR
    Suggest(suggest::Args),
    /// Say which shaders a change helped and hurt, as shader-db does
    Report(report::Args),
    /// List rules, prove them, or audit Mesa's
    Rules(rules::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(eggshade completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(cli: Cli) -> Outcome {
    batch::start_threads(cli.jobs)?;
    match cli.command {
        Command::Opt(args) => opt::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Saturate(args) => saturate::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Suggest(args) => suggest::run(args),
        Command::Report(args) => report::run(args),
        Command::Rules(args) => rules::run(args),
        Command::Completions { shell } => {
            // The generator panics if its writer fails, so it writes to a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "eggshade", &mut script);
            console::write(&script)
        }
    }
}
