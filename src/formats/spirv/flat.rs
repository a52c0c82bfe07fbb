//! An entry point in SSA form, with its calls inlined and its variables promoted.
//!
//! A value is split into *cells*, one per scalar. A *source* is an instruction that produces cells
//! or has an effect, and a *part* names one cell of a source's result. Moves, shuffles and local
//! loads and stores are gone, because a [`Val`] lists its parts directly. Each part also has a node
//! in the [graph](crate::ir::graph), which the optimizer works on. The sources keep the module's own instructions,
//! so a value that is not rewritten keeps its bits.

use std::sync::Arc;

use super::binary::{Id, Inst};
use super::graph::GraphBuilder;
use super::module::FloatControls;
pub(super) use super::part::{Part, SourceId};
use super::types::{Cell, Types};
use crate::ir::graph::{NodeId, ScopeId};

pub(super) type JoinId = usize;

impl Part {
    pub(super) fn of(source: SourceId, cell: usize) -> Part {
        Part::Of(source as u32, cell as u32)
    }

    pub(super) fn cell(self, sources: &[Source], types: &Types) -> Cell {
        match self {
            Part::Const(ty, _) => Cell::Scalar(ty),
            Part::Undef(cell) => cell,
            Part::Of(source, index) => match &sources[source as usize] {
                Source { action: Action::Phi(cell, _) | Action::Select(cell, _), .. } => *cell,
                Source { ty, .. } => types.cells(ty.unwrap_or_default())[index as usize],
            },
        }
    }

    pub(super) fn node(self, sources: &[Source]) -> Option<NodeId> {
        match self {
            Part::Of(source, cell) => Some(sources[source as usize].results[cell as usize]),
            _ => None,
        }
    }

    pub(super) fn source(self) -> Option<SourceId> {
        match self {
            Part::Of(source, _) => Some(source as SourceId),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Val {
    pub(super) ty: Id,
    pub(super) parts: Arc<[Part]>,
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    /// A literal, or the id of something global that is no value.
    Word(u32),
    Value(Val),
    /// A word of an unknown instruction that is the id of this value, unless it is a literal.
    /// It stays as it is, and the value is given that id.
    Pinned(Id, Val),
}

#[derive(Clone, Debug)]
pub(super) enum Action<'a> {
    /// An instruction of the module.
    Copy(Inst<'a>, Vec<Operand>),
    /// A global variable or constant.
    Global(Id),
    /// One cell, with a part for each edge into its join.
    Phi(Cell, Vec<Part>),
    /// One cell of a flattened `if`: the condition and the two arms.
    Select(Cell, [Part; 3]),
    /// Stores a value where these indices lead in a variable.
    Store { variable: Val, path: Vec<u32>, value: Val },
}

/// What the writer may do with a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It has side effects or reads mutable memory, so it is neither moved nor removed.
    Effect,
    /// It is pure but not modelled. It is removed if it is dead, and never moved.
    Opaque,
    /// The graph models it, so it may be rewritten.
    Arithmetic,
    /// A load from a fixed place in read-only memory, which may be repeated anywhere.
    ReadOnly,
    /// A pointer or an image, which is rematerialized at each use.
    Handle,
    /// A variable that was not promoted, declared at the top of the function.
    Variable,
    /// What a promoted variable holds before it is set. Only the search for unset reads has these.
    InitialContents,
}

/// The debug instructions that say where a source comes from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Location<'a> {
    pub(super) scope: Option<Inst<'a>>,
    pub(super) line: Option<Inst<'a>>,
}

#[derive(Clone, Debug)]
pub(super) struct Source<'a> {
    pub(super) action: Action<'a>,
    pub(super) role: Role,
    pub(super) scope: ScopeId,
    /// The type of the result, unless it is a single cell of a phi or a select.
    pub(super) ty: Option<Id>,
    /// The graph node of each cell of the result.
    pub(super) results: Vec<NodeId>,
    pub(super) location: Location<'a>,
}

impl Source<'_> {
    /// The opcode of the module's instruction that it copies, if it copies a known one.
    pub(super) fn op(&self) -> Option<spirv::Op> {
        match self.action {
            Action::Copy(inst, _) => inst.op(),
            _ => None,
        }
    }

    /// The parts that it reads.
    pub(super) fn parts(&self) -> Vec<Part> {
        match &self.action {
            Action::Copy(_, operands) => {
                let parts = operands.iter().flat_map(|operand| match operand {
                    Operand::Word(_) => &[][..],
                    Operand::Value(value) | Operand::Pinned(_, value) => &value.parts[..],
                });
                parts.copied().collect()
            }
            Action::Global(_) => Vec::new(),
            Action::Phi(_, arms) => arms.clone(),
            Action::Select(_, parts) => parts.to_vec(),
            Action::Store { variable, value, .. } => [&variable.parts[..], &value.parts].concat(),
        }
    }
}

/// An edge into a *join*, which is a block where control flow merges.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) join: JoinId,
    /// Which arm of the join's phis it supplies.
    pub(super) index: usize,
}

#[derive(Debug)]
pub(super) enum Step<'a> {
    Source(SourceId),
    If { condition: Part, control: u32, arms: [Body<'a>; 2], merge: JoinId },
    Loop(Box<Loop<'a>>),
    Switch { selector: Part, control: u32, cases: Vec<Case<'a>>, merge: JoinId },
}

#[derive(Debug)]
pub(super) struct Loop<'a> {
    pub(super) control: &'a [u32],
    /// The edge into the header.
    pub(super) entry: Edge,
    pub(super) body: Body<'a>,
    pub(super) continue_target: JoinId,
    pub(super) continuing: Body<'a>,
    pub(super) merge: JoinId,
}

#[derive(Debug)]
pub(super) struct Case<'a> {
    pub(super) is_default: bool,
    pub(super) literals: Vec<&'a [u32]>,
    pub(super) entry: Edge,
    pub(super) body: Body<'a>,
}

/// Steps that run under the same conditions, in the same loop.
#[derive(Debug)]
pub(super) struct Body<'a> {
    pub(super) scope: ScopeId,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) end: End,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Jump(Edge),
    /// The conditional back edge at the end of a `continuing` body.
    Branch(Part, [Edge; 2]),
    Return,
    /// An instruction such as `OpKill`.
    Terminator(SourceId),
    Unreachable,
}

#[derive(Debug)]
pub(super) struct Flat<'a> {
    pub(super) function: Id,
    pub(super) controls: FloatControls,
    pub(super) body: Body<'a>,
    pub(super) sources: Vec<Source<'a>>,
    /// The phis of each join.
    pub(super) joins: Vec<Vec<SourceId>>,
    pub(super) graph: GraphBuilder,
    /// The debug instructions of the entry point's first block that are kept.
    pub(super) prologue: Vec<Inst<'a>>,
}

impl Flat<'_> {
    /// The graph node of a part, unless it is a constant or undefined.
    pub(super) fn node(&self, part: Part) -> Option<NodeId> {
        part.node(&self.sources)
    }

    /// The roots of liveness: the sources with effects, and the branch conditions.
    pub(super) fn roots(&self) -> (Vec<SourceId>, Vec<Part>) {
        let (mut effects, mut conditions) = (Vec::new(), Vec::new());
        for body in self.body.with_inner() {
            for step in &body.steps {
                match *step {
                    Step::Source(source) if self.sources[source].role == Role::Effect => {
                        effects.push(source)
                    }
                    Step::If { condition: part, .. } | Step::Switch { selector: part, .. } => {
                        conditions.push(part)
                    }
                    _ => {}
                }
            }
            match body.end {
                End::Branch(condition, _) => conditions.push(condition),
                End::Terminator(source) => effects.push(source),
                _ => {}
            }
        }
        effects.sort_unstable();
        (effects, conditions)
    }
}

impl<'a> Step<'a> {
    /// The bodies directly inside it.
    pub(super) fn bodies(&self) -> Vec<&Body<'a>> {
        match self {
            Step::Source(_) => Vec::new(),
            Step::If { arms, .. } => arms.iter().collect(),
            Step::Loop(inner) => vec![&inner.body, &inner.continuing],
            Step::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        }
    }
}

impl<'a> Body<'a> {
    pub(super) fn jumps_to(&self, join: JoinId) -> bool {
        matches!(self.end, End::Jump(edge) if edge.join == join)
    }

    /// This body and all within it.
    pub(super) fn with_inner(&self) -> impl Iterator<Item = &Body<'a>> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let body = pending.pop()?;
            pending.extend(body.steps.iter().flat_map(Step::bodies));
            Some(body)
        })
    }
}
