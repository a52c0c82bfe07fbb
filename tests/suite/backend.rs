//! The simulator from the command line.

use crate::support::{Run, command, eggshade};

const PROGRAM: &str = "(input unused f32) (output less (flt x 2.0)) (output quotient (udiv n 7))";

#[test]
fn simulating_prints_what_interpreting_does() {
    let call = ["eval", "-e", PROGRAM, "unused=0", "x=1.5", "n=100"];
    let interpreted = eggshade(call).ok();
    assert!(interpreted.contains("quotient = 14"), "{interpreted}");
    for target in eggshade::Target::NAMES {
        let flags = ["--simulate", "--target", target, "--simd", "16"];
        assert_eq!(eggshade(call.iter().chain(&flags)).ok(), interpreted);
    }
}

#[test]
fn emitted_code_can_be_run_and_a_fault_in_it_is_placed() {
    let code = eggshade(["opt", "-e", "(fadd (fsqrt x) 1.0)", "--emit", "asm"]).ok();
    let run = |code: &str| Run::of(&mut command(["eval", "--assembly", "-", "x=9"]), code);
    assert!(run(&code).ok().starts_with("out = 4.0"));
    assert!(run(&code.replace('\n', "\r\n")).ok().starts_with("out = 4.0"));
    let fault = run(&code.replace("{$0.dst}", "")).fails(1);
    assert!(fault.contains("column 1: missing scoreboard wait"), "{fault}");
}

#[test]
fn a_type_that_the_target_lacks_is_refused() {
    let call = ["eval", "-e", "(input a f64) (fadd a a)", "a=1", "--simulate"];
    assert!(eggshade(call).fails(1).contains("tgl has no 64-bit types"));
    assert!(eggshade(call.iter().chain(&["--target", "skl"])).ok().starts_with("out = 2.0"));
}
