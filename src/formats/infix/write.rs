//! From a [`Program`] to statements of GLSL.

use super::spellings::{BIT_CASTS, LEVELS, SPELLINGS, column, type_name};
use crate::hash::Set;
use crate::ir::{Kind, Node, Op, Operation, Program, Scalar, Size, Type, Value};

/// A value whose expression is longer than this gets a name.
const LONGEST: usize = 60;
/// Precedences beside those of the binary operators, which are their places in `LEVELS` plus 1.
const SELECT: usize = 0;
const UNARY: usize = LEVELS.len() + 1;
const ATOM: usize = UNARY + 1;
const RESERVED: [&str; 12] = [
    "in", "inout", "if", "else", "for", "float", "int", "uint", "bool", "uniform", "const",
    "precise",
];

#[derive(Clone)]
struct Code {
    text: String,
    precedence: usize,
    kind: Kind,
}

impl Code {
    fn atom(text: String, kind: Kind) -> Code {
        Code { text, precedence: ATOM, kind }
    }

    fn call(function: &str, operands: &[Code], kind: Kind) -> Code {
        let texts: Vec<&str> = operands.iter().map(|operand| operand.text.as_str()).collect();
        Code::atom(format!("{function}({})", texts.join(", ")), kind)
    }

    /// The text, in parentheses unless it binds at least so tightly.
    fn within(&self, precedence: usize) -> String {
        if self.precedence < precedence { format!("({})", self.text) } else { self.text.clone() }
    }
}

struct Writer<'p> {
    program: &'p Program,
    /// For each input and operation so far.
    codes: Vec<Option<Code>>,
    names: Set<String>,
}

impl Program {
    /// Statements of GLSL that declare the inputs and compute the outputs. An opcode that GLSL
    /// lacks is a call by its own name, and facts about inputs are left out.
    ///
    /// ```
    /// let program: eggshade::Program = "(fmul a (fadd b c))".parse()?;
    /// assert_eq!(program.to_glsl(), "float a, b, c;\nfloat result = a * (b + c);\n");
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn to_glsl(&self) -> String {
        let mut writer =
            Writer { program: self, codes: vec![None; self.len()], names: Set::default() };
        let inputs: Vec<(String, Type)> =
            self.inputs().map(|(name, ty)| (writer.identifier(name), ty)).collect();
        let outputs: Vec<String> =
            self.outputs().map(|(name, _)| writer.identifier(name)).collect();
        let mut text = String::new();
        for alike in inputs.chunk_by(|a, b| a.1 == b.1) {
            let names: Vec<&str> = alike.iter().map(|(name, _)| name.as_str()).collect();
            text += &format!("{} {};\n", glsl_type(alike[0].1), names.join(", "));
        }
        let uses = self.use_counts();
        for (value, node) in self.nodes() {
            writer.codes[value.index()] = match node {
                Node::Const(_) => None,
                Node::Input(index) => {
                    Some(Code::atom(inputs[*index].0.clone(), inputs[*index].1.kind))
                }
                Node::Op(operation) => {
                    let code = writer.operation(operation, value);
                    Some(
                        if uses[value.index()] > 1 || operation.exact || code.text.len() > LONGEST {
                            let name = writer.identifier(&format!("v{}", value.index()));
                            text += &definition(
                                operation.exact,
                                Type::new(code.kind, self.size(value)),
                                &name,
                                &code,
                            );
                            Code::atom(name, code.kind)
                        } else {
                            code
                        },
                    )
                }
            };
        }
        for (output, name) in self.outputs.iter().zip(outputs) {
            let ty = Type::new(output.kind, self.size(output.value));
            text += &definition(output.precise, ty, &name, &writer.read(output.value, ty.kind));
        }
        text
    }
}

fn definition(precise: bool, ty: Type, name: &str, code: &Code) -> String {
    format!("{}{} {name} = {};\n", if precise { "precise " } else { "" }, glsl_type(ty), code.text)
}

fn glsl_type(ty: Type) -> String {
    match ty.size {
        Size::B1 | Size::B32 => type_name(ty.kind).to_owned(),
        size => format!("{}{size}_t", type_name(ty.kind)),
    }
}

fn literal(constant: Scalar, kind: Kind) -> Code {
    let (size, text) = (constant.size(), constant.to_literal(kind));
    let code = match kind {
        Kind::Float if !constant.float().is_finite() => {
            let bits = Scalar::from_float(Size::B32, constant.float());
            Code::call("uintBitsToFloat", &[literal(bits, Kind::Uint)], kind)
        }
        Kind::Uint => Code::atom(text + if size == Size::B64 { "ul" } else { "u" }, kind),
        _ => {
            let suffix = match kind {
                _ if size != Size::B64 => "",
                Kind::Float => "lf",
                _ => "l",
            };
            Code {
                precedence: if text.starts_with('-') { UNARY } else { ATOM },
                text: text + suffix,
                kind,
            }
        }
    };
    if matches!(size, Size::B8 | Size::B16) {
        Code::call(&glsl_type(Type::new(kind, size)), &[code], kind)
    } else {
        code
    }
}

impl Writer<'_> {
    /// A name that GLSL allows and that nothing else has.
    fn identifier(&mut self, name: &str) -> String {
        let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut plain = match plain.as_str() {
            "out" => "result".to_owned(),
            word if RESERVED.contains(&word) || !word.starts_with(char::is_alphabetic) => {
                format!("x{word}")
            }
            _ => plain,
        };
        while !self.names.insert(plain.clone()) {
            plain += "x";
        }
        plain
    }

    /// The bits of a value, as this kind.
    fn read(&self, value: Value, kind: Kind) -> Code {
        let ty = Type::new(kind, self.program.size(value));
        let Some(code) = self.codes[value.index()].clone() else {
            return literal(self.program.constant(value).expect("it has no code"), ty.kind);
        };
        match BIT_CASTS.iter().find(|&&(_, from, to)| (from, to) == (code.kind, ty.kind)) {
            _ if code.kind == ty.kind => code,
            Some((cast, ..)) if ty.size == Size::B32 => Code::call(cast, &[code], ty.kind),
            Some((cast, ..)) => Code::call(
                &format!("{}{}", cast.replace("Bits", &format!("{}Bits", ty.size)), ty.size),
                &[code],
                ty.kind,
            ),
            None => Code::call(&glsl_type(ty), &[code], ty.kind),
        }
    }

    fn operation(&self, operation: &Operation, value: Value) -> Code {
        let (op, args, size) = (operation.op, operation.args(), self.program.size(value));
        let own_kind = |args: &[Value]| {
            args.iter().find_map(|arg| Some(self.codes[arg.index()].as_ref()?.kind))
        };
        let as_slots = || -> Vec<Code> {
            args.iter().zip(op.operands()).map(|(&arg, slot)| self.read(arg, slot.kind)).collect()
        };
        let float = |x: f64| literal(Scalar::from_float(size, x), Kind::Float);
        // Where the sign makes no difference, the operands keep the kind that they have.
        let kinds =
            own_kind(args).into_iter().chain([op.operands()[0].kind, Kind::Int, Kind::Uint]);
        let kinds = kinds.map(|kind| Type::new(kind, self.program.size(args[0])).kind);
        let spelling = kinds.into_iter().find_map(|kind| {
            Some((SPELLINGS.iter().find(|(_, ops)| ops[column(kind)] == Some(op))?.0, kind))
        });
        match (op, spelling) {
            (Op::Mov, _) => self.read(args[0], own_kind(args).unwrap_or(Kind::Uint)),
            (Op::Bcsel, _) => {
                let kind =
                    Type::new(own_kind(&args[1..]).unwrap_or(self.kind_of_constants(value)), size)
                        .kind;
                select(
                    &self.read(args[0], Kind::Bool),
                    &self.read(args[1], kind),
                    &self.read(args[2], kind),
                )
            }
            (Op::Fcsel | Op::FcselGt | Op::FcselGe, _) => {
                let (operands, test) = (
                    as_slots(),
                    [(Op::Fcsel, "!="), (Op::FcselGt, ">")].into_iter().find(|own| own.0 == op),
                );
                let test = spelt(
                    test.map_or(">=", |own| own.1),
                    &[operands[0].clone(), float(0.0)],
                    Kind::Bool,
                );
                select(&test, &operands[1], &operands[2])
            }
            (Op::Frcp, _) => {
                spelt("/", &[float(1.0), self.read(args[0], Kind::Float)], Kind::Float)
            }
            (Op::Fsat, _) => Code::call(
                "clamp",
                &[self.read(args[0], Kind::Float), float(0.0), float(1.0)],
                Kind::Float,
            ),
            (_, Some((word, kind))) => {
                let operands: Vec<Code> = args.iter().map(|&arg| self.read(arg, kind)).collect();
                spelt(word, &operands, if op.is_comparison() { Kind::Bool } else { kind })
            }
            _ => {
                let ty = Type::new(op.result().kind, size);
                let is_conversion = op.name().get(1..2) == Some("2") && !op.name().contains('_');
                Code::call(
                    &if is_conversion { glsl_type(ty) } else { op.name().to_owned() },
                    &as_slots(),
                    ty.kind,
                )
            }
        }
    }

    /// How to write a select between constants. Small integers are denormals or NaNs as floats.
    fn kind_of_constants(&self, select: Value) -> Kind {
        let arms = self.program.node(select).args()[1..]
            .iter()
            .filter_map(|&arm| self.program.constant(arm));
        let is_float =
            |arm: Scalar| arm.size().holds_floats() && !arm.is_denormal() && !arm.float().is_nan();
        if arms.into_iter().all(is_float) { Kind::Float } else { Kind::Int }
    }
}

fn select(test: &Code, then: &Code, otherwise: &Code) -> Code {
    let text =
        format!("{} ? {} : {}", test.within(SELECT + 1), then.within(SELECT + 1), otherwise.text);
    Code { text, precedence: SELECT, kind: then.kind }
}

/// An operator or a function on its operands.
fn spelt(word: &str, operands: &[Code], kind: Kind) -> Code {
    match (operands, LEVELS.iter().position(|level| level.contains(&word))) {
        _ if word.starts_with(char::is_alphabetic) => Code::call(word, operands, kind),
        ([left, right], Some(level)) => {
            let text = format!("{} {word} {}", left.within(level + 1), right.within(level + 2));
            Code { text, precedence: level + 1, kind }
        }
        _ => Code { text: format!("{word}{}", operands[0].within(ATOM)), precedence: UNARY, kind },
    }
}
