//! Translates arithmetic instructions to the scalar NIR operations that Mesa lowers them to.

use std::f64::consts::{LN_2, LOG2_E, PI};

use spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::fold::Folder;
use crate::formats::spirv::opcodes::{self, Opcode};
use crate::ir::graph::NodeId;
use crate::ir::{Op, Scalar, Size, Type};

/// The operands and the result of an instruction, cell by cell. Matrices are in column order.
pub(super) struct Call<'c> {
    pub(super) operands: &'c [Vec<NodeId>],
    /// The type of a cell of the result, and their number.
    pub(super) ty: Type,
    pub(super) cells: usize,
    /// The rows of the first operand, if it is a matrix.
    pub(super) rows: usize,
}

impl Folder<'_> {
    /// The cells of the result, or `None` for an instruction that is not modelled.
    pub(super) fn meaning(&mut self, opcode: Opcode, call: &Call) -> Option<Vec<NodeId>> {
        if let Some(cells) = self.across_lanes(opcode, call) {
            return Some(cells);
        }
        if call.operands.iter().any(|operand| ![1, call.cells].contains(&operand.len())) {
            return None;
        }
        let lane = |lane: usize| {
            call.operands.iter().map(|operand| operand[lane % operand.len()]).collect::<Vec<_>>()
        };
        (0..call.cells).map(|index| self.lane(opcode, &lane(index), call.ty)).collect()
    }

    fn lane(&mut self, opcode: Opcode, args: &[NodeId], ty: Type) -> Option<NodeId> {
        match opcode {
            Opcode::Core(op) => self.core(op, args, ty),
            Opcode::Glsl(op) => self.glsl(op, args),
        }
        .or_else(|| {
            let op = opcodes::op_of(opcode)?;
            let fixed = op.operands().iter().all(|slot| slot.size.is_some());
            let sizes_fit = !fixed || args.iter().all(|&arg| self.graph.size(arg) == Size::B32);
            let result_fits = op.result().size.is_none_or(|size| size == ty.size);
            (sizes_fit && result_fits).then(|| self.marked_op(op, args))
        })
    }

    /// Mesa marks every float comparison as exact.
    fn marked_op(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        if op.is_float() && op.is_comparison() {
            self.exact_op(op, args)
        } else {
            self.op(op, args)
        }
    }

    fn core(&mut self, op: Spv, args: &[NodeId], ty: Type) -> Option<NodeId> {
        if let (Some(stem), &[a]) = (opcodes::conversion_stem(op), args) {
            return Some(self.op(Op::from_name(&format!("{stem}{}", ty.size))?, &[a]));
        }
        Some(match (op, args) {
            (Spv::Bitcast, &[a]) if self.graph.size(a) == ty.size => a,
            (Spv::FSub, &[a, b]) => self.sub(a, b),
            (Spv::FDiv, &[a, b]) => self.div(a, b),
            (Spv::VectorTimesScalar | Spv::MatrixTimesScalar, &[a, b]) => self.mul(a, b),
            (Spv::ISub, &[a, b]) => {
                let negated = self.op(Op::Ineg, &[b]);
                self.op(Op::Iadd, &[a, negated])
            }
            (
                Spv::ShiftLeftLogical | Spv::ShiftRightLogical | Spv::ShiftRightArithmetic,
                &[a, count],
            ) => {
                let count = if self.graph.size(count) == Size::B32 {
                    count
                } else {
                    self.op(Op::U2u32, &[count])
                };
                self.op(opcodes::op_of(Opcode::Core(op))?, &[a, count])
            }
            (Spv::IsNan, &[a]) => self.exact_op(Op::Fneu, &[a, a]),
            (Spv::IsInf, &[a]) => {
                let args = [self.op(Op::Fabs, &[a]), self.float(f64::INFINITY, a)];
                self.op(Op::Ieq, &args)
            }
            (_, &[a, b]) => self.comparison(op, a, b)?,
            _ => return None,
        })
    }

    /// The comparisons that NIR has no opcode for.
    fn comparison(&mut self, op: Spv, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (test, args, negated) = match op {
            Spv::UGreaterThan => (Op::Ult, [b, a], false),
            Spv::SGreaterThan => (Op::Ilt, [b, a], false),
            Spv::ULessThanEqual => (Op::Uge, [b, a], false),
            Spv::SLessThanEqual => (Op::Ige, [b, a], false),
            Spv::LogicalEqual => (Op::Ieq, [a, b], false),
            Spv::LogicalNotEqual => (Op::Ine, [a, b], false),
            Spv::FOrdGreaterThan => (Op::Flt, [b, a], false),
            Spv::FOrdLessThanEqual => (Op::Fge, [b, a], false),
            Spv::FUnordLessThan => (Op::Fge, [a, b], true),
            Spv::FUnordGreaterThan => (Op::Fge, [b, a], true),
            Spv::FUnordLessThanEqual => (Op::Flt, [b, a], true),
            Spv::FUnordGreaterThanEqual => (Op::Flt, [a, b], true),
            Spv::LogicalAnd => (Op::Iand, [a, b], false),
            Spv::LogicalOr => (Op::Ior, [a, b], false),
            Spv::FOrdNotEqual | Spv::FUnordEqual => {
                let ordered = op == Spv::FOrdNotEqual;
                let (test, number, join) = if ordered {
                    (Op::Fneu, Op::Feq, Op::Iand)
                } else {
                    (Op::Feq, Op::Fneu, Op::Ior)
                };
                let numbers = [a, b].map(|x| self.exact_op(number, &[x, x]));
                let args = [self.exact_op(test, &[a, b]), self.op(join, &numbers)];
                (join, args, false)
            }
            _ => return None,
        };
        let result = self.marked_op(test, &args);
        Some(if negated { self.op(Op::Inot, &[result]) } else { result })
    }

    fn glsl(&mut self, op: Glsl, args: &[NodeId]) -> Option<NodeId> {
        Some(match (op, args) {
            (Glsl::Round, &[x]) => self.op(Op::FroundEven, &[x]),
            (Glsl::Radians, &[x]) => self.scale(x, PI / 180.0),
            (Glsl::Degrees, &[x]) => self.scale(x, 180.0 / PI),
            (Glsl::Tan, &[x]) => {
                let (sine, cosine) = (self.op(Op::Fsin, &[x]), self.op(Op::Fcos, &[x]));
                self.div(sine, cosine)
            }
            (Glsl::Exp, &[x]) => {
                let power = self.scale(x, LOG2_E);
                self.op(Op::Fexp2, &[power])
            }
            (Glsl::Log, &[x]) => {
                let binary = self.op(Op::Flog2, &[x]);
                self.scale(binary, LN_2)
            }
            (Glsl::NMin, _) => self.exact_op(Op::Fmin, args),
            (Glsl::NMax, _) => self.exact_op(Op::Fmax, args),
            (Glsl::FClamp | Glsl::NClamp, &[x, low, high])
                if self.is_float(low, 0.0) && self.is_float(high, 1.0) =>
            {
                if op == Glsl::NClamp {
                    self.exact_op(Op::Fsat, &[x])
                } else {
                    self.op(Op::Fsat, &[x])
                }
            }
            (Glsl::FClamp | Glsl::NClamp | Glsl::SClamp | Glsl::UClamp, &[x, low, high]) => {
                let (max, min) = match op {
                    Glsl::FClamp => (Glsl::FMax, Glsl::FMin),
                    Glsl::NClamp => (Glsl::NMax, Glsl::NMin),
                    Glsl::SClamp => (Glsl::SMax, Glsl::SMin),
                    _ => (Glsl::UMax, Glsl::UMin),
                };
                let ty = self.graph.nodes[x].ty;
                let raised = self.lane(Opcode::Glsl(max), &[x, low], ty)?;
                self.lane(Opcode::Glsl(min), &[raised, high], ty)?
            }
            (Glsl::Step, &[edge, x]) => {
                let below = self.exact_op(Op::Flt, &[x, edge]);
                let reached = self.op(Op::Inot, &[below]);
                self.op(Op::from_name(&format!("b2f{}", self.graph.size(x)))?, &[reached])
            }
            (Glsl::SmoothStep, &[low, high, x]) => {
                let (distance, span) = (self.sub(x, low), self.sub(high, low));
                let ratio = self.div(distance, span);
                let t = self.op(Op::Fsat, &[ratio]);
                let args = [self.float(-2.0, x), t, self.float(3.0, x)];
                let falling = self.op(Op::Ffma, &args);
                let once = self.mul(t, falling);
                self.mul(t, once)
            }
            _ => return None,
        })
    }

    /// The instructions in which a cell of the result needs several cells of an operand.
    fn across_lanes(&mut self, opcode: Opcode, call: &Call) -> Option<Vec<NodeId>> {
        use Opcode::{Core, Glsl as Ext};
        Some(match (opcode, call.operands) {
            (Core(op @ (Spv::Any | Spv::All)), [v]) => {
                let join = if op == Spv::Any { Op::Ior } else { Op::Iand };
                vec![
                    v.iter()
                        .copied()
                        .rev()
                        .reduce(|so_far, cell| self.op(join, &[so_far, cell]))?,
                ]
            }
            (Core(Spv::Dot), [a, b]) => vec![self.dot(a, b)],
            (Core(Spv::VectorTimesMatrix), [v, m]) => {
                m.chunks(v.len()).map(|column| self.dot(column, v)).collect()
            }
            (Core(Spv::MatrixTimesVector | Spv::MatrixTimesMatrix), [m, right]) => {
                let rows: Vec<Vec<NodeId>> = (0..call.rows)
                    .map(|row| m.iter().copied().skip(row).step_by(call.rows).collect())
                    .collect();
                let pairs = right
                    .chunks(rows[0].len())
                    .flat_map(|column| rows.iter().map(move |row| (row, column)));
                pairs.map(|(row, column)| self.dot(row, column)).collect()
            }
            (Core(Spv::OuterProduct), [a, b]) => b
                .iter()
                .flat_map(|&y| a.iter().map(move |&x| (x, y)))
                .map(|(x, y)| self.mul(x, y))
                .collect(),
            (Ext(Glsl::Length), [v]) => vec![self.length(v)],
            (Ext(Glsl::Distance), [a, b]) => {
                let difference: Vec<NodeId> =
                    a.iter().zip(b).map(|(&x, &y)| self.sub(x, y)).collect();
                vec![self.length(&difference)]
            }
            (Ext(Glsl::Normalize), [v]) => {
                let square = self.dot(v, v);
                let scale = self.op(Op::Frsq, &[square]);
                v.iter().map(|&x| self.mul(x, scale)).collect()
            }
            (Ext(Glsl::Cross), [a, b]) if a.len() == 3 && b.len() == 3 => {
                let component = |(i, j): (usize, usize)| {
                    let subtrahend = self.mul(a[j], b[i]);
                    let negated = self.op(Op::Fneg, &[subtrahend]);
                    self.op(Op::Ffma, &[a[i], b[j], negated])
                };
                [(1, 2), (2, 0), (0, 1)].map(component).to_vec()
            }
            (Ext(Glsl::Reflect), [incident, normal]) => {
                let along = self.dot(incident, normal);
                let twice = self.scale(along, 2.0);
                let component = |(&i, &n): (&NodeId, &NodeId)| {
                    let negated = self.op(Op::Fneg, &[n]);
                    self.op(Op::Ffma, &[negated, twice, i])
                };
                incident.iter().zip(normal).map(component).collect()
            }
            (Ext(Glsl::FaceForward), [normal, incident, reference]) => {
                let args = [
                    self.dot(reference, incident),
                    self.graph.constant(Scalar::new(call.ty.size, 0), false),
                ];
                let facing = self.op(Op::Flt, &args);
                let component = |&n: &NodeId| {
                    let flipped = self.op(Op::Fneg, &[n]);
                    self.op(Op::Bcsel, &[facing, n, flipped])
                };
                normal.iter().map(component).collect()
            }
            _ => return None,
        })
    }

    fn mul(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.op(Op::Fmul, &[a, b])
    }

    fn scale(&mut self, a: NodeId, factor: f64) -> NodeId {
        let factor = self.float(factor, a);
        self.mul(a, factor)
    }

    fn sub(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let negated = self.op(Op::Fneg, &[b]);
        self.op(Op::Fadd, &[a, negated])
    }

    fn div(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let reciprocal = self.op(Op::Frcp, &[b]);
        self.mul(a, reciprocal)
    }

    /// A multiplication followed by fused multiply-adds, from the last component to the first.
    fn dot(&mut self, a: &[NodeId], b: &[NodeId]) -> NodeId {
        if a.len() != b.len() {
            return self.malformed();
        }
        let last = self.mul(a[a.len() - 1], b[b.len() - 1]);
        a.iter().zip(b).rev().skip(1).fold(last, |sum, (&x, &y)| self.op(Op::Ffma, &[x, y, sum]))
    }

    fn length(&mut self, v: &[NodeId]) -> NodeId {
        let square = self.dot(v, v);
        self.op(Op::Fsqrt, &[square])
    }
}
