//! The notation of Mesa's `nir_opt_algebraic.py`: reading it, writing it, and expanding a whole tree.

mod predicates;
mod print;
mod python;
mod translate;
mod tree;

pub(super) use translate::is_mesa;
use translate::{Translation, TranslationError};
pub use tree::{MesaError, MesaRule, MesaTree};

use super::{Liberties, Rule, read};
use crate::formats::source::{Diagnostic, Span};
use crate::hash::Map;

/// Where the liberties of a rule in Mesa's notation come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LibertySource {
    /// From its marks, such as `~`, so that a checker can test them.
    Marks,
    /// From sampling it, so that an optimizer can apply it safely.
    Sampling,
}

/// Each rule of a file and its place, or what is wrong with it. A rule is named by its line.
pub(super) fn rules(
    group: &str,
    text: &str,
    source: LibertySource,
) -> impl Iterator<Item = Result<(Rule, Span), Diagnostic>> {
    let (entries, fault) =
        python::read(text).map_or_else(|fault| (Vec::new(), Some(fault)), |all| (all, None));
    let stem = group
        .replace(|c: char| c.is_whitespace() || c.is_control() || "();\u{fffd}".contains(c), "-");
    let (mut line, mut counted) = (1, 0);
    let mut on_line: Map<usize, usize> = Map::default();
    let read = move |entry: python::Entry| {
        line += text[counted..entry.span.start].matches('\n').count();
        counted = entry.span.start;
        let name = match on_line.entry(line).and_modify(|count| *count += 1).or_insert(1) {
            1 => format!("{stem}:{line}"),
            count => format!("{stem}:{line}.{count}"),
        };
        let whole = |message: String| Diagnostic::new(text, entry.span.clone(), message);
        let translation = Translation::of(&entry, name).map_err(|error| error.diagnostic(text))?;
        let rule = match source {
            LibertySource::Marks => translation.claimed(),
            LibertySource::Sampling => translation.observed(),
        };
        Ok((Rule { group: group.to_owned(), ..rule.map_err(whole)? }, entry.span.clone()))
    };
    entries.into_iter().map(read).chain(fault.map(Err))
}

impl Translation {
    /// With `~`, a rule claims what Vulkan allows by default. Without, it claims the same bits while
    /// denormals are kept.
    fn claimed(&self) -> Result<Rule, String> {
        self.rule(self.liberties(), self.inexact)
    }

    /// The rule with the fewest liberties and conditions that pass sampling, from its marks up.
    fn observed(&self) -> Result<Rule, String> {
        let marked = self.liberties();
        let loose = Liberties { rounding: true, signed_zero: true, denormals: false };
        let mut fault = String::new();
        for liberties in [marked, Liberties { signed_zero: true, ..marked }, loose] {
            for only_finite in [false, true] {
                let rule = self.rule(liberties, only_finite)?;
                match rule.counterexample() {
                    Some(example) => {
                        fault = format!("this rule is wrong in every float mode; {example}")
                    }
                    None => return Ok(rule),
                }
            }
        }
        Err(fault)
    }

    fn liberties(&self) -> Liberties {
        let rounding = self.inexact && self.has_floats;
        let signed_zero = rounding || self.ignores_zero_sign;
        Liberties { rounding, signed_zero, denormals: self.has_floats && !rounding }
    }

    fn rule(&self, liberties: Liberties, only_finite: bool) -> Result<Rule, String> {
        let mut conditions = self.conditions.clone();
        if only_finite && !self.floats.is_empty() {
            conditions.push(format!("(finite {})", self.floats.join(" ")));
        }
        let clause = |word, items: String| {
            if items.is_empty() { items } else { format!(" ({word} {items})") }
        };
        let clauses =
            clause("if", conditions.join(" ")) + &clause("takes", liberties.names().join(" "));
        let text = format!("(rule {} {} => {}{clauses})", self.name, self.left, self.right);
        let read = read::rules("", &text).next().expect("the text has a rule");
        let checked = read.and_then(|(rule, _)| rule.check_sizes(&text).map(|()| rule));
        checked.map_err(|fault| fault.message().to_owned())
    }
}

#[cfg(test)]
mod tests;
