//! Whether the two sides of an instance agree on given values, as far as its liberties require.
//! Every counterexample is confirmed here by the interpreter, including those that z3 finds.

use std::borrow::Cow;
use std::fmt;

use fastrand::Rng;
use ordered_float::OrderedFloat;

use crate::ir::{Kind, Op, Scalar, Size};
use crate::rules::{Condition, Instance, Liberties, Part, Pattern, PatternNode};

/// How often a side is evaluated with perturbed roundings, to estimate its rounding error.
const PERTURBED_RUNS: usize = 48;

/// What the machine does with denormals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Keep,
    Flush,
}

impl Mode {
    pub fn evaluate(self, pattern: &Pattern, values: &[u64]) -> Scalar {
        let bits = match self {
            Mode::Keep => pattern.evaluate(values, Op::eval),
            Mode::Flush => pattern.evaluate(values, Op::eval_flushing),
        };
        Scalar::new(pattern.size(), bits)
    }
}

/// How the two sides of a rule differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Difference {
    /// In their values, where nothing else here applies.
    Value,
    /// By no more than rounding explains.
    Rounding,
    /// Where an operand or a result is NaN or infinite.
    NonFinite,
    /// In the sign of a zero.
    SignedZero,
    /// Only when denormals are flushed.
    Denormals,
    /// The right side is far less accurate than the left.
    Accuracy,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Difference::Value => "the values differ",
            Difference::Rounding => "the rounding differs",
            Difference::NonFinite => "a NaN or an infinity is treated differently",
            Difference::Accuracy => "accuracy is lost",
            Difference::SignedZero => "the sign of a zero differs",
            Difference::Denormals => "the values differ when denormals are flushed",
        })
    }
}

/// Values on which the sides of an instance differ by more than its liberties allow.
#[derive(Clone, Debug)]
pub(super) struct Violation {
    pub values: Vec<u64>,
    pub sides: [Scalar; 2],
    pub difference: Difference,
}

/// An instance, and the liberties that it is allowed.
pub(super) struct Claim<'i> {
    pub instance: &'i Instance,
    pub liberties: Liberties,
    pub float_variables: Vec<bool>,
    pub yields_float: bool,
    has_floats: bool,
}

impl<'i> Claim<'i> {
    pub fn new(instance: &'i Instance, liberties: Liberties) -> Self {
        let (float_variables, yields_float) = (instance.float_variables(), instance.yields_float());
        let has_floats = instance.has_floats();
        let liberties = Liberties { rounding: liberties.rounding && has_floats, ..liberties };
        Claim { instance, liberties, float_variables, yields_float, has_floats }
    }

    /// The denormal modes in which the sides must agree.
    pub fn modes(&self) -> &'static [Mode] {
        let flushed = self.has_floats && !self.liberties.denormals && !self.liberties.rounding;
        if flushed { &[Mode::Keep, Mode::Flush] } else { &[Mode::Keep] }
    }

    /// Whether the values meet the conditions. With denormals flushed, the analysis may have
    /// decided a condition either way.
    pub fn admits(&self, values: &[u64], mode: Mode) -> bool {
        let holds = |condition: &Condition, mode: Mode| {
            condition.holds_for(mode.evaluate(condition.subject(), values))
        };
        let either = |c| holds(c, Mode::Keep) || (mode == Mode::Flush && holds(c, mode));
        self.instance.conditions.iter().all(either)
    }

    pub fn violation(&self, values: &[u64]) -> Option<Violation> {
        self.modes().iter().filter(|&&mode| self.admits(values, mode)).find_map(|&mode| {
            let sides =
                [&self.instance.left, &self.instance.right].map(|s| mode.evaluate(s, values));
            let kind = if self.yields_float { Kind::Float } else { Kind::Uint };
            let zeros = self.yields_float && sides.iter().all(|side| side.float() == 0.0);
            if sides[0].same_as(sides[1], kind) || (zeros && self.liberties.signed_zero) {
                return None;
            }
            if self.liberties.rounding && self.rounding_explains(values) {
                return None;
            }
            let difference = match mode {
                Mode::Flush => Difference::Denormals,
                Mode::Keep if zeros => Difference::SignedZero,
                Mode::Keep if self.meets_non_finite(values, sides) => Difference::NonFinite,
                Mode::Keep if self.has_floats && self.rounding_explains(values) => {
                    Difference::Rounding
                }
                Mode::Keep => Difference::Value,
            };
            Some(Violation { values: values.to_vec(), sides, difference })
        })
    }

    fn floats<'v>(&'v self, values: &'v [u64]) -> impl Iterator<Item = f64> {
        let variables = self.instance.variables.iter().zip(values).zip(&self.float_variables);
        variables
            .filter(|&(_, &float)| float)
            .map(|((&size, &bits), _)| Scalar::new(size, bits).float())
    }

    fn meets_non_finite(&self, values: &[u64], sides: [Scalar; 2]) -> bool {
        let results = sides.into_iter().filter(|_| self.yields_float).map(Scalar::float);
        self.floats(values).chain(results).any(|x| !x.is_finite())
    }

    /// Whether the sides might agree at unlimited precision. It is true if sampling cannot tell.
    fn rounding_explains(&self, values: &[u64]) -> bool {
        let mut rng = Rng::with_seed(0);
        let mut perturbed = |pattern| Perturbed::of(pattern, values, &mut rng);
        let conditions = self.instance.conditions.iter().filter(|own| !own.is_of_accuracy());
        let subjects = conditions.map(Condition::subject);
        if subjects.map(&mut perturbed).any(|subject| subject.is_none()) {
            return true;
        }
        let (Some(left), Some(right)) =
            (perturbed(&self.instance.left), perturbed(&self.instance.right))
        else {
            return true;
        };
        if !self.yields_float {
            return !(left.is_constant() && right.is_constant());
        }
        match (left.range(), right.range()) {
            (Some((low, high)), Some((other_low, other_high))) => {
                let gap = (low - other_high).max(other_low - high);
                let zeros = [low, high, other_low, other_high] == [0.0; 4];
                let steady_zeros = zeros && left.is_constant() && right.is_constant();
                !steady_zeros && gap <= 4.0 * ((high - low) + (other_high - other_low))
            }
            (Some(_), None) => !right.is_never_finite(),
            (None, Some(_)) => !left.is_never_finite(),
            (None, None) if !(left.is_constant() && right.is_constant()) => true,
            (None, None) if left.0[0].float().is_nan() || right.0[0].float().is_nan() => {
                !self.floats(values).any(f64::is_nan)
            }
            // Opposite infinities, as from the reciprocals of opposite zeros.
            (None, None) => self.liberties.signed_zero,
        }
    }
}

/// The values that an expression takes when each rounding in it is moved by a few units in the last place.
struct Perturbed(Vec<Scalar>);

impl Perturbed {
    /// `None` if something overflows or underflows, which can move a result by any amount.
    fn of(pattern: &Pattern, values: &[u64], rng: &mut Rng) -> Option<Perturbed> {
        let mut results = Vec::with_capacity(PERTURBED_RUNS);
        let has_angles = pattern.opcodes().any(|op| op.is_periodic() && op.is_transcendental());
        let long_literal = |(index, node): (usize, &PatternNode)| match node.part {
            Part::Constant(bits) if has_angles && is_long(Scalar::new(node.size, bits)) => {
                Some((index, bits))
            }
            _ => None,
        };
        let literals: Vec<_> = pattern.nodes.iter().enumerate().filter_map(long_literal).collect();
        for run in 0..PERTURBED_RUNS {
            let (mut in_range, mut rounded) = (true, false);
            // A literal such as pi is itself rounded.
            let mut pattern = Cow::Borrowed(pattern);
            for &(index, literal) in &literals {
                let nudge = if run == 0 { 0 } else { rng.i64(-1..=1) };
                pattern.to_mut().nodes[index].part =
                    Part::Constant(literal.wrapping_add_signed(nudge));
                rounded = true;
            }
            let bits = pattern.evaluate(values, |op, n, operands| {
                let result = Scalar::new(op.result().size_at(n), op.eval(n, operands));
                match rounding(op, n, operands, result) {
                    Rounding::None => return result.bits(),
                    Rounding::Ordinary => rounded = true,
                    Rounding::OutOfRange => in_range = false,
                }
                result.bits().wrapping_add_signed(if run == 0 { 0 } else { rng.i64(-2..=2) })
                    & result.size().mask()
            });
            results.push(in_range.then_some(Scalar::new(pattern.size(), bits))?);
            if run == 0 && !rounded {
                break;
            }
        }
        Some(Perturbed(results))
    }

    fn is_constant(&self) -> bool {
        self.0.iter().all(|&result| result == self.0[0])
    }

    fn is_never_finite(&self) -> bool {
        self.0.iter().all(|result| !result.float().is_finite())
    }

    /// The least and the greatest, if all are finite.
    fn range(&self) -> Option<(f64, f64)> {
        let floats = self.0.iter().map(|result| OrderedFloat(result.float()));
        let (low, high) = (floats.clone().min()?.0, floats.max()?.0);
        // A NaN sorts last.
        (low.is_finite() && high.is_finite()).then_some((low, high))
    }
}

enum Rounding {
    None,
    Ordinary,
    OutOfRange,
}

/// A float is *short* if its low bits are zero, like 1.5, and *long* otherwise.
fn is_long(value: Scalar) -> bool {
    value.bits().trailing_zeros() < value.size().bits() / 4 + 1
}

/// Whether an operation may have rounded. A long value is assumed to be rounded, even a constant: it may be ln 2.
fn rounding(op: Op, n: Size, operands: &[u64], result: Scalar) -> Rounding {
    use Op::*;
    if !op.may_round() {
        return Rounding::None;
    }
    let floats = (op.operands().iter().zip(operands))
        .filter(|(slot, _)| slot.kind == Kind::Float)
        .map(|(slot, &bits)| Scalar::new(slot.size_at(n), bits));
    let x = result.float();
    let all_finite = floats.clone().all(|operand| operand.float().is_finite());
    let has_zero = floats.clone().any(|operand| operand.float() == 0.0);
    let extreme = |value: Scalar| {
        let (magnitude, size) = (value.float().abs(), value.size());
        value.float().is_finite()
            && magnitude != 0.0
            && !(size.min_normal() * 2.0..size.float_max() / 2.0).contains(&magnitude)
    };
    // These round more than once, or drop the high part of their operand.
    let compound = matches!(op, Flrp | Fmod | Frem);
    let any_long = floats.clone().any(is_long);
    let divides_by_zero = has_zero && matches!(op, Fdiv | Frcp | Frsq | Flog2 | Fpow | Fmod | Frem);
    let cancels = matches!(op, Fadd | Fsub | Ffract | Flog2);
    let overflows = x.is_infinite() && all_finite && !divides_by_zero;
    let tiny_operand =
        floats.clone().any(|o| o.float() != 0.0 && o.float().abs() < o.size().min_normal().sqrt());
    let underflows = x == 0.0 && (tiny_operand || (all_finite && !has_zero)) && !cancels;
    let is_unpredictable = compound
        && (any_long || floats.clone().any(|o| o.float().is_finite() && o.float().abs() > 64.0));
    // Neighbouring floats are then more than a period apart, and a few of them tell nothing.
    let skips_periods = op.is_periodic()
        && floats
            .clone()
            .any(|o| o.float().is_finite() && o.float().abs() * o.size().epsilon() > 1.0);
    if overflows
        || underflows
        || (skips_periods && op.is_transcendental())
        || extreme(result)
        || is_unpredictable
    {
        Rounding::OutOfRange
    } else if x.is_finite() && x != 0.0 && (any_long || is_long(result) || !is_exact(op, floats, x))
    {
        Rounding::Ordinary
    } else {
        Rounding::None
    }
}

/// Whether a short result of short operands is exact. A sum can absorb a small term, and a
/// transcendental can come close to a short number.
fn is_exact(op: Op, operands: impl Iterator<Item = Scalar>, result: f64) -> bool {
    let x: Vec<f64> = operands.map(Scalar::float).collect();
    let sum = |a: f64, b: f64| result - a == b && result - b == a;
    match op {
        Op::Fadd => sum(x[0], x[1]),
        Op::Fsub => sum(x[0], -x[1]),
        Op::Ffma => sum(x[0] * x[1], x[2]),
        Op::Ffract => sum(x[0], -libm::floor(x[0])),
        Op::Fmul => x[0] * x[1] == result,
        Op::Fdiv => result * x[1] == x[0],
        Op::Frcp => result * x[0] == 1.0,
        Op::Fsqrt => result * result == x[0],
        Op::Frsq => result * result * x[0] == 1.0,
        Op::B2f16 | Op::B2f32 | Op::B2f64 => true,
        _ => false,
    }
}
