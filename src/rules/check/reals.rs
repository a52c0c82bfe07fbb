//! The model in which a float is a real number, an infinity or NaN, with a sign even when it is zero.
//!
//! For a `rounding` rule nothing is rounded, since it only claims equality over the reals. For any
//! other rule, rounding is an uninterpreted function that is monotonic and symmetric, is the
//! identity on floats, and may overflow. That is true at every size, so one proof covers them all,
//! but a counterexample may be false.

use super::claim::Claim;
use super::encode::{Model, Script};
use crate::ir::{Kind, Op, Scalar, Size};

/// Four SMT-LIB terms. `infinite` excludes `nan`, and `value` means nothing under either.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Float {
    pub nan: String,
    pub infinite: String,
    pub negative: String,
    pub value: String,
}

impl Float {
    fn finite(&self) -> String {
        format!("(not (or {} {}))", self.nan, self.infinite)
    }

    fn zero(&self) -> String {
        format!("(and {} (= {} 0.0))", self.finite(), self.value)
    }

    fn magnitude(&self) -> String {
        format!("(ite (< {0} 0.0) (- {0}) {0})", self.value)
    }

    fn is_below_zero(&self) -> String {
        format!("(and {} (not {}) (not {}))", self.negative, self.nan, self.zero())
    }

    fn equals(&self, other: &Float) -> String {
        let (a, b) = (self, other);
        let finite = format!("(and {} {} (= {} {}))", a.finite(), b.finite(), a.value, b.value);
        let same_sign = format!("(= {} {})", a.negative, b.negative);
        format!("(or {finite} (and {} {} {same_sign}))", a.infinite, b.infinite)
    }

    /// The same bits, all NaNs counting as one.
    pub fn is(&self, other: &Float) -> String {
        let same_sign = format!("(= {} {})", self.negative, other.negative);
        format!("(or (and {} {}) (and {} {same_sign}))", self.nan, other.nan, self.equals(other))
    }

    fn less(&self, other: &Float) -> String {
        let (a, b) = (self, other);
        let if_finite =
            format!("(ite {} (not {}) (< {} {}))", b.infinite, b.negative, a.value, b.value);
        let if_infinite = format!("(and {} (not (and {} {})))", a.negative, b.infinite, b.negative);
        let if_numbers = format!("(ite {} {if_infinite} {if_finite})", a.infinite);
        format!("(and (not {}) (not {}) {if_numbers})", a.nan, b.nan)
    }

    fn select(test: &str, a: &Float, b: &Float) -> Float {
        let pick = |a: &str, b: &str| format!("(ite {test} {a} {b})");
        Float {
            nan: pick(&a.nan, &b.nan),
            infinite: pick(&a.infinite, &b.infinite),
            negative: pick(&a.negative, &b.negative),
            value: pick(&a.value, &b.value),
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    Float(Float),
    Bool(String),
    /// Bits, until a user says how to read them.
    Constant(Scalar),
    /// An integer, of which nothing is known but this spelling of how it is computed.
    Integer(String),
}

#[derive(Default)]
pub(super) struct Reals {
    pub script: Script,
    rounds: bool,
    /// The one size that rounded floats may have.
    size: Option<Size>,
    /// Magnitudes, each with what it rounds to.
    roundings: Vec<(String, String)>,
    /// The opcode, operands and result of each call of an unknown function.
    calls: Vec<(Op, Vec<Float>, Float)>,
    variables: Vec<Float>,
    /// The values that are known to be integers.
    integers: Vec<String>,
}

impl Reals {
    /// `rounds` says whether operations round their results.
    pub fn new(rounds: bool) -> Reals {
        let mut reals = Reals { rounds, ..Reals::default() };
        if rounds {
            // The least normal float, and the least magnitude that is too large for one.
            reals.script.text += "(declare-const tiny Real)(declare-const huge Real)\n";
            reals.script.assert("(< 0.0 tiny 1.0 huge)");
            reals.roundings = ["0.0", "tiny", "1.0"].map(|x| (x.to_owned(), x.to_owned())).into();
        }
        reals
    }

    fn named(&mut self, float: Float) -> Float {
        let [nan, infinite, negative] = [float.nan, float.infinite, float.negative]
            .map(|truth| self.script.define("Bool", truth));
        Float { nan, infinite, negative, value: self.script.define("Real", float.value) }
    }

    /// A float of which nothing is known, and whether it is new.
    fn unknown(&mut self, meaning: &str) -> (Float, bool) {
        let [nan, infinite, negative] = ["nan", "infinite", "negative"]
            .map(|part| self.script.unknown("Bool", format!("{part} {meaning}")).0);
        let (value, is_new) = self.script.unknown("Real", format!("value {meaning}"));
        let float = Float { nan, infinite, negative, value };
        if is_new {
            let Float { nan, infinite, negative, value } = &float;
            self.script.assert(&format!("(not (and {nan} {infinite}))"));
            self.script.assert(&format!("(ite {negative} (<= {value} 0.0) (>= {value} 0.0))"));
            self.note_float(float.magnitude());
        }
        (float, is_new)
    }

    /// Records that rounding leaves this magnitude alone.
    fn note_float(&mut self, magnitude: String) {
        if self.rounds {
            let magnitude = self.script.define("Real", magnitude);
            self.script.assert(&format!("(< {magnitude} huge)"));
            self.note_rounding(&magnitude, &magnitude);
        }
    }

    fn note_rounding(&mut self, exact: &str, rounded: &str) {
        let pair = (exact.to_owned(), rounded.to_owned());
        if self.roundings.contains(&pair) {
            return;
        }
        for (other, its) in
            self.roundings.iter().filter(|(other, its)| exact != rounded || other != its)
        {
            self.script.assert(&format!("(=> (<= {exact} {other}) (<= {rounded} {its}))"));
            self.script.assert(&format!("(=> (>= {exact} {other}) (>= {rounded} {its}))"));
        }
        self.roundings.push(pair);
    }

    fn round(&mut self, exact: Float, is_sum: bool) -> Float {
        let exact = self.named(exact);
        if !self.rounds {
            return exact;
        }
        let magnitude = self.script.define("Real", exact.magnitude());
        let (rounded, _) = self.script.unknown("Real", format!("round {magnitude}"));
        self.note_rounding(&magnitude, &rounded);
        self.note_rounding(&rounded, &rounded);
        if is_sum {
            // Floats are multiples of the least denormal, so a sum never underflows.
            let finite = exact.finite();
            self.script
                .assert(&format!("(=> {finite} (< {magnitude} tiny) (= {rounded} {magnitude}))"));
        }
        let overflows = format!("(and (not {}) (>= {rounded} huge))", exact.nan);
        Float {
            infinite: format!("(or {} {overflows})", exact.infinite),
            value: format!("(ite (< {} 0.0) (- {rounded}) {rounded})", exact.value),
            ..exact
        }
    }

    pub fn float(&mut self, value: &Value) -> Option<Float> {
        let constant = match value {
            Value::Float(float) => return Some(float.clone()),
            Value::Constant(constant) => *constant,
            _ => return None,
        };
        let x = constant.float();
        let mut magnitude = "0.0".to_owned();
        if x.is_finite() && x != 0.0 {
            // No float has more decimal places.
            magnitude = format!("{:.1074}", x.abs()).trim_end_matches('0').to_owned() + "0";
            if self.rounds && !self.roundings.iter().any(|(known, _)| *known == magnitude) {
                self.script.assert(&format!("(= (< {magnitude} tiny) {})", constant.is_denormal()));
                self.note_float(magnitude.clone());
            }
        }
        Some(Float {
            nan: x.is_nan().to_string(),
            infinite: x.is_infinite().to_string(),
            negative: x.is_sign_negative().to_string(),
            value: if x < 0.0 { format!("(- {magnitude})") } else { magnitude },
        })
    }

    fn sum(&mut self, a: &Float, b: &Float) -> Float {
        let value = self.script.define("Real", format!("(+ {} {})", a.value, b.value));
        let opposed =
            format!("(and {} {} (xor {} {}))", a.infinite, b.infinite, a.negative, b.negative);
        let nan = format!("(or {} {} {opposed})", a.nan, b.nan);
        let if_finite = format!("(or (< {value} 0.0) (and {} {}))", a.negative, b.negative);
        let if_a_is_finite = format!("(ite {} {} {if_finite})", b.infinite, b.negative);
        Float {
            infinite: format!("(and (not {nan}) (or {} {}))", a.infinite, b.infinite),
            negative: format!("(ite {} {} {if_a_is_finite})", a.infinite, a.negative),
            nan,
            value,
        }
    }

    fn product(&mut self, a: &Float, b: &Float) -> Float {
        let undefined =
            format!("(and {} {}) (and {} {})", a.infinite, b.zero(), a.zero(), b.infinite);
        let nan = format!("(or {} {} {undefined})", a.nan, b.nan);
        self.named(Float {
            infinite: format!("(and (not {nan}) (or {} {}))", a.infinite, b.infinite),
            negative: format!("(xor {} {})", a.negative, b.negative),
            nan,
            value: format!("(* {} {})", a.value, b.value),
        })
    }

    /// Unrounded.
    fn reciprocal(&mut self, a: &Float) -> Float {
        let (value, is_new) =
            self.script.unknown("Real", format!("reciprocal {} {}", a.infinite, a.value));
        if is_new {
            let vanishes = format!("(or {} (= {} 0.0))", a.infinite, a.value);
            let inverts = format!("(= (* {value} {}) 1.0)", a.value);
            self.script.assert(&format!("(ite {vanishes} (= {value} 0.0) {inverts})"));
        }
        self.named(Float { infinite: a.zero(), value, ..a.clone() })
    }

    /// Unrounded.
    fn root(&mut self, a: &Float) -> Float {
        let (value, is_new) = self.script.unknown("Real", format!("root {}", a.value));
        if is_new {
            let square = a.magnitude();
            self.script.assert(&format!("(and (>= {value} 0.0) (= (* {value} {value}) {square}))"));
        }
        self.named(Float {
            nan: format!("(or {} {})", a.nan, a.is_below_zero()),
            infinite: format!("(and {} (not {}))", a.infinite, a.negative),
            negative: a.negative.clone(),
            value,
        })
    }

    /// `ffloor` or `fround_even`.
    fn whole(&mut self, op: Op, a: &Float) -> Float {
        let x = &a.value;
        let (integer, is_new) = self.script.unknown("Int", format!("{op} {x}"));
        let value = format!("(to_real {integer})");
        if is_new && op == Op::Ffloor {
            self.script.assert(&format!("(and (<= {value} {x}) (< {x} (+ {value} 1.0)))"));
        } else if is_new {
            let (low, high) = (format!("(- {value} 0.5)"), format!("(+ {value} 0.5)"));
            self.script.assert(&format!(
                "(ite (= (mod {integer} 2) 0) (<= {low} {x} {high}) (< {low} {x} {high}))"
            ));
        }
        if is_new {
            // Without the hint that distinct integers are at least 1 apart, z3 may not terminate.
            let negated = self.integers.iter().map(|other| format!("(- {other})"));
            for other in negated.chain(self.integers.iter().cloned()).chain(["0.0".to_owned()]) {
                let gap = format!("(- {value} {other})");
                self.script
                    .assert(&format!("(or (<= {gap} (- 1.0)) (= {gap} 0.0) (>= {gap} 1.0))"));
            }
            self.integers.push(value.clone());
        }
        let whole = Float { value, ..a.clone() };
        if is_new && self.rounds {
            let magnitude = self.script.define("Real", whole.magnitude());
            self.note_rounding(&magnitude, &magnitude);
        }
        whole
    }

    /// A function of which only the special cases and the range are known.
    fn call(&mut self, op: Op, operands: &[Float]) -> Float {
        let spelling: Vec<_> =
            operands.iter().map(|a| [&a.nan, &a.infinite, &a.negative, &a.value]).collect();
        let (result, is_new) = self.unknown(&format!("{op} {spelling:?}"));
        if !is_new {
            return result;
        }
        for (_, others, its_result) in self.calls.iter().filter(|call| call.0 == op) {
            let same: Vec<_> = operands.iter().zip(others).map(|(a, b)| a.is(b)).collect();
            self.script.assert(&format!("(=> {} {})", same.join(" "), result.is(its_result)));
        }
        self.calls.push((op, operands.to_vec(), result.clone()));
        let (a, r) = (&operands[0], &result);
        let nan_when = |truth: String| format!("(= {} (or {} {truth}))", r.nan, a.nan);
        let is_plus_infinity = format!("(and {} (not {}))", a.infinite, a.negative);
        let (nan_below_zero, a_is_zero) = (nan_when(a.is_below_zero()), a.zero());
        let Float { infinite, negative, value, .. } = r;
        self.script.assert(&match op {
            Op::Fexp2 => format!("(and {} (not {negative}))", nan_when("false".to_owned())),
            Op::Flog2 => {
                format!("(and {nan_below_zero} (= {infinite} (or {a_is_zero} {is_plus_infinity})))")
            }
            Op::Frsq => {
                let edges =
                    format!("(= {infinite} {a_is_zero}) (= {} {is_plus_infinity})", r.zero());
                format!("(and {nan_below_zero} {edges} (= {negative} {}))", a.negative)
            }
            Op::Fsin | Op::Fcos => {
                let nan_at_infinity = nan_when(a.infinite.clone());
                format!("(and {nan_at_infinity} (not {infinite}) (<= (- 1.0) {value} 1.0))")
            }
            _ => "true".to_owned(),
        });
        result
    }

    fn float_operation(&mut self, op: Op, x: &[Float]) -> Option<Value> {
        let a = &x[0];
        let result = match op {
            Op::Flt => return Some(Value::Bool(self.script.define("Bool", a.less(&x[1])))),
            Op::Feq => return Some(Value::Bool(self.script.define("Bool", a.equals(&x[1])))),
            Op::Fneg => Float {
                negative: format!("(not {})", a.negative),
                value: format!("(- {})", a.value),
                ..a.clone()
            },
            Op::Fabs => Float { negative: "false".to_owned(), value: a.magnitude(), ..a.clone() },
            Op::Fmin => {
                let b = &x[1];
                let wins =
                    format!("(or {} {} (and {} {}))", a.nan, b.less(a), a.equals(b), b.negative);
                Float::select(&self.script.define("Bool", wins), b, a)
            }
            Op::Ffloor | Op::FroundEven => self.whole(op, a),
            Op::F2f16 | Op::F2f32 | Op::F2f64 | Op::F2f16Rtne | Op::F2f16Rtz if !self.rounds => {
                a.clone()
            }
            Op::Frsq if !self.rounds => {
                let root = self.root(a);
                self.reciprocal(&root)
            }
            _ if op == Op::Frsq || op.is_transcendental() => self.call(op, x),
            _ => {
                let exact = self.unrounded(op, x)?;
                self.round(exact, op == Op::Fadd)
            }
        };
        Some(Value::Float(self.named(result)))
    }

    fn unrounded(&mut self, op: Op, x: &[Float]) -> Option<Float> {
        Some(match op {
            Op::Fadd => self.sum(&x[0], &x[1]),
            Op::Fmul => self.product(&x[0], &x[1]),
            Op::Ffma => {
                let product = self.product(&x[0], &x[1]);
                self.sum(&product, &x[2])
            }
            Op::Fdiv => {
                let reciprocal = self.reciprocal(&x[1]);
                self.product(&x[0], &reciprocal)
            }
            Op::Fsqrt => self.root(&x[0]),
            _ => return None,
        })
    }

    fn logic(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let name = match op {
            Op::Iand => "and",
            Op::Ior => "or",
            Op::Ixor => "xor",
            Op::Inot => "not",
            Op::Ieq => "=",
            Op::Bcsel => "ite",
            _ => return None,
        };
        let operands: Option<Vec<_>> = operands.iter().map(|operand| self.truth(operand)).collect();
        Some(Value::Bool(self.script.define("Bool", format!("({name} {})", operands?.join(" ")))))
    }

    /// An operation on integers is uninterpreted: equal expressions get the same SMT constant.
    fn integer_operation(&mut self, op: Op, n: Size, operands: &[Value]) -> Option<Value> {
        // Unrounded, a conversion gives the same float at every size.
        let mut spelling = match op.result().kind {
            Kind::Float if !self.rounds => format!("[{:?} {n}", op.operands()[0].kind),
            _ => format!("[{op} {n}"),
        };
        for operand in operands {
            spelling += &match operand {
                Value::Integer(text) | Value::Bool(text) => format!(" {text}"),
                Value::Constant(constant) => format!(" {}", constant.bits()),
                Value::Float(_) => return None,
            };
        }
        spelling += "]";
        Some(match op.result().kind {
            Kind::Bool => Value::Bool(self.script.unknown("Bool", spelling).0),
            Kind::Float => {
                let (float, _) = self.unknown(&spelling);
                let whole = self.whole(Op::Ffloor, &float);
                let may_overflow =
                    self.rounds && op.result().size == Some(Size::B16) && n != Size::B8;
                let signed = op.operands()[0].kind == Kind::Int;
                let sign = format!("(=> {} (and {signed} (not {})))", float.negative, float.zero());
                let range = format!("(not {}) (=> {} {may_overflow})", float.nan, float.infinite);
                self.script
                    .assert(&format!("(and {range} {sign} (= {} {}))", float.value, whole.value));
                Value::Float(float)
            }
            _ => Value::Integer(spelling),
        })
    }

    /// `None` if floats of two sizes would be rounded: the model has one rounding function.
    fn at_size(&mut self, size: Size) -> Option<()> {
        (*self.size.get_or_insert(size) == size || !self.rounds).then_some(())
    }
}

impl Model for Reals {
    type Value = Value;

    fn variable(&mut self, index: usize, size: Size, is_float: bool) -> Value {
        let name = format!("variable {index}");
        if size == Size::B1 {
            return Value::Bool(self.script.unknown("Bool", name).0);
        }
        if !is_float || self.at_size(size).is_none() {
            return Value::Integer(name);
        }
        let (float, _) = self.unknown(&name);
        self.variables.push(float.clone());
        Value::Float(float)
    }

    fn constant(&mut self, value: Scalar) -> Value {
        Value::Constant(value)
    }

    fn primitive(&mut self, op: Op, n: Size, operands: &[Value]) -> Option<Value> {
        let first = op.operands()[0];
        match op {
            Op::Mov => Some(operands[0].clone()),
            _ if n == Size::B1 => self.logic(op, operands),
            Op::Bcsel => {
                self.at_size(n)?;
                let [a, b] = [self.float(&operands[1])?, self.float(&operands[2])?];
                let selected = Float::select(&self.truth(&operands[0])?, &a, &b);
                Some(Value::Float(self.named(selected)))
            }
            Op::Ldexp if !self.rounds => {
                let Value::Integer(exponent) = &operands[1] else { return None };
                let (power, _) = self.unknown(&format!("2 to the {exponent}"));
                self.script.assert(&format!("(and {} (> {} 0.0))", power.finite(), power.value));
                let scaled = self.float(&operands[0])?;
                Some(Value::Float(self.product(&scaled, &power)))
            }
            _ if first.kind == Kind::Float => {
                self.at_size(first.size_at(n))?;
                let floats: Option<Vec<_>> =
                    operands.iter().map(|operand| self.float(operand)).collect();
                self.float_operation(op, &floats?)
            }
            // `b2f` and the unpacking of halves are left to their definitions.
            _ if op.is_float() && first.size.is_some() => None,
            _ => {
                if let Some(size) = op.result().size.filter(|_| op.is_float()) {
                    self.at_size(size)?;
                }
                self.integer_operation(op, n, operands)
            }
        }
    }

    fn flush(&mut self, value: &Value, size: Size) -> Option<Value> {
        self.at_size(size)?;
        let float = self.float(value)?;
        let value = format!("(ite (< (- tiny) {0} tiny) 0.0 {0})", float.value);
        Some(Value::Float(self.named(Float { value, ..float })))
    }

    fn truth(&mut self, value: &Value) -> Option<String> {
        match value {
            Value::Bool(truth) => Some(truth.clone()),
            Value::Constant(constant) => Some((constant.bits() != 0).to_string()),
            _ => None,
        }
    }

    fn agree(&mut self, claim: &Claim, [left, right]: &[Value; 2]) -> Option<String> {
        let size = claim.instance.left.size();
        if size == Size::B1 {
            return Some(format!("(= {} {})", self.truth(left)?, self.truth(right)?));
        }
        self.at_size(size).filter(|()| claim.yields_float)?;
        let (a, b) = (self.float(left)?, self.float(right)?);
        let mut ways = a.is(&b);
        if claim.liberties.signed_zero {
            ways += &format!(" {}", a.equals(&b));
        }
        if claim.liberties.rounding {
            let any_nan: String =
                self.variables.iter().map(|variable| format!(" {}", variable.nan)).collect();
            // An infinity and NaN may replace each other, unless a NaN came in.
            let (either_nan, signed_zero) =
                (format!("(or {} {})", a.nan, b.nan), claim.liberties.signed_zero);
            let may_trade = format!("(ite {either_nan} (not (or false{any_nan})) {signed_zero})");
            ways += &format!(" (and (not {}) (not {}) {may_trade})", a.finite(), b.finite());
        }
        Some(format!("(or {ways})"))
    }
}
