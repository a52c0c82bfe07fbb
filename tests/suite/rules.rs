//! `eggshade rules`, and rules of one's own.

use crate::support::{Run, Scratch, command, eggshade, in_crate};

const WRONG: &str = "(rule add-zero (fadd a 0.0) => a)";
const FROM_MESA: &str = "# 7a + a\n(('~fadd', ('fmul', a, 7.0), a), ('fmul', a, 8.0)),\n";

fn piped(args: &[&str], text: &str) -> Run {
    Run::of(&mut command(args), text)
}

fn records(output: &str) -> Vec<serde_json::Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_refuted_rule_fails_the_check_with_its_counterexample() {
    let run = piped(&["rules", "check", "--sample", "--format", "json", "-"], WRONG);
    let example = &records(&run.stdout)[0]["counterexample"];
    assert_eq!(example["inputs"][0][1], "-0.0");
    assert_eq!(example["difference"], "signed-zero");
    assert!(run.fails(1).contains("1 of 1 rule failed"));
}

#[test]
fn without_z3_rules_are_sampled_and_the_check_says_so() {
    let check = |more: &[&str]| {
        Run::of(command(["rules", "check", "-"]).args(more).env("PATH", ""), FROM_MESA)
    };
    let run = check(&[]);
    assert!(run.stderr.contains("only tested by sampling"), "{run:?}");
    assert!(run.ok().starts_with("tested   stdin:2  sampled without z3"));
    check(&["--require-proof"]).fails(1);
    assert!(check(&["--z3", "no-such-z3"]).fails(1).contains("cannot run z3"));
}

#[test]
#[ignore = "needs z3"]
fn with_z3_a_rule_is_proved_or_found_vacuous() {
    assert!(
        piped(&["rules", "check", "--require-proof", "-"], FROM_MESA).ok().starts_with("proved")
    );
    let run = piped(&["rules", "check", "-"], "(rule never (ineg a) => a (if (ult a 0)))");
    assert!(run.stdout.starts_with("vacuous"), "{run:?}");
    run.fails(1);
}

#[test]
fn a_bad_file_does_not_stop_the_others() {
    let run =
        piped(&["rules", "check", "--sample", "-", "rules/sums.rules"], "(rule r (fad a) => a)");
    assert!(run.stdout.contains("add-zero"));
    assert!(run.fails(1).contains("stdin: line 1, column 10: unknown opcode `fad`"));
}

#[test]
fn the_list_reads_back_as_the_same_rules() {
    let listed = eggshade(["rules", "list"]).ok();
    let texts =
        |json: String| records(&json).iter().map(|rule| rule["text"].clone()).collect::<Vec<_>>();
    let builtin = texts(eggshade(["rules", "list", "--format", "json"]).ok());
    assert!((100..=600).contains(&builtin.len()), "{} rules", builtin.len());
    assert_eq!(texts(piped(&["rules", "list", "--format", "json", "-"], &listed).ok()), builtin);
    assert!(
        eggshade(["rules", "list", "--only", "summs"]).fails(2).contains("did you mean `sums`?")
    );
}

#[test]
fn a_pasted_rule_fires_only_in_the_modes_that_it_is_right_in() {
    // Mesa leaves this unmarked, but a NaN gives 0 on the right.
    let pasted = "(('bcsel', ('flt', a, 0.0), 0.0, ('fsqrt', a)), ('fsqrt', ('fmax', a, 0.0))),";
    let scratch = Scratch::with([("pasted.py", pasted)]);
    let file = scratch.path("pasted.py");
    let groups = records(&eggshade(["rules", "list", "--format", "json"]).ok());
    let mut groups: Vec<_> = groups.iter().map(|rule| rule["group"].as_str().unwrap()).collect();
    groups.dedup();
    for (mode, fires) in [("exact", false), ("relaxed", false), ("fast", true)] {
        let mut opt =
            command(["opt", "-e", "(bcsel (flt x 0.0) 0.0 (fsqrt x))", "--float", mode, "--rules"]);
        opt.arg(&file).args(groups.iter().flat_map(|group| ["--disable", group]));
        assert_eq!(Run::of(&mut opt, "").ok().contains("fmax"), fires, "{mode}");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_audit_expands_a_tree_and_judges_what_tiger_lake_enables() {
    let tree = in_crate("tests/mesa");
    let output =
        eggshade(["rules", "audit", "--sample", "--format", "json", tree.to_str().unwrap()]).ok();
    let found: Vec<_> = records(&output)
        .iter()
        .map(|r| format!("{} {}", r["name"], r["verdict"]).replace('"', ""))
        .collect();
    assert_eq!(
        found,
        [
            "early:1 refuted",
            "early:2 null",
            "early:4 tested",
            "early:5 tested",
            "late:1 tested",
            "late:2 tested"
        ]
    );
    assert!(eggshade(["rules", "audit", "rules"]).fails(1).contains("has no src/compiler/nir"));
}

#[test]
fn fusion_depends_on_what_a_rule_says_and_not_on_its_name() {
    let fuses = |rule: &str| {
        let mut options = eggshade::Options::default();
        options.rules.disable("sums").unwrap();
        options.rules.add("mine.rules", rule).unwrap();
        let result = eggshade::optimize_expr("(fadd (fmul a b) c)", &options).unwrap();
        result.program.to_string().contains("ffma")
    };
    assert!(fuses("(rule split (ffma x y z) => (fadd z (fmul y x)) (takes rounding signed-zero))"));
    assert!(!fuses("(rule unfuse (ffma a 1.0 b) => (fadd a b))"));
    assert!(!fuses("(rule unfuse (ffma@16 a b c) => (fadd (fmul a b) c) (takes rounding))"));
}
