//! Types, each seen as a flat row of cells.

use spirv::{Op as Spv, StorageClass};

use super::SpirvError;
use super::binary::{Id, Inst};
use crate::hash::{Map, Set};
use crate::ir::{Kind, Size, Type};

/// Composites with more scalars than this, or nested deeper, are handled whole.
const MAX_CELLS: usize = 256;
const MAX_DEPTH: usize = 8;

/// The type of one cell: a scalar, or a whole value that is not looked into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Scalar(Type),
    Opaque(Id),
}

impl Cell {
    pub(super) fn scalar(self) -> Option<Type> {
        match self {
            Cell::Scalar(ty) => Some(ty),
            Cell::Opaque(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Void,
    Scalar(Type),
    /// A vector, matrix or array. The length is unknown for run-time and specialized arrays.
    Row {
        element: Id,
        length: Option<u32>,
    },
    Struct(Vec<Id>),
    Pointer {
        class: u32,
        pointee: Id,
    },
    /// An image, a sampler, or another type that no phi may carry.
    Handle,
    /// A cooperative matrix or vector, whose scalars are spread over the invocations.
    Cooperative,
    Other,
}

#[derive(Debug)]
struct Entry {
    shape: Shape,
    cells: Vec<Cell>,
    depth: usize,
}

/// The types of a module.
#[derive(Debug, Default)]
pub(super) struct Types {
    entries: Map<Id, Entry>,
    /// The types that the module itself chooses between, with `OpPhi` or `OpSelect`.
    chosen: Set<Id>,
}

impl Types {
    /// Adds a type. `computes` tells whether the module may do arithmetic on a scalar type, and
    /// `length` gives the value of a constant.
    pub(super) fn declare(
        &mut self,
        inst: Inst,
        computes: impl Fn(Type) -> bool,
        length: impl Fn(Id) -> Option<u32>,
    ) -> Result<(), SpirvError> {
        let id = inst.operand(0)?;
        let scalar = |kind| {
            let ty = Size::from_bits(inst.operand(1)?)
                .filter(|&size| size != Size::B1)
                .map(|size| Type { kind, size });
            Ok::<_, SpirvError>(ty.filter(|&ty| computes(ty)).map_or(Shape::Other, Shape::Scalar))
        };
        let row = |length| Ok::<_, SpirvError>(Shape::Row { element: inst.operand(1)?, length });
        let shape = match inst.op() {
            Some(Spv::TypeVoid) => Shape::Void,
            Some(Spv::TypeBool) => Shape::Scalar(Type::BOOL),
            Some(Spv::TypeInt) => {
                scalar(if inst.operand(2)? == 0 { Kind::Uint } else { Kind::Int })?
            }
            Some(Spv::TypeFloat) if inst.operands().len() == 2 && inst.operand(1)? >= 16 => {
                scalar(Kind::Float)?
            }
            Some(Spv::TypeVector | Spv::TypeMatrix) => row(Some(inst.operand(2)?))?,
            Some(Spv::TypeArray) => row(length(inst.operand(2)?))?,
            Some(Spv::TypeRuntimeArray) => row(None)?,
            Some(Spv::TypeStruct) => Shape::Struct(inst.operands()[1..].to_vec()),
            Some(Spv::TypePointer) => {
                Shape::Pointer { class: inst.operand(1)?, pointee: inst.operand(2)? }
            }
            Some(
                Spv::TypeImage
                | Spv::TypeSampler
                | Spv::TypeSampledImage
                | Spv::TypeAccelerationStructureKHR,
            ) => Shape::Handle,
            Some(
                Spv::TypeCooperativeMatrixKHR
                | Spv::TypeCooperativeMatrixNV
                | Spv::TypeCooperativeVectorNV,
            ) => Shape::Cooperative,
            _ => Shape::Other,
        };
        let (cells, depth) = self.flatten(&shape).unwrap_or((vec![Cell::Opaque(id)], 0));
        self.entries.insert(id, Entry { shape, cells, depth });
        Ok(())
    }

    fn flatten(&self, shape: &Shape) -> Option<(Vec<Cell>, usize)> {
        let members = match *shape {
            Shape::Scalar(ty) => return Some((vec![Cell::Scalar(ty)], 0)),
            Shape::Row { element, length: Some(length) } if length as usize <= MAX_CELLS => {
                vec![element; length as usize]
            }
            Shape::Struct(ref members) => members.clone(),
            _ => return None,
        };
        let (mut cells, mut depth) = (Vec::new(), 0);
        for member in members {
            let entry = self
                .entries
                .get(&member)
                .filter(|_| self.is_data(member) && cells.len() <= MAX_CELLS)?;
            cells.extend(&entry.cells);
            depth = depth.max(entry.depth + 1);
        }
        ((1..=MAX_CELLS).contains(&cells.len()) && depth <= MAX_DEPTH).then_some((cells, depth))
    }

    pub(super) fn contains(&self, id: Id) -> bool {
        self.entries.contains_key(&id)
    }

    pub(super) fn shape(&self, id: Id) -> &Shape {
        self.entries.get(&id).map_or(&Shape::Other, |entry| &entry.shape)
    }

    pub(super) fn cells(&self, id: Id) -> &[Cell] {
        self.entries.get(&id).map_or(&[Cell::Opaque(0)], |entry| &entry.cells)
    }

    /// Whether all its cells are scalars.
    pub(super) fn is_data(&self, id: Id) -> bool {
        matches!(self.cells(id), [Cell::Scalar(_), ..])
    }

    /// Notes that the module has an `OpPhi` or an `OpSelect` of this type.
    pub(super) fn note_choice(&mut self, id: Id) {
        self.chosen.insert(id);
    }

    /// Whether a phi may have this type, with the capabilities that the module has.
    pub(super) fn can_merge(&self, id: Id) -> bool {
        let always = match *self.shape(id) {
            Shape::Pointer { class, .. } => class == StorageClass::PhysicalStorageBuffer as u32,
            Shape::Row { element, .. } => {
                !matches!(self.shape(element), Shape::Handle | Shape::Other)
            }
            Shape::Scalar(_) | Shape::Struct(_) | Shape::Cooperative => true,
            Shape::Void | Shape::Handle | Shape::Other => false,
        };
        always || self.chosen.contains(&id)
    }

    pub(super) fn pointee(&self, pointer: Id) -> Option<Id> {
        match *self.shape(pointer) {
            Shape::Pointer { pointee, .. } => Some(pointee),
            _ => None,
        }
    }

    /// The type of a member, and its first cell if the composite is data.
    pub(super) fn member(&self, composite: Id, index: u32) -> Option<(Id, usize)> {
        match self.shape(composite) {
            &Shape::Row { element, length } if length.is_none_or(|length| index < length) => {
                Some((element, index as usize * self.cells(element).len()))
            }
            Shape::Struct(members) => {
                let member = *members.get(index as usize)?;
                Some((
                    member,
                    members[..index as usize].iter().map(|&before| self.cells(before).len()).sum(),
                ))
            }
            _ => None,
        }
    }

    /// The members of a data type, each with its cells. A scalar has none.
    pub(super) fn members(
        &self,
        composite: Id,
    ) -> impl Iterator<Item = (Id, std::ops::Range<usize>)> {
        let members = (0..).map_while(move |index| self.member(composite, index));
        members.map(|(member, first)| (member, first..first + self.cells(member).len()))
    }

    /// The type and the first cell that these indices lead to.
    pub(super) fn walk(&self, composite: Id, path: &[u32]) -> Option<(Id, usize)> {
        path.iter().try_fold((composite, 0), |(ty, first), &index| {
            self.member(ty, index).map(|(member, offset)| (member, first + offset))
        })
    }

    /// The indices that lead to a cell of a data type.
    pub(super) fn path_to(&self, mut ty: Id, mut cell: usize) -> Vec<u32> {
        let mut path = Vec::new();
        while let Some((index, (member, cells))) =
            self.members(ty).enumerate().find(|(_, (_, at))| at.contains(&cell))
        {
            path.push(index as u32);
            (ty, cell) = (member, cell - cells.start);
        }
        path
    }

    /// The number of cells in a column of a matrix, or 1 for a vector.
    pub(super) fn rows(&self, ty: Id) -> usize {
        self.member(ty, 0).map_or(1, |(column, _)| self.cells(column).len())
    }
}
