//! Chooses the values that the host computes in place of the shader.
//!
//! A value is *known* if the host can compute it from uniforms, by operations that need not keep
//! their bits. The *frontier* is the known values that the rest of the shader uses. Those that save
//! most get a member of the new block, and the work behind them dies.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Rewrite;
use super::live::Ref;
use crate::formats::host::{Precompute, PrecomputedBlock, Step, Work, can_compute};
use crate::formats::spirv::module::Module;
use crate::formats::spirv::uniforms::{Hidden, Uniforms, hidden_operations};
use crate::hash::{Map, Set};
use crate::ir::graph::{Def, NodeId};
use crate::ir::{Kind, MAX_OPERANDS, Op, Type};

/// A block has to save more instructions than this, since it is not free to bind and to load.
const PRICE_OF_A_BLOCK: f64 = 1.0;

/// The known values of all entry points. Equal ones are one step.
#[derive(Default)]
struct Steps {
    all: Vec<Step>,
    numbers: Map<(Work, Type), usize>,
}

/// How the shader uses a step of the frontier.
#[derive(Clone, Copy, Default)]
struct Demand {
    frequency: f64,
    is_for_position: bool,
}

/// Makes the entry points load at most `room` values, beside those of an isolated position.
pub(super) fn precompute(
    module: &Module,
    rewrites: &mut [Rewrite],
    place: Precompute,
    room: usize,
) -> PrecomputedBlock {
    let (uniforms, mut steps) = (Uniforms::of(module), Steps::default());
    let (mut frontier, mut known) = (BTreeMap::new(), Vec::new());
    for rewrite in rewrites.iter() {
        let hidden = hidden_operations(rewrite.flat);
        let (order, mut own) = (rewrite.operands_first(&hidden), Map::default());
        for &id in &order {
            let work = uniforms.read(module, rewrite.flat, id);
            let work = work.or_else(|| steps.operation(rewrite, id, hidden.get(&id), &own));
            own.extend(
                work.map(|work| (id, steps.add(work, rewrite.graph[id].ty, rewrite.name(id)))),
            );
        }
        // Another shader must compute the same position in the same way. So its values all move or
        // all stay, whatever else this module does.
        let mut alone = BTreeMap::new();
        note_demands(rewrite, &order, &own, &steps, &mut alone);
        if alone.values().filter(|demand| demand.is_for_position).count() > place.room() {
            own.retain(|node, _| !rewrite.position.contains(node));
        }
        note_demands(rewrite, &order, &own, &steps, &mut frontier);
        known.push(own);
    }
    let mut chosen = steps.choose(&frontier, place.room(), room);
    for (rewrite, known) in rewrites.iter_mut().zip(known) {
        rewrite.load(known.into_iter().filter(|(_, step)| chosen.contains(step)).collect());
    }
    // An instruction that is kept whole may still compute a value itself.
    let loaded = |rewrite: &Rewrite| {
        rewrite.live().precomputed.iter().map(|node| rewrite.precomputed[node]).collect::<Vec<_>>()
    };
    chosen = rewrites.iter().flat_map(loaded).collect();
    let mut members: Vec<usize> = chosen.into_iter().collect();
    members.sort_unstable();
    for step in rewrites.iter_mut().flat_map(|rewrite| rewrite.precomputed.values_mut()) {
        *step = members.partition_point(|member| member < step);
    }
    let (steps, members) = steps.needed_for(&members);
    PrecomputedBlock { place, sources: uniforms.sources, steps, members }
}

fn note_demands(
    rewrite: &Rewrite,
    order: &[NodeId],
    known: &Map<NodeId, usize>,
    steps: &Steps,
    frontier: &mut BTreeMap<usize, Demand>,
) {
    let (graph, frequencies) = (&rewrite.graph, rewrite.graph.frequencies());
    let users = order.iter().filter(|user| !known.contains_key(user));
    let operands = users.flat_map(|&user| rewrite.operand_nodes(user));
    for node in operands.chain(rewrite.root_nodes()) {
        let Some(mut step) = known.get(&node).copied() else { continue };
        // A sign modifier is free where it is.
        while let Work::Op(op, operands) = &steps.all[step].work
            && op.is_sign_modifier()
        {
            step = operands[0];
        }
        if matches!(steps.all[step].work, Work::Op(..)) {
            let demand = frontier.entry(step).or_default();
            demand.frequency = demand.frequency.max(frequencies[graph.home(node)]);
            demand.is_for_position |= rewrite.position.contains(&node);
        }
    }
}

impl Steps {
    fn add(&mut self, work: Work, ty: Type, name: Option<String>) -> usize {
        // The host keeps all integers unsigned.
        let ty = if ty.kind == Kind::Int { Type::U32 } else { ty };
        let number = *self.numbers.entry((work.clone(), ty)).or_insert(self.all.len());
        match self.all.get_mut(number) {
            Some(step) => step.name = step.name.take().or(name),
            None => self.all.push(Step { work, ty, name }),
        }
        number
    }

    /// The work of an operation whose operands are all known, if it may move.
    fn operation(
        &mut self,
        rewrite: &Rewrite,
        id: NodeId,
        hidden: Option<&Hidden>,
        known: &Map<NodeId, usize>,
    ) -> Option<Work> {
        let (op, operands) = match rewrite.graph[id].def {
            Def::Op(..) => {
                let may_move = rewrite.movable.contains(&id);
                let is_known = |node: &NodeId| {
                    known.contains_key(node) || rewrite.graph.as_constant(*node).is_some()
                };
                (may_move && rewrite.operand_nodes(id).iter().all(is_known)).then_some(())?;
                rewrite.opcode_and_operands(id)
            }
            _ => {
                let (op, parts) = hidden?;
                (*op, parts.iter().map(|&part| rewrite.part_ref(part, None)).collect())
            }
        };
        let step = |operand: Ref| match operand.constant() {
            Some(value) => {
                Some(self.add(Work::Const(value), Type::new(Kind::Uint, value.size()), None))
            }
            None => known.get(&rewrite.node_of(operand)?).copied(),
        };
        let operands: SmallVec<[usize; MAX_OPERANDS]> =
            operands.into_iter().map(step).collect::<Option<_>>()?;
        let n = op.shared_size(|index| self.all[operands[index]].ty.size);
        can_compute(op, n).then_some(Work::Op(op, operands))
    }

    /// The instructions that each step saves: its own, and its share of those of its operands.
    fn savings(&self, frontier: &BTreeMap<usize, Demand>) -> Vec<f64> {
        let mut users = vec![0u32; self.all.len()];
        let operands = self.all.iter().flat_map(|step| step.work.operands());
        operands.chain(frontier.keys()).for_each(|&step| users[step] += 1);
        let mut savings: Vec<f64> = Vec::with_capacity(self.all.len());
        for step in &self.all {
            let own = match step.work {
                Work::Op(op, _) if op.is_sign_modifier() || op == Op::Inot => 0.0,
                Work::Op(op, _) if op.is_slow() => 4.0,
                Work::Op(..) => 1.0,
                _ => 0.0,
            };
            let shares =
                step.work.operands().iter().map(|&own| savings[own] / f64::from(users[own]));
            savings.push(own + shares.sum::<f64>());
        }
        savings
    }

    /// The steps that get a member: those of the positions, and the best of the others.
    fn choose(&self, frontier: &BTreeMap<usize, Demand>, limit: usize, room: usize) -> Set<usize> {
        let savings = self.savings(frontier);
        // A loaded boolean has to be compared with zero.
        let saving = |step: usize| savings[step] - f64::from(self.all[step].ty == Type::BOOL);
        let worth = |step: usize| saving(step) * frontier[&step].frequency;
        let (position, mut others): (Vec<usize>, Vec<usize>) =
            frontier.keys().partition(|step| frontier[step].is_for_position);
        others.retain(|&step| saving(step) > 0.0);
        others.sort_by(|&a, &b| worth(b).total_cmp(&worth(a)));
        others.truncate(room.min(limit.saturating_sub(position.len())));
        let pays = others.iter().map(|&step| saving(step)).sum::<f64>() > PRICE_OF_A_BLOCK;
        others.retain(|_| pays || !position.is_empty());
        position.into_iter().chain(others).collect()
    }

    /// The steps that the members need, and the members' new numbers among them.
    fn needed_for(self, members: &[usize]) -> (Vec<Step>, Vec<usize>) {
        let mut is_needed = vec![false; self.all.len()];
        members.iter().for_each(|&step| is_needed[step] = true);
        for (number, step) in self.all.iter().enumerate().rev() {
            if is_needed[number] {
                step.work.operands().iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        let (mut numbers, mut needed) = (Vec::new(), Vec::new());
        for (mut step, is_needed) in self.all.into_iter().zip(is_needed) {
            numbers.push(needed.len());
            if let Work::Op(_, operands) = &mut step.work {
                operands.iter_mut().for_each(|operand| *operand = numbers[*operand]);
            }
            needed.extend(is_needed.then_some(step));
        }
        (needed, members.iter().map(|&step| numbers[step]).collect())
    }
}

impl Rewrite<'_, '_> {
    /// The live nodes. Outside the cycles of loops, operands come before their users.
    fn operands_first(&self, hidden: &Map<NodeId, Hidden>) -> Vec<NodeId> {
        let mut pending: Vec<(NodeId, bool)> =
            self.root_nodes().rev().map(|root| (root, false)).collect();
        let (mut seen, mut order) = (Set::default(), Vec::new());
        while let Some((node, is_ready)) = pending.pop() {
            if is_ready {
                order.push(node);
            } else if seen.insert(node) {
                pending.push((node, true));
                // The condition of a phi is not among its uses.
                let first = hidden
                    .get(&node)
                    .and_then(|(_, parts)| self.node_of(self.part_ref(parts[0], None)));
                pending.extend(first.map(|own| (own, false)));
                pending.extend(self.operand_nodes(node).into_iter().rev().map(|own| (own, false)));
            }
        }
        order
    }

    fn name(&self, node: NodeId) -> Option<String> {
        let info = &self.graph[node].info;
        info.name.as_deref().or(info.variable.as_deref()).map(str::to_owned)
    }

    /// Makes these nodes loads. An instruction that has one of them as an inner step, as `x / u`
    /// has the reciprocal, is written as its scalar steps.
    fn load(&mut self, precomputed: Map<NodeId, usize>) {
        self.precomputed = precomputed;
        let old = self.flat.graph.nodes.iter_enumerated();
        for (id, node) in
            old.filter(|(id, _)| self.movable.contains(id) && !self.frozen.contains(id))
        {
            let Some(source) = node.info.origin.and_then(|part| part.source()) else { continue };
            let parts = self.flat.sources[source].parts().into_iter();
            let mut seen: Set<NodeId> = parts.filter_map(|part| self.flat.node(part)).collect();
            let mut pending = node.uses().to_vec();
            while let Some(inner) = pending.pop() {
                if self.graph[inner].is_operation() && seen.insert(inner) {
                    pending.extend(self.graph[inner].uses());
                    self.scalarized.extend(self.precomputed.contains_key(&inner).then_some(id));
                }
            }
        }
    }
}
