//! From one win, with its own constants, to the most general rewrite that samples bear out.

use super::cuts::{is_literal, with_kinds};
use super::rewrite::{PREDICATES, Predicate, Rewrite, Role, Sizes, saves_an_instruction};
use crate::hash::{Map, Set};
use crate::ir::{Builder, Kind, Node, Op, Output, Program, Scalar, Type, Value};
use crate::machine::Machine;
use crate::rules::{Checker, Doubt, Liberties, Verdict};

/// What Mesa's marks claim, strictest first: no mark, `(nsz)`, and `~`.
const MARKS: [Liberties; 3] = [
    Liberties { rounding: false, signed_zero: false, denormals: true },
    Liberties { rounding: false, signed_zero: true, denormals: true },
    Liberties { rounding: true, signed_zero: true, denormals: false },
];
/// The most operations in the formula of a constant.
const LONGEST_FORMULA: usize = 3;

/// A small program, and a cheaper one that the optimizer made of it.
pub(super) struct Win {
    pub left: Program,
    pub right: Program,
    pub cycles: u64,
}

impl Win {
    /// `None` if even the win as it is does not survive sampling.
    pub fn generalize(&self, machine: &Machine) -> Option<Rewrite> {
        let is_exact = self.left.operations().any(|(_, operation)| operation.exact);
        let marks = if is_exact { &MARKS[..1] } else { &MARKS[..] };
        let constants = self.constants();
        // What each constant has become, if it is no longer a literal.
        let mut roles: Vec<Option<Role>> = vec![None; constants.len()];
        let mut best = self.rewrite(&constants, &roles, marks[marks.len() - 1]);
        if !survives_sampling(&best) {
            best.sizes = Sizes::All;
        }
        for (index, &(constant, kind)) in constants.iter().enumerate() {
            let apt = |test: &&Predicate| {
                test.of_floats == (kind == Kind::Float) && (test.holds)(constant)
            };
            let tests = [None].into_iter().chain(PREDICATES.iter().filter(apt).map(Some));
            // An identity of zero or one holds for no other constant, unless it holds for any value.
            let tests = tests.filter(|_| !is_literal(constant, kind));
            let choices = [Role::Any].into_iter().chain(tests.map(|t| Role::Constant(constant, t)));
            for role in choices.map(Some).chain([None]) {
                roles[index] = role;
                let freer = self.rewrite(&constants, &roles, best.liberties);
                let freer = Rewrite { sizes: best.sizes, ..freer };
                if role.is_some()
                    && saves_an_instruction(freer.example().each_ref(), machine)
                    && survives_sampling(&freer)
                {
                    best = freer;
                    break;
                }
            }
        }
        let marked = marks.iter().map(|&liberties| Rewrite { liberties, ..best.clone() });
        marked.into_iter().find(survives_sampling)
    }

    /// The constants of the left side that might be any, and how each is read.
    fn constants(&self) -> Vec<(Scalar, Kind)> {
        let mut constants: Vec<(Scalar, Kind)> = Vec::new();
        for (_, operation) in self.left.operations() {
            for (index, (slot, &arg)) in
                operation.op.operands().iter().zip(operation.args()).enumerate()
            {
                let Some(constant) = self.left.constant(arg) else { continue };
                let is_float = slot.kind == Kind::Float
                    || (operation.op.copies(index)
                        && self.left.inputs.iter().any(|i| i.ty.kind == Kind::Float));
                let kind = if is_float && constant.size().holds_floats() {
                    Kind::Float
                } else {
                    Kind::Uint
                };
                let is_fixed = operation.op.extracted_size().is_some();
                if !is_fixed && !constants.iter().any(|&(known, _)| known == constant) {
                    constants.push((constant, kind));
                }
            }
        }
        constants
    }

    /// The rewrite in which the constants that have roles are variables.
    fn rewrite(
        &self,
        constants: &[(Scalar, Kind)],
        roles: &[Option<Role>],
        liberties: Liberties,
    ) -> Rewrite {
        let mut builder = Builder::like(&self.left);
        let mut all_roles = vec![Role::Any; self.left.inputs.len()];
        let mut seeds = Vec::new();
        for (&(constant, kind), &role) in constants.iter().zip(roles) {
            all_roles.extend(role);
            let term = match role {
                Some(_) => {
                    builder.input(format!("k{}", seeds.len()), Type::new(kind, constant.size()))
                }
                None => builder.constant(constant),
            };
            seeds.push(Formula { term, value: constant, kind, is_variable: role.is_some() });
        }
        let mut formulas = Formulas::new(seeds);
        for (name, side) in [("left", &self.left), ("right", &self.right)] {
            let mut terms: Map<Value, Value> = Map::default();
            for (value, node) in side.nodes() {
                let term = match (*node, side.constant(value)) {
                    (Node::Input(index), _) => Value::new(index),
                    (Node::Op(operation), _) => builder.push(operation.map_args(|arg| terms[&arg])),
                    (_, constant) => formulas.term(constant.expect("it is one"), &mut builder),
                };
                terms.insert(value, term);
            }
            let output = &side.outputs[0];
            builder.export(Output {
                name: name.to_owned(),
                value: terms[&output.value],
                ..output.clone()
            });
        }
        Rewrite { sides: with_kinds(builder), roles: all_roles, liberties, sizes: Sizes::First }
    }
}

fn survives_sampling(rewrite: &Rewrite) -> bool {
    let verdict = rewrite.for_mesa().map(|(_, rule)| Checker::sampling().verdict(&rule));
    verdict == Some(Verdict::Tested(Doubt::NoSolver))
}

/// A term over the constants of a left side, and its value for the example.
#[derive(Clone, Copy)]
struct Formula {
    term: Value,
    value: Scalar,
    kind: Kind,
    /// Whether it mentions a constant that has become a variable.
    is_variable: bool,
}

/// Guesses how the optimizer came by a constant: by the shortest formula that has its value.
struct Formulas {
    /// By their number of operations, as far as they have been needed.
    levels: Vec<Vec<Formula>>,
    values: Set<Scalar>,
}

impl Formulas {
    fn new(seeds: Vec<Formula>) -> Formulas {
        Formulas { values: seeds.iter().map(|seed| seed.value).collect(), levels: vec![seeds] }
    }

    fn term(&mut self, constant: Scalar, builder: &mut Builder) -> Value {
        let is_near = |formula: &&Formula| {
            let (size, x) = (constant.size(), constant.float());
            let is_float = formula.kind == Kind::Float && formula.value.size() == size;
            formula.value == constant
                || (is_float && (formula.value.float() - x).abs() < 4.0 * size.epsilon() * x.abs())
        };
        let own = self.levels[0].iter().find(|seed| seed.value == constant);
        if let Some(seed) = own {
            return seed.term;
        }
        let is_guessed =
            self.levels[0].iter().any(|seed| seed.is_variable) && !is_literal(constant, Kind::Uint);
        for length in (0..=LONGEST_FORMULA).filter(|_| is_guessed) {
            if length == self.levels.len() {
                self.grow(builder);
            }
            let level = &self.levels[length];
            let same = level.iter().find(|formula| formula.value == constant);
            match same.or_else(|| level.iter().find(is_near)) {
                Some(formula) if formula.is_variable => return formula.term,
                Some(_) => break,
                None => {}
            }
        }
        builder.constant(constant)
    }

    /// Adds the formulas that are one operation longer, unless a shorter one has their value.
    fn grow(&mut self, builder: &mut Builder) {
        let mut level = Vec::new();
        let below = self.levels.len() - 1;
        for (length, &a) in (0..=below).flat_map(|n| self.levels[n].iter().map(move |a| (n, a))) {
            let size = a.value.size();
            let (unary, binary, one): (_, &[Op], _) = match a.kind {
                Kind::Float => {
                    ([Op::Fneg, Op::Frcp], &[Op::Fmul, Op::Fadd], Scalar::from_float(size, 1.0))
                }
                _ => (
                    [Op::Ineg, Op::Inot],
                    &[Op::Iadd, Op::Imul, Op::Ishl, Op::Ushr, Op::Iand, Op::Ior, Op::Ixor],
                    Scalar::new(size, 1),
                ),
            };
            let one = Formula { term: builder.constant(one), value: one, is_variable: false, ..a };
            let mut tries: Vec<(Op, Vec<Formula>)> = Vec::new();
            if length == below {
                tries.extend(unary.map(|op| (op, vec![a])));
                tries
                    .extend(binary.iter().flat_map(|&op| [(op, vec![a, one]), (op, vec![one, a])]));
            }
            for &b in self.levels[below - length].iter().filter(|b| b.kind == a.kind) {
                tries.extend(binary.iter().map(|&op| (op, vec![a, b])));
            }
            for (op, operands) in tries {
                let (terms, bits): (Vec<_>, Vec<_>) =
                    operands.iter().map(|f| (f.term, f.value.bits())).unzip();
                let value = Scalar::new(size, op.eval(size, &bits));
                if !self.values.contains(&value)
                    && let Ok(term) = builder.op(op, &terms)
                {
                    self.values.insert(value);
                    let is_variable = operands.iter().any(|operand| operand.is_variable);
                    level.push(Formula { term, value, kind: a.kind, is_variable });
                }
            }
        }
        self.levels.push(level);
    }
}
