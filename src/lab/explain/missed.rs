//! The rules that would have paid if one more fact had been known.

use std::cmp::Reverse;
use std::fmt;

use fastrand::Rng;
use serde::Serialize;

use super::derivation::Copier;
use super::proof::{Narrator, ProofStep};
use crate::hash::Set;
use crate::ir::{Builder, Facts, Output, Program, Scalar, Value};
use crate::isa;
use crate::optimize::{Optimized, Optimizer, Style, draw};
use crate::rules::{Condition, Property, RuleSet};
use crate::saturate::{Journal, Lemma, Saturation, instantiate};

/// Up to this many values, a program is optimized again with each rewrite made. Beyond that, the
/// luck of the search would drown one rewrite's effect, so the result is priced as it stands.
const SMALL: usize = 32;
const MOST_TRIED: usize = 64;
const MOST_LISTED: usize = 5;
const SAMPLES: usize = 24;

/// A rewrite that did not happen, because the facts did not show its conditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MissedRule {
    /// Its `assumptions` are what was missing.
    #[serde(flatten)]
    pub step: ProofStep,
    /// How much cheaper the result would have been.
    pub cycles: u64,
}

impl fmt::Display for MissedRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.step.rule.as_deref().unwrap_or_default();
        writeln!(f, "     {rule} would save {} cycles:", self.cycles)?;
        self.step.write_body(f, "if it were known that")
    }
}

/// `region` is the input as it was prepared.
pub(super) fn find(optimizer: &Optimizer, region: &Program, result: &Optimized) -> Vec<MissedRule> {
    let rules = &optimizer.options().rules;
    let is_small = region.len() <= SMALL;
    let cycles = |program: Program| match is_small {
        true => Some(optimizer.optimize_expr(program).ok()?.after.cycles),
        false => isa::cycles(&program, optimizer.machine()).ok(),
    };
    let repinned = crate::lab::prepared(&result.program, optimizer.options());
    let mut missed: Vec<MissedRule> = Vec::new();
    for program in [region, &repinned].into_iter().skip(usize::from(!is_small)) {
        let mut journal = explore(optimizer, program);
        let roots = journal.outputs(program);
        for refusal in plausible_refusals(&mut journal, rules) {
            let cycles = substitute(&journal, program, &roots, &refusal).and_then(cycles);
            if let Some(cycles) = cycles.filter(|&cycles| cycles < result.after.cycles) {
                // The step shows what the rule matched, not the program's own form of that.
                let mut terms = journal.terms.clone();
                let left = &refusal.rule.expect("only rules are refused").of(rules).left;
                let from = instantiate(&mut terms, left, &variables(&refusal), false);
                let step = Narrator::new(terms, rules).step(&Lemma { from, ..refusal }, false);
                missed.push(MissedRule { step, cycles: result.after.cycles - cycles });
            }
        }
    }
    missed.sort_by_key(|missed| Reverse(missed.cycles));
    let mut seen = Set::default();
    missed
        .retain(|missed| seen.insert((missed.step.lets.clone(), missed.step.assumptions.clone())));
    missed.truncate(MOST_LISTED);
    missed
}

fn variables(lemma: &Lemma) -> Vec<Value> {
    lemma.premises.iter().map(|&(term, _)| term).collect()
}

fn explore(optimizer: &Optimizer, program: &Program) -> Journal {
    let (search, options) = (optimizer.search(), optimizer.options());
    let mut graph = Saturation::with_journal(program, search.matcher, options.float);
    crate::lab::grow_briefly(&mut graph, options);
    let mut journal = graph.journal().expect("it keeps one").clone();
    journal.refusals.retain(|_| !graph.is_poisoned());
    journal
}

/// The refusals whose missing facts may well be true. Without this filter, every `fmin` would be
/// said to be free if only one operand were the smaller.
fn plausible_refusals(journal: &mut Journal, rules: &RuleSet) -> Vec<Lemma> {
    let (mut refusals, mut seen) = (std::mem::take(&mut journal.refusals), Set::default());
    refusals.retain(|refusal| seen.insert((refusal.from, refusal.to)));
    let mut wanted = |refusal: &Lemma| -> Vec<(&Condition, Value)> {
        let conditions = &refusal.rule.expect("only rules are refused").of(rules).conditions;
        let unmet = refusal.unmet.iter().map(|&index| &conditions[index]);
        let terms = &mut journal.terms;
        unmet.map(|c| (c, instantiate(terms, c.subject(), &variables(refusal), false))).collect()
    };
    let wanted: Vec<_> = refusals.iter().map(&mut wanted).collect();

    let (terms, mut rng) = (&journal.terms.draft, Rng::with_seed(0));
    let sample = |_| {
        let draw = |input| draw(input, Style::Between(-3.0, 3.0), &mut rng).map(Scalar::bits);
        Some(terms.trace(&terms.inputs.iter().map(draw).collect::<Option<Vec<_>>>()?))
    };
    let traces: Vec<Vec<u64>> = (0..SAMPLES).filter_map(sample).collect();
    let is_plausible = |&(condition, subject): &(&Condition, Value)| {
        let mut values = traces.iter().map(|trace| Facts::constant(terms.scalar(subject, trace)));
        match condition {
            Condition::Holds(_) => values.all(|truth| truth.ones == 1),
            Condition::Is(Property::Integral, _) => values.all(|value| value.integral),
            Condition::Is(Property::Number, _) => values.any(|value| !value.nan),
            Condition::Is(Property::Finite, _) => values.any(|value| value.is_finite()),
            Condition::Is(Property::Nonzero, _) => values.any(|value| value.nonzero),
            Condition::Is(..) => false,
        }
    };
    let both = refusals.into_iter().zip(wanted);
    let plausible = both.filter(|(_, wanted)| wanted.iter().all(is_plausible));
    plausible.map(|(refusal, _)| refusal).take(MOST_TRIED).collect()
}

/// The program, whose outputs are the terms `roots`, with the rewrite made.
fn substitute(
    journal: &Journal,
    program: &Program,
    roots: &[Value],
    rewrite: &Lemma,
) -> Option<Program> {
    let copier = || Copier::new(&journal.terms.draft, (0..program.inputs.len()).map(Value::new));
    let (mut builder, mut substituting) = (Builder::like(program), copier());
    substituting.copies.insert(rewrite.from, copier().copy(rewrite.to, &mut builder));
    for (output, &root) in program.outputs.iter().zip(roots) {
        let value = substituting.copy(root, &mut builder);
        builder.export(Output { value, ..output.clone() });
    }
    Some(builder.finish_mapped().ok()?.0)
}
