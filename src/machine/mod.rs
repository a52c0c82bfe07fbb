//! The back end for Intel Gen GPUs. `docs/backend.md` is its manual.
//!
//! | Part | Job |
//! |---|---|
//! | [`description`] | Reads a target file from `cost/`: its instructions, timing and recipes |
//! | [`lowering`] | Turns one operation into legal instructions, and prices it for extraction |
//! | [`emitter`] | Compiles a whole program to assembly, and reports its cost |
//! | [`assembly`] | Parses, validates and simulates assembly, as a check on the emitter |

mod assembly;
mod description;
mod emitter;
mod lowering;
#[cfg(test)]
mod tests;

pub use assembly::Assembly;
pub(crate) use description::{Absorbs, Traits};
pub use description::{Machine, MissingWidth, Simd, Target};
pub use emitter::Unsupported;
pub(crate) use lowering::{Arg, Price, Query, Use};
