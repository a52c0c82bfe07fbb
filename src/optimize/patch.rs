//! A part of a region as a program of its own, and the way back.

use crate::analysis::lasting_facts;
use crate::hash::Map;
use crate::ir::{
    Builder, Input, Kind, Node, Operation, Output, Patch, Program, Scalar, Type, Value,
};

/// The operations of a region that are not pinned. The pinned ones, which then stay exactly as they
/// are written, supply its inputs and take its outputs.
///
/// The part is also cut wherever mediump and full precision meet: the value leaves as an output and
/// comes back as an input. No rewrite can then mix the two.
pub(super) fn loose_part(region: &Program) -> Patch {
    let loose = |value: Value| region.node(value).operation().filter(|own| !own.pinned);
    let is_inside = |arg: Value, user: &Operation| {
        !user.pinned && loose(arg).is_some_and(|maker| maker.mediump == user.mediump)
    };
    let mut outputs: Vec<Value> = region.outputs.iter().map(|output| output.value).collect();
    for (_, user) in region.operations() {
        outputs.extend(user.args().iter().filter(|&&arg| !is_inside(arg, user)));
    }
    outputs.retain(|&value| loose(value).is_some());
    outputs.sort_unstable();
    outputs.dedup();

    let facts = lasting_facts(region);
    let uniform = region.uniform_values();
    let mut builder = Builder::with_modes_of(region);
    let mut inputs = Vec::new();
    // The copy of each value, as operations of each precision see it.
    let mut copies: Map<(Value, bool), Value> = Map::default();
    // For each value, the outputs of the part that it waits for if it is an input of the part.
    let mut waits: Vec<Vec<usize>> = Vec::with_capacity(region.len());
    for (value, _) in region.nodes() {
        let mut depends: Vec<usize> = outputs.binary_search(&value).into_iter().collect();
        for before in region.predecessors(value).filter(|_| loose(value).is_none()) {
            depends.extend(&waits[before.index()]);
        }
        depends.sort_unstable();
        depends.dedup();
        waits.push(depends);
        let Some(operation) = loose(value) else { continue };
        let mediump = operation.mediump;
        let copy = operation.map_args(|arg| {
            *copies.entry((arg, mediump)).or_insert_with(|| match region.constant(arg) {
                Some(constant) => builder.constant(constant),
                None => {
                    let ty = type_of(region, arg);
                    inputs.push(arg);
                    let suffix = if mediump { "m" } else { "" };
                    builder.declare(Input {
                        facts: facts[arg.index()].declarable(ty.kind),
                        uniform: uniform[arg.index()],
                        mediump,
                        depends: waits[arg.index()].clone(),
                        ..Input::new(format!("x{}{suffix}", arg.index()), ty)
                    })
                }
            })
        });
        copies.insert((value, mediump), builder.push(copy.with_mediump(false)));
    }
    for &value in &outputs {
        let copy = copies[&(value, loose(value).is_some_and(|own| own.mediump))];
        let output = Output::new(format!("y{}", value.index()), copy);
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
    // An input of the patch may be one of its outputs too, and is then followed again.
    let follow = |mut place: Place| loop {
        place = match place {
            Place::Old(value) => match replaced[value.index()] {
                Some(new) => Place::New(new),
                None => return place,
            },
            Place::New(value) => match *patch.program.node(value) {
                Node::Input(index) => Place::Old(patch.inputs[index]),
                _ => return place,
            },
        };
    };
    let mediump = patch.program.mediump_values();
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
                let is_new_mediump = matches!(place, Place::New(_)) && mediump[value.index()];
                operation
                    .with_mediump(operation.mediump || is_new_mediump)
                    .map_args(|arg| copies[slot(follow(same(arg)))].unwrap_or_default())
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
