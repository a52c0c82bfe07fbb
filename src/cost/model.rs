//! Cost models: what an extractor minimizes, and how its results are ranked.

use std::fmt::Debug;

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
