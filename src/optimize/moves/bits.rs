//! Finds bit reversals and packed bytes that are written out with shifts and masks.
//!
//! Their steps come in any order and in many spellings, so no pattern is matched. Instead each bit
//! of a value is traced back to the bit of another that it is a copy of.

use crate::ir::{Builder, Dialect, Op, Operation, Program, Size, Value};

/// For each bit, the value and the position that it comes from, or `None` if it is zero.
type Origins = [Option<(Value, u8)>; 32];

/// The program with the wanted values in one operation each, and the counterparts of its values.
pub(super) fn rebuild(
    program: &Program,
    is_wanted: &dyn Fn(Value) -> bool,
) -> Option<(Program, Vec<Option<Value>>)> {
    program.opcodes().find(|&op| op == Op::Ior)?;
    let mut origins: Vec<Option<Box<Origins>>> = Vec::with_capacity(program.len());
    for (value, node) in program.nodes() {
        let operation =
            node.operation().filter(|own| !own.pinned && program.size(value) == Size::B32);
        origins.push(operation.and_then(|own| trace(program, own, &origins)).map(Box::new));
    }
    program.rebuild_mapped(|builder, value, operation, copies| {
        let bits = origins[value.index()].as_deref().filter(|_| is_wanted(value));
        let gathered = bits.and_then(|bits| gather(bits, builder, copies));
        gathered.unwrap_or_else(|| builder.push(operation.map_args(|arg| copies[arg.index()])))
    })
}

/// `None` if the operation does more than move and clear bits.
fn trace(
    program: &Program,
    operation: &Operation,
    known: &[Option<Box<Origins>>],
) -> Option<Origins> {
    let args = operation.args();
    let of = |slot: usize| -> Origins {
        let own = || std::array::from_fn(|bit| Some((args[slot], bit as u8)));
        known[args[slot].index()].as_deref().copied().unwrap_or_else(own)
    };
    let constant = |slot: usize| Some(program.constant(*args.get(slot)?)?.bits());
    match operation.op {
        Op::Ior | Op::Ixor | Op::Iadd => {
            let (a, b) = (of(0), of(1));
            let is_disjoint = a.iter().zip(&b).all(|(a, b)| a.is_none() || b.is_none());
            is_disjoint.then(|| std::array::from_fn(|bit| a[bit].or(b[bit])))
        }
        // These are linear, so the interpreter shows where each single bit goes.
        Op::Iand
        | Op::Ishl
        | Op::Ushr
        | Op::Urol
        | Op::Uror
        | Op::ExtractU8
        | Op::ExtractU16
        | Op::Ubfe => {
            let slot = usize::from(operation.op.commutes() && constant(0).is_some());
            let others =
                (0..args.len()).map(|own| if own == slot { Some(0) } else { constant(own) });
            let mut operands: Vec<u64> = others.collect::<Option<_>>()?;
            let mut moved: Origins = [None; 32];
            for (bit, origin) in of(slot).into_iter().enumerate() {
                operands[slot] = 1 << bit;
                let target = operation.op.eval(Size::B32, &operands).trailing_zeros();
                moved.get_mut(target as usize).into_iter().for_each(|place| *place = origin);
            }
            Some(moved)
        }
        _ => None,
    }
}

/// The one operation that gives these bits, if there is one.
fn gather(bits: &Origins, builder: &mut Builder, copies: &[Value]) -> Option<Value> {
    let (source, _) = bits[0]?;
    if (0..32).all(|bit| bits[usize::from(bit)] == Some((source, 31 - bit))) {
        return Some(builder.push(Operation::new(Op::BitfieldReverse, &[copies[source.index()]])));
    }
    let low_byte = |byte: &[Option<(Value, u8)>]| {
        let (source, _) = byte[0]?;
        (0..8).all(|bit| byte[usize::from(bit)] == Some((source, bit))).then_some(source)
    };
    let sources: Vec<Value> = bits.chunks(8).map(low_byte).collect::<Option<_>>()?;
    // SPIR-V has no such instruction.
    (builder.draft.dialect == Dialect::Nir).then(|| {
        let narrow =
            |source: &Value| builder.push(Operation::new(Op::U2u8, &[copies[source.index()]]));
        let bytes: Vec<Value> = sources.iter().map(narrow).collect();
        builder.push(Operation::new(Op::Pack324x8Split, &bytes))
    })
}
