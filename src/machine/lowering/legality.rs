//! Whether a machine can run an instruction, and what that costs.

use super::instruction::{Instruction, Place, Source};
use crate::machine::description::{
    Ability, Machine, Opcode, REGISTER_BYTES, Spec, Target, Timing, TimingClass, Ty,
};

impl Target {
    /// The row of the cycle model for `opcode` on `sources`, and for how long it holds its unit.
    pub(crate) fn timing(
        &self,
        opcode: Opcode,
        destination: Ty,
        sources: impl Iterator<Item = Ty> + Clone,
        lanes: u32,
    ) -> (&Timing, u32) {
        let bytes = Ty::execution_bytes(destination, sources.clone());
        let full_multiply = opcode == Opcode::Mul
            && sources.into_iter().all(|ty| matches!(ty, Ty::D | Ty::Ud))
            && self.hardware().full_multiply;
        let class = match self.spec(opcode) {
            _ if bytes == 8 || full_multiply => TimingClass::Wide,
            Some(spec) => spec.timing,
            None => TimingClass::Simple,
        };
        let timing = self.timing_of(class);
        (timing, timing.busy.at((lanes * u32::from(bytes)).div_ceil(REGISTER_BYTES)))
    }
}

impl Machine {
    /// Whether `instruction` can be emitted as it stands.
    pub(crate) fn allows(&self, instruction: &Instruction) -> bool {
        let Some(spec) = self.target().spec(instruction.opcode) else { return false };
        let is_immediate = |source: &&Source| matches!(source.place, Place::Immediate(_));
        let immediates = instruction.sources.iter().filter(is_immediate).count();
        self.allows_result(spec, instruction)
            && immediates <= self.target().hardware().immediates
            && instruction.sources.iter().enumerate().all(|(slot, source)| {
                self.allows_type(spec, instruction, slot)
                    && self.allows_modifiers(spec, instruction, source)
                    && self.allows_region(instruction, source)
            })
    }

    fn allows_result(&self, spec: &Spec, instruction: &Instruction) -> bool {
        let Instruction { opcode, ty, layout, .. } = *instruction;
        let execution = instruction.execution_bytes();
        let aligned = ty.bytes() >= execution
            || instruction.copies_bytes()
            || layout.stride == execution
                && (layout.offset == 0 || ty == Ty::Hf && instruction.sources[0].ty == Ty::F);
        let integer_product = instruction.multiplies_integers();
        let flags = opcode == Opcode::Cmp || spec.can(Ability::Flag) && !integer_product;
        spec.types.contains(&ty)
            && aligned
            && (!instruction.saturate || spec.can(Ability::Saturate) && !integer_product)
            && (!instruction.sets_flag() || flags)
            && (opcode != Opcode::Cmp || ty.bytes() == execution)
    }

    fn allows_type(&self, spec: &Spec, instruction: &Instruction, slot: usize) -> bool {
        let hardware = self.target().hardware();
        let Source { place, ty, .. } = instruction.sources[slot];
        if matches!(place, Place::Immediate(_))
            && !spec.takes_immediate(instruction.opcode, instruction.ty, slot, ty)
        {
            return false;
        }
        let three_source = instruction.sources.len() == 3;
        if ty.bytes() == 1 && (three_source || slot > 0 && !hardware.late_bytes) {
            return false;
        }
        let too_far =
            |wide: Ty, narrow: Ty| wide.bytes() == 8 && (narrow.bytes() == 1 || narrow == Ty::Hf);
        if too_far(ty, instruction.ty) || too_far(instruction.ty, ty) {
            return false;
        }
        let last_factor =
            instruction.multiplies_integers() && slot + 1 == instruction.sources.len();
        !last_factor
            || ty.bytes() <= 2
            || hardware.full_multiply && ty.bytes() == 4 && instruction.sources[0].ty.bytes() == 4
    }

    fn allows_modifiers(&self, spec: &Spec, instruction: &Instruction, source: &Source) -> bool {
        let (modifiers, ty) = (source.modifiers, source.ty);
        let extended = ty.bytes() < instruction.ty.bytes();
        if modifiers.invert && (extended || !spec.can(Ability::Invert)) {
            return false;
        }
        if !modifiers.is_arithmetic() {
            return true;
        }
        // Only a `d` is known to wrap when it is negated; other integers may keep an extra bit.
        let wraps = ty == Ty::D && instruction.ty.bytes() <= 4 || instruction.wraps() && !extended;
        let barred = instruction.multiplies_integers()
            && !self.target().hardware().multiply_modifiers
            && instruction.execution_bytes() == 4;
        spec.can(Ability::Negate)
            && (ty.is_float() || wraps && !barred && (ty.is_signed() || !modifiers.abs))
    }

    /// Whether `instruction` can read a source with this stride and offset. It can always read
    /// one with those of its own result.
    pub(super) fn allows_region(&self, instruction: &Instruction, source: &Source) -> bool {
        let hardware = self.target().hardware();
        let (three_source, bytes) = (instruction.sources.len() == 3, source.ty.bytes());
        let Place::Register { offset, stride: stride @ 1.., .. } = source.place else {
            return !(three_source && bytes == 8);
        };
        let like_result =
            stride == instruction.layout.stride && offset == instruction.layout.offset;
        let widest = if hardware.free_three_source { 4 * bytes } else { bytes };
        (like_result || hardware.unaligned_floats || !instruction.ty.is_float())
            && (like_result || !instruction.opcode.is_math())
            && (!three_source || stride <= widest)
    }

    /// The lanes that `instruction` covers in all, and in each of the pieces it is split into.
    pub(crate) fn lanes(&self, instruction: &Instruction) -> (u32, u32) {
        if instruction.uniform {
            return (1, 1);
        }
        let lanes = self.simd().lanes();
        let strides = instruction.sources.iter().map(Source::stride);
        let widest = strides.fold(instruction.layout.stride, u8::max);
        let spec = self.target().spec(instruction.opcode);
        let narrow = spec.is_some_and(|spec| spec.simd8.contains(&instruction.ty));
        let split = narrow || lanes * u32::from(widest) > 2 * REGISTER_BYTES;
        (lanes, if split { 8 } else { lanes })
    }

    /// The lines of assembly that `instruction` becomes, and the sum of their busy cycles.
    pub(crate) fn cost_of(&self, instruction: &Instruction) -> (u32, u32) {
        let Instruction { opcode, ty, ref sources, .. } = *instruction;
        if opcode.is_pseudo() {
            return (0, 0);
        }
        let (lanes, each) = self.lanes(instruction);
        // `mach` finishes a product that a `mul` has begun in the accumulator.
        let lines = lanes / each * if opcode == Opcode::Mach { 2 } else { 1 };
        let (_, busy) = self.target().timing(opcode, ty, sources.iter().map(|s| s.ty), each);
        (lines, lines * busy)
    }
}
