//! The difference between two forms of a program, as independent changes.

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use crate::cost::CostModel;
use crate::ir::{Builder, Dialect, MAX_OPERANDS, Node, Op, Operation, Program, Scalar, Value};
use crate::judge::{is_connective, is_own_test};

/// Some anchors whose operations differ, and which share operations that only one form has.
pub(super) struct Change {
    pub anchors: Vec<Value>,
    /// Roughly what it saves, in the units of [`weights`].
    pub saving: i32,
}

/// What an instruction weighs. A sign modifier is free, but a form is simpler without it.
pub(super) const INSTRUCTION: i32 = 4;

/// Whether a rough count of instructions includes the uniform ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UniformWork {
    Counts,
    Free,
}

impl UniformWork {
    /// The counts between which a model's own lies.
    pub fn of(model: &dyn CostModel) -> &'static [UniformWork] {
        match model.uniform_percent() {
            0 => &[UniformWork::Free],
            1..100 => &[UniformWork::Counts, UniformWork::Free],
            _ => &[UniformWork::Counts],
        }
    }

    /// For each value, whether it costs nothing.
    pub fn free_values(self, program: &Program) -> Vec<bool> {
        match self {
            UniformWork::Counts => vec![false; program.len()],
            UniformWork::Free => program.uniform_values(),
        }
    }
}

/// A rough cost for each value. A product that only one sum needs will be fused with it, and
/// Mesa needs no instruction to join a test to a chain.
fn weights(program: &Program, uniform: UniformWork) -> Vec<i32> {
    let (uses, mut weights) = (program.use_counts(), vec![0; program.len()]);
    let is_fusable = |arg: &&Value| {
        let product = program.node(**arg).operation().filter(|own| own.op == Op::Fmul);
        product.is_some() && uses[arg.index()] == 1
    };
    let is_chained = |value: Value| {
        let has_test =
            program.node(value).args().iter().any(|&arg| is_own_test(program, &uses, arg));
        program.dialect == Dialect::Spirv && is_connective(program, value) && has_test
    };
    for (value, Operation { op, .. }) in program.operations() {
        weights[value.index()] = match op {
            _ if is_chained(value) => 0,
            _ if op.is_sign_modifier() || matches!(op, Op::Ineg | Op::U2u8) => 1,
            Op::Flrp => 2 * INSTRUCTION,
            // Its latency counts too.
            _ if op.is_slow() => 5 * INSTRUCTION,
            _ => INSTRUCTION,
        };
        let terms = program.node(value).args().iter().filter(|_| matches!(op, Op::Fadd | Op::Fsub));
        terms.filter(is_fusable).take(1).for_each(|product| weights[product.index()] = 1);
    }
    let free = weights.iter_mut().zip(uniform.free_values(program)).filter(|(_, is_free)| *is_free);
    free.for_each(|(weight, _)| *weight = 0);
    weights
}

/// Two forms of a program. An *anchor* is an operation of the new one that the old one computes too.
pub(super) struct Difference<'p> {
    old: &'p Program,
    new: &'p Program,
    counterparts: &'p [Option<Value>],
    /// For each anchor, the first operation of the old program that computes it.
    pub origins: Vec<Option<Value>>,
}

impl<'p> Difference<'p> {
    pub fn new(old: &'p Program, new: &'p Program, counterparts: &'p [Option<Value>]) -> Self {
        let mut origins = vec![None; new.len()];
        for (value, _) in old.operations().rev() {
            if let Some(anchor) = counterparts[value.index()] {
                origins[anchor.index()] = new.node(anchor).operation().map(|_| value);
            }
        }
        Difference { old, new, counterparts, origins }
    }

    pub fn changes(&self, uniform: UniformWork) -> Vec<Change> {
        // The values of the old program are numbered after those of the new.
        let offset = self.new.len();
        let mut changes = UnionFind::<usize>::new(offset + self.old.len());
        let mut saved = vec![0; offset + self.old.len()];
        let (old_weights, new_weights) = (weights(self.old, uniform), weights(self.new, uniform));
        for (value, operation) in self.new.operations() {
            saved[value.index()] = -new_weights[value.index()];
            for &arg in operation.args() {
                if self.new.node(arg).operation().is_some() && self.origins[arg.index()].is_none() {
                    changes.union(value.index(), arg.index());
                }
            }
        }
        for (value, operation) in self.old.operations() {
            saved[offset + value.index()] = old_weights[value.index()];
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
        found.retain(|(_, anchors)| !anchors.is_empty());
        found.into_iter().map(|(saving, anchors)| Change { anchors, saving }).collect()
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
    pub fn undo(&self, anchors: &[Value]) -> Option<Program> {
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
