//! Readers and writers: text, NIR dumps and SPIR-V, to and from [`Program`](crate::Program).

pub(crate) mod nir;
pub(crate) mod sexp;
pub(crate) mod source;
pub(crate) mod text;
