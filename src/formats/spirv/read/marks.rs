//! What decorations and execution modes allow an optimizer to do with an operation.

use spirv::Decoration;

use super::Reader;
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::flat::{Action, Part, SourceId, Val};
use crate::formats::spirv::module::grants_all;
use crate::formats::spirv::types::Cell;
use crate::ir::graph::{Def, Marks, NodeId};
use crate::ir::{Kind, Type};

impl Reader<'_, '_> {
    /// The marks of an instruction. `None` if it has a decoration that has to stay on it.
    pub(super) fn marks(&self, (ty, id): (Id, Id), operands: &[&Val]) -> Option<Marks> {
        let cell = |ty: Id| self.module.types.cells(ty)[0];
        let mut cells = operands.iter().map(|value| cell(value.ty)).chain([cell(ty)]);
        let mut precise = cells.any(|cell| self.is_strict(cell));
        let mut mediump = false;
        for decoration in self.module.decorations(id) {
            match (Decoration::from_u32(decoration[0])?, &decoration[1..]) {
                (Decoration::RelaxedPrecision, _) => mediump = true,
                (Decoration::NoContraction, _) => precise = true,
                (Decoration::FPFastMathMode, &[mask]) => precise |= !grants_all(mask),
                (Decoration::NoSignedWrap | Decoration::NoUnsignedWrap, _) => {}
                _ => return None,
            }
        }
        let is_integer =
            matches!(cell(ty), Cell::Scalar(Type { kind: Kind::Int | Kind::Uint, .. }));
        let narrow_integer = mediump && is_integer;
        // A boolean cannot be decorated. As in GLSL ES, a comparison has the precision of its operands.
        if cell(ty) == Cell::Scalar(Type::BOOL) {
            mediump = self.are_mediump(operands.iter().flat_map(|value| value.parts.to_vec()));
        }
        Some(Marks { exact: precise, precise, mediump, narrow_integer, ..Marks::default() })
    }

    /// The marks of the select that replaces a phi of these arms.
    pub(super) fn select_marks(&self, cell: Cell, arms: [Part; 2]) -> Marks {
        let precise = self.is_strict(cell);
        let is_float = matches!(cell, Cell::Scalar(Type { kind: Kind::Float | Kind::Bool, .. }));
        let fits_a_half = |part| !matches!(part, Part::Const(Type::F32, k) if !k.fits_a_half());
        let mediump = is_float && self.are_mediump(arms) && arms.into_iter().all(fits_a_half);
        Marks { exact: precise, precise, mediump, ..Marks::default() }
    }

    fn is_strict(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Scalar(ty) if ty.kind == Kind::Float && self.controls.strict.contains(&ty.size))
    }

    /// Whether some of these parts are mediump, and the rest are constants within a half's range.
    fn are_mediump(&self, parts: impl IntoIterator<Item = Part>) -> bool {
        let mut found = false;
        for part in parts {
            match part {
                Part::Const(Type::F32, value) if value.float().abs() <= half::f16::MAX.into() => {}
                Part::Const(Type::BOOL, _) => {}
                _ if part.node(&self.sources).is_some_and(|node| self.is_mediump(node)) => {
                    found = true
                }
                _ => return false,
            }
        }
        found
    }

    fn is_mediump(&self, node: NodeId) -> bool {
        let node = &self.graph.nodes[node];
        node.marks.mediump && matches!(node.ty.kind, Kind::Float | Kind::Bool)
    }

    /// Marks the leaves that an instruction has just made, if it is `RelaxedPrecision`.
    pub(super) fn note_precision(&mut self, id: Id, value: &Val) {
        let made_here = |part: &&Part| {
            let source = part.source().map(|source| &self.sources[source].action);
            matches!(source, Some(Action::Copy(inst, _)) if inst.result().is_some_and(|own| own.1 == id))
        };
        if self.module.is_decorated(id, Decoration::RelaxedPrecision) {
            for part in value.parts.iter().filter(made_here) {
                let node =
                    &mut self.graph.nodes[part.node(&self.sources).expect("a source made it")];
                node.marks.mediump |=
                    matches!(node.def, Def::Opaque(_)) && node.info.origin == Some(*part);
            }
        }
    }

    /// Whether a value is a conversion with `FPRoundingMode`, which only a store may use.
    pub(super) fn must_be_stored(&self, value: &Val) -> bool {
        let source = value.parts.first().and_then(|part| part.source());
        source.is_some_and(|source| self.source_has(source, &[Decoration::FPRoundingMode]))
    }

    /// Whether a source is an instruction with one of these decorations.
    pub(super) fn source_has(&self, source: SourceId, decorations: &[Decoration]) -> bool {
        let Action::Copy(inst, _) = self.sources[source].action else { return false };
        inst.result().is_some_and(|(_, id)| {
            decorations.iter().any(|&decoration| self.module.is_decorated(id, decoration))
        })
    }
}
