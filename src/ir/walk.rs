//! Reading a [`Program`] value by value, for a compiler that converts it to its own IR.

use super::{Denormals, Node, Op, Program, Scalar, Value};

/// What a value of a [`Program`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition<'p> {
    /// The input at this position in [`Program::inputs`].
    Input(usize),
    /// A constant.
    Constant(Scalar),
    /// The result of an operation.
    #[non_exhaustive]
    Operation {
        /// The opcode.
        op: Op,
        /// The operands, all of which come before this value.
        operands: &'p [Value],
        /// Whether it is marked exact, like `fadd!` in the text format.
        exact: bool,
    },
}

impl Program {
    /// All values that the outputs need, each after its operands and in the order of
    /// [`Value::index`]. An input comes after the outputs that it depends on.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.len()).map(Value::new)
    }

    /// What a value is. It may panic if the value is another program's, or a builder's.
    pub fn definition(&self, value: Value) -> Definition<'_> {
        match self.node(value) {
            Node::Input(index) => Definition::Input(*index),
            Node::Const(bits) => Definition::Constant(Scalar::new(self.size(value), *bits)),
            Node::Op(own) => {
                Definition::Operation { op: own.op, operands: own.args(), exact: own.exact }
            }
        }
    }

    /// The value of each output, in the order of [`Program::outputs`].
    pub fn output_values(&self) -> impl ExactSizeIterator<Item = Value> {
        self.outputs.iter().map(|output| output.value)
    }

    /// What the machine that runs it does with denormals.
    pub fn denormals(&self) -> Denormals {
        self.denormals
    }
}
