//! Type inference for the text format: the sizes and kinds of literals and undeclared inputs.

use smallvec::SmallVec;

use super::literal::Literal;
use crate::formats::sexp::Form;
use crate::formats::source::Diagnostic;
use crate::ir::{BuildError, Builder, Input, Kind, MAX_OPERANDS, Op, Size, Type, Value};

/// An index into [`Terms`].
pub(super) type TermId = usize;
/// An operand, and the form that mentions it.
pub(super) type Mention<'a> = (TermId, &'a Form<'a>);

pub(super) enum Term<'a> {
    Declared(Box<Input>),
    Undeclared(&'a str),
    Literal(Literal),
    Op { op: Op, exact: bool, operands: SmallVec<[Mention<'a>; MAX_OPERANDS]> },
}

/// All terms of a text, operands first. Terms that must have the same size are in one set.
#[derive(Default)]
pub(super) struct Terms<'a> {
    terms: Vec<(Term<'a>, &'a Form<'a>)>,
    /// A union-find forest; the size of a set is at its root.
    parents: Vec<TermId>,
    sizes: Vec<Option<Size>>,
}

impl<'a> Terms<'a> {
    pub(super) fn literal(&self, id: TermId) -> Option<Literal> {
        match self.terms[id].0 {
            Term::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    pub(super) fn add(&mut self, term: Term<'a>, form: &'a Form<'a>) -> Result<TermId, Diagnostic> {
        let id = self.terms.len();
        self.parents.push(id);
        self.sizes.push(match &term {
            Term::Declared(input) => Some(input.ty.size),
            Term::Undeclared(_) => None,
            Term::Literal(literal) => literal.size,
            Term::Op { op, .. } => op.result().size,
        });
        if let Term::Op { op, operands, .. } = &term {
            self.unify(id, *op, operands)?;
        }
        self.terms.push((term, form));
        Ok(id)
    }

    fn unify(
        &mut self,
        result: TermId,
        op: Op,
        operands: &[Mention<'a>],
    ) -> Result<(), Diagnostic> {
        let mut shared = op.result().size.is_none().then_some(result);
        for (operand, (slot, &(id, form))) in op.operands().iter().zip(operands).enumerate() {
            let root = self.root(id);
            // The slots without a size of their own share one set.
            let set = slot.size.is_none().then(|| self.root(*shared.get_or_insert(root)));
            let wanted = set.map_or(slot.size, |set| self.sizes[set]);
            if let (Some(expected), Some(found)) = (wanted, self.sizes[root])
                && expected != found
            {
                return Err(form.error(BuildError::Mismatch { op, operand, expected, found }));
            }
            self.sizes[root] = wanted.or(self.sizes[root]);
            if let Some(set) = set {
                self.parents[set] = root;
            }
        }
        Ok(())
    }

    fn root(&mut self, mut id: TermId) -> TermId {
        while self.parents[id] != id {
            self.parents[id] = self.parents[self.parents[id]];
            id = self.parents[id];
        }
        id
    }

    /// The kind that its users read each term as. `bcsel` and `mov` pass on that of their own users.
    fn read_kinds(&self) -> Vec<Option<Kind>> {
        let mut kinds = vec![None; self.terms.len()];
        for (id, (term, _)) in self.terms.iter().enumerate().rev() {
            let Term::Op { op, operands, .. } = term else { continue };
            for (index, (slot, &(operand, _))) in op.operands().iter().zip(operands).enumerate() {
                let is_copied = op.copies(index) && slot.kind == Kind::Uint;
                let kind = if is_copied { kinds[id] } else { Some(slot.kind) };
                kinds[operand] = kinds[operand].max(kind);
            }
        }
        kinds
    }

    /// Adds the terms to `builder`. Returns the value of each, and the kind that its literals suggest.
    pub(super) fn build(
        mut self,
        builder: &mut Builder,
    ) -> Result<Vec<(Value, Option<Kind>)>, Diagnostic> {
        let kinds = self.read_kinds();
        let mut built: Vec<(Value, Option<Kind>)> = Vec::with_capacity(self.terms.len());
        for (id, (term, form)) in std::mem::take(&mut self.terms).into_iter().enumerate() {
            let root = self.root(id);
            let size = self.sizes[root].unwrap_or(Size::B32);
            built.push(match term {
                Term::Declared(input) => (builder.declare(*input), None),
                Term::Undeclared(name) => {
                    (builder.input(name, Type::new(kinds[id].unwrap_or(Kind::Float), size)), None)
                }
                Term::Literal(literal) => {
                    let value = literal.read_as(kinds[id].unwrap_or(Kind::Uint), size);
                    (builder.constant(value.map_err(|error| form.error(error))?), literal.kind())
                }
                Term::Op { op, exact, operands } => {
                    let values: SmallVec<[Value; MAX_OPERANDS]> =
                        operands.iter().map(|&(id, _)| built[id].0).collect();
                    let copied = operands.iter().enumerate().filter(|&(index, _)| op.copies(index));
                    let kind = copied.filter_map(|(_, &(id, _))| built[id].1).max();
                    (builder.checked(op, &values, exact).map_err(|error| form.error(error))?, kind)
                }
            });
        }
        Ok(built)
    }
}
