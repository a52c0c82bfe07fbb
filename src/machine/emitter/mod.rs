//! From a program to Gen assembly. `compile.rs` lists the passes.

mod allocate;
mod code;
mod compile;
mod constants;
mod emit;
mod flags;
mod latency;
mod print;
mod schedule;
pub(super) mod scoreboard;
mod select;
pub(super) mod syntax;
mod unsupported;

pub(super) use latency::latency;
pub use unsupported::Unsupported;
