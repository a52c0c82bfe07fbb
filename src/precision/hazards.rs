//! Finds the [`Hazards`] of each value as it is written, across all regions of a shader.

use smallvec::SmallVec;

use super::links::{Place, Sources, carried, feeders, operations};
use crate::analysis::hazards::{self, Known};
use crate::analysis::lasting_facts;
use crate::ir::{Exactness, Facts, Hazards, MAX_OPERANDS, Node, Op, Operation, Program, Value};

/// The span of a square, and so of the operand of a root.
const SQUARE: u8 = 2 * Hazards::ORDINARY;

/// Records the hazards of the inputs and operations.
pub(super) fn mark(regions: &mut [Program], sources: &Sources) {
    let facts: Vec<Vec<Facts>> = regions.iter().map(lasting_facts).collect();
    // First what follows from the uses of a value.
    let blank = |region: &Program| vec![Hazards::OF_INPUT; region.len()];
    let mut found: Vec<Vec<Hazards>> = regions.iter().map(blank).collect();
    for (region, value) in
        near_poles(regions, sources, &facts).into_iter().chain(round_trips(regions))
    {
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
                        Hazards { span: own.span.max(old.span), ordered: old.ordered, ..own }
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
        _ => derived.span,
    };
    // What keeps its bits is as good as exact to the arithmetic that follows.
    let least =
        if operation.exact || operation.pinned { Exactness::Exact } else { Exactness::Rounded };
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

/// The sums that take away a term which their other operand has added. `(x + big) - big` rounds
/// `x` to the last place of `big`.
fn round_trips(regions: &[Program]) -> impl Iterator<Item = Place> {
    let terms = |region: &Program, value: Value| {
        let unsigned = |value: Value| match region.node(value).operation() {
            Some(own) if own.op == Op::Fneg => own.args()[0],
            _ => value,
        };
        let sum = region.node(unsigned(value)).operation().filter(|own| own.op.is_sum());
        let terms =
            sum.map_or(&[][..], |own| &own.args()[if own.op == Op::Ffma { 2 } else { 0 }..]);
        terms.iter().map(|&term| unsigned(term)).collect::<SmallVec<[Value; MAX_OPERANDS]>>()
    };
    let is_round_trip = move |&((index, sum), _): &(Place, _)| {
        let (region, outer) = (&regions[index], terms(&regions[index], sum));
        let mut inner = outer.iter().flat_map(|&term| terms(region, term));
        inner.any(|term| outer.contains(&term) && region.constant(term).is_none())
    };
    operations(regions)
        .filter(|(_, own)| own.op.is_sum())
        .filter(is_round_trip)
        .map(|(place, _)| place)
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
