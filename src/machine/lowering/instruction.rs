//! Machine instructions whose operands are values, not yet registers.

use smallvec::SmallVec;

use crate::machine::description::{Condition, Modifiers, Opcode, Ty};

index_vec::define_index_type! {
    /// The position of an instruction in a [`Graph`](super::Graph), and the value that it computes.
    pub(crate) struct Id = u32;
}

/// Where a source is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// The field `offset` bytes into each lane of a value. Lanes lie `stride` bytes apart; a
    /// uniform value has stride 0.
    Register { value: Id, offset: u8, stride: u8 },
    /// A constant in the instruction itself.
    Immediate(u64),
    /// A constant that is loaded once and read as a scalar.
    Pooled(u64),
}

/// One operand that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub place: Place,
    pub ty: Ty,
    pub modifiers: Modifiers,
}

impl Source {
    pub fn new(place: Place, ty: Ty) -> Self {
        Self { place, ty, modifiers: Modifiers::NONE }
    }

    pub fn value(&self) -> Option<Id> {
        match self.place {
            Place::Register { value, .. } => Some(value),
            Place::Immediate(_) | Place::Pooled(_) => None,
        }
    }

    /// Bytes from one lane to the next: 0 when every lane reads the same.
    pub fn stride(&self) -> u8 {
        match self.place {
            Place::Register { stride, .. } => stride,
            Place::Immediate(_) | Place::Pooled(_) => 0,
        }
    }

    pub fn is_plain(&self) -> bool {
        self.modifiers == Modifiers::NONE
    }
}

/// The flag that a `sel` chooses by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Predicate {
    /// The instruction that sets the flag.
    pub test: Id,
    pub inverted: bool,
}

/// The layout of a value in its registers, and which field of it an instruction writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// The size of the whole value in bytes.
    pub width: u8,
    /// Bytes from one lane to the next.
    pub stride: u8,
    /// Where in each lane the written field starts.
    pub offset: u8,
    /// Whether it must stay as it is. Otherwise it follows from the types.
    pub fixed: bool,
}

/// One machine operation over all lanes. Printing splits it if it is too wide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub opcode: Opcode,
    /// The type of the destination.
    pub ty: Ty,
    pub sources: SmallVec<[Source; 3]>,
    pub condition: Option<Condition>,
    pub saturate: bool,
    pub predicate: Option<Predicate>,
    /// The truth table of a `bfn`.
    pub table: u8,
    /// Whether it is computed once, not once per lane.
    pub uniform: bool,
    pub layout: Layout,
    /// A tied operand: the result takes over its registers, and keeps the fields that it does not write.
    pub tied: Option<Id>,
}

impl Instruction {
    pub fn new(opcode: Opcode, ty: Ty, sources: impl IntoIterator<Item = Source>) -> Self {
        let sources: SmallVec<[Source; 3]> = sources.into_iter().collect();
        let mut instruction = Self {
            opcode,
            ty,
            uniform: sources.iter().all(|source| source.stride() == 0),
            sources,
            condition: None,
            saturate: false,
            predicate: None,
            table: 0,
            layout: Layout::default(),
            tied: None,
        };
        instruction.lay_out();
        instruction
    }

    /// Gives the result the tightest layout that the types allow, unless it is fixed.
    pub fn lay_out(&mut self) {
        if !self.layout.fixed {
            let width = self.ty.bytes();
            let stride = if self.copies_bytes() { 1 } else { width.max(self.execution_bytes()) };
            self.layout = Layout { width, stride, offset: 0, fixed: false };
        }
    }

    pub fn execution_bytes(&self) -> u8 {
        Ty::execution_bytes(self.ty, self.sources.iter().map(|source| source.ty))
    }

    /// Whether this is the one instruction that may write bytes next to each other.
    pub fn copies_bytes(&self) -> bool {
        self.ty.bytes() == 1 && self.opcode == Opcode::Mov && self.copies_bits()
    }

    /// Whether the result is a source's bits, whatever type they are given.
    pub fn copies_bits(&self) -> bool {
        let same_type =
            |ty: Ty| ty.bytes() == self.ty.bytes() && ty.is_float() == self.ty.is_float();
        (self.opcode == Opcode::Mov || self.predicate.is_some())
            && !self.saturate
            && self.sources.iter().all(|source| source.is_plain() && same_type(source.ty))
    }

    /// The same copy in another type of the same size.
    pub fn retyped(&self, ty: Ty) -> Self {
        let mut copy = Self { ty, ..self.clone() };
        copy.sources.iter_mut().for_each(|source| source.ty = ty);
        copy
    }

    /// Whether the low bits of the result depend only on the low bits of the sources.
    pub fn wraps(&self) -> bool {
        use Opcode::{Add, Add3, Bfn, Mad, Mov, Mul, Shl};
        let modular = matches!(self.opcode, Mov | Add | Add3 | Mul | Mad | Shl | Bfn)
            || self.opcode.is_logic()
            || self.predicate.is_some();
        modular && !self.saturate && !self.ty.is_float()
    }

    pub fn multiplies_integers(&self) -> bool {
        matches!(self.opcode, Opcode::Mul | Opcode::Mad) && !self.ty.is_float()
    }

    /// The same computation with two sources exchanged, in each way that is possible.
    pub fn commuted(&self) -> impl Iterator<Item = Self> {
        use Opcode::{Add, Add3, And, Avg, Cmp, Mad, Mul, Or, Sel, Xor};
        let pairs: &[(usize, usize)] = match self.opcode {
            Add | Mul | Avg | And | Or | Xor | Cmp | Sel => &[(0, 1)],
            Mad => &[(1, 2)],
            Add3 => &[(0, 1), (1, 2)],
            _ => &[],
        };
        pairs.iter().map(|&(left, right)| {
            let mut other = self.clone();
            other.sources.swap(left, right);
            if other.opcode == Cmp {
                other.condition = other.condition.map(Condition::mirrored);
            }
            other.predicate.iter_mut().for_each(|predicate| predicate.inverted ^= true);
            other
        })
    }

    /// The values that must be in registers for this to run.
    pub fn reads(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().filter_map(Source::value).chain(self.tied)
    }

    /// The values and the flag that this needs.
    pub fn needs(&self) -> impl Iterator<Item = Id> {
        self.reads().chain(self.predicate.map(|predicate| predicate.test))
    }

    /// Whether this writes a flag. On `sel` and `csel` a condition only picks a source.
    pub fn sets_flag(&self) -> bool {
        self.condition.is_some() && !self.opcode.chooses()
    }
}
