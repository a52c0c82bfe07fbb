//! What one lane of one instruction computes. This is written independently of the
//! interpreter, so that the two check each other.
//!
//! Extended math is correctly rounded here, where the hardware only approximates it.

use std::cmp::Ordering;

use crate::ir::{Scalar, Size};
use crate::machine::description::{Condition, Modifiers, Opcode, Ty};
use crate::machine::emitter::syntax::Statement;

/// A source as it was read.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub bits: u64,
    pub ty: Ty,
    pub modifiers: Modifiers,
}

/// All that one lane of an instruction reads.
pub(super) struct Lane<'s> {
    pub statement: &'s Statement,
    pub sources: &'s [Reading],
    /// What a `sel` chooses by.
    pub predicate: bool,
    pub accumulator: Option<i128>,
    /// Whether float arithmetic flushes denormals. Intel's drivers never ask that of halves.
    pub flush: bool,
}

pub(super) struct Outcome {
    pub bits: u64,
    /// An integer result before it was cut to size, as the accumulator keeps it.
    pub unrounded: Option<i128>,
    pub flag: Option<bool>,
}

#[derive(Clone, Copy)]
enum Number {
    Float(f64),
    Integer(i128),
    /// A float that is only copied, so that a NaN keeps its payload and a denormal stays one.
    Copied(u64),
}

impl Reading {
    fn float_bits(self) -> u64 {
        let magnitude =
            if self.modifiers.abs { self.bits & !self.ty.sign_bit() } else { self.bits };
        if self.modifiers.negate { magnitude ^ self.ty.sign_bit() } else { magnitude }
    }

    fn integer(self) -> i128 {
        let Modifiers { negate, abs, invert } = self.modifiers;
        let mut value =
            self.ty.integer(if invert { !self.bits & self.ty.mask() } else { self.bits });
        value = if abs { value.abs() } else { value };
        value = if negate { -value } else { value };
        // The lowest `d` is its own negation; other types keep the extra bit.
        if self.ty == Ty::D { (value as i32).into() } else { value }
    }
}

pub(super) fn execute(lane: &Lane) -> Result<Outcome, String> {
    let Statement { opcode, destination, condition, .. } = *lane.statement;
    let condition = condition.map(|(condition, _)| condition);
    let ty = destination.ty;
    let undefined = || format!("this `{}` has no meaning", opcode.name());
    let result = match (opcode, condition) {
        (Opcode::Cmp, Some(condition)) => {
            let holds = holds(condition, lane.compare(0, Some(1)));
            let bits = if holds { ty.mask() } else { 0 };
            return Ok(Outcome { bits, unrounded: None, flag: Some(holds) });
        }
        (Opcode::Mov, _) => lane.copy(0),
        (Opcode::Sel, None) => lane.copy(usize::from(!lane.predicate)),
        (Opcode::Sel, Some(condition)) => lane.extremum(condition),
        (Opcode::Csel, Some(condition)) => {
            lane.copy(usize::from(!holds(condition, lane.compare(2, None))))
        }
        _ if lane.sources[0].ty.is_float() => lane.float_result().ok_or_else(undefined)?,
        _ => lane.integer_result()?.ok_or_else(undefined)?,
    };
    let bits = lane.convert(result, ty);
    let stored = [Reading { bits, ty, modifiers: Modifiers::NONE }];
    let flag = condition
        .map(|condition| holds(condition, Lane { sources: &stored, ..*lane }.compare(0, None)));
    let unrounded = if let Number::Integer(value) = result { Some(value) } else { None };
    Ok(Outcome { bits, unrounded, flag })
}

fn holds(condition: Condition, order: Option<Ordering>) -> bool {
    let test = match condition {
        Condition::Ne => return order != Some(Ordering::Equal),
        Condition::Eq => Ordering::is_eq,
        Condition::Lt => Ordering::is_lt,
        Condition::Le => Ordering::is_le,
        Condition::Gt => Ordering::is_gt,
        Condition::Ge => Ordering::is_ge,
    };
    order.is_some_and(test)
}

impl Lane<'_> {
    fn flushed(&self, value: Scalar) -> Scalar {
        if self.flush && value.size() != Size::B16 { value.flushed() } else { value }
    }

    fn float(&self, slot: usize) -> f64 {
        let source = self.sources[slot];
        if !source.ty.is_float() {
            return source.integer() as f64;
        }
        self.flushed(Scalar::new(source.ty.size(), source.float_bits())).float()
    }

    fn integer(&self, slot: usize) -> i128 {
        self.sources[slot].integer()
    }

    /// How a source compares with another, or with zero.
    fn compare(&self, left: usize, right: Option<usize>) -> Option<Ordering> {
        if self.sources[left].ty.is_float() {
            self.float(left).partial_cmp(&right.map_or(0.0, |right| self.float(right)))
        } else {
            Some(self.integer(left).cmp(&right.map_or(0, |right| self.integer(right))))
        }
    }

    fn copy(&self, slot: usize) -> Number {
        let (source, statement) = (self.sources[slot], self.statement);
        match source.ty {
            ty if !ty.is_float() => Number::Integer(source.integer()),
            ty if ty == statement.destination.ty && !statement.saturate => {
                Number::Copied(source.float_bits())
            }
            _ => Number::Float(self.float(slot)),
        }
    }

    /// Minimum or maximum: a NaN loses, and -0 is below +0.
    fn extremum(&self, condition: Condition) -> Number {
        if !self.sources[0].ty.is_float() {
            return self.copy(usize::from(!holds(condition, self.compare(0, Some(1)))));
        }
        let (a, b) = (self.float(0), self.float(1));
        let first = !a.is_nan() && (b.is_nan() || holds(condition, Some(a.total_cmp(&b))));
        Number::Float(if first { a } else { b })
    }

    fn float_result(&self) -> Option<Number> {
        let [a, b, c] =
            [0, 1, 2].map(|slot| if slot < self.sources.len() { self.float(slot) } else { 0.0 });
        let ty = Some(self.statement.destination.ty).filter(|ty| ty.is_float())?;
        let round = |x: f64| ty.size().round(x);
        Some(Number::Float(match self.statement.opcode {
            Opcode::Add => a + b,
            Opcode::Mul => a * b,
            Opcode::Mad if ty == Ty::F => libm::fmaf(b as f32, c as f32, a as f32).into(),
            Opcode::Mad => libm::fma(b, c, a),
            Opcode::Lrp => round(a * b) + round(round(1.0 - a) * c),
            Opcode::Frc => a - libm::floor(a),
            Opcode::Rndd => libm::floor(a),
            Opcode::Rndu => libm::ceil(a),
            Opcode::Rnde => libm::roundeven(a),
            Opcode::Rndz => libm::trunc(a),
            Opcode::Inv => 1.0 / a,
            Opcode::Sqt => a.sqrt(),
            Opcode::Rsqt => 1.0 / a.sqrt(),
            Opcode::Exp => libm::exp2(a),
            Opcode::Log => libm::log2(a),
            Opcode::Sin => libm::sin(a),
            Opcode::Cos => libm::cos(a),
            Opcode::Pow => libm::pow(a.abs(), b),
            _ => return None,
        }))
    }

    fn integer_result(&self) -> Result<Option<Number>, String> {
        let [a, b, c] =
            [0, 1, 2].map(|slot| if slot < self.sources.len() { self.integer(slot) } else { 0 });
        let (statement, first) = (self.statement, self.sources[0].ty);
        let count = b & if first.bytes() == 8 { 63 } else { 31 };
        let (bits, word) = (i128::from(first.bits()), a as u32);
        let pattern = a & i128::from(first.mask());
        Ok(Some(Number::Integer(match statement.opcode {
            Opcode::Add | Opcode::Add3 => a + b + c,
            Opcode::Mul => a.wrapping_mul(b),
            Opcode::Mad => a.wrapping_add(b.wrapping_mul(c)),
            Opcode::Mach => {
                let low = self.accumulator.ok_or("`mach` needs a product in the accumulator")?;
                low.wrapping_add(a.wrapping_mul(b >> 16) << 16) >> 32
            }
            Opcode::Avg => (a + b + 1) >> 1,
            Opcode::Iqot => a.checked_div(b).unwrap_or(0),
            Opcode::Irem => a.checked_rem(b).unwrap_or(0),
            Opcode::Not => !a,
            Opcode::And => a & b,
            Opcode::Or => a | b,
            Opcode::Xor => a ^ b,
            Opcode::Bfn => {
                let rows = (0..8).filter(|row| statement.table >> row & 1 != 0);
                let where_is = |value: i128, set: i32| if set != 0 { value } else { !value };
                rows.fold(0, |all, row| {
                    all | where_is(a, row & 1) & where_is(b, row & 2) & where_is(c, row & 4)
                })
            }
            Opcode::Shl => a << count,
            Opcode::Shr => pattern >> count,
            Opcode::Asr => a >> count,
            Opcode::Rol => pattern << (count % bits) | pattern >> (bits - count % bits),
            Opcode::Ror => pattern >> (count % bits) | pattern << (bits - count % bits),
            Opcode::Bfe => extract(c, count, a & 31, statement.destination.ty.is_signed()),
            Opcode::Bfi1 => ((1 << (a & 31)) - 1) << count,
            Opcode::Bfi2 => b << (word.trailing_zeros() % 32) & a | c & !a,
            Opcode::Bfrev => word.reverse_bits().into(),
            Opcode::Cbit => word.count_ones().into(),
            Opcode::Lzd => word.leading_zeros().into(),
            Opcode::Fbl if word == 0 => -1,
            Opcode::Fbl => word.trailing_zeros().into(),
            Opcode::Fbh => match if a < 0 { !word } else { word } {
                0 => -1,
                unlike_sign => unlike_sign.leading_zeros().into(),
            },
            Opcode::Dp4a => {
                let byte = |slot: usize, at: i128| {
                    extract(self.integer(slot), 8 * at, 8, self.sources[slot].ty.is_signed())
                };
                a + (0..4).map(|at| byte(1, at) * byte(2, at)).sum::<i128>()
            }
            _ => return Ok(None),
        })))
    }

    /// The bits of `number` in the destination's type.
    fn convert(&self, number: Number, ty: Ty) -> u64 {
        let saturate = self.statement.saturate;
        let lowest = if ty.is_signed() { -i128::from(ty.sign_bit()) } else { 0 };
        let clamped =
            |value: i128| value.clamp(lowest, lowest + i128::from(ty.mask())) as u64 & ty.mask();
        let float = match number {
            Number::Copied(bits) => return bits,
            Number::Float(value) if !ty.is_float() => return clamped(value as i128),
            Number::Integer(value) if !ty.is_float() && saturate => return clamped(value),
            Number::Integer(value) if !ty.is_float() => return value as u64 & ty.mask(),
            Number::Integer(value) if ty == Ty::F => (value as f32).into(),
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        };
        let float = match saturate {
            true if float > 0.0 => float.min(1.0),
            true => 0.0,
            false => float,
        };
        self.flushed(Scalar::from_float(ty.size(), float)).bits()
    }
}

/// `width` bits of the 32-bit `value` from bit `offset`, or as many as there are.
fn extract(value: i128, offset: i128, width: i128, signed: bool) -> i128 {
    let width = width.min(32 - offset);
    let field = value >> offset & ((1 << width) - 1);
    if signed && width > 0 && field >> (width - 1) != 0 { field - (1 << width) } else { field }
}
