//! Extraction by annealing. It starts from the input program and returns the best that it has
//! seen, so it cannot lose to the input.

use fastrand::Rng;

use super::Extract;
use super::cover::Cover;
use crate::cost::{Goal, Selection, Tiling};

pub(crate) struct LocalSearch {
    /// The passes over the live goals.
    pub sweeps: u32,
}

impl Extract for LocalSearch {
    fn extract(&self, tiling: &Tiling, rng: &mut Rng) -> Selection {
        let mut cover = Cover::new(tiling);
        let mut best = (cover.cost, cover.selection.clone());
        let costs = tiling.tiles.iter().map(|tile| tile.cost / Tiling::PRICE_UNIT);
        let instruction = costs.filter(|&price| price > 0).min().unwrap_or(1) * Tiling::PRICE_UNIT;
        for sweep in 0..self.sweeps {
            if sweep % tune!("EST", 4) as u32 == 0 {
                cover.estimate();
            }
            // From noise that now and then hides an instruction, to none.
            let left = self.sweeps - 1 - sweep;
            let noise = if left == 0 {
                0
            } else {
                4 + u64::from(instruction) * tune!("NOISE", 120) as u64 / 100 * u64::from(left)
                    / u64::from(self.sweeps - 1)
            };
            for goal in cover.rerank() {
                if cover.references(goal) > 0 && tiling.tiles_of(goal).len() > 1 {
                    revisit(&mut cover, tiling, goal, noise, instruction, rng);
                }
            }
            if cover.cost <= best.0 {
                best.0 = cover.cost;
                best.1.clone_from(&cover.selection);
            }
        }
        best.1
    }
}

/// Gives a goal the tile that makes the whole cover cheapest, give or take `noise`.
fn revisit(
    cover: &mut Cover,
    tiling: &Tiling,
    goal: Goal,
    noise: u64,
    instruction: u32,
    rng: &mut Rng,
) {
    let start = cover.checkpoint();
    let current = cover.selection[goal as usize];
    // The low bits break ties at random.
    let mut perturbed = |cost: i64| (cost << 8) + rng.u64(..=noise << 8 | 0xff) as i64;
    let mut best = (perturbed(start.cost), current);
    let reach = instruction.saturating_mul(tune!("REACH", 6) as u32);
    for tile in tiling.tiles_of(goal).filter(|&tile| tile != current) {
        if cover.price(tile) <= reach.saturating_add(tiling.cost(current))
            && cover.switch(goal, tile)
        {
            let cost = perturbed(cover.cost);
            if cost < best.0 && cover.settle(goal) {
                best = (cost, tile);
            }
        }
        cover.undo(start);
    }
    if best.1 != current && !(cover.switch(goal, best.1) && cover.settle(goal)) {
        cover.undo(start);
    }
    cover.commit();
}
