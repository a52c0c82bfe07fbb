//! The e-graph's language.

use egg::{Id, Language};

use crate::ir::{Kind, MAX_OPERANDS, Op, Scalar, Size};

/// An e-node. An operation is pinned if its operands are, so only leaves need to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Term {
    // Leaves sort first, so a class that has one starts with it.
    Const {
        size: Size,
        bits: u64,
        /// A float and an integer with the same bits are different constants. Otherwise a rule that
        /// may change the sign of a zero would also match an integer select.
        float: bool,
        pinned: bool,
    },
    Input {
        index: u32,
        pinned: bool,
    },
    /// A pinned value as loose arithmetic sees it, or the reverse.
    Barrier(Id),
    Op {
        op: Op,
        exact: bool,
        operands: [Id; MAX_OPERANDS],
    },
}

impl Term {
    /// A NaN with a payload is an integer, so the floats have only one NaN.
    pub fn constant(value: Scalar, float: bool, pinned: bool) -> Term {
        let float = float && value.size().holds_floats() && value == value.with_canonical_nan();
        Term::Const { size: value.size(), bits: value.bits(), float, pinned }
    }

    #[inline]
    pub fn operation(op: Op, exact: bool, children: impl IntoIterator<Item = Id>) -> Term {
        let mut operands = [Id::from(0); MAX_OPERANDS];
        for (slot, child) in children.into_iter().enumerate() {
            operands[slot] = child;
        }
        Term::Op { op, exact, operands }
    }
}

/// Whether `op` reads operand number `index` as a float, given whether its own result is one.
pub(super) fn reads_float(op: Op, index: usize, yields_float: bool) -> bool {
    if op.copies(index) { yields_float } else { op.operands()[index].kind == Kind::Float }
}

impl Language for Term {
    type Discriminant = Option<Op>;

    fn discriminant(&self) -> Option<Op> {
        match *self {
            Term::Op { op, .. } => Some(op),
            _ => None,
        }
    }

    fn matches(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Op { op, exact, .. }, Term::Op { op: other, exact: also, .. }) => {
                (op, exact) == (other, also)
            }
            (Term::Barrier(_), Term::Barrier(_)) => true,
            _ => self == other,
        }
    }

    fn children(&self) -> &[Id] {
        match self {
            Term::Op { op, operands, .. } => &operands[..op.arity()],
            Term::Barrier(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        match self {
            Term::Op { op, operands, .. } => &mut operands[..op.arity()],
            Term::Barrier(inner) => std::slice::from_mut(inner),
            _ => &mut [],
        }
    }

    /// egg canonicalizes through this, so sorting here makes commutativity free of rules.
    fn update_children<F: FnMut(Id) -> Id>(&mut self, mut update: F) {
        self.for_each_mut(|id| *id = update(*id));
        if let Term::Op { op, operands: [a, b, ..], .. } = self
            && op.commutes()
            && a > b
        {
            std::mem::swap(a, b);
        }
    }
}
