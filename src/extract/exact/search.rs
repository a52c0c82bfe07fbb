//! Branch and bound.

use index_vec::{IndexVec, index_vec};

use super::Work;
use super::bound::Bound;
use super::problem::{Derivation, Problem, Solution};
use crate::extract::tiling::{Goal, TileId};

/// The deepest nest of branches, which bounds the stack.
const MAX_DEPTH: usize = 200;

pub(super) struct Search {
    pub work: Work,
    pub depth: usize,
    /// Whether no branch was left unexplored.
    pub complete: bool,
}

impl Search {
    /// The cheapest solution, if it costs less than `limit`.
    pub fn solve(&mut self, problem: Problem, limit: u64) -> Option<Solution> {
        let mut best = Best { limit, solution: None };
        self.depth += 1;
        let mut rest = Some(problem);
        while let Some(problem) = rest {
            rest = self.narrow(problem, &mut best);
        }
        self.depth -= 1;
        best.solution
    }

    /// Searches or prunes a part of the solution space, and returns the problem that is left.
    fn narrow(&mut self, mut problem: Problem, best: &mut Best) -> Option<Problem> {
        best.offer(Derivation::new(&problem, |way| way.incumbent || way.is_free_leaf()).solution());
        if !self.work.affords(problem.weight()) || self.depth > MAX_DEPTH {
            self.complete = false;
            return None;
        }
        problem.simplify(&mut self.work).then_some(())?;
        let mut problem = match <[Problem; 1]>::try_from(problem.split()) {
            Ok([whole]) => whole,
            Err(parts) => {
                let solution = self.solve_parts(parts, best.limit);
                best.offer(solution);
                return None;
            }
        };

        let bound = Bound::new(&problem, &mut self.work)?;
        best.offer(Some(bound.solution.clone()));
        if bound.least >= best.limit {
            return None;
        }
        let branch = Branch::choose(&problem, &bound);
        let (before, mut totals) =
            (problem.ways.len(), bound.least_with_each(&problem).into_iter());
        problem.ways.retain(|_| totals.next().is_some_and(|total| total < best.limit));
        // While the bound alone prunes well, there is no need to branch.
        if problem.ways.len() * 10 > before * 9 {
            let solution = self.solve(branch.taken(problem.clone()), best.limit);
            best.offer(solution);
            problem = branch.refused(problem);
        }
        (bound.least < best.limit).then_some(problem)
    }

    fn solve_parts(&mut self, parts: Vec<Problem>, limit: u64) -> Option<Solution> {
        let bounds = parts.iter().map(|part| Bound::new(part, &mut self.work));
        let bounds: Vec<Bound> = bounds.collect::<Option<_>>()?;
        let mut unsolved: u64 = bounds.iter().map(|bound| bound.least).sum();
        let mut whole = Solution::default();
        for (part, bound) in parts.into_iter().zip(bounds) {
            if whole.cost + unsolved >= limit {
                return None;
            }
            unsolved -= bound.least;
            let mut best = Best { limit: limit - whole.cost - unsolved, solution: None };
            best.offer(Some(bound.solution));
            if bound.least < best.limit {
                let better = self.solve(part, best.limit);
                best.offer(better);
            }
            let solution = best.solution?;
            whole.cost += solution.cost;
            whole.tiles.extend(solution.tiles);
        }
        Some(whole)
    }
}

/// The best solution so far, and the cost that the next must stay under.
struct Best {
    limit: u64,
    solution: Option<Solution>,
}

impl Best {
    fn offer(&mut self, solution: Option<Solution>) {
        if let Some(solution) = solution.filter(|solution| solution.cost < self.limit) {
            (self.limit, self.solution) = (solution.cost, Some(solution));
        }
    }
}

/// A question that splits the solutions in two.
#[derive(Clone, Copy)]
enum Branch {
    /// Is this goal met?
    Goal(Goal),
    /// Is this required goal met by this tile?
    Tile { goal: Goal, tile: TileId },
}

impl Branch {
    /// Prefers the optional goal that most ways without slack need: deciding it splits the problem.
    fn choose(problem: &Problem, bound: &Bound) -> Branch {
        let mut uses: IndexVec<Goal, u32> = index_vec![0; problem.goals()];
        for (way, &slack) in problem.ways.iter().zip(&bound.slack) {
            let optional = way.needs.iter().filter(|&&need| !problem.required[need]);
            optional.for_each(|&need| uses[need] += u32::from(slack == 0));
        }
        if let Some(goal) = uses.indices().filter(|&g| uses[g] > 0).max_by_key(|&g| uses[g]) {
            return Branch::Goal(goal);
        }
        let goal = problem.required_goals().max_by_key(|&goal| problem.ways_of(goal).len());
        let goal = goal.expect("a problem that has a cost has a required goal");
        Branch::Tile {
            goal,
            tile: problem.ways[problem.ways_of(goal).next().expect("it is met")].tile,
        }
    }

    fn taken(self, mut problem: Problem) -> Problem {
        match self {
            Branch::Goal(goal) => problem.required[goal] = true,
            Branch::Tile { goal, tile } => {
                problem.ways.retain(|way| way.goal != goal || way.tile == tile)
            }
        }
        problem
    }

    fn refused(self, mut problem: Problem) -> Problem {
        match self {
            Branch::Goal(goal) => problem.ways.retain(|way| way.goal != goal),
            Branch::Tile { tile, .. } => problem.ways.retain(|way| way.tile != tile),
        }
        problem
    }
}
