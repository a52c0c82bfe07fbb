//! Instruction selection: lowers each operation, then runs the passes that look at several.

use std::ops::Index;

use smallvec::SmallVec;

use super::{Unsupported, constants, flags, fuse};
use crate::cost::target::{
    Graph, Id, Instruction, Lowering, Machine, Opcode, REGISTER_BYTES, Term, Ty, stored_bytes,
};
use crate::hash::Map;
use crate::ir::{Node, Op, Program, Size, Value};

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

pub(super) fn select<'m>(program: &Program, machine: &'m Machine) -> Result<Code<'m>, Unsupported> {
    let mut code = lower(program, machine)?;
    fuse::fuse(&mut code);
    flags::order_and_allot(&mut code);
    constants::load(&mut code);
    Ok(code)
}

fn lower<'m>(program: &Program, machine: &'m Machine) -> Result<Code<'m>, Unsupported> {
    let target = || machine.target().name().to_owned();
    let capacity = program.len() + program.outputs.len();
    let mut lowering = Lowering::new(machine, capacity);
    let (mut origins, mut follows) = (Vec::with_capacity(capacity), Map::default());
    let mut terms: Vec<Term> = Vec::with_capacity(program.len());
    let narrow = narrow_factors(program);

    let mut outputs: Vec<usize> = (0..program.outputs.len()).collect();
    outputs.sort_by_key(|&output| program.outputs[output].value);
    let mut outputs = outputs.into_iter().peekable();
    let mut exits = vec![Id(0); program.outputs.len()];

    for (value, node) in program.nodes() {
        let size = program.size(value);
        if size == Size::B64 && !machine.target().hardware().wide_types {
            return Err(Unsupported::Size { target: target(), size });
        }
        let raw = Ty::raw(stored_bytes(size));
        let term = match node {
            Node::Const(bits) => Term::constant(*bits, size),
            Node::Input(index) => {
                let input = &program.inputs[*index];
                let id = lowering.graph.arrive(raw, input.uniform);
                origins.push(Origin::Input(*index));
                if !input.depends.is_empty() {
                    follows.insert(id, input.depends.iter().map(|&output| exits[output]).collect());
                }
                Term::Computed(id)
            }
            Node::Op(operation) => {
                let (op, size) = (operation.op, program.shared_size(operation));
                let operands: SmallVec<[Term; 4]> =
                    operation.args().iter().map(|arg| terms[arg.index()]).collect();
                let term = lowering.lower(op, size, &operands);
                origins.resize(lowering.graph.instructions.len(), Origin::Value(value));
                term.ok_or_else(|| match lowering.met_a_limit {
                    true => Unsupported::Recipes { target: target(), op, size },
                    false => Unsupported::Operation { target: target(), op, size },
                })?
            }
        };
        if let (Term::Computed(id), Some(types)) = (term, narrow.get(&value)) {
            lowering.narrow.extend(types.iter().map(|&ty| (id, ty)));
        }
        while let Some(output) = outputs.next_if(|&output| program.outputs[output].value == value) {
            let source = lowering.graph.read(term, raw, 0);
            exits[output] = lowering.graph.push(Instruction::new(Opcode::Leave, raw, [source]));
            origins.push(Origin::Output(output));
        }
        terms.push(term);
    }
    Ok(Code { graph: lowering.graph, origins, order: Vec::new(), flags: Map::default(), follows })
}

/// The 16-bit types that are known to hold each factor of a 32-bit product.
fn narrow_factors(program: &Program) -> Map<Value, SmallVec<[Ty; 2]>> {
    let products = program
        .operations()
        .filter(|&(value, operation)| operation.op == Op::Imul && program.size(value) == Size::B32);
    let mut factors = products.flat_map(|(_, operation)| operation.args()).peekable();
    if factors.peek().is_none() {
        return Map::default();
    }
    let facts = crate::analysis::facts(program);
    let types = |factor: &Value| {
        let facts = &facts[factor.index()];
        let unsigned = u16::try_from(facts.umax).is_ok();
        let signed = i16::try_from(facts.smin).is_ok() && i16::try_from(facts.smax).is_ok();
        (*factor, unsigned.then_some(Ty::Uw).into_iter().chain(signed.then_some(Ty::W)).collect())
    };
    factors.map(types).collect()
}
