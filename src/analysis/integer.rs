//! The transfer functions of the opcodes on integers and booleans.
//!
//! Each gives what is easy to say in ranges or in bits, and [`tight`] carries that over to the other.

use super::{decide, truth};
use crate::ir::{Facts, Kind, MAX_OPERANDS, Op, Scalar, Size};

/// The inclusive bounds of a result before it wraps.
type Range = (i128, i128);

pub(super) fn transfer(op: Op, n: Size, operands: &[&Facts]) -> Facts {
    let size = op.result().size_at(n);
    let mut tightened = [Facts::any(size); MAX_OPERANDS];
    tightened.iter_mut().zip(operands).for_each(|(tightened, facts)| *tightened = tight(facts));
    let [a, b, c, _] = &tightened;
    let result = match op {
        _ if op.is_comparison() => return truth(compare(op, a, b)),
        Op::Iand => {
            bits(size, zeros(a) | zeros(b), a.ones & b.ones).within((0, a.umax.min(b.umax).into()))
        }
        Op::Ior => bits(size, zeros(a) & zeros(b), a.ones | b.ones)
            .within((a.umin.max(b.umin).into(), size.mask().into())),
        Op::Ixor => bits(
            size,
            a.known & b.known & !(a.ones ^ b.ones),
            a.known & b.known & (a.ones ^ b.ones),
        ),
        Op::Inot => not(a),
        Op::Ishl | Op::Ishr | Op::Ushr => shift(op, a, b),
        Op::Iadd => add(a, b, 0),
        Op::Isub => add(a, &not(b), 1),
        Op::Ineg => add(&not(a), &constant(size, 0), 1),
        Op::Iadd3 => add(&tight(&add(a, b, 0)), c, 0),
        Op::Imul => mul(a, b),
        Op::Imul32x16 => mul(a, &field(b, 0, 16, Kind::Int, size)),
        Op::Umul32x16 => mul(a, &field(b, 0, 16, Kind::Uint, size)),
        _ => match range(op, a, b, c) {
            Some(range) => Facts::any(size).within(range),
            None => rearrange(op, size, &tightened).unwrap_or(Facts::any(size)),
        },
    };
    finish(&result)
}

/// The facts of an integer from `low` to `high`.
pub(super) fn between(size: Size, low: i128, high: i128) -> Facts {
    finish(&Facts::any(size).within((low, high)))
}

fn finish(facts: &Facts) -> Facts {
    let facts = tight(facts);
    facts.as_constant().map_or(facts, Facts::constant)
}

/// The facts with the two ranges and the bits each narrowed by the others.
pub(super) fn tight(facts: &Facts) -> Facts {
    let Facts { size, known, ones, .. } = *facts;
    let (sign, most) = (size.sign_bit(), (ones | !known) & size.mask());
    let signed = |bits| Scalar::new(size, bits).int();
    let (mut umin, mut umax) = (facts.umin.max(ones), facts.umax.min(most));
    let (mut smin, mut smax) = (
        facts.smin.max(signed(ones | sign & !known)),
        facts.smax.min(signed(most & !(sign & !known))),
    );
    if (smin < 0) == (smax < 0) {
        (umin, umax) = (umin.max(smin as u64 & size.mask()), umax.min(smax as u64 & size.mask()));
    }
    if (umin ^ umax) & sign == 0 {
        (smin, smax) = (smin.max(signed(umin)), smax.min(signed(umax)));
    }
    let common = size.mask() & !u64::MAX.unbounded_shr((umin ^ umax).leading_zeros());
    Facts { umin, umax, smin, smax, known: known | common, ones: ones | umin & common, ..*facts }
}

impl Facts {
    /// These facts of an integer that is also congruent to one in the range.
    fn within(mut self, (low, high): Range) -> Facts {
        if high.saturating_sub(low) <= self.size.mask().into() {
            let [low, high] = [low, high].map(|bound| Scalar::new(self.size, bound as u64));
            if low.bits() <= high.bits() {
                (self.umin, self.umax) = (self.umin.max(low.bits()), self.umax.min(high.bits()));
            }
            if low.int() <= high.int() {
                (self.smin, self.smax) = (self.smin.max(low.int()), self.smax.min(high.int()));
            }
        }
        self
    }
}

fn constant(size: Size, bits: u64) -> Facts {
    Facts::constant(Scalar::new(size, bits))
}

fn bits(size: Size, zeros: u64, ones: u64) -> Facts {
    Facts { known: (zeros | ones) & size.mask(), ones: ones & size.mask(), ..Facts::any(size) }
}

fn zeros(a: &Facts) -> u64 {
    a.known & !a.ones
}

fn unsigned(a: &Facts) -> Range {
    (a.umin.into(), a.umax.into())
}

fn signed(a: &Facts) -> Range {
    (a.smin.into(), a.smax.into())
}

fn read(a: &Facts, kind: Kind) -> Range {
    if kind == Kind::Int { signed(a) } else { unsigned(a) }
}

fn compare(op: Op, a: &Facts, b: &Facts) -> Option<bool> {
    let kind = op.operands()[0].kind;
    let ((a_low, a_high), (b_low, b_high)) = (read(a, kind), read(b, kind));
    let less = decide(a_high < b_low, a_low >= b_high);
    let differ = || {
        let apart = a.umax < b.umin || b.umax < a.umin || a_high < b_low || b_high < a_low;
        decide(
            apart || (a.ones ^ b.ones) & a.known & b.known != 0,
            a_low >= b_high && b_low >= a_high,
        )
    };
    match op {
        Op::Ilt | Op::Ult => less,
        Op::Ige | Op::Uge => less.map(|less| !less),
        Op::Ine => differ(),
        _ => differ().map(|differ| !differ),
    }
}

fn not(a: &Facts) -> Facts {
    let mask = a.size.mask();
    Facts {
        umin: mask ^ a.umax,
        umax: mask ^ a.umin,
        smin: !a.smax,
        smax: !a.smin,
        ..bits(a.size, a.ones, zeros(a))
    }
}

/// `a + b + carry`. A bit is known where both operands' bits are, and the least and the greatest sum
/// carry the same into it.
fn add(a: &Facts, b: &Facts, carry: u8) -> Facts {
    let carries = |x: u64, y: u64| x.wrapping_add(y).wrapping_add(carry.into()) ^ x ^ y;
    let (fewest, most) = (carries(a.ones, b.ones), carries(!zeros(a), !zeros(b)));
    let (known, sum) = (a.known & b.known & !(fewest ^ most), a.ones ^ b.ones ^ fewest);
    let range =
        |(x, y): (Range, Range)| (x.0 + y.0 + i128::from(carry), x.1 + y.1 + i128::from(carry));
    bits(a.size, known & !sum, known & sum)
        .within(range((unsigned(a), unsigned(b))))
        .within(range((signed(a), signed(b))))
}

fn mul(a: &Facts, b: &Facts) -> Facts {
    let low_zeros = zeros(a).trailing_ones() + zeros(b).trailing_ones();
    let products = [product(unsigned(a), unsigned(b)), product(signed(a), signed(b))];
    products
        .into_iter()
        .flatten()
        .fold(bits(a.size, !u64::MAX.unbounded_shl(low_zeros), 0), Facts::within)
}

fn product(a: Range, b: Range) -> Option<Range> {
    let [w, x, y, z] = [
        a.0.checked_mul(b.0)?,
        a.0.checked_mul(b.1)?,
        a.1.checked_mul(b.0)?,
        a.1.checked_mul(b.1)?,
    ];
    Some((w.min(x).min(y.min(z)), w.max(x).max(y.max(z))))
}

/// The least and the greatest count, which is taken modulo the size.
fn counts(count: &Facts, size: Size) -> (u32, u32) {
    let last = u64::from(size.bits() - 1);
    let (least, most) =
        if count.umax <= last { (count.umin, count.umax) } else { (count.ones, !zeros(count)) };
    ((least & last) as u32, (most & last) as u32)
}

fn shift(op: Op, a: &Facts, count: &Facts) -> Facts {
    let (size, (least, most)) = (a.size, counts(count, a.size));
    if op == Op::Ishl {
        let low_zeros = !u64::MAX.unbounded_shl(zeros(a).trailing_ones() + least);
        let moved = if least == most {
            bits(size, zeros(a) << least | low_zeros, a.ones << least)
        } else {
            bits(size, low_zeros, 0)
        };
        let products =
            [unsigned(a), signed(a)].map(|range| product(range, (1 << least, 1 << most)));
        return products.into_iter().flatten().fold(moved, Facts::within);
    }
    let kind = op.operands()[0].kind;
    if least == most {
        return field(a, least, size.bits() - least, kind, size);
    }
    let (low, high) = read(a, kind);
    Facts::any(size).within(((low >> least).min(low >> most), (high >> least).max(high >> most)))
}

/// `width` bits of `a` from bit `offset`, extended as `kind` says to `size`.
fn field(a: &Facts, offset: u32, width: u32, kind: Kind, size: Size) -> Facts {
    let width = width.min(a.size.bits() - offset).min(size.bits());
    if width == 0 {
        return constant(size, 0);
    }
    let at_top = |bits: u64| bits >> offset << (64 - width);
    let extend = |bits: u64| {
        if kind == Kind::Int {
            (at_top(bits) as i64 >> (64 - width)) as u64
        } else {
            at_top(bits) >> (64 - width)
        }
    };
    let high_zeros = if kind == Kind::Int { 0 } else { u64::MAX.unbounded_shl(width) };
    let least: i128 = if kind == Kind::Int { -1 << (width - 1) } else { 0 };
    let most = least + (1 << width) - 1;
    let (low, high) = read(a, kind);
    let fits = least <= low >> offset && high >> offset <= most;
    let range = if fits { (low >> offset, high >> offset) } else { (least, most) };
    tight(&bits(size, extend(zeros(a)) | high_zeros, extend(a.ones)).within(range))
}

/// For the opcodes of which only a range is known.
fn range(op: Op, a: &Facts, b: &Facts, c: &Facts) -> Option<Range> {
    /// The greatest magnitude of a dot product of four bytes.
    const DOT: i128 = 4 * 255 * 255;
    let (kind, n) = (op.operands()[0].kind, a.size);
    let ((a_low, a_high), (b_low, b_high)) = (read(a, kind), read(b, kind));
    let (least, most) = read(&Facts::any(n), kind);
    let clamped = |low: i128, high: i128| (low.clamp(least, most), high.clamp(least, most));
    let (a_reach, b_reach) = (a_high.max(-a_low), b_high.max(-b_low));
    let width = i128::from(64 - a.umax.leading_zeros());
    Some(match op {
        Op::Iabs => (a_low.max(-a_high).max(0), a_reach),
        Op::Isign => (a_low.signum(), a_high.signum()),
        Op::Imin | Op::Umin => (a_low.min(b_low), a_high.min(b_high)),
        Op::Imax | Op::Umax => (a_low.max(b_low), a_high.max(b_high)),
        Op::IaddSat | Op::UaddSat => clamped(a_low + b_low, a_high + b_high),
        Op::IsubSat | Op::UsubSat => clamped(a_low - b_high, a_high - b_low),
        Op::Ihadd | Op::Uhadd => ((a_low + b_low) >> 1, (a_high + b_high) >> 1),
        Op::Irhadd | Op::Urhadd => ((a_low + b_low + 1) >> 1, (a_high + b_high + 1) >> 1),
        Op::UaddCarry => ((a_low + b_low) >> n.bits(), (a_high + b_high) >> n.bits()),
        Op::UsubBorrow => ((a_high < b_low).into(), (a_low < b_high).into()),
        Op::Imul2x3264 | Op::Umul2x3264 => product((a_low, a_high), (b_low, b_high))?,
        Op::ImulHigh | Op::UmulHigh => {
            let (low, high) = product((a_low, a_high), (b_low, b_high))?;
            (low >> n.bits(), high >> n.bits())
        }
        // Machines disagree on what a divisor of zero gives, so nothing is built on it.
        Op::Idiv | Op::Udiv | Op::Irem | Op::Imod | Op::Umod if b.umin == 0 => return None,
        Op::Idiv | Op::Udiv if b_low > 0 && b_high > 0 => {
            ((a_low / b_low).min(a_low / b_high), (a_high / b_low).max(a_high / b_high))
        }
        Op::Idiv => (-a_reach, a_reach),
        Op::Irem | Op::Umod => (a_low.max(1 - b_reach).min(0), a_high.min(b_reach - 1).max(0)),
        Op::Imod => ((b_low + 1).min(0), (b_high - 1).max(0)),
        Op::BitCount => (a.ones.count_ones().into(), (n.bits() - zeros(a).count_ones()).into()),
        Op::FindLsb => (-i128::from(a.umin == 0), width - 1),
        Op::UfindMsb => (i128::from(64 - a.umin.leading_zeros()) - 1, width - 1),
        Op::IfindMsb => (-1, 30),
        Op::Uclz => (32 - width, i128::from(a.umin.leading_zeros()) - 32),
        Op::Udot4x8Uadd => (c.umin.into(), i128::from(c.umax) + DOT),
        Op::Sdot4x8Iadd | Op::Sudot4x8Iadd => (i128::from(c.smin) - DOT, i128::from(c.smax) + DOT),
        _ => return None,
    })
}

/// For the opcodes that move bits about.
fn rearrange(op: Op, size: Size, operands: &[Facts; MAX_OPERANDS]) -> Option<Facts> {
    let [a, b, c, _] = operands;
    let kind = op.operands()[0].kind;
    let count = |facts| {
        Some(counts(facts, size)).filter(|(least, most)| least == most).map(|(count, _)| count)
    };
    // Where each bit of the result is a copy of one bit of an operand, the interpreter can move the masks.
    let copied = |fixed: Option<usize>| {
        let moved = |mask: fn(&Facts) -> u64| {
            let operand = |index| {
                if fixed == Some(index) { operands[index].ones } else { mask(&operands[index]) }
            };
            op.eval(a.size, &std::array::from_fn::<_, MAX_OPERANDS, _>(operand))
        };
        bits(size, !moved(|facts| !zeros(facts)), moved(|facts| facts.ones))
    };
    Some(match op {
        Op::ExtractU8 | Op::ExtractI8 | Op::ExtractU16 | Op::ExtractI16 => {
            let width = op.extracted_size()?.bits();
            let index =
                b.as_constant().filter(|index| index.bits() < (size.bits() / width).into())?;
            field(a, index.bits() as u32 * width, width, kind, size)
        }
        Op::Ubfe | Op::Ibfe => match (count(b), count(c)) {
            (Some(offset), Some(width)) => field(a, offset, width, kind, size),
            _ => field(&Facts::any(size), 0, counts(c, size).1, kind, size),
        },
        Op::I2i8
        | Op::I2i16
        | Op::I2i32
        | Op::I2i64
        | Op::U2u8
        | Op::U2u16
        | Op::U2u32
        | Op::U2u64 => field(a, 0, 64, kind, size),
        Op::B2i8 | Op::B2i16 | Op::B2i32 | Op::B2i64 => field(a, 0, 1, kind, size),
        Op::Urol | Op::Uror if count(b).is_some() => copied(Some(1)),
        Op::Bfi if a.as_constant().is_some() => copied(Some(0)),
        Op::BitfieldReverse | Op::Pack324x8Split | Op::Pack322x16Split | Op::Pack642x32Split => {
            copied(None)
        }
        Op::Unpack322x16SplitX | Op::Unpack642x32SplitX => field(a, 0, 64, kind, size),
        Op::Unpack322x16SplitY | Op::Unpack642x32SplitY => field(a, size.bits(), 64, kind, size),
        _ => return None,
    })
}
