//! [`Scheduler::Opt`](crate::lab::Scheduler::Opt): the optimizer itself runs, and is measured.

use std::sync::Mutex;

use super::{GrowthRun, Iteration, RuleUse, Setting};
use crate::error::Error;
use crate::hash::{Map, Set};
use crate::ir::{Program, Shader};
use crate::lab::Explanation;
use crate::optimize::{Observer, Optimized, Round, Search};
use crate::saturate::Saturation;

/// For each region, a row per round. Until the run ends, a row's `best_cost` is what it saved.
struct Recorder<'a> {
    setting: &'a Setting,
    runs: Mutex<Map<usize, GrowthRun>>,
}

impl Recorder<'_> {
    fn score(&self, program: &Program) -> u64 {
        self.setting.optimizer.search().score(program.clone()).map_or(0, |scored| scored.score)
    }
}

impl Observer for Recorder<'_> {
    fn load<'a>(&self, search: &Search<'a>, program: &'a Program) -> Saturation<'a> {
        let mut graph = search.load(program);
        graph.meter();
        graph
    }

    fn round(&self, search: &Search, round: Round) {
        let saved = self.score(round.best[0]).saturating_sub(self.score(round.best[1]));
        let mut runs = self.runs.lock().expect("no observer panics");
        let run = runs.entry(search.region).or_insert_with(|| self.setting.blank());
        run.iterations.push(Iteration::of(round.graph, saved, round.times));
        run.count_rules(round.graph, search);
    }
}

impl Setting {
    pub(super) fn run_optimizer(&self, shader: &Shader) -> Result<Vec<GrowthRun>, Error> {
        let recorder = Recorder { setting: self, runs: Mutex::default() };
        let results = self.optimizer.run(shader, Some(&recorder))?.shader.regions;
        // Keeping proof logs would distort the timings, so the proofs come from a second run.
        let proofs = self.optimizer.explain_results(shader)?;
        let mut runs = std::mem::take(&mut *recorder.runs.lock().expect("no observer panics"));
        let finish =
            |(number, (result, (explanation, _))): (usize, (Optimized, (Explanation, _)))| {
                let mut run = runs.remove(&number).unwrap_or_else(|| self.blank());
                let mut cost = recorder.score(&result.original);
                run.iterations[0] = Iteration::of(
                    &self.optimizer.search().load(&result.original),
                    0,
                    Default::default(),
                );
                for row in &mut run.iterations {
                    cost = cost.saturating_sub(row.best_cost);
                    row.best_cost = cost;
                }
                // The judge may have refused what the rounds found.
                let last = run.iterations.len() - 1;
                run.iterations[last].best_cost = recorder.score(&result.program);
                run.stops.insert(result.stop.as_str(), 1);
                let used = explanation.proof.steps.iter().filter_map(|step| {
                    let is_named = |rule: &RuleUse| Some(&rule.name) == step.rule.as_ref();
                    Some((run.rules.iter().position(is_named)?, step.backwards))
                });
                let used: Set<_> = used.collect();
                self.credit(&mut run, used);
                run
            };
        Ok(results.into_iter().zip(proofs).enumerate().map(finish).collect())
    }
}
