//! Text as people save it, and errors that point into it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use crate::names::UnknownName;

/// A range of bytes in a text.
pub(crate) type Span = Range<usize>;

/// The text of a file: UTF-8, or UTF-16 with a byte-order mark, as PowerShell writes it.
///
/// Bytes that are not text become U+FFFD, which is harmless in a comment and an error elsewhere.
/// Every line end becomes `\n`, and a terminal's colour codes are dropped.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if !text.contains(['\r', '\x1b']) {
        return text;
    }
    without_colours(&text).replace("\r\n", "\n").replace('\r', "\n").into()
}

/// The text without terminal escape sequences. Lines keep their numbers.
pub(crate) fn without_colours(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return Cow::Borrowed(text);
    }
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let parameters = piece.strip_prefix(['[', '(']).unwrap_or(piece);
        let last =
            parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';' || c == '?');
        plain.push_str(last.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(last));
    }
    Cow::Owned(plain)
}

/// A fault at a place in a text. It prints with the line, underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    line: usize,
    column: usize,
    message: String,
    hint: Option<String>,
    /// The line around the fault, and the characters of it to underline.
    excerpt: Box<(String, Range<usize>)>,
}

impl Diagnostic {
    pub(crate) fn new(text: &str, span: Span, message: impl ToString) -> Diagnostic {
        /// Generated files can be one long line.
        const CONTEXT: usize = 60;
        let (before, after) = text.split_at(text.floor_char_boundary(span.start));
        let lead = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let rest = after.lines().next().unwrap_or_default();
        let column = lead.chars().count();
        let shown =
            lead.chars().skip(column.saturating_sub(CONTEXT)).chain(rest.chars().take(CONTEXT));
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let width =
            rest.char_indices().take(CONTEXT).take_while(|&(at, _)| at < span.len()).count();
        let start = column.min(CONTEXT);
        Diagnostic {
            line: before.matches('\n').count() + 1,
            column: column + 1,
            message: abridged(&message.to_string()),
            hint: None,
            excerpt: Box::new((excerpt, start..start + width.max(1))),
        }
    }

    pub(crate) fn unknown(text: &str, span: Span, unknown: UnknownName) -> Diagnostic {
        let message = format!("unknown {} `{}`", unknown.what, unknown.name);
        Diagnostic { hint: unknown.hint, ..Diagnostic::new(text, span, message) }
    }

    /// A TOML error at its place, with a suggestion if it is about a misspelt key or word.
    pub(crate) fn from_toml(text: &str, error: &toml::de::Error) -> Diagnostic {
        let (span, message) = (error.span().unwrap_or(0..0), error.message());
        let what = match message.split(" `").next() {
            Some("unknown field") => "key",
            Some("unknown variant") => "word",
            _ => return Diagnostic::new(text, span, message),
        };
        // serde quotes the word that it found, then those that it expected.
        let mut quoted = message.split('`').skip(1).step_by(2);
        let found = quoted.next().unwrap_or_default();
        Diagnostic::unknown(text, span, UnknownName::new(what, found, quoted))
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Diagnostic {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// A message may quote the input, which can be huge or binary.
fn abridged(message: &str) -> String {
    const LONGEST: usize = 400;
    message
        .chars()
        .take(LONGEST)
        .map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (excerpt, marked) = &*self.excerpt;
        let gutter = " ".repeat(self.line.to_string().len());
        writeln!(f, "line {}, column {}: {}", self.line, self.column, self.message)?;
        writeln!(f, " {} | {}", self.line, excerpt.trim_end())?;
        write!(f, " {gutter} | {}{}", " ".repeat(marked.start), "^".repeat(marked.len()))?;
        self.hint.iter().try_for_each(|hint| write!(f, " {hint}"))
    }
}

impl std::error::Error for Diagnostic {}
