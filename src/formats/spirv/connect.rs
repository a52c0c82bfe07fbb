//! Completes the graph of an entry point that has been read, so that it can be cut into regions.
//!
//! The reader adds a leaf before it knows all that the leaf is made from: a loop's phi gets its
//! second arm only at the end of the loop. So all leaves get their uses here, from their sources.

use super::flat::{Action, Flat, Part, Source};
use super::grammar::is_sample;
use super::module::Module;
use super::types::Cell;
use super::{Obstacle, Supported};
use crate::ir::graph::{Def, Marks, NodeId, NodeIds};
use crate::ir::{Op, Type};

pub(super) fn connect(flat: &mut Flat, supported: Supported) {
    let (effects, conditions) = flat.roots();
    let needed = effects.iter().flat_map(|&effect| flat.sources[effect].parts()).chain(conditions);
    flat.graph.roots = needed.filter_map(|part| flat.node(part)).collect();

    let Flat { sources, graph, .. } = flat;
    for (node, influence) in std::mem::take(&mut graph.pending_influences) {
        graph.influences.entry(node).or_default().push(influence);
    }
    for (index, source) in sources.iter().enumerate() {
        let is_own_leaf = |&node: &NodeId| {
            let node = &graph[node];
            matches!(node.def, Def::Opaque(_) | Def::Event(_))
                && node.info.origin.and_then(Part::source) == Some(index)
        };
        let leaves: NodeIds = source.results.iter().copied().filter(is_own_leaf).collect();
        if leaves.is_empty() {
            continue;
        }
        let is_phi = matches!(source.action, Action::Phi(..));
        let node_of = |part| match part {
            Part::Const(_, value) if is_phi => Some(graph.constant(value, false)),
            _ => part.node(sources),
        };
        let mut uses: NodeIds = source.parts().into_iter().filter_map(node_of).collect();
        if leaves.len() > 1 {
            // The results of one instruction share one list of its operands.
            uses = [graph.push(Def::Event(uses), Type::U32, Marks::default())][..].into();
        }
        for leaf in leaves {
            let node = &mut graph[leaf];
            let is_scalar = matches!(node.def, Def::Opaque(_));
            node.in_region = is_scalar && !node.info.ubiquitous && supported(Op::Mov, node.ty.size);
            node.marks.texel = source.op().is_some_and(is_sample);
            node.def = match (is_phi, is_scalar) {
                (true, _) => Def::Phi(uses.clone()),
                (false, true) => Def::Opaque(uses.clone()),
                (false, false) => Def::Event(uses.clone()),
            };
        }
    }
}

/// Inlining can make a phi of a type that SPIR-V allows no phi to have. Such a phi must be dead.
pub(super) fn check_phis(module: &Module, flat: &Flat) -> Result<(), Obstacle> {
    let live = flat.graph.live();
    let is_forbidden = |source: &Source| {
        matches!(source.action, Action::Phi(Cell::Opaque(ty), _) if !module.types.can_merge(ty))
            && source.results.iter().any(|&phi| live[phi])
    };
    if flat.sources.iter().any(is_forbidden) { Err(Obstacle::ForbiddenPhi) } else { Ok(()) }
}
