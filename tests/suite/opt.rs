//! `eggshade opt`: its inputs, its output and its exit statuses.

use std::fs;

use eggshade::Program;
use serde_json::Value;

use crate::promises::ports;
use crate::support::{Run, Scratch, command, eggshade};

const LIGHT: &str = "tests/shaders/light.sexp";
const GLOW: &str = "tests/shaders/glow.nir";
const FUSABLE: &str = "(fadd (fmul a b) c)";

fn records(json: &str) -> Vec<Value> {
    json.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn names(json: &str) -> Vec<String> {
    records(json).iter().map(|record| record["name"].as_str().unwrap().replace('\\', "/")).collect()
}

#[test]
fn the_text_output_is_a_program_under_its_cost() {
    let text = eggshade(["opt", "-e", FUSABLE]).ok();
    assert!(text.starts_with("; expr: instructions 2 -> 1, cycles 4 -> 2, latency "), "{text}");
    assert_eq!(
        text.parse::<Program>().unwrap().opcodes().map(|op| op.name()).collect::<String>(),
        "ffma"
    );
}

#[test]
fn a_record_sums_its_regions() {
    let json = eggshade(["opt", GLOW, "--format", "json", "--emit", "asm", "--target", "skl"]).ok();
    let [record] = &records(&json)[..] else { panic!("{json}") };
    assert_eq!((&record["version"], &record["target"]), (&1.into(), &"skl".into()));
    assert!(record["milliseconds"].as_f64().unwrap() > 0.0);
    let regions = record["regions"].as_array().unwrap();
    assert!(regions.len() > 1);
    for side in ["before", "after"] {
        let figures = |name| {
            regions.iter().map(move |own| own[format!("cost_{side}")][name].as_u64().unwrap())
        };
        for name in ["instructions", "cycles", "latency"] {
            assert_eq!(record[side][name], figures(name).sum::<u64>());
        }
        assert_eq!(record[side]["registers"], figures("registers").max().unwrap());
    }
    for region in regions {
        let program = |side: &str| region[side].as_str().unwrap().parse::<Program>().unwrap();
        assert!(ports(&program("before")) == ports(&program("after")));
        assert!(region["asm"].is_string() && region["asm_before"].is_string());
    }
    assert!(record["after"]["cycles"].as_u64() < record["before"]["cycles"].as_u64());
}

#[test]
fn no_effort_changes_nothing() {
    for record in
        records(&eggshade(["opt", LIGHT, GLOW, "--effort", "none", "--format", "json"]).ok())
    {
        assert_eq!(record["before"], record["after"]);
        assert!(
            record["regions"].as_array().unwrap().iter().all(|own| own["before"] == own["after"])
        );
    }
}

#[test]
fn the_threads_change_no_byte() {
    let run =
        |jobs| eggshade(["opt", GLOW, LIGHT, GLOW, "-e", FUSABLE, "--emit", "asm", "-j", jobs]);
    let one = run("1");
    assert_eq!(one, run("5"));
    assert!(one.stderr.starts_with("4 shaders: instructions ") && one.ok().contains("mad"));
}

#[test]
fn the_flags_reach_the_optimizer() {
    let has = |flags: &[&str], program, text: &str| {
        eggshade([&["opt", "-e", program], flags].concat()).ok().contains(text)
    };
    assert!(has(&[], FUSABLE, "ffma") && has(&["--float", "FAST"], FUSABLE, "ffma"));
    assert!(
        !has(&["--float", "exact"], FUSABLE, "ffma")
            && !has(&["--stage", "vertex"], FUSABLE, "ffma")
    );
    assert!(has(&["--simd", "16", "--emit", "asm"], FUSABLE, "(16|M0)"));
    assert!(has(&["--target", "cost/skl.toml", "--emit", "asm"], "(flrp a b c)", "lrp "));
    let factorable = "(fadd (fmul a 3.0) (fmul a 5.0))";
    assert!(has(&[], factorable, "8.0"));
    for flags in [&["--no-builtin-rules"][..], &["--node-limit", "1"]] {
        assert!(!has(flags, factorable, "8.0"), "{flags:?}");
    }
}

#[test]
fn a_misspelt_flag_value_gets_a_suggestion() {
    for (flag, typed, meant) in [
        ("--target", "tlg", "tgl"),
        ("--float", "relax3d", "relaxed"),
        ("--effort", "quik", "quick"),
        ("--stage", "vertx", "vertex"),
        ("--cost", "cycle", "cycles"),
        ("--emit", "asn", "asm"),
        ("--format", "jsno", "json"),
        ("--simd", "32", "16"),
        ("--disable", "summs", "sums"),
    ] {
        let message = eggshade(["opt", "-e", "a", flag, typed]).fails(2);
        assert!(message.contains(typed) && message.contains(meant), "{message}");
    }
    assert!(eggshade(["opt"]).fails(2).contains("no input"));
}

#[test]
fn a_folder_is_searched_in_order_and_a_bad_file_stops_nothing() {
    let scratch = Scratch::with([
        ("in/b.sexp", FUSABLE),
        ("in/a.SEXP", "(fadd a"),
        ("in/deep/größe 1.nir", FUSABLE),
        ("in/notes.txt", "("),
        ("in/._b.sexp", "\0"),
    ]);
    fs::create_dir(scratch.path("empty")).unwrap();
    let run = scratch.run(["opt", "missing.sexp", "in", "empty", "--format", "json", "-q"]);
    assert_eq!(names(&run.stdout), ["in/b.sexp", "in/deep/größe 1.nir"]);
    let errors = run.fails(1).replace('\\', "/");
    let places: Vec<_> =
        errors.lines().filter_map(|line| line.strip_prefix("error: ")?.split(':').next()).collect();
    assert_eq!(places, ["missing.sexp", "in/a.SEXP", "empty"]);
}

#[test]
fn a_folder_is_mirrored() {
    let scratch = Scratch::with([
        ("in/a.nir", "(fneg x)"),
        ("in/a.sexp", "(fabs x)"),
        ("in/deep/b.nir", FUSABLE),
    ]);
    assert_eq!(scratch.run(["opt", "in", "-o", "out"]).ok(), "");
    assert_eq!(scratch.files("out"), ["a.nir.sexp", "a.sexp", "deep/b.sexp"]);
    assert!(
        scratch.text("out/a.sexp").contains("fabs")
            && scratch.text("out/deep/b.sexp").contains("ffma")
    );

    scratch.run(["opt", "in", "-o", "all.jsonl", "--format", "json"]).ok();
    assert_eq!(names(&scratch.text("all.jsonl")).len(), 3);
    let clash = scratch.run(["opt", "in/a.sexp", "out/a.sexp", "-o", "both/"]).fails(1);
    assert!(clash.contains("another input's result has this name"), "{clash}");
}

#[test]
fn a_log_gives_a_record_for_each_shader() {
    let dump = fs::read_to_string(crate::support::in_crate(GLOW)).unwrap();
    let log = format!(
        "starting\n{dump}\nlinking\n{}",
        dump.replace("source_blake3: {0x", "source_blake3: {0x1")
    );
    let json =
        Run::of(&mut command(["opt", "-", "--format", "json", "--effort", "none"]), log).ok();
    assert_eq!(names(&json), ["stdin#1", "stdin#2"]);
}

#[test]
fn an_unsound_rule_is_named_and_its_result_dropped() {
    let scratch = Scratch::with([("mine.rules", "(rule too-good (idiv a b) => (iand a b))")]);
    let run = scratch.run(["opt", "-e", "(idiv x y)", "--rules", "mine.rules"]);
    assert!(
        run.stderr.starts_with("warning: expr: the rule `too-good` gave a wrong result"),
        "{run:?}"
    );
    assert!(run.ok().contains("(idiv x y)"));
    let quiet =
        scratch.run(["opt", "-e", "(idiv x y)", "--rules", "mine.rules", "--disable", "mine"]);
    assert_eq!(quiet.stderr, "");
}

#[test]
fn a_time_limit_says_when_it_strikes() {
    let stderr = |seconds| eggshade(["opt", LIGHT, "--time-limit", seconds]).stderr;
    assert!(stderr("0").contains("the time limit struck"));
    assert_eq!(stderr("1e9"), "");
}
