//! Reads the instructions that produce values: constants, composites, arithmetic, and those that
//! are only copied.

use spirv::{GlslStd450Op as Glsl, NonsemanticShaderDebuginfo100Op as DebugOp, Op as Spv};

use super::fold::{Failure, Folder};
use super::meaning::Call;
use super::structure::is_debug;
use super::{Amendment, Binding, Local, Reader};
use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::flat::{Action, End, Operand, Part, Role, SourceId, Step, Val};
use crate::formats::spirv::module::InstSet;
use crate::formats::spirv::opcodes::Opcode;
use crate::formats::spirv::types::{Cell, Shape};
use crate::formats::spirv::{Obstacle, SpirvError, Stop, grammar};
use crate::ir::graph::{Marks, NodeId, ROOT_SCOPE};
use crate::ir::{Kind, Scalar};

/// The component of a shuffle that is undefined.
const NO_COMPONENT: u32 = u32::MAX;

impl<'a> Reader<'_, 'a> {
    pub(super) fn instruction(&mut self, inst: Inst<'a>) -> Result<Option<End>, Stop> {
        let binding = match inst.op() {
            _ if is_debug(self.module, inst) => {
                self.note_location(inst);
                None
            }
            Some(Spv::Nop) => None,
            Some(Spv::Variable) => self.initialize(inst).map(|()| None)?,
            Some(Spv::FunctionCall) => {
                let function = inst.operand(0)?;
                let arguments = inst.operands()[1..].iter().map(|&id| self.binding(id, inst));
                let arguments = arguments.collect::<Result<_, _>>()?;
                match self.call(function, arguments, inst)? {
                    Ok(result) => Some(Binding::Value(result)),
                    Err(end) => return Ok(Some(end)),
                }
            }
            Some(Spv::Phi) => {
                let (ty, id) = inst.needed_result()?;
                Some(Binding::Value(self.read_slots(self.frame.locals[&Local::Phi(id)], ty)))
            }
            Some(Spv::Load | Spv::Store | Spv::AccessChain | Spv::InBoundsAccessChain) => {
                self.access(inst)?
            }
            Some(Spv::CopyMemory) if self.copy_from_slots(inst)? => None,
            _ => self.compute(inst)?.map(Binding::Value),
        };
        if let (Some((ty, id)), Some(binding)) = (inst.result(), binding) {
            if let Binding::Value(value) = &binding {
                if self.module.types.cells(ty) != self.module.types.cells(value.ty) {
                    return Err(inst.error("has operands that do not fit its result type").into());
                }
                self.note_precision(id, value);
                self.keep_if_named(&[id], &value.parts);
                if let Some(&slot) = self.frame.locals.get(&Local::Escaping(id)) {
                    if self.must_be_stored(value) {
                        return Err(Obstacle::RoundedStore.into());
                    }
                    self.write_slots(slot, ty, value, inst)?;
                }
            }
            self.frame.bindings.insert(id, binding);
        }
        Ok(None)
    }

    fn note_location(&mut self, inst: Inst<'a>) {
        match (inst.op(), inst.operands().get(1).copied().and_then(DebugOp::from_u32)) {
            (Some(Spv::Line | Spv::NoLine), _)
            | (_, Some(DebugOp::DebugLine | DebugOp::DebugNoLine)) => {
                self.location.line = Some(inst);
            }
            (_, Some(DebugOp::DebugScope | DebugOp::DebugNoScope)) => {
                self.location.scope = Some(inst)
            }
            (_, Some(DebugOp::DebugFunctionDefinition)) if self.callers.len() == 1 => {
                self.prologue.push(inst)
            }
            _ => {}
        }
    }

    pub(super) fn undefined(&self, ty: Id) -> Val {
        Val {
            ty,
            parts: self.module.types.cells(ty).iter().map(|&cell| Part::Undef(cell)).collect(),
        }
    }

    pub(super) fn binding(&mut self, id: Id, user: Inst<'a>) -> Result<Binding, Stop> {
        if let (Some(&slot), Some(ty)) =
            (self.frame.locals.get(&Local::Escaping(id)), self.module.type_of(id))
        {
            return Ok(Binding::Value(self.read_slots(slot, ty)));
        }
        match self.frame.bindings.get(&id).or_else(|| self.globals.get(&id)) {
            Some(Binding::Value(value))
                if !value.parts.iter().all(|&part| self.is_visible(part)) =>
            {
                let value = value.clone();
                if let Some(binding) = self.rematerialize(id, &value)? {
                    return Ok(binding);
                }
                self.amendments.push(Amendment::Escape(id));
                Ok(Binding::Value(self.undefined(value.ty)))
            }
            Some(binding) => Ok(binding.clone()),
            None => {
                let global = self
                    .module
                    .definition(id)
                    .filter(|inst| inst.typed && self.module.is_global(id));
                let global = global.ok_or_else(|| {
                    user.error(format_args!("needs %{id}, which is no value there"))
                })?;
                let binding = Binding::Value(self.global(global)?);
                self.globals.insert(id, binding.clone());
                Ok(binding)
            }
        }
    }

    /// The value of an id. Using a pointer as a value keeps its variable in memory.
    pub(super) fn value(&mut self, id: Id, user: Inst<'a>) -> Result<Val, Stop> {
        Ok(match self.binding(id, user)? {
            Binding::Value(value) => value,
            Binding::Place(place) => {
                self.amendments.push(Amendment::KeepInMemory(place.variable));
                self.undefined(self.module.type_of(id).unwrap_or_default())
            }
        })
    }

    fn global(&mut self, inst: Inst<'a>) -> Result<Val, Stop> {
        let (ty, id) = inst.needed_result()?;
        let types = &self.module.types;
        let zero = |&cell: &Cell| match cell {
            Cell::Scalar(ty) => Part::Const(ty, Scalar::new(ty.size, 0)),
            Cell::Opaque(_) => Part::Undef(cell),
        };
        if let Some((scalar, value)) = self.module.scalar_constant(inst) {
            return Ok(Val { ty, parts: [Part::Const(scalar, value)].into() });
        }
        match inst.op().filter(|_| types.is_data(ty)) {
            Some(Spv::Undef) => return Ok(self.undefined(ty)),
            Some(Spv::ConstantNull) => {
                return Ok(Val { ty, parts: types.cells(ty).iter().map(zero).collect() });
            }
            // The members have smaller types, so this recursion ends.
            Some(Spv::ConstantComposite) => {
                let members = types.members(ty).map(|(member, _)| Some(member));
                if !members.eq(inst.operands().iter().map(|&member| self.module.type_of(member))) {
                    return Err(inst.error("has operands that do not fit its result type").into());
                }
                return Ok(Val { ty, parts: self.concatenated(inst)?.into() });
            }
            _ => {}
        }
        if let Some(value) = self.specialized(inst)? {
            return Ok(value);
        }
        let leaves: Vec<NodeId> =
            types.cells(ty).iter().map(|&cell| self.graph.leaf(cell)).collect();
        for &leaf in &leaves {
            self.graph.make_ubiquitous(leaf);
            self.graph.nodes[leaf].uniform = true;
        }
        let source = self.push_source(Action::Global(id), Role::Opaque, Some(ty), leaves);
        self.sources[source].scope = ROOT_SCOPE;
        self.note_root(source, inst);
        Ok(self.result_of(source, ty))
    }

    fn concatenated(&mut self, inst: Inst<'a>) -> Result<Vec<Part>, Stop> {
        let mut parts = Vec::new();
        for &id in inst.operands() {
            parts.extend_from_slice(&self.value(id, inst)?.parts);
        }
        Ok(parts)
    }

    /// The result of a source. Integers and booleans whose value is known are returned as constants.
    /// A float is left to the search, which knows where its bits must be kept.
    pub(super) fn result_of(&self, source: SourceId, ty: Id) -> Val {
        let cells =
            self.module.types.cells(ty).iter().zip(&self.sources[source].results).enumerate();
        let part = |(index, (&cell, &node))| match (cell, self.graph.known_value(node)) {
            (Cell::Scalar(ty), Some(value)) if ty.kind != Kind::Float => Part::Const(ty, value),
            _ => Part::of(source, index),
        };
        Val { ty, parts: cells.map(part).collect() }
    }

    pub(super) fn operands(&mut self, inst: Inst<'a>) -> Result<Vec<Operand>, Stop> {
        let is_id = grammar::id_operands(inst)
            .filter(|_| self.module.set_of(inst) != Some(InstSet::Foreign));
        let mut operands = Vec::new();
        for (place, &word) in inst.operands().iter().enumerate() {
            let is_function = self.module.functions.contains_key(&word);
            let is_local = self.frame.bindings.contains_key(&word);
            operands.push(match &is_id {
                Some(is_id) if !is_id[place] => Operand::Word(word),
                Some(_) if self.module.type_of(word).is_some() && !is_function => {
                    Operand::Value(self.value(word, inst)?)
                }
                Some(_) if self.module.is_global(word) => Operand::Word(word),
                Some(_) => {
                    return Err(inst
                        .error(format_args!("needs %{word}, which is no value there"))
                        .into());
                }
                None if is_function
                    && self
                        .callers
                        .iter()
                        .chain([&self.frame])
                        .all(|frame| frame.function != word) =>
                {
                    return Err(Obstacle::UnknownCall.into());
                }
                None if is_local || matches!(self.globals.get(&word), Some(Binding::Place(_))) => {
                    Operand::Pinned(word, self.value(word, inst)?)
                }
                None => Operand::Word(word),
            });
            self.work += 1;
        }
        Ok(operands)
    }

    /// Reads an instruction that is neither control flow nor a memory access.
    fn compute(&mut self, inst: Inst<'a>) -> Result<Option<Val>, Stop> {
        let operands = self.operands(inst)?;
        let values: Vec<&Val> = operands
            .iter()
            .filter_map(
                |operand| if let Operand::Value(value) = operand { Some(value) } else { None },
            )
            .collect();
        let glsl = (self.module.set_of(inst) == Some(InstSet::Glsl))
            .then(|| Glsl::from_u32(inst.operand(1).ok()?))
            .flatten();
        let is_pure = glsl.map_or(inst.op().is_some_and(grammar::is_pure), |op| {
            !matches!(op, Glsl::Modf | Glsl::Frexp)
        });
        let types = &self.module.types;
        if let Some((ty, id)) = inst.result()
            && let Some(marks) = self.marks((ty, id), &values)
        {
            if inst.is(Spv::Undef) {
                return Ok(Some(self.undefined(ty)));
            }
            if is_pure && types.is_data(ty) && values.iter().all(|value| types.is_data(value.ty)) {
                if let Some(parts) = self.rearranged(inst, &values)? {
                    return Ok(Some(Val { ty, parts: parts.into() }));
                }
                let opcode = glsl
                    .map(Opcode::Glsl)
                    .or(inst.op().map(Opcode::Core))
                    .expect("what is pure is known");
                if let Some(results) = self.arithmetic(inst, opcode, &values, marks)? {
                    let source = self.push_source(
                        Action::Copy(inst, operands),
                        Role::Arithmetic,
                        Some(ty),
                        results,
                    );
                    self.steps.push(Step::Source(source));
                    return Ok(Some(self.result_of(source, ty)));
                }
            }
        } else if is_pure {
            inst.needed_result()?;
        }
        let is_handle = |(ty, _)| matches!(types.shape(ty), Shape::Handle | Shape::Pointer { .. });
        let role = match inst.op() {
            Some(Spv::SampledImage | Spv::Image | Spv::ImageTexelPointer | Spv::CopyObject)
                if inst.result().is_some_and(is_handle) =>
            {
                Role::Handle
            }
            _ if is_pure => Role::Opaque,
            _ => Role::Effect,
        };
        self.opaque(inst, operands, role, is_pure)
    }

    /// The result of an instruction that only extracts, inserts or shuffles components.
    fn rearranged(&self, inst: Inst, values: &[&Val]) -> Result<Option<Vec<Part>>, SpirvError> {
        let types = &self.module.types;
        let all =
            || values.iter().flat_map(|value| value.parts.iter().copied()).collect::<Vec<_>>();
        let member = |composite: &Val, path: &[u32]| {
            let (ty, first) = types.walk(composite.ty, path)?;
            Some(first..first + types.cells(ty).len())
        };
        let inserted = |composite: &Val, object: &Val, path: &[u32]| {
            let mut parts = composite.parts.to_vec();
            parts.splice(member(composite, path)?, object.parts.iter().copied());
            Some(parts)
        };
        let index = |value: &Val| {
            if let Part::Const(_, index) = value.parts[0] {
                Some(index.bits() as u32)
            } else {
                None
            }
        };
        let parts = match (inst.op(), values) {
            (Some(Spv::CopyObject | Spv::CopyLogical | Spv::CompositeConstruct), _) => Some(all()),
            (Some(Spv::CompositeExtract), [from]) => {
                member(from, &inst.operands()[1..]).map(|at| from.parts[at].to_vec())
            }
            (Some(Spv::CompositeInsert), [object, into]) => {
                inserted(into, object, &inst.operands()[2..])
            }
            (Some(Spv::VectorShuffle), [first, _]) => {
                let (both, cell) = (all(), types.cells(first.ty)[0]);
                let pick = |&at: &u32| {
                    if at == NO_COMPONENT {
                        Some(Part::Undef(cell))
                    } else {
                        both.get(at as usize).copied()
                    }
                };
                inst.operands()[2..].iter().map(pick).collect()
            }
            (Some(Spv::Transpose), [matrix]) => {
                let rows = types.rows(matrix.ty);
                Some(
                    (0..rows)
                        .flat_map(|row| matrix.parts.iter().copied().skip(row).step_by(rows))
                        .collect(),
                )
            }
            (Some(Spv::VectorExtractDynamic), [from, at]) => {
                return Ok(index(at)
                    .and_then(|at| member(from, &[at]))
                    .map(|at| from.parts[at].to_vec()));
            }
            (Some(Spv::VectorInsertDynamic), [into, object, at]) => {
                return Ok(index(at).and_then(|at| inserted(into, object, &[at])));
            }
            _ => return Ok(None),
        };
        let cells = types.cells(inst.needed_result()?.0).iter().copied();
        let fitting = parts
            .filter(|parts| parts.iter().map(|&part| part.cell(&self.sources, types)).eq(cells));
        fitting.map(Some).ok_or_else(|| inst.error("has operands that do not fit its result type"))
    }

    pub(super) fn arithmetic(
        &mut self,
        inst: Inst,
        opcode: Opcode,
        values: &[&Val],
        marks: Marks,
    ) -> Result<Option<Vec<NodeId>>, SpirvError> {
        let cells = self.module.types.cells(inst.needed_result()?.0);
        let (Cell::Scalar(ty), Some(first)) = (cells[0], values.first()) else { return Ok(None) };
        let operands: Vec<Vec<NodeId>> = values
            .iter()
            .map(|value| value.parts.iter().map(|&part| self.node(part)).collect())
            .collect();
        let call = Call {
            operands: &operands,
            ty,
            cells: cells.len(),
            rows: self.module.types.rows(first.ty),
        };
        let mut folder =
            Folder { graph: &mut self.graph, supported: self.supported, marks, failure: None };
        let is_uniform = cells.iter().all(|&cell| cell == cells[0]);
        let Some(results) = is_uniform.then(|| folder.meaning(opcode, &call)).flatten() else {
            return Ok(None);
        };
        let fits = results.len() == cells.len()
            && results.iter().all(|&node| folder.graph.size(node) == ty.size);
        match folder.failure {
            None if fits => Ok(Some(results)),
            Some(Failure::Opaque) => Ok(None),
            _ => Err(inst.error("has operands that do not fit each other or its result type")),
        }
    }

    /// Adds an instruction that the graph does not model, so its results are leaves. If it is
    /// `repeatable`, it reuses the leaves of a dominating instruction with the same operands.
    pub(super) fn opaque(
        &mut self,
        inst: Inst<'a>,
        operands: Vec<Operand>,
        role: Role,
        repeatable: bool,
    ) -> Result<Option<Val>, Stop> {
        let ty = inst.result().map(|(ty, _)| ty);
        let mut key = vec![inst.opcode() as usize, ty.unwrap_or(0) as usize];
        // The same for the instruction's twin in the first arm of an `if`.
        let (mut rival_key, mut uniform) = (key.clone(), repeatable);
        for operand in &operands {
            match operand {
                &Operand::Word(word) => {
                    key.push(word as usize);
                    rival_key.push(word as usize);
                }
                Operand::Value(value) | Operand::Pinned(_, value) => {
                    for &part in &*value.parts {
                        let node = self.node(part);
                        key.push(node.index());
                        rival_key.push(self.graph.first_twin(node).index());
                        uniform &= self.graph.nodes[node].uniform;
                    }
                }
            }
        }
        let decorations = inst.result().into_iter().flat_map(|(_, id)| self.module.decorations(id));
        key.extend(decorations.flatten().map(|&word| word as usize));
        rival_key.extend(&key[rival_key.len()..]);
        let earlier = self
            .value_numbers
            .get(&key)
            .into_iter()
            .flatten()
            .rev()
            .map(|&equal| &self.sources[equal]);
        let equal = earlier
            .take_while(|_| repeatable)
            .find(|equal| self.graph.is_open(equal.scope))
            .map(|equal| equal.results.clone());
        let is_first = equal.is_none();
        let results = equal.unwrap_or_else(|| {
            let cells = ty.map_or(&[][..], |ty| self.module.types.cells(ty));
            let leaves: Vec<NodeId> = cells.iter().map(|&cell| self.graph.leaf(cell)).collect();
            leaves.iter().for_each(|&leaf| self.graph.nodes[leaf].uniform = uniform);
            leaves
        });
        let rival = self.value_numbers.get(&rival_key).and_then(|all| all.last());
        if let Some(&rival) = rival.filter(|_| repeatable && is_first) {
            self.graph.pair_leaves(&results, &self.sources[rival].results);
        }
        let source = self.push_source(Action::Copy(inst, operands), role, ty, results);
        self.note_input(source);
        match role {
            Role::Handle => self.note_handle(source, inst)?,
            _ => self.steps.push(Step::Source(source)),
        }
        if repeatable && is_first {
            self.value_numbers.entry(key).or_default().push(source);
        }
        if role == Role::Effect {
            self.note_writes(source);
        }
        Ok(ty.map(|ty| self.result_of(source, ty)))
    }
}
