//! A candidate for a rule, and its spelling in the rule language and in Mesa's notation.

use super::cuts::with_kinds;
use crate::formats::text::spell;
use crate::ir::{Builder, Input, Node, Op, Output, Program, Scalar, Size, Value};
use crate::machine::Machine;
use crate::rules::{Liberties, Rule};

/// Something that Mesa can ask of a constant.
pub(super) struct Predicate {
    /// Of floats, or else of integers.
    pub of_floats: bool,
    /// In the rule language, about `$`.
    conditions: &'static str,
    pub holds: fn(Scalar) -> bool,
}

/// The weakest first.
pub(super) const PREDICATES: [Predicate; 5] = [
    Predicate {
        of_floats: true,
        conditions: "(finite $) (nonzero $)",
        holds: |k| k.float().is_finite() && k.float() != 0.0,
    },
    Predicate { of_floats: true, conditions: "(flt 0.0 $)", holds: |k| k.float() > 0.0 },
    Predicate { of_floats: true, conditions: "(flt $ 0.0)", holds: |k| k.float() < 0.0 },
    Predicate {
        of_floats: true,
        conditions: "(fge $ 0.0) (fge 1.0 $)",
        holds: |k| (0.0..=1.0).contains(&k.float()),
    },
    Predicate {
        of_floats: false,
        conditions: "(ieq (bit_count $) 1)",
        holds: |k| k.int() > 0 && k.bits().is_power_of_two(),
    },
];

/// What a variable of a rewrite matches.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Any,
    /// Any constant of which the predicate holds, such as this one.
    Constant(Scalar, Option<&'static Predicate>),
}

#[derive(Clone)]
pub(super) struct Rewrite {
    /// Its inputs are the variables, and its two outputs the sides.
    pub sides: Program,
    /// By input.
    pub roles: Vec<Role>,
    pub liberties: Liberties,
    pub sizes: Sizes,
}

/// Which variables have their sizes written out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sizes {
    None,
    First,
    All,
}

/// Whether the second program has fewer instructions, and fewer operations that are not free.
/// Without the latter, the gain lies in how constants and flags are loaded, which varies from site
/// to site and from one back end to another.
pub(super) fn saves_an_instruction(sides: [&Program; 2], machine: &Machine) -> bool {
    let instructions =
        sides.map(|side| machine.compile(side).ok().map(|code| code.cost().instructions));
    let paid = sides.map(|side| side.opcodes().filter(|&op| !is_free(op)).count());
    matches!(instructions, [Some(left), Some(right)] if right < left) && paid[1] < paid[0]
}

fn is_free(op: Op) -> bool {
    op.is_sign_modifier() || matches!(op, Op::Ineg | Op::Inot | Op::Fsat)
}

impl Rewrite {
    fn side(&self, index: usize) -> &Output {
        &self.sides.outputs[index]
    }

    /// The operations of both sides, those on constants included.
    pub fn length(&self) -> usize {
        self.sides.opcodes().filter(|&op| !is_free(op)).count().max(1)
    }

    /// In the rule language.
    pub fn text(&self) -> String {
        let mut order: Vec<usize> = Vec::new();
        let mut is_sized = false;
        let letter = |number: usize| char::from(b'a' + number as u8);
        let mut name = |value: Value| {
            let &Node::Input(index) = self.sides.node(value) else { return None };
            let number = order.iter().take_while(|&&known| known != index).count();
            let size = self.sides.size(value);
            let is_wanted = self.sizes == Sizes::All || self.sizes == Sizes::First && !is_sized;
            let needs_size = number == order.len() && size != Size::B1 && is_wanted;
            order.extend((number == order.len()).then_some(index));
            is_sized |= needs_size;
            Some(if needs_size {
                format!("{}@{size}", letter(number))
            } else {
                letter(number).into()
            })
        };
        let kind = self.side(0).kind.max(self.side(1).kind);
        let [left, right] = [0, 1].map(|i| spell(&self.sides, self.side(i).value, kind, &mut name));
        let condition = |(number, &index): (usize, &usize)| {
            let Role::Constant(_, predicate) = self.roles[index] else { return None };
            let all = format!("(const $) {}", predicate.map_or("", |p| p.conditions));
            Some(all.trim_end().replace('$', &letter(number).to_string()))
        };
        let conditions: Vec<String> = order.iter().enumerate().filter_map(condition).collect();
        let clause = |word: &str, items: String| match items.as_str() {
            "" => items,
            _ => format!(" ({word} {items})"),
        };
        let takes = clause("takes", self.liberties.names().join(" "));
        format!("(rule suggested {left} => {right}{}{takes})", clause("if", conditions.join(" ")))
    }

    /// As a rule that applies only where it frees the inner operations of its left side.
    pub fn rule(&self) -> Option<Rule> {
        Some(Rule::read("suggested", &self.text()).ok()?.pop()?.used_once())
    }

    /// Its line in Mesa's notation, and that line as `rules check` reads it.
    pub fn for_mesa(&self) -> Option<(String, Rule)> {
        let line = self.rule()?.to_mesa()?;
        let rule = Rule::read("suggested", &line).ok()?.pop()?;
        Some((line, rule))
    }

    /// Both sides as programs, with the example of each constant, and with constants folded.
    pub fn example(&self) -> [Program; 2] {
        [0, 1].map(|side| {
            let mut builder = Builder::for_shader(self.sides.stage, self.sides.denormals);
            let variable = |(input, role): (&Input, &Role)| match role {
                Role::Any => builder.input(format!("x{}", builder.draft.inputs.len()), input.ty),
                Role::Constant(example, _) => builder.constant(*example),
            };
            let variables: Vec<Value> =
                self.sides.inputs.iter().zip(&self.roles).map(variable).collect();
            let value = self.build(self.side(side).value, &variables, &mut builder);
            builder.export(Output { name: "out".to_owned(), value, ..self.side(side).clone() });
            with_kinds(builder)
        })
    }

    fn build(&self, part: Value, variables: &[Value], builder: &mut Builder) -> Value {
        match *self.sides.node(part) {
            Node::Input(index) => variables[index],
            Node::Const(bits) => builder.constant(Scalar::new(self.sides.size(part), bits)),
            Node::Op(operation) => {
                let operation = operation.map_args(|arg| self.build(arg, variables, builder));
                builder.push_folded(operation)
            }
        }
    }
}
