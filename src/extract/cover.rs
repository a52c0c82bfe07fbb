//! A solution of a tiling that can be changed one goal at a time, and changed back.
//!
//! Reference counts say which goals are live, so a change costs time only for the goals that it
//! wakes or frees. Ranks keep the live goals in topological order, so most changes need no search
//! for a cycle.

use super::tiling::{Goal, Selection, TileId, Tiling};

/// How far below a changed goal new goals may be woken.
const MAX_DEPTH: u32 = 12;
const UNREACHABLE: u32 = u32::MAX / 8;

pub(super) struct Cover<'a> {
    tiling: &'a Tiling,
    pub selection: Selection,
    pub cost: i64,
    uses: Vec<Use>,
    /// Above the ranks of its needs, for a live goal.
    ranks: Vec<u64>,
    visits: Vec<u32>,
    visit: u32,
    journal: Vec<Entry>,
    stack: Vec<(Goal, bool)>,
    order: Vec<Goal>,
}

/// What pricing reads of a goal, kept together because that is the hottest loop of the search.
#[derive(Clone, Copy)]
struct Use {
    references: u32,
    /// What waking the goal would add, as of the last [`Cover::estimate`].
    estimate: u32,
    /// [`UNREACHABLE`] if no new tile may need it: its tile is being chosen, or it is forbidden.
    barrier: u32,
}

#[derive(Clone, Copy)]
enum Entry {
    Referenced(Goal),
    Released(Goal),
    Chose(Goal, TileId),
    Ranked(Goal, u64),
}

/// A state to return to.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    entries: usize,
    pub cost: i64,
}

impl<'a> Cover<'a> {
    /// The input program.
    pub fn new(tiling: &'a Tiling) -> Self {
        Cover::of(tiling, tiling.original())
    }

    /// The selection must be a solution.
    pub fn of(tiling: &'a Tiling, selection: Selection) -> Self {
        let goals = tiling.goals.len();
        let mut cover = Cover {
            tiling,
            selection,
            cost: 0,
            uses: vec![Use { references: 0, estimate: UNREACHABLE, barrier: 0 }; goals],
            ranks: vec![0; goals],
            visits: vec![0; goals],
            visit: 0,
            journal: Vec::new(),
            stack: Vec::new(),
            order: Vec::new(),
        };
        tiling.roots.iter().for_each(|&root| cover.uses[root as usize].references += 1);
        for goal in cover.rerank() {
            let tile = cover.selection[goal as usize];
            cover.cost += i64::from(tiling.cost(tile));
            tiling.needs(tile).iter().for_each(|&need| cover.uses[need as usize].references += 1);
        }
        cover
    }

    /// Spreads the ranks out again, and returns the live goals in their order.
    pub fn rerank(&mut self) -> Vec<Goal> {
        let order = self.tiling.order(&self.selection).expect("a cover is a solution");
        let gap = u64::MAX / (order.len() as u64 + 2);
        order
            .iter()
            .zip(1..)
            .for_each(|(&goal, position)| self.ranks[goal as usize] = position * gap);
        order
    }

    pub fn references(&self, goal: Goal) -> u32 {
        self.uses[goal as usize].references
    }

    /// Prices each goal as a tree over the live ones.
    pub fn estimate(&mut self) {
        const PASSES: usize = 3;
        self.uses.iter_mut().for_each(|goal| goal.estimate = UNREACHABLE);
        for _ in 0..PASSES {
            // Goals are numbered as they are discovered, so needs mostly come later.
            for goal in (0..self.tiling.goals.len()).rev() {
                let prices = self.tiling.tiles_of(goal as Goal).map(|tile| self.price(tile));
                self.uses[goal].estimate = prices.min().unwrap_or(UNREACHABLE);
            }
        }
    }

    /// About what choosing this tile would add, before anything is freed.
    #[inline]
    pub fn price(&self, tile: TileId) -> u32 {
        let extra = |&need: &Goal| {
            let Use { references, estimate, barrier } = self.uses[need as usize];
            u64::from(barrier + estimate * u32::from(references == 0))
        };
        let needs: u64 = self.tiling.needs(tile).iter().map(extra).sum();
        (u64::from(self.tiling.cost(tile)) + needs).min(UNREACHABLE.into()) as u32
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { entries: self.journal.len(), cost: self.cost }
    }

    pub fn undo(&mut self, checkpoint: Checkpoint) {
        for entry in self.journal.drain(checkpoint.entries..).rev() {
            match entry {
                Entry::Referenced(goal) => self.uses[goal as usize].references -= 1,
                Entry::Released(goal) => self.uses[goal as usize].references += 1,
                Entry::Chose(goal, previous) => self.selection[goal as usize] = previous,
                Entry::Ranked(goal, previous) => self.ranks[goal as usize] = previous,
            }
        }
        self.cost = checkpoint.cost;
    }

    /// The goals that have been switched or woken.
    pub fn chosen_since(&self, checkpoint: Checkpoint) -> impl Iterator<Item = Goal> {
        self.journal[checkpoint.entries..].iter().filter_map(|entry| match *entry {
            Entry::Chose(goal, _) => Some(goal),
            _ => None,
        })
    }

    /// Keeps new tiles from needing a goal, or lets them again.
    pub fn forbid(&mut self, goal: Goal, forbidden: bool) {
        self.uses[goal as usize].barrier = if forbidden { UNREACHABLE } else { 0 };
    }

    /// Forgets every checkpoint.
    pub fn commit(&mut self) {
        self.journal.clear();
    }

    /// Gives a live goal another tile. If this or the [`Cover::settle`] that must follow it
    /// returns false, the cover is broken until it is undone.
    pub fn switch(&mut self, goal: Goal, tile: TileId) -> bool {
        let previous = self.selection[goal as usize];
        if !self.choose(goal, tile, 0) {
            return false;
        }
        self.release(previous);
        true
    }

    fn choose(&mut self, goal: Goal, tile: TileId, depth: u32) -> bool {
        self.journal.push(Entry::Chose(goal, self.selection[goal as usize]));
        self.selection[goal as usize] = tile;
        self.cost += i64::from(self.tiling.cost(tile));
        self.forbid(goal, true);
        let met = self.tiling.needs(tile).iter().all(|&need| self.reference(need, depth + 1));
        self.forbid(goal, false);
        met
    }

    fn reference(&mut self, goal: Goal, depth: u32) -> bool {
        self.journal.push(Entry::Referenced(goal));
        self.uses[goal as usize].references += 1;
        if self.uses[goal as usize].references > 1 {
            return self.uses[goal as usize].barrier == 0;
        }
        self.set_rank(goal, u64::MAX);
        let cheapest = self.tiling.tiles_of(goal).map(|tile| (self.price(tile), tile)).min();
        cheapest.is_some_and(|(price, tile)| {
            price < UNREACHABLE && depth < MAX_DEPTH && self.choose(goal, tile, depth)
        })
    }

    fn release(&mut self, tile: TileId) {
        let mut next = Some(tile);
        self.order.clear();
        while let Some(tile) = next {
            self.cost -= i64::from(self.tiling.cost(tile));
            for &need in self.tiling.needs(tile) {
                self.journal.push(Entry::Released(need));
                self.uses[need as usize].references -= 1;
                if self.uses[need as usize].references == 0 {
                    self.order.push(need);
                }
            }
            next = self.order.pop().map(|freed| self.selection[freed as usize]);
        }
    }

    /// Ranks all that a switched goal now needs below it. Fails if that includes the goal itself,
    /// or, until the next [`Cover::rerank`], if there is no room between the ranks.
    pub fn settle(&mut self, goal: Goal) -> bool {
        let ceiling = self.ranks[goal as usize];
        let mut floor = 0;
        self.visit += 1;
        self.order.clear();
        self.stack.clear();
        self.stack.extend(
            self.tiling.needs(self.selection[goal as usize]).iter().map(|&need| (need, false)),
        );
        while let Some((below, leaving)) = self.stack.pop() {
            if below == goal {
                return false;
            } else if leaving {
                self.order.push(below);
            } else if self.ranks[below as usize] < ceiling {
                floor = floor.max(self.ranks[below as usize]);
            } else if std::mem::replace(&mut self.visits[below as usize], self.visit) != self.visit
            {
                self.stack.push((below, true));
                self.stack.extend(
                    self.tiling
                        .needs(self.selection[below as usize])
                        .iter()
                        .map(|&need| (need, false)),
                );
            }
        }
        let gap = (ceiling - floor) / (self.order.len() as u64 + 1);
        for position in 0..self.order.len() {
            self.set_rank(self.order[position], floor + gap * (position as u64 + 1));
        }
        gap > 0
    }

    fn set_rank(&mut self, goal: Goal, rank: u64) {
        self.journal.push(Entry::Ranked(goal, self.ranks[goal as usize]));
        self.ranks[goal as usize] = rank;
    }
}
