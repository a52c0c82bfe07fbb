//! Experiments on the optimizer: each is one library call behind one subcommand.

mod explain;
mod spell;

pub use explain::{Equality, Example, Explanation, MissedRule, Proof, ProofStep};
