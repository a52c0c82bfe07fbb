//! The numeric guard: a candidate is run against the input, and must keep the float mode's promise.
//!
//! The input is run in doubles, beside its [error bound](crate::analysis::rounding). The gates keep
//! the built-in rules within that bound, so the guard is a second line. It catches a user's rule
//! without accuracy conditions, a value that lands exactly on a step, and a fault in the gates.

use std::collections::BTreeSet;

use fastrand::Rng;
use ordered_float::OrderedFloat;

use super::sample::{Style, Thresholds, draw};
use crate::analysis::rounding::{Estimate, Estimates, SLACK, estimates, ulp};
use crate::ir::{Hazards, Kind, Node, Op, Operation, Program, Scalar, Size, Value};
use crate::saturate::FloatMode;

/// The samples, as styles and how many of each.
const SAMPLES: [(Style, usize); 15] = [
    (Style::Between(0.25, 2.0), 5),
    (Style::Between(0.0, 1.0), 4),
    (Style::Between(-3.0, 3.0), 5),
    (Style::Round(25), 6),
    (Style::Round(100), 2),
    (Style::Equal(0.0), 1),
    (Style::Equal(1.0), 1),
    (Style::Equal(0.7), 1),
    // Large, tiny and nearly equal values. The first kind is large for halves.
    (Style::Near(3e4, 1.0), 4),
    (Style::Near(1e6, 1.0), 4),
    (Style::Near(0.0, 1e-5), 4),
    (Style::Near(0.7, NEARLY), 2),
    (Style::Near(1.0, -NEARLY), 2),
    (Style::Nans, 3),
    (Style::Edges, 16),
];
/// The samples that lie beside one of the program's constants.
const BESIDE_CONSTANTS: usize = 8;
/// The relative distance of nearly equal singles, whose difference keeps only a few bits.
const NEARLY: f64 = 1e-5;

pub(crate) struct Guard<'a> {
    original: &'a Program,
    mode: FloatMode,
    samples: Vec<Sample>,
    /// For each value of the original, whether it has to keep its bits.
    strict: Vec<bool>,
}

struct Sample {
    inputs: Vec<u64>,
    /// For each output, what is promised and of which value.
    expected: Vec<(Promise, Estimate)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Promise {
    Nothing,
    /// A finite value stays finite.
    Finite,
    /// It stays within its error bound, and stays finite or not.
    Accurate,
    Bits,
}

/// What a value has been through on one sample. Each voids more promises than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Taint {
    None,
    Infinity,
    Nan,
    /// A magnitude beyond its [span](Hazards::span), where the promise of accuracy ends.
    Extreme,
    /// The bits of a computed NaN, which no mode promises.
    NanBits,
}

/// A sample on which a candidate breaks the promise, and the outputs where it does.
pub(crate) struct Breach {
    sample: usize,
    outputs: Vec<usize>,
}

impl<'a> Guard<'a> {
    pub fn new(original: &'a Program, mode: FloatMode) -> Self {
        let mut strict: Vec<bool> = Vec::with_capacity(original.len());
        for (_, node) in original.nodes() {
            let may_change =
                |o: &Operation| o.op.is_float() && !o.pinned && (!o.exact || o.op.is_comparison());
            strict.push(
                !node.operation().is_some_and(may_change)
                    && node.args().iter().all(|arg| strict[arg.index()]),
            );
        }
        let mut guard = Guard { original, mode, samples: Vec::new(), strict };
        let mut rng = Rng::with_seed(0x6a72d);
        let styles =
            SAMPLES.into_iter().flat_map(|(style, count)| std::iter::repeat_n(style, count));
        let constants = float_constants(original);
        let spread = constants.iter().step_by(constants.len().div_ceil(BESIDE_CONSTANTS).max(1));
        let styles = styles.chain(spread.map(|&k| Style::Near(k, -k * NEARLY)));
        let has_strict = original.outputs.iter().any(|output| guard.strict[output.value.index()]);
        let styles = styles.filter(|&style| style != Style::Edges || has_strict);
        let thresholds = Thresholds::of(original);
        let beside = (0..thresholds.samples()).map(|turn| (Style::Between(0.25, 2.0), Some(turn)));
        for (style, turn) in styles.map(|style| (style, None)).chain(beside) {
            let inputs = original.inputs.iter().enumerate().map(|(index, input)| {
                let beside = turn.and_then(|turn| thresholds.draw(index, turn, &mut rng));
                beside.or_else(|| draw(input, style, &mut rng)).map(Scalar::bits)
            });
            if let Some(inputs) = inputs.collect() {
                let sample = guard.sample(inputs, style);
                if sample.expected.iter().any(|&(promise, _)| promise != Promise::Nothing) {
                    guard.samples.push(sample);
                }
            }
        }
        guard
    }

    fn sample(&self, inputs: Vec<u64>, style: Style) -> Sample {
        let estimates = self.estimates(self.original, &inputs);
        let trace: Vec<u64> = estimates.iter().map(|own| own.computed.bits()).collect();
        let is_unusual = matches!(style, Style::Near(..));
        let taints = taints(self.original, &trace, is_unusual);
        let expected = self.original.outputs.iter().map(|output| {
            let estimate = estimates[output.value.index()];
            let is_finite = output.kind != Kind::Float || estimate.computed.float().is_finite();
            let promise = match (taints[output.value.index()], style, self.mode) {
                (Taint::NanBits, ..) => Promise::Nothing,
                _ if self.strict[output.value.index()] => Promise::Bits,
                (_, Style::Edges, _) | (Taint::Extreme, ..) => Promise::Nothing,
                (Taint::Nan, _, FloatMode::Fast) | (_, Style::Near(..), FloatMode::Fast) => {
                    Promise::Nothing
                }
                (Taint::Nan, Style::Nans, _) => Promise::Accurate,
                _ if !is_finite => Promise::Nothing,
                (Taint::Infinity, _, FloatMode::Fast) => Promise::Finite,
                _ => Promise::Accurate,
            };
            (promise, estimate)
        });
        Sample { expected: expected.collect(), inputs }
    }

    /// Each value of `program`, with the bound that this mode holds it to.
    fn estimates(&self, program: &Program, inputs: &[u64]) -> Vec<Estimate> {
        let input = |index: usize| Scalar::new(program.inputs[index].ty.size, inputs[index]);
        let apply = |_, operation: &Operation, n, mut operands: Estimates| {
            let op = operation.op;
            // Uniforms are often 0 or 1. What then lands exactly on a step must still do so.
            if op.is_step() && operands.iter().all(Estimate::is_exact) {
                operands.iter_mut().for_each(|operand| operand.error = 0.0);
            }
            let mut result = Estimate::of(op, n, &operands);
            if operation.pinned && operands.iter().all(|operand| operand.error == 0.0) {
                result = Estimate::exactly(result.computed);
            } else if self.mode == FloatMode::Fast
                && op.result().kind == Kind::Float
                && !op.is_step()
            {
                // This mode takes all values to be of order 1.
                result.error += result.computed.size().epsilon();
            }
            result
        };
        estimates(program, |index| Estimate::exactly(input(index)), apply)
    }

    /// The error of a form of the original, in the manner of Herbie: how many of the last bits of
    /// its float outputs are wrong, on average over the samples. `None` if no sample tells.
    pub fn bits_of_error(&self, form: &Program) -> Option<f64> {
        let (mut total, mut count) = (0.0, 0);
        for sample in &self.samples {
            let trace = form.trace(&sample.inputs);
            for (output, &(promise, expected)) in form.outputs.iter().zip(&sample.expected) {
                let (found, exact) = (form.scalar(output.value, &trace), expected.reference);
                let has_reference = exact.is_finite() && expected.error.is_finite();
                if output.kind == Kind::Float && promise == Promise::Accurate && has_reference {
                    let unit = ulp(found.size(), exact.abs().max(expected.error));
                    let bits = libm::log2(1.0 + (found.float() - exact).abs() / unit);
                    (total, count) = (total + bits.min(found.size().bits().into()), count + 1);
                }
            }
        }
        (count > 0).then(|| total / f64::from(count))
    }

    /// The first few samples on which `candidate` breaks the promise.
    pub fn breaches(&self, candidate: &Program) -> Vec<Breach> {
        const MOST: usize = 6;
        let check = |(index, sample): (usize, &Sample)| {
            let trace = candidate.trace(&sample.inputs);
            let is_broken = |&output: &usize| {
                let ((promise, expected), output) =
                    (sample.expected[output], &candidate.outputs[output]);
                !promise.is_kept(expected, candidate.scalar(output.value, &trace), output.kind)
            };
            let outputs: Vec<usize> = (0..candidate.outputs.len()).filter(is_broken).collect();
            (!outputs.is_empty()).then_some(Breach { sample: index, outputs })
        };
        self.samples.iter().enumerate().filter_map(check).take(MOST).collect()
    }

    /// The operations of `parent` whose rewriting caused a breach by `candidate`: for each broken
    /// output, those from the first value that went astray down to the values that kept their bits.
    pub fn blame(
        &self,
        breach: &Breach,
        parent: &Program,
        candidate: &Program,
        counterparts: &[Option<Value>],
    ) -> Vec<Value> {
        let inputs = &self.samples[breach.sample].inputs;
        let (before, after) = (self.estimates(parent, inputs), candidate.trace(inputs));
        let pair = |value: Value| {
            Some((before[value.index()], candidate.scalar(counterparts[value.index()]?, &after)))
        };
        let is_astray = |value: Value| {
            let kind = parent.node(value).operation().map_or(Kind::Uint, |o| {
                if o.op.copies(1) { Kind::Float } else { o.op.result().kind }
            });
            pair(value).is_some_and(|(old, new)| !Promise::Accurate.is_kept(old, new, kind))
        };
        // Whether the value or anything that it needs went astray.
        let mut spoilt: Vec<bool> = Vec::with_capacity(parent.len());
        for (value, node) in parent.nodes() {
            spoilt.push(is_astray(value) || node.args().iter().any(|arg| spoilt[arg.index()]));
        }
        let mut searched = vec![false; parent.len()];
        breach
            .outputs
            .iter()
            .for_each(|&output| searched[parent.outputs[output].value.index()] = true);
        let mut blamed = vec![false; parent.len()];
        for (value, operation) in parent.operations().rev() {
            let is_first = !operation.args().iter().any(|arg| spoilt[arg.index()]);
            blamed[value.index()] |= searched[value.index()] && is_first;
            for &arg in operation.args() {
                searched[arg.index()] |= searched[value.index()] && spoilt[arg.index()];
                blamed[arg.index()] |=
                    blamed[value.index()] && pair(arg).is_none_or(|(old, new)| old.computed != new);
            }
        }
        parent.operations().map(|(value, _)| value).filter(|value| blamed[value.index()]).collect()
    }
}

impl Promise {
    fn is_kept(self, expected: Estimate, found: Scalar, kind: Kind) -> bool {
        let Estimate { computed, reference, error } = expected;
        let is_float = kind == Kind::Float && computed.size().holds_floats();
        let rounding = ulp(computed.size(), reference) + negligible();
        match self {
            Promise::Nothing => true,
            _ if computed.same_as(found, if is_float { Kind::Float } else { Kind::Uint }) => true,
            Promise::Bits => false,
            Promise::Finite => !is_float || found.float().is_finite(),
            // Near a pole there is no bound. If the input is accurate all the same, that is by design.
            Promise::Accurate if error.is_infinite() => {
                let is_accurate = (computed.float() - reference).abs() <= SLACK * rounding;
                !(is_float && is_accurate) || found.float().is_finite()
            }
            Promise::Accurate if !is_float && error == 0.0 => false,
            Promise::Accurate => Estimate { error: error + rounding, ..expected }.allows(found),
        }
    }
}

/// A magnitude below that of any ordinary value or its square.
fn negligible() -> f64 {
    libm::exp2(-2.0 * f64::from(Hazards::ORDINARY))
}

/// The magnitudes of the constants that a float sum has, other than zero.
fn float_constants(program: &Program) -> Vec<f64> {
    let sums = program.operations().filter(|(_, operation)| operation.op.is_sum());
    let constants = sums.flat_map(|(_, sum)| sum.args()).filter_map(|&arg| program.constant(arg));
    let magnitudes: BTreeSet<_> = constants.map(|k| OrderedFloat(k.float().abs())).collect();
    magnitudes.into_iter().map(|k| k.0).filter(|k| k.is_normal()).collect()
}

/// Magnitudes count only on an `unusual` sample. On an ordinary one, even `x^100` is as intended.
fn taints(program: &Program, trace: &[u64], unusual: bool) -> Vec<Taint> {
    let is_extreme = |value: Value, x: f64| {
        let span = program.hazards(value).map_or(Hazards::ORDINARY, |own| own.span);
        let is_variable = program.constant(value).is_none() && program.size(value) != Size::B16;
        unusual && is_variable && x != 0.0 && libm::ilogb(x).unsigned_abs() > span.into()
    };
    let of_float = |value: Value| match program.scalar(value, trace).float() {
        x if x.is_nan() => Taint::Nan,
        x if x.is_infinite() => Taint::Infinity,
        x if is_extreme(value, x) => Taint::Extreme,
        _ => Taint::None,
    };
    let mut taints: Vec<Taint> = Vec::with_capacity(program.len());
    // Whether a float operation made the value, and made a NaN.
    let mut computed_nan = vec![false; program.len()];
    for (value, node) in program.nodes() {
        let mut taint = Taint::None;
        if let Node::Op(operation) = node {
            for (index, (slot, &arg)) in
                operation.op.operands().iter().zip(operation.args()).enumerate()
            {
                let is_copied = operation.op.copies(index);
                computed_nan[value.index()] |= is_copied
                    && computed_nan[arg.index()]
                    && trace[arg.index()] == trace[value.index()];
                taint = taint.max(taints[arg.index()]).max(match slot.kind {
                    Kind::Float => of_float(arg),
                    _ if computed_nan[arg.index()] && !is_copied => Taint::NanBits,
                    _ => Taint::None,
                });
                if operation.op == Op::PackHalf2x16Split && of_float(arg) == Taint::Nan {
                    taint = Taint::NanBits;
                }
            }
            if operation.op.result().kind == Kind::Float {
                taint = taint.max(of_float(value));
                computed_nan[value.index()] |= of_float(value) == Taint::Nan;
            }
        }
        taints.push(taint);
    }
    taints
}
