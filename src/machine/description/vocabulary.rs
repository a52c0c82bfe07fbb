//! The vocabulary of Gen assembly: opcodes, types, conditions and source modifiers.

use crate::ir::Size;
use crate::names::UnknownName;

/// How many general registers a thread has.
pub(crate) const REGISTERS: u32 = 128;

/// Defines an enum whose variants have names in assembly and in target files.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident $what:literal { $($(#[$variant_doc:meta])* $variant:ident $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
        pub(crate) enum $name { $($(#[$variant_doc])* #[serde(rename = $text)] $variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }

            pub fn parse(name: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|word| word.name() == name);
                found.ok_or_else(|| format!("`{name}` is not {}", $what))
            }
        }
    };
}

pub(crate) use keywords;

keywords! {
    /// A machine operation. What a target allows of each is in its file.
    Opcode "an instruction" {
        Mov "mov", Not "not", Frc "frc", Rndd "rndd", Rndu "rndu", Rnde "rnde", Rndz "rndz",
        Bfrev "bfrev", Cbit "cbit", Fbh "fbh", Fbl "fbl", Lzd "lzd",
        Inv "math.inv", Sqt "math.sqt", Rsqt "math.rsqt", Exp "math.exp", Log "math.log",
        Sin "math.sin", Cos "math.cos",
        Pow "math.pow", Iqot "math.iqot", Irem "math.irem",
        Sel "sel", Cmp "cmp", Add "add", Mul "mul", Mach "mach", Avg "avg",
        And "and", Or "or", Xor "xor", Shl "shl", Shr "shr", Asr "asr", Rol "rol", Ror "ror",
        Bfi1 "bfi1",
        Mad "mad", Lrp "lrp", Csel "csel", Add3 "add3", Bfn "bfn", Bfe "bfe", Bfi2 "bfi2",
        Dp4a "dp4a",
        /// A pseudo-instruction: an input arrives in registers.
        Input "in",
        /// A pseudo-instruction: an output leaves.
        Output "out",
    }
}

impl Opcode {
    /// How many sources it has. The variants are sorted by that.
    pub fn arity(self) -> usize {
        match self {
            Self::Input => 0,
            Self::Output => 1,
            _ if self < Self::Pow => 1,
            _ if self < Self::Mad => 2,
            _ => 3,
        }
    }

    /// As [`Opcode::parse`], but without pseudo-instructions, and with a suggestion.
    pub fn parse_real(name: &str) -> Result<Self, String> {
        let real =
            Self::ALL.iter().filter(|opcode| !opcode.is_pseudo()).map(|opcode| opcode.name());
        let found = Self::parse(name).ok().filter(|opcode| !opcode.is_pseudo());
        found.ok_or_else(|| UnknownName::new("instruction", name, real).to_string())
    }

    /// Whether it runs on the extended-math unit, out of order.
    pub fn is_math(self) -> bool {
        (Self::Inv..=Self::Irem).contains(&self)
    }

    pub fn is_logic(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor | Self::Not)
    }

    /// Whether a condition on it picks a source.
    pub fn chooses(self) -> bool {
        matches!(self, Self::Sel | Self::Csel)
    }

    /// Whether it only marks an input or an output, and is never emitted.
    pub fn is_pseudo(self) -> bool {
        matches!(self, Self::Input | Self::Output)
    }
}

keywords! {
    /// The type of an operand.
    Ty "a type" { Hf "hf", F "f", Df "df", B "b", W "w", D "d", Q "q", Ub "ub", Uw "uw", Ud "ud", Uq "uq" }
}

/// How the bits of a type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeClass {
    Float,
    Signed,
    Unsigned,
}

impl TypeClass {
    /// The type of this class that has `bytes` bytes.
    pub fn sized(self, bytes: u8) -> Option<Ty> {
        Ty::ALL.iter().copied().find(|ty| ty.class() == self && ty.bytes() == bytes)
    }
}

impl Ty {
    /// The unsigned type that holds `bytes` bytes.
    pub fn raw(bytes: u8) -> Self {
        match bytes {
            1 => Self::Ub,
            2 => Self::Uw,
            4 => Self::Ud,
            _ => Self::Uq,
        }
    }

    pub fn class(self) -> TypeClass {
        match self {
            Self::Hf | Self::F | Self::Df => TypeClass::Float,
            Self::B | Self::W | Self::D | Self::Q => TypeClass::Signed,
            Self::Ub | Self::Uw | Self::Ud | Self::Uq => TypeClass::Unsigned,
        }
    }

    pub fn bytes(self) -> u8 {
        match self {
            Self::B | Self::Ub => 1,
            Self::Hf | Self::W | Self::Uw => 2,
            Self::F | Self::D | Self::Ud => 4,
            Self::Df | Self::Q | Self::Uq => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * u32::from(self.bytes())
    }

    pub fn size(self) -> Size {
        Size::from_bits(self.bits()).expect("every type has a size")
    }

    pub fn is_float(self) -> bool {
        self.class() == TypeClass::Float
    }

    pub fn is_signed(self) -> bool {
        self.class() == TypeClass::Signed
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The bits of the negation of `bits`.
    pub fn negate(self, bits: u64) -> u64 {
        if self.is_float() { bits ^ self.sign_bit() } else { bits.wrapping_neg() & self.mask() }
    }

    /// The integer that `bits` stand for.
    pub fn integer(self, bits: u64) -> i128 {
        let negative = self.is_signed() && bits & self.sign_bit() != 0;
        i128::from(bits) - (i128::from(negative) << self.bits())
    }

    /// The size of the type that an instruction computes in: its widest source, with bytes
    /// counted as words and conversions to or from `hf` done in 32 bits.
    pub fn execution_bytes(destination: Self, sources: impl Iterator<Item = Self>) -> u8 {
        let converts_half = |source: Self| (source == Self::Hf) != (destination == Self::Hf);
        let bytes = sources.map(|ty| ty.bytes().max(if converts_half(ty) { 4 } else { 2 }));
        bytes.max().unwrap_or(destination.bytes())
    }
}

keywords! {
    /// How two sources, or a result and zero, are compared.
    Condition "a condition" { Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge" }
}

impl Condition {
    /// The condition that gives the same answer with the operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::Eq | Self::Ne => self,
        }
    }
}

/// What is done to a source as it is read. The magnitude is taken first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Modifiers {
    pub negate: bool,
    pub abs: bool,
    pub invert: bool,
}

impl Modifiers {
    pub const NONE: Self = Self { negate: false, abs: false, invert: false };

    pub fn is_arithmetic(self) -> bool {
        self.negate || self.abs
    }

    /// The modifiers that do what `inner` and then `self` do, if there are any.
    pub fn after(self, inner: Self) -> Option<Self> {
        let mixed = self.invert && inner.is_arithmetic() || inner.invert && self.is_arithmetic();
        (!mixed).then_some(Self {
            negate: self.negate ^ (inner.negate && !self.abs),
            abs: self.abs || inner.abs,
            invert: self.invert ^ inner.invert,
        })
    }

    /// The constant `bits` of type `ty`, modified.
    pub fn apply(self, mut bits: u64, ty: Ty) -> u64 {
        if self.abs && bits & ty.sign_bit() != 0 {
            bits = ty.negate(bits);
        }
        if self.negate {
            bits = ty.negate(bits);
        }
        if self.invert { !bits & ty.mask() } else { bits }
    }
}
