//! The model in which an integer is a mathematical one, for rules about products and quotients,
//! whose circuits are too hard for z3.
//!
//! A value stands for every integer that is congruent to it modulo 2^size. It is wrapped into
//! range only for an operation that depends on that, such as a comparison. Powers of two must be
//! constants, so each query fixes every shift count and bit index, and [`Cases`] enumerates them.
//! Bitwise logic is only bounded, so a counterexample may be false.

use super::claim::Claim;
use super::encode::{Model, Script};
use crate::hash::Map;
use crate::ir::{Kind, Op, Scalar, Size};

/// A term and its bounds. A boolean is 0 or 1.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Integer {
    pub term: String,
    low: i128,
    high: i128,
}

impl Integer {
    fn of(x: i128) -> Integer {
        Integer { term: numeral(x), low: x, high: x }
    }

    fn constant(&self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }
}

fn numeral(x: i128) -> String {
    if x < 0 { format!("(- {})", x.unsigned_abs()) } else { x.to_string() }
}

/// The choices of one query, each with its number of alternatives.
#[derive(Clone, Default)]
pub(super) struct Cases(Vec<(u32, u32)>);

impl Cases {
    /// The choices for the next query, unless this one was the last.
    pub fn next(mut self) -> Option<Cases> {
        while let Some((choice, count)) = self.0.pop() {
            if choice + 1 < count {
                self.0.push((choice + 1, count));
                return Some(self);
            }
        }
        None
    }
}

#[derive(Default)]
pub(super) struct Integers {
    pub script: Script,
    pub cases: Cases,
    /// What each choice so far is about, and its position in `cases`.
    chosen: Map<String, usize>,
    /// Bounds that a choice has narrowed.
    narrowed: Map<String, Integer>,
    /// The dividend, divisor and result of each division by an unknown.
    quotients: Vec<[String; 3]>,
    /// Leaves out the hints about quotients, which speed up some queries and slow down others.
    pub without_hints: bool,
    /// Whether variables range over the signed integers.
    signed: bool,
}

impl Integers {
    pub fn new(cases: Cases, signed: bool) -> Integers {
        Integers { cases, signed, ..Integers::default() }
    }

    fn choose(&mut self, what: String, count: u32) -> u32 {
        let next = self.chosen.len();
        let position = *self.chosen.entry(what).or_insert(next);
        if position == self.cases.0.len() {
            self.cases.0.push((0, count));
        }
        self.cases.0[position].0
    }

    fn named(&mut self, term: String, low: i128, high: i128) -> Integer {
        if low == high {
            Integer::of(low)
        } else {
            Integer { term: self.script.define("Int", term), low, high }
        }
    }

    /// An unknown within bounds, of which `fact` gives what else is known.
    fn unknown(
        &mut self,
        meaning: String,
        low: i128,
        high: i128,
        fact: impl FnOnce(&str) -> String,
    ) -> Integer {
        if low == high {
            return Integer::of(low);
        }
        let (term, is_new) = self.script.unknown("Int", format!("{meaning} {low} {high}"));
        if is_new {
            let (low, high) = (numeral(low), numeral(high));
            self.script.assert(&format!("(and (<= {low} {term} {high}) {})", fact(&term)));
        }
        Integer { term, low, high }
    }

    fn select(&mut self, test: &str, a: &Integer, b: &Integer) -> Integer {
        let term = format!("(ite {test} {} {})", a.term, b.term);
        self.named(term, a.low.min(b.low), a.high.max(b.high))
    }

    /// The formula `(RELATION a b)`. z3 is told that integers that differ do so by 1 or more, after
    /// which it mostly needs to reason only about reals.
    fn compare(&mut self, relation: &str, a: &str, b: &str) -> String {
        self.script.assert(&format!("(or (<= (+ {a} 1) {b}) (= {a} {b}) (>= {a} (+ {b} 1)))"));
        format!("({relation} {a} {b})")
    }

    fn flag(&mut self, test: &str) -> Integer {
        self.select(test, &Integer::of(1), &Integer::of(0))
    }

    fn sum(&mut self, a: &Integer, b: &Integer) -> Option<Integer> {
        let (low, high) = (a.low.checked_add(b.low)?, a.high.checked_add(b.high)?);
        Some(self.named(format!("(+ {} {})", a.term, b.term), low, high))
    }

    fn product(&mut self, a: &Integer, b: &Integer) -> Option<Integer> {
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        let corners: Vec<_> =
            corners.iter().map(|&(x, y)| x.checked_mul(y)).collect::<Option<_>>()?;
        let (low, high) = (*corners.iter().min()?, *corners.iter().max()?);
        Some(self.named(format!("(* {} {})", a.term, b.term), low, high))
    }

    fn difference(&mut self, a: &Integer, b: &Integer) -> Option<Integer> {
        let negated = self.product(b, &Integer::of(-1))?;
        self.sum(a, &negated)
    }

    /// Rounded down, and 0 if `b` is. `b` is not negative, and may be 0 only if `a` is not negative.
    fn quotient(&mut self, a: &Integer, b: &Integer) -> Integer {
        let (least, greatest) = (b.low.max(1), b.high.max(1));
        let low =
            if b.low == 0 { 0 } else { a.low.div_euclid(least).min(a.low.div_euclid(greatest)) };
        let high = a.high.div_euclid(least).max(a.high.div_euclid(greatest));
        let by_zero = if b.low == 0 { self.compare("=", &b.term, "0") } else { "false".to_owned() };
        let (a, b) = (&a.term, &b.term);
        let fact = |q: &str| {
            format!("(ite {by_zero} (= {q} 0) (<= (* {q} {b}) {a} (+ (* {q} {b}) {b} (- 1))))")
        };
        let quotient = self.unknown(format!("quotient {a} {b}"), low, high, fact);
        if self.without_hints {
            return quotient;
        }
        if least == greatest {
            // Wrapping divides by a constant, and usually only a quotient of 0 or not 0 matters.
            self.compare("=", &quotient.term, "0");
        } else {
            for [c, d, other] in self.quotients.clone() {
                let same = self.compare("=", &quotient.term, &other);
                self.script.assert(&format!("(=> (= {a} {c}) (= {b} {d}) {same})"));
            }
            self.quotients.push([a.clone(), b.clone(), quotient.term.clone()]);
        }
        quotient
    }

    /// The integer from `least` to below `least + modulus` that is congruent to `a`.
    fn wrap(&mut self, a: &Integer, least: i128, modulus: i128) -> Option<Integer> {
        let a = self.narrowed.get(&a.term).unwrap_or(a).clone();
        let [fewest, most] =
            [a.low.checked_sub(least)?, a.high.checked_sub(least)?].map(|x| x.div_euclid(modulus));
        let mut less = |turns: i128| self.sum(&a, &Integer::of(turns.checked_mul(-modulus)?));
        let term = match most - fewest {
            0 if most == 0 => return Some(a),
            0 => return less(most),
            1 => {
                let (high, low) = (less(fewest)?.term, less(most)?.term);
                format!("(ite {} {high} {low})", self.compare("<", &low, &numeral(least)))
            }
            _ => {
                let raised = self.sum(&a, &Integer::of(-least))?;
                let turns = self.quotient(&raised, &Integer::of(modulus)).term;
                format!("(- {} (* {modulus} {turns}))", a.term)
            }
        };
        Some(self.named(term, least, least + (modulus - 1)))
    }

    fn read(&mut self, a: &Integer, kind: Kind, size: Size) -> Option<Integer> {
        self.wrap(a, if kind == Kind::Int { size.signed_min().into() } else { 0 }, 1 << size.bits())
    }

    fn magnitude(&mut self, a: &Integer) -> Integer {
        if a.low >= 0 {
            return a.clone();
        }
        let is_negative = self.compare("<", &a.term, "0");
        self.named(format!("(ite {is_negative} (- {0}) {0})", a.term), 0, a.high.max(-a.low))
    }

    /// Rounded toward zero, and 0 if `b` is.
    fn truncated_quotient(&mut self, a: &Integer, b: &Integer) -> Option<Integer> {
        let (dividend, divisor) = (self.magnitude(a), self.magnitude(b));
        let quotient = self.quotient(&dividend, &divisor);
        if a.low >= 0 && b.low >= 0 {
            return Some(quotient);
        }
        let negated = self.product(&quotient, &Integer::of(-1))?;
        Some(self.select(&format!("(xor (< {} 0) (< {} 0))", a.term, b.term), &negated, &quotient))
    }

    fn remainder(&mut self, op: Op, a: &Integer, b: &Integer) -> Option<Integer> {
        let quotient = self.truncated_quotient(a, b)?.term;
        let bound = b.high.max(-b.low);
        let low = if a.low < 0 || b.low < 0 { -bound } else { 0 };
        let (a, b) = (&a.term, &b.term);
        let r = self.named(format!("(ite (= {b} 0) 0 (- {a} (* {quotient} {b})))"), low, bound);
        let is_negative = self.compare("<", &r.term, "0");
        if op != Op::Imod {
            return Some(r);
        }
        let r = r.term;
        let signs_differ = format!("(or (and {is_negative} (< 0 {b})) (< {b} 0 {r}))");
        Some(self.named(format!("(ite {signs_differ} (+ {r} {b}) {r})"), low, bound))
    }

    /// 2 to the power of a shift count.
    fn power(&mut self, count: &Integer, n: Size) -> Option<Integer> {
        let count = self.wrap(count, 0, n.bits().into())?;
        let exponent = count.constant().unwrap_or_else(|| {
            let choice = self.choose(format!("count {}", count.term), n.bits());
            self.script.assert(&format!("(= {} {choice})", count.term));
            choice.into()
        });
        Some(Integer::of(1 << exponent))
    }

    /// `ufind_msb` or `find_lsb` of an unsigned value. `written` is the same value as it was given.
    fn find_bit(&mut self, op: Op, a: &Integer, written: &Integer, n: Size) -> Integer {
        let index = i128::from(self.choose(format!("{op} {}", written.term), n.bits() + 1)) - 1;
        let bit = if index < 0 { 0 } else { 1 << index };
        if op == Op::FindLsb && bit != 0 {
            let above = self.quotient(a, &Integer::of(2 * bit)).term;
            self.script.assert(&format!("(= {} (+ (* {above} {}) {bit}))", a.term, 2 * bit));
            return Integer::of(index);
        }
        let (low, high) = (bit, (2 * bit - 1).max(0));
        self.script.assert(&format!("(<= {low} {} {high})", a.term));
        // Two terms that are congruent, and within one range of that length, are equal.
        if written.high - low < 1 << n.bits() && high - written.low < 1 << n.bits() {
            self.narrowed
                .insert(written.term.clone(), Integer { term: written.term.clone(), low, high });
        }
        Integer::of(index)
    }

    /// Exact on booleans and where an operand is all ones or all zeros; otherwise only bounded.
    fn logic(&mut self, op: Op, a: &Integer, b: &Integer, n: Size) -> Option<Integer> {
        let is_fill = |x: &Integer| n == Size::B1 || (x.low >= -1 && x.high <= 0);
        let (a, b) =
            if is_fill(b) || (!is_fill(a) && a.constant().is_some()) { (b, a) } else { (a, b) };
        let both = if is_fill(a) {
            let fill = self.read(a, Kind::Int, n)?;
            self.select(&format!("(= {} 0)", fill.term), &Integer::of(0), b)
        } else if let Some(modulus) =
            b.constant().map(|mask| mask + 1).filter(|m| *m > 0 && m.count_ones() == 1)
        {
            self.wrap(a, 0, modulus)?
        } else {
            let (a, b) = (self.read(a, Kind::Uint, n)?, self.read(b, Kind::Uint, n)?);
            let (x, y) = (&a.term, &b.term);
            let fact = |r: &str| {
                format!("(and (<= {r} {x}) (<= {r} {y}) (<= (- (+ {x} {y}) {r}) {}))", n.mask())
            };
            let both = self.unknown(format!("and {x} {y}"), 0, a.high.min(b.high), fact);
            let either = format!("(- (+ {x} {y}) {})", both.term);
            if op == Op::Ior {
                return Some(self.named(either, a.low.max(b.low), n.mask().into()));
            }
            both
        };
        let shared = match op {
            Op::Iand => return Some(both),
            Op::Ior => both,
            _ => self.sum(&both, &both)?,
        };
        let sum = self.sum(a, b)?;
        self.difference(&sum, &shared)
    }

    /// The operations that need their operands in range, as `x` has them.
    fn ordered(&mut self, op: Op, n: Size, x: &[Integer]) -> Option<Integer> {
        use Op::*;
        let a = &x[0];
        Some(match op {
            Ilt | Ult => {
                let less = self.compare("<", &a.term, &x[1].term);
                self.flag(&less)
            }
            Idiv | Udiv => self.truncated_quotient(a, &x[1])?,
            Irem | Imod | Umod => self.remainder(op, a, &x[1])?,
            ImulHigh | UmulHigh => {
                let product = self.product(a, &x[1])?;
                self.quotient(&product, &Integer::of(1 << n.bits()))
            }
            BitCount => {
                let powers = (0..n.bits())
                    .map(|bit| 1 << bit)
                    .filter(|power| (a.low..=a.high).contains(power));
                let powers: String =
                    powers.map(|power| self.compare("=", &a.term, &numeral(power))).collect();
                let x = &a.term;
                let fact = |r: &str| {
                    format!("(and (= (= {r} 0) (= {x} 0)) (= (= {r} 1) (or false {powers})))")
                };
                self.unknown(format!("ones {x}"), 0, n.bits().into(), fact)
            }
            I2i16 | I2i32 | I2i64 | U2u16 | U2u32 | U2u64 => a.clone(),
            _ => return None,
        })
    }
}

impl Model for Integers {
    type Value = Integer;

    fn variable(&mut self, index: usize, size: Size, _: bool) -> Integer {
        let low = if self.signed && size != Size::B1 { size.signed_min().into() } else { 0 };
        self.unknown(format!("variable {index}"), low, low + i128::from(size.mask()), |_| {
            "true".to_owned()
        })
    }

    fn constant(&mut self, value: Scalar) -> Integer {
        Integer::of(if value.size() == Size::B1 { value.bits().into() } else { value.int().into() })
    }

    fn primitive(&mut self, op: Op, n: Size, operands: &[Integer]) -> Option<Integer> {
        use Op::*;
        let size = op.result().size_at(n);
        let slots = || op.operands().iter().zip(operands);
        let constants =
            slots().map(|(slot, x)| Some(x.constant()? as u64 & slot.size_at(n).mask()));
        if let Some(bits) = constants.collect::<Option<Vec<_>>>() {
            return Some(self.constant(Scalar::new(size, op.eval(n, &bits))));
        }
        let operands: Vec<_> =
            operands.iter().map(|x| self.narrowed.get(&x.term).unwrap_or(x).clone()).collect();
        let (a, b) = (&operands[0], operands.last()?);
        match op {
            _ if op.is_float() => None,
            Mov => Some(a.clone()),
            I2i8 | I2i16 | I2i32 | I2i64 | U2u8 | U2u16 | U2u32 | U2u64 if size <= n => {
                Some(a.clone())
            }
            Bcsel => {
                let test = self.truth(a)?;
                Some(self.select(&test, &operands[1], b))
            }
            Iadd => self.sum(a, b),
            Isub => self.difference(a, b),
            Ineg => self.difference(&Integer::of(0), a),
            Inot => self.difference(&Integer::of(if n == Size::B1 { 1 } else { -1 }), a),
            Imul => self.product(a, b),
            Iand | Ior | Ixor => self.logic(op, a, b, n),
            Ieq => {
                let equal = self.congruent(a, b, n)?;
                Some(self.flag(&equal))
            }
            Ishl | Ishr | Ushr => {
                let power = self.power(b, n)?;
                if op == Ishl {
                    return self.product(a, &power);
                }
                let a = self.read(a, op.result().kind, n)?;
                Some(self.quotient(&a, &power))
            }
            ExtractU8 | ExtractI8 | ExtractU16 | ExtractI16 => {
                let part = op.extracted_size()?;
                let below =
                    b.constant().filter(|index| (0..8).contains(index))? * i128::from(part.bits());
                let whole = self.read(a, Kind::Int, n)?;
                let divisor = Integer::of(1 << below);
                let shifted = if below == 0 { whole } else { self.quotient(&whole, &divisor) };
                self.read(&shifted, op.result().kind, part)
            }
            UfindMsb | FindLsb => {
                let unsigned = self.read(a, Kind::Uint, n)?;
                Some(self.find_bit(op, &unsigned, a, n))
            }
            _ => {
                let read: Option<Vec<_>> =
                    slots().map(|(slot, x)| self.read(x, slot.kind, slot.size_at(n))).collect();
                self.ordered(op, n, &read?)
            }
        }
    }

    fn flush(&mut self, _: &Integer, _: Size) -> Option<Integer> {
        None
    }

    fn truth(&mut self, value: &Integer) -> Option<String> {
        Some(format!("(= {} 1)", self.read(value, Kind::Uint, Size::B1)?.term))
    }

    fn agree(&mut self, claim: &Claim, [left, right]: &[Integer; 2]) -> Option<String> {
        self.congruent(left, right, claim.instance.left.size())
    }
}

impl Integers {
    fn congruent(&mut self, a: &Integer, b: &Integer, size: Size) -> Option<String> {
        let (difference, modulus) = (self.difference(a, b)?, 1_i128 << size.bits());
        let turns = difference.low.div_euclid(modulus)..=difference.high.div_euclid(modulus);
        if turns.end() - turns.start() > 4 {
            let rest = self.wrap(&difference, 0, modulus)?;
            return Some(self.compare("=", &rest.term, "0"));
        }
        let ways: String = turns
            .map(|turn| self.compare("=", &difference.term, &numeral(turn * modulus)))
            .collect();
        Some(format!("(or {ways})"))
    }
}
