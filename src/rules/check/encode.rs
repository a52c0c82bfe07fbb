//! The translation of patterns to SMT-LIB, for any of the three models.

use std::sync::LazyLock;

use super::claim::{Claim, Mode};
use crate::hash::Map;
use crate::ir::{Kind, Op, Scalar, Size};
use crate::rules::{Condition, Part, Pattern, Property, RuleSet};

pub(super) static DEFINITIONS: LazyLock<RuleSet> = LazyLock::new(|| {
    let mut definitions = RuleSet::empty();
    let added = definitions.add("definitions", include_str!("definitions.rules"));
    added.map(|()| definitions).unwrap_or_else(|error| panic!("{error}"))
});

/// The text of an SMT-LIB query. Equal terms get one name, so that z3 sees them as one.
#[derive(Default)]
pub(super) struct Script {
    pub text: String,
    names: Map<String, String>,
}

impl Script {
    pub fn define(&mut self, sort: &str, term: String) -> String {
        if !term.starts_with('(') {
            return term;
        }
        let name = format!("t{}", self.names.len());
        let named = self.names.entry(term).or_insert_with_key(|term| {
            self.text += &format!("(define-fun {name} () {sort} {term})\n");
            name
        });
        named.clone()
    }

    /// The SMT constant that stands for `meaning`, and whether this call declared it.
    pub fn unknown(&mut self, sort: &str, meaning: String) -> (String, bool) {
        let (name, known) = (format!("u{}", self.names.len()), self.names.len());
        let named = self.names.entry(meaning).or_insert_with(|| {
            self.text += &format!("(declare-const {name} {sort})\n");
            name
        });
        (named.clone(), self.names.len() > known)
    }

    pub fn assert(&mut self, truth: &str) {
        self.text += &format!("(assert {truth})\n");
    }
}

/// A meaning for values in SMT-LIB. `None` says that the model cannot express something.
pub(super) trait Model {
    type Value: Clone + Ord;

    fn variable(&mut self, index: usize, size: Size, is_float: bool) -> Self::Value;
    fn constant(&mut self, value: Scalar) -> Self::Value;
    /// If this is `None`, the opcode's definition in `definitions.rules` is encoded instead.
    fn primitive(&mut self, op: Op, n: Size, operands: &[Self::Value]) -> Option<Self::Value>;
    fn flush(&mut self, value: &Self::Value, size: Size) -> Option<Self::Value>;
    /// The formula that a boolean is true.
    fn truth(&mut self, value: &Self::Value) -> Option<String>;
    /// The formula that the sides agree as far as the claim says.
    fn agree(&mut self, claim: &Claim, sides: &[Self::Value; 2]) -> Option<String>;
}

pub(super) struct Encoder<'c, M: Model> {
    pub model: M,
    pub variables: Vec<M::Value>,
    claim: &'c Claim<'c>,
}

impl<'c, M: Model> Encoder<'c, M> {
    pub fn new(mut model: M, claim: &'c Claim) -> Self {
        let sizes = claim.instance.variables.iter().zip(&claim.float_variables).enumerate();
        let variables =
            sizes.map(|(index, (&size, &float))| model.variable(index, size, float)).collect();
        Encoder { model, variables, claim }
    }

    /// The formula that the values meet the conditions, as [`Claim::admits`] has it.
    pub fn admitted(&mut self, mode: Mode) -> Option<String> {
        let mut all = String::from("(and true");
        for condition in &self.claim.instance.conditions {
            let (kept, in_mode) =
                (self.holds(condition, Mode::Keep)?, self.holds(condition, mode)?);
            all += &format!(" (or {kept} {in_mode})");
        }
        Some(all + ")")
    }

    /// The formula that the values meet the conditions and are a counterexample.
    pub fn violated(&mut self, mode: Mode) -> Option<String> {
        let (instance, variables) = (self.claim.instance, self.variables.clone());
        let left = self.pattern(&instance.left, &variables, mode)?;
        let right = self.pattern(&instance.right, &variables, mode)?;
        let agree = self.model.agree(self.claim, &[left, right])?;
        Some(format!("(and {} (not {agree}))", self.admitted(mode)?))
    }

    fn holds(&mut self, condition: &Condition, mode: Mode) -> Option<String> {
        if matches!(condition, Condition::Is(..)) && !condition.is_about_a_float() {
            return Some("true".to_owned());
        }
        let n = condition.subject().size();
        let x = self.pattern(condition.subject(), &self.variables.clone(), mode)?;
        let mut float = |value| self.model.constant(Scalar::from_float(n, value));
        let (zero, infinity) = (float(0.0), float(f64::INFINITY));
        let truth = match condition {
            Condition::Holds(_) => x,
            Condition::Is(Property::Number, _) => self.apply(Op::Feq, n, vec![x.clone(), x])?,
            Condition::Is(Property::Nonzero, _) => self.apply(Op::Fneu, n, vec![x, zero])?,
            Condition::Is(Property::Finite | Property::Ordinary, _) => {
                let magnitude = self.apply(Op::Fabs, n, vec![x])?;
                self.apply(Op::Flt, n, vec![magnitude, infinity])?
            }
            Condition::Is(..) => {
                let floor = self.apply(Op::Ffloor, n, vec![x.clone()])?;
                let has_fraction = self.apply(Op::Flt, n, vec![floor, x])?;
                self.apply(Op::Inot, Size::B1, vec![has_fraction])?
            }
        };
        self.model.truth(&truth)
    }

    pub fn pattern(
        &mut self,
        pattern: &Pattern,
        variables: &[M::Value],
        mode: Mode,
    ) -> Option<M::Value> {
        let mut values: Vec<M::Value> = Vec::with_capacity(pattern.nodes.len());
        for node in &pattern.nodes {
            values.push(match &node.part {
                Part::Variable(variable) => variables[*variable].clone(),
                Part::Constant(bits) => self.model.constant(Scalar::new(node.size, *bits)),
                Part::Operation { op, n, operands } => {
                    let operands =
                        operands.iter().map(|&operand| values[operand].clone()).collect();
                    match mode {
                        Mode::Keep => self.apply(*op, *n, operands)?,
                        Mode::Flush => self.apply_flushing(*op, *n, operands)?,
                    }
                }
            });
        }
        values.pop()
    }

    fn apply(&mut self, op: Op, n: Size, mut operands: Vec<M::Value>) -> Option<M::Value> {
        if op.commutes() {
            operands[..2].sort();
        }
        self.model.primitive(op, n, &operands).or_else(|| {
            let definition = DEFINITIONS.instances(op, n).first()?;
            self.pattern(&definition.right, &operands, Mode::Keep)
        })
    }

    /// Follows [`Op::eval_flushing`].
    fn apply_flushing(&mut self, op: Op, n: Size, mut operands: Vec<M::Value>) -> Option<M::Value> {
        for (index, slot) in op.operands().iter().enumerate() {
            if slot.kind == Kind::Float && !op.copies(index) {
                operands[index] = self.model.flush(&operands[index], slot.size_at(n))?;
            }
        }
        let result = self.apply(op, n, operands)?;
        if op.result().kind != Kind::Float || op.copies(1) {
            return Some(result);
        }
        self.model.flush(&result, op.result().size_at(n))
    }
}
