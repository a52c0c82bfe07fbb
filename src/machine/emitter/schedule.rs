//! A list scheduler that hides latency, and gradually stops doing so as register pressure rises.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::code::Code;
use super::syntax::FLAGS;
use crate::machine::description::Opcode;
use crate::machine::lowering::Id;

index_vec::define_index_type! {
    /// The position of an instruction in [`Code::order`].
    struct Position = u32;
}

/// An instruction in the dependence graph.
#[derive(Default)]
struct Node {
    /// Those that must come after it, each with the cycles that it then waits.
    successors: SmallVec<[(Position, u32); 3]>,
    predecessors: u32,
    issue: u32,
    /// For how long it holds the extended-math unit, if it runs there.
    math_busy: Option<u32>,
    /// The cycles until its register can be read, and until its flag can.
    latency: u32,
    flag_latency: u32,
    /// The cycles from its start to the end of the program, if nothing else were in the way.
    height: u64,
}

/// Which instruction comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    /// Of those that would not stall, the one with the longest path after it.
    CriticalPath,
    /// Of those that would not stall, the first in the order of selection, which tends to
    /// end live ranges.
    LowPressure,
    /// The first in the order of selection.
    InOrder,
}

pub(super) struct Dependences<'c> {
    code: &'c Code<'c>,
    nodes: IndexVec<Position, Node>,
    vregs: IndexVec<Id, Id>,
    /// For each vreg, how many reads and writes it has.
    touches: IndexVec<Id, u32>,
}

impl<'c> Dependences<'c> {
    pub fn new(code: &'c Code<'c>) -> Self {
        let touches = index_vec![0; code.len()];
        let mut this = Self { code, nodes: IndexVec::new(), vregs: code.vregs(), touches };
        let mut positions: IndexVec<Id, Position> = index_vec![Position::new(0); code.len()];
        // For each flag: its last setter, then those that read it since.
        let mut flag_users: [Vec<Position>; FLAGS] = Default::default();

        for &id in &code.order {
            let position = this.nodes.push(Node::of(code, id));
            positions[id] = position;
            for vreg in this.touched(id) {
                this.touches[vreg] += 1;
            }
            for read in code[id].reads() {
                let from = positions[read];
                let waits = code[id].opcode != Opcode::Output;
                this.link(from, position, if waits { this.nodes[from].latency } else { 0 });
            }
            for &exit in code.depends.get(&id).into_iter().flatten() {
                this.link(positions[exit], position, 0);
            }
            if let Some(predicate) = code[id].predicate {
                let from = positions[predicate.test];
                this.link(from, position, this.nodes[from].flag_latency);
                flag_users[usize::from(code.flags[&predicate.test])].push(position);
            }
            if code[id].sets_flag() {
                let users = &mut flag_users[usize::from(code.flags[&id])];
                for from in users.drain(..) {
                    this.link(from, position, this.nodes[from].flag_latency);
                }
                users.push(position);
            }
        }
        for position in this.nodes.indices().rev() {
            let after = |&(to, delay): &(Position, u32)| this.nodes[to].height + u64::from(delay);
            let longest = this.nodes[position].successors.iter().map(after).max().unwrap_or(0);
            this.nodes[position].height = longest + u64::from(this.nodes[position].issue);
        }
        this
    }

    fn link(&mut self, from: Position, to: Position, delay: u32) {
        self.nodes[from].successors.push((to, delay));
        self.nodes[to].predecessors += 1;
    }

    /// The vregs that `id` reads or writes. An input takes no register before it is first read.
    fn touched(&self, id: Id) -> SmallVec<[Id; 5]> {
        let written = (!self.code[id].opcode.is_pseudo()).then_some(id);
        self.code[id].reads().chain(written).map(|value| self.vregs[value]).collect()
    }

    /// An order that hides latency while fewer than `limit` registers are live.
    pub fn schedule(&self, limit: u32) -> Vec<Id> {
        let mut queue = Queue::new(&self.nodes);
        let (mut touches, mut live) = (self.touches.clone(), 0);
        let mut order = Vec::with_capacity(self.nodes.len());
        let policy = |live: u32| match live {
            _ if live >= limit => Policy::InOrder,
            _ if live >= limit / 2 => Policy::LowPressure,
            _ => Policy::CriticalPath,
        };
        while let Some(position) = queue.next(policy(live)) {
            let id = self.code.order[position.index()];
            for vreg in self.touched(id) {
                let left = &mut touches[vreg];
                if *left == self.touches[vreg] {
                    live += self.code.registers(vreg);
                }
                *left -= 1;
                if *left == 0 {
                    live -= self.code.registers(vreg);
                }
            }
            order.push(id);
        }
        order
    }
}

impl Node {
    fn of(code: &Code, id: Id) -> Node {
        let (instruction, machine) = (&code[id], code.graph.machine);
        if instruction.opcode.is_pseudo() {
            return Node::default();
        }
        let (lines, busy) = machine.cost_of(instruction);
        let lanes = machine.lanes(instruction).1;
        let types = instruction.sources.iter().map(|source| source.ty);
        let timing = machine.target().timing(instruction.opcode, instruction.ty, types).0;
        let written = lanes * u32::from(instruction.layout.stride);
        let [latency, _, flag] = timing.latency.map(u32::from);
        Node {
            issue: (lines * timing.issue.for_bytes(written)).max(1),
            math_busy: instruction.opcode.is_math().then_some(busy),
            latency,
            flag_latency: if instruction.sets_flag() { flag } else { 0 },
            ..Node::default()
        }
    }
}

/// The instructions that may come next, and the clock.
struct Queue<'n> {
    nodes: &'n IndexVec<Position, Node>,
    unmet: IndexVec<Position, u32>,
    earliest: IndexVec<Position, u64>,
    done: IndexVec<Position, bool>,
    /// All before this position are done.
    oldest: Position,
    /// Inputs and outputs, which take no time.
    marks: Vec<Position>,
    /// Those whose operands are not ready yet, by the time at which they can start.
    waiting: BinaryHeap<Reverse<(u64, Position)>>,
    /// Those that can start now, by height: ordinary instructions, and extended math.
    ready: [BinaryHeap<(u64, Reverse<Position>)>; 2],
    /// The same, by position. An entry that is taken from one heap is removed lazily from the other.
    ready_by_age: BinaryHeap<Reverse<Position>>,
    clock: u64,
    math_free: u64,
}

impl<'n> Queue<'n> {
    fn new(nodes: &'n IndexVec<Position, Node>) -> Self {
        let mut queue = Self {
            nodes,
            unmet: nodes.iter().map(|node| node.predecessors).collect(),
            earliest: index_vec![0; nodes.len()],
            done: index_vec![false; nodes.len()],
            oldest: Position::new(0),
            marks: Vec::new(),
            waiting: BinaryHeap::new(),
            ready: Default::default(),
            ready_by_age: BinaryHeap::new(),
            clock: 0,
            math_free: 0,
        };
        let roots = nodes.indices().rev().filter(|&position| nodes[position].predecessors == 0);
        roots.for_each(|position| queue.offer(position));
        queue
    }

    fn offer(&mut self, position: Position) {
        if self.nodes[position].issue == 0 {
            self.marks.push(position);
        } else {
            self.waiting.push(Reverse((self.earliest[position], position)));
        }
    }

    fn next(&mut self, policy: Policy) -> Option<Position> {
        while *self.done.get(self.oldest)? {
            self.oldest += 1;
        }
        let position = match (self.marks.pop(), policy) {
            (Some(mark), _) => mark,
            (None, Policy::InOrder) => self.oldest,
            (None, _) => self.pick(policy),
        };
        let node = &self.nodes[position];
        self.done[position] = true;
        if node.issue > 0 {
            self.clock = self.clock.max(self.earliest[position]) + u64::from(node.issue);
        }
        if let Some(busy) = node.math_busy {
            self.clock = self.clock.max(self.math_free);
            self.math_free = self.clock + u64::from(busy);
        }
        for &(to, delay) in &node.successors {
            self.earliest[to] = self.earliest[to].max(self.clock + u64::from(delay));
            self.unmet[to] -= 1;
            if self.unmet[to] == 0 {
                self.offer(to);
            }
        }
        Some(position)
    }

    /// Takes an instruction that can start now, or else one of those that can start first.
    fn pick(&mut self, policy: Policy) -> Position {
        loop {
            while let Some(&Reverse((start, position))) = self.waiting.peek()
                && start <= self.clock
            {
                self.waiting.pop();
                let node = &self.nodes[position];
                self.ready[usize::from(node.math_busy.is_some())]
                    .push((node.height, Reverse(position)));
                self.ready_by_age.push(Reverse(position));
            }
            let taken = match policy {
                Policy::CriticalPath => self.most_critical(),
                _ => self.ready_by_age.pop(),
            };
            match taken {
                Some(Reverse(position)) if !self.done[position] => return position,
                Some(_) => {}
                None => self.clock = self.waiting.peek().expect("the oldest is waiting").0.0,
            }
        }
    }

    fn most_critical(&mut self) -> Option<Reverse<Position>> {
        let [plain, math] = &mut self.ready;
        let stalls = |&(_, Reverse(position)): &(u64, Reverse<Position>)| {
            self.math_free > self.clock + u64::from(self.nodes[position].issue)
        };
        let math_first = math.peek() > plain.peek() && !math.peek().is_some_and(stalls);
        let heap = if math_first || plain.is_empty() { math } else { plain };
        heap.pop().map(|(_, position)| position)
    }
}
