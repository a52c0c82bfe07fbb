//! From statements to a [`Program`], with GLSL's types and implicit conversions.

use std::f64::consts::{LN_2, LOG2_E};

use super::parse::{Syntax, Term, is_number};
use super::spellings::{BIT_CASTS, SPELLINGS, TYPES, column, type_name};
use crate::formats::source::Diagnostic;
use crate::hash::{Map, Set};
use crate::ir::{Builder, Kind, Op, Operation, Output, Program, Scalar, Size, Type, Value};
use crate::names::UnknownName;

/// The functions that are several operations, and the number of operands of each.
const COMPOUND: [(&str, usize); 7] = [
    ("clamp", 3),
    ("saturate", 1),
    ("step", 2),
    ("smoothstep", 3),
    ("exp", 1),
    ("log", 1),
    ("tan", 1),
];

#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    kind: Kind,
}

/// A named value that nothing reads is an output, and so is a bare expression.
pub(super) fn program(syntax: &Syntax, text: &str) -> Result<Program, Diagnostic> {
    let (implied, mut emitter) = (implied_kinds(&syntax.terms), Emitter::default());
    let (mut names, mut read) = (Map::<&str, Typed>::default(), Set::default());
    let (mut values, mut results) = (Vec::<Typed>::new(), Vec::new());
    for statement in &syntax.statements {
        emitter.exact = statement.precise;
        for Term { word, operands, span } in &syntax.terms[statement.terms.clone()] {
            let operands: Vec<Typed> = operands.iter().map(|&operand| values[operand]).collect();
            let value = match (*word, &operands[..]) {
                (_, [_, ..]) => emitter.apply(word, &operands),
                ("true" | "false", _) => Ok(emitter.constant((*word == "true").into(), Kind::Bool)),
                _ if is_number(word) => emitter.number(word),
                _ => {
                    read.insert(*word);
                    let kind = implied.get(word).copied().unwrap_or(Kind::Float);
                    Ok(*names.entry(word).or_insert_with(|| emitter.input(word, kind)))
                }
            };
            values.push(value.map_err(|why| Diagnostic::new(text, span.clone(), why))?);
        }
        let (name, span) = statement.name.clone().unwrap_or(("out", 0..0));
        let fault = |why: String| Diagnostic::new(text, span.clone(), why);
        let value = match (values[statement.terms.clone()].last(), statement.kind) {
            (None, kind) => emitter.input(name, kind.unwrap_or(Kind::Float)),
            (Some(&value), kind) => {
                emitter.implicit(value, kind.unwrap_or(value.kind)).map_err(fault)?
            }
        };
        if statement.name.is_some() && names.insert(name, value).is_some() {
            return Err(fault(format!("`{name}` already has a value, and cannot get another")));
        }
        results.extend((!statement.terms.is_empty()).then_some((name, value, statement)));
    }
    for (name, Typed { value, kind }, statement) in results {
        if statement.name.is_none() || !read.contains(name) {
            emitter.builder.export(Output {
                kind,
                precise: statement.precise,
                ..Output::new(name, value)
            });
        }
    }
    let end = text.trim_end().len();
    if emitter.builder.draft.outputs.is_empty() {
        return Err(Diagnostic::new(text, end..end, "expected an expression"));
    }
    emitter.builder.finish().map_err(|error| Diagnostic::new(text, 0..0, error))
}

/// The names that can only be integers or booleans, going by the operators above them.
fn implied_kinds<'a>(terms: &[Term<'a>]) -> Map<&'a str, Kind> {
    let (mut wanted, mut kinds) = (vec![None; terms.len()], Map::default());
    for (index, term) in terms.iter().enumerate().rev() {
        for (position, &operand) in term.operands.iter().enumerate() {
            wanted[operand] = match term.word {
                "&" | "|" | "^" | "~" | "<<" | ">>" | "%" | "bitfieldReverse"
                | "intBitsToFloat" => Some(Kind::Int),
                "uintBitsToFloat" => Some(Kind::Uint),
                "&&" | "||" | "^^" | "!" => Some(Kind::Bool),
                "?" if position == 0 => Some(Kind::Bool),
                "?" | "+" | "-" | "*" | "/" | "abs" | "sign" | "min" | "max" | "clamp" => {
                    wanted[index]
                }
                _ => None,
            };
        }
        kinds.extend(
            wanted[index].filter(|_| term.operands.is_empty()).map(|kind| (term.word, kind)),
        );
    }
    kinds
}

#[derive(Default)]
struct Emitter {
    builder: Builder,
    exact: bool,
}

impl Emitter {
    fn input(&mut self, name: &str, kind: Kind) -> Typed {
        let size = if kind == Kind::Bool { Size::B1 } else { Size::B32 };
        Typed { value: self.builder.input(name, Type::new(kind, size)), kind }
    }

    fn constant(&mut self, value: Scalar, kind: Kind) -> Typed {
        Typed { value: self.builder.constant(value), kind }
    }

    fn float(&mut self, x: f64) -> Typed {
        self.constant(Scalar::from_float(Size::B32, x), Kind::Float)
    }

    fn number(&mut self, word: &str) -> Result<Typed, String> {
        let digits = word.trim_end_matches(['u', 'U']);
        let kind = if digits == word { Kind::Int } else { Kind::Uint };
        let integer = match digits.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => u32::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        match (integer, word.trim_end_matches(['f', 'F']).parse::<f32>()) {
            (Ok(bits), _) => Ok(self.constant(Scalar::new(Size::B32, bits.into()), kind)),
            (_, Ok(x)) if word.contains(['.', 'e', 'E', 'f', 'F']) => Ok(self.float(x.into())),
            _ => Err(format!("`{word}` is not a number of 32 bits")),
        }
    }

    /// Conversions and negations of constants are folded, since they only spell a literal.
    fn op(&mut self, op: Op, operands: &[Typed], kind: Kind) -> Result<Typed, String> {
        let values: Vec<Value> = operands.iter().map(|operand| operand.value).collect();
        let checked = self
            .builder
            .checked(op, &values, self.exact && op.is_float())
            .map_err(|error| error.to_string())?;
        let spells_literal = matches!(op, Op::Fneg | Op::Ineg | Op::I2f32 | Op::U2f32);
        let value = if spells_literal {
            self.builder.push_folded(Operation::new(op, &values))
        } else {
            checked
        };
        Ok(Typed { value, kind: if op.is_comparison() { Kind::Bool } else { kind } })
    }

    fn implicit(&mut self, from: Typed, kind: Kind) -> Result<Typed, String> {
        match (from.kind, kind) {
            _ if from.kind == kind => Ok(from),
            (Kind::Int, Kind::Uint | Kind::Float) | (Kind::Uint, Kind::Float) => {
                self.convert(from, kind)
            }
            _ => Err(format!(
                "expected `{}` here, found `{}`",
                type_name(kind),
                type_name(from.kind)
            )),
        }
    }

    fn convert(&mut self, from: Typed, kind: Kind) -> Result<Typed, String> {
        let op = match (from.kind, kind) {
            (Kind::Int, Kind::Float) => Op::I2f32,
            (Kind::Uint, Kind::Float) => Op::U2f32,
            (Kind::Bool, Kind::Float) => Op::B2f32,
            (Kind::Float, Kind::Int) => Op::F2i32,
            (Kind::Float, Kind::Uint) => Op::F2u32,
            (Kind::Bool, Kind::Int | Kind::Uint) => Op::B2i32,
            (Kind::Float | Kind::Int | Kind::Uint, Kind::Bool) => {
                let zero = self.constant(Scalar::new(Size::B32, 0), from.kind);
                return self.apply("!=", &[from, zero]);
            }
            _ => return Ok(Typed { kind, ..from }),
        };
        self.op(op, &[from], kind)
    }

    /// The operands, converted to the first kind that can hold them all and that `fits`.
    fn unified(
        &mut self,
        operands: &[Typed],
        fits: impl Fn(Kind) -> bool,
    ) -> Result<Vec<Typed>, String> {
        let has = |kind| operands.iter().any(|operand| operand.kind == kind);
        let widest = [Kind::Float, Kind::Uint, Kind::Int]
            .into_iter()
            .find(|&kind| has(kind))
            .unwrap_or(Kind::Bool);
        let Some(kind) = [widest, Kind::Float].into_iter().find(|&kind| fits(kind)) else {
            return Err(format!("this does not take operands of type `{}`", type_name(widest)));
        };
        operands.iter().map(|&operand| self.implicit(operand, kind)).collect()
    }

    fn apply(&mut self, word: &str, operands: &[Typed]) -> Result<Typed, String> {
        let arity = |ops: &[Option<Op>; 4]| ops.iter().flatten().next().map(|op| op.arity());
        let spelling =
            SPELLINGS.iter().find(|(own, ops)| *own == word && arity(ops) == Some(operands.len()));
        let constructor = TYPES.iter().find(|(own, _)| *own == word);
        let cast = BIT_CASTS.iter().find(|(own, ..)| *own == word);
        match (word, operands) {
            (">", &[a, b]) => self.apply("<", &[b, a]),
            ("<=", &[a, b]) => self.apply(">=", &[b, a]),
            ("mix", &[a, b, test]) if test.kind == Kind::Bool => self.apply("?", &[test, b, a]),
            ("?", &[test, ref arms @ ..]) => {
                let (test, arms) =
                    (self.implicit(test, Kind::Bool)?, self.unified(arms, |_| true)?);
                self.op(Op::Bcsel, &[test, arms[0], arms[1]], arms[0].kind)
            }
            // A shift has the type of its first operand.
            ("<<" | ">>", &[a, count]) if count.kind == Kind::Uint && a.kind == Kind::Int => {
                self.apply(word, &[a, Typed { kind: Kind::Int, ..count }])
            }
            _ if let Some((_, ops)) = spelling => {
                let operands = self.unified(operands, |kind| ops[column(kind)].is_some())?;
                let kind = operands[0].kind;
                self.op(ops[column(kind)].expect("the kind fits"), &operands, kind)
            }
            (_, &[a]) if let Some(&(_, kind)) = constructor => self.convert(a, kind),
            (_, &[a]) if let Some(&(_, from, kind)) = cast => {
                Ok(Typed { kind, ..self.implicit(a, from)? })
            }
            _ if COMPOUND.contains(&(word, operands.len())) => self.compound(word, operands),
            _ if let Some(op) = Op::from_name(word) => self.op(op, operands, op.result().kind),
            _ => {
                let known = SPELLINGS.iter().map(|own| own.0).chain(COMPOUND.map(|own| own.0));
                let known: Vec<_> =
                    known.chain(TYPES.map(|own| own.0)).chain(BIT_CASTS.map(|own| own.0)).collect();
                Err(match known.contains(&word) {
                    true => format!("`{word}` does not take {} operand(s)", operands.len()),
                    false => UnknownName::new("function", word, known).to_string(),
                })
            }
        }
    }

    fn compound(&mut self, word: &str, operands: &[Typed]) -> Result<Typed, String> {
        let operands = self.unified(operands, |kind| {
            kind == Kind::Float || word == "clamp" && kind != Kind::Bool
        })?;
        let [zero, one, minus_two, three, ln_2, log2_e] =
            [0.0, 1.0, -2.0, 3.0, LN_2, LOG2_E].map(|x| self.float(x));
        let mut apply = |word: &str, operands: &[Typed]| self.apply(word, operands);
        match (word, &operands[..]) {
            ("clamp", &[x, low, high])
                if (low.value, high.value) == (zero.value, one.value) && x.kind == Kind::Float =>
            {
                apply("fsat", &[x])
            }
            ("clamp", &[x, low, high]) => {
                apply("max", &[x, low]).and_then(|above| apply("min", &[above, high]))
            }
            ("step", &[edge, x]) => {
                apply("<", &[x, edge]).and_then(|below| apply("?", &[below, zero, one]))
            }
            ("smoothstep", &[low, high, x]) => {
                let ratio = [apply("-", &[x, low])?, apply("-", &[high, low])?];
                let t = apply("/", &ratio).and_then(|ratio| apply("fsat", &[ratio]))?;
                let slope =
                    apply("*", &[t, minus_two]).and_then(|twice| apply("+", &[three, twice]))?;
                apply("*", &[t, t]).and_then(|square| apply("*", &[square, slope]))
            }
            ("exp", &[x]) => apply("*", &[x, log2_e]).and_then(|power| apply("exp2", &[power])),
            ("log", &[x]) => apply("log2", &[x]).and_then(|log| apply("*", &[log, ln_2])),
            ("tan", _) => {
                let ratio = [apply("sin", &operands)?, apply("cos", &operands)?];
                apply("/", &ratio)
            }
            _ => apply("fsat", &operands),
        }
    }
}
