//! A list scheduler that hides latency, and gives that up by degrees as registers fill.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::code::Code;
use super::flags::FLAGS;
use crate::machine::description::{Opcode, REGISTER_BYTES};
use crate::machine::lowering::Id;

/// An instruction, known by its place in the order of selection.
#[derive(Default)]
struct Node {
    /// Those that must come after it, each with the cycles that it then waits.
    successors: SmallVec<[(u32, u32); 3]>,
    predecessors: u32,
    issue: u32,
    /// For how long it holds the extended-math unit, if it runs there.
    math_busy: Option<u32>,
    /// The cycles from its start to the end of the program, if nothing else were in the way.
    height: u64,
}

/// Which instruction comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    /// Of those that would not stall, the one with the longest path after it.
    Urgent,
    /// Of those that would not stall, the first in the order of selection, which finishes what
    /// has been begun.
    Thrifty,
    /// The first in the order of selection.
    InOrder,
}

pub(super) struct Dependences<'c> {
    code: &'c Code<'c>,
    nodes: Vec<Node>,
    homes: Vec<Id>,
    /// For each home, how many reads and writes it has.
    touches: Vec<u32>,
}

impl<'c> Dependences<'c> {
    pub fn new(code: &'c Code<'c>) -> Self {
        let mut this =
            Self { code, nodes: Vec::new(), homes: code.homes(), touches: vec![0; code.len()] };
        let mut places = vec![0; code.len()];
        // The cycles until each instruction's register and flag can be used.
        let mut delays: Vec<(u32, u32)> = Vec::with_capacity(code.order.len());
        // For each flag: its last setter, then those that read it since.
        let mut flag_users: [Vec<u32>; FLAGS] = Default::default();

        for (place, &id) in (0..).zip(&code.order) {
            places[id.index()] = place;
            let (node, delay) = timed(code, id);
            this.nodes.push(node);
            delays.push(delay);
            for home in this.touched(id) {
                this.touches[home.index()] += 1;
            }
            for read in code[id].reads() {
                let from = places[read.index()];
                let waits = code[id].opcode != Opcode::Leave;
                this.link(from, place, if waits { delays[from as usize].0 } else { 0 });
            }
            for exit in code.follows.get(&id).into_iter().flatten() {
                this.link(places[exit.index()], place, 0);
            }
            if let Some(predicate) = code[id].predicate {
                let from = places[predicate.test.index()];
                this.link(from, place, delays[from as usize].1);
                flag_users[usize::from(code.flags[&predicate.test])].push(place);
            }
            if code[id].sets_flag() {
                let users = &mut flag_users[usize::from(code.flags[&id])];
                for from in users.drain(..) {
                    this.link(from, place, delays[from as usize].1);
                }
                users.push(place);
            }
        }
        for place in (0..this.nodes.len()).rev() {
            let after =
                |&(to, delay): &(u32, u32)| this.nodes[to as usize].height + u64::from(delay);
            let longest = this.nodes[place].successors.iter().map(after).max().unwrap_or(0);
            this.nodes[place].height = longest + u64::from(this.nodes[place].issue);
        }
        this
    }

    fn link(&mut self, from: u32, to: u32, delay: u32) {
        self.nodes[from as usize].successors.push((to, delay));
        self.nodes[to as usize].predecessors += 1;
    }

    /// The homes that `id` reads or writes. An input takes no register before it is first read.
    fn touched(&self, id: Id) -> SmallVec<[Id; 5]> {
        let written = (!self.code[id].opcode.is_mark()).then_some(id);
        self.code[id].reads().chain(written).map(|value| self.homes[value.index()]).collect()
    }

    /// An order that hides latency while fewer than `limit` registers are live.
    pub fn schedule(&self, limit: u32) -> Vec<Id> {
        let mut queue = Queue::new(&self.nodes);
        let (mut touches, mut live) = (self.touches.clone(), 0);
        let mut order = Vec::with_capacity(self.nodes.len());
        let policy = |live: u32| match live {
            _ if live >= limit => Policy::InOrder,
            _ if live >= limit / 2 => Policy::Thrifty,
            _ => Policy::Urgent,
        };
        while let Some(place) = queue.next(policy(live)) {
            let id = self.code.order[place];
            for home in self.touched(id) {
                let left = &mut touches[home.index()];
                if *left == self.touches[home.index()] {
                    live += self.code.registers(home);
                }
                *left -= 1;
                if *left == 0 {
                    live -= self.code.registers(home);
                }
            }
            order.push(id);
        }
        order
    }
}

/// The node of an instruction, and the cycles until its register and its flag are ready.
fn timed(code: &Code, id: Id) -> (Node, (u32, u32)) {
    let (instruction, machine) = (&code[id], code.graph.machine);
    if instruction.opcode.is_mark() {
        return (Node::default(), (0, 0));
    }
    let (lines, busy) = machine.weigh(instruction);
    let lanes = machine.lanes(instruction).1;
    let types = instruction.sources.iter().map(|source| source.ty);
    let timing = machine.target().timing(instruction.opcode, instruction.ty, types, lanes).0;
    let written = (lanes * u32::from(instruction.layout.stride)).div_ceil(REGISTER_BYTES);
    let math_busy = instruction.opcode.is_math().then_some(busy);
    let node =
        Node { issue: (lines * timing.issue.at(written)).max(1), math_busy, ..Node::default() };
    let [register, _, flag] = timing.latency.map(u32::from);
    (node, (register, if instruction.sets_flag() { flag } else { 0 }))
}

/// The instructions that may come next, and the clock.
struct Queue<'n> {
    nodes: &'n [Node],
    unmet: Vec<u32>,
    earliest: Vec<u64>,
    done: Vec<bool>,
    /// All before this place are done.
    oldest: usize,
    /// Inputs and outputs, which take no time.
    marks: Vec<usize>,
    /// Those whose operands are still on their way, by when they can start.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those that can start now, by height: ordinary instructions, and extended math.
    ready: [BinaryHeap<(u64, Reverse<usize>)>; 2],
    /// The same, by place. What is taken from one heap stays in the other until it is met.
    ready_by_age: BinaryHeap<Reverse<usize>>,
    clock: u64,
    math_free: u64,
}

impl<'n> Queue<'n> {
    fn new(nodes: &'n [Node]) -> Self {
        let mut queue = Self {
            nodes,
            unmet: nodes.iter().map(|node| node.predecessors).collect(),
            earliest: vec![0; nodes.len()],
            done: vec![false; nodes.len()],
            oldest: 0,
            marks: Vec::new(),
            waiting: BinaryHeap::new(),
            ready: Default::default(),
            ready_by_age: BinaryHeap::new(),
            clock: 0,
            math_free: 0,
        };
        (0..nodes.len())
            .rev()
            .filter(|&place| nodes[place].predecessors == 0)
            .for_each(|place| queue.offer(place));
        queue
    }

    fn offer(&mut self, place: usize) {
        if self.nodes[place].issue == 0 {
            self.marks.push(place);
        } else {
            self.waiting.push(Reverse((self.earliest[place], place)));
        }
    }

    fn next(&mut self, policy: Policy) -> Option<usize> {
        while *self.done.get(self.oldest)? {
            self.oldest += 1;
        }
        let place = match (self.marks.pop(), policy) {
            (Some(mark), _) => mark,
            (None, Policy::InOrder) => self.oldest,
            (None, _) => self.without_stall(policy),
        };
        let node = &self.nodes[place];
        self.done[place] = true;
        if node.issue > 0 {
            self.clock = self.clock.max(self.earliest[place]) + u64::from(node.issue);
        }
        if let Some(busy) = node.math_busy {
            self.clock = self.clock.max(self.math_free);
            self.math_free = self.clock + u64::from(busy);
        }
        for &(to, delay) in &node.successors {
            let to = to as usize;
            self.earliest[to] = self.earliest[to].max(self.clock + u64::from(delay));
            self.unmet[to] -= 1;
            if self.unmet[to] == 0 {
                self.offer(to);
            }
        }
        Some(place)
    }

    /// Takes an instruction that can start now, or else one of those that can start first.
    fn without_stall(&mut self, policy: Policy) -> usize {
        loop {
            while let Some(&Reverse((start, place))) = self.waiting.peek()
                && start <= self.clock
            {
                self.waiting.pop();
                let node = &self.nodes[place];
                self.ready[usize::from(node.math_busy.is_some())]
                    .push((node.height, Reverse(place)));
                self.ready_by_age.push(Reverse(place));
            }
            let taken = match policy {
                Policy::Urgent => self.most_urgent(),
                _ => self.ready_by_age.pop(),
            };
            match taken {
                Some(Reverse(place)) if !self.done[place] => return place,
                Some(_) => {}
                None => self.clock = self.waiting.peek().expect("the oldest is on offer").0.0,
            }
        }
    }

    fn most_urgent(&mut self) -> Option<Reverse<usize>> {
        let [plain, math] = &mut self.ready;
        let stalls = |&(_, Reverse(place)): &(u64, Reverse<usize>)| {
            self.math_free > self.clock + u64::from(self.nodes[place].issue)
        };
        let math_first = math.peek() > plain.peek() && !math.peek().is_some_and(stalls);
        let heap = if math_first || plain.is_empty() { math } else { plain };
        heap.pop().map(|(_, place)| place)
    }
}
