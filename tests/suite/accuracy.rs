//! The promise of `relaxed`: at any magnitude, a result stays within a small multiple of the error
//! bound of the program as it was written. The bound is computed here, apart from the library's.

use eggshade::lab::bench::Graph;
use eggshade::{
    Definition, Extractor, FloatMode, Op, Optimizer, Options, Program, Scalar, optimize_expr,
};
use fastrand::Rng;
use serde_json::Value;

use crate::generate::smooth_program;
use crate::properties::for_random_choices;
use crate::support::{Scratch, eggshade};

/// As `docs/floats.md` states them.
const SLACK: f64 = 16.0;
const ORDINARY: std::ops::Range<f64> = 1e-12..1e12;
const ULP: f64 = f32::EPSILON as f64;

/// Each output in doubles, and a first-order bound on its error in singles. `None` outside the promise.
fn bounds(program: &Program, inputs: &[Scalar]) -> Option<Vec<(f64, f64)>> {
    let mut all: Vec<(f64, f64)> = Vec::new();
    for value in program.values() {
        let (result, error) = match program.definition(value) {
            Definition::Input(index) => (inputs[index].float(), 0.0),
            Definition::Constant(constant) => (constant.float(), 0.0),
            Definition::Operation { op, operands, .. } => {
                let operand =
                    |slot: usize| operands.get(slot).map_or((0.0, 0.0), |own| all[own.index()]);
                bound(op, [0, 1, 2].map(operand))?
            }
        };
        (result == 0.0 || ORDINARY.contains(&result.abs())).then_some(())?;
        all.push((result, error));
    }
    Some(program.output_values().map(|value| all[value.index()]).collect())
}

fn bound(op: Op, [(a, da), (b, db), (c, dc)]: [(f64, f64); 3]) -> Option<(f64, f64)> {
    let of_product = da * b.abs() + db * a.abs() + SLACK * da * db;
    // A first-order bound says nothing once an operand has lost most of its bits.
    let is_linear = |x: f64, dx: f64| (dx < 1e-3 * x.abs().max(0.5)).then_some(());
    let (result, passed_on, inner) = match op {
        Op::Fneg => return Some((-a, da)),
        Op::Fabs => return Some((a.abs(), da)),
        Op::Fsat => return Some((a.clamp(0.0, 1.0), da)),
        Op::Fmin => return Some((a.min(b), da.max(db))),
        Op::Fmax => return Some((a.max(b), da.max(db))),
        Op::Fadd => (a + b, da + db, 0.0),
        Op::Fsub => (a - b, da + db, 0.0),
        Op::Fmul => (a * b, of_product, 0.0),
        Op::Ffma => (a * b + c, of_product + dc, (a * b).abs()),
        Op::Flrp => {
            let passed_on =
                da * (1.0 - c).abs() + db * c.abs() + dc * ((b - a).abs() + SLACK * (da + db));
            (a * (1.0 - c) + b * c, passed_on, (a * (1.0 - c)).abs() + (b * c).abs())
        }
        Op::Fdiv => is_linear(b, db).map(|()| (a / b, of_product / (b * b), 0.0))?,
        Op::Frcp => is_linear(a, da).map(|()| (1.0 / a, da / (a * a), 0.0))?,
        Op::Fsqrt => is_linear(a, da).map(|()| (a.sqrt(), da / a.sqrt(), 0.0))?,
        Op::Frsq => is_linear(a, da).map(|()| (1.0 / a.sqrt(), da / a.powf(1.5), 0.0))?,
        Op::Flog2 => is_linear(a, da).map(|()| (a.log2(), 1.5 * da / a, 1.0))?,
        Op::Fexp2 => is_linear(a, da).map(|()| (a.exp2(), da * a.exp2(), a.abs() * a.exp2()))?,
        Op::Fsin => (a.sin(), da, 1.0 + a.abs()),
        _ => panic!("the generator has a new opcode, {op}"),
    };
    Some((result, passed_on + ULP * (result.abs() + inner)))
}

/// Inputs that cluster round one magnitude, so that their differences cancel.
fn draw(program: &Program, rng: &mut Rng) -> Vec<Scalar> {
    let centre = if rng.bool() { 1.0 } else { 10f32.powf(12.0 * rng.f32() - 6.0) };
    let value = |_| {
        let magnitude = match rng.u8(..8) {
            0..4 => centre * (1.0 + f32::from(rng.i8(-8..=8)) * f32::EPSILON),
            4 => f32::from(rng.u8(..2)),
            5 => 10f32.powf(12.0 * rng.f32() - 6.0),
            _ => 2.0 * rng.f32(),
        };
        Scalar::from(if rng.u8(..4) == 0 { -magnitude } else { magnitude })
    };
    program.inputs().map(value).collect()
}

/// Inputs on which `after` breaks the promise.
fn breach(before: &Program, after: &Program) -> Option<Vec<Scalar>> {
    let mut rng = Rng::with_seed(1);
    (0..300).map(|_| draw(before, &mut rng)).find(|inputs| {
        let (Some(bounds), Ok(found)) = (bounds(before, inputs), after.evaluate(inputs)) else {
            return false;
        };
        let is_near = |(&(exact, error), found): (&(f64, f64), &Scalar)| {
            (found.float() - exact).abs() <= SLACK * (error + ULP * exact.abs())
        };
        !bounds.iter().zip(&found).all(is_near)
    })
}

#[test]
fn relaxed_keeps_its_promise_at_every_magnitude() {
    let optimizer = Optimizer::default();
    for_random_choices(300, |choices| {
        let before = smooth_program(choices).program;
        let optimized = optimizer.optimize_expr(before.clone()).unwrap().program;
        // The gates must keep the promise alone, so one round is also run without the guard.
        let unguarded =
            Graph::saturate(&optimizer, &before).extract(Extractor::LocalSearch).unwrap();
        for after in [optimized, unguarded] {
            assert_eq!(breach(&before, &after), None, "\n{before}\nbecame\n{after}");
        }
    });
}

#[test]
fn fast_gives_up_the_accuracy_that_relaxed_keeps() {
    for (float, is_accurate) in [(FloatMode::Relaxed, true), (FloatMode::Fast, false)] {
        let mut options = Options::default();
        options.float = float;
        let after = optimize_expr("(fadd (fmul (fsub x 1.0) 0.3) 1e-9)", &options).unwrap();
        assert_eq!(
            breach(&after.original, &after.program).is_none(),
            is_accurate,
            "{}",
            after.program
        );
    }
}

#[test]
fn a_users_rule_without_conditions_loads_and_the_guard_judges_it() {
    let rule = "(rule mine (fadd (fadd a j) k) => (fadd a (fadd j k)) (if (const j k)) (takes rounding signed-zero))";
    let scratch = Scratch::with([("mine.rules", rule)]);
    let report = scratch.run(["rules", "check", "--sample", "mine.rules"]).ok();
    assert!(report.contains("without an accuracy condition, accuracy is lost"), "{report}");
    for (program, sums) in [("(fadd (fadd x -1.0) 1e-8)", 2), ("(fadd (fadd (fabs x) 1.0) 0.3)", 1)]
    {
        let result =
            scratch.run(["opt", "--no-builtin-rules", "--rules", "mine.rules", "-e", program]).ok();
        assert_eq!(result.matches("fadd").count(), sums, "{result}");
    }
}

#[test]
fn an_accuracy_condition_that_is_too_weak_is_refuted() {
    for (conditions, is_enough) in [
        ("(separable (fadd b c)) (bounded a) (in-range (fmul a b) (fmul a c))", true),
        ("(bounded a) (in-range (fmul a b) (fmul a c))", false),
        ("(separable (fadd b c)) (in-range (fmul a b) (fmul a c))", false),
        ("(separable (fadd b c)) (bounded a)", false),
    ] {
        let sides = "(fmul a (fadd b c)) => (fadd (fmul a b) (fmul a c))";
        let rule = format!("(rule mine {sides} (if {conditions}) (takes rounding signed-zero))");
        let run =
            Scratch::with([("mine.rules", rule)]).run(["rules", "check", "--sample", "mine.rules"]);
        assert_eq!(run.stdout.contains("accuracy is lost"), !is_enough, "{conditions}");
        assert_eq!(run.status == Some(0), is_enough, "{conditions}");
    }
}

#[test]
fn explain_shows_the_error_and_the_gate_that_accuracy_closed() {
    let program = "(fadd (fmul (fsub x 1000.0) 0.3) 0.7)";
    let report = eggshade(["explain", "-e", program]).ok();
    assert!(report.contains("declare ranges in which x and -1000.0 cannot cancel"), "{report}");
    let error = |mode: &str| {
        let program = "(fadd (fsub x 1.0) 1e-8)";
        let record = eggshade(["explain", "-e", program, "--float", mode, "--format", "json"]).ok();
        let region = &serde_json::from_str::<Value>(&record).unwrap()["regions"][0];
        ["error_before", "error_after"].map(|key| region[key].as_f64().unwrap())
    };
    let ([before, relaxed], [_, fast]) = (error("relaxed"), error("fast"));
    assert!(relaxed <= before && before < fast, "{before} {relaxed} {fast}");
}

#[test]
fn compare_shows_the_error_beside_the_cost() {
    let args =
        ["compare", "-e", "(fadd (fsub x 1.0) 1e-8)", "--models", "cycles", "--float", "fast"];
    let found: Value =
        serde_json::from_str(&eggshade([&args[..], &["--format", "json"]].concat()).ok()).unwrap();
    let error = |tally: &Value| tally["error"].as_f64().unwrap();
    assert!(error(&found["results"][0]) > error(&found["input"]), "{found}");
}

#[test]
fn a_value_is_not_reordered_for_the_gain_of_another() {
    let idle = "(output idle (fmul (fmul (fmul p q) r) (fadd (fadd (fsin p) (fcos q)) (fsqrt r))))";
    for seed in 0..8 {
        let mut options = Options::default();
        options.seed = seed;
        let text = format!("(output busy (fadd (fadd (fmul a b) (fmul a c)) (fmul a d))) {idle}");
        let result = optimize_expr(text, &options).unwrap();
        assert!(result.after.cycles < result.before.cycles);
        let mut sampler = crate::generate::Sampler::new(&result.original);
        for inputs in (0..50).map(|_| sampler.tame()) {
            let [before, after] =
                [&result.original, &result.program].map(|own| own.evaluate(&inputs).unwrap());
            assert_eq!(before[1], after[1], "{}", result.program);
        }
    }
}
