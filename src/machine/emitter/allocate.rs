//! Register allocation for straight-line code of any width.
//!
//! An input arrives just before its first use. Registers are handed out in rotation, so that a
//! write seldom waits for an old one. When none is free, the value that is needed last leaves.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::code::{Code, Origin};
use super::emit::Emitter;
use super::latency::bank;
use super::syntax::{Line, Mark};
use crate::machine::description::{Opcode, REGISTERS, Simd};
use crate::machine::lowering::Id;

pub(super) struct Allocation {
    pub lines: Vec<Line>,
    /// The most that are live at once.
    pub registers: u64,
    pub spills: u64,
}

/// Where the values that share a home are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Whereabouts {
    Unborn,
    In(u8),
    /// Spilled, under this number.
    Away(u32),
    Dead,
}

struct Allocator<'c> {
    code: &'c Code<'c>,
    homes: IndexVec<Id, Id>,
    whereabouts: IndexVec<Id, Whereabouts>,
    /// For each home, the steps that will still read it, the next one last.
    reads: IndexVec<Id, SmallVec<[u32; 4]>>,
    /// For each home, the one that it is first multiplied with by a three-source instruction.
    rivals: IndexVec<Id, Option<Id>>,
    /// The home that starts in each register.
    tenants: [Option<Id>; REGISTERS as usize],
    free: u128,
    cursor: u32,
    result: Allocation,
}

/// `r0` holds the thread's header.
const ALLOCATABLE: u128 = !1;
const EVERY_SECOND: u128 = u128::MAX / 0b11;
const EVERY_FOURTH: u128 = u128::MAX / 0b1111;

pub(super) fn allocate(code: &Code, order: &[Id]) -> Allocation {
    let mut allocator = Allocator {
        code,
        homes: code.homes(),
        whereabouts: index_vec![Whereabouts::Unborn; code.len()],
        reads: index_vec![SmallVec::new(); code.len()],
        rivals: index_vec![None; code.len()],
        tenants: [None; REGISTERS as usize],
        free: ALLOCATABLE,
        cursor: 0,
        result: Allocation { lines: Vec::with_capacity(order.len()), registers: 0, spills: 0 },
    };
    for (step, &id) in order.iter().enumerate().rev() {
        allocator.survey(step as u32, id);
    }
    for &id in order.iter().filter(|&&id| code[id].opcode != Opcode::Arrive) {
        allocator.step(id);
    }
    allocator.result
}

impl Allocator<'_> {
    fn survey(&mut self, step: u32, id: Id) {
        for read in self.code[id].reads() {
            self.reads[self.homes[read]].push(step);
        }
        if let [_, left, right] = self.code[id].sources.as_slice()
            && let (Some(left), Some(right)) = (left.value(), right.value())
        {
            let (left, right) = (self.homes[left], self.homes[right]);
            (self.rivals[left], self.rivals[right]) = (Some(right), Some(left));
        }
    }

    fn step(&mut self, id: Id) {
        let instruction = &self.code[id];
        let read: SmallVec<[Id; 4]> = instruction.reads().map(|value| self.homes[value]).collect();
        for &home in &read {
            self.fetch(home, &read);
        }
        self.note_pressure();

        let home = self.homes[id];
        let three_source = instruction.sources.len() == 3;
        let writes =
            instruction.opcode != Opcode::Leave && (three_source || !self.reads[home].is_empty());
        if writes && instruction.amends.is_none() {
            self.place(home, &read);
        }
        let register = |value: Id| match self.whereabouts[self.homes[value]] {
            Whereabouts::In(register) => Some(register),
            _ => None,
        };
        Emitter { code: self.code, register: &register }.emit(id, &mut self.result.lines);

        for &home in &read {
            self.reads[home].pop();
        }
        for home in read.into_iter().chain([home]) {
            if self.reads[home].is_empty() {
                self.vacate(home, Whereabouts::Dead);
            }
        }
        self.note_pressure();
    }

    fn note_pressure(&mut self) {
        let live = (ALLOCATABLE & !self.free).count_ones();
        self.result.registers = self.result.registers.max(live.into());
    }

    /// Brings `home` into registers, without evicting any of `keep`.
    fn fetch(&mut self, home: Id, keep: &[Id]) {
        let line = match (self.whereabouts[home], self.code.origins[home]) {
            (Whereabouts::Unborn, Origin::Input(input)) => {
                let register = self.place(home, keep);
                Emitter { code: self.code, register: &|_| Some(register) }.arrival(home, input)
            }
            (Whereabouts::Away(slot), _) => {
                let (first, count) = (self.place(home, keep), self.code.registers(home) as u8);
                Line::Mark(Mark::Fill { slot, first, count })
            }
            _ => return,
        };
        self.result.lines.push(line);
    }

    fn place(&mut self, home: Id, keep: &[Id]) -> u8 {
        let count = self.code.registers(home);
        let first = loop {
            match self.choose(home, count) {
                Some(first) => break first,
                None => self.evict(count, keep),
            }
        };
        self.free &= !(span(count) << first);
        self.cursor = (first + count) % REGISTERS;
        self.tenants[first as usize] = Some(home);
        self.whereabouts[home] = Whereabouts::In(first as u8);
        first as u8
    }

    /// The next free run of `count` registers, aligned to its length so that runs do not fragment.
    fn choose(&self, home: Id, count: u32) -> Option<u32> {
        let singles = self.free;
        let pairs = singles & singles >> 1 & EVERY_SECOND;
        let mut candidates = match count {
            1 => singles,
            2 => pairs,
            _ => pairs & pairs >> 2 & EVERY_FOURTH,
        };
        let mut prefer = |wanted: u128| {
            if candidates & wanted != 0 {
                candidates &= wanted;
            }
        };
        if count == 1 && self.code.graph.machine.simd() == Simd::Sixteen {
            prefer(!(pairs | pairs << 1));
        }
        let rival = self.rivals[home].map(|rival| self.whereabouts[rival]);
        if let Some(Whereabouts::In(rival)) = rival {
            prefer(!bank(rival));
        }
        let ahead = candidates.rotate_right(self.cursor);
        (ahead != 0).then(|| (self.cursor + ahead.trailing_zeros()) % REGISTERS)
    }

    /// Spills the value that is read last, and if there is a choice one that frees `count` registers.
    fn evict(&mut self, count: u32, keep: &[Id]) {
        let tenants = self.tenants.iter().flatten().filter(|home| !keep.contains(home));
        let merit = |&&home: &&Id| (self.code.registers(home) >= count, self.reads[home].last());
        let victim = *tenants.max_by_key(merit).expect("one instruction cannot fill the registers");
        let slot = self.result.spills as u32;
        self.result.spills += 1;
        if let Some(first) = self.vacate(victim, Whereabouts::Away(slot)) {
            let count = self.code.registers(victim) as u8;
            self.result.lines.push(Line::Mark(Mark::Spill { slot, first, count }));
        }
    }

    /// Frees the registers of `home`, and returns the first of them if it had any.
    fn vacate(&mut self, home: Id, now: Whereabouts) -> Option<u8> {
        let Whereabouts::In(first) = std::mem::replace(&mut self.whereabouts[home], now) else {
            return None;
        };
        self.free |= span(self.code.registers(home)) << first;
        self.tenants[usize::from(first)] = None;
        Some(first)
    }
}

/// A mask of `count` registers.
fn span(count: u32) -> u128 {
    (1 << count) - 1
}
