//! What checking a rule finds.

use std::cmp::Reverse;
use std::fmt;

use super::{Claim, Difference, Violation};
use crate::ir::{Kind, Op, Scalar, Size};
use crate::rules::{Liberties, Variant};

/// The result of checking one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Whether the rule is correct.
    pub verdict: Verdict,
    /// The liberties under which it has that verdict: those it declares, or fewer if a proof
    /// succeeds with fewer.
    pub needed: Liberties,
    /// Values on which the right side is far less accurate than the left. They refute a rule that
    /// has accuracy conditions. The results of any other are left to the optimizer's guard.
    pub inaccuracy: Option<Counterexample>,
}

/// Whether a rule's sides agree, up to its liberties, wherever its conditions hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// They do, for all values.
    #[non_exhaustive]
    Proved {
        /// The largest size that was proved, if larger ones were too hard and only sampled.
        up_to: Option<Size>,
    },
    /// No sample broke it, but there is no proof.
    Tested(Doubt),
    /// They do not.
    Refuted(Counterexample),
    /// Its conditions can never hold.
    Vacuous,
}

impl Verdict {
    /// `proved`, `tested`, `refuted` or `vacuous`.
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Proved { .. } => "proved",
            Verdict::Tested(_) => "tested",
            Verdict::Refuted(_) => "refuted",
            Verdict::Vacuous => "vacuous",
        }
    }

    /// The verdict on a rule, given those on two parts of it.
    pub(super) fn worse(self, other: Verdict) -> Verdict {
        let badness = |verdict: &Verdict| match verdict {
            Verdict::Proved { up_to } => (0, up_to.map(Reverse)),
            Verdict::Tested(Doubt::Transcendental(_)) => (1, None),
            Verdict::Tested(_) => (2, None),
            Verdict::Vacuous => (3, None),
            Verdict::Refuted(_) => (4, None),
        };
        if badness(&other) > badness(&self) { other } else { self }
    }
}

/// Why a rule is only tested.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Doubt {
    /// There is no z3.
    #[error("sampled without z3")]
    NoSolver,
    /// There is no z3, and the rule may be vacuous.
    #[error("no sample met its conditions, and only z3 could tell whether any values do")]
    NoSample,
    /// The rule depends on the values of this transcendental function.
    #[error("z3 does not know `{0}`")]
    Transcendental(Op),
    /// z3 used up its budget of work.
    #[error("z3 ran out of its budget")]
    TooHard,
    /// The sides of a rounding rule differ over the reals, as when a constant is itself rounded.
    #[error("not equal over the reals, but within rounding on every sample")]
    Approximate,
    /// z3 did not answer properly.
    #[error("{0}")]
    Solver(String),
}

/// Values on which the interpreter gives a rule's sides results that its liberties do not allow.
/// All values are literals of the text format.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The direction of the rule and the choice in its `for` clauses, as `LEFT => RIGHT`.
    pub rewrite: String,
    /// Each variable, as in `a@32`, and its value.
    pub inputs: Vec<(String, String)>,
    /// The value of the left side.
    pub left: String,
    /// The value of the right side.
    pub right: String,
    /// How they differ.
    pub difference: Difference,
}

impl Counterexample {
    pub(super) fn new(variant: &Variant, claim: &Claim, violation: &Violation) -> Counterexample {
        let spell = |value: Scalar, float: bool| {
            let small = value.int().unsigned_abs() < 0x100;
            let integer = if small { Kind::Int } else { Kind::Uint };
            value.to_literal(if float { Kind::Float } else { integer })
        };
        let input = |(index, name): (usize, &String)| {
            let value = Scalar::new(claim.instance.variables[index], violation.values[index]);
            (format!("{name}@{}", value.size()), spell(value, claim.float_variables[index]))
        };
        let [left, right] = violation.sides.map(|side| spell(side, claim.yields_float));
        Counterexample {
            rewrite: format!("{} => {}", variant.spell(variant.left), variant.spell(variant.right)),
            inputs: variant.variables.iter().enumerate().map(input).collect(),
            left,
            right,
            difference: violation.difference,
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.difference)?;
        self.inputs.iter().try_for_each(|(name, value)| write!(f, "{name} = {value}, "))?;
        write!(f, "left {}, right {}", self.left, self.right)
    }
}
