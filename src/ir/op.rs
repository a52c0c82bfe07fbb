//! The opcode table. Parsers, printers, the size checker, the folder and the interpreter all read it.

use std::fmt;
use std::sync::LazyLock;

use super::Size::{B8, B16, B32, B64};
use super::semantics::*;
use super::{Kind, Scalar, Size, Type};
use crate::hash::Map;

/// The most operands that any opcode has.
pub(crate) const MAX_OPERANDS: usize = 4;

/// How an opcode reads one operand, or writes its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) kind: Kind,
    /// `None` for the size `n` that all of an operation's unsized slots share.
    pub(crate) size: Option<Size>,
}

impl Slot {
    pub(crate) fn size_at(self, n: Size) -> Size {
        self.size.unwrap_or(n)
    }
}

macro_rules! slot {
    (F) => {
        Slot { kind: Kind::Float, size: None }
    };
    (I) => {
        Slot { kind: Kind::Int, size: None }
    };
    (U) => {
        Slot { kind: Kind::Uint, size: None }
    };
    ($ty:ident) => {
        Slot { kind: Type::$ty.kind, size: Some(Type::$ty.size) }
    };
}

const ANY: &[Size] = Size::ALL;
const BYTES: &[Size] = &[B8, B16, B32, B64];
const WORDS: &[Size] = &[B16, B32, B64];

struct Row {
    name: &'static str,
    operands: &'static [Slot],
    result: Slot,
    /// A bit for each [`Property`].
    properties: u16,
    /// The sizes that `n` may have, if they are not the usual ones for the kind of its operands.
    sizes: Option<&'static [Size]>,
}

/// Defines each word that a row may list in brackets, and the method of [`Op`] that asks for it.
macro_rules! properties {
    ($($(#[$doc:meta])* $property:ident $method:ident;)*) => {
        enum Property { $($property),* }

        impl Op {$(
            $(#[$doc])*
            pub(crate) fn $method(self) -> bool {
                self.row().properties & 1 << Property::$property as u16 != 0
            }
        )*}
    };
}

properties! {
    /// Whether the first two operands may be swapped.
    Commutes commutes;
    /// Whether it changes only the sign bit of a float. A GPU does that as it reads a source.
    SignModifier is_sign_modifier;
    /// Whether it bounds a float from above or below, and returns the bound for a NaN.
    Clamps clamps;
    /// Whether the first operand chooses which of the other two is the result.
    Selects selects;
    /// Whether the result is a float without a fractional part.
    Integral is_integral;
    /// Whether the result repeats as the first operand grows.
    Periodic is_periodic;
    /// Whether it is infinite or infinitely steep where the first operand is zero.
    Singular is_singular;
    /// Whether it divides by the second operand.
    Divides divides;
    /// Whether it is a sum, or ends in one.
    Sums is_sum;
    /// Whether it is an exponential, a logarithm or a trigonometric function.
    Transcendental is_transcendental;
    /// Whether a GPU needs its extended-math unit, or a long sequence, to compute it.
    Slow is_slow;
    /// Whether the second operand is a count of bits to shift or rotate by.
    Shifts shifts;
    /// Whether the second operand numbers a byte of the first.
    Byte extracts_byte;
    /// Whether the second operand numbers a 16-bit word of the first.
    Word extracts_word;
}

macro_rules! opcodes {
    (@option) => { None };
    (@option $sizes:ident) => { Some($sizes) };
    ($(
        $(#[$doc:meta])*
        $variant:ident $name:literal ($($operand:ident)*) $result:ident $([$($property:ident)*])? $(: $sizes:ident)?
            = |$n:pat_param, $($arg:ident),*| $meaning:expr;
    )*) => {
        /// A scalar NIR opcode. Its operands are called `a`, `b`, `c` and `d` here.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Op { $($(#[$doc])* $variant,)* }

        const ROWS: &[Row] = &[$(Row {
            name: $name,
            operands: &[$(slot!($operand)),*],
            result: slot!($result),
            properties: 0 $($(| 1 << Property::$property as u16)*)?,
            sizes: opcodes!(@option $($sizes)?),
        }),*];

        impl Op {
            /// Every opcode.
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// The bits of the result, with denormals kept. `n` is the size of the unsized slots.
            pub(crate) fn eval(self, n: Size, operands: &[u64]) -> u64 {
                match self {$(Op::$variant => {
                    let $n = n;
                    let mut slots = [$(slot!($operand)),*].into_iter().zip(operands);
                    $(let $arg = slots
                        .next()
                        .map(|(slot, &bits)| Scalar::new(slot.size_at(n), bits))
                        .expect("a value for each operand");)*
                    Encode::encode($meaning, slot!($result).size_at(n))
                })*}
            }
        }
    };
}

// Each row is: Variant "name" (operands) result [properties]: sizes = meaning. `F`, `I` and `U` are
// a float, a signed and an unsigned integer of the shared size `n`.
opcodes! {
    // Float arithmetic
    /// Flips the sign bit.
    Fneg "fneg" (F) F [SignModifier] = |n, a| a.bits() ^ n.sign_bit();
    /// Clears the sign bit.
    Fabs "fabs" (F) F [SignModifier] = |n, a| a.bits() & !n.sign_bit();
    /// Clamps to the range from 0 to 1; NaN gives 0.
    Fsat "fsat" (F) F [Clamps] = |_, a| min(max(a.float(), 0.0), 1.0);
    /// -1, 0 or 1. A zero keeps its sign and NaN gives 0.
    Fsign "fsign" (F) F [Integral] = |_, a| sign(a.float());
    /// `a + b`
    Fadd "fadd" (F F) F [Commutes Sums] = |_, a, b| a.float() + b.float();
    /// `a - b`
    Fsub "fsub" (F F) F [Sums] = |_, a, b| a.float() - b.float();
    /// `a * b`
    Fmul "fmul" (F F) F [Commutes] = |_, a, b| a.float() * b.float();
    /// `a / b`
    Fdiv "fdiv" (F F) F [Divides Slow] = |_, a, b| a.float() / b.float();
    /// `a * b + c`, rounded once.
    Ffma "ffma" (F F F) F [Commutes Sums] = |n, a, b, c| fused(n, a.float(), b.float(), c.float());
    /// `a * (1 - c) + b * c`
    Flrp "flrp" (F F F) F [Sums] = |n, a, b, c| lerp(n, a.float(), b.float(), c.float());
    /// The smaller. A NaN gives the other operand, and -0 is below +0.
    Fmin "fmin" (F F) F [Commutes Clamps] = |_, a, b| min(a.float(), b.float());
    /// The larger. A NaN gives the other operand, and -0 is below +0.
    Fmax "fmax" (F F) F [Commutes Clamps] = |_, a, b| max(a.float(), b.float());
    /// Rounds down.
    Ffloor "ffloor" (F) F [Integral] = |_, a| libm::floor(a.float());
    /// Rounds up.
    Fceil "fceil" (F) F [Integral] = |_, a| libm::ceil(a.float());
    /// Rounds toward zero.
    Ftrunc "ftrunc" (F) F [Integral] = |_, a| libm::trunc(a.float());
    /// Rounds to the nearest integer, ties to even.
    FroundEven "fround_even" (F) F [Integral] = |_, a| libm::roundeven(a.float());
    /// `a - floor(a)`
    Ffract "ffract" (F) F [Periodic] = |_, a| a.float() - libm::floor(a.float());
    /// `a - b * floor(a / b)`
    Fmod "fmod" (F F) F [Divides Periodic Slow] = |n, a, b| remainder(n, a.float(), b.float(), libm::floor);
    /// `a - b * trunc(a / b)`
    Frem "frem" (F F) F [Divides Periodic Slow] = |n, a, b| remainder(n, a.float(), b.float(), libm::trunc);
    /// `1 / a`
    Frcp "frcp" (F) F [Singular Slow] = |_, a| 1.0 / a.float();
    /// The square root.
    Fsqrt "fsqrt" (F) F [Singular Slow] = |_, a| a.float().sqrt();
    /// The reciprocal of the square root.
    Frsq "frsq" (F) F [Singular Slow] = |_, a| 1.0 / a.float().sqrt();
    /// 2 to the power `a`.
    Fexp2 "fexp2" (F) F [Transcendental Slow] = |_, a| libm::exp2(a.float());
    /// The logarithm to base 2.
    Flog2 "flog2" (F) F [Singular Transcendental Slow] = |_, a| libm::log2(a.float());
    /// `a` to the power `b`.
    Fpow "fpow" (F F) F [Singular Transcendental Slow] = |_, a, b| libm::pow(a.float(), b.float());
    /// The sine, in radians.
    Fsin "fsin" (F) F [Periodic Transcendental Slow] = |_, a| libm::sin(a.float());
    /// The cosine, in radians.
    Fcos "fcos" (F) F [Periodic Transcendental Slow] = |_, a| libm::cos(a.float());
    /// `a` times 2 to the power `b`; a denormal result becomes zero.
    Ldexp "ldexp" (F I32) F = |n, a, b| ldexp(n, a.float(), b.int());
    /// The significand, with a magnitude from 0.5 to below 1.
    FrexpSig "frexp_sig" (F) F = |_, a| libm::frexp(a.float()).0;
    /// The exponent that goes with `frexp_sig`.
    FrexpExp "frexp_exp" (F) I32 = |_, a| libm::frexp(a.float()).1;
    /// Rounds to half precision and back, without denormals.
    Fquantize2f16 "fquantize2f16" (F) F = |_, a| quantize(a.float());

    // Comparisons and selects
    /// `a < b`; false with a NaN.
    Flt "flt" (F F) BOOL = |_, a, b| a.float() < b.float();
    /// `a >= b`; false with a NaN.
    Fge "fge" (F F) BOOL = |_, a, b| a.float() >= b.float();
    /// `a == b`; false with a NaN.
    Feq "feq" (F F) BOOL [Commutes] = |_, a, b| a.float() == b.float();
    /// `a != b`; true with a NaN.
    Fneu "fneu" (F F) BOOL [Commutes] = |_, a, b| a.float() != b.float();
    /// `a < b` as 1.0 or 0.0.
    Slt "slt" (F F) F [Integral] = |_, a, b| f64::from(a.float() < b.float());
    /// `a >= b` as 1.0 or 0.0.
    Sge "sge" (F F) F [Integral] = |_, a, b| f64::from(a.float() >= b.float());
    /// `a == b` as 1.0 or 0.0.
    Seq "seq" (F F) F [Commutes Integral] = |_, a, b| f64::from(a.float() == b.float());
    /// `a != b` as 1.0 or 0.0.
    Sne "sne" (F F) F [Commutes Integral] = |_, a, b| f64::from(a.float() != b.float());
    /// Signed `a < b`.
    Ilt "ilt" (I I) BOOL = |_, a, b| a.int() < b.int();
    /// Signed `a >= b`.
    Ige "ige" (I I) BOOL = |_, a, b| a.int() >= b.int();
    /// Unsigned `a < b`.
    Ult "ult" (U U) BOOL = |_, a, b| a.bits() < b.bits();
    /// Unsigned `a >= b`.
    Uge "uge" (U U) BOOL = |_, a, b| a.bits() >= b.bits();
    /// `a == b`
    Ieq "ieq" (I I) BOOL [Commutes]: ANY = |_, a, b| a == b;
    /// `a != b`
    Ine "ine" (I I) BOOL [Commutes]: ANY = |_, a, b| a != b;
    /// A copy.
    Mov "mov" (U) U: ANY = |_, a| a.bits();
    /// `b` if `a` is true, else `c`.
    Bcsel "bcsel" (BOOL U U) U [Selects]: ANY = |_, a, b, c| if a.bits() != 0 { b.bits() } else { c.bits() };
    /// `b` if `a != 0`, else `c`.
    Fcsel "fcsel" (F32 F32 F32) F32 [Selects] = |_, a, b, c| if a.float() != 0.0 { b.bits() } else { c.bits() };
    /// `b` if `a > 0`, else `c`.
    FcselGt "fcsel_gt" (F32 F32 F32) F32 [Selects] = |_, a, b, c| if a.float() > 0.0 { b.bits() } else { c.bits() };
    /// `b` if `a >= 0`, else `c`.
    FcselGe "fcsel_ge" (F32 F32 F32) F32 [Selects] = |_, a, b, c| if a.float() >= 0.0 { b.bits() } else { c.bits() };

    // Integer arithmetic, which wraps
    /// `a + b`
    Iadd "iadd" (I I) I [Commutes] = |_, a, b| wide(a) + wide(b);
    /// `a - b`
    Isub "isub" (I I) I = |_, a, b| wide(a) - wide(b);
    /// `a + b + c`
    Iadd3 "iadd3" (I I I) I [Commutes] = |_, a, b, c| wide(a) + wide(b) + wide(c);
    /// The low half of `a * b`.
    Imul "imul" (I I) I [Commutes] = |_, a, b| wide(a) * wide(b);
    /// `-a`
    Ineg "ineg" (I) I = |_, a| -wide(a);
    /// The magnitude.
    Iabs "iabs" (I) I = |_, a| wide(a).abs();
    /// -1, 0 or 1.
    Isign "isign" (I) I = |_, a| a.int().signum();
    /// The high half of the signed product.
    ImulHigh "imul_high" (I I) I [Commutes] = |n, a, b| (wide(a) * wide(b)) >> n.bits();
    /// The high half of the unsigned product.
    UmulHigh "umul_high" (U U) U [Commutes] = |n, a, b| (uwide(a) * uwide(b)) >> n.bits();
    /// `a` times the sign-extended low word of `b`.
    Imul32x16 "imul_32x16" (I32 I32) I32 = |_, a, b| a.int() * extract(b, 0, B16).int();
    /// `a` times the zero-extended low word of `b`.
    Umul32x16 "umul_32x16" (U32 U32) U32 = |_, a, b| a.bits() * extract(b, 0, B16).bits();
    /// The whole signed product.
    Imul2x3264 "imul_2x32_64" (I32 I32) I64 [Commutes] = |_, a, b| a.int() * b.int();
    /// The whole unsigned product.
    Umul2x3264 "umul_2x32_64" (U32 U32) U64 [Commutes] = |_, a, b| a.bits() * b.bits();
    /// The signed quotient, toward zero; 0 if `b` is.
    Idiv "idiv" (I I) I [Slow] = |_, a, b| wide(a).checked_div(wide(b)).unwrap_or(0);
    /// The unsigned quotient; 0 if `b` is.
    Udiv "udiv" (U U) U [Slow] = |_, a, b| a.bits().checked_div(b.bits()).unwrap_or(0);
    /// The remainder with the sign of `a`; 0 if `b` is.
    Irem "irem" (I I) I [Slow] = |_, a, b| wide(a).checked_rem(wide(b)).unwrap_or(0);
    /// The remainder with the sign of `b`; 0 if `b` is.
    Imod "imod" (I I) I [Slow] = |_, a, b| modulo(wide(a), wide(b));
    /// The unsigned remainder; 0 if `b` is.
    Umod "umod" (U U) U [Slow] = |_, a, b| a.bits().checked_rem(b.bits()).unwrap_or(0);
    /// The signed minimum.
    Imin "imin" (I I) I [Commutes] = |_, a, b| a.int().min(b.int());
    /// The signed maximum.
    Imax "imax" (I I) I [Commutes] = |_, a, b| a.int().max(b.int());
    /// The unsigned minimum.
    Umin "umin" (U U) U [Commutes] = |_, a, b| a.bits().min(b.bits());
    /// The unsigned maximum.
    Umax "umax" (U U) U [Commutes] = |_, a, b| a.bits().max(b.bits());
    /// The signed sum, clamped.
    IaddSat "iadd_sat" (I I) I [Commutes] = |n, a, b| clamp_signed(n, wide(a) + wide(b));
    /// The unsigned sum, clamped.
    UaddSat "uadd_sat" (U U) U [Commutes] = |n, a, b| a.bits().saturating_add(b.bits()).min(n.mask());
    /// The signed difference, clamped.
    IsubSat "isub_sat" (I I) I = |n, a, b| clamp_signed(n, wide(a) - wide(b));
    /// The unsigned difference, clamped.
    UsubSat "usub_sat" (U U) U = |_, a, b| a.bits().saturating_sub(b.bits());
    /// The signed mean, rounded down.
    Ihadd "ihadd" (I I) I [Commutes] = |_, a, b| (wide(a) + wide(b)) >> 1;
    /// The signed mean, rounded up.
    Irhadd "irhadd" (I I) I [Commutes] = |_, a, b| (wide(a) + wide(b) + 1) >> 1;
    /// The unsigned mean, rounded down.
    Uhadd "uhadd" (U U) U [Commutes] = |_, a, b| (uwide(a) + uwide(b)) >> 1;
    /// The unsigned mean, rounded up.
    Urhadd "urhadd" (U U) U [Commutes] = |_, a, b| (uwide(a) + uwide(b) + 1) >> 1;
    /// 1 if the unsigned sum carries, else 0.
    UaddCarry "uadd_carry" (U U) U [Commutes] = |n, a, b| (uwide(a) + uwide(b)) >> n.bits();
    /// 1 if the unsigned difference borrows, else 0.
    UsubBorrow "usub_borrow" (U U) U = |_, a, b| a.bits() < b.bits();
    /// `c` plus the dot product of signed bytes.
    Sdot4x8Iadd "sdot_4x8_iadd" (U32 U32 I32) I32 [Commutes] = |_, a, b, c| dot(a, true, b, true) + wide(c);
    /// `sdot_4x8_iadd`, clamped.
    Sdot4x8IaddSat "sdot_4x8_iadd_sat" (U32 U32 I32) I32 [Commutes] = |_, a, b, c| clamp_signed(B32, dot(a, true, b, true) + wide(c));
    /// `c` plus the dot product of unsigned bytes.
    Udot4x8Uadd "udot_4x8_uadd" (U32 U32 U32) U32 [Commutes] = |_, a, b, c| dot(a, false, b, false) + i128::from(c.bits());
    /// `udot_4x8_uadd`, clamped.
    Udot4x8UaddSat "udot_4x8_uadd_sat" (U32 U32 U32) U32 [Commutes] = |_, a, b, c| clamp_unsigned(B32, dot(a, false, b, false) + i128::from(c.bits()));
    /// `c` plus the dot product of signed by unsigned bytes.
    Sudot4x8Iadd "sudot_4x8_iadd" (U32 U32 I32) I32 = |_, a, b, c| dot(a, true, b, false) + wide(c);
    /// `sudot_4x8_iadd`, clamped.
    Sudot4x8IaddSat "sudot_4x8_iadd_sat" (U32 U32 I32) I32 = |_, a, b, c| clamp_signed(B32, dot(a, true, b, false) + wide(c));

    // Logic, shifts and bit fields. Counts are taken modulo the size
    /// Bitwise or boolean and.
    Iand "iand" (U U) U [Commutes]: ANY = |_, a, b| a.bits() & b.bits();
    /// Bitwise or boolean or.
    Ior "ior" (U U) U [Commutes]: ANY = |_, a, b| a.bits() | b.bits();
    /// Bitwise or boolean xor.
    Ixor "ixor" (U U) U [Commutes]: ANY = |_, a, b| a.bits() ^ b.bits();
    /// Bitwise or boolean not.
    Inot "inot" (U) U: ANY = |_, a| !a.bits();
    /// Shifts left.
    Ishl "ishl" (I U32) I [Shifts] = |n, a, b| a.bits() << count(b, n);
    /// Shifts right, copying the sign.
    Ishr "ishr" (I U32) I [Shifts] = |n, a, b| a.int() >> count(b, n);
    /// Shifts right, bringing in zeros.
    Ushr "ushr" (U U32) U [Shifts] = |n, a, b| a.bits() >> count(b, n);
    /// Rotates left.
    Urol "urol" (U U32) U [Shifts] = |n, a, b| uwide(a) << count(b, n) | uwide(a) >> (n.bits() - count(b, n));
    /// Rotates right.
    Uror "uror" (U U32) U [Shifts] = |n, a, b| uwide(a) >> count(b, n) | uwide(a) << (n.bits() - count(b, n));
    /// `c` bits of `a` from bit `b`, zero-extended.
    Ubfe "ubfe" (U32 U32 U32) U32 = |_, a, b, c| field(a, count(b, B32), count(c, B32), false);
    /// `c` bits of `a` from bit `b`, sign-extended.
    Ibfe "ibfe" (I32 U32 U32) I32 = |_, a, b, c| field(a, count(b, B32), count(c, B32), true);
    /// `ubfe` for up to 32 bits; 0 if the field leaves the word.
    UbitfieldExtract "ubitfield_extract" (U32 I32 I32) U32 = |_, a, b, c| glsl_extract(a, b, c, false);
    /// `ibfe` for up to 32 bits; 0 if the field leaves the word.
    IbitfieldExtract "ibitfield_extract" (I32 I32 I32) I32 = |_, a, b, c| glsl_extract(a, b, c, true);
    /// `a` with `d` bits from bit `c` replaced by the low bits of `b`.
    BitfieldInsert "bitfield_insert" (U32 U32 I32 I32) U32 = |_, a, b, c, d| glsl_insert(a, b, c, d);
    /// A mask of `a` ones from bit `b`.
    Bfm "bfm" (U32 U32) U32 = |_, a, b| ((1u64 << count(a, B32)) - 1) << count(b, B32);
    /// `b`, shifted up to the mask `a`, where that is set; else `c`.
    Bfi "bfi" (U32 U32 U32) U32 = |_, a, b, c| masked_insert(a.bits(), b, c);
    /// Mirrors the bits.
    BitfieldReverse "bitfield_reverse" (U32) U32 = |_, a| a.bits().reverse_bits() >> 32;
    /// The number of ones.
    BitCount "bit_count" (U) U32 = |_, a| a.bits().count_ones();
    /// The index of the lowest one, or -1.
    FindLsb "find_lsb" (I) I32 = |_, a| highest_bit(a.bits() & a.bits().wrapping_neg());
    /// The index of the highest one, or -1.
    UfindMsb "ufind_msb" (U) I32 = |_, a| highest_bit(a.bits());
    /// The index of the highest bit unlike the sign, or -1.
    IfindMsb "ifind_msb" (I32) I32 = |_, a| highest_bit((a.int() ^ a.int() >> 63) as u64);
    /// The number of leading zeros.
    Uclz "uclz" (U32) U32 = |_, a| a.bits().leading_zeros() - 32;
    /// Byte number `b` of `a`, zero-extended.
    ExtractU8 "extract_u8" (U U) U [Byte] = |_, a, b| extract(a, b.bits(), B8).bits();
    /// Byte number `b` of `a`, sign-extended.
    ExtractI8 "extract_i8" (I I) I [Byte] = |_, a, b| extract(a, b.bits(), B8).int();
    /// Word number `b` of `a`, zero-extended.
    ExtractU16 "extract_u16" (U U) U [Word]: WORDS = |_, a, b| extract(a, b.bits(), B16).bits();
    /// Word number `b` of `a`, sign-extended.
    ExtractI16 "extract_i16" (I I) I [Word]: WORDS = |_, a, b| extract(a, b.bits(), B16).int();

    // Conversions. A float that an integer cannot hold is clamped, and NaN gives 0, as on the hardware
    /// 1.0 or 0.0.
    B2f16 "b2f16" (BOOL) F16 = |_, a| a.bits() as f64;
    /// 1.0 or 0.0.
    B2f32 "b2f32" (BOOL) F32 = |_, a| a.bits() as f64;
    /// 1.0 or 0.0.
    B2f64 "b2f64" (BOOL) F64 = |_, a| a.bits() as f64;
    /// 1 or 0.
    B2i8 "b2i8" (BOOL) I8 = |_, a| a.bits();
    /// 1 or 0.
    B2i16 "b2i16" (BOOL) I16 = |_, a| a.bits();
    /// 1 or 0.
    B2i32 "b2i32" (BOOL) I32 = |_, a| a.bits();
    /// 1 or 0.
    B2i64 "b2i64" (BOOL) I64 = |_, a| a.bits();
    /// Truncates to a signed integer.
    F2i8 "f2i8" (F) I8 = |_, a| clamp_signed(B8, a.float() as i128);
    /// Truncates to a signed integer.
    F2i16 "f2i16" (F) I16 = |_, a| clamp_signed(B16, a.float() as i128);
    /// Truncates to a signed integer.
    F2i32 "f2i32" (F) I32 = |_, a| clamp_signed(B32, a.float() as i128);
    /// Truncates to a signed integer.
    F2i64 "f2i64" (F) I64 = |_, a| clamp_signed(B64, a.float() as i128);
    /// Truncates to an unsigned integer.
    F2u8 "f2u8" (F) U8 = |_, a| clamp_unsigned(B8, a.float() as i128);
    /// Truncates to an unsigned integer.
    F2u16 "f2u16" (F) U16 = |_, a| clamp_unsigned(B16, a.float() as i128);
    /// Truncates to an unsigned integer.
    F2u32 "f2u32" (F) U32 = |_, a| clamp_unsigned(B32, a.float() as i128);
    /// Truncates to an unsigned integer.
    F2u64 "f2u64" (F) U64 = |_, a| clamp_unsigned(B64, a.float() as i128);
    /// The float nearest to a signed integer.
    I2f16 "i2f16" (I) F16 = |_, a| rounded_to_odd(wide(a));
    /// The float nearest to a signed integer.
    I2f32 "i2f32" (I) F32 = |_, a| rounded_to_odd(wide(a));
    /// The float nearest to a signed integer.
    I2f64 "i2f64" (I) F64 = |_, a| a.int() as f64;
    /// The float nearest to an unsigned integer.
    U2f16 "u2f16" (U) F16 = |_, a| rounded_to_odd(a.bits().into());
    /// The float nearest to an unsigned integer.
    U2f32 "u2f32" (U) F32 = |_, a| rounded_to_odd(a.bits().into());
    /// The float nearest to an unsigned integer.
    U2f64 "u2f64" (U) F64 = |_, a| a.bits() as f64;
    /// Sign-extends or truncates.
    I2i8 "i2i8" (I) I8 = |_, a| a.int();
    /// Sign-extends or truncates.
    I2i16 "i2i16" (I) I16 = |_, a| a.int();
    /// Sign-extends or truncates.
    I2i32 "i2i32" (I) I32 = |_, a| a.int();
    /// Sign-extends or truncates.
    I2i64 "i2i64" (I) I64 = |_, a| a.int();
    /// Zero-extends or truncates.
    U2u8 "u2u8" (U) U8 = |_, a| a.bits();
    /// Zero-extends or truncates.
    U2u16 "u2u16" (U) U16 = |_, a| a.bits();
    /// Zero-extends or truncates.
    U2u32 "u2u32" (U) U32 = |_, a| a.bits();
    /// Zero-extends or truncates.
    U2u64 "u2u64" (U) U64 = |_, a| a.bits();
    /// Changes precision.
    F2f16 "f2f16" (F) F16 = |_, a| a.float();
    /// Changes precision.
    F2f32 "f2f32" (F) F32 = |_, a| a.float();
    /// Changes precision.
    F2f64 "f2f64" (F) F64 = |_, a| a.float();
    /// Narrows to nearest even, whatever the shader's rounding mode.
    F2f16Rtne "f2f16_rtne" (F) F16 = |_, a| a.float();
    /// Narrows toward zero.
    F2f16Rtz "f2f16_rtz" (F) F16 = |_, a| half_toward_zero(a.float());

    // Packing. The first operand, and `x`, are the low part
    /// Two floats as halves.
    PackHalf2x16Split "pack_half_2x16_split" (F32 F32) U32 = |_, a, b| a.float().encode(B16) | b.float().encode(B16) << 16;
    /// The low half as a float.
    UnpackHalf2x16SplitX "unpack_half_2x16_split_x" (U32) F32 = |_, a| extract(a, 0, B16).float();
    /// The high half as a float.
    UnpackHalf2x16SplitY "unpack_half_2x16_split_y" (U32) F32 = |_, a| extract(a, 1, B16).float();
    /// Joins four bytes.
    Pack324x8Split "pack_32_4x8_split" (U8 U8 U8 U8) U32 = |_, a, b, c, d| a.bits() | b.bits() << 8 | c.bits() << 16 | d.bits() << 24;
    /// Joins two 16-bit values.
    Pack322x16Split "pack_32_2x16_split" (U16 U16) U32 = |_, a, b| a.bits() | b.bits() << 16;
    /// The low 16 bits.
    Unpack322x16SplitX "unpack_32_2x16_split_x" (U32) U16 = |_, a| a.bits();
    /// The high 16 bits.
    Unpack322x16SplitY "unpack_32_2x16_split_y" (U32) U16 = |_, a| a.bits() >> 16;
    /// Joins two 32-bit values.
    Pack642x32Split "pack_64_2x32_split" (U32 U32) U64 = |_, a, b| a.bits() | b.bits() << 32;
    /// The low 32 bits.
    Unpack642x32SplitX "unpack_64_2x32_split_x" (U64) U32 = |_, a| a.bits();
    /// The high 32 bits.
    Unpack642x32SplitY "unpack_64_2x32_split_y" (U64) U32 = |_, a| a.bits() >> 32;
}

impl Op {
    /// The length of a table that has an entry for each opcode and shared size.
    pub(crate) const SIZED_COUNT: usize = Op::ALL.len() * Size::ALL.len();

    /// The place of this opcode at the shared size `n` in such a table.
    pub(crate) fn sized_index(self, n: Size) -> usize {
        self as usize * Size::ALL.len() + n.bits().ilog2().saturating_sub(2) as usize
    }

    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The name in NIR and in the text format.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The opcode of this name, which is in lower case.
    pub fn from_name(name: &str) -> Option<Op> {
        static BY_NAME: LazyLock<Map<&str, Op>> =
            LazyLock::new(|| Op::ALL.iter().map(|&op| (op.name(), op)).collect());
        BY_NAME.get(name).copied()
    }

    /// The number of operands.
    pub fn arity(self) -> usize {
        self.operands().len()
    }

    pub(crate) fn operands(self) -> &'static [Slot] {
        self.row().operands
    }

    pub(crate) fn result(self) -> Slot {
        self.row().result
    }

    /// The sizes that `n` may have. An opcode without unsized slots counts as 32-bit.
    pub(crate) fn sizes(self) -> &'static [Size] {
        self.row().sizes.unwrap_or_else(|| {
            match self.operands().iter().find(|slot| slot.size.is_none()) {
                Some(slot) if slot.kind == Kind::Float => WORDS,
                Some(_) => BYTES,
                None => &[B32],
            }
        })
    }

    /// The size `n` of an operation whose operand number `i` has the size `size_of(i)`.
    pub(crate) fn shared_size(self, size_of: impl FnOnce(usize) -> Size) -> Size {
        self.operands().iter().position(|slot| slot.size.is_none()).map_or(B32, size_of)
    }

    /// Whether the result is a copy of operand number `index`, if of any.
    pub(crate) fn copies(self, index: usize) -> bool {
        self == Op::Mov || self.selects() && index > 0
    }

    /// Whether the result is a float that may differ from the mathematical result.
    pub(crate) fn may_round(self) -> bool {
        self.result().kind == Kind::Float
            && !(self.is_sign_modifier() || self.clamps() || self.selects() || self.is_integral())
    }

    /// Whether it is a step function of a float, so that a small change in an operand rarely
    /// changes the result: `ffloor`, a comparison, or a conversion to an integer.
    pub(crate) fn is_step(self) -> bool {
        let leaves_floats =
            self.operands()[0].kind == Kind::Float && self.result().kind != Kind::Float;
        // A packed pair of halves is an integer only in name.
        self.is_integral() || leaves_floats && self != Op::PackHalf2x16Split
    }

    /// The operand near whose zero a small change has an unbounded effect, if there is one.
    pub(crate) fn singular_operand(self) -> Option<usize> {
        self.is_singular().then_some(0).or(self.divides().then_some(1))
    }

    /// Whether the result is a copy of some operand: a select or a move.
    pub(crate) fn is_copy(self) -> bool {
        self.copies(self.arity() - 1)
    }

    /// Whether an operand or the result is a float.
    pub(crate) fn is_float(self) -> bool {
        self.result().kind == Kind::Float || self.operands()[0].kind == Kind::Float
    }

    pub(crate) fn is_comparison(self) -> bool {
        self.result().kind == Kind::Bool
    }

    /// For `extract_*`, the size of the part that the second operand numbers.
    pub(crate) fn extracted_size(self) -> Option<Size> {
        self.extracts_byte().then_some(B8).or(self.extracts_word().then_some(B16))
    }

    /// [`Op::eval`] on a machine that flushes the denormal operands and results of float operations.
    pub(crate) fn eval_flushing(self, n: Size, operands: &[u64]) -> u64 {
        let flush = |slot: Slot, bits| match slot.kind {
            Kind::Float => Scalar::new(slot.size_at(n), bits).flushed().bits(),
            _ => bits,
        };
        let mut flushed = [0; MAX_OPERANDS];
        for (index, (&slot, &bits)) in self.operands().iter().zip(operands).enumerate() {
            flushed[index] = if self.copies(index) { bits } else { flush(slot, bits) };
        }
        let result = self.eval(n, &flushed);
        if self.selects() { result } else { flush(self.result(), result) }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table is checked in both directions, so a new opcode cannot leave one of these out.
    #[test]
    fn the_properties_of_float_opcodes_agree_with_their_meanings() {
        let samples = [-2.75f32, -1.0, 0.0, 0.3, 1.0, 1.7, 6.5].map(|x| u64::from(x.to_bits()));
        let triples = samples.map(|a| samples.map(|b| samples.map(|c| [a, b, c])));
        let triples = triples.as_flattened().as_flattened();
        let is_float = |slot: &Slot| slot.kind == Kind::Float && slot.size_at(B32) == B32;
        let is_all_floats = |op: &&Op| op.operands().iter().chain([&op.result()]).all(is_float);
        for op in Op::ALL.iter().filter(is_all_floats) {
            let value = |operands: [u64; 3]| Scalar::new(B32, op.eval(B32, &operands)).float();
            let agree = |x: f64, y: f64| x == y || x.is_nan() && y.is_nan();
            let commutes =
                triples.iter().all(|&[a, b, c]| agree(value([a, b, c]), value([b, a, c])));
            let is_integral = triples.iter().all(|&operands| value(operands).fract() == 0.0);
            let selects = triples.iter().all(|x| x[1..].contains(&op.eval(B32, x)));
            let found = (commutes, is_integral, selects);
            assert_eq!((op.commutes(), op.is_integral(), op.selects()), found, "{op}");
        }
    }
}
