//! Greedy DAG extraction: bottom up, each goal takes the tile that makes its own DAG cheapest.
//!
//! Sharing below a goal counts, but sharing with the rest of the program does not.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use super::Extract;
use super::tiling::{Goal, Selection, TileId, Tiling};

/// The goals that may be visited in all. Pricing DAGs is quadratic, so past this trees are priced.
const MAX_VISITS: u64 = 1 << 26;

pub(crate) struct Greedy;

impl Extract for Greedy {
    fn extract(&self, tiling: &Tiling, _: &mut Rng) -> Selection {
        let mut dags = Dags {
            tiling,
            selection: tiling.original(),
            costs: vec![None; tiling.goals.len()],
            last_visitor: vec![None; tiling.goals.len()],
            visits: 0,
        };
        let mut users: Vec<Vec<(Goal, TileId)>> = vec![Vec::new(); tiling.goals.len()];
        let mut unmet = vec![0; tiling.tiles.len()];
        let mut ready = BinaryHeap::new();
        for goal in 0..tiling.goals.len() as Goal {
            for tile in tiling.tiles_of(goal) {
                tiling.needs(tile).iter().for_each(|&need| users[need as usize].push((goal, tile)));
                unmet[tile as usize] = tiling.needs(tile).len();
                if tiling.needs(tile).is_empty() {
                    ready.push(Reverse((dags.price(tile), tile, goal)));
                }
            }
        }
        // As in Dijkstra's algorithm, the cheapest offer is final, so no cycle can form.
        while let Some(Reverse((cost, tile, goal))) = ready.pop() {
            if dags.costs[goal as usize].is_some() {
                continue;
            }
            (dags.selection[goal as usize], dags.costs[goal as usize]) = (tile, Some(cost));
            for &(user, tile) in &users[goal as usize] {
                unmet[tile as usize] -= 1;
                if unmet[tile as usize] == 0 && dags.costs[user as usize].is_none() {
                    ready.push(Reverse((dags.price(tile), tile, user)));
                }
            }
        }
        dags.selection
    }
}

/// The goals that have their tiles.
struct Dags<'a> {
    tiling: &'a Tiling,
    selection: Selection,
    costs: Vec<Option<u64>>,
    last_visitor: Vec<Option<TileId>>,
    visits: u64,
}

impl Dags<'_> {
    /// The cost of a tile whose needs are met, with all that is below it.
    fn price(&mut self, tile: TileId) -> u64 {
        let tiling = self.tiling;
        let mut price = u64::from(tiling.cost(tile));
        if self.visits > MAX_VISITS {
            let needs = tiling.needs(tile).iter().filter_map(|&need| self.costs[need as usize]);
            return needs.fold(price, u64::saturating_add);
        }
        let mut stack = tiling.needs(tile).to_vec();
        while let Some(goal) = stack.pop() {
            if self.last_visitor[goal as usize].replace(tile) != Some(tile) {
                let chosen = self.selection[goal as usize];
                price += u64::from(tiling.cost(chosen));
                stack.extend(tiling.needs(chosen));
                self.visits += 1;
            }
        }
        price
    }
}
