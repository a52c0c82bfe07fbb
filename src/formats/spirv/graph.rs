//! Builds the graph of an entry point while its instructions are read.
//!
//! Like a driver, the builder shares an operation with its twin in an enclosing scope, but not with
//! a twin in another arm.

use std::ops::{Deref, DerefMut, Range};

use index_vec::{IndexVec, index_vec};

use super::binary::Id;
use super::interface::Path;
use super::part::{Part, SourceId};
use super::types::Cell;
use crate::hash::Map;
use crate::ir::graph::{
    Def, Graph, Marks, Node, NodeId, NodeIds, ROOT_SCOPE, Scope, ScopeId, ScopeKind,
};
use crate::ir::regions::Names;
use crate::ir::{Kind, Op, Scalar, Type};

/// What the writer needs to know about a node.
#[derive(Clone, Debug, Default)]
pub(super) struct Info {
    /// The source that made it.
    pub(super) time: SourceId,
    /// The cell of that source that holds it, unless it is an intermediate result.
    pub(super) origin: Option<Part>,
    /// The read-only variable that it is read from, and where in that.
    pub(super) place: Option<Box<(Id, Path)>>,
    /// What the shader's source calls it.
    pub(super) name: Option<Box<str>>,
    /// The first named variable that it is stored in, for the host's code.
    pub(super) variable: Option<Box<str>>,
    /// An opaque value that is the same wherever it is read, such as a uniform.
    pub(super) ubiquitous: bool,
    /// A ubiquitous value that must not be read unless the module reads it: its descriptor may be
    /// unbound, or the bound range may end before it.
    pub(super) guarded: bool,
}

impl Names for Info {
    fn input(graph: &Graph<Info>, node: NodeId) -> String {
        graph[node].info.name.as_deref().map_or_else(|| format!("x{}", node.index()), str::to_owned)
    }

    fn output(graph: &Graph<Info>, node: NodeId) -> String {
        let position = graph[node].marks.position;
        position.map_or(format!("y{}", node.index()), |number| format!("position{number:04}"))
    }
}

/// A graph, with the tables that adding to it needs.
#[derive(Clone, Debug)]
pub(super) struct GraphBuilder {
    graph: Graph<Info>,
    /// For each scope, whether the reader is still inside it.
    open: IndexVec<ScopeId, bool>,
    twins: Map<Def, NodeIds>,
    /// For a node that is in both arms of an `if`, its twin in the first.
    firsts: Map<NodeId, NodeId>,
    /// Pairs of a node and an influence on it, in a list that the reader can cut back.
    pub(super) pending_influences: Vec<(NodeId, NodeId)>,
    /// The constant divisors, by their reciprocals.
    pub(super) divisors: Map<Scalar, Scalar>,
    /// The nodes of the first arm of each `if` whose second arm is being read.
    pub(super) rivals: Vec<Range<NodeId>>,
    /// Where and when new nodes are made.
    pub(super) scope: ScopeId,
    pub(super) time: SourceId,
}

impl Deref for GraphBuilder {
    type Target = Graph<Info>;

    fn deref(&self) -> &Graph<Info> {
        &self.graph
    }
}

impl DerefMut for GraphBuilder {
    fn deref_mut(&mut self) -> &mut Graph<Info> {
        &mut self.graph
    }
}

impl GraphBuilder {
    pub(super) fn new() -> GraphBuilder {
        GraphBuilder {
            graph: Graph::new(),
            open: index_vec![true],
            twins: Map::default(),
            firsts: Map::default(),
            pending_influences: Vec::new(),
            divisors: Map::default(),
            rivals: Vec::new(),
            scope: ROOT_SCOPE,
            time: 0,
        }
    }

    /// Opens a scope inside the current one, and makes it current.
    pub(super) fn open_scope(&mut self, kind: ScopeKind) -> ScopeId {
        self.graph.scopes.push(Scope { parent: self.scope, kind });
        self.scope = self.open.push(true);
        self.scope
    }

    pub(super) fn close_scope(&mut self) {
        self.open[self.scope] = false;
        self.scope = self.scopes[self.scope].parent;
    }

    /// Makes a closed scope a part of its parent.
    pub(super) fn absorb(&mut self, scope: ScopeId) {
        self.scopes[scope].kind = ScopeKind::Absorbed;
    }

    pub(super) fn is_open(&self, scope: ScopeId) -> bool {
        self.open[self.resolve(scope)]
    }

    pub(super) fn push(&mut self, def: Def, ty: Type, marks: Marks) -> NodeId {
        let uniform = match &def {
            Def::Const { .. } => true,
            Def::Op(_, args) => args.iter().all(|&arg| self.nodes[arg].uniform),
            Def::Phi(_) | Def::Opaque(_) | Def::Event(_) => false,
        };
        let node = Node::new(def, ty, self.scope, Info { time: self.time, ..Info::default() });
        self.nodes.push(Node { uniform, marks, ..node })
    }

    /// Adds a node that is no operation. It gets its uses when the graph is [connected](super::connect).
    pub(super) fn leaf(&mut self, cell: Cell) -> NodeId {
        match cell {
            Cell::Scalar(ty) => self.push(Def::Opaque(NodeIds::new()), ty, Marks::default()),
            Cell::Opaque(_) => self.push(Def::Event(NodeIds::new()), Type::U32, Marks::default()),
        }
    }

    /// Makes a leaf available in every scope.
    pub(super) fn make_ubiquitous(&mut self, leaf: NodeId) {
        (self.nodes[leaf].scope, self.nodes[leaf].info.ubiquitous) = (ROOT_SCOPE, true);
    }

    pub(super) fn constant(&mut self, value: Scalar, rounded: bool) -> NodeId {
        let def = Def::Const { value, rounded };
        if let Some(known) = self.twins.get(&def) {
            return known[0];
        }
        let node = self.push(def.clone(), Type::new(Kind::Uint, value.size()), Marks::default());
        self.nodes[node].scope = ROOT_SCOPE;
        self.twins.entry(def).or_default().push(node);
        node
    }

    /// The value of a node, if it is a constant or its facts leave only one.
    pub(super) fn known_value(&self, node: NodeId) -> Option<Scalar> {
        self.as_constant(node).or_else(|| self.facts.get(&node)?.as_constant())
    }

    /// The type of an operation's result. A select has the type of its arms.
    pub(super) fn result_type(&self, op: Op, args: &[NodeId]) -> Type {
        let size = op.result().size_at(op.shared_size(|index| self.size(args[index])));
        let copied = (0..args.len())
            .filter(|&index| op.copies(index))
            .map(|index| self.nodes[args[index]].ty.kind);
        Type::new(copied.max().unwrap_or(op.result().kind), size)
    }

    /// Adds an operation as it is, or finds its twin of the same precision, which then has the
    /// stricter marks of the two.
    pub(super) fn intern(&mut self, op: Op, args: &[NodeId], marks: Marks) -> NodeId {
        let key = key(op, args);
        let mut twins = self.twins.get(&key).into_iter().flatten().rev();
        let is_usable =
            |twin: &Node<Info>| self.is_open(twin.scope) && twin.marks.mediump == marks.mediump;
        if let Some(&twin) = twins.find(|&&twin| is_usable(&self.nodes[twin])) {
            let known = &mut self.nodes[twin].marks;
            known.exact |= marks.exact;
            known.precise |= marks.precise;
            return twin;
        }
        let node = self.push(Def::Op(op, args.into()), self.result_type(op, args), marks);
        self.twins.entry(key).or_default().push(node);
        self.find_rival(node, op, args);
        node
    }

    /// The twin of a node in the first arm of an `if`, if it is in both. Else the node itself.
    pub(super) fn first_twin(&self, node: NodeId) -> NodeId {
        *self.firsts.get(&node).unwrap_or(&node)
    }

    /// Records that the leaves of a pure instruction repeat those of `rival`, if that is in the
    /// first arm of the `if` whose second is being read.
    pub(super) fn pair_leaves(&mut self, leaves: &[NodeId], rival: &[NodeId]) {
        let pairs = leaves.iter().copied().zip(rival.iter().copied());
        let arm = self.rivals.last();
        self.firsts.extend(pairs.filter(|(_, first)| arm.is_some_and(|arm| arm.contains(first))));
    }

    /// Marks a new node and its twin in the other arm, if it has one.
    fn find_rival(&mut self, node: NodeId, op: Op, args: &[NodeId]) {
        let firsts: NodeIds = args.iter().map(|&arg| self.first_twin(arg)).collect();

        let twins = self.twins.get(&key(op, &firsts)).into_iter().flatten().rev();
        if let Some(&rival) =
            twins.take(2).find(|twin| self.rivals.last().is_some_and(|arm| arm.contains(*twin)))
        {
            self.firsts.insert(node, rival);
            [rival, node].into_iter().for_each(|twin| self.nodes[twin].marks.in_both_arms = true);
        }
    }
}

/// The same for two operations exactly when they compute the same value.
pub(super) fn key(op: Op, args: &[NodeId]) -> Def {
    let mut sorted = NodeIds::from_slice(args);
    if op.commutes() {
        sorted[..2].sort_unstable();
    }
    Def::Op(op, sorted)
}
