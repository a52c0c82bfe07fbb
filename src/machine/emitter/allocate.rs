//! Register allocation for straight-line code of any width.
//!
//! An input arrives just before its first use. Registers are handed out in rotation, so that a
//! write seldom waits for an old one. When none is free, the value whose next use is furthest
//! away is spilled.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::code::{Code, Origin};
use super::emit::Emitter;
use super::syntax::{Line, Marker, Spilled};
use crate::machine::description::{Hardware, Opcode, REGISTERS};
use crate::machine::lowering::Id;

pub(super) struct Allocation {
    pub lines: Vec<Line>,
    /// The most that are live at once.
    pub registers: u64,
    pub spills: u64,
}

/// Where a [virtual register](Code::vregs) is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undefined,
    In(u8),
    /// Spilled to this slot.
    Spilled(u32),
    Dead,
}

struct Allocator<'c> {
    code: &'c Code<'c>,
    vregs: IndexVec<Id, Id>,
    states: IndexVec<Id, State>,
    /// For each vreg, the steps that will still read it, the next one last.
    reads: IndexVec<Id, SmallVec<[u32; 4]>>,
    /// For each vreg, the other factor of a three-source instruction, which should be in another bank.
    cofactors: IndexVec<Id, Option<Id>>,
    /// The vreg that starts in each register.
    owners: [Option<Id>; REGISTERS as usize],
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
        vregs: code.vregs(),
        states: index_vec![State::Undefined; code.len()],
        reads: index_vec![SmallVec::new(); code.len()],
        cofactors: index_vec![None; code.len()],
        owners: [None; REGISTERS as usize],
        free: ALLOCATABLE,
        cursor: 0,
        result: Allocation { lines: Vec::with_capacity(order.len()), registers: 0, spills: 0 },
    };
    for (step, &id) in order.iter().enumerate().rev() {
        allocator.note_uses(step as u32, id);
    }
    for &id in order.iter().filter(|&&id| code[id].opcode != Opcode::Input) {
        allocator.step(id);
    }
    allocator.result
}

impl Allocator<'_> {
    fn note_uses(&mut self, step: u32, id: Id) {
        for read in self.code[id].reads() {
            self.reads[self.vregs[read]].push(step);
        }
        if let [_, left, right] = self.code[id].sources.as_slice()
            && let (Some(left), Some(right)) = (left.value(), right.value())
        {
            let (left, right) = (self.vregs[left], self.vregs[right]);
            (self.cofactors[left], self.cofactors[right]) = (Some(right), Some(left));
        }
    }

    fn step(&mut self, id: Id) {
        let instruction = &self.code[id];
        let read: SmallVec<[Id; 4]> = instruction.reads().map(|value| self.vregs[value]).collect();
        for &vreg in &read {
            self.ensure_loaded(vreg, &read);
        }
        self.note_pressure();

        let vreg = self.vregs[id];
        let three_source = instruction.sources.len() == 3;
        let writes =
            instruction.opcode != Opcode::Output && (three_source || !self.reads[vreg].is_empty());
        if writes && instruction.tied.is_none() {
            self.assign(vreg, &read);
        }
        let register = |value: Id| match self.states[self.vregs[value]] {
            State::In(register) => Some(register),
            _ => None,
        };
        Emitter { code: self.code, register: &register }.emit(id, &mut self.result.lines);

        for &vreg in &read {
            self.reads[vreg].pop();
        }
        for vreg in read.into_iter().chain([vreg]) {
            if self.reads[vreg].is_empty() {
                self.release(vreg, State::Dead);
            }
        }
        self.note_pressure();
    }

    fn note_pressure(&mut self) {
        let live = (ALLOCATABLE & !self.free).count_ones();
        self.result.registers = self.result.registers.max(live.into());
    }

    /// Brings `vreg` into registers, without evicting any of `keep`.
    fn ensure_loaded(&mut self, vreg: Id, keep: &[Id]) {
        let line = match (self.states[vreg], self.code.origins[vreg]) {
            (State::Undefined, Origin::Input(input)) => {
                let register = self.assign(vreg, keep);
                Emitter { code: self.code, register: &|_| Some(register) }.arrival(vreg, input)
            }
            (State::Spilled(slot), _) => {
                let (first, count) = (self.assign(vreg, keep), self.code.registers(vreg) as u8);
                Line::Marker(Marker::Fill(Spilled { slot, first, count }))
            }
            _ => return,
        };
        self.result.lines.push(line);
    }

    fn assign(&mut self, vreg: Id, keep: &[Id]) -> u8 {
        let count = self.code.registers(vreg);
        let first = loop {
            match self.choose(vreg, count) {
                Some(first) => break first,
                None => self.evict(count, keep),
            }
        };
        self.free &= !(span(count) << first);
        self.cursor = (first + count) % REGISTERS;
        self.owners[first as usize] = Some(vreg);
        self.states[vreg] = State::In(first as u8);
        first as u8
    }

    /// The next free run of `count` registers, aligned to its length so that runs do not fragment.
    fn choose(&self, vreg: Id, count: u32) -> Option<u32> {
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
        let machine = self.code.graph.machine;
        // Where a 32-bit value takes a pair, a single register should not break one up.
        if count == 1 && 4 * machine.simd().lanes() > machine.register_bytes() {
            prefer(!(pairs | pairs << 1));
        }
        let cofactor = self.cofactors[vreg].map(|cofactor| self.states[cofactor]);
        if let Some(State::In(cofactor)) = cofactor {
            prefer(!bank(cofactor, machine.target().hardware()));
        }
        let ahead = candidates.rotate_right(self.cursor);
        (ahead != 0).then(|| (self.cursor + ahead.trailing_zeros()) % REGISTERS)
    }

    /// Spills the value that is read last, and if there is a choice one that frees `count` registers.
    fn evict(&mut self, count: u32, keep: &[Id]) {
        let owners = self.owners.iter().flatten().filter(|vreg| !keep.contains(vreg));
        let priority = |&&vreg: &&Id| (self.code.registers(vreg) >= count, self.reads[vreg].last());
        let victim =
            *owners.max_by_key(priority).expect("one instruction cannot fill the registers");
        let slot = self.result.spills as u32;
        self.result.spills += 1;
        if let Some(first) = self.release(victim, State::Spilled(slot)) {
            let count = self.code.registers(victim) as u8;
            self.result.lines.push(Line::Marker(Marker::Spill(Spilled { slot, first, count })));
        }
    }

    /// Frees the registers of `vreg`, and returns the first of them if it had any.
    fn release(&mut self, vreg: Id, now: State) -> Option<u8> {
        let State::In(first) = std::mem::replace(&mut self.states[vreg], now) else {
            return None;
        };
        self.free |= span(self.code.registers(vreg)) << first;
        self.owners[usize::from(first)] = None;
        Some(first)
    }
}

/// A mask of `count` registers.
fn span(count: u32) -> u128 {
    (1 << count) - 1
}

/// A mask of the registers that start in the same bank as `register`.
fn bank(register: u8, hardware: &Hardware) -> u128 {
    /// For each bit of a register's number, the registers in whose number it is clear.
    const WHERE_CLEAR: [u128; REGISTERS.ilog2() as usize] = {
        let (mut masks, mut bit) = ([0; _], 0);
        while bit < masks.len() {
            masks[bit] = u128::MAX / ((1 << (1 << bit)) + 1);
            bit += 1;
        }
        masks
    };
    let deciding = hardware.bank_bits / hardware.register_bytes;
    let bits = WHERE_CLEAR.iter().enumerate().filter(|(bit, _)| deciding >> bit & 1 != 0);
    bits.fold(u128::MAX, |all, (bit, &clear)| {
        all & if register >> bit & 1 == 0 { clear } else { !clear }
    })
}
