//! Declares the block of precomputed values, and loads from it.

use spirv::{Decoration, Op as Spv, StorageClass};

use super::control::{Key, Writer};
use super::declarations::Declarations;
use crate::formats::host::{PrecomputedBlock, VALUE_BYTES};
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::types::Cell;
use crate::ir::graph::NodeId;
use crate::ir::{Kind, Scalar, Type};

const UNIFORM: u32 = StorageClass::Uniform as u32;

/// The type of the member that holds a value. Consecutive scalars are valid in any layout.
fn stored(ty: Type) -> Cell {
    Cell::Scalar(if ty.kind == Kind::Float { Type::F32 } else { Type::U32 })
}

/// Declares the block, and returns its variable.
pub(super) fn declare(declarations: &mut Declarations, block: &PrecomputedBlock) -> Id {
    let member = |&step: &usize| declarations.cell_type(stored(block.steps[step].ty));
    let members: Vec<Id> = block.members.iter().map(member).collect();
    let ty = declarations.global(Spv::TypeStruct, None, &members);
    let pointer = declarations.pointer_type(UNIFORM, ty);
    let variable = declarations.global(Spv::Variable, Some(pointer), &[UNIFORM]);
    let (set, binding) = block.descriptor();
    declarations.name(ty, "Precomputed");
    declarations.name(variable, "precomputed");
    declarations.decorate(ty, &[Decoration::Block as u32]);
    for member in 0..members.len() as u32 {
        let offset = [Decoration::Offset as u32, member * VALUE_BYTES as u32];
        declarations.decorate_member(ty, member, &offset);
    }
    declarations.decorate(variable, &[Decoration::DescriptorSet as u32, set]);
    declarations.decorate(variable, &[Decoration::Binding as u32, binding]);
    variable
}

impl Writer<'_, '_, '_> {
    /// A precomputed value, from a dominating load or else from a new one.
    pub(super) fn precomputed(&mut self, id: NodeId) -> (Id, Cell) {
        let (node, member) = (&self.rewrite.graph[id], self.rewrite.precomputed[&id]);
        let is_mediump = node.marks.mediump && node.ty == Type::F32;
        let key = Key::Precomputed(member, is_mediump);
        if let Some(found) = self.lookup(&key) {
            return found;
        }
        let (mut cell, declarations) = (stored(node.ty), &mut *self.declarations);
        let variable = declarations.precomputed.expect("a module with loads has the block");
        let index = declarations.constant(Type::I32, Scalar::from(member as u32));
        let ty = declarations.cell_type(cell);
        let pointer_type = declarations.pointer_type(UNIFORM, ty);
        let pointer = self.instruction(Spv::AccessChain, pointer_type, &[variable, index]);
        let mut value = self.instruction(Spv::Load, ty, &[pointer]);
        if is_mediump {
            self.declarations.decorate(value, &[Decoration::RelaxedPrecision as u32]);
        } else if node.ty == Type::BOOL {
            cell = Cell::Scalar(Type::BOOL);
            let zero = self.declarations.constant(Type::U32, Scalar::from(0u32));
            let ty = self.declarations.cell_type(cell);
            value = self.instruction(Spv::INotEqual, ty, &[value, zero]);
        }
        self.define(key, value, cell);
        (value, cell)
    }
}
