//! Python's tokens.

use crate::formats::source::Span;

const LONG_OPERATORS: [&str; 9] = ["<<", ">>", "**", "//", "==", "!=", "<=", ">=", "+="];

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    /// The indentation of its line.
    pub indent: usize,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// How it changes the number of open brackets.
    pub fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

/// The tokens in a part of the text, without comments.
pub(super) fn tokens(text: &str, part: Span) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::new(), part.start);
    let (mut indent, mut starts_line) = (0, true);
    while let Some(first) = text[at..part.end].chars().next() {
        let rest = &text[at..part.end];
        at += match first {
            '\n' | '\r' => {
                (indent, starts_line) = (0, true);
                1
            }
            '#' => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '\\' => rest.len() - rest[1..].trim_start().len(),
            '\u{feff}' => first.len_utf8(),
            _ if first.is_whitespace() => {
                indent += usize::from(starts_line) * if first == '\t' { 8 } else { 1 };
                first.len_utf8()
            }
            _ => {
                let length = token_length(rest, first);
                tokens.push(Token { text: &rest[..length], start: at, indent, starts_line });
                starts_line = false;
                length
            }
        };
    }
    tokens
}

fn token_length(text: &str, first: char) -> usize {
    let prefix = usize::from(text.starts_with(['f', 'r']));
    if let Some(length) = string_length(&text[prefix..]) {
        return prefix + length;
    }
    if LONG_OPERATORS.iter().any(|operator| text.starts_with(operator)) {
        return 2;
    }
    let is_number =
        text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit());
    let is_decimal = is_number && !text.starts_with("0x");
    let in_word = |&(at, c): &(usize, char)| match c {
        '.' => is_decimal,
        '+' | '-' => is_decimal && text[..at].ends_with(['e', 'E']),
        _ => c.is_alphanumeric() || c == '_',
    };
    let last = text.char_indices().take_while(in_word).last();
    last.map_or(first.len_utf8(), |(at, c)| at + c.len_utf8())
}

/// The length of the string at the start of the text, with its quotes, if it is closed.
fn string_length(text: &str) -> Option<usize> {
    let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| text.starts_with(quote))?;
    let mut characters = text.char_indices().skip(quote.len());
    loop {
        match characters.next()? {
            (at, '\\') => {
                characters.nth(usize::from(text[at + 1..].starts_with("\r\n")));
            }
            (_, '\n') if quote.len() == 1 => return None,
            (at, _) if text[at..].starts_with(quote) => return Some(at + quote.len()),
            _ => {}
        }
    }
}

/// What is between the quotes, if the token is a string.
pub(super) fn string_body(token: &Token) -> Option<Span> {
    let quoted = token.text.strip_prefix(['f', 'r']).unwrap_or(token.text);
    string_length(quoted)?;
    let quote = if quoted.starts_with("'''") || quoted.starts_with("\"\"\"") { 3 } else { 1 };
    Some(token.end() - quoted.len() + quote..token.end() - quote)
}
