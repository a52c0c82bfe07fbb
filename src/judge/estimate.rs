//! An estimate of what Mesa's Intel compiler makes of a program, as a cost model.

use super::mesa_rewrites::MesaRewrites;
use crate::cost::{Cost, CostModel, Step};
use crate::formats::spirv::can_express;
use crate::ir::Program;
use crate::machine::Machine;

/// What a step costs if SPIR-V cannot express it.
const PROHIBITIVE: u32 = 1 << 12;
/// Mesa reports instructions and one thread's latency, so these count beside the model's own points.
const POINTS_PER_INSTRUCTION: u32 = 2;
const LATENCY_PER_POINT: u64 = 4;

#[derive(Debug)]
pub(crate) struct MesaEstimate<'d> {
    pub(crate) machine: Machine,
    model: &'d dyn CostModel,
    rewrites: MesaRewrites,
}

impl<'d> MesaEstimate<'d> {
    pub(crate) fn new(machine: &Machine, model: &'d dyn CostModel) -> MesaEstimate<'d> {
        let machine = machine.as_driver();
        MesaEstimate { rewrites: MesaRewrites::new(&machine), machine, model }
    }

    /// The model's score and the cost of what reaches the driver's code generator.
    fn cost(&self, program: &Program) -> Option<(u64, Cost)> {
        let compiled = self.rewrites.apply(program.clone());
        let cost = self.machine.compile(&compiled).ok()?.cost();
        Some((self.model.score(&compiled, &cost), cost))
    }

    /// The instructions that the driver will save with `new`, if it will do better with it.
    pub(crate) fn saving(&self, new: &Program, old: &Program) -> Option<u64> {
        let ((new_score, new), (old_score, old)) = self.cost(new).zip(self.cost(old))?;
        let allowed_delay = old_score.saturating_sub(new_score).saturating_mul(LATENCY_PER_POINT);
        let is_better = new_score < old_score
            && new.instructions < old.instructions
            && new.spills <= old.spills
            && new.latency.saturating_sub(old.latency) <= allowed_delay;
        is_better.then(|| old.instructions - new.instructions)
    }
}

impl CostModel for MesaEstimate<'_> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn price(&self, step: &Step) -> u32 {
        match step.op {
            Some(op) if !can_express(op, step.size) => PROHIBITIVE,
            _ => self.model.price(step).saturating_add(step.instructions * POINTS_PER_INSTRUCTION),
        }
    }

    /// Mostly the cost after the driver's own work. The cost as it stands counts a little too, so
    /// that doing what the driver would do is progress, from which the search can go on.
    fn score(&self, program: &Program, emitted: &Cost) -> u64 {
        let weigh = |score: u64, cost: &Cost| {
            let points =
                score.saturating_add(cost.instructions * u64::from(POINTS_PER_INSTRUCTION));
            points.saturating_mul(LATENCY_PER_POINT).saturating_add(cost.latency)
        };
        let own = weigh(self.model.score(program, emitted), emitted);
        self.cost(program)
            .map_or(own, |(score, cost)| weigh(score, &cost))
            .saturating_mul(3)
            .saturating_add(own)
    }

    fn is_additive(&self) -> bool {
        self.model.is_additive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::cost_model;

    #[test]
    fn the_estimate_is_additive_only_if_its_model_is() {
        for (name, is_additive) in [("cycles", true), ("latency", false), ("registers", false)] {
            let model = cost_model(name).unwrap();
            assert_eq!(MesaEstimate::new(&Machine::default(), &*model).is_additive(), is_additive);
        }
    }
}
