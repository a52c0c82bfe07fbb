//! The intermediate representation: the only thing that passes between stages.
//!
//! A [`Program`] is a DAG of scalar NIR operations with named inputs and several outputs. As in NIR,
//! a value has a [`Size`] but no type, and each [`Op`] says how it reads the bits. A [`Shader`] is a
//! list of programs, one per region, and the links between them.

mod builder;
mod facts;
mod op;
mod program;
mod promises;
mod scalar;
mod semantics;
mod shader;
mod walk;

pub(crate) use builder::looks_like_literal;
pub use builder::{BuildError, Builder};
pub(crate) use facts::Facts;
pub use op::Op;
pub(crate) use op::{MAX_OPERANDS, Slot};
pub use program::{Denormals, EvalError, Program, Stage, Value};
pub(crate) use program::{Dialect, Input, Node, Operation, Output};
pub use promises::{Attribute, Fact};
pub use scalar::{Kind, Scalar, Size, Type};
pub use shader::Shader;
pub(crate) use shader::{Link, LinkKind, Patch, Port};
pub use walk::Definition;
