//! The SPIR-V instructions that are one NIR opcode, for the reader and the writer alike.

use spirv::{GlslStd450Op as Glsl, Op as Spv};

use self::Opcode::{Core, Glsl as Ext};
use crate::ir::{Op, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    Core(Spv),
    Glsl(Glsl),
}

const TWINS: &[(Op, Opcode)] = &[
    (Op::Fneg, Core(Spv::FNegate)),
    (Op::Fabs, Ext(Glsl::FAbs)),
    (Op::Fsign, Ext(Glsl::FSign)),
    (Op::Fadd, Core(Spv::FAdd)),
    (Op::Fsub, Core(Spv::FSub)),
    (Op::Fmul, Core(Spv::FMul)),
    (Op::Fdiv, Core(Spv::FDiv)),
    (Op::Ffma, Ext(Glsl::Fma)),
    (Op::Flrp, Ext(Glsl::FMix)),
    (Op::Fmin, Ext(Glsl::FMin)),
    (Op::Fmax, Ext(Glsl::FMax)),
    (Op::Ffloor, Ext(Glsl::Floor)),
    (Op::Fceil, Ext(Glsl::Ceil)),
    (Op::Ftrunc, Ext(Glsl::Trunc)),
    (Op::FroundEven, Ext(Glsl::RoundEven)),
    (Op::Ffract, Ext(Glsl::Fract)),
    (Op::Fmod, Core(Spv::FMod)),
    (Op::Frem, Core(Spv::FRem)),
    (Op::Fsqrt, Ext(Glsl::Sqrt)),
    (Op::Frsq, Ext(Glsl::InverseSqrt)),
    (Op::Fexp2, Ext(Glsl::Exp2)),
    (Op::Flog2, Ext(Glsl::Log2)),
    (Op::Fpow, Ext(Glsl::Pow)),
    (Op::Fsin, Ext(Glsl::Sin)),
    (Op::Fcos, Ext(Glsl::Cos)),
    (Op::Flt, Core(Spv::FOrdLessThan)),
    (Op::Fge, Core(Spv::FOrdGreaterThanEqual)),
    (Op::Feq, Core(Spv::FOrdEqual)),
    (Op::Fneu, Core(Spv::FUnordNotEqual)),
    (Op::Ilt, Core(Spv::SLessThan)),
    (Op::Ige, Core(Spv::SGreaterThanEqual)),
    (Op::Ult, Core(Spv::ULessThan)),
    (Op::Uge, Core(Spv::UGreaterThanEqual)),
    (Op::Ieq, Core(Spv::IEqual)),
    (Op::Ine, Core(Spv::INotEqual)),
    (Op::Bcsel, Core(Spv::Select)),
    (Op::Iadd, Core(Spv::IAdd)),
    (Op::Isub, Core(Spv::ISub)),
    (Op::Imul, Core(Spv::IMul)),
    (Op::Ineg, Core(Spv::SNegate)),
    (Op::Iabs, Ext(Glsl::SAbs)),
    (Op::Isign, Ext(Glsl::SSign)),
    (Op::Idiv, Core(Spv::SDiv)),
    (Op::Udiv, Core(Spv::UDiv)),
    (Op::Irem, Core(Spv::SRem)),
    (Op::Imod, Core(Spv::SMod)),
    (Op::Umod, Core(Spv::UMod)),
    (Op::Imin, Ext(Glsl::SMin)),
    (Op::Imax, Ext(Glsl::SMax)),
    (Op::Umin, Ext(Glsl::UMin)),
    (Op::Umax, Ext(Glsl::UMax)),
    (Op::Iand, Core(Spv::BitwiseAnd)),
    (Op::Ior, Core(Spv::BitwiseOr)),
    (Op::Ixor, Core(Spv::BitwiseXor)),
    (Op::Inot, Core(Spv::Not)),
    (Op::Inot, Core(Spv::LogicalNot)),
    (Op::Ishl, Core(Spv::ShiftLeftLogical)),
    (Op::Ishr, Core(Spv::ShiftRightArithmetic)),
    (Op::Ushr, Core(Spv::ShiftRightLogical)),
    (Op::UbitfieldExtract, Core(Spv::BitFieldUExtract)),
    (Op::IbitfieldExtract, Core(Spv::BitFieldSExtract)),
    (Op::BitfieldInsert, Core(Spv::BitFieldInsert)),
    (Op::BitfieldReverse, Core(Spv::BitReverse)),
    (Op::BitCount, Core(Spv::BitCount)),
    (Op::FindLsb, Ext(Glsl::FindILsb)),
    (Op::UfindMsb, Ext(Glsl::FindUMsb)),
    (Op::IfindMsb, Ext(Glsl::FindSMsb)),
];

/// Conversions, by the name of the opcode without the size of its result.
const CONVERSIONS: &[(&str, Spv)] = &[
    ("f2i", Spv::ConvertFToS),
    ("f2u", Spv::ConvertFToU),
    ("i2f", Spv::ConvertSToF),
    ("u2f", Spv::ConvertUToF),
    ("i2i", Spv::SConvert),
    ("u2u", Spv::UConvert),
    ("f2f", Spv::FConvert),
];

pub(super) fn op_of(opcode: Opcode) -> Option<Op> {
    TWINS.iter().find(|&&(_, twin)| twin == opcode).map(|&(op, _)| op)
}

/// The instruction for an opcode on operands that are not booleans.
pub(super) fn opcode_of(op: Op) -> Option<Opcode> {
    let conversion =
        || CONVERSIONS.iter().find(|&&(name, _)| name == stem(op)).map(|&(_, twin)| Core(twin));
    TWINS.iter().find(|&&(twin, _)| twin == op).map(|&(_, opcode)| opcode).or_else(conversion)
}

/// Whether SPIR-V defines an operation for all operands, given those that are `constant`.
///
/// NIR gives a value to a division by zero and to a bit field that leaves the word, and rules rely
/// on those values. So an operation that fails this test is neither read as arithmetic nor written.
pub(super) fn is_total(op: Op, constant: impl Fn(usize) -> Option<Scalar>) -> bool {
    let field_fits = |offset: usize| {
        constant(offset).zip(constant(offset + 1)).is_some_and(|(a, b)| a.bits() + b.bits() <= 32)
    };
    match op {
        Op::Udiv | Op::Umod => constant(1).is_some_and(|divisor| divisor.bits() != 0),
        Op::Idiv | Op::Irem | Op::Imod => {
            constant(1).is_some_and(|divisor| !matches!(divisor.int(), 0 | -1))
        }
        Op::UbitfieldExtract | Op::IbitfieldExtract => field_fits(1),
        Op::BitfieldInsert => field_fits(2),
        _ => true,
    }
}

/// The name of an opcode without the size at its end.
pub(super) fn stem(op: Op) -> &'static str {
    op.name().trim_end_matches(|c: char| c.is_ascii_digit())
}

pub(super) fn conversion_stem(op: Spv) -> Option<&'static str> {
    CONVERSIONS.iter().find(|&&(_, twin)| twin == op).map(|&(name, _)| name)
}
