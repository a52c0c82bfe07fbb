//! Whether a rule that changes rounding stays accurate wherever its conditions hold.
//!
//! The left side is evaluated with its [error bound](crate::analysis::rounding) on values of every
//! magnitude, many of them nearly equal or opposite. The right side must stay within that bound.

use fastrand::Rng;

use super::claim::{Claim, Difference, Mode, Violation};
use crate::analysis::hazards::{is_unrounded, may_cancel};
use crate::analysis::rounding::{Estimate, Estimates, MODERATE};
use crate::ir::{Facts, Scalar};
use crate::rules::{Condition, Instance, Part, Pattern, Property};

const DRAWS: usize = 20_000;

pub(super) fn violation(claim: &Claim) -> Option<Violation> {
    let (instance, mut rng) = (claim.instance, Rng::with_seed(1));
    (0..DRAWS).find_map(|_| {
        let mut variables = draw(claim, &mut rng);
        let values: Vec<u64> = variables.iter().map(|own| own.computed.bits()).collect();
        let holds = |condition| holds(condition, instance, &mut variables, &mut rng);
        if !claim.admits(&values, Mode::Keep) || !instance.conditions.iter().all(holds) {
            return None;
        }
        let [left, right] =
            [&instance.left, &instance.right].map(|side| estimates(side, &variables));
        // The promise ends where the written form leaves the range, and the optimizer never folds
        // constants that leave it.
        let folded =
            right.iter().zip(folds(instance)).filter_map(|(own, folds)| folds.then_some(own));
        if !left.iter().chain(folded).all(is_in_range) {
            return None;
        }
        let (expected, found) = (left[left.len() - 1], right[right.len() - 1].computed);
        let is_kept = match claim.yields_float {
            _ if expected.error.is_infinite()
                || expected.reference.is_nan() && claim.yields_float =>
            {
                true
            }
            // What follows may bring an infinity back to a finite value, but not a NaN.
            true => expected.allows(found) && !found.float().is_nan(),
            false => expected.computed == found,
        };
        let sides = [expected.computed, found];
        (!is_kept).then_some(Violation { values, sides, difference: Difference::Accuracy })
    })
}

/// For each node of the right side, whether it becomes a constant.
fn folds(instance: &Instance) -> Vec<bool> {
    let mut folds: Vec<bool> = Vec::new();
    for node in &instance.right.nodes {
        folds.push(match &node.part {
            &Part::Variable(variable) => instance.constness(variable) == Some(true),
            Part::Constant(_) => true,
            Part::Operation { operands, .. } => operands.iter().all(|&operand| folds[operand]),
        });
    }
    folds
}

fn is_in_range(estimate: &Estimate) -> bool {
    let (magnitude, size) = (estimate.reference.abs(), estimate.computed.size());
    let is_special = magnitude == 0.0 || !magnitude.is_finite();
    // Rounding may carry a value across either end of the range.
    is_special || (2.0 * size.min_normal()..size.float_max() / 2.0).contains(&magnitude)
}

fn draw(claim: &Claim, rng: &mut Rng) -> Vec<Estimate> {
    let mut variables: Vec<Estimate> = Vec::new();
    for (&size, &is_float) in claim.instance.variables.iter().zip(&claim.float_variables) {
        if !is_float {
            variables.push(Estimate::exactly(Scalar::new(size, rng.u64(..) >> rng.u32(..64))));
            continue;
        }
        let (least, most) = (libm::log2(size.min_normal()), libm::log2(size.float_max()));
        let other = rng.choice(&variables).map(|own| own.reference).filter(|x| !x.is_nan());
        let nearly = |x: f64, rng: &mut Rng| x * (1.0 + f64::from(rng.i8(-4..=4)) * size.epsilon());
        let magnitude = match rng.u8(..16) {
            0..4 => libm::exp2(least + rng.f64() * (most - least)),
            4..7 => nearly(other.unwrap_or(1.0), rng),
            7 => nearly(1.0, rng),
            8 => [0.0, f64::INFINITY][usize::from(rng.bool())],
            9 | 10 => libm::exp2(rng.i8(-12..=12).into()),
            11 => f64::from(rng.u8(..16)) / 4.0,
            _ => libm::exp2(12.0 * rng.f64() - 6.0),
        };
        let value = Scalar::from_float(size, if rng.bool() { magnitude } else { -magnitude });
        variables.push(Estimate::exactly(value));
    }
    variables
}

fn estimates(pattern: &Pattern, variables: &[Estimate]) -> Vec<Estimate> {
    let mut all: Vec<Estimate> = Vec::with_capacity(pattern.nodes.len());
    for node in &pattern.nodes {
        all.push(match &node.part {
            &Part::Variable(variable) => variables[variable],
            &Part::Constant(bits) => Estimate::exactly(Scalar::new(node.size, bits)),
            Part::Operation { op, n, operands } => {
                Estimate::of(*op, *n, &operands.iter().map(|&i| all[i]).collect::<Estimates>())
            }
        });
    }
    all
}

/// Whether an accuracy condition holds of these values. Where it needs a variable to be rounded,
/// that variable is given a rounding error.
fn holds(
    condition: &Condition,
    instance: &Instance,
    variables: &mut [Estimate],
    rng: &mut Rng,
) -> bool {
    let Condition::Is(property, subject) = condition else { return true };
    let all = estimates(subject, variables);
    let facts: Vec<Facts> = all.iter().map(|own| Facts::constant(own.computed)).collect();
    let (root, magnitude) = (subject.root(), all[subject.root()].computed.float().abs());
    let mut make_rounded = |mut node: usize| loop {
        match &subject.nodes[node].part {
            Part::Operation { op, operands, .. } if op.is_sign_modifier() => node = operands[0],
            Part::Operation { op, .. } => return op.may_round(),
            &Part::Variable(variable) if instance.constness(variable) != Some(true) => {
                let Estimate { computed, reference, error } = &mut variables[variable];
                *error = computed.size().epsilon() * reference.abs();
                return true;
            }
            _ => return false,
        }
    };
    match (property, &subject.nodes[root].part) {
        (Property::Moderate, _) => magnitude <= MODERATE,
        (Property::Bounded, _) => magnitude.is_finite(),
        (Property::InRange, _) => is_in_range(&all[root]),
        (Property::Unrounded, Part::Operation { op, operands, .. }) => {
            let operands: Vec<&Facts> = operands.iter().map(|&operand| &facts[operand]).collect();
            is_unrounded(*op, &operands, &facts[root])
        }
        (Property::Rounded, _) => make_rounded(root),
        (Property::Separable, _) => subject.terms().is_some_and(|[a, b]| {
            !may_cancel(&facts[a], &facts[b]) || make_rounded(if rng.bool() { a } else { b })
        }),
        _ => true,
    }
}
