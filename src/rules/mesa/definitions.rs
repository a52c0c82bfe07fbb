//! The opcodes that Mesa's notation has beyond eggshade's own, as `definitions.txt` defines them.

use std::sync::LazyLock;

use super::patch::Code;
use super::python;
use super::syntax::{Expr, Word, Written};

static DEFINITIONS: LazyLock<Vec<Written>> = LazyLock::new(|| {
    let code = Code::of(include_str!("definitions.txt"));
    let read =
        |entry: python::Entry| entry.tuple.and_then(|tuple| Written::read(&tuple, &code.text));
    python::read(&code)
        .into_iter()
        .map(|entry| read(entry).expect("the file is well formed"))
        .collect()
});

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    DEFINITIONS.iter().filter_map(|definition| Some(definition.left.word()?.name.as_str()))
}

/// The first definition that fits. `is_boolean` says whether an operand is known to have one bit.
pub(super) fn find(name: &str, is_boolean: impl Fn(usize) -> bool) -> Option<&'static Written> {
    DEFINITIONS.iter().find(|definition| {
        let fits = |(index, parameter): (usize, &Expr)| {
            parameter.word().is_some_and(|word| word.size != "1" || is_boolean(index))
        };
        definition.left.word().is_some_and(|word| word.name == name)
            && definition.left.operands().iter().enumerate().all(fits)
    })
}

/// The number of components that `vec2` and the like gather.
pub(super) fn gathered(opcode: &Word) -> Option<usize> {
    opcode.name.strip_prefix("vec")?.parse().ok().filter(|count| (2..=16).contains(count))
}

/// The number of components of a value, unless it has as many as its user reads, as a variable does.
pub(super) fn width(expr: &Expr) -> Option<usize> {
    let Expr::Operation(word, operands) = expr else { return None };
    let is_swizzled = |part: &Expr| part.word().is_some_and(|word| !word.swizzle.is_empty());
    match find(&word.name, |_| false) {
        _ if is_swizzled(expr) => Some(1),
        // A definition that picks components does not work on each of them.
        Some(Written { right, .. }) if right.walk().any(is_swizzled) => {
            right.word().and_then(gathered).or(Some(1))
        }
        _ => gathered(word).or_else(|| operands.iter().filter_map(width).min()),
    }
}
