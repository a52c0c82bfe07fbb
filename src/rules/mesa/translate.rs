//! From Mesa's tuples to the rule language.

use super::predicates::{INTEGER_MEANINGS, MASKS, MEANINGS, PROFITABILITY, PROMISES};
use super::python::{self, Entry, Item, Value};
use crate::formats::source::{Diagnostic, Span};
use crate::ir::{BuildError, Kind, Op, Size, looks_like_literal};
use crate::names::UnknownName;
use crate::rules::variant::Opcode;

/// Whether a file of rules is in Mesa's notation, going by its first line of code.
pub(in crate::rules) fn is_mesa(text: &str) -> bool {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut code = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let Some(first) = code.next() else { return !text.contains(';') };
    match first.strip_prefix('(').map(str::trim_start) {
        Some("") => code.next().is_some_and(|line| line.starts_with('(')),
        Some(rest) => rest.starts_with(['(', '\'', '"']) || rest.starts_with("ignore_exact"),
        None => first.contains('[') || first.ends_with(':'),
    }
}

fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether Mesa's notation takes the word for a variable.
pub(super) fn is_variable_name(word: &str) -> bool {
    is_plain(word)
        && !looks_like_literal(word)
        && matches!(python::atom(word), Some(Value::Word(_)))
}

/// Why a rule has no translation.
pub(super) enum TranslationError {
    Opcode(Span, UnknownName),
    Predicate(Span, UnknownName),
    Other(Span, String),
}

impl TranslationError {
    fn at(span: &Span, message: impl ToString) -> Self {
        Self::Other(span.clone(), message.to_string())
    }

    pub fn diagnostic(self, text: &str) -> Diagnostic {
        match self {
            TranslationError::Opcode(span, name) | TranslationError::Predicate(span, name) => {
                Diagnostic::unknown(text, span, name)
            }
            TranslationError::Other(span, message) => Diagnostic::new(text, span, message),
        }
    }
}

/// The parts of a rule in the rule language, and its marks.
#[derive(Default)]
pub(super) struct Translation {
    pub name: String,
    pub left: String,
    pub right: String,
    pub conditions: Vec<String>,
    /// The variables and operations of the left side that are floats.
    pub floats: Vec<String>,
    pub has_floats: bool,
    /// Whether the left side has a `~`.
    pub inexact: bool,
    pub ignores_zero_sign: bool,
    /// The bits that an operation's users read, and the operation.
    mask: Option<(&'static str, Span)>,
    /// Mesa truncates an integer to its operand's size. Once a 32-bit operand has had one that is
    /// too long, the later ones are truncated too.
    truncates_integers: bool,
}

/// An opcode or a variable as Mesa writes it, such as `~fadd@32(is_used_once)` or `#a@bool`.
struct Word<'a> {
    marks: &'a str,
    name: &'a str,
    /// With its `@`.
    size: String,
    predicates: Vec<&'a str>,
}

impl<'a> Word<'a> {
    fn parse(text: &'a str, span: &Span) -> Result<Word<'a>, TranslationError> {
        let (marks, rest) = text.split_at(text.find(|c| !"~!#".contains(c)).unwrap_or(text.len()));
        let (rest, predicates) = rest.split_once('(').unwrap_or((rest, ")"));
        let (name, ty) = rest.split_once('@').unwrap_or((rest, ""));

        let fault = |message| TranslationError::at(span, message);
        if text.contains('.') {
            return Err(fault("a swizzle needs vectors, and eggshade's rules are scalar"));
        }
        let is_well_formed = !name.is_empty() && is_plain(name) && is_plain(ty);
        let Some(predicates) = predicates.strip_suffix(')').filter(|_| is_well_formed) else {
            return Err(fault("expected a name, then perhaps @SIZE and (PREDICATE)"));
        };
        let size = match (ty, ty.trim_start_matches(char::is_alphabetic)) {
            ("bool", _) => "@1".to_owned(),
            (_, "") => String::new(),
            (_, bits) => format!("@{bits}"),
        };
        let predicates = predicates.split(',').map(str::trim).filter(|p| !p.is_empty()).collect();
        Ok(Word { marks, name, size, predicates })
    }
}

impl Translation {
    pub fn of(entry: &Entry, name: String) -> Result<Translation, TranslationError> {
        let mut translation = Translation::default();
        translation.left = translation.expression(&entry.left, None)?;
        let (floats, inexact) = (translation.floats.clone(), translation.inexact);
        translation.right = translation.expression(&entry.right, None)?;
        match &translation.mask {
            Some((mask, span)) if *span == entry.left.span => {
                translation.left = format!("(iand {} {mask})", translation.left);
                translation.right = format!("(iand {} {mask})", translation.right);
            }
            Some((_, span)) => {
                return Err(TranslationError::at(
                    span,
                    "a rule cannot see the other users of this value",
                ));
            }
            None => {}
        }
        Ok(Translation { name, floats, inexact, ..translation })
    }

    /// `kind` is how the user reads the value, unless it only copies it.
    fn expression(&mut self, item: &Item, kind: Option<Kind>) -> Result<String, TranslationError> {
        Ok(match &item.value {
            &Value::Integer(x) if self.truncates_integers && i32::try_from(x).is_err() => {
                format!("{:#x}", x as u32)
            }
            // To Mesa an integer is a bit pattern, even where a float is read.
            &Value::Integer(x) if x == 0 || kind.is_some_and(|kind| kind != Kind::Float) => {
                x.to_string()
            }
            &Value::Integer(x) => {
                format!("{}{:#x}", if x < 0 { "-" } else { "" }, x.unsigned_abs())
            }
            Value::Float(x) => format!("{x:?}").to_lowercase(),
            Value::Word(text)
                if looks_like_literal(text) && !text.contains([' ', '(', ')', ';']) =>
            {
                text.clone()
            }
            Value::Word(text) => self.variable(text, &item.span, kind)?,
            Value::Tuple(items) => self.operation(&items[0], &items[1..], &item.span)?,
        })
    }

    fn variable(
        &mut self,
        text: &str,
        span: &Span,
        kind: Option<Kind>,
    ) -> Result<String, TranslationError> {
        let word = Word::parse(text, span)?;
        let name = word.name;
        if !is_variable_name(name) {
            return Err(TranslationError::at(span, format!("`{name}` cannot name a variable")));
        }
        if word.marks.contains('#') {
            self.require("(const $)", name);
            if word.predicates.contains(&"is_not_const_zero") {
                self.require("(nonzero $)", name);
            }
        }
        if text.contains("@bool") && word.size != "@1" {
            self.require("(ult (iadd $ 1) 2)", name);
        }
        if word.predicates.contains(&"is_pos_power_of_two") && kind == Some(Kind::Int) {
            self.require("(ige $ 0)", name);
        }
        word.predicates
            .iter()
            .try_for_each(|predicate| self.predicate(predicate, name, kind, span))?;
        if kind == Some(Kind::Float) {
            self.note_float(name);
        }
        Ok(format!("{name}{}", word.size))
    }

    fn operation(
        &mut self,
        head: &Item,
        operands: &[Item],
        span: &Span,
    ) -> Result<String, TranslationError> {
        let Value::Word(text) = &head.value else {
            return Err(TranslationError::at(&head.span, "expected an opcode"));
        };
        let name =
            text.trim_start_matches(['~', '!']).split(['@', '(', '.']).next().unwrap_or_default();
        let unknown = || {
            TranslationError::Opcode(
                head.span.clone(),
                UnknownName::new("opcode", name, Opcode::names()),
            )
        };
        let op = Opcode::from_name(&name.to_ascii_lowercase()).ok_or_else(unknown)?.model();
        let word = Word::parse(text, &head.span)?;
        if operands.len() != op.arity() {
            return Err(TranslationError::at(span, BuildError::Arity(op, operands.len())));
        }
        let mut spelt = Vec::new();
        for (index, (slot, operand)) in op.operands().iter().zip(operands).enumerate() {
            let copies_bits = matches!(op, Op::Bcsel | Op::Mov) && op.copies(index);
            let is_long =
                matches!(operand.value, Value::Integer(x) if x.unsigned_abs() > u32::MAX.into());
            self.truncates_integers |= is_long && slot.size == Some(Size::B32);
            spelt.push(self.expression(operand, Some(slot.kind).filter(|_| !copies_bits))?);
        }
        let expression = format!("({name}{} {})", word.size, spelt.join(" "));
        self.has_floats |= op.is_float();
        self.inexact |= word.marks.contains('~');
        let read = op.operands().iter().zip(&spelt).filter(|(slot, _)| slot.kind == Kind::Float);
        let mut floats: Vec<&str> = read.map(|(_, operand)| operand.as_str()).collect();
        if op.result().kind == Kind::Float {
            self.note_float(&expression);
            floats.push(&expression);
        }
        for predicate in word.predicates {
            match predicate {
                "nsz" => self.ignores_zero_sign = true,
                "nnan" => floats.iter().for_each(|float| self.require("(number $)", float)),
                "ninf" => floats.iter().for_each(|float| self.require("(finite $)", float)),
                _ => match MASKS.iter().find(|&&(known, _)| known == predicate) {
                    Some(&(_, mask)) => self.mask = Some((mask, span.clone())),
                    None => self.predicate(predicate, &expression, None, &head.span)?,
                },
            }
        }
        Ok(expression)
    }

    fn predicate(
        &mut self,
        name: &str,
        subject: &str,
        kind: Option<Kind>,
        span: &Span,
    ) -> Result<(), TranslationError> {
        if PROMISES.contains(&name) {
            let message = format!("`{name}` is a promise of the source, which a rule cannot see");
            return Err(TranslationError::at(span, message));
        }
        let of_integers =
            INTEGER_MEANINGS.iter().filter(|_| matches!(kind, Some(Kind::Int | Kind::Uint)));
        match of_integers.chain(MEANINGS).find(|&&(known, _)| known == name) {
            Some((_, conditions)) => {
                conditions.iter().for_each(|condition| self.require(condition, subject))
            }
            None if PROFITABILITY.contains(&name) => {}
            None => {
                let known = MEANINGS.iter().map(|(known, _)| known).chain(PROFITABILITY);
                let unknown = UnknownName::new("predicate", name, known.copied());
                return Err(TranslationError::Predicate(span.clone(), unknown));
            }
        }
        Ok(())
    }

    fn require(&mut self, template: &str, subject: &str) {
        let condition = template.replace('$', subject);
        if !looks_like_literal(subject) && !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
    }

    fn note_float(&mut self, value: &str) {
        if !self.floats.iter().any(|known| known == value) {
            self.floats.push(value.to_owned());
        }
    }
}
