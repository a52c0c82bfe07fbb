//! The hardware's rules on how operands lie in registers.

use super::require;
use crate::machine::description::{Hardware, Opcode, REGISTERS, Ty};
use crate::machine::emitter::syntax::{Operand, Region, Register, Statement};

pub(super) fn check(statement: &Statement, hardware: &Hardware) -> Result<(), String> {
    destination(statement, hardware)?;
    statement.sources.iter().enumerate().try_for_each(|(slot, operand)| {
        let Some(region) = operand.region() else { return Ok(()) };
        shape(region, statement.lanes, statement.sources.len() == 3, hardware.register_bytes)?;
        source(region, statement, hardware)?;
        packing(region, slot, statement, hardware)
    })
}

pub(super) fn in_bounds(region: &Region, lanes: u8, register_bytes: u32) -> Result<(), String> {
    require!(region.offset(0) < register_bytes, "an operand starts beyond its register");
    let general = matches!(region.register, Register::General(_));
    require!(
        !general || region.registers(lanes, register_bytes).end <= REGISTERS,
        "an operand runs past r127"
    );
    Ok(())
}

/// The bytes from one lane to the next, if they are evenly spaced.
fn byte_stride(region: &Region, lanes: u8) -> Option<u32> {
    let step = |lane: u32| region.offset(lane).checked_sub(region.offset(lane - 1));
    let first = step(1)?;
    (2..lanes.into()).all(|lane| step(lane) == Some(first)).then_some(first)
}

fn destination(statement: &Statement, hardware: &Hardware) -> Result<(), String> {
    let Statement { opcode, destination, lanes, .. } = *statement;
    let ty = destination.ty;
    require!(matches!(destination.vertical, 1 | 2 | 4), "the stride of a destination is 1, 2 or 4");
    let stride = u32::from(destination.vertical * ty.bytes());
    let spans = (destination.offset(u32::from(lanes) - 1) + u32::from(ty.bytes()))
        .div_ceil(hardware.register_bytes);
    require!(spans <= 2, "an operand spans more than two registers");

    let first = statement.sources[0];
    let plain = !matches!(first, Operand::Region(_, modifiers) if modifiers != Default::default());
    let copies_bytes = opcode == Opcode::Mov
        && first.ty().bytes() == 1
        && ty.bytes() == 1
        && plain
        && !statement.saturate;
    let execution = u32::from(Ty::execution_bytes(ty, statement.source_types()));
    if u32::from(ty.bytes()) < execution && !copies_bytes {
        let to_half = ty == Ty::Hf && statement.source_types().any(|source| source == Ty::F);
        let packed_half =
            to_half && hardware.mixed_floats && lanes <= 8 && destination.offset(0) % 16 == 0;
        require!(
            stride == execution || packed_half,
            "a narrow result needs a stride of {execution} bytes"
        );
        require!(
            to_half || destination.offset(0) % execution == 0,
            "a narrow result is aligned to {execution} bytes"
        );
    }
    require!(!opcode.is_math() || destination.vertical == 1, "`math` writes a packed result");
    if statement.sources.len() == 3 {
        require!(
            destination.register != Register::Null,
            "a three-source instruction needs a destination"
        );
        let packed = destination.vertical == 1 && destination.offset(0) % 16 == 0;
        require!(
            hardware.free_three_source || packed,
            "three-source operands are packed and aligned to 16 bytes"
        );
    }
    Ok(())
}

fn shape(
    region: &Region,
    lanes: u8,
    three_source: bool,
    register_bytes: u32,
) -> Result<(), String> {
    let Region { vertical, width, horizontal, .. } = *region;
    require!(region.register != Register::Null, "a source cannot be `null`");
    require!(
        region.registers(lanes, register_bytes).len() <= 2,
        "an operand spans more than two registers"
    );
    require!(
        matches!(vertical, 0 | 1 | 2 | 4 | 8 | 16 | 32)
            && matches!(width, 1 | 2 | 4 | 8 | 16)
            && matches!(horizontal, 0 | 1 | 2 | 4),
        "no region has these strides"
    );
    // Three-source regions do not spell their width.
    require!(three_source || width <= lanes, "a row is wider than the instruction");
    require!(width > 1 || horizontal == 0, "a row of one element has stride 0");
    require!(
        width != lanes || horizontal == 0 || vertical == width * horizontal,
        "the vertical stride of a single row is its length"
    );
    require!(vertical > 0 || horizontal > 0 || width == 1, "a scalar has rows of one element");
    let register = |lane: u32| region.offset(lane) / register_bytes;
    let row_start = |lane: u32| lane - lane % u32::from(width);
    require!(
        (0..lanes.into()).all(|lane| register(lane) == register(row_start(lane))),
        "a row crosses from one register into the next"
    );
    Ok(())
}

fn source(region: &Region, statement: &Statement, hardware: &Hardware) -> Result<(), String> {
    let Statement { opcode, destination, lanes, .. } = *statement;
    let three_source = statement.sources.len() == 3;
    let stride = byte_stride(region, lanes);
    if stride == Some(0) {
        return scalar(region.ty, statement, hardware);
    }
    let like_result = stride == byte_stride(&destination, lanes);
    require!(
        !opcode.is_math() || like_result,
        "the sources of `math` have the stride of its result"
    );
    let aligned = like_result && region.offset(0) == destination.offset(0);
    require!(
        hardware.unaligned_floats || !destination.ty.is_float() || aligned,
        "the sources of a float result lie in their registers as it does"
    );
    let is_wide = statement.source_types().chain([destination.ty]).any(|ty| ty.bytes() == 8);
    require!(
        hardware.unaligned_wide || !is_wide || aligned,
        "beside a 64-bit operand, the sources lie in their registers as the result does"
    );
    let packed = stride == Some(region.ty.bytes().into()) && region.offset(0).is_multiple_of(16);
    require!(
        !three_source || hardware.free_three_source || packed,
        "three-source operands are packed and aligned to 16 bytes"
    );
    Ok(())
}

fn scalar(ty: Ty, statement: &Statement, hardware: &Hardware) -> Result<(), String> {
    require!(
        hardware.wide_scalars || statement.sources.len() < 3 || ty.bytes() < 8,
        "a 64-bit three-source operand cannot be a scalar"
    );
    if !hardware.narrow_scalars {
        require!(!statement.opcode.is_math() || ty != Ty::Hf, "`math` cannot read a scalar half");
        require!(
            ty.bytes() > 1 || !statement.destination.ty.is_float(),
            "a scalar byte cannot be converted to a float"
        );
    }
    Ok(())
}

/// Xe2's rules for an integer result that has several lanes in four bytes. Where Mesa's validator
/// and its code generator differ, this takes the stricter.
fn packing(
    region: &Region,
    slot: usize,
    statement: &Statement,
    hardware: &Hardware,
) -> Result<(), String> {
    let Statement { destination, lanes, .. } = *statement;
    let result_stride = u32::from(destination.vertical * destination.ty.bytes());
    if hardware.free_packing || destination.ty.is_float() || result_stride >= 4 {
        return Ok(());
    }
    let stride = byte_stride(region, lanes);
    if stride.is_some_and(|stride| stride <= result_stride) {
        return Ok(());
    }
    require!(
        slot == 0 && stride == Some(4),
        "only the first source can be packed into a narrow result, and only from a stride of 4 bytes"
    );
    require!(
        region.offset(0) == destination.offset(0) / result_stride * 4 % hardware.register_bytes,
        "a source that is packed starts at the same lane of its register as the result"
    );
    Ok(())
}
