//! Undoes the rewrites that gained nothing.
//!
//! The rounds take ties, so they reorder values only because something else got cheaper. Here the
//! differences between the input and the result are grouped into independent changes, and those
//! that saved no operation are put back, unless the back end then needs more cycles.

use super::difference::{Difference, UniformWork};
use crate::ir::{Program, Value};
use crate::judge::Scored;

/// How often the back end is asked. Each refusal halves the set of changes that is tried.
const MOST_TRIALS: usize = 7;

/// `best` with its idle changes undone, if it has any. `counterparts` has its value, if any, for
/// each of `input`. `score` is the back end.
pub(super) fn without_idle_changes(
    score: impl Fn(Program) -> Option<Scored>,
    uniform: UniformWork,
    input: &Program,
    best: &Scored,
    counterparts: &[Option<Value>],
) -> Option<Scored> {
    let difference = Difference::new(input, &best.program, counterparts);
    let idle = difference.changes(uniform).into_iter().filter(|change| change.saving <= 0);
    let idle: Vec<Vec<Value>> = idle.map(|change| change.anchors).collect();
    let (mut undone, mut result) = (Vec::new(), None);
    let mut pending = std::collections::VecDeque::from([&idle[..]]);
    for _ in 0..MOST_TRIALS {
        let Some(changes) = pending.pop_front().filter(|changes| !changes.is_empty()) else {
            break;
        };
        let anchors: Vec<Value> = changes.iter().flatten().chain(&undone).copied().collect();
        let trial = difference.undo(&anchors).and_then(&score);
        match trial
            .filter(|trial| (trial.score, trial.cost.cycles) <= (best.score, best.cost.cycles))
        {
            Some(trial) => (undone, result) = (anchors, Some(trial)),
            None if changes.len() > 1 => pending.extend(changes.chunks(changes.len().div_ceil(2))),
            None => {}
        }
    }
    result
}
