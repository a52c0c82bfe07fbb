//! Experiments on the optimizer: each is one library call behind one subcommand.

mod audit;
mod explain;
mod spell;

pub use audit::{Auditor, Coverage};
pub use explain::{Equality, Example, Explanation, MissedRule, Proof, ProofStep};
