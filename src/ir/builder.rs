//! The one way to make a [`Program`].

use smallvec::SmallVec;

use super::{
    Denormals, Dialect, Hazards, Input, Kind, MAX_OPERANDS, Node, Op, Operation, Output, Program,
    Scalar, Size, Stage, Type, Value,
};
use crate::hash::{Map, Set};

/// Why an operation or a program is malformed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// An opcode was given this many operands, which is not its arity.
    #[error("`{0}` takes {n} operand{s}, not {1}", n = .0.arity(), s = if .0.arity() == 1 { "" } else { "s" })]
    Arity(Op, usize),
    /// An operand has the wrong size.
    #[error("operand {} of `{op}` is {found}-bit, but must be {expected}-bit", operand + 1)]
    #[non_exhaustive]
    Mismatch {
        /// The opcode.
        op: Op,
        /// The operand, from 0.
        operand: usize,
        /// The size that the opcode or an earlier operand demands.
        expected: Size,
        /// Its size.
        found: Size,
    },
    /// An opcode does not exist at this size.
    #[error("`{0}` does not take {1}-bit operands")]
    NoSuchSize(Op, Size),
    /// The second operand of an `extract_*` is variable or out of range.
    #[error("the second operand of `{0}` must be a constant that numbers a part of the first")]
    Part(Op),
    /// A value comes from another builder.
    #[error("a value does not belong to this builder")]
    ForeignValue,
    /// Two inputs, or two outputs, have this name.
    #[error("`{0}` is declared twice")]
    Duplicate(String),
    /// The text format could not read this name back.
    #[error(
        "`{0}` cannot be a name: it is empty, looks like a literal, or has a space, `;` or a parenthesis"
    )]
    Name(String),
    /// This input is needed to compute an output that it depends on.
    #[error("`{0}` depends on an output that needs it")]
    Cycle(String),
    /// A fact or a dependency is stated of a value that is not an input.
    #[error("this value is not an input")]
    NotAnInput,
    /// No output has this name.
    #[error("there is no output `{0}`")]
    NoSuchOutput(String),
    /// The values in a fact do not have the size of its input, which has this type.
    #[error("the values in a fact about {0} must be {size}-bit", size = .0.size)]
    FactSize(Type),
    /// Read as this type, the bounds of a range are out of order or NaN.
    #[error("as {0}, the low bound is not at or below the high one")]
    EmptyRange(Type),
    /// A fact gives a bit that its mask does not cover.
    #[error("this sets bits outside the mask")]
    OutsideMask,
    /// The facts about this input contradict each other.
    #[error("with this fact, no value is left for `{0}`")]
    Contradiction(String),
}

/// Builds a [`Program`] in code.
///
/// ```
/// use eggshade::{Builder, Op, Type};
///
/// let mut builder = Builder::new();
/// let x = builder.input("x", Type::F32);
/// let half = builder.constant(0.5f32);
/// let product = builder.op(Op::Fmul, &[x, half])?;
/// builder.output("out", product);
/// assert_eq!(builder.finish()?.to_string(), "(input x f32)\n(output out (fmul x 0.5))");
/// # Ok::<(), eggshade::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Builder {
    /// What there is so far: unordered, and perhaps with dead values.
    pub(crate) draft: Program,
    known: Map<(Node, Size), Value>,
}

impl Builder {
    /// An empty fragment program.
    pub fn new() -> Builder {
        Builder::default()
    }

    pub(crate) fn for_shader(stage: Stage, denormals: Denormals) -> Builder {
        Builder { draft: Program { stage, denormals, ..Program::default() }, known: Map::default() }
    }

    /// An empty builder with the modes of `program`.
    pub(crate) fn with_modes_of(program: &Program) -> Builder {
        Builder::for_shader(program.stage, program.denormals).in_dialect(program.dialect)
    }

    pub(crate) fn in_dialect(mut self, dialect: Dialect) -> Builder {
        self.draft.dialect = dialect;
        self
    }

    /// A builder with the modes and inputs of `program`. Input number `i` is `Value::new(i)`.
    pub(crate) fn like(program: &Program) -> Builder {
        let mut builder = Builder::with_modes_of(program);
        builder.known.reserve(program.len());
        for input in &program.inputs {
            builder.declare(input.clone());
        }
        builder
    }

    /// Sets the stage.
    pub fn stage(&mut self, stage: Stage) {
        self.draft.stage = stage;
    }

    /// Sets what the machine does with denormals. By default it keeps them.
    pub fn denormals(&mut self, denormals: Denormals) {
        self.draft.denormals = denormals;
    }

    /// Adds an input. Nothing is known about it but what [`Builder::assume`] states.
    pub fn input(&mut self, name: impl Into<String>, ty: Type) -> Value {
        self.declare(Input::new(name, ty))
    }

    pub(crate) fn declare(&mut self, input: Input) -> Value {
        let (node, size) = (Node::Input(self.draft.inputs.len()), input.ty.size);
        self.draft.inputs.push(input);
        self.intern(node, node, size)
    }

    /// Adds a constant.
    pub fn constant(&mut self, value: impl Into<Scalar>) -> Value {
        let value = value.into();
        let node = Node::Const(value.bits());
        self.intern(node, node, value.size())
    }

    /// Adds an operation, or finds it if it is there.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Result<Value, BuildError> {
        self.checked(op, operands, false)
    }

    /// Adds an operation that is marked exact, like `fadd!` in the text format.
    pub fn exact_op(&mut self, op: Op, operands: &[Value]) -> Result<Value, BuildError> {
        self.checked(op, operands, true)
    }

    pub(crate) fn checked(
        &mut self,
        op: Op,
        operands: &[Value],
        exact: bool,
    ) -> Result<Value, BuildError> {
        self.check(op, operands)?;
        Ok(self.push(Operation::new(op, operands).marked(exact, false)))
    }

    /// Whether the opcode can take these operands.
    pub(super) fn check(&self, op: Op, operands: &[Value]) -> Result<(), BuildError> {
        if operands.len() != op.arity() {
            return Err(BuildError::Arity(op, operands.len()));
        }
        if operands.iter().any(|value| value.index() >= self.draft.len()) {
            return Err(BuildError::ForeignValue);
        }
        let n = self.draft.shared_size(&Operation::new(op, operands));
        if !op.sizes().contains(&n) {
            return Err(BuildError::NoSuchSize(op, n));
        }
        for (operand, (slot, &value)) in op.operands().iter().zip(operands).enumerate() {
            let (expected, found) = (slot.size_at(n), self.draft.size(value));
            if expected != found {
                return Err(BuildError::Mismatch { op, operand, expected, found });
            }
        }
        if let Some(part) = op.extracted_size() {
            let parts = u64::from(n.bits() / part.bits());
            self.draft
                .constant(operands[1])
                .filter(|index| index.bits() < parts)
                .ok_or(BuildError::Part(op))?;
        }
        Ok(())
    }

    /// Adds an operation whose sizes are known to be right. Merged with a twin, it has the marks of both.
    pub(crate) fn push(&mut self, operation: Operation) -> Value {
        let size = operation.op.result().size_at(self.draft.shared_size(&operation));
        let value = self.intern(Node::Op(operation.key()), Node::Op(operation), size);
        if let Node::Op(twin) = &mut self.draft.nodes[value.index()] {
            twin.exact |= operation.exact;
            twin.pinned |= operation.pinned;
        }
        value
    }

    /// Gives an operation these hazards, unless it has its own.
    pub(crate) fn record_hazards(&mut self, value: Value, hazards: Option<Hazards>) {
        if let Node::Op(operation) = &mut self.draft.nodes[value.index()] {
            operation.hazards = operation.hazards.or(hazards);
        }
    }

    /// [`Builder::push`], or the constant that the operation gives if its operands are constants.
    pub(crate) fn push_folded(&mut self, operation: Operation) -> Value {
        let bits = operation.args().iter().map(|&arg| Some(self.draft.constant(arg)?.bits()));
        let Some(bits) = bits.collect::<Option<SmallVec<[u64; MAX_OPERANDS]>>>() else {
            return self.push(operation);
        };
        let (op, n) = (operation.op, self.draft.shared_size(&operation));
        self.constant(Scalar::new(op.result().size_at(n), op.eval(n, &bits)))
    }

    fn intern(&mut self, key: Node, node: Node, size: Size) -> Value {
        *self.known.entry((key, size)).or_insert_with(|| {
            self.draft.nodes.push(node);
            self.draft.sizes.push(size);
            Value::new(self.draft.len() - 1)
        })
    }

    /// Adds a copy of a program that has this builder's first inputs, and returns its outputs.
    pub(crate) fn include(&mut self, program: &Program) -> Vec<Value> {
        self.inline(program, &(0..program.inputs.len()).map(Value::new).collect::<Vec<_>>())
    }

    /// Adds a copy of `program` that reads these values as its inputs, and returns its outputs.
    pub(crate) fn inline(&mut self, program: &Program, inputs: &[Value]) -> Vec<Value> {
        let mut copies: Vec<Value> = Vec::with_capacity(program.len());
        for (value, node) in program.nodes() {
            copies.push(match *node {
                Node::Input(index) => inputs[index],
                Node::Const(bits) => self.constant(Scalar::new(program.size(value), bits)),
                Node::Op(operation) => self.push(operation.map_args(|arg| copies[arg.index()])),
            });
        }
        program.outputs.iter().map(|output| copies[output.value.index()]).collect()
    }

    /// Adds an output.
    pub fn output(&mut self, name: impl Into<String>, value: Value) {
        self.export(Output::new(name, value));
    }

    /// Adds an output that keeps its bits, like `precise` in the text format.
    pub fn precise_output(&mut self, name: impl Into<String>, value: Value) {
        self.export(Output { precise: true, ..Output::new(name, value) });
    }

    /// Adds an output and returns its index.
    pub(crate) fn export(&mut self, output: Output) -> usize {
        self.draft.outputs.push(output);
        self.draft.outputs.len() - 1
    }

    /// The program, without the values that no output needs.
    pub fn finish(mut self) -> Result<Program, BuildError> {
        if self.draft.outputs.iter().any(|output| output.value.index() >= self.draft.len()) {
            return Err(BuildError::ForeignValue);
        }
        check_names(self.draft.inputs.iter().map(|input| input.name.as_str()))?;
        check_names(self.draft.outputs.iter().map(|output| output.name.as_str()))?;
        for input in &mut self.draft.inputs {
            input.facts = input.facts.declarable(input.ty.kind);
        }
        self.infer_output_kinds();
        Ok(self.finish_mapped()?.0)
    }

    /// Gives each output that has no kind yet that of the operation which makes it.
    pub(super) fn infer_output_kinds(&mut self) {
        let kinds = self.draft.produced_kinds();
        for output in self.draft.outputs.iter_mut().filter(|output| output.kind == Kind::Uint) {
            output.kind = kinds[output.value.index()];
        }
    }

    /// The program, with inputs and outputs taken as they are, and where each value went in it.
    pub(crate) fn finish_mapped(self) -> Result<(Program, Vec<Option<Value>>), BuildError> {
        let order = self.post_order()?;
        let mut program = self.draft;
        let mut moved = vec![None; program.len()];
        for (index, value) in order.iter().enumerate() {
            moved[value.index()] = Some(Value::new(index));
        }
        let renumber =
            |value: Value| moved[value.index()].expect("what a live value needs is live");
        let relocate = |&value| match *program.node(value) {
            Node::Op(operation) => (Node::Op(operation.map_args(renumber)), program.size(value)),
            leaf => (leaf, program.size(value)),
        };
        (program.nodes, program.sizes) = order.iter().map(relocate).unzip();
        program.outputs.iter_mut().for_each(|output| output.value = renumber(output.value));
        Ok((program, moved))
    }

    /// The live values, depth first from the outputs. That order depends on the shape alone,
    /// so a printed program reads back equal.
    fn post_order(&self) -> Result<Vec<Value>, BuildError> {
        #[derive(Clone, Copy)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let draft = &self.draft;
        let mut visits = vec![Visit::New; draft.len()];
        let mut order = Vec::with_capacity(draft.len());
        let mut stack: Vec<_> =
            draft.outputs.iter().rev().map(|output| (output.value, false)).collect();
        while let Some((value, leaving)) = stack.pop() {
            match visits[value.index()] {
                Visit::New => {
                    visits[value.index()] = Visit::Open;
                    stack.push((value, true));
                    stack.extend(draft.predecessors(value).rev().map(|needed| (needed, false)));
                }
                Visit::Open if leaving => {
                    visits[value.index()] = Visit::Done;
                    order.push(value);
                }
                Visit::Open => {
                    let input =
                        stack.iter().rev().find_map(|&(value, open)| match draft.node(value) {
                            Node::Input(index) if open => Some(draft.inputs[*index].name.clone()),
                            _ => None,
                        });
                    return Err(BuildError::Cycle(input.expect("only an input can close a cycle")));
                }
                Visit::Done => {}
            }
        }
        Ok(order)
    }
}

impl Program {
    /// A program with the same inputs and outputs, in which `copy` supplies each operation's value.
    /// It is given the builder, the old value and operation, and the copies of all earlier values.
    ///
    /// `None` if an output comes to need an input that depends on it.
    pub(crate) fn rebuild(
        &self,
        copy: impl FnMut(&mut Builder, Value, Operation, &[Value]) -> Value,
    ) -> Option<Program> {
        Some(self.rebuild_mapped(copy)?.0)
    }

    /// [`Program::rebuild`], with the counterpart of each value that remains.
    pub(crate) fn rebuild_mapped(
        &self,
        mut copy: impl FnMut(&mut Builder, Value, Operation, &[Value]) -> Value,
    ) -> Option<(Program, Vec<Option<Value>>)> {
        let mut builder = Builder::like(self);
        let mut copies: Vec<Value> = Vec::with_capacity(self.len());
        for (value, node) in self.nodes() {
            copies.push(match *node {
                Node::Input(index) => Value::new(index),
                Node::Const(bits) => builder.constant(Scalar::new(self.size(value), bits)),
                Node::Op(operation) => copy(&mut builder, value, operation, &copies),
            });
        }
        for output in &self.outputs {
            builder.export(Output { value: copies[output.value.index()], ..output.clone() });
        }
        let (program, moved) = builder.finish_mapped().ok()?;
        Some((program, copies.iter().map(|copy| moved[copy.index()]).collect()))
    }
}

/// Whether a word of the text format is a literal, well formed or not, rather than a name.
pub(crate) fn looks_like_literal(word: &str) -> bool {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let stem = unsigned.split('@').next().unwrap_or_default();
    stem.strip_prefix('.').unwrap_or(stem).starts_with(|c: char| c.is_ascii_digit())
        || ["inf", "nan", "true", "false"].iter().any(|keyword| stem.eq_ignore_ascii_case(keyword))
}

fn check_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), BuildError> {
    let mut seen = Set::default();
    for name in names {
        if name.is_empty()
            || looks_like_literal(name)
            || name.contains(|c: char| c.is_whitespace() || "();".contains(c))
        {
            return Err(BuildError::Name(name.to_owned()));
        }
        if !seen.insert(name) {
            return Err(BuildError::Duplicate(name.to_owned()));
        }
    }
    Ok(())
}
