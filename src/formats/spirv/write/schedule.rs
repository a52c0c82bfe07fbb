//! Orders the instructions of a basic block.
//!
//! Arithmetic and reads of uniforms and inputs move freely within their block. Instructions with
//! effects keep their order, and every other instruction stays between the same two of them.

use std::ops::Range;

use fastrand::Rng;
use smallvec::SmallVec;

use super::live::{Live, Ref};
use super::{Hoist, Order, Pull, Rewrite, Style};
use crate::formats::spirv::flat::{Role, SourceId, Step};
use crate::hash::Map;
use crate::ir::graph::NodeId;

/// The registers of a value that differs from lane to lane, where a uniform one takes one.
const PER_LANE: usize = 4;

/// What is written as one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Item {
    Source(SourceId),
    Node(NodeId),
}

pub(super) struct Scheduler<'w, 'a> {
    rewrite: &'w Rewrite<'w, 'a>,
    live: &'w Live,
    style: &'w Style,
    /// The operands of each live item, and for each item the number of those that use it.
    operands: Map<Item, Vec<Ref>>,
    uses: Map<Item, usize>,
}

/// An item of a block. Other items are given by their places in the block.
#[derive(Default)]
struct Task {
    operands: SmallVec<[usize; 4]>,
    /// What it must follow although it does not use it.
    after: Vec<usize>,
    users: Vec<usize>,
    /// The registers that its result takes.
    registers: usize,
    is_used_later: bool,
    is_read: bool,
}

impl<'w, 'a> Scheduler<'w, 'a> {
    pub(super) fn new(rewrite: &'w Rewrite<'w, 'a>, live: &'w Live, style: &'w Style) -> Self {
        let sources = live.sources.iter().map(|&source| Item::Source(source));
        let nodes = live.nodes.values().flatten().map(|&node| Item::Node(node));
        let operands: Map<Item, Vec<Ref>> =
            sources.chain(nodes).map(|item| (item, operands(rewrite, item))).collect();
        let mut uses = Map::default();
        for own in operands.values() {
            let mut used: Vec<Item> = own.iter().filter_map(|&cell| producer(cell)).collect();
            used.sort_unstable();
            used.dedup();
            used.into_iter().for_each(|item| *uses.entry(item).or_default() += 1);
        }
        Scheduler { rewrite, live, style, operands, uses }
    }

    /// The items to write for the steps of a basic block, in their order.
    pub(super) fn order(&self, steps: &[Step]) -> Vec<Item> {
        let (mut items, mut first) = (Vec::new(), 0);
        for step in steps {
            let &Step::Source(id) = step else { continue };
            if self.live.sources.contains(&id)
                || self.rewrite.flat.sources[id].role == Role::ReadOnly
            {
                items.push(Item::Source(id));
            }
            items.extend(self.live.nodes.get(&id).into_iter().flatten().map(|&n| Item::Node(n)));
            first = if first == 0 { id } else { first };
        }
        let tasks = self.tasks(&items);
        let as_read: Vec<usize> = (0..items.len()).collect();
        let mut order = rearrange(&tasks, &as_read, 0..items.len(), self.style.order, None);
        for &seed in &self.style.shuffles {
            let mut rng = Rng::with_seed(seed.rotate_left(32) ^ first as u64);
            if rng.bool() {
                order = shuffle(&tasks, &order, &mut rng);
            }
        }
        order.into_iter().map(|place| items[place]).collect()
    }

    fn tasks(&self, items: &[Item]) -> Vec<Task> {
        let (sources, graph) = (&self.rewrite.flat.sources, &self.rewrite.graph);
        let places: Map<Item, usize> = items.iter().copied().zip(0..).collect();
        let mut tasks: Vec<Task> = items.iter().map(|_| Task::default()).collect();
        let mut loads: Map<NodeId, usize> = Map::default();
        let (mut last_effect, mut since_effect) = (None, Vec::new());
        for (place, item) in items.iter().enumerate() {
            for &cell in self.operands.get(item).into_iter().flatten() {
                let operand = match cell {
                    Ref::ReadOnly(leaf) => loads.get(&leaf),
                    _ => producer(cell).and_then(|item| places.get(&item)),
                };
                if let Some(&operand) =
                    operand.filter(|&&own| tasks[own].users.last() != Some(&place))
                {
                    tasks[place].operands.push(operand);
                    tasks[operand].users.push(place);
                }
            }
            let (role, results) = match item {
                Item::Source(id) => (sources[*id].role, &sources[*id].results[..]),
                Item::Node(node) => (Role::Arithmetic, std::slice::from_ref(node)),
            };
            let task = &mut tasks[place];
            let registers = |&node: &NodeId| if graph.nodes[node].uniform { 1 } else { PER_LANE };
            task.registers = results.iter().map(registers).sum();
            task.is_read = matches!(role, Role::Opaque | Role::Effect) && !results.is_empty();
            match role {
                Role::Arithmetic => {}
                Role::ReadOnly => results.iter().for_each(|&n| _ = loads.entry(n).or_insert(place)),
                Role::Effect => {
                    task.after = last_effect.replace(place).into_iter().collect();
                    task.after.append(&mut since_effect);
                }
                _ => {
                    task.after.extend(last_effect);
                    since_effect.push(place);
                }
            }
        }
        for (task, item) in tasks.iter_mut().zip(items) {
            task.is_used_later = self.uses.get(item).is_some_and(|&uses| uses > task.users.len());
        }
        tasks
    }
}

fn producer(cell: Ref) -> Option<Item> {
    match cell {
        Ref::Part(part) => part.source().map(Item::Source),
        Ref::Node(node) => Some(Item::Node(node)),
        Ref::Const(_) | Ref::ReadOnly(_) | Ref::Precomputed(_) => None,
    }
}

/// The cells that an item reads. A pointer or an image is written anew for each use, so its
/// operands count as its user's.
fn operands(rewrite: &Rewrite, item: Item) -> Vec<Ref> {
    let source = match item {
        Item::Node(node) => return rewrite.opcode_and_operands(node).1,
        Item::Source(source) => &rewrite.flat.sources[source],
    };
    let (within, mut cells) = (rewrite.region_of(source), Vec::new());
    for cell in source.parts().into_iter().map(|part| rewrite.part_ref(part, within)) {
        match producer(cell) {
            Some(handle @ Item::Source(id)) if rewrite.flat.sources[id].role == Role::Handle => {
                cells.append(&mut operands(rewrite, handle))
            }
            _ => cells.push(cell),
        }
    }
    cells
}

fn shuffle(tasks: &[Task], order: &[usize], rng: &mut Rng) -> Vec<usize> {
    let length = order.len() >> rng.u32(..3);
    let start = rng.usize(..=order.len() - length);
    let pull = [Pull::InOrder, Pull::Results, Pull::Reads][rng.usize(..3)];
    let hoist = [Hoist::None, Hoist::Freeing, Hoist::All][rng.usize(..3)];
    rearrange(tasks, order, start..start + length, Order { pull, hoist }, Some(rng))
}

/// Puts a stretch of the `old` order into a new one. `rng` breaks the ties.
fn rearrange(
    tasks: &[Task],
    old: &[usize],
    stretch: Range<usize>,
    order: Order,
    mut rng: Option<&mut Rng>,
) -> Vec<usize> {
    let mut placer = Placer {
        tasks,
        order: Vec::with_capacity(tasks.len()),
        state: vec![State::Outside; tasks.len()],
        lacking: tasks.iter().map(|task| task.operands.len()).collect(),
        unserved: tasks.iter().map(|task| task.users.len()).collect(),
    };
    old[..stretch.start].iter().for_each(|&task| placer.place(task, Hoist::None));
    let inside = &old[stretch.clone()];
    inside.iter().for_each(|&task| placer.state[task] = State::Waiting);
    let is_result =
        |task: usize| tasks[task].users.iter().all(|&u| placer.state[u] == State::Outside);
    let mut reads: Vec<usize> =
        inside.iter().copied().filter(|&task| tasks[task].is_read).collect();
    let mut results: Vec<usize> = inside.iter().copied().filter(|&task| is_result(task)).collect();
    if let Some(rng) = rng.as_mut().filter(|_| order.pull != Pull::InOrder) {
        [&mut reads, &mut results].into_iter().for_each(|tasks| rng.shuffle(tasks));
    }
    let first = match order.pull {
        Pull::InOrder => &[][..],
        Pull::Results => &results,
        Pull::Reads => &reads,
    };
    for &task in first.iter().chain(inside) {
        placer.pull(task, order.hoist, rng.as_deref_mut());
    }
    old[stretch.end..].iter().for_each(|&task| placer.place(task, Hoist::None));
    placer.order
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It is not in the stretch that is being ordered.
    Outside,
    Waiting,
    /// Its operands are being placed.
    Pulled,
    Placed,
}

struct Placer<'t> {
    tasks: &'t [Task],
    order: Vec<usize>,
    state: Vec<State>,
    /// For each task, the numbers of its operands and of its users that are not placed yet.
    lacking: Vec<usize>,
    unserved: Vec<usize>,
}

impl Placer<'_> {
    /// Places a task after all that it needs, depth first.
    fn pull(&mut self, root: usize, hoist: Hoist, mut rng: Option<&mut Rng>) {
        let mut pending = vec![(root, false)];
        while let Some((task, is_ready)) = pending.pop() {
            match self.state[task] {
                State::Pulled if is_ready => self.place(task, hoist),
                State::Waiting => {
                    self.state[task] = State::Pulled;
                    pending.push((task, true));
                    let (first, Task { operands, after, .. }) = (pending.len(), &self.tasks[task]);
                    pending.extend(after.iter().chain(operands).map(|&needed| (needed, false)));
                    match rng.as_mut() {
                        Some(rng) => rng.shuffle(&mut pending[first..]),
                        None => pending[first..].sort_unstable_by(|a, b| b.cmp(a)),
                    }
                }
                _ => {}
            }
        }
    }

    /// Places a task, and then those that it lets be hoisted.
    fn place(&mut self, task: usize, hoist: Hoist) {
        let mut candidates = self.push(task);
        while let Some(next) = candidates.pop() {
            if self.may_hoist(next, hoist) {
                candidates.append(&mut self.push(next));
            }
        }
    }

    /// Returns the tasks that have just got an operand, or have become the last user of one.
    fn push(&mut self, task: usize) -> Vec<usize> {
        self.order.push(task);
        self.state[task] = State::Placed;
        let Task { operands, users, .. } = &self.tasks[task];
        users.iter().for_each(|&user| self.lacking[user] -= 1);
        let mut affected: Vec<usize> = users.iter().rev().copied().collect();
        for &operand in operands {
            self.unserved[operand] -= 1;
            if self.unserved[operand] == 1 {
                affected.extend(&self.tasks[operand].users);
            }
        }
        affected
    }

    fn may_hoist(&self, task: usize, hoist: Hoist) -> bool {
        let Task { operands, after, registers, .. } = &self.tasks[task];
        let ends =
            |&&operand: &&usize| self.unserved[operand] == 1 && !self.tasks[operand].is_used_later;
        let freed =
            || operands.iter().filter(ends).map(|&own| self.tasks[own].registers).sum::<usize>();
        hoist != Hoist::None
            && self.state[task] == State::Waiting
            && self.lacking[task] == 0
            && after.iter().all(|&earlier| self.state[earlier] == State::Placed)
            && (hoist == Hoist::All || freed() >= *registers)
    }
}
