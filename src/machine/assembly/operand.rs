//! Reads the operands of an instruction.

use std::str::FromStr;

use super::require;
use crate::ir::Scalar;
use crate::machine::description::{Modifiers, Ty};
use crate::machine::emitter::syntax::{Operand, Region, Register};

pub(super) fn number<T: FromStr>(word: &str) -> Result<T, String> {
    word.parse().map_err(|_| format!("`{word}` is not a number, or is too large"))
}

fn typed(word: &str) -> Result<(&str, Ty), String> {
    let (rest, ty) = word.rsplit_once(':').ok_or_else(|| format!("`{word}` has no type"))?;
    Ok((rest, Ty::parse(ty)?))
}

pub(super) fn destination(word: &str) -> Result<Region, String> {
    require!(!word.contains(';'), "a destination has only a stride, as in `r2.0<1>:f`");
    region(word)
}

/// Reads a register with a region in any of its three forms.
pub(super) fn region(word: &str) -> Result<Region, String> {
    let (rest, ty) = typed(word)?;
    let parts = rest.strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let (name, shape) = parts.ok_or_else(|| format!("`{word}` has no region"))?;
    let (name, start) = name.split_once('.').unwrap_or((name, "0"));
    let register = match name.strip_prefix('r') {
        Some(digits) => Register::General(number(digits)?),
        None if name == "null" => Register::Null,
        None if name == "acc0" => Register::Accumulator,
        None => return Err(format!("the register `{name}` is not modelled")),
    };
    let shape = shape.split([';', ',']).map(number).collect::<Result<Vec<u8>, _>>()?;
    let (vertical, width, horizontal) = match shape[..] {
        [stride] | [stride, 0] => (stride, 1, 0),
        [vertical, horizontal] => (vertical, vertical / horizontal, horizontal),
        [vertical, width, horizontal] => (vertical, width, horizontal),
        _ => (0, 0, 0),
    };
    require!(width > 0, "`{word}` has no rows");
    Ok(Region { register, start: number(start)?, vertical, width, horizontal, ty })
}

pub(super) fn source(word: &str) -> Result<Operand, String> {
    if !word.contains('<') {
        let (text, ty) = typed(word)?;
        return Ok(Operand::Immediate(immediate(text, ty)?, ty));
    }
    let mut rest = word;
    let mut strip = |mark: &str| rest.strip_prefix(mark).map(|stripped| rest = stripped).is_some();
    let modifiers = Modifiers { invert: strip("~"), negate: strip("-"), abs: strip("(abs)") };
    Ok(Operand::Region(region(rest)?, modifiers))
}

fn immediate(text: &str, ty: Ty) -> Result<u64, String> {
    let too_large = || format!("`{text}` does not fit the type `{}`", ty.name());
    let hex = |digits| u64::from_str_radix(digits, 16).map_err(|_| too_large());
    if let Some(digits) = text.strip_prefix("0x") {
        return Some(hex(digits)?).filter(|&bits| bits <= ty.mask()).ok_or_else(too_large);
    }
    if !ty.is_float() {
        let value: i128 = number(text)?;
        let bits = value as u64 & ty.mask();
        return (ty.integer(bits) == value).then_some(bits).ok_or_else(too_large);
    }
    let size = ty.size();
    let Some((kind, payload)) = text.strip_suffix(')').and_then(|text| text.split_once("nan(0x"))
    else {
        return Ok(Scalar::from_float(size, number(text)?).bits());
    };
    let base = Scalar::from_float(size, if kind.ends_with('q') { f64::NAN } else { f64::INFINITY });
    let sign = if kind.starts_with('-') { ty.sign_bit() } else { 0 };
    Ok(sign | base.bits() | hex(payload)? & ty.mask())
}

/// Reads the table of a `bfn`: a number, or the formula that the disassembler spells it as.
pub(super) fn truth_table(text: &str) -> Result<u8, String> {
    /// The longest formula has 40 characters. The limit bounds the recursion.
    const LONGEST: usize = 200;
    let table = match text.strip_prefix("0x") {
        Some(digits) => u8::from_str_radix(digits, 16).ok(),
        None => (text.len() <= LONGEST).then(|| formula(text)).flatten(),
    };
    table.ok_or_else(|| format!("`{text}` is no truth table"))
}

fn formula(text: &str) -> Option<u8> {
    type Apply = fn(u8, u8) -> u8;
    let operators: [(char, Apply); 3] =
        [('|', |a, b| a | b), ('^', |a, b| a ^ b), ('&', |a, b| a & b)];
    for (operator, apply) in operators {
        let mut depth = 0;
        let outermost = text.char_indices().find(|&(_, c)| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && c == operator
        });
        if let Some((at, _)) = outermost {
            return Some(apply(formula(&text[..at])?, formula(&text[at + 1..])?));
        }
    }
    match text {
        "s0" => Some(0xaa),
        "s1" => Some(0xcc),
        "s2" => Some(0xf0),
        "zeros" => Some(0),
        "ones" => Some(0xff),
        _ if let Some(rest) = text.strip_prefix('~') => Some(!formula(rest)?),
        _ => formula(text.strip_prefix('(')?.strip_suffix(')')?),
    }
}
