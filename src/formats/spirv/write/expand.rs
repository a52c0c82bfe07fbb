//! Lowers the NIR opcodes that SPIR-V lacks to sequences that Mesa recognizes.

use crate::formats::spirv::graph::GraphBuilder;
use crate::formats::spirv::opcodes::{opcode_of, stem};
use crate::ir::graph::{Def, Marks, NodeId};
use crate::ir::{Kind, Op, Scalar, Size};

/// Whether an operation on `n` bits can be expanded, or written as it is.
pub(crate) fn can_express(op: Op, n: Size) -> bool {
    use Op::*;
    match op {
        BitCount | FindLsb | UfindMsb | IfindMsb => n == Size::B32,
        _ if op.is_transcendental() => n != Size::B64,
        Mov | Frcp | Fsat | Slt | Sge | Seq | Sne | Fcsel | FcselGt | FcselGe => true,
        Iadd3 | Imul32x16 | Umul32x16 | Urol | Uror | Ubfe | Ibfe | Bfm | Uclz | UaddCarry
        | UsubBorrow => true,
        _ => opcode_of(op).is_some() || op.extracted_size().is_some() || stem(op).starts_with("b2"),
    }
}

pub(super) struct Expander<'g> {
    pub(super) graph: &'g mut GraphBuilder,
    pub(super) marks: Marks,
}

impl Expander<'_> {
    fn op(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        self.graph.push(Def::Op(op, args.into()), self.graph.result_type(op, args), self.marks)
    }

    fn int(&mut self, size: Size, bits: u64) -> NodeId {
        self.graph.constant(Scalar::new(size, bits), false)
    }

    /// Converts a boolean to the 1 or 0 of this kind and size.
    fn number(&mut self, condition: NodeId, kind: Kind, size: Size) -> NodeId {
        let one = if kind == Kind::Float { Scalar::from_float(size, 1.0).bits() } else { 1 };
        let args = [condition, self.int(size, one), self.int(size, 0)];
        let select = self.op(Op::Bcsel, &args);
        self.graph.nodes[select].ty.kind = kind;
        select
    }

    pub(super) fn expand(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        use Op::*;
        let (a, n) = (args[0], self.graph.size(args[0]));
        match op {
            Mov => a,
            _ if matches!(stem(op), "i2i" | "u2u" | "f2f") && op.result().size == Some(n) => a,
            _ if stem(op).starts_with("b2") => {
                self.number(a, op.result().kind, op.result().size_at(n))
            }
            Slt | Sge | Seq | Sne => {
                let test = self.op(comparison_in(op), args);
                self.number(test, Kind::Float, n)
            }
            Fcsel | FcselGt | FcselGe => {
                let zero = self.int(n, 0);
                let test =
                    self.op(comparison_in(op), &if op == FcselGt { [zero, a] } else { [a, zero] });
                self.op(Bcsel, &[test, args[1], args[2]])
            }
            Iadd3 => {
                let sum = self.op(Iadd, &args[..2]);
                self.op(Iadd, &[sum, args[2]])
            }
            Imul32x16 | Umul32x16 => {
                let low = self.field(args[1], 0, 16, op == Imul32x16);
                self.op(Imul, &[a, low])
            }
            UaddCarry | UsubBorrow => {
                let operands =
                    if op == UaddCarry { [self.op(Iadd, args), a] } else { [a, args[1]] };
                let wraps = self.op(Ult, &operands);
                self.number(wraps, Kind::Uint, n)
            }
            Uclz => {
                let operands = [self.int(n, 31), self.op(UfindMsb, args)];
                self.op(Isub, &operands)
            }
            Ishl | Ishr | Ushr => self.shift(op, a, args[1]),
            Urol | Uror => {
                let (forth, back) = if op == Urol { (Ishl, Ushr) } else { (Ushr, Ishl) };
                let operands = [self.int(Size::B32, n.bits().into()), args[1]];
                let rest = match self.graph.as_constant(args[1]) {
                    Some(count) => self.int(Size::B32, count.bits().wrapping_neg()),
                    None => self.op(Isub, &operands),
                };
                let halves = [self.shift(forth, a, args[1]), self.shift(back, a, rest)];
                self.op(Ior, &halves)
            }
            Ubfe | Ibfe => self.bit_field(op == Ibfe, a, args[1], args[2]),
            Bfm => {
                let [one, minus_one] = [1, u64::MAX].map(|bits| self.int(n, bits));
                let power = self.shift(Ishl, one, a);
                let mask = self.op(Iadd, &[power, minus_one]);
                self.shift(Ishl, mask, args[1])
            }
            _ => match (
                op.extracted_size(),
                args.get(1).and_then(|&part| self.graph.as_constant(part)),
            ) {
                (Some(size), Some(part)) => self.field(
                    a,
                    part.bits() as u32 * size.bits(),
                    size.bits(),
                    matches!(op, ExtractI8 | ExtractI16),
                ),
                _ => self.op(op, args),
            },
        }
    }

    /// Masks a shift count. NIR's shifts mask their counts implicitly and SPIR-V's do not. Mesa
    /// removes the mask again.
    fn wrapped(&mut self, count: NodeId, size: Size) -> NodeId {
        let mask = u64::from(size.bits() - 1);
        match self.graph.as_constant(count) {
            Some(constant) => self.int(Size::B32, constant.bits() & mask),
            None => {
                let mask = self.int(Size::B32, mask);
                self.op(Op::Iand, &[count, mask])
            }
        }
    }

    fn shift(&mut self, op: Op, value: NodeId, count: NodeId) -> NodeId {
        let count = self.wrapped(count, self.graph.size(value));
        self.op(op, &[value, count])
    }

    /// Extracts `bits` bits at `offset`. The field must lie within the value.
    fn field(&mut self, value: NodeId, offset: u32, bits: u32, signed: bool) -> NodeId {
        let size = self.graph.size(value);
        let mut shift = |op, value, count: u32| {
            let count = self.int(Size::B32, count.into());
            self.op(op, &[value, count])
        };
        if signed {
            let raised = shift(Op::Ishl, value, size.bits() - offset - bits);
            return shift(Op::Ishr, raised, size.bits() - bits);
        }
        let operands = [shift(Op::Ushr, value, offset), self.int(size, (1 << bits) - 1)];
        self.op(Op::Iand, &operands)
    }

    /// Lowers `ubfe` or `ibfe`. Unlike SPIR-V's, their field may extend past the top bit.
    fn bit_field(&mut self, signed: bool, value: NodeId, offset: NodeId, bits: NodeId) -> NodeId {
        let [offset, bits] = [offset, bits].map(|count| self.wrapped(count, Size::B32));
        let operands = [self.int(Size::B32, 32), offset];
        let room = self.op(Op::Isub, &operands);
        let bits = self.op(Op::Umin, &[bits, room]);
        self.op(
            if signed { Op::IbitfieldExtract } else { Op::UbitfieldExtract },
            &[value, offset, bits],
        )
    }
}

fn comparison_in(op: Op) -> Op {
    match op {
        Op::Slt | Op::FcselGt => Op::Flt,
        Op::Sge | Op::FcselGe => Op::Fge,
        Op::Seq => Op::Feq,
        _ => Op::Fneu,
    }
}
