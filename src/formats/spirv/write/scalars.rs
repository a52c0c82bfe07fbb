//! Writes a node of the graph as a new scalar instruction.

use spirv::{Capability, Decoration, FPFastMathMode, GlslStd450Op as Glsl, Op as Spv};

use super::Fusion;
use super::control::{Key, Writer};
use super::live::Ref;
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::opcodes::{Opcode, opcode_of};
use crate::formats::spirv::types::Cell;
use crate::ir::graph::{Marks, NodeId};
use crate::ir::{Kind, Op, Scalar, Size, Type};

impl Writer<'_, '_, '_> {
    pub(super) fn scalar(&mut self, id: NodeId) {
        let graph = &self.rewrite.graph;
        let (node, (op, mut refs)) = (&graph.nodes[id], self.rewrite.opcode_and_operands(id));
        let n = op.shared_size(|index| graph.size(node.uses()[index]));
        let ty = if op == Op::Bcsel { self.select_type(node.ty) } else { node.ty };
        let float = |x| Ref::Const(Scalar::from_float(ty.size, x));
        let mut types: Vec<Type> =
            op.operands().iter().map(|slot| Type::new(slot.kind, slot.size_at(n))).collect();
        match op {
            Op::Frcp => refs.insert(0, float(1.0)),
            Op::Fsat => refs.extend([float(0.0), float(1.0)]),
            Op::B2f16 | Op::B2f32 | Op::B2f64 => refs.extend([float(1.0), float(0.0)]),
            Op::Bcsel => types.truncate(1),
            _ => {}
        }
        types.resize(refs.len(), ty);
        let mut operands: Vec<u32> = refs
            .into_iter()
            .zip(types)
            .map(|(cell, ty)| self.cell_as(cell, Cell::Scalar(ty)))
            .collect();
        if let Some(count) = self.rotation_count(id) {
            operands[1] = count;
        }
        let result_type = self.declarations.cell_type(Cell::Scalar(ty));
        let opcode = opcode_for(op, n, node.marks.exact);
        let result = match opcode {
            _ if op == Op::Ffma && !node.marks.exact && self.style.fusion == Fusion::Apart => {
                let product = self.instruction(Spv::FMul, result_type, &operands[..2]);
                self.note_precision(product, node.marks, ty);
                self.instruction(Spv::FAdd, result_type, &[product, operands[2]])
            }
            Opcode::Core(op) => self.instruction(op, result_type, &operands),
            Opcode::Glsl(op) => {
                let set = self.declarations.glsl_set();
                self.instruction(
                    Spv::ExtInst,
                    result_type,
                    &[&[set, op as u32], &operands[..]].concat(),
                )
            }
        };
        let rounds = ty.kind == Kind::Float && opcode != Opcode::Core(Spv::Select) && !op.clamps();
        let is_fixed = self.style.fusion == Fusion::Fixed
            && matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma);
        if node.marks.exact && rounds || is_fixed {
            let decoration: &[u32] = match self.rewrite.flat.controls.fast_math_default {
                true => &[Decoration::FPFastMathMode as u32, FPFastMathMode::NONE.bits()],
                false => &[Decoration::NoContraction as u32],
            };
            self.declarations.decorate(result, decoration);
        }
        self.note_precision(result, node.marks, ty);
        self.define(Key::Node(id), result, Cell::Scalar(ty));
    }

    fn note_precision(&mut self, result: Id, marks: Marks, ty: Type) {
        if marks.mediump && ty == Type::F32 {
            self.declarations.decorate(result, &[Decoration::RelaxedPrecision as u32]);
        }
    }

    /// The graph types a select between constants as an integer. It is written as a float if the
    /// module has no integers of that size.
    fn select_type(&self, ty: Type) -> Type {
        match ty.size {
            Size::B16 if !self.declarations.module.has(Capability::Int16) => Type::F16,
            Size::B64 if !self.declarations.module.has(Capability::Int64) => Type::F64,
            _ => ty,
        }
    }
}

/// An exact minimum, maximum or clamp uses `NMin`, `NMax` or `NClamp`, because only those define
/// the result for NaN.
fn opcode_for(op: Op, n: Size, exact: bool) -> Opcode {
    use Opcode::{Core, Glsl as Ext};
    match (op, n) {
        (Op::Frcp, _) => Core(Spv::FDiv),
        (Op::Fsat, _) => Ext(if exact { Glsl::NClamp } else { Glsl::FClamp }),
        (Op::Fmin, _) if exact => Ext(Glsl::NMin),
        (Op::Fmax, _) if exact => Ext(Glsl::NMax),
        (Op::B2f16 | Op::B2f32 | Op::B2f64, _) => Core(Spv::Select),
        (Op::Iand, Size::B1) => Core(Spv::LogicalAnd),
        (Op::Ior, Size::B1) => Core(Spv::LogicalOr),
        (Op::Inot, Size::B1) => Core(Spv::LogicalNot),
        (Op::Ieq, Size::B1) => Core(Spv::LogicalEqual),
        (Op::Ine | Op::Ixor, Size::B1) => Core(Spv::LogicalNotEqual),
        _ => opcode_of(op).expect("the reader and the expander make no other opcodes"),
    }
}
