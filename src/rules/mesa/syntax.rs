//! A rule as Mesa's notation writes it.

use std::fmt;

use super::fault::Fault;
use super::python::{Item, Value};
use crate::formats::source::Span;
use crate::ir::looks_like_literal;

/// It prints as a line of `nir_opt_algebraic.py`.
#[derive(Clone, Debug)]
pub(in crate::rules) struct Written {
    pub(super) left: Expr,
    pub(super) right: Expr,
    /// The test of driver options and the status of Mesa's own test, as Python.
    pub(super) extras: Vec<String>,
    pub(super) span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Expr {
    Integer(i128),
    Float(f64),
    Truth(bool),
    /// A number with a size, as in `'1.0@16'`.
    Sized(String),
    Variable(Word),
    Operation(Word, Vec<Expr>),
}

/// An opcode or a variable with its marks, such as `~fadd@32(is_used_once)` or `#a@bool`.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// Of `~`, `!` and `#`.
    pub marks: String,
    pub name: String,
    /// What follows the `@`.
    pub size: String,
    /// Predicates and flags.
    pub predicates: Vec<String>,
    /// What follows the `.`.
    pub swizzle: String,
    pub span: Span,
}

fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether Mesa's notation takes the word for a variable.
pub(super) fn is_variable_name(word: &str) -> bool {
    is_plain(word) && word.starts_with(char::is_alphabetic) && !looks_like_literal(word)
}

impl Written {
    /// `tuple` has two parts or more, and `text` is what it was read from.
    pub(super) fn read(tuple: &Item, text: &str) -> Result<Written, Fault> {
        let parts = tuple.value.parts();
        let extra = |Item { value, span }: &Item| {
            let source = &text[span.clone()];
            match value {
                Value::Text(test) => Ok(format!(
                    "'{}'",
                    test.split_whitespace()
                        .filter(|&word| word != "\\")
                        .collect::<Vec<_>>()
                        .join(" ")
                )),
                Value::Symbol(status) => Ok(status.clone()),
                // The next rule starts here, so this one lacks its closing parenthesis.
                Value::Tuple(_) => Err(Fault::new(span.start..span.start + 1, "expected `)`")),
                _ if source.starts_with("when(") => {
                    Err(Fault::new(span.clone(), "a `when` condition is C code, which is not read"))
                }
                _ => Ok(source.to_owned()),
            }
        };
        let (left, right) = (Expr::read(&parts[0])?, Expr::read(&parts[1])?);
        let extras = parts[2..].iter().map(extra).collect::<Result<_, _>>()?;
        Ok(Written { left, right, extras, span: tuple.span.clone() })
    }
}

impl Expr {
    fn read(Item { value, span }: &Item) -> Result<Expr, Fault> {
        // Archives of mailing lists hide what looks like an address.
        let restored = |text: &str| text.replace(" at ", "@");
        Ok(match (value, value.parts()) {
            (&Value::Integer(x), _) => Expr::Integer(x),
            (&Value::Float(x), _) => Expr::Float(x),
            (&Value::Truth(truth), _) => Expr::Truth(truth),
            (Value::Text(text), _) => match restored(text) {
                text if looks_like_literal(&text)
                    && !text.contains(|c: char| c.is_whitespace() || "();".contains(c)) =>
                {
                    Expr::Sized(text)
                }
                text => Expr::Variable(Word::parse(&text, span)?),
            },
            (Value::Tuple(_), [Item { value: Value::Text(head), span }, operands @ ..]) => {
                let operands = operands.iter().map(Expr::read).collect::<Result<_, _>>()?;
                Expr::Operation(Word::parse(&restored(head), span)?, operands)
            }
            (Value::Tuple(_), [unknown @ Item { value: Value::Unknown(_), .. }, ..]) => {
                return Expr::read(unknown);
            }
            (Value::Unknown(reason), _) => return Err(Fault::needs_python(span.clone(), reason)),
            _ => {
                return Err(Fault::new(
                    span.clone(),
                    "expected a tuple that starts with an opcode",
                ));
            }
        })
    }

    pub fn word(&self) -> Option<&Word> {
        match self {
            Expr::Variable(word) | Expr::Operation(word, _) => Some(word),
            _ => None,
        }
    }

    pub fn operands(&self) -> &[Expr] {
        if let Expr::Operation(_, operands) = self { operands } else { &[] }
    }

    /// Itself and all below it, each before its operands.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.operands().iter().rev());
            Some(next)
        })
    }

    /// A copy in which `change` has been applied to each part, operands first.
    pub fn changed(&self, change: &mut impl FnMut(&mut Expr)) -> Expr {
        let mut copy = match self {
            Expr::Operation(word, operands) => Expr::Operation(
                word.clone(),
                operands.iter().map(|operand| operand.changed(change)).collect(),
            ),
            leaf => leaf.clone(),
        };
        change(&mut copy);
        copy
    }
}

impl Word {
    fn parse(text: &str, span: &Span) -> Result<Word, Fault> {
        let (marks, rest) = text.split_at(text.find(|c| !"~!#".contains(c)).unwrap_or(text.len()));
        let (rest, swizzle) = rest.split_once('.').unwrap_or((rest, ""));
        let (rest, predicates) = rest.split_once('(').unwrap_or((rest, ")"));
        let (name, size) = rest.split_once('@').unwrap_or((rest, ""));
        let is_swizzle = swizzle.chars().all(|c| matches!(c, 'a'..='p' | 'w'..='z'));
        let is_well_formed = !name.is_empty() && is_plain(name) && is_plain(size) && is_swizzle;
        let Some(predicates) = predicates.strip_suffix(')').filter(|_| is_well_formed) else {
            let message = "expected a name, then perhaps @SIZE, (PREDICATE) and .SWIZZLE";
            return Err(Fault::new(span.clone(), message));
        };
        let predicates = predicates.split(',').map(str::trim).filter(|word| !word.is_empty());
        let [marks, name, size, swizzle] = [marks, name, size, swizzle].map(str::to_owned);
        let predicates = predicates.map(str::to_owned).collect();
        Ok(Word { marks, name, size, predicates, swizzle, span: span.clone() })
    }

    pub fn has(&self, predicate: &str) -> bool {
        self.predicates.iter().any(|own| own == predicate)
    }

    /// Whether the operation may be rewritten to something that rounds differently.
    pub fn is_inexact(&self) -> bool {
        self.marks.contains('~') || self.has("contract")
    }

    /// The component of the value that is component number `lane` after the swizzle.
    pub fn swizzled(&self, lane: usize) -> usize {
        let letter = self.swizzle.bytes().take(lane + 1).next_back();
        letter.map_or(lane, |letter| {
            "xyzw".find(char::from(letter)).unwrap_or(usize::from(letter - b'a'))
        })
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}", self.left, self.right)?;
        self.extras.iter().try_for_each(|extra| write!(f, ", {extra}"))?;
        f.write_str("),")
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Integer(x @ 0x100..) => write!(f, "{x:#x}"),
            Expr::Integer(x) => write!(f, "{x}"),
            Expr::Float(x) if x.is_finite() => write!(f, "{x:?}"),
            Expr::Float(x) => write!(f, "float('{}')", x.to_string().to_lowercase()),
            Expr::Truth(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Expr::Sized(text) => write!(f, "'{text}'"),
            Expr::Variable(word) => match word.to_string().as_str() {
                // Mesa's file binds these names.
                plain @ ("a" | "b" | "c" | "d" | "e") => f.write_str(plain),
                marked => write!(f, "'{marked}'"),
            },
            Expr::Operation(word, operands) => {
                write!(f, "('{word}'")?;
                operands.iter().try_for_each(|operand| write!(f, ", {operand}"))?;
                f.write_str(")")
            }
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.marks, self.name)?;
        let parts = [
            ("@", &self.size, ""),
            ("(", &self.predicates.join(","), ")"),
            (".", &self.swizzle, ""),
        ];
        let mut present = parts.into_iter().filter(|(_, part, _)| !part.is_empty());
        present.try_for_each(|(before, part, after)| write!(f, "{before}{part}{after}"))
    }
}
