//! From operations to legal machine instructions.
//!
//! [`Lowering`] follows a target's recipes to build a [`Graph`] of instructions. The emitter lowers
//! whole programs that way. Extraction lowers single operations and pairs to learn their [`Price`].

mod fusion;
mod graph;
mod instruction;
mod legality;
mod lower;
mod price;

pub(super) use graph::{Graph, Lowered};
pub(super) use instruction::{Id, Instruction, Layout, Place, Source};
pub(super) use lower::{Lowering, MAX_DEPTH, MAX_STEPS, stored_bytes};
pub(super) use price::Load;
pub(crate) use price::{Arg, Price, Query, Use};
