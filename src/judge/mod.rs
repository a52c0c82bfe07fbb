//! The judge decides which of the search's candidates are used.
//!
//! For text and NIR, our own back end has the last word. A SPIR-V module will be compiled by a
//! driver, so its candidates must also beat what an [estimate of Mesa](MesaEstimate) makes of the
//! input.

mod estimate;
mod mesa_rewrites;

use std::fmt;

use rayon::prelude::*;

use crate::cost::{Cost, CostModel};
use crate::ir::Program;
use crate::machine::{Machine, Unsupported};
pub(crate) use estimate::MesaEstimate;

/// An entry point is rewritten only if that saves one instruction in so many. Below that, the gain
/// is less than what a new shape can cost in the driver's unrolling and register allocation.
const WORTH_REWRITING: u64 = 50;
/// With this many regions, one loop that the driver now unrolls can cost more than all the
/// arithmetic, so the bar is higher.
const MANY_REGIONS: usize = 100;
const WORTH_REWRITING_MANY: u64 = 10;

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
        Ok(Scored { score: model.score(&program, &cost), program, cost })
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
    TooLittle,
    /// The writer says so, not the judge.
    Unwritable,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Refusal::Dearer => "it costs more than the input",
            Refusal::NoGainInDriver => "a driver is expected to do as well with the input",
            Refusal::TooLittle => "the whole entry point would gain too little to be rewritten",
            Refusal::Unwritable => "it cannot be written in this module",
        })
    }
}

/// Judges the regions of one entry point, each given as its input and its candidate, if it has one.
/// `is_rewritten` says that the entry point will be written anew whatever the verdicts are.
pub(crate) fn refusals(
    regions: &[(&Scored, Option<&Scored>)],
    estimate: Option<&MesaEstimate>,
    is_rewritten: bool,
) -> Vec<Option<Refusal>> {
    let saving = |&(input, candidate): &(&Scored, Option<&Scored>)| match (candidate, estimate) {
        (Some(candidate), _) if candidate.rank() > input.rank() => Err(Refusal::Dearer),
        (Some(candidate), Some(estimate)) => {
            estimate.saving(&candidate.program, &input.program).ok_or(Refusal::NoGainInDriver)
        }
        _ => Ok(0),
    };
    let savings: Vec<Result<u64, Refusal>> = regions.par_iter().map(saving).collect();
    let sizes = regions.iter().map(|(input, _)| input.cost.instructions);
    let busy = sizes.clone().filter(|&size| size > 0).count();
    let bar = if busy < MANY_REGIONS { WORTH_REWRITING } else { WORTH_REWRITING_MANY };
    let is_worthwhile = estimate.is_none()
        || is_rewritten
        || savings.iter().flatten().sum::<u64>() >= sizes.sum::<u64>().div_ceil(bar);
    let too_little = (!is_worthwhile).then_some(Refusal::TooLittle);
    savings.into_iter().map(|saving| saving.err().or(too_little)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::Cycles;

    const SUM: &str = "(fadd (fadd (fmul a b) (fmul a c)) (fmul a d))";
    const FACTORED: &str = "(fmul a (fadd (fadd b c) d))";
    const SINES: &str = "(fmul (fmul (fsin a) b) (fmul (fsin a) (frcp (fsin a))))";

    /// The verdict on one region, in an entry point that has `others` more regions.
    fn verdict(pair: [&str; 2], is_module: bool, others: usize) -> Option<Refusal> {
        let machine = Machine::default();
        let scored = |text: &str| Scored::new(text.parse().unwrap(), &machine, &Cycles).unwrap();
        let ([input, candidate], other) = (pair.map(scored), scored(SUM));
        let mut regions = vec![(&input, Some(&candidate))];
        regions.resize(1 + others, (&other, None));
        let estimate = MesaEstimate::new(&machine, &Cycles);
        refusals(&regions, is_module.then_some(&estimate), false)[0]
    }

    #[test]
    fn a_dearer_candidate_is_refused() {
        assert_eq!(verdict([SUM, FACTORED], false, 0), None);
        assert_eq!(verdict([FACTORED, SUM], false, 0), Some(Refusal::Dearer));
    }

    #[test]
    fn a_module_gets_no_credit_for_what_the_driver_would_do() {
        let fused = ["(fadd (fmul a b) c)", "(ffma a b c)"];
        assert_eq!(verdict(fused, false, 0), None);
        assert_eq!(verdict(fused, true, 0), Some(Refusal::NoGainInDriver));
    }

    #[test]
    fn a_large_entry_point_is_not_rewritten_for_a_small_gain() {
        let pair = [SINES, "(fmul (fsin a) b)"];
        assert_eq!(verdict(pair, true, 0), None);
        assert_eq!(verdict(pair, true, 90), Some(Refusal::TooLittle));
    }
}
