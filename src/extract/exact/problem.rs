//! The exact extractor's own copy of a tiling, which it shrinks and splits as it searches.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::Work;

/// One way to meet a goal.
#[derive(Clone, Debug)]
pub(super) struct Way {
    /// Its index in the tiling.
    pub(super) tile: usize,
    pub(super) goal: usize,
    pub(super) cost: u64,
    pub(super) needs: SmallVec<[usize; 4]>,
    /// It is part of the selection that the search set out to beat, or stands in for such a way.
    pub(super) incumbent: bool,
}

impl Way {
    /// Whether it costs nothing and needs nothing, as an input does.
    pub(super) fn is_gift(&self) -> bool {
        self.cost == 0 && self.needs.is_empty()
    }
}

/// Find the cheapest set of ways that meets the required goals without a cycle.
#[derive(Clone, Debug, Default)]
pub(super) struct Problem {
    /// Sorted by goal.
    pub(super) ways: Vec<Way>,
    /// For each goal, whether it must be met.
    pub(super) required: Vec<bool>,
}

/// Tiles that solve a problem, at most one for a goal.
#[derive(Clone, Debug, Default)]
pub(super) struct Solution {
    pub(super) cost: u64,
    pub(super) tiles: Vec<usize>,
}

impl Problem {
    pub(super) fn goals(&self) -> usize {
        self.required.len()
    }

    pub(super) fn required_goals(&self) -> impl Iterator<Item = usize> {
        (0..self.goals()).filter(|&goal| self.required[goal])
    }

    /// The work of one pass of [`Problem::simplify`].
    pub(super) fn weight(&self) -> u64 {
        (self.ways.len() * (1 + self.goals() / 512)) as u64
    }

    /// Drops the ways that no optimum needs and the edges that cannot matter, and marks the goals
    /// that every solution meets. It stops early if the work runs out. Returns false if it finds
    /// that there is no solution.
    pub(super) fn simplify(&mut self, work: &mut Work) -> bool {
        let Some(always) = self.below(work, FixedBitSet::intersect_with) else { return true };
        for goal in self.required_goals().collect::<Vec<_>>() {
            let Some(implied) = &always[goal] else { return false };
            implied.ones().for_each(|goal| self.required[goal] = true);
        }
        for way in self.ways.iter().filter(|way| way.is_gift()) {
            self.required[way.goal] = true;
        }
        self.drop_useless(&always);

        // A goal that is paid for anyway matters to its user only if they might form a cycle.
        let Some(ever) = self.below(work, FixedBitSet::union_with) else { return true };
        let reaches = |from: usize, to| ever[from].as_ref().is_none_or(|set| set.contains(to));
        for way in &mut self.ways {
            way.needs.retain(|&mut need| !self.required[need] || reaches(need, way.goal));
        }
        self.drop_useless(&always);
        true
    }

    /// For each goal that can be met, itself and the goals below it: those of every derivation if
    /// `merge` intersects, and of any if it unites. `None` if the work runs out.
    fn below(
        &self,
        work: &mut Work,
        merge: fn(&mut FixedBitSet, &FixedBitSet),
    ) -> Option<Vec<Option<FixedBitSet>>> {
        let order = Derivation::new(self, |_| true).usable;
        let mut sets: Vec<Option<FixedBitSet>> = vec![None; self.goals()];
        let mut own = FixedBitSet::with_capacity(self.goals());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            work.affords(self.weight()).then(|| work.spend(self.weight()))?;
            for way in order.iter().map(|&way| &self.ways[way]) {
                gather(&mut own, way, &sets);
                own.insert(way.goal);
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

    /// Drops each way that cannot be met before its own goal, or that a way as cheap beats by
    /// needing only what this one implies.
    fn drop_useless(&mut self, always: &[Option<FixedBitSet>]) {
        self.ways.sort_by_key(|way| (way.goal, way.cost, way.needs.len()));
        let mut implied = FixedBitSet::with_capacity(self.goals());
        let mut kept: Vec<Way> = Vec::with_capacity(self.ways.len());
        for way in self.ways.drain(..) {
            gather(&mut implied, &way, always);
            if implied.contains(way.goal) || way.needs.iter().any(|&need| always[need].is_none()) {
                continue;
            }
            let mut rivals = kept.iter_mut().rev().take_while(|rival| rival.goal == way.goal);
            match rivals.find(|rival| rival.needs.iter().all(|&need| implied.contains(need))) {
                Some(rival) => rival.incumbent |= way.incumbent,
                None => kept.push(way),
            }
        }
        self.ways = kept;
    }

    /// The independent problems that it consists of, smallest first, without the goals that no
    /// required one could use.
    pub(super) fn split(self) -> Vec<Problem> {
        let mut neighbours = vec![SmallVec::<[usize; 8]>::new(); self.goals()];
        let mut used = self.required.clone();
        let mut stack: Vec<usize> = self.required_goals().collect();
        while let Some(goal) = stack.pop() {
            for &need in self.ways_of(goal).flat_map(|way| &self.ways[way].needs) {
                neighbours[goal].push(need);
                neighbours[need].push(goal);
                stack.extend(first_visit(&mut used, need));
            }
        }

        let mut parts: Vec<Problem> = Vec::new();
        let mut places = vec![(0, 0); self.goals()];
        let mut placed = vec![false; self.goals()];
        for start in self.required_goals() {
            let mut required = Vec::new();
            stack.extend(first_visit(&mut placed, start));
            while let Some(goal) = stack.pop() {
                places[goal] = (parts.len(), required.len());
                required.push(self.required[goal]);
                stack.extend(
                    neighbours[goal].iter().filter_map(|&next| first_visit(&mut placed, next)),
                );
            }
            if !required.is_empty() {
                parts.push(Problem { ways: Vec::new(), required });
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

    pub(super) fn ways_of(&self, goal: usize) -> std::ops::Range<usize> {
        self.ways.partition_point(|way| way.goal < goal)
            ..self.ways.partition_point(|way| way.goal <= goal)
    }
}

/// Marks the goal as seen, and returns it unless it already was.
fn first_visit(seen: &mut [bool], goal: usize) -> Option<usize> {
    (!std::mem::replace(&mut seen[goal], true)).then_some(goal)
}

/// Makes `set` the union of the sets of what `way` needs.
fn gather(set: &mut FixedBitSet, way: &Way, sets: &[Option<FixedBitSet>]) {
    set.clear();
    way.needs.iter().flat_map(|&need| &sets[need]).for_each(|below| set.union_with(below));
}

/// The goals that can be met, bottom up, with the ways that have been allowed so far.
pub(super) struct Derivation<'a> {
    problem: &'a Problem,
    users: Vec<SmallVec<[usize; 4]>>,
    /// For each way, its unmet needs, and one more until it is allowed.
    obstacles: Vec<usize>,
    /// The ways without obstacles, in the order in which they lost them.
    usable: Vec<usize>,
    /// For each goal, the way that met it first.
    pub(super) met: Vec<Option<usize>>,
}

impl<'a> Derivation<'a> {
    pub(super) fn new(problem: &'a Problem, allowed: impl Fn(&Way) -> bool) -> Derivation<'a> {
        let mut users = vec![SmallVec::new(); problem.goals()];
        for (index, way) in problem.ways.iter().enumerate() {
            way.needs.iter().for_each(|&need| users[need].push(index));
        }
        let obstacles = problem.ways.iter().map(|way| way.needs.len() + 1).collect();
        let met = vec![None; problem.goals()];
        let mut derivation = Derivation { problem, users, obstacles, usable: Vec::new(), met };
        let ways = (0..problem.ways.len()).filter(|&way| allowed(&problem.ways[way]));
        ways.for_each(|way| derivation.allow(way));
        derivation
    }

    /// Allows a way that was not allowed before.
    pub(super) fn allow(&mut self, way: usize) {
        let mut relieved: SmallVec<[usize; 16]> = SmallVec::from_slice(&[way]);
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
    pub(super) fn solution(&self) -> Option<Solution> {
        let mut used = self.problem.required.clone();
        let mut stack: Vec<usize> = self.problem.required_goals().collect();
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
