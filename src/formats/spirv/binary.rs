//! The word stream: header, byte order and instruction framing.

use std::borrow::Cow;

use spirv::{MAGIC_NUMBER, Op as Spv};

use super::{MAX_ID_BOUND, SpirvError};
use crate::ir::{Kind, Scalar, Size, Type};

/// A SPIR-V `<id>`.
pub(super) type Id = u32;

pub(super) const HEADER_WORDS: usize = 5;
pub(super) const VERSION_WORD: usize = 1;
pub(super) const BOUND_WORD: usize = 3;

/// The words of a SPIR-V file, read as little-endian. Those of a big-endian file come out swapped,
/// which [`Optimizer::optimize_spirv`](crate::Optimizer::optimize_spirv) recognizes and preserves.
pub fn spirv_words(bytes: &[u8]) -> Result<Vec<u32>, SpirvError> {
    match bytes.as_chunks() {
        (words, []) => Ok(words.iter().map(|&word| u32::from_le_bytes(word)).collect()),
        (words, _) => Err(SpirvError::new(words.len(), "the file ends in the middle of a word")),
    }
}

/// The words in the host's order, once the header is found to be sound.
pub(crate) fn in_host_order(words: &[u32]) -> Result<Cow<'_, [u32]>, SpirvError> {
    let words: Cow<[u32]> = match words.first() {
        Some(&MAGIC_NUMBER) => words.into(),
        Some(first) if first.swap_bytes() == MAGIC_NUMBER => {
            words.iter().map(|word| word.swap_bytes()).collect()
        }
        _ => return Err(SpirvError::new(0, "this is not SPIR-V: the magic number is missing")),
    };
    if words.len() < HEADER_WORDS {
        return Err(SpirvError::new(words.len(), "the module ends inside its header"));
    }
    if !matches!(words[VERSION_WORD].to_be_bytes(), [0, 1, _, 0]) {
        return Err(SpirvError::new(
            VERSION_WORD,
            format!("{:#010x} is not a SPIR-V version", words[VERSION_WORD]),
        ));
    }
    if words[BOUND_WORD] > MAX_ID_BOUND {
        let message =
            format!("the id bound {} is above the limit of {MAX_ID_BOUND}", words[BOUND_WORD]);
        return Err(SpirvError::new(BOUND_WORD, message));
    }
    Ok(words)
}

/// One instruction, known or not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inst<'a> {
    /// Where it starts in the module, in words.
    pub(super) offset: usize,
    pub(super) words: &'a [u32],
    /// Whether it starts with a result type and a result id.
    pub(super) typed: bool,
}

impl<'a> Inst<'a> {
    pub(super) fn opcode(self) -> u32 {
        self.words[0] & 0xffff
    }

    pub(super) fn op(self) -> Option<Spv> {
        Spv::from_u32(self.opcode())
    }

    pub(super) fn is(self, op: Spv) -> bool {
        self.opcode() == op as u32
    }

    /// The type and the id of the result.
    pub(super) fn result(self) -> Option<(Id, Id)> {
        self.typed.then(|| (self.words[1], self.words[2]))
    }

    pub(super) fn needed_result(self) -> Result<(Id, Id), SpirvError> {
        self.result().ok_or_else(|| self.error("has no valid result type"))
    }

    /// The words after the opcode and any typed result.
    pub(super) fn operands(self) -> &'a [u32] {
        &self.words[if self.typed { 3 } else { 1 }..]
    }

    pub(super) fn operand(self, index: usize) -> Result<u32, SpirvError> {
        self.operands().get(index).copied().ok_or_else(|| self.error("has too few operands"))
    }

    /// The literal string that starts at this operand.
    pub(super) fn string(self, index: usize) -> String {
        let bytes = self.operands().iter().skip(index).flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>())
            .into_owned()
    }

    /// The operands after the literal string that starts at this operand.
    pub(super) fn after_string(self, index: usize) -> &'a [u32] {
        let rest = self.operands().get(index..).unwrap_or_default();
        let last = rest.iter().position(|word| word.to_le_bytes().contains(&0));
        last.map_or(&[], |last| &rest[last + 1..])
    }

    /// An error here, whose message goes on from the name of the instruction.
    pub(super) fn error(self, predicate: impl std::fmt::Display) -> SpirvError {
        let message = match self.op() {
            Some(op) => format!("Op{op:?} {predicate}"),
            None => format!("opcode {} {predicate}", self.opcode()),
        };
        SpirvError::new(self.offset, message)
    }
}

/// Cuts the words after the header into instructions, none of them marked as typed yet.
pub(super) fn split(words: &[u32]) -> Result<Vec<Inst<'_>>, SpirvError> {
    let mut insts = Vec::new();
    let mut offset = HEADER_WORDS;
    while offset < words.len() {
        let (count, rest) = ((words[offset] >> 16) as usize, &words[offset..]);
        let inst = Inst { offset, words: rest, typed: false };
        match count {
            0 => return Err(inst.error("has a word count of 0")),
            _ if count > rest.len() => {
                return Err(inst.error(format_args!(
                    "needs {count} words, but the module ends after {}",
                    rest.len()
                )));
            }
            _ => insts.push(Inst { words: &rest[..count], ..inst }),
        }
        offset += count;
    }
    Ok(insts)
}

/// Appends an instruction made of these runs of operands.
pub(super) fn push(words: &mut Vec<u32>, opcode: u32, operands: &[&[u32]]) {
    let count = 1 + operands.iter().map(|run| run.len()).sum::<usize>();
    words.push((count as u32) << 16 | opcode);
    operands.iter().for_each(|run| words.extend_from_slice(run));
}

/// The instruction that defines a scalar constant, and its operands.
pub(super) fn constant_words(ty: Type, value: Scalar) -> (Spv, Vec<u32>) {
    // A narrow signed integer is extended by its sign.
    let bits = if ty.kind == Kind::Int { value.int() as u64 } else { value.bits() };
    match ty.size {
        Size::B1 if bits == 0 => (Spv::ConstantFalse, vec![]),
        Size::B1 => (Spv::ConstantTrue, vec![]),
        Size::B64 => (Spv::Constant, vec![bits as u32, (bits >> 32) as u32]),
        _ => (Spv::Constant, vec![bits as u32]),
    }
}

/// A literal string, with the zeros that end it.
pub(super) fn string_words(text: &str) -> Vec<u32> {
    let bytes = [text.as_bytes(), &[0; 4]].concat();
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}
