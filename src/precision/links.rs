//! Following values from one region to another.

use crate::ir::{LinkKind, Node, Operation, Port, Program, Shader, Value};

/// An output that reaches an input, and how.
pub(super) type Source = (Port, LinkKind);
/// By region and input.
pub(super) type Sources = Vec<Vec<Vec<Source>>>;
/// A region, and a value of it.
pub(super) type Place = (usize, Value);

pub(super) fn sources(shader: &Shader) -> Sources {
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

/// The value that leaves through an output.
pub(super) fn place_of(regions: &[Program], output: Port) -> Place {
    (output.region, regions[output.region].outputs[output.index].value)
}

/// The values that an input with these sources may be.
pub(super) fn carried(
    regions: &[Program],
    sources: &[Source],
) -> impl Iterator<Item = Place> + Clone {
    let carried = sources.iter().filter(|(_, kind)| kind.carries_the_value());
    carried.map(|&(from, _)| place_of(regions, from))
}

/// Every operation of a shader.
pub(super) fn operations(regions: &[Program]) -> impl Iterator<Item = (Place, &Operation)> {
    regions.iter().enumerate().flat_map(|(index, region)| {
        region.operations().map(move |(value, operation)| ((index, value), operation))
    })
}

/// The `roots` and what feeds them, through links and through the operands that `passes` accepts.
/// It is given a region, an operation of it and the slot of an operand.
pub(super) fn feeders(
    regions: &[Program],
    sources: &Sources,
    roots: impl IntoIterator<Item = Place>,
    passes: impl Fn(usize, &Operation, usize) -> bool,
) -> Vec<Place> {
    let mut is_seen: Vec<_> = regions.iter().map(|region| vec![false; region.len()]).collect();
    let (mut pending, mut found): (Vec<Place>, _) = (roots.into_iter().collect(), Vec::new());
    while let Some((region, value)) = pending.pop() {
        if std::mem::replace(&mut is_seen[region][value.index()], true) {
            continue;
        }
        found.push((region, value));
        match regions[region].node(value) {
            Node::Const(_) => {}
            Node::Input(input) => pending.extend(carried(regions, &sources[region][*input])),
            Node::Op(operation) => {
                let slots =
                    (0..operation.op.arity()).filter(|&slot| passes(region, operation, slot));
                pending.extend(slots.map(|slot| (region, operation.args()[slot])));
            }
        }
    }
    found
}
