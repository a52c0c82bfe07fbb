//! Files in each released format open whole. Those in `tests/stored` are never edited: a new version
//! of a format gets a new folder.

use eggshade::{Cost, CostModel, Options, Program, RuleSet, WeightedModel};

use crate::support::{eggshade, in_crate};

fn stored(name: &str) -> String {
    std::fs::read_to_string(in_crate("tests/stored/1").join(name)).unwrap()
}

#[test]
fn a_program_keeps_its_marks_and_facts() {
    let printed = stored("program.sexp").parse::<Program>().unwrap().to_string();
    for kept in [
        "(stage vertex)",
        "(denormals flush)",
        "(input a f16 finite nonzero integral uniform)",
        "(fadd! a 1.0)",
        "precise invariant)",
        "varying)",
        "(depends t q)",
    ] {
        assert!(printed.contains(kept), "{kept} is not in\n{printed}");
    }
}

#[test]
fn rules_keep_their_names_and_liberties() {
    let mut set = RuleSet::empty();
    set.add("mine", &stored("mine.rules")).unwrap();
    let rules: Vec<_> =
        set.rules().iter().map(|rule| (rule.name(), rule.liberties().is_exact())).collect();
    let expected = ["twice", "unsigned", "factor", "chain", "narrow", "limit", "double"];
    assert_eq!(rules, expected.map(|name| (name, name != "factor")));
}

#[test]
fn a_target_has_its_new_instruction() {
    let target = "tests/stored/1/target.toml";
    let code = eggshade(["opt", "-e", "(iadd (iadd a b) c)", "--emit", "asm", "--target", target]);
    assert!(code.ok().contains("add3 "));
}

#[test]
fn a_cost_model_keeps_its_weights() {
    let model = WeightedModel::from_toml(&stored("model.toml")).unwrap();
    let result = eggshade::optimize_expr("(ffma a b c)", &Options::default()).unwrap();
    let Cost { cycles, latency, registers, .. } = result.before;
    let expected = 8 + cycles + 3 * latency + 2 * registers;
    assert_eq!(model.score(&result.original, &result.before), expected);
}

#[test]
fn results_give_their_report() {
    assert!(eggshade(["report", "tests/stored/1/results.json"]).ok().contains("6 -> 4"));
}
