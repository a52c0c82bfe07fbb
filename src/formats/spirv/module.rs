//! A module as it was read: every instruction, checked and indexed.

use std::ops::Range;

use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, Op as Spv,
    StorageClass,
};

use super::binary::{self, BOUND_WORD, Id, Inst};
use super::types::{Cell, Shape, Types};
use super::{SpirvError, grammar};
use crate::hash::{Map, Set};
use crate::ir::{Kind, Scalar, Size, Stage, Type};

/// An imported set of extended instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InstSet {
    Glsl,
    /// `NonSemantic.Shader.DebugInfo`
    Debug,
    /// Another set whose operands are all ids.
    Plain,
    /// A set with a grammar of its own.
    Foreign,
}

#[derive(Clone, Debug)]
pub(super) struct EntryPoint {
    pub(super) model: Option<ExecutionModel>,
    pub(super) function: Id,
    pub(super) name: String,
    /// Its inputs and outputs, and from SPIR-V 1.4 on all its global variables.
    pub(super) interface: Vec<Id>,
}

impl EntryPoint {
    pub(super) fn stage(&self) -> Stage {
        match self.model {
            Some(ExecutionModel::Vertex) => Stage::Vertex,
            Some(ExecutionModel::TessellationControl) => Stage::TessControl,
            Some(ExecutionModel::TessellationEvaluation) => Stage::TessEval,
            Some(ExecutionModel::Geometry) => Stage::Geometry,
            Some(ExecutionModel::Fragment) => Stage::Fragment,
            _ => Stage::Compute,
        }
    }
}

/// What an entry point's execution modes say about floats.
#[derive(Clone, Debug)]
pub(super) struct FloatControls {
    /// The sizes whose arithmetic must stay as it is written.
    pub(super) strict: Vec<Size>,
    /// `FPFastMathDefault` is in use, so `FPFastMathMode` has to stand in for `NoContraction`.
    pub(super) fast_math_default: bool,
}

#[derive(Debug, Default)]
pub(super) struct Module<'a> {
    pub(super) header: &'a [u32],
    pub(super) insts: Vec<Inst<'a>>,
    pub(super) types: Types,
    pub(super) entry_points: Vec<EntryPoint>,
    pub(super) sets: Map<Id, InstSet>,
    /// The instructions of each function, from `OpFunction` to `OpFunctionEnd`.
    pub(super) functions: Map<Id, Range<usize>>,
    /// The number of instructions before the first function.
    pub(super) preamble: usize,
    definitions: Map<Id, usize>,
    /// The names and decorations of each id.
    notes: Map<Id, Vec<Inst<'a>>>,
    capabilities: Set<u32>,
}

impl<'a> Module<'a> {
    /// Reads words that are in the host's order and have a sound header.
    pub(super) fn read(words: &'a [u32]) -> Result<Module<'a>, SpirvError> {
        let mut module = Module { header: &words[..binary::HEADER_WORDS], ..Module::default() };
        let mut open = None;
        for mut inst in binary::split(words)? {
            inst.typed =
                inst.words.len() >= 3 && module.types.contains(inst.words[1]) && !is_untyped(inst);
            module.insts.push(inst);
            module.index(inst, &mut open)?;
        }
        let ends = |what| Err(SpirvError::new(words.len(), format!("the module ends {what}")));
        if open.is_some() {
            return ends("inside a function");
        }
        if module.functions.is_empty() && !module.has(Capability::Linkage) {
            return ends("before its first function");
        }
        module.check_ids()?;
        Ok(module)
    }

    fn index(&mut self, inst: Inst<'a>, open: &mut Option<(Id, usize)>) -> Result<(), SpirvError> {
        let index = self.insts.len() - 1;
        let global = open.is_none() && self.functions.is_empty();
        let mut defined = inst.result().map(|(_, id)| id);
        match inst.op() {
            Some(Spv::Function) if open.is_some() => {
                return Err(inst.error("is inside another function"));
            }
            Some(Spv::Function) => *open = Some((inst.needed_result()?.1, index)),
            Some(Spv::FunctionEnd) => {
                let (id, first) = open.take().ok_or_else(|| inst.error("is outside a function"))?;
                self.functions.insert(id, first..index + 1);
            }
            Some(Spv::Label | Spv::String | Spv::DecorationGroup) => {
                defined = Some(inst.operand(0)?)
            }
            Some(Spv::ExtInstImport) => {
                defined = Some(inst.operand(0)?);
                self.sets.insert(inst.operand(0)?, set_named(&inst.string(1)));
            }
            Some(Spv::Phi | Spv::Select) if inst.typed => self.types.note_choice(inst.words[1]),
            Some(Spv::Capability) => drop(self.capabilities.insert(inst.operand(0)?)),
            Some(Spv::EntryPoint) => self.entry_points.push(EntryPoint {
                model: ExecutionModel::from_u32(inst.operand(0)?),
                function: inst.operand(1)?,
                name: inst.string(2),
                interface: inst.after_string(2).to_vec(),
            }),
            _ if is_note(inst) => self.notes.entry(inst.operand(0)?).or_default().push(inst),
            Some(Spv::TypeForwardPointer | Spv::TypeStructContinuedINTEL) => {}
            Some(op) if op.is_type() => defined = Some(self.declare_type(inst)?),
            // An unknown instruction that starts with a new id, among the types, is a type.
            None if global
                && !inst.typed
                && !self.definitions.is_empty()
                && self.is_fresh(inst.operands()) =>
            {
                defined = Some(self.declare_type(inst)?);
            }
            _ => {}
        }
        if global && open.is_none() {
            self.preamble = index + 1;
        }
        match defined {
            Some(id) if self.is_fresh(&[id]) => drop(self.definitions.insert(id, index)),
            // The operands of an unknown instruction may only look like a result.
            Some(_) if inst.op().is_none() => self.insts[index].typed = false,
            Some(id) if self.definitions.contains_key(&id) => {
                return Err(inst.error(format_args!("defines %{id} again")));
            }
            Some(id) => {
                return Err(
                    inst.error(format_args!("defines %{id}, which is outside the id bound"))
                );
            }
            None => {}
        }
        Ok(())
    }

    fn is_fresh(&self, operands: &[Id]) -> bool {
        operands
            .first()
            .is_some_and(|id| (1..self.bound()).contains(id) && !self.definitions.contains_key(id))
    }

    fn declare_type(&mut self, inst: Inst) -> Result<Id, SpirvError> {
        let mut types = std::mem::take(&mut self.types);
        // A module with only the storage capabilities for a narrow type may not compute with it.
        let computes = |ty: Type| match (ty.kind, ty.size) {
            (Kind::Float, Size::B16) => self.has(Capability::Float16),
            (_, Size::B16) => self.has(Capability::Int16),
            (_, Size::B8) => self.has(Capability::Int8),
            _ => true,
        };
        types.declare(inst, computes, |id| self.literal(id))?;
        self.types = types;
        inst.operand(0)
    }

    /// Checks that the ids which entry points, types and known instructions name are defined, and
    /// that only a function's own instructions use its values.
    fn check_ids(&self) -> Result<(), SpirvError> {
        let mut function = 0..0;
        for (index, &inst) in self.insts.iter().enumerate() {
            if let Some((_, id)) = inst.result().filter(|_| inst.is(Spv::Function)) {
                function = self.functions[&id].clone();
            }
            let operands = inst.operands();
            let named: Vec<Id> = match inst.op() {
                Some(Spv::EntryPoint) if !self.functions.contains_key(&operands[1]) => {
                    return Err(inst.error(format_args!(
                        "names %{}, which is no function of this module",
                        operands[1]
                    )));
                }
                Some(Spv::ExtInst) if self.set_of(inst) == Some(InstSet::Foreign) => continue,
                Some(
                    Spv::TypeStruct | Spv::TypeFunction | Spv::TypeArray | Spv::ConstantComposite,
                ) => operands.to_vec(),
                Some(Spv::TypeVector | Spv::TypeMatrix) => vec![operands[1]],
                Some(Spv::TypePointer) => vec![operands[2]],
                _ if is_note(inst) => vec![operands[0]],
                _ => {
                    let is_id = grammar::id_operands(inst).unwrap_or_default();
                    operands
                        .iter()
                        .zip(is_id)
                        .filter(|&(_, is_id)| is_id)
                        .map(|(&id, _)| id)
                        .collect()
                }
            };
            if let Some(id) = named.iter().find(|id| !self.definitions.contains_key(id)) {
                return Err(inst.error(format_args!("uses %{id}, which is not defined")));
            }
            let is_in_reach = |id: &&Id| {
                let is_own = function.contains(&index) && function.contains(&self.definitions[id]);
                is_own || is_note(inst) || self.is_global(**id) || self.functions.contains_key(id)
            };
            if let Some(id) = named.iter().find(|id| !is_in_reach(id)) {
                return Err(
                    inst.error(format_args!("uses %{id} outside the function that defines it"))
                );
            }
        }
        Ok(())
    }

    pub(super) fn bound(&self) -> Id {
        self.header[BOUND_WORD]
    }

    pub(super) fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub(super) fn definition(&self, id: Id) -> Option<Inst<'a>> {
        self.definitions.get(&id).map(|&index| self.insts[index])
    }

    /// Whether the id is defined before the first function.
    pub(super) fn is_global(&self, id: Id) -> bool {
        self.definitions.get(&id).is_some_and(|&index| index < self.preamble)
    }

    pub(super) fn type_of(&self, id: Id) -> Option<Id> {
        Some(self.definition(id)?.result()?.0)
    }

    /// The low word of an `OpConstant`.
    fn literal(&self, id: Id) -> Option<u32> {
        self.definition(id).filter(|inst| inst.is(Spv::Constant))?.operand(0).ok()
    }

    /// The value of a scalar constant that cannot be specialized.
    pub(super) fn scalar_constant(&self, inst: Inst) -> Option<(Type, Scalar)> {
        let &Shape::Scalar(ty) = self.types.shape(inst.result()?.0) else { return None };
        let bits = match (inst.op()?, inst.operands()) {
            (Spv::ConstantTrue, _) => 1,
            (Spv::ConstantFalse | Spv::ConstantNull, _) => 0,
            (Spv::Constant, &[low]) => low.into(),
            (Spv::Constant, &[low, high]) => u64::from(high) << 32 | u64::from(low),
            _ => return None,
        };
        Some((ty, Scalar::new(ty.size, bits)))
    }

    /// The set of an `OpExtInst`.
    pub(super) fn set_of(&self, inst: Inst) -> Option<InstSet> {
        let extended = inst.is(Spv::ExtInst) || inst.is(Spv::ExtInstWithForwardRefsKHR);
        self.sets.get(inst.operands().first().filter(|_| extended)?).copied()
    }

    /// The instructions that name or decorate an id or its members.
    pub(super) fn notes(&self, id: Id) -> &[Inst<'a>] {
        self.notes.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The `OpName` of an id, unless it is empty.
    pub(super) fn name(&self, id: Id) -> Option<String> {
        let note = self.notes(id).iter().find(|note| note.is(Spv::Name))?;
        Some(note.string(1)).filter(|name| !name.is_empty())
    }

    /// The `OpMemberName` of a struct's member, unless it is empty.
    pub(super) fn member_name(&self, ty: Id, member: u32) -> Option<String> {
        let is_its_name =
            |note: &&Inst| note.is(Spv::MemberName) && note.operands().get(1) == Some(&member);
        Some(self.notes(ty).iter().find(is_its_name)?.string(2)).filter(|name| !name.is_empty())
    }

    /// The first operand of a decoration.
    pub(super) fn decoration(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.decorations(id).find(|found| found[0] == decoration as u32)?.get(1).copied()
    }

    /// The decorations of an id, each with its operands.
    pub(super) fn decorations(&self, id: Id) -> impl Iterator<Item = &'a [u32]> {
        let own =
            self.notes(id).iter().filter(|note| !note.is(Spv::Name) && !is_member_note(**note));
        own.map(|note| &note.operands()[1..]).filter(|decoration| !decoration.is_empty())
    }

    pub(super) fn is_decorated(&self, id: Id, decoration: Decoration) -> bool {
        self.decorations(id).any(|found| found[0] == decoration as u32)
    }

    /// The decorations of a struct's members, each with the member's number.
    pub(super) fn member_decorations(&self, id: Id) -> impl Iterator<Item = (u32, &'a [u32])> {
        let members = self
            .notes(id)
            .iter()
            .filter(|note| note.is(Spv::MemberDecorate) && note.operands().len() > 2);
        members.map(|note| (note.operands()[1], &note.operands()[2..]))
    }

    /// Whether this part of a variable, or a member in it, has a decoration.
    /// An index that is not a constant is `None`.
    pub(super) fn covers(&self, variable: Id, path: &[Option<u32>], wanted: &[u32]) -> bool {
        let marks = |decoration: &[u32]| decoration == wanted;
        let Some(ty) = self.type_of(variable).and_then(|pointer| self.types.pointee(pointer))
        else {
            return false;
        };
        let (block, path) = match *self.types.shape(ty) {
            Shape::Row { element, .. } => (element, path.get(1..).unwrap_or_default()),
            _ => (ty, path),
        };
        let written = |member| path.first().is_none_or(|&index| index == Some(member));
        self.decorations(variable).any(marks)
            || self
                .member_decorations(block)
                .any(|(member, decoration)| written(member) && marks(decoration))
    }

    /// Whether every load from a global variable gives the same value throughout an invocation.
    pub(super) fn is_read_only(&self, variable: Inst) -> bool {
        let Some((pointer, id)) = variable.result() else { return false };
        let mut block = self.types.pointee(pointer).unwrap_or(pointer);
        if let Shape::Row { element, .. } = *self.types.shape(block) {
            block = element;
        }
        let changes = |decoration: &[u32]| {
            decoration[0] == Decoration::Volatile as u32
                || decoration == [Decoration::BuiltIn as u32, BuiltIn::HelperInvocation as u32]
        };
        match variable.operands().first().copied().and_then(StorageClass::from_u32) {
            Some(StorageClass::UniformConstant | StorageClass::PushConstant) => true,
            Some(StorageClass::Uniform) => self.is_decorated(block, Decoration::Block),
            Some(StorageClass::Input) => !self.decorations(id).any(changes),
            _ => false,
        }
    }

    pub(super) fn float_controls(&self, function: Id) -> FloatControls {
        let mut controls = FloatControls { strict: Vec::new(), fast_math_default: false };
        let mut fast = Vec::new();
        let is_mode = |inst: &&Inst| inst.is(Spv::ExecutionMode) || inst.is(Spv::ExecutionModeId);
        for inst in self.insts[..self.preamble].iter().filter(is_mode) {
            let &[target, mode, ref rest @ ..] = inst.operands() else { continue };
            match (ExecutionMode::from_u32(mode).filter(|_| target == function), rest) {
                (Some(ExecutionMode::FPFastMathDefault), &[ty, flags]) => {
                    controls.fast_math_default = true;
                    if let [Cell::Scalar(ty)] = self.types.cells(ty) {
                        fast.extend(self.literal(flags).is_some_and(grants_all).then_some(ty.size));
                    }
                }
                (Some(ExecutionMode::ContractionOff), _) => controls.strict.extend(Size::ALL),
                (
                    Some(
                        ExecutionMode::DenormPreserve
                        | ExecutionMode::DenormFlushToZero
                        | ExecutionMode::SignedZeroInfNanPreserve
                        | ExecutionMode::RoundingModeRTZ,
                    ),
                    &[bits],
                ) => controls.strict.extend(Size::from_bits(bits)),
                _ => {}
            }
        }
        // Once any type has a default, a type without one has no fast-math flags at all.
        if controls.fast_math_default {
            controls.strict.extend(Size::ALL.iter().filter(|size| !fast.contains(size)));
        }
        controls
    }
}

/// Whether an `FPFastMathMode` mask grants all the liberties of Vulkan's default.
pub(super) fn grants_all(mask: u32) -> bool {
    use FPFastMathMode as Mode;
    let values = Mode::NOT_NAN | Mode::NOT_INF | Mode::NSZ;
    let algebra =
        Mode::ALLOW_RECIP | Mode::ALLOW_CONTRACT | Mode::ALLOW_REASSOC | Mode::ALLOW_TRANSFORM;
    let mask = Mode::from_bits_retain(mask);
    mask.contains(Mode::FAST) || mask.contains(values | algebra)
}

fn set_named(name: &str) -> InstSet {
    match name {
        "GLSL.std.450" => InstSet::Glsl,
        _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => InstSet::Debug,
        _ if name.starts_with("NonSemantic.") || name.starts_with("SPV_AMD_") => InstSet::Plain,
        _ => InstSet::Foreign,
    }
}

/// Whether the instruction names or decorates its first operand.
pub(super) fn is_note(inst: Inst) -> bool {
    is_member_note(inst)
        || matches!(
            inst.op(),
            Some(Spv::Name | Spv::Decorate | Spv::DecorateId | Spv::DecorateString)
        )
}

fn is_member_note(inst: Inst) -> bool {
    matches!(inst.op(), Some(Spv::MemberName | Spv::MemberDecorate | Spv::MemberDecorateString))
}

/// Whether the first operand is no result type even if it is a type.
fn is_untyped(inst: Inst) -> bool {
    is_note(inst) || inst.op().is_some_and(|op| op.is_type() || op.is_annotation() || op.is_debug())
}
