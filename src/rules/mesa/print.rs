//! From the rule language to Mesa's tuples.

use super::predicates::MEANINGS;
use super::syntax::is_variable_name;
use crate::hash::Set;
use crate::ir::Kind;
use crate::rules::variant::{Head, Variant};
use crate::rules::{Liberties, Property, Rule};

impl Rule {
    /// The rule as lines for `nir_opt_algebraic.py`, one for each direction and each choice in its
    /// `for` clauses. `None` if Mesa's notation cannot express one of its variables, conditions or constants.
    pub fn to_mesa(&self) -> Option<String> {
        let lines: Option<Vec<_>> =
            self.variants.iter().map(|variant| line(variant, self.liberties)).collect();
        Some(lines?.join("\n"))
    }

    /// The same rule, for where it frees the inner operations of its left side. Each of those must
    /// be used once, unless it is free or the rule itself mentions it again.
    pub(crate) fn used_once(self) -> Rule {
        let restricted = |variant: &Variant| {
            let all = || variant.walk(variant.left).chain(variant.walk(variant.right));
            let is_freed = |&term: &usize| {
                let spelling = variant.spell(term);
                variant.opcode(term).is_some_and(|opcode| !opcode.model().is_sign_modifier())
                    && all().filter(|&other| variant.spell(other) == spelling).count() == 1
            };
            let inner = variant.walk(variant.left).skip(1).filter(is_freed);
            let mut restricted = variant.clone();
            restricted.conditions.extend(inner.map(|term| (Some(Property::UsedOnce), term)));
            restricted
        };
        Rule { variants: self.variants.iter().map(restricted).collect(), ..self }
    }
}

fn line(variant: &Variant, liberties: Liberties) -> Option<String> {
    let names: Set<String> = variant.variables.iter().map(|name| name.replace('-', "_")).collect();
    if names.len() < variant.variables.len() || !names.iter().all(|name| is_variable_name(name)) {
        return None;
    }
    let mut conditions = Vec::new();
    let mut inexact = liberties.rounding;
    // Mesa's `~` promises nothing of accuracy.
    let is_dropped = |own: Property| own == Property::UsedOnce || own.is_of_accuracy();
    let on_values = || variant.conditions.iter().filter(|c| !c.0.is_some_and(is_dropped));
    for &(property, subject) in on_values() {
        let is_variable = matches!(variant.terms[subject].head, Head::Variable(_));
        // A `~` assumes that the left side is finite, and nothing of other expressions.
        let spelling = variant.spell(subject);
        let is_on_left = variant.walk(variant.left).any(|term| variant.spell(term) == spelling);
        let is_implied = is_on_left && (liberties.rounding || !is_variable);
        match property {
            Some(Property::Number | Property::Finite | Property::Ordinary) if is_implied => {
                inexact = true
            }
            Some(Property::Nonzero)
                if variant.kind(subject) == Kind::Float && on_values().count() == 1 =>
            {
                conditions.push(format!("(fneu {} 0.0)", variant.spell(subject)));
            }
            Some(property) => conditions.push(format!("({property} {})", variant.spell(subject))),
            None => conditions.push(variant.spell(subject)),
        }
    }
    let marks =
        variant.variables.iter().map(|name| Some(take_marks(name, &mut conditions))).collect();
    let mut printer = Printer { variant, marks };
    let root = match (inexact, liberties.signed_zero) {
        (true, _) => ("~", ""),
        (false, true) => ("", "(nsz)"),
        (false, false) => ("", ""),
    };
    let left = printer.term(variant.left, root)?;
    let right = printer.term(variant.right, ("", ""))?;
    conditions.is_empty().then(|| format!("({left}, {right}),"))
}

/// Removes the conditions that one `#` and one predicate can state of a variable, and returns those.
fn take_marks(variable: &str, conditions: &mut Vec<String>) -> (&'static str, String) {
    let constant = format!("(const {variable})");
    let prefix = if conditions.contains(&constant) { "#" } else { "" };
    let stated =
        |templates: &[&str]| templates.iter().map(|t| t.replace('$', variable)).collect::<Vec<_>>();
    let fitting = MEANINGS
        .iter()
        .rev()
        .filter(|(_, templates)| stated(templates).iter().all(|c| conditions.contains(c)));
    let best = fitting.max_by_key(|(_, templates)| templates.len());
    let taken = best.map(|(_, templates)| stated(templates)).unwrap_or_default();
    conditions.retain(|condition| *condition != constant && !taken.contains(condition));
    (prefix, best.map(|(name, _)| format!("({name})")).unwrap_or_default())
}

struct Printer<'v> {
    variant: &'v Variant,
    /// What goes before and after each variable, until its first mention.
    marks: Vec<Option<(&'static str, String)>>,
}

impl Printer<'_> {
    fn term(&mut self, index: usize, (before, after): (&str, &str)) -> Option<String> {
        let term = &self.variant.terms[index];
        let word = self.variant.spell_head(term);
        Some(match term.head {
            Head::Least | Head::Greatest | Head::Bits => return None,
            // Mesa would take the size for that of the result.
            Head::Operation(opcode) if opcode.model().is_comparison() && term.size.is_some() => {
                return None;
            }
            Head::Literal(..) => match word.as_str() {
                "true" => "True".to_owned(),
                "false" => "False".to_owned(),
                "nan" | "inf" | "-inf" => format!("float('{word}')"),
                _ if term.size.is_some() => format!("'{word}'"),
                _ => word,
            },
            Head::Variable(variable) => {
                let (before, after) = self.marks[variable].take().unwrap_or_default();
                match format!("{before}{word}{after}") {
                    // Mesa's file binds these names.
                    plain if matches!(plain.as_str(), "a" | "b" | "c" | "d" | "e") => plain,
                    marked => format!("'{}'", marked.replace('-', "_")),
                }
            }
            Head::Operation(_) => {
                let used_once =
                    self.variant.conditions.contains(&(Some(Property::UsedOnce), index));
                let after = if used_once && after.is_empty() { "(is_used_once)" } else { after };
                let operands: Option<Vec<_>> =
                    term.operands.iter().map(|&operand| self.term(operand, ("", ""))).collect();
                format!("('{before}{word}{after}', {})", operands?.join(", "))
            }
        })
    }
}
