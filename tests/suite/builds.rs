//! Runs the recipes of `docs/builds.md`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Run, Scratch, in_crate};

/// The page's code in one language.
fn recipes(language: &str) -> String {
    let blocks = include_str!("../../docs/builds.md").split("\n```");
    blocks.filter_map(|block| block.strip_prefix(language)).collect::<Vec<_>>().join("\n")
}

/// Runs a script in a folder that has these files, and a shader with a space in its name.
fn build(files: &[(&str, &str)], script: &str) -> Scratch {
    let shader =
        fs::read_to_string(in_crate("tests/modules/regressions/terrain-splat.frag")).unwrap();
    let scratch = Scratch::with(files.iter().copied().chain([("shaders/a b.frag", &*shader)]));
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", &format!("PATH=$0:$PATH\n{script}")]);
    shell.arg(Path::new(BINARY).parent().unwrap()).current_dir(scratch.path(""));
    Run::of(shell.env("PARALLEL_HOME", scratch.path("")), "").ok();
    scratch
}

#[test]
#[ignore = "needs cmake, make and glslang"]
fn cmake_builds_optimized_modules() {
    let scratch =
        build(&[("CMakeLists.txt", &recipes("cmake"))], "cmake -B out; cmake --build out");
    let [plain, better] =
        ["plain.spv", "spv"].map(|end| scratch.path(&format!("out/a b.frag.{end}")));
    assert_ne!(fs::read(plain).unwrap(), fs::read(better).unwrap());
}

#[test]
#[ignore = "needs glslang"]
fn a_build_script_embeds_a_module() {
    let main = r#"fn main() {
        assert_eq!(include_bytes!(concat!(env!("OUT_DIR"), "/a b.frag.spv"))[..4], [3, 2, 35, 7]);
    }"#;
    let manifest = "[package]\nname = 'game'\nedition = '2024'\n[workspace]";
    let files = [("Cargo.toml", manifest), ("build.rs", &recipes("rust")), ("src/main.rs", main)];
    build(&files, "cargo run --offline --target-dir target");
}

#[test]
#[ignore = "needs glslang, spirv-tools, GNU parallel and Mesa"]
fn the_shell_recipes_run_one_after_another() {
    let scratch = build(&[], &recipes("sh"));
    assert_eq!(scratch.files("release"), ["a b.frag.spv"]);
    assert_eq!(scratch.files("batch"), ["plain/a b.frag.spv"]);
    assert!(scratch.text("report.html").contains("instructions (mesa:lnl)"));
}
