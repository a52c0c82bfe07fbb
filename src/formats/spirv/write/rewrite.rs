//! Brings optimized regions into the graph, beside the nodes that they replace.

use spirv::Capability;

use super::expand::{self, Expander};
use crate::formats::spirv::flat::{Flat, SourceId};
use crate::formats::spirv::graph::{Args, Graph, Marks, NodeId};
use crate::formats::spirv::module::Module;
use crate::formats::spirv::regions::Region;
use crate::hash::Map;
use crate::ir::{Kind, Node, Op, Program, Scalar, Size, Slot, Value};

/// An entry point and the changes to it.
pub(in crate::formats::spirv) struct Rewrite<'f, 'a> {
    pub(super) flat: &'f Flat<'a>,
    /// The entry point's graph, and after its nodes the new ones.
    pub(super) graph: Graph,
    /// The outputs of regions that have changed.
    pub(super) replacements: Map<NodeId, NodeId>,
}

/// For each value of a region's new program, the time of the first output that needs it.
fn deadlines(graph: &Graph, region: &Region, after: &Program) -> Vec<SourceId> {
    let mut deadlines = vec![SourceId::MAX; after.len()];
    for (output, &old) in after.outputs.iter().zip(&region.outputs) {
        if !graph.nodes[old].args().is_empty() {
            let deadline = &mut deadlines[output.value.index()];
            *deadline = graph.nodes[old].time.min(*deadline);
        }
    }
    for (value, operation) in after.operations().rev() {
        for arg in operation.args() {
            deadlines[arg.index()] = deadlines[arg.index()].min(deadlines[value.index()]);
        }
    }
    deadlines
}

/// Whether `after` can be written in the place of a region.
pub(in crate::formats::spirv) fn fits(
    module: &Module,
    graph: &Graph,
    region: &Region,
    after: &Program,
) -> bool {
    let enabled = |slot: Slot, n| match (slot.kind, slot.size_at(n)) {
        (_, Size::B1 | Size::B32) => true,
        (Kind::Float, Size::B16) => module.has(Capability::Float16),
        (Kind::Float, _) => module.has(Capability::Float64),
        (_, Size::B8) => module.has(Capability::Int8),
        (_, Size::B16) => module.has(Capability::Int16),
        (_, Size::B64) => module.has(Capability::Int64),
    };
    let deadlines = deadlines(graph, region, after);
    after.nodes().all(|(value, node)| match *node {
        Node::Const(_) => true,
        Node::Input(index) => {
            let input = &graph.nodes[region.inputs[index]];
            input.ubiquitous || input.time <= deadlines[value.index()]
        }
        Node::Op(operation) => {
            let (op, n) = (operation.op, after.shared_size(&operation));
            let mut slots = op.operands().iter().copied().chain([op.result()]);
            expand::can_write(op, n)
                && (matches!(op, Op::Bcsel | Op::Mov) || slots.all(|slot| enabled(slot, n)))
        }
    })
}

/// For each value of `after`, whether all the arithmetic that it stands in for was `RelaxedPrecision`.
fn relaxed_values(graph: &Graph, region: &Region, before: &Program, after: &Program) -> Vec<bool> {
    let is_marked = |value: Value| graph.nodes[region.nodes[value.index()]].marks.relaxed_precision;
    let mut was_relaxed = vec![true; before.len()];
    for (value, operation) in before.operations() {
        let own = operation.op.result().kind != Kind::Float || is_marked(value);
        was_relaxed[value.index()] =
            own && operation.args().iter().all(|arg| was_relaxed[arg.index()]);
    }
    let mut relaxed = vec![before.operations().any(|(value, _)| is_marked(value)); after.len()];
    for (old, new) in before.outputs.iter().zip(&after.outputs) {
        relaxed[new.value.index()] &= was_relaxed[old.value.index()];
    }
    for (value, operation) in after.operations().rev() {
        for arg in operation.args() {
            relaxed[arg.index()] &= relaxed[value.index()];
        }
    }
    relaxed
}

fn key(op: Op, mut args: Args) -> (Op, Args) {
    if op.commutes() {
        args[..2].sort_unstable();
    }
    (op, args)
}

impl<'f, 'a> Rewrite<'f, 'a> {
    pub(in crate::formats::spirv) fn new(flat: &'f Flat<'a>) -> Self {
        Rewrite { flat, graph: flat.graph.clone(), replacements: Map::default() }
    }

    /// Adds the operations of `after` that `before` does not have. Each runs where the first
    /// output that needs it did, so nothing moves ahead of a `break` or a `discard`.
    pub(in crate::formats::spirv) fn import(
        &mut self,
        region: &Region,
        before: &Program,
        after: &Program,
    ) {
        let mut nodes = Vec::with_capacity(before.len());
        let mut old = Map::default();
        for (value, node) in before.nodes() {
            nodes.push(match before.constant(value) {
                Some(constant) => self.graph.constant(constant, false),
                None => region.nodes[value.index()],
            });
            if let Node::Op(operation) = node {
                let args = operation.args().iter().map(|arg| nodes[arg.index()]).collect();
                old.insert(key(operation.op, args), nodes[value.index()]);
            }
        }
        let (deadlines, relaxed) = (
            deadlines(&self.graph, region, after),
            relaxed_values(&self.graph, region, before, after),
        );
        let mut new: Vec<NodeId> = Vec::with_capacity(after.len());
        for (value, node) in after.nodes() {
            (self.graph.scope, self.graph.time) = (region.scope, deadlines[value.index()]);
            new.push(match *node {
                Node::Input(index) => region.inputs[index],
                Node::Const(bits) => {
                    self.graph.constant(Scalar::new(after.size(value), bits), false)
                }
                Node::Op(operation) => {
                    let args: Args = operation.args().iter().map(|arg| new[arg.index()]).collect();
                    let usable = |twin: &NodeId| {
                        let twin = &self.graph.nodes[*twin];
                        twin.time <= self.graph.time && (twin.marks.exact || !operation.exact)
                    };
                    old.get(&key(operation.op, args.clone()))
                        .copied()
                        .filter(usable)
                        .unwrap_or_else(|| {
                            let marks = Marks {
                                exact: operation.exact,
                                relaxed_precision: relaxed[value.index()],
                                ..Marks::default()
                            };
                            Expander { graph: &mut self.graph, marks }.expand(operation.op, &args)
                        })
                }
            });
        }
        for ((&node, was), is) in region.outputs.iter().zip(&before.outputs).zip(&after.outputs) {
            if !self.graph.nodes[node].args().is_empty()
                && nodes[was.value.index()] != new[is.value.index()]
            {
                self.replacements.insert(node, new[is.value.index()]);
            }
        }
    }
}
