//! The proof log: a record of why classes were merged, from which a proof can be built.
//!
//! egg's own explanations pair operands by position, which fails once operands are sorted. They
//! also omit what the analysis proves. So each union is logged as a [`Lemma`] between two concrete
//! terms. Together with congruence, the lemmas imply every equality of the e-graph.

use egg::{Id, Language};

use super::analysis::ClassData;
use super::matcher::Match;
use super::view::ViewNode;
use super::{EGraph, Saturation, Term};
use crate::analysis::fold;
use crate::ir::{Builder, Facts, Op, Operation, Program, Scalar, Size, Value};
use crate::rules::{Instance, Move, Pattern, RuleSet};

/// Two terms that are equal, and why.
#[derive(Clone, Debug)]
pub(crate) struct Lemma {
    pub from: Value,
    pub to: Value,
    /// `None` if a move made it, or the analysis showed that `from` is the constant `to`.
    pub rule: Option<InstanceId>,
    pub by_move: Option<Move>,
    /// What was known of the rule's variables, or else of the operands of `from`.
    pub premises: Vec<(Value, Facts)>,
    /// The conditions of the rule that the facts do not show.
    pub unmet: Vec<usize>,
}

impl Lemma {
    /// The terms that the rule's variables stand for.
    pub fn variables(&self) -> Vec<Value> {
        self.premises.iter().map(|&(term, _)| term).collect()
    }
}

/// An instance of a rule, by its place in a [`RuleSet`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct InstanceId(Op, Size, usize);

impl InstanceId {
    pub fn of(self, rules: &RuleSet) -> &Instance {
        &rules.instances(self.0, self.1)[self.2]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ProofLog {
    /// Every term that is mentioned. Its inputs are those of the program.
    pub terms: Builder,
    pub lemmas: Vec<Lemma>,
    /// The lemmas of the matches that failed their conditions, if those are logged.
    pub refusals: Option<Vec<Lemma>>,
    /// The term of each e-node, with each operand in the oldest form that it had at the time.
    of_node: Vec<Value>,
}

impl ProofLog {
    pub(super) fn new(program: &Program) -> ProofLog {
        let terms = Builder::like(program);
        ProofLog { terms, lemmas: Vec::new(), refusals: None, of_node: Vec::new() }
    }

    fn premise(&mut self, class: &ClassData) -> (Value, Facts) {
        let constant = class.facts.as_constant().map(|constant| self.terms.constant(constant));
        (constant.unwrap_or(self.of_node[usize::from(class.witness)]), class.facts)
    }

    /// Called whenever the analysis computes the facts of an e-node.
    pub(super) fn note_node(egraph: &mut EGraph, node: &Term, id: Id, facts: &Facts) {
        let Some(mut log) = egraph.analysis.proof_log.take() else { return };
        let premise = |&child: &Id| log.premise(&egraph[child].data);
        let premises: Vec<_> = node.children().iter().map(premise).collect();
        let operands: Vec<Value> = premises.iter().map(|&(term, _)| term).collect();
        let term = match *node {
            Term::Const { size, bits, .. } => log.terms.constant(Scalar::new(size, bits)),
            Term::Input { index, .. } => Value::new(index as usize),
            Term::Barrier(_) => operands[0],
            Term::Op { op, exact, .. } => {
                log.terms.push(Operation::new(op, &operands).marked(exact, false))
            }
        };
        if usize::from(id) == log.of_node.len() {
            log.of_node.push(term);
        }
        log.decide(term, facts, premises);
        egraph.analysis.proof_log = Some(log);
    }

    /// Called when a merge adds known bits to a class, which may make it a constant.
    pub(super) fn note_bits(&mut self, class: &ClassData, other: &Facts) {
        let term = self.of_node[usize::from(class.witness)];
        if let Some(both) = class.facts.meet(other) {
            self.decide(term, &both, vec![(term, class.facts), (term, *other)]);
        }
    }

    fn decide(&mut self, from: Value, facts: &Facts, premises: Vec<(Value, Facts)>) {
        let constant = facts.as_constant().map(|constant| self.terms.constant(constant));
        if let Some(to) = constant.filter(|&to| to != from) {
            self.lemmas.push(Lemma {
                from,
                to,
                rule: None,
                by_move: None,
                premises,
                unmet: Vec::new(),
            });
        }
    }

    fn rewrite(&mut self, rules: &RuleSet, id: InstanceId, premises: Vec<(Value, Facts)>) -> Lemma {
        let variables: Vec<Value> = premises.iter().map(|&(term, _)| term).collect();
        let from = instantiate(&mut self.terms, &id.of(rules).left, &variables, false);
        let to = instantiate(&mut self.terms, &id.of(rules).right, &variables, true);
        Lemma { from, to, rule: Some(id), by_move: None, premises, unmet: Vec::new() }
    }

    /// Applies the rule that fusion uses at a root of this opcode.
    fn apply(&mut self, rules: &RuleSet, root: Op, variables: &[Value]) {
        let n = self.terms.draft.size(variables[0]);
        if let Some(index) = rules.fusion_instance(root, n) {
            let premises = variables.iter().map(|&term| (term, Facts::any(n))).collect();
            let lemma = self.rewrite(rules, InstanceId(root, n, index), premises);
            self.lemmas.push(lemma);
        }
    }

    /// Adds a program over the same inputs, and returns the terms of its outputs.
    pub fn outputs(&mut self, program: &Program) -> Vec<Value> {
        self.terms.include(program)
    }
}

/// The term of a pattern with these terms for its variables, with its constants folded or not.
pub(crate) fn instantiate(
    terms: &mut Builder,
    pattern: &Pattern,
    variables: &[Value],
    folds: bool,
) -> Value {
    pattern.instantiate(terms, variables, |terms, operation| {
        let (draft, args) = (&terms.draft, operation.args().iter());
        let bits: Option<Vec<u64>> = args.map(|&arg| Some(draft.constant(arg)?.bits())).collect();
        let n = draft.shared_size(&operation);
        match bits.filter(|_| folds).and_then(|bits| fold(operation.op, n, &bits, draft.denormals))
        {
            Some(constant) => terms.constant(constant),
            None => terms.push(operation),
        }
    })
}

impl Saturation<'_> {
    /// Notes a match at `root` that is about to join two classes, or that was refused.
    pub(super) fn note_match(
        &mut self,
        instance: &Instance,
        found: &Match,
        root: &ViewNode,
        fires: bool,
    ) {
        let Some(mut log) = self.egraph.analysis.proof_log.take() else { return };
        let rules = self.matcher.rules();
        let instances = rules.instances(root.op, root.n).iter();
        let index = instances.take_while(|&other| !std::ptr::eq(other, instance)).count();
        let is_wanted = log.refusals.is_some() && self.has_liberties(instance, found, root.pinned);
        if fires || is_wanted {
            let premise = |&class: &Id| log.premise(&self.egraph[class].data);
            let premises = found.variables.iter().map(premise).collect();
            let lemma = log.rewrite(rules, InstanceId(root.op, root.n, index), premises);
            let lemma = Lemma { unmet: self.unmet(instance, found, root), ..lemma };
            log.refusals.as_mut().filter(|_| !fires).unwrap_or(&mut log.lemmas).push(lemma);
        }
        self.egraph.analysis.proof_log = Some(log);
    }

    /// From now on, the proof log also has the matches that failed their conditions.
    pub fn note_refusals(&mut self) {
        if let Some(log) = &mut self.egraph.analysis.proof_log {
            log.refusals = Some(Vec::new());
        }
    }

    /// The proof log of a graph that [keeps one](Saturation::with_proof_log).
    pub fn proof_log(&self) -> Option<&ProofLog> {
        self.egraph.analysis.proof_log.as_deref()
    }

    /// The proof log, with the lemmas by which extraction fused the products of `extracted`.
    pub fn proof_log_for(&self, extracted: &Program) -> Option<ProofLog> {
        let (mut log, rules) = (self.proof_log()?.clone(), self.matcher.rules());
        let operands = |class: Id, wanted: Op| {
            let nodes = self.egraph[class].nodes.iter();
            nodes.filter(move |node| node.discriminant() == Some(wanted)).map(Term::children)
        };
        let negated = self.egraph.classes().flat_map(|class| operands(class.id, Op::Fneg));
        for factors in negated.flat_map(|negated| operands(negated[0], Op::Fmul)) {
            let [a, b] = [0, 1].map(|i| log.premise(&self.egraph[factors[i]].data).0);
            log.apply(rules, Op::Fneg, &[a, b]);
            log.apply(rules, Op::Fneg, &[b, a]);
        }
        log.outputs(extracted);
        let fused = log.terms.draft.operations().filter(|(_, o)| o.op == Op::Ffma && !o.exact);
        let fused: Vec<Operation> = fused.map(|(_, operation)| *operation).collect();
        fused.iter().for_each(|ffma| log.apply(rules, Op::Ffma, ffma.args()));
        Some(log)
    }
}
