//! Puts the instructions in order and allocates the flags.
//!
//! A comparison with zero becomes a condition modifier on the producer of its operand. An
//! instruction that sets a flag is delayed until the flag is needed. If the flag is overwritten
//! before its last use, the comparison is rematerialized. All this happens before scheduling, so
//! that no later pass adds instructions.

use index_vec::{IndexVec, index_vec};
use smallvec::{SmallVec, smallvec};

use super::code::Code;
use super::syntax::{FLAG_LANES, FLAGS};
use crate::hash::Map;
use crate::machine::description::Opcode;
use crate::machine::lowering::Id;

pub(super) fn order_and_allocate(code: &mut Code) {
    let uses = code.graph.uses();
    let needed: Vec<Id> = uses.indices().filter(|&id| uses[id] > 0).collect();

    let mut tests = Map::<Id, Test>::default();
    for &id in needed.iter().rev() {
        if let Some(predicate) = code[id].predicate {
            let test = || Test { setter: predicate.test, users: Vec::new() };
            tests.entry(predicate.test).or_insert_with(test).users.push(id);
        }
    }
    let mut serves = Map::default();
    let mut waits = index_vec![false; code.len()];
    for &id in &needed {
        let Some(test) = tests.get_mut(&id) else { continue };
        let flag_only = uses[id] as usize == test.users.len();
        if flag_only && let Some((producer, condition)) = code.graph.condition_modifier(&code[id]) {
            code.graph.instructions[producer].condition = Some(condition);
            test.setter = producer;
        }
        serves.insert(test.setter, id);
        (waits[id], waits[test.setter]) = (true, true);
    }

    let done = index_vec![false; code.len()];
    let machine = code.graph.machine;
    let span = machine.simd().lanes().div_ceil(FLAG_LANES) as usize;
    let holders =
        smallvec![None; 2 * usize::from(machine.target().hardware().flag_registers) / span];
    let mut orderer = Orderer { code, tests, serves, done, holders, span, last: 0 };
    let mut stack = Vec::new();
    for id in needed.into_iter().filter(|&id| !waits[id]) {
        stack.push(id);
        while let Some(&id) = stack.last() {
            match orderer.missing(id) {
                Some(first) => stack.push(first),
                None => orderer.place(stack.pop().expect("it was just seen")),
            }
        }
    }
}

/// A comparison that some `sel` chooses by.
struct Test {
    /// The instruction that last set, or will first set, its flag.
    setter: Id,
    /// The users that are not yet placed, the next one last.
    users: Vec<Id>,
}

struct Orderer<'c, 'm> {
    code: &'c mut Code<'m>,
    tests: Map<Id, Test>,
    /// The test that each setter makes.
    serves: Map<Id, Id>,
    done: IndexVec<Id, bool>,
    /// The test whose answer each flag holds.
    holders: SmallVec<[Option<Id>; FLAGS]>,
    /// How many of the numbered flags of 16 lanes make one at this width.
    span: usize,
    /// The flag that was written last.
    last: usize,
}

impl Orderer<'_, '_> {
    /// Something that has to be placed before `id`. The flag comes last, to be held briefly.
    fn missing(&self, id: Id) -> Option<Id> {
        let instruction = &self.code[id];
        let setter = instruction.predicate.map(|predicate| self.tests[&predicate.test].setter);
        let mut needs = instruction.reads().chain(setter);
        needs.find(|needed| self.done.get(*needed) == Some(&false))
    }

    fn place(&mut self, id: Id) {
        if let Some(predicate) = self.code[id].predicate {
            if !self.holders.contains(&Some(predicate.test)) {
                self.rematerialize(predicate.test);
            }
            let test = self.tests.get_mut(&predicate.test).expect("every predicate has a test");
            test.users.pop();
            let instruction = &mut self.code.graph.instructions[id];
            instruction.predicate.iter_mut().for_each(|predicate| predicate.test = test.setter);
        }
        if self.code[id].sets_flag() {
            self.allocate(id, self.serves.get(&id).copied());
        }
        self.done[id] = true;
        self.code.order.push(id);
    }

    fn rematerialize(&mut self, test: Id) {
        debug_assert_eq!(self.code[test].opcode, Opcode::Cmp);
        let again = self.code.push(self.code[test].clone(), self.code.origins[test]);
        self.tests.entry(test).and_modify(|test| test.setter = again);
        self.allocate(again, Some(test));
        self.code.order.push(again);
    }

    /// Gives `setter` the flag whose next use is furthest away. Free flags are used in rotation,
    /// which leaves the scheduler the most freedom.
    fn allocate(&mut self, setter: Id, test: Option<Id>) {
        let next_use = |&flag: &usize| {
            let user = self.holders[flag].and_then(|held| self.tests[&held].users.last());
            user.map_or(u32::MAX, |user| user.raw())
        };
        let count = self.holders.len();
        let in_turn = (1..=count).rev().map(|step| (self.last + step) % count);
        self.last = in_turn.max_by_key(next_use).expect("there are flags");
        self.holders[self.last] = test;
        self.code.flags.insert(setter, (self.last * self.span) as u8);
    }
}
