//! Turns a function's blocks into a tree of structured statements, and its phis into assignments.

use spirv::Op as Spv;

use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::grammar::case_matches;
use crate::formats::spirv::module::{InstSet, Module};
use crate::formats::spirv::types::Cell;
use crate::formats::spirv::{MAX_NESTING, Obstacle, SpirvError, Stop};
use crate::hash::{Map, Set};
use crate::ir::{Scalar, Size, Type};

pub(super) const UNSTRUCTURED: Stop = Stop::Unsupported(Obstacle::Unstructured);

#[derive(Debug)]
pub(super) enum Stmt<'a> {
    /// An instruction other than a terminator. A phi reads the value that `Assign` gave it.
    Inst(Inst<'a>),
    Assign {
        phi: Id,
        value: Id,
    },
    If {
        condition: Condition,
        control: u32,
        arms: [Vec<Stmt<'a>>; 2],
    },
    Loop(Loop<'a>),
    Switch(Switch<'a>),
    /// A break, a continue or a fall-through to the next case, with its target label.
    Jump(Id),
    Return(Option<Id>),
    /// A lowered return, which sets the result and [`Condition::Returned`].
    SetResult(Option<Id>),
    /// An instruction that ends the invocation, or is never reached.
    Terminate(Inst<'a>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Value(Id),
    Returned,
}

#[derive(Debug)]
pub(super) struct Loop<'a> {
    /// The operands of `OpLoopMerge` after its labels.
    pub(super) control: &'a [u32],
    pub(super) merge: Id,
    pub(super) continue_target: Id,
    /// Falls through into `continuing`, which falls through into the next iteration.
    pub(super) body: Vec<Stmt<'a>>,
    pub(super) continuing: Vec<Stmt<'a>>,
}

#[derive(Debug)]
pub(super) struct Switch<'a> {
    /// `None` if the default is the only case. Such a switch is a block that `break`s can leave.
    pub(super) selector: Option<Id>,
    pub(super) control: u32,
    pub(super) merge: Id,
    /// A case that falls into another comes directly before it.
    pub(super) cases: Vec<Case<'a>>,
}

#[derive(Debug, Default)]
pub(super) struct Case<'a> {
    pub(super) label: Id,
    pub(super) is_default: bool,
    pub(super) literals: Vec<&'a [u32]>,
    pub(super) falls_through: bool,
    /// The phi assignments on the edge from the `OpSwitch`.
    pub(super) entry: Vec<Stmt<'a>>,
    pub(super) body: Vec<Stmt<'a>>,
}

impl<'a> Switch<'a> {
    /// The case that this value of the selector leads to.
    pub(super) fn case_for(&self, selector: Scalar) -> Option<&Case<'a>> {
        let listed = self.cases.iter().find(|case| case_matches(&case.literals, selector));
        listed.or_else(|| self.cases.iter().find(|case| case.is_default))
    }
}

impl<'a> Stmt<'a> {
    /// The lists of statements directly inside.
    pub(super) fn children(&self) -> Vec<&[Stmt<'a>]> {
        match self {
            Stmt::If { arms: [then, otherwise], .. } => vec![then, otherwise],
            Stmt::Loop(Loop { body, continuing, .. }) => vec![body, continuing],
            Stmt::Switch(Switch { cases, .. }) => {
                cases.iter().flat_map(|case| [&case.entry[..], &case.body]).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Every statement of these lists, at any depth, in no particular order.
pub(super) fn all_within<'s, 'a>(
    lists: &[&'s [Stmt<'a>]],
) -> impl Iterator<Item = &'s Stmt<'a>> + use<'s, 'a> {
    let mut pending: Vec<&Stmt> = lists.iter().copied().flatten().collect();
    std::iter::from_fn(move || {
        let stmt = pending.pop()?;
        pending.extend(stmt.children().into_iter().flatten());
        Some(stmt)
    })
}

#[derive(Clone, Copy)]
struct Block<'m, 'a> {
    body: &'m [Inst<'a>],
    merge: Option<Inst<'a>>,
    terminator: Inst<'a>,
}

struct Parser<'m, 'a> {
    module: &'m Module<'a>,
    blocks: Map<Id, Block<'m, 'a>>,
    visited: Set<Id>,
    /// The labels that a jump may lead to.
    targets: Vec<Id>,
    depth: usize,
}

/// The statements of a function, given its instructions.
pub(super) fn parse<'a>(module: &Module<'a>, insts: &[Inst<'a>]) -> Result<Vec<Stmt<'a>>, Stop> {
    let mut parser = Parser {
        module,
        blocks: Map::default(),
        visited: Set::default(),
        targets: Vec::new(),
        depth: 0,
    };
    let mut first = None;
    for chunk in insts[..insts.len() - 1].chunk_by(|_, next| !next.is(Spv::Label)).skip(1) {
        first.get_or_insert(chunk[0].operand(0)?);
        parser.blocks.insert(chunk[0].operand(0)?, split_block(module, chunk)?);
    }
    parser.sequence(first.ok_or(Obstacle::MissingBody)?, None, insts[0])
}

/// Whether the instruction only says where in the source text the next ones come from.
pub(super) fn is_debug(module: &Module, inst: Inst) -> bool {
    inst.is(Spv::Line) || inst.is(Spv::NoLine) || module.set_of(inst) == Some(InstSet::Debug)
}

fn split_block<'m, 'a>(
    module: &Module,
    chunk: &'m [Inst<'a>],
) -> Result<Block<'m, 'a>, SpirvError> {
    let last = chunk.iter().rposition(|&inst| !is_debug(module, inst)).filter(|&last| last > 0);
    let last = last.ok_or_else(|| chunk[0].error("starts a block that has no end"))?;
    let merge = chunk[..last]
        .iter()
        .rposition(|inst| inst.is(Spv::SelectionMerge) || inst.is(Spv::LoopMerge));
    Ok(Block {
        body: &chunk[1..merge.unwrap_or(last)],
        merge: merge.map(|at| chunk[at]),
        terminator: chunk[last],
    })
}

impl<'m, 'a> Parser<'m, 'a> {
    fn block(&self, label: Id, user: Inst) -> Result<Block<'m, 'a>, SpirvError> {
        let block = self.blocks.get(&label).copied();
        block.ok_or_else(|| {
            user.error(format_args!("names %{label}, which is no block of its function"))
        })
    }

    /// The statements from the block `label` up to the block `stop`, or to a jump.
    fn sequence(&mut self, label: Id, stop: Option<Id>, user: Inst) -> Result<Vec<Stmt<'a>>, Stop> {
        let mut stmts = Vec::new();
        self.extend(&mut stmts, Some(label), stop, user)?;
        Ok(stmts)
    }

    fn extend(
        &mut self,
        stmts: &mut Vec<Stmt<'a>>,
        mut next: Option<Id>,
        stop: Option<Id>,
        user: Inst,
    ) -> Result<(), Stop> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Stop::too_deep(user.offset));
        }
        while let Some(label) = next.filter(|&label| Some(label) != stop) {
            if self.targets.contains(&label) {
                stmts.push(Stmt::Jump(label));
                break;
            }
            next = self.enter(stmts, label, stop, user)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Adds a block, or the construct that it heads, and returns the block that follows.
    fn enter(
        &mut self,
        stmts: &mut Vec<Stmt<'a>>,
        label: Id,
        stop: Option<Id>,
        user: Inst,
    ) -> Result<Option<Id>, Stop> {
        let block = self.block(label, user)?;
        if !self.visited.insert(label) {
            return Err(UNSTRUCTURED);
        }
        let Some(header) = block.merge.filter(|merge| merge.is(Spv::LoopMerge)) else {
            return self.block_contents(stmts, label, block, stop);
        };
        let (merge, continue_target) = (header.operand(0)?, header.operand(1)?);
        let outer = self.targets.len();
        self.targets.extend([merge, continue_target]);
        let mut body = Vec::new();
        let next = self.block_contents(
            &mut body,
            label,
            Block { merge: None, ..block },
            Some(continue_target),
        )?;
        self.extend(&mut body, next, Some(continue_target), header)?;
        self.targets.pop();
        let continuing = self.sequence(continue_target, Some(label), header)?;
        self.targets.truncate(outer);
        stmts.push(Stmt::Loop(Loop {
            control: &header.operands()[2..],
            merge,
            continue_target,
            body,
            continuing,
        }));
        Ok(Some(merge))
    }

    fn block_contents(
        &mut self,
        stmts: &mut Vec<Stmt<'a>>,
        label: Id,
        block: Block<'m, 'a>,
        stop: Option<Id>,
    ) -> Result<Option<Id>, Stop> {
        stmts.extend(block.body.iter().map(|&inst| Stmt::Inst(inst)));
        let end = block.terminator;
        match end.op() {
            Some(Spv::Branch) => {
                stmts.extend(self.assignments(label, end.operand(0)?, end)?);
                return Ok(Some(end.operand(0)?));
            }
            Some(Spv::BranchConditional) => return self.conditional(stmts, label, block, stop),
            Some(Spv::Switch) => return self.switch(stmts, label, block),
            Some(Spv::Return) => stmts.push(Stmt::Return(None)),
            Some(Spv::ReturnValue) => stmts.push(Stmt::Return(Some(end.operand(0)?))),
            Some(
                Spv::Kill
                | Spv::Unreachable
                | Spv::TerminateInvocation
                | Spv::IgnoreIntersectionKHR
                | Spv::TerminateRayKHR
                | Spv::EmitMeshTasksEXT,
            ) => stmts.push(Stmt::Terminate(end)),
            Some(_) => return Err(end.error("cannot end a block").into()),
            None => return Err(Obstacle::UnknownTerminator.into()),
        }
        Ok(None)
    }

    fn conditional(
        &mut self,
        stmts: &mut Vec<Stmt<'a>>,
        label: Id,
        block: Block<'m, 'a>,
        stop: Option<Id>,
    ) -> Result<Option<Id>, Stop> {
        let end = block.terminator;
        let targets = [end.operand(1)?, end.operand(2)?];
        let jumps = targets.map(|target| self.targets.contains(&target));
        if let (Some(merge), true) = (block.merge, targets[0] == targets[1]) {
            // Both targets are the same block, so the selection is straight-line code.
            stmts.extend(self.assignments(label, targets[0], end)?);
            self.extend(stmts, Some(targets[0]), Some(merge.operand(0)?), end)?;
            return Ok(Some(merge.operand(0)?));
        }
        // Without a merge instruction, one target is a break or a continue, and the other is the
        // next block.
        let (join, control) = match (block.merge, jumps) {
            (Some(merge), _) => (Some(merge.operand(0)?), merge.operand(1)?),
            (None, [true, false]) => (Some(targets[1]), 0),
            (None, [false, true]) => (Some(targets[0]), 0),
            (None, _) if targets[0] == targets[1] => (Some(targets[0]), 0),
            (None, _) => (stop, 0),
        };
        let mut arms = [Vec::new(), Vec::new()];
        for (arm, target) in arms.iter_mut().zip(targets) {
            *arm = self.assignments(label, target, end)?;
            self.extend(arm, Some(target), join, end)?;
        }
        stmts.push(Stmt::If { condition: Condition::Value(end.operand(0)?), control, arms });
        Ok(join)
    }

    fn switch(
        &mut self,
        stmts: &mut Vec<Stmt<'a>>,
        label: Id,
        block: Block<'m, 'a>,
    ) -> Result<Option<Id>, Stop> {
        let inst = block.terminator;
        let header = block.merge.ok_or(UNSTRUCTURED)?;
        let merge = header.operand(0)?;
        let mut cases = self.cases(inst)?;
        let outer = self.targets.len();
        let inside: Vec<Id> = cases
            .iter()
            .map(|case| case.label)
            .filter(|to| *to != merge && !self.targets.contains(to))
            .collect();
        self.targets.push(merge);
        self.targets.extend(&inside);
        for case in &mut cases {
            case.entry = self.assignments(label, case.label, inst)?;
            let mut next = Some(case.label);
            if inside.contains(&case.label) {
                self.depth += 1;
                next = self.enter(&mut case.body, case.label, Some(merge), inst)?;
                self.depth -= 1;
            } else {
                case.label = 0;
            }
            self.extend(&mut case.body, next, Some(merge), inst)?;
        }
        self.targets.truncate(outer);
        let selector = Some(inst.operand(0)?).filter(|_| cases.len() > 1);
        let cases = in_fall_through_order(cases).ok_or(UNSTRUCTURED)?;
        stmts.push(Stmt::Switch(Switch { selector, control: header.operand(1)?, merge, cases }));
        Ok(Some(merge))
    }

    /// The cases of a switch, still empty, in the order of their blocks.
    fn cases(&self, inst: Inst<'a>) -> Result<Vec<Case<'a>>, Stop> {
        let selector = self.module.type_of(inst.operand(0)?).map(|ty| self.module.types.cells(ty));
        let wide = matches!(selector, Some([Cell::Scalar(Type { size: Size::B64, .. })]));
        let empty = |label, is_default| Case { label, is_default, ..Case::default() };
        let mut cases = vec![empty(inst.operand(1)?, true)];
        for pair in inst.operands()[2..].chunks(2 + usize::from(wide)) {
            let (&label, literal) = pair.split_last().expect("a chunk is not empty");
            let known = cases.iter().position(|case| case.label == label).unwrap_or_else(|| {
                cases.push(empty(label, false));
                cases.len() - 1
            });
            cases[known].literals.push(literal);
        }
        cases.sort_by_key(|case| self.module.definition(case.label).map(|label| label.offset));
        Ok(cases)
    }

    /// The phi assignments on the edge between two blocks.
    fn assignments(&self, from: Id, to: Id, user: Inst) -> Result<Vec<Stmt<'a>>, SpirvError> {
        let start = self
            .block(to, user)?
            .body
            .iter()
            .take_while(|&&inst| inst.is(Spv::Phi) || is_debug(self.module, inst));
        let assign = |phi: &Inst| {
            let arm = phi.operands().as_chunks().0.iter().find(|[_, parent]| *parent == from);
            let &[value, _] =
                arm.ok_or_else(|| phi.error(format_args!("has no value for the block %{from}")))?;
            Ok(Stmt::Assign { phi: phi.needed_result()?.1, value })
        };
        start.filter(|inst| inst.is(Spv::Phi)).map(assign).collect()
    }
}

/// Orders the cases so that each directly precedes the one that it falls through to, as `OpSwitch`
/// requires. Returns `None` if two cases fall through to the same one, or in a cycle.
fn in_fall_through_order(cases: Vec<Case>) -> Option<Vec<Case>> {
    let places: Map<Id, usize> = cases.iter().map(|case| case.label).zip(0..).collect();
    let successor = |case: &Case| {
        all_within(&[&case.body]).find_map(|stmt| match stmt {
            Stmt::Jump(label) => places.get(label).copied(),
            _ => None,
        })
    };
    let successors: Vec<Option<usize>> = cases.iter().map(successor).collect();
    let fallen_into: Set<usize> = successors.iter().flatten().copied().collect();
    let mut unplaced: Vec<Option<Case>> = cases.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    for first in (0..unplaced.len()).filter(|place| !fallen_into.contains(place)) {
        for place in std::iter::successors(Some(first), |&place| successors[place]) {
            let falls_through = successors[place].is_some();
            ordered.push(Case { falls_through, ..unplaced[place].take()? });
        }
    }
    (ordered.len() == unplaced.len()).then_some(ordered)
}
