//! `eggshade explain`. The replay of its steps is a unit test, since it needs the rules' insides.

use serde_json::{Value, json};

use crate::support::{Run, eggshade};

fn explain(args: &[&str]) -> Run {
    eggshade([&["explain", "--format", "json"], args].concat())
}

fn region(program: &str, flags: &[&str]) -> Value {
    let record: Value =
        serde_json::from_str(&explain(&[&["-e", program], flags].concat()).ok()).unwrap();
    record["regions"][0].clone()
}

/// The exit status and the findings.
fn compare(first: &str, second: &str, flags: &[&str]) -> (i32, Value) {
    let run = explain(&[&["-e", first, "-e", second], flags].concat());
    (run.status.unwrap(), serde_json::from_str(&run.stdout).expect(&run.stderr))
}

#[test]
fn a_shader_leads_with_its_saving_and_has_a_page() {
    let text = eggshade(["explain", "tests/shaders/glow.nir"]).ok();
    let (summary, _) = text.split_once(", region 0").unwrap();
    assert!(summary.contains(" cycles (-") && summary.contains("mostly by"), "{text}");
    let text = eggshade(["explain", "tests/shaders/glow.nir", "--region", "1"]).ok();
    assert_eq!(text.matches("Input, ").count(), 1, "{text}");
    assert!(eggshade(["explain", "-e", "a + b", "--region", "1"]).fails(1).contains("no region 1"));

    let page = eggshade(["explain", "-e", "a*b + c", "--html", "-"]).ok();
    assert!(page.contains("(rule unfuse ") && page.contains("<mark>(output out (ffma"), "{page}");
    assert!(!page.contains("<mark>(input"), "{page}");
}

#[test]
fn it_explains_the_very_result_that_opt_gives() {
    let file = "tests/shaders/glow.nir";
    let [explained, optimized] = [explain(&[file]), eggshade(["opt", "--format", "json", file])]
        .map(|run| serde_json::from_str::<Value>(&run.ok()).unwrap()["regions"].take());
    let regions = explained.as_array().unwrap();
    assert_eq!(regions.len(), optimized.as_array().unwrap().len());
    for (index, region) in regions.iter().enumerate() {
        assert_eq!(region["program"], optimized[index]["after"]);
        assert_eq!(region["unexplained"], json!([]));
    }
}

#[test]
fn a_gate_names_the_fact_that_opened_it_or_the_assumption() {
    let select = "(bcsel (fge a b) b a)";
    let known = region(&format!("(input a f32 (range 1.0 2.0)) {select}"), &[]);
    let step = &known["proof"]["steps"][0];
    assert_eq!(step["conditions"][0], "(number a)");
    assert_eq!(step["facts"], json!([["a", "f32 (range 1.0 2.0)"]]));
    let assumed = region(select, &["--float", "fast"]);
    assert_eq!(assumed["proof"]["steps"][0]["assumptions"], json!(["(number a)"]));
}

#[test]
fn a_missing_fact_is_one_that_would_pay() {
    for (program, missing, declared) in [
        ("(bcsel (fge a b) b a)", "(number a)", "(input a f32 number)"),
        ("(fge 0.0 (fadd a b))", "(finite b)", "(input b f32 finite)"),
        // The rule matches only after another has spelt out the difference.
        ("(fadd (fsub b b) a)", "(finite b)", "(input b f32 finite)"),
    ] {
        let without = region(program, &[]);
        let missed = without["missed"].as_array().unwrap();
        let missed = missed.iter().find(|missed| missed["assumptions"] == json!([missing]));
        let with = region(&format!("{declared} {program}"), &[]);
        let cycles = |region: &Value| region["after"]["cycles"].as_u64().unwrap();
        assert_eq!(missed.expect(program)["cycles"], cycles(&without) - cycles(&with));
    }
    assert_eq!(region("(fmin (fabs a) b)", &[])["missed"], json!([]));
}

#[test]
fn two_programs_are_equal_as_the_float_mode_means_it() {
    let sums = ["(fadd (fadd a b) c)", "(fadd a (fadd b c))"];
    let (status, relaxed) = compare(sums[0], sums[1], &[]);
    assert_eq!((status, &relaxed["proof"]["liberties"]["rounding"]), (0, &json!(true)));
    let (status, exact) = compare(sums[0], sums[1], &["--float", "exact"]);
    assert_eq!((status, &exact["equal"]), (1, &json!(false)));
    let (status, unknown) = compare(sums[0], sums[1], &["--no-builtin-rules", "--float", "fast"]);
    assert_eq!((status, &unknown["proof"]), (1, &Value::Null));
}

#[test]
fn an_example_is_one_that_eval_confirms() {
    for pair in [["(flt a b)", "(inot (fge a b))"], ["(ult a 12345)", "(uge 12345 a)"]] {
        let (status, found) = compare(pair[0], pair[1], &[]);
        assert_eq!(status, 1);
        let inputs = found["example"]["inputs"].as_array().unwrap().iter();
        let bindings =
            inputs.map(|i| format!("{}={}", i[0].as_str().unwrap(), i[1].as_str().unwrap()));
        let [first, second] = pair.map(|program| {
            eggshade(["eval", "-e", program].map(String::from).into_iter().chain(bindings.clone()))
                .ok()
        });
        assert_ne!(first, second);
    }
}

#[test]
fn a_wrong_rule_does_not_make_programs_equal() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("wrong.rules");
    std::fs::write(&rules, "(rule wrong (iadd a b) => (ior a b))").unwrap();
    let (status, found) = compare("(iadd a b)", "(ior a b)", &["--rules", rules.to_str().unwrap()]);
    assert_eq!((status, &found["equal"]), (1, &json!(false)));
}

#[test]
fn programs_that_do_not_fit_together_are_refused() {
    for (second, cause) in [
        ("(input a f16) (fneg a)", "`a` is f32 in one, f16 in the other"),
        ("(flt a 0.0)", "`out` is 32-bit in one, 1-bit in the other"),
        ("(output out a) (output more a)", "only one has the output `more`"),
    ] {
        let message = explain(&["-e", "(fneg a)", "-e", second]).fails(1);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_value_that_keeps_its_bits_says_why() {
    for (program, reason) in [
        ("(stage vertex) (fadd (fmul a b) (fmul a c))", "feeds the position (3 operations)"),
        ("(output o (fmul a b) invariant)", "feeds an invariant output (1 operation)"),
        ("(output o (fadd (fmul a b) c) precise)", "feeds a precise value (2 operations)"),
        ("(ffract (fmul (fsin x) 43758.5453))", "its rounding shows in a result (2 operations)"),
    ] {
        let text = eggshade(["explain", "-e", program]).ok();
        assert!(text.contains(&format!("kept: {reason}")) && !text.contains("Nothing"), "{text}");
    }
    assert_eq!(region("(fadd a b)", &[])["kept"], json!({}));
}
