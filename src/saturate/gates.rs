//! Whether a rule may fire: its liberties against the float mode and the marks, its conditions
//! against the facts.

use egg::Id;
use smallvec::SmallVec;

use super::matcher::{Marks, Match};
use super::{EGraph, Saturation};
use crate::analysis::derive_facts;
use crate::ir::{Denormals, Facts, Kind, MAX_OPERANDS, Scalar};
use crate::rules::{Condition, Instance, Liberties, Part, Pattern, Property};

/// What the optimizer may change about float arithmetic. A shader's own marks only ever tighten it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatMode {
    /// Nothing: the same bits for every input that the facts allow, all NaNs counting as one.
    Exact,
    /// Rounding and the sign of zero, where the result is not sensitive to them. A NaN or an
    /// infinity is dropped only where the analysis proves that there is none.
    #[default]
    Relaxed,
    /// As `Relaxed`, but NaN and infinity are assumed away, as Vulkan allows by default.
    Fast,
}

crate::names::named!(FloatMode, "float mode", { "exact" => Exact, "relaxed" => Relaxed, "fast" => Fast });

impl Saturation<'_> {
    /// Whether these liberties may be taken with operations that are `strict`: pinned or exact.
    pub(super) fn permits(&self, liberties: Liberties, strict: bool) -> bool {
        let strict = strict || self.mode == FloatMode::Exact;
        match self.program.denormals {
            Denormals::Keep => !strict || liberties.is_exact(),
            Denormals::Either => !strict || (liberties.is_exact() && !liberties.denormals),
            Denormals::Flush => {
                !liberties.rounding && !liberties.denormals && (!strict || !liberties.signed_zero)
            }
        }
    }

    pub(super) fn may_fire(&self, instance: &Instance, found: &Match, pinned: bool) -> bool {
        let assumes = self.mode == FloatMode::Fast && !pinned && found.marks == Marks::None;
        let judge = Judge { egraph: &self.egraph, variables: &found.variables, assumes };
        self.has_liberties(instance, found, pinned)
            && instance.conditions.iter().all(|condition| judge.holds(condition))
    }

    pub(super) fn has_liberties(&self, instance: &Instance, found: &Match, pinned: bool) -> bool {
        self.permits(instance.liberties, pinned || found.marks == Marks::Arithmetic)
    }

    /// The indices of the conditions that the facts do not show, if nothing is assumed.
    pub(super) fn unmet(&self, instance: &Instance, found: &Match) -> Vec<usize> {
        let judge = Judge { egraph: &self.egraph, variables: &found.variables, assumes: false };
        (0..instance.conditions.len()).filter(|&i| !judge.holds(&instance.conditions[i])).collect()
    }
}

/// Decides conditions by abstract interpretation.
pub(super) struct Judge<'a> {
    pub egraph: &'a EGraph,
    pub variables: &'a [Id],
    /// Whether NaN and infinity are assumed away.
    pub assumes: bool,
}

impl Judge<'_> {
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
        match property {
            Property::Const => facts().as_constant().is_some(),
            Property::Variable => facts().as_constant().is_none(),
            Property::Uniform => is_uniform(),
            Property::Divergent => !is_uniform(),
            // Nothing is removed from an e-graph, so who else uses a value is for extraction to weigh.
            Property::UsedOnce | Property::Shared => true,
            Property::Number => !self.as_float(facts()).nan,
            Property::Finite => self.as_float(facts()).is_finite(),
            Property::Nonzero => Some(facts())
                .is_some_and(|facts| facts.nonzero || facts.low > 0.0 || facts.high < 0.0),
            Property::Integral => facts().integral,
        }
    }

    fn facts(&self, pattern: &Pattern, node: usize) -> Facts {
        match &pattern.nodes[node].part {
            &Part::Variable(variable) => self.egraph[self.variables[variable]].data.facts,
            &Part::Constant(bits) => Facts::constant(Scalar::new(pattern.nodes[node].size, bits)),
            Part::Operation { op, operands, .. } => {
                let read = |(&operand, slot): (&usize, &crate::ir::Slot)| match self
                    .facts(pattern, operand)
                {
                    facts if slot.kind == Kind::Float => self.as_float(facts),
                    facts => facts,
                };
                let facts: SmallVec<[Facts; MAX_OPERANDS]> =
                    operands.iter().zip(op.operands()).map(read).collect();
                let facts: SmallVec<[&Facts; MAX_OPERANDS]> = facts.iter().collect();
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
