//! Undoes the rewrites that gained nothing.
//!
//! The rounds take ties, so they reorder values only because something else got cheaper. Here the
//! differences between the input and the result are grouped into independent changes, and those
//! that saved no operation are put back, unless the back end then needs more cycles.

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use crate::ir::{Builder, MAX_OPERANDS, Node, Operation, Program, Scalar, Value};
use crate::judge::Scored;

/// How often the back end is asked. Each refusal halves the set of changes that is tried.
const MOST_TRIALS: usize = 7;

/// `best` with its idle changes undone, if it has any. `counterparts` has its value, if any, for
/// each of `input`. `score` is the back end.
pub(super) fn without_idle_changes(
    score: impl Fn(Program) -> Option<Scored>,
    input: &Program,
    best: &Scored,
    counterparts: &[Option<Value>],
) -> Option<Scored> {
    let difference = Difference::new(input, &best.program, counterparts);
    let idle = difference.idle_changes();
    let (mut undone, mut result) = (Vec::new(), None);
    let mut pending = std::collections::VecDeque::from([&idle[..]]);
    for _ in 0..MOST_TRIALS {
        let Some(changes) = pending.pop_front().filter(|changes| !changes.is_empty()) else {
            break;
        };
        let anchors: Vec<Value> = changes.iter().flatten().chain(&undone).copied().collect();
        let trial = difference.undo(&anchors).and_then(&score);
        match trial
            .filter(|trial| (trial.score, trial.cost.cycles) <= (best.score, best.cost.cycles))
        {
            Some(trial) => (undone, result) = (anchors, Some(trial)),
            None if changes.len() > 1 => pending.extend(changes.chunks(changes.len().div_ceil(2))),
            None => {}
        }
    }
    result
}

/// Two forms of a program. An *anchor* is an operation of the new one that the old one computes too.
struct Difference<'p> {
    old: &'p Program,
    new: &'p Program,
    counterparts: &'p [Option<Value>],
    /// For each anchor, the first operation of the old program that computes it.
    origins: Vec<Option<Value>>,
}

impl<'p> Difference<'p> {
    fn new(old: &'p Program, new: &'p Program, counterparts: &'p [Option<Value>]) -> Self {
        let mut origins = vec![None; new.len()];
        for (value, _) in old.operations().rev() {
            if let Some(anchor) = counterparts[value.index()] {
                origins[anchor.index()] = new.node(anchor).operation().map(|_| value);
            }
        }
        Difference { old, new, counterparts, origins }
    }

    /// The anchors of each change whose new operations are no fewer than the old. Anchors belong to
    /// one change if they share an operation that only one of the programs has.
    fn idle_changes(&self) -> Vec<Vec<Value>> {
        // The values of the old program are numbered after those of the new.
        let offset = self.new.len();
        let mut changes = UnionFind::<usize>::new(offset + self.old.len());
        let mut saved = vec![0; offset + self.old.len()];
        // Roughly what they cost. A sign modifier is free, but a form is simpler without it.
        let weight = |own: &Operation| match own.op {
            op if op.is_sign_modifier() => 1,
            op if op.is_slow() => 8,
            _ => 4,
        };
        for (value, operation) in self.new.operations() {
            saved[value.index()] = -weight(operation);
            for &arg in operation.args() {
                if self.new.node(arg).operation().is_some() && self.origins[arg.index()].is_none() {
                    changes.union(value.index(), arg.index());
                }
            }
        }
        for (value, operation) in self.old.operations() {
            saved[offset + value.index()] = weight(operation);
            if let Some(anchor) = self.counterparts[value.index()]
                .filter(|anchor| self.origins[anchor.index()] == Some(value))
            {
                changes.union(offset + value.index(), anchor.index());
            }
            for &arg in operation.args() {
                if self.old.node(arg).operation().is_some()
                    && self.counterparts[arg.index()].is_none()
                {
                    changes.union(offset + value.index(), offset + arg.index());
                }
            }
        }
        let mut found = vec![(0, Vec::new()); saved.len()];
        saved.iter().enumerate().for_each(|(index, saved)| found[changes.find(index)].0 += saved);
        for (anchor, _) in self.new.operations().filter(|&(anchor, _)| self.is_changed(anchor)) {
            found[changes.find(anchor.index())].1.push(anchor);
        }
        let idle = found.into_iter().filter(|(saved, anchors)| *saved <= 0 && !anchors.is_empty());
        idle.map(|(_, anchors)| anchors).collect()
    }

    /// Whether this is an anchor whose opcode or operands are not what they were.
    fn is_changed(&self, anchor: Value) -> bool {
        let old = self.origins[anchor.index()].and_then(|origin| self.old.node(origin).operation());
        let (Some(old), Some(new)) = (old, self.new.node(anchor).operation()) else { return false };
        let is_same = |(&was, &is): (&Value, &Value)| match self.old.node(was) {
            Node::Op(_) => self.counterparts[was.index()] == Some(is),
            leaf => leaf == self.new.node(is),
        };
        let mut swapped: SmallVec<[Value; MAX_OPERANDS]> = new.args().into();
        if new.op.commutes() {
            swapped.swap(0, 1);
        }
        let matches = |args: &[Value]| old.args().iter().zip(args).all(is_same);
        old.op != new.op || !(matches(new.args()) || matches(&swapped))
    }

    /// The new program, with these anchors computed as the old one did.
    fn undo(&self, anchors: &[Value]) -> Option<Program> {
        let mut is_undone = vec![false; self.new.len()];
        anchors.iter().for_each(|anchor| is_undone[anchor.index()] = true);
        let mut restored = vec![None; self.old.len()];
        self.new.rebuild(|builder, value, operation, copies| match self.origins[value.index()] {
            Some(origin) if is_undone[value.index()] => {
                self.restore(origin, builder, copies, &mut restored)
            }
            _ => builder.push(operation.map_args(|arg| copies[arg.index()])),
        })
    }

    /// Adds the old form of a value, down to the anchors that `copies` already has.
    fn restore(
        &self,
        value: Value,
        builder: &mut Builder,
        copies: &[Value],
        restored: &mut [Option<Value>],
    ) -> Value {
        let copied = self.counterparts[value.index()].and_then(|anchor| copies.get(anchor.index()));
        let copy = match (*self.old.node(value), copied.copied().or(restored[value.index()])) {
            (Node::Input(index), _) => Value::new(index),
            (Node::Const(bits), _) => builder.constant(Scalar::new(self.old.size(value), bits)),
            (Node::Op(_), Some(copy)) => copy,
            (Node::Op(operation), None) => {
                let operation =
                    operation.map_args(|arg| self.restore(arg, builder, copies, restored));
                builder.push(operation)
            }
        };
        *restored[value.index()].insert(copy)
    }
}
