//! A flat copy of the e-graph to match against. It stays valid while matches are applied, so the
//! search can stop the moment that the budget is spent.

use std::ops::Range;

use egg::Id;

use super::{EGraph, Term};
use crate::analysis::may_be_undefined;
use crate::ir::{Dialect, MAX_OPERANDS, Op, Size};

/// A Bloom filter of the kinds of node in a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Heads(u64);

impl Heads {
    pub const CONSTANT: Heads = Heads(1 << 63);

    pub fn of(op: Op) -> Heads {
        Heads(1 << (op as usize % 53))
    }

    /// The one constant that has these bits.
    pub fn literal(bits: u64) -> Heads {
        Heads(Heads::CONSTANT.0 | 1 << (53 + (crate::hash::hash64(&bits) >> 32) % 10))
    }

    pub fn includes(self, other: Heads) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ViewNode {
    pub class: Id,
    pub op: Op,
    pub n: Size,
    pub exact: bool,
    pub pinned: bool,
    pub operands: [Id; MAX_OPERANDS],
}

#[derive(Clone, Debug, Default)]
struct ViewClass {
    heads: Heads,
    constant: Option<u64>,
    nodes: Range<u32>,
}

pub(super) struct View {
    /// By id; only the canonical ones are filled.
    classes: Vec<ViewClass>,
    pub nodes: Vec<ViewNode>,
}

impl View {
    pub fn of(egraph: &EGraph) -> View {
        let mut classes = vec![ViewClass::default(); egraph.nodes().len()];
        let mut sizes = vec![Size::B32; classes.len()];
        egraph.classes().for_each(|class| sizes[usize::from(class.id)] = class.data.facts.size);
        let mut nodes = Vec::with_capacity(classes.len());
        for class in egraph.classes() {
            let view = &mut classes[usize::from(class.id)];
            view.constant = class.data.facts.as_constant().map(|constant| constant.bits());
            view.heads = view.constant.map_or(Heads::default(), Heads::literal);
            let start = nodes.len() as u32;
            // Leaves sort first. No form is cheaper than a leaf, so a class that has one is skipped.
            for term in &class.nodes {
                let &Term::Op { op, exact, operands } = term else { break };
                if egraph.analysis.dialect == Dialect::Spirv {
                    let facts = operands.map(|operand| &egraph[operand].data.facts);
                    if may_be_undefined(Dialect::Spirv, op, &facts[..op.arity()]) {
                        continue;
                    }
                }
                let n = op.shared_size(|index| sizes[usize::from(operands[index])]);
                nodes.push(ViewNode {
                    class: class.id,
                    op,
                    n,
                    exact,
                    pinned: class.data.pinned,
                    operands,
                });
                view.heads.0 |= Heads::of(op).0;
            }
            view.nodes = start..nodes.len() as u32;
        }
        View { classes, nodes }
    }

    pub fn heads(&self, class: Id) -> Heads {
        self.classes[usize::from(class)].heads
    }

    pub fn constant(&self, class: Id) -> Option<u64> {
        self.classes[usize::from(class)].constant
    }

    /// The operations of a class, sorted by opcode.
    pub fn members(&self, class: Id) -> &[ViewNode] {
        let Range { start, end } = self.classes[usize::from(class)].nodes;
        &self.nodes[start as usize..end as usize]
    }
}
