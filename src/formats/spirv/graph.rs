//! What an entry point computes: one graph of scalar NIR operations, each with a home in a scope.
//!
//! Like the driver, the graph folds constants and shares an operation with its twin in an
//! enclosing scope, but not with one in another arm.

use std::ops::Range;

use smallvec::SmallVec;

use super::flat::{Part, SourceId};
use super::types::Cell;
use crate::hash::Map;
use crate::ir::{Kind, Op, Scalar, Size, Type};

pub(super) type NodeId = usize;
pub(super) type ScopeId = usize;
pub(super) type Args = SmallVec<[NodeId; 4]>;

pub(super) const ROOT_SCOPE: ScopeId = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Def {
    /// `rounded` if folding made it, and another compiler might get other last bits.
    Const {
        value: Scalar,
        rounded: bool,
    },
    Op(Op, Args),
    /// A scalar that the graph does not explain.
    Leaf,
    /// Something that is no scalar: a pointer, an image, a large array.
    Token,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) def: Def,
    pub(super) ty: Type,
    scope: ScopeId,
    /// The source that made it.
    pub(super) time: SourceId,
    /// The cell of that source that holds it, unless it is an intermediate result.
    pub(super) origin: Option<Part>,
    pub(super) marks: Marks,
    pub(super) uniform: bool,
    /// A leaf that is the same wherever it is read.
    pub(super) ubiquitous: bool,
    /// A ubiquitous leaf that must not be read unless the module reads it: its descriptor may be
    /// unbound, or the bound range may end before it.
    pub(super) guarded: bool,
}

/// What the module says about an operation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Marks {
    /// NIR's `!`.
    pub(super) exact: bool,
    /// It, and all that feeds it, must stay as it is.
    pub(super) precise: bool,
    /// It is written to a position or an `Invariant` output, or decides whether something is.
    pub(super) invariant: bool,
    /// Its number among the values that are written to a position.
    pub(super) position: Option<u32>,
    /// `RelaxedPrecision`.
    pub(super) mediump: bool,
    /// A driver may compute it in 16 bits. Rules are proved for all 32, so it is not rewritten.
    pub(super) narrow_integer: bool,
    /// The other arm of an `if` has its twin. Mesa computes the two once, unless they are rewritten apart.
    pub(super) in_both_arms: bool,
}

impl Node {
    pub(super) fn args(&self) -> &[NodeId] {
        match &self.def {
            Def::Op(_, args) => args,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Scope {
    open: bool,
    /// Itself, or the scope that it was flattened into.
    merged_into: ScopeId,
}

#[derive(Clone, Debug)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    scopes: Vec<Scope>,
    twins: Map<Def, SmallVec<[NodeId; 1]>>,
    /// For a node that is in both arms of an `if`, its twin in the first.
    firsts: Map<NodeId, NodeId>,
    /// What leaves and tokens depend on besides the operands of their sources: branches and stores.
    pub(super) influences: Vec<(NodeId, NodeId)>,
    /// The constant divisors, by their reciprocals.
    pub(super) divisors: Map<Scalar, Scalar>,
    /// The nodes of the first arm of each `if` whose second arm is being read.
    pub(super) rivals: Vec<Range<NodeId>>,
    /// Where and when new nodes are made.
    pub(super) scope: ScopeId,
    pub(super) time: SourceId,
}

impl Graph {
    pub(super) fn new() -> Graph {
        Graph {
            nodes: Vec::new(),
            scopes: vec![Scope { open: true, merged_into: ROOT_SCOPE }],
            twins: Map::default(),
            influences: Vec::new(),
            divisors: Map::default(),
            rivals: Vec::new(),
            firsts: Map::default(),
            scope: ROOT_SCOPE,
            time: 0,
        }
    }

    /// Opens a scope inside the current one, and makes it current.
    pub(super) fn open_scope(&mut self) -> ScopeId {
        self.scope = self.scopes.len();
        self.scopes.push(Scope { open: true, merged_into: self.scope });
        self.scope
    }

    pub(super) fn close_scope(&mut self, parent: ScopeId) {
        self.scopes[self.scope].open = false;
        self.scope = parent;
    }

    /// Makes a closed scope a part of the current one.
    pub(super) fn absorb(&mut self, scope: ScopeId) {
        self.scopes[scope].merged_into = self.scope;
    }

    pub(super) fn resolve(&self, mut scope: ScopeId) -> ScopeId {
        while self.scopes[scope].merged_into != scope {
            scope = self.scopes[scope].merged_into;
        }
        scope
    }

    pub(super) fn is_open(&self, scope: ScopeId) -> bool {
        self.scopes[self.resolve(scope)].open
    }

    pub(super) fn home(&self, node: NodeId) -> ScopeId {
        self.resolve(self.nodes[node].scope)
    }

    pub(super) fn push(&mut self, def: Def, ty: Type, marks: Marks) -> NodeId {
        let uniform = match &def {
            Def::Const { .. } => true,
            Def::Op(_, args) => args.iter().all(|&arg| self.nodes[arg].uniform),
            Def::Leaf | Def::Token => false,
        };
        let (scope, time) = (self.scope, self.time);
        self.nodes.push(Node {
            def,
            ty,
            scope,
            time,
            origin: None,
            marks,
            uniform,
            ubiquitous: false,
            guarded: false,
        });
        self.nodes.len() - 1
    }

    pub(super) fn leaf(&mut self, cell: Cell) -> NodeId {
        match cell {
            Cell::Scalar(ty) => self.push(Def::Leaf, ty, Marks::default()),
            Cell::Opaque(_) => self.push(Def::Token, Type::U32, Marks::default()),
        }
    }

    /// Makes a leaf available in every scope.
    pub(super) fn make_ubiquitous(&mut self, leaf: NodeId) {
        (self.nodes[leaf].scope, self.nodes[leaf].ubiquitous) = (ROOT_SCOPE, true);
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

    pub(super) fn find_constant(&self, value: Scalar) -> Option<NodeId> {
        Some(self.twins.get(&Def::Const { value, rounded: false })?[0])
    }

    pub(super) fn as_constant(&self, node: NodeId) -> Option<Scalar> {
        match self.nodes[node].def {
            Def::Const { value, .. } => Some(value),
            _ => None,
        }
    }

    pub(super) fn size(&self, node: NodeId) -> Size {
        self.nodes[node].ty.size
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
            |twin: &Node| self.is_open(twin.scope) && twin.marks.mediump == marks.mediump;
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

    /// Marks a new node and its twin in the other arm, if it has one.
    fn find_rival(&mut self, node: NodeId, op: Op, args: &[NodeId]) {
        let firsts: Args = args.iter().map(|arg| *self.firsts.get(arg).unwrap_or(arg)).collect();

        let twins = self.twins.get(&key(op, &firsts)).into_iter().flatten().rev();
        if let Some(&rival) =
            twins.take(2).find(|&twin| self.rivals.last().is_some_and(|arm| arm.contains(twin)))
        {
            self.firsts.insert(node, rival);
            [rival, node].into_iter().for_each(|twin| self.nodes[twin].marks.in_both_arms = true);
        }
    }
}

/// The same for two operations exactly when they compute the same value.
pub(super) fn key(op: Op, args: &[NodeId]) -> Def {
    let mut sorted = Args::from_slice(args);
    if op.commutes() {
        sorted[..2].sort_unstable();
    }
    Def::Op(op, sorted)
}
