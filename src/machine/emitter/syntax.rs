//! Assembly as data: what the emitter writes and the parser reads.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::Value;
use crate::machine::description::{
    Condition, MAX_FLAG_REGISTERS, Modifiers, Opcode, REGISTERS, Ty, keywords,
};

/// The accumulator, where registers are tracked by number.
pub(crate) const ACCUMULATOR: u32 = REGISTERS;
/// The names of the flags, by number. Each is half of a flag register.
pub(crate) const FLAG_NAMES: [&str; FLAGS] =
    ["f0.0", "f0.1", "f1.0", "f1.1", "f2.0", "f2.1", "f3.0", "f3.1"];
pub(crate) const FLAGS: usize = 2 * MAX_FLAG_REGISTERS;
/// The lanes of a flag. Any more run on into the next flag.
pub(crate) const FLAG_LANES: u32 = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Line {
    Statement(Statement),
    /// `sync.nop`, which only waits.
    Sync(Annotation),
    Nop,
    Marker(Marker),
    /// A `send`. None is ever emitted, but a driver's code can be timed.
    Message(Message),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Message {
    pub service: Service,
    pub lanes: u8,
    pub payload: [Range<u32>; 2],
    pub response: Range<u32>,
}

/// The shared unit that a message goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Sampler,
    Constants,
    Data,
    Urb,
    RenderTarget,
}

/// A comment that says where something outside the code reads or writes registers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Marker {
    /// The input or output of this number.
    In(usize, Region),
    Out(usize, Region),
    Spill(Spilled),
    Fill(Spilled),
}

/// A spill slot, and the registers that are saved to it or restored from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spilled {
    pub slot: u32,
    pub first: u8,
    pub count: u8,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statement {
    pub opcode: Opcode,
    /// The truth table of a `bfn`.
    pub table: u8,
    /// `(W)`: it runs even in lanes that are switched off.
    pub no_mask: bool,
    pub lanes: u8,
    pub first_lane: u8,
    /// The number of a flag, and whether it is inverted.
    pub predicate: Option<(u8, bool)>,
    pub condition: Option<(Condition, u8)>,
    pub saturate: bool,
    pub destination: Region,
    pub sources: SmallVec<[Operand; 3]>,
    /// `{AccWrEn}`
    pub accumulator_option: bool,
    pub annotation: Annotation,
    /// The value of the program that it helps to compute.
    pub purpose: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    Region(Region, Modifiers),
    Immediate(u64, Ty),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    Null,
    Accumulator,
    General(u8),
}

/// Lane `i` is element `start + i / width * vertical + i % width * horizontal` of the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub register: Register,
    pub start: u8,
    pub vertical: u8,
    pub width: u8,
    pub horizontal: u8,
    pub ty: Ty,
}

/// The software scoreboard's part of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Annotation {
    /// Wait for the in-order instruction so many back.
    pub distance: Option<(Pipe, u8)>,
    pub token: Option<(u8, TokenUse)>,
}

keywords! {
    /// Where a distance is counted. `Implied` is the only pipe, or the one of the sources' type.
    Pipe "a pipe" { Implied "", Float "F", Integer "I", Long "L", Math "M", All "A" }
}

keywords! {
    /// An instruction takes a token, or waits until its holder has written or has read.
    TokenUse "`.dst` or `.src`" { Take "", Written ".dst", Read ".src" }
}

impl Region {
    /// Lanes `stride` elements apart, the first at element `start`.
    pub fn strided(register: Register, start: u8, stride: u8, ty: Ty) -> Self {
        Self { register, start, vertical: stride, width: 1, horizontal: 0, ty }
    }

    /// Where the element of `lane` starts, in bytes from the start of the register.
    pub fn offset(&self, lane: u32) -> u32 {
        let [start, vertical, width, horizontal] =
            [self.start, self.vertical, self.width, self.horizontal].map(u32::from);
        (start + lane / width * vertical + lane % width * horizontal) * u32::from(self.ty.bytes())
    }

    /// The numbers of the registers that `lanes` lanes touch.
    pub fn registers(&self, lanes: u8, register_bytes: u32) -> Range<u32> {
        let first = match self.register {
            Register::Null => return 0..0,
            Register::Accumulator => return ACCUMULATOR..ACCUMULATOR + 1,
            Register::General(number) => u32::from(number),
        };
        let end = self.offset(u32::from(lanes) - 1) + u32::from(self.ty.bytes());
        first + self.offset(0) / register_bytes..first + end.div_ceil(register_bytes)
    }
}

impl Operand {
    pub fn ty(&self) -> Ty {
        match *self {
            Self::Region(Region { ty, .. }, _) | Self::Immediate(_, ty) => ty,
        }
    }

    pub fn region(&self) -> Option<&Region> {
        match self {
            Self::Region(region, _) => Some(region),
            Self::Immediate(..) => None,
        }
    }
}

impl Statement {
    pub fn source_types(&self) -> impl Iterator<Item = Ty> + Clone {
        self.sources.iter().map(Operand::ty)
    }

    pub fn reads(&self, register_bytes: u32) -> impl Iterator<Item = u32> {
        let regions = self.sources.iter().filter_map(Operand::region);
        regions
            .flat_map(move |region| region.registers(self.lanes, register_bytes))
            .chain(self.implied_accumulator())
    }

    pub fn writes(&self, register_bytes: u32) -> impl Iterator<Item = u32> {
        self.destination.registers(self.lanes, register_bytes).chain(self.implied_accumulator())
    }

    fn implied_accumulator(&self) -> Option<u32> {
        (self.opcode == Opcode::Mach).then_some(ACCUMULATOR)
    }

    /// The flag that it reads.
    pub fn read_flag(&self) -> Option<u8> {
        self.predicate.map(|(flag, _)| flag)
    }

    /// Its lanes of `flag`, counted from the first lane of `f0.0`.
    pub fn flag_lanes(&self, flag: u8) -> Range<u32> {
        let first = FLAG_LANES * u32::from(flag) + u32::from(self.first_lane);
        first..first + u32::from(self.lanes)
    }

    /// The flag that it writes. On `sel` and `csel` a condition only picks a source.
    pub fn written_flag(&self) -> Option<u8> {
        self.condition.filter(|_| !self.opcode.chooses()).map(|(_, flag)| flag)
    }
}
