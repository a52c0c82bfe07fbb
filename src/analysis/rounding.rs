//! The account of rounding error that the gates, the guard, the rule checker, the sensitivity
//! analysis and constant folding all share.
//!
//! Inputs and constants are exact. Each operation that can round adds one unit in the last place
//! (ulp) of what it [rounds](rounded_magnitude), and passes on the errors of its operands. The sum
//! is a value's *error bound*. For `(p - eye) * k` that is two ulps of the result. For
//! `p * k - eye * k` it is an ulp of `p * k`, which may be any multiple of the result.

use smallvec::SmallVec;

use crate::ir::{Kind, MAX_OPERANDS, Node, Op, Operation, Program, Scalar, Size, Value};

/// How many times the error bound of the written program the error of a rewritten one may be. It
/// covers the few more roundings of a regrouped form, and a GPU's approximate reciprocals and roots.
pub(crate) const SLACK: f64 = 16.0;

/// The most that one rewrite may enlarge a value that is rounded. A rounding is at most half an ulp,
/// so four such values stay within [`SLACK`].
pub(crate) const MODERATE: f64 = SLACK / 2.0;

/// The magnification beyond which a rounding error shows. In singles, [`SLACK`] ulps then become a
/// quarter of an 8-bit colour step. Halves have only ten bits, and may lose five.
pub(crate) fn visible_magnification(size: Size) -> f64 {
    if size == Size::B16 { 32.0 } else { 512.0 }
}

/// A value on one set of inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// What the program computes.
    pub computed: Scalar,
    /// What it would compute in doubles.
    pub reference: f64,
    /// The error bound. It is infinite where [`SLACK`] times an operand's error could cross a step
    /// or a pole, and after an overflow.
    pub error: f64,
}

impl Estimate {
    pub fn exactly(computed: Scalar) -> Estimate {
        Estimate { computed, reference: computed.float(), error: 0.0 }
    }

    /// The result of an operation whose unsized slots have the size `n`.
    pub fn of(op: Op, n: Size, operands: &[Estimate]) -> Estimate {
        let mut bits = [0; MAX_OPERANDS];
        bits.iter_mut().zip(operands).for_each(|(bits, operand)| *bits = operand.computed.bits());
        if op.selects() {
            // With the numbers of its arms in their place, a select gives the one that it takes.
            let n = Size::B32;
            (bits[1], bits[2]) = (1, 2);
            let chosen = operands[op.eval(n, &bits) as usize];
            let is_certain = is_steady(op, n, &operands[..1], bits);
            return Estimate {
                error: if is_certain { chosen.error } else { f64::INFINITY },
                ..chosen
            };
        } else if op == Op::Mov {
            return operands[0];
        }
        let computed = Scalar::new(op.result().size_at(n), op.eval(n, &bits));
        if is_continuous(op) {
            return continuous(op, operands, computed);
        }
        let error = if is_steady(op, n, operands, bits) { 0.0 } else { f64::INFINITY };
        Estimate { error, ..Estimate::exactly(computed) }
    }

    /// Whether another form of a float may give `found`. An infinity may change its sign, as the
    /// zero that it came from may, and it may become NaN or the reverse.
    pub fn allows(&self, found: Scalar) -> bool {
        let x = found.float();
        match self.reference.is_finite() {
            _ if self.error.is_infinite() => true,
            true => (x - self.reference).abs() <= SLACK * self.error,
            false => !x.is_finite(),
        }
    }

    /// Whether no rounding has changed it, on these inputs.
    pub fn is_exact(&self) -> bool {
        self.error.is_finite() && self.computed.float() == self.reference
    }
}

/// A few estimates: the operands of one operation.
pub(crate) type Estimates = SmallVec<[Estimate; MAX_OPERANDS]>;

/// The estimate of each value. `input` gives that of an input, and `apply` that of an operation
/// from its shared size and its operands.
pub(crate) fn estimates(
    program: &Program,
    mut input: impl FnMut(usize) -> Estimate,
    mut apply: impl FnMut(Value, &Operation, Size, Estimates) -> Estimate,
) -> Vec<Estimate> {
    let mut all: Vec<Estimate> = Vec::with_capacity(program.len());
    for (value, node) in program.nodes() {
        all.push(match node {
            Node::Input(index) => input(*index),
            Node::Const(bits) => Estimate::exactly(Scalar::new(program.size(value), *bits)),
            Node::Op(operation) => {
                let operands = operation.args().iter().map(|arg| all[arg.index()]).collect();
                apply(value, operation, program.shared_size(operation), operands)
            }
        });
    }
    all
}

/// An upper bound on the spacing of floats near `x`.
pub(crate) fn ulp(size: Size, x: f64) -> f64 {
    size.epsilon() * x.abs().max(size.min_normal())
}

/// The magnitude of which an operation's own error is an ulp: that of its result, and of what a
/// driver may round on the way. So an `ffma` counts as a product and a sum.
fn rounded_magnitude(op: Op, x: &[f64], result: f64) -> f64 {
    let inner = match op {
        Op::Ffma => x[0] * x[1],
        Op::Flrp => (x[0] * (1.0 - x[2])).abs() + (x[1] * x[2]).abs(),
        Op::Fmod | Op::Frem => x[0],
        Op::Fsin | Op::Fcos => 1.0 + x[0].abs(),
        Op::Flog2 => 1.0,
        Op::Fexp2 => result * x[0],
        Op::Fpow => result * x[1] * (1.0 + libm::log2(x[0].abs()).abs()),
        _ => 0.0,
    };
    result.abs() + if inner.is_finite() { inner.abs() } else { 0.0 }
}

/// Whether it maps floats to a float without steps, other than those between periods.
fn is_continuous(op: Op) -> bool {
    op.operands().iter().chain([&op.result()]).all(|slot| slot.kind == Kind::Float)
        && !op.is_integral()
        && !matches!(op, Op::FrexpSig | Op::Fquantize2f16)
}

fn continuous(op: Op, operands: &[Estimate], computed: Scalar) -> Estimate {
    let in_doubles = |x: [f64; MAX_OPERANDS]| match op {
        Op::Fadd => x[0] + x[1],
        Op::Fmul => x[0] * x[1],
        Op::Ffma => x[0] * x[1] + x[2],
        // A conversion.
        _ if op.result().size.is_some() => x[0],
        _ => f64::from_bits(op.eval(Size::B64, &x.map(f64::to_bits))),
    };
    let x = std::array::from_fn(|slot| operands.get(slot).map_or(0.0, |own| own.reference));
    let (reference, size) = (in_doubles(x), computed.size());
    let passed_on = |(slot, operand): (usize, &Estimate)| {
        let step = SLACK * operand.error;
        let distance = |way: f64| {
            let mut moved = x;
            moved[slot] += way * step;
            match in_doubles(moved) {
                end if end == reference || (end.is_nan() && reference.is_nan()) => 0.0,
                end => (end - reference).abs().min(f64::INFINITY),
            }
        };
        if step == 0.0 || step.is_infinite() {
            return step;
        } else if reference.is_finite() && matches!(op, Op::Fadd | Op::Fmul | Op::Ffma) {
            let is_factor = op != Op::Fadd && slot < 2;
            return operand.error * if is_factor { x[1 - slot].abs() } else { 1.0 };
        }
        let moved = distance(1.0).max(distance(-1.0));
        let meets_pole = op.singular_operand() == Some(slot) && step >= x[slot].abs();
        // No periodic opcode is steeper than 1 in its first operand, except where it wraps.
        let wraps = op.is_periodic() && slot == 0 && (moved > 2.0 * step || SLACK * step > 1.0);
        if meets_pole || wraps { f64::INFINITY } else { moved / SLACK }
    };
    let mut error: f64 = operands.iter().enumerate().map(passed_on).sum();
    if matches!(op, Op::Fmul | Op::Ffma) && operands[0].error > 0.0 && operands[1].error > 0.0 {
        error += SLACK * operands[0].error * operands[1].error;
    }
    if op.may_round() && reference.is_finite() {
        // A machine may flush a result that underflows.
        let underflows = reference != 0.0 && reference.abs() < size.min_normal();
        error += size.epsilon() * rounded_magnitude(op, &x, reference);
        error += if underflows { size.min_normal() } else { 0.0 };
    }
    let inner_overflows =
        op == Op::Ffma && (size.float_max()..f64::MAX).contains(&(x[0] * x[1]).abs());
    let leaves_doubles = op == Op::Fexp2 && x[0].is_finite() && !reference.is_normal();
    if inner_overflows || leaves_doubles || reference.is_finite() != computed.float().is_finite() {
        error = f64::INFINITY;
    }
    Estimate { computed, reference, error }
}

/// Whether no operand's error can change the result of a step function or of an integer operation.
fn is_steady(op: Op, n: Size, operands: &[Estimate], bits: [u64; MAX_OPERANDS]) -> bool {
    if let [a, b] = operands
        && op.is_step()
        && a.error + b.error > 0.0
        && (a.reference - b.reference).abs() <= SLACK * (a.error + b.error)
    {
        return false;
    }
    let holds = |(slot, operand): (usize, &Estimate)| {
        let is_same = |way: f64| {
            let (mut moved, end) = (bits, operand.reference + way * SLACK * operand.error);
            moved[slot] = Scalar::from_float(operand.computed.size(), end).bits();
            op.eval(n, &moved) == op.eval(n, &bits)
        };
        let holds_at_zero = || operand.reference.abs() > SLACK * operand.error || !op.selects();
        operand.error == 0.0
            || (operand.error.is_finite() && is_same(1.0) && is_same(-1.0) && holds_at_zero())
    };
    operands.iter().enumerate().all(holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(text: &str, inputs: &[f32]) -> Estimate {
        let program: Program = text.parse().unwrap();
        let input = |index: usize| Estimate::exactly(inputs[index].into());
        let all = estimates(&program, input, |_, own, n, args| Estimate::of(own.op, n, &args));
        all[program.outputs[0].value.index()]
    }

    #[test]
    fn a_bound_sees_cancellation() {
        let ulps = |text: &str| {
            let result = estimate(text, &[1e6 + 1.0, 1e6, 0.3]);
            result.error / ulp(Size::B32, result.reference)
        };
        let inputs = "(input p f32) (input eye f32) (input k f32)";
        assert_eq!(ulps(&format!("{inputs} (fmul (fsub p eye) k)")).round(), 2.0);
        assert!(ulps(&format!("{inputs} (fsub (fmul p k) (fmul eye k))")) > 1e6);
    }

    #[test]
    fn a_step_a_pole_or_an_overflow_within_reach_leaves_no_bound() {
        for (text, near, far) in [
            ("(ffloor (fmul x 0.1))", 30.0, 35.0),
            ("(ffract (fmul x 0.1))", 30.0, 35.0),
            ("(feq (fmul x 0.1) 3.0)", 30.0, 35.0),
            ("(fcsel (ffma x 0.1 -3.0) 1.0 2.0)", 30.0, 35.0),
            ("(frcp (ffma x 0.1 -3.0))", 30.0, 35.0),
            ("(frcp (fmul x x))", 1e30, 1e10),
        ] {
            assert!(estimate(text, &[near]).error.is_infinite(), "{text}");
            assert!(estimate(text, &[far]).error.is_finite(), "{text}");
        }
    }
}
