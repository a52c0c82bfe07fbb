//! Greedy DAG extraction: bottom up, each goal takes the tile that makes its own DAG cheapest.
//!
//! Sharing below a goal counts, but sharing with the rest of the program does not.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::tiling::{Goal, Selection, TileId, Tiling, Users};

/// The goals that may be visited in all. Pricing DAGs is quadratic, so past this trees are priced.
const MAX_VISITS: u64 = 1 << 26;

pub(super) fn extract(tiling: &Tiling) -> Selection {
    let mut dags = Dags {
        tiling,
        selection: tiling.original(),
        costs: index_vec![None; tiling.goals.len()],
        last_visitor: index_vec![None; tiling.goals.len()],
        visits: 0,
    };
    let users = Users::of(tiling);
    let mut unmet: IndexVec<TileId, usize> = tiling.tiles.iter().map(|t| t.needs.len()).collect();
    let mut ready = BinaryHeap::new();
    for goal in tiling.goals.indices() {
        let leaves = tiling.tiles_of(goal).filter(|&tile| unmet[tile] == 0);
        ready.extend(leaves.map(|tile| Reverse((dags.price(tile), tile, goal))));
    }
    // As in Dijkstra's algorithm, the cheapest offer is final, so no cycle can form.
    while let Some(Reverse((cost, tile, goal))) = ready.pop() {
        if dags.costs[goal].is_some() {
            continue;
        }
        (dags.selection[goal], dags.costs[goal]) = (tile, Some(cost));
        for &(user, tile) in users.needing(goal).iter().rev() {
            unmet[tile] -= 1;
            if unmet[tile] == 0 && dags.costs[user].is_none() {
                ready.push(Reverse((dags.price(tile), tile, user)));
            }
        }
    }
    dags.selection
}

/// The tiles that have been chosen so far, and the cost of the DAG below each.
struct Dags<'a> {
    tiling: &'a Tiling,
    selection: Selection,
    costs: IndexVec<Goal, Option<u64>>,
    last_visitor: IndexVec<Goal, Option<TileId>>,
    visits: u64,
}

impl Dags<'_> {
    /// The cost of a tile whose needs are met, with all that is below it.
    fn price(&mut self, tile: TileId) -> u64 {
        let tiling = self.tiling;
        let mut price = u64::from(tiling.cost(tile));
        if self.visits > MAX_VISITS {
            let needs = tiling.needs(tile).iter().filter_map(|&need| self.costs[need]);
            return needs.fold(price, u64::saturating_add);
        }
        let mut stack = tiling.needs(tile).to_vec();
        while let Some(goal) = stack.pop() {
            if self.last_visitor[goal].replace(tile) != Some(tile) {
                let chosen = self.selection[goal];
                price += u64::from(tiling.cost(chosen));
                stack.extend(tiling.needs(chosen));
                self.visits += 1;
            }
        }
        price
    }
}
