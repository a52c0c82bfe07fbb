//! Seeded values for inputs, within their facts.

use fastrand::Rng;

use crate::ir::{Input, Kind, Node, Op, Program, Scalar, Size, Value};

/// The sort of values that a sample has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// Floats spread between two bounds.
    Between(f64, f64),
    /// Of each hundred floats, so many are round numbers such as 0 and 1, as uniforms often are.
    Round(u32),
    /// About half of the floats lie between the first number and its sum with the second.
    Near(f64, f64),
    /// Every float is this one, so differences vanish.
    Equal(f64),
    /// Ordinary, with a few NaNs.
    Nans,
    /// Infinities, denormals, extremes and arbitrary bits.
    Edges,
}

pub(crate) fn draw(input: &Input, style: Style, rng: &mut Rng) -> Option<Scalar> {
    let size = input.ty.size;
    let value = match input.ty.kind {
        Kind::Float if style == Style::Edges && rng.u32(..4) == 0 => Scalar::new(size, rng.u64(..)),
        Kind::Float => Scalar::from_float(size, float(input, style, rng)),
        _ => Scalar::new(size, integer(size, style, rng)),
    };
    input.facts.nearest(value, input.ty.kind)
}

fn pick<T: Copy, const N: usize>(choices: [T; N], rng: &mut Rng) -> T {
    choices[rng.u32(..N as u32) as usize]
}

fn float(input: &Input, style: Style, rng: &mut Rng) -> f64 {
    /// A bound beyond this says that a value is finite rather than that it is large.
    const LARGEST_TYPICAL: f64 = 1e9;
    let (size, facts) = (input.ty.size, &input.facts);
    let unit = f64::from(rng.u32(..)) / f64::from(u32::MAX);
    let is_bounded = facts.low.abs().max(facts.high.abs()) < LARGEST_TYPICAL.min(size.float_max());
    match style {
        Style::Between(..) if is_bounded && rng.bool() => {
            facts.low + unit * (facts.high - facts.low)
        }
        Style::Between(low, high) => low + unit * (high - low),
        Style::Round(percent) if rng.u32(..100) < percent => {
            pick([0.0, 0.0, 0.0, 1.0, 1.0, 0.5, -1.0, 2.0], rng)
        }
        Style::Near(start, width) if rng.bool() => (start + unit * width).min(size.float_max()),
        Style::Equal(x) => x,
        Style::Nans if rng.u32(..4) == 0 => f64::NAN,
        Style::Round(_) | Style::Near(..) | Style::Nans => unit,
        Style::Edges => {
            let denormal = size.min_normal() * unit;
            pick(
                [0.0, 1.0, unit, 8.0 * unit, denormal, size.float_max(), f64::INFINITY, f64::NAN],
                rng,
            ) * pick([1.0, -1.0], rng)
        }
    }
}

fn integer(size: Size, style: Style, rng: &mut Rng) -> u64 {
    match style {
        Style::Edges if rng.bool() => rng.u64(..),
        Style::Edges => {
            pick([0, 1, u64::MAX, size.sign_bit(), size.sign_bit() - 1, rng.u64(..70)], rng)
        }
        Style::Round(_) | Style::Equal(_) => rng.u64(..3),
        Style::Between(..) | Style::Near(..) | Style::Nans => rng.u64(..64),
    }
}

/// For each input, values on both sides of the constants that the program compares it with.
/// Random samples would never take the other arm of `x >= 100.0`.
pub(crate) struct Thresholds(Vec<Vec<Scalar>>);

impl Thresholds {
    /// The most values for one input, which bounds the number of samples.
    const MOST: usize = 24;
    /// How far from a float threshold its two sides are, as a share of it.
    const MARGIN: f64 = 1.0 / 16.0;

    pub fn of(program: &Program) -> Thresholds {
        // By value, the levels at which some comparison of it, or of one of its users, changes.
        let mut levels: Vec<Vec<f64>> = vec![Vec::new(); program.len()];
        for (value, operation) in program.operations().rev() {
            let (op, args) = (operation.op, operation.args());
            let number = |index: usize| {
                let constant = program.constant(*args.get(index)?)?;
                Some(if op.operands()[index].kind == Kind::Float {
                    constant.float()
                } else {
                    constant.int() as f64
                })
            };
            let own = std::mem::take(&mut levels[value.index()]);
            for (index, arg) in
                args.iter().enumerate().filter(|&(index, _)| number(index).is_none())
            {
                let other = if index < 2 { number(1 - index) } else { None };
                let undo = |&level: &f64| match (op, other) {
                    (Op::Fneg | Op::Ineg, _) => -level,
                    (Op::Fadd | Op::Iadd, Some(k)) => level - k,
                    (Op::Fsub | Op::Isub, Some(k)) => {
                        if index == 0 {
                            level + k
                        } else {
                            k - level
                        }
                    }
                    (Op::Fmul | Op::Imul, Some(k)) => level / k,
                    (Op::Ffma, k) if index < 2 => {
                        (level - number(2).unwrap_or(0.0)) / k.unwrap_or(1.0)
                    }
                    (Op::Fdiv, Some(k)) => {
                        if index == 0 {
                            level * k
                        } else {
                            k / level
                        }
                    }
                    (Op::Frcp, _) => 1.0 / level,
                    (Op::Fsqrt, _) => level * level,
                    _ => level,
                };
                let compares =
                    op.is_comparison() || op.clamps() || (op.is_step() && op.arity() == 2);
                let theirs = &mut levels[arg.index()];
                for level in other.filter(|_| compares).into_iter().chain(own.iter().map(undo)) {
                    if level.is_finite()
                        && theirs.len() < Self::MOST / 2
                        && !theirs.contains(&level)
                    {
                        theirs.push(level);
                    }
                }
            }
        }
        let mut sides = vec![Vec::new(); program.inputs.len()];
        for (value, node) in program.nodes() {
            if let &Node::Input(index) = node {
                sides[index] = Self::sides(program, value, &program.inputs[index], &levels);
            }
        }
        Thresholds(sides)
    }

    fn sides(program: &Program, value: Value, input: &Input, levels: &[Vec<f64>]) -> Vec<Scalar> {
        let size = program.size(value);
        let beside = |level: f64, side: f64| match input.ty.kind {
            Kind::Float if level == 0.0 => Scalar::from_float(size, side * Self::MARGIN),
            Kind::Float => Scalar::from_float(size, level * (1.0 + side * Self::MARGIN)),
            _ => Scalar::new(size, (level + side) as i64 as u64),
        };
        // An integer may well equal its threshold.
        let sides: &[f64] =
            if input.ty.kind == Kind::Float { &[-1.0, 1.0] } else { &[-1.0, 0.0, 1.0] };
        let values = levels[value.index()]
            .iter()
            .flat_map(|&level| sides.iter().map(move |&side| beside(level, side)));
        values
            .filter_map(|value| input.facts.nearest(value, input.ty.kind))
            .take(Self::MOST)
            .collect()
    }

    /// How many samples it takes to try each value of each input in turn, and then as many at random.
    pub fn samples(&self) -> usize {
        2 * self.0.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The value of an input in sample number `turn`, unless that is left to chance.
    pub fn draw(&self, input: usize, turn: usize, rng: &mut Rng) -> Option<Scalar> {
        let values = &self.0[input];
        let chosen =
            if turn < values.len() { turn } else { rng.u32(..=values.len() as u32) as usize };
        values.get(chosen).copied()
    }
}
