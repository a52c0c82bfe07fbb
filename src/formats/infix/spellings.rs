//! The operators and functions of GLSL that are one opcode. The reader and the writer share them.

use crate::ir::Kind;
use crate::ir::Op::{self, *};

/// A spelling, and its opcode on floats, on signed and on unsigned integers, and on booleans.
pub(super) type Spelling = (&'static str, [Option<Op>; 4]);

const fn floats(op: Op) -> [Option<Op>; 4] {
    [Some(op), None, None, None]
}

const fn integers(signed: Op, unsigned: Op) -> [Option<Op>; 4] {
    [None, Some(signed), Some(unsigned), None]
}

const fn numbers(float: Op, signed: Op, unsigned: Op) -> [Option<Op>; 4] {
    [Some(float), Some(signed), Some(unsigned), None]
}

const fn booleans(op: Op) -> [Option<Op>; 4] {
    [None, None, None, Some(op)]
}

/// The binary operators, from the lowest precedence to the highest.
pub(super) const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["^^"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">=", ">", "<="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub(super) const SPELLINGS: &[Spelling] = &[
    ("||", booleans(Ior)),
    ("^^", booleans(Ixor)),
    ("&&", booleans(Iand)),
    ("!", booleans(Inot)),
    ("|", integers(Ior, Ior)),
    ("^", integers(Ixor, Ixor)),
    ("&", integers(Iand, Iand)),
    ("~", integers(Inot, Inot)),
    ("==", [Some(Feq), Some(Ieq), Some(Ieq), Some(Ieq)]),
    ("!=", [Some(Fneu), Some(Ine), Some(Ine), Some(Ine)]),
    ("<", numbers(Flt, Ilt, Ult)),
    (">=", numbers(Fge, Ige, Uge)),
    ("<<", integers(Ishl, Ishl)),
    (">>", integers(Ishr, Ushr)),
    ("+", numbers(Fadd, Iadd, Iadd)),
    ("-", numbers(Fsub, Isub, Isub)),
    ("-", numbers(Fneg, Ineg, Ineg)),
    ("*", numbers(Fmul, Imul, Imul)),
    ("/", numbers(Fdiv, Idiv, Udiv)),
    ("%", integers(Imod, Umod)),
    ("abs", [Some(Fabs), Some(Iabs), None, None]),
    ("sign", [Some(Fsign), Some(Isign), None, None]),
    ("min", numbers(Fmin, Imin, Umin)),
    ("max", numbers(Fmax, Imax, Umax)),
    ("floor", floats(Ffloor)),
    ("ceil", floats(Fceil)),
    ("trunc", floats(Ftrunc)),
    ("roundEven", floats(FroundEven)),
    ("round", floats(FroundEven)),
    ("fract", floats(Ffract)),
    ("mod", floats(Fmod)),
    ("mix", floats(Flrp)),
    ("fma", floats(Ffma)),
    ("sqrt", floats(Fsqrt)),
    ("inversesqrt", floats(Frsq)),
    ("exp2", floats(Fexp2)),
    ("log2", floats(Flog2)),
    ("pow", floats(Fpow)),
    ("sin", floats(Fsin)),
    ("cos", floats(Fcos)),
    ("bitfieldReverse", integers(BitfieldReverse, BitfieldReverse)),
];

/// The place of a kind in a [`Spelling`].
pub(super) fn column(kind: Kind) -> usize {
    match kind {
        Kind::Float => 0,
        Kind::Int => 1,
        Kind::Uint => 2,
        Kind::Bool => 3,
    }
}

pub(super) const TYPES: [(&str, Kind); 4] =
    [("float", Kind::Float), ("int", Kind::Int), ("uint", Kind::Uint), ("bool", Kind::Bool)];

pub(super) fn type_name(kind: Kind) -> &'static str {
    TYPES[column(kind)].0
}

/// The functions that keep the bits of a value, each with the kind that it reads and the one that it gives.
pub(super) const BIT_CASTS: [(&str, Kind, Kind); 4] = [
    ("floatBitsToInt", Kind::Float, Kind::Int),
    ("floatBitsToUint", Kind::Float, Kind::Uint),
    ("intBitsToFloat", Kind::Int, Kind::Float),
    ("uintBitsToFloat", Kind::Uint, Kind::Float),
];
