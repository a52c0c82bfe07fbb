//! The Gen back end: from a program to assembly, and what that costs.
//!
//! [`compile`] lists the passes. Only selection creates instructions, so [`cycles`] can stop there.

mod allocate;
mod assembly;
mod constants;
mod emit;
mod flags;
mod fuse;
mod latency;
mod print;
mod schedule;
mod scoreboard;
mod select;
mod syntax;

pub use assembly::Assembly;

use crate::cost::Cost;
use crate::cost::target::{MAX_DEPTH, MAX_STEPS, Machine};
use crate::ir::{Op, Program, Size};

/// A program needs something that the target does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// The target has no type of this size.
    #[error("{target} has no {}-bit types", size.bits())]
    #[non_exhaustive]
    Size {
        /// The target's name.
        target: String,
        /// The size.
        size: Size,
    },
    /// The target's file has no usable recipe for an operation.
    #[error("{target} has no way to compute a {}-bit `{op}`", size.bits())]
    #[non_exhaustive]
    Operation {
        /// The target's name.
        target: String,
        /// The opcode.
        op: Op,
        /// The size of its operands.
        size: Size,
    },
    /// The target's recipes for an operation call each other in a loop, or are too long.
    #[error(
        "{target}'s recipes for a {}-bit `{op}` pass the limit of {MAX_DEPTH} nested calls or {MAX_STEPS} steps",
        size.bits()
    )]
    #[non_exhaustive]
    Recipes {
        /// The target's name.
        target: String,
        /// The opcode.
        op: Op,
        /// The size of its operands.
        size: Size,
    },
}

/// A program as Gen code.
pub(crate) struct Compiled {
    machine: Machine,
    lines: Vec<syntax::Line>,
    cost: Cost,
}

impl Compiled {
    pub(crate) fn cost(&self) -> Cost {
        self.cost
    }

    /// The code as `iga64` reads it. `program` is what was compiled, and supplies the names.
    pub(crate) fn assembly(&self, program: &Program) -> String {
        print::Listing { lines: &self.lines, program, machine: &self.machine }.to_string()
    }
}

/// The register counts above which the scheduler stops hiding latency. Each is tried until nothing
/// spills.
const PRESSURE_LIMITS: [u32; 3] = [96, 48, 0];

pub(crate) fn compile(program: &Program, machine: &Machine) -> Result<Compiled, Unsupported> {
    let code = select::select(program, machine)?;
    let dependences = schedule::Dependences::new(&code);
    let mut best: Option<allocate::Allocation> = None;
    for limit in PRESSURE_LIMITS {
        let allocation = allocate::allocate(&code, &dependences.schedule(limit));
        if best.as_ref().is_none_or(|best| allocation.spills < best.spills) {
            best = Some(allocation);
        }
        if best.as_ref().is_some_and(|best| best.spills == 0) {
            break;
        }
    }
    let allocate::Allocation { lines, registers, spills } = best.expect("there is a limit to try");
    let lines = scoreboard::annotate(lines, machine.target());
    let (instructions, cycles) = code.weight();
    let latency = latency::latency(&lines, machine.target());
    let cost = Cost { instructions, cycles, latency, registers, spills };
    Ok(Compiled { machine: machine.clone(), lines, cost })
}

/// The `cycles` that [`compile`] would report, for less work.
pub(crate) fn cycles(program: &Program, machine: &Machine) -> Result<u64, Unsupported> {
    Ok(select::select(program, machine)?.weight().1)
}
#[cfg(test)]
mod tests;
