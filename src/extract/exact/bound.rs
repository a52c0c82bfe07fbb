//! A lower bound by dual ascent, after Wong's for Steiner trees in directed graphs.
//!
//! Take any *zone*: a set of goals with a required one among them. Whichever of its goals a solution
//! meets first is met by a way that needs nothing in the zone, so every solution pays for one way of
//! that *cut*. Its least cost is added to the bound and taken off each of its ways. This repeats
//! until the ways that have become free meet all required goals.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::Work;
use super::problem::{Derivation, Problem, Solution, WayId};
use crate::extract::tiling::Goal;

pub(super) struct Bound {
    /// No solution costs less.
    pub least: u64,
    /// What is left of each way's cost. A solution costs `least` plus these, or more.
    pub slack: IndexVec<WayId, u64>,
    /// A solution made of ways without slack, which is often a good one.
    pub solution: Solution,
}

impl Bound {
    /// `None` if the problem has no solution.
    pub fn new(problem: &Problem, work: &mut Work) -> Option<Bound> {
        let mut ascent = Ascent {
            problem,
            ways_of: problem
                .required
                .indices()
                .map(|goal| problem.ways_of(goal).collect())
                .collect(),
            slack: problem.ways.iter().map(|way| way.cost).collect(),
            free: Derivation::new(problem, |way| way.cost == 0),
            in_zone: index_vec![false; problem.goals()],
        };
        let mut least = 0;
        // Small cuts go first: they use up the least cost for what they add.
        let mut queue: BinaryHeap<_> =
            problem.required_goals().map(|goal| Reverse((0, goal))).collect();
        while let Some(Reverse((_, goal))) = queue.pop() {
            if ascent.free.met[goal].is_some() {
                continue;
            }
            let cut = ascent.cut(goal, work);
            if queue.peek().is_none_or(|&Reverse((next, _))| cut.len() <= next + next / 4) {
                least += ascent.pay(&cut)?;
            }
            queue.push(Reverse((cut.len(), goal)));
        }
        Some(Bound { least, solution: ascent.free.solution()?, slack: ascent.slack })
    }

    /// For each way, the least cost of a solution that has a use for it.
    pub fn least_with_each(&self, problem: &Problem) -> IndexVec<WayId, u64> {
        let mut totals = index_vec![u64::MAX; problem.ways.len()];
        let mut seen: IndexVec<Goal, bool> = index_vec![false; problem.goals()];
        let mut queue: BinaryHeap<_> =
            problem.required_goals().map(|goal| Reverse((self.least, goal))).collect();
        while let Some(Reverse((total, goal))) = queue.pop() {
            if !std::mem::replace(&mut seen[goal], true) {
                for way in problem.ways_of(goal) {
                    totals[way] = total + self.slack[way];
                    let needs = problem.ways[way].needs.iter().filter(|&&need| !seen[need]);
                    queue.extend(needs.map(|&need| Reverse((totals[way], need))));
                }
            }
        }
        totals
    }
}

struct Ascent<'a> {
    problem: &'a Problem,
    ways_of: IndexVec<Goal, SmallVec<[WayId; 4]>>,
    slack: IndexVec<WayId, u64>,
    /// What the ways without slack meet.
    free: Derivation<'a>,
    in_zone: IndexVec<Goal, bool>,
}

impl Ascent<'_> {
    /// The cut of a zone around an unmet goal, grown until no way of the cut is free.
    fn cut(&mut self, goal: Goal, work: &mut Work) -> Vec<WayId> {
        let Problem { ways, required } = self.problem;
        let enters =
            |way: WayId, zone: &IndexVec<Goal, bool>| !ways[way].needs.iter().any(|&n| zone[n]);
        let (mut zone, mut cut, mut next) = (vec![goal], Vec::new(), 0);
        self.in_zone[goal] = true;
        while let Some(&goal) = zone.get(next) {
            next += 1;
            work.spend(self.ways_of[goal].len() as u64);
            for &way in &self.ways_of[goal] {
                if self.slack[way] > 0 {
                    cut.push(way);
                } else if enters(way, &self.in_zone) {
                    // A required need gets cuts of its own, so another adds more to the bound.
                    let unmet =
                        ways[way].needs.iter().filter(|&&need| self.free.met[need].is_none());
                    let need =
                        unmet.min_by_key(|&&need| (required[need], self.ways_of[need].len()));
                    let &need = need.expect("a free way of an unmet goal has an unmet need");
                    self.in_zone[need] = true;
                    zone.push(need);
                }
            }
        }
        cut.retain(|&way| enters(way, &self.in_zone));
        zone.iter().for_each(|&goal| self.in_zone[goal] = false);
        cut
    }

    /// Takes the least slack off every way of the cut. `None` if it is empty.
    fn pay(&mut self, cut: &[WayId]) -> Option<u64> {
        let paid = cut.iter().map(|&way| self.slack[way]).min()?;
        for &way in cut {
            self.slack[way] -= paid;
            if self.slack[way] == 0 {
                self.free.allow(way);
            }
        }
        Some(paid)
    }
}
