//! New ids, and the types, constants, names and decorations that new code needs.

use spirv::{Decoration, Op as Spv};

use super::precision::Precisions;
use crate::formats::spirv::binary::{self, Id, Inst};
use crate::formats::spirv::module::{InstSet, Module};
use crate::formats::spirv::types::Cell;
use crate::hash::Map;
use crate::ir::{Kind, Scalar, Type};

pub(super) struct Declarations<'m, 'a> {
    pub(super) module: &'m Module<'a>,
    pub(super) bound: Id,
    /// The variable of the block of precomputed values.
    pub(super) precomputed: Option<Id>,
    /// Types, constants and new functions, by their opcode, their type and their operands.
    known: Map<Vec<u32>, Id>,
    glsl: Option<Id>,
    precisions: Precisions,
    /// The new instructions of each section.
    imports: Vec<u32>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    pub(super) functions: Vec<u32>,
}

impl<'m, 'a> Declarations<'m, 'a> {
    pub(super) fn new(module: &'m Module<'a>) -> Self {
        let mut known = Map::default();
        for &inst in &module.insts[..module.preamble] {
            let (ty, id, operands) = match (inst.op(), inst.result()) {
                (Some(Spv::TypeBool | Spv::TypeInt | Spv::TypeFloat | Spv::TypePointer), _) => {
                    (0, inst.operands()[0], &inst.operands()[1..])
                }
                (Some(op), Some((ty, id))) if op.is_constant() || op == Spv::Undef => {
                    (ty, id, inst.operands())
                }
                _ => continue,
            };
            known.entry([&[inst.opcode(), ty], operands].concat()).or_insert(id);
        }
        let glsl =
            module.sets.iter().filter(|&(_, &set)| set == InstSet::Glsl).map(|(&id, _)| id).min();
        let [imports, names, decorations, globals, functions] = Default::default();
        Declarations {
            module,
            bound: module.bound(),
            precomputed: None,
            known,
            glsl,
            precisions: Precisions::default(),
            imports,
            names,
            decorations,
            globals,
            functions,
        }
    }

    pub(super) fn fresh(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    /// Finds or declares a type, or a constant of the type `ty`.
    fn declare(&mut self, op: Spv, ty: Option<Id>, operands: &[u32]) -> Id {
        let key = [&[op as u32, ty.unwrap_or(0)], operands].concat();
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let id = self.global(op, ty, operands);
        self.known.insert(key, id);
        id
    }

    /// Declares a new type, or a new value of the type `ty`.
    pub(super) fn global(&mut self, op: Spv, ty: Option<Id>, operands: &[u32]) -> Id {
        let id = self.fresh();
        binary::push(&mut self.globals, op as u32, &[ty.as_slice(), &[id], operands]);
        id
    }

    pub(super) fn cell_type(&mut self, cell: Cell) -> Id {
        match cell {
            Cell::Opaque(id) => id,
            Cell::Scalar(Type { kind: Kind::Bool, .. }) => self.declare(Spv::TypeBool, None, &[]),
            Cell::Scalar(Type { kind: Kind::Float, size }) => {
                self.declare(Spv::TypeFloat, None, &[size.bits()])
            }
            Cell::Scalar(Type { kind, size }) => {
                self.declare(Spv::TypeInt, None, &[size.bits(), (kind == Kind::Int).into()])
            }
        }
    }

    pub(super) fn pointer_type(&mut self, class: u32, pointee: Id) -> Id {
        self.declare(Spv::TypePointer, None, &[class, pointee])
    }

    pub(super) fn constant(&mut self, ty: Type, value: Scalar) -> Id {
        let id = Some(self.cell_type(Cell::Scalar(ty)));
        let (op, literal) = binary::constant_words(ty, value);
        let constant = self.declare(op, id, &literal);
        if op == Spv::Constant && literal.len() == 1 {
            self.precisions.note_constant(constant, ty, value);
        }
        constant
    }

    pub(super) fn composite(&mut self, ty: Id, members: &[Id]) -> Id {
        self.declare(Spv::ConstantComposite, Some(ty), members)
    }

    pub(super) fn undefined(&mut self, ty: Id) -> Id {
        self.declare(Spv::Undef, Some(ty), &[])
    }

    /// A function with the signature of `entry` whose only instruction has this opcode.
    /// Returns its result type and its id.
    pub(super) fn function_of(&mut self, opcode: u32, entry: Inst) -> (Id, Id) {
        let (void, key) = (entry.words[1], vec![Spv::Function as u32, opcode]);
        if !self.known.contains_key(&key) {
            let (id, label) = (self.fresh(), self.fresh());
            let code = &mut self.functions;
            binary::push(code, entry.opcode(), &[&[void, id], entry.operands()]);
            binary::push(code, Spv::Label as u32, &[&[label]]);
            binary::push(code, opcode, &[]);
            binary::push(code, Spv::FunctionEnd as u32, &[]);
            self.known.insert(key.clone(), id);
        }
        (void, self.known[&key])
    }

    pub(super) fn glsl_set(&mut self) -> Id {
        self.glsl.unwrap_or_else(|| {
            let (id, name) = (self.fresh(), binary::string_words("GLSL.std.450"));
            binary::push(&mut self.imports, Spv::ExtInstImport as u32, &[&[id], &name]);
            *self.glsl.insert(id)
        })
    }

    /// Adds a decoration, given with its operands.
    pub(super) fn decorate(&mut self, id: Id, decoration: &[u32]) {
        self.precisions.note(id, decoration);
        binary::push(&mut self.decorations, Spv::Decorate as u32, &[&[id], decoration]);
    }

    pub(super) fn decorate_member(&mut self, ty: Id, member: u32, decoration: &[u32]) {
        let opcode = Spv::MemberDecorate as u32;
        binary::push(&mut self.decorations, opcode, &[&[ty, member], decoration]);
    }

    pub(super) fn name(&mut self, id: Id, name: &str) {
        binary::push(&mut self.names, Spv::Name as u32, &[&[id], &binary::string_words(name)]);
    }

    /// Gives a new id the name and the decorations of an old one.
    pub(super) fn copy_notes(&mut self, from: Id, to: Id) {
        self.module.decorations(from).for_each(|decoration| self.precisions.note(to, decoration));
        for note in self.module.notes(from) {
            let section = if note.is(Spv::Name) { &mut self.names } else { &mut self.decorations };
            binary::push(section, note.opcode(), &[&[to], &note.operands()[1..]]);
        }
    }

    /// Decorates the new instructions of a function that only move mediump values.
    pub(super) fn relax_moves(&mut self, function: &[u32]) {
        for id in self.precisions.mediump_moves(function) {
            self.decorate(id, &[Decoration::RelaxedPrecision as u32]);
        }
    }

    /// Appends the new instructions that belong before this one, or before the functions.
    pub(super) fn flush_before(&mut self, next: Option<Inst>, words: &mut Vec<u32>) {
        let sections_passed = match next.map(Inst::op) {
            Some(None | Some(Spv::Capability | Spv::Extension | Spv::ExtInstImport)) => 0,
            Some(Some(Spv::Line | Spv::NoLine | Spv::Variable | Spv::Undef | Spv::ExtInst)) => 3,
            Some(Some(op)) if op.is_type() || op.is_constant() => 3,
            Some(Some(op)) if op.is_annotation() || op == Spv::ModuleProcessed => 2,
            Some(Some(_)) => 1,
            None => 4,
        };
        let sections =
            [&mut self.imports, &mut self.names, &mut self.decorations, &mut self.globals];
        sections.into_iter().take(sections_passed).for_each(|section| words.append(section));
    }
}
