//! The rewrites that the driver makes whether they pay or not: `cost/driver.sexp`, and its matcher.
//!
//! They serve only to estimate a cost. No program that they make is ever written, so they need not
//! be sound, and some of Mesa's are not.

use crate::formats::sexp::{self, Form};
use crate::hash::Map;
use crate::ir::{Builder, Kind, Node, Op, Operation, Program, Scalar, Size, Type, Value};
use crate::machine::Machine;

const HABITS: &str = include_str!("../../../cost/driver.sexp");
/// Mesa repeats its passes until nothing changes, which takes few of them.
const MAX_PASSES: usize = 8;
/// Variables are the letters from `a` on.
const VARIABLES: usize = 7;

type Bindings = [Option<Value>; VARIABLES];

#[derive(Debug)]
enum Pattern {
    /// `a`; `#a` if it must be a constant, `%a` if it must not.
    Variable(usize, Option<bool>),
    Number(f64),
    Op(Op, Mark, Vec<Pattern>),
}

/// What follows an opcode, after a dot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    None,
    /// It has one user.
    Once,
    /// It may be exact.
    Exact,
    /// Another operation of its kind has the same third operand, and this one of the first two.
    Shares(usize),
}

#[derive(Debug)]
pub(super) struct Habits {
    rules: Map<String, Phase>,
}

/// Patterns and their replacements, by root opcode.
type Phase = Map<Op, Vec<(Pattern, Pattern)>>;

fn pattern(form: &Form) -> Pattern {
    if let Some((head, operands)) = form.call() {
        let (name, mark) = head.split_once('.').unwrap_or((head, ""));
        let mark = match mark {
            "once" => Mark::Once,
            "exact" => Mark::Exact,
            "first" => Mark::Shares(0),
            "second" => Mark::Shares(1),
            _ => Mark::None,
        };
        return Pattern::Op(
            Op::from_name(name).expect("a known opcode"),
            mark,
            operands.iter().map(pattern).collect(),
        );
    }
    match *form.text().as_bytes() {
        [letter @ b'a'..=b'g'] => Pattern::Variable((letter - b'a').into(), None),
        [sigil @ (b'#' | b'%'), letter] => {
            Pattern::Variable((letter - b'a').into(), Some(sigil == b'#'))
        }
        _ => Pattern::Number(form.text().parse().expect("a number")),
    }
}

/// Whether the machine has one instruction for an operation on singles.
fn is_native(machine: &Machine, op: Op) -> bool {
    let mut builder = Builder::new();
    let args: Vec<Value> =
        (0..op.arity()).map(|index| builder.input(format!("x{index}"), Type::F32)).collect();
    let result = builder.push(Operation::new(op, &args));
    builder.output("y", result);
    builder.finish().is_ok_and(|program| {
        machine.compile(&program).is_ok_and(|code| code.cost().instructions == 1)
    })
}

impl Habits {
    pub(super) fn of(machine: &Machine) -> Habits {
        let mut rules: Map<String, Phase> = Map::default();

        for section in sexp::read(HABITS).expect("the driver's habits are well formed") {
            let (phase, mut items) = section.call().expect("a phase and its rewrites");
            if let Some((word @ ("with" | "without"), [op])) = items[0].call() {
                let applies = is_native(machine, Op::from_name(op.text()).expect("a known opcode"))
                    == (word == "with");
                items = if applies { &items[1..] } else { &[] };
            }
            for [left, _, right] in items.as_chunks().0 {
                if let left @ Pattern::Op(op, ..) = pattern(left) {
                    rules
                        .entry(phase.to_owned())
                        .or_default()
                        .entry(op)
                        .or_default()
                        .push((left, pattern(right)));
                }
            }
        }
        Habits { rules }
    }

    /// Applies the rewrites of a phase until none is left to apply.
    pub(super) fn settle(&self, phase: &str, mut program: Program) -> Program {
        let Some(rules) = self.rules.get(phase) else { return program };
        for _ in 0..MAX_PASSES {
            match pass(&program, rules) {
                Some(next) => program = next,
                None => break,
            }
        }
        program
    }
}

/// The program with each operation rewritten once at most; `None` if nothing changes.
fn pass(program: &Program, rules: &Phase) -> Option<Program> {
    let mut sharers = Sharers::default();
    for (_, operation) in program.operations() {
        if let (Op::Flrp, &[a, b, c]) = (operation.op, operation.args()) {
            for (slot, arg) in [(0, a), (1, b)] {
                *sharers.entry((Op::Flrp, slot, arg, c)).or_default() += 1;
            }
        }
    }
    let (old_uses, mut uses, mut changed) = (program.use_counts(), Vec::new(), false);
    let next = program.rebuild(|builder, value, old, copies| {
        let plain = builder.push_folded(old.map_args(|arg| copies[arg.index()]));
        changed |= builder.draft.constant(plain).is_some();
        let mut site = Site { builder, uses: &uses, sharers: &sharers };
        let mut candidates = rules.get(&old.op).into_iter().flatten();
        let copy = candidates
            .find_map(|(left, right)| site.rewrite(&old, plain, left, right))
            .unwrap_or(plain);
        changed |= copy != plain;
        uses.resize(builder.draft.len(), 0);
        uses[copy.index()] += old_uses[value.index()];
        copy
    });
    next.filter(|_| changed)
}

/// How many old operations of three operands have an opcode, a slot's operand and a third operand.
type Sharers = Map<(Op, usize, Value, Value), u32>;

/// What matching and rewriting one operation needs.
struct Site<'s> {
    builder: &'s mut Builder,
    /// The users of each new operation, as far as they are known.
    uses: &'s [u32],
    sharers: &'s Sharers,
}

impl Site<'_> {
    fn rewrite(
        &mut self,
        old: &Operation,
        value: Value,
        left: &Pattern,
        right: &Pattern,
    ) -> Option<Value> {
        if let &Pattern::Op(op, Mark::Shares(slot), _) = left {
            self.sharers
                .get(&(op, slot, old.args()[slot], old.args()[2]))
                .filter(|&&count| count > 1)?;
        }
        let draft = &self.builder.draft;
        let is_single = |value: &Value| matches!(draft.size(*value), Size::B1 | Size::B32);
        if !draft.node(value).args().iter().chain([&value]).all(is_single) {
            return None;
        }
        let slot = Type::new(old.op.result().kind, draft.size(value));
        let bindings = self.matches(&mut vec![(left, value, slot.kind)], [None; VARIABLES])?;
        self.build(right, &bindings, slot)
            .filter(|&result| self.builder.draft.size(result) == slot.size)
    }

    /// Matches all the goals, trying both orders of commuting operands. Leaves the goals as they were.
    fn matches(
        &self,
        goals: &mut Vec<(&Pattern, Value, Kind)>,
        mut bindings: Bindings,
    ) -> Option<Bindings> {
        let Some(goal @ (pattern, value, kind)) = goals.pop() else { return Some(bindings) };
        let (draft, rest) = (&self.builder.draft, goals.len());
        let found = match (pattern, draft.node(value)) {
            (&Pattern::Variable(index, constant), node) => {
                let fits = constant.is_none_or(|wanted| wanted == matches!(node, Node::Const(_)));
                (fits && *bindings[index].get_or_insert(value) == value)
                    .then(|| self.matches(goals, bindings))
                    .flatten()
            }
            (&Pattern::Number(x), &Node::Const(bits)) => {
                let constant = Scalar::new(draft.size(value), bits);
                let is_equal = if kind == Kind::Float {
                    constant.float() == x
                } else {
                    constant.int() as f64 == x
                };
                is_equal.then(|| self.matches(goals, bindings)).flatten()
            }
            (Pattern::Op(op, mark, operands), Node::Op(operation))
                if *op == operation.op
                    && (!operation.exact || *mark == Mark::Exact)
                    && (*mark != Mark::Once
                        || self.uses.get(value.index()).is_none_or(|&uses| uses <= 1)) =>
            {
                (0..=usize::from(op.commutes())).find_map(|swap| {
                    let mut args = operation.args().to_vec();
                    args.swap(0, swap);
                    let kinds = op.operands().iter().enumerate().map(|(index, slot)| {
                        if op.copies(index) { Kind::Float } else { slot.kind }
                    });
                    goals.truncate(rest);
                    goals.extend(
                        operands
                            .iter()
                            .zip(args)
                            .zip(kinds)
                            .map(|((pattern, arg), kind)| (pattern, arg, kind)),
                    );
                    self.matches(goals, bindings)
                })
            }
            _ => None,
        };
        goals.truncate(rest);
        goals.push(goal);
        found
    }

    fn build(&mut self, pattern: &Pattern, bindings: &Bindings, ty: Type) -> Option<Value> {
        match pattern {
            Pattern::Variable(index, _) => bindings[*index],
            &Pattern::Number(x) if ty.kind == Kind::Float => Some(self.builder.constant(x as f32)),
            &Pattern::Number(x) => {
                Some(self.builder.constant(Scalar::new(ty.size, x as i64 as u64)))
            }
            Pattern::Op(op, _, operands) => {
                let n = if op.result().size.is_some() { Size::B32 } else { ty.size };
                let mut args = Vec::new();
                for (index, (operand, slot)) in operands.iter().zip(op.operands()).enumerate() {
                    let kind = if op.copies(index) { Kind::Float } else { slot.kind };
                    args.push(self.build(operand, bindings, Type::new(kind, slot.size_at(n)))?);
                }
                let exact = op.is_float() && op.is_comparison();
                let checked = self.builder.checked(*op, &args, exact).ok()?;
                Some(self.builder.push_folded(*self.builder.draft.node(checked).operation()?))
            }
        }
    }
}
