//! What the code around a region offers it: work that need not stay in its loop, and values that
//! are computed before it anyway.

use index_vec::{IndexVec, index_vec};

use super::Entry;
use super::graph::Info;
use crate::hash::Map;
use crate::ir::graph::{Def, Graph, NodeId};
use crate::ir::regions::Region;
use crate::ir::{Builder, Node, Operation, Output, Program, Value};

/// The most values that a region is offered, and the most of each value's users that are looked at.
const MOST_AVAILABLE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Surroundings {
    /// If the region is in a loop: for each of its inputs, whether it is the same in every turn.
    pub invariants: Option<Vec<bool>>,
    /// The values that an enclosing scope has already computed from the region's inputs, if there are
    /// any. It has the same inputs as the region.
    pub available: Option<Program>,
}

impl Entry<'_> {
    /// For each region, with the parts that are asked for.
    pub(crate) fn surroundings(
        &self,
        with_invariants: bool,
        with_available: bool,
    ) -> Vec<Surroundings> {
        let graph = &self.flat.graph;
        let (of_scopes, of_nodes) = (graph.loop_depths(), graph.hoisted_depths());
        let (live, mut users) = (graph.live(), index_vec![Vec::new(); graph.nodes.len()]);
        for (id, node) in graph.nodes.iter_enumerated().filter(|&(id, _)| live[id]) {
            node.uses().iter().for_each(|&used| users[used].push(id));
        }
        let of = |(region, program): (&Region, &Program)| {
            let depth = of_scopes[region.scope];
            let invariants = region.inputs.iter().map(|&input| of_nodes[input] < depth);
            let invariants = (with_invariants && depth > 0).then(|| invariants.collect());
            let available = with_available.then(|| available(graph, &users, region, program));
            Surroundings { invariants, available: available.flatten() }
        };
        self.regions.iter().zip(&self.shader.regions).map(of).collect()
    }
}

fn available(
    graph: &Graph<Info>,
    users: &IndexVec<NodeId, Vec<NodeId>>,
    region: &Region,
    program: &Program,
) -> Option<Program> {
    let start = program
        .operations()
        .map(|(value, _)| graph[region.nodes[value.index()]].info.time)
        .min()?;
    let dominates =
        |id: NodeId| graph[id].info.time < start && graph.encloses(graph.home(id), region.scope);
    let mut builder = Builder::like(program);
    let input = |(value, node): (Value, &Node)| match *node {
        Node::Input(index) => Some((region.nodes[value.index()], Value::new(index))),
        _ => None,
    };
    let mut pending: Vec<NodeId> = program.nodes().filter_map(input).map(|(id, _)| id).collect();
    let mut values: Map<NodeId, Value> = program.nodes().filter_map(input).collect();
    while let Some(known) = pending.pop().filter(|_| builder.draft.outputs.len() < MOST_AVAILABLE) {
        for &id in users[known].iter().take(MOST_AVAILABLE).filter(|&&id| dominates(id)) {
            let (Def::Op(op, args), marks) = (&graph[id].def, graph[id].marks) else { continue };
            let operand = |arg: &NodeId| match graph.as_constant(*arg) {
                Some(constant) => Some(builder.constant(constant)),
                None => values.get(arg).copied(),
            };
            let operands: Option<Vec<Value>> = args.iter().map(operand).collect();
            let is_new = !marks.exact && !marks.mediump && !values.contains_key(&id);
            if let Some(operands) = operands.filter(|_| is_new) {
                let value = builder.push(Operation::new(*op, &operands));
                builder.export(Output {
                    varying: true,
                    ..Output::new(format!("z{}", values.len()), value)
                });
                values.insert(id, value);
                pending.push(id);
            }
        }
    }
    builder.draft.outputs.first()?;
    // What an input waits for is an output of the region, which this program lacks.
    builder.draft.inputs.iter_mut().for_each(|input| input.depends.clear());
    builder.finish_mapped().ok().map(|(available, _)| available)
}
