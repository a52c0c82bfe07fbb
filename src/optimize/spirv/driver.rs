//! An estimate of what Mesa's Intel compiler makes of a program, as a cost model.

use super::habits::Habits;
use crate::cost::{Cost, CostModel, Step};
use crate::formats::spirv::can_express;
use crate::ir::{Op, Operation, Program, Value};
use crate::machine::Machine;

/// What a step costs if SPIR-V cannot express it.
const PROHIBITIVE: u32 = 1 << 12;
/// Mesa reports instructions and one thread's latency, so these count beside the model's own points.
const POINTS_PER_INSTRUCTION: u32 = 2;
const LATENCY_PER_POINT: u64 = 4;

#[derive(Debug)]
pub(super) struct Driver<'d> {
    pub(super) machine: Machine,
    model: &'d dyn CostModel,
    habits: Habits,
}

impl<'d> Driver<'d> {
    pub(super) fn new(machine: &Machine, model: &'d dyn CostModel) -> Driver<'d> {
        let machine = machine.as_driver();
        Driver { habits: Habits::of(&machine), machine, model }
    }

    /// The model's score and the cost of what reaches the driver's code generator.
    fn cost(&self, program: &Program) -> Option<(u64, Cost)> {
        let phases = ["main", "lower", "main", "before-fusion", "main"];
        let settled = phases
            .into_iter()
            .fold(program.clone(), |program, phase| self.habits.settle(phase, program));
        let compiled = self.habits.settle("late", fuse(&settled));
        let cost = self.machine.compile(&compiled).ok()?.cost();
        Some((self.model.score(&compiled, &cost), cost))
    }

    /// The instructions that the driver will save with `new`, if it will do better with it.
    pub(super) fn saving(&self, new: &Program, old: &Program) -> Option<u64> {
        let ((new_score, new), (old_score, old)) = self.cost(new).zip(self.cost(old))?;
        let allowed_delay = old_score.saturating_sub(new_score).saturating_mul(LATENCY_PER_POINT);
        let is_better = new_score < old_score
            && new.instructions < old.instructions
            && new.spills <= old.spills
            && new.latency.saturating_sub(old.latency) <= allowed_delay;
        is_better.then(|| old.instructions - new.instructions)
    }
}

impl CostModel for Driver<'_> {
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

/// The operation that a value is made by, behind any negations and magnitudes.
fn behind_modifiers(program: &Program, mut value: Value) -> (Value, Vec<Op>) {
    let mut modifiers = Vec::new();
    while let Some(operation) = program.node(value).operation().filter(|o| o.op.is_sign_modifier())
    {
        modifiers.push(operation.op);
        value = operation.args()[0];
    }
    (value, modifiers)
}

/// Fuses each sum with a product that only sums use, unless both have a constant of their own.
fn fuse(program: &Program) -> Program {
    let uses = program.use_counts();
    let mut only_summed = vec![true; program.len()];
    program.outputs.iter().for_each(|output| only_summed[output.value.index()] = false);
    for (value, operation) in program.operations().rev() {
        let passes = operation.op == Op::Fadd
            || operation.op.is_sign_modifier() && only_summed[value.index()];
        operation.args().iter().for_each(|arg| only_summed[arg.index()] &= passes);
    }
    let has_own_constant = |operation: &Operation| {
        operation
            .args()
            .iter()
            .any(|&arg| program.constant(arg).is_some() && uses[arg.index()] == 1)
    };
    let fused = program.rebuild(|builder, _, sum, copies| {
        let fusable = |side: usize| {
            let (made, modifiers) = behind_modifiers(program, sum.args()[side]);
            let product = program
                .node(made)
                .operation()
                .filter(|o| o.op == Op::Fmul && !o.exact && only_summed[made.index()])?;
            Some((side, product, modifiers))
        };
        let is_sum = sum.op == Op::Fadd && !sum.exact && sum.args()[0] != sum.args()[1];
        match is_sum.then(|| fusable(0).or_else(|| fusable(1))).flatten() {
            Some((side, product, modifiers))
                if !(has_own_constant(product) && has_own_constant(&sum)) =>
            {
                let mut args = [product.args()[0], product.args()[1], sum.args()[1 - side]]
                    .map(|arg| copies[arg.index()]);
                for &modifier in modifiers.iter().rev() {
                    for factor in &mut args[..if modifier == Op::Fabs { 2 } else { 1 }] {
                        *factor = builder.push(Operation::new(modifier, &[*factor]));
                    }
                }
                builder.push(Operation::new(Op::Ffma, &args))
            }
            _ => builder.push(sum.map_args(|arg| copies[arg.index()])),
        }
    });
    fused.expect("fusing makes no value need a new input")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::cost_model;

    #[test]
    fn the_estimate_is_additive_only_if_its_model_is() {
        for (name, is_additive) in [("cycles", true), ("latency", false), ("registers", false)] {
            let model = cost_model(name).unwrap();
            assert_eq!(Driver::new(&Machine::default(), &*model).is_additive(), is_additive);
        }
    }
}
