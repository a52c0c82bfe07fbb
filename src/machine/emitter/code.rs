//! The instructions of a whole program, which the passes of the emitter hand to each other.

use std::ops::Index;

use crate::hash::Map;
use crate::ir::Value;
use crate::machine::description::{Opcode, REGISTER_BYTES};
use crate::machine::lowering::{Graph, Id, Instruction};

/// What an instruction is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// It computes this value, or a step towards it.
    Value(Value),
    Input(usize),
    Output(usize),
    Constant,
}

/// All the instructions of a program. Values have no registers yet, but flags are allotted.
pub(super) struct Code<'m> {
    pub graph: Graph<'m>,
    /// By instruction.
    pub origins: Vec<Origin>,
    /// The instructions that are needed, in an order in which they can run.
    pub order: Vec<Id>,
    /// The flag that each setter writes, from 0 to 3.
    pub flags: Map<Id, u8>,
    /// For an input that follows outputs, the marks at which those leave.
    pub follows: Map<Id, Vec<Id>>,
}

impl Index<Id> for Code<'_> {
    type Output = Instruction;

    fn index(&self, id: Id) -> &Instruction {
        &self.graph[id]
    }
}

impl Code<'_> {
    pub fn len(&self) -> usize {
        self.graph.instructions.len()
    }

    pub fn push(&mut self, instruction: Instruction, origin: Origin) -> Id {
        self.origins.push(origin);
        self.graph.push(instruction)
    }

    /// The number of instructions and their busy cycles.
    pub fn weight(&self) -> (u64, u64) {
        let weights = self.order.iter().map(|&id| self.graph.machine.weigh(&self[id]));
        weights.fold((0, 0), |sum, each| (sum.0 + u64::from(each.0), sum.1 + u64::from(each.1)))
    }

    /// For each instruction, how many needed ones read it or its flag. Only an output is needed
    /// for its own sake.
    pub fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.len()];
        for (index, instruction) in self.graph.instructions.iter().enumerate().rev() {
            uses[index] += u32::from(instruction.opcode == Opcode::Leave);
            if uses[index] > 0 {
                instruction.needs().for_each(|needed| uses[needed.index()] += 1);
            }
        }
        uses
    }

    /// For each instruction, the first of those that write into the same registers.
    pub fn homes(&self) -> Vec<Id> {
        let mut homes: Vec<Id> = (0..self.len() as u32).map(Id).collect();
        for &id in &self.order {
            homes[id.index()] = self[id].amends.map_or(id, |base| homes[base.index()]);
        }
        homes
    }

    /// How many registers a value takes.
    pub fn registers(&self, id: Id) -> u32 {
        let lanes = if self[id].uniform { 1 } else { self.graph.machine.simd().lanes() };
        (lanes * u32::from(self[id].layout.stride)).div_ceil(REGISTER_BYTES)
    }
}
