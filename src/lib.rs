//! An equality-saturation optimizer for shader arithmetic.

#![forbid(unsafe_code)]
