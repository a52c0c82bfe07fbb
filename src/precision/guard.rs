//! The numeric guard: a candidate is run against the input, and must keep the float mode's promise.
//!
//! Proofs are about one rule at unlimited precision. The guard sees what they cannot: cancellation,
//! overflow, a value that lands on a step, and a rule that nobody has proved.

use fastrand::Rng;

use super::sample::{Style, Thresholds, draw};
use crate::ir::{Kind, Node, Op, Operation, Program, Scalar, Size, Value};
use crate::saturate::FloatMode;

/// The samples, as styles and how many of each.
const SAMPLES: [(Style, usize); 10] = [
    (Style::Between(0.25, 2.0), 10),
    (Style::Between(0.0, 1.0), 6),
    (Style::Between(-3.0, 3.0), 6),
    (Style::Round(25), 6),
    (Style::Round(100), 2),
    (Style::Equal(0.0), 1),
    (Style::Equal(1.0), 1),
    (Style::Equal(0.7), 1),
    (Style::Nans, 3),
    (Style::Edges, 16),
];

pub(crate) struct Guard<'a> {
    original: &'a Program,
    samples: Vec<Sample>,
    /// For each value of the original, whether it has to keep its bits.
    strict: Vec<bool>,
}

struct Sample {
    inputs: Vec<u64>,
    /// For each output, what is promised and of which value.
    expected: Vec<(Promise, Scalar)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Promise {
    Nothing,
    /// A finite value stays finite.
    Finite,
    /// It stays close; NaN stays NaN.
    Close,
    Bits,
}

/// What a value has been through on one sample. Each voids more promises than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Taint {
    None,
    Infinity,
    Nan,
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
        let mut guard = Guard { original, samples: Vec::new(), strict };
        let mut rng = Rng::with_seed(0x6a72d);
        let styles =
            SAMPLES.into_iter().flat_map(|(style, count)| std::iter::repeat_n(style, count));
        let thresholds = Thresholds::of(original);
        let beside = (0..thresholds.samples()).map(|turn| (Style::Between(0.25, 2.0), Some(turn)));
        for (style, turn) in styles.map(|style| (style, None)).chain(beside) {
            let inputs = original.inputs.iter().enumerate().map(|(index, input)| {
                let beside = turn.and_then(|turn| thresholds.draw(index, turn, &mut rng));
                beside.or_else(|| draw(input, style, &mut rng)).map(Scalar::bits)
            });
            if let Some(inputs) = inputs.collect() {
                let sample = guard.sample(inputs, style, mode);
                if sample.expected.iter().any(|&(promise, _)| promise != Promise::Nothing) {
                    guard.samples.push(sample);
                }
            }
        }
        guard
    }

    fn sample(&self, inputs: Vec<u64>, style: Style, mode: FloatMode) -> Sample {
        let trace = self.original.trace(&inputs);
        let taints = taints(self.original, &trace);
        let expected = self.original.outputs.iter().map(|output| {
            let value = self.original.scalar(output.value, &trace);
            let is_finite = output.kind != Kind::Float || value.float().is_finite();
            let promise = match (taints[output.value.index()], style, mode) {
                (Taint::NanBits, ..) => Promise::Nothing,
                _ if self.strict[output.value.index()] => Promise::Bits,
                (_, Style::Edges, _) | (Taint::Nan, _, FloatMode::Fast) => Promise::Nothing,
                (Taint::Nan, Style::Nans, _) => Promise::Close,
                _ if !is_finite => Promise::Nothing,
                (Taint::Infinity, _, FloatMode::Fast) => Promise::Finite,
                // With such inputs whole vectors cancel, and the direction of what is left is noise.
                (_, Style::Equal(_) | Style::Round(100), _) if style != Style::Equal(0.0) => {
                    Promise::Finite
                }
                _ => Promise::Close,
            };
            (promise, value)
        });
        Sample { expected: expected.collect(), inputs }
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
        let (before, after) = (parent.trace(inputs), candidate.trace(inputs));
        let pair = |value: Value| {
            Some((
                parent.scalar(value, &before),
                candidate.scalar(counterparts[value.index()]?, &after),
            ))
        };
        let is_astray = |value: Value| {
            let kind = parent.node(value).operation().map_or(Kind::Uint, |o| {
                if o.op.copies(1) { Kind::Float } else { o.op.result().kind }
            });
            pair(value).is_some_and(|(old, new)| !Promise::Close.is_kept(old, new, kind))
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
                    blamed[value.index()] && pair(arg).is_none_or(|(old, new)| old != new);
            }
        }
        parent.operations().map(|(value, _)| value).filter(|value| blamed[value.index()]).collect()
    }
}

impl Promise {
    fn is_kept(self, expected: Scalar, found: Scalar, kind: Kind) -> bool {
        let is_float = kind == Kind::Float && expected.size().holds_floats();
        let (old, new) = (expected.float(), found.float());
        match self {
            Promise::Nothing => true,
            _ if expected.same_as(found, if is_float { Kind::Float } else { Kind::Uint }) => true,
            Promise::Finite => !is_float || new.is_finite(),
            Promise::Close => {
                is_float
                    && (old - new).abs()
                        <= tolerance(expected.size()) * old.abs().min(new.abs()).max(SMALL)
            }
            Promise::Bits => false,
        }
    }
}

/// Below this magnitude the tolerance is absolute, since a difference loses digits in any form.
const SMALL: f64 = 0.1;

fn tolerance(size: Size) -> f64 {
    match size {
        Size::B16 => 2e-2,
        Size::B32 => 3e-4,
        _ => 1e-9,
    }
}

fn taints(program: &Program, trace: &[u64]) -> Vec<Taint> {
    let of_float = |value: Value| match program.scalar(value, trace).float() {
        x if x.is_nan() => Taint::Nan,
        x if x.is_infinite() => Taint::Infinity,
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
