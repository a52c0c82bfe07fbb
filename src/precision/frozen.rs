//! Chooses the values that keep the module's own instructions.

use super::flow::analyze;
use super::{Protected, Reason};
use crate::analysis::lasting_facts;
use crate::formats::spirv::Entry;
use crate::ir::{Node, Op, Program, Shader, Value};
use crate::saturate::FloatMode;

/// The change of a coordinate from one pixel to the next.
const USUAL_DERIVATIVES: (f64, f64) = (1.0 / 1024.0, 1.0 / 256.0);

/// A divisor that is kept above a constant smaller than this is guarded against zero.
const GUARD_OF_A_DIVISOR: f64 = 1.0 / 512.0;

/// Adds the reasons that only a SPIR-V module has.
pub(super) fn freeze(regions: &mut [Protected], entry: &Entry, mode: FloatMode) {
    let extreme = Some(at_extremes(entry)).filter(|extreme| *extreme != entry.shader);
    let extreme = extreme.map(|extreme| analyze(&extreme, mode, None));
    for (index, Protected { program: region, reasons }) in regions.iter_mut().enumerate() {
        let is_intermediate = |value| entry.is_intermediate(index, value);
        let (truths, quotients) = (truths(region), clamped_quotients(region, is_intermediate));
        for (value, operation) in region.operations().rev() {
            // Mesa makes a select of this once the weight is plainly a boolean, which drops a NaN.
            let is_choice = operation.op == Op::Flrp && truths[operation.args()[2].index()];
            let reason = reasons[value.index()]
                .or(extreme
                    .as_ref()
                    .and_then(|all| all[index].reasons[value.index()].and(Some(Reason::Sensitive))))
                .or((is_choice || quotients[value.index()]).then_some(Reason::Frozen))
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

/// The shader with its small divisors small, since sensitivity is otherwise judged on values near 1.
/// The reciprocal of a derivative often scales a hash to the pixel, and a guard is there to be met.
fn at_extremes(entry: &Entry) -> Shader {
    let mut shader = entry.shader.clone();
    let derivatives = entry.derivatives();
    // A derivative is the difference of nearly equal values, so their rounding shows in it.
    for link in entry.shader.links.iter().filter(|link| derivatives.contains(&link.to)) {
        shader.regions[link.from.region].outputs[link.from.index].precise = true;
    }
    for port in derivatives {
        let facts = &mut shader.regions[port.region].inputs[port.index].facts;
        (facts.low, facts.high) = USUAL_DERIVATIVES;
    }
    for region in &mut shader.regions {
        let guarded_input = |divisor: Value| {
            let guard = region.node(divisor).operation().filter(|own| own.op == Op::Fmax)?;
            let floor = guard.args().iter().find_map(|&arg| region.constant(arg))?.float();
            guard.args().iter().find_map(|&arg| match *region.node(arg) {
                Node::Input(index) if floor > 0.0 && floor < GUARD_OF_A_DIVISOR => Some(index),
                _ => None,
            })
        };
        let reciprocals = region.operations().filter(|(_, own)| own.op == Op::Frcp);
        let inputs: Vec<usize> =
            reciprocals.filter_map(|(_, own)| guarded_input(own.args()[0])).collect();
        for index in inputs {
            let facts = &mut region.inputs[index].facts;
            (facts.low, facts.high) = (-1.0, 0.0);
        }
    }
    shader
}

/// For each value, whether it is a quotient that is clamped at once, that clamp, or the rest of their
/// instruction. `smoothstep` between equal edges divides by zero and means the infinity, which
/// factoring would make a NaN.
fn clamped_quotients(region: &Program, is_intermediate: impl Fn(Value) -> bool) -> Vec<bool> {
    let made_by = |value: Value, op: Op| region.node(value).operation().filter(|own| own.op == op);
    let facts = lasting_facts(region);
    let may_be_infinite =
        |&factor: &Value| made_by(factor, Op::Frcp).is_some() && !facts[factor.index()].is_finite();
    let mut found = vec![false; region.len()];
    for (value, clamp) in region.operations().filter(|(_, own)| own.op == Op::Fsat) {
        let quotient = clamp.args()[0];
        if made_by(quotient, Op::Fmul)
            .is_some_and(|product| product.args().iter().any(may_be_infinite))
        {
            (found[value.index()], found[quotient.index()]) = (true, true);
        }
    }
    for (value, operation) in region.operations() {
        found[value.index()] |=
            operation.args().iter().any(|&arg| found[arg.index()] && is_intermediate(arg));
    }
    found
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
