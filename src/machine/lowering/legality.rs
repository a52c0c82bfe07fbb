//! Whether a machine can run an instruction, and what that costs.

use super::instruction::{Instruction, Place, Source};
use crate::machine::description::{
    Ability, Machine, Opcode, Spec, Target, Timing, TimingClass, Ty,
};

impl Target {
    /// The row of the cycle model for `opcode` on `sources`, and the bytes that each lane computes in.
    pub(crate) fn timing(
        &self,
        opcode: Opcode,
        destination: Ty,
        sources: impl Iterator<Item = Ty> + Clone,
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
        (self.timing_of(class), bytes.into())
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
                    && self.allows_region(instruction, slot)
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

    /// Whether `instruction` can read source `slot` with the stride and offset that it has.
    pub(super) fn allows_region(&self, instruction: &Instruction, slot: usize) -> bool {
        let (hardware, source) = (self.target().hardware(), &instruction.sources[slot]);
        let (three_source, bytes) = (instruction.sources.len() == 3, source.ty.bytes());
        let Place::Register { offset, stride: stride @ 1.., .. } = source.place else {
            return self.allows_scalar(instruction, source.ty);
        };
        let like_result =
            stride == instruction.layout.stride && offset == instruction.layout.offset;
        let widest = if hardware.free_three_source { 4 * bytes } else { bytes };
        (like_result || !self.needs_alignment(instruction))
            && (!three_source || stride <= widest)
            && (!self.packs(instruction, source) || slot == 0 && (stride, offset) == (4, 0))
    }

    /// The stride of a copy of source `slot` that `instruction` is sure to be able to read.
    pub(super) fn readable_stride(&self, instruction: &Instruction, slot: usize) -> u8 {
        let packs = slot == 0 && self.packs(instruction, &instruction.sources[slot]);
        if packs { 4 } else { instruction.layout.stride }
    }

    fn allows_scalar(&self, instruction: &Instruction, ty: Ty) -> bool {
        let hardware = self.target().hardware();
        match ty.bytes() {
            1 if instruction.ty.is_float() => hardware.narrow_scalars,
            2 if instruction.opcode.is_math() => hardware.narrow_scalars,
            8 if instruction.sources.len() == 3 => hardware.wide_scalars,
            _ => true,
        }
    }

    /// Whether the sources of `instruction` must lie in their registers as its result does.
    fn needs_alignment(&self, instruction: &Instruction) -> bool {
        let hardware = self.target().hardware();
        let is_wide = || instruction.ty.bytes().max(instruction.execution_bytes()) == 8;
        instruction.opcode.is_math()
            || !hardware.unaligned_floats && instruction.ty.is_float()
            || !hardware.unaligned_wide && is_wide()
    }

    /// Whether `instruction` gathers the narrow lanes of `source`, on a target that restricts that.
    fn packs(&self, instruction: &Instruction, source: &Source) -> bool {
        let (to, from) = (instruction.layout.stride, source.stride());
        !self.target().hardware().free_packing && !instruction.ty.is_float() && to < 4 && from > to
    }

    /// The lanes that `instruction` covers in all, and in each of the pieces it is split into.
    pub(crate) fn lanes(&self, instruction: &Instruction) -> (u32, u32) {
        if instruction.uniform {
            return (1, 1);
        }
        let lanes = self.simd().lanes();
        let strides = instruction.sources.iter().map(Source::stride);
        let widest = strides.fold(instruction.layout.stride, u8::max);
        let in_two_registers = 2 * self.register_bytes() / u32::from(widest);
        let spec = self.target().spec(instruction.opcode);
        let limit = spec.and_then(|spec| spec.lane_limit(instruction.ty)).unwrap_or(lanes);
        (lanes, lanes.min(limit).min(in_two_registers))
    }

    /// For how long an instruction holds its unit. A part of a register takes as long as all of it.
    pub(super) fn busy_cycles(
        &self,
        opcode: Opcode,
        destination: Ty,
        sources: impl Iterator<Item = Ty> + Clone,
        lanes: u32,
    ) -> u32 {
        let (timing, bytes) = self.target().timing(opcode, destination, sources);
        timing.busy.for_bytes((lanes * bytes).next_multiple_of(self.register_bytes()))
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
        let busy = self.busy_cycles(opcode, ty, sources.iter().map(|s| s.ty), each);
        (lines, lines * busy)
    }
}
