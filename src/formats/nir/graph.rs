//! What the NIR reader knows about a node of the graph, and the pass that completes the graph.

use index_vec::{IndexVec, index_vec};

use super::syntax::Name;
use crate::ir::graph::{self, Def, NodeId, NodeIds, ScopeId};
use crate::ir::regions::Names;
use crate::ir::{Kind, Size, Type};

pub(super) type Graph = graph::Graph<Info>;
pub(super) type Node = graph::Node<Info>;

#[derive(Clone, Copy)]
pub(super) struct Info {
    /// What the dump calls it.
    pub name: Name,
    pub component: Option<char>,
    /// How the dump says that the value is read, if it does.
    pub kind: Option<Kind>,
    /// Whether some instruction reads it as a boolean.
    pub condition: bool,
    /// For an operation, the size that its unsized operands share.
    pub n: Size,
}

/// A node with no name, whose kind is not known yet.
pub(super) fn node(def: Def, size: Size, scope: ScopeId) -> Node {
    let info =
        Info { name: Name::Value(0), component: None, kind: None, condition: false, n: size };
    Node::new(def, Type::new(Kind::Uint, size), scope, info)
}

impl Names for Info {
    fn input(graph: &Graph, node: NodeId) -> String {
        let Info { name, component, .. } = graph[node].info;
        let suffix = component.map(|letter| format!(".{letter}")).unwrap_or_default();
        match name {
            Name::Value(number) => format!("%{number}{suffix}"),
            Name::Register(number) => format!("r{number}{suffix}"),
        }
    }
}

/// Marks every operation that feeds one of these writes to the position.
pub(super) fn mark_position(graph: &mut Graph, writes: Vec<NodeId>) {
    let sources = |id| graph[id].uses().iter().chain(graph.influences_on(id)).copied();
    let feeds = graph.reachable(writes, sources);
    for (node, _) in graph.nodes.iter_mut().zip(feeds).filter(|(_, feeds)| *feeds) {
        (node.marks.invariant, node.marks.position) = (node.is_operation(), Some(0));
    }
}

/// Gives each value the kind that its users read it as, through any selects and phis. If they do
/// not tell, it has the kind that the dump states.
pub(super) fn infer_kinds(graph: &mut Graph) {
    let mut kinds: IndexVec<NodeId, Option<Kind>> = index_vec![None; graph.nodes.len()];
    let mut copies: IndexVec<NodeId, NodeIds> = index_vec![NodeIds::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter_enumerated() {
        for (index, &used) in node.uses().iter().enumerate() {
            match node.def {
                _ if graph.as_constant(used).is_some() => {}
                Def::Op(op, _) if !op.copies(index) => {
                    let kind = Some(op.operands()[index].kind).filter(|&kind| kind != Kind::Bool);
                    kinds[used] = kinds[used].max(kind);
                }
                Def::Op(..) | Def::Phi(_) => {
                    copies[id].push(used);
                    copies[used].push(id);
                }
                _ => {}
            }
        }
    }
    kinds.iter_mut().zip(&graph.nodes).for_each(|(kind, node)| *kind = kind.or(node.info.kind));
    let mut known: Vec<NodeId> = kinds.indices().filter(|&id| kinds[id].is_some()).collect();
    while let Some(id) = known.pop() {
        for &copy in &copies[id] {
            if kinds[copy].is_none() {
                kinds[copy] = kinds[id];
                known.push(copy);
            }
        }
    }
    for (node, kind) in graph.nodes.iter_mut().zip(kinds) {
        node.ty = Type::new(kind.unwrap_or(Kind::Uint), node.ty.size);
    }
}
