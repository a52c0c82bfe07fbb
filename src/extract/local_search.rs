//! Extraction by simulated annealing. It starts from the input program and returns the best
//! solution that it has seen, so the result never costs more than the input.

use fastrand::Rng;
use smallvec::SmallVec;

use super::bottom_up::greedy;
use super::cover::{Checkpoint, Cover};
use super::tiling::{Goal, Selection, TileId, Tiling, Users};

/// How many sweeps share one [`Cover::estimate`].
const SWEEPS_PER_ESTIMATE: u32 = 4;
/// The noise of the first sweep, in hundredths of an instruction.
const FIRST_NOISE: u64 = 130;
/// The least noise before the last sweep, which hides the tiling's tie-breaks.
const LEAST_NOISE: u64 = 4;
/// How many instructions a tile may add before anything is freed, and still be tried.
const REACH: u32 = 4;
/// The most goals that one compound move changes besides its first.
const MOST_FOLLOWERS: u32 = 8;

/// `sweeps` is the number of passes over the live goals.
pub(super) fn extract(tiling: &Tiling, sweeps: u32, rng: &mut Rng) -> Selection {
    let prices = tiling.tiles.iter().map(|tile| tile.cost / Tiling::PRICE_UNIT);
    let instruction = prices.filter(|&price| price > 0).min().unwrap_or(1) * Tiling::PRICE_UNIT;
    anneal(tiling, &Users::of(tiling), tiling.original(), instruction, sweeps, rng)
}

/// For a graph that has no input program to start from, and whose costs may span many orders of
/// magnitude. It anneals the greedy solution at each scale of its costs, from the largest down.
pub(crate) fn search_from_scratch(tiling: &Tiling, sweeps: u32, rng: &mut Rng) -> Selection {
    let paid = |selection: &Selection| {
        let goals = tiling.order(selection).into_iter().flatten();
        goals.map(|goal| tiling.cost(selection[goal])).filter(|&cost| cost > 0).collect::<Vec<_>>()
    };
    let total = |selection: &Selection| paid(selection).into_iter().map(u64::from).sum::<u64>();
    let mut best = std::cmp::min_by_key(greedy(tiling), tiling.original(), total);
    let mut scales: Vec<u32> = paid(&best).into_iter().map(|cost| 1 << cost.ilog2()).collect();
    scales.sort_unstable();
    scales.dedup();
    let users = Users::of(tiling);
    for scale in scales.into_iter().rev() {
        best = anneal(tiling, &users, best, scale, sweeps, rng);
    }
    best
}

fn anneal(
    tiling: &Tiling,
    users: &Users,
    start: Selection,
    instruction: u32,
    sweeps: u32,
    rng: &mut Rng,
) -> Selection {
    let cover = Cover::of(tiling, start);
    let mut walk = Walk { tiling, cover, users, instruction, noise: 0, rng };
    let mut best = (walk.cover.cost, walk.cover.selection.clone());
    for sweep in 0..sweeps {
        if sweep % SWEEPS_PER_ESTIMATE == 0 {
            walk.cover.estimate();
        }
        // The noise falls linearly from more than an instruction's cost, and the last sweep has none.
        let left = u64::from(sweeps - 1 - sweep);
        let first = u64::from(instruction) * FIRST_NOISE / 100;
        walk.noise = if left == 0 { 0 } else { LEAST_NOISE + first * left / u64::from(sweeps - 1) };
        walk.sweep(sweep % 2 == 1);
        if walk.cover.cost <= best.0 {
            best.0 = walk.cover.cost;
            best.1.clone_from(&walk.cover.selection);
        }
    }
    best.1
}

struct Walk<'a> {
    tiling: &'a Tiling,
    cover: Cover<'a>,
    users: &'a Users,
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
            let is_paid = self.tiling.cost(self.cover.selection[goal]) >= self.instruction;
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

    /// Whether a tile is new to this goal, and cheap enough to try.
    fn is_in_reach(&self, goal: Goal, tile: TileId) -> bool {
        let current = self.cover.selection[goal];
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
                if cost < best.0 && self.cover.restore_order(goal) {
                    best = (cost, Some(tile));
                }
            }
            self.cover.undo(start);
        }
        best.1.is_some_and(|tile| self.cover.switch(goal, tile) && self.cover.restore_order(goal))
    }

    /// Moves all users off a shared goal. Its cost is saved only when the last of them has left.
    fn evict(&mut self, goal: Goal, depth: u32) -> bool {
        self.cover.forbid(goal, true);
        let has_left = self.users.needing(goal).iter().all(|&(user, tile)| {
            let is_using = self.cover.references(user) > 0 && self.cover.selection[user] == tile;
            !is_using
                || self.reconsider(user, 0, false)
                || (depth == 0
                    && self.cover.references(user) <= MOST_FOLLOWERS / 2
                    && self.evict(user, 1))
        });
        self.cover.forbid(goal, false);
        has_left && self.cover.references(goal) == 0
    }

    /// Tries a costlier tile, in case the goals that it makes live help other goals too.
    fn invest(&mut self, goal: Goal) {
        let start = self.cover.checkpoint();
        let tile = self.tiling.random_tile(goal, self.rng);
        let is_affordable = self.is_in_reach(goal, tile)
            && self.cover.switch(goal, tile)
            && self.cover.cost - start.cost < i64::from(self.instruction) * 3 / 2
            && self.cover.restore_order(goal);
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

    /// The live goals that could use what `goal` has made live, directly or through one more goal.
    fn beneficiaries(&self, goal: Goal, start: Checkpoint) -> SmallVec<[Goal; 16]> {
        let users = |goal| self.users.needing(goal).iter().map(|&(user, _)| user);
        let is_live = |&goal: &Goal| self.cover.references(goal) > 0;
        let mut found: SmallVec<[Goal; 16]> = SmallVec::new();
        for user in self.cover.chosen_since(start).filter(|&new| new != goal).flat_map(users) {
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
