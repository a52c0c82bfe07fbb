//! The rewrites that Mesa makes before it generates code, as `cost/driver.sexp` lists them.
//!
//! They serve only to estimate a cost. No program that they make is ever written, so they need not
//! be sound, and some of Mesa's are not.

use crate::formats::sexp::{self, Form};
use crate::ir::{Op, Operation, Program, Size, Value};
use crate::machine::{Arg, Machine};
use crate::rules::{Liberties, OrderedRules, Rule};

const FILE: &str = include_str!("../../cost/driver.sexp");

/// The rules of each phase, for one machine.
#[derive(Debug)]
pub(super) struct MesaRewrites {
    main: OrderedRules,
    lower: OrderedRules,
    before_fusion: OrderedRules,
    late: OrderedRules,
}

impl MesaRewrites {
    pub(super) fn new(machine: &Machine) -> MesaRewrites {
        let sections = sexp::read(FILE).expect("the file is well formed");
        let phase = |name: &str| {
            let sections = sections.iter().filter_map(Form::call).filter(|(own, _)| *own == name);
            let forms = sections.flat_map(|(_, items)| rules_for(machine, items));
            let read = |form| Rule::from_form(name, form).expect("the rules are well formed");
            OrderedRules::new(forms.map(read).collect(), may_match)
        };
        let [main, lower, before_fusion, late] =
            ["main", "lower", "before-fusion", "late"].map(phase);
        MesaRewrites { main, lower, before_fusion, late }
    }

    /// The program as it will reach Mesa's code generator.
    pub(super) fn apply(&self, program: Program) -> Program {
        let mut program = self.main.run(program);
        for phase in [&self.lower, &self.before_fusion] {
            if phase.run_in_place(&mut program) {
                program = self.main.run(program);
            }
        }
        self.late.run(fuse(&program))
    }
}

/// The rules of a section, or none if it starts with a `(with OP)`, `(without OP)` or
/// `(platform NAME)` that fails.
fn rules_for<'f>(machine: &Machine, items: &'f [Form<'f>]) -> &'f [Form<'f>] {
    let is_native = |op: &Form| {
        let op = Op::from_name(op.text()).expect("the opcode exists");
        let price = machine.price(op, Size::B32, &[Arg::Divergent; 3][..op.arity()]);
        price.is_some_and(|price| price.instructions == 1)
    };
    let holds = match items[0].call() {
        Some(("with", [op])) => is_native(op),
        Some(("without", [op])) => !is_native(op),
        Some(("platform", [name])) => name.text() == machine.target().platform(),
        _ => return items,
    };
    if holds { &items[1..] } else { &[] }
}

/// The estimate covers booleans and 32-bit arithmetic that is not exact. On a float comparison,
/// `exact` only protects the answer for NaN, so Mesa still simplifies those.
fn may_match(program: &Program, operation: &Operation, _: Liberties) -> bool {
    if operation.op.is_comparison() {
        return !operation.exact || operation.op.is_float();
    }
    !operation.exact && matches!(program.shared_size(operation), Size::B1 | Size::B32)
}

/// The value beneath any `fneg` and `fabs`, and those operations, outermost first.
fn behind_modifiers(program: &Program, mut value: Value) -> (Value, Vec<Op>) {
    let mut modifiers = Vec::new();
    while let Some(operation) = program.node(value).operation().filter(|o| o.op.is_sign_modifier())
    {
        modifiers.push(operation.op);
        value = operation.args()[0];
    }
    (value, modifiers)
}

/// Mesa's fusion of multiply-adds. A product is fused into its users if all of them are sums, unless
/// the product and the sum each have a constant that nothing else uses.
fn fuse(program: &Program) -> Program {
    let uses = program.use_counts();
    let mut only_summed = vec![true; program.len()];
    program.outputs.iter().for_each(|output| only_summed[output.value.index()] = false);
    for (value, operation) in program.operations().rev() {
        let passes = operation.op == Op::Fadd
            || operation.op.is_sign_modifier() && only_summed[value.index()];
        operation.args().iter().for_each(|arg| only_summed[arg.index()] &= passes);
    }
    let has_own_constant = |operation: &Operation| {
        operation
            .args()
            .iter()
            .any(|&arg| program.constant(arg).is_some() && uses[arg.index()] == 1)
    };
    let fused = program.rebuild(|builder, _, sum, copies| {
        let fusable = |side: usize| {
            let (made, modifiers) = behind_modifiers(program, sum.args()[side]);
            let product = program
                .node(made)
                .operation()
                .filter(|o| o.op == Op::Fmul && !o.exact && only_summed[made.index()])?;
            Some((side, product, modifiers))
        };
        let is_sum = sum.op == Op::Fadd && !sum.exact && sum.args()[0] != sum.args()[1];
        match is_sum.then(|| fusable(0).or_else(|| fusable(1))).flatten() {
            Some((side, product, modifiers))
                if !(has_own_constant(product) && has_own_constant(&sum)) =>
            {
                let mut args = [product.args()[0], product.args()[1], sum.args()[1 - side]]
                    .map(|arg| copies[arg.index()]);
                for &modifier in modifiers.iter().rev() {
                    for factor in &mut args[..if modifier == Op::Fabs { 2 } else { 1 }] {
                        *factor = builder.push(Operation::new(modifier, &[*factor]));
                    }
                }
                builder.push(Operation::new(Op::Ffma, &args))
            }
            _ => builder.push(sum.map_args(|arg| copies[arg.index()])),
        }
    });
    fused.expect("fusing makes no value need a new input")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Simd;

    #[test]
    fn every_rule_of_the_file_fits_some_size() {
        for section in sexp::read(FILE).unwrap() {
            let rules = section.list().unwrap().iter().map(Form::text);
            let text: String = rules.filter(|text| text.starts_with("(rule")).collect();
            assert!(!Rule::read("driver", &text).unwrap().is_empty());
        }
    }

    #[test]
    fn interpolation_is_lowered_as_its_target_and_its_neighbours_demand() {
        let opcodes = |target: &str, text: &str| {
            let rewrites = MesaRewrites::new(&Machine::new(target.parse().unwrap(), Simd::Eight));
            rewrites.apply(text.parse().unwrap()).opcodes().collect::<Vec<_>>()
        };
        assert_eq!(opcodes("skl", "(flrp a b c)"), [Op::Flrp]);
        assert_eq!(opcodes("tgl", "(flrp a b c)"), [Op::Fneg, Op::Fadd, Op::Ffma]);
        let twins = "(output x (flrp a b c)) (output y (flrp a d c))";
        assert_eq!(opcodes("tgl", twins), [Op::Fneg, Op::Ffma, Op::Ffma, Op::Ffma]);
    }
}
