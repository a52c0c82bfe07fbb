//! Finds the booleans that Mesa has widened to 0 and -1, and makes them one bit again.
//!
//! A value is narrowed if it can only be 0 or -1, and logic, selects or phis join it to a comparison
//! or a condition. The second test leaves alone an integer that happens to have those two values.

use index_vec::{IndexVec, index_vec};

use super::graph::{Graph, node};
use crate::ir::graph::{Def, NodeId, NodeIds, ScopeId};
use crate::ir::{Kind, Op, Scalar, Size, Type};

pub(super) fn narrow(graph: &mut Graph) {
    let mut users: IndexVec<NodeId, NodeIds> = index_vec![NodeIds::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter_enumerated() {
        node.uses().iter().for_each(|&used| users[used].push(id));
    }
    let heirs = |id: NodeId| {
        let graph = &*graph;
        // Searching the arms of a phi would be quadratic if it has many.
        let inherits = move |&user: &NodeId| {
            matches!(graph[user].def, Def::Phi(_)) || bitwise_uses(graph, user).contains(&id)
        };
        users[id].iter().copied().filter(inherits)
    };

    let integers = users.indices().filter(|&id| is_integer(graph, id, &users[id])).collect();
    let integer = graph.reachable(integers, heirs);
    let evident =
        |&id: &NodeId| graph[id].info.condition || graph[id].info.kind == Some(Kind::Bool);
    let candidate = |&id: &NodeId| !integer[id] && graph.as_constant(id).is_none();
    let roots = users.indices().filter(evident).filter(candidate).collect();
    let boolean = graph.reachable(roots, |id| {
        bitwise_uses(graph, id).iter().copied().chain(heirs(id)).filter(candidate)
    });

    for (id, node) in graph.nodes.iter_mut_enumerated() {
        if boolean[id] {
            node.ty = Type::BOOL;
        }
        let is_narrowed = match &node.def {
            Def::Op(Op::Ieq | Op::Ine, uses) => {
                uses.iter().all(|&used| !integer[used]) && uses.iter().any(|&used| boolean[used])
            }
            Def::Op(op, _) => boolean[id] && is_bitwise(*op),
            _ => false,
        };
        if is_narrowed {
            node.info.n = Size::B1;
        }
    }
}

/// Converts each operand that has another size than its operation reads. Only a boolean can have.
pub(super) fn convert_operands(graph: &mut Graph) {
    for id in graph.nodes.indices() {
        let Def::Op(op, mut args) = graph[id].def.clone() else { continue };
        let (n, scope) = (graph[id].info.n, graph[id].scope);
        for (arg, slot) in args.iter_mut().zip(op.operands()) {
            *arg = convert(graph, *arg, slot.size_at(n), scope);
        }
        graph[id].def = Def::Op(op, args);
    }
}

/// A boolean at the `wanted` size, where true is all ones.
fn convert(graph: &mut Graph, mut value: NodeId, wanted: Size, scope: ScopeId) -> NodeId {
    let (size, known) = (graph.size(value), graph.as_constant(value));
    let mut add = |def, size| graph.nodes.push(node(def, size, scope));
    let constant = |size, bits| Def::Const { value: Scalar::new(size, bits), rounded: false };
    if size == wanted {
        return value;
    } else if let Some(known) = known {
        return add(constant(wanted, if known.bits() == 0 { 0 } else { wanted.mask() }), wanted);
    } else if size != Size::B1 {
        let zero = add(constant(size, 0), size);
        value = add(Def::Op(Op::Ine, [value, zero][..].into()), Size::B1);
    }
    let widen = match wanted {
        Size::B1 => return value,
        Size::B8 => Op::B2i8,
        Size::B16 => Op::B2i16,
        Size::B32 => Op::B2i32,
        Size::B64 => Op::B2i64,
    };
    [widen, Op::Ineg].into_iter().fold(value, |arg, op| add(Def::Op(op, [arg][..].into()), wanted))
}

/// Whether the result is 0 or -1 whenever the unsized operands are.
fn is_bitwise(op: Op) -> bool {
    matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Bcsel)
}

/// The values that make this one 0 or -1 if they all are.
fn bitwise_uses(graph: &Graph, id: NodeId) -> &[NodeId] {
    match &graph[id].def {
        Def::Op(Op::Bcsel, uses) => &uses[1..],
        Def::Op(op, uses) if is_bitwise(*op) => uses,
        Def::Phi(arms) => arms,
        _ => &[],
    }
}

/// Whether the value may be something other than 0 and -1, whatever it is made of.
fn is_integer(graph: &Graph, id: NodeId, users: &[NodeId]) -> bool {
    let node = &graph[id];
    let reads_a_number = |&user: &NodeId| match &graph[user].def {
        Def::Op(op, uses) => {
            let mut operands = uses.iter().zip(op.operands());
            !is_bitwise(*op) && operands.any(|(&used, slot)| used == id && slot.kind != Kind::Bool)
        }
        _ => false,
    };
    match node.def {
        _ if node.ty.size == Size::B1 || node.info.kind == Some(Kind::Bool) => false,
        Def::Const { value, .. } => value.bits() != 0 && value.bits() != node.ty.size.mask(),
        Def::Op(op, _) => !is_bitwise(op),
        Def::Opaque(_) => !node.info.condition || users.iter().any(reads_a_number),
        Def::Phi(_) | Def::Event(_) => false,
    }
}
