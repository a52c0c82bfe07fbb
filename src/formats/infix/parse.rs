//! From text to statements over a list of terms.

use super::spellings::{LEVELS, TYPES};
use crate::formats::source::{Diagnostic, Span};
use crate::ir::Kind;

const MAX_NESTING: usize = 200;

/// A name, a number, or an operator or a function with its operands. `?` is a select.
pub(super) struct Term<'a> {
    pub word: &'a str,
    /// Earlier terms.
    pub operands: Vec<usize>,
    pub span: Span,
}

/// A declaration, an assignment or a bare expression.
pub(super) struct Statement<'a> {
    pub precise: bool,
    pub kind: Option<Kind>,
    pub name: Option<(&'a str, Span)>,
    /// Its terms, the last of which is the value. An input has none.
    pub terms: std::ops::Range<usize>,
}

#[derive(Default)]
pub(super) struct Syntax<'a> {
    pub terms: Vec<Term<'a>>,
    pub statements: Vec<Statement<'a>>,
}

pub(super) fn parse(text: &str) -> Result<Syntax<'_>, Diagnostic> {
    let mut parser = Parser { text, at: 0, depth: 0, syntax: Syntax::default() };
    while !parser.peek().is_empty() {
        parser.statement()?;
        if !parser.eat(";") && !parser.peek().is_empty() {
            return Err(parser.expected("an operator or `;`"));
        }
    }
    Ok(parser.syntax)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    syntax: Syntax<'a>,
}

pub(super) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

pub(super) fn is_number(word: &str) -> bool {
    word.strip_prefix('.').unwrap_or(word).starts_with(|c: char| c.is_ascii_digit())
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end. A name may have members, as in `light.pos.x`.
    fn peek(&mut self) -> &'a str {
        let mut rest = &self.text[self.at..];
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            rest = match rest.get(..2) {
                Some("//") => rest.trim_start_matches(|c| c != '\n' && c != '\r'),
                Some("/*") if rest[2..].contains("*/") => {
                    rest[2..].split_once("*/").map_or("", |(_, after)| after)
                }
                _ => break,
            };
        }
        self.at = self.text.len() - rest.len();
        let is_decimal = is_number(rest) && !rest.starts_with("0x");
        let in_word = |&(at, c): &(usize, char)| {
            c.is_ascii_alphanumeric()
                || "_.".contains(c)
                || is_decimal && "+-".contains(c) && rest[..at].ends_with(['e', 'E'])
        };
        let pair = rest.get(..2).filter(|pair| LEVELS.iter().any(|level| level.contains(pair)));
        match rest.char_indices().take_while(in_word).count() {
            0 => pair.unwrap_or(&rest[..rest.chars().next().map_or(0, char::len_utf8)]),
            length => &rest[..length],
        }
    }

    fn next(&mut self) -> (&'a str, Span) {
        let token = self.peek();
        self.at += token.len();
        (token, self.at - token.len()..self.at)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().0.is_empty()
    }

    fn expect(&mut self, token: &str) -> Result<(), Diagnostic> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let (token, span) = self.next();
        let found = if token.is_empty() { "the end".to_owned() } else { format!("`{token}`") };
        Diagnostic::new(self.text, span, format!("expected {what}, found {found}"))
    }

    fn statement(&mut self) -> Result<(), Diagnostic> {
        let (precise, start) = (self.eat("precise"), self.at);
        let (first, second) = (self.next().0, self.peek());
        let kind =
            TYPES.iter().find(|(name, _)| *name == first && is_name(second)).map(|&(_, kind)| kind);
        if kind.is_none() {
            self.at = start;
        }
        let is_named = kind.is_some() || is_name(first) && second == "=";
        loop {
            if is_named && !is_name(self.peek()) {
                return Err(self.expected("a name"));
            }
            let (name, first_term) = (is_named.then(|| self.next()), self.syntax.terms.len());
            if !is_named || self.eat("=") {
                self.select()?;
            }
            let terms = first_term..self.syntax.terms.len();
            self.syntax.statements.push(Statement { precise, kind, name, terms });
            if kind.is_none() || !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn add(&mut self, (word, span): (&'a str, Span), operands: Vec<usize>) -> usize {
        self.syntax.terms.push(Term { word, operands, span });
        self.syntax.terms.len() - 1
    }

    fn nested(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<usize, Diagnostic>,
    ) -> Result<usize, Diagnostic> {
        if self.depth == MAX_NESTING {
            return Err(self.expected(&format!("nesting within the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let term = read(self);
        self.depth -= 1;
        term
    }

    fn select(&mut self) -> Result<usize, Diagnostic> {
        let condition = self.binary(0)?;
        if self.peek() != "?" {
            return Ok(condition);
        }
        let (mark, then) = (self.next(), self.nested(Self::select)?);
        self.expect(":")?;
        let otherwise = self.nested(Self::select)?;
        Ok(self.add(mark, vec![condition, then, otherwise]))
    }

    /// An expression whose operators are those of `LEVELS[lowest..]`.
    fn binary(&mut self, lowest: usize) -> Result<usize, Diagnostic> {
        let mut left = self.unary()?;
        loop {
            let token = self.peek();
            let level = LEVELS.iter().position(|level| level.contains(&token));
            let Some(level) = level.filter(|&level| level >= lowest) else { return Ok(left) };
            let (operator, right) = (self.next(), self.nested(|this| this.binary(level + 1))?);
            left = self.add(operator, vec![left, right]);
        }
    }

    fn unary(&mut self) -> Result<usize, Diagnostic> {
        let token = self.peek();
        if !is_name(token) && !is_number(token) && !["(", "+", "-", "!", "~"].contains(&token) {
            return Err(self.expected("an expression"));
        }
        let (word, mut operands) = (self.next(), Vec::new());
        match token {
            "(" => {
                return self
                    .nested(Self::select)
                    .and_then(|inner| self.expect(")").map(|()| inner));
            }
            "+" => return self.nested(Self::unary),
            "-" | "!" | "~" => operands.push(self.nested(Self::unary)?),
            _ if is_name(token) && self.eat("(") => {
                while operands.is_empty() || self.eat(",") {
                    operands.push(self.nested(Self::select)?);
                }
                self.expect(")")?;
            }
            _ => {}
        }
        Ok(self.add(word, operands))
    }
}
