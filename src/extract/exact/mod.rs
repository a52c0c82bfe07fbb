//! Exact extraction, by branch and bound.
//!
//! The problem is NP-hard, but the graphs of shaders decompose. Most goals are in every solution,
//! and once those are paid for, many small, independent problems remain. [`problem`] finds them,
//! [`bound`] gives a lower bound for each, and [`search`] branches where a gap is left. Goals are
//! only ever met bottom up, so no constraints are needed against cycles.

mod bound;
mod problem;
mod search;

use index_vec::{IndexVec, index_vec};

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
        let way = &mut problem.ways[selection[goal].index()];
        way.incumbent = true;
        cost += way.cost;
    }
    let goals: IndexVec<TileId, Goal> = problem.ways.iter().map(|way| way.goal).collect();
    let mut search = Search { work: Work { left: budget }, depth: 0, complete: true };
    for tile in search.solve(problem, cost).unwrap_or_default().tiles {
        selection[goals[tile]] = tile;
    }
    Optimum { selection, proved: search.complete }
}

/// A way for each tile, in the same order.
fn problem_of(tiling: &Tiling) -> Problem {
    let mut problem =
        Problem { required: index_vec![false; tiling.goals.len()], ..Problem::default() };
    tiling.roots.iter().for_each(|&root| problem.required[root] = true);
    for goal in tiling.goals.indices() {
        for tile in tiling.tiles_of(goal) {
            let (cost, needs) = (tiling.cost(tile).into(), tiling.needs(tile).into());
            problem.ways.push(Way { tile, goal, cost, needs, incumbent: false });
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
