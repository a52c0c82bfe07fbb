//! The passes of the emitter, in order.

use super::select::select;
use super::unsupported::Unsupported;
use super::{allocate, latency, print, schedule, scoreboard, syntax};
use crate::cost::Cost;
use crate::ir::Program;
use crate::machine::description::Machine;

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

impl Machine {
    pub(crate) fn compile(&self, program: &Program) -> Result<Compiled, Unsupported> {
        let code = select(program, self)?;
        let dependences = schedule::Dependences::new(&code);
        let attempt = |limit| allocate::allocate(&code, &dependences.schedule(limit));
        let mut best = attempt(PRESSURE_LIMITS[0]);
        for &limit in &PRESSURE_LIMITS[1..] {
            if best.spills > 0 {
                best = std::cmp::min_by_key(best, attempt(limit), |allocation| allocation.spills);
            }
        }
        let allocate::Allocation { lines, registers, spills } = best;
        let lines = scoreboard::annotate(lines, self.target());
        let (instructions, cycles) = code.weight();
        let latency = latency::latency(&lines, self.target());
        let cost = Cost { instructions, cycles, latency, registers, spills };
        Ok(Compiled { machine: self.clone(), lines, cost })
    }

    /// The `cycles` that [`Machine::compile`] would report. Only selection creates instructions,
    /// so the later passes are skipped.
    pub(crate) fn cycles(&self, program: &Program) -> Result<u64, Unsupported> {
        Ok(select(program, self)?.weight().1)
    }
}
