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

#[test]
fn a_target_runs_at_its_narrowest_width_and_names_them_all_if_it_lacks_one() {
    let call = ["opt", "-e", "(fadd a b)", "--emit", "asm", "--target", "lnl"];
    let with = |simd| eggshade(call.iter().chain(&["--simd", simd]));
    assert!(eggshade(call).ok().contains("add (16|M0)"));
    assert!(with("32").ok().contains("add (32|M0)"));
    assert!(with("8").fails(2).contains("lnl has no SIMD8; it has SIMD16 and SIMD32"));
}

#[test]
fn experiments_take_the_nearest_width_of_another_target_unless_widths_are_swept() {
    let source = "(fadd (fmul a b) (fmul a c))";
    assert!(eggshade(["compare", "-e", source]).ok().contains("cycles@lnl"));
    let compare = ["compare", "-e", source, "--target", "lnl", "--simd", "32"];
    assert!(eggshade(compare).ok().contains("cycles@tgl"));

    let sweep =
        |first, second| eggshade(["saturate", "-e", source, "--sweep", first, "--sweep", second]);
    assert!(sweep("seed=1", "target=tgl,lnl").ok().contains("target=lnl"));
    assert!(sweep("simd=16,32", "target=lnl").ok().contains("simd=32 target=lnl"));
    for (first, second) in [("simd=8", "target=tgl,lnl"), ("target=tgl,lnl", "simd=8")] {
        assert!(sweep(first, second).fails(1).contains("lnl has no SIMD8"));
    }
}
