//! A whole shader as one graph of scalars. The NIR reader and the SPIR-V reader both produce it.
//!
//! The graph says exactly what the arithmetic computes. Of everything else it says only what is
//! made from what. Control flow is a tree of scopes, and each node has its home in one of them:
//!
//! ```text
//! s = a * b;              scope 0, frequency 1      n2 = fmul n0 n1
//! while (...) {           scope 1, frequency 10     n3 = phi n2 n6      influenced by the exit test
//!     t = texture(s);                               n4 = event n3
//!                                                   n5 = opaque n4
//!     s = s + t;                                    n6 = fadd n3 n5
//! }
//! ```
//!
//! Every cycle passes through a phi or an influence. The [region cutter](super::regions) turns the
//! graph into one [`Program`](super::Program) per scope.

use std::ops::{Index, IndexMut};

use index_vec::{IndexVec, define_index_type, index_vec};
use smallvec::SmallVec;

use super::{Facts, Op, Scalar, Size, Type};
use crate::hash::Map;

define_index_type! {
    /// A node of a [`Graph`].
    pub(crate) struct NodeId = u32;
}

define_index_type! {
    /// A scope of a [`Graph`]. Its number is greater than that of the scope around it.
    pub(crate) struct ScopeId = u32;
}

pub(crate) type NodeIds = SmallVec<[NodeId; 4]>;

pub(crate) const ROOT_SCOPE: ScopeId = ScopeId::from_raw_unchecked(0);

/// How often a loop is taken to run, as in Mesa's statistics.
pub(crate) const TURNS_OF_A_LOOP: u32 = 10;

/// `T` is what a reader needs to know about a node in order to name it or to write it back.
#[derive(Clone, Debug)]
pub(crate) struct Graph<T> {
    pub nodes: IndexVec<NodeId, Node<T>>,
    pub scopes: IndexVec<ScopeId, Scope>,
    /// The values that leave the shader or steer it. Only what they use is live.
    pub roots: Vec<NodeId>,
    /// What a node depends on besides its uses: the branches that choose among a phi's arms, and
    /// the stores that a load may see.
    pub influences: Map<NodeId, Vec<NodeId>>,
    /// What the source language guarantees about some opaque values.
    pub facts: Map<NodeId, Facts>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node<T> {
    pub def: Def,
    pub ty: Type,
    pub scope: ScopeId,
    /// Whether the region of its scope holds it. An operation always has a region. A value without
    /// one, such as a uniform, is a separate input of every region that reads it.
    pub in_region: bool,
    /// The same in all lanes.
    pub uniform: bool,
    pub marks: Marks,
    pub info: T,
}

/// What defines a node, with the nodes that it uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Def {
    /// `rounded` if folding made it, so that another compiler might get other last bits.
    Const {
        value: Scalar,
        rounded: bool,
    },
    Op(Op, NodeIds),
    /// One of these arms.
    Phi(NodeIds),
    /// A scalar that is some unknown function of these.
    Opaque(NodeIds),
    /// No scalar: an instruction that is not modelled, a branch, a memory, a pointer or an image.
    Event(NodeIds),
}

/// What the shader says about a node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    /// NIR's `!`.
    pub exact: bool,
    pub waived: super::Waived,
    /// It, and all that feeds it, must keep its bits.
    pub precise: bool,
    /// Other shaders compute it too, and must agree.
    pub invariant: bool,
    /// It is part of the position, and has this number among those parts.
    pub position: Option<u32>,
    /// `RelaxedPrecision`.
    pub mediump: bool,
    /// A driver may compute it in 16 bits. Rules are proved for all 32, so it is not rewritten.
    pub narrow_integer: bool,
    /// The other arm of an `if` has the same operation. Mesa computes the two once, unless they
    /// are rewritten differently.
    pub in_both_arms: bool,
    /// It is read from a texture.
    pub texel: bool,
}

/// Code that runs under the same conditions, in the same loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    pub parent: ScopeId,
    pub kind: ScopeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    /// It runs whenever its parent does, but is optimized apart from it.
    Block,
    /// An arm of an `if`, or a case of a `switch`.
    Branch,
    Loop,
    /// It was flattened or unrolled, and its nodes now belong to its parent.
    Absorbed,
}

impl<T> Node<T> {
    pub fn new(def: Def, ty: Type, scope: ScopeId, info: T) -> Node<T> {
        let in_region = matches!(def, Def::Op(..));
        Node { def, ty, scope, in_region, uniform: false, marks: Marks::default(), info }
    }

    pub fn is_operation(&self) -> bool {
        matches!(self.def, Def::Op(..))
    }

    pub fn uses(&self) -> &[NodeId] {
        match &self.def {
            Def::Const { .. } => &[],
            Def::Op(_, uses) | Def::Phi(uses) | Def::Opaque(uses) | Def::Event(uses) => uses,
        }
    }

    /// Adds arms to a phi, or uses to an event or an opaque value.
    pub fn add_uses(&mut self, more: impl IntoIterator<Item = NodeId>) {
        match &mut self.def {
            Def::Phi(uses) | Def::Opaque(uses) | Def::Event(uses) => uses.extend(more),
            Def::Const { .. } | Def::Op(..) => unreachable!("its uses are fixed"),
        }
    }
}

impl<T> Graph<T> {
    pub fn new() -> Graph<T> {
        Graph {
            nodes: IndexVec::new(),
            scopes: index_vec![Scope { parent: ROOT_SCOPE, kind: ScopeKind::Block }],
            roots: Vec::new(),
            influences: Map::default(),
            facts: Map::default(),
        }
    }

    pub fn size(&self, node: NodeId) -> Size {
        self[node].ty.size
    }

    pub fn as_constant(&self, node: NodeId) -> Option<Scalar> {
        match self[node].def {
            Def::Const { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn influences_on(&self, node: NodeId) -> &[NodeId] {
        self.influences.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The scope itself, or the one that has absorbed it.
    pub fn resolve(&self, mut scope: ScopeId) -> ScopeId {
        while self.scopes[scope].kind == ScopeKind::Absorbed {
            scope = self.scopes[scope].parent;
        }
        scope
    }

    pub fn home(&self, node: NodeId) -> ScopeId {
        self.resolve(self[node].scope)
    }

    /// Whether `inner` is inside `outer`, and is not the same.
    pub fn encloses(&self, outer: ScopeId, mut inner: ScopeId) -> bool {
        let is_deeper = inner > outer;
        while inner > outer {
            inner = self.scopes[inner].parent;
        }
        is_deeper && inner == outer
    }

    /// An estimate of how often each scope runs in one invocation. A branch is taken half the time.
    pub fn frequencies(&self) -> IndexVec<ScopeId, f64> {
        let mut frequencies: IndexVec<ScopeId, f64> = IndexVec::new();
        for scope in &self.scopes {
            let factor = match scope.kind {
                ScopeKind::Block | ScopeKind::Absorbed => 1.0,
                ScopeKind::Branch => 0.5,
                ScopeKind::Loop => TURNS_OF_A_LOOP.into(),
            };
            frequencies.push(factor * frequencies.get(scope.parent).unwrap_or(&1.0));
        }
        frequencies
    }

    /// For each scope, the number of loops that it is in.
    pub fn loop_depths(&self) -> IndexVec<ScopeId, u32> {
        let mut depths: IndexVec<ScopeId, u32> = IndexVec::new();
        for scope in &self.scopes {
            let outside = depths.get(scope.parent).copied().unwrap_or(0);
            depths.push(outside + u32::from(scope.kind == ScopeKind::Loop));
        }
        depths
    }

    /// For each node, the number of loops that it is in once a driver has moved each operation out
    /// of the loops in which its operands do not change.
    pub fn hoisted_depths(&self) -> IndexVec<NodeId, u32> {
        let (of_scopes, mut depths) = (self.loop_depths(), IndexVec::<NodeId, u32>::new());
        for node in &self.nodes {
            let own = of_scopes[node.scope];
            depths.push(match &node.def {
                Def::Op(_, args) => args.iter().map(|&arg| depths[arg].min(own)).max().unwrap_or(0),
                _ => own,
            });
        }
        depths
    }

    /// For each node, whether a path of `next` leads to it from one of `starts`.
    pub fn reachable<I: IntoIterator<Item = NodeId>>(
        &self,
        mut starts: Vec<NodeId>,
        next: impl Fn(NodeId) -> I,
    ) -> IndexVec<NodeId, bool> {
        let mut reached = index_vec![false; self.nodes.len()];
        while let Some(node) = starts.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                starts.extend(next(node));
            }
        }
        reached
    }

    /// For each node, whether a root needs it.
    pub fn live(&self) -> IndexVec<NodeId, bool> {
        self.reachable(self.roots.clone(), |node| self[node].uses().iter().copied())
    }
}

impl<T> Index<NodeId> for Graph<T> {
    type Output = Node<T>;

    fn index(&self, node: NodeId) -> &Node<T> {
        &self.nodes[node]
    }
}

impl<T> IndexMut<NodeId> for Graph<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut Node<T> {
        &mut self.nodes[node]
    }
}
