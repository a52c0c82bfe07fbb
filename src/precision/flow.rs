//! What crosses regions: facts flow down the links, and the duty to keep bits flows up.

use super::sensitivity::sensitive_values;
use super::{Protected, Reason};
use crate::analysis::lasting_facts;
use crate::ir::{Facts, Kind, LinkKind, Node, Op, Operation, Port, Program, Shader, Stage, Value};
use crate::saturate::FloatMode;

/// An output that reaches an input, and how.
pub(super) type Source = (Port, LinkKind);
/// By region and input.
pub(super) type Sources = Vec<Vec<Vec<Source>>>;
/// A region, and a value of it.
pub(super) type Place = (usize, Value);

/// The value that leaves through an output.
pub(super) fn place_of(regions: &[Program], output: Port) -> Place {
    (output.region, regions[output.region].outputs[output.index].value)
}

/// Carries facts down the links, and finds the reasons to keep bits that any shader can have.
pub(super) fn analyze(shader: &Shader, mode: FloatMode, stage: Option<Stage>) -> Vec<Protected> {
    let mut regions = shader.regions.clone();
    regions.iter_mut().for_each(|region| region.stage = stage.unwrap_or(region.stage));
    let sources = sources(shader);
    carry_facts(&mut regions, &sources);

    let mut pending: Vec<(Place, Reason)> = Vec::new();
    if mode != FloatMode::Exact {
        let sensitive = sensitive_values(&regions, &sources).into_iter();
        pending.extend(sensitive.map(|place| (place, Reason::Sensitive)));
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
    let reasons = spread(pending, &regions, &sources);
    regions
        .into_iter()
        .zip(reasons)
        .map(|(program, reasons)| Protected { program, reasons })
        .collect()
}

fn sources(shader: &Shader) -> Sources {
    let depends = |(region, program): (usize, &Program)| {
        let through = |&index: &usize| (Port { region, index }, LinkKind::Through);
        program.inputs.iter().map(|input| input.depends.iter().map(through).collect()).collect()
    };
    let mut sources: Sources = shader.regions.iter().enumerate().map(depends).collect();
    for link in &shader.links {
        sources[link.to.region][link.to.index].push((link.from, link.kind));
    }
    sources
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
/// as `ffloor`, which absorbs a change in rounding on all but a few inputs.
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
