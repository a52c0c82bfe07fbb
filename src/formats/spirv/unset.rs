//! Finds the variables that an entry point reads before it sets them.
//!
//! A dataflow analysis would also report `if (c) x = 1; if (c) use(x);`. To report only reads that
//! can happen, the entry point is interpreted on sampled inputs, with the initial contents of
//! variables tracked as [`State::Unset`]. Copying such a value is harmless. It counts as read when
//! live arithmetic, a branch or an instruction with effects uses it.

use std::collections::BTreeSet;

use fastrand::Rng;
use index_vec::IndexVec;
use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration, Op as Spv, StorageClass};

use super::binary::{Id, Inst};
use super::flat::{Action, Body, Edge, End, Flat, JoinId, Part, Role, SourceId, Step};
use super::grammar::{case_matches, is_derivative, is_sample};
use super::module::Module;
use super::types::Cell;
use crate::hash::{Set, hash64};
use crate::ir::graph::{Def, NodeId};
use crate::ir::{Kind, Op, Scalar, Type};

/// The number of sets of inputs.
const RUNS: u64 = 32;
/// Once a run has evaluated this many values, it skips the rest of each loop.
const FUEL: usize = 20_000;
/// The built-in inputs that may have any small value. The others are not sampled.
const SAMPLED_BUILT_INS: [BuiltIn; 6] = [
    BuiltIn::FragCoord,
    BuiltIn::FrontFacing,
    BuiltIn::GlobalInvocationId,
    BuiltIn::WorkgroupId,
    BuiltIn::VertexIndex,
    BuiltIn::InstanceIndex,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Known(u64),
    /// The interpreter cannot compute it.
    Unknown,
    /// The initial contents of this variable.
    Unset(Id),
}

/// Why control does not reach a join.
enum Halt {
    /// The invocation has ended.
    Ended,
    /// A condition is not known, or the fuel has run out.
    Undecided,
}

struct Interpreter<'i, 'a> {
    module: &'i Module<'a>,
    flat: &'i Flat<'a>,
    live: IndexVec<NodeId, bool>,
    /// The live operations that each source computes, in order.
    operations: Vec<Vec<NodeId>>,
    found: BTreeSet<Id>,

    /// The seed of this run's inputs. With `None` they are unknown.
    seed: Option<u64>,
    states: IndexVec<NodeId, State>,
    fuel: usize,
    /// The variables in memory that this run has written to. `None` if any of them may have been.
    written: Option<Set<SourceId>>,
}

/// The names of the variables that can be read before they are set. `flat` must have been read
/// with [`Purpose::FindUnsetReads`](super::read::Purpose).
pub(super) fn unset_reads(module: &Module, flat: &Flat) -> BTreeSet<String> {
    let live = flat.graph.live();
    let mut operations = vec![Vec::new(); flat.sources.len()];
    for (id, node) in flat.graph.nodes.iter_enumerated().filter(|&(id, _)| live[id]) {
        if let Def::Op(..) = node.def {
            operations[node.info.time].push(id);
        }
    }
    let mut interpreter = Interpreter {
        module,
        flat,
        live,
        operations,
        found: BTreeSet::new(),
        seed: None,
        states: IndexVec::new(),
        fuel: 0,
        written: None,
    };
    if interpreter.uses_initial_contents() {
        interpreter.run_every_branch();
        for seed in 0..RUNS {
            interpreter.start(Some(seed));
            let _ = interpreter.body(&flat.body);
        }
    }
    interpreter.found.iter().map(|&variable| name_of(module, variable)).collect()
}

/// glslang passes each argument through a variable called `param`, for which the name of the
/// parameter says more.
fn name_of(module: &Module, variable: Id) -> String {
    let parameter = |call: &Inst| {
        let (callee, arguments) = call.operands().split_first()?;
        let place = arguments.iter().position(|&argument| argument == variable)?;
        let insts = &module.insts[module.functions.get(callee)?.clone()];
        let parameter = insts.iter().filter(|inst| inst.is(Spv::FunctionParameter)).nth(place)?;
        module.name(parameter.result()?.1)
    };
    let mut calls = module.insts.iter().filter(|inst| inst.is(Spv::FunctionCall));
    let name = match module.name(variable) {
        Some(name) if name != "param" => Some(name),
        own => calls.find_map(parameter).or(own),
    };
    name.map_or_else(|| format!("%{variable}"), |name| name.escape_debug().to_string())
}

/// A small input value. Zero and one are frequent, since shaders compare with them.
fn sample(ty: Type, may_be_negative: bool, seed: u64) -> State {
    let mut rng = Rng::with_seed(seed);
    let wide = if may_be_negative { -4.0..4.0 } else { 0.0..64.0 };
    State::Known(match (ty.kind, rng.u8(..8)) {
        (Kind::Bool, _) => rng.u64(..2),
        (Kind::Float, choice) => {
            let x = match choice {
                0 | 1 => choice.into(),
                2..6 => rng.f64(),
                _ => wide.start + rng.f64() * (wide.end - wide.start),
            };
            Scalar::from_float(ty.size, x).bits()
        }
        (_, 0..6) => rng.u64(..5),
        _ => rng.u64(..40),
    })
}

impl<'a> Interpreter<'_, 'a> {
    /// The `OpVariable` that a source stands for.
    fn variable(&self, source: SourceId) -> Option<Inst<'a>> {
        let inst = match self.flat.sources[source].action {
            Action::Copy(inst, _) => inst,
            Action::Global(id) => self.module.definition(id)?,
            _ => return None,
        };
        inst.is(Spv::Variable).then_some(inst)
    }

    /// The id of that variable, if it has no initializer and only this invocation can set it.
    fn uninitialized(&self, source: SourceId) -> Option<Id> {
        use StorageClass::{Function, Private};
        let variable = self.variable(source)?;
        let &[class] = variable.operands() else { return None };
        let is_promoted = self.flat.sources[source].role == Role::InitialContents;
        let is_local = matches!(StorageClass::from_u32(class), Some(Function | Private));
        Some(variable.result()?.1).filter(|_| is_promoted || is_local)
    }

    fn is_address(&self, source: SourceId) -> bool {
        self.flat.sources[source].role != Role::InitialContents && self.variable(source).is_some()
    }

    fn uses_initial_contents(&self) -> bool {
        self.flat.sources.iter().enumerate().any(|(id, source)| {
            source.results.iter().any(|&node| self.live[node]) && self.uninitialized(id).is_some()
        })
    }

    /// The source of the variable that a pointer points into.
    fn root(&self, pointer: Part) -> Option<SourceId> {
        let source = pointer.source()?;
        match self.flat.sources[source].role {
            Role::Handle => self.root(*self.flat.sources[source].parts().first()?),
            _ => self.is_address(source).then_some(source),
        }
    }

    fn start(&mut self, seed: Option<u64>) {
        (self.seed, self.fuel, self.written) = (seed, FUEL, seed.map(|_| Set::default()));
        let graph = &self.flat.graph;
        let constant = |node| graph.as_constant(node).map(|value| State::Known(value.bits()));
        self.states =
            graph.nodes.indices().map(|node| constant(node).unwrap_or(State::Unknown)).collect();
        for (id, source) in self.flat.sources.iter().enumerate() {
            if source.role == Role::InitialContents {
                let state = self.uninitialized(id).map_or(State::Unknown, State::Unset);
                source.results.iter().for_each(|&node| self.states[node] = state);
            }
        }
    }

    fn state(&self, part: Part) -> State {
        match part {
            Part::Const(_, value) => State::Known(value.bits()),
            _ => self.flat.node(part).map_or(State::Unknown, |node| self.states[node]),
        }
    }

    /// The bits of a value that is used.
    fn read(&mut self, state: State) -> Option<u64> {
        match state {
            State::Known(bits) => return Some(bits),
            State::Unset(variable) => drop(self.found.insert(variable)),
            State::Unknown => {}
        }
        None
    }

    fn condition(&mut self, part: Part) -> Result<u64, Halt> {
        self.read(self.state(part)).ok_or(Halt::Undecided)
    }

    /// Evaluates every instruction once, with unknown inputs and phis. This finds the reads that
    /// no store precedes on any path, also in branches that no sample takes.
    fn run_every_branch(&mut self) {
        self.start(None);
        let steps = self.flat.body.with_inner().flat_map(|body| &body.steps);
        let source = |step: &Step| if let Step::Source(id) = *step { Some(id) } else { None };
        let sources: BTreeSet<SourceId> = steps.filter_map(source).collect();
        sources.into_iter().for_each(|source| self.source(source));
        self.flat.roots().1.into_iter().for_each(|part| drop(self.condition(part)));
    }

    /// Runs a body, and returns the edge by which it is left.
    fn body(&mut self, body: &Body) -> Result<Edge, Halt> {
        for step in &body.steps {
            let (first_join, merge) = match *step {
                Step::Source(source) => {
                    self.source(source);
                    continue;
                }
                Step::If { merge, .. } | Step::Switch { merge, .. } => (merge, merge),
                Step::Loop(ref found) => (found.entry.join, found.merge),
            };
            match self.construct(step) {
                Ok(edge) if edge.join == merge => self.enter(edge),
                Err(Halt::Undecided) if always_merges(step, first_join) => self.skip_to(merge),
                other => return other,
            }
        }
        match body.end {
            End::Jump(edge) => Ok(edge),
            End::Branch(part, edges) => Ok(edges[usize::from(self.condition(part)? == 0)]),
            End::Return | End::Terminator(_) | End::Unreachable => Err(Halt::Ended),
        }
    }

    fn construct(&mut self, step: &Step) -> Result<Edge, Halt> {
        match step {
            Step::If { condition, arms, .. } => {
                let arm = usize::from(self.condition(*condition)? == 0);
                self.body(&arms[arm])
            }
            Step::Loop(found) => {
                let mut edge = found.entry;
                while edge.join == found.entry.join {
                    self.enter(edge);
                    edge = self.body(&found.body)?;
                    if edge.join == found.continue_target {
                        self.enter(edge);
                        edge = self.body(&found.continuing)?;
                    }
                    self.fuel = self.fuel.checked_sub(1).ok_or(Halt::Undecided)?;
                }
                Ok(edge)
            }
            Step::Switch { selector, cases, .. } => {
                let bits = self.condition(*selector)?;
                let Cell::Scalar(ty) = selector.cell(&self.flat.sources, &self.module.types) else {
                    return Err(Halt::Undecided);
                };
                let value = Scalar::new(ty.size, bits);
                let listed = cases.iter().find(|case| case_matches(&case.literals, value));
                let first = listed.or(cases.iter().find(|case| case.is_default));
                let mut edge = first.ok_or(Halt::Undecided)?.entry;
                while let Some(case) = cases.iter().find(|case| case.entry.join == edge.join) {
                    self.enter(edge);
                    edge = self.body(&case.body)?;
                }
                Ok(edge)
            }
            Step::Source(_) => unreachable!("it is no construct"),
        }
    }

    /// Assigns the phis at the end of an edge, all at once.
    fn enter(&mut self, edge: Edge) {
        let phis = self.flat.joins[edge.join].iter().map(|&phi| &self.flat.sources[phi]);
        let assignments: Vec<_> =
            phis.map(|phi| (phi.results[0], self.state(phi.parts()[edge.index]))).collect();
        self.fuel = self.fuel.saturating_sub(1 + assignments.len());
        assignments.into_iter().for_each(|(node, state)| self.states[node] = state);
    }

    /// Continues after a construct that could not be run, and forgets whatever it may change.
    fn skip_to(&mut self, merge: JoinId) {
        for &phi in &self.flat.joins[merge] {
            self.states[self.flat.sources[phi].results[0]] = State::Unknown;
        }
        self.written = None;
    }

    fn source(&mut self, id: SourceId) {
        let source = &self.flat.sources[id];
        self.fuel = self.fuel.saturating_sub(1 + self.operations[id].len());
        for index in 0..self.operations[id].len() {
            let node = self.operations[id][index];
            self.states[node] = self.operation(node);
        }
        let is_live = source.results.iter().any(|&node| self.live[node]);
        match source.op() {
            Some(Spv::Load) if is_live => self.load(id),
            Some(Spv::Load) => {}
            _ if source.role == Role::Effect => self.effect(id),
            Some(op) if is_sample(op) && is_live => {
                let seed = self.fingerprint(id);
                self.sample_results(id, seed, false);
            }
            // The graph does not explain these, but their first lane needs the first operand's.
            Some(op)
                if source.role == Role::Opaque && (is_derivative(op) || op == Spv::ExtInst) =>
            {
                let is_needed = source.results.first().is_some_and(|&node| self.live[node]);
                if let Some(&first) = source.parts().first().filter(|_| is_needed) {
                    self.read(self.state(first));
                }
            }
            _ => {}
        }
    }

    fn operation(&mut self, node: NodeId) -> State {
        let graph = &self.flat.graph;
        let Def::Op(op, args) = &graph.nodes[node].def else { unreachable!("it is an operation") };
        let states: SmallVec<[State; 4]> = args.iter().map(|&arg| self.states[arg]).collect();
        if *op == Op::Bcsel {
            let State::Known(condition) = states[0] else { return states[0] };
            return states[if condition == 0 { 2 } else { 1 }];
        }
        // glslang evaluates both sides of a simple `ok && t > 0.0`, so the read of `t` counts only
        // if the result depends on it.
        if graph.nodes[node].ty == Type::BOOL {
            let decisive = match op {
                Op::Iand => [State::Known(0), State::Unknown],
                Op::Ior => [State::Known(1), State::Unknown],
                _ => [State::Unknown; 2],
            };
            let unset = states.iter().find(|state| matches!(state, State::Unset(_)));
            if let Some(&state) = decisive.iter().find(|state| states.contains(state)).or(unset) {
                return state;
            }
        }
        let bits: SmallVec<[u64; 4]> =
            states.iter().filter_map(|&state| self.read(state)).collect();
        if bits.len() < args.len() {
            return State::Unknown;
        }
        State::Known(op.eval(op.shared_size(|index| graph.size(args[index])), &bits))
    }

    fn effect(&mut self, id: SourceId) {
        let source = &self.flat.sources[id];
        let parts = source.parts();
        let roots: Vec<SourceId> = parts.iter().filter_map(|&part| self.root(part)).collect();
        let target = roots.first().and_then(|&root| self.variable(root)?.result());
        if !roots.iter().any(|&root| self.uninitialized(root).is_some()) {
            // An output that is left partly unset is stored to itself at the end.
            let own = target.map(|(_, variable)| State::Unset(variable));
            for part in parts {
                let state = self.state(part);
                self.read(if Some(state) == own { State::Unknown } else { state });
            }
        }
        match &mut self.written {
            Some(written) if !roots.is_empty() => written.extend(roots),
            _ => self.written = None,
        }
    }

    fn load(&mut self, id: SourceId) {
        let source = &self.flat.sources[id];
        let address = self.fingerprint(id);
        source.results.iter().for_each(|&node| self.states[node] = State::Unknown);
        let Some(root) = source.parts().first().and_then(|&pointer| self.root(pointer)) else {
            return;
        };
        if let Some(variable) = self.uninitialized(root) {
            if self.written.as_ref().is_some_and(|written| !written.contains(&root)) {
                source.results.iter().for_each(|&node| self.states[node] = State::Unset(variable));
            }
            return;
        }
        let variable = self.variable(root).expect("a root is a variable");
        // Buffers may alias, so a store to any of them makes them all unknown.
        let is_buffer = |root: SourceId| {
            let class = self.variable(root).and_then(|own| StorageClass::from_u32(own.words[3]));
            matches!(class, Some(StorageClass::StorageBuffer | StorageClass::Uniform))
        };
        let is_as_bound = is_buffer(root)
            && self.written.as_ref().is_some_and(|all| !all.iter().any(|&root| is_buffer(root)));
        let built_in = self.module.decorations(variable.words[2]).find_map(|decoration| {
            decoration.get(1).filter(|_| decoration[0] == Decoration::BuiltIn as u32)
        });
        let is_sampled = match built_in {
            Some(&built_in) => SAMPLED_BUILT_INS.iter().any(|&known| known as u32 == built_in),
            None => source.role != Role::Effect || is_as_bound,
        };
        self.sample_results(id, address.filter(|_| is_sampled), built_in.is_none());
    }

    fn sample_results(&mut self, id: SourceId, seed: Option<u64>, may_be_negative: bool) {
        let source = &self.flat.sources[id];
        for (cell, &node) in source.results.iter().enumerate() {
            // Every load of a read-only scalar has the same leaf, whatever pointer it goes through.
            let place =
                |seed| if source.role == Role::ReadOnly { (0, node.index()) } else { (seed, cell) };
            let seed = seed.map(|seed| hash64(&(self.seed, place(seed))));
            let leaf = &self.flat.graph.nodes[node];
            self.states[node] = match seed {
                Some(seed) if matches!(leaf.def, Def::Opaque(_)) && self.seed.is_some() => {
                    sample(leaf.ty, may_be_negative, seed)
                }
                _ => State::Unknown,
            };
        }
    }

    /// Reads the operands of a load or a texture lookup, and hashes them if they are known. Two
    /// reads of the same place then get the same sample.
    fn fingerprint(&mut self, id: SourceId) -> Option<u64> {
        let mut hashes = Vec::new();
        for part in self.flat.sources[id].parts() {
            hashes.push(match part.source() {
                Some(source) if self.is_address(source) => Some(source as u64),
                Some(source) if self.flat.sources[source].role == Role::Handle => {
                    self.fingerprint(source)
                }
                _ => self.read(self.state(part)),
            });
        }
        hashes.iter().all(Option::is_some).then(|| hash64(&hashes))
    }
}

/// Whether a construct can be left only through its merge block, or by ending the invocation.
/// Joins are numbered in the order in which they are made, so its own start at `first_join`.
fn always_merges(construct: &Step, first_join: JoinId) -> bool {
    let mut bodies = construct.bodies().into_iter().flat_map(Body::with_inner);
    bodies.all(|body| !matches!(body.end, End::Jump(edge) if edge.join < first_join))
}
