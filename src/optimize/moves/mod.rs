//! Moves: rewrites of many operations at once, which rules would reach only through dearer forms.
//!
//! `(A * B) * v` becomes `A * (B * v)` only if all its sixteen sums change together. A move proposes
//! such a form before the first round, and again after the last. The back end and the guard judge it
//! like any candidate, and the first e-graph is loaded from it.

mod bit_sum;
mod bits;
mod chains;
mod polynomial;
mod regroup;
#[cfg(test)]
mod tests;

use super::difference::{Difference, INSTRUCTION, UniformWork};
use crate::extract::Extracted;
use crate::ir::{Program, Value};
use crate::rules::Move;
use crate::saturate::FloatMode;

/// What a move proposes.
pub(crate) struct Moved {
    pub kind: Move,
    pub form: Extracted,
    /// The values of the old program that it computes in a new way.
    pub changed: Vec<Value>,
}

/// The changes of this kind that save an instruction, if there are any.
pub(super) fn propose(
    kind: Move,
    program: &Program,
    mode: FloatMode,
    uniform: UniformWork,
) -> Option<Moved> {
    let make = |is_wanted: &dyn Fn(Value) -> bool| {
        let (program, counterparts) = match kind {
            Move::Regroup => regroup::rebuild(program, mode, uniform, false, is_wanted),
            Move::Expand => regroup::rebuild(program, mode, uniform, true, is_wanted),
            Move::GatherBits => bits::rebuild(program, is_wanted),
            Move::ChainTests => chains::rebuild(program, is_wanted),
            Move::GroupInvariants | Move::ReuseOuter => None,
        }?;
        Some(Extracted { program, counterparts })
    };
    let changed = |form: &Extracted, least: i32| {
        let difference = Difference::new(program, &form.program, &form.counterparts);
        let changes =
            difference.changes(uniform).into_iter().filter(|change| change.saving >= least);
        let anchors = changes.flat_map(|change| change.anchors);
        let mut values: Vec<Value> =
            anchors.filter_map(|own| difference.origins[own.index()]).collect();
        values.sort_unstable();
        values
    };
    let worthwhile = changed(&make(&|_| true)?, INSTRUCTION);
    worthwhile.first()?;
    let form = make(&|value| worthwhile.binary_search(&value).is_ok())?;
    Some(Moved { kind, changed: changed(&form, i32::MIN), form })
}
