//! Cost models: what an extractor minimizes, and how its results are ranked.

use std::fmt::Debug;
use std::sync::Arc;

use super::Cost;
use crate::ir::{Op, Program, Size};

/// One step of computing a program on the machine.
///
/// An operation that the machine does for free, such as a negation that becomes a source
/// modifier, is a step without cycles or instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// `None` for work that is not an operation of the program: loading a constant, setting a flag.
    pub op: Option<Op>,
    /// The size of the operands.
    pub size: Size,
    /// The cycles for which it keeps the machine busy.
    pub cycles: u32,
    /// The machine instructions that it takes.
    pub instructions: u32,
}

/// A measure of programs.
///
/// Extraction needs a sum, so it adds up [`price`](CostModel::price) over the steps of a
/// candidate, a shared step once. Each round's candidate then goes through the real back end, and
/// [`score`](CostModel::score), which need not be a sum, decides whether it is kept.
pub trait CostModel: Debug + Send + Sync {
    /// What tables call it.
    fn name(&self) -> &str;

    /// The price of one step.
    fn price(&self, step: &Step) -> u32;

    /// The cost of a whole program, given what the back end made of it. Lower is better.
    fn score(&self, program: &Program, emitted: &Cost) -> u64;

    /// Whether the score is approximately the sum of the prices. If it is not, local search goes on with
    /// the score itself, which is much slower.
    fn is_additive(&self) -> bool {
        true
    }

    /// How much of its price uniform work costs, in percent. Below 100, the search regroups
    /// toward work that is the same in all lanes.
    fn uniform_percent(&self) -> u32 {
        100
    }
}

/// A model's score, given the back end. Where uniform work is cheaper, it lies between the score of
/// the whole program and that of the part which differs from lane to lane.
pub(crate) fn score(
    model: &dyn CostModel,
    program: &Program,
    emitted: &Cost,
    emit: impl FnOnce(&Program) -> Option<Cost>,
) -> u64 {
    let percent = u64::from(model.uniform_percent().min(100));
    let part = (percent < 100).then(|| program.per_lane_part());
    let Some(per_lane) = part.and_then(|part| Some(model.score(&part, &emit(&part)?))) else {
        return model.score(program, emitted);
    };
    let whole = if percent == 0 { 0 } else { model.score(program, emitted) };
    whole.saturating_mul(percent).saturating_add(per_lane.saturating_mul(100 - percent)) / 100
}

/// A model in which uniform work is free, because the host does it.
#[derive(Debug)]
pub(crate) struct PerLane(pub Arc<dyn CostModel>);

impl CostModel for PerLane {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn price(&self, step: &Step) -> u32 {
        self.0.price(step)
    }

    fn score(&self, program: &Program, emitted: &Cost) -> u64 {
        self.0.score(program, emitted)
    }

    fn is_additive(&self) -> bool {
        self.0.is_additive()
    }

    fn uniform_percent(&self) -> u32 {
        0
    }
}

/// Busy cycles, the default: other threads hide latency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cycles;

impl CostModel for Cycles {
    fn name(&self) -> &str {
        "cycles"
    }

    fn price(&self, step: &Step) -> u32 {
        step.cycles
    }

    fn score(&self, _: &Program, emitted: &Cost) -> u64 {
        emitted.cycles
    }
}
