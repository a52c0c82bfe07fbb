//! Gathering the lemmas of many e-graphs into one proof.

use super::closure::{Closure, Use};
use crate::extract::Extracted;
use crate::hash::{Map, Set};
use crate::ir::{Builder, Facts, Node, Patch, Program, Scalar, Value};
use crate::optimize::Moved;
use crate::rules::RuleSet;
use crate::saturate::{Lemma, ProofLog};

/// Pairs of terms to be shown equal.
pub(super) type Goals = Vec<(Value, Value)>;

/// The lemmas that show as many of the goals as can be shown, and the goals that are left.
pub(in crate::lab) fn prove(
    terms: &Program,
    lemmas: &[Lemma],
    rules: &RuleSet,
    goals: &Goals,
) -> (Vec<Use>, Goals) {
    let mut closure = Closure::new(terms);
    // Exact lemmas go first, so that a value that keeps its bits gets a proof without liberties.
    let is_loose = |lemma: &Lemma| {
        lemma.by_move.is_some()
            || lemma
                .rule
                .is_some_and(|id| !id.of(rules).liberties.is_exact() || !lemma.unmet.is_empty())
    };
    for loose in [false, true] {
        for (index, lemma) in lemmas.iter().enumerate() {
            if is_loose(lemma) == loose {
                closure.assume(index, lemma.from, lemma.to);
            }
        }
    }
    let (shown, open): (Goals, Goals) = goals.iter().partition(|&&(a, b)| closure.are_equal(a, b));
    (closure.explain(&shown), open)
}

/// The lemmas that some round needed, as terms over the inputs of one region.
pub(super) struct Derivation {
    pub terms: Builder,
    pub lemmas: Vec<Lemma>,
}

impl Derivation {
    pub fn new(region: &Program) -> Derivation {
        Derivation { terms: Builder::like(region), lemmas: Vec::new() }
    }

    /// The terms of some values of a program, given those of its inputs.
    fn terms_of(&mut self, program: &Program, inputs: Vec<Value>, values: &[Value]) -> Vec<Value> {
        let mut copier = Copier::new(program, inputs.into_iter());
        values.iter().map(|&value| copier.copy(value, &mut self.terms)).collect()
    }

    /// The terms of the outputs of the region, each with that of `other`.
    pub fn goals(&mut self, region: &Program, other: &Program) -> Goals {
        let [ours, theirs] = [region, other].map(|program| {
            let outputs: Vec<Value> = program.outputs.iter().map(|output| output.value).collect();
            self.terms_of(program, (0..program.inputs.len()).map(Value::new).collect(), &outputs)
        });
        ours.into_iter().zip(theirs).collect()
    }

    /// The terms of the inputs of the last of `parts`, or of the region if there are none.
    fn inputs_of(&mut self, region: &Program, parts: &[&Patch]) -> Vec<Value> {
        let (mut whole, mut inputs) = (region, (0..region.inputs.len()).map(Value::new).collect());
        for part in parts {
            (whole, inputs) = (&part.program, self.terms_of(whole, inputs, &part.inputs));
        }
        inputs
    }

    /// Adds a lemma for each value that a move changed. Both sides are over the values that remain.
    pub fn learn_move(
        &mut self,
        before: &Program,
        moved: &Moved,
        (region, parts): (&Program, &[&Patch]),
    ) {
        let (inputs, Extracted { program, counterparts }) =
            (self.inputs_of(region, parts), &moved.form);
        let mut new = Copier::new(program, inputs.iter().copied());
        for &value in &moved.changed {
            let mut old = Copier::new(before, inputs.iter().copied());
            let (mut pending, mut seen) = (before.node(value).args().to_vec(), Set::default());
            let mut premises = Vec::new();
            while let Some(next) = pending.pop() {
                match counterparts[next.index()] {
                    _ if !seen.insert(next) => {}
                    Some(kept) => {
                        let term = new.copy(kept, &mut self.terms);
                        old.copies.insert(next, term);
                        premises.push((term, Facts::any(before.size(next))));
                    }
                    None => pending.extend(before.node(next).args()),
                }
            }
            let Some(to) = counterparts[value.index()] else { continue };
            let (from, to) = (old.copy(value, &mut self.terms), new.copy(to, &mut self.terms));
            self.lemmas.push(Lemma {
                from,
                to,
                rule: None,
                by_move: Some(moved.kind),
                premises,
                unmet: Vec::new(),
            });
        }
    }

    /// Keeps the lemmas that lead from `before` to `after`. Those are forms of the last of `parts`,
    /// which lead down from the region, or of the region itself if there are none.
    pub fn learn(
        &mut self,
        mut log: ProofLog,
        rules: &RuleSet,
        (before, after): (&Program, &Extracted),
        (region, parts): (&Program, &[&Patch]),
    ) {
        // Any value may be put back as it was, so each needs its proof, and not only the outputs.
        let copier = |program| Copier::new(program, (0..before.inputs.len()).map(Value::new));
        let (mut old, mut new) = (copier(before), copier(&after.program));
        let pairs = before
            .nodes()
            .filter_map(|(value, _)| Some((value, after.counterparts[value.index()]?)));
        let outputs =
            before.outputs.iter().zip(&after.program.outputs).map(|(a, b)| (a.value, b.value));
        let goal = |(was, is)| (old.copy(was, &mut log.terms), new.copy(is, &mut log.terms));
        let goals = outputs.chain(pairs).map(goal).collect();
        let (uses, _) = prove(&log.terms.draft, &log.lemmas, rules, &goals);
        let inputs = self.inputs_of(region, parts);
        let mut copier = Copier::new(&log.terms.draft, inputs.into_iter());
        let mut copy = |term: &mut Value| *term = copier.copy(*term, &mut self.terms);
        for used in uses {
            let mut lemma = log.lemmas[used.lemma].clone();
            [&mut lemma.from, &mut lemma.to].into_iter().for_each(&mut copy);
            lemma.premises.iter_mut().for_each(|(term, _)| copy(term));
            self.lemmas.push(lemma);
        }
    }
}

/// Copies terms into another builder, each once.
pub(super) struct Copier<'s> {
    source: &'s Program,
    inputs: Vec<Value>,
    /// What has been copied. To substitute a term, insert its entry before copying.
    pub copies: Map<Value, Value>,
}

impl<'s> Copier<'s> {
    pub fn new(source: &'s Program, inputs: impl Iterator<Item = Value>) -> Self {
        Copier { source, inputs: inputs.collect(), copies: Map::default() }
    }

    pub fn copy(&mut self, term: Value, into: &mut Builder) -> Value {
        let mut pending = vec![term];
        while let Some(&next) = pending.last() {
            let node = self.source.node(next);
            if self.copies.contains_key(&next) {
                pending.pop();
            } else if let Some(&arg) = node.args().iter().find(|a| !self.copies.contains_key(a)) {
                pending.push(arg);
            } else {
                let copy = match *node {
                    Node::Input(index) => self.inputs[index],
                    Node::Const(bits) => into.constant(Scalar::new(self.source.size(next), bits)),
                    Node::Op(operation) => {
                        // Precision plays no part in a proof.
                        into.push(operation.with_mediump(false).map_args(|a| self.copies[&a]))
                    }
                };
                self.copies.insert(next, copy);
            }
        }
        self.copies[&term]
    }
}
