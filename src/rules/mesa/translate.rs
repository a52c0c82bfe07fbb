//! From Mesa's tuples to the rule language.
//!
//! A rule on vectors becomes a scalar rule for each component, which is called a *lane* here.

use super::definitions;
use super::fault::Fault;
use super::predicates::{self, MASKS, NO_WRAP};
use super::syntax::{Expr, Word, Written, is_variable_name};
use crate::ir::{BuildError, Kind, Op, Size, looks_like_literal};
use crate::names::UnknownName;
use crate::rules::variant::Opcode;

/// The most terms that one lane may expand to. A definition may use an operand several times.
const MAX_TERMS: usize = 2000;

/// One lane of a rule: its parts in the rule language, and its marks.
#[derive(Default)]
pub(super) struct Translation {
    /// With `.once` where Mesa has `is_used_once`.
    pub left: String,
    pub right: String,
    pub conditions: Vec<String>,
    /// The variables and operations of the left side that are floats.
    pub floats: Vec<String>,
    /// The floats that `ninf` alone covers. They may be NaN.
    pub not_infinite: Vec<String>,
    pub has_floats: bool,
    /// Whether the left side has a `~` or `contract`.
    pub inexact: bool,
    pub ignores_zero_sign: bool,
}

/// A use of a definition, within which a variable is a parameter.
#[derive(Clone, Copy)]
struct Scope<'s> {
    parameters: &'s [Expr],
    arguments: &'s [Expr],
    outer: Option<&'s Scope<'s>>,
}

/// Where an expression stands.
#[derive(Clone, Copy, Default)]
struct Place<'s> {
    lane: usize,
    /// How the user reads the value, unless it only copies it.
    kind: Option<Kind>,
    scope: Option<&'s Scope<'s>>,
}

struct Spelt {
    text: String,
    is_float: bool,
}

#[derive(Default)]
struct Translator<'w> {
    done: Translation,
    /// The variables that have `@1` or `@bool`.
    booleans: Vec<&'w str>,
    /// On the right side, predicates and flags ask nothing.
    is_on_right: bool,
    /// The float operands of the written operations that are being translated.
    float_operands: Vec<String>,
    /// The bits that an operation's users read, and its opcode.
    mask: Option<(&'static str, Word)>,
    /// Mesa truncates an integer to its operand's size. Once a 32-bit operand has had one that is
    /// too long, the later ones are truncated too.
    truncates_integers: bool,
    terms: usize,
}

impl Translation {
    pub fn lanes(rule: &Written) -> Result<Vec<Translation>, Fault> {
        (0..definitions::width(&rule.left).unwrap_or(1))
            .map(|lane| Translation::of(rule, lane))
            .collect()
    }

    fn of(rule: &Written, lane: usize) -> Result<Translation, Fault> {
        let variables = rule
            .left
            .walk()
            .filter(|part| matches!(part, Expr::Variable(_)))
            .filter_map(Expr::word);
        let booleans = variables.filter(|word| size_of(word) == "1").map(|word| word.name.as_str());
        let mut translator = Translator { booleans: booleans.collect(), ..Translator::default() };
        let place = Place { lane, ..Place::default() };
        let mut left = translator.expression(&rule.left, place)?.text;
        translator.is_on_right = true;
        let mut right = translator.expression(&rule.right, place)?.text;
        if let Some((mask, opcode)) = translator.mask {
            if rule.left.word().is_some_and(|root| root.span != opcode.span) {
                return Err(Fault::new(
                    opcode.span,
                    "a rule cannot see the other users of this value",
                ));
            }
            [left, right] = [left, right].map(|side| format!("(iand {side} {mask})"));
        }
        if !left.starts_with('(') {
            left = format!("(mov {left})");
        }
        Ok(Translation { left, right: without_once(&right), ..translator.done })
    }
}

pub(super) fn without_once(text: &str) -> String {
    text.replace(".once", "")
}

/// The number of bits that `@32`, `@float16` or `@bool` asks for, if any.
fn size_of(word: &Word) -> &str {
    if word.size == "bool" { "1" } else { word.size.trim_start_matches(char::is_alphabetic) }
}

/// Gives an expression the size of a word, unless it has a size.
fn sized(mut text: String, word: &Word) -> String {
    let head = text.find(' ').unwrap_or(text.len());
    if !size_of(word).is_empty() && !text[..head].contains('@') {
        text.insert_str(head, &format!("@{}", size_of(word)));
    }
    text
}

impl Translator<'_> {
    fn expression(&mut self, expr: &Expr, place: Place) -> Result<Spelt, Fault> {
        self.terms += 1;
        let text = match expr {
            &Expr::Integer(x) if self.truncates_integers && i32::try_from(x).is_err() => {
                format!("{:#x}", x as u32)
            }
            // To Mesa an integer is a bit pattern, even where a float is read.
            &Expr::Integer(x) if x == 0 || place.kind.is_some_and(|kind| kind != Kind::Float) => {
                x.to_string()
            }
            &Expr::Integer(x) => format!("{}{:#x}", if x < 0 { "-" } else { "" }, x.unsigned_abs()),
            Expr::Float(x) => format!("{x:?}").to_lowercase(),
            Expr::Truth(truth) => truth.to_string(),
            Expr::Sized(text) => text.clone(),
            Expr::Variable(word) => match place.scope {
                Some(scope) => return self.argument(word, scope, place),
                None => self.variable(word, place)?,
            },
            Expr::Operation(word, operands) => {
                return self.operation(
                    word,
                    operands,
                    Place { lane: word.swizzled(place.lane), ..place },
                );
            }
        };
        Ok(Spelt { text, is_float: false })
    }

    fn argument(&mut self, name: &Word, scope: &Scope, place: Place) -> Result<Spelt, Fault> {
        let mut pairs = scope.parameters.iter().filter_map(Expr::word).zip(scope.arguments);
        let (parameter, argument) = pairs
            .find(|(own, _)| own.name == name.name)
            .expect("a definition names only its parameters");
        let spelt = self.expression(
            argument,
            Place { lane: name.swizzled(place.lane), scope: scope.outer, ..place },
        )?;
        if scope.outer.is_none() && place.kind == Some(Kind::Float) {
            self.float_operands.push(spelt.text.clone());
        }
        Ok(Spelt { text: sized(spelt.text, parameter), ..spelt })
    }

    fn variable(&mut self, word: &Word, place: Place) -> Result<String, Fault> {
        if !is_variable_name(&word.name) {
            return Err(Fault::new(
                word.span.clone(),
                format!("`{}` cannot name a variable", word.name),
            ));
        }
        let lane = word.swizzled(place.lane);
        let name = if lane == 0 { word.name.clone() } else { format!("{}_{lane}", word.name) };
        for condition in predicates::of_variable(word, place.kind, lane)? {
            self.require(condition, &name);
        }
        if place.kind == Some(Kind::Float) {
            self.note_float(&name);
        }
        Ok(sized(name, word))
    }

    fn operation(&mut self, word: &Word, operands: &[Expr], place: Place) -> Result<Spelt, Fault> {
        let fault = |message: String| Fault::new(word.span.clone(), message);
        let name = word.name.to_ascii_lowercase();
        let is_written = place.scope.is_none();
        if self.terms > MAX_TERMS && is_written {
            return Err(fault(format!("the rule expands past the limit of {MAX_TERMS} terms")));
        }
        let first_operand = self.float_operands.len();
        let is_boolean = |index: usize| {
            is_written && operands.get(index).is_some_and(|operand| self.is_boolean(operand))
        };
        let mut spelt = if let Some(count) = definitions::gathered(word) {
            let operand = operands.get(place.lane).filter(|_| operands.len() == count);
            let operand =
                operand.ok_or_else(|| fault(format!("`{name}` has {count} components")))?;
            self.expression(operand, Place { lane: 0, ..place })?
        } else if let Some(definition) = definitions::find(&name, is_boolean) {
            let parameters = definition.left.operands();
            if parameters.len() != operands.len() {
                return Err(fault(format!("`{name}` takes {} operand(s)", parameters.len())));
            }
            let scope = Scope { parameters, arguments: operands, outer: place.scope };
            self.expression(&definition.right, Place { scope: Some(&scope), ..place })?
        } else {
            self.built_in(word, &name, operands, place)?
        };
        spelt.text = sized(spelt.text, word);
        self.done.inexact |= word.is_inexact() && !self.is_on_right;
        if is_written {
            let mut floats = self.float_operands.split_off(first_operand);
            if spelt.is_float {
                self.note_float(&spelt.text);
                floats.push(spelt.text.clone());
            }
            self.flags(word, &spelt.text, &floats)?;
        }
        Ok(spelt)
    }

    /// An operation whose opcode eggshade has.
    fn built_in(
        &mut self,
        word: &Word,
        name: &str,
        operands: &[Expr],
        place: Place,
    ) -> Result<Spelt, Fault> {
        let unknown = || {
            let known = Opcode::names().chain(definitions::names());
            Fault::unknown(word.span.clone(), UnknownName::new("opcode", &word.name, known))
        };
        let op = Opcode::from_name(name).ok_or_else(unknown)?.model();
        if operands.len() != op.arity() {
            return Err(Fault::new(word.span.clone(), BuildError::Arity(op, operands.len())));
        }
        let mut spelt = Vec::new();
        for (index, (slot, operand)) in op.operands().iter().zip(operands).enumerate() {
            let copies_bits = matches!(op, Op::Bcsel | Op::Mov) && op.copies(index);
            let is_long = matches!(operand, Expr::Integer(x) if x.unsigned_abs() > u32::MAX.into());
            self.truncates_integers |= is_long && slot.size == Some(Size::B32);
            let kind = Some(slot.kind).filter(|_| !copies_bits);
            spelt.push(self.expression(operand, Place { kind, ..place })?.text);
            if place.scope.is_none() && slot.kind == Kind::Float {
                self.float_operands.push(spelt[index].clone());
            }
        }
        for &(.., condition) in
            NO_WRAP.iter().filter(|&&(promise, own, _)| own == op && word.has(promise))
        {
            self.require(&condition.replace('%', &spelt[1]), &spelt[0]);
        }
        self.done.has_floats |= op.is_float();
        let once = if word.has("is_used_once") { ".once" } else { "" };
        Ok(Spelt {
            text: format!("({name}{once} {})", spelt.join(" ")),
            is_float: op.result().kind == Kind::Float,
        })
    }

    fn is_boolean(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Variable(word) => self.booleans.contains(&word.name.as_str()),
            Expr::Operation(word, _) => {
                ["i2i1", "u2u1"].contains(&word.name.as_str())
                    || Op::from_name(&word.name).is_some_and(Op::is_comparison)
            }
            _ => false,
        }
    }

    /// The predicates and flags of an operation. `floats` are those that it reads and makes.
    fn flags(&mut self, word: &Word, operation: &str, floats: &[String]) -> Result<(), Fault> {
        let mut floats = floats
            .iter()
            .filter(|float| !looks_like_literal(float))
            .map(|float| without_once(float));
        match (word.has("nnan"), word.has("ninf")) {
            _ if self.is_on_right => return Ok(()),
            (true, true) => floats.by_ref().for_each(|float| self.require("(finite $)", &float)),
            (true, false) => floats.by_ref().for_each(|float| self.require("(number $)", &float)),
            (false, true) => self.done.not_infinite.extend(floats),
            (false, false) => {}
        }
        for predicate in &word.predicates {
            let is_promise = NO_WRAP
                .iter()
                .any(|&(promise, op, _)| promise == predicate && op.name() == word.name);
            match (predicate.as_str(), MASKS.iter().find(|(known, _)| known == predicate)) {
                (_, Some(&(_, mask))) => self.mask = Some((mask, word.clone())),
                ("nsz" | "is_only_used_as_float_nsz", _) => self.done.ignores_zero_sign = true,
                _ if is_promise => {}
                _ => predicates::meaning(predicate, None, &word.span)?
                    .iter()
                    .for_each(|condition| self.require(condition, operation)),
            }
        }
        Ok(())
    }

    fn require(&mut self, template: &str, subject: &str) {
        let condition = without_once(&template.replace('$', subject));
        if !self.is_on_right && !self.done.conditions.contains(&condition) {
            self.done.conditions.push(condition);
        }
    }

    fn note_float(&mut self, value: &str) {
        let value = without_once(value);
        if !self.is_on_right && !self.done.floats.contains(&value) {
            self.done.floats.push(value);
        }
    }
}
