//! Checking rules: first by sampling, then by proof.
//!
//! A proof is z3's answer that an instance has no counterexample, in one of three models. The
//! [`bits`] model matches the interpreter exactly. [`reals`] and [`integers`] over-approximate it,
//! which makes float arithmetic and division tractable, but can give false counterexamples.

mod accuracy;
mod bits;
mod claim;
mod encode;
mod integers;
mod prove;
mod reals;
mod sample;
mod solver;
mod verdict;

use std::path::PathBuf;

pub use claim::Difference;
use claim::{Claim, Violation};
use prove::{Outcome, Prover};
pub use solver::SolverError;
pub use verdict::{Counterexample, Doubt, Finding, Verdict};

use super::{Condition, Instance, Liberties, Rule, Variant};
use crate::ir::Size;

/// How many random values each instance is tried on, after its edge values.
const DRAWS: usize = 1000;
/// The same, where no proof backs the samples.
const DRAWS_WITHOUT_PROOF: usize = 10_000;

/// Checks rules. Its verdicts depend on the version of z3, but not on the machine or its load.
///
/// ```
/// use eggshade::Rule;
/// use eggshade::proof::{Checker, Verdict};
///
/// let rules = Rule::read("mine.rules", "(rule add-zero (fadd a 0.0) => a)")?;
/// let Verdict::Refuted(example) = Checker::sampling().verdict(&rules[0]) else { panic!() };
/// assert_eq!(example.inputs[0].1, "-0.0");
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Checker {
    z3: Option<PathBuf>,
}

/// A variant, its instances, and whether a sample met the conditions of each.
struct Sampled<'r> {
    variant: &'r Variant,
    instances: Vec<(Instance, bool)>,
}

impl Sampled<'_> {
    fn was_tried(&self) -> bool {
        self.instances.iter().any(|&(_, admitted)| admitted)
    }
}

impl Checker {
    /// A checker that only tests by sampling.
    pub fn sampling() -> Checker {
        Checker { z3: None }
    }

    /// A checker that proves with the z3 program of this name or path.
    pub fn with_z3(program: impl Into<PathBuf>) -> Result<Checker, SolverError> {
        let program = program.into();
        solver::Solver::probe(&program)?;
        Ok(Checker { z3: Some(program) })
    }

    /// The verdict on a rule.
    pub fn verdict(&self, rule: &Rule) -> Verdict {
        verdict_under(rule, rule.liberties, self.z3.as_deref().map(Prover::new).as_mut())
    }

    /// The verdict on a rule, and which of its liberties it could do without.
    pub fn check(&self, rule: &Rule) -> Finding {
        let mut prover = self.z3.as_deref().map(Prover::new);
        let verdict = verdict_under(rule, rule.liberties, prover.as_mut());
        let mut needed = rule.liberties;
        let restrictions: [fn(Liberties) -> Liberties; 3] = [
            // Rounding covers denormals.
            |all| Liberties { rounding: false, denormals: all.denormals || all.rounding, ..all },
            |all| Liberties { signed_zero: false, ..all },
            |all| Liberties { denormals: false, ..all },
        ];
        if matches!(verdict, Verdict::Proved { .. }) {
            for restrict in restrictions {
                let fewer = restrict(needed);
                if fewer != needed && verdict_under(rule, fewer, prover.as_mut()) == verdict {
                    needed = fewer;
                }
            }
        }
        let inaccuracy = rule.inaccuracy();
        let has_conditions = |(_, instances): (_, Vec<Instance>)| {
            instances.iter().any(|own| own.conditions.iter().any(Condition::is_of_accuracy))
        };
        let claims_accuracy = rule.is_builtin() || rule.instances().any(has_conditions);
        match inaccuracy.clone().filter(|_| claims_accuracy) {
            Some(example) => {
                Finding { verdict: Verdict::Refuted(example).worse(verdict), needed, inaccuracy }
            }
            None => Finding { verdict, needed, inaccuracy },
        }
    }
}

impl Rule {
    /// Whether sampling finds values on which the rule breaks its promise.
    pub(crate) fn is_refuted_by_sampling(&self) -> bool {
        self.counterexample().is_some()
    }

    /// Values on which a rule that changes rounding loses accuracy, if sampling finds any. Doubles
    /// have nothing to be compared with, and halves leave their range too often, so it tries singles.
    fn inaccuracy(&self) -> Option<Counterexample> {
        self.instances().filter(|_| self.liberties.rounding).find_map(|(variant, instances)| {
            let instance = instances.iter().find(|own| own.width() == Size::B32)?;
            let claim = Claim::new(instance, self.liberties);
            Some(Counterexample::new(variant, &claim, &accuracy::violation(&claim)?))
        })
    }

    /// Values on which the rule breaks its promise, if sampling finds any.
    pub(super) fn counterexample(&self) -> Option<Counterexample> {
        sample_all(self, self.liberties, DRAWS_WITHOUT_PROOF).err()
    }
}

fn verdict_under(rule: &Rule, liberties: Liberties, prover: Option<&mut Prover>) -> Verdict {
    let draws = if prover.is_some() { DRAWS } else { DRAWS_WITHOUT_PROOF };
    let sampled = match sample_all(rule, liberties, draws) {
        Ok(sampled) => sampled,
        Err(example) => return Verdict::Refuted(example),
    };
    let Some(prover) = prover else {
        let untested = !sampled.iter().all(Sampled::was_tried);
        return Verdict::Tested(if untested { Doubt::NoSample } else { Doubt::NoSolver });
    };
    let verdicts = sampled.iter().map(|sampled| prove_variant(sampled, liberties, prover));
    match verdicts.reduce(Verdict::worse).unwrap_or(Verdict::Vacuous) {
        verdict @ (Verdict::Tested(_) | Verdict::Proved { up_to: Some(_) }) => {
            sample_all(rule, liberties, DRAWS_WITHOUT_PROOF).err().map_or(verdict, Verdict::Refuted)
        }
        verdict => verdict,
    }
}

fn sample_all(
    rule: &Rule,
    liberties: Liberties,
    draws: usize,
) -> Result<Vec<Sampled<'_>>, Counterexample> {
    let sample_variant = |(variant, mut instances): (_, Vec<Instance>)| {
        // A counterexample reads best at the usual size.
        instances.sort_by_key(|instance| instance.width().bits().abs_diff(32));
        let mut sampled = Sampled { variant, instances: Vec::new() };
        for instance in instances {
            let claim = Claim::new(&instance, liberties);
            let admitted = sample::sample(&claim, draws)
                .map_err(|b| Counterexample::new(variant, &claim, &b))?;
            sampled.instances.push((instance, admitted));
        }
        sampled.instances.sort_by_key(|(instance, _)| instance.width());
        Ok(sampled)
    };
    rule.instances().map(sample_variant).collect()
}

/// Proves the instances from the narrowest up, and stops at the first that is too hard.
fn prove_variant(sampled: &Sampled, liberties: Liberties, prover: &mut Prover) -> Verdict {
    let mut proved: Vec<Size> = Vec::new();
    for (instance, admitted) in &sampled.instances {
        let claim = Claim::new(instance, liberties);
        prover.decisive =
            !proved.iter().any(|&width| (Size::B16..instance.width()).contains(&width));
        match prover.prove(&claim, *admitted) {
            Outcome::Proved => proved.push(instance.width()),
            Outcome::Vacuous => {}
            Outcome::Refuted(violation) => {
                return Verdict::Refuted(Counterexample::new(sampled.variant, &claim, &violation));
            }
            Outcome::Open(doubt) => {
                let below = proved.into_iter().filter(|&width| width < instance.width()).max();
                return match below {
                    Some(width) if width >= Size::B16 && doubt == Doubt::TooHard => {
                        Verdict::Proved { up_to: Some(width) }
                    }
                    _ => Verdict::Tested(doubt),
                };
            }
        }
    }
    if proved.is_empty() { Verdict::Vacuous } else { Verdict::Proved { up_to: None } }
}

#[cfg(test)]
mod tests;
