//! Finds the booleans that Mesa has widened to 0 and -1, and makes them one bit again.
//!
//! A value is narrowed if it can only be 0 or -1, and logic, selects or merges join it to a comparison
//! or a condition. The second test leaves alone an integer that happens to have those two values.

use super::graph::{Graph, Id, Role};
use crate::ir::{Kind, Op, Size};

pub(super) fn narrow(graph: &mut Graph) {
    let users = graph.users();
    let ids = || 0..graph.nodes.len();
    let is_constant = |id: Id| matches!(graph[id].role, Role::Constant(_));
    let heirs = |id: Id| {
        let graph = &*graph;
        // Testing the user's few operands again would be quadratic for a merge of many arms.
        let inherits = move |&user: &Id| {
            graph[user].role == Role::Merge || bitwise_uses(graph, user).any(|u| u == id)
        };
        users[id].iter().copied().filter(inherits)
    };

    let integers = ids().filter(|&id| is_integer(graph, id, &users[id])).collect();
    let integer = graph.flood(integers, heirs);
    let evident = |&id: &Id| graph[id].condition || graph[id].kind == Some(Kind::Bool);
    let candidate = |&id: &Id| !integer[id] && !is_constant(id);
    let roots = ids().filter(evident).filter(candidate).collect();
    let boolean =
        graph.flood(roots, |id| bitwise_uses(graph, id).chain(heirs(id)).filter(candidate));

    for id in ids() {
        let uses = &graph[id].uses;
        let compares_booleans =
            uses.iter().all(|&used| !integer[used]) && uses.iter().any(|&used| boolean[used]);
        let node = &mut graph[id];
        if boolean[id] {
            node.size = Size::B1;
        }
        match &mut node.role {
            Role::Operation { op: Op::Ieq | Op::Ine, n, .. } if compares_booleans => *n = Size::B1,
            Role::Operation { op, n, .. } if boolean[id] && is_bitwise(*op) => *n = Size::B1,
            _ => {}
        }
    }
}

/// Whether the result is 0 or -1 whenever the unsized operands are.
fn is_bitwise(op: Op) -> bool {
    matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Bcsel)
}

/// The values that make this one 0 or -1 if they all are.
fn bitwise_uses(graph: &Graph, id: Id) -> impl Iterator<Item = Id> {
    let uses = match graph[id].role {
        Role::Operation { op: Op::Bcsel, .. } => &graph[id].uses[1..],
        Role::Operation { op, .. } if is_bitwise(op) => &graph[id].uses[..],
        Role::Merge => &graph[id].uses[..],
        _ => &[],
    };
    uses.iter().copied().filter(|&used| graph[used].role != Role::Event)
}

/// Whether the value may be something other than 0 and -1, whatever it is made of.
fn is_integer(graph: &Graph, id: Id, users: &[Id]) -> bool {
    let node = &graph[id];
    let reads_a_number = |&user: &Id| match graph[user].role {
        Role::Operation { op, .. } => {
            let mut operands = graph[user].uses.iter().zip(op.operands());
            !is_bitwise(op) && operands.any(|(&used, slot)| used == id && slot.kind != Kind::Bool)
        }
        _ => false,
    };
    match node.role {
        _ if node.size == Size::B1 || node.kind == Some(Kind::Bool) => false,
        Role::Constant(bits) => bits != 0 && bits != node.size.mask(),
        Role::Operation { op, .. } => !is_bitwise(op),
        Role::Opaque => !node.condition || users.iter().any(reads_a_number),
        Role::Merge | Role::Event => false,
    }
}
