//! Finds the values whose rounding shows in a result, such as those inside a hash.
//!
//! The whole shader is run on a few ordinary inputs, and each run is differentiated backwards.
//! That gives every value a *gain*: how far a result moves for each unit that the value moves.
//! A value is sensitive if, on a fair share of the runs, gain times magnitude is so large that its
//! last bits are visible. The guard alone would miss some of these, and cannot see across regions.

use fastrand::Rng;

use super::chaos::{Cycle, cycles};
use super::links::{Place, Source, Sources, carried, place_of};
use super::phases::exponential_phases;
use super::sample::{Style, draw};
use crate::analysis::rounding::{SLACK, visible_magnification};
use crate::ir::{
    Kind, LinkKind, MAX_OPERANDS, Node, Op, Operation, Port, Program, Scalar, Size, Value,
};

/// How often a texture is taken to swing through its range, for each unit of a coordinate.
const TEXELS: f64 = 32.0;
/// The change of a coordinate from one pixel to the next.
const DERIVATIVE: Style = Style::Between(1.0 / 1024.0, 1.0 / 256.0);
/// How near to zero a run lets a computed divisor come.
const NEAREST_TO_POLE: f64 = 1.0 / 16.0;
const RUNS: [Style; 8] = {
    let (unit, tame, wide) =
        (Style::Between(0.0, 1.0), Style::Between(0.25, 2.0), Style::Between(-4.0, 4.0));
    [unit, unit, tame, tame, tame, wide, wide, wide]
};
/// Almost any program is ill-conditioned somewhere, so one run proves nothing.
const RUNS_NEEDED: u8 = 3;
/// How often gains go round a loop.
const LOOP_PASSES: usize = 3;

pub(super) fn sensitive_values(
    regions: &[Program],
    sources: &Sources,
    derivatives: &[Port],
) -> Vec<Place> {
    let mut votes: Vec<Vec<u8>> = regions.iter().map(|region| vec![0; region.len()]).collect();
    let mut rng = Rng::with_seed(0x5e45);
    let (mut calm, mut chaotic, mut turns) = (cycles(regions, sources), Vec::new(), rng.clone());
    for style in RUNS {
        let traces = run(regions, sources, derivatives, style, &mut rng);
        // An iteration is often chaotic only for some of its parameters, so here one run is enough.
        chaotic.extend(calm.extract_if(.., |cycle| cycle.is_chaotic(regions, &traces, &mut turns)));
        for (index, gains) in gains(regions, sources, &traces).iter().enumerate() {
            for (value, operation) in
                regions[index].operations().filter(|(_, o)| o.op.result().kind == Kind::Float)
            {
                let magnitude = |value| regions[index].scalar(value, &traces[index]).float().abs();
                let rounded = match (operation.op, operation.args()) {
                    // Its two products may be far larger than their sum.
                    (Op::Flrp, &[a, b, weight]) => {
                        magnitude(a).min(magnitude(b)) * magnitude(weight)
                    }
                    _ => 0.0,
                };
                let magnified = gains[value.index()] * magnitude(value).max(rounded);
                let is_visible = magnified > visible_magnification(regions[index].size(value));
                // If the last bits decide the whole result, one run is proof enough.
                let is_noise = magnified * SLACK * Size::B32.epsilon() > 1.0;
                votes[index][value.index()] +=
                    if is_noise { RUNS_NEEDED } else { is_visible.into() };
            }
        }
    }
    let voted = votes.iter().enumerate().flat_map(|(region, votes)| {
        (0..votes.len())
            .filter(|&value| votes[value] >= RUNS_NEEDED)
            .map(move |value| (region, Value::new(value)))
    });
    // A derivative is the difference of nearly equal values, so their rounding shows in it.
    let links = derivatives.iter().flat_map(|port| &sources[port.region][port.index]);
    let differenced = links.map(|&(from, _)| place_of(regions, from));
    let in_chaos = chaotic.iter().flat_map(Cycle::carried);
    let structural =
        on_steps(regions, sources).into_iter().chain(exponential_phases(regions, sources));
    voted.chain(structural).chain(differenced).chain(in_chaos).collect()
}

/// The trace of each region. An input takes the value of an earlier output that it stands for.
fn run(
    regions: &[Program],
    sources: &Sources,
    derivatives: &[Port],
    style: Style,
    rng: &mut Rng,
) -> Vec<Vec<u64>> {
    let mut traces: Vec<Vec<u64>> = Vec::with_capacity(regions.len());
    for (region, sources) in regions.iter().zip(sources) {
        let input = |index: usize, _: &[u64]| {
            let mut earlier =
                carried(regions, &sources[index]).filter(|from| from.0 < traces.len());
            let input = &region.inputs[index];
            let arm = rng.u32(..earlier.clone().count().max(1) as u32);
            let linked = earlier.nth(arm as usize);
            let linked = linked.map(|(from, value)| regions[from].scalar(value, &traces[from]));
            let is_derivative = derivatives.contains(&Port { region: traces.len(), index });
            let style = if is_derivative { DERIVATIVE } else { style };
            // Branches are ignored, so a value may be one that its guard would have kept away.
            let is_usable = |value: &Scalar| {
                value.size() == input.ty.size
                    && (input.ty.kind != Kind::Float || value.float().is_finite())
            };
            linked.filter(is_usable).or_else(|| draw(input, style, rng)).map_or(0, Scalar::bits)
        };
        let trace = region.trace_with(input, |_, operation, n, operands| {
            match off_pole(region, operation, Scalar::new(n, operands[0])) {
                Some(moved) => operation.op.eval(n, &[Scalar::from_float(n, moved).bits()]),
                None => operation.op.eval(n, operands),
            }
        });
        traces.push(trace);
    }
    traces
}

/// The operand to use instead, if a computed one is near a pole of the operation. Runs ignore the
/// branches that keep a shader away from those, and one pole would make all before it look sensitive.
fn off_pole(region: &Program, operation: &Operation, operand: Scalar) -> Option<f64> {
    let nearest = match operation.op {
        Op::Frcp => NEAREST_TO_POLE,
        Op::Frsq | Op::Fsqrt | Op::Flog2 => NEAREST_TO_POLE * NEAREST_TO_POLE,
        _ => return None,
    };
    let maker = region.node(operation.args()[0]).operation().filter(|own| own.op != Op::Fmul)?;
    let distance = operand.float().abs();
    // A divisor that rests on its epsilon has not come there by chance.
    let is_epsilon = |&arg: &Value| region.constant(arg).is_some_and(|k| k.float() == distance);
    let is_guarded =
        operation.op == Op::Frcp && distance > 0.0 && maker.args().iter().any(is_epsilon);
    (distance < nearest && !is_guarded).then_some(nearest)
}

/// By region and value.
fn gains(regions: &[Program], sources: &Sources, traces: &[Vec<u64>]) -> Vec<Vec<f64>> {
    let mut gains: Vec<Vec<f64>> = regions.iter().map(|region| vec![0.0; region.len()]).collect();
    for (index, region) in regions.iter().enumerate() {
        for output in &region.outputs {
            gains[index][output.value.index()] =
                1.0 / region.scalar(output.value, &traces[index]).float().abs().max(1.0);
        }
    }
    // A texel that no arithmetic reads is a result itself.
    for &(from, _) in
        sources.iter().flatten().flatten().filter(|(_, kind)| *kind == LinkKind::Lookup)
    {
        let (region, coordinate) = place_of(regions, from);
        gains[region][coordinate.index()] = TEXELS;
    }
    for _ in 0..LOOP_PASSES {
        let mut went_back = false;
        for (index, region) in regions.iter().enumerate().rev() {
            for (value, node) in region.nodes().rev() {
                let gain = gains[index][value.index()];
                match node {
                    Node::Const(_) => {}
                    Node::Op(operation) => {
                        for (slot, arg) in operation
                            .args()
                            .iter()
                            .enumerate()
                            .filter(|(_, arg)| region.constant(**arg).is_none())
                        {
                            let passed =
                                operand_gain(region, &traces[index], value, operation, slot, gain);
                            gains[index][arg.index()] = gains[index][arg.index()].max(passed);
                        }
                    }
                    Node::Input(input) => {
                        for &(from, kind) in &sources[index][*input] {
                            let (_, source) = place_of(regions, from);
                            let sent =
                                regions[from.region].scalar(source, &traces[from.region]).float();
                            let passed = match kind {
                                LinkKind::Lookup if gain.is_infinite() => TEXELS,
                                LinkKind::Lookup => gain * TEXELS,
                                LinkKind::Through if gain.is_infinite() => 1.0,
                                _ => {
                                    gain * in_place_of(
                                        sent,
                                        region.scalar(value, &traces[index]).float(),
                                    )
                                }
                            };
                            let known = &mut gains[from.region][source.index()];
                            went_back |= passed > *known && (from.region, source) > (index, value);
                            *known = known.max(passed);
                        }
                    }
                }
            }
        }
        if !went_back {
            break;
        }
    }
    gains
}

/// The share of a result's gain that goes to a value that could have been the result, but may not be.
/// It must not look sensitive merely for being larger.
fn in_place_of(value: f64, result: f64) -> f64 {
    (result.abs().max(1.0) / value.abs()).min(1.0)
}

/// The gain of one operand, given that of the result. NaN stands for none.
fn operand_gain(
    region: &Program,
    trace: &[u64],
    value: Value,
    operation: &Operation,
    slot: usize,
    gain: f64,
) -> f64 {
    let result = region.scalar(value, trace).float();
    let (op, args) = (operation.op, operation.args());
    let moved = off_pole(region, operation, region.scalar(args[0], trace));
    let float = |slot: usize| moved.unwrap_or_else(|| region.scalar(args[slot], trace).float());
    let masks = |pick: fn(Size) -> u64| {
        args.iter().filter_map(|&arg| region.constant(arg)).any(|k| k.bits() == pick(k.size()))
    };
    let (sign, magnitude) = (Size::sign_bit, |size: Size| size.sign_bit() - 1);
    match op {
        // A run may take the other arm, or be clamped, where many real inputs are not.
        _ if op.copies(slot) || op.clamps() => gain * in_place_of(float(slot), result),
        Op::Fneg | Op::Fabs | Op::Fadd | Op::Fsub | Op::Fquantize2f16 => gain,
        Op::Iand if masks(sign) => 1.0 / float(slot).abs().max(1.0),
        Op::Iand | Op::Ior | Op::Ixor | Op::Bfi if masks(sign) || masks(magnitude) => gain,
        // A float that is read as an integer shows every bit.
        _ if op.operands()[slot].kind != Kind::Float => f64::INFINITY,
        // A step is crossed about as often as the error is large, and then the result is wrong once.
        Op::Fcsel | Op::FcselGt | Op::FcselGe | Op::Fsign | Op::PackHalf2x16Split => {
            1.0 / float(slot).abs().max(1.0)
        }
        _ if op.is_comparison() => 1.0 / float(0).abs().max(float(1).abs()).max(1.0),
        _ if op.is_step() => 1.0,
        Op::Ffract | Op::Fsin | Op::Fcos => gain.max(1.0),
        Op::Fmul => gain * float(1 - slot).abs(),
        Op::Ffma => gain * if slot == 2 { 1.0 } else { float(1 - slot).abs() },
        _ if op.result().size.is_some() => gain,
        _ => {
            let mut operands = [0; MAX_OPERANDS];
            for (index, (bits, kind)) in operands.iter_mut().zip(op.operands()).enumerate() {
                *bits = if kind.size.is_none() {
                    float(index).to_bits()
                } else {
                    trace[args[index].index()]
                };
            }
            let here = f64::from_bits(op.eval(Size::B64, &operands));
            let step = float(slot) * Size::B32.epsilon();
            operands[slot] = (float(slot) + step).to_bits();
            let slope = ((f64::from_bits(op.eval(Size::B64, &operands)) - here) / step).abs();
            slope * if op.is_periodic() { gain.max(1.0) } else { gain }
        }
    }
}

/// Arithmetic on whole numbers that feeds a step, as in `x - 289 * floor(x / 289)`. It lands
/// exactly on a step often, and then its last bit decides.
fn on_steps(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let mut found = Vec::new();
    let mut discrete: Vec<Vec<bool>> = Vec::with_capacity(regions.len());
    for (index, region) in regions.iter().enumerate() {
        let mut here: Vec<bool> = Vec::with_capacity(region.len());
        let rounds = may_round(region);
        for (value, node) in region.nodes() {
            here.push(match node {
                Node::Const(_) => true,
                Node::Input(input) => {
                    let from_discrete = |&(from, kind): &Source| {
                        let (_, value) = place_of(regions, from);
                        kind.carries_the_value()
                            && discrete.get(from.region).is_some_and(|values| values[value.index()])
                    };
                    let declared = &region.inputs[*input];
                    declared.ty.kind != Kind::Float
                        || declared.facts.integral
                        || sources[index][*input].iter().any(from_discrete)
                }
                Node::Op(operation) => {
                    let (op, args) = (operation.op, operation.args());
                    let all_discrete = args.iter().all(|arg| here[arg.index()]);
                    if all_discrete
                        && (op.is_step() || matches!(op, Op::Ffract | Op::Fmod | Op::Frem))
                    {
                        let can_round = |arg: &&Value| rounds[arg.index()];
                        found.extend(args.iter().filter(can_round).map(|&arg| (index, arg)));
                        found.extend(matches!(op, Op::Fmod | Op::Frem).then_some((index, value)));
                    }
                    all_discrete || op.is_step()
                }
            });
        }
        discrete.push(here);
    }
    found
}

/// For each value, whether some rewrite could make it round differently. Pinning one that cannot
/// would only hide it from its users.
fn may_round(region: &Program) -> Vec<bool> {
    let mut rounds: Vec<bool> = Vec::with_capacity(region.len());
    // Sums and products of truths, which stay small and whole in any order.
    let mut counts: Vec<bool> = Vec::with_capacity(region.len());
    for (value, node) in region.nodes() {
        let any_rounds = node.args().iter().any(|arg| rounds[arg.index()]);
        let all_count = node.args().iter().all(|arg| counts[arg.index()]);
        let (may_round, is_count) = match node.operation().map(|operation| operation.op) {
            _ if region.size(value) == Size::B1 => (false, true),
            None => match region.constant(value) {
                Some(constant) => (false, [0.0, 1.0].contains(&constant.float().abs())),
                None => (true, false),
            },
            Some(Op::Fadd | Op::Fsub | Op::Fmul) => (!all_count, all_count),
            Some(Op::Fneg | Op::Fabs | Op::Fsat | Op::Fmin | Op::Fmax) => (any_rounds, all_count),
            Some(op) if op.copies(1) => (any_rounds, all_count),
            Some(op) => (
                op.operands()[0].kind == Kind::Float && !op.is_step(),
                op.operands()[0].kind == Kind::Bool,
            ),
        };
        rounds.push(may_round);
        counts.push(is_count);
    }
    rounds
}
