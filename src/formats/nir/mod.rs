//! Mesa's NIR dumps, bare or in a log, as [`Shader`]s with a region for each block.
//!
//! [`log`] picks a dump for each shader and [`syntax`] reads its lines. [`scalarize`] turns them into
//! one [`graph`] of scalars, and [`booleans`] finds the booleans that Mesa has widened.

mod booleans;
mod graph;
mod header;
mod intrinsics;
mod log;
mod scalarize;
mod syntax;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::source::{Diagnostic, without_colours};
use crate::ir::{Builder, Op, Shader, Size, regions};

/// Whether the text holds a NIR dump.
pub(crate) fn is_dump(text: &str) -> bool {
    log::has_dump(&plain(text))
}

/// Every shader of a dump or a log. An operation that fails `supported(op, n)` is opaque.
pub(crate) fn read(
    text: &str,
    supported: &dyn Fn(Op, Size) -> bool,
) -> Result<Vec<Shader>, Diagnostic> {
    let text = plain(text);
    let shaders = log::shaders(&text)
        .and_then(|dumps| dumps.iter().map(|dump| shader(dump, supported)).collect());
    shaders.map_err(|fault| fault.within(&text))
}

/// The text without colours, and with spaces for tabs. Lines keep their numbers.
fn plain(text: &str) -> Cow<'_, str> {
    let text = without_colours(text);
    if text.contains('\t') { text.replace('\t', " ").into() } else { text }
}

fn shader<'a>(
    dump: &log::Dump<'a>,
    supported: &dyn Fn(Op, Size) -> bool,
) -> Result<Shader, Fault<'a>> {
    let header = header::Header::new(dump)?;
    let mut graph = scalarize::graph(dump, &header, supported)?;
    booleans::narrow(&mut graph);
    graph::infer_kinds(&mut graph);
    booleans::convert_operands(&mut graph);
    let cut = regions::cut(&graph, Builder::for_shader(header.stage, header.denormals));
    let (shader, _) = cut.map_err(|error| Fault::new(dump.stage, error.to_string()))?;
    Ok(Shader { name: header.name.to_owned(), ..shader })
}

/// What is wrong with a slice of the log.
struct Fault<'a> {
    at: &'a str,
    message: String,
    hint: Option<&'static str>,
}

impl<'a> Fault<'a> {
    fn new(at: &'a str, message: impl Into<String>) -> Self {
        Fault { at, message: message.into(), hint: None }
    }

    fn hint(self, hint: &'static str) -> Self {
        Fault { hint: Some(hint), ..self }
    }

    fn within(self, text: &str) -> Diagnostic {
        let start = self.at.as_ptr().addr().saturating_sub(text.as_ptr().addr());
        let diagnostic = Diagnostic::new(text, start..start + self.at.len(), self.message);
        self.hint.into_iter().fold(diagnostic, Diagnostic::with_hint)
    }
}
