//! What `saturate` and `compare` share: their flags, and summing findings over inputs.

use eggshade::lab::{Schedule, Scheduler};
use eggshade::{Effort, Error, Machine, Options, Shader};

use crate::batch;
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::options::SearchFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Growth")]
pub struct GrowthFlags {
    /// The most iterations
    #[arg(long, value_name = "N", default_value_t = Schedule::default().iterations)]
    iterations: usize,
    /// How many times its first size a graph may grow to [default: 12, unless --node-limit is given]
    #[arg(long, value_name = "N")]
    growth: Option<usize>,
    /// The most nodes that a graph may grow to
    #[arg(long, value_name = "N")]
    node_limit: Option<usize>,
    /// Which matches to apply: staged, simple, backoff, frugal, or opt for the rounds of `opt`
    #[arg(long, value_name = "NAME", default_value_t)]
    scheduler: Scheduler,
    /// The effort of `--scheduler opt`, which replaces the other limits
    #[arg(long, value_name = "LEVEL", default_value_t)]
    effort: Effort,
    /// The passes of local search
    #[arg(long, value_name = "N", default_value_t = Schedule::default().sweeps)]
    sweeps: u32,
    #[command(flatten)]
    search: SearchFlags,
}

impl GrowthFlags {
    pub fn settings(&self) -> Outcome<(Machine, Options, Schedule)> {
        let mut options = self.search.options()?;
        options.node_limit = self.node_limit.unwrap_or(options.node_limit);
        options.effort = self.effort;
        let mut schedule = Schedule::default();
        schedule.iterations = self.iterations;
        schedule.growth = self.growth.or(schedule.growth.filter(|_| self.node_limit.is_none()));
        schedule.scheduler = self.scheduler;
        schedule.sweeps = self.sweeps;
        Ok((Machine::new(options.target.clone(), options.simd), options, schedule))
    }
}

/// Runs an experiment on each shader and hands its findings to `take`, in order.
///
/// If only some inputs were refused, that is the inner error, and the caller shows the rest.
pub fn for_each_shader<T: Send>(
    inputs: &[Input],
    machine: &Machine,
    run: impl Fn(&str, Shader) -> Result<T, Error> + Sync,
    mut take: impl FnMut(T) -> Outcome,
) -> Outcome<Outcome> {
    let work = |input: &Input| -> Outcome<Vec<T>> {
        let run = |(name, shader): (String, _)| {
            run(&name, shader).map_err(|error| Failure::at(&name, error))
        };
        input.shaders(machine)?.into_iter().map(run).collect()
    };
    let mut any = false;
    let outcome = batch::run(inputs, work, |_, findings| {
        any = true;
        findings.into_iter().try_for_each(&mut take)
    });
    match outcome {
        Err(Failure::Reported) if any => Ok(outcome),
        _ => outcome.map(Ok),
    }
}
