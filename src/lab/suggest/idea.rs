//! What a rewrite is about, so that near twins are given as one suggestion.
//!
//! `(a + 1) * b`, `(a - 1) * b` and `(a + 1) * b * c + d` are three patterns to Mesa, but one idea.
//! The idea is the left side without its signs, its grouping and its fusion, and without the
//! *bystanders*: variables that occur once, and sums and products of those alone.

use super::rewrite::{Rewrite, Role};
use crate::ir::{Kind, Node, Op, Program, Value};

/// Opcodes that play the same part in a rule.
const ALIKE: [&[Op]; 6] = [
    &[Op::Flt, Op::Fge, Op::Feq, Op::Fneu],
    &[Op::Ilt, Op::Ige, Op::Ult, Op::Uge, Op::Ieq, Op::Ine],
    &[Op::Fmin, Op::Fmax],
    &[Op::Imin, Op::Imax, Op::Umin, Op::Umax],
    &[Op::Iand, Op::Ior, Op::Ixor, Op::ExtractU8, Op::ExtractU16],
    &[Op::Ishr, Op::Ushr],
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Idea {
    Bystander,
    Repeated,
    Constant,
    /// Its operands are sorted, and each is there once, except those of a shift.
    Operation(Op, Vec<Idea>),
}

impl Rewrite {
    pub fn idea(&self) -> Idea {
        let (sides, root) = (&self.sides, self.sides.outputs[0].value);
        let mut mentions = vec![0; self.roles.len()];
        let mut pending = vec![root];
        while let Some(value) = pending.pop() {
            if let Node::Input(index) = sides.node(value) {
                mentions[*index] += 1;
            }
            pending.extend(sides.node(value).args());
        }
        // A constant matters where it meets another.
        let is_constant = |role: &&Role| matches!(role, Role::Constant(..));
        let has_constants = self.roles.iter().filter(is_constant).count() > 1;
        let variable = |(role, &count): (&Role, &u32)| match count {
            2.. => Idea::Repeated,
            _ if has_constants && is_constant(&role) => Idea::Constant,
            _ => Idea::Bystander,
        };
        let variables: Vec<Idea> = self.roles.iter().zip(&mentions).map(variable).collect();
        match idea(sides, root, &variables) {
            // An addend at the root is only there because of fusion.
            Idea::Operation(Op::Fadd, terms) => {
                let mut terms: Vec<_> =
                    terms.into_iter().filter(|term| *term != Idea::Bystander).collect();
                if terms.len() == 1 { terms.remove(0) } else { Idea::Operation(Op::Fadd, terms) }
            }
            whole => whole,
        }
        .distinct()
    }
}

fn idea(program: &Program, value: Value, variables: &[Idea]) -> Idea {
    let operation = match program.node(value) {
        Node::Input(index) => return variables[*index].clone(),
        Node::Const(_) => return Idea::Constant,
        Node::Op(operation) => operation,
    };
    let mut operands: Vec<Idea> =
        operation.args().iter().map(|&arg| idea(program, arg, variables)).collect();
    match operation.op {
        Op::Fneg | Op::Ineg => operands.remove(0),
        Op::Ffma => {
            let addend = operands.remove(2);
            flattened(Op::Fadd, vec![flattened(Op::Fmul, operands), addend])
        }
        op @ (Op::Fadd | Op::Fmul | Op::Iadd | Op::Imul) => flattened(op, operands),
        op => {
            let alike = ALIKE.iter().find(|alike| alike.contains(&op)).map(|alike| alike[0]);
            // All conversions between integers are one.
            let resizes = op.arity() == 1
                && op.result().size.is_some()
                && !op.is_float()
                && op.operands()[0].kind != Kind::Bool;
            Idea::Operation(alike.unwrap_or(if resizes { Op::U2u32 } else { op }), operands)
        }
    }
}

fn flattened(op: Op, operands: Vec<Idea>) -> Idea {
    let parts = operands.into_iter().flat_map(|operand| match operand {
        Idea::Operation(own, inner) if own == op => inner,
        other => vec![other],
    });
    let parts: Vec<Idea> = parts.collect();
    if parts.iter().all(|part| *part == Idea::Bystander) {
        Idea::Bystander
    } else {
        Idea::Operation(op, parts)
    }
}

impl Idea {
    /// Whether it is the same idea, or has that one inside it. An idea of one operation is too
    /// plain for the latter.
    pub fn is_twin_of(&self, other: &Idea) -> bool {
        let is_deep = other.operands().iter().any(|operand| !operand.operands().is_empty());
        self == other || is_deep && self.contains(other)
    }

    fn operands(&self) -> &[Idea] {
        if let Idea::Operation(_, operands) = self { operands } else { &[] }
    }

    fn contains(&self, part: &Idea) -> bool {
        self.starts_with(part) || self.operands().iter().any(|operand| operand.contains(part))
    }

    fn starts_with(&self, part: &Idea) -> bool {
        match (self, part) {
            (_, Idea::Bystander) => true,
            (Idea::Operation(op, operands), Idea::Operation(own, parts)) if op.shifts() => {
                op == own
                    && operands.iter().zip(parts).all(|(operand, part)| operand.starts_with(part))
            }
            (Idea::Operation(op, operands), Idea::Operation(own, parts)) => {
                op == own
                    && parts
                        .iter()
                        .all(|part| operands.iter().any(|operand| operand.starts_with(part)))
            }
            _ => self == part,
        }
    }

    fn distinct(self) -> Idea {
        let Idea::Operation(op, operands) = self else { return self };
        let mut operands: Vec<Idea> = operands.into_iter().map(Idea::distinct).collect();
        if !op.shifts() {
            operands.sort();
            operands.dedup();
        }
        Idea::Operation(op, operands)
    }
}
