//! A solution of a tiling that can be changed one goal at a time, and changed back.
//!
//! Reference counts say which goals are live, so a change costs time only for the goals that it
//! wakes or frees. Ranks keep the live goals in topological order, so most changes need no search
//! for a cycle.

use crate::cost::{Goal, Selection, TileId, Tiling};

/// How far below a changed goal new goals may be woken.
const MAX_DEPTH: u32 = 12;
const UNREACHABLE: u32 = u32::MAX / 8;

pub(super) struct Cover<'a> {
    tiling: &'a Tiling,
    pub selection: Selection,
    pub cost: i64,
    references: Vec<u32>,
    /// Above the ranks of its needs, for a live goal.
    ranks: Vec<u64>,
    /// What waking each goal would add, as of the last [`Cover::estimate`].
    estimates: Vec<u32>,
    /// The goals that no new tile may need: those whose tiles are being chosen, and forbidden ones.
    open: Vec<bool>,
    visits: Vec<u32>,
    visit: u32,
    journal: Vec<Entry>,
    stack: Vec<(Goal, bool)>,
    order: Vec<Goal>,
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
            references: vec![0; goals],
            ranks: vec![0; goals],
            estimates: vec![UNREACHABLE; goals],
            open: vec![false; goals],
            visits: vec![0; goals],
            visit: 0,
            journal: Vec::new(),
            stack: Vec::new(),
            order: Vec::new(),
        };
        tiling.roots.iter().for_each(|&root| cover.references[root as usize] += 1);
        for goal in cover.rerank() {
            let tile = cover.selection[goal as usize];
            cover.cost += i64::from(tiling.cost(tile));
            tiling.needs(tile).iter().for_each(|&need| cover.references[need as usize] += 1);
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
        self.references[goal as usize]
    }

    /// Prices each goal as a tree over the live ones.
    pub fn estimate(&mut self) {
        const PASSES: usize = 3;
        self.estimates.fill(UNREACHABLE);
        for _ in 0..PASSES {
            // Goals are numbered as they are discovered, so needs mostly come later.
            for goal in (0..self.tiling.goals.len()).rev() {
                let prices = self.tiling.tiles_of(goal as Goal).map(|tile| self.price(tile));
                self.estimates[goal] = prices.min().unwrap_or(UNREACHABLE);
            }
        }
    }

    /// About what choosing this tile would add, before anything is freed.
    pub fn price(&self, tile: TileId) -> u32 {
        let mut price = self.tiling.cost(tile).min(UNREACHABLE);
        for &need in self.tiling.needs(tile) {
            let extra = match self.references[need as usize] {
                _ if self.open[need as usize] => UNREACHABLE,
                0 => self.estimates[need as usize],
                _ => 0,
            };
            price = (price + extra).min(UNREACHABLE);
        }
        price
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { entries: self.journal.len(), cost: self.cost }
    }

    pub fn undo(&mut self, checkpoint: Checkpoint) {
        for entry in self.journal.drain(checkpoint.entries..).rev() {
            match entry {
                Entry::Referenced(goal) => self.references[goal as usize] -= 1,
                Entry::Released(goal) => self.references[goal as usize] += 1,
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
        self.open[goal as usize] = forbidden;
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
        self.open[goal as usize] = true;
        let met = self.tiling.needs(tile).iter().all(|&need| self.reference(need, depth + 1));
        self.open[goal as usize] = false;
        met
    }

    fn reference(&mut self, goal: Goal, depth: u32) -> bool {
        self.journal.push(Entry::Referenced(goal));
        self.references[goal as usize] += 1;
        if self.references[goal as usize] > 1 {
            return !self.open[goal as usize];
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
                self.references[need as usize] -= 1;
                if self.references[need as usize] == 0 {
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
