//! Work on many inputs at once, with results in the order of the inputs.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::input::Input;

/// More threads than this only exhaust the machine.
const MAX_THREADS: usize = 256;

/// Sets the size of the thread pool, which batches and the library share.
pub fn start_threads(jobs: Option<NonZeroUsize>) -> Outcome {
    let Some(jobs) = jobs else { return Ok(()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get().min(MAX_THREADS));
    pool.build_global().map_err(|error| Failure::at("cannot start the threads", error))
}

/// Does `work` on the inputs in parallel, and hands each result to `take` as soon as all earlier
/// ones have been.
///
/// An input on which `work` fails is reported, the rest go on, and the outcome is then
/// [`Failure::Reported`]. A failure of `take` stops the batch.
pub fn run<T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input) -> Outcome<T> + Sync,
    mut take: impl FnMut(&Input, T) -> Outcome,
) -> Outcome {
    let bar = console::progress(inputs.len());
    let (sender, receiver) = mpsc::channel();
    let (work, bar) = (&work, &bar);
    rayon::in_place_scope(move |scope| {
        // `par_bridge` starts the inputs in order, so few results are buffered. Once the receiver
        // is dropped, sending fails and ends the work.
        scope.spawn(move |_| {
            let _ = inputs.iter().enumerate().par_bridge().try_for_each(|(index, input)| {
                bar.set_message(input.name().to_owned());
                let result = catch_unwind(AssertUnwindSafe(|| work(input)));
                bar.inc(1);
                let result = result.unwrap_or_else(|_| Err(input.refuse("a bug in eggshade")));
                sender.send((index, result)).ok()
            });
        });
        let (mut waiting, mut next, mut outcome) = (BTreeMap::new(), 0, Ok(()));
        for (index, result) in receiver {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&next) {
                match result {
                    Ok(done) => take(&inputs[next], done)?,
                    Err(failure @ (Failure::Usage(_) | Failure::ClosedPipe)) => {
                        return Err(failure);
                    }
                    Err(failure) => {
                        failure.report();
                        outcome = Err(Failure::Reported);
                    }
                }
                next += 1;
            }
        }
        outcome
    })
}
