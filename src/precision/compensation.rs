//! Finds arithmetic whose purpose is its rounding.
//!
//! In exact arithmetic the correction of a Kahan sum, a two-sum or a two-product is zero, so any
//! algebra would delete it. That is also how it is found: the shader is run in singles and in
//! doubles, and such a *residue* is zero only in doubles.
//!
//! Authors hide these from compilers behind a branch that is always taken, or behind a *shield*: a
//! factor that is 1 at run time. So the runs ignore conditions, and half of them try the shields.

use fastrand::Rng;

use super::links::{Place, Sources, carried, feeders, operations};
use super::sample::{Style, draw};
use crate::analysis::rounding::{Estimate, Estimates, estimates};
use crate::ir::{Kind, Node, Op, Operation, Program, Scalar, Size, Value};

/// A run shows a residue only if its sums happen to round, as about half do. With a shield that is
/// one run in four, and so many runs miss it once in a thousand.
const RUNS: usize = 24;
/// Any values that are not special will do.
const GENERIC: Style = Style::Between(0.1, 8.0);

/// The residues, the sums that they correct, and the terms that cancel in them.
pub(super) fn compensated_sums(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let shields: Vec<Vec<bool>> = regions.iter().map(possible_shields).collect();
    let mut is_residue: Vec<_> = regions.iter().map(|region| vec![false; region.len()]).collect();
    let mut rng = Rng::with_seed(0xca4a);
    for turn in 0..RUNS {
        let run = run(regions, sources, (turn % 2 == 1).then_some(&shields), &mut rng);
        for ((region, value), _) in operations(regions).filter(|(_, own)| own.op.is_sum()) {
            let Estimate { computed, reference, .. } = run[region][value.index()];
            let noise = computed.float().abs() * Size::B32.epsilon();
            is_residue[region][value.index()] |= noise.is_finite() && reference.abs() < noise;
        }
    }
    let is_compensated = |&((region, value), sum): &(Place, &Operation)| {
        let mut values = sum.args().iter().chain([&value]);
        sum.op.is_sum() && values.any(|value| is_residue[region][value.index()])
    };
    let is_linear = |region: usize, own: &Operation, slot: usize| match own.op {
        Op::Fmul | Op::Ffma if slot < 2 => match *regions[region].node(own.args()[1 - slot]) {
            Node::Input(index) => shields[region][index],
            node => node.operation().is_none(),
        },
        op => op.is_sum() || op.is_sign_modifier() || op.copies(slot),
    };
    let sums = operations(regions).filter(is_compensated).map(|(place, _)| place);
    feeders(regions, sources, sums, is_linear)
}

/// One run of the whole shader, by region and value. The `shields`, if they are given, are all 1.
fn run(
    regions: &[Program],
    sources: &Sources,
    shields: Option<&Vec<Vec<bool>>>,
    rng: &mut Rng,
) -> Vec<Vec<Estimate>> {
    let mut run: Vec<Vec<Estimate>> = Vec::with_capacity(regions.len());
    for (index, region) in regions.iter().enumerate() {
        let mut own_rng = rng.fork();
        let input = |input: usize| {
            let declared = &region.inputs[input];
            let is_one = shields.is_some_and(|shields| shields[index][input]);
            let drawn = draw(declared, if is_one { Style::Equal(1.0) } else { GENERIC }, rng);
            let drawn = Estimate::exactly(drawn.unwrap_or(Scalar::new(declared.ty.size, 0)));
            let is_variable = |&(from, value): &Place| regions[from].constant(value).is_none();
            let mut arms = carried(regions, &sources[index][input]).filter(is_variable);
            let arm = arms.nth(rng.u32(..arms.clone().count().max(1) as u32) as usize);
            // What arrives from a later region is the state of a loop, and is drawn.
            let linked = arm.and_then(|(from, value)| Some(run.get(from)?[value.index()]));
            let is_usable = |own: &Estimate| own.computed.size() == declared.ty.size && !is_one;
            linked.filter(is_usable).unwrap_or(in_singles(drawn, declared.ty.kind))
        };
        let apply = |value: Value, own: &Operation, n, operands: Estimates| {
            let is_constant = |slot: usize| region.constant(own.args()[slot]).is_some();
            if own.op.selects() {
                let takes_second = is_constant(1) || (!is_constant(2) && own_rng.bool());
                return operands[1 + usize::from(takes_second)];
            }
            let is_polynomial = own.op.is_sum() || matches!(own.op, Op::Fmul | Op::Fneg);
            // A weight of exactly 1, or two equal unit vectors, would leave a residue by chance.
            let is_weight =
                own.op.clamps() || own.op.is_step() || own.op.operands()[0].kind != Kind::Float;
            if own.op.result().kind == Kind::Float
                && (is_weight || (shields.is_some() && !is_polynomial))
            {
                let generic = Scalar::from_float(region.size(value), 0.5 + own_rng.f64());
                return in_singles(Estimate::exactly(generic), Kind::Float);
            }
            // The bound is not needed here, and without one there is less to compute.
            let result = Estimate { error: 0.0, ..Estimate::of(own.op, n, &operands) };
            in_singles(result, own.op.result().kind)
        };
        let values = estimates(region, input, apply);
        run.push(values);
    }
    run
}

/// A shader's own doubles are rounded to singles, so that they too have a higher precision beside them.
fn in_singles(estimate: Estimate, kind: Kind) -> Estimate {
    let rounded = || Scalar::from_float(Size::B64, Size::B32.round(estimate.computed.float()));
    let is_double = kind == Kind::Float && estimate.computed.size() == Size::B64;
    Estimate { computed: if is_double { rounded() } else { estimate.computed }, ..estimate }
}

/// For each input, whether it is a float that is only ever multiplied by.
fn possible_shields(region: &Program) -> Vec<bool> {
    let mut found: Vec<bool> = region.inputs.iter().map(|own| own.ty.kind == Kind::Float).collect();
    for (_, operation) in region.operations() {
        let factors = if matches!(operation.op, Op::Fmul | Op::Ffma) { 2 } else { 0 };
        for &arg in &operation.args()[factors..] {
            if let Node::Input(index) = *region.node(arg) {
                found[index] = false;
            }
        }
    }
    found
}
