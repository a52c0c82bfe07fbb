//! A whole shader as one graph of scalars and of the events that the optimizer does not model.

use std::fmt;
use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::syntax::Name;
use crate::hash::{Map, Set};
use crate::ir::{Facts, Kind, Op, Size};

pub(super) type Id = usize;
pub(super) type Ids = SmallVec<[Id; 4]>;

/// Nodes come after what they use, except for the arms of a merge and the uses of what spans blocks.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub facts: Map<Id, Facts>,
    /// The results of sampling a texture.
    pub texels: Set<Id>,
    /// The events that may write the position.
    pub positions: Vec<Id>,
}

pub(super) struct Node {
    pub role: Role,
    pub uses: Ids,
    /// `None` for what spans blocks: a register, a memory or a loop.
    pub block: Option<usize>,
    pub size: Size,
    pub uniform: bool,
    /// How the dump says that the value is read, if it does.
    pub kind: Option<Kind>,
    /// Some instruction reads it as a boolean.
    pub condition: bool,
    pub label: Label,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Constant(u64),
    /// Uses its operands.
    Operation {
        op: Op,
        n: Size,
        exact: bool,
    },
    /// A result of the event that it uses.
    Opaque,
    /// One of the values that it uses. The events that it uses decide which.
    Merge,
    /// No value: an opaque instruction, a branch or a memory. It uses values and earlier events.
    Event,
}

/// What the dump calls a scalar.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub name: Name,
    pub component: Option<char>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Name::Value(number) => write!(f, "%{number}")?,
            Name::Register(number) => write!(f, "r{number}")?,
        }
        self.component.iter().try_for_each(|letter| write!(f, ".{letter}"))
    }
}

impl Node {
    pub fn new(role: Role, size: Size, block: Option<usize>, uses: Ids) -> Node {
        let label = Label { name: Name::Value(0), component: None };
        Node { role, uses, block, size, uniform: false, kind: None, condition: false, label }
    }

    pub fn is_operation(&self) -> bool {
        matches!(self.role, Role::Operation { .. })
    }
}

impl Graph {
    pub fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// For each node, the nodes that use it.
    pub fn users(&self) -> Vec<Ids> {
        let mut users = vec![Ids::new(); self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            node.uses.iter().for_each(|&used| users[used].push(id));
        }
        users
    }

    /// For each node, whether a path of `next` leads to it from one of `roots`.
    pub fn flood<I: Iterator<Item = Id>>(
        &self,
        mut roots: Vec<Id>,
        next: impl Fn(Id) -> I,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        while let Some(id) = roots.pop() {
            if !std::mem::replace(&mut reached[id], true) {
                roots.extend(next(id));
            }
        }
        reached
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id]
    }
}
