//! The figures of emitted code, and the cost models that turn them into one number.

mod model;
mod weighted;

use serde::{Deserialize, Serialize};

pub use model::{CostModel, Step};
pub(crate) use model::{Cycles, PerLane, score};
pub use weighted::{WeightedModel, cost_model};

/// What a program costs on a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// Machine instructions, with constant loads and without `sync` and `nop`.
    pub instructions: u64,
    /// The sum of the cycles for which they keep their units busy.
    pub cycles: u64,
    /// The cycles that one thread takes, in order, by Mesa's model.
    pub latency: u64,
    /// The most registers that are live at once.
    pub registers: u64,
    /// How often a value was spilled from its registers.
    pub spills: u64,
}
