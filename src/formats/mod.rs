//! Readers and writers: text, NIR dumps and SPIR-V, to and from [`Program`](crate::Program).

pub(crate) mod assumptions;
pub(crate) mod glslang;
pub(crate) mod host;
pub(crate) mod infix;
pub(crate) mod nir;
pub(crate) mod sexp;
pub(crate) mod source;
pub(crate) mod spirv;
pub(crate) mod text;
#[cfg(feature = "wgsl")]
pub(crate) mod wgsl;

use source::decode_text;

/// The size of the largest file that is read.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// A kind of file that holds shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A program in the text format.
    Text,
    /// NIR as Mesa prints it, alone or within a log.
    Nir,
    /// A SPIR-V module, in either byte order.
    Spirv,
}

impl Format {
    /// Tells a file's kind from its content. What is nothing else is `Text`.
    pub fn of(bytes: &[u8]) -> Format {
        let magic = ::spirv::MAGIC_NUMBER;
        if bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes()) {
            Format::Spirv
        } else if nir::is_dump(&decode_text(bytes)) {
            Format::Nir
        } else {
            Format::Text
        }
    }
}
