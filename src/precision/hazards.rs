//! Finds the [`Hazards`] of each value as it is written, across all regions of a shader.

use smallvec::SmallVec;

use super::links::{Place, Sources, carried, feeders, operations};
use crate::analysis::hazards::{self, Known};
use crate::analysis::lasting_facts;
use crate::hash::Set;
use crate::ir::{Exactness, Facts, Hazards, MAX_OPERANDS, Node, Op, Operation, Program, Value};

/// The span of a square, and so of the operand of a root.
const SQUARE: u8 = 2 * Hazards::ORDINARY;

/// Records the hazards of the inputs and operations.
pub(super) fn mark(regions: &mut [Program], sources: &Sources) {
    let facts: Vec<Vec<Facts>> = regions.iter().map(lasting_facts).collect();
    // First what follows from the uses of a value.
    let blank = |region: &Program| {
        let least = |node: &Node| {
            if node.operation().is_some() { Exactness::Rounded } else { Exactness::Unrounded }
        };
        region
            .nodes()
            .map(|(_, node)| Hazards { exactness: least(node), ..Hazards::OF_INPUT })
            .collect()
    };
    let mut found: Vec<Vec<Hazards>> = regions.iter().map(blank).collect();
    for (region, value) in near_poles(regions, sources, &facts) {
        found[region][value.index()].ordered = true;
    }
    for ((region, _), root) in
        operations(regions).filter(|(_, own)| matches!(own.op, Op::Fsqrt | Op::Frsq))
    {
        found[region][root.args()[0].index()].span = SQUARE;
    }
    for (region, value) in scaled_by_their_maximum(regions, sources) {
        found[region][value.index()].span = Hazards::WHOLE_RANGE;
    }
    for (region, value) in weights(regions) {
        found[region][value.index()].exactness = Exactness::Unrounded;
    }
    // Then what follows from its operands. A loop carries that back to an earlier region.
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, region) in regions.iter().enumerate() {
            for (value, node) in region.nodes() {
                let old = found[index][value.index()];
                let join = |own: Hazards, (from, source): Place| {
                    let Hazards { span, infinite, exactness, .. } = found[from][source.index()];
                    let (span, exactness) = (own.span.max(span), own.exactness.max(exactness));
                    Hazards { span, exactness, infinite: own.infinite || infinite, ..own }
                };
                let new = match node {
                    Node::Const(_) => region.constant(value).map_or(old, hazards::of_constant),
                    Node::Input(input) => carried(regions, &sources[index][*input]).fold(old, join),
                    Node::Op(operation) => {
                        let own = written(region, (value, operation), &facts[index], &found[index]);
                        let (span, exactness) =
                            (own.span.max(old.span), own.exactness.max(old.exactness));
                        Hazards { span, exactness, ordered: old.ordered, ..own }
                    }
                };
                has_changed |= new != old;
                found[index][value.index()] = new;
            }
        }
    }
    regions.iter_mut().zip(&found).for_each(|(region, found)| region.set_hazards(found));
}

/// The hazards of an operation that the shader has.
fn written(
    region: &Program,
    (value, operation): (Value, &Operation),
    facts: &[Facts],
    found: &[Hazards],
) -> Hazards {
    let (op, args) = (operation.op, operation.args());
    let known: SmallVec<[Known; MAX_OPERANDS]> =
        args.iter().map(|arg| (&facts[arg.index()], found[arg.index()])).collect();
    let derived = hazards::derive(op, &known, &facts[value.index()]);
    // A product is ordinary, unless it is a square or an extreme constant shows otherwise.
    let constants = args.iter().filter(|&&arg| region.constant(arg).is_some());
    let of_constants = constants.map(|arg| found[arg.index()].span).max().unwrap_or(0);
    let span = match op {
        Op::Fmul | Op::Ffma if args[0] == args[1] => SQUARE.max(of_constants),
        Op::Fmul | Op::Ffma | Op::Fdiv | Op::Flrp => of_constants,
        // An exponential is often split in two, because its square would overflow.
        Op::Fexp2 if derived.infinite => SQUARE,
        _ => derived.span,
    };
    // What keeps its bits is as good as exact to the arithmetic that follows.
    let least =
        if operation.exact || operation.pinned { Exactness::Unrounded } else { Exactness::Rounded };
    let exactness = derived.exactness.max(least);
    Hazards { span, exactness, narrow: false, ..derived }
}

/// Whether an operation passes an operand on with at most its sign changed, or passes on a bound.
fn passes_on(_region: usize, operation: &Operation, slot: usize) -> bool {
    operation.op.is_sign_modifier() || operation.op.clamps() || operation.op.copies(slot)
}

/// The factors of each divisor and of each operand of a root or a logarithm that may be zero, and
/// the terms of those factors. There the relative error counts however small the value is.
fn near_poles(regions: &[Program], sources: &Sources, facts: &[Vec<Facts>]) -> Vec<Place> {
    let poles = operations(regions).filter_map(|((region, _), operation)| {
        let operand = operation.args()[operation.op.singular_operand()?];
        let Facts { low, high, .. } = facts[region][operand.index()];
        (low <= 0.0 && high >= 0.0).then_some((region, operand))
    });
    let is_factor =
        |region, own: &Operation, slot| passes_on(region, own, slot) || own.op == Op::Fmul;
    let is_term = |region, own: &Operation, slot| match own.op {
        Op::Ffma => slot == 2,
        op => passes_on(region, own, slot) || matches!(op, Op::Fadd | Op::Fsub),
    };
    feeders(regions, sources, feeders(regions, sources, poles, is_factor), is_term)
}

/// Each `t` of a blend `a * (1 - t) + b * t`. Whatever computes it, it is exactly 1 at its end.
fn weights(regions: &[Program]) -> Vec<Place> {
    let (mut complemented, mut factors, mut found) = (Vec::new(), Set::default(), Vec::new());
    for ((index, _), operation) in operations(regions) {
        let (region, args) = (&regions[index], operation.args());
        let is_one = |value: Value| region.constant(value).is_some_and(|k| k.float().abs() == 1.0);
        let unsigned = |value: Value| (index, region.unnegated(value));
        match operation.op {
            Op::Flrp => found.push((index, args[2])),
            Op::Fmul | Op::Ffma if args[0] != args[1] => {
                factors.extend([unsigned(args[0]), unsigned(args[1])])
            }
            Op::Fadd | Op::Fsub => complemented.extend(
                (0..2).filter(|&slot| is_one(args[1 - slot])).map(|slot| unsigned(args[slot])),
            ),
            _ => {}
        }
    }
    found.extend(complemented.into_iter().filter(|place| factors.contains(place)));
    found
}

/// Each divisor that is a maximum of variables, and those variables. A shader scales its values in
/// this way when their squares or their sum might overflow.
fn scaled_by_their_maximum(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let divisors = operations(regions).filter(|(_, own)| matches!(own.op, Op::Frcp | Op::Fdiv));
    let divisors = divisors.map(|((region, _), own)| (region, own.args()[own.op.arity() - 1]));
    let is_maximum = |&(region, value): &Place| {
        let is_variable = |&arg: &Value| regions[region].constant(arg).is_none();
        let maker = regions[region].node(value).operation();
        maker.is_some_and(|own| own.op == Op::Fmax && own.args().iter().all(is_variable))
    };
    let maxima = feeders(regions, sources, divisors, passes_on).into_iter().filter(is_maximum);
    feeders(regions, sources, maxima, passes_on)
}
