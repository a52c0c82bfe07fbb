//! Imports optimized regions into the graph, each new operation at the time of its first use. A
//! *time* is the number of the source at whose position an operation is written.

use spirv::Capability;

use super::expand::{self, Expander};
use crate::formats::spirv::Changes;
use crate::formats::spirv::flat::{Flat, SourceId};
use crate::formats::spirv::graph::{GraphBuilder, key};
use crate::formats::spirv::module::Module;
use crate::formats::spirv::opcodes::is_total;
use crate::hash::{Map, Set};
use crate::ir::graph::{Def, Marks, NodeId, NodeIds};
use crate::ir::regions::Region;
use crate::ir::{Kind, Node, Op, Patch, Program, Scalar, Size, Slot, Value};

/// An entry point and the changes to it.
pub(in crate::formats::spirv) struct Rewrite<'f, 'a> {
    pub(super) flat: &'f Flat<'a>,
    /// The entry point's graph, with the new nodes appended.
    pub(super) graph: GraphBuilder,
    /// The new node for each output of a region that has changed.
    pub(super) replacements: Map<NodeId, NodeId>,
    /// The nodes that keep their instructions even where an operand has changed.
    pub(super) frozen: Set<NodeId>,
    /// The operations, old and new, that the host may do.
    pub(super) movable: Set<NodeId>,
    /// The operations of a position that was optimized apart.
    pub(super) position: Set<NodeId>,
    /// The nodes that are loaded from the precomputed block, each with the number of its member.
    pub(super) precomputed: Map<NodeId, usize>,
    /// The old nodes that are written as scalar instructions, in order to use precomputed values.
    pub(super) scalarized: Set<NodeId>,
}

/// For each value of a patch, the time of the first output that needs it.
fn deadlines(graph: &GraphBuilder, region: &Region, patch: &Patch) -> Vec<SourceId> {
    let mut deadlines = vec![SourceId::MAX; patch.program.len()];
    for (output, old) in patch.program.outputs.iter().zip(&patch.outputs) {
        let deadline = &mut deadlines[output.value.index()];
        *deadline = graph.nodes[region.nodes[old.index()]].info.time.min(*deadline);
    }
    for (value, operation) in patch.program.operations().rev() {
        for arg in operation.args() {
            deadlines[arg.index()] = deadlines[arg.index()].min(deadlines[value.index()]);
        }
    }
    deadlines
}

/// Whether a patch to a region can be written.
pub(in crate::formats::spirv) fn fits(
    module: &Module,
    graph: &GraphBuilder,
    region: &Region,
    patch: &Patch,
) -> bool {
    let enabled = |slot: Slot, n| match (slot.kind, slot.size_at(n)) {
        (_, Size::B1 | Size::B32) => true,
        (Kind::Float, Size::B16) => module.has(Capability::Float16),
        (Kind::Float, _) => module.has(Capability::Float64),
        (_, Size::B8) => module.has(Capability::Int8),
        (_, Size::B16) => module.has(Capability::Int16),
        (_, Size::B64) => module.has(Capability::Int64),
    };
    let deadlines = deadlines(graph, region, patch);
    let mut first_uses: Map<NodeId, SourceId> = Map::default();
    for user in region.nodes.iter().map(|&node| &graph.nodes[node]) {
        for &arg in user.uses() {
            first_uses
                .entry(arg)
                .and_modify(|time| *time = user.info.time.min(*time))
                .or_insert(user.info.time);
        }
    }
    patch.program.nodes().all(|(value, node)| match *node {
        Node::Const(_) => true,
        Node::Input(index) => {
            let id = region.nodes[patch.inputs[index].index()];
            let (input, deadline) = (&graph.nodes[id], deadlines[value.index()]);
            match (input.info.ubiquitous, input.info.guarded) {
                (true, false) => true,
                // A `break` or a `discard` before its first use may be what guards it.
                (true, true) => first_uses.get(&id).is_some_and(|&time| time <= deadline),
                (false, _) => input.info.time <= deadline,
            }
        }
        Node::Op(operation) => {
            let (op, n) = (operation.op, patch.program.shared_size(&operation));
            let mut slots = op.operands().iter().copied().chain([op.result()]);
            expand::can_express(op, n)
                && is_total(op, |index| patch.program.constant(operation.args()[index]))
                && (matches!(op, Op::Bcsel | Op::Mov) || slots.all(|slot| enabled(slot, n)))
        }
    })
}

impl<'f, 'a> Rewrite<'f, 'a> {
    pub(in crate::formats::spirv) fn new(flat: &'f Flat<'a>) -> Self {
        Rewrite {
            flat,
            graph: flat.graph.clone(),
            replacements: Map::default(),
            frozen: Set::default(),
            movable: Set::default(),
            position: Set::default(),
            precomputed: Map::default(),
            scalarized: Set::default(),
        }
    }

    pub(in crate::formats::spirv) fn import(
        &mut self,
        region: &Region,
        before: &Program,
        changes: &Changes,
    ) {
        self.frozen.extend(changes.frozen.iter().map(|value| region.nodes[value.index()]));
        self.movable.extend(changes.movable.iter().map(|value| region.nodes[value.index()]));
        let mut nodes = Vec::with_capacity(before.len());
        let mut old = Map::default();
        for (value, node) in before.nodes() {
            nodes.push(match before.constant(value) {
                Some(constant) => self.graph.constant(constant, false),
                None => region.nodes[value.index()],
            });
            if let Node::Op(operation) = node {
                let args: NodeIds = operation.args().iter().map(|arg| nodes[arg.index()]).collect();
                old.insert((key(operation.op, &args), operation.mediump), nodes[value.index()]);
            }
        }
        let mut replaced: Map<Value, NodeId> = Map::default();
        // A position shares no old operation, whose fate depends on the rest of the shader.
        let nothing = Map::default();
        let patches = changes.patch.iter().map(|patch| (patch, false));
        for (patch, is_position) in patches.chain(changes.position.iter().map(|own| (own, true))) {
            let first = self.graph.nodes.next_idx();
            let new = self.add(region, patch, if is_position { &nothing } else { &old });
            let added = first.index()..self.graph.nodes.len();
            self.position.extend(added.filter(|_| is_position).map(NodeId::new));
            let pairs = patch
                .outputs
                .iter()
                .zip(&patch.program.outputs)
                .map(|(&was, is)| (was, new[is.value.index()]));
            replaced.extend(pairs.filter(|&(was, is)| nodes[was.index()] != is));
        }
        for (was, &is) in &replaced {
            let name = self.graph[nodes[was.index()]].info.variable.clone();
            let own = &mut self.graph[is].info.variable;
            *own = own.take().into_iter().chain(name).min();
        }
        self.replacements.extend(replaced.iter().map(|(was, &is)| (nodes[was.index()], is)));
        let outputs = region.outputs.iter().zip(&before.outputs);
        self.replacements.extend(
            outputs.filter_map(|(&node, output)| Some((node, *replaced.get(&output.value)?))),
        );
    }

    /// Adds a patch to the graph, reusing the `old` nodes where possible. Returns the node of each
    /// value.
    fn add(
        &mut self,
        region: &Region,
        patch: &Patch,
        old: &Map<(Def, bool), NodeId>,
    ) -> Vec<NodeId> {
        let deadlines = deadlines(&self.graph, region, patch);
        let mediump = patch.program.mediump_values();
        let new_outputs: Map<Value, Value> = (patch.outputs.iter().copied())
            .zip(patch.program.outputs.iter().map(|output| output.value))
            .collect();
        let mut new: Vec<NodeId> = Vec::with_capacity(patch.program.len());
        for (value, node) in patch.program.nodes() {
            (self.graph.scope, self.graph.time) = (region.scope, deadlines[value.index()]);
            new.push(match *node {
                Node::Input(index) => match new_outputs.get(&patch.inputs[index]) {
                    Some(output) => new[output.index()],
                    None => region.nodes[patch.inputs[index].index()],
                },
                Node::Const(bits) => {
                    self.graph.constant(Scalar::new(patch.program.size(value), bits), false)
                }
                Node::Op(operation) => {
                    let args: NodeIds =
                        operation.args().iter().map(|arg| new[arg.index()]).collect();
                    let usable = |existing: &NodeId| {
                        let existing = &self.graph.nodes[*existing];
                        existing.info.time <= self.graph.time
                            && (existing.marks.exact || !operation.exact)
                    };
                    let mediump = mediump[value.index()];
                    let existing = old.get(&(key(operation.op, &args), mediump));
                    existing.copied().filter(usable).unwrap_or_else(|| {
                        let marks = Marks { exact: operation.exact, mediump, ..Marks::default() };
                        let first = self.graph.nodes.len();
                        let node =
                            Expander { graph: &mut self.graph, marks }.expand(operation.op, &args);
                        let added = (first..self.graph.nodes.len()).map(NodeId::new);
                        self.movable.extend(added.filter(|_| !operation.pinned));
                        node
                    })
                }
            });
        }
        new
    }
}
