//! Writes an instruction whose values have registers as lines of assembly.

use super::code::{Code, Origin};
use super::syntax::{Annotation, Line, Marker, Operand, Region, Register, Statement};
use crate::machine::description::{Opcode, Ty};
use crate::machine::lowering::{Id, Place, Source};

pub(super) struct Emitter<'e> {
    pub code: &'e Code<'e>,
    /// The first register of a value. One that only sets a flag has none.
    pub register: &'e dyn Fn(Id) -> Option<u8>,
}

impl Emitter<'_> {
    pub fn arrival(&self, id: Id, input: usize) -> Line {
        let instruction = &self.code[id];
        let stride = if instruction.uniform { 0 } else { instruction.layout.stride };
        Line::Marker(Marker::In(input, self.region(id, 0, stride, instruction.ty, 0)))
    }

    pub fn emit(&self, id: Id, lines: &mut Vec<Line>) {
        let instruction = &self.code[id];
        if let Origin::Output(output) = self.code.origins[id] {
            let operand = self.operand(&instruction.sources[0], 0);
            let region = *operand.region().expect("an output is in a register");
            return lines.push(Line::Marker(Marker::Out(output, region)));
        }
        let (lanes, each) = self.code.graph.machine.lanes(instruction);
        for first_lane in (0..lanes).step_by(each as usize) {
            let statement = self.statement(id, first_lane, each);
            if statement.opcode == Opcode::Mach {
                lines.push(Line::Statement(low_product(&statement)));
            }
            lines.push(Line::Statement(statement));
        }
    }

    fn statement(&self, id: Id, first_lane: u32, lanes: u32) -> Statement {
        let (code, instruction) = (self.code, &self.code[id]);
        let layout = instruction.layout;
        let sources = instruction.sources.iter().map(|source| self.operand(source, first_lane));
        let flag = |setter: Id| code.flags.get(&setter).copied().unwrap_or(0);
        Statement {
            opcode: instruction.opcode,
            table: instruction.table,
            no_mask: instruction.uniform,
            lanes: lanes as u8,
            first_lane: first_lane as u8,
            predicate: instruction.predicate.map(|p| (flag(p.test), p.inverted)),
            condition: instruction.condition.map(|condition| (condition, flag(id))),
            saturate: instruction.saturate,
            destination: self.region(id, layout.offset, layout.stride, instruction.ty, first_lane),
            sources: sources.collect(),
            accumulator_option: instruction.opcode == Opcode::Mach
                && code.graph.machine.target().hardware().accumulator_option,
            annotation: Annotation::default(),
            purpose: match code.origins[id] {
                Origin::Value(value) => Some(value),
                _ => None,
            },
        }
    }

    fn operand(&self, source: &Source, first_lane: u32) -> Operand {
        match source.place {
            Place::Register { value, offset, stride } => {
                let region = self.region(value, offset, stride, source.ty, first_lane);
                Operand::Region(region, source.modifiers)
            }
            Place::Immediate(bits) => Operand::Immediate(bits, source.ty),
            Place::Pooled(_) => unreachable!("constants are loaded before registers are allocated"),
        }
    }

    fn region(&self, value: Id, offset: u8, stride: u8, ty: Ty, first_lane: u32) -> Region {
        let Some(first) = (self.register)(value) else {
            return Region::strided(Register::Null, 0, stride / ty.bytes(), ty);
        };
        let byte = u32::from(offset) + first_lane * u32::from(stride);
        let register_bytes = self.code.graph.machine.register_bytes();
        let register = Register::General(first + (byte / register_bytes) as u8);
        let start = (byte % register_bytes) as u8 / ty.bytes();
        Region::strided(register, start, stride / ty.bytes(), ty)
    }
}

/// The `mul` that leaves the product with the low word of the second factor for `mach` to finish.
fn low_product(mach: &Statement) -> Statement {
    let mut mul = Statement { opcode: Opcode::Mul, accumulator_option: false, ..mach.clone() };
    mul.destination = Region::strided(Register::Accumulator, 0, 1, mach.destination.ty);
    mul.sources[1] = match mach.sources[1] {
        Operand::Immediate(bits, _) => Operand::Immediate(bits & 0xffff, Ty::Uw),
        Operand::Region(Region { register, start, vertical, .. }, modifiers) => {
            Operand::Region(Region::strided(register, 2 * start, 2 * vertical, Ty::Uw), modifiers)
        }
    };
    mul
}
