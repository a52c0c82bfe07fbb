//! Very large regions are searched in windows, which keeps time linear and memory flat, and lets
//! threads share one region.
//!
//! A window is a run of the program's values. Those are in depth-first order, so a run is mostly
//! one piece of the DAG, and nothing leaves a window and comes back.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::rounds::{Outcome, Search};
use super::{Effort, Statistics, Stop};
use crate::analysis::lasting_facts;
use crate::error::Error;
use crate::hash::Set;
use crate::ir::{Cutter, Op, Patch, Program, splice};
use crate::judge::Scored;
use crate::precision::Guard;

/// The most values in a window.
const WINDOW: usize = 2000;
/// How often windows are put back as they were before the whole result is given up.
const REPAIRS: usize = 8;

impl Search<'_> {
    /// Searches a program whose operations are pinned where they must keep their bits.
    pub fn optimize(&self, input: &Scored) -> Result<Outcome, Error> {
        let (best, statistics) = (input.clone(), Statistics::default());
        match self.options.effort {
            Effort::None => Ok(Outcome { best, statistics, stop: Stop::NotRun }),
            _ if is_needed(&input.program) => search(self, input),
            _ => Ok(self.rounds(input)),
        }
    }
}

pub(super) fn is_needed(program: &Program) -> bool {
    program.len() > WINDOW
}

/// The numbers of the windows that are searched first, and of the others. An unrolled kernel has
/// many windows with the same opcodes. If one window of each kind gains nothing, the region is given up.
fn scouts(windows: &[Patch]) -> (Vec<usize>, Vec<usize>) {
    let mut seen = Set::default();
    (0..windows.len()).partition(|&number| {
        seen.insert(windows[number].program.opcodes().collect::<BTreeSet<Op>>())
    })
}

fn search(search: &Search, input: &Scored) -> Result<Outcome, Error> {
    let whole = &input.program;
    let width = whole.len().div_ceil(whole.len().div_ceil(WINDOW));
    let cutter = Cutter::new(whole, lasting_facts(whole));
    let cut = |start: usize| cutter.cut(start..whole.len().min(start + width), |_| true);
    let windows: Vec<Patch> = (0..whole.len()).step_by(width).map(cut).collect();
    let search_window = |window: &Patch| {
        let search = Search { parts: &[search.parts, &[window]].concat(), ..*search };
        let input = search.score(window.program.clone())?;
        let outcome = search.rounds(&input);
        let gains = outcome.best.score < input.score;
        Ok((outcome, gains))
    };
    let (mut statistics, mut stop) = (Statistics::default(), Stop::Saturated);
    let mut patches = windows.clone();
    let mut search_all = |numbers: Vec<usize>| {
        // An observer must see the windows one by one.
        let per_task = if search.observer.is_some() { windows.len() } else { 1 };
        let tasks = numbers.par_iter().with_min_len(per_task).with_max_len(per_task);
        let outcomes: Result<Vec<_>, Error> =
            tasks.map(|&own| search_window(&windows[own])).collect();
        let mut has_gained = false;
        for (number, (outcome, gains)) in numbers.into_iter().zip(outcomes?) {
            statistics.absorb(outcome.statistics);
            (stop, has_gained) = (stop.max(outcome.stop), has_gained || gains);
            patches[number].program = outcome.best.program;
        }
        Ok::<_, Error>(has_gained)
    };
    let (scouts, others) = scouts(&windows);
    if search_all(scouts)? || search.options.effort == Effort::Max {
        search_all(others)?;
    }
    let guard = Guard::new(whole, search.options.float);
    for _ in 0..REPAIRS {
        let (program, counterparts) = splice(whole, &patches).expect("each window kept its order");
        let breaches = guard.breaches(&program);
        if breaches.is_empty() {
            let best = Some(search.score(program)?).filter(|joined| joined.rank() < input.rank());
            return Ok(Outcome { best: best.unwrap_or_else(|| input.clone()), statistics, stop });
        }
        statistics.rejected += 1;
        let blame = |breach| guard.blame(breach, whole, &program, &counterparts);
        for window in breaches.iter().flat_map(blame).map(|value| value.index() / width) {
            patches[window].clone_from(&windows[window]);
        }
    }
    Ok(Outcome { best: input.clone(), statistics, stop })
}
