//! The instructions of a whole program, which the passes of the emitter hand to each other.

use std::ops::Index;

use index_vec::IndexVec;

use crate::hash::Map;
use crate::ir::Value;
use crate::machine::lowering::{Graph, Id, Instruction};

/// What in the program an instruction comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// It computes this value, or a step towards it.
    Value(Value),
    Input(usize),
    Output(usize),
    Constant,
}

/// All the instructions of a program. Values have no registers yet, but flags are allocated.
pub(super) struct Code<'m> {
    pub graph: Graph<'m>,
    pub origins: IndexVec<Id, Origin>,
    /// The instructions that are needed, in an order in which they can run.
    pub order: Vec<Id>,
    /// The number of the flag that each setter writes.
    pub flags: Map<Id, u8>,
    /// For an input that depends on outputs, the pseudo-instructions of those outputs.
    pub depends: Map<Id, Vec<Id>>,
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
        let weights = self.order.iter().map(|&id| self.graph.machine.cost_of(&self[id]));
        weights.fold((0, 0), |sum, each| (sum.0 + u64::from(each.0), sum.1 + u64::from(each.1)))
    }

    /// The virtual register of each instruction. Tied instructions share one, which is named after
    /// the first of them.
    pub fn vregs(&self) -> IndexVec<Id, Id> {
        let mut vregs: IndexVec<Id, Id> = self.origins.indices().collect();
        for &id in &self.order {
            vregs[id] = self[id].tied.map_or(id, |base| vregs[base]);
        }
        vregs
    }

    /// How many registers a value takes.
    pub fn registers(&self, id: Id) -> u32 {
        let lanes = if self[id].uniform { 1 } else { self.graph.machine.simd().lanes() };
        (lanes * u32::from(self[id].layout.stride)).div_ceil(self.graph.machine.register_bytes())
    }
}
