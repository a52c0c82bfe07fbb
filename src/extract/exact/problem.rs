//! The exact extractor's own copy of a tiling, which it shrinks and splits as it searches.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::Work;
use crate::extract::tiling::{Goal, TileId};

index_vec::define_index_type! { pub(super) struct WayId = u32; }

/// For each goal that can be met, a set of goals.
type Sets = IndexVec<Goal, Option<FixedBitSet>>;

/// A tile within a [`Problem`], which numbers its goals anew and may drop some of its needs.
#[derive(Clone, Debug)]
pub(super) struct Way {
    pub tile: TileId,
    pub goal: Goal,
    pub cost: u64,
    pub needs: SmallVec<[Goal; 4]>,
    /// It is part of the selection that the search set out to beat, or stands in for such a way.
    pub incumbent: bool,
}

impl Way {
    /// Whether it costs nothing and needs nothing, as an input does.
    pub fn is_free_leaf(&self) -> bool {
        self.cost == 0 && self.needs.is_empty()
    }
}

/// Find the cheapest set of ways that meets the required goals without a cycle.
#[derive(Clone, Debug, Default)]
pub(super) struct Problem {
    /// Sorted by goal.
    pub ways: IndexVec<WayId, Way>,
    /// For each goal, whether it must be met.
    pub required: IndexVec<Goal, bool>,
}

/// Tiles that solve a problem, at most one for a goal.
#[derive(Clone, Debug, Default)]
pub(super) struct Solution {
    pub cost: u64,
    pub tiles: Vec<TileId>,
}

impl Problem {
    pub fn goals(&self) -> usize {
        self.required.len()
    }

    pub fn required_goals(&self) -> impl Iterator<Item = Goal> {
        self.required.indices().filter(|&goal| self.required[goal])
    }

    /// The work of one pass of [`Problem::simplify`].
    pub fn weight(&self) -> u64 {
        (self.ways.len() * (1 + self.goals() / 512)) as u64
    }

    /// Drops the ways that no optimum needs and the edges that cannot matter, and marks the goals
    /// that every solution meets. It stops early if the work runs out. Returns false if it finds
    /// that there is no solution.
    pub fn simplify(&mut self, work: &mut Work) -> bool {
        let Some(always) = self.below(work, FixedBitSet::intersect_with) else { return true };
        for goal in self.required_goals().collect::<Vec<_>>() {
            let Some(implied) = &always[goal] else { return false };
            implied.ones().for_each(|goal| self.required[Goal::new(goal)] = true);
        }
        for way in self.ways.iter().filter(|way| way.is_free_leaf()) {
            self.required[way.goal] = true;
        }
        self.drop_useless(&always);

        // A goal that is paid for anyway matters to its user only if they might form a cycle.
        let Some(ever) = self.below(work, FixedBitSet::union_with) else { return true };
        let reaches =
            |from: Goal, to: Goal| ever[from].as_ref().is_none_or(|set| set.contains(to.index()));
        for way in &mut self.ways {
            way.needs.retain(|&mut need| !self.required[need] || reaches(need, way.goal));
        }
        self.drop_useless(&always);
        true
    }

    /// For each goal that can be met, itself and the goals below it: those of every derivation if
    /// `merge` intersects, and of any if it unites. `None` if the work runs out.
    fn below(&self, work: &mut Work, merge: fn(&mut FixedBitSet, &FixedBitSet)) -> Option<Sets> {
        let order = Derivation::new(self, |_| true).usable;
        let mut sets: Sets = index_vec![None; self.goals()];
        let mut own = FixedBitSet::with_capacity(self.goals());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            work.affords(self.weight()).then(|| work.spend(self.weight()))?;
            for way in order.iter().map(|&way| &self.ways[way]) {
                gather(&mut own, way, &sets);
                own.insert(way.goal.index());
                let set = &mut sets[way.goal];
                set.iter().for_each(|set| merge(&mut own, set));
                if set.as_ref() != Some(&own) {
                    *set = Some(own.clone());
                    changed = true;
                }
            }
        }
        Some(sets)
    }

    /// Drops each way that needs its own goal or one that cannot be met. It also drops one that is
    /// dominated: another costs no more, and needs only goals that this one implies.
    fn drop_useless(&mut self, always: &Sets) {
        self.ways.sort_by_key(|way| (way.goal, way.cost, way.needs.len()));
        let mut implied = FixedBitSet::with_capacity(self.goals());
        let mut kept: IndexVec<WayId, Way> = IndexVec::with_capacity(self.ways.len());
        for way in self.ways.drain(..) {
            gather(&mut implied, &way, always);
            if implied.contains(way.goal.index())
                || way.needs.iter().any(|&need| always[need].is_none())
            {
                continue;
            }
            let mut rivals = kept.iter_mut().rev().take_while(|rival| rival.goal == way.goal);
            match rivals
                .find(|rival| rival.needs.iter().all(|&need| implied.contains(need.index())))
            {
                Some(rival) => rival.incumbent |= way.incumbent,
                None => _ = kept.push(way),
            }
        }
        self.ways = kept;
    }

    /// The independent problems that it consists of, smallest first, without the goals that no
    /// required one could use.
    pub fn split(self) -> Vec<Problem> {
        let mut neighbours: IndexVec<Goal, SmallVec<[Goal; 8]>> =
            index_vec![SmallVec::new(); self.goals()];
        let mut used = self.required.clone();
        let mut stack: Vec<Goal> = self.required_goals().collect();
        while let Some(goal) = stack.pop() {
            for &need in self.ways_of(goal).flat_map(|way| &self.ways[way].needs) {
                neighbours[goal].push(need);
                neighbours[need].push(goal);
                stack.extend(first_visit(&mut used, need));
            }
        }

        let mut parts: Vec<Problem> = Vec::new();
        let mut places: IndexVec<Goal, (usize, Goal)> = index_vec![(0, Goal::new(0)); self.goals()];
        let mut placed = index_vec![false; self.goals()];
        for start in self.required_goals() {
            let mut required = IndexVec::new();
            stack.extend(first_visit(&mut placed, start));
            while let Some(goal) = stack.pop() {
                places[goal] = (parts.len(), required.push(self.required[goal]));
                let unplaced = |&next| first_visit(&mut placed, next);
                stack.extend(neighbours[goal].iter().filter_map(unplaced));
            }
            if !required.is_empty() {
                parts.push(Problem { ways: IndexVec::new(), required });
            }
        }
        for mut way in self.ways.into_iter().filter(|way| used[way.goal]) {
            let (part, goal) = places[way.goal];
            way.needs.iter_mut().for_each(|need| *need = places[*need].1);
            parts[part].ways.push(Way { goal, ..way });
        }
        parts.iter_mut().for_each(|part| part.ways.sort_by_key(|way| way.goal));
        parts.sort_by_key(|part| part.ways.len());
        parts
    }

    pub fn ways_of(&self, goal: Goal) -> impl ExactSizeIterator<Item = WayId> + use<> {
        let start = self.ways.raw.partition_point(|way| way.goal < goal);
        (start..self.ways.raw.partition_point(|way| way.goal <= goal)).map(WayId::new)
    }
}

/// Marks the goal as seen, and returns it unless it already was.
fn first_visit(seen: &mut IndexVec<Goal, bool>, goal: Goal) -> Option<Goal> {
    (!std::mem::replace(&mut seen[goal], true)).then_some(goal)
}

/// Makes `set` the union of the sets of what `way` needs.
fn gather(set: &mut FixedBitSet, way: &Way, sets: &Sets) {
    set.clear();
    way.needs.iter().flat_map(|&need| &sets[need]).for_each(|below| set.union_with(below));
}

/// The goals that can be met, bottom up, with the ways that have been allowed so far.
pub(super) struct Derivation<'a> {
    problem: &'a Problem,
    users: IndexVec<Goal, SmallVec<[WayId; 4]>>,
    /// For each way, its unmet needs, and one more until it is allowed.
    obstacles: IndexVec<WayId, usize>,
    /// The ways without obstacles, in the order in which they lost them.
    usable: Vec<WayId>,
    /// For each goal, the way that met it first.
    pub met: IndexVec<Goal, Option<WayId>>,
}

impl<'a> Derivation<'a> {
    pub fn new(problem: &'a Problem, allowed: impl Fn(&Way) -> bool) -> Derivation<'a> {
        let mut users: IndexVec<Goal, SmallVec<_>> = index_vec![SmallVec::new(); problem.goals()];
        for (index, way) in problem.ways.iter_enumerated() {
            way.needs.iter().for_each(|&need| users[need].push(index));
        }
        let obstacles = problem.ways.iter().map(|way| way.needs.len() + 1).collect();
        let met = index_vec![None; problem.goals()];
        let mut derivation = Derivation { problem, users, obstacles, usable: Vec::new(), met };
        let ways = problem.ways.indices().filter(|&way| allowed(&problem.ways[way]));
        ways.for_each(|way| derivation.allow(way));
        derivation
    }

    /// Allows a way that was not allowed before.
    pub fn allow(&mut self, way: WayId) {
        let mut relieved: SmallVec<[WayId; 16]> = SmallVec::from_slice(&[way]);
        while let Some(way) = relieved.pop() {
            self.obstacles[way] -= 1;
            if self.obstacles[way] == 0 {
                self.usable.push(way);
                let goal = self.problem.ways[way].goal;
                if self.met[goal].is_none() {
                    self.met[goal] = Some(way);
                    relieved.extend_from_slice(&self.users[goal]);
                }
            }
        }
    }

    /// The ways that meet the required goals, if all of those are met.
    pub fn solution(&self) -> Option<Solution> {
        let mut used = self.problem.required.clone();
        let mut stack: Vec<Goal> = self.problem.required_goals().collect();
        let mut solution = Solution::default();
        while let Some(goal) = stack.pop() {
            let way = &self.problem.ways[self.met[goal]?];
            solution.cost += way.cost;
            solution.tiles.push(way.tile);
            stack.extend(way.needs.iter().filter_map(|&need| first_visit(&mut used, need)));
        }
        Some(solution)
    }
}
