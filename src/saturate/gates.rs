//! Whether a rule may fire: its liberties against the float mode and the marks, its conditions
//! against the facts.

use super::Saturation;
use super::conditions::{Accuracy, Evidence};
use super::matcher::{Marks, Match};
use super::view::ViewNode;
use crate::ir::{Denormals, Dialect};
use crate::rules::{Instance, Liberties};

/// What the optimizer may change about float arithmetic. A shader's own marks only ever tighten it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatMode {
    /// Nothing: the same bits for every input that the facts allow, all NaNs counting as one.
    Exact,
    /// Rounding and the sign of zero, while each result stays about as accurate as it was written,
    /// at any magnitude. A NaN or an infinity is dropped only where the analysis proves that there
    /// is none.
    #[default]
    Relaxed,
    /// As Vulkan allows by default: accuracy may be lost, and NaN and infinity are assumed away.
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

    pub(super) fn may_fire(&self, instance: &Instance, found: &Match, root: &ViewNode) -> bool {
        let assumes = self.mode == FloatMode::Fast && !root.pinned && found.marks == Marks::None;
        let evidence = Evidence { assumes, ..self.evidence(instance, found, root) };
        self.has_liberties(instance, found, root.pinned)
            && instance.conditions.iter().all(|condition| evidence.holds(condition))
    }

    fn evidence<'s>(
        &'s self,
        instance: &Instance,
        found: &'s Match,
        root: &ViewNode,
    ) -> Evidence<'s> {
        // A rule that keeps every bit can still lose accuracy in SPIR-V, whose `FMix` is not `flrp`.
        let may_lose = instance.liberties.rounding || self.program.dialect == Dialect::Spirv;
        let accuracy = match self.egraph[root.class].data.hazards.ordered {
            _ if !(self.keeps_accuracy && may_lose) => Accuracy::Waived,
            true => Accuracy::Ordered,
            false => Accuracy::Bounded,
        };
        Evidence { egraph: &self.egraph, variables: &found.variables, assumes: false, accuracy }
    }

    pub(super) fn has_liberties(&self, instance: &Instance, found: &Match, pinned: bool) -> bool {
        self.permits(instance.liberties, pinned || found.marks == Marks::Arithmetic)
    }

    /// The indices of the conditions that the facts do not show, if nothing is assumed.
    pub(super) fn unmet(&self, instance: &Instance, found: &Match, root: &ViewNode) -> Vec<usize> {
        let evidence = self.evidence(instance, found, root);
        (0..instance.conditions.len())
            .filter(|&i| !evidence.holds(&instance.conditions[i]))
            .collect()
    }
}
