//! A part of a region as a program of its own, and the way back.

use super::flow::lasting_facts;
use crate::ir::{
    Builder, Input, Kind, Node, Operation, Output, Patch, Program, Scalar, Type, Value,
};

/// The operations of a region that are not pinned. The pinned ones, which then stay exactly as they
/// are written, supply its inputs and take its outputs.
pub(super) fn loose_part(region: &Program) -> Patch {
    let is_loose =
        |value: Value| region.node(value).operation().is_some_and(|operation| !operation.pinned);
    let pinned = region.operations().filter(|(_, operation)| operation.pinned);
    let mut outputs: Vec<Value> = region.outputs.iter().map(|output| output.value).collect();
    outputs.extend(pinned.flat_map(|(_, operation)| operation.args()));
    outputs.retain(|&value| is_loose(value));
    outputs.sort_unstable();
    outputs.dedup();

    let facts = lasting_facts(region);
    let uniform = region.uniform_values();
    let mut builder = Builder::for_shader(region.stage, region.denormals);
    let (mut inputs, mut copies) = (Vec::new(), vec![None; region.len()]);
    // For each value that is not loose, the outputs of the part that it waits for.
    let mut waits: Vec<Vec<usize>> = Vec::with_capacity(region.len());
    for (value, node) in region.nodes() {
        let mut depends: Vec<usize> = Vec::new();
        for before in region.predecessors(value).filter(|_| !is_loose(value)) {
            depends
                .extend(outputs.binary_search(&before).ok().iter().chain(&waits[before.index()]));
        }
        depends.sort_unstable();
        depends.dedup();
        waits.push(depends);
        let Some(operation) = node.operation().filter(|_| is_loose(value)) else { continue };
        let copy = operation.map_args(|arg| {
            *copies[arg.index()].get_or_insert_with(|| match region.constant(arg) {
                Some(constant) => builder.constant(constant),
                None => {
                    let ty = type_of(region, arg);
                    inputs.push(arg);
                    builder.declare(Input {
                        facts: facts[arg.index()].declarable(ty.kind),
                        uniform: uniform[arg.index()],
                        depends: waits[arg.index()].clone(),
                        ..Input::new(format!("x{}", arg.index()), ty)
                    })
                }
            })
        });
        copies[value.index()] = Some(builder.push(copy));
    }
    for &value in &outputs {
        let output =
            Output::new(format!("y{}", value.index()), copies[value.index()].expect("it is loose"));
        builder.export(Output { kind: type_of(region, value).kind, varying: true, ..output });
    }
    let (program, _) = builder.finish_mapped().expect("a part of a region has no cycle");
    Patch { program, inputs, outputs }
}

/// How the maker of a value means it to be read.
pub(super) fn type_of(region: &Program, mut value: Value) -> Type {
    loop {
        match region.node(value) {
            Node::Input(index) => return region.inputs[*index].ty,
            Node::Op(operation) if operation.op.copies(1) && operation.op.arity() > 1 => {
                let arms = &operation.args()[1..];
                value = arms[usize::from(region.constant(arms[0]).is_some())];
            }
            Node::Op(operation) => {
                return Type::new(operation.op.result().kind, region.size(value));
            }
            Node::Const(_) => return Type::new(Kind::Uint, region.size(value)),
        }
    }
}

/// The region with the patch's program in the place of the values that it computes.
/// `None` if that would make a value depend on itself.
pub(super) fn apply(region: &Program, patch: &Patch) -> Option<Program> {
    /// A value of the region, or of the patch.
    #[derive(Clone, Copy)]
    enum Place {
        Old(Value),
        New(Value),
    }
    let mut replaced = vec![None; region.len()];
    for (old, new) in patch.outputs.iter().zip(&patch.program.outputs) {
        replaced[old.index()] = Some(new.value);
    }
    let follow = |mut place: Place| {
        if let Place::Old(value) = place {
            place = replaced[value.index()].map_or(place, Place::New);
        }
        match place {
            Place::New(value) => match *patch.program.node(value) {
                Node::Input(index) => Place::Old(patch.inputs[index]),
                _ => place,
            },
            old => old,
        }
    };
    let slot = |place| match place {
        Place::Old(value) => value.index(),
        Place::New(value) => region.len() + value.index(),
    };
    let mut builder = Builder::like(region);
    let mut copies: Vec<Option<Value>> = vec![None; region.len() + patch.program.len()];
    let mut opened = vec![false; copies.len()];
    for output in &region.outputs {
        let root = follow(Place::Old(output.value));
        let mut pending = vec![root];
        while let Some(&place) = pending.last() {
            let (program, value, same): (_, _, fn(Value) -> Place) = match place {
                Place::Old(value) => (region, value, Place::Old),
                Place::New(value) => (&patch.program, value, Place::New),
            };
            let node = program.node(value);
            let missing = node
                .args()
                .iter()
                .map(|&arg| follow(same(arg)))
                .filter(|&arg| copies[slot(arg)].is_none());
            let waiting = pending.len();
            pending.extend(missing);
            if pending.len() > waiting {
                (!std::mem::replace(&mut opened[slot(place)], true)).then_some(())?;
                continue;
            }
            let copy = |operation: Operation| {
                operation.map_args(|arg| copies[slot(follow(same(arg)))].unwrap_or_default())
            };
            copies[slot(place)] = Some(match *node {
                Node::Input(index) => Value::new(index),
                Node::Const(bits) => builder.constant(Scalar::new(program.size(value), bits)),
                Node::Op(operation) => builder.push(copy(operation)),
            });
            pending.pop();
        }
        builder.export(Output { value: copies[slot(root)]?, ..output.clone() });
    }
    Some(builder.finish_mapped().ok()?.0)
}
