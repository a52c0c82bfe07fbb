//! Builds the SSA form of an entry point, a [`Flat`], by executing it symbolically.
//!
//! The reader inlines calls, folds branches on constants, and unrolls the short loops that Mesa
//! unrolls. Variables are promoted to SSA values: each scalar of a variable has a *slot*, which
//! holds its current value. Where control flow merges, a slot whose values differ gets a phi.
//!
//! The reader first assumes that every variable can be promoted and that no id is used outside its
//! construct. When an assumption fails, it amends its [`Plan`] and starts again.

mod assumed;
mod calls;
mod control;
mod flatten;
mod fold;
mod jumps;
mod loops;
mod marks;
mod meaning;
mod memory;
mod structure;
mod values;

use std::rc::Rc;

use spirv::Op as Spv;

pub(super) use self::calls::check_inlined_size;
use self::control::Join;
use self::memory::{Address, PromotedOutput};
use self::structure::{Stmt, all_within};
use super::binary::{Id, Inst};
use super::flat::{
    Action, Body, End, Flat, JoinId, Location, Part, Role, Source, SourceId, Step, Val,
};
use super::graph::GraphBuilder;
use super::module::{EntryPoint, FloatControls, Module};
use super::types::Cell;
use super::{Care, Known, MAX_INLINED_SIZE, MAX_NESTING, SpirvError, Stop, Supported};
use crate::hash::{Map, Set};
use crate::ir::graph::{NodeId, ROOT_SCOPE, ScopeId};
use crate::ir::{Scalar, Size, Stage, Type};

/// Why an entry point is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Optimize,
    /// The initial contents of variables are values of their own, and no `if` is converted to
    /// selects, because that would speculate reads.
    FindUnsetReads,
}

/// The assumptions that earlier attempts to read the entry point found to be false.
#[derive(Debug, Default)]
struct Plan {
    /// The variables that stay in memory.
    in_memory: Set<Id>,
    /// The ids that are used outside the construct that defines them. They get slots, so that phis
    /// carry them out.
    escaping: Set<Id>,
    /// The conditions of the `if`s that must stay branches because they set a variable in one arm
    /// only. The variable is undefined after the other arm, but real shaders depend on the value
    /// that the driver happens to give it.
    branches: Set<Id>,
}

#[derive(Clone, Copy, Debug)]
enum Amendment {
    KeepInMemory(Id),
    Escape(Id),
    KeepBranch(Id),
}

/// The current meaning of an id.
#[derive(Clone, Debug)]
enum Binding {
    Value(Val),
    Place(Place),
}

/// A pointer into a promoted variable.
#[derive(Clone, Copy, Debug)]
struct Place {
    variable: Id,
    slot: usize,
    /// The type that it points to.
    ty: Id,
}

/// The slots of a function that do not belong to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Local {
    Phi(Id),
    Escaping(Id),
    Result,
    Returned,
}

/// The state of a call that is being inlined.
#[derive(Debug, Default)]
struct Frame {
    function: Id,
    bindings: Map<Id, Binding>,
    locals: Map<Local, usize>,
    /// The join that a branch to each label leads to.
    targets: Map<Id, JoinId>,
}

struct Reader<'r, 'a> {
    module: &'r Module<'a>,
    supported: Supported<'r>,
    controls: &'r FloatControls,
    known: &'r Known,
    plan: &'r Plan,
    purpose: Purpose,
    /// Whether it may unroll and flatten.
    restructures: bool,
    amendments: Vec<Amendment>,
    functions: Map<Id, Rc<[Stmt<'a>]>>,
    /// The number of scalars that all attempts together have created or copied.
    work: usize,
    depth: usize,

    graph: GraphBuilder,
    sources: Vec<Source<'a>>,
    joins: Vec<Join>,
    /// The steps of the current body so far, and the conditions that it runs under.
    steps: Vec<Step<'a>>,
    guards: Vec<NodeId>,
    location: Location<'a>,
    prologue: Vec<Inst<'a>>,

    slots: Vec<Part>,
    cells: Vec<Cell>,
    frame: Frame,
    callers: Vec<Frame>,
    globals: Map<Id, Binding>,
    outputs: Vec<PromotedOutput>,
    /// How many scalars have been written to a position.
    positions: u32,
    addresses: Map<SourceId, Address>,
    /// The leaf of each scalar in read-only memory, by its variable and indices.
    read_only_leaves: Map<(Vec<u32>, Cell), NodeId>,
    /// For each guarded leaf, the scopes in which the module loads it.
    guarded_loads: Map<NodeId, Vec<ScopeId>>,
    /// Value numbering for the pure instructions that the graph does not model, by opcode and
    /// operands.
    value_numbers: Map<Vec<usize>, Vec<SourceId>>,
    /// The selects that have an undefined arm, and the phis and selects that use those. Each maps
    /// to the condition of the flattened `if`.
    maybe_undefined: Map<SourceId, Id>,
    /// The slots that a loop is known to change, by its merge block and the number of slots.
    carried: Map<(Id, usize), Vec<usize>>,
}

/// Reads an entry point.
pub(super) fn read<'a>(
    module: &Module<'a>,
    entry: &EntryPoint,
    supported: Supported,
    care: Care,
    purpose: Purpose,
    work: &mut usize,
) -> Result<Flat<'a>, Stop> {
    let mut controls = module.float_controls(entry.function);
    controls.strict.extend(Size::ALL.iter().filter(|_| care.exact));
    let (mut plan, mut functions) = (Plan::default(), Map::default());
    let nothing = Known::default();
    let known = care.known.unwrap_or(&nothing);
    loop {
        let mut reader = Reader::new(module, supported, &controls, known, &plan, functions, *work);
        reader.purpose = purpose;
        reader.restructures =
            !care.keep_control_flow || matches!(entry.stage(), Stage::Fragment | Stage::Compute);
        let body = reader.entry_point(entry)?;
        *work = reader.work;
        if reader.amendments.is_empty() {
            let Reader { sources, joins, graph, prologue, .. } = reader;
            let joins = joins.into_iter().map(|join| join.phis).collect();
            return Ok(Flat {
                function: entry.function,
                controls,
                body,
                sources,
                joins,
                graph,
                prologue,
            });
        }
        let amendments = reader.amendments;
        functions = reader.functions;
        for amendment in amendments {
            match amendment {
                Amendment::KeepInMemory(variable) => plan.in_memory.insert(variable),
                Amendment::Escape(id) => plan.escaping.insert(id),
                Amendment::KeepBranch(condition) => plan.branches.insert(condition),
            };
        }
    }
}

impl<'r, 'a> Reader<'r, 'a> {
    fn new(
        module: &'r Module<'a>,
        supported: Supported<'r>,
        controls: &'r FloatControls,
        known: &'r Known,
        plan: &'r Plan,
        functions: Map<Id, Rc<[Stmt<'a>]>>,
        work: usize,
    ) -> Self {
        Reader {
            module,
            supported,
            controls,
            known,
            plan,
            purpose: Purpose::Optimize,
            restructures: true,
            amendments: Vec::new(),
            functions,
            work,
            depth: 0,
            graph: GraphBuilder::new(),
            sources: Vec::new(),
            joins: Vec::new(),
            steps: Vec::new(),
            guards: Vec::new(),
            location: Location::default(),
            prologue: Vec::new(),
            slots: Vec::new(),
            cells: Vec::new(),
            frame: Frame::default(),
            callers: Vec::new(),
            globals: Map::default(),
            outputs: Vec::new(),
            positions: 0,
            addresses: Map::default(),
            read_only_leaves: Map::default(),
            guarded_loads: Map::default(),
            value_numbers: Map::default(),
            maybe_undefined: Map::default(),
            carried: Map::default(),
        }
    }

    fn entry_point(&mut self, entry: &EntryPoint) -> Result<Body<'a>, Stop> {
        let start = self.module.insts[self.module.functions[&entry.function].start];
        self.promote_globals(entry, start)?;
        let end = self.call(entry.function, Vec::new(), start)?.err().unwrap_or_else(|| {
            self.store_outputs();
            End::Return
        });
        Ok(Body { scope: ROOT_SCOPE, steps: std::mem::take(&mut self.steps), end })
    }

    /// Inlines a call. Returns its result, or the end of the current body if the callee never
    /// returns.
    fn call(
        &mut self,
        function: Id,
        arguments: Vec<Binding>,
        site: Inst<'a>,
    ) -> Result<Result<Val, End>, Stop> {
        let range = self
            .module
            .functions
            .get(&function)
            .ok_or_else(|| site.error("does not name a function"))?;
        let insts = &self.module.insts[range.clone()];
        if self.callers.iter().chain([&self.frame]).any(|frame| frame.function == function) {
            return Err(site.error("is recursive, which no shader may be").into());
        }
        let stmts = self.statements(function, insts)?;
        let parameters: Vec<&Inst> =
            insts.iter().filter(|inst| inst.is(Spv::FunctionParameter)).collect();
        if parameters.len() != arguments.len() {
            return Err(site
                .error(format_args!(
                    "passes {} arguments for {}",
                    arguments.len(),
                    parameters.len()
                ))
                .into());
        }
        self.callers
            .push(std::mem::replace(&mut self.frame, Frame { function, ..Frame::default() }));
        let (first_slot, location) = (self.slots.len(), self.location);
        for (parameter, argument) in parameters.into_iter().zip(arguments) {
            self.frame.bindings.insert(parameter.needed_result()?.1, argument);
        }
        self.allocate_locals(insts, &stmts)?;
        let end = self.run(&stmts, site)?;
        let result =
            self.read_slots(self.frame.locals[&Local::Result], insts[0].needed_result()?.0);
        self.frame = self.callers.pop().expect("it was pushed above");
        self.slots.truncate(first_slot);
        self.cells.truncate(first_slot);
        self.location = location;
        Ok(end.map_or(Ok(result), Err))
    }

    fn statements(&mut self, function: Id, insts: &[Inst<'a>]) -> Result<Rc<[Stmt<'a>]>, Stop> {
        if !self.functions.contains_key(&function) {
            let mut stmts = structure::parse(self.module, insts)?;
            jumps::lower(&mut stmts, function);
            self.functions.insert(function, stmts.into());
        }
        Ok(self.functions[&function].clone())
    }

    fn allocate_locals(&mut self, insts: &[Inst<'a>], stmts: &[Stmt<'a>]) -> Result<(), Stop> {
        self.count_work(insts.len(), insts[0])?;
        let mut locals = vec![(Local::Result, insts[0].needed_result()?.0)];
        for (inst, (ty, id)) in insts.iter().filter_map(|inst| Some((inst, inst.result()?))) {
            locals.extend(inst.is(Spv::Phi).then_some((Local::Phi(id), ty)));
            locals.extend(self.plan.escaping.contains(&id).then_some((Local::Escaping(id), ty)));
        }
        for (local, ty) in locals {
            let slot = self.allocate(ty);
            self.frame.locals.insert(local, slot);
        }
        self.frame.locals.insert(Local::Returned, self.slots.len());
        self.slots.push(Part::Const(Type::BOOL, Scalar::from(false)));
        self.cells.push(Cell::Scalar(Type::BOOL));
        all_within(&[stmts]).try_for_each(|stmt| match *stmt {
            Stmt::Inst(inst) if inst.is(Spv::Variable) => self.declare_variable(inst),
            _ => Ok(()),
        })
    }

    /// Adds slots for a value of this type, and returns the first.
    fn allocate(&mut self, ty: Id) -> usize {
        let (first, cells) = (self.slots.len(), self.module.types.cells(ty));
        self.slots.extend(cells.iter().map(|&cell| Part::Undef(cell)));
        self.cells.extend(cells);
        self.work += cells.len();
        first
    }

    fn read_slots(&self, first: usize, ty: Id) -> Val {
        Val { ty, parts: self.slots[first..first + self.module.types.cells(ty).len()].into() }
    }

    /// Writes a value to the slots that were allocated for the type `ty`.
    fn write_slots(
        &mut self,
        first: usize,
        ty: Id,
        value: &Val,
        user: Inst,
    ) -> Result<(), SpirvError> {
        if self.module.types.cells(ty) != self.module.types.cells(value.ty) {
            return Err(user.error("is given a value of the wrong type"));
        }
        self.slots[first..first + value.parts.len()].copy_from_slice(&value.parts);
        Ok(())
    }

    fn count_work(&mut self, work: usize, at: Inst) -> Result<(), SpirvError> {
        self.work += work;
        if self.work + self.graph.nodes.len() > MAX_INLINED_SIZE {
            return Err(SpirvError::too_large(at.offset));
        }
        Ok(())
    }

    /// Reads statements into the current body. Returns `None` if control reaches their end.
    fn run(&mut self, stmts: &[Stmt<'a>], within: Inst<'a>) -> Result<Option<End>, Stop> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Stop::too_deep(within.offset));
        }
        let mut end = None;
        for stmt in stmts {
            self.count_work(1, within)?;
            end = self.statement(stmt, within)?;
            if end.is_some() {
                break;
            }
        }
        self.depth -= 1;
        Ok(end)
    }

    /// Adds a source with these results. The nodes created since the previous source belong to it.
    fn push_source(
        &mut self,
        action: Action<'a>,
        role: Role,
        ty: Option<Id>,
        results: Vec<NodeId>,
    ) -> SourceId {
        let source = self.sources.len();
        for (cell, &result) in results.iter().enumerate() {
            let node = &mut self.graph.nodes[result];
            if node.info.time == source && node.info.origin.is_none() {
                node.info.origin = Some(Part::of(source, cell));
            }
        }
        self.work += results.len();
        self.sources.push(Source {
            action,
            role,
            scope: self.graph.scope,
            ty,
            results,
            location: self.location,
        });
        self.graph.time = source + 1;
        source
    }

    /// The graph node of a part. Each use of an undefined value gets a new leaf.
    fn node(&mut self, part: Part) -> NodeId {
        match part {
            Part::Const(_, value) => self.graph.constant(value, false),
            Part::Undef(cell) => {
                let leaf = self.graph.leaf(cell);
                self.graph.make_ubiquitous(leaf);
                self.graph.nodes[leaf].info.origin = Some(part);
                leaf
            }
            Part::Of(source, cell) => self.sources[source as usize].results[cell as usize],
        }
    }

    /// Whether the definition of a part dominates the current position.
    fn is_visible(&self, part: Part) -> bool {
        part.source().is_none_or(|source| self.graph.is_open(self.sources[source].scope))
    }
}
