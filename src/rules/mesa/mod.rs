//! The notation of Mesa's `nir_opt_algebraic.py`: reading it, writing it, and expanding a whole tree.
//!
//! [`patch`] finds the code in a file, [`python`] runs it, [`syntax`] reads the tuples that it gives,
//! and [`translate`] and [`claims`] turn those into rules.

mod claims;
mod definitions;
mod fault;
mod mirror;
mod patch;
mod predicates;
mod print;
mod python;
mod syntax;
mod translate;
mod tree;
mod weakest;

pub use mirror::MissingVariant;
pub(super) use syntax::Written;
pub use tree::{MesaError, MesaRule, MesaTree};

use super::Rule;
use crate::formats::source::Diagnostic;
use crate::hash::{Map, Set};
use patch::Code;

/// A file that is not rules at all would otherwise have a fault on every line.
const MAX_FAULTS: usize = 500;

/// Where the liberties of a rule in Mesa's notation come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LibertySource {
    /// From its marks, such as `~`, so that a checker can test them.
    Marks,
    /// From sampling it, so that an optimizer can apply it safely.
    Sampling,
}

/// What a file in Mesa's notation holds.
#[derive(Default)]
pub(super) struct Contents {
    /// Of a patch, those that it adds or changes. A rule is named by its line.
    pub rules: Vec<Rule>,
    /// The other rules that a patch shows.
    pub context: Vec<Rule>,
    /// What could not be read.
    pub skipped: Vec<Diagnostic>,
    /// The rules that sampling refutes in every float mode.
    pub wrong: Vec<Diagnostic>,
}

/// Whether a file of rules is in Mesa's notation, going by its first line of code.
pub(super) fn is_mesa(text: &str) -> bool {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut code = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let Some(first) = code.next() else { return !text.contains(';') };
    let starts_python = match first.strip_prefix('(').map(str::trim_start) {
        Some("") => code.next().is_some_and(|line| line.starts_with('(')),
        Some(rest) => rest.starts_with(['(', '\'', '"']) || rest.starts_with("ignore_exact"),
        None => {
            ["[", "=", "import ", ".append(", ".extend(", "\"\"\""]
                .iter()
                .any(|word| first.contains(word))
                || first.ends_with(':')
        }
    };
    starts_python || patch::is_patch(text)
}

pub(super) fn read(group: &str, text: &str, source: LibertySource) -> Contents {
    let code = Code::of(text);
    let stem = group
        .replace(|c: char| c.is_whitespace() || c.is_control() || "();\u{fffd}".contains(c), "-");
    let line_ends: Vec<usize> = code.text.match_indices('\n').map(|(at, _)| at).collect();
    let (mut on_line, mut faults) = (Map::<usize, usize>::default(), Set::default());
    let mut contents = Contents::default();
    for python::Entry { tuple, is_new } in python::read(&code) {
        let read = tuple.and_then(|tuple| {
            let line = 1 + line_ends.partition_point(|&end| end < tuple.span.start);
            let name = match on_line.entry(line).and_modify(|count| *count += 1).or_insert(1) {
                1 => format!("{stem}:{line}"),
                count => format!("{stem}:{line}.{count}"),
            };
            let written = Written::read(&tuple, &code.text)?;
            match source {
                LibertySource::Sampling if is_new => written.observed(&name),
                _ => written.claimed(&name).map(Ok),
            }
        });
        let (list, fault) = match read {
            Ok(Ok(rule)) => {
                let list = if is_new { &mut contents.rules } else { &mut contents.context };
                list.push(Rule { group: group.to_owned(), ..rule });
                continue;
            }
            Ok(Err(fault)) => (&mut contents.wrong, fault),
            Err(fault) => (&mut contents.skipped, fault),
        };
        // A loop meets the same fault on each turn.
        if is_new && faults.len() < MAX_FAULTS && faults.insert(fault.clone()) {
            list.push(fault.diagnostic(&code.text));
        }
    }
    contents
}

#[cfg(test)]
mod tests;
