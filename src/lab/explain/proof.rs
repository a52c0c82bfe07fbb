//! Proofs as they are shown: steps between expressions of the text format.

use std::fmt;

use serde::Serialize;

use super::closure::Use;
use crate::analysis::rounding::MODERATE;
use crate::formats::text::{operand_kind, spell, stated_facts};
use crate::hash::Map;
use crate::ir::{Builder, Facts, Kind, Output, Program, Type, Value};
use crate::rules::{Condition, Instance, Liberties, Part, Property, RuleSet};
use crate::saturate::{Lemma, instantiate};

/// An expression that is bound to a rule's variable gets a name if it has more operations than this.
const MOST_SPELT_OUT: usize = 4;

/// Steps that turn one program into another, each of which rewrites a subexpression.
///
/// The order of the operands of a commutative operation is free, and a step that is needed in
/// several places is listed once.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// The steps, in the order of rewriting.
    pub steps: Vec<ProofStep>,
    /// The liberties that any step takes.
    pub liberties: Liberties,
    /// The steps' expressions as a graph over the inputs of the explained program. Step `i`
    /// rewrites output `2 * i` to output `2 * i + 1`.
    #[serde(skip)]
    pub expressions: Program,
}

// The only floats in a program are the bounds of its inputs, which are never NaN.
impl Eq for Proof {}

/// One rewrite, between expressions of the text format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProofStep {
    /// The names that this step is the first to use, each with its expression.
    pub lets: Vec<(String, String)>,
    /// The name of the rule or the move. `None` if constant folding or `facts` show that one side is a constant.
    pub rule: Option<String>,
    /// Whether `from` is the right side of the rule, and `to` the left.
    pub backwards: bool,
    /// What is rewritten.
    pub from: String,
    /// What it becomes, with constants folded.
    pub to: String,
    /// How the two may differ.
    pub liberties: Liberties,
    /// The conditions of the rule that `facts` show.
    pub conditions: Vec<String>,
    /// Its other conditions. `--float fast` assumed them, or else the rule was not applied.
    pub assumptions: Vec<String>,
    /// For each of `assumptions` that concerns accuracy, the fact that would show it, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<String>,
    /// Expressions, and what is known of each, as an input would declare it.
    pub facts: Vec<(String, String)>,
}

/// Turns lemmas into steps in the text format.
pub(super) struct ProofPrinter<'a> {
    rules: &'a RuleSet,
    terms: Builder,
    /// For each term, its number of operations as a tree, up to `MOST_SPELT_OUT + 1`.
    weights: Vec<usize>,
    kinds: Vec<Kind>,
    prefix: String,
    names: Map<Value, String>,
}

impl<'a> ProofPrinter<'a> {
    pub fn new(terms: Builder, rules: &'a RuleSet) -> Self {
        let mut weights = vec![0; terms.draft.len()];
        for (term, operation) in terms.draft.operations() {
            let below: usize = operation.args().iter().map(|arg| weights[arg.index()]).sum();
            weights[term.index()] = 1 + below.min(MOST_SPELT_OUT);
        }
        // A printed program's `v1` is another value, so these names start differently.
        let (prefix, kinds) = (terms.draft.unused_prefix("t"), terms.draft.produced_kinds());
        ProofPrinter { rules, terms, weights, kinds, prefix, names: Map::default() }
    }

    pub fn proof(mut self, lemmas: &[Lemma], uses: &[Use]) -> Proof {
        let step = |used: &Use| self.step(&lemmas[used.lemma], used.backwards);
        let steps: Vec<ProofStep> = uses.iter().map(step).collect();
        let any = |taken: fn(Liberties) -> bool| steps.iter().any(|step| taken(step.liberties));
        let liberties = Liberties {
            rounding: any(|liberties| liberties.rounding),
            signed_zero: any(|liberties| liberties.signed_zero),
            denormals: any(|liberties| liberties.denormals),
        };
        self.terms.draft.inputs.iter_mut().for_each(|input| input.depends.clear());
        for (number, &Use { lemma, backwards }) in (1..).zip(uses) {
            let Lemma { from, to, .. } = lemmas[lemma];
            let (from, to) = if backwards { (to, from) } else { (from, to) };
            let kind = self.kinds[from.index()].max(self.kinds[to.index()]);
            self.terms.export(Output { kind, ..Output::new(format!("from{number}"), from) });
            self.terms.export(Output { kind, ..Output::new(format!("to{number}"), to) });
        }
        let (expressions, _) = self.terms.finish_mapped().expect("no input depends on an output");
        Proof { steps, liberties, expressions }
    }

    pub fn step(&mut self, lemma: &Lemma, backwards: bool) -> ProofStep {
        let mut step = ProofStep { backwards, ..ProofStep::default() };
        lemma.premises.iter().for_each(|&(term, _)| self.introduce(term, &mut step.lets));
        let kind = self.kinds[lemma.from.index()].max(self.kinds[lemma.to.index()]);
        let [left, right] = [lemma.from, lemma.to].map(|side| self.open(side, lemma, kind));
        (step.from, step.to) = if backwards { (right, left) } else { (left, right) };
        match (lemma.rule.map(|id| id.of(self.rules)), lemma.by_move) {
            (Some(instance), _) => self.cite_rule(instance, lemma, &mut step),
            (_, Some(own)) => {
                (step.rule, step.liberties) =
                    (Some(own.name().to_owned()), own.liberties(kind == Kind::Float));
            }
            _ => self.cite_facts(lemma, &mut step),
        }
        step
    }

    fn cite_rule(&mut self, instance: &Instance, lemma: &Lemma, step: &mut ProofStep) {
        step.rule = Some(self.rules.rules()[instance.rule].name().to_owned());
        step.liberties = instance.liberties;
        let variables = lemma.variables();
        let floats = instance.float_variables();
        for (index, condition) in instance.conditions.iter().enumerate() {
            let folds = condition.is_of_accuracy();
            let subject = instantiate(&mut self.terms, condition.subject(), &variables, folds);
            let words = match condition {
                Condition::Holds(_) => self.open(subject, lemma, Kind::Bool),
                Condition::Is(property, _) if Property::is_of_floats(*property) => {
                    format!("({property} {})", self.open(subject, lemma, Kind::Float))
                }
                &Condition::Is(property, _)
                    if property.is_of_accuracy() && lemma.unmet.contains(&index) =>
                {
                    step.remedies.push(self.remedy(property, subject, lemma));
                    format!("({property} {})", self.open(subject, lemma, Kind::Float))
                }
                // The others are no part of the proof.
                Condition::Is(..) => continue,
            };
            if lemma.unmet.contains(&index) {
                step.assumptions.push(words);
                continue;
            }
            step.conditions.push(words);
            for node in &condition.subject().nodes {
                if let Part::Variable(variable) = node.part {
                    let kind = if floats[variable] { Kind::Float } else { Kind::Uint };
                    self.cite(lemma.premises[variable], kind, step);
                }
            }
        }
    }

    /// What a user could declare so that `subject` has an accuracy property.
    fn remedy(&self, property: Property, subject: Value, lemma: &Lemma) -> String {
        let spell = |term: Value| self.open(term, lemma, Kind::Float);
        match (property, self.terms.draft.node(subject).args()) {
            (Property::Separable, &[a, b]) => {
                format!("ranges in which {} and {} cannot cancel", spell(a), spell(b))
            }
            (Property::InRange, _) => {
                format!("ranges in which {} cannot overflow or underflow", spell(subject))
            }
            (Property::Moderate, _) => {
                format!("ranges that keep {} within ±{MODERATE}", spell(subject))
            }
            _ => format!("ranges that keep {} finite", spell(subject)),
        }
    }

    fn cite_facts(&self, lemma: &Lemma, step: &mut ProofStep) {
        let operation = self.terms.draft.node(lemma.from).operation();
        for (index, &premise) in lemma.premises.iter().enumerate() {
            // Operands may have been sorted since the lemma, but those that commute have one kind.
            let operation = operation.filter(|_| premise.0 != lemma.from);
            let own = self.kinds[premise.0.index()];
            self.cite(premise, operation.map_or(Kind::Uint, |o| operand_kind(o, index, own)), step);
        }
    }

    fn cite(&self, (term, facts): (Value, Facts), kind: Kind, step: &mut ProofStep) {
        let is_signed = facts.smin < 0 && facts.umax == facts.size.mask();
        let kind = match kind {
            Kind::Float => Kind::Float,
            _ => Type::new(if is_signed { Kind::Int } else { Kind::Uint }, facts.size).kind,
        };
        let known = (self.spell(term, kind), stated_facts(&facts, kind));
        let is_informative = self.terms.draft.constant(term).is_none() && !known.1.is_empty();
        if is_informative && !step.facts.contains(&known) {
            step.facts.push(known);
        }
    }

    /// Names `term` if it is large, after the large terms below it.
    fn introduce(&mut self, term: Value, lets: &mut Vec<(String, String)>) {
        let mut pending = vec![term];
        while let Some(&next) = pending.last() {
            let is_due = |term: &Value| {
                self.weights[term.index()] > MOST_SPELT_OUT && !self.names.contains_key(term)
            };
            if !is_due(&next) {
                pending.pop();
            } else if let Some(&arg) = self.terms.draft.node(next).args().iter().find(|a| is_due(a))
            {
                pending.push(arg);
            } else {
                let name = format!("{}{}", self.prefix, self.names.len() + 1);
                lets.push((name.clone(), self.spell(next, self.kinds[next.index()])));
                self.names.insert(next, name);
            }
        }
    }

    fn spell(&self, term: Value, kind: Kind) -> String {
        spell(&self.terms.draft, term, kind, &mut |term| self.names.get(&term).cloned())
    }

    /// Prints a term, using names only for what the rule's variables matched, so its pattern shows.
    fn open(&self, term: Value, lemma: &Lemma, kind: Kind) -> String {
        let terms: &Program = &self.terms.draft;
        let is_bound = |term: Value| lemma.premises.iter().any(|premise| premise.0 == term);
        spell(terms, term, kind, &mut |term| {
            self.names.get(&term).filter(|_| is_bound(term)).cloned()
        })
    }
}

impl Proof {
    /// What may differ between the two ends, as the end of a sentence.
    pub(super) fn caveats(&self) -> String {
        let mut caveats = self.liberties.names();
        if self.steps.iter().any(|step| !step.assumptions.is_empty()) {
            caveats.push("NaN and infinity");
        }
        match caveats.as_slice() {
            [] => "bit for bit".to_owned(),
            ["denormals"] => "bit for bit, while denormals are kept".to_owned(),
            _ => format!("but for {}", caveats.join(", ")),
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(f, "{number:>3}. {}", step.title())?;
            step.write_body(f, "assuming")?;
        }
        Ok(())
    }
}

impl ProofStep {
    fn title(&self) -> String {
        let analysis = if self.facts.is_empty() { "by arithmetic" } else { "by the facts" };
        let mut title = self.rule.as_deref().unwrap_or(analysis).to_owned();
        if self.backwards {
            title += ", backwards";
        }
        match self.liberties.names().as_slice() {
            [] => title,
            names => format!("{title} (takes {})", names.join(", ")),
        }
    }

    /// `unmet` is the phrase that introduces the assumptions.
    pub(super) fn write_body(&self, f: &mut fmt::Formatter<'_>, unmet: &str) -> fmt::Result {
        for (name, value) in &self.lets {
            writeln!(f, "     (let {name} {value})")?;
        }
        writeln!(f, "     {} => {}", self.from, self.to)?;
        for (word, conditions) in [("since", &self.conditions), (unmet, &self.assumptions)] {
            if !conditions.is_empty() {
                writeln!(f, "     {word} {}", conditions.join(" "))?;
            }
        }
        for remedy in &self.remedies {
            writeln!(f, "     accuracy closed this gate; to open it, declare {remedy}")?;
        }
        self.facts.iter().try_for_each(|(term, known)| writeln!(f, "     where {term}: {known}"))
    }
}
