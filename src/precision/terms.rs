//! Finds the sums whose own terms show that their rounding matters.

use smallvec::{SmallVec, smallvec};

use super::links::{Place, Sources, feeders, operations};
use crate::analysis::facts;
use crate::analysis::hazards::may_cancel;
use crate::analysis::rounding::visible_magnification;
use crate::ir::{Facts, Kind, Op, Operation, Program, Value};

/// The most terms of a sum that are compared, the outermost first.
const MOST_TERMS: usize = 8;

/// A value times a constant, or a constant alone.
#[derive(Clone, Copy)]
struct Term {
    variable: Option<Value>,
    coefficient: f64,
    /// Whether a sum has already rounded it together with another term.
    is_absorbed: bool,
}

type Terms = SmallVec<[Term; 4]>;

/// The sums and comparisons that would be something else in exact arithmetic, and their inner sums:
///
/// - One that takes away a term which an inner sum has added. `(x + big) - big` rounds `x`, and
///   `1 + x == 1` asks whether `x` is lost.
/// - One that multiplies a value by a constant in two parts, to have more bits than a float holds:
///   `x - k * PI_HIGH - k * PI_LOW`.
pub(super) fn deliberate_sums(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let mut found = Vec::new();
    for (index, region) in regions.iter().enumerate() {
        let mut terms: Vec<Terms> = Vec::with_capacity(region.len());
        for (value, node) in region.nodes() {
            let (variable, coefficient) =
                region.constant(value).map_or((Some(value), 1.0), |k| (None, k.float()));
            let mut own: Terms = smallvec![Term { variable, coefficient, is_absorbed: false }];
            match node.operation().map(|operation| (operation.op, sides(region, operation, &terms)))
            {
                Some((Op::Fneg | Op::Fmul, [only, _])) if !only.is_empty() => own = only,
                Some((op, [left, right])) if !right.is_empty() => {
                    let visible = visible_magnification(region.size(node.args()[0]));
                    if left.iter().any(|a| right.iter().any(|b| is_deliberate(a, b, visible))) {
                        found.extend(
                            if op.is_sum() { vec![value] } else { node.args().to_vec() }
                                .into_iter()
                                .map(|own| (index, own)),
                        );
                    }
                    let both = left.into_iter().chain(right).filter(|_| op.is_sum());
                    own.extend(
                        both.map(|term| Term { is_absorbed: true, ..term }).take(MOST_TERMS),
                    );
                }
                _ => {}
            }
            terms.push(own);
        }
    }
    let is_term = |_, own: &Operation, slot| {
        matches!((own.op, slot), (Op::Fadd | Op::Fsub | Op::Fneg, _) | (Op::Ffma, 2))
    };
    let is_arithmetic = |&(region, value): &Place| {
        regions[region]
            .node(value)
            .operation()
            .is_some_and(|own| own.op.is_sum() || own.op == Op::Fneg)
    };
    feeders(regions, sources, found, is_term).into_iter().filter(is_arithmetic).collect()
}

/// The terms of what an operation adds up. A comparison subtracts, and a product has one side.
fn sides(region: &Program, operation: &Operation, terms: &[Terms]) -> [Terms; 2] {
    let args = operation.args();
    let side = |slot: usize, sign: f64| {
        let own = terms[args[slot].index()].iter();
        own.map(|&term| Term { coefficient: sign * term.coefficient, ..term }).collect()
    };
    let product = || -> Terms {
        let scaled = |slot: usize| {
            let (factor, whole) = (region.constant(args[slot])?, terms[args[1 - slot].index()][0]);
            Some(Term { coefficient: whole.coefficient * factor.float(), ..whole })
        };
        (0..2).find_map(scaled).into_iter().collect()
    };
    match operation.op {
        Op::Fneg => [side(0, -1.0), Terms::new()],
        Op::Fmul => [product(), Terms::new()],
        Op::Ffma => [product(), side(2, 1.0)],
        Op::Fadd => [side(0, 1.0), side(1, 1.0)],
        op if op == Op::Fsub || (op.is_comparison() && op.operands()[0].kind == Kind::Float) => {
            [side(0, 1.0), side(1, -1.0)]
        }
        _ => Default::default(),
    }
}

fn is_deliberate(a: &Term, b: &Term, visible: f64) -> bool {
    let ratio = a.coefficient / b.coefficient;
    let cancels = ratio == -1.0;
    let is_split =
        a.variable.is_some() && ratio.is_normal() && ratio.abs().max(1.0 / ratio.abs()) > visible;
    a.variable == b.variable && (a.is_absorbed || b.is_absorbed) && (cancels || is_split)
}

/// Each `k - a * b` under a root, a logarithm or a power, with its product. At the end of its range,
/// as in `1 - x / 255` at 255, it is zero. Fused or regrouped it may be just below, and give NaN.
pub(super) fn radicands(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let facts: Vec<Vec<Facts>> = regions.iter().map(facts).collect();
    let roots = operations(regions).filter(|(_, own)| own.op.is_singular() && own.op != Op::Frcp);
    let has_constant = |region: usize, own: &Operation| {
        own.args().iter().any(|&arg| regions[region].constant(arg).is_some())
    };
    let passes = |region, own: &Operation, slot| match own.op {
        Op::Fadd | Op::Fsub => has_constant(region, own),
        op => matches!(op, Op::Fneg | Op::Fmul) || op.copies(slot),
    };
    let mut found = Vec::new();
    for (index, value) in
        feeders(regions, sources, roots.map(|((region, _), own)| (region, own.args()[0])), passes)
    {
        let region = &regions[index];
        let Some(sum) =
            region.node(value).operation().filter(|own| matches!(own.op, Op::Fadd | Op::Fsub))
        else {
            continue;
        };
        let [a, b] = [0, 1].map(|slot| facts[index][sum.args()[slot].index()]);
        let b = if sum.op == Op::Fsub { Facts { low: -b.high, high: -b.low, ..b } } else { b };
        for &term in sum.args().iter().filter(|_| has_constant(index, sum) && may_cancel(&a, &b)) {
            let product = region.unnegated(term);
            if region
                .node(product)
                .operation()
                .is_some_and(|own| matches!(own.op, Op::Fmul | Op::Fdiv))
            {
                found.extend([value, term, product].map(|own| (index, own)));
            }
        }
    }
    found
}
