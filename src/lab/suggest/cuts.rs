//! The small trees of operations that a corpus is made of, grouped by shape.
//!
//! Only a tree's root may have other users, so rewriting it frees all the rest.

use crate::hash::Map;
use crate::ir::{
    Builder, Input, Kind, Node, Op, Operation, Output, Program, Scalar, Size, Type, Value,
};

/// The most operations in a cut, not counting `fneg` and `fabs`, and the most with them.
const MOST_WORK: usize = 4;
pub(super) const MOST_OPERATIONS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Token {
    Operation {
        op: Op,
        exact: bool,
    },
    Variable(Size),
    Constant(Size),
    /// One of the constants that identities are about: zero, one or minus one.
    Literal(Size, u64),
}

/// A tree in prefix order, with the value of the region that each token stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cut(Vec<(Token, Value)>);

/// A cut, with its variables and constants numbered by their first appearance instead.
pub(super) type Shape = Vec<(Token, u8)>;

/// Whether a constant of this kind is part of a shape, rather than an example of any constant.
pub(super) fn is_literal(constant: Scalar, kind: Kind) -> bool {
    let is_float = constant.size().holds_floats() && [0.0, 1.0].contains(&constant.float().abs());
    is_float || (kind != Kind::Float && constant.int().unsigned_abs() <= 1)
}

impl Cut {
    fn leaf(region: &Program, value: Value, kind: Kind) -> Cut {
        let token = match region.constant(value) {
            Some(k) if is_literal(k, kind) => Token::Literal(k.size(), k.bits()),
            Some(k) => Token::Constant(k.size()),
            None => Token::Variable(region.size(value)),
        };
        Cut(vec![(token, value)])
    }

    fn tokens(&self) -> impl Iterator<Item = Token> + Clone {
        self.0.iter().map(|&(token, _)| token)
    }

    pub fn operations(&self) -> usize {
        opcodes(self.tokens()).count()
    }

    pub fn shape(&self) -> Shape {
        let mut leaves: Vec<Value> = Vec::new();
        let number = |&(token, value): &(Token, Value)| {
            if !matches!(token, Token::Variable(_) | Token::Constant(_)) {
                return (token, 0);
            }
            let number = leaves.iter().take_while(|&&leaf| leaf != value).count();
            leaves.extend((number == leaves.len()).then_some(value));
            (token, number as u8)
        };
        self.0.iter().map(number).collect()
    }

    /// The cut as a program of its own, about whose inputs nothing is known. Mesa keeps its `~`
    /// rules off a tree with one exact operation, so then all are exact.
    pub fn program(&self, region: &Program) -> Program {
        let exact = self.tokens().any(|t| matches!(t, Token::Operation { exact: true, .. }));
        let mut builder = Builder::for_shader(Default::default(), region.denormals);
        let mut inputs: Map<Value, Value> = Map::default();
        for &(token, value) in &self.0 {
            if let Token::Variable(size) = token {
                let input = Input::new(format!("x{}", inputs.len()), Type::new(Kind::Uint, size));
                inputs.entry(value).or_insert_with(|| builder.declare(input));
            }
        }
        let mut stack: Vec<Value> = Vec::new();
        for &(token, value) in self.0.iter().rev() {
            let built = match (token, region.constant(value)) {
                (Token::Operation { op, .. }, _) => {
                    let args: Vec<Value> = stack.drain(stack.len() - op.arity()..).rev().collect();
                    builder.push(Operation::new(op, &args).marked(exact, false))
                }
                (_, Some(constant)) => builder.constant(constant),
                (_, None) => inputs[&value],
            };
            stack.push(built);
        }
        builder.export(Output::new("out", stack[0]));
        with_kinds(builder)
    }
}

/// The program, with each input of the kind that its users read, so that it is sampled as such.
pub(super) fn with_kinds(mut builder: Builder) -> Program {
    let draft = &builder.draft;
    let mut is_float = vec![false; draft.len()];
    for (value, operation) in draft.operations().rev() {
        for (index, (slot, arg)) in operation.op.operands().iter().zip(operation.args()).enumerate()
        {
            let is_copied = operation.op.copies(index) && is_float[value.index()];
            is_float[arg.index()] |= slot.kind == Kind::Float || is_copied;
        }
    }
    let inputs = draft.nodes().filter(|(_, node)| matches!(node, Node::Input(_)));
    let floats: Vec<bool> = inputs.map(|(value, _)| is_float[value.index()]).collect();
    for (input, _) in builder.draft.inputs.iter_mut().zip(floats).filter(|&(_, float)| float) {
        input.ty.kind = Kind::Float;
    }
    builder.finish().expect("its names are plain, and it has no cycle")
}

fn opcodes(tokens: impl Iterator<Item = Token>) -> impl Iterator<Item = Op> {
    tokens.filter_map(|token| if let Token::Operation { op, .. } = token { Some(op) } else { None })
}

fn fits(root: Token, operands: &[Cut]) -> bool {
    let all = || opcodes(operands.iter().flat_map(Cut::tokens).chain([root]));
    all().count() <= MOST_OPERATIONS
        && all().filter(|op| !op.is_sign_modifier()).count() <= MOST_WORK
}

/// Hands each cut of a region to `visit`.
pub(super) fn each_cut(region: &Program, mut visit: impl FnMut(&Cut)) {
    let uses = region.use_counts();
    let mut rooted: Vec<Vec<Cut>> = vec![Vec::new(); region.len()];
    for (value, operation) in region.operations() {
        let root = Token::Operation { op: operation.op, exact: operation.exact };
        let mut choices: Vec<Vec<Cut>> = vec![Vec::new()];
        for (slot, &arg) in operation.op.operands().iter().zip(operation.args()) {
            let mut operands = std::mem::take(&mut rooted[arg.index()]);
            operands.push(Cut::leaf(region, arg, slot.kind));
            let extend = |earlier: &Vec<Cut>| {
                let longer =
                    operands.iter().map(|cut| [earlier, std::slice::from_ref(cut)].concat());
                longer.filter(|operands| fits(root, operands)).collect::<Vec<_>>()
            };
            choices = choices.iter().flat_map(extend).collect();
        }
        for mut operands in choices {
            if operation.op.commutes() && operands[0].tokens().gt(operands[1].tokens()) {
                operands.swap(0, 1);
            }
            let below = operands.into_iter().flat_map(|operand| operand.0);
            let cut = Cut([(root, value)].into_iter().chain(below).collect());
            visit(&cut);
            rooted[value.index()].extend((uses[value.index()] == 1).then_some(cut));
        }
    }
}

/// The cuts of one shape.
pub(super) struct Family<'r> {
    pub shape: Shape,
    /// The first and the last, each with its region. What holds for one may depend on its constants.
    pub examples: [(&'r Program, Cut); 2],
    /// The shaders that have one.
    pub shaders: usize,
    pub cuts: usize,
    last_shader: usize,
}

/// The families among regions that are given with the number of their shader, most widespread first.
pub(super) fn families<'r>(regions: &[(usize, &'r Program)]) -> Vec<Family<'r>> {
    let mut families: Vec<Family> = Vec::new();
    let mut numbers: Map<Shape, usize> = Map::default();
    for &(shader, region) in regions {
        each_cut(region, |cut| {
            let number = *numbers.entry(cut.shape()).or_insert_with_key(|shape| {
                let (shape, examples) = (shape.clone(), [0, 1].map(|_| (region, cut.clone())));
                families.push(Family { shape, examples, shaders: 1, cuts: 0, last_shader: shader });
                families.len() - 1
            });
            let family = &mut families[number];
            family.shaders += usize::from(family.last_shader != shader);
            (family.cuts, family.last_shader) = (family.cuts + 1, shader);
            family.examples[1] = (region, cut.clone());
        });
    }
    families.sort_by_key(|family| std::cmp::Reverse((family.shaders, family.cuts)));
    families
}
