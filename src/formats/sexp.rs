//! An s-expression reader with positions, comments and a limit on nesting, all of which the
//! parser of `symbolic_expressions` lacks.

use std::str::FromStr;

use symbolic_expressions::Sexp;

use super::source::{Diagnostic, Span};
use crate::names::UnknownName;

/// The deepest nesting of parentheses. Longer chains are written with `let`.
pub(crate) const MAX_NESTING: usize = 1000;

/// The length of the longest text. Its forms can take thirty times as much memory.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// An atom or a list, and where it stands.
#[derive(Clone, Debug)]
pub(crate) struct Form<'a> {
    /// The whole text, for diagnostics.
    source: &'a str,
    pub(crate) span: Span,
    items: Option<Vec<Form<'a>>>,
}

impl<'a> Form<'a> {
    /// The form as it is written.
    pub(crate) fn text(&self) -> &'a str {
        &self.source[self.span.clone()]
    }

    pub(crate) fn atom(&self) -> Option<&'a str> {
        self.items.is_none().then(|| self.text())
    }

    pub(crate) fn list(&self) -> Option<&[Form<'a>]> {
        self.items.as_deref()
    }

    /// The first word of a list, and its other items.
    pub(crate) fn call(&self) -> Option<(&'a str, &[Form<'a>])> {
        let (head, rest) = self.list()?.split_first()?;
        Some((head.atom()?, rest))
    }

    /// The atom, or an error that says `what` was expected.
    pub(crate) fn word(&self, what: &str) -> Result<&'a str, Diagnostic> {
        self.atom().ok_or_else(|| self.error(format!("expected {what}, found a list")))
    }

    /// The member of an enumeration that this atom names.
    pub(crate) fn named<T: FromStr<Err = UnknownName>>(&self) -> Result<T, Diagnostic> {
        self.word("a name")?
            .parse()
            .map_err(|unknown| Diagnostic::unknown(self.source, self.span.clone(), unknown))
    }

    pub(crate) fn error(&self, message: impl ToString) -> Diagnostic {
        Diagnostic::new(self.source, self.span.clone(), message)
    }

    /// Says that this is none of the `known` words, and suggests one.
    pub(crate) fn unknown<'k>(
        &self,
        what: &'static str,
        known: impl IntoIterator<Item = &'k str>,
    ) -> Diagnostic {
        Diagnostic::unknown(
            self.source,
            self.span.clone(),
            UnknownName::new(what, self.text(), known),
        )
    }
}

/// The top-level forms of a text. A comment runs from `;` to the end of its line.
pub(crate) fn read(source: &str) -> Result<Vec<Form<'_>>, Diagnostic> {
    let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let fault = |at: usize, message: &str| Diagnostic::new(source, at..at + 1, message);
    if source.len() > MAX_TEXT_BYTES {
        let message = format!("the text is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(fault(MAX_TEXT_BYTES, &message));
    }
    let mut forms = Vec::new();
    // For each open list: where it starts in the text, and where its items start in `forms`.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut at = 0;
    while let Some(c) = source[at..].chars().next() {
        let length_until =
            |ends: &dyn Fn(char) -> bool| source[at..].find(ends).unwrap_or(source.len() - at);
        let mut length = c.len_utf8();
        match c {
            ';' => length = length_until(&|c| c == '\n' || c == '\r'),
            '(' if open.len() == MAX_NESTING => {
                let message = format!("parentheses nest deeper than the limit of {MAX_NESTING}");
                return Err(fault(at, &message).with_hint("name inner values with `let`"));
            }
            '(' => open.push((at, forms.len())),
            ')' => {
                let (start, first) =
                    open.pop().ok_or_else(|| fault(at, "this `)` closes nothing"))?;
                let items = Some(forms.split_off(first));
                forms.push(Form { source, span: start..at + 1, items });
            }
            _ if is_blank(c) => {}
            _ => {
                length = length_until(&|c| is_blank(c) || matches!(c, '(' | ')' | ';'));
                let is_binary = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
                if let Some(offset) = source[at..at + length].find(is_binary) {
                    let hint = "save the file as UTF-8, or as UTF-16 with a byte-order mark";
                    return Err(fault(at + offset, "this is not text").with_hint(hint));
                }
                forms.push(Form { source, span: at..at + length, items: None });
            }
        }
        at += length;
    }
    match open.last() {
        Some(&(start, _)) => Err(fault(start, "this `(` is never closed")),
        None => Ok(forms),
    }
}

/// The text of some trees, one to a line. `Sexp`'s own printer recurses, and puts quotes around
/// names such as `%5`.
pub(crate) fn write(trees: &[Sexp]) -> String {
    let mut text = String::new();
    let mut open = vec![trees.iter()];
    while let Some(items) = open.last_mut() {
        let item = items.next();
        if item.is_some() && !text.is_empty() && !text.ends_with('(') {
            text.push(if open.len() == 1 { '\n' } else { ' ' });
        }
        match item {
            Some(Sexp::String(word)) => text.push_str(word),
            Some(Sexp::List(items)) => {
                text.push('(');
                open.push(items.iter());
            }
            Some(Sexp::Empty) => {}
            None => {
                open.pop();
                text.push_str(if open.is_empty() { "" } else { ")" });
            }
        }
    }
    text
}
