//! Chooses the values that keep the module's own instructions.

use super::{Protected, Reason};
use crate::formats::spirv::Entry;
use crate::ir::{Op, Program, Value};

/// Adds the reasons that only a SPIR-V module has.
pub(super) fn freeze(regions: &mut [Protected], entry: &Entry) {
    for (index, Protected { program: region, reasons }) in regions.iter_mut().enumerate() {
        let is_intermediate = |value| entry.is_intermediate(index, value);
        let truths = truths(region);
        for (value, operation) in region.operations().rev() {
            // Mesa makes a select of this once the weight is plainly a boolean, which drops a NaN.
            let is_choice = operation.op == Op::Flrp && truths[operation.args()[2].index()];
            let reason = reasons[value.index()]
                .or(is_choice.then_some(Reason::Frozen))
                // The reader pins what both arms of an `if` have.
                .or(operation.pinned.then_some(Reason::BothArms));
            reasons[value.index()] = reason;
            // A kept instruction repeats its inner steps, and would keep the old form of their
            // operands alive beside the new one.
            for &arg in operation.args() {
                if region.node(arg).operation().is_some() && is_intermediate(arg) {
                    reasons[arg.index()] = reasons[arg.index()].or(reason);
                }
            }
        }
    }
}

/// For each value, whether its form shows that it is 0.0 or 1.0.
fn truths(program: &Program) -> Vec<bool> {
    let mut truths: Vec<bool> = Vec::with_capacity(program.len());
    for (value, node) in program.nodes() {
        let is = |value: Value, x: f64| program.constant(value).is_some_and(|k| k.float() == x);
        let is_negated_truth = |value| matches!(program.node(value).operation(), Some(o) if o.op == Op::Fneg && truths[o.args()[0].index()]);
        truths.push(match (node.operation().map(|operation| operation.op), node.args()) {
            (Some(Op::B2f16 | Op::B2f32 | Op::B2f64), _) => true,
            (Some(Op::Fmul | Op::Fmin | Op::Fmax | Op::Bcsel), &[.., a, b]) => {
                truths[a.index()] && truths[b.index()]
            }
            (Some(Op::Fadd), &[a, b]) => {
                is(a, 1.0) && is_negated_truth(b) || is(b, 1.0) && is_negated_truth(a)
            }
            _ => is(value, 0.0) || is(value, 1.0),
        });
    }
    truths
}
