//! Saturation as egg's tutorial does it, which is what the benchmarks measure the search against:
//! one `Runner` with its own matcher, scheduler and limits.

use egg::{Applier, ENodeOrVar, Id, PatternAst, Runner, Subst, Symbol, Var};

use super::conditions::{Accuracy, Evidence};
use super::{EGraph, Saturation, Term, ValueAnalysis};
use crate::ir::{Op, Scalar, Size};
use crate::rules::{Instance, Part, Pattern, PatternNode, RuleSet};

/// The instances of a rule set at 1 and 32 bits, as egg's rewrites. They know no marks.
pub(crate) struct PlainRules(Vec<egg::Rewrite<Term, ValueAnalysis>>);

impl PlainRules {
    pub fn new(rules: &RuleSet) -> PlainRules {
        const SIZES: [Size; 2] = [Size::B1, Size::B32];
        let roots = Op::ALL.iter().flat_map(|&op| SIZES.map(|n| (op, n)));
        let instances = roots.flat_map(|(op, n)| rules.instances(op, n));
        let mut rewrites = Vec::new();
        for instance in instances.filter(|i| i.left.nodes.iter().all(|n| SIZES.contains(&n.size))) {
            for left in instance.orderings() {
                let name = format!("{}-{}", rules.rules()[instance.rule].name(), rewrites.len());
                let gated = Gated {
                    instance: instance.clone(),
                    right: ast(&instance.right, instance.yields_float()),
                };
                let rewrite = egg::Rewrite::new(
                    name,
                    egg::Pattern::new(ast(left, instance.yields_float())),
                    gated,
                );
                rewrites.push(rewrite.expect("the left side binds every variable"));
            }
        }
        PlainRules(rewrites)
    }
}

fn variable(index: usize) -> Var {
    Var::from_u32(index as u32)
}

fn ast(pattern: &Pattern, yields_float: bool) -> PatternAst<Term> {
    let node = |(node, float): (&PatternNode, bool)| match &node.part {
        &Part::Variable(index) => ENodeOrVar::Var(variable(index)),
        &Part::Constant(bits) => {
            ENodeOrVar::ENode(Term::constant(Scalar::new(node.size, bits), float, false))
        }
        Part::Operation { op, operands, .. } => {
            ENodeOrVar::ENode(Term::operation(*op, false, operands.iter().map(|&i| i.into())))
        }
    };
    pattern.nodes.iter().zip(pattern.floats(yields_float)).map(node).collect()
}

/// A right side behind its sizes and conditions.
struct Gated {
    instance: Instance,
    right: PatternAst<Term>,
}

impl Applier<Term, ValueAnalysis> for Gated {
    fn apply_one(
        &self,
        egraph: &mut EGraph,
        root: Id,
        subst: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        let Instance { variables: sizes, conditions, .. } = &self.instance;
        let variables: Vec<Id> = (0..sizes.len()).map(|index| subst[variable(index)]).collect();
        let evidence =
            Evidence { egraph, variables: &variables, assumes: false, accuracy: Accuracy::Waived };
        let fits =
            variables.iter().zip(sizes).all(|(&id, &size)| egraph[id].data.facts.size == size);
        if !fits || !conditions.iter().all(|condition| evidence.holds(condition)) {
            return Vec::new();
        }
        let right = egraph.add_instantiation(&self.right, subst);
        let agree = egraph[root].data.facts.meet(&egraph[right].data.facts).is_some();
        if agree && egraph.union(root, right) { vec![root] } else { Vec::new() }
    }
}

impl Saturation<'_> {
    /// Runs until egg's default limits on iterations, nodes and time. The program must have no marks.
    pub fn run_plainly(self, rules: &PlainRules) -> Self {
        let runner: Runner<Term, ValueAnalysis> = Runner::new(ValueAnalysis::new(self.program));
        let runner = runner.with_egraph(self.egraph).run(&rules.0);
        Saturation { egraph: runner.egraph, ..self }
    }
}
