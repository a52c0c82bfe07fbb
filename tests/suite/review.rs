//! What a Mesa developer does with a rule: checking a patch, and trying it on shaders.

use serde_json::Value;

use crate::support::{Run, Scratch, command, eggshade, in_crate};

fn check(patch: &str, checker: &str) -> (Option<i32>, Vec<Value>) {
    let run = eggshade([
        "rules",
        "check",
        checker,
        "--format",
        "json",
        &format!("tests/patches/{patch}.patch"),
    ]);
    assert!(!run.stderr.contains("skipped"), "{run:?}");
    (run.status, run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn column<'v>(records: &'v [Value], key: &str) -> Vec<&'v str> {
    records.iter().map(|record| record[key].as_str().unwrap()).collect()
}

#[test]
fn of_an_email_only_the_added_rules_are_checked() {
    let (status, records) = check("right", "--sample");
    assert_eq!(
        column(&records, "mesa"),
        [
            "(('iand', ('iand(is_used_once)', 'a@16', 255), 15), ('iand', a, 15)),",
            "(('imin', ('imax', a, b), ('ior', a, 0)), a, '!options->lower_imin'),",
            "(('umin', ('umax', a, b), ('ior', a, 0)), a, '!options->lower_umin'),",
            "(('ushr', ('ishr', 'a@16', b), 15), ('ushr', a, 15)),",
            "(('ushr', ('ishr', 'a@32', b), 31), ('ushr', a, 31)),",
        ]
    );
    assert_eq!(column(&records, "name")[..3], ["right:23", "right:29", "right:29.2"]);
    assert_eq!(status, Some(0));
}

#[test]
fn a_patch_reads_the_same_however_it_was_saved_or_quoted() {
    let clean = std::fs::read_to_string(in_crate("tests/patches/right.patch")).unwrap();
    let verdicts =
        |text: &str| Run::of(&mut command(["rules", "check", "--sample", "-"]), text).ok();
    let quoted: String = clean.lines().map(|line| format!("> {line}\n")).collect();
    for text in
        [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.replace("\n \n", "\n\n"), quoted]
    {
        assert_eq!(verdicts(&text), verdicts(&clean));
    }
}

#[test]
#[ignore = "needs z3"]
fn a_right_patch_is_proved() {
    let (status, records) = check("right", "--z3=z3");
    assert_eq!((status, column(&records, "verdict")), (Some(0), vec!["proved"; 5]));
    assert_eq!(check("forgetful", "--z3=z3").1[0]["missing"][0]["proved"], true);
}

#[test]
fn a_wrong_patch_is_refuted_and_told_what_it_lacks() {
    let (status, records) = check("wrong", "--sample");
    assert_eq!((status, column(&records, "verdict")), (Some(1), vec!["refuted"]));
    assert!(
        records[0]["weakest"][0].as_str().unwrap().starts_with("(('fmul(nnan)', "),
        "{}",
        records[0]
    );
}

#[test]
fn a_forgotten_operand_order_is_found() {
    let (status, records) = check("forgetful", "--sample");
    let missing = records.iter().flat_map(|record| record["missing"].as_array()).flatten();
    let missing: Vec<Value> = missing.cloned().collect();
    assert_eq!(
        column(&missing, "mesa"),
        ["(('flt', 0.0, ('fsub(is_used_once)', a, b)), ('flt', b, a)),"]
    );
    assert_eq!((status, column(&missing, "change")), (Some(0), vec!["mirrored"]));
}

#[test]
fn a_verdict_names_what_it_assumes_and_the_least_that_would_do() {
    let rule = "(('~fge', 0.0, ('fadd', a, b)), ('fge', ('fneg', a), b)),";
    let text = Run::of(&mut command(["rules", "check", "--sample", "-"]), rule).ok();
    for words in [
        "assumes (finite a b (fadd a b))",
        "it holds as (('fge(nnan)', 0.0, ('fadd', a, b)), ",
        "it holds as (('fge', 0.0, ('fadd', a, 'b(is_finite)')), ",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn an_unknown_word_skips_one_rule() {
    let scratch =
        Scratch::with([("mine.py", "(('fmull', a, b), a),\n(('ineg', ('ineg', a)), a),\n")]);
    let file = scratch.path("mine.py");
    let run = Run::of(command(["rules", "check", "--sample"]).arg(&file), "");
    assert!(run.stdout.starts_with("tested   mine:2"), "{run:?}");
    assert!(run.fails(1).contains("skipped the rule at line 1, column 3: unknown opcode `fmull`"));
    let run = Run::of(
        command(["opt", "-e", "(ineg (ineg x))", "--no-builtin-rules", "--rules"]).arg(&file),
        "",
    );
    assert!(run.stderr.contains("unknown opcode `fmull`") && run.ok().contains("(output out x)"));
}

#[test]
#[ignore = "needs python3"]
fn an_audit_takes_just_what_changed_between_two_trees() {
    let old = std::fs::read_to_string(in_crate("tests/mesa/nir_opt_algebraic.py")).unwrap();
    let new = old.replace(
        "early = [\n",
        "early = [\n    (('ult', ('umax', a, 'b'), a), False, 'options->other_gpu'),\n",
    );
    let scratch = Scratch::with([("nir_opt_algebraic.py", new.as_str())]);
    let mut audit = command(["rules", "audit", "--sample", "--since", "tests/mesa"]);
    let text = Run::of(audit.arg(scratch.path("")), "").ok();
    assert!(text.contains("of which 1 are new or changed"), "{text}");
    assert!(
        text.contains(
            "(('uge', ('umax', a, 'b'), a), True, 'options->other_gpu'),"
                .replace("'b'", "b")
                .as_str()
        ),
        "{text}"
    );
}

/// The report of `rules try` on these programs.
fn tried(rules: &str, programs: &[&str]) -> Value {
    let inputs = programs.iter().flat_map(|&program| ["-e", program]);
    let mut trial = command(["rules", "try", "-", "--format", "json"].into_iter().chain(inputs));
    serde_json::from_str(&Run::of(&mut trial, rules).ok()).unwrap()
}

/// The number of shaders that are helped, and that are hurt, in instructions.
fn outcome(report: &Value) -> [usize; 2] {
    ["helped", "hurt"].map(|side| report["metrics"][0][side].as_array().unwrap().len())
}

#[test]
fn a_rule_that_saturation_only_gains_from_hurts_when_it_is_applied_in_order() {
    let rule = "(('ior', ('iand', a, b), ('iand', a, c)), ('iand', a, ('ior', b, c))),";
    let alone = "(ior (iand x y) (iand x z))";
    let shared =
        "(let p (iand x y)) (let q (iand x z)) (output o (ior p q)) (output r p) (output s q)";
    let trial = tried(rule, &[alone, shared]);
    assert_eq!([outcome(&trial["ordered"]), outcome(&trial["saturation"])], [[1, 1], [1, 0]]);
    assert_eq!(trial["rules"][0]["applied"], 2);
    let text = Run::of(&mut command(["rules", "try", "-", "-e", shared]), rule).ok();
    assert!(text.contains("instructions HURT:   expr: 3 -> 4"), "{text}");

    let careful = tried(&rule.replacen("'iand'", "'iand(is_used_once)'", 2), &[alone, shared]);
    assert_eq!(outcome(&careful["ordered"]), [1, 0]);
}

#[test]
fn each_float_control_of_a_dump_holds_back_its_own_kind_of_rule() {
    let applied = |flag: &str, comment: &str| {
        let rule = format!("(('{flag}', a, 0.0), a),");
        let dump = format!(
            "shader: MESA_SHADER_FRAGMENT\nimpl main {{\n32 %0 = @load_input\n32 %1 = load_const (0x00000000)\n\
             32 %2 = fadd %0, %1 // {comment}\n@store_output (%2)\n}}\n"
        );
        tried(&rule, &[&dump])["rules"][0]["applied"] == 1
    };
    let comments = ["exact", "no-contract", "preserve:sz", "preserve:inf,nan"];
    assert_eq!(comments.map(|comment| applied("~fadd", comment)), [false, false, true, true]);
    assert_eq!(comments.map(|comment| applied("fadd(nsz)", comment)), [true, true, false, true]);
    assert_eq!(comments.map(|comment| applied("fadd(nnan)", comment)), [true, true, true, false]);
}

#[test]
fn rules_that_undo_each_other_are_pointed_out() {
    let rules = "(('ineg', a), ('imul', a, -1)), (('imul', a, -1), ('ineg', a)),";
    assert_eq!(tried(rules, &["(ineg x)"])["endless"][0], "expr");
}
