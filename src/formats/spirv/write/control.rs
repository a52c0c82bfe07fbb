//! Writes an entry point's function: its blocks, branches and phis.

use spirv::Op as Spv;

use super::declarations::Declarations;
use super::live::{Live, VectorPhi, vector_phis};
use super::schedule::{Item, Scheduler};
use super::{Obstacle, Rewrite, Style};
use crate::formats::spirv::binary::{self, Id, Inst};
use crate::formats::spirv::flat::{
    Action, Body, Case, Edge, End, JoinId, Location, Loop, Part, Role, SourceId, Step,
};
use crate::formats::spirv::types::Cell;
use crate::hash::{Map, Set};
use crate::ir::Type;
use crate::ir::graph::{NodeId, ROOT_SCOPE, ScopeId};

/// A value that may have been written already.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Source(SourceId),
    /// The phi of a whole vector, by its first lane.
    Vector(SourceId),
    Node(NodeId),
    /// A load that produces this leaf. The number of its source is stored in place of an id.
    ReadOnly(NodeId),
    /// A load of this member of the precomputed block, as mediump or not.
    Precomputed(usize, bool),
    /// An instruction without effects, by its opcode, type and operands.
    Pure(Vec<u32>),
}

/// For each shift that is half of a rotation, the variable that holds the count of its left half.
type Rotations = Map<NodeId, Id>;

pub(super) struct Writer<'w, 'm, 'a> {
    pub(super) rewrite: &'w Rewrite<'w, 'a>,
    pub(super) declarations: &'w mut Declarations<'m, 'a>,
    pub(super) style: &'w Style,
    pub(super) code: Vec<u32>,
    /// The values that have been written, each with its type and the scope in which it may be used.
    pub(super) written: Map<Key, (Id, Cell, ScopeId)>,
    pub(super) scope: ScopeId,
    pub(super) open: Set<ScopeId>,
    /// For each id that an unknown instruction uses, the value that was copied to it, and its
    /// scope.
    pub(super) pinned: Map<Id, (Id, ScopeId)>,
    /// A reason why the function cannot be written. Writing continues, and its result is discarded.
    pub(super) obstacle: Option<Obstacle>,
    pub(super) rotations: Rotations,
    live: &'w Live,
    scheduler: Scheduler<'w, 'a>,
    vectors: Map<SourceId, VectorPhi>,
    location: Location<'a>,
    block: Id,
    labels: Map<JoinId, Id>,
    /// The joins at which the cases of switches start.
    cases: Set<JoinId>,
    in_continue_construct: bool,
    /// The position in the code, the type and the id of each phi. Phis are inserted last, when
    /// `incoming` has all their operands.
    phis: Vec<(usize, SourceId, [Id; 2])>,
    incoming: Map<SourceId, Vec<Id>>,
}

/// A rewritten function.
pub(super) struct Function {
    pub(super) words: Vec<u32>,
    /// The ids of the input that it redefines, because unknown instructions use them.
    pub(super) pinned: Vec<Id>,
}

pub(super) fn function<'a>(
    rewrite: &Rewrite<'_, 'a>,
    declarations: &mut Declarations<'_, 'a>,
    style: &Style,
) -> Result<Function, Obstacle> {
    let (flat, module) = (rewrite.flat, declarations.module);
    let live = &rewrite.live();
    let mut writer = Writer {
        rewrite,
        declarations,
        style,
        live,
        scheduler: Scheduler::new(rewrite, live, style),
        vectors: vector_phis(flat, module),
        code: module.insts[module.functions[&flat.function].start].words.to_vec(),
        written: Map::default(),
        scope: ROOT_SCOPE,
        open: Set::from_iter([ROOT_SCOPE]),
        pinned: Map::default(),
        obstacle: None,
        rotations: Rotations::default(),
        location: Location::default(),
        block: 0,
        labels: Map::default(),
        cases: Set::default(),
        in_continue_construct: false,
        phis: Vec::new(),
        incoming: Map::default(),
    };
    let entry = writer.declarations.fresh();
    writer.start(entry);
    for source in
        (0..flat.sources.len()).filter(|&source| flat.sources[source].role == Role::Variable)
    {
        if writer.live.sources.contains(&source) {
            writer.source(source);
        }
    }
    writer.declare_rotations();
    flat.prologue.iter().for_each(|&inst| writer.debug(inst));
    writer.body(&flat.body, None, None);
    writer.emit(Spv::FunctionEnd, &[]);
    if writer.incoming.values().any(|operands| operands.len() + 3 > usize::from(u16::MAX)) {
        return Err(Obstacle::PhiTooLong);
    }
    let pinned = writer.pinned.keys().copied().collect();
    writer.obstacle.map_or_else(|| Ok(Function { words: writer.with_phis(), pinned }), Err)
}

impl<'a> Writer<'_, '_, 'a> {
    pub(super) fn emit(&mut self, op: Spv, operands: &[u32]) {
        binary::push(&mut self.code, op as u32, &[operands]);
    }

    fn with_phis(&self) -> Vec<u32> {
        let (mut words, mut copied) = (Vec::with_capacity(self.code.len()), 0);
        for (place, phi, result) in &self.phis {
            words.extend(&self.code[copied..*place]);
            binary::push(&mut words, Spv::Phi as u32, &[result, &self.incoming[phi]]);
            copied = *place;
        }
        words.extend(&self.code[copied..]);
        words
    }

    fn start(&mut self, label: Id) {
        self.emit(Spv::Label, &[label]);
        (self.block, self.location) = (label, Location::default());
    }

    fn label(&mut self, join: JoinId) -> Id {
        *self.labels.entry(join).or_insert_with(|| self.declarations.fresh())
    }

    /// The live phis of a join. A vector phi is represented by its first lane.
    fn live_phis(&self, join: JoinId) -> Vec<SourceId> {
        let live =
            self.rewrite.flat.joins[join].iter().filter(|phi| self.live.sources.contains(phi));
        let mut phis: Vec<SourceId> =
            live.map(|phi| self.vectors.get(phi).map_or(*phi, |vector| vector.first)).collect();
        phis.dedup();
        phis
    }

    /// Starts the block of a join.
    fn enter(&mut self, join: JoinId) {
        let label = self.label(join);
        self.start(label);
        let (place, mut lanes) = (self.code.len(), Vec::new());
        for phi in self.live_phis(join) {
            let (cell, id) = (self.cell_of(Part::of(phi, 0)), self.declarations.fresh());
            let scalar = self.declarations.cell_type(cell);
            let vector = self.vectors.get(&phi).copied();
            self.phis.push((place, phi, [vector.map_or(scalar, |vector| vector.ty), id]));
            self.define(
                if vector.is_some() { Key::Vector(phi) } else { Key::Source(phi) },
                id,
                cell,
            );
            lanes.extend(
                (0..vector.map_or(0, |vector| vector.lanes))
                    .map(|lane| (phi + lane, [id, lane as u32], cell)),
            );
        }
        for (phi, operands, cell) in lanes {
            let ty = self.declarations.cell_type(cell);
            let id = self.instruction(Spv::CompositeExtract, ty, &operands);
            self.define(Key::Source(phi), id, cell);
        }
    }

    /// Adds the phi operands for an edge from the current block, and returns the target label.
    fn leave(&mut self, edge: Edge) -> Id {
        for phi in self.live_phis(edge.join) {
            let arm = self.rewrite.flat.sources[phi].parts()[edge.index];
            let value = match arm.source().filter(|_| self.vectors.contains_key(&phi)) {
                Some(source) if self.vectors.contains_key(&source) => {
                    self.require(&Key::Vector(source)).0
                }
                Some(source) => self.require(&Key::Source(source)).0,
                None => self.part(arm, None),
            };
            self.incoming.entry(phi).or_default().extend([value, self.block]);
        }
        self.label(edge.join)
    }

    fn jump(&mut self, edge: Edge) {
        let target = self.leave(edge);
        self.emit(Spv::Branch, &[target]);
    }

    fn condition(&mut self, part: Part) -> Id {
        self.cell_as(self.rewrite.part_ref(part, None), Cell::Scalar(Type::BOOL))
    }

    /// Branches to a join from an unreachable block, with undefined operands for its phis.
    fn jump_unreached(&mut self, join: JoinId) {
        for phi in self.live_phis(join) {
            let scalar = self.declarations.cell_type(self.cell_of(Part::of(phi, 0)));
            let ty = self.vectors.get(&phi).map_or(scalar, |vector| vector.ty);
            let value = self.declarations.undefined(ty);
            self.incoming.entry(phi).or_default().extend([value, self.block]);
        }
        let target = self.label(join);
        self.emit(Spv::Branch, &[target]);
    }

    /// Writes a terminator such as `OpKill` as a call to a function that contains only it.
    fn call_terminator(&mut self, source: SourceId) {
        let (flat, module) = (self.rewrite.flat, self.declarations.module);
        match flat.sources[source].action {
            Action::Copy(inst, ref operands) if operands.is_empty() => {
                let entry = module.insts[module.functions[&flat.function].start];
                let (void, function) = self.declarations.function_of(inst.opcode(), entry);
                self.instruction(Spv::FunctionCall, void, &[function]);
            }
            _ => self.obstacle = Some(Obstacle::MeshTasksInContinue),
        }
    }

    /// Writes a body. `head` starts its first block, unless the caller has done so. `next` is the
    /// join that follows it in its construct.
    fn body(&mut self, body: &Body<'a>, head: Option<&dyn Fn(&mut Self)>, next: Option<JoinId>) {
        let outer = std::mem::replace(&mut self.scope, body.scope);
        self.open.insert(body.scope);
        head.into_iter().for_each(|head| head(self));
        let is_source = |step: &Step| matches!(step, Step::Source(_));
        body.steps.chunk_by(|a, b| is_source(a) && is_source(b)).for_each(|run| self.steps(run));
        // Every path through a continue construct must reach the back edge, so it cannot contain a
        // terminator such as `OpKill`.
        match (body.end, next.filter(|_| self.in_continue_construct)) {
            (End::Jump(edge), _) => self.jump(edge),
            (End::Branch(condition, [then, otherwise]), _) => {
                let operands = [self.condition(condition), self.leave(then), self.leave(otherwise)];
                self.emit(Spv::BranchConditional, &operands);
            }
            (End::Return, _) => self.emit(Spv::Return, &[]),
            (End::Terminator(source), None) => drop(self.source(source)),
            (End::Terminator(source), Some(next)) => {
                self.call_terminator(source);
                self.jump_unreached(next);
            }
            (End::Unreachable, None) => self.emit(Spv::Unreachable, &[]),
            (End::Unreachable, Some(next)) => self.jump_unreached(next),
        }
        self.open.remove(&body.scope);
        self.scope = outer;
    }

    /// Writes the sources of one basic block, or one construct.
    fn steps(&mut self, steps: &[Step<'a>]) {
        match steps[0] {
            Step::Source(_) => {
                self.scheduler.order(steps).into_iter().for_each(|item| self.item(item))
            }
            Step::If { condition, control, ref arms, merge } => {
                self.branch(condition, control, arms, merge)
            }
            Step::Loop(ref found) => self.write_loop(found),
            Step::Switch { selector, control, ref cases, merge } => {
                self.switch(selector, control, cases, merge)
            }
        }
    }

    fn branch(&mut self, condition: Part, control: u32, arms: &[Body<'a>; 2], merge: JoinId) {
        // A selection construct may not branch to another case, so a conditional fall-through is
        // written without `OpSelectionMerge`.
        let falls = arms.each_ref().map(|arm| match arm.end {
            End::Jump(edge) if arm.steps.is_empty() && self.cases.contains(&edge.join) => {
                Some(edge)
            }
            _ => None,
        });
        let condition = self.condition(condition);
        let fall = falls.iter().position(Option::is_some);
        let labels = [0, 1].map(|arm| match falls[arm].filter(|_| fall == Some(arm)) {
            Some(edge) => self.leave(edge),
            None => self.declarations.fresh(),
        });
        if fall.is_none() {
            let label = self.label(merge);
            self.emit(Spv::SelectionMerge, &[label, control]);
        }
        self.emit(Spv::BranchConditional, &[condition, labels[0], labels[1]]);
        for arm in (0..2).filter(|&arm| fall != Some(arm)) {
            self.start(labels[arm]);
            self.body(&arms[arm], None, Some(merge));
        }
        self.enter(merge);
    }

    fn write_loop(&mut self, found: &Loop<'a>) {
        self.jump(found.entry);
        let header = |writer: &mut Self| {
            writer.enter(found.entry.join);
            let labels = [writer.label(found.merge), writer.label(found.continue_target)];
            let first = writer.declarations.fresh();
            writer.emit(Spv::LoopMerge, &[&labels[..], found.control].concat());
            writer.emit(Spv::Branch, &[first]);
            writer.start(first);
        };
        self.body(&found.body, Some(&header), Some(found.merge));
        let outer = std::mem::replace(&mut self.in_continue_construct, true);
        let target = |writer: &mut Self| writer.enter(found.continue_target);
        self.body(&found.continuing, Some(&target), Some(found.entry.join));
        self.in_continue_construct = outer;
        self.enter(found.merge);
    }

    fn switch(&mut self, selector: Part, control: u32, cases: &[Case<'a>], merge: JoinId) {
        let mut operands = vec![self.part(selector, None), 0];
        for case in cases {
            self.cases.insert(case.entry.join);
            let label = self.leave(case.entry);
            if case.is_default {
                operands[1] = label;
            }
            operands.extend(
                case.literals.iter().flat_map(|literal| literal.iter().copied().chain([label])),
            );
        }
        let label = self.label(merge);
        self.emit(Spv::SelectionMerge, &[label, control]);
        self.emit(Spv::Switch, &operands);
        for case in cases {
            self.body(&case.body, Some(&|writer| writer.enter(case.entry.join)), Some(merge));
        }
        self.enter(merge);
    }

    fn item(&mut self, item: Item) {
        let sources = &self.rewrite.flat.sources;
        match item {
            Item::Source(id) => {
                let supplies = |leaf| {
                    self.live.read_only_leaves.contains(leaf)
                        && self.lookup(&Key::ReadOnly(*leaf)).is_none()
                };
                if self.live.sources.contains(&id) || sources[id].results.iter().any(supplies) {
                    self.set_location(sources[id].location);
                    self.source(id);
                }
            }
            Item::Node(node) => {
                self.set_location(sources[self.rewrite.graph.nodes[node].info.time].location);
                self.scalar(node);
            }
        }
    }

    fn set_location(&mut self, location: Location<'a>) {
        let old = std::mem::replace(&mut self.location, location);
        for (old, new) in [(old.scope, location.scope), (old.line, location.line)] {
            if let Some(new) =
                new.filter(|new| old.is_none_or(|old| old.operands() != new.operands()))
            {
                self.debug(new);
            }
        }
    }

    /// Copies a debug instruction, all of whose operands are global.
    fn debug(&mut self, inst: Inst) {
        let result =
            inst.result().map(|(ty, _)| vec![ty, self.declarations.fresh()]).unwrap_or_default();
        binary::push(&mut self.code, inst.opcode(), &[&result, inst.operands()]);
    }
}
