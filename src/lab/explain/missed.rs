//! The rules that would have saved cycles if one more fact had been known.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;

use fastrand::Rng;
use serde::Serialize;

use super::Explanation;
use super::closure::Closure;
use super::derivation::Copier;
use super::proof::{ProofPrinter, ProofStep};
use crate::hash::{Map, Set};
use crate::ir::{Builder, Facts, Input, Kind, Output, Program, Scalar, Value};
use crate::lab::schedule::{Schedule, Scheduled};
use crate::optimize::Optimizer;
use crate::precision::{Style, draw};
use crate::rules::{Condition, Property, RuleSet};
use crate::saturate::{Lemma, ProofLog, instantiate};

/// Up to this many values, a program is optimized again with each rewrite made. In a larger one
/// the search's noise would hide one rewrite's effect, so the result is priced without a search.
const SMALL: usize = 32;
const MOST_TRIED: usize = 64;
const MOST_LISTED: usize = 5;
const SAMPLES: usize = 24;

/// A rewrite that did not happen, because the facts did not show its conditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MissedRule {
    /// The rewrite. Its `assumptions` are the missing facts.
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

/// `region` is the protected input.
pub(super) fn find(
    optimizer: &Optimizer,
    region: &Program,
    result: &Explanation,
) -> Vec<MissedRule> {
    let rules = &optimizer.options().rules;
    let is_small = region.len() <= SMALL;
    let cycles = |program: Program| match is_small {
        true => Some(optimizer.optimize_expr(program).ok()?.after.cycles),
        false => optimizer.machine().cycles(&program).ok(),
    };
    // The judge may have refused a cheaper form. That is not for want of a fact.
    let least = cycles(region.clone()).unwrap_or(u64::MAX).min(result.after.cycles);
    let repinned = crate::lab::protected(&result.program, optimizer.options());
    let mut missed: Vec<MissedRule> = Vec::new();
    for program in [region, &repinned].into_iter().skip(usize::from(!is_small)) {
        let Some(mut log) = explore(optimizer, program) else { continue };
        let roots = log.outputs(program);
        let refusals = plausible_refusals(&mut log, rules);
        let mut anchors = Anchors::new(&log, &roots, is_small);
        let rewritten = |refusal| Some((anchors.rewrite(program, &roots, &refusal)?, refusal));
        for (program, refusal) in refusals.into_iter().filter_map(rewritten).take(MOST_TRIED) {
            if let Some(cycles) = cycles(program).filter(|&cycles| cycles < least) {
                let step = ProofPrinter::new(log.terms.clone(), rules).step(&refusal, false);
                missed.push(MissedRule { step, cycles: least - cycles });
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

fn explore(optimizer: &Optimizer, program: &Program) -> Option<ProofLog> {
    let search = optimizer.search();
    let mut graph = search.load_with_proof_log(program);
    graph.note_refusals();
    let (graph, _) = Scheduled::new(graph, &search, &Schedule::BRIEF).finish();
    graph.proof_log().filter(|_| !graph.is_poisoned()).cloned()
}

/// The refused matches whose missing facts hold on ordinary samples. Without this filter, every
/// `fmin(a, b)` would be reported as removable if `a < b` were known.
fn plausible_refusals(log: &mut ProofLog, rules: &RuleSet) -> Vec<Lemma> {
    let (mut refusals, mut seen) = (log.refusals.take().unwrap_or_default(), Set::default());
    refusals.retain(|refusal| seen.insert((refusal.from, refusal.to)));
    let mut wanted = |refusal: &Lemma| -> Vec<(&Condition, Value)> {
        let conditions = &refusal.rule.expect("only rules are refused").of(rules).conditions;
        let unmet = refusal.unmet.iter().map(|&index| &conditions[index]);
        let terms = &mut log.terms;
        unmet.map(|c| (c, instantiate(terms, c.subject(), &refusal.variables(), false))).collect()
    };
    let wanted: Vec<_> = refusals.iter().map(&mut wanted).collect();

    let (terms, mut rng) = (&log.terms.draft, Rng::with_seed(0));
    let sample = |_| {
        let draw = |input: &Input| {
            // Half of the integers are large and positive, so that `x < 256` is not plausible.
            let large = Scalar::new(input.ty.size, rng.u64(..) & (input.ty.size.mask() >> 1));
            let value = match input.ty.kind {
                Kind::Int | Kind::Uint if rng.bool() => input.facts.nearest(large, input.ty.kind),
                _ => draw(input, Style::Between(-3.0, 3.0), &mut rng),
            };
            value.map(Scalar::bits)
        };
        Some(terms.trace(&terms.inputs.iter().map(draw).collect::<Option<Vec<_>>>()?))
    };
    let traces: Vec<Vec<u64>> = (0..SAMPLES).filter_map(sample).collect();
    let is_plausible = |&(condition, subject): &(&Condition, Value)| {
        let mut values = traces.iter().map(|trace| Facts::constant(terms.scalar(subject, trace)));
        match condition {
            Condition::Holds(_) => values.all(|truth| truth.ones == 1),
            Condition::Is(Property::Integral, _) => values.all(|value| value.integral),
            Condition::Is(Property::Number, _) => values.any(|value| !value.nan),
            Condition::Is(Property::Finite | Property::Ordinary, _) => {
                values.any(|value| value.is_finite())
            }
            Condition::Is(Property::Nonzero, _) => values.any(|value| value.nonzero),
            // A range can show any of these, but not whether a value is rounded.
            Condition::Is(property, _) => {
                property.is_of_accuracy()
                    && !matches!(property, Property::Rounded | Property::Unrounded)
            }
        }
    };
    let both = refusals.into_iter().zip(wanted);
    let plausible = both.filter(|(_, wanted)| wanted.iter().all(is_plausible));
    plausible.map(|(refusal, _)| refusal).collect()
}

/// For each class of logged terms, a place in the program where such a term can be substituted.
struct Anchors {
    terms: Builder,
    /// By term.
    classes: Vec<Value>,
    /// By class.
    anchors: Map<Value, Anchor>,
}

#[derive(Clone, Copy)]
enum Anchor {
    /// In place of this value of the program.
    Value(Value),
    /// As this operand of a term that is nearer to the program.
    Operand(Value, usize),
}

impl Anchors {
    /// `roots` are the outputs of the program. Unless `is_deep`, only its own values have anchors.
    fn new(log: &ProofLog, roots: &[Value], is_deep: bool) -> Anchors {
        let terms = &log.terms.draft;
        let mut closure = Closure::new(terms);
        log.lemmas.iter().for_each(|lemma| closure.assume(0, lemma.from, lemma.to));
        let (mut anchors, mut reached, mut seen) = (Map::default(), Vec::new(), Set::default());
        let mut pending = roots.to_vec();
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                anchors.entry(closure.class(value)).or_insert(Anchor::Value(value));
                pending.extend(terms.node(value).args());
                reached.push(value);
            }
        }
        let mut queue: VecDeque<Value> = reached.into_iter().filter(|_| is_deep).collect();
        while let Some(term) = queue.pop_front() {
            for &user in closure.members(term) {
                for (index, &operand) in terms.node(user).args().iter().enumerate() {
                    anchors.entry(closure.class(operand)).or_insert_with(|| {
                        queue.push_back(operand);
                        Anchor::Operand(user, index)
                    });
                }
            }
        }
        let classes = terms.nodes().map(|(term, _)| closure.class(term)).collect();
        Anchors { terms: log.terms.clone(), classes, anchors }
    }

    /// The program with a rewrite made.
    fn rewrite(&mut self, program: &Program, roots: &[Value], rewrite: &Lemma) -> Option<Program> {
        let (mut from, mut to) = (rewrite.from, rewrite.to);
        let replaced = loop {
            match *self.anchors.get(&self.classes[from.index()])? {
                Anchor::Value(value) => break value,
                Anchor::Operand(user, index) => {
                    let (operation, mut slots) = (self.terms.draft.node(user).operation()?, 0..);
                    let with_it = operation
                        .map_args(|arg| if slots.next() == Some(index) { to } else { arg });
                    (from, to) = (user, self.terms.push(with_it));
                }
            }
        };
        let copier = || Copier::new(&self.terms.draft, (0..program.inputs.len()).map(Value::new));
        let (mut builder, mut substituting) = (Builder::like(program), copier());
        substituting.copies.insert(replaced, copier().copy(to, &mut builder));
        for (output, &root) in program.outputs.iter().zip(roots) {
            let value = substituting.copy(root, &mut builder);
            builder.export(Output { value, ..output.clone() });
        }
        Some(builder.finish_mapped().ok()?.0)
    }
}
