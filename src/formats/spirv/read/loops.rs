//! Finds the loop-carried values of a loop, and unrolls the loops that Mesa would unroll.

use spirv::LoopControl;

use super::Reader;
use super::structure::{self, Stmt, all_within};
use crate::formats::spirv::Stop;
use crate::formats::spirv::binary::Inst;
use crate::formats::spirv::flat::{Action, Body, Edge, End, Loop, Part, Role, SourceId, Step};
use crate::hash::Map;
use crate::ir::graph::{Def, NodeId, ScopeKind};
use crate::ir::{Scalar, Type};

/// Mesa unrolls at most 32 iterations, with 832 instructions in all. The size limit here is lower
/// because Mesa counts instructions that the graph does not have.
const MAX_TRIPS: usize = 32;
const MAX_UNROLLED_SIZE: usize = 700;

/// A state to which the reader can backtrack. The sources and nodes created after it become dead.
struct Checkpoint {
    slots: Vec<Part>,
    amendments: usize,
    influences: usize,
}

impl<'a> Reader<'_, 'a> {
    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            slots: self.slots.clone(),
            amendments: self.amendments.len(),
            influences: self.graph.pending_influences.len(),
        }
    }

    fn rewind(&mut self, checkpoint: &Checkpoint) {
        self.slots.clone_from(&checkpoint.slots);
        self.amendments.truncate(checkpoint.amendments);
        self.graph.pending_influences.truncate(checkpoint.influences);
    }

    pub(super) fn run_loop(
        &mut self,
        found: &structure::Loop<'a>,
        within: Inst<'a>,
    ) -> Result<Option<End>, Stop> {
        let checkpoint = self.checkpoint();
        let mut rolled = self.rolled(found, &checkpoint, within)?;
        if let Some(trips) = self.trips_to_unroll(&rolled) {
            self.rewind(&checkpoint);
            if self.unroll(found, trips, within)? {
                return Ok(None);
            }
            rolled = self.rolled(found, &checkpoint, within)?;
        }
        let merge = rolled.merge;
        self.steps.push(Step::Loop(Box::new(rolled)));
        Ok((!self.enter(merge)).then_some(End::Unreachable))
    }

    /// Reads the loop without unrolling it, and retries until every slot that it changes has a phi.
    fn rolled(
        &mut self,
        found: &structure::Loop<'a>,
        checkpoint: &Checkpoint,
        within: Inst<'a>,
    ) -> Result<Loop<'a>, Stop> {
        let key = (found.merge, checkpoint.slots.len());
        loop {
            self.rewind(checkpoint);
            let carried = self.carried.entry(key).or_default().clone();
            let rolled = self.iteration(found, &carried, within)?;
            let header = rolled.entry.join;
            let back = std::mem::take(&mut self.joins[header].arrivals).into_iter().nth(1);
            // If the continue construct always ends the invocation, there is no back edge.
            let back = back.unwrap_or_else(|| checkpoint.slots.clone());
            let is_new = |slot: &usize| {
                back[*slot] != checkpoint.slots[*slot] && carried.binary_search(slot).is_err()
            };
            let missed: Vec<usize> = (0..back.len()).filter(is_new).collect();
            if missed.is_empty() {
                for (&phi, slot) in self.joins[header].phis.iter().zip(carried) {
                    if let Action::Phi(_, arms) = &mut self.sources[phi].action {
                        arms.push(back[slot]);
                    }
                }
                return Ok(rolled);
            }
            let carried = self.carried.entry(key).or_default();
            carried.extend(missed);
            carried.sort_unstable();
        }
    }

    fn iteration(
        &mut self,
        found: &structure::Loop<'a>,
        carried: &[usize],
        within: Inst<'a>,
    ) -> Result<Loop<'a>, Stop> {
        let [header, continue_target, merge] = [(); 3].map(|()| self.new_join());
        self.frame.targets.extend([(found.merge, merge), (found.continue_target, continue_target)]);
        self.joins[header].arrivals.push(Vec::new());
        // Without a `continue`, the continue construct is just the end of the body.
        let continues = all_within(&[&found.body])
            .any(|stmt| matches!(*stmt, Stmt::Jump(to) if to == found.continue_target));
        let (inline, separate) =
            found.continuing.split_at(if continues { 0 } else { found.continuing.len() });
        let before = self.slots.clone();
        let body = self.body(ScopeKind::Loop, continue_target, |reader| {
            for &slot in carried {
                reader.slots[slot] =
                    Part::of(reader.phi(header, slot, vec![reader.slots[slot]]), 0);
            }
            reader
                .run(&found.body, within)?
                .map_or_else(|| reader.run(inline, within), |end| Ok(Some(end)))
        })?;
        let mut continuing = self.body(ScopeKind::Loop, header, |reader| {
            if reader.enter(continue_target) {
                return reader.run(separate, within);
            }
            // The continue construct is unreachable, but SPIR-V still requires its back edge.
            reader.slots.clone_from(&before);
            Ok(None)
        })?;
        fuse_last_branch(&mut continuing);
        if let End::Jump(exit) = continuing.end
            && exit.join == merge
        {
            // The loop never repeats, but must still have a branch back to its header.
            self.slots = before;
            let never = Part::Const(Type::BOOL, Scalar::from(false));
            continuing.end = End::Branch(never, [self.arrive(header), exit]);
        }
        Ok(Loop {
            control: found.control,
            entry: Edge { join: header, index: 0 },
            body,
            continue_target,
            continuing,
            merge,
        })
    }

    /// The number of full iterations, if it is a constant and Mesa would unroll the loop.
    fn trips_to_unroll(&self, rolled: &Loop) -> Option<usize> {
        let forbidden =
            rolled.control.first().is_some_and(|mask| mask & LoopControl::DONT_UNROLL.bits() != 0);
        let inner = || rolled.body.with_inner().flat_map(|body| &body.steps);
        let continues =
            rolled.body.with_inner().filter(|body| body.jumps_to(rolled.continue_target)).count();
        let is_simple = self.joins[rolled.merge].arrivals.len() == 1 && continues == 1;
        // The driver optimizes memory accesses in ways that are not modelled, so it decides about a
        // loop that has any.
        let is_obstacle = |step: &Step| match *step {
            Step::Source(source) => self.sources[source].role == Role::Effect,
            Step::Loop(_) => true,
            _ => false,
        };
        if forbidden || !self.restructures || !is_simple || inner().any(is_obstacle) {
            return None;
        }
        let (exit, leaves_if) = rolled.body.steps.iter().find_map(|step| match step {
            Step::If { condition, arms, .. } => arms
                .iter()
                .position(|arm| arm.jumps_to(rolled.merge))
                .map(|arm| (*condition, u64::from(arm == 0))),
            _ => None,
        })?;
        let phis = &self.joins[rolled.entry.join].phis;
        let nodes = self.sources[*phis.first()?].results[0]..self.graph.nodes.next_idx();
        let is_opaque = |step: &&Step| matches!(**step, Step::Source(source) if self.sources[source].role != Role::Arithmetic);
        let operations = self.graph.nodes[nodes.clone()]
            .iter()
            .filter(|node| matches!(node.def, Def::Op(..)))
            .count();
        let size = operations + inner().filter(is_opaque).count();
        self.simulate(phis, nodes, exit, leaves_if)
            .filter(|trips| trips * size <= MAX_UNROLLED_SIZE)
    }

    /// Finds the trip count by propagating constants through the iterations, until `exit` has the
    /// value `leaves_if`.
    fn simulate(
        &self,
        phis: &[SourceId],
        nodes: std::ops::Range<NodeId>,
        exit: Part,
        leaves_if: u64,
    ) -> Option<usize> {
        let mut known: Map<NodeId, u64> = Map::default();
        let of_node = |known: &Map<NodeId, u64>, node| {
            self.graph.as_constant(node).map(|k| k.bits()).or(known.get(&node).copied())
        };
        let of_part = |known: &Map<NodeId, u64>, part| match self.behind_trivial_phis(part) {
            Part::Const(_, value) => Some(value.bits()),
            Part::Undef(_) => None,
            Part::Of(source, cell) => {
                of_node(known, self.sources[source as usize].results[cell as usize])
            }
        };
        for trips in 0..=MAX_TRIPS {
            let incoming = |phi: &SourceId| {
                let source = &self.sources[*phi];
                Some((source.results[0], of_part(&known, source.parts()[usize::from(trips > 0)])?))
            };
            known = phis.iter().filter_map(incoming).collect();
            for node in (nodes.start.index()..nodes.end.index()).map(NodeId::new) {
                let Def::Op(op, args) = &self.graph.nodes[node].def else { continue };
                if let Some(bits) =
                    args.iter().map(|&arg| of_node(&known, arg)).collect::<Option<Vec<_>>>()
                {
                    known.insert(
                        node,
                        op.eval(op.shared_size(|index| self.graph.size(args[index])), &bits),
                    );
                }
            }
            if of_part(&known, exit)? == leaves_if {
                return Some(trips);
            }
        }
        None
    }

    /// A value of a loop's body reaches the back edge through a phi of one arm.
    fn behind_trivial_phis(&self, mut part: Part) -> Part {
        while let Some(Action::Phi(_, arms)) = part.source().map(|id| &self.sources[id].action)
            && let [only] = arms[..]
        {
            part = only;
        }
        part
    }

    /// Unrolls a loop. Returns `false` if the exit test does not fold as predicted.
    fn unroll(
        &mut self,
        found: &structure::Loop<'a>,
        trips: usize,
        within: Inst<'a>,
    ) -> Result<bool, Stop> {
        let [merge, overrun] = [(); 2].map(|()| self.new_join());
        self.frame.targets.extend([(found.merge, merge), (found.continue_target, overrun)]);
        let body = self.body(ScopeKind::Loop, overrun, |reader| {
            for stmts in [&found.body, &found.continuing].into_iter().cycle().take(2 * (trips + 1))
            {
                if let Some(end) = reader.run(stmts, within)? {
                    return Ok(Some(end));
                }
            }
            Ok(None)
        })?;
        let left_once =
            self.joins[merge].arrivals.len() == 1 && self.joins[overrun].arrivals.is_empty();
        let unrolled = left_once && body.jumps_to(merge);
        if unrolled {
            self.graph.absorb(body.scope);
            self.steps.extend(body.steps);
        }
        Ok(unrolled)
    }
}

/// Turns a final `if (c) break;` into a conditional back edge, which is the only exit that a
/// continue construct may have.
fn fuse_last_branch(continuing: &mut Body) {
    let (Some(Step::If { condition, arms, merge, .. }), End::Jump(back)) =
        (continuing.steps.last(), continuing.end)
    else {
        return;
    };
    if let [
        Body { steps: a, end: End::Jump(then), .. },
        Body { steps: b, end: End::Jump(otherwise), .. },
    ] = arms
        && a.is_empty()
        && b.is_empty()
        && (then.join == *merge) != (otherwise.join == *merge)
    {
        continuing.end = End::Branch(
            *condition,
            [*then, *otherwise].map(|edge| if edge.join == *merge { back } else { edge }),
        );
        continuing.steps.pop();
    }
}
