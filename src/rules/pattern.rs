//! Rules at concrete sizes: what the matcher applies and the prover proves.

use std::fmt;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::Liberties;
use crate::ir::{Builder, Kind, MAX_OPERANDS, Op, Operation, Scalar, Size, Value};

/// One direction of a rule, with its `for` clauses expanded and every size fixed.
#[derive(Clone, Debug)]
pub(crate) struct Instance {
    /// The index of the written rule in its [`RuleSet`](super::RuleSet).
    pub rule: usize,
    pub liberties: Liberties,
    /// The size of each variable. All of them occur in `left`.
    pub variables: Vec<Size>,
    /// Its root is always an operation.
    pub left: Pattern,
    pub right: Pattern,
    pub conditions: Vec<Condition>,
    pub(super) orderings: OnceLock<Vec<Pattern>>,
}

impl Instance {
    /// Both sides and the subject of each condition.
    pub(super) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        [&self.left, &self.right].into_iter().chain(self.conditions.iter().map(Condition::subject))
    }

    /// For each variable, whether anything in the rule reads it as a float.
    pub fn float_variables(&self) -> Vec<bool> {
        let result = self.left.is_made_by(|kind| kind == Kind::Float);
        let sides = [(&self.left, result), (&self.right, result)];
        let subjects = self.conditions.iter().map(|c| (c.subject(), c.is_about_a_float()));
        let mut floats = vec![false; self.variables.len()];
        for (pattern, root_is_float) in sides.into_iter().chain(subjects) {
            for (node, float) in pattern.nodes.iter().zip(pattern.floats(root_is_float)) {
                if let Part::Variable(variable) = node.part {
                    floats[variable] |= float;
                }
            }
        }
        floats
    }

    /// Whether the result is a float, so that its NaNs count as one and its zeros have signs.
    pub fn yields_float(&self) -> bool {
        let floats = self.float_variables();
        let is_float = |node: &PatternNode| matches!(node.part, Part::Variable(v) if floats[v]);
        let only_copies = !self.left.is_made_by(|_| true);
        let makes_float = |side: &Pattern| side.is_made_by(|kind| kind == Kind::Float);
        makes_float(&self.left)
            || (only_copies && (self.left.sources().any(is_float) || makes_float(&self.right)))
    }

    /// The largest size that the left side computes with. Shift counts, and the results of the
    /// opcodes that count bits, are 32-bit at every width and do not tell.
    pub fn width(&self) -> Size {
        let widths = self.left.nodes.iter().filter_map(|node| match node.part {
            Part::Operation { op, n, .. } if op.sizes().len() == 1 => {
                Some(node.size.max(op.operands()[0].size_at(n)))
            }
            Part::Operation { op: Op::BitCount | Op::FindLsb | Op::UfindMsb, n, .. } => Some(n),
            Part::Operation { n, .. } => Some(node.size.max(n)),
            _ => None,
        });
        widths.max().unwrap_or(Size::B32)
    }

    /// Whether a condition says that this variable is a constant, or that it is not.
    pub fn constness(&self, variable: usize) -> Option<bool> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Is(property @ (Property::Const | Property::Variable), subject)
                if subject.nodes[subject.root()].part == Part::Variable(variable) =>
            {
                Some(*property == Property::Const)
            }
            _ => None,
        })
    }

    /// Whether denormals could matter to the rule.
    pub(super) fn has_floats(&self) -> bool {
        self.patterns().any(|pattern| pattern.opcodes().any(Op::is_float))
    }
}

/// What must be known of a match before a rule applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    /// The value has a property.
    Is(Property, Pattern),
    /// The boolean is true.
    Holds(Pattern),
}

impl Condition {
    pub fn subject(&self) -> &Pattern {
        match self {
            Self::Is(_, subject) | Self::Holds(subject) => subject,
        }
    }

    /// Whether it holds if its subject has this value. Those that only steer the search always do.
    pub(super) fn holds_for(&self, value: Scalar) -> bool {
        let x = value.float();
        match self {
            Self::Holds(_) => value.bits() != 0,
            Self::Is(Property::Number, _) => !x.is_nan(),
            Self::Is(Property::Finite | Property::Ordinary, _) => x.is_finite(),
            Self::Is(Property::Nonzero, _) => x != 0.0,
            Self::Is(Property::Integral, _) => !x.is_finite() || x.fract() == 0.0,
            Self::Is(..) => true,
        }
    }

    pub fn is_of_accuracy(&self) -> bool {
        matches!(self, Self::Is(property, _) if property.is_of_accuracy())
    }

    pub(super) fn is_about_a_float(&self) -> bool {
        matches!(self, Self::Is(property, _) if property.is_of_floats())
    }
}

/// A property that a condition can ask of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Property {
    Const,
    /// Not a constant.
    Variable,
    Uniform,
    /// Not uniform.
    Divergent,
    /// Not NaN.
    Number,
    Finite,
    /// Finite to a proof, but taken to be so of any value that is [bounded](Property::Bounded).
    Ordinary,
    /// Neither of the float zeros; it may be NaN. Integers are compared with zero instead.
    Nonzero,
    /// Without a fractional part; it may be infinite or NaN.
    Integral,
    /// A sum whose terms may be rounded apart: they cannot cancel, or one is rounded already.
    Separable,
    /// It neither overflows nor underflows.
    InRange,
    /// Not infinite while the shader's inputs are ordinary.
    Bounded,
    /// Too small to magnify a rounding error much.
    Moderate,
    /// It has a rounding error already.
    Rounded,
    /// An operation that gives the mathematical result.
    Unrounded,
    /// Nothing but the match uses it. Written as `.once` after its opcode.
    UsedOnce,
    /// Another operation with the opcode of the root has this operand in the same place.
    Shared,
}

impl Property {
    pub(super) const NAMED: [(&str, Self); 16] = [
        ("const", Self::Const),
        ("variable", Self::Variable),
        ("uniform", Self::Uniform),
        ("divergent", Self::Divergent),
        ("number", Self::Number),
        ("finite", Self::Finite),
        ("ordinary", Self::Ordinary),
        ("nonzero", Self::Nonzero),
        ("integral", Self::Integral),
        ("separable", Self::Separable),
        ("in-range", Self::InRange),
        ("bounded", Self::Bounded),
        ("moderate", Self::Moderate),
        ("rounded", Self::Rounded),
        ("unrounded", Self::Unrounded),
        ("shared", Self::Shared),
    ];

    /// Whether it keeps a rule accurate. A proof over the reals has no use for these.
    pub fn is_of_accuracy(self) -> bool {
        use Property::*;
        matches!(self, Separable | InRange | Bounded | Moderate | Rounded | Unrounded)
    }

    /// Whether a proof may rely on it.
    pub fn is_of_floats(self) -> bool {
        matches!(
            self,
            Self::Number | Self::Finite | Self::Ordinary | Self::Nonzero | Self::Integral
        )
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMED.iter().find(|(_, property)| property == self);
        f.write_str(named.map_or("once", |(name, _)| name))
    }
}

/// An expression over a rule's variables. Operands precede their users, the root comes last, and
/// equal subexpressions share a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub nodes: Vec<PatternNode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PatternNode {
    /// The size of the node's value.
    pub size: Size,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Variable(usize),
    Constant(u64),
    /// `n` is the size that the opcode's unsized slots share.
    Operation {
        op: Op,
        n: Size,
        operands: SmallVec<[usize; MAX_OPERANDS]>,
    },
}

impl PatternNode {
    pub fn op(&self) -> Option<Op> {
        match self.part {
            Part::Operation { op, .. } => Some(op),
            _ => None,
        }
    }
}

impl Pattern {
    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// The size of the whole expression's value.
    pub fn size(&self) -> Size {
        self.nodes[self.root()].size
    }

    /// The nodes of the two terms, if the whole expression is an `fadd`.
    pub fn terms(&self) -> Option<[usize; 2]> {
        match &self.nodes[self.root()].part {
            Part::Operation { op: Op::Fadd, operands, .. } => Some([operands[0], operands[1]]),
            _ => None,
        }
    }

    pub(super) fn add(&mut self, size: Size, part: Part) -> usize {
        let node = PatternNode { size, part };
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.root()
        })
    }

    /// The node that is the whole of `part`, if that occurs here.
    pub(super) fn find(&self, part: &Pattern) -> Option<usize> {
        let mut places = SmallVec::<[usize; 16]>::new();
        for mut node in part.nodes.iter().cloned() {
            if let Part::Operation { operands, .. } = &mut node.part {
                operands.iter_mut().for_each(|operand| *operand = places[*operand]);
            }
            places.push(self.nodes.iter().position(|known| *known == node)?);
        }
        places.pop()
    }

    /// Adds the expression to `builder`, with these values for its variables. `push` adds an operation.
    pub fn instantiate(
        &self,
        builder: &mut Builder,
        variables: &[Value],
        mut push: impl FnMut(&mut Builder, Operation) -> Value,
    ) -> Value {
        let mut values = SmallVec::<[Value; 16]>::new();
        for node in &self.nodes {
            values.push(match &node.part {
                &Part::Variable(variable) => variables[variable],
                &Part::Constant(bits) => builder.constant(Scalar::new(node.size, bits)),
                Part::Operation { op, operands, .. } => {
                    let args: SmallVec<[Value; MAX_OPERANDS]> =
                        operands.iter().map(|&operand| values[operand]).collect();
                    push(builder, Operation::new(*op, &args))
                }
            });
        }
        values[self.root()]
    }

    /// The nodes whose bits reach the root unchanged, through selects and moves.
    fn sources(&self) -> impl Iterator<Item = &PatternNode> {
        let mut reaches = vec![false; self.nodes.len()];
        reaches[self.root()] = true;
        self.nodes.iter().enumerate().rev().filter_map(move |(index, node)| match &node.part {
            _ if !reaches[index] => None,
            Part::Operation { op: op @ (Op::Bcsel | Op::Mov), operands, .. } => {
                (0..op.arity()).filter(|&i| op.copies(i)).for_each(|i| reaches[operands[i]] = true);
                None
            }
            _ => Some(node),
        })
    }

    /// Whether the value can come from an operation with such a kind of result.
    fn is_made_by(&self, wanted: impl Fn(Kind) -> bool) -> bool {
        self.sources().filter_map(PatternNode::op).any(|op| wanted(op.result().kind))
    }

    pub(super) fn opcodes(&self) -> impl Iterator<Item = Op> {
        self.nodes.iter().filter_map(PatternNode::op)
    }

    /// The bits of the whole expression, where `apply` gives those of an operation.
    pub fn evaluate(
        &self,
        variables: &[u64],
        mut apply: impl FnMut(Op, Size, &[u64]) -> u64,
    ) -> u64 {
        let mut values = SmallVec::<[u64; 16]>::new();
        for node in &self.nodes {
            values.push(match &node.part {
                Part::Variable(variable) => variables[*variable],
                Part::Constant(bits) => *bits,
                Part::Operation { op, n, operands } => {
                    let mut bits = [0; MAX_OPERANDS];
                    bits.iter_mut().zip(operands).for_each(|(to, &from)| *to = values[from]);
                    apply(*op, *n, &bits[..operands.len()])
                }
            });
        }
        values[self.root()]
    }

    /// For each node, whether it is made or read as a float.
    pub fn floats(&self, root_is_float: bool) -> Vec<bool> {
        let mut floats = vec![false; self.nodes.len()];
        floats[self.root()] = root_is_float;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let Part::Operation { op, operands, .. } = &node.part else { continue };
            floats[index] |= op.result().kind == Kind::Float;
            for (position, (&operand, slot)) in operands.iter().zip(op.operands()).enumerate() {
                let copied = op.copies(position) && floats[index];
                floats[operand] |= copied || slot.kind == Kind::Float;
            }
        }
        floats
    }
}
