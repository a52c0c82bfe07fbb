//! What a target can do, at what cost, and by which recipes. All of it comes from a file.

mod file;
mod recipe;
mod schema;
mod target;
mod traits;
mod vocabulary;

pub(super) use recipe::{Atom, MachineStep, Operand, Precondition, Recipe, RecipeStep, TypeName};
pub(super) use schema::{Ability, Hardware, Scoreboard, Spec, Timing, TimingClass};
pub use target::{Machine, Simd, Target};
pub(crate) use traits::{Absorbs, Traits};
pub(super) use vocabulary::{
    Condition, Modifiers, Opcode, REGISTER_BYTES, REGISTERS, Ty, TypeClass, keywords,
};
