//! What crosses regions: facts flow down the links, and the duty to keep bits flows up.

use super::compensation::compensated_sums;
use super::links::{Place, Sources, place_of};
use super::sensitivity::sensitive_values;
use super::terms::{deliberate_sums, radicands};
use super::{Protected, Reason};
use crate::analysis::lasting_facts;
use crate::ir::{Facts, Kind, LinkKind, Node, Op, Operation, Port, Program, Shader, Stage};
use crate::saturate::FloatMode;

/// Carries facts down the links, and finds the reasons to keep bits that any shader can have.
/// `derivatives` are the inputs that are known to be screen-space derivatives.
pub(super) fn analyze(
    shader: &Shader,
    sources: &Sources,
    derivatives: &[Port],
    mode: FloatMode,
    stage: Option<Stage>,
) -> Vec<Protected> {
    let mut regions = shader.regions.clone();
    regions.iter_mut().for_each(|region| region.stage = stage.unwrap_or(region.stage));
    carry_facts(&mut regions, sources);

    let mut pending: Vec<(Place, Reason)> = Vec::new();
    let has_floats = regions.iter().any(|region| region.opcodes().any(Op::is_float));
    if has_floats && mode != FloatMode::Exact {
        let sensitive = sensitive_values(&regions, sources, derivatives).into_iter();
        pending.extend(sensitive.map(|place| (place, Reason::Sensitive)));
    }
    if has_floats && mode == FloatMode::Relaxed {
        let compensated = compensated_sums(&regions, sources).into_iter();
        let compensated = compensated.chain(deliberate_sums(&regions, sources));
        pending.extend(compensated.map(|place| (place, Reason::Compensation)));
        pending.extend(
            radicands(&regions, sources).into_iter().map(|place| (place, Reason::Radicand)),
        );
    }
    for (index, region) in regions.iter().enumerate() {
        let has_position = matches!(region.stage, Stage::Vertex | Stage::Geometry);
        pending.extend(region.outputs.iter().filter_map(|output| {
            let position = (has_position && !output.varying).then_some(Reason::Position);
            let marked = output.invariant.then_some(Reason::Invariant);
            let reason = position.or(marked).or(output.precise.then_some(Reason::Precise));
            Some(((index, output.value), reason?))
        }));
    }
    let reasons = spread(pending, &regions, sources);
    regions
        .into_iter()
        .zip(reasons)
        .map(|(program, reasons)| Protected { program, reasons })
        .collect()
}

fn carry_facts(regions: &mut [Program], sources: &Sources) {
    let mut known: Vec<Vec<Facts>> = Vec::with_capacity(regions.len());
    for (region, sources) in regions.iter_mut().zip(sources) {
        for (input, sources) in region.inputs.iter_mut().zip(sources) {
            for (from, _) in sources.iter().filter(|(_, kind)| *kind == LinkKind::Same) {
                let proved = known
                    .get(from.region)
                    .map(|outputs| &outputs[from.index])
                    .filter(|facts| facts.size == input.ty.size);
                if let Some(both) = proved.and_then(|proved| input.facts.meet(proved)) {
                    input.facts = both.declarable(input.ty.kind);
                }
            }
        }
        let facts = lasting_facts(region);
        known.push(region.outputs.iter().map(|output| facts[output.value.index()]).collect());
    }
}

/// Gives each reason to all that feeds its value. That of a sensitive value stops at a step such
/// as `ffloor`, which absorbs a change in rounding on all but a few inputs. The lesser reasons
/// hold for any operands, so they go no further.
fn spread(
    mut pending: Vec<(Place, Reason)>,
    regions: &[Program],
    sources: &Sources,
) -> Vec<Vec<Option<Reason>>> {
    let mut reasons: Vec<_> = regions.iter().map(|region| vec![None; region.len()]).collect();
    // Integers and booleans are computed exactly, and pinning would hide them from their loose users.
    let may_round = |&(region, value): &Place| {
        regions[region].node(value).operation().is_none_or(|&Operation { op, .. }| {
            (op.result().kind == Kind::Float || op.copies(1))
                && op.operands() != Op::B2f32.operands()
        })
    };
    while let Some(((region, value), reason)) = pending.pop() {
        if reasons[region][value.index()] >= Some(reason) {
            continue;
        }
        reasons[region][value.index()] = Some(reason);
        let is_whole = reason >= Reason::Precise;
        let needs: Vec<Place> = match regions[region].node(value) {
            _ if reason < Reason::Sensitive => continue,
            Node::Input(index) => {
                sources[region][*index].iter().map(|&(from, _)| place_of(regions, from)).collect()
            }
            Node::Op(operation) if !is_whole && operation.op.is_step() => continue,
            node => node.args().iter().map(|&arg| (region, arg)).collect(),
        };
        let needs = needs.into_iter().filter(|need| is_whole || may_round(need));
        pending.extend(needs.map(|need| (need, reason)));
    }
    reasons
}
