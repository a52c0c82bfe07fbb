//! The two baseline extractors, which choose for each goal on its own, bottom up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::tiling::{Goal, Selection, TileId, Tiling, Users};

/// The goals that [`greedy`] may visit in all. Pricing DAGs is quadratic, so past this it prices trees.
const MAX_VISITS: u64 = 1 << 26;

/// The least cost as a tree, which is what `egg::Extractor` finds. A value is paid for at each use,
/// so sharing does not count. Ties go to the shallowest.
pub(super) fn tree(tiling: &Tiling) -> Selection {
    settle(tiling, |tile, _, costs| {
        let needs = tiling.needs(tile).iter().filter_map(|&need| costs[need]);
        needs.fold((u64::from(tiling.cost(tile)), 0_u32), |(sum, depth), (cost, below)| {
            (sum.saturating_add(cost), depth.max(below + 1))
        })
    })
}

/// Each goal takes the tile that makes its own DAG cheapest. Sharing below a goal counts, but
/// sharing with the rest of the program does not.
pub(super) fn greedy(tiling: &Tiling) -> Selection {
    let mut last_visitor: IndexVec<Goal, Option<TileId>> = index_vec![None; tiling.goals.len()];
    let mut visits = 0;
    settle(tiling, |tile, selection, costs| {
        let mut price = u64::from(tiling.cost(tile));
        if visits > MAX_VISITS {
            let needs = tiling.needs(tile).iter().filter_map(|&need| costs[need]);
            return needs.fold(price, u64::saturating_add);
        }
        let mut stack = tiling.needs(tile).to_vec();
        while let Some(goal) = stack.pop() {
            if last_visitor[goal].replace(tile) != Some(tile) {
                price += u64::from(tiling.cost(selection[goal]));
                stack.extend(tiling.needs(selection[goal]));
                visits += 1;
            }
        }
        price
    })
}

/// Dijkstra's algorithm: the cheapest offer is final, so no cycle can form. `price` gets a tile whose
/// needs are met, the tiles that are chosen so far, and their prices.
fn settle<Price: Ord + Copy>(
    tiling: &Tiling,
    mut price: impl FnMut(TileId, &Selection, &IndexVec<Goal, Option<Price>>) -> Price,
) -> Selection {
    let (mut selection, mut costs) = (tiling.original(), index_vec![None; tiling.goals.len()]);
    let users = Users::of(tiling);
    let mut unmet: IndexVec<TileId, usize> = tiling.tiles.iter().map(|t| t.needs.len()).collect();
    let mut ready = BinaryHeap::new();
    for goal in tiling.goals.indices() {
        let leaves = tiling.tiles_of(goal).filter(|&tile| unmet[tile] == 0);
        ready.extend(leaves.map(|tile| Reverse((price(tile, &selection, &costs), tile, goal))));
    }
    while let Some(Reverse((cost, tile, goal))) = ready.pop() {
        if costs[goal].is_some() {
            continue;
        }
        (selection[goal], costs[goal]) = (tile, Some(cost));
        for &(user, tile) in users.needing(goal).iter().rev() {
            unmet[tile] -= 1;
            if unmet[tile] == 0 && costs[user].is_none() {
                ready.push(Reverse((price(tile, &selection, &costs), tile, user)));
            }
        }
    }
    selection
}
