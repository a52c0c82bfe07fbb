//! Where the scalars of a block lie in its buffer.
//!
//! A module spells out every offset and stride, so std140, std430 and scalar layout are all read
//! in the same way.

use spirv::{Decoration, Op as Spv};

use super::binary::Id;
use super::module::Module;
use super::types::Shape;

/// A part of a block.
#[derive(Clone, Copy)]
struct Position {
    ty: Id,
    offset: u32,
    /// A struct's member says how the matrices in it are stored.
    matrix_stride: Option<u32>,
    is_row_major: bool,
    /// The distance between the components, if this is a column of a row-major matrix.
    component_stride: Option<u32>,
}

/// The byte offset of what these indices lead to, if the block has a layout.
pub(super) fn offset_of(module: &Module, block: Id, path: &[u32]) -> Option<u32> {
    let end = path.iter().try_fold(Position::of(block), |at, &index| at.member(module, index));
    Some(end?.offset)
}

/// The indices of the scalar that starts at a byte offset, and its type.
pub(super) fn scalar_at(module: &Module, block: Id, offset: u32) -> Option<(Vec<u32>, Id)> {
    /// A malformed module may have a struct that contains itself.
    const MAX_DEPTH: usize = 32;
    let (mut at, mut path) = (Position::of(block), Vec::new());
    while path.len() < MAX_DEPTH {
        let index = match *module.types.shape(at.ty) {
            Shape::Scalar(_) => return (at.offset == offset).then_some((path, at.ty)),
            Shape::Struct(ref members) => {
                let starts = (0..members.len() as u32)
                    .filter_map(|index| Some((at.member(module, index)?.offset, index)));
                starts.filter(|&(start, _)| start <= offset).max()?.1
            }
            Shape::Row { .. } => {
                let within = offset.checked_sub(at.offset)?;
                let interleaved = at.is_row_major && is_matrix(module, at.ty);
                let within =
                    if interleaved { within.checked_rem(at.matrix_stride?)? } else { within };
                within.checked_div(at.stride(module)?)?
            }
            _ => return None,
        };
        at = at.member(module, index)?;
        path.push(index);
    }
    None
}

fn is_matrix(module: &Module, ty: Id) -> bool {
    module.definition(ty).is_some_and(|inst| inst.is(Spv::TypeMatrix))
}

impl Position {
    fn of(ty: Id) -> Position {
        Position { ty, offset: 0, matrix_stride: None, is_row_major: false, component_stride: None }
    }

    fn member(self, module: &Module, index: u32) -> Option<Position> {
        let (ty, _) = module.types.member(self.ty, index)?;
        if !matches!(module.types.shape(self.ty), Shape::Struct(_)) {
            let offset = self.offset.checked_add(index.checked_mul(self.stride(module)?)?)?;
            let is_spread = self.is_row_major && is_matrix(module, self.ty);
            let component_stride = self.matrix_stride.filter(|_| is_spread);
            return Some(Position { ty, offset, component_stride, ..self });
        }
        let find = |wanted: Decoration| {
            let mut all = module.member_decorations(self.ty);
            all.find(|&(member, own)| member == index && own[0] == wanted as u32)
                .map(|(_, own)| own)
        };
        Some(Position {
            offset: self.offset.checked_add(*find(Decoration::Offset)?.get(1)?)?,
            matrix_stride: find(Decoration::MatrixStride).and_then(|own| own.get(1).copied()),
            is_row_major: find(Decoration::RowMajor).is_some(),
            ..Position::of(ty)
        })
    }

    /// The distance between the elements of a vector, a matrix or an array.
    fn stride(self, module: &Module) -> Option<u32> {
        let scalar_bytes = || module.types.cells(self.ty)[0].scalar().map(|ty| ty.size.bits() / 8);
        match module.definition(self.ty)?.op()? {
            Spv::TypeVector => self.component_stride.or_else(scalar_bytes),
            Spv::TypeMatrix if self.is_row_major => scalar_bytes(),
            Spv::TypeMatrix => self.matrix_stride,
            _ => module.decoration(self.ty, Decoration::ArrayStride),
        }
    }
}
