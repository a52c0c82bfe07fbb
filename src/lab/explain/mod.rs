//! Why a result equals its input.
//!
//! The optimizer runs as usual, but each round's e-graph logs its unions, each as a *lemma*: two
//! terms and the rule or the facts that make them equal. Each round keeps the lemmas that lead to
//! its candidate. The proof is those of them that lead from the input to the final result.

mod closure;
mod derivation;
mod equality;
mod missed;
mod proof;

use std::fmt;
use std::sync::Mutex;

use rayon::prelude::*;
use serde::Serialize;

use crate::cost::Cost;
use crate::error::Error;
use crate::ir::{Program, Shader};
use crate::optimize::{Moved, Observer, Optimized, Optimizer, Proposal, Round, Search};
use crate::precision::{Guard, Kept};
use crate::saturate::{FloatMode, Saturation};
use derivation::Derivation;
pub(super) use derivation::prove;
pub use equality::Equality;
pub use missed::MissedRule;
use proof::ProofPrinter;
pub use proof::{Proof, ProofStep};

/// What the optimizer made of one region, and why that is right. It prints as a report, and
/// serializes as a region of `eggshade explain --format json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The input.
    #[serde(serialize_with = "super::as_text")]
    pub original: Program,
    /// The result, which is the one that [`Optimizer::optimize_shader`] gives.
    #[serde(serialize_with = "super::as_text")]
    pub program: Program,
    /// The cost of the input.
    pub before: Cost,
    /// The cost of the result.
    pub after: Cost,
    /// How many of the last bits of the input's float outputs are wrong, on average over ordinary,
    /// large, tiny and nearly equal inputs. `None` if it has no such output.
    pub error_before: Option<f64>,
    /// The same for the result.
    pub error_after: Option<f64>,
    /// The steps from the input to the result.
    pub proof: Proof,
    /// The outputs that the proof does not cover, as when a rule that fusing needs is switched off.
    pub unexplained: Vec<String>,
    /// The rewrites that one more fact would have allowed, the largest saving first.
    pub missed: Vec<MissedRule>,
    /// For each reason to keep bits, how many operations it applies to.
    kept: Kept,
    /// Why a cheaper form that the search found is not the result.
    refused: Option<String>,
}

/// Gathers the lemmas of each region.
struct Prover {
    regions: Vec<(Mutex<Derivation>, Program)>,
}

impl Observer for Prover {
    fn load<'a>(&self, search: &Search<'a>, program: &'a Program) -> Saturation<'a> {
        search.load_with_proof_log(program)
    }

    fn moved(&self, search: &Search, start: &Program, moved: &Moved) {
        let (derivation, region) = &self.regions[search.region];
        let mut derivation = derivation.lock().expect("no observer panics");
        derivation.learn_move(start, moved, (region, search.parts));
    }

    fn round(&self, search: &Search, round: Round) {
        let Some(candidate) = round.candidate else { return };
        let log =
            round.graph.proof_log_for(&candidate.program).expect("the graph keeps a proof log");
        let (derivation, region) = &self.regions[search.region];
        let mut derivation = derivation.lock().expect("no observer panics");
        derivation.learn(
            log,
            &search.options.rules,
            (round.start, candidate),
            (region, search.parts),
        );
    }
}

impl Optimizer {
    /// Optimizes each region of a shader, and explains the result.
    ///
    /// ```
    /// let program: eggshade::Program = "(fadd (fmul a b) (fmul a c))".parse()?;
    /// let regions = eggshade::Optimizer::default().explain(&program.into())?;
    /// assert!(regions[0].to_string().contains("They are equal, but for rounding"));
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn explain(&self, shader: &Shader) -> Result<Vec<Explanation>, Error> {
        let with_missed = |(explanation, region): (Explanation, Program)| Explanation {
            missed: missed::find(self, &region, &explanation),
            ..explanation
        };
        Ok(self.explain_results(shader)?.into_par_iter().map(with_missed).collect())
    }

    /// For each region, its explanation without the missed rules, and the protected input.
    pub(super) fn explain_results(
        &self,
        shader: &Shader,
    ) -> Result<Vec<(Explanation, Program)>, Error> {
        let begin = |region| (Mutex::new(Derivation::new(&region)), region);
        let prover = Prover { regions: self.protected(shader)?.into_iter().map(begin).collect() };
        let done = self.run(shader, Some(&prover))?;
        let regions = prover.regions.into_par_iter().zip(done.shader.regions).zip(&done.proposals);
        let explained = regions.map(|(((derivation, region), result), proposal)| {
            let derivation = derivation.into_inner().expect("no observer panics");
            (self.explain_region(derivation, result, proposal), region)
        });
        Ok(explained.collect())
    }

    fn explain_region(
        &self,
        mut derivation: Derivation,
        result: Optimized,
        proposal: &Proposal,
    ) -> Explanation {
        let rules = &self.options().rules;
        let goals = derivation.goals(&result.original, &result.program);
        let (uses, open) = prove(&derivation.terms.draft, &derivation.lemmas, rules, &goals);
        let outputs = result.original.outputs.iter().zip(&goals);
        let unexplained = outputs.filter(|(_, goal)| open.contains(goal));
        let cycles = proposal.candidate.as_ref().map(|candidate| candidate.cost.cycles);
        let refused = cycles.filter(|&cycles| cycles < result.after.cycles).zip(proposal.refusal);
        let guard = Guard::new(&result.original, FloatMode::Relaxed);
        Explanation {
            error_before: guard.bits_of_error(&result.original),
            error_after: guard.bits_of_error(&result.program),
            kept: proposal.region.protected.kept(result.statistics.blamed),
            refused: refused.map(|(cycles, why)| {
                format!("A form of {cycles} cycles was refused, since {why}.")
            }),
            unexplained: unexplained.map(|(output, _)| output.name.clone()).collect(),
            proof: ProofPrinter::new(derivation.terms, rules).proof(&derivation.lemmas, &uses),
            missed: Vec::new(),
            original: result.original,
            program: result.program,
            before: result.before,
            after: result.after,
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |program: &Program| program.to_string().replace('\n', "\n     ");
        writeln!(f, "Input, {} cycles:\n     {}", self.before.cycles, indented(&self.original))?;
        let kept = self.kept.to_string();
        kept.lines().try_for_each(|line| writeln!(f, "     {line}"))?;
        if !self.proof.steps.is_empty() || !self.unexplained.is_empty() {
            writeln!(f, "Result, {} cycles:\n     {}", self.after.cycles, indented(&self.program))?;
            if let Some((before, after)) = self.error_before.zip(self.error_after) {
                writeln!(f, "Bits of error, on average: {before:.2} -> {after:.2}")?;
            }
            write!(f, "They are equal, {}:\n{}", self.proof.caveats(), self.proof)?;
        } else if let Some(refused) = &self.refused {
            writeln!(f, "{refused}")?;
        } else if kept.is_empty() {
            writeln!(f, "Nothing was rewritten.")?;
        }
        if !self.unexplained.is_empty() {
            writeln!(f, "No chain of these rules was found for {}.", self.unexplained.join(", "))?;
        }
        if !self.missed.is_empty() {
            writeln!(f, "Missed because a fact is not known:")?;
        }
        self.missed.iter().try_for_each(|missed| write!(f, "{missed}"))
    }
}

#[cfg(test)]
mod tests;
