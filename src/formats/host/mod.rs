//! The host's half of precomputing: the uniform work that has left a module, as a function from the
//! bytes of its blocks to the bytes of a new one.

mod code;
mod operations;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use crate::ir::{MAX_OPERANDS, Op, Scalar, Size, Type};
pub(crate) use operations::can_compute;

/// The size of each value in the new block.
pub(crate) const VALUE_BYTES: usize = 4;
/// A uniform block is padded to a multiple of this.
const BLOCK_ALIGNMENT: usize = 16;

/// Where a module gets a uniform block for the values that the host computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Precompute {
    /// The descriptor set.
    pub set: u32,
    /// The binding, which the module must not use yet.
    pub binding: u32,
    /// The most bytes that the block may have; 512 by default. Any more than 16,384, which is all
    /// that Vulkan guarantees, are not used.
    pub max_bytes: usize,
}

impl Precompute {
    /// A block at this descriptor set and binding.
    pub const fn at(set: u32, binding: u32) -> Precompute {
        Precompute { set, binding, max_bytes: 512 }
    }

    /// How many values the block can hold.
    pub(crate) fn room(&self) -> usize {
        self.max_bytes.min(16_384) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT / VALUE_BYTES
    }
}

/// A block of the original module, from which precomputed values are made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceBlock {
    /// Its descriptor set and binding, or `None` for the push constants.
    pub descriptor: Option<(u32, u32)>,
    /// What the module calls it.
    pub name: String,
}

/// The uniform block that a module has gained, and how to fill it.
#[derive(Clone, Debug)]
pub struct PrecomputedBlock {
    pub(crate) place: Precompute,
    pub(crate) sources: Vec<SourceBlock>,
    /// Operands come before their users.
    pub(crate) steps: Vec<Step>,
    /// The step whose value each member of the block holds.
    pub(crate) members: Vec<usize>,
}

/// One value that the host reads or computes. It is a boolean or has 32 bits.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub ty: Type,
    /// What the shader's source calls it.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    Read { source: usize, offset: u32 },
    Const(Scalar),
    Op(Op, SmallVec<[usize; MAX_OPERANDS]>),
}

impl Work {
    pub fn operands(&self) -> &[usize] {
        match self {
            Work::Op(_, operands) => operands,
            _ => &[],
        }
    }
}

impl PrecomputedBlock {
    /// Its descriptor set and binding.
    pub fn descriptor(&self) -> (u32, u32) {
        (self.place.set, self.place.binding)
    }

    /// Its size. If this is 0, nothing was worth moving, and the module has no such block.
    pub fn bytes(&self) -> usize {
        (self.members.len() * VALUE_BYTES).next_multiple_of(BLOCK_ALIGNMENT)
    }

    /// The scalar operations that the host does to fill it.
    pub fn operations(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step.work, Work::Op(..))).count()
    }

    /// All the uniform blocks of the original module by set and binding, and then its push
    /// constants. They are the parameters of the generated function, whether it reads them or not.
    pub fn sources(&self) -> &[SourceBlock] {
        &self.sources
    }

    /// The block's bytes. `bytes_of` gives those of a source block, from its start. What lies past
    /// their end reads as zero, so a block that a draw leaves unbound can be empty.
    pub fn fill<'b>(&self, bytes_of: impl FnMut(&SourceBlock) -> &'b [u8]) -> Vec<u8> {
        let sources: Vec<&[u8]> = self.sources.iter().map(bytes_of).collect();
        let mut values: Vec<u64> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(match &step.work {
                &Work::Read { source, offset } => {
                    let word = sources[source].get(offset as usize..).and_then(<[u8]>::first_chunk);
                    word.map_or(0, |&word| u32::from_ne_bytes(word)).into()
                }
                Work::Const(value) => value.bits(),
                Work::Op(op, operands) => {
                    let bits: SmallVec<[u64; MAX_OPERANDS]> =
                        operands.iter().map(|&operand| values[operand]).collect();
                    op.eval(self.shared_size(*op, operands), &bits)
                }
            });
        }
        let words = self.members.iter().map(|&step| values[step] as u32);
        let mut bytes: Vec<u8> = words.flat_map(u32::to_ne_bytes).collect();
        bytes.resize(self.bytes(), 0);
        bytes
    }

    /// A C99 header with the function `precompute_NAME`, which does what [`fill`](Self::fill) does.
    pub fn to_c(&self, name: &str) -> String {
        code::header(self, name)
    }

    /// A Rust module with the function `precompute`, which does what [`fill`](Self::fill) does.
    pub fn to_rust(&self) -> String {
        code::module(self)
    }

    fn shared_size(&self, op: Op, operands: &[usize]) -> Size {
        op.shared_size(|index| self.steps[operands[index]].ty.size)
    }
}
