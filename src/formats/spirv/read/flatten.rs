//! If-conversion: turns small `if`s into selects, as Mesa does, so that one region spans them.

use spirv::{Decoration, Op as Spv};

use super::fold::Folder;
use super::{Amendment, Reader};
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::flat::{Action, Body, JoinId, Part, Role, SourceId, Step, Val};
use crate::formats::spirv::types::Cell;
use crate::hash::Set;
use crate::ir::Op;
use crate::ir::graph::{Def, NodeId};

/// The most operations that the two arms may have together.
const FLATTEN_LIMIT: usize = 8;

/// The weight of an operation towards [`FLATTEN_LIMIT`]. A slow operation is never speculated.
fn weight(op: Op) -> usize {
    match op {
        Op::Fneg | Op::Fabs | Op::Ineg | Op::Iabs => 0,
        _ if op.is_slow() => FLATTEN_LIMIT + 1,
        _ => 1,
    }
}

impl<'a> Reader<'_, 'a> {
    /// Whether a source in an arm of an `if` is safe to run when that arm is not taken.
    fn can_speculate(&self, id: SourceId) -> bool {
        let source = &self.sources[id];
        match source.role {
            Role::Arithmetic => {
                !matches!(source.op(), Some(Spv::ConvertFToS | Spv::ConvertFToU))
                    && !self.source_has(id, &[Decoration::NoSignedWrap, Decoration::NoUnsignedWrap])
            }
            // A load that may be invalid is safe if the same load dominates it.
            Role::ReadOnly => source.results.iter().all(|leaf| {
                let scopes = self.guarded_loads.get(leaf);
                scopes.is_none_or(|scopes| scopes.iter().any(|&scope| self.graph.is_open(scope)))
            }),
            _ => false,
        }
    }

    /// Whether the arms, whose nodes start at `first_node`, hold only a little cheap arithmetic.
    pub(super) fn should_flatten(
        &self,
        arms: &[Body; 2],
        merge: JoinId,
        first_node: NodeId,
    ) -> bool {
        let is_pure = |step: &Step| match *step {
            Step::Source(source) => self.can_speculate(source),
            _ => false,
        };
        let [then, otherwise] = &self.joins[merge].arrivals[..] else { return false };
        if !arms.iter().flat_map(|arm| &arm.steps).all(is_pure) {
            return false;
        }
        let mut pending = Vec::new();
        for (slot, (&a, &b)) in then.iter().zip(otherwise).enumerate().filter(|(_, (a, b))| a != b)
        {
            if !matches!(self.cells[slot], Cell::Scalar(ty) if (self.supported)(Op::Bcsel, ty.size))
            {
                return false;
            }
            // A slot that one arm leaves undefined is usually a temporary of the other, and dead.
            let is_defined = |part: Part| match part {
                Part::Undef(_) => false,
                _ => part.source().is_none_or(|source| !self.maybe_undefined.contains_key(&source)),
            };
            if is_defined(a) && is_defined(b) {
                pending.extend([a, b].into_iter().filter_map(|part| part.node(&self.sources)));
            }
        }
        let (mut seen, mut count) = (Set::default(), 0);
        while let Some(node) = pending.pop() {
            if let Def::Op(op, args) = &self.graph.nodes[node].def
                && node >= first_node
                && seen.insert(node)
            {
                count += weight(*op);
                pending.extend(args);
            }
        }
        count <= FLATTEN_LIMIT
    }

    /// Moves both arms into the current body, and replaces their phis with selects. `name` is the
    /// id of the condition.
    pub(super) fn flatten(
        &mut self,
        (condition, name): (Part, Id),
        arms: [Body<'a>; 2],
        merge: JoinId,
        first_node: NodeId,
    ) {
        for arm in arms {
            self.graph.absorb(arm.scope);
            self.steps.extend(arm.steps);
        }
        self.graph.nodes[first_node..].iter_mut().for_each(|node| node.marks.in_both_arms = false);
        let arrivals = std::mem::take(&mut self.joins[merge].arrivals);
        for (slot, (&then, &otherwise)) in arrivals[0].iter().zip(&arrivals[1]).enumerate() {
            let defined = [then, otherwise].map(|part| !matches!(part, Part::Undef(_)));
            if then == otherwise {
                self.slots[slot] = then;
                continue;
            }
            let parts = [condition, then, otherwise];
            let args = parts.map(|part| self.node(part));
            let marks = self.select_marks(self.cells[slot], [then, otherwise]);
            let (graph, supported) = (&mut self.graph, self.supported);
            let node = Folder { graph, supported, marks, failure: None }.op(Op::Bcsel, &args);
            self.inherit_undefined(&parts);
            let select = self.push_source(
                Action::Select(self.cells[slot], parts),
                Role::Arithmetic,
                None,
                vec![node],
            );
            self.maybe_undefined.extend(defined.contains(&false).then_some((select, name)));
            self.steps.push(Step::Source(select));
            self.slots[slot] = Part::of(select, 0);
        }
    }

    /// Records a use of a value. The `if`s that leave parts of it undefined must then stay
    /// branches.
    pub(super) fn keep_branches_of(&mut self, value: &Val) {
        let conditions =
            value.parts.iter().filter_map(|part| self.maybe_undefined.get(&part.source()?));
        self.amendments.extend(conditions.map(|&condition| Amendment::KeepBranch(condition)));
    }

    /// Records that the next source, a phi or a select, may be undefined if one of its arms may be.
    pub(super) fn inherit_undefined(&mut self, arms: &[Part]) {
        let condition =
            arms.iter().find_map(|arm| self.maybe_undefined.get(&arm.source()?)).copied();
        self.maybe_undefined.extend(condition.map(|condition| (self.sources.len(), condition)));
    }
}
