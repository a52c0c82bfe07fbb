//! Finds bit counts, reversals, rotations and packed bytes that are written out with shifts, masks
//! and sums.
//!
//! Their steps come in any order and in many spellings, so no pattern is matched. Instead each value
//! is traced as a [weighted sum](BitSum) of single bits of other values. In a reversal of `x`, bit `i`
//! has the weight `1 << (31 - i)`. In a count, every bit has the weight 1.

use std::collections::BTreeMap;

use super::bit_sum::{BitSum, trace};
use crate::ir::{Builder, Dialect, Op, Operation, Program, Value};

/// The most pieces from which a value is put together anew. A byte swap has two.
const MOST_PIECES: usize = 2;

/// Some bits of one value, which a few instructions can gather.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    /// The value is rotated left by so many bits.
    Rotated(u32),
    /// It is reversed, and then rotated left.
    Reversed(u32),
    /// The bits are counted, and the count is multiplied by this.
    Counted(u32),
}

/// The program with the wanted values in few operations each, and the counterparts of its values.
pub(super) fn rebuild(
    program: &Program,
    is_wanted: &dyn Fn(Value) -> bool,
) -> Option<(Program, Vec<Option<Value>>)> {
    program.opcodes().find(|op| matches!(op, Op::Ior | Op::Iand))?;
    let sums = trace(program);
    program.rebuild_mapped(|builder, value, operation, copies| {
        let sum = sums[value.index()].as_ref().filter(|_| is_wanted(value));
        let gathered = sum.and_then(|sum| {
            packed_bytes(sum, builder, copies).or_else(|| from_pieces(sum, builder, copies))
        });
        gathered.unwrap_or_else(|| builder.push(operation.map_args(|arg| copies[arg.index()])))
    })
}

fn packed_bytes(sum: &BitSum, builder: &mut Builder, copies: &[Value]) -> Option<Value> {
    // SPIR-V has no such instruction.
    if builder.draft.dialect == Dialect::Spirv || sum.terms().len() != 32 {
        return None;
    }
    let low_byte = |byte: u32| {
        let source = sum.terms().iter().find(|term| term.weight == 1 << (8 * byte))?.source;
        let has = |bit: u32| sum.weight(source, bit) == 1 << (8 * byte + bit);
        (0..8).all(has).then_some(source)
    };
    let sources: Vec<Value> = (0..4).map(low_byte).collect::<Option<_>>()?;
    let narrow = |source: &Value| builder.push(Operation::new(Op::U2u8, &[copies[source.index()]]));
    let bytes: Vec<Value> = sources.iter().map(narrow).collect();
    Some(builder.push(Operation::new(Op::Pack324x8Split, &bytes)))
}

fn from_pieces(sum: &BitSum, builder: &mut Builder, copies: &[Value]) -> Option<Value> {
    let kinds: [fn(u32, u32) -> Option<Piece>; 3] = [
        |bit, weight| Some(Piece::Rotated(position(weight)?.wrapping_sub(bit) % 32)),
        |bit, weight| Some(Piece::Reversed((position(weight)? + bit + 1) % 32)),
        |_, weight| Some(Piece::Counted(weight)),
    ];
    // For each piece, the mask of the bits of its source that it takes.
    let pieces_of = |kind: &fn(u32, u32) -> Option<Piece>| {
        let mut masks: BTreeMap<(Value, Piece), u32> = BTreeMap::new();
        for term in sum.terms() {
            *masks.entry((term.source, kind(term.bit, term.weight)?)).or_default() |= 1 << term.bit;
        }
        (masks.len() <= MOST_PIECES).then_some(masks)
    };
    let pieces = kinds.iter().filter_map(pieces_of).min_by_key(BTreeMap::len)?;
    let gather = |((source, piece), mask): ((Value, Piece), u32)| {
        piece.of(copies[source.index()], mask, builder)
    };
    let values: Vec<Value> = pieces.into_iter().map(gather).collect();
    let join = if sum.carries() == 0 { Op::Ior } else { Op::Iadd };
    values.into_iter().reduce(|a, b| builder.push(Operation::new(join, &[a, b])))
}

fn position(weight: u32) -> Option<u32> {
    weight.is_power_of_two().then(|| weight.trailing_zeros())
}

impl Piece {
    /// Adds the operations that gather the bits `mask` of `source`.
    fn of(self, source: Value, mask: u32, builder: &mut Builder) -> Value {
        match self {
            Piece::Rotated(count) => {
                let wraps = !(u32::MAX >> count);
                let (op, operand, filled) = match () {
                    _ if mask & wraps == 0 => (Op::Ishl, count, !wraps),
                    _ if mask & !wraps == 0 => (Op::Ushr, 32 - count, wraps),
                    _ => (Op::Urol, count, u32::MAX),
                };
                let moved = with_constant(op, source, operand, count != 0, builder);
                with_constant(Op::Iand, moved, mask.rotate_left(count), mask != filled, builder)
            }
            Piece::Reversed(count) => {
                let reversed = builder.push(Operation::new(Op::BitfieldReverse, &[source]));
                Piece::Rotated(count).of(reversed, mask.reverse_bits(), builder)
            }
            Piece::Counted(weight) => {
                let masked = with_constant(Op::Iand, source, mask, mask != u32::MAX, builder);
                let count = builder.push(Operation::new(Op::BitCount, &[masked]));
                with_constant(Op::Imul, count, weight, weight != 1, builder)
            }
        }
    }
}

fn with_constant(
    op: Op,
    value: Value,
    constant: u32,
    is_needed: bool,
    builder: &mut Builder,
) -> Value {
    if !is_needed {
        return value;
    }
    let constant = builder.constant(constant);
    builder.push(Operation::new(op, &[value, constant]))
}
