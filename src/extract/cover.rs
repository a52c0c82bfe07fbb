//! A solution of a tiling that can be changed one goal at a time, and changed back.
//!
//! A goal is *live* if the roots lead to it. Reference counts track that, so a change takes time only
//! for the goals that become live or dead. Ranks keep the live goals in topological order, so most
//! changes need no search for a cycle.

use index_vec::{IndexVec, index_vec};

use super::tiling::{Goal, Selection, TileId, Tiling};

/// How far below a changed goal other goals may become live.
const MAX_DEPTH: u32 = 12;
const UNREACHABLE: u32 = u32::MAX / 8;

pub(super) struct Cover<'a> {
    tiling: &'a Tiling,
    pub selection: Selection,
    pub cost: i64,
    uses: IndexVec<Goal, Use>,
    /// A live goal ranks above its needs.
    ranks: IndexVec<Goal, u64>,
    visits: IndexVec<Goal, u32>,
    visit: u32,
    undo_log: Vec<Entry>,
    stack: Vec<(Goal, bool)>,
    order: Vec<Goal>,
}

/// What pricing reads of a goal, kept together because that is the hottest loop of the search.
#[derive(Clone, Copy)]
struct Use {
    references: u32,
    /// What it would cost to make the goal live, as of the last [`Cover::estimate`].
    estimate: u32,
    /// [`UNREACHABLE`] if no new tile may need it: its tile is being chosen, or it is forbidden.
    penalty: u32,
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
    /// The selection must be a solution.
    pub fn of(tiling: &'a Tiling, selection: Selection) -> Self {
        let goals = tiling.goals.len();
        let mut cover = Cover {
            tiling,
            selection,
            cost: 0,
            uses: index_vec![Use { references: 0, estimate: UNREACHABLE, penalty: 0 }; goals],
            ranks: index_vec![0; goals],
            visits: index_vec![0; goals],
            visit: 0,
            undo_log: Vec::new(),
            stack: Vec::new(),
            order: Vec::new(),
        };
        tiling.roots.iter().for_each(|&root| cover.uses[root].references += 1);
        for goal in cover.rerank() {
            let tile = cover.selection[goal];
            cover.cost += i64::from(tiling.cost(tile));
            tiling.needs(tile).iter().for_each(|&need| cover.uses[need].references += 1);
        }
        cover
    }

    /// Spreads the ranks out again, and returns the live goals in their order.
    pub fn rerank(&mut self) -> Vec<Goal> {
        let order = self.tiling.order(&self.selection).expect("a cover is a solution");
        let gap = u64::MAX / (order.len() as u64 + 2);
        order.iter().zip(1..).for_each(|(&goal, position)| self.ranks[goal] = position * gap);
        order
    }

    pub fn references(&self, goal: Goal) -> u32 {
        self.uses[goal].references
    }

    /// Estimates the cost of each goal as a tree, in which live goals are free.
    pub fn estimate(&mut self) {
        const PASSES: usize = 3;
        self.uses.iter_mut().for_each(|goal| goal.estimate = UNREACHABLE);
        for _ in 0..PASSES {
            // Goals are numbered as they are discovered, so needs mostly come later.
            for goal in self.tiling.goals.indices().rev() {
                let prices = self.tiling.tiles_of(goal).map(|tile| self.price(tile));
                self.uses[goal].estimate = prices.min().unwrap_or(UNREACHABLE);
            }
        }
    }

    /// Roughly what choosing this tile would add, before anything is freed.
    #[inline]
    pub fn price(&self, tile: TileId) -> u32 {
        let extra = |&need: &Goal| {
            let Use { references, estimate, penalty } = self.uses[need];
            u64::from(penalty + estimate * u32::from(references == 0))
        };
        let needs: u64 = self.tiling.needs(tile).iter().map(extra).sum();
        (u64::from(self.tiling.cost(tile)) + needs).min(UNREACHABLE.into()) as u32
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { entries: self.undo_log.len(), cost: self.cost }
    }

    pub fn undo(&mut self, checkpoint: Checkpoint) {
        for entry in self.undo_log.drain(checkpoint.entries..).rev() {
            match entry {
                Entry::Referenced(goal) => self.uses[goal].references -= 1,
                Entry::Released(goal) => self.uses[goal].references += 1,
                Entry::Chose(goal, previous) => self.selection[goal] = previous,
                Entry::Ranked(goal, previous) => self.ranks[goal] = previous,
            }
        }
        self.cost = checkpoint.cost;
    }

    /// The goals that have been switched or made live.
    pub fn chosen_since(&self, checkpoint: Checkpoint) -> impl Iterator<Item = Goal> {
        self.undo_log[checkpoint.entries..].iter().filter_map(|entry| match *entry {
            Entry::Chose(goal, _) => Some(goal),
            _ => None,
        })
    }

    /// Keeps new tiles from needing a goal, or lets them again.
    pub fn forbid(&mut self, goal: Goal, forbidden: bool) {
        self.uses[goal].penalty = if forbidden { UNREACHABLE } else { 0 };
    }

    /// Forgets every checkpoint.
    pub fn commit(&mut self) {
        self.undo_log.clear();
    }

    /// Gives a live goal another tile. If this or the [`Cover::restore_order`] that must follow it
    /// returns false, the cover is broken until it is undone.
    pub fn switch(&mut self, goal: Goal, tile: TileId) -> bool {
        let previous = self.selection[goal];
        if !self.choose(goal, tile, 0) {
            return false;
        }
        self.release(previous);
        true
    }

    fn choose(&mut self, goal: Goal, tile: TileId, depth: u32) -> bool {
        self.undo_log.push(Entry::Chose(goal, self.selection[goal]));
        self.selection[goal] = tile;
        self.cost += i64::from(self.tiling.cost(tile));
        self.forbid(goal, true);
        let met = self.tiling.needs(tile).iter().all(|&need| self.reference(need, depth + 1));
        self.forbid(goal, false);
        met
    }

    fn reference(&mut self, goal: Goal, depth: u32) -> bool {
        self.undo_log.push(Entry::Referenced(goal));
        self.uses[goal].references += 1;
        if self.uses[goal].references > 1 {
            return self.uses[goal].penalty == 0;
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
                self.undo_log.push(Entry::Released(need));
                self.uses[need].references -= 1;
                if self.uses[need].references == 0 {
                    self.order.push(need);
                }
            }
            next = self.order.pop().map(|freed| self.selection[freed]);
        }
    }

    /// Ranks all that a switched goal now needs below it. Fails if that includes the goal itself,
    /// or, until the next [`Cover::rerank`], if there is no room between the ranks.
    pub fn restore_order(&mut self, goal: Goal) -> bool {
        let ceiling = self.ranks[goal];
        let mut floor = 0;
        self.visit += 1;
        self.order.clear();
        self.stack.clear();
        self.push_needs(goal);
        while let Some((below, leaving)) = self.stack.pop() {
            if below == goal {
                return false;
            } else if leaving {
                self.order.push(below);
            } else if self.ranks[below] < ceiling {
                floor = floor.max(self.ranks[below]);
            } else if std::mem::replace(&mut self.visits[below], self.visit) != self.visit {
                self.stack.push((below, true));
                self.push_needs(below);
            }
        }
        let gap = (ceiling - floor) / (self.order.len() as u64 + 1);
        for position in 0..self.order.len() {
            self.set_rank(self.order[position], floor + gap * (position as u64 + 1));
        }
        gap > 0
    }

    fn push_needs(&mut self, goal: Goal) {
        let needs = self.tiling.needs(self.selection[goal]);
        self.stack.extend(needs.iter().map(|&need| (need, false)));
    }

    fn set_rank(&mut self, goal: Goal, rank: u64) {
        self.undo_log.push(Entry::Ranked(goal, self.ranks[goal]));
        self.ranks[goal] = rank;
    }
}
