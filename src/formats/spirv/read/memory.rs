//! Promotes variables to slots, and tracks the pointers into the memory that remains.

use spirv::{BuiltIn, Decoration, ExecutionModel, Op as Spv, StorageClass};

use super::{Amendment, Binding, Place, Purpose, Reader};
use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::flat::{Action, Operand, Part, Role, SourceId, Step, Val};
use crate::formats::spirv::interface::Path;
use crate::formats::spirv::module::EntryPoint;
use crate::formats::spirv::types::{Cell, Shape};
use crate::formats::spirv::{Obstacle, Stop};
use crate::ir::graph::{NodeId, ROOT_SCOPE};

/// The longest chain of pointers and images that are made from each other.
const MAX_HANDLE_DEPTH: usize = 32;

/// What is known of a pointer or an image.
#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    /// The variable that it points into, and the graph node that stands for that memory.
    pub(super) root: Option<(Id, NodeId)>,
    pub(super) read_only: bool,
    /// The indices from the variable, where they are constants.
    pub(super) path: Path,
    /// For an image, the variable that it was loaded from, and where in that.
    pub(super) image: Option<(Id, Path)>,
    depth: usize,
}

/// A promoted output variable, which is written once, at the end.
#[derive(Debug)]
pub(super) struct PromotedOutput {
    place: Place,
    initial: Val,
}

impl<'a> Reader<'_, 'a> {
    /// Allocates slots for a variable, if it can be promoted.
    fn promote(&mut self, variable: Inst<'a>) -> Result<Option<Place>, Stop> {
        let (pointer, id) = variable.needed_result()?;
        let ty = self
            .module
            .types
            .pointee(pointer)
            .ok_or_else(|| variable.error("has a type that is no pointer"))?;
        let is_special = [Decoration::NonUniform, Decoration::Volatile]
            .iter()
            .any(|&mark| self.module.is_decorated(id, mark));
        if !self.module.types.is_data(ty) || is_special || self.plan.in_memory.contains(&id) {
            return Ok(None);
        }
        let slot = self.allocate(ty);
        if self.purpose == Purpose::FindUnsetReads {
            let leaves = self.cells[slot..].iter().map(|&cell| self.graph.leaf(cell)).collect();
            let action = Action::Copy(variable, Vec::new());
            let source = self.push_source(action, Role::InitialContents, Some(ty), leaves);
            self.write_slots(slot, ty, &self.result_of(source, ty), variable)?;
        }
        Ok(Some(Place { variable: id, slot, ty }))
    }

    /// Promotes the private variables, and the outputs in the stages where nothing else can read them.
    pub(super) fn promote_globals(
        &mut self,
        entry: &EntryPoint,
        start: Inst<'a>,
    ) -> Result<(), Stop> {
        use ExecutionModel::{Fragment, TessellationEvaluation, Vertex};
        let owns_outputs = matches!(entry.model, Some(Vertex | TessellationEvaluation | Fragment));
        self.count_work(self.module.preamble / 8, start)?;
        for &inst in
            self.module.insts[..self.module.preamble].iter().filter(|inst| inst.is(Spv::Variable))
        {
            let class = StorageClass::from_u32(inst.operand(0)?);
            let is_output = class == Some(StorageClass::Output) && owns_outputs;
            if (is_output || class == Some(StorageClass::Private))
                && let Some(place) = self.promote(inst)?
            {
                self.globals.insert(place.variable, Binding::Place(place));
                self.initialize(inst)?;
                self.count_work(0, inst)?;
                if is_output {
                    self.outputs.push(PromotedOutput {
                        place,
                        initial: self.read_slots(place.slot, place.ty),
                    });
                }
            }
        }
        Ok(())
    }

    pub(super) fn declare_variable(&mut self, inst: Inst<'a>) -> Result<(), Stop> {
        let (pointer, id) = inst.needed_result()?;
        let binding = match self.promote(inst)? {
            Some(place) => Binding::Place(place),
            None => {
                let (action, token) = (
                    Action::Copy(inst, vec![Operand::Word(inst.operand(0)?)]),
                    self.graph.leaf(Cell::Opaque(pointer)),
                );
                let source = self.push_source(action, Role::Variable, Some(pointer), vec![token]);
                self.sources[source].scope = ROOT_SCOPE;
                self.note_root(source, inst);
                Binding::Value(self.result_of(source, pointer))
            }
        };
        self.frame.bindings.insert(id, binding);
        Ok(self.count_work(0, inst)?)
    }

    pub(super) fn initialize(&mut self, variable: Inst<'a>) -> Result<(), Stop> {
        let Some(&initializer) = variable.operands().get(1) else { return Ok(()) };
        let value = self.value(initializer, variable)?;
        match self.binding(variable.needed_result()?.1, variable)? {
            Binding::Place(place) => self.write_slots(place.slot, place.ty, &value, variable)?,
            Binding::Value(pointer) => self.store(pointer, Vec::new(), value),
        }
        Ok(())
    }

    fn store(&mut self, variable: Val, path: Vec<u32>, value: Val) {
        let source = self.push_source(
            Action::Store { variable, path, value },
            Role::Effect,
            None,
            Vec::new(),
        );
        self.steps.push(Step::Source(source));
        self.note_writes(source);
    }

    pub(super) fn store_outputs(&mut self) {
        for PromotedOutput { place, initial } in std::mem::take(&mut self.outputs) {
            self.globals.remove(&place.variable);
            let inst = self.module.definition(place.variable).expect("it was promoted");
            let variable = self.value(place.variable, inst).expect("a global variable is a value");
            let last = self.read_slots(place.slot, place.ty);
            self.keep_branches_of(&last);
            let mut pending = vec![(Vec::new(), place.ty, 0..last.parts.len())];
            while let Some((path, ty, cells)) = pending.pop() {
                let types = &self.module.types;
                let is_vector =
                    self.module.definition(ty).is_some_and(|inst| inst.is(Spv::TypeVector));
                if last.parts[cells.clone()] == initial.parts[cells.clone()] {
                    continue;
                }
                if is_vector || matches!(types.shape(ty), Shape::Scalar(_)) {
                    self.store(variable.clone(), path, Val { ty, parts: last.parts[cells].into() });
                    continue;
                }
                let members = types.members(ty).zip(0..).map(|((member, at), index)| {
                    (
                        [&path[..], &[index]].concat(),
                        member,
                        cells.start + at.start..cells.start + at.end,
                    )
                });
                pending.extend(members.collect::<Vec<_>>().into_iter().rev());
            }
        }
    }

    /// A load, a store or an access chain.
    pub(super) fn access(&mut self, inst: Inst<'a>) -> Result<Option<Binding>, Stop> {
        if !inst.is(Spv::Store) {
            inst.needed_result()?;
        }
        let Binding::Place(place) = self.binding(inst.operand(0)?, inst)? else {
            return Ok(self.access_memory(inst)?.map(Binding::Value));
        };
        if inst.is(Spv::Store) {
            let value = self.value(inst.operand(1)?, inst)?;
            if self.must_be_stored(&value) {
                self.amendments.push(Amendment::KeepInMemory(place.variable));
            }
            self.keep_if_named(&[place.variable, inst.operand(0)?], &value.parts);
            self.note_variable(place.variable, &value);
            self.write_slots(place.slot, place.ty, &value, inst)?;
            return Ok(None);
        }
        if inst.result().is_some_and(|(_, id)| self.module.is_decorated(id, Decoration::NonUniform))
        {
            self.amendments.push(Amendment::KeepInMemory(place.variable));
        }
        if inst.is(Spv::Load) {
            let value = self.read_slots(place.slot, place.ty);
            self.keep_branches_of(&value);
            self.keep_if_named(&[place.variable, inst.operand(0)?], &value.parts);
            return Ok(Some(Binding::Value(value)));
        }
        let mut member = place;
        for &index in &inst.operands()[1..] {
            let index = constant_index(self.value(index, inst)?.parts[0]);
            let types = &self.module.types;
            let found = index.and_then(|index| types.member(member.ty, index)).or_else(|| {
                // The variable cannot be promoted. This attempt is discarded, so any element will
                // do.
                self.amendments.push(Amendment::KeepInMemory(place.variable));
                types.member(member.ty, 0)
            });
            let (ty, offset) = found.ok_or_else(|| inst.error("has too many indices"))?;
            member = Place { slot: member.slot + offset, ty, ..place };
        }
        Ok(Some(Binding::Place(member)))
    }

    /// Names the uniform operations of a value after the variable that it is stored in.
    fn note_variable(&mut self, variable: Id, value: &Val) {
        let nodes = value.parts.iter().map(|part| part.node(&self.sources));
        for (cell, node) in nodes.enumerate() {
            let Some(node) = node.map(|node| &mut self.graph[node]) else { continue };
            if node.uniform && node.is_operation() && node.info.variable.is_none() {
                let suffix = match value.parts.len() {
                    1 => String::new(),
                    2..=4 => format!(".{}", &"xyzw"[cell..=cell]),
                    _ => format!(".{cell}"),
                };
                node.info.variable = self.module.name(variable).map(|name| (name + &suffix).into());
            }
        }
    }

    /// Repeats the definition of a pointer or an image at a use outside the defining construct. A
    /// phi cannot carry such a value, but phis can carry its indices. The definition dominates the
    /// use, so its operands are unchanged.
    pub(super) fn rematerialize(&mut self, id: Id, value: &Val) -> Result<Option<Binding>, Stop> {
        let maker = value.parts[0].source().map(|source| &self.sources[source]);
        match maker.filter(|source| source.role == Role::Handle).map(|source| &source.action) {
            Some(&Action::Copy(inst, _)) if inst.result().is_some_and(|(_, own)| own == id) => {
                self.instruction(inst)?;
                Ok(self.frame.bindings.get(&id).cloned())
            }
            _ => Ok(None),
        }
    }

    /// Reads an `OpCopyMemory` from a promoted variable as a load and a store, so that a write to
    /// the position is recognized in this form too. Returns `false` for any other copy.
    pub(super) fn copy_from_slots(&mut self, inst: Inst<'a>) -> Result<bool, Stop> {
        let &[target, source] = inst.operands() else { return Ok(false) };
        let Binding::Place(source) = self.binding(source, inst)? else { return Ok(false) };
        let value = self.read_slots(source.slot, source.ty);
        self.keep_branches_of(&value);
        match self.binding(target, inst)? {
            Binding::Place(place) => {
                self.keep_if_named(&[place.variable, target], &value.parts);
                self.write_slots(place.slot, place.ty, &value, inst)?
            }
            Binding::Value(pointer) => self.store(pointer, Vec::new(), value),
        }
        Ok(true)
    }

    fn access_memory(&mut self, inst: Inst<'a>) -> Result<Option<Val>, Stop> {
        let operands = self.operands(inst)?;
        if !inst.is(Spv::Load) {
            let is_chain = !inst.is(Spv::Store);
            return self.opaque(
                inst,
                operands,
                if is_chain { Role::Handle } else { Role::Effect },
                is_chain,
            );
        }
        let (ty, _) = inst.needed_result()?;
        let address = match &operands[..] {
            [Operand::Value(pointer)] => {
                self.address(pointer.parts[0]).filter(|address| address.read_only).cloned()
            }
            _ => None,
        };
        let Some(Address { root: Some((variable, _)), path, .. }) = address else {
            return self.opaque(inst, operands, Role::Effect, false);
        };
        let types = &self.module.types;
        match path.into_iter().collect::<Option<Vec<u32>>>() {
            Some(path) if types.is_data(ty) => {
                let class = self.module.definition(variable).map(|inst| inst.operands()[0]);
                let is_input = class == Some(StorageClass::Input as u32);
                let pointee = self.module.type_of(variable).and_then(|own| types.pointee(own));
                let is_guarded = !is_input && class != Some(StorageClass::PushConstant as u32)
                    || pointee.and_then(|pointee| types.walk(pointee, &path)).is_none();
                let leaf = |(index, &cell): (usize, &Cell)| {
                    let key = [&[variable], &path[..], &types.path_to(ty, index)].concat();
                    *self.read_only_leaves.entry((key, cell)).or_insert_with(|| {
                        let leaf = self.graph.leaf(cell);
                        self.graph.make_ubiquitous(leaf);
                        self.graph.nodes[leaf].uniform = !is_input;
                        self.graph.nodes[leaf].info.guarded = is_guarded;
                        leaf
                    })
                };
                let leaves: Vec<NodeId> = types.cells(ty).iter().enumerate().map(leaf).collect();
                for &leaf in leaves.iter().filter(|_| is_guarded) {
                    let scopes = self.guarded_loads.entry(leaf).or_default();
                    scopes.retain(|&scope| self.graph.is_open(scope));
                    scopes.extend(scopes.is_empty().then_some(self.graph.scope));
                }
                let action = Action::Copy(inst, operands);
                let source = self.push_source(action, Role::ReadOnly, Some(ty), leaves);
                self.note_input(source);
                self.steps.push(Step::Source(source));
                Ok(Some(self.result_of(source, ty)))
            }
            _ => self.opaque(
                inst,
                operands,
                if *types.shape(ty) == Shape::Handle { Role::Handle } else { Role::Opaque },
                true,
            ),
        }
    }

    pub(super) fn address(&self, pointer: Part) -> Option<&Address> {
        self.addresses.get(&pointer.source()?)
    }

    pub(super) fn note_root(&mut self, source: SourceId, inst: Inst) {
        if let Some((_, id)) = inst.result().filter(|_| inst.is(Spv::Variable)) {
            let (token, read_only) =
                (self.sources[source].results[0], self.module.is_read_only(inst));
            self.graph.nodes[token].uniform =
                read_only && inst.operands()[0] != StorageClass::Input as u32;
            self.addresses.insert(
                source,
                Address { root: Some((id, token)), read_only, ..Address::default() },
            );
        }
    }

    /// Records where a new pointer or image points, and hoists it to the innermost scope of its
    /// operands.
    pub(super) fn note_handle(&mut self, source: SourceId, inst: Inst) -> Result<(), Stop> {
        let parts = self.sources[source].parts();
        let scopes = parts
            .iter()
            .filter_map(|part| Some(self.graph.resolve(self.sources[part.source()?].scope)));
        self.sources[source].scope = scopes.max().unwrap_or(ROOT_SCOPE);
        let depth =
            1 + parts.iter().filter_map(|&part| Some(self.address(part)?.depth)).sum::<usize>();
        if depth > MAX_HANDLE_DEPTH {
            return Err(Obstacle::LongHandleChain.into());
        }
        let leaves_variable = inst.is(Spv::Load) || inst.is(Spv::ImageTexelPointer);
        let base = parts.first().and_then(|&base| self.address(base)).filter(|_| !leaves_variable);
        let mut address = Address { depth, ..base.cloned().unwrap_or_default() };
        address.path.extend(parts.iter().skip(1).map(|&index| constant_index(index)));
        if let Some(pointer) = parts.first().filter(|_| inst.is(Spv::Load)) {
            address.image =
                self.address(*pointer).and_then(|own| Some((own.root?.0, own.path.clone())));
        }
        self.addresses.insert(source, address);
        Ok(())
    }

    /// Records that the memory which an instruction may write depends on its other operands and on
    /// the enclosing conditions. Marks the values that it writes to a position or an `Invariant`
    /// output.
    pub(super) fn note_writes(&mut self, source: SourceId) {
        let (parts, extra) = match &self.sources[source].action {
            Action::Copy(inst, _) if inst.is(Spv::Load) => return,
            Action::Store { path, .. } => {
                (self.sources[source].parts(), path.iter().copied().map(Some).collect())
            }
            _ => (self.sources[source].parts(), Vec::new()),
        };
        for &pointer in &parts {
            let Some(Address { root: Some((variable, token)), read_only: false, path, .. }) =
                self.address(pointer)
            else {
                continue;
            };
            let (token, path) = (*token, [&path[..], &extra].concat());
            let position = self.module.covers(
                *variable,
                &path,
                &[Decoration::BuiltIn as u32, BuiltIn::Position as u32],
            );
            let invariant =
                position || self.module.covers(*variable, &path, &[Decoration::Invariant as u32]);
            let is_kept = self.known.keeps(*variable);
            let written: Vec<NodeId> = parts
                .iter()
                .filter(|&&part| part != pointer)
                .map(|&part| self.node(part))
                .collect();
            for &node in written.iter().filter(|_| position) {
                self.graph.nodes[node].marks.position.get_or_insert(self.positions);
                self.positions += 1;
            }
            for node in written.into_iter().chain(self.guards.iter().copied()) {
                let is_computed = self.graph.as_constant(node).is_none();
                self.graph.nodes[node].marks.precise |= is_kept && is_computed;
                self.graph.nodes[node].marks.invariant |= invariant;
                self.graph.pending_influences.push((token, node));
                self.work += 1;
            }
        }
    }
}

pub(super) fn constant_index(part: Part) -> Option<u32> {
    match part {
        Part::Const(_, index) => u32::try_from(index.bits()).ok(),
        _ => None,
    }
}
