//! Traces 32-bit integers as weighted sums of single bits of other values.
//!
//! Sums and products with a constant are linear, so they just change the weights. A mask or a shift
//! is linear too, as long as no carry crosses a place where it cuts its operand. That is how the
//! fields of a bit count, which never overflow, can be followed.

use crate::ir::{MAX_OPERANDS, Op, Operation, Program, Size, Value};

/// The most terms of a sum. It keeps the time linear in the size of the program.
const MOST_TERMS: usize = 64;

/// One bit of `source`, times `weight`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term {
    pub source: Value,
    pub bit: u32,
    pub weight: u32,
}

/// A sum modulo 2^32. Its terms are sorted, no two have the same bit, and none weighs 0.
#[derive(Clone, Debug)]
pub(super) struct BitSum(Vec<Term>);

/// The sum that each value is, unless it is only the sum of its own bits.
pub(super) fn trace(program: &Program) -> Vec<Option<BitSum>> {
    let mut tracer = Tracer { program, sums: Vec::with_capacity(program.len()) };
    for (value, node) in program.nodes() {
        let operation =
            node.operation().filter(|own| !own.pinned && program.size(value) == Size::B32);
        // Of a sum that may wrap, no field can be followed. It starts afresh as a source.
        let is_useful = |sum: &BitSum| sum.0.len() <= MOST_TERMS && sum.carries() >> 32 == 0;
        tracer.sums.push(operation.and_then(|own| tracer.result(own)).filter(is_useful));
    }
    tracer.sums
}

struct Tracer<'p> {
    program: &'p Program,
    sums: Vec<Option<BitSum>>,
}

impl Tracer<'_> {
    fn operand(&self, value: Value) -> Option<BitSum> {
        match self.program.node(value).operation() {
            _ if self.program.constant(value).is_some() => None,
            // A negation wraps on its own, but the difference that it is part of may not.
            Some(own) if own.op == Op::Ineg && !own.pinned => {
                Some(self.traced(own.args()[0]).map(u32::wrapping_neg))
            }
            _ => Some(self.traced(value)),
        }
    }

    fn traced(&self, source: Value) -> BitSum {
        let own_bits =
            || BitSum((0..32).map(|bit| Term { source, bit, weight: 1 << bit }).collect());
        self.sums[source.index()].clone().unwrap_or_else(own_bits)
    }

    fn result(&self, operation: &Operation) -> Option<BitSum> {
        let (op, args) = (operation.op, operation.args());
        let of = |slot: usize| self.operand(args[slot]);
        match op {
            Op::Iadd => Some(of(0)?.plus(of(1)?)),
            Op::Isub => Some(of(0)?.plus(of(1)?.map(u32::wrapping_neg))),
            Op::Ior | Op::Ixor => {
                let (a, b) = (of(0)?, of(1)?);
                (a.possible_ones() & b.possible_ones() == 0).then(|| a.plus(b))
            }
            Op::Imul => {
                let (operand, times) = self.with_constants(operation)?;
                Some(self.operand(operand)?.map(times))
            }
            Op::Iand
            | Op::Ishl
            | Op::Ishr
            | Op::Ushr
            | Op::Urol
            | Op::Uror
            | Op::ExtractU8
            | Op::ExtractU16
            | Op::Ubfe => {
                let (operand, moved) = self.with_constants(operation)?;
                let masked = (op == Op::Iand).then(|| self.masked_signed_shift(operand, &moved));
                masked.flatten().or_else(|| self.operand(operand)?.moved(moved))
            }
            _ => None,
        }
    }

    /// A mask that drops the copies of a sign can be followed although the shift alone cannot.
    fn masked_signed_shift(&self, value: Value, mask: impl Fn(u32) -> u32) -> Option<BitSum> {
        let operation = self.program.node(value).operation();
        let shift = operation.filter(|own| own.op == Op::Ishr && !own.pinned)?;
        let (operand, shifted) = self.with_constants(shift)?;
        self.operand(operand)?.moved(|x| mask(shifted(x)))
    }

    /// The one operand that is no constant, and the operation as a function of it.
    fn with_constants(&self, operation: &Operation) -> Option<(Value, impl Fn(u32) -> u32)> {
        let (op, args) = (operation.op, operation.args());
        let constant = |slot: usize| Some(self.program.constant(args[slot])?.bits());
        let variable = usize::from(op.commutes() && constant(0).is_some());
        let mut operands = [0; MAX_OPERANDS];
        for slot in (0..args.len()).filter(|&slot| slot != variable) {
            operands[slot] = constant(slot)?;
        }
        let apply = move |x: u32| {
            let mut operands = operands;
            operands[variable] = x.into();
            op.eval(Size::B32, &operands) as u32
        };
        Some((args[variable], apply))
    }
}

impl BitSum {
    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    pub fn weight(&self, source: Value, bit: u32) -> u32 {
        let found = self.0.binary_search_by_key(&(source, bit), |term| (term.source, term.bit));
        found.map_or(0, |index| self.0[index].weight)
    }

    /// The positions, up to 32, that a carry may reach when the terms are added.
    pub fn carries(&self) -> u64 {
        let below = |bit: u32| self.0.iter().map(move |term| u64::from(term.weight) % (1 << bit));
        (1..=32).filter(|&bit| below(bit).sum::<u64>() >> bit != 0).map(|bit| 1 << bit).sum()
    }

    fn possible_ones(&self) -> u32 {
        self.0.iter().fold(self.carries() as u32, |ones, term| ones | term.weight)
    }

    /// The sum after a mask or a shift, unless a carry crosses one of its cuts.
    fn moved(self, moved: impl Fn(u32) -> u32) -> Option<BitSum> {
        // It cuts wherever two neighbouring bits do not stay neighbours.
        let target = |bit: u32| 1u32.checked_shl(bit).map_or(0, &moved);
        let is_cut = |bit: u32| target(bit) != target(bit - 1) << 1;
        let carries = self.carries();
        let is_linear = (1..=32).all(|bit| carries >> bit & 1 == 0 || !is_cut(bit));
        is_linear.then(|| self.map(moved))
    }

    fn map(mut self, change: impl Fn(u32) -> u32) -> BitSum {
        self.0.iter_mut().for_each(|term| term.weight = change(term.weight));
        self.0.retain(|term| term.weight != 0);
        self
    }

    fn plus(mut self, mut other: BitSum) -> BitSum {
        self.0.append(&mut other.0);
        self.0.sort_unstable();
        self.0.dedup_by(|later, first| {
            let is_same = (later.source, later.bit) == (first.source, first.bit);
            if is_same {
                first.weight = first.weight.wrapping_add(later.weight);
            }
            is_same
        });
        self.map(|weight| weight)
    }
}
