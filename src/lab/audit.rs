//! Coverage: whether eggshade optimizes the left side of a foreign rule as well as that rule does.

use crate::ir::{Builder, Facts, Input, Kind, Op, Program, Scalar, Size, Type, Value};
use crate::machine::Target;
use crate::optimize::{Optimizer, Options};
use crate::rules::{Condition, Instance, Part, Pattern, Property, Rule};
use crate::saturate::FloatMode;

/// How many sets of values are tried for a rule's constants.
const EXAMPLES: usize = 4;
/// The target for rules that the chosen one cannot run. It has 64-bit types.
const FALLBACK_TARGET: &str = "skl";

/// Optimizes the left sides of rules under [`FloatMode::Fast`], and compares them with the right sides.
#[derive(Debug)]
pub struct Auditor {
    optimizers: [Optimizer; 2],
}

/// What the sides of a rule cost in cycles, for the example on which eggshade does worst.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The left side, as it is written.
    pub left: u64,
    /// The right side, with its constants folded.
    pub right: u64,
    /// The left side, optimized.
    pub reached: u64,
    /// The left side of the example.
    #[serde(serialize_with = "super::as_text")]
    pub example: Program,
}

impl Coverage {
    /// Whether eggshade's result costs no more than the right side.
    pub fn is_covered(&self) -> bool {
        self.reached <= self.right
    }

    /// Whether the rule saves cycles. One that does not is always covered.
    pub fn gains(&self) -> bool {
        self.left > self.right
    }
}

impl Auditor {
    /// An auditor with these options. Their float mode is ignored.
    pub fn new(options: &Options) -> Auditor {
        let fallback: Target = FALLBACK_TARGET.parse().expect("the target is built in");
        let optimizer =
            |target| Optimizer::new(Options { target, float: FloatMode::Fast, ..options.clone() });
        Auditor { optimizers: [options.target.clone(), fallback].map(optimizer) }
    }

    /// `None` if no values meet the rule's conditions, or no target can run both of its sides.
    pub fn coverage(&self, rule: &Rule) -> Option<Coverage> {
        let mut trials = Vec::new();
        for instance in rule.instances_near(Size::B32) {
            for bindings in examples(&instance) {
                let [left, right] =
                    [&instance.left, &instance.right].map(|side| program(side, &bindings));
                let (left, right) = (left?, right?);
                trials.push(self.optimizers.iter().find_map(|own| trial(own, &left, &right))?);
            }
        }
        trials.into_iter().min_by_key(|trial| (trial.is_covered(), !trial.gains()))
    }
}

fn trial(optimizer: &Optimizer, left: &Program, right: &Program) -> Option<Coverage> {
    let right = optimizer.machine().cycles(right).ok()?;
    let result = optimizer.optimize_expr(left.clone()).ok()?;
    let (before, reached) = (result.before.cycles, result.after.cycles);
    Some(Coverage { left: before, right, reached, example: left.clone() })
}

/// What a rule's variable stands for in an example.
#[derive(Clone, PartialEq)]
enum Binding {
    Constant(Scalar),
    Input(Input),
}

fn examples(instance: &Instance) -> Vec<Vec<Binding>> {
    let mut examples: Vec<Vec<Binding>> = Vec::new();
    for values in instance.examples(16 * EXAMPLES) {
        let example =
            (0..values.len()).map(|variable| binding(instance, variable, &values)).collect();
        if examples.len() < EXAMPLES && !examples.contains(&example) {
            examples.push(example);
        }
    }
    examples
}

/// A constant if the rule demands one, or else an input that declares what the rule asks of it.
fn binding(instance: &Instance, variable: usize, values: &[u64]) -> Binding {
    let size = instance.variables[variable];
    let has = |property| {
        instance.conditions.iter().any(|condition| {
            matches!(condition, Condition::Is(asked, subject)
                if *asked == property && subject.nodes[subject.root()].part == Part::Variable(variable))
        })
    };
    if has(Property::Const) {
        return Binding::Constant(Scalar::new(size, values[variable]));
    }
    // Mesa's conditions on a non-constant only test its sign, so a few probes find its range.
    let allows = |probe: Scalar| {
        let mut values = values.to_vec();
        values[variable] = probe.bits();
        let fails = |condition: &Condition| matches!(condition, Condition::Holds(claim) if claim.evaluate(&values, Op::eval) == 0);
        !instance.conditions.iter().any(fails)
    };
    let any = Facts::any(size);
    let (kind, facts) = if instance.float_variables()[variable] {
        let [negative, zero, positive, nan] =
            [-1.0, 0.0, 1.0, f64::NAN].map(|x| allows(Scalar::from_float(size, x)));
        let reach = if has(Property::Finite) { size.float_max() } else { f64::INFINITY };
        let (low, high) = (if negative { -reach } else { 0.0 }, if positive { reach } else { 0.0 });
        let nan = nan && !has(Property::Number) && !has(Property::Finite);
        let (nonzero, integral) = (!zero || has(Property::Nonzero), has(Property::Integral));
        (Kind::Float, Facts { low, high, nan, nonzero, integral, ..any })
    } else {
        let [negative, zero, positive] =
            [u64::MAX, 0, 1].map(|bits| allows(Scalar::new(size, bits)));
        let step = i64::from(!zero);
        let (smin, smax) =
            (if negative { any.smin } else { step }, if positive { any.smax } else { -step });
        (Kind::Int, Facts { smin, smax, umin: step as u64, ..any })
    };
    Binding::Input(Input { facts, ..Input::new(format!("x{variable}"), Type::new(kind, size)) })
}

/// One side of a rule as a program, with its constants folded as Mesa would fold them.
fn program(side: &Pattern, bindings: &[Binding]) -> Option<Program> {
    let mut builder = Builder::new();
    let bind = |binding: &Binding| match binding {
        Binding::Constant(value) => builder.constant(*value),
        Binding::Input(input) => builder.declare(input.clone()),
    };
    let variables: Vec<Value> = bindings.iter().map(bind).collect();
    let root = side.instantiate(&mut builder, &variables, |builder, operation| {
        let args = operation.args();
        match builder.draft.constant(args[0]).filter(|_| operation.op == Op::Bcsel) {
            Some(condition) => args[if condition.bits() != 0 { 1 } else { 2 }],
            None => builder.push_folded(operation),
        }
    });
    builder.output("out", root);
    builder.finish().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RuleSet;

    /// Whether the rule gains, and whether these rules cover it.
    fn audit(rules: RuleSet, text: &str) -> (bool, bool) {
        let rule = Rule::read("mesa.py", text).unwrap().remove(0);
        let coverage =
            Auditor::new(&Options { rules, ..Options::default() }).coverage(&rule).unwrap();
        (coverage.gains(), coverage.is_covered())
    }

    #[test]
    fn a_gain_is_covered_only_by_rules_that_reach_it() {
        for rule in [
            "(('~fadd', ('fmul', ('fmul', a, 7.0), b), ('fmul', a, b)), ('fmul', ('fmul', a, b), 8.0)),",
            "(('ixor', ('ixor', a, '#b'), '#c'), ('ixor', a, ('ixor', b, c))),",
            "(('fmax', ('fsqrt', 'a(is_a_number_not_negative)'), -1.0), ('fsqrt', a)),",
            "(('ior', ('iand', 'a@64', b), ('iand', a, c)), ('iand', a, ('ior', b, c))),",
        ] {
            assert_eq!(audit(RuleSet::builtin(), rule), (true, true), "{rule}");
            assert_eq!(audit(RuleSet::empty(), rule), (true, false), "{rule}");
        }
    }

    #[test]
    fn a_lowering_is_covered_for_free() {
        assert_eq!(
            audit(RuleSet::empty(), "(('fsat', a), ('fmin', ('fmax', a, 0.0), 1.0)),"),
            (false, true)
        );
    }

    #[test]
    fn a_wrong_rule_is_not_covered() {
        assert_eq!(
            audit(RuleSet::builtin(), "(('iadd', ('ixor', a, b), c), ('iadd', a, c)),"),
            (true, false)
        );
    }
}
