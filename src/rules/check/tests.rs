use std::path::Path;

use super::bits::{Bits, Encoding};
use super::claim::Mode;
use super::encode::{DEFINITIONS, Encoder, Model};
use super::integers::{Cases, Integers};
use super::reals::{Reals, Value};
use super::solver::{Answer, Solver, Tactic};
use super::*;
use crate::ir::{Kind, Op, Scalar};
use crate::rules::RuleSet;

fn rule(body: &str) -> Rule {
    Rule::read("test", &format!("(rule r {body})"))
        .unwrap_or_else(|error| panic!("{error}"))
        .remove(0)
}

fn prover() -> Checker {
    Checker::with_z3("z3").unwrap()
}

fn assert_sampling_passes(rules: &[Rule]) {
    let mut faults = Vec::new();
    for rule in rules {
        match sample_all(rule, rule.liberties, 400) {
            Err(example) => {
                faults.push(format!("{}: {example}, in {}", rule.name, example.rewrite))
            }
            Ok(variants) if variants.iter().all(Sampled::was_tried) => {}
            Ok(_) if Checker::sampling().verdict(rule) == Verdict::Tested(Doubt::NoSolver) => {}
            Ok(_) => faults.push(format!("{}: no sample meets its conditions", rule.name)),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_builtin_rule_holds_on_edge_and_random_values() {
    assert_sampling_passes(RuleSet::builtin().rules());
}

#[test]
fn every_builtin_rule_is_accurate_where_its_conditions_hold() {
    for rule in RuleSet::builtin().rules() {
        assert_eq!(rule.inaccuracy(), None, "{}", rule.name);
    }
}

#[test]
fn the_definitions_of_opcodes_match_the_interpreter() {
    let kept = Liberties { denormals: true, ..Liberties::default() };
    for definition in DEFINITIONS.rules() {
        assert_eq!(sample_all(definition, kept, 5000).err(), None, "{}", definition.name);
    }
}

/// Each wrong rule, how it is wrong, and what mends it.
const PLANTED: &[(&str, Difference, &str)] = &[
    // A missing guard against NaN or infinity
    ("(feq a a) => true", Difference::NonFinite, "(if (number a))"),
    ("(inot (flt a b)) => (fge a b)", Difference::NonFinite, "(if (number a b))"),
    (
        "(bcsel (flt b a) b a) => (fmin a b) (takes signed-zero denormals)",
        Difference::NonFinite,
        "(if (number a))",
    ),
    (
        "(fge (fadd a b) 0.0) => (fge a (fneg b)) (takes denormals)",
        Difference::NonFinite,
        "(if (finite a))",
    ),
    // The same, behind a liberty that does not cover it
    (
        "(fsub a a) => 0.0 (takes rounding) (if (number a))",
        Difference::NonFinite,
        "(if (finite a))",
    ),
    ("(fmul a 0.0) => 0.0 (takes rounding signed-zero)", Difference::NonFinite, "(if (finite a))"),
    (
        "(fadd (fadd a b) (fneg b)) => a (takes rounding signed-zero)",
        Difference::NonFinite,
        "(if (finite b))",
    ),
    (
        "(fmul (fsqrt a) (fsqrt a)) => (fabs a) (takes rounding)",
        Difference::NonFinite,
        "(if (fge a 0.0))",
    ),
    // A zero factor
    (
        "(fmul a (frcp a)) => 1.0 (if (finite a)) (takes rounding)",
        Difference::NonFinite,
        "(if (nonzero a))",
    ),
    (
        "(fadd (fmul a k) b) => (fmul k (fadd a (fdiv b k))) (if (finite k)) (takes rounding signed-zero)",
        Difference::NonFinite,
        "(if (nonzero k))",
    ),
    (
        "(ieq (imul a@8 k) 0) => (ieq a 0) (if (nonzero k))",
        Difference::Value,
        "(if (ieq (iand k 1) 1))",
    ),
    // A wrong sign of zero
    ("(fadd a 0.0) => a (takes denormals)", Difference::SignedZero, "(takes signed-zero)"),
    ("(fneg (fsub a b)) => (fsub b a)", Difference::SignedZero, "(takes signed-zero)"),
    (
        "(fadd (fmul a b) (fmul a c)) => (fmul a (fadd b c)) (takes rounding)",
        Difference::SignedZero,
        "(takes signed-zero)",
    ),
    // An unmasked shift
    (
        "(ishl (ishl a j) k) => (ishl a (iadd j k))",
        Difference::Value,
        "(if (ult j BITS) (ult k BITS) (ult (iadd j k) BITS))",
    ),
    ("(ushr a k) => 0 (if (uge k BITS))", Difference::Value, "(if (ieq a 0))"),
    // An undeclared liberty
    (
        "(fadd (fadd a b) c) => (fadd a (fadd b c)) (if (finite a b c))",
        Difference::Rounding,
        "(takes rounding)",
    ),
    ("(fmul a 1.0) => a", Difference::Denormals, "(takes denormals)"),
    ("(flt (fadd a b) 0.0) => (flt a (fneg b))", Difference::Denormals, "(takes denormals)"),
];

#[test]
fn sampling_refutes_planted_rules_and_passes_their_mended_forms() {
    for &(wrong, difference, mend) in PLANTED {
        let verdict = Checker::sampling().verdict(&rule(wrong));
        assert!(
            matches!(&verdict, Verdict::Refuted(e) if e.difference == difference),
            "{wrong}: {verdict:?}"
        );
        assert_sampling_passes(&[rule(&format!("{wrong} {mend}"))]);
    }
}

#[test]
fn rounding_excuses_no_wrong_value() {
    for wrong in [
        "(fadd (fmul a 7.0) a) => (fmul a 8.001)",
        "(fmul (fexp2 a) (fexp2 b)) => (fexp2 (fmul a b)) (if (finite a b))",
        "(flt (fadd a c) (fadd b c)) => (fge b a) (if (finite a b c))",
        "(ffloor (fadd a b)) => (fadd (ffloor a) b) (if (finite a b))",
        "(fadd a inf) => inf (if (ine a -inf))",
        "(imul (iadd a 1) 2) => (iadd a 2)",
    ] {
        let verdict =
            Checker::sampling().verdict(&rule(&format!("{wrong} (takes rounding signed-zero)")));
        assert_eq!(verdict.name(), "refuted", "{wrong}");
    }
}

#[test]
fn without_a_solver_an_untried_rule_says_so() {
    let verdict = Checker::sampling().verdict(&rule("(ineg a) => a (if (ilt a a))"));
    assert_eq!(verdict, Verdict::Tested(Doubt::NoSample));
}

#[test]
#[ignore = "needs z3"]
fn z3_alone_proves_no_planted_rule_and_all_their_mended_forms() {
    for &(wrong, _, mend) in PLANTED {
        let planted = rule(wrong);
        let instance = planted.instances_near(Size::B16).next().unwrap();
        let outcome =
            Prover::new(Path::new("z3")).prove(&Claim::new(&instance, planted.liberties), true);
        assert!(matches!(outcome, Outcome::Refuted(_)), "{wrong}");
        let verdict = prover().verdict(&rule(&format!("{wrong} {mend}")));
        assert!(matches!(verdict, Verdict::Proved { .. }), "{wrong}");
    }
}

#[test]
#[ignore = "needs z3"]
fn z3_finds_the_one_bad_value_that_sampling_misses() {
    for needle in [
        "(ieq (ixor (imul a@32 0x9e3779b1) 0x1234567) 0x7654321) => false",
        "(fneu (fmul a@32 3.0) 3703.5) => true",
        "(bcsel (feq (fmul a@32 4.0) 4938.0) 0.0 (fadd (fadd a b) c)) => (fadd a (fadd b c)) (takes rounding)",
    ] {
        assert_eq!(Checker::sampling().verdict(&rule(needle)).name(), "tested", "{needle}");
        assert_eq!(prover().verdict(&rule(needle)).name(), "refuted", "{needle}");
    }
}

#[test]
#[ignore = "needs z3"]
fn every_other_verdict_has_its_reason() {
    let verdict = |body| prover().verdict(&rule(body));
    assert_eq!(verdict("(fabs a) => 1.0 (if (flt a 0.0) (flt 1.0 a))"), Verdict::Vacuous);
    assert_eq!(
        verdict("(OP a a) => a (if (TEST a a)) (for (OP TEST) (iand ieq) (ixor ine))"),
        Verdict::Vacuous
    );
    let exponentials = "(fmul (fexp2 a) (fexp2 b)) => (fexp2 (fadd a b)) (takes rounding)";
    assert_eq!(verdict(exponentials), Verdict::Tested(Doubt::Transcendental(Op::Fexp2)));
    assert_eq!(
        verdict("(fdiv a 3.0) => (fmul a 0.3333333333333333) (takes rounding)"),
        Verdict::Tested(Doubt::Approximate)
    );
    assert_eq!(
        verdict("(f2f16 (u2f32 a)) => (u2f16 a) (takes rounding)"),
        Verdict::Proved { up_to: None }
    );
    assert_eq!(verdict("(fabs (fexp2 a)) => (fexp2 a)"), Verdict::Proved { up_to: None });
}

#[test]
#[ignore = "needs z3"]
fn liberties_that_are_not_needed_are_found() {
    let needed = |body| prover().check(&rule(body)).needed.names();
    assert_eq!(
        needed("(fadd a a) => (fmul a 2.0) (takes rounding signed-zero denormals)"),
        [""; 0]
    );
    assert_eq!(needed("(fmul a 1.0) => a (takes rounding)"), ["denormals"]);
    assert_eq!(
        needed("(fmul (fmul a b) c) => (fmul a (fmul b c)) (takes rounding signed-zero)"),
        ["rounding"]
    );
}

/// Calls `test` with the rule `(op a b ...) => itself` at each size, and values for its operands.
fn for_each_operation(
    wanted: impl Fn(Op, Size) -> bool,
    count: usize,
    mut test: impl FnMut(Op, &Claim, Vec<Vec<u64>>),
) {
    for &op in Op::ALL {
        let expression = format!("({op} {})", ["a", "b", "c", "d"][..op.arity()].join(" "));
        for (_, instances) in rule(&format!("{expression} => {expression}")).instances() {
            for instance in instances.iter().filter(|instance| wanted(op, instance.variables[0])) {
                let claim = Claim::new(instance, Liberties::default());
                test(op, &claim, sample::admitted(&claim).take(count).collect());
            }
        }
    }
}

fn constants<M: Model>(model: &mut M, claim: &Claim, values: &[u64]) -> Vec<M::Value> {
    claim
        .instance
        .variables
        .iter()
        .zip(values)
        .map(|(&size, &bits)| model.constant(Scalar::new(size, bits)))
        .collect()
}

#[test]
#[ignore = "needs z3"]
fn the_bit_model_is_the_interpreter() {
    let mut solver = Solver::start(Path::new("z3")).unwrap();
    let tactic = Tactic { steps: "(then simplify smt)", budget: 0 };
    for_each_operation(
        |op, _| !op.is_transcendental(),
        48,
        |op, claim, examples| {
            let left = &claim.instance.left;
            let mut encoder = Encoder::new(Bits::new(Encoding::Plain), claim);
            let (mut results, mut expected) = (Vec::new(), Vec::new());
            for (index, values) in examples.iter().enumerate() {
                encoder.model.encoding = [Encoding::Plain, Encoding::Algebraic][index % 2];
                for &mode in claim.modes() {
                    let operands = constants(&mut encoder.model, claim, values);
                    results.push(
                        encoder
                            .pattern(left, &operands, mode)
                            .unwrap_or_else(|| panic!("{op} is not encoded")),
                    );
                    expected.push((mode.evaluate(left, values).bits(), mode, values));
                }
            }
            let answer = solver.solve(&encoder.model.script.text, tactic, &results).unwrap();
            let Answer::Satisfiable(model) = answer else { panic!("{op} has no value") };
            for (found, (bits, mode, values)) in
                prove::bit_values(&model).unwrap().into_iter().zip(expected)
            {
                assert_eq!(found, bits, "{op} {:?} {mode:?} {values:x?}", claim.instance.variables);
            }
        },
    );
}

#[test]
#[ignore = "needs z3"]
fn the_real_model_allows_what_the_interpreter_does() {
    let mut solver = Solver::start(Path::new("z3")).unwrap();
    let tactic = Tactic { steps: "(then simplify smt)", budget: 50_000 };
    let mut confirmed = 0;
    for_each_operation(
        |op, size| op.is_float() && size == Size::B16,
        40,
        |op, claim, examples| {
            for (values, mode) in
                examples.iter().zip([Mode::Keep, Mode::Keep, Mode::Flush].into_iter().cycle())
            {
                let mut encoder = Encoder::new(Reals::new(true), claim);
                let operands = constants(&mut encoder.model, claim, values);
                let Some(found) = encoder.pattern(&claim.instance.left, &operands, mode) else {
                    return;
                };
                let expected = Value::Constant(mode.evaluate(&claim.instance.left, values));
                let Some(agree) = encoder.model.agree(claim, &[found, expected]) else { return };
                encoder.model.script.assert(&agree);
                let answer = solver.solve(&encoder.model.script.text, tactic, &[]).unwrap();
                assert!(!matches!(answer, Answer::Unsatisfiable), "{op} {mode:?} {values:x?}");
                confirmed += usize::from(
                    matches!(answer, Answer::Satisfiable(_)) && op.result().kind == Kind::Float,
                );
            }
        },
    );
    assert!(confirmed > 1000, "{confirmed}");
}

#[test]
#[ignore = "needs z3"]
fn the_integer_model_allows_what_the_interpreter_does() {
    let mut solver = Solver::start(Path::new("z3")).unwrap();
    let tactic =
        Tactic { steps: "(then simplify propagate-values solve-eqs smt)", budget: 100_000 };
    let mut confirmed = 0;
    for_each_operation(
        |op, size| !op.is_float() && size == op.sizes()[op.sizes().len().min(2) - 1],
        12,
        |op, claim, examples| {
            for (values, signed) in examples.iter().zip([false, true].into_iter().cycle()) {
                let (left, mut cases) = (&claim.instance.left, Some(Cases::default()));
                loop {
                    let choices =
                        cases.unwrap_or_else(|| panic!("no case allows {op} {values:x?}"));
                    let mut encoder = Encoder::new(Integers::new(choices, signed), claim);
                    let variables = encoder.variables.clone();
                    let Some(found) = encoder.pattern(left, &variables, Mode::Keep) else { return };
                    let expected = encoder.model.constant(Mode::Keep.evaluate(left, values));
                    let Some(agree) = encoder.model.agree(claim, &[found, expected]) else {
                        return;
                    };
                    encoder.model.script.assert(&agree);
                    for ((variable, &bits), &size) in
                        variables.iter().zip(values).zip(&claim.instance.variables)
                    {
                        let wraps = signed && size != Size::B1 && bits >= size.sign_bit();
                        let offset = u128::from(wraps) << size.bits();
                        encoder
                            .model
                            .script
                            .assert(&format!("(= (+ {} {offset}) {bits})", variable.term));
                    }
                    match solver.solve(&encoder.model.script.text, tactic, &[]).unwrap() {
                        Answer::Unsatisfiable => cases = encoder.model.cases.next(),
                        answer => {
                            break confirmed +=
                                usize::from(matches!(answer, Answer::Satisfiable(_)));
                        }
                    }
                    if op.arity() > 2 && op != Op::Bcsel {
                        // These have too many cases, and only definitions in terms of the others.
                        return;
                    }
                }
            }
        },
    );
    assert!(confirmed > 400, "{confirmed}");
}

#[test]
#[ignore = "needs z3"]
fn division_is_proved_for_every_divisor_and_only_if_it_is_right() {
    let merged = |guard| {
        prover()
            .verdict(&rule(&format!("(udiv (udiv a@32 j) k) => (udiv a (imul j k)) (if {guard})")))
    };
    assert_eq!(merged("(ieq (umul_high j k) 0)"), Verdict::Proved { up_to: None });
    let third = |factor| {
        let rule = rule(&format!("(udiv a@32 3) => (ushr (umul_high a {factor}) 1)"));
        let instance = rule.instances_near(Size::B32).next().unwrap();
        Prover::new(Path::new("z3")).prove(&Claim::new(&instance, rule.liberties), true)
    };
    assert!(matches!(third("0xaaaaaaab"), Outcome::Proved));
    assert!(matches!(third("0xaaaaaaac"), Outcome::Refuted(_)));
}
