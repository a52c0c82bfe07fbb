//! Exact extraction, by branch and bound.
//!
//! The problem is NP-hard, but shaders' graphs fall apart: most goals are met by every solution, and
//! once those count as paid for, what remains is many small, independent problems. [`problem`] finds
//! them, [`bound`] says what each must at least cost, and [`search`] branches where that leaves a
//! gap. Goals are only ever met bottom up, so cycles need no constraints of their own.

mod bound;
mod problem;
mod search;

use crate::extract::tiling::{Goal, Selection, TileId, Tiling};
use problem::{Problem, Way};
use search::Search;

/// The most goals that the search takes on. Its memory grows with their square.
const MAX_GOALS: usize = 20_000;

/// The best selection that the search found.
pub(crate) struct Optimum {
    pub selection: Selection,
    /// Whether none is cheaper. If not, the budget ran out first.
    pub proved: bool,
}

/// Looks for the cheapest selection, and returns `start` unless it finds a cheaper one.
/// The budget counts visits to tiles.
pub(crate) fn improve(tiling: &Tiling, start: Selection, budget: u64) -> Optimum {
    let mut selection = start;
    let Some(met) = tiling.order(&selection).filter(|_| tiling.goals.len() <= MAX_GOALS) else {
        return Optimum { selection, proved: false };
    };
    let mut problem = problem_of(tiling);
    let mut cost = 0;
    for goal in met {
        let way = &mut problem.ways[selection[goal as usize] as usize];
        way.incumbent = true;
        cost += way.cost;
    }
    let goals: Vec<usize> = problem.ways.iter().map(|way| way.goal).collect();
    let mut search = Search::new(Work { left: budget });
    for tile in search.solve(problem, cost).unwrap_or_default().tiles {
        selection[goals[tile]] = tile as TileId;
    }
    Optimum { selection, proved: search.complete }
}

/// A way for each tile, in the same order.
fn problem_of(tiling: &Tiling) -> Problem {
    let mut problem = Problem { ways: Vec::new(), required: vec![false; tiling.goals.len()] };
    tiling.roots.iter().for_each(|&root| problem.required[root as usize] = true);
    for goal in 0..tiling.goals.len() {
        for tile in tiling.tiles_of(goal as Goal) {
            let needs = tiling.needs(tile).iter().map(|&need| need as usize).collect();
            let cost = tiling.cost(tile).into();
            problem.ways.push(Way { tile: tile as usize, goal, cost, needs, incumbent: false });
        }
    }
    problem
}

/// What is left of the budget.
struct Work {
    left: u64,
}

impl Work {
    fn spend(&mut self, work: u64) {
        self.left = self.left.saturating_sub(work);
    }

    fn affords(&self, work: u64) -> bool {
        work <= self.left
    }
}
