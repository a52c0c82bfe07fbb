//! The judge decides which of the search's candidates are used.
//!
//! For text and NIR, our own back end has the last word. A SPIR-V module will be compiled by a
//! driver. So it is judged by [real drivers](Driver) if the caller names any, and else by an
//! [estimate of Mesa](MesaEstimate), first region by region and then as a whole.

mod chained_tests;
mod driver;
mod estimate;
mod expected;
mod mesa_rewrites;

use std::fmt;

use crate::cost::{self, Cost, CostModel};
use crate::ir::Program;
use crate::machine::{Machine, Unsupported};
pub(crate) use chained_tests::{is_connective, is_own_test};
pub(crate) use driver::compile;
pub use driver::{
    CommandDriver, Comparison, Driver, DriverError, DriverFailure, Executable, Figures,
};
pub(crate) use estimate::{Emphasis, MesaEstimate};
pub use expected::Expected;
pub(crate) use expected::ModuleEstimate;

/// A module may grow by this many percent for each percent that it gains.
const GROWTH_PER_GAIN: f64 = 50.0;
/// In the merit of a candidate, a loss counts this many times as much as a gain.
const WEIGHT_OF_A_LOSS: f64 = 4.0;

/// A program, and what the back end makes of it.
#[derive(Clone)]
pub(crate) struct Scored {
    pub program: Program,
    pub cost: Cost,
    /// By the cost model.
    pub score: u64,
}

impl Scored {
    pub fn new(
        program: Program,
        machine: &Machine,
        model: &dyn CostModel,
    ) -> Result<Scored, Unsupported> {
        let cost = machine.compile(&program)?.cost();
        let emit = |part: &Program| Some(machine.compile(part).ok()?.cost());
        Ok(Scored { score: cost::score(model, &program, &cost, emit), program, cost })
    }

    /// Lower is better. Ties go to fewer cycles, then to lower latency, then to fewer operations.
    pub fn rank(&self) -> (u64, u64, u64, usize) {
        (self.score, self.cost.cycles, self.cost.latency, self.program.opcodes().count())
    }
}

/// Why a candidate is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Dearer,
    NoGainInDriver,
    NoGainInModule,
    Pressure,
    Growth,
    Drivers,
    /// The writer says so, not the judge.
    Unwritable,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Refusal::Dearer => "it costs more than the input",
            Refusal::NoGainInDriver => "a driver is expected to do as well with the input",
            Refusal::NoGainInModule => "the module as a whole is not expected to gain",
            Refusal::Pressure => "the module could then run short of registers",
            Refusal::Growth => "the module would grow by too much for what it gains",
            Refusal::Drivers => "the drivers do no better with it",
            Refusal::Unwritable => "it cannot be written in this module",
        })
    }
}

/// Judges the candidate of one region. A module's is judged with an `estimate`.
pub(crate) fn region_refusal(
    input: &Scored,
    candidate: &Scored,
    estimate: Option<&MesaEstimate>,
) -> Option<Refusal> {
    // For a module, the estimate breaks ties.
    if estimate.map_or(candidate.rank() > input.rank(), |_| candidate.score > input.score) {
        return Some(Refusal::Dearer);
    }
    let gains = estimate.is_none_or(|own| own.is_better(&candidate.program, &input.program));
    (!gains).then_some(Refusal::NoGainInDriver)
}

/// How good the drivers find a candidate, given its size and that of the input. Above 0 it is worth
/// writing, if it is also [safe](Comparison::is_safe). Below 0 it still tells which is the nearer miss.
pub(crate) fn merit(comparisons: &[Comparison], words: [usize; 2]) -> f64 {
    let weighted = |gain: f64| if gain < 0.0 { WEIGHT_OF_A_LOSS * gain } else { gain };
    let merit = |Comparison { before, after, .. }: &Comparison| {
        let instructions = gain(before.instructions as f64, after.instructions as f64);
        let cycles = gain(before.cycles_per_lane, after.cycles_per_lane);
        let is_out = after.loops != before.loops
            || after.spills > before.spills
            || after.waves < before.waves;
        if is_out { f64::MIN_EXP.into() } else { (weighted(instructions) + weighted(cycles)) / 2.0 }
    };
    comparisons.iter().map(merit).sum::<f64>() / comparisons.len() as f64 - price_of_growth(words)
}

/// The fraction that is saved.
fn gain(before: f64, after: f64) -> f64 {
    (before - after) / before.max(f64::EPSILON)
}

fn price_of_growth([before, after]: [usize; 2]) -> f64 {
    (-gain(before as f64, after as f64)).max(0.0) / GROWTH_PER_GAIN
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::Cycles;

    const SUM: &str = "(fadd (fadd (fmul a b) (fmul a c)) (fmul a d))";
    const FACTORED: &str = "(fmul a (fadd (fadd b c) d))";

    fn verdict(pair: [&str; 2], is_module: bool) -> Option<Refusal> {
        let machine = Machine::default();
        let [input, candidate] =
            pair.map(|text| Scored::new(text.parse().unwrap(), &machine, &Cycles).unwrap());
        let estimate = MesaEstimate::new(&machine, std::sync::Arc::new(Cycles));
        region_refusal(&input, &candidate, is_module.then_some(&estimate))
    }

    #[test]
    fn a_dearer_candidate_is_refused() {
        assert_eq!(verdict([SUM, FACTORED], false), None);
        assert_eq!(verdict([FACTORED, SUM], false), Some(Refusal::Dearer));
    }

    #[test]
    fn a_module_gets_no_credit_for_what_the_driver_would_do() {
        let fused = ["(fadd (fmul a b) c)", "(ffma a b c)"];
        assert_eq!(verdict(fused, false), None);
        assert_eq!(verdict(fused, true), Some(Refusal::NoGainInDriver));
    }
}
