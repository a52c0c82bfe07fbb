//! Reads the sums and products of a program as polynomials in its other values, the *atoms*.
//!
//! A sum or a product is taken apart only where the rules' accuracy conditions would allow that.

use smallvec::{SmallVec, smallvec};

use crate::analysis::hazards::{self, may_cancel};
use crate::analysis::lasting_facts;
use crate::hash::Map;
use crate::ir::{Denormals, Exactness, Facts, Hazards, Op, Program, Size, Value};
use crate::saturate::FloatMode;

/// The most terms that distributing a product may give. A chain of three 4x4 matrices has 64.
const MOST_DISTRIBUTED: usize = 64;
/// The most factors of a term. Squaring would otherwise double them at each step.
const MOST_FACTORS: usize = 8;

/// A product of atoms, or its negation. The atoms are sorted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Monomial {
    pub factors: SmallVec<[Value; 4]>,
    pub negative: bool,
}

pub(super) type Polynomial = Vec<Monomial>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ring {
    Floats,
    Integers,
}

impl Ring {
    pub fn of(op: Op) -> Option<Ring> {
        match op {
            Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma | Op::Fneg => Some(Ring::Floats),
            Op::Iadd | Op::Isub | Op::Imul | Op::Ineg => Some(Ring::Integers),
            _ => None,
        }
    }
}

struct Reader<'p> {
    program: &'p Program,
    /// Whether products are distributed over sums, and shared values are taken apart too.
    expands: bool,
    /// `None` if accuracy may be lost.
    facts: Option<Vec<Facts>>,
    /// For each value, whether its users may take it apart.
    is_open: Vec<bool>,
    /// For each atom and exponent, the span of that power if the program has computed it.
    powers: Map<(Value, usize), u8>,
    polynomials: Vec<Option<Polynomial>>,
}

/// The polynomial of each value that may be computed in another order. That of a value which only
/// one other needs has moved into that of its user.
pub(super) fn read(program: &Program, mode: FloatMode, expands: bool) -> Vec<Option<Polynomial>> {
    let facts = (mode != FloatMode::Fast).then(|| lasting_facts(program));
    let mediump = program.mediump_values();
    let ring = |value: Value| {
        let operation = program.node(value).operation().filter(|own| !own.pinned && !own.exact)?;
        let is_narrow = program.size(value) == Size::B16 || mediump[value.index()];
        let may_round = program.denormals != Denormals::Flush && (facts.is_none() || !is_narrow);
        Ring::of(operation.op).filter(|&ring| ring == Ring::Integers || may_round)
    };
    let uses = program.use_counts();
    let rings: Vec<Option<Ring>> = program.nodes().map(|(value, _)| ring(value)).collect();
    let mut is_open: Vec<bool> = uses.iter().map(|&uses| uses == 1 || expands).collect();
    program.outputs.iter().for_each(|output| is_open[output.value.index()] = false);
    for (user, operation) in program.operations() {
        operation
            .args()
            .iter()
            .for_each(|&arg| is_open[arg.index()] &= rings[arg.index()] == rings[user.index()]);
    }
    let (powers, polynomials) = Default::default();
    let mut reader = Reader { program, expands, facts, is_open, powers, polynomials };
    for (value, _) in program.nodes() {
        reader.note_power(value);
        let polynomial =
            rings[value.index()].and_then(|ring| reader.polynomial(value, ring, &uses));
        reader.polynomials.push(polynomial);
    }
    reader.polynomials
}

fn atom(value: Value) -> Polynomial {
    vec![Monomial { factors: smallvec![value], negative: false }]
}

fn negated(mut polynomial: Polynomial) -> Polynomial {
    polynomial.iter_mut().for_each(|term| term.negative ^= true);
    polynomial
}

impl Reader<'_> {
    fn polynomial(&mut self, value: Value, ring: Ring, uses: &[u32]) -> Option<Polynomial> {
        let operation = *self.program.node(value).operation()?;
        let (op, args) = (operation.op, operation.args());
        let is_careful = ring == Ring::Floats && self.facts.is_some();
        if is_careful && !self.is_separable(value) {
            return None;
        }
        let operand = |this: &mut Self, slot: usize| {
            let (arg, index) = (args[slot], args[slot].index());
            match &mut this.polynomials[index] {
                Some(_) if this.is_open[index] && uses[index] == 1 => {
                    this.polynomials[index].take()
                }
                Some(shared) if this.is_open[index] && shared.len() <= MOST_DISTRIBUTED => {
                    Some(shared.clone())
                }
                _ => None,
            }
            .unwrap_or_else(|| atom(arg))
        };
        let product = |this: &mut Self| {
            let known = |slot: usize| {
                this.polynomials[args[slot].index()]
                    .as_ref()
                    .filter(|_| this.is_open[args[slot].index()])
            };
            // A sum that is not distributed over stays a factor.
            let choices = [[true, true], [true, false], [false, true]].into_iter();
            let factor = |slot: usize, opens: bool| {
                known(slot).filter(|_| opens).cloned().unwrap_or_else(|| atom(args[slot]))
            };
            let mut products = choices.map(|opens| {
                let (a, b) = (factor(0, opens[0]), factor(1, opens[1]));
                this.product(&a, &b, is_careful)
            });
            products
                .find_map(|product| product)
                .or_else(|| this.product(&atom(args[0]), &atom(args[1]), is_careful))
        };
        let (mut first, mut second) = match op {
            Op::Fneg | Op::Ineg => (negated(operand(self, 0)), Vec::new()),
            Op::Fadd | Op::Iadd => (operand(self, 0), operand(self, 1)),
            Op::Fsub | Op::Isub => (operand(self, 0), negated(operand(self, 1))),
            Op::Ffma => (product(self)?, operand(self, 2)),
            _ => (product(self)?, Vec::new()),
        };
        // Appending the shorter keeps a long chain linear.
        if first.len() < second.len() {
            std::mem::swap(&mut first, &mut second);
        }
        first.append(&mut second);
        Some(first)
    }

    fn hazards(&self, value: Value) -> Hazards {
        let of_constant = self.program.constant(value).map(hazards::of_constant);
        of_constant.or(self.program.hazards(value)).unwrap_or(Hazards::OF_INPUT)
    }

    /// Whether a float operation, if it is a sum, may have its terms rounded apart.
    fn is_separable(&self, value: Value) -> bool {
        let (Some(operation), Some(facts)) = (self.program.node(value).operation(), &self.facts)
        else {
            return true;
        };
        let (own, args) = (self.hazards(value), operation.args());
        let is_rounded = |&arg: &Value| self.hazards(arg).exactness == Exactness::Rounded;
        match operation.op {
            Op::Fadd if !may_cancel(&facts[args[0].index()], &facts[args[1].index()]) => true,
            _ if own.ordered => !operation.op.is_sum() && !self.expands,
            Op::Fadd | Op::Fsub => args.iter().any(is_rounded),
            Op::Ffma => is_rounded(&args[2]) || self.is_rounded_product(args[0], args[1]),
            _ => true,
        }
    }

    fn is_rounded_product(&self, a: Value, b: Value) -> bool {
        let facts = self.facts.as_deref().unwrap_or_default();
        let known = [a, b].map(|arg| (&facts[arg.index()], self.hazards(arg)));
        let product = Facts::any(self.program.size(a));
        hazards::derive(Op::Fmul, &known, &product).exactness == Exactness::Rounded
    }

    /// A power that the program computes is in range, and so are all lower ones. That is what lets
    /// `a * x^4 + b * x^3` be factored although five arbitrary factors may overflow.
    fn note_power(&mut self, value: Value) {
        let Some(product) = self.program.node(value).operation().filter(|own| own.op == Op::Fmul)
        else {
            return;
        };
        let power = |arg: &Value| match self.polynomials[arg.index()].as_deref() {
            Some([Monomial { factors, .. }]) if self.is_open[arg.index()] => factors.clone(),
            _ => smallvec![*arg],
        };
        let factors: Vec<Value> = product.args().iter().flat_map(power).collect();
        if factors.iter().all(|&factor| factor == factors[0]) {
            self.powers.insert((factors[0], factors.len()), self.hazards(value).span);
        }
    }

    fn span_of_power(&self, factors: &[Value]) -> usize {
        let exponents = factors.len()..=MOST_FACTORS;
        let computed = exponents.filter_map(|exponent| self.powers.get(&(factors[0], exponent)));
        let unknown = factors.len() * usize::from(self.hazards(factors[0]).span);
        computed.map(|&span| usize::from(span)).fold(unknown, usize::min)
    }

    /// `None` if it would be too large, or if some order of it might leave the range or give a NaN.
    fn product(&self, a: &Polynomial, b: &Polynomial, is_careful: bool) -> Option<Polynomial> {
        let terms = a.len() * b.len();
        if terms > if self.expands { MOST_DISTRIBUTED } else { 1 } {
            return None;
        }
        let pairs = a.iter().flat_map(|x| b.iter().map(move |y| (x, y)));
        let multiply = |(x, y): (&Monomial, &Monomial)| {
            let mut factors: SmallVec<[Value; 4]> =
                x.factors.iter().chain(&y.factors).copied().collect();
            factors.sort_unstable();
            let all = || factors.iter().map(|&factor| self.hazards(factor));
            let span: usize = factors.chunk_by(Value::eq).map(|own| self.span_of_power(own)).sum();
            let is_safe = span < usize::from(Hazards::WHOLE_RANGE)
                && (terms == 1 || !all().any(|own| own.infinite));
            (factors.len() <= MOST_FACTORS && (is_safe || !is_careful))
                .then(|| Monomial { negative: x.negative != y.negative, factors: factors.clone() })
        };
        pairs.map(multiply).collect()
    }
}
