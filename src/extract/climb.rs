//! Hill climbing on a score that is not the sum of the tiles' costs, such as latency.

use fastrand::Rng;

use super::cover::Cover;
use super::tiling::{Selection, Tiling};

/// A move takes the cheapest of this many random tiles, since most tiles are far too costly.
const DRAWS: usize = 3;
/// The moves after which the cover's estimates are made afresh.
const MOVES_PER_ESTIMATE: u64 = 16;

/// Tries `moves` changes of one tile, and keeps each that `score` finds no worse. It starts from
/// `start` or from the input program, whichever scores better.
pub(crate) fn climb(
    tiling: &Tiling,
    start: Selection,
    moves: u64,
    rng: &mut Rng,
    score: impl Fn(&Selection) -> Option<u64>,
) -> Selection {
    let scored = |selection| Some((score(&selection)?, selection));
    let Some((mut least, start)) =
        [start, tiling.original()].into_iter().filter_map(scored).min_by_key(|start| start.0)
    else {
        return tiling.original();
    };
    let mut cover = Cover::of(tiling, start);
    for count in 0..moves {
        let mut goals = cover.rerank();
        goals.retain(|&goal| tiling.tiles_of(goal).len() > 1);
        if goals.is_empty() {
            break;
        }
        if count % MOVES_PER_ESTIMATE == 0 {
            cover.estimate();
        }
        let goal = goals[rng.u32(..goals.len() as u32) as usize];
        let draws = (0..DRAWS).map(|_| tiling.random_tile(goal, rng));
        let others = draws.filter(|&tile| tile != cover.selection[goal]);
        let Some(tile) = others.min_by_key(|&tile| cover.price(tile)) else { continue };

        let before = cover.checkpoint();
        let is_solution = cover.switch(goal, tile) && cover.restore_order(goal);
        match is_solution.then(|| score(&cover.selection)).flatten() {
            // A tie must not raise the cost of the tiles, or the program would grow without limit.
            Some(score) if (score, cover.cost) <= (least, before.cost) => least = score,
            _ => cover.undo(before),
        }
        cover.commit();
    }
    cover.selection
}
