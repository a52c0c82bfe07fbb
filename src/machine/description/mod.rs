//! What a target can do, at what cost, and by which recipes. All of it comes from a file.

mod file;
mod hardware;
mod recipe;
mod schema;
mod simd;
mod target;
mod traits;
mod vocabulary;

pub(super) use hardware::{Hardware, MAX_FLAG_REGISTERS, MAX_TOKENS, Scoreboard};
pub(super) use recipe::{Atom, MachineStep, Operand, Precondition, Recipe, RecipeStep, TypeName};
pub(super) use schema::{Ability, Cycles, Spec, Timing, TimingClass};
pub use simd::{MissingWidth, Simd};
pub use target::{Machine, Target};
pub(crate) use traits::{Absorbs, Traits};
pub(super) use vocabulary::{Condition, Modifiers, Opcode, REGISTERS, Ty, TypeClass, keywords};
