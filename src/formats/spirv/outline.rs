//! An entry point as a whole: all its arithmetic, what else it does, and how much it keeps live.

use index_vec::{IndexVec, index_vec};

use super::flat::{Flat, Role, SourceId, Step};
use super::grammar::is_sample;
use super::types::Types;
use crate::hash::Map;
use crate::ir::graph::{Def, NodeId, ScopeId, ScopeKind};
use crate::ir::{Builder, Denormals, Dialect, Input, Operation, Program, Stage, Value};

/// Deeper loops count as part of the one around them.
const MOST_NESTED_LOOPS: u32 = 3;

/// Dead code is left out of all of this.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The operations of all its scopes as one program, since a driver simplifies across blocks.
    pub arithmetic: Program,
    /// The operations that stay in at least one loop, those that stay in two, and so on.
    pub in_loops: Vec<Program>,
    /// The scalars that it reads from inputs.
    pub inputs: u64,
    pub samples: u64,
    /// The other instructions that are not modelled: loads, stores, barriers and so on.
    pub opaque: u64,
    pub phis: u64,
    /// The arms of branches and the bodies of loops.
    pub bodies: u64,
    /// For each basic block, the most scalars that are live at once and differ from lane to lane,
    /// with the instructions in the order in which they are written.
    pub pressures: Vec<u64>,
}

impl Outline {
    pub(super) fn of(flat: &Flat, types: &Types) -> Outline {
        let (graph, live) = (&flat.graph, flat.graph.live());
        let mut outline = Outline::default();
        let mut ranges = LiveRanges::new(flat);
        for (id, node) in graph.nodes.iter_enumerated().filter(|&(id, _)| live[id]) {
            outline.inputs +=
                u64::from(node.info.ubiquitous && !node.uniform && is_scalar(flat, id));
            outline.phis += u64::from(matches!(node.def, Def::Phi(_)));
            node.uses().iter().for_each(|&used| ranges.extend(used, node.info.time, node.scope));
        }
        for body in flat.body.with_inner() {
            outline.bodies += u64::from(!body.steps.is_empty());
            for step in &body.steps {
                let &Step::Source(id) = step else { continue };
                let source = &flat.sources[id];
                if source.role == Role::Effect {
                    let used = source.parts().into_iter().filter_map(|part| flat.node(part));
                    used.for_each(|used| ranges.extend(used, id, body.scope));
                }
                let is_own = |&node: &NodeId| live[node] && graph[node].info.time == id;
                match source.role {
                    Role::Opaque if !source.results.iter().any(is_own) => {}
                    _ if source.op().is_some_and(is_sample) => outline.samples += 1,
                    Role::Opaque | Role::Effect => outline.opaque += 1,
                    _ => {}
                }
            }
        }
        // Once its loops are unrolled, a driver keeps a small array in registers.
        let variables =
            flat.sources.iter().filter(|own| own.role == Role::Variable && live[own.results[0]]);
        let pointees = variables.filter_map(|own| types.pointee(own.ty?));
        let in_arrays: usize = pointees.map(|ty| types.cells(ty).len()).sum();
        let pressures = ranges.peaks().into_iter().map(|peak| peak + in_arrays as u64).collect();
        let depths = graph.hoisted_depths();
        let deepest = depths.iter().copied().max().unwrap_or(0).min(MOST_NESTED_LOOPS);
        let within = |loops: u32| arithmetic(flat, &live, |id| depths[id] >= loops);
        let in_loops = (1..=deepest).map(within).collect();
        Outline { arithmetic: within(0), in_loops, pressures, ..outline }
    }
}

/// The `wanted` operations as one program.
fn arithmetic(
    flat: &Flat,
    live: &IndexVec<NodeId, bool>,
    wanted: impl Fn(NodeId) -> bool,
) -> Program {
    let is_inside = |id: NodeId| flat.graph[id].is_operation() && wanted(id);
    let graph = &flat.graph;
    let mut builder =
        Builder::for_shader(Stage::Fragment, Denormals::Either).in_dialect(Dialect::Spirv);
    let mut values: IndexVec<NodeId, Option<Value>> = index_vec![None; graph.nodes.len()];
    let (mut results, mut homes) = (graph.roots.clone(), Map::default());
    let input = |builder: &mut Builder, node: NodeId| {
        let input = Input::new(format!("x{}", builder.draft.inputs.len()), graph[node].ty);
        builder.declare(Input { uniform: graph[node].uniform, ..input })
    };
    for (id, node) in graph.nodes.iter_enumerated().filter(|&(id, _)| live[id]) {
        let (Def::Op(op, args), true) = (&node.def, wanted(id)) else {
            results.extend(node.uses());
            continue;
        };
        let mut operands = Vec::new();
        for &arg in args {
            let arg = if graph[arg].is_operation() { arg } else { graph.first_twin(arg) };
            operands.push(*values[arg].get_or_insert_with(|| match graph.as_constant(arg) {
                Some(constant) => builder.constant(constant),
                None => input(&mut builder, arg),
            }));
        }
        let operation = |args: &[Value]| Operation::new(*op, args).marked(node.marks.exact, false);
        let mut value = builder.push(operation(&operands));
        // A driver shares no operation between unrelated scopes, so the twin gets another operand.
        if *homes.entry(value).or_insert(graph.home(id)) != graph.home(id)
            && !node.marks.in_both_arms
            && !op.is_sign_modifier()
            && let Some(slot) = args.iter().position(|&arg| graph.as_constant(arg).is_none())
        {
            results.push(args[slot]);
            operands[slot] = input(&mut builder, args[slot]);
            value = builder.push(operation(&operands));
        }
        values[id] = Some(value);
    }
    for id in results.into_iter().filter(|&id| is_inside(id)) {
        if let Some(value) = values[id].take() {
            builder.output(format!("y{}", id.index()), value);
        }
    }
    builder.finish().unwrap_or_default()
}

fn is_scalar(flat: &Flat, node: NodeId) -> bool {
    matches!(flat.graph[node].def, Def::Op(..) | Def::Phi(_) | Def::Opaque(_))
}

/// As in a linear-scan allocator, a value is live from its definition to its last use, and to the
/// end of any loop that uses it from outside.
struct LiveRanges<'f, 'a> {
    flat: &'f Flat<'a>,
    ranges: IndexVec<NodeId, Option<(SourceId, SourceId)>>,
    /// The last source within each scope.
    ends: IndexVec<ScopeId, SourceId>,
}

impl<'f, 'a> LiveRanges<'f, 'a> {
    fn new(flat: &'f Flat<'a>) -> Self {
        let scopes = &flat.graph.scopes;
        let mut ends = index_vec![0; scopes.len()];
        flat.sources.iter().enumerate().for_each(|(id, source)| ends[source.scope] = id);
        for (id, scope) in scopes.iter_enumerated().rev() {
            ends[scope.parent] = ends[scope.parent].max(ends[id]);
        }
        LiveRanges { flat, ranges: index_vec![None; flat.graph.nodes.len()], ends }
    }

    /// Records a use of a value, at a time and in a scope.
    fn extend(&mut self, mut value: NodeId, time: SourceId, mut scope: ScopeId) {
        let graph = &self.flat.graph;
        // A negation or a magnitude is a modifier on its user's operand.
        while let Def::Op(op, args) = &graph[value].def
            && op.is_sign_modifier()
        {
            value = args[0];
        }
        let (node, mut end) = (&graph[value], time);
        if node.uniform || !is_scalar(self.flat, value) {
            return;
        }
        while scope > node.scope {
            if graph.scopes[scope].kind == ScopeKind::Loop {
                end = end.max(self.ends[scope]);
            }
            scope = graph.scopes[scope].parent;
        }
        // An input is interpolated just before its first use.
        let start = if node.info.ubiquitous { time } else { node.info.time };
        let range = self.ranges[value].get_or_insert((start, start));
        *range = (range.0.min(start), range.1.max(end));
    }

    /// The most ranges that overlap in each basic block.
    fn peaks(&self) -> Vec<u64> {
        let mut counts = vec![0i64; self.flat.sources.len() + 1];
        for &(start, end) in self.ranges.iter().flatten() {
            counts[start] += 1;
            counts[end] -= 1;
        }
        (1..counts.len()).for_each(|time| counts[time] += counts[time - 1]);
        let count = |step: &Step| match *step {
            Step::Source(time) => Some(counts[time] as u64),
            _ => None,
        };
        let bodies = self.flat.body.with_inner();
        let blocks = bodies.flat_map(|body| body.steps.split(|step| count(step).is_none()));
        blocks.filter_map(|block| block.iter().filter_map(count).max()).collect()
    }
}
