//! Reads statements, `if`s and switches, and places phis at the joins where control flow merges.

use spirv::{Op as Spv, SelectionControl};

use super::structure::{Condition, Stmt, Switch, UNSTRUCTURED};
use super::{Local, Purpose, Reader};
use crate::formats::spirv::Stop;
use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::flat::{
    Action, Body, Case, Edge, End, JoinId, Part, Role, SourceId, Step,
};
use crate::formats::spirv::types::Cell;
use crate::ir::graph::{NodeId, ScopeKind};
use crate::ir::{Scalar, Type};

/// Copying this many slots counts as one unit of work.
const SLOTS_PER_WORK: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Join {
    pub(super) phis: Vec<SourceId>,
    /// The values of the slots on each incoming edge.
    pub(super) arrivals: Vec<Vec<Part>>,
    /// The branch conditions that decide which edge is taken.
    conditions: Vec<NodeId>,
    /// The numbers of slots and of enclosing conditions at the join.
    slots: usize,
    guards: usize,
    entered: bool,
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn statement(
        &mut self,
        stmt: &Stmt<'a>,
        within: Inst<'a>,
    ) -> Result<Option<End>, Stop> {
        match *stmt {
            Stmt::Inst(inst) => return self.instruction(inst),
            Stmt::Assign { phi, value } => self.assign(Local::Phi(phi), phi, value)?,
            Stmt::If { condition, control, ref arms } => {
                return self.branch(condition, control, arms, within);
            }
            Stmt::Loop(ref found) => return self.run_loop(found, within),
            Stmt::Switch(ref found) => return self.switch(found, within),
            Stmt::Jump(label) => {
                let join =
                    self.frame.targets.get(&label).filter(|&&join| !self.joins[join].entered);
                let &join = join.ok_or(UNSTRUCTURED)?;
                return Ok(Some(End::Jump(self.arrive(join))));
            }
            // Every return has been lowered, except in a continue construct, where none is valid.
            Stmt::Return(_) => return Err(UNSTRUCTURED),
            Stmt::SetResult(value) => {
                if let Some(value) = value {
                    self.assign(Local::Result, self.frame.function, value)?;
                }
                self.set_returned(true);
            }
            Stmt::Terminate(inst) if inst.is(Spv::Unreachable) => {
                return Ok(Some(End::Unreachable));
            }
            Stmt::Terminate(inst) => {
                let operands = self.operands(inst)?;
                let source =
                    self.push_source(Action::Copy(inst, operands), Role::Effect, None, Vec::new());
                return Ok(Some(End::Terminator(source)));
            }
        }
        Ok(None)
    }

    fn set_returned(&mut self, returned: bool) {
        self.slots[self.frame.locals[&Local::Returned]] =
            Part::Const(Type::BOOL, Scalar::from(returned));
    }

    /// Assigns a value to the slots of a phi or of the function's result.
    fn assign(&mut self, local: Local, owner: Id, value: Id) -> Result<(), Stop> {
        let inst = self.module.definition(owner).expect("it is a phi or a function");
        let value = self.value(value, inst)?;
        Ok(self.write_slots(self.frame.locals[&local], inst.needed_result()?.0, &value, inst)?)
    }

    pub(super) fn new_join(&mut self) -> JoinId {
        self.joins.push(Join {
            slots: self.slots.len(),
            guards: self.guards.len(),
            ..Join::default()
        });
        self.joins.len() - 1
    }

    pub(super) fn arrive(&mut self, join: JoinId) -> Edge {
        let Join { arrivals, conditions, slots, guards, .. } = &mut self.joins[join];
        arrivals.push(self.slots[..*slots].to_vec());
        conditions.extend(&self.guards[*guards..]);
        self.work += *slots / SLOTS_PER_WORK;
        Edge { join, index: arrivals.len() - 1 }
    }

    /// Continues at a join, with a phi for each slot that needs one. Returns whether the join is
    /// reachable.
    pub(super) fn enter(&mut self, join: JoinId) -> bool {
        let arrivals = std::mem::take(&mut self.joins[join].arrivals);
        let mut conditions = std::mem::take(&mut self.joins[join].conditions);
        conditions.sort_unstable();
        conditions.dedup();
        self.joins[join].entered = true;
        for slot in 0..arrivals.first().map_or(0, Vec::len) {
            let arms = arrivals.iter().map(|slots| slots[slot]);
            self.slots[slot] = self.common(arms.clone(), slot).unwrap_or_else(|| {
                let phi = self.phi(join, slot, arms.collect());
                let leaf = self.sources[phi].results[0];
                self.graph
                    .pending_influences
                    .extend(conditions.iter().map(|&condition| (leaf, condition)));
                self.work += arrivals.len() + conditions.len();
                Part::of(phi, 0)
            });
        }
        !arrivals.is_empty()
    }

    /// The value of a slot, if it is the same on all edges that define it and dominates the join.
    fn common(&self, arms: impl Iterator<Item = Part>, slot: usize) -> Option<Part> {
        let mut defined = arms.filter(|part| !matches!(part, Part::Undef(_)));
        let first = defined.next().unwrap_or(Part::Undef(self.cells[slot]));
        (defined.all(|part| part == first) && self.is_visible(first)).then_some(first)
    }

    pub(super) fn phi(&mut self, join: JoinId, slot: usize, arms: Vec<Part>) -> SourceId {
        let leaf = self.graph.leaf(self.cells[slot]);
        self.inherit_undefined(&arms);
        let phi =
            self.push_source(Action::Phi(self.cells[slot], arms), Role::Opaque, None, vec![leaf]);
        self.joins[join].phis.push(phi);
        phi
    }

    /// Builds a body in a new scope. If `fill` does not end the body, it branches to `next`.
    pub(super) fn body(
        &mut self,
        kind: ScopeKind,
        next: JoinId,
        fill: impl FnOnce(&mut Self) -> Result<Option<End>, Stop>,
    ) -> Result<Body<'a>, Stop> {
        let outer = std::mem::take(&mut self.steps);
        let scope = self.graph.open_scope(kind);
        let end = fill(self)?.unwrap_or_else(|| End::Jump(self.arrive(next)));
        self.graph.close_scope();
        Ok(Body { scope, steps: std::mem::replace(&mut self.steps, outer), end })
    }

    fn scalar(&mut self, id: Id, within: Inst<'a>) -> Result<Part, Stop> {
        let value = self.value(id, within)?;
        match self.module.types.cells(value.ty) {
            [Cell::Scalar(_)] => Ok(value.parts[0]),
            _ => Err(self
                .module
                .definition(id)
                .unwrap_or(within)
                .error("steers a branch, but is no scalar")
                .into()),
        }
    }

    fn branch(
        &mut self,
        condition: Condition,
        control: u32,
        arms: &[Vec<Stmt<'a>>; 2],
        within: Inst<'a>,
    ) -> Result<Option<End>, Stop> {
        let tests_returned = matches!(condition, Condition::Returned);
        let (condition, name) = match condition {
            Condition::Value(id) => (self.scalar(id, within)?, id),
            Condition::Returned => {
                (self.slots[self.frame.locals[&Local::Returned]], self.frame.function)
            }
        };
        if let Part::Const(_, value) = condition {
            return self.run(&arms[usize::from(value.bits() == 0)], within);
        }
        let (merge, first_node, before) =
            (self.new_join(), self.graph.nodes.next_idx(), self.slots.clone());
        let guard = self.node(condition);
        self.guards.push(guard);
        let run_arm = |reader: &mut Self, arm: usize| {
            // The flag is a constant inside each arm, so later tests of it fold.
            if tests_returned {
                reader.set_returned(arm == 0);
            }
            reader.body(ScopeKind::Branch, merge, |reader| reader.run(&arms[arm], within))
        };
        let then = run_arm(self, 0)?;
        self.slots = before;
        self.graph.rivals.push(first_node..self.graph.nodes.next_idx());
        let otherwise = run_arm(self, 1)?;
        self.graph.rivals.pop();
        self.guards.pop();
        let arms = [then, otherwise];
        let may_flatten = control & SelectionControl::DONT_FLATTEN.bits() == 0
            && self.graph.nodes[guard].ty == Type::BOOL
            && self.purpose == Purpose::Optimize
            && !self.plan.branches.contains(&name);
        if self.restructures && may_flatten && self.should_flatten(&arms, merge, first_node) {
            self.flatten((condition, name), arms, merge, first_node);
            return Ok(None);
        }
        self.steps.push(Step::If { condition, control, arms, merge });
        Ok((!self.enter(merge)).then_some(End::Unreachable))
    }

    fn switch(&mut self, found: &Switch<'a>, within: Inst<'a>) -> Result<Option<End>, Stop> {
        let selector = match found.selector {
            Some(id) => self.scalar(id, within)?,
            None => Part::Const(Type::U32, Scalar::from(0u32)),
        };
        let decided = match selector {
            Part::Const(_, value) => found.case_for(value).filter(|case| !case.falls_through),
            _ => None,
        };
        let cases = decided.map_or(&found.cases[..], std::slice::from_ref);
        let (merge, before) = (self.new_join(), self.slots.clone());
        self.frame.targets.insert(found.merge, merge);
        let guard = self.node(selector);
        let mut entries = Vec::new();
        for case in cases {
            self.run(&case.entry, within)?;
            let start = self.new_join();
            self.frame.targets.insert(case.label, start);
            entries.push(self.arrive(start));
            self.slots.clone_from(&before);
        }
        self.guards.push(guard);
        let mut done = Vec::new();
        for (case, entry) in cases.iter().zip(entries) {
            let body = self.body(ScopeKind::Branch, merge, |reader| {
                reader.enter(entry.join);
                reader.run(&case.body, within)
            })?;
            let is_default = case.is_default || decided.is_some();
            let literals = if decided.is_some() { Vec::new() } else { case.literals.clone() };
            done.push(Case { is_default, literals, entry, body });
        }
        self.guards.pop();
        // A single case that is left only at its end needs no switch around it.
        if let [Case { body, .. }] = &mut done[..] {
            let reaches_merge = body.jumps_to(merge);
            if self.joins[merge].arrivals.len() == usize::from(reaches_merge) {
                self.graph.absorb(body.scope);
                self.steps.append(&mut body.steps);
                return Ok((!reaches_merge).then_some(body.end));
            }
        }
        self.steps.push(Step::Switch { selector, control: found.control, cases: done, merge });
        Ok((!self.enter(merge)).then_some(End::Unreachable))
    }
}
