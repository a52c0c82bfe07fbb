//! The rule language; `docs/rules.md` defines it.
//!
//! A written [`Rule`] stands for many rewrites. Its `for` clauses and its directions give
//! [`Variant`]s, each variant has an [`Instance`] at every size that fits it, and each instance has
//! an ordering for every way to arrange its commuting operands. The matcher applies the same
//! instances that the checker proves.
//!
//! For example, `(rule r (OP a 0) => a (for OP iadd ior))` has two variants. That of `iadd` has
//! instances at 8, 16, 32 and 64 bits, each with the orderings `(iadd a 0)` and `(iadd 0 a)`.

mod builtin;
mod check;
mod mesa;
mod moves;
mod ordered;
mod orderings;
mod pattern;
mod read;
mod set;
mod sizes;
mod variant;

use std::fmt;
use std::sync::Arc;

pub use check::{Checker, Counterexample, Difference, Doubt, Finding, SolverError, Verdict};
pub use mesa::{MesaError, MesaRule, MesaTree, MissingVariant};
pub(crate) use moves::Move;
pub(crate) use ordered::OrderedRules;
pub(crate) use pattern::{Condition, Instance, Part, Pattern, PatternNode, Property};
pub use set::{RuleError, RuleFile, RuleSet};
use variant::Variant;

/// A named rewrite, as it is written. It prints in the rule language.
#[derive(Clone, Debug)]
pub struct Rule {
    name: String,
    group: String,
    text: String,
    liberties: Liberties,
    variants: Arc<[Variant]>,
    builtin: bool,
    /// Its tuples, if it was read from Mesa's notation.
    written: Option<Arc<mesa::Written>>,
}

impl Rule {
    /// The name, which no other rule of its set has.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stem of the name of its file.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Whether it comes with eggshade, and so is known to pass its checks.
    pub(crate) fn is_builtin(&self) -> bool {
        self.builtin
    }

    /// The ways in which the two sides may differ.
    pub fn liberties(&self) -> Liberties {
        self.liberties
    }

    /// The conditions on values that a verdict takes for granted, in the rule language. For a rule
    /// in Mesa's notation they include those that its marks imply.
    pub fn assumptions(&self) -> Vec<String> {
        let mut assumptions: Vec<(Option<Property>, Vec<String>)> = Vec::new();
        for variant in self.variants.iter() {
            let on_values =
                variant.conditions.iter().filter(|(own, _)| own.is_none_or(Property::is_of_floats));
            for &(property, subject) in on_values {
                let subject = variant.spell(subject);
                match assumptions.iter_mut().find(|(known, _)| *known == property) {
                    Some((_, subjects)) if subjects.contains(&subject) => {}
                    Some((_, subjects)) => subjects.push(subject),
                    None => assumptions.push((property, vec![subject])),
                }
            }
        }
        let spelt = assumptions.into_iter().flat_map(|(property, subjects)| match property {
            Some(property) => vec![format!("({property} {})", subjects.join(" "))],
            None => subjects,
        });
        spelt.collect()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The ways in which a rule's two sides may differ. With none, they have the same bits, all NaNs
/// counting as one, whether or not denormals are flushed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Liberties {
    /// They are equal only at unlimited precision, and an infinity may become NaN or the reverse.
    pub rounding: bool,
    /// A zero result may change its sign.
    pub signed_zero: bool,
    /// They agree only while denormals are kept.
    pub denormals: bool,
}

impl Liberties {
    const NAMES: [&str; 3] = ["rounding", "signed-zero", "denormals"];

    /// Whether the rule keeps every bit, at least while denormals are kept.
    pub fn is_exact(self) -> bool {
        !self.rounding && !self.signed_zero
    }

    /// In the order of [`Liberties::NAMES`].
    fn flags(&mut self) -> [&mut bool; 3] {
        [&mut self.rounding, &mut self.signed_zero, &mut self.denormals]
    }

    /// The names of those that are taken, as the rule language spells them.
    pub fn names(mut self) -> Vec<&'static str> {
        let taken = Self::NAMES.into_iter().zip(self.flags()).filter(|(_, taken)| **taken);
        taken.map(|(name, _)| name).collect()
    }
}

#[cfg(test)]
mod tests;
