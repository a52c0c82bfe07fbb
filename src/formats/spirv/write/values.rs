//! Writes the module's own instructions, and assembles their operands from cells.

use spirv::Op as Spv;

use super::Obstacle;
use super::control::{Key, Writer};
use super::live::Ref;
use crate::formats::spirv::binary::{self, Id};
use crate::formats::spirv::flat::{Action, Operand, Part, Role, SourceId, Val};
use crate::formats::spirv::types::{Cell, Shape};
use crate::ir::graph::{NodeId, ScopeId};
use crate::ir::{Scalar, Type};

impl Writer<'_, '_, '_> {
    pub(super) fn define(&mut self, key: Key, id: Id, cell: Cell) {
        self.written.insert(key, (id, cell, self.scope));
    }

    pub(super) fn lookup(&self, key: &Key) -> Option<(Id, Cell)> {
        self.written
            .get(key)
            .filter(|(.., scope)| self.open.contains(scope))
            .map(|&(id, cell, _)| (id, cell))
    }

    pub(super) fn require(&mut self, key: &Key) -> (Id, Cell) {
        self.lookup(key).unwrap_or_else(|| {
            self.obstacle = Some(Obstacle::NotDominated);
            (0, Cell::Opaque(0))
        })
    }

    pub(super) fn instruction(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.declarations.fresh();
        binary::push(&mut self.code, op as u32, &[&[ty, id], operands]);
        id
    }

    /// Writes an extraction, a construction or a bitcast, or reuses a dominating one.
    fn shared_instruction(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let key = Key::Pure([&[op as u32, ty], operands].concat());
        self.lookup(&key).map(|(id, _)| id).unwrap_or_else(|| {
            let id = self.instruction(op, ty, operands);
            self.define(key, id, Cell::Opaque(ty));
            id
        })
    }

    /// Writes a source, and returns the id of its result.
    pub(super) fn source(&mut self, number: SourceId) -> Id {
        let source = &self.rewrite.flat.sources[number];
        let within = self.rewrite.region_of(source);
        let id = match &source.action {
            Action::Copy(inst, operands) => {
                let mut words: Vec<u32> =
                    operands.iter().map(|operand| self.operand(operand, within)).collect();
                if let (Some(Spv::ShiftLeftLogical | Spv::ShiftRightLogical), &[shift]) =
                    (inst.op(), &source.results[..])
                    && self.rewrite.graph[shift].info.time == number
                    && let Some(count) = self.rotation_count(shift)
                {
                    words[1] = count;
                } else if let Some((count, mask)) = self.rewrite.unmasked_shift(source) {
                    let mask = self.assemble(count.ty, &vec![Ref::Const(mask); count.parts.len()]);
                    words[1] =
                        self.shared_instruction(Spv::BitwiseAnd, count.ty, &[words[1], mask]);
                }
                let result = inst.result().map(|(ty, old)| {
                    let id = self.declarations.fresh();
                    self.declarations.copy_notes(old, id);
                    [ty, id]
                });
                binary::push(
                    &mut self.code,
                    inst.opcode(),
                    &[result.as_ref().map_or(&[], |result| result), &words],
                );
                result.map_or(0, |[_, id]| id)
            }
            &Action::Select(cell, parts) => {
                let (ty, operands) =
                    (self.declarations.cell_type(cell), parts.map(|part| self.part(part, within)));
                self.instruction(Spv::Select, ty, &operands)
            }
            Action::Store { variable, path, value } => {
                let operands =
                    [self.member_pointer(variable, path, value.ty), self.value(value, None)];
                self.emit(Spv::Store, &operands);
                0
            }
            Action::Global(_) | Action::Phi(..) => unreachable!("it is not a step"),
        };
        self.define(Key::Source(number), id, Cell::Opaque(0));
        for &leaf in source.results.iter().filter(|_| source.role == Role::ReadOnly) {
            self.define(Key::ReadOnly(leaf), number as Id, Cell::Opaque(0));
        }
        id
    }

    fn member_pointer(&mut self, variable: &Val, path: &[u32], ty: Id) -> Id {
        let mut operands = vec![self.value(variable, None)];
        match *self.declarations.module.types.shape(variable.ty) {
            Shape::Pointer { class, .. } if !path.is_empty() => {
                operands.extend(
                    path.iter()
                        .map(|&index| self.declarations.constant(Type::I32, Scalar::from(index))),
                );
                let pointer = self.declarations.pointer_type(class, ty);
                self.instruction(Spv::AccessChain, pointer, &operands)
            }
            _ => operands[0],
        }
    }

    fn operand(&mut self, operand: &Operand, within: Option<ScopeId>) -> u32 {
        match *operand {
            Operand::Word(word) => word,
            Operand::Value(ref value) => self.value(value, within),
            Operand::Pinned(id, ref value) => {
                let current = self.value(value, within);
                match self.pinned.get(&id) {
                    Some((earlier, scope)) if *earlier == current && self.open.contains(scope) => {}
                    Some(_) => self.obstacle = Some(Obstacle::UnknownInstructionCopied),
                    None => {
                        self.emit(Spv::CopyObject, &[value.ty, id, current]);
                        self.pinned.insert(id, (current, self.scope));
                    }
                }
                id
            }
        }
    }

    /// The id of a source's whole result.
    fn result(&mut self, number: SourceId) -> Id {
        let source = &self.rewrite.flat.sources[number];
        match source.action {
            Action::Global(id) => id,
            _ if source.role == Role::Handle => self.source(number),
            _ => self.require(&Key::Source(number)).0,
        }
    }

    pub(super) fn cell_of(&self, part: Part) -> Cell {
        part.cell(&self.rewrite.flat.sources, &self.declarations.module.types)
    }

    /// The id of a part, or of its replacement, with the type of the part.
    pub(super) fn part(&mut self, part: Part, within: Option<ScopeId>) -> Id {
        self.cell_as(self.rewrite.part_ref(part, within), self.cell_of(part))
    }

    fn value(&mut self, value: &Val, within: Option<ScopeId>) -> Id {
        let refs: Vec<Ref> =
            value.parts.iter().map(|&part| self.rewrite.part_ref(part, within)).collect();
        self.assemble(value.ty, &refs)
    }

    /// Builds a value of this type from its cells. The depth of types is limited, so recursion is
    /// safe.
    fn assemble(&mut self, ty: Id, refs: &[Ref]) -> Id {
        let types = &self.declarations.module.types;
        if !types.is_data(ty) || matches!(types.shape(ty), Shape::Scalar(_)) {
            return self.cell_as(refs[0], types.cells(ty)[0]);
        }
        if let Ref::Part(Part::Of(source, 0)) = refs[0]
            && self.rewrite.flat.sources[source as usize].ty == Some(ty)
            && refs.iter().zip(0..).all(|(&cell, index)| cell == Ref::Part(Part::Of(source, index)))
        {
            return self.result(source as SourceId);
        }
        if refs.iter().all(|cell| matches!(cell, Ref::Part(Part::Undef(_)))) {
            return self.declarations.undefined(ty);
        }
        let members: Vec<Id> =
            types.members(ty).map(|(member, cells)| self.assemble(member, &refs[cells])).collect();
        match refs.iter().all(|cell| cell.constant().is_some()) {
            true => self.declarations.composite(ty, &members),
            false => self.shared_instruction(Spv::CompositeConstruct, ty, &members),
        }
    }

    /// The id of a cell as a value of the wanted type, which has the same size. Adds a bitcast if
    /// needed.
    pub(super) fn cell_as(&mut self, cell: Ref, wanted: Cell) -> Id {
        let (id, found) = match (cell, wanted) {
            (Ref::Const(value) | Ref::Part(Part::Const(_, value)), Cell::Scalar(ty)) => {
                return self.declarations.constant(ty, value);
            }
            (Ref::Part(Part::Of(source, index)), _) => {
                self.extract(source as SourceId, index as usize)
            }
            (Ref::Node(node), _) => self.require(&Key::Node(node)),
            (Ref::ReadOnly(leaf), _) => self.read_only_leaf(leaf),
            (Ref::Precomputed(node), _) => self.precomputed(node),
            _ => {
                let ty = self.declarations.cell_type(wanted);
                return self.declarations.undefined(ty);
            }
        };
        match wanted {
            Cell::Scalar(_) if found != wanted => {
                let ty = self.declarations.cell_type(wanted);
                self.shared_instruction(Spv::Bitcast, ty, &[id])
            }
            _ => id,
        }
    }

    fn extract(&mut self, source: SourceId, index: usize) -> (Id, Cell) {
        let (whole, cell) = (self.result(source), self.cell_of(Part::of(source, index)));
        let types = &self.declarations.module.types;
        let composite = self.rewrite.flat.sources[source].ty.filter(|&ty| types.is_data(ty));
        let path = composite.map(|ty| types.path_to(ty, index)).unwrap_or_default();
        if path.is_empty() {
            return (whole, cell);
        }
        let ty = self.declarations.cell_type(cell);
        (self.shared_instruction(Spv::CompositeExtract, ty, &[&[whole], &path[..]].concat()), cell)
    }

    /// A scalar of read-only memory, from a dominating load or else from a new one.
    fn read_only_leaf(&mut self, leaf: NodeId) -> (Id, Cell) {
        let source = self
            .lookup(&Key::ReadOnly(leaf))
            .map(|(source, _)| source as SourceId)
            .unwrap_or_else(|| {
                let origin = self.rewrite.graph.nodes[leaf]
                    .info
                    .origin
                    .and_then(Part::source)
                    .expect("a load made it");
                if self.lookup(&Key::Source(origin)).is_none() {
                    self.source(origin);
                }
                origin
            });
        let index =
            self.rewrite.flat.sources[source].results.iter().position(|&result| result == leaf);
        self.extract(source, index.expect("the load holds it"))
    }
}
