//! The intermediate representation, which is all that passes between stages.
//!
//! A reader builds a [`Graph`](graph::Graph) of a whole shader, with its scopes and phis. The
//! [cutter](regions) turns that into a [`Shader`]: one [`Program`] per region, and links between
//! them. A program is a DAG of scalar NIR operations with named inputs and several outputs. As in
//! NIR, a value has a [`Size`] but no type, and each [`Op`] says how it reads the bits.

mod builder;
mod facts;
pub(crate) mod graph;
mod hazards;
mod op;
mod patch;
mod program;
mod promises;
pub(crate) mod regions;
mod scalar;
mod semantics;
mod shader;
mod waived;
mod walk;

pub(crate) use builder::looks_like_literal;
pub use builder::{BuildError, Builder};
pub(crate) use facts::Facts;
pub(crate) use hazards::{Exactness, Hazards};
pub use op::Op;
pub(crate) use op::{MAX_OPERANDS, Slot};
pub(crate) use patch::{Cutter, Patch, splice};
pub use program::{Denormals, EvalError, Program, Stage, Value};
pub(crate) use program::{Dialect, Input, Node, Operation, Output};
pub use promises::{Attribute, Fact};
pub use scalar::{Kind, Scalar, Size, Type};
pub use shader::Shader;
pub(crate) use shader::{Link, LinkKind, Port};
pub(crate) use waived::Waived;
pub use walk::Definition;
