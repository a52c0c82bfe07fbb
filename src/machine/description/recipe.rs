//! The language in which a target file says how an operation is lowered.
//!
//! A recipe is a list of steps, one a line or separated by `;`, on the operands `a`, `b`, `c` and
//! `d`. The last step gives the result. `docs/backend.md` has the grammar.

use super::vocabulary::{Condition, Modifiers, Opcode, Ty, TypeClass};
use crate::ir::{Op, Scalar, Size};
use crate::names::UnknownName;

/// The names of an operation's operands, which are the first variables of its recipes.
const OPERANDS: [&str; 4] = ["a", "b", "c", "d"];

/// One way to lower an operation.
#[derive(Debug)]
pub(crate) enum Recipe {
    /// Convert the operands to this type, operate there, and convert the result back.
    Via(Ty),
    /// Follow the steps, if the preconditions hold.
    Steps(Vec<Precondition>, Vec<RecipeStep>),
}

/// What must hold for a recipe to be used.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Precondition {
    Constant(usize),
    /// The operand's value is one that this 16-bit type holds.
    Fits(usize, Ty),
    NotDriver,
}

/// A step defines the next variable.
#[derive(Debug)]
pub(crate) enum RecipeStep {
    Operation { op: Op, size: Option<Size>, operands: Vec<Operand> },
    Machine(MachineStep),
}

#[derive(Debug)]
pub(crate) struct MachineStep {
    pub opcode: Opcode,
    pub condition: Option<Condition>,
    pub saturate: bool,
    pub ty: TypeName,
    pub sources: Vec<Operand>,
    /// The variable that holds the boolean that a `sel` chooses by.
    pub predicate: Option<usize>,
    /// If it writes only one field of the result: its number, and the variable that has the others.
    pub field: Option<(u8, Option<usize>)>,
    /// Whether a later step writes over a field of it, so that it cannot be shared.
    pub overwritten: bool,
}

/// A machine type, or a class at the size of the operation that is being lowered.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TypeName {
    Fixed(Ty),
    Sized(TypeClass),
}

/// A source in a recipe, such as `-a` or `b:uw[1]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub atom: Atom,
    pub modifiers: Modifiers,
    /// The type to read it in, and the number of the field of that type.
    pub view: Option<(TypeName, Atom)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Atom {
    Variable(usize),
    Integer(i64),
    Float(f64),
    /// A number that depends on the size of the operation, given in bits.
    Sized(fn(u32) -> u64),
}

impl Atom {
    /// The bits of a literal of `bytes` bytes, in the recipe of an operation on `n` bits.
    pub fn literal(self, bytes: u8, n: u32) -> Option<u64> {
        let bits = match self {
            Self::Variable(_) => return None,
            Self::Integer(number) => number as u64,
            Self::Float(x) => Scalar::from_float(TypeClass::Float.sized(bytes)?.size(), x).bits(),
            Self::Sized(of) => of(n),
        };
        Some(bits & Ty::raw(bytes).mask())
    }
}

fn mantissa_bits(n: u32) -> u32 {
    match n {
        ..=16 => 10,
        32 => 23,
        _ => 52,
    }
}

impl Recipe {
    /// Reads a recipe for `op`, or says what is wrong with it.
    pub fn parse(text: &str, op: Op) -> Result<Self, String> {
        if let Some(ty) = text.trim().strip_prefix("via ") {
            return Ty::parse(ty.trim()).map(Self::Via);
        }
        let names = OPERANDS[..op.operands().len()].to_vec();
        let mut reader = Reader { operands: names.len(), names, steps: Vec::new() };
        let mut preconditions = Vec::new();
        for line in text.split([';', '\n']) {
            match *line.split_whitespace().collect::<Vec<_>>() {
                [] => {}
                ["unless", "driver"] => preconditions.push(Precondition::NotDriver),
                ["if", name, test] => preconditions.push(reader.precondition(name, test)?),
                [name, "=", head, ref operands @ ..] => reader.step(name, head, operands)?,
                [head, ref operands @ ..] => reader.step("", head, operands)?,
            }
        }
        if reader.steps.is_empty() {
            return Err("the recipe has no step".into());
        }
        Ok(Self::Steps(preconditions, reader.steps))
    }
}

struct Reader<'t> {
    /// The name of each variable so far.
    names: Vec<&'t str>,
    operands: usize,
    steps: Vec<RecipeStep>,
}

impl<'t> Reader<'t> {
    fn variable(&self, name: &str) -> Result<usize, String> {
        let found = self.names.iter().rposition(|&known| known == name);
        found.ok_or_else(|| format!("`{name}` is neither an operand nor set by an earlier step"))
    }

    fn precondition(&self, name: &str, test: &str) -> Result<Precondition, String> {
        let operand = self.variable(name)?;
        match test {
            _ if operand >= self.operands => Err(format!("`{name}` is not an operand")),
            "const" => Ok(Precondition::Constant(operand)),
            "w" => Ok(Precondition::Fits(operand, Ty::W)),
            "uw" => Ok(Precondition::Fits(operand, Ty::Uw)),
            _ => Err(format!("`{test}` is none of the tests `const`, `w` and `uw`")),
        }
    }

    fn step(&mut self, target: &'t str, head: &str, words: &[&str]) -> Result<(), String> {
        let (name, field) = indexed(target);
        let step = match head.split_once(':') {
            Some((head, ty)) => {
                let step = self.machine(head, type_name(ty)?, words)?;
                let field = field.map(|field| self.field(name, field)).transpose()?;
                RecipeStep::Machine(MachineStep { field, ..step })
            }
            None if field.is_some() => return Err("only an instruction can write a field".into()),
            None => self.operation(head, words)?,
        };
        self.steps.push(step);
        self.names.push(name);
        Ok(())
    }

    /// Reads the destination `name[field]`.
    fn field(&mut self, name: &str, field: &str) -> Result<(u8, Option<usize>), String> {
        let number = field.parse().ok().filter(|&number: &u8| number < 8);
        let number = number.ok_or_else(|| format!("`{field}` is not the number of a field"))?;
        let Ok(variable) = self.variable(name) else { return Ok((number, None)) };
        let earlier = variable.checked_sub(self.operands).map(|index| &mut self.steps[index]);
        let Some(RecipeStep::Machine(earlier)) = earlier else {
            return Err(format!("`{name}` must come from an instruction to have a field written"));
        };
        earlier.overwritten = true;
        Ok((number, Some(variable)))
    }

    fn operation(&self, head: &str, words: &[&str]) -> Result<RecipeStep, String> {
        let (name, size) = match head.split_once('@') {
            Some((name, bits)) => (name, Some(size_named(bits)?)),
            None => (head, None),
        };
        let op = op_named(name)?;
        Ok(RecipeStep::Operation {
            op,
            size,
            operands: self.operands(name, words, op.operands().len())?,
        })
    }

    fn machine(&self, head: &str, ty: TypeName, words: &[&str]) -> Result<MachineStep, String> {
        let (head, saturate) = head.strip_suffix(".sat").map_or((head, false), |rest| (rest, true));
        let (name, condition) = match head.rsplit_once('.') {
            Some((name, last)) if name != "math" => (name, Some(Condition::parse(last)?)),
            _ => (head, None),
        };
        let opcode = Opcode::parse_real(name)?;
        let (predicate, words) = match words.split_first() {
            Some((first, rest)) if let Some(name) = first.strip_suffix('?') => {
                (Some(self.variable(name)?), rest)
            }
            _ => (None, words),
        };
        let decides = opcode.chooses() || opcode == Opcode::Cmp;
        if usize::from(condition.is_some()) + usize::from(predicate.is_some())
            != usize::from(decides)
            || predicate.is_some() && opcode != Opcode::Sel
        {
            return Err("`cmp` and `csel` take a condition, `sel` a condition or a predicate, \
                        and other instructions neither"
                .into());
        }
        let sources = self.operands(name, words, opcode.arity())?;
        let (field, overwritten) = (None, false);
        Ok(MachineStep { opcode, condition, saturate, ty, sources, predicate, field, overwritten })
    }

    fn operands(&self, of: &str, words: &[&str], count: usize) -> Result<Vec<Operand>, String> {
        if words.len() != count {
            return Err(format!("`{of}` takes {count} operands, not {}", words.len()));
        }
        words.iter().map(|word| self.operand(word)).collect()
    }

    fn operand(&self, word: &str) -> Result<Operand, String> {
        let (mut word, view) = match word.split_once(':') {
            Some((word, view)) => {
                let (ty, field) = indexed(view);
                (word, Some((type_name(ty)?, self.atom(field.unwrap_or("0"))?)))
            }
            None => (word, None),
        };
        let mut strip = |mark: char| {
            let marked = word.starts_with(mark);
            word = word.trim_matches(mark);
            marked
        };
        let modifiers = Modifiers { invert: strip('~'), negate: strip('-'), abs: strip('|') };
        if modifiers.invert && modifiers.is_arithmetic() {
            return Err("`~` does not combine with other modifiers".into());
        }
        Ok(Operand { atom: self.atom(word)?, modifiers, view })
    }

    fn atom(&self, word: &str) -> Result<Atom, String> {
        let not_a_number = || format!("`{word}` is not a number");
        Ok(match word {
            "N" => Atom::Sized(u64::from),
            "TOP" => Atom::Sized(|n| u64::from(n - 1)),
            "SIGN" => Atom::Sized(|n| 1 << (n - 1)),
            "MANTISSA" => Atom::Sized(|n| mantissa_bits(n).into()),
            "BIAS" => Atom::Sized(|n| (1 << n.saturating_sub(mantissa_bits(n) + 2)) - 1),
            "inf" => Atom::Float(f64::INFINITY),
            _ if !word.starts_with(|c: char| c.is_ascii_digit()) => {
                Atom::Variable(self.variable(word)?)
            }
            _ if let Some(hex) = word.strip_prefix("0x") => {
                Atom::Integer(u64::from_str_radix(hex, 16).map_err(|_| not_a_number())? as i64)
            }
            _ if word.contains('.') => Atom::Float(word.parse().map_err(|_| not_a_number())?),
            _ => Atom::Integer(word.parse().map_err(|_| not_a_number())?),
        })
    }
}

/// Splits `name[index]`.
fn indexed(word: &str) -> (&str, Option<&str>) {
    let parts = word.strip_suffix(']').and_then(|word| word.split_once('['));
    parts.map_or((word, None), |(name, index)| (name, Some(index)))
}

fn type_name(word: &str) -> Result<TypeName, String> {
    Ok(match word {
        "F" => TypeName::Sized(TypeClass::Float),
        "I" => TypeName::Sized(TypeClass::Signed),
        "U" => TypeName::Sized(TypeClass::Unsigned),
        _ => TypeName::Fixed(Ty::parse(word)?),
    })
}

pub(super) fn size_named(bits: &str) -> Result<Size, String> {
    let size = bits.parse().ok().and_then(Size::from_bits);
    size.ok_or_else(|| format!("`{bits}` is not a size: they are 1, 8, 16, 32 and 64"))
}

pub(super) fn op_named(name: &str) -> Result<Op, String> {
    let unknown = || UnknownName::new("opcode", name, Op::ALL.iter().map(|op| op.name()));
    Op::from_name(name).ok_or_else(|| unknown().to_string())
}
