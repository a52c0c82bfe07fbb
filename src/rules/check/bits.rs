//! The model in which every value is a bit vector, and floats follow IEEE 754.
//!
//! It agrees with the interpreter bit for bit, except that transcendentals are uninterpreted
//! functions.

use super::claim::Claim;
use super::encode::{Model, Script};
use crate::ir::Op::{self, *};
use crate::ir::{Kind, Scalar, Size};

/// The exponent bits of a format in which every float is normal, even when it is scaled.
const WIDE_EXPONENT: u32 = 15;

/// How the opcodes with large circuits are encoded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Encoding {
    #[default]
    Plain,
    /// Shifts and remainders are spelt as products, so that z3 can reason about polynomials.
    Algebraic,
    /// Arithmetic is uninterpreted, which is enough where only its operands are rewritten.
    /// A counterexample may then be false.
    Opaque,
}

/// What [`Encoding::Opaque`] hides.
pub(super) const LARGE_CIRCUITS: &[Op] =
    &[Fadd, Fmul, Fdiv, Ffma, Fsqrt, Frsq, Imul, Idiv, Udiv, Umod];

#[derive(Default)]
pub(super) struct Bits {
    pub script: Script,
    pub encoding: Encoding,
    /// The opcode, size, joined operands and result of each call of an unknown function.
    calls: Vec<(Op, Size, String, String)>,
}

/// The bits of a float's exponent, and of its significand with the hidden one.
fn format_of(size: Size) -> (u32, u32) {
    match size {
        Size::B16 => (5, 11),
        Size::B32 => (8, 24),
        _ => (11, 53),
    }
}

fn sort(size: Size) -> String {
    format!("(_ BitVec {size})")
}

pub(super) fn number(bits: u64, size: Size) -> String {
    format!("(_ bv{} {size})", bits & size.mask())
}

fn float_number(x: f64, size: Size) -> String {
    number(Scalar::from_float(size, x).bits(), size)
}

fn to_float(size: Size) -> String {
    let (exponent, significand) = format_of(size);
    format!("(_ to_fp {exponent} {significand})")
}

fn float(bits: &str, size: Size) -> String {
    format!("({} {bits})", to_float(size))
}

fn bits_of(float: &str, size: Size) -> String {
    let nan = float_number(f64::NAN, size);
    format!("(let ((x {float})) (ite (fp.isNaN x) {nan} (fp.to_ieee_bv x)))")
}

fn flag(truth: &str) -> String {
    format!("(ite {truth} #b1 #b0)")
}

fn slice(x: &str, lowest: u32, width: u32) -> String {
    format!("((_ extract {} {lowest}) {x})", lowest + width - 1)
}

fn resize(x: &str, from: u32, to: u32, kind: Kind) -> String {
    match to.checked_sub(from) {
        None => slice(x, 0, to),
        Some(more) if kind == Kind::Int => format!("((_ sign_extend {more}) {x})"),
        Some(more) => format!("((_ zero_extend {more}) {x})"),
    }
}

fn magnitude(x: &str, size: Size) -> String {
    format!("(bvand {x} {})", number(size.sign_bit() - 1, size))
}

fn is_nan(x: &str, size: Size) -> String {
    format!("(bvugt {} {})", magnitude(x, size), float_number(f64::INFINITY, size))
}

fn flushed(x: &str, size: Size) -> String {
    let is_small =
        format!("(bvult {} {})", magnitude(x, size), float_number(size.min_normal(), size));
    format!("(ite {is_small} (bvand {x} {}) {x})", number(size.sign_bit(), size))
}

impl Model for Bits {
    type Value = String;

    fn variable(&mut self, index: usize, size: Size, _: bool) -> String {
        self.script.unknown(&sort(size), format!("variable {index}")).0
    }

    fn constant(&mut self, value: Scalar) -> String {
        number(value.bits(), value.size())
    }

    fn primitive(&mut self, op: Op, n: Size, operands: &[String]) -> Option<String> {
        if op.is_transcendental()
            || (self.encoding == Encoding::Opaque && LARGE_CIRCUITS.contains(&op))
        {
            return Some(self.call(op, n, operands));
        }
        let operand = |index: usize| operands.get(index).map_or("", String::as_str);
        let operands = [0, 1, 2, 3].map(operand);
        let term = if op.is_float() {
            float_arithmetic(op, n, operands).or_else(|| float_conversion(op, n, operands))
        } else {
            self.arithmetic(op, n, operands).or_else(|| rearrangement(op, n, operands))
        };
        Some(self.script.define(&sort(op.result().size_at(n)), term?))
    }

    fn flush(&mut self, value: &String, size: Size) -> Option<String> {
        Some(self.script.define(&sort(size), flushed(value, size)))
    }

    fn truth(&mut self, value: &String) -> Option<String> {
        Some(format!("(= {value} #b1)"))
    }

    fn agree(&mut self, claim: &Claim, [left, right]: &[String; 2]) -> Option<String> {
        let size = claim.instance.left.size();
        let mut ways = format!("(= {left} {right})");
        if claim.yields_float {
            ways += &format!(" (and {} {})", is_nan(left, size), is_nan(right, size));
        }
        if claim.yields_float && claim.liberties.signed_zero {
            let either = magnitude(&format!("(bvor {left} {right})"), size);
            ways += &format!(" (= {either} {})", number(0, size));
        }
        Some(format!("(or {ways})"))
    }
}

impl Bits {
    pub fn new(encoding: Encoding) -> Bits {
        Bits { encoding, ..Bits::default() }
    }

    fn call(&mut self, op: Op, n: Size, operands: &[String]) -> String {
        let mut operands = operands.to_vec();
        if let (true, [a, b, ..]) = (op.commutes(), &mut operands[..]) {
            let ordered = format!("(bvule {a} {b})");
            (*a, *b) = (format!("(ite {ordered} {a} {b})"), format!("(ite {ordered} {b} {a})"));
        }
        let joined =
            operands.iter().fold("#b0".to_owned(), |all, one| format!("(concat {all} {one})"));
        let (result, is_new) = self.script.unknown(&sort(n), format!("{op} {joined}"));
        if is_new {
            for (_, _, other, its_result) in
                self.calls.iter().filter(|call| (call.0, call.1) == (op, n))
            {
                self.script.assert(&format!("(=> (= {joined} {other}) (= {result} {its_result}))"));
            }
            self.calls.push((op, n, joined, result.clone()));
        }
        result
    }

    fn arithmetic(&self, op: Op, n: Size, [a, b, c, _]: [&str; 4]) -> Option<String> {
        let (width, kind, zero) = (n.bits(), op.operands()[0].kind, number(0, n));
        let binary = |name: &str| format!("({name} {a} {b})");
        let wide = |name: &str, to| {
            format!("({name} {} {})", resize(a, width, to, kind), resize(b, width, to, kind))
        };
        let count = || resize(&slice(b, 0, width.ilog2()), width.ilog2(), width, Kind::Uint);
        let divided = |term: String| format!("(ite (= {b} {zero}) {zero} {term})");
        let remainder = |quotient| divided(format!("(bvsub {a} (bvmul {b} {}))", binary(quotient)));
        Some(match op {
            Op::Mov => a.to_owned(),
            Op::Bcsel => format!("(ite (= {a} #b1) {b} {c})"),
            Op::Ieq => flag(&binary("=")),
            Op::Ilt => flag(&binary("bvslt")),
            Op::Ult => flag(&binary("bvult")),
            Op::Inot => format!("(bvnot {a})"),
            Op::Iand => binary("bvand"),
            Op::Ior => binary("bvor"),
            Op::Ixor => binary("bvxor"),
            Op::Ineg => format!("(bvneg {a})"),
            Op::Iadd => binary("bvadd"),
            Op::Isub => binary("bvsub"),
            Op::Imul => binary("bvmul"),
            Op::ImulHigh | Op::UmulHigh => slice(&wide("bvmul", 2 * width), width, width),
            Op::Idiv => divided(binary("bvsdiv")),
            Op::Udiv => divided(binary("bvudiv")),
            Op::Irem if self.encoding == Encoding::Algebraic => remainder("bvsdiv"),
            Op::Umod if self.encoding == Encoding::Algebraic => remainder("bvudiv"),
            Op::Irem => divided(binary("bvsrem")),
            Op::Imod => divided(binary("bvsmod")),
            Op::Umod => divided(binary("bvurem")),
            Op::Ihadd | Op::Uhadd => slice(&wide("bvadd", width + 1), 1, width),
            Op::Irhadd | Op::Urhadd => {
                slice(&wide(&format!("bvadd (_ bv1 {})", width + 1), width + 1), 1, width)
            }
            Op::IaddSat | Op::IsubSat => {
                let exact = wide(if op == Op::IaddSat { "bvadd" } else { "bvsub" }, width + 1);
                let (sign, top) = (slice("x", width, 1), slice("x", width - 1, 1));
                let (least, greatest) = (number(n.sign_bit(), n), number(n.sign_bit() - 1, n));
                let limit = format!("(ite (= {sign} #b1) {least} {greatest})");
                let wrapped = slice("x", 0, width);
                format!("(let ((x {exact})) (ite (= {sign} {top}) {wrapped} {limit}))")
            }
            Op::Ishl if self.encoding == Encoding::Algebraic => {
                format!("(bvmul {a} (bvshl {} {}))", number(1, n), count())
            }
            Op::Ishl => format!("(bvshl {a} {})", count()),
            Op::Ishr => format!("(bvashr {a} {})", count()),
            Op::Ushr => format!("(bvlshr {a} {})", count()),
            _ => return None,
        })
    }
}

/// The opcodes that move, extend or count bits.
fn rearrangement(op: Op, n: Size, [a, b, c, d]: [&str; 4]) -> Option<String> {
    let (source, to) = (op.operands()[0], op.result().size_at(n).bits());
    let width = source.size_at(n).bits();
    let bits = || (0..width).map(|index| slice(a, index, 1));
    let last_set = |found: String, index: u32| {
        format!("(ite (= {} #b1) {} {found})", slice(a, index, 1), number(index.into(), Size::B32))
    };
    Some(match op {
        I2i8 | I2i16 | I2i32 | I2i64 | U2u8 | U2u16 | U2u32 | U2u64 => {
            resize(a, width, to, source.kind)
        }
        Unpack322x16SplitX | Unpack642x32SplitX => slice(a, 0, to),
        Unpack322x16SplitY | Unpack642x32SplitY => slice(a, to, to),
        Pack322x16Split | Pack642x32Split => format!("(concat {b} {a})"),
        Pack324x8Split => format!("(concat {d} {c} {b} {a})"),
        ExtractU8 | ExtractI8 | ExtractU16 | ExtractI16 => {
            let part = op.extracted_size()?.bits();
            let shifted = format!("(bvashr {a} (bvmul {b} {}))", number(part.into(), n));
            resize(&slice(&shifted, 0, part), part, to, source.kind)
        }
        BitfieldReverse => format!("(concat {})", bits().collect::<Vec<_>>().join(" ")),
        BitCount => {
            let ones: Vec<_> = bits().map(|bit| resize(&bit, 1, 7, Kind::Uint)).collect();
            resize(&format!("(bvadd {})", ones.join(" ")), 7, to, Kind::Uint)
        }
        FindLsb => (0..width).rev().fold(number(u64::MAX, Size::B32), last_set),
        UfindMsb => (0..width).fold(number(u64::MAX, Size::B32), last_set),
        _ => return None,
    })
}

fn float_arithmetic(op: Op, n: Size, [a, b, c, _]: [&str; 4]) -> Option<String> {
    let [x, y, z] = [a, b, c].map(|operand| float(operand, n));
    let integral = |mode: &str| format!("(fp.roundToIntegral {mode} {x})");
    let extremum = |beats: &str, zero: &str| {
        let wins =
            format!("(or (fp.isNaN {x}) ({beats} {y} {x}) (and (fp.eq {x} {y}) ({zero} {y})))");
        format!("(ite {wins} {y} {x})")
    };
    let result = match op {
        Op::Fneg => return Some(format!("(bvxor {a} {})", number(n.sign_bit(), n))),
        Op::Fabs => return Some(magnitude(a, n)),
        Op::Flt => return Some(flag(&format!("(fp.lt {x} {y})"))),
        Op::Feq => return Some(flag(&format!("(fp.eq {x} {y})"))),
        Op::Fmin => extremum("fp.lt", "fp.isNegative"),
        Op::Fmax => extremum("fp.gt", "fp.isPositive"),
        Op::Fadd => format!("(fp.add RNE {x} {y})"),
        Op::Fmul => format!("(fp.mul RNE {x} {y})"),
        Op::Fdiv => format!("(fp.div RNE {x} {y})"),
        Op::Ffma => format!("(fp.fma RNE {x} {y} {z})"),
        Op::Fsqrt => format!("(fp.sqrt RNE {x})"),
        Op::Frsq => {
            let root = format!("(fp.sqrt RNE ({} RNE {x}))", to_float(Size::B64));
            let one = float(&float_number(1.0, Size::B64), Size::B64);
            format!("({} RNE (fp.div RNE {one} {root}))", to_float(n))
        }
        Op::Ffloor => integral("RTN"),
        Op::Fceil => integral("RTP"),
        Op::Ftrunc => integral("RTZ"),
        Op::FroundEven => integral("RNE"),
        _ => return None,
    };
    Some(bits_of(&result, n))
}

fn float_conversion(op: Op, n: Size, [a, b, ..]: [&str; 4]) -> Option<String> {
    let (x, to) = (float(a, n), op.result().size_at(n));
    Some(match op {
        F2f16 | F2f32 | F2f64 | F2f16Rtne => bits_of(&format!("({} RNE {x})", to_float(to)), to),
        F2f16Rtz => bits_of(&format!("({} RTZ {x})", to_float(to)), to),
        I2f16 | I2f32 | I2f64 | U2f16 | U2f32 | U2f64 => {
            integer_to_float(a, op.operands()[0].kind, n, to)
        }
        F2i8 | F2i16 | F2i32 | F2i64 | F2u8 | F2u16 | F2u32 | F2u64 => {
            float_to_integer(a, op.result().kind, n, to)
        }
        Ldexp | FrexpSig | FrexpExp => scaling(op, n, &x, b),
        _ => return None,
    })
}

/// z3's own conversions have far larger circuits than this one and the next.
fn integer_to_float(a: &str, kind: Kind, from: Size, to: Size) -> String {
    let (exponent, significand) = format_of(to);
    let long = |bits: u64| number(bits, Size::B64);
    let whole = resize(a, from.bits(), 65, kind);
    let (sign, low) = (slice(&whole, 64, 1), slice(&whole, 0, 64));
    // `m` is shifted up until its top bit is set. `e` is its biased exponent, less the 1 that the top bit adds.
    let e = long((1 << (exponent - 1)) + 61);
    let mut term = format!("(let ((m (ite (= {sign} #b1) (bvneg {low}) {low})) (e {e})) ");
    let steps = [32, 16, 8, 4, 2, 1];
    for step in steps {
        let (is_short, by) =
            (format!("(= {} (_ bv0 {step}))", slice("m", 64 - step, step)), long(step.into()));
        term += &format!(
            "(let ((m (ite {is_short} (bvshl m {by}) m)) (e (ite {is_short} (bvsub e {by}) e))) "
        );
    }
    let dropped = 64 - significand;
    let widened = |bits: &str, width| resize(bits, width, 64, Kind::Uint);
    let rest_and_parity = format!("(concat {} {})", slice("m", 0, dropped), slice("m", dropped, 1));
    let rounds_up =
        flag(&format!("(bvugt {rest_and_parity} (_ bv{} {}))", 1_u64 << dropped, dropped + 1));
    let kept = widened(&slice("m", dropped, significand), significand);
    let (shift, carry) = (long((significand - 1).into()), widened(&rounds_up, 1));
    let packed = format!("(bvadd (bvshl e {shift}) {kept} {carry})");
    let (zero, infinity) = (long(0), long(Scalar::from_float(to, f64::INFINITY).bits()));
    let unsigned = format!(
        "(let ((p {packed})) (ite (= {low} {zero}) {zero} (ite (bvult p {infinity}) p {infinity})))"
    );
    term + &format!("(concat {sign} {})", slice(&unsigned, 0, to.bits() - 1))
        + &")".repeat(steps.len() + 1)
}

fn float_to_integer(a: &str, kind: Kind, from: Size, to: Size) -> String {
    let (exponent, significand) = format_of(from);
    let (fraction, zero) = (significand - 1, number(0, to));
    let (biased, bias) = (slice(a, fraction, exponent), (1 << (exponent - 1)) - 1);
    let unbiased = format!("(bvsub {biased} (_ bv{bias} {exponent}))");
    let widened = |bits: &str, width| resize(bits, width, fraction + to.bits(), Kind::Uint);
    let digits = widened(&format!("(concat #b1 {})", slice(a, 0, fraction)), significand);
    let whole =
        slice(&format!("(bvshl {digits} {})", widened(&unbiased, exponent)), fraction, to.bits());
    let is_below =
        |limit: f64| format!("(bvult {} {})", magnitude(a, from), float_number(limit, from));
    let greatest = if kind == Kind::Int { to.sign_bit() - 1 } else { to.mask() };
    let fits = is_below(greatest as f64 + 1.0);
    let positive = format!("(ite {fits} {whole} {})", number(greatest, to));
    let negative = match kind {
        Kind::Int => format!("(ite {fits} (bvneg {whole}) {})", number(to.sign_bit(), to)),
        _ => zero.clone(),
    };
    let signed = format!("(ite (= {} #b1) {negative} {positive})", slice(a, from.bits() - 1, 1));
    format!("(ite (or {} {}) {zero} {signed})", is_nan(a, from), is_below(1.0))
}

/// The opcodes that read or change the exponent of `x`, by way of a format without denormals.
fn scaling(op: Op, n: Size, x: &str, amount: &str) -> String {
    /// Scaling by more than this overflows or underflows every float.
    const FAR: u64 = 4096;
    let fraction = format_of(n).1 - 1;
    let wide = format!("(fp.to_ieee_bv ((_ to_fp {WIDE_EXPONENT} {}) RNE {x}))", fraction + 1);
    let exponent = slice(&wide, fraction, WIDE_EXPONENT);
    let of_one_half = format!("(_ bv{} {WIDE_EXPONENT})", (1 << (WIDE_EXPONENT - 1)) - 2);
    let is_special = format!("(or (fp.isNaN {x}) (fp.isInfinite {x}) (fp.isZero {x}))");
    let with_exponent = |exponent: &str| {
        let (sign, fraction) =
            (slice(&wide, fraction + WIDE_EXPONENT, 1), slice(&wide, 0, fraction));
        let scaled = format!("({} RNE (fp {sign} {exponent} {fraction}))", to_float(n));
        bits_of(&format!("(ite {is_special} {x} {scaled})"), n)
    };
    match op {
        Op::FrexpSig => with_exponent(&of_one_half),
        Op::FrexpExp => {
            let unbiased =
                resize(&format!("(bvsub {exponent} {of_one_half})"), WIDE_EXPONENT, 32, Kind::Int);
            format!("(ite {is_special} {} {unbiased})", number(0, Size::B32))
        }
        _ => {
            let [low, high] = [FAR.wrapping_neg(), FAR].map(|limit| number(limit, Size::B32));
            let near = format!(
                "(ite (bvslt {amount} {low}) {low} (ite (bvsgt {amount} {high}) {high} {amount}))"
            );
            let scaled =
                with_exponent(&format!("(bvadd {exponent} {})", slice(&near, 0, WIDE_EXPONENT)));
            format!("(let ((y {scaled})) {})", flushed("y", n))
        }
    }
}
