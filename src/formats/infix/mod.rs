//! Scalar expressions in GLSL's notation; `docs/text-format.md` defines how much of it.

mod build;
mod parse;
mod spellings;
mod write;

use super::source::Diagnostic;
use crate::ir::{Op, Program, looks_like_literal};

pub(crate) fn read(text: &str) -> Result<Program, Diagnostic> {
    build::program(&parse::parse(text)?, text)
}

/// Whether an expression is in this notation, and not in the text format.
pub(crate) fn is_infix(text: &str) -> bool {
    let is_operator = |c: char| "+-*/<>=?&|^!~,".contains(c);
    let text = text.trim_start_matches('\u{feff}').trim();
    let Some(list) = text.strip_prefix('(').map(str::trim_start) else {
        let is_literal = looks_like_literal(text) && super::text::Literal::parse(text).is_ok();
        let has_operator = text.contains(|c| is_operator(c) || c == '(') || text.contains(" % ");
        return !text.starts_with(';') && !is_literal && has_operator;
    };
    let (head, rest) = list.split_at(
        list.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(list.len()),
    );
    let follows = rest.trim_start();
    match rest.chars().next() {
        // `!` marks an exact operation.
        _ if Op::from_name(&head.to_lowercase()).is_some() => false,
        Some('(') => true,
        Some(')') => follows[1..].trim_start().starts_with(is_operator),
        _ => {
            follows.starts_with(|c| is_operator(c) && c != '!')
                || follows.starts_with("!=")
                || follows.starts_with("% ")
                || head.is_empty() && follows.starts_with('!')
        }
    }
}

#[cfg(test)]
mod tests;
