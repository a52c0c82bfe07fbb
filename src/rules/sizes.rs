//! Size inference: from a [`Variant`] to its [`Instance`]s.
//!
//! Terms that must have one size form a class. The classes of the left side take every size that
//! their members allow; any other class is 32-bit if it may be.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use super::variant::{Head, Opcode, Variant};
use super::{Condition, Instance, Liberties, Part, Pattern, Property};
use crate::formats::source::Span;
use crate::formats::text::Literal;
use crate::ir::{Kind, Op, Scalar, Size};

/// The most combinations of sizes that one variant may have.
const MAX_INSTANCES: usize = 1024;

/// A place whose size cannot be settled, and why.
pub(super) type SizeFault = (Span, String);

/// A set of sizes. The number of bits in each size is a power of two, and is its flag.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Sizes(u32);

impl Sizes {
    fn such_that(allowed: impl Fn(Size) -> bool) -> Sizes {
        Sizes(Size::ALL.iter().filter(|&&size| allowed(size)).map(|size| size.bits()).sum())
    }

    fn only(size: Size) -> Sizes {
        Sizes(size.bits())
    }

    fn iter(self) -> impl Iterator<Item = Size> {
        Size::ALL.iter().copied().filter(move |size| self.0 & size.bits() != 0)
    }

    fn describe(self) -> String {
        self.iter().map(|size| size.to_string()).collect::<Vec<_>>().join(" or ")
    }
}

/// The classes of a variant's terms, and the sizes that each may have.
pub(super) struct Sizing<'v> {
    variant: &'v Variant,
    /// For each term, the first term of its class.
    class: Vec<usize>,
    allowed: Vec<Sizes>,
}

impl<'v> Sizing<'v> {
    pub fn infer(variant: &'v Variant) -> Result<Self, SizeFault> {
        let count = variant.terms.len();
        let allowed = vec![Sizes::such_that(|_| true); count];
        let mut sizing = Sizing { variant, class: (0..count).collect(), allowed };
        (0..count).try_for_each(|term| sizing.constrain(term))?;
        sizing.unify(variant.right, variant.left)?;
        for &(property, subject) in &variant.conditions {
            match property {
                None => sizing.restrict(subject, Sizes::only(Size::B1))?,
                Some(property) if asks_of_float(variant, property, subject) => {
                    sizing.restrict(subject, Sizes::such_that(Size::holds_floats))?;
                }
                Some(_) => {}
            }
        }
        let choices =
            sizing.left_classes().into_iter().map(|class| sizing.allowed[class].iter().count());
        if choices.fold(1, usize::saturating_mul) > MAX_INSTANCES {
            let message =
                format!("this has more than the limit of {MAX_INSTANCES} combinations of sizes");
            return Err((variant.terms[variant.left].span.clone(), message));
        }
        Ok(sizing)
    }

    fn constrain(&mut self, index: usize) -> Result<(), SizeFault> {
        let terms = &self.variant.terms;
        let mut marked = index;
        match terms[index].head {
            Head::Variable(variable) => {
                let mentions = |term: &_| matches!(term, &Head::Variable(v) if v == variable);
                let first = terms.iter().position(|term| mentions(&term.head));
                self.unify(index, first.unwrap_or(index))?;
            }
            Head::Literal(literal, kind) => {
                self.restrict(index, Sizes::such_that(|size| read(literal, kind, size).is_some()))?;
            }
            Head::Least | Head::Greatest | Head::Bits => {
                self.restrict(index, Sizes::such_that(|size| size != Size::B1))?;
            }
            Head::Operation(opcode) => {
                self.constrain_operation(index, opcode)?;
                // The size of a comparison can only mean that of its operands.
                if opcode.model().is_comparison() && terms[index].size != Some(Size::B1) {
                    marked = terms[index].operands[0];
                }
            }
        }
        terms[index].size.map_or(Ok(()), |size| self.restrict(marked, Sizes::only(size)))
    }

    fn constrain_operation(&mut self, index: usize, opcode: Opcode) -> Result<(), SizeFault> {
        let op = opcode.model();
        let mut shared = None;
        for (slot, &operand) in op.operands().iter().zip(&self.variant.terms[index].operands) {
            match slot.size {
                Some(size) => self.restrict(operand, Sizes::only(size))?,
                None => {
                    self.restrict(operand, Sizes::such_that(|size| op.sizes().contains(&size)))?;
                    self.unify(operand, *shared.get_or_insert(operand))?;
                }
            }
        }
        match (opcode, op.result().size) {
            (Opcode::Conversion(_), _) => {
                self.restrict(index, Sizes::such_that(|size| opcode.at(size).is_some()))
            }
            (_, Some(size)) => self.restrict(index, Sizes::only(size)),
            (_, None) => self.unify(index, shared.unwrap_or(index)),
        }
    }

    fn restrict(&mut self, term: usize, wanted: Sizes) -> Result<(), SizeFault> {
        let allowed = &mut self.allowed[self.class[term]];
        if allowed.0 & wanted.0 == 0 {
            let (found, expected) = (allowed.describe(), wanted.describe());
            let message = match wanted {
                Sizes(0) => "this number fits in no size".to_owned(),
                _ => format!("the size here is {found}, but must be {expected}"),
            };
            return Err((self.variant.terms[term].span.clone(), message));
        }
        allowed.0 &= wanted.0;
        Ok(())
    }

    /// Gives `term` the size of `other`, and reports a conflict at `term`.
    fn unify(&mut self, term: usize, other: usize) -> Result<(), SizeFault> {
        let (merged, kept) = (self.class[term], self.class[other]);
        self.restrict(term, self.allowed[kept])?;
        self.allowed[kept] = self.allowed[merged];
        self.class.iter_mut().filter(|class| **class == merged).for_each(|class| *class = kept);
        Ok(())
    }

    fn left_classes(&self) -> Vec<usize> {
        let mut classes: Vec<_> =
            self.variant.walk(self.variant.left).map(|t| self.class[t]).collect();
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    /// The instances, smallest first, whose root opcode and shared size are `wanted`.
    pub fn instances(
        &self,
        rule: usize,
        liberties: Liberties,
        wanted: impl Fn(Op, Size) -> bool,
    ) -> Vec<Instance> {
        let default = |allowed: &Sizes| allowed.iter().min_by_key(|size| size.bits().abs_diff(32));
        let defaults = self.allowed.iter().map(|allowed| default(allowed).unwrap_or(Size::B32));
        // Each choice has a size for every class.
        let mut choices: Vec<Vec<Size>> = vec![defaults.collect()];
        for class in self.left_classes() {
            for mut choice in std::mem::take(&mut choices) {
                for size in self.allowed[class].iter() {
                    choice[class] = size;
                    choices.push(choice.clone());
                }
            }
        }
        let mut sized: Vec<_> = (choices.iter())
            .map(|choice| SizedVariant {
                variant: self.variant,
                sizes: self.class.iter().map(|&c| choice[c]).collect(),
            })
            .filter(|sized| sized.operation(self.variant.left).is_some_and(|(op, n)| wanted(op, n)))
            .collect();
        sized.sort_by_key(|sized| sized.sizes.iter().map(|size| size.bits()).sum::<u32>());
        sized.iter().filter_map(|sized| sized.instance(rule, liberties)).collect()
    }
}

/// The literal's bits, unless the size cannot hold it.
fn read(literal: Literal, kind: Kind, size: Size) -> Option<u64> {
    let value = literal.read_as(kind, size).ok()?;
    let is_ordinary = |x: f64| x.is_finite() && x != 0.0;
    let wide = literal.read_as(kind, Size::B64).ok();
    // A float must not overflow or underflow: `1e10` does not fit 16 bits. A bit pattern cannot.
    let lost = wide.is_some_and(|wide| {
        (literal.kind() == Some(Kind::Float) || kind == Kind::Float)
            && wide.bits() != value.bits()
            && is_ordinary(wide.float())
            && !is_ordinary(value.float())
    });
    (!lost).then_some(value.bits())
}

fn asks_of_float(variant: &Variant, property: Property, subject: usize) -> bool {
    property.is_of_floats()
        && (property != Property::Nonzero || variant.kind(subject) == Kind::Float)
}

/// A variant with a size for each term.
struct SizedVariant<'v> {
    variant: &'v Variant,
    sizes: Vec<Size>,
}

impl SizedVariant<'_> {
    /// `None` where an `extract_*` numbers a part that these sizes lack.
    fn instance(&self, rule: usize, liberties: Liberties) -> Option<Instance> {
        let variant = self.variant;
        let mut variables = vec![Size::B32; variant.variables.len()];
        for (term, &size) in variant.terms.iter().zip(&self.sizes) {
            if let Head::Variable(variable) = term.head {
                variables[variable] = size;
            }
        }
        let mut conditions = Vec::new();
        for &(property, subject) in &variant.conditions {
            let pattern = self.pattern(subject)?;
            conditions.push(match property {
                None => Condition::Holds(pattern),
                Some(Property::Nonzero) if variant.kind(subject) != Kind::Float => {
                    compare(Op::Ine, pattern, 0)
                }
                Some(property) => Condition::Is(property, pattern),
            });
        }
        for term in 0..variant.terms.len() {
            self.guard_extract(term, &mut conditions)?;
        }
        let (left, right) = (self.pattern(variant.left)?, self.pattern(variant.right)?);
        let orderings = OnceLock::new();
        Some(Instance { rule, liberties, variables, left, right, conditions, orderings })
    }

    /// The second operand of an `extract_*` must be a constant that numbers a part of the first.
    fn guard_extract(&self, term: usize, conditions: &mut Vec<Condition>) -> Option<()> {
        let Some(part) = self.operation(term).and_then(|(op, _)| op.extracted_size()) else {
            return Some(());
        };
        let parts = u64::from(self.sizes[term].bits() / part.bits());
        let index = self.pattern(self.variant.terms[term].operands[1])?;
        if !index.nodes.iter().any(|node| matches!(node.part, Part::Variable(_))) {
            return (index.evaluate(&[], Op::eval) < parts).then_some(());
        }
        for guard in [Condition::Is(Property::Const, index.clone()), compare(Op::Ult, index, parts)]
        {
            if !conditions.contains(&guard) {
                conditions.push(guard);
            }
        }
        Some(())
    }

    fn operation(&self, term: usize) -> Option<(Op, Size)> {
        let op = self.variant.opcode(term)?.at(self.sizes[term])?;
        Some((op, op.shared_size(|index| self.sizes[self.variant.terms[term].operands[index]])))
    }

    fn pattern(&self, root: usize) -> Option<Pattern> {
        let mut sizes = self.variant.walk(self.variant.left).map(|term| self.sizes[term]);
        let bits = sizes.find(|&size| size != Size::B1).unwrap_or(Size::B1);
        let mut pattern = Pattern::default();
        self.build(root, bits, &mut pattern)?;
        Some(pattern)
    }

    /// Adds a term to `pattern`. `bits` is what `BITS` means there.
    fn build(&self, index: usize, bits: Size, pattern: &mut Pattern) -> Option<usize> {
        let (term, size) = (&self.variant.terms[index], self.sizes[index]);
        let part = match term.head {
            Head::Variable(variable) => Part::Variable(variable),
            Head::Literal(literal, kind) => Part::Constant(read(literal, kind, size)?),
            Head::Least => Part::Constant(size.sign_bit()),
            Head::Greatest => Part::Constant(size.sign_bit() - 1),
            Head::Bits => {
                let measured = term.operands.first().map_or(bits, |&operand| self.sizes[operand]);
                Part::Constant(Scalar::new(size, measured.bits().into()).bits())
            }
            Head::Operation(_) => {
                let (op, n) = self.operation(index)?;
                let mut operands = SmallVec::new();
                for (position, &operand) in term.operands.iter().enumerate() {
                    let is_count = op.shifts() && position == 1;
                    operands.push(self.build(operand, if is_count { n } else { bits }, pattern)?);
                }
                Part::Operation { op, n, operands }
            }
        };
        Some(pattern.add(size, part))
    }
}

/// The condition `(op subject bound)`.
fn compare(op: Op, mut subject: Pattern, bound: u64) -> Condition {
    let (root, n) = (subject.root(), subject.size());
    let operands = smallvec![root, subject.add(n, Part::Constant(bound))];
    subject.add(Size::B1, Part::Operation { op, n, operands });
    Condition::Holds(subject)
}
