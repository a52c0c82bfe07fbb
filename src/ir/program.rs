//! Programs and their interpreter.

use super::{Facts, Hazards, Kind, MAX_OPERANDS, Op, Scalar, Size, Type, Waived};

/// A value of a [`Program`], or of a [`Builder`](super::Builder).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    pub(crate) fn new(index: usize) -> Value {
        Value(index as u32)
    }

    /// Its position among the values of its program, from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The pipeline stage that a program runs in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// `vertex`
    Vertex,
    /// `tess-control`
    TessControl,
    /// `tess-eval`
    TessEval,
    /// `geometry`
    Geometry,
    /// `fragment`
    #[default]
    Fragment,
    /// `compute`, and every stage without a name of its own.
    Compute,
}

crate::names::named!(Stage, "stage", {
    "vertex" => Vertex,
    "tess-control" => TessControl,
    "tess-eval" => TessEval,
    "geometry" => Geometry,
    "fragment" => Fragment,
    "compute" => Compute,
});

/// What the machine does with denormal floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Denormals {
    /// It keeps them, as a text program does unless it says otherwise.
    #[default]
    Keep,
    /// It may keep or flush them: a shader that names no mode.
    Either,
    /// It must flush them.
    Flush,
}

crate::names::named!(Denormals, "denormal mode", { "keep" => Keep, "either" => Either, "flush" => Flush });

/// Whose definition of the opcodes a program relies on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// The opcode table's, in which every result is defined.
    #[default]
    Nir,
    /// SPIR-V's, which leaves some undefined, such as a NaN converted to an integer.
    Spirv,
}

/// An opcode applied to values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operation {
    pub(crate) op: Op,
    args: [Value; MAX_OPERANDS],
    /// NIR's `!`: for the operands that it is given, the result must not change.
    pub(crate) exact: bool,
    /// The optimizer's own mark on a value that keeps its bits. No printed program has it.
    pub(crate) pinned: bool,
    /// SPIR-V's `RelaxedPrecision`: a driver may compute it in halves. It is never merged with the
    /// same operation at full precision.
    pub(crate) mediump: bool,
    pub(crate) waived: Waived,
    /// Like `pinned`, these are the optimizer's own. Without them, they follow from the operands.
    pub(crate) hazards: Option<Hazards>,
}

impl Operation {
    pub(crate) fn new(op: Op, operands: &[Value]) -> Operation {
        let mut args = [Value::default(); MAX_OPERANDS];
        args[..op.arity()].copy_from_slice(operands);
        let (hazards, waived) = Default::default();
        Operation { op, args, exact: false, pinned: false, mediump: false, waived, hazards }
    }

    pub(crate) fn marked(mut self, exact: bool, pinned: bool) -> Operation {
        (self.exact, self.pinned) = (exact, pinned);
        self
    }

    pub(crate) fn with_mediump(self, mediump: bool) -> Operation {
        Operation { mediump, ..self }
    }

    pub(crate) fn waiving(self, waived: Waived) -> Operation {
        Operation { waived, ..self }
    }

    /// Whether Mesa would let a rule ignore this float control here.
    pub(crate) fn waives(&self, control: Waived) -> bool {
        !self.exact || self.waived.contains(control)
    }

    pub(crate) fn args(&self) -> &[Value] {
        &self.args[..self.op.arity()]
    }

    pub(crate) fn map_args(mut self, mut map: impl FnMut(Value) -> Value) -> Operation {
        self.args[..self.op.arity()].iter_mut().for_each(|arg| *arg = map(*arg));
        self
    }

    /// The same for two operations exactly when they compute the same value.
    pub(crate) fn key(mut self) -> Operation {
        if self.op.commutes() {
            self.args[..2].sort_unstable();
        }
        Operation { hazards: None, waived: Waived::default(), ..self.marked(false, false) }
    }
}

/// What defines a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// An index into the program's inputs.
    Input(usize),
    Const(u64),
    Op(Operation),
}

impl Node {
    pub(crate) fn args(&self) -> &[Value] {
        self.operation().map_or(&[], Operation::args)
    }

    pub(crate) fn operation(&self) -> Option<&Operation> {
        match self {
            Node::Op(operation) => Some(operation),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) facts: Facts,
    /// The same in all lanes.
    pub(crate) uniform: bool,
    /// All arithmetic on it is [`Operation::mediump`]. This is how a part of a region keeps its
    /// precisions through the e-graph, which knows nothing of them.
    pub(crate) mediump: bool,
    pub(crate) hazards: Hazards,
    /// The outputs that must leave before this can arrive, as a texel follows its coordinates.
    pub(crate) depends: Vec<usize>,
}

impl Input {
    pub(crate) fn new(name: impl Into<String>, ty: Type) -> Input {
        Input {
            name: name.into(),
            ty,
            facts: Facts::any(ty.size),
            uniform: false,
            mediump: false,
            hazards: Hazards::OF_INPUT,
            depends: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Output {
    pub(crate) name: String,
    pub(crate) value: Value,
    /// How the value is read. The builder refines `Uint` from the operation that makes it.
    pub(crate) kind: Kind,
    /// Everything that feeds it is exact.
    pub(crate) precise: bool,
    /// Other shaders compute it too, and must agree.
    pub(crate) invariant: bool,
    /// It does not feed the position.
    pub(crate) varying: bool,
}

impl Output {
    pub(crate) fn new(name: impl Into<String>, value: Value) -> Output {
        Output {
            name: name.into(),
            value,
            kind: Kind::Uint,
            precise: false,
            invariant: false,
            varying: false,
        }
    }

    pub(crate) fn is_invariant(&self, stage: Stage) -> bool {
        self.invariant || (matches!(stage, Stage::Vertex | Stage::Geometry) && !self.varying)
    }
}

/// A DAG of scalar operations with named inputs and outputs.
///
/// Parse one from the text format with [`str::parse`], or make one with a [`Builder`](super::Builder);
/// it prints in the text format. Sizes are checked, equal operations are merged, and every value
/// is used and comes after all that it needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub(crate) stage: Stage,
    pub(crate) denormals: Denormals,
    pub(crate) dialect: Dialect,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    pub(super) nodes: Vec<Node>,
    pub(super) sizes: Vec<Size>,
}

/// Why [`Program::evaluate`] refused its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// The number of values is not the number of inputs.
    #[error("the program has {expected} inputs, but {found} values were given")]
    #[non_exhaustive]
    Count {
        /// The number of inputs.
        expected: usize,
        /// The number of values.
        found: usize,
    },
    /// A value has the wrong size, or breaks a fact that its input declares.
    #[error("the value of `{0}` does not fit its declared type and facts")]
    Unfit(String),
}

impl Program {
    /// The stage that it runs in.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The names and types of the inputs.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.inputs.iter().map(|input| (input.name.as_str(), input.ty))
    }

    /// The names and types of the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.outputs
            .iter()
            .map(|output| (output.name.as_str(), Type::new(output.kind, self.size(output.value))))
    }

    /// The opcode of each operation, operands first. A shared operation appears once.
    pub fn opcodes(&self) -> impl Iterator<Item = Op> {
        self.operations().map(|(_, operation)| operation.op)
    }

    /// The outputs for these inputs, both in the order of their declaration, with denormals kept.
    pub fn evaluate(&self, inputs: &[Scalar]) -> Result<Vec<Scalar>, EvalError> {
        if inputs.len() != self.inputs.len() {
            return Err(EvalError::Count { expected: self.inputs.len(), found: inputs.len() });
        }
        for (input, &value) in self.inputs.iter().zip(inputs) {
            if value.size() != input.ty.size || !input.facts.admits(value) {
                return Err(EvalError::Unfit(input.name.clone()));
            }
        }
        let trace = self.trace(&inputs.iter().map(|value| value.bits()).collect::<Vec<_>>());
        Ok(self.outputs.iter().map(|output| self.scalar(output.value, &trace)).collect())
    }

    /// The bits of every value, for the bits of the inputs.
    pub(crate) fn trace(&self, inputs: &[u64]) -> Vec<u64> {
        self.trace_with(
            |index, _| inputs[index],
            |_, operation, n, operands| operation.op.eval(n, operands),
        )
    }

    /// [`Program::trace`] with the caller's own inputs (given the trace so far) and arithmetic.
    pub(crate) fn trace_with(
        &self,
        mut input: impl FnMut(usize, &[u64]) -> u64,
        mut eval: impl FnMut(Value, &Operation, Size, &[u64]) -> u64,
    ) -> Vec<u64> {
        let mut trace = Vec::with_capacity(self.len());
        for (value, node) in self.nodes() {
            let bits = match node {
                Node::Input(index) => input(*index, &trace),
                Node::Const(bits) => *bits,
                Node::Op(operation) => {
                    let operands = operation.args.map(|arg| trace[arg.index()]);
                    eval(
                        value,
                        operation,
                        self.shared_size(operation),
                        &operands[..operation.op.arity()],
                    )
                }
            };
            trace.push(bits);
        }
        trace
    }

    pub(crate) fn scalar(&self, value: Value, trace: &[u64]) -> Scalar {
        Scalar::new(self.size(value), trace[value.index()])
    }

    /// The number of values: inputs in use, constants and operations.
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    /// The size of a value. It may panic if the value is another program's, or a builder's.
    pub fn size(&self, value: Value) -> Size {
        self.sizes[value.index()]
    }

    pub(crate) fn constant(&self, value: Value) -> Option<Scalar> {
        match *self.node(value) {
            Node::Const(bits) => Some(Scalar::new(self.size(value), bits)),
            _ => None,
        }
    }

    /// The operand of a value that is an `fneg`, or else the value.
    pub(crate) fn unnegated(&self, value: Value) -> Value {
        let negation = self.node(value).operation().filter(|own| own.op == Op::Fneg);
        negation.map_or(value, |own| own.args()[0])
    }

    /// The size `n` that the operation's unsized slots share.
    pub(crate) fn shared_size(&self, operation: &Operation) -> Size {
        operation.op.shared_size(|index| self.size(operation.args[index]))
    }

    pub(crate) fn nodes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Value, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (Value::new(index), node))
    }

    pub(crate) fn operations(&self) -> impl DoubleEndedIterator<Item = (Value, &Operation)> {
        self.nodes().filter_map(|(value, node)| Some((value, node.operation()?)))
    }

    /// Lets the caller change the `exact` and `pinned` marks of each operation.
    pub(crate) fn mark(&mut self, mut marks: impl FnMut(Value, &Operation) -> (bool, bool)) {
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if let Node::Op(operation) = node {
                (operation.exact, operation.pinned) = marks(Value::new(index), operation);
            }
        }
    }

    /// Records the hazards of each input and operation.
    pub(crate) fn set_hazards(&mut self, hazards: &[Hazards]) {
        for (node, &own) in self.nodes.iter_mut().zip(hazards) {
            match node {
                Node::Input(index) => self.inputs[*index].hazards = own,
                Node::Const(_) => {}
                Node::Op(operation) => operation.hazards = Some(own),
            }
        }
    }

    /// The recorded hazards of an input or an operation.
    pub(crate) fn hazards(&self, value: Value) -> Option<Hazards> {
        match self.node(value) {
            Node::Input(index) => Some(self.inputs[*index].hazards),
            node => node.operation()?.hazards,
        }
    }

    /// The same program without the optimizer's own marks: no pins and no hazards.
    pub(crate) fn unpinned(mut self) -> Program {
        self.inputs.iter_mut().for_each(|input| input.hazards = Hazards::OF_INPUT);
        for node in &mut self.nodes {
            if let Node::Op(operation) = node {
                (operation.pinned, operation.hazards) = (false, None);
            }
        }
        self
    }

    pub(crate) fn has_operations(&self) -> bool {
        self.operations().next().is_some()
    }

    /// The values that must exist first: an operation's operands, or the outputs that an input depends on.
    pub(crate) fn predecessors(&self, value: Value) -> impl DoubleEndedIterator<Item = Value> {
        let depends = match *self.node(value) {
            Node::Input(index) => self.inputs[index].depends.as_slice(),
            _ => &[],
        };
        self.node(value)
            .args()
            .iter()
            .copied()
            .chain(depends.iter().map(|&output| self.outputs[output].value))
    }

    /// For each value, how many operands and outputs it is.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.len()];
        let operands = self.nodes.iter().flat_map(Node::args);
        operands
            .chain(self.outputs.iter().map(|output| &output.value))
            .for_each(|value| uses[value.index()] += 1);
        uses
    }

    /// For each value, how its maker means it to be read.
    pub(crate) fn produced_kinds(&self) -> Vec<Kind> {
        let mut kinds: Vec<Kind> = Vec::with_capacity(self.len());
        for (value, node) in self.nodes() {
            let kind = match node {
                Node::Input(index) => self.inputs[*index].ty.kind,
                Node::Const(_) => Kind::Uint,
                Node::Op(operation) if matches!(operation.op, Op::Mov | Op::Bcsel) => {
                    let copied =
                        operation.args().iter().rev().take(2).map(|arg| kinds[arg.index()]);
                    copied.filter(|&kind| kind != Kind::Uint).max().unwrap_or(Kind::Uint)
                }
                Node::Op(operation) => operation.op.result().kind,
            };
            kinds.push(Type::new(kind, self.size(value)).kind);
        }
        kinds
    }

    /// For each value, whether it is computed from [`Input::mediump`] inputs and constants alone.
    pub(crate) fn mediump_values(&self) -> Vec<bool> {
        let mut mediump: Vec<bool> = Vec::with_capacity(self.len());
        for node in &self.nodes {
            let varying = || node.args().iter().filter(|&&arg| self.constant(arg).is_none());
            mediump.push(match node {
                Node::Input(index) => self.inputs[*index].mediump,
                _ => varying().next().is_some() && varying().all(|arg| mediump[arg.index()]),
            });
        }
        mediump
    }

    /// For each select and move, whether an integer operation or an integer output reads its bits.
    /// Its constant arms are then integers, whatever they look like.
    pub(crate) fn read_as_bits(&self) -> Vec<bool> {
        let mut as_bits = vec![false; self.len()];
        for output in &self.outputs {
            as_bits[output.value.index()] |= output.kind != Kind::Float;
        }
        for (value, operation) in self.operations().rev() {
            let (op, is_read) = (operation.op, as_bits[value.index()]);
            for (index, (slot, arg)) in op.operands().iter().zip(operation.args()).enumerate() {
                as_bits[arg.index()] |=
                    if op.copies(index) { is_read } else { slot.kind != Kind::Float };
            }
        }
        as_bits
    }

    /// For each input and operation, whether it is a float. A select is one if either arm is.
    pub(crate) fn floats(&self) -> Vec<bool> {
        let as_bits = self.read_as_bits();
        let mut floats: Vec<bool> = Vec::with_capacity(self.len());
        for (value, node) in self.nodes() {
            let is_float = |arm: &Value| match self.node(*arm) {
                Node::Const(_) => !as_bits[value.index()] && self.size(*arm).holds_floats(),
                _ => floats[arm.index()],
            };
            floats.push(match node {
                Node::Input(index) => self.inputs[*index].ty.kind == Kind::Float,
                Node::Const(_) => false,
                Node::Op(operation) if operation.op.is_copy() => {
                    operation.args().iter().rev().take(2).any(is_float)
                }
                Node::Op(operation) => operation.op.result().kind == Kind::Float,
            });
        }
        floats
    }

    /// The program with the names of another's inputs and outputs, if it has as many.
    pub(crate) fn named_like(mut self, other: &Program) -> Option<Program> {
        let counts = |own: &Program| (own.inputs.len(), own.outputs.len());
        (counts(&self) == counts(other)).then_some(())?;
        self.inputs.iter_mut().zip(&other.inputs).for_each(|(a, b)| a.name.clone_from(&b.name));
        self.outputs.iter_mut().zip(&other.outputs).for_each(|(a, b)| a.name.clone_from(&b.name));
        Some(self)
    }

    /// For each value, whether it is the same in all lanes.
    pub(crate) fn uniform_values(&self) -> Vec<bool> {
        self.uniform_values_except(|_| false)
    }

    /// The same, if the results of some operations count as differing.
    pub(crate) fn uniform_values_except(&self, differs: impl Fn(Value) -> bool) -> Vec<bool> {
        let mut uniform: Vec<bool> = Vec::with_capacity(self.len());
        for (value, node) in self.nodes() {
            uniform.push(match node {
                Node::Input(index) => self.inputs[*index].uniform,
                Node::Op(_) if differs(value) => false,
                _ => node.args().iter().all(|arg| uniform[arg.index()]),
            });
        }
        uniform
    }
}
