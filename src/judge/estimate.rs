//! An estimate of what Mesa's Intel compiler makes of a program, as a cost model.

use std::sync::Arc;

use super::chained_tests::free_connectives;
use super::mesa_rewrites::MesaRewrites;
use crate::cost::{Cost, CostModel, Step};
use crate::formats::spirv::can_express;
use crate::ir::{Op, Program, Size};
use crate::machine::{Arg, Machine};

/// What a step costs if SPIR-V cannot express it.
const PROHIBITIVE: u32 = 1 << 12;
/// Mesa reports instructions and one thread's latency, so these count beside the model's own points.
const POINTS_PER_INSTRUCTION: u32 = 2;
const LATENCY_PER_POINT: u64 = 4;
/// With [`Emphasis::Registers`], a register is worth about two instructions.
const LATENCY_PER_REGISTER: u64 = 32;

/// What an operation costs if it can leave its loop, in percent. By its frequency alone that would
/// be 10, but then the search would add instructions, and the judge takes no module that has more.
const INVARIANT_PERCENT: u32 = 80;

/// What a search counts more than it usually does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emphasis {
    None,
    Latency,
    Registers,
}

#[derive(Clone, Debug)]
pub(crate) struct MesaEstimate {
    pub(crate) machine: Machine,
    emphasis: Emphasis,
    uniform_percent: u32,
    pub(crate) model: Arc<dyn CostModel>,
    rewrites: Arc<MesaRewrites>,
}

impl MesaEstimate {
    pub(crate) fn new(machine: &Machine, model: Arc<dyn CostModel>) -> MesaEstimate {
        let machine = machine.as_driver();
        let rewrites = Arc::new(MesaRewrites::new(&machine));
        let uniform_percent = model.uniform_percent();
        MesaEstimate { machine, emphasis: Emphasis::None, uniform_percent, model, rewrites }
    }

    pub(crate) fn with_emphasis(&self, emphasis: Emphasis) -> MesaEstimate {
        MesaEstimate { emphasis, ..self.clone() }
    }

    /// The estimate for a loop's body, whose inputs are marked as uniform if they are the same in
    /// every turn.
    pub(crate) fn in_loop(&self) -> MesaEstimate {
        MesaEstimate { uniform_percent: INVARIANT_PERCENT, ..self.clone() }
    }

    /// The model's score and the cost of what reaches the driver's code generator.
    pub(super) fn cost(&self, program: &Program) -> Option<(u64, Cost)> {
        let compiled = self.rewrites.apply(program.clone());
        let mut cost = self.machine.compile(&compiled).ok()?.cost();
        let free = free_connectives(&compiled);
        let each = self.machine.price(Op::Iand, Size::B32, &[Arg::Divergent; 2])?;
        cost.instructions = cost.instructions.saturating_sub(free);
        cost.cycles = cost.cycles.saturating_sub(free * u64::from(each.cycles));
        Some((self.model.score(&compiled, &cost), cost))
    }

    /// Whether the driver will do better with `new`.
    pub(crate) fn is_better(&self, new: &Program, old: &Program) -> bool {
        let cost = |program: &Program| match self.uniform_percent() {
            0 => self.cost(&program.per_lane_part()),
            _ => self.cost(program),
        };
        let Some(((new_score, new), (old_score, old))) = cost(new).zip(cost(old)) else {
            return false;
        };
        let allowed_delay = old_score.saturating_sub(new_score).saturating_mul(LATENCY_PER_POINT);
        new_score < old_score
            && new.instructions < old.instructions
            && new.spills <= old.spills
            && new.latency.saturating_sub(old.latency) <= allowed_delay
    }

    /// Whether `new` leaves less work in a loop, and adds no instruction. Their inputs are marked as
    /// for [`MesaEstimate::in_loop`].
    pub(crate) fn is_better_in_loop(&self, new: &Program, old: &Program) -> bool {
        let instructions = |program| self.cost(program).map(|(_, cost)| cost.instructions);
        self.is_better(&new.per_lane_part(), &old.per_lane_part())
            && instructions(new) <= instructions(old)
    }
}

impl CostModel for MesaEstimate {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn price(&self, step: &Step) -> u32 {
        match step.op {
            Some(op) if !can_express(op, step.size) => PROHIBITIVE,
            op => {
                let own = self
                    .model
                    .price(step)
                    .saturating_add(step.instructions * POINTS_PER_INSTRUCTION);
                // Mesa merges the accesses at `base + k`, but not those at `base | k`.
                let hides_offsets = matches!(op, Some(Op::Ior | Op::Ixor)) && step.size != Size::B1;
                own.saturating_add(hides_offsets.into())
            }
        }
    }

    /// Mostly the cost after the driver's own work. The cost as it stands counts a little too, so
    /// that doing what the driver would do is progress, from which the search can go on.
    fn score(&self, program: &Program, emitted: &Cost) -> u64 {
        let weigh = |score: u64, cost: &Cost| {
            let points =
                score.saturating_add(cost.instructions * u64::from(POINTS_PER_INSTRUCTION));
            let emphasized = match self.emphasis {
                Emphasis::None => 0,
                Emphasis::Latency => 3 * cost.latency,
                Emphasis::Registers => LATENCY_PER_REGISTER * cost.registers,
            };
            points.saturating_mul(LATENCY_PER_POINT).saturating_add(cost.latency + emphasized)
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

    fn uniform_percent(&self) -> u32 {
        self.uniform_percent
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
            assert_eq!(MesaEstimate::new(&Machine::default(), model).is_additive(), is_additive);
        }
    }
}
