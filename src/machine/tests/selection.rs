//! Selection uses what each machine offers, and the figures follow the model.

use super::oracle::check;
use super::{machine, narrowest, rows};
use crate::cost::Cost;
use crate::ir::{Builder, Op, Program, Type};
use crate::machine::{Assembly, Machine, Unsupported};

fn cost(source: &str, machine: &Machine) -> Cost {
    machine.compile(&source.parse().unwrap()).unwrap().cost()
}

#[test]
fn each_case_gets_the_expected_instructions() {
    for [targets, source, expected] in rows(include_str!("selection.txt")) {
        let program: Program = source.parse().unwrap();
        for target in targets.replace("all", "skl icl tgl dg2 lnl").split(' ') {
            let machine =
                if target == "driver" { machine("dg2", 8).as_driver() } else { narrowest(target) };
            assert!(check(&program, &machine, 4) > 0, "{source}");
            let text = machine.compile(&program).unwrap().assembly(&program);
            let lines =
                text.lines().filter(|line| !line.starts_with("//") && !line.starts_with("sync"));
            let mut opcodes: Vec<_> = lines
                .filter_map(|line| line.split(' ').find(|word| !word.starts_with('(')))
                .collect();
            opcodes.sort_unstable();
            assert_eq!(opcodes.join(" "), expected, "{source} on {target}:\n{text}");
        }
    }
}

#[test]
fn uniform_work_is_done_once() {
    let source = "(input u f32 uniform) (input v f32 uniform) (fmul x (fadd u (fsqrt v)))";
    assert_eq!(cost(source, &machine("tgl", 16)).cycles, 4 + 2 + 4);
    assert_eq!(cost(&source.replace(" uniform", ""), &machine("tgl", 16)).cycles, 8 + 4 + 4);
}

#[test]
fn latency_follows_mesas_model() {
    let source = "(fmul (frcp (fmul a b)) (fadd c d))";
    for (target, simd, latency) in
        [("skl", 8, 30), ("skl", 16, 38), ("icl", 8, 32), ("icl", 16, 40), ("tgl", 8, 32)]
    {
        assert_eq!(cost(source, &machine(target, simd)).latency, latency, "{target} {simd}");
    }
    let time = |code: &str| Assembly::parse(code, &machine("icl", 8)).unwrap().latency();
    assert_eq!(time("mad (8|M0) r1<1>:f r2<8;1>:f r3<8;1>:f r4<1>:f"), 2);
    assert_eq!(time("mad (8|M0) r1<1>:f r2<8;1>:f r3<8;1>:f r5<1>:f"), 3, "a bank conflict");
    let sample = "send.smpl (8|M0) r8 r1 r16 0x40 0x02420002 // wr:1+1, rd:4\nmov (8|M0) r1<1>:f r11<1;1,0>:f";
    assert_eq!(time(sample), 2 + 754 + 2);
}

#[test]
fn xe2_is_timed_by_the_32_bytes_but_busy_for_whole_registers() {
    let source = "(fmul (frcp (fmul a b)) (fadd c d))";
    assert_eq!(
        cost(source, &machine("lnl", 16)).latency,
        cost(source, &machine("dg2", 16)).latency
    );
    let uniform = "(input u f32 uniform) (fmul x (fadd u 1.5))";
    assert_eq!([16, 32].map(|simd| cost(uniform, &machine("lnl", simd)).cycles), [4 + 4, 4 + 8]);
    let time = |code: &str| Assembly::parse(code, &machine("lnl", 16)).unwrap().latency();
    assert_eq!(time("mad (16|M0) r1<1>:f r2<8;1>:f r3<8;1>:f r32<1>:f"), 4);
    assert_eq!(time("mad (16|M0) r1<1>:f r2<8;1>:f r3<8;1>:f r4<1>:f"), 6, "a bank conflict");
}

#[test]
fn a_width_that_the_target_lacks_is_refused_with_those_that_it_has() {
    let refusal =
        Assembly::compile(&"(fadd a b)".parse().unwrap(), &machine("lnl", 8)).unwrap_err();
    assert_eq!(refusal.to_string(), "lnl has no SIMD8; it has SIMD16 and SIMD32");
    let fault = Assembly::parse("nop", &machine("tgl", 32)).unwrap().validate().unwrap_err();
    assert_eq!(fault.message(), "tgl has no SIMD32; it has SIMD8 and SIMD16");
}

/// `count` chains of `length` multiplications.
fn chains(count: usize, length: usize) -> String {
    let chain =
        |i| format!("(output o{i} {}x{i}{})", "(fmul ".repeat(length), " 1.5)".repeat(length));
    (0..count).map(chain).collect()
}

#[test]
fn the_scheduler_interleaves_chains_but_not_into_spilling() {
    let few = cost(&chains(6, 10), &machine("tgl", 8));
    assert_eq!(few.latency, few.cycles, "six chains hide each other's latency");
    let many = cost(&chains(300, 4), &machine("tgl", 16));
    assert!(many.spills == 0 && many.latency < many.cycles * 11 / 10, "{many:?}");
}

#[test]
fn an_input_arrives_after_the_outputs_that_it_depends_on() {
    // The longer path is the texel's, so the scheduler would start there if it could.
    let source = "(output colour (fsin (fsin (fsin texel)))) (output coordinate (fsat x))
                  (depends texel coordinate)";
    let text =
        Assembly::compile(&source.parse().unwrap(), &Machine::default()).unwrap().to_string();
    assert!(text.find("// out coordinate").unwrap() < text.find("// in texel").unwrap(), "{text}");
}

#[test]
fn a_type_that_the_target_lacks_is_refused_by_name() {
    let program = "(input a f64) (fadd a a)".parse().unwrap();
    let refusal = Assembly::compile(&program, &machine("tgl", 8)).unwrap_err();
    assert!(matches!(refusal, Unsupported::Size { .. }));
    assert_eq!(refusal.to_string(), "tgl has no 64-bit types");
}

#[test]
fn a_deep_program_needs_no_deep_stack() {
    let mut builder = Builder::new();
    let (x, y) = (builder.input("x", Type::F32), builder.input("y", Type::F32));
    let last = (0..20_000).fold(x, |value, _| {
        let test = builder.op(Op::Flt, &[value, y]).unwrap();
        builder.op(Op::Bcsel, &[test, value, x]).unwrap()
    });
    builder.output("out", last);
    let program = builder.finish().unwrap();
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let thread = small.spawn(move || Machine::default().compile(&program).unwrap().cost());
    assert_eq!(thread.unwrap().join().unwrap().instructions, 40_000);
}
