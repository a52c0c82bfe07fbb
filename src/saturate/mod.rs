//! Equality saturation: a [`Program`] goes into an egg e-graph, rules grow it, and its [`Forms`] come out.
//!
//! An inexact equality is still transitive, so one careless union could reach any value. Three
//! things contain it:
//!
//! - Pinned values, which keep their bits, have classes of their own, down to their inputs and
//!   constants. Where pinned and loose arithmetic meet there is a [`Term::Barrier`], through which
//!   facts flow but no rule looks.
//! - The facts of a class are [true of all its forms](crate::analysis::lasting), and an integer
//!   operation never joins a class of floats.
//! - A union of classes whose facts contradict each other is refused. If congruence forces one on
//!   two constants, the graph is [poisoned](Saturation::is_poisoned) and must be dropped.

mod analysis;
mod conditions;
mod forms;
mod gates;
mod language;
mod matcher;
mod meter;
mod plain;
mod proof_log;
mod rewrite;
mod schedule;
#[cfg(test)]
mod tests;
mod view;

use egg::Id;

use crate::ir::{Hazards, Node, Program, Scalar, Value};
use analysis::ValueAnalysis;
pub(crate) use forms::Forms;
pub use gates::FloatMode;
use language::{Term, reads_float};
pub(crate) use matcher::Matcher;
pub(crate) use plain::PlainRules;
pub(crate) use proof_log::{Lemma, ProofLog, instantiate};
pub(crate) use rewrite::{Budget, Progress, Scope};
pub use schedule::Scheduler;
pub(crate) use schedule::{Grower, Halt, NodeLimits};

type EGraph = egg::EGraph<Term, ValueAnalysis>;

/// What one rule has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RuleCount {
    /// Matches whose conditions held.
    pub matches: u64,
    /// Matches that joined two classes.
    pub unions: u64,
    pub new_nodes: u64,
}

/// An e-graph that holds one program.
pub(crate) struct Saturation<'a> {
    program: &'a Program,
    matcher: &'a Matcher,
    mode: FloatMode,
    /// Whether the accuracy conditions of rules count.
    pub keeps_accuracy: bool,
    egraph: EGraph,
    /// The class of each value of the program.
    classes: Vec<Id>,
    /// By index into the rule set.
    counts: Vec<RuleCount>,
    meter: Option<meter::Meter>,
}

impl<'a> Saturation<'a> {
    pub fn new(program: &'a Program, matcher: &'a Matcher, mode: FloatMode) -> Self {
        Self::load(program, matcher, mode, ValueAnalysis::new(program))
    }

    /// A graph that also keeps a [`ProofLog`] of its unions.
    pub fn with_proof_log(program: &'a Program, matcher: &'a Matcher, mode: FloatMode) -> Self {
        let mut analysis = ValueAnalysis::new(program);
        analysis.proof_log = Some(Box::new(ProofLog::new(program)));
        Self::load(program, matcher, mode, analysis)
    }

    fn load(
        program: &'a Program,
        matcher: &'a Matcher,
        mode: FloatMode,
        analysis: ValueAnalysis,
    ) -> Self {
        let mut saturation = Saturation {
            program,
            matcher,
            mode,
            keeps_accuracy: mode != FloatMode::Fast,
            egraph: EGraph::new(analysis),
            classes: Vec::with_capacity(program.len()),
            counts: vec![RuleCount::default(); matcher.rules().rules().len()],
            meter: None,
        };
        let as_bits = program.read_as_bits();
        for (value, node) in program.nodes() {
            let float = !as_bits[value.index()];
            let class = match node {
                Node::Op(operation) => {
                    let operands = operation.args().iter().enumerate().map(|(index, &arg)| {
                        let float = reads_float(operation.op, index, float);
                        saturation.operand(arg, float, operation.pinned)
                    });
                    let term = Term::operation(operation.op, operation.exact, operands);
                    let class = saturation.egraph.add(term);
                    let data = &mut saturation.egraph[class].data;
                    if let Some(recorded) =
                        operation.hazards.filter(|_| data.facts.as_constant().is_none())
                    {
                        data.hazards = Hazards { narrow: data.hazards.narrow, ..recorded };
                    }
                    class
                }
                _ => saturation.operand(value, float, false),
            };
            saturation.classes.push(class);
        }
        saturation.egraph.rebuild();
        saturation
    }

    /// The class through which a pinned or a loose operation reads a value, as a float or not.
    fn operand(&mut self, value: Value, float: bool, pinned: bool) -> Id {
        let term = match *self.program.node(value) {
            Node::Const(bits) => {
                Term::constant(Scalar::new(self.program.size(value), bits), float, pinned)
            }
            Node::Input(index) => Term::Input { index: index as u32, pinned },
            Node::Op(operation) if operation.pinned == pinned => {
                return self.classes[value.index()];
            }
            Node::Op(_) => Term::Barrier(self.classes[value.index()]),
        };
        self.egraph.add(term)
    }

    /// The e-nodes made so far, those that congruence has merged since included.
    pub fn nodes(&self) -> usize {
        self.egraph.nodes().len()
    }

    pub fn counts(&self) -> &[RuleCount] {
        &self.counts
    }

    /// Whether two different constants have become equal, after which nothing in the graph can be trusted.
    pub fn is_poisoned(&self) -> bool {
        self.egraph.analysis.poisoned.get()
    }
}
