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

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use rayon::prelude::*;
use serde::Serialize;

use crate::cost::Cost;
use crate::error::Error;
use crate::ir::{Program, Shader};
use crate::optimize::{Optimizer, Round, Search};
use crate::precision::{Reason, protect};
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
    /// The steps from the input to the result.
    pub proof: Proof,
    /// The outputs that the proof does not cover, as when a rule that fusing needs is switched off.
    pub unexplained: Vec<String>,
    /// The rewrites that one more fact would have allowed, the largest saving first.
    pub missed: Vec<MissedRule>,
    /// For each reason to keep bits, how many operations it applies to.
    kept: BTreeMap<&'static str, usize>,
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
        let search = self.search();
        let protected = protect(shader, None, self.options().float, self.options().stage);
        let regions = protected.regions.par_iter().zip(&protected.reasons);
        let explained: Vec<_> =
            regions.map(|(region, reasons)| self.explain_region(search, region, reasons)).collect();
        explained.into_iter().collect()
    }

    fn explain_region(
        &self,
        search: Search,
        region: &Program,
        reasons: &[Option<Reason>],
    ) -> Result<Explanation, Error> {
        let rules = &self.options().rules;
        let derivation = Mutex::new(Derivation::new(region));
        let observer = |round: Round| {
            let log = round.graph.proof_log_for(round.after).expect("an observed graph has one");
            let mut derivation = derivation.lock().expect("no observer panics");
            derivation.learn(log, rules, [round.before, round.after], round.window);
        };
        let result = Search { observer: Some(&observer), ..search }.optimize(region.clone())?;

        let mut derivation = derivation.into_inner().expect("no observer panics");
        let goals = derivation.goals(region, &result.program);
        let (uses, open) = prove(&derivation.terms.draft, &derivation.lemmas, rules, &goals);
        let outputs = region.outputs.iter().zip(&goals);
        let unexplained = outputs.filter(|(_, goal)| open.contains(goal));
        let reasons = region.operations().filter_map(|(value, _)| reasons[value.index()]);
        let mut kept = BTreeMap::new();
        for reason in reasons.chain(std::iter::repeat_n(Reason::Guard, result.statistics.blamed)) {
            *kept.entry(reason.describe()).or_default() += 1;
        }
        Ok(Explanation {
            kept,
            unexplained: unexplained.map(|(output, _)| output.name.clone()).collect(),
            proof: ProofPrinter::new(derivation.terms, rules).proof(&derivation.lemmas, &uses),
            missed: missed::find(self, region, &result),
            original: result.original,
            program: result.program,
            before: result.before,
            after: result.after,
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |program: &Program| program.to_string().replace('\n', "\n     ");
        writeln!(f, "Input, {} cycles:\n     {}", self.before.cycles, indented(&self.original))?;
        for (reason, &count) in &self.kept {
            writeln!(
                f,
                "     kept: {reason} ({count} operation{})",
                if count == 1 { "" } else { "s" }
            )?;
        }
        if !self.proof.steps.is_empty() || !self.unexplained.is_empty() {
            writeln!(f, "Result, {} cycles:\n     {}", self.after.cycles, indented(&self.program))?;
            write!(f, "They are equal, {}:\n{}", self.proof.caveats(), self.proof)?;
        } else if self.kept.is_empty() {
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
