//! `eggshade suggest`, on corpora of a few expressions.

use serde_json::Value;

use crate::support::eggshade;

fn arguments<'a>(corpus: &[&'a str], flags: &[&'a str]) -> Vec<&'a str> {
    let programs = corpus.iter().flat_map(|&program| ["-e", program]);
    ["suggest"].into_iter().chain(flags.iter().copied()).chain(programs).collect()
}

fn rules(corpus: &[&str], flags: &[&str]) -> Vec<Value> {
    let flags = [flags, &["--sample", "--format", "json"]].concat();
    let found: Value = serde_json::from_str(&eggshade(arguments(corpus, &flags)).ok()).unwrap();
    found["rules"].as_array().unwrap().clone()
}

fn lines(corpus: &[&str], flags: &[&str]) -> Vec<String> {
    rules(corpus, flags).iter().map(|rule| rule["mesa"].as_str().unwrap().to_owned()).collect()
}

const SCALINGS: [&str; 3] = [
    "(fsin (fmul (fmul x 3.0) 5.0))",
    "(fmax (fmul 0.25 (fmul (fsqrt y) 7.0)) z)",
    "(output p (fmul (fmul x 1.5) 9.0)) (output q (fmul (fmul y 1.5) 11.0))",
];

#[test]
fn a_win_is_cut_down_generalized_and_counted() {
    let [rule] = &rules(&SCALINGS, &[])[..] else { panic!("{:?}", lines(&SCALINGS, &[])) };
    let line = "(('~fmul', ('fmul(is_used_once)', a, '#b'), '#c'), ('fmul', a, ('fmul', b, c))),";
    assert_eq!(rule["mesa"], line);
    assert_eq!(["helped", "hurt", "sites", "cycles"].map(|key| &rule[key]), [3, 0, 4, 8]);
    assert_eq!(rule["proved"], false);
}

#[test]
fn near_twins_are_one_suggestion_and_the_shortest_leads() {
    let (deep, short) = ("(ior (ior (iand a b) d) (iand a c))", "(ior (iand a b) (iand a c))");
    let corpus = [deep, deep, deep, short, short, "(ixor (iand a b) (iand a c))"];
    let [rule] = &rules(&corpus, &[])[..] else { panic!("{:?}", lines(&corpus, &[])) };
    let left = "(('ior', ('iand(is_used_once)', a, b), ('iand(is_used_once)', a, c)), ";
    assert!(rule["mesa"].as_str().unwrap().starts_with(left), "{rule}");
    assert_eq!(rule["twins"].as_array().unwrap().len(), 2);
}

#[test]
fn a_rule_has_a_tilde_only_if_it_rounds() {
    let corpus = [SCALINGS[0], "(ixor (ushr x 5) (ushr y 5))"];
    let exact = lines(&corpus, &["--float", "exact"]);
    assert!(
        exact.len() == 1 && exact[0].starts_with("(('ixor'") && !exact[0].contains('5'),
        "{exact:?}"
    );
    assert_eq!(lines(&corpus, &[]).len(), 2);
    assert_eq!(lines(&corpus, &["--top", "1"]).len(), 1);
}

#[test]
fn what_mesa_could_not_rewrite_gives_no_rule() {
    let shared = "(let t (fmul x 3.0)) (output p (fmul t 5.0)) (output q t)";
    let invariant = "(stage vertex) (fmul (fmul x 3.0) 5.0)";
    assert_eq!(lines(&[shared, invariant, "(fmul (fmul! x 3.0) 5.0)", "x"], &[]), [""; 0]);
}

#[test]
#[ignore = "needs z3"]
fn rules_check_reads_the_output_back_and_proves_it() {
    let others = ["(fadd (fmul a b) (fmul a c))", "(ixor (ushr x 5) (ushr y 5))", SCALINGS[0]];
    let output = eggshade(arguments(&others, &["--z3", "z3"])).ok();
    let count = output.lines().filter(|line| line.starts_with('(')).count();
    assert!(count >= 3, "{output}");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("missing.py");
    std::fs::write(&file, output).unwrap();
    let check = ["rules", "check", file.to_str().unwrap(), "--z3", "z3", "--format", "json"];
    assert_eq!(eggshade(check).ok().matches("\"proved\"").count(), count);
}
