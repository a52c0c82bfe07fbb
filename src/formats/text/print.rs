//! From a [`Program`] to text that reads back to the same program.

use std::fmt;

use symbolic_expressions::Sexp;

use super::declare::{list, print_input, word};
use crate::formats::sexp;
use crate::ir::{
    Attribute, Denormals, Facts, Input, Kind, Node, Operation, Program, Scalar, Size, Stage, Type,
    Value,
};

/// A value that would make its line hold more operations than this gets a `let`.
const OPERATIONS_PER_LINE: usize = 6;

impl Program {
    /// The statements of the text format, as trees.
    pub fn to_sexps(&self) -> Vec<Sexp> {
        let mut forms = Vec::new();
        if self.stage != Stage::default() {
            forms.push(list(["stage".to_owned(), self.stage.to_string()]));
        }
        if self.denormals != Denormals::default() {
            forms.push(list(["denormals".to_owned(), self.denormals.to_string()]));
        }
        forms.extend(self.inputs.iter().map(print_input));

        let printer = Printer::new(self);
        for (value, operation) in self.operations() {
            if printer.named[value.index()] {
                let expression = printer.operation(value, operation);
                forms.push(Sexp::List(vec![word("let"), word(printer.name(value)), expression]));
            }
        }
        for output in &self.outputs {
            let expression = printer.operand((output.value, output.kind, false));
            let mut items = vec![word("output"), word(&output.name), expression];
            items.extend(output.precise.then(|| word(Attribute::Precise)));
            items.extend(output.invariant.then(|| word(Attribute::Invariant)));
            items.extend(output.varying.then(|| word(Attribute::Varying)));
            forms.push(Sexp::List(items));
        }
        for input in self.inputs.iter().filter(|input| !input.depends.is_empty()) {
            let outputs = input.depends.iter().map(|&output| self.outputs[output].name.as_str());
            forms.push(list(["depends", &input.name].into_iter().chain(outputs)));
        }
        forms
    }

    /// With a value's index appended, its name in printed programs and assembly.
    pub(crate) fn value_prefix(&self) -> String {
        self.unused_prefix("v")
    }

    /// `stem` with enough underscores that no input's name is the result followed by digits.
    pub(crate) fn unused_prefix(&self, stem: &str) -> String {
        let mut prefix = stem.to_owned();
        let is_number = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit());
        let names = || self.inputs.iter().map(|input| &input.name);
        while names().any(|name| name.strip_prefix(&prefix).is_some_and(is_number)) {
            prefix.push('_');
        }
        prefix
    }
}

/// Facts as an input would declare them, such as `f32 finite`. Empty if there are none.
pub(crate) fn stated_facts(facts: &Facts, kind: Kind) -> String {
    let input =
        Input { facts: facts.declarable(kind), ..Input::new("", Type::new(kind, facts.size)) };
    match print_input(&input) {
        Sexp::List(words) if words.len() > 3 => {
            words[2..].iter().map(Sexp::to_string).collect::<Vec<_>>().join(" ")
        }
        _ => String::new(),
    }
}

struct Printer<'a> {
    program: &'a Program,
    prefix: String,
    /// The values that get a `let`.
    named: Vec<bool>,
    /// How each value is read, which tells how to spell the constants that it copies.
    kinds: Vec<Kind>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program) -> Printer<'a> {
        let mut named: Vec<bool> = program.use_counts().iter().map(|&uses| uses > 1).collect();
        let mut weights = vec![0; program.len()];
        for (value, operation) in program.operations() {
            let mut weight = 1;
            for arg in operation.args().iter().map(|arg| arg.index()) {
                named[arg] |= weight + weights[arg] > OPERATIONS_PER_LINE;
                weight += if named[arg] { 0 } else { weights[arg] };
            }
            weights[value.index()] = weight;
        }

        let mut kinds = vec![Kind::Bool; program.len()];
        for output in &program.outputs {
            kinds[output.value.index()] = kinds[output.value.index()].max(output.kind);
        }
        for (value, operation) in program.operations().rev() {
            for (index, arg) in operation.args().iter().enumerate() {
                kinds[arg.index()] =
                    kinds[arg.index()].max(operand_kind(operation, index, kinds[value.index()]));
            }
        }
        Printer { program, prefix: program.value_prefix(), named, kinds }
    }

    fn name(&self, value: Value) -> String {
        format!("{}{}", self.prefix, value.index())
    }

    fn operand(&self, (value, kind, size_is_clear): Operand) -> Sexp {
        if let Some(constant) = self.program.constant(value) {
            return word(literal(constant, kind, size_is_clear));
        }
        match self.program.node(value) {
            Node::Input(index) => word(&self.program.inputs[*index].name),
            Node::Op(operation) if !self.named[value.index()] => self.operation(value, operation),
            _ => word(self.name(value)),
        }
    }

    fn operation(&self, value: Value, operation: &Operation) -> Sexp {
        let head = word(format!("{}{}", operation.op, if operation.exact { "!" } else { "" }));
        let operands = operands(self.program, operation, self.kinds[value.index()])
            .map(|operand| self.operand(operand));
        Sexp::List(std::iter::once(head).chain(operands).collect())
    }
}

/// The expression of `value`, read as `kind`, on one line and without exact marks. It stops at the
/// values for which `name` gives a name. It is recursive, so those must keep the tree shallow.
pub(crate) fn spell(
    program: &Program,
    value: Value,
    kind: Kind,
    name: &mut dyn FnMut(Value) -> Option<String>,
) -> String {
    spell_operand(program, (value, kind, false), name)
}

fn spell_operand(
    program: &Program,
    (value, kind, size_is_clear): Operand,
    name: &mut dyn FnMut(Value) -> Option<String>,
) -> String {
    name(value).unwrap_or_else(|| match program.node(value) {
        Node::Input(index) => program.inputs[*index].name.clone(),
        Node::Const(bits) => literal(Scalar::new(program.size(value), *bits), kind, size_is_clear),
        Node::Op(operation) => {
            let words: Vec<String> = operands(program, operation, kind)
                .map(|operand| spell_operand(program, operand, name))
                .collect();
            format!("({} {})", operation.op, words.join(" "))
        }
    })
}

/// A value, how it is read, and whether a reader can infer its size.
type Operand = (Value, Kind, bool);

/// The operands of an operation whose result is read as `result`.
fn operands(
    program: &Program,
    operation: &Operation,
    result: Kind,
) -> impl Iterator<Item = Operand> {
    let slots = operation.op.operands().iter().zip(operation.args());
    let has_sized_operand =
        slots.clone().any(|(slot, &arg)| slot.size.is_none() && program.constant(arg).is_none());
    slots.enumerate().map(move |(index, (slot, &arg))| {
        (arg, operand_kind(operation, index, result), slot.size.is_some() || has_sized_operand)
    })
}

fn literal(constant: Scalar, kind: Kind, size_is_clear: bool) -> String {
    match constant.size() {
        size if size_is_clear || matches!(size, Size::B1 | Size::B32) => constant.to_literal(kind),
        size => format!("{}@{size}", constant.to_literal(kind)),
    }
}

/// How an operation whose result is read as `result` reads operand number `index`.
pub(crate) fn operand_kind(operation: &Operation, index: usize, result: Kind) -> Kind {
    let kind = operation.op.operands()[index].kind;
    if operation.op.copies(index) && kind == Kind::Uint { result } else { kind }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&sexp::write(&self.to_sexps()))
    }
}
