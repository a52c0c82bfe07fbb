//! Proving one instance: which model and which tactic to try, in what order.

use std::path::Path;
use std::rc::Rc;

use super::bits::{Bits, Encoding, LARGE_CIRCUITS};
use super::claim::{Claim, Mode, Violation};
use super::encode::Encoder;
use super::integers::{Cases, Integers};
use super::reals::{Reals, Value};
use super::solver::{Answer, Solver, SolverError, Tactic};
use super::{Doubt, sample};
use crate::formats::sexp::{self, Form};
use crate::hash::Map;
use crate::ir::Op::{self, *};
use crate::ir::{Scalar, Size};
use crate::rules::{Liberties, Pattern};

/// For linear and nearly linear problems, and any with integers.
const SEARCH: Tactic = Tactic {
    steps: "(then simplify propagate-values solve-eqs (using-params simplify :som true) smt)",
    budget: 300_000,
};
/// Complete for polynomials over the reals.
const DECOMPOSE: Tactic =
    Tactic { steps: "(then (using-params simplify :som true) qfnra-nlsat)", budget: 500_000 };
/// Only multiplies polynomials out.
const EXPAND: Tactic = Tactic {
    steps: "(then simplify propagate-values solve-eqs (using-params simplify :som true))",
    budget: 100_000,
};
const BLAST: &str = "(then simplify fpa2bv simplify propagate-values solve-eqs simplify max-bv-sharing bit-blast sat)";
/// The budget at a variant's first size of 16 bits or more, which decides its verdict.
const FIRST_BUDGET: u64 = 60_000_000;
const LATER_BUDGET: u64 = 3_000_000;
const OPAQUE_BUDGET: u64 = 1_000_000;

/// The most queries into which the model of integers may split one instance.
const MAX_CASES: usize = 300;

const PRODUCTS: &[Op] = &[Imul, Imul32x16, Umul32x16, ImulHigh, UmulHigh, Imul2x3264, Umul2x3264];
const QUOTIENTS: &[Op] = &[Idiv, Udiv, Irem, Imod, Umod];
/// With one of these, the integer model gives variables signed ranges.
const SIGNED: &[Op] = &[Idiv, Irem, Imod, ImulHigh, Imul32x16];

pub(super) enum Outcome {
    Proved,
    Vacuous,
    Refuted(Violation),
    Open(Doubt),
}

/// Proves the instances of one rule. z3's choices depend on what it was asked before, so each rule
/// has a process of its own.
pub(super) struct Prover<'p> {
    program: &'p Path,
    solver: Option<Solver>,
    /// Sizes, directions and liberties often give the same query.
    answers: Map<(String, Tactic), Rc<Answer>>,
    /// Whether the current instance decides the verdict, and so gets the larger budget.
    pub decisive: bool,
}

impl<'p> Prover<'p> {
    pub fn new(program: &'p Path) -> Self {
        Prover { program, solver: None, answers: Map::default(), decisive: true }
    }

    /// `admitted` says that some values are known to meet the conditions.
    pub fn prove(&mut self, claim: &Claim, admitted: bool) -> Outcome {
        self.try_prove(claim, admitted).unwrap_or_else(|error| {
            self.solver = None;
            Outcome::Open(Doubt::Solver(error.to_string()))
        })
    }

    fn try_prove(&mut self, claim: &Claim, admitted: bool) -> Result<Outcome, SolverError> {
        if !admitted {
            match *self.in_bits(claim, Encoding::Plain, |encoder| encoder.admitted(Mode::Keep))? {
                Answer::Unsatisfiable => return Ok(Outcome::Vacuous),
                Answer::Unknown => return Ok(Outcome::Open(Doubt::TooHard)),
                Answer::Satisfiable(_) => {}
            }
        }
        for &mode in claim.modes() {
            match self.prove_in(claim, mode)? {
                Outcome::Proved => {}
                Outcome::Open(doubt) => {
                    let unknown = opcodes(claim).find(|&op| op.is_transcendental());
                    return Ok(Outcome::Open(unknown.map_or(doubt, Doubt::Transcendental)));
                }
                outcome => return Ok(outcome),
            }
        }
        Ok(Outcome::Proved)
    }

    fn prove_in(&mut self, claim: &Claim, mode: Mode) -> Result<Outcome, SolverError> {
        if !claim.instance.has_floats() {
            return self.prove_bits(claim, mode);
        }
        let answer = self.in_reals(claim, mode)?;
        let doubt = match answer.as_ref() {
            Answer::Unsatisfiable => return Ok(Outcome::Proved),
            _ if !claim.liberties.rounding => return self.prove_bits(claim, mode),
            Answer::Unknown => Doubt::TooHard,
            Answer::Satisfiable(model) => {
                let values = real_values(claim, model);
                if let Some(violation) = values.and_then(|values| sample::near(claim, &values)) {
                    return Ok(Outcome::Refuted(violation));
                }
                Doubt::Approximate
            }
        };
        // A rule that declares rounding may still be bit-exact, which the bit model can prove.
        let liberties = Liberties { rounding: false, denormals: true, ..claim.liberties };
        let exact = Claim::new(claim.instance, liberties);
        if sample::sample(&exact, super::DRAWS).is_ok()
            && matches!(self.prove_bits(&exact, mode)?, Outcome::Proved)
        {
            return Ok(Outcome::Proved);
        }
        Ok(Outcome::Open(doubt))
    }

    fn prove_bits(&mut self, claim: &Claim, mode: Mode) -> Result<Outcome, SolverError> {
        if let Some(result) = sample::exhaust(claim) {
            return Ok(result.map_or_else(Outcome::Refuted, |()| Outcome::Proved));
        }
        let has = |ops: &[Op]| opcodes(claim).any(|op| ops.contains(&op));
        let is_nonlinear = has(PRODUCTS) || has(QUOTIENTS);
        let mut query = |encoding| self.in_bits(claim, encoding, |encoder| encoder.violated(mode));
        if is_nonlinear && matches!(*query(Encoding::Algebraic)?, Answer::Unsatisfiable)
            || has(LARGE_CIRCUITS) && matches!(*query(Encoding::Opaque)?, Answer::Unsatisfiable)
        {
            return Ok(Outcome::Proved);
        }
        if is_nonlinear && let Some(outcome) = self.prove_integers(claim)? {
            return Ok(outcome);
        }
        Ok(match self.in_bits(claim, Encoding::Plain, |encoder| encoder.violated(mode))?.as_ref() {
            Answer::Unsatisfiable => Outcome::Proved,
            Answer::Unknown => Outcome::Open(Doubt::TooHard),
            Answer::Satisfiable(model) => {
                let violation = bit_values(model).and_then(|values| claim.violation(&values));
                let cause = "the interpreter does not confirm z3's counterexample";
                violation.map_or(Outcome::Open(Doubt::Solver(cause.to_owned())), Outcome::Refuted)
            }
        })
    }

    /// `None` if the model of integers settles nothing.
    fn prove_integers(&mut self, claim: &Claim) -> Result<Option<Outcome>, SolverError> {
        if claim.instance.has_floats() {
            return Ok(None);
        }
        let signed = opcodes(claim).any(|op| SIGNED.contains(&op));
        let (mut cases, mut without_hints, mut retried) = (Cases::default(), false, false);
        for _ in 0..MAX_CASES {
            let mut encoder = Encoder::new(Integers::new(cases.clone(), signed), claim);
            encoder.model.without_hints = without_hints;
            let Some(formula) = encoder.violated(Mode::Keep) else { break };
            encoder.model.script.assert(&formula);
            let wanted: Vec<_> =
                encoder.variables.into_iter().map(|variable| variable.term).collect();
            let query = &encoder.model.script.text;
            match self.solve_arithmetic(query, [DECOMPOSE, SEARCH], &wanted)?.as_ref() {
                Answer::Unsatisfiable => match encoder.model.cases.next() {
                    Some(next) => (cases, retried) = (next, false),
                    None => return Ok(Some(Outcome::Proved)),
                },
                Answer::Unknown if self.decisive && !retried => {
                    (without_hints, retried) = (!without_hints, true)
                }
                Answer::Unknown => break,
                Answer::Satisfiable(model) => {
                    let violation =
                        integer_values(claim, model).and_then(|values| claim.violation(&values));
                    return Ok(violation.map(Outcome::Refuted));
                }
            }
        }
        Ok(None)
    }

    fn in_bits(
        &mut self,
        claim: &Claim,
        encoding: Encoding,
        formula: impl FnOnce(&mut Encoder<Bits>) -> Option<String>,
    ) -> Result<Rc<Answer>, SolverError> {
        let mut encoder = Encoder::new(Bits::new(encoding), claim);
        let Some(formula) = formula(&mut encoder) else { return Ok(Rc::new(Answer::Unknown)) };
        encoder.model.script.assert(&formula);
        let tactic = match encoding {
            Encoding::Algebraic => EXPAND,
            Encoding::Opaque => Tactic { steps: BLAST, budget: OPAQUE_BUDGET },
            Encoding::Plain if self.decisive => Tactic { steps: BLAST, budget: FIRST_BUDGET },
            Encoding::Plain => Tactic { steps: BLAST, budget: LATER_BUDGET },
        };
        self.solve(&encoder.model.script.text, tactic, &encoder.variables)
    }

    fn in_reals(&mut self, claim: &Claim, mode: Mode) -> Result<Rc<Answer>, SolverError> {
        let mut encoder = Encoder::new(Reals::new(!claim.liberties.rounding), claim);
        let Some(formula) = encoder.violated(mode) else { return Ok(Rc::new(Answer::Unknown)) };
        encoder.model.script.assert(&formula);
        let wanted: Vec<String> = (encoder.variables.into_iter())
            .flat_map(|variable| match variable {
                Value::Float(float) => vec![float.nan, float.infinite, float.negative, float.value],
                Value::Bool(truth) => vec![truth],
                _ => vec!["false".to_owned()],
            })
            .collect();
        self.solve_arithmetic(&encoder.model.script.text, [SEARCH, DECOMPOSE], &wanted)
    }

    fn solve_arithmetic(
        &mut self,
        query: &str,
        [first, second]: [Tactic; 2],
        wanted: &[String],
    ) -> Result<Rc<Answer>, SolverError> {
        let answer = self.solve(query, first, wanted)?;
        match *answer {
            Answer::Unknown => self.solve(query, second, wanted),
            _ => Ok(answer),
        }
    }

    fn solve(
        &mut self,
        query: &str,
        tactic: Tactic,
        wanted: &[String],
    ) -> Result<Rc<Answer>, SolverError> {
        let key = (query.to_owned(), tactic);
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        let solver = match &mut self.solver {
            Some(solver) => solver,
            none => none.insert(Solver::start(self.program)?),
        };

        let answer = Rc::new(solver.solve(query, tactic, wanted)?);
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }
}

fn opcodes(claim: &Claim) -> impl Iterator<Item = Op> {
    claim.instance.patterns().flat_map(Pattern::opcodes)
}

/// The values in z3's reply to `get-value`.
fn values_in(model: &str) -> Option<Vec<Form<'_>>> {
    let Some(pairs) = sexp::read(model).ok()?.pop() else { return Some(Vec::new()) };
    pairs.list()?.iter().map(|pair| pair.list()?.get(1).cloned()).collect()
}

pub(super) fn bit_values(model: &str) -> Option<Vec<u64>> {
    let read = |value: &Form| match value.text().split_at_checked(2)? {
        ("#x", digits) => u64::from_str_radix(digits, 16).ok(),
        (_, digits) => u64::from_str_radix(digits, 2).ok(),
    };
    values_in(model)?.iter().map(read).collect()
}

fn integer_values(claim: &Claim, model: &str) -> Option<Vec<u64>> {
    let read = |(value, size): (&Form, &Size)| {
        let integer: i128 = value.text().replace(['(', ' ', ')'], "").parse().ok()?;
        Some(integer as u64 & size.mask())
    };
    values_in(model)?.iter().zip(&claim.instance.variables).map(read).collect()
}

/// The floats nearest to a model over the reals.
fn real_values(claim: &Claim, model: &str) -> Option<Vec<u64>> {
    let values = values_in(model)?;
    let mut words =
        values.iter().map(|value| value.list().and_then(<[Form]>::last).unwrap_or(value).text());
    let read = |(&size, &is_float): (&Size, &bool)| {
        let mut truth = || Some(words.next()? == "true");
        if !is_float {
            return truth().map(u64::from);
        }
        let (nan, infinite, negative) = (truth()?, truth()?, truth()?);
        let finite = words.next()?.trim_end_matches('?').parse().ok()?;
        let number = if infinite { f64::INFINITY } else { finite };
        let magnitude = if nan { f64::NAN } else { number };
        Some(Scalar::from_float(size, if negative { -magnitude } else { magnitude }).bits())
    };
    claim.instance.variables.iter().zip(&claim.float_variables).map(read).collect()
}
