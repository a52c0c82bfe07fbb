//! Every input and every command goes through one pipeline, so they all report the same result.

use serde_json::Value;

use crate::spirv::{blend, bytes_of};
use crate::support::{Scratch, eggshade};

fn json(text: String) -> Value {
    serde_json::from_str(&text).unwrap()
}

#[test]
fn printing_explaining_and_writing_a_module_agree() {
    let scratch = Scratch::with([("m.spv", bytes_of(&blend()))]);
    let run =
        |args: &[&str]| json(scratch.run([args, &["m.spv", "--format", "json"]].concat()).ok());
    let (printed, written) = (run(&["opt"]), run(&["opt", "-o", "out.spv"]));
    assert_eq!(printed["after"], written["after"]);
    assert_ne!(scratch.files("").len(), 1);

    let explained = run(&["explain"]);
    let regions = explained["regions"].as_array().unwrap().iter();
    let cycles: u64 = regions.map(|region| region["after"]["cycles"].as_u64().unwrap()).sum();
    assert_eq!(written["after"]["cycles"], cycles);
}

#[test]
fn saturate_can_run_the_schedule_of_opt() {
    let file = "tests/shaders/light.sexp";
    for effort in ["quick", "default"] {
        let run = |args: &[&str]| {
            json(eggshade([args, &[file, "--effort", effort, "--format", "json"]].concat()).ok())
        };
        let (optimized, observed) = (run(&["opt"]), run(&["saturate", "--scheduler", "opt"]));
        let rows = observed["runs"][0]["iterations"].as_array().unwrap();
        assert_eq!(rows.last().unwrap()["best_cost"], optimized["after"]["cycles"]);
        assert_eq!(optimized["regions"][0]["statistics"]["rounds"], rows.len() - 1);
    }
}

#[test]
fn the_ir_is_printed_after_each_stage() {
    for input in [&["-e", "(fadd (fmul a b) (fmul a c))"][..], &["tests/spirv/blend.wgsl"]] {
        let (plain, staged) = (["opt"].as_slice(), ["opt", "--print-stages"].as_slice());
        let [plain, staged] = [plain, staged].map(|args| eggshade([args, input].concat()));
        let headings = staged.stderr.lines().filter_map(|line| line.strip_prefix(";;; after "));
        assert_eq!(headings.collect::<Vec<_>>(), ["read", "protect", "propose", "judge", "write"]);
        assert!(staged.stderr.contains("(output "));
        assert_eq!(plain.ok(), staged.ok());
    }
}

#[test]
fn explain_says_why_a_cheaper_form_is_not_written() {
    let source =
        "@fragment fn f(@location(0) p: vec4f) -> @location(0) f32 { return p.x * p.y + p.z; }";
    let report = Scratch::with([("a.wgsl", source)]).run(["explain", "a.wgsl"]).ok();
    assert!(report.contains("a driver is expected to do as well with the input"), "{report}");
}
