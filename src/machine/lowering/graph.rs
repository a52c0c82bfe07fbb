//! A graph of machine instructions in which all are legal, common subexpressions are shared and
//! source modifiers are folded.
//!
//! A negation, an extract or a `not` is first built as an instruction of its own. Each user then
//! looks through it and reads the original if the machine allows, so it survives only where some
//! user could not.

use std::ops::Index;

use half::f16;
use index_vec::{IndexVec, index_vec};

use super::instruction::{Id, Instruction, Layout, Place, Predicate, Source};
use crate::hash::Map;
use crate::machine::description::{Ability, Condition, Machine, Modifiers, Opcode, Ty};

/// The result of lowering an operation: a value that instructions can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lowered {
    Computed(Id),
    Constant { bits: u64, bytes: u8 },
}

/// Instructions, each after those that it reads.
pub(crate) struct Graph<'m> {
    pub machine: &'m Machine,
    pub instructions: IndexVec<Id, Instruction>,
    known: Map<Instruction, Id>,
}

impl Index<Id> for Graph<'_> {
    type Output = Instruction;

    fn index(&self, id: Id) -> &Instruction {
        &self.instructions[id]
    }
}

impl<'m> Graph<'m> {
    pub fn new(machine: &'m Machine, capacity: usize) -> Self {
        let known = Map::with_capacity_and_hasher(capacity, Default::default());
        Self { machine, instructions: IndexVec::with_capacity(capacity), known }
    }

    /// Appends an instruction that nothing else will share.
    pub fn push(&mut self, instruction: Instruction) -> Id {
        self.instructions.push(instruction)
    }

    /// Appends an instruction, unless an equal one is there.
    pub(super) fn share(&mut self, instruction: Instruction) -> Id {
        let entry = self.known.entry(instruction);
        *entry.or_insert_with_key(|instruction| self.instructions.push(instruction.clone()))
    }

    /// For each instruction, how many live instructions read its result or its flag. An output
    /// counts as a use of itself.
    pub fn uses(&self) -> IndexVec<Id, u32> {
        let mut uses = index_vec![0; self.instructions.len()];
        for (id, instruction) in self.instructions.iter_enumerated().rev() {
            uses[id] += u32::from(instruction.opcode == Opcode::Output);
            if uses[id] > 0 {
                instruction.needs().for_each(|needed| uses[needed] += 1);
            }
        }
        uses
    }

    /// A value that comes from outside.
    pub fn input(&mut self, ty: Ty, uniform: bool) -> Id {
        self.push(Instruction { uniform, ..Instruction::new(Opcode::Input, ty, []) })
    }

    /// Marks a value as an output, which keeps it live.
    pub fn output(&mut self, term: Lowered) -> Id {
        let raw = Ty::raw(self.width(term));
        self.push(Instruction::new(Opcode::Output, raw, [self.read(term, raw, 0)]))
    }

    pub fn width(&self, term: Lowered) -> u8 {
        match term {
            Lowered::Computed(id) => self[id].layout.width,
            Lowered::Constant { bytes, .. } => bytes,
        }
    }

    /// The field of `term` that starts `offset` bytes in, read as `ty`.
    pub fn read(&self, term: Lowered, ty: Ty, offset: u8) -> Source {
        let place = match term {
            Lowered::Constant { bits, .. } => Place::Pooled(bits >> (8 * offset) & ty.mask()),
            Lowered::Computed(value) => {
                let stride = if self[value].uniform { 0 } else { self[value].layout.stride };
                Place::Register { value, offset, stride }
            }
        };
        Source::new(place, ty)
    }

    /// What `source` reads, as a value of its own.
    pub(super) fn modified(&mut self, source: Source, modifiers: Modifiers) -> Option<Lowered> {
        let ty = source.ty;
        if let Place::Pooled(bits) = source.place {
            return Some(Lowered::Constant { bits: modifiers.apply(bits, ty), bytes: ty.bytes() });
        }
        self.compute(if modifiers.invert {
            Instruction::new(Opcode::Not, ty, [source])
        } else {
            Instruction::new(Opcode::Mov, ty, [Source { modifiers, ..source }])
        })
    }

    /// The value of `instruction`, which is added only if no value is known to equal it.
    pub(super) fn compute(&mut self, instruction: Instruction) -> Option<Lowered> {
        if let Some(original) = self.copied(&instruction) {
            return Some(original);
        }
        let instruction = self.legalize(instruction)?;
        // Two modifiers may have cancelled.
        Some(
            self.copied(&instruction).unwrap_or_else(|| Lowered::Computed(self.share(instruction))),
        )
    }

    /// The value that `instruction` only copies, all of it.
    fn copied(&self, instruction: &Instruction) -> Option<Lowered> {
        let bytes = instruction.ty.bytes();
        match instruction.sources[0].place {
            _ if instruction.opcode != Opcode::Mov || !instruction.copies_bits() => None,
            Place::Register { value, .. } => {
                (self[value].layout.width == bytes).then_some(Lowered::Computed(value))
            }
            Place::Immediate(bits) | Place::Pooled(bits) => Some(Lowered::Constant { bits, bytes }),
        }
    }

    /// Makes `instruction` legal and lets it absorb what it can, if the machine has it at all.
    pub fn legalize(&mut self, mut instruction: Instruction) -> Option<Instruction> {
        for slot in 0..instruction.sources.len() {
            if !self.machine.allows_region(&instruction, slot) {
                let stride = self.machine.readable_stride(&instruction, slot);
                instruction.sources[slot] = self.realigned(instruction.sources[slot], stride)?;
                // An instruction that cannot read a scalar runs in every lane.
                instruction.uniform = false;
            }
        }
        self.folded(instruction)
    }

    /// `instruction` with all that it can absorb, if it is legal.
    pub fn folded(&self, mut instruction: Instruction) -> Option<Instruction> {
        if !self.machine.allows(&instruction) {
            return None;
        }
        while let Some(folded) = self.fold_once(&instruction) {
            instruction = folded;
        }
        Some(instruction)
    }

    /// A copy of `source` with `stride` bytes between its lanes.
    fn realigned(&mut self, source: Source, stride: u8) -> Option<Source> {
        let raw = Ty::raw(source.ty.bytes());
        let mut copy = Instruction::new(Opcode::Mov, raw, [Source::new(source.place, raw)]);
        copy.uniform = false;
        copy.layout = Layout { width: raw.bytes(), stride, offset: 0, fixed: true };
        let copy = self.legalize(copy)?;
        let copy = Lowered::Computed(self.share(copy));
        Some(Source { modifiers: source.modifiers, ..self.read(copy, source.ty, 0) })
    }

    fn fold_once(&self, instruction: &Instruction) -> Option<Instruction> {
        let slots = 0..instruction.sources.len();
        // The last constant goes first: it is already where an immediate belongs.
        let constants = slots.clone().rev().filter_map(|slot| with_immediate(instruction, slot));
        let moves = slots.filter_map(|slot| self.with_move_bypassed(instruction, slot));
        constants.chain(moves).find_map(|mut candidate| {
            candidate.lay_out();
            if self.machine.allows(&candidate) {
                return Some(candidate);
            }
            candidate.commuted().find(|other| self.machine.allows(other))
        })
    }

    /// `user`, reading past the `mov` or `not` that computes its source `slot`.
    fn with_move_bypassed(&self, user: &Instruction, slot: usize) -> Option<Instruction> {
        let outer = user.sources[slot];
        let Place::Register { value, offset, .. } = outer.place else { return None };
        let copy = &self[value];
        if !matches!(copy.opcode, Opcode::Mov | Opcode::Not)
            || copy.saturate
            || copy.layout.width != copy.ty.bytes()
        {
            return None;
        }
        let mut inner = copy.sources[0];
        inner.modifiers.invert ^= copy.opcode == Opcode::Not;
        let Place::Register { value, offset: start, stride } = inner.place else { return None };
        let converts = inner.ty != copy.ty && (inner.ty.is_float() || copy.ty.is_float());
        let whole = outer.ty.bytes() == copy.ty.bytes();

        if converts {
            return None;
        }
        let mut user = user.clone();
        if inner.is_plain() && offset + outer.ty.bytes() <= inner.ty.bytes() {
            user.sources[slot].place = Place::Register { value, offset: start + offset, stride };
        } else if whole && inner.ty.bytes() == copy.ty.bytes() {
            if user.copies_bits() && inner.modifiers.is_arithmetic() {
                user = user.retyped(inner.ty);
            } else if outer.ty.is_float() != inner.ty.is_float() {
                return None;
            }
            user.sources[slot].place = inner.place;
            user.sources[slot].modifiers = outer.modifiers.after(inner.modifiers)?;
        } else if whole && inner.is_plain() && self.extends(&user, &outer, inner.ty) {
            user.sources[slot] = inner;
        } else {
            return None;
        }
        Some(user)
    }

    /// Whether `user` gives the same result if `source` is the `narrow` value it was extended from.
    fn extends(&self, user: &Instruction, source: &Source, narrow: Ty) -> bool {
        let spec = self.machine.target().spec(user.opcode);
        let same_value = narrow.class() == source.ty.class()
            || !narrow.is_signed() && user.opcode != Opcode::Asr;
        spec.is_some_and(|spec| spec.can(Ability::Extend))
            && (user.opcode == Opcode::Mov || !self.machine.is_driver())
            && source.is_plain()
            && !source.ty.is_float()
            && source.ty.bytes() < 8
            && (same_value || user.wraps() && user.ty.bytes() <= source.ty.bytes())
    }

    /// The flag that holds the boolean `value` for a user that is `uniform` or not.
    pub(super) fn predicate(&mut self, mut value: Id, uniform: bool) -> Option<Predicate> {
        let mut inverted = false;
        // Negating a boolean and changing its size both leave a boolean.
        while let Instruction { opcode: opcode @ (Opcode::Not | Opcode::Mov), ty, sources, .. } =
            &self[value]
            && let Some(source) = sources[0].value()
            && sources[0].is_plain()
            && (*opcode == Opcode::Not && *ty == sources[0].ty
                || self[source].opcode == Opcode::Cmp)
        {
            inverted ^= *opcode == Opcode::Not;
            value = source;
        }
        let mut test = self[value].clone();
        if test.opcode != Opcode::Cmp {
            let zero = Source::new(Place::Immediate(0), Ty::D);
            let boolean = self.read(Lowered::Computed(value), Ty::D, 0);
            test = Instruction::new(Opcode::Cmp, Ty::D, [boolean, zero]);
            test.condition = Some(Condition::Ne);
            test = self.legalize(test)?;
        }
        // A comparison in one lane sets the flag of that lane alone.
        test.uniform = uniform;
        Some(Predicate { test: self.share(test), inverted })
    }
}

/// `instruction` with the constant in `slot` moved into it, shortened if it has three sources.
fn with_immediate(instruction: &Instruction, slot: usize) -> Option<Instruction> {
    let Source { place: Place::Pooled(bits), ty, .. } = instruction.sources[slot] else {
        return None;
    };
    let (bits, ty) = match ty {
        Ty::F if instruction.sources.len() == 3 => {
            let half = f16::from_f32(f32::from_bits(bits as u32));
            let exact = u64::from(half.to_f32().to_bits()) == bits;
            let fits = exact && (half.is_normal() || half == f16::ZERO);
            fits.then_some((half.to_bits().into(), Ty::Hf))?
        }
        Ty::D | Ty::Ud if instruction.sources.len() == 3 => {
            let number = if instruction.wraps() { Ty::D } else { ty }.integer(bits);
            let holds = |short: &Ty| short.integer(bits & 0xffff) == number;
            let order = if ty == Ty::D { [Ty::W, Ty::Uw] } else { [Ty::Uw, Ty::W] };
            (bits & 0xffff, order.into_iter().find(holds)?)
        }
        _ => (bits, ty),
    };
    let mut instruction = instruction.clone();
    instruction.sources[slot] = Source::new(Place::Immediate(bits), ty);
    Some(instruction)
}
