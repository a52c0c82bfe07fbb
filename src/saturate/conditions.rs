//! Deciding the conditions of a rule, by abstract interpretation of their operands.

use egg::Id;
use smallvec::SmallVec;

use super::EGraph;
use crate::analysis::rounding::MODERATE;
use crate::analysis::{derive_facts, hazards};
use crate::ir::{Exactness, Facts, Hazards, Kind, MAX_OPERANDS, Scalar, Size, Slot};
use crate::rules::{Condition, Part, Pattern, Property};

type Operands<T> = SmallVec<[T; MAX_OPERANDS]>;

/// What the accuracy conditions of a match must ensure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accuracy {
    Waived,
    /// The error stays within a multiple of the written form's bound.
    Bounded,
    /// Also, no sum that may cancel is taken apart. See [`Hazards::ordered`].
    Ordered,
}

/// What is known of the variables of one match.
pub(super) struct Evidence<'a> {
    pub egraph: &'a EGraph,
    pub variables: &'a [Id],
    /// Whether NaN and infinity are assumed away.
    pub assumes: bool,
    pub accuracy: Accuracy,
}

impl Evidence<'_> {
    pub fn holds(&self, condition: &Condition) -> bool {
        let (property, subject) = match condition {
            Condition::Holds(claim) => {
                return self.facts(claim, claim.root()).as_constant() == Some(true.into());
            }
            Condition::Is(property, subject) => (property, subject),
        };
        let facts = || self.facts(subject, subject.root());
        let is_uniform = || {
            let mut parts = subject.nodes.iter().map(|node| &node.part);
            parts.all(|part| !matches!(*part, Part::Variable(v) if !self.egraph[self.variables[v]].data.uniform))
        };
        let is_rounded = |node: usize| {
            self.accuracy != Accuracy::Ordered
                && self.hazards(subject, node).exactness == Exactness::Rounded
        };
        let is_bounded = || !self.hazards(subject, subject.root()).infinite;
        match property {
            Property::Const => facts().as_constant().is_some(),
            Property::Variable => facts().as_constant().is_none(),
            Property::Uniform => is_uniform(),
            Property::Divergent => !is_uniform(),
            // Nothing is removed from an e-graph, so who else uses a value is for extraction to weigh.
            Property::UsedOnce | Property::Shared => true,
            Property::Number => !self.as_float(facts()).nan,
            Property::Finite => self.as_float(facts()).is_finite(),
            Property::Ordinary => {
                self.as_float(facts()).is_finite()
                    || self.accuracy != Accuracy::Waived && is_bounded()
            }
            Property::Nonzero => hazards::is_nonzero(&facts()),
            Property::Integral => facts().integral,
            _ if self.accuracy == Accuracy::Waived => true,
            Property::Rounded => is_rounded(subject.root()),
            Property::Separable => subject.terms().is_some_and(|[a, b]| {
                is_rounded(a)
                    || is_rounded(b)
                    || !hazards::may_cancel(&self.facts(subject, a), &self.facts(subject, b))
            }),
            Property::InRange => {
                let (span, is_narrow) = self.span(subject, subject.root());
                let size = if is_narrow { Size::B16 } else { subject.size() };
                (!is_narrow && span < Hazards::WHOLE_RANGE)
                    || hazards::fits(subject.nodes[subject.root()].op(), &facts(), size)
            }
            Property::Bounded => is_bounded(),
            Property::Moderate => hazards::largest(&facts()) <= MODERATE,
            Property::Unrounded => match &subject.nodes[subject.root()].part {
                Part::Operation { op, operands, .. } => {
                    let operands = operands.iter().map(|&operand| self.facts(subject, operand));
                    let operands: Operands<Facts> = operands.collect();
                    hazards::is_unrounded(*op, &operands.iter().collect::<Operands<_>>(), &facts())
                }
                _ => true,
            },
        }
    }

    fn hazards(&self, pattern: &Pattern, node: usize) -> Hazards {
        match &pattern.nodes[node].part {
            &Part::Variable(variable) => self.egraph[self.variables[variable]].data.hazards,
            &Part::Constant(bits) => {
                hazards::of_constant(Scalar::new(pattern.nodes[node].size, bits))
            }
            Part::Operation { op, operands, .. } => {
                let facts: Operands<Facts> =
                    operands.iter().map(|&own| self.facts(pattern, own)).collect();
                let hazards = operands.iter().map(|&own| self.hazards(pattern, own));
                let known: Operands<_> = facts.iter().zip(hazards).collect();
                hazards::derive(*op, &known, &self.facts(pattern, node))
            }
        }
    }

    /// The `span` and `narrow` of [`Evidence::hazards`]. They need no facts, and are asked for often.
    fn span(&self, pattern: &Pattern, node: usize) -> (u8, bool) {
        let Part::Operation { op, operands, .. } = &pattern.nodes[node].part else {
            let hazards = self.hazards(pattern, node);
            return (hazards.span, hazards.narrow);
        };
        let spans: Operands<_> = operands.iter().map(|&own| self.span(pattern, own)).collect();
        (hazards::span(*op, |slot| spans[slot].0), spans.iter().any(|operand| operand.1))
    }

    fn facts(&self, pattern: &Pattern, node: usize) -> Facts {
        match &pattern.nodes[node].part {
            &Part::Variable(variable) => self.egraph[self.variables[variable]].data.facts,
            &Part::Constant(bits) => Facts::constant(Scalar::new(pattern.nodes[node].size, bits)),
            Part::Operation { op, operands, .. } => {
                let read = |(&operand, slot): (&usize, &Slot)| match self.facts(pattern, operand) {
                    facts if slot.kind == Kind::Float => self.as_float(facts),
                    facts => facts,
                };
                let facts: Operands<Facts> = operands.iter().zip(op.operands()).map(read).collect();
                let facts: Operands<&Facts> = facts.iter().collect();
                let twins = operands.get(1) == operands.first();
                derive_facts(*op, &facts, twins, self.egraph.analysis.denormals)
            }
        }
    }

    /// With what the mode assumes, unless the value is known to break it.
    fn as_float(&self, facts: Facts) -> Facts {
        let largest = facts.size.float_max();
        let finite = Facts {
            nan: false,
            low: facts.low.max(-largest),
            high: facts.high.min(largest),
            ..facts
        };
        if self.assumes && facts.as_constant().is_none() && finite.low <= finite.high {
            finite
        } else {
            facts
        }
    }
}
