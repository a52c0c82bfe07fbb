//! Writes a rotation by a constant so that Mesa still sees a rotation.
//!
//! SPIR-V has no such instruction. Mesa recognizes `x << k | x >> (32 - k)`, but not once `32 - k` is
//! folded, and inlining `rotate(x, 7)` folds it. So `k` is loaded from a variable, which Mesa turns
//! back into the constant only after it has found the pattern.

use spirv::{Op as Spv, StorageClass};

use super::control::Writer;
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::types::Cell;
use crate::hash::Map;
use crate::ir::graph::{Def, NodeId};
use crate::ir::{Op, Scalar, Size, Type};

const BITS: u32 = 32;

impl Writer<'_, '_, '_> {
    /// Finds the rotations, and declares their variables.
    pub(super) fn declare_rotations(&mut self) {
        let graph = &self.rewrite.graph;
        let shift = |node: NodeId, wanted: Op| match &graph[node].def {
            Def::Op(op, args) if *op == wanted && graph.size(node) == Size::B32 => {
                Some((args[0], graph.as_constant(args[1])?.bits() as u32 % BITS))
            }
            _ => None,
        };
        let mut variables: Map<u32, Id> = Map::default();
        for node in &graph.nodes {
            let Def::Op(Op::Ior, args) = &node.def else { continue };
            for [left, right] in [[args[0], args[1]], [args[1], args[0]]] {
                if let Some((value, count)) = shift(left, Op::Ishl)
                    && shift(right, Op::Ushr) == Some((value, BITS - count))
                {
                    let variable = *variables.entry(count).or_insert_with(|| self.variable(count));
                    self.rotations.extend([(left, variable), (right, variable)]);
                }
            }
        }
    }

    fn variable(&mut self, value: u32) -> Id {
        let (class, uint) = (StorageClass::Function as u32, Cell::Scalar(Type::U32));
        let uint = self.declarations.cell_type(uint);
        let pointer = self.declarations.pointer_type(class, uint);
        let initial = self.declarations.constant(Type::U32, Scalar::from(value));
        self.instruction(Spv::Variable, pointer, &[class, initial])
    }

    /// The count to write for a shift, if it is half of a rotation.
    pub(super) fn rotation_count(&mut self, shift: NodeId) -> Option<Id> {
        let variable = *self.rotations.get(&shift)?;
        let uint = self.declarations.cell_type(Cell::Scalar(Type::U32));
        let left = self.instruction(Spv::Load, uint, &[variable]);
        if matches!(self.rewrite.graph[shift].def, Def::Op(Op::Ishl, _)) {
            return Some(left);
        }
        let bits = self.declarations.constant(Type::U32, Scalar::from(BITS));
        Some(self.instruction(Spv::ISub, uint, &[bits, left]))
    }
}
