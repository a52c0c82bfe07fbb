//! Extraction by annealing. It starts from the input program and returns the best that it has
//! seen, so it cannot lose to the input.

use std::ops::Range;

use fastrand::Rng;
use smallvec::SmallVec;

use super::Extract;
use super::cover::{Checkpoint, Cover};
use super::tiling::{Goal, Selection, TileId, Tiling};

/// The sweeps for which the estimates of waking a goal are good enough.
const SWEEPS_PER_ESTIMATE: u32 = 4;
/// The noise of the first sweep, in hundredths of an instruction.
const FIRST_NOISE: u64 = 130;
/// The least noise before the last sweep, which hides the tiling's tie-breaks.
const LEAST_NOISE: u64 = 4;
/// How many instructions a tile may add before anything is freed, and still be tried.
const REACH: u32 = 4;
/// The most goals that one compound move changes besides its first.
const MOST_FOLLOWERS: u32 = 8;

pub(crate) struct LocalSearch {
    /// The passes over the live goals.
    pub sweeps: u32,
}

impl Extract for LocalSearch {
    fn extract(&self, tiling: &Tiling, rng: &mut Rng) -> Selection {
        let prices = tiling.tiles.iter().map(|tile| tile.cost / Tiling::PRICE_UNIT);
        let instruction = prices.filter(|&price| price > 0).min().unwrap_or(1) * Tiling::PRICE_UNIT;
        let mut walk = Walk {
            tiling,
            cover: Cover::new(tiling),
            users: Users::of(tiling),
            instruction,
            noise: 0,
            rng,
        };
        let mut best = (walk.cover.cost, walk.cover.selection.clone());
        for sweep in 0..self.sweeps {
            if sweep % SWEEPS_PER_ESTIMATE == 0 {
                walk.cover.estimate();
            }
            // From noise that now and then hides an instruction, to none.
            let left = u64::from(self.sweeps - 1 - sweep);
            walk.noise = match left {
                0 => 0,
                _ => {
                    LEAST_NOISE
                        + u64::from(instruction) * FIRST_NOISE / 100 * left
                            / u64::from(self.sweeps - 1)
                }
            };
            walk.sweep(sweep % 2 == 1);
            if walk.cover.cost <= best.0 {
                best.0 = walk.cover.cost;
                best.1.clone_from(&walk.cover.selection);
            }
        }
        best.1
    }
}

struct Walk<'a> {
    tiling: &'a Tiling,
    cover: Cover<'a>,
    users: Users,
    /// The cost of the cheapest instruction.
    instruction: u32,
    /// The most that is added at random to each cost before they are compared.
    noise: u64,
    rng: &'a mut Rng,
}

impl Walk<'_> {
    fn sweep(&mut self, with_compound_moves: bool) {
        for goal in self.cover.rerank() {
            if self.cover.references(goal) > 0 && self.tiling.tiles_of(goal).len() > 1 {
                self.reconsider(goal, self.noise, true);
                if with_compound_moves {
                    self.invest(goal);
                }
            }
            let is_paid = self.tiling.cost(self.cover.selection[goal as usize]) >= self.instruction;
            if with_compound_moves
                && is_paid
                && (2..=MOST_FOLLOWERS).contains(&self.cover.references(goal))
            {
                let start = self.cover.checkpoint();
                if !self.evict(goal, 0) || !self.is_worth_it(start) {
                    self.cover.undo(start);
                }
            }
            self.cover.commit();
        }
    }

    /// The low bits break ties at random.
    fn perturbed(&mut self, cost: i64, noise: u64) -> i64 {
        (cost << 8) + self.rng.u64(..=noise << 8 | 0xff) as i64
    }

    fn is_worth_it(&mut self, start: Checkpoint) -> bool {
        self.perturbed(self.cover.cost, self.noise) < self.perturbed(start.cost, self.noise)
    }

    /// The tiles that are not obviously too dear to try.
    fn is_in_reach(&self, goal: Goal, tile: TileId) -> bool {
        let current = self.cover.selection[goal as usize];
        let reach =
            self.instruction.saturating_mul(REACH).saturating_add(self.tiling.cost(current));
        tile != current && self.cover.price(tile) <= reach
    }

    /// Gives a goal the tile that makes the whole cover cheapest, and returns whether that is a new one.
    fn reconsider(&mut self, goal: Goal, noise: u64, may_stay: bool) -> bool {
        let start = self.cover.checkpoint();
        let mut best = (if may_stay { self.perturbed(start.cost, noise) } else { i64::MAX }, None);
        for tile in self.tiling.tiles_of(goal) {
            if !self.is_in_reach(goal, tile) {
                continue;
            }
            if self.cover.switch(goal, tile) {
                let cost = self.perturbed(self.cover.cost, noise);
                if cost < best.0 && self.cover.settle(goal) {
                    best = (cost, Some(tile));
                }
            }
            self.cover.undo(start);
        }
        best.1.is_some_and(|tile| self.cover.switch(goal, tile) && self.cover.settle(goal))
    }

    /// Moves all users off a shared goal. No one of them gains by leaving, but the last frees it.
    fn evict(&mut self, goal: Goal, depth: u32) -> bool {
        self.cover.forbid(goal, true);
        let has_left = self.users.range(goal).all(|index| {
            let (user, tile) = self.users.entries[index];
            let is_using =
                self.cover.references(user) > 0 && self.cover.selection[user as usize] == tile;
            !is_using
                || self.reconsider(user, 0, false)
                || (depth == 0
                    && self.cover.references(user) <= MOST_FOLLOWERS / 2
                    && self.evict(user, 1))
        });
        self.cover.forbid(goal, false);
        has_left && self.cover.references(goal) == 0
    }

    /// Pays for a dearer tile, in case the goals that it wakes help others too.
    fn invest(&mut self, goal: Goal) {
        let start = self.cover.checkpoint();
        let tile = self.rng.u32(self.tiling.tiles_of(goal));
        let is_affordable = self.is_in_reach(goal, tile)
            && self.cover.switch(goal, tile)
            && self.cover.cost - start.cost < i64::from(self.instruction) * 3 / 2
            && self.cover.settle(goal);
        if is_affordable {
            for other in self.beneficiaries(goal, start) {
                if self.cover.references(other) > 0 {
                    self.reconsider(other, 0, true);
                }
            }
        }
        if !is_affordable || !self.is_worth_it(start) {
            self.cover.undo(start);
        }
    }

    /// The live goals that could use what `goal` has woken, directly or through one more goal.
    fn beneficiaries(&self, goal: Goal, start: Checkpoint) -> SmallVec<[Goal; 16]> {
        let users = |goal| self.users.entries[self.users.range(goal)].iter().map(|&(user, _)| user);
        let is_live = |&goal: &Goal| self.cover.references(goal) > 0;
        let mut found: SmallVec<[Goal; 16]> = SmallVec::new();
        for user in self.cover.chosen_since(start).filter(|&woken| woken != goal).flat_map(users) {
            if is_live(&user) {
                found.push(user);
            } else {
                found.extend(users(user).take(MOST_FOLLOWERS as usize).filter(is_live));
            }
        }
        found.retain(|other| *other != goal);
        found.sort_unstable();
        found.dedup();
        found.truncate(MOST_FOLLOWERS as usize);
        found
    }
}

/// For each goal, the tiles that need it, with their own goals.
struct Users {
    starts: Vec<u32>,
    entries: Vec<(Goal, TileId)>,
}

impl Users {
    fn of(tiling: &Tiling) -> Users {
        let mut starts = vec![0; tiling.goals.len() + 1];
        tiling.needs.iter().for_each(|&need| starts[need as usize] += 1);
        for goal in 1..starts.len() {
            starts[goal] += starts[goal - 1];
        }
        let mut entries = vec![(0, 0); tiling.needs.len()];
        for (goal, tiles) in (0..).zip(&tiling.goals) {
            for tile in tiles.clone() {
                for &need in tiling.needs(tile) {
                    starts[need as usize] -= 1;
                    entries[starts[need as usize] as usize] = (goal, tile);
                }
            }
        }
        Users { starts, entries }
    }

    fn range(&self, goal: Goal) -> Range<usize> {
        self.starts[goal as usize] as usize..self.starts[goal as usize + 1] as usize
    }
}
