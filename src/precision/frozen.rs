//! Chooses the values that keep the module's own instructions.

use super::links::{Sources, feeders, operations};
use super::{Protected, Reason};
use crate::formats::spirv::Entry;
use crate::ir::{Op, Operation, Program, Value};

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

/// Keeps a power away from the host if it feeds a periodic function, as in `sin(pow(t, k))`. The
/// GPU's power is off by many ulps of a result that has no bound, which can be a whole period.
pub(super) fn keep_phases(regions: &mut [Protected], sources: &Sources) {
    let programs: Vec<Program> = regions.iter().map(|own| own.program.clone()).collect();
    let waves = operations(&programs).filter(|(_, own)| own.op.is_periodic());
    let phases = waves.map(|((region, _), own)| (region, own.args()[0]));
    let passes = |_, own: &Operation, _| {
        !(own.op.is_periodic() || own.op == Op::Fsat || own.op.is_comparison())
    };
    for (region, value) in feeders(&programs, sources, phases, passes) {
        if programs[region]
            .node(value)
            .operation()
            .is_some_and(|own| matches!(own.op, Op::Fpow | Op::Fexp2))
        {
            let reason = &mut regions[region].reasons[value.index()];
            *reason = (*reason).max(Some(Reason::Phase));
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
