//! A record of why classes were joined, from which a proof can be made.
//!
//! egg's own explanations pair operands by position, which sorting them defeats, and they know
//! nothing of the analysis. So each union is written down as a [`Lemma`] between two concrete
//! terms. Together with congruence, the lemmas imply every equality of the e-graph.

use egg::{Id, Language};

use super::analysis::{ClassData, fold};
use super::matcher::Match;
use super::view::ViewNode;
use super::{EGraph, Saturation, Term};
use crate::ir::{Builder, Facts, Op, Operation, Program, Scalar, Size, Value};
use crate::rules::{Instance, Pattern, RuleSet};

/// Two terms that are equal, and why.
#[derive(Clone, Debug)]
pub(crate) struct Lemma {
    pub from: Value,
    pub to: Value,
    /// `None` if the analysis showed that `from` is the constant `to`.
    pub rule: Option<InstanceId>,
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
pub(crate) struct Journal {
    /// Every term that is mentioned. Its inputs are those of the program.
    pub terms: Builder,
    pub lemmas: Vec<Lemma>,
    /// What rules would have said but for their conditions, if that is wanted.
    pub refusals: Option<Vec<Lemma>>,
    /// The term of each e-node, with each operand in the oldest form that it had at the time.
    of_node: Vec<Value>,
}

impl Journal {
    pub(super) fn new(program: &Program) -> Journal {
        let terms = Builder::like(program);
        Journal { terms, lemmas: Vec::new(), refusals: None, of_node: Vec::new() }
    }

    fn premise(&mut self, class: &ClassData) -> (Value, Facts) {
        let constant = class.facts.as_constant().map(|constant| self.terms.constant(constant));
        (constant.unwrap_or(self.of_node[usize::from(class.witness)]), class.facts)
    }

    /// The analysis has found the facts of an e-node, for the first time or again.
    pub(super) fn note_node(egraph: &mut EGraph, node: &Term, id: Id, facts: &Facts) {
        let Some(mut journal) = egraph.analysis.journal.take() else { return };
        let premise = |&child: &Id| journal.premise(&egraph[child].data);
        let premises: Vec<_> = node.children().iter().map(premise).collect();
        let operands: Vec<Value> = premises.iter().map(|&(term, _)| term).collect();
        let term = match *node {
            Term::Const { size, bits, .. } => journal.terms.constant(Scalar::new(size, bits)),
            Term::Input { index, .. } => Value::new(index as usize),
            Term::Barrier(_) => operands[0],
            Term::Op { op, exact, .. } => {
                journal.terms.push(Operation::new(op, &operands).marked(exact, false))
            }
        };
        if usize::from(id) == journal.of_node.len() {
            journal.of_node.push(term);
        }
        journal.decide(term, facts, premises);
        egraph.analysis.journal = Some(journal);
    }

    /// A class learns bits from another of its forms, which may make it a constant.
    pub(super) fn note_bits(&mut self, class: &ClassData, other: &Facts) {
        let term = self.of_node[usize::from(class.witness)];
        if let Some(both) = class.facts.meet(other) {
            self.decide(term, &both, vec![(term, class.facts), (term, *other)]);
        }
    }

    fn decide(&mut self, from: Value, facts: &Facts, premises: Vec<(Value, Facts)>) {
        let constant = facts.as_constant().map(|constant| self.terms.constant(constant));
        if let Some(to) = constant.filter(|&to| to != from) {
            self.lemmas.push(Lemma { from, to, rule: None, premises, unmet: Vec::new() });
        }
    }

    fn rewrite(&mut self, rules: &RuleSet, id: InstanceId, premises: Vec<(Value, Facts)>) -> Lemma {
        let variables: Vec<Value> = premises.iter().map(|&(term, _)| term).collect();
        let from = instantiate(&mut self.terms, &id.of(rules).left, &variables, false);
        let to = instantiate(&mut self.terms, &id.of(rules).right, &variables, true);
        Lemma { from, to, rule: Some(id), premises, unmet: Vec::new() }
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
        let Some(mut journal) = self.egraph.analysis.journal.take() else { return };
        let rules = self.matcher.rules();
        let instances = rules.instances(root.op, root.n).iter();
        let index = instances.take_while(|&other| !std::ptr::eq(other, instance)).count();
        let is_wanted =
            journal.refusals.is_some() && self.has_liberties(instance, found, root.pinned);
        if fires || is_wanted {
            let premise = |&class: &Id| journal.premise(&self.egraph[class].data);
            let premises = found.variables.iter().map(premise).collect();
            let lemma = journal.rewrite(rules, InstanceId(root.op, root.n, index), premises);
            let lemma = Lemma { unmet: self.unmet(instance, found), ..lemma };
            journal.refusals.as_mut().filter(|_| !fires).unwrap_or(&mut journal.lemmas).push(lemma);
        }
        self.egraph.analysis.journal = Some(journal);
    }

    /// From now on, the journal also has the matches that failed their conditions.
    pub fn note_refusals(&mut self) {
        self.egraph
            .analysis
            .journal
            .iter_mut()
            .for_each(|journal| journal.refusals = Some(Vec::new()));
    }

    /// The journal of a graph that [keeps one](Saturation::with_journal).
    pub fn journal(&self) -> Option<&Journal> {
        self.egraph.analysis.journal.as_deref()
    }

    /// The journal, with the lemmas by which extraction fused the products of `extracted`.
    pub fn journal_for(&self, extracted: &Program) -> Option<Journal> {
        let (mut journal, rules) = (self.journal()?.clone(), self.matcher.rules());
        let operands = |class: Id, wanted: Op| {
            let nodes = self.egraph[class].nodes.iter();
            nodes.filter(move |node| node.discriminant() == Some(wanted)).map(Term::children)
        };
        let negated = self.egraph.classes().flat_map(|class| operands(class.id, Op::Fneg));
        for factors in negated.flat_map(|negated| operands(negated[0], Op::Fmul)) {
            let [a, b] = [0, 1].map(|i| journal.premise(&self.egraph[factors[i]].data).0);
            journal.apply(rules, Op::Fneg, &[a, b]);
            journal.apply(rules, Op::Fneg, &[b, a]);
        }
        journal.outputs(extracted);
        let fused = journal.terms.draft.operations().filter(|(_, o)| o.op == Op::Ffma && !o.exact);
        let fused: Vec<Operation> = fused.map(|(_, operation)| *operation).collect();
        fused.iter().for_each(|ffma| journal.apply(rules, Op::Ffma, ffma.args()));
        Some(journal)
    }
}
