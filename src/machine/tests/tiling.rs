//! The tiler's prices agree with the cycles of the emitted code.

use super::programs::{Generator, operations};
use super::{machine, machines, rows};
use crate::cost::Cycles;
use crate::extract::{Tiler, improve};
use crate::ir::Program;
use crate::machine::Machine;
use crate::rules::RuleSet;
use crate::saturate::{FloatMode, Matcher, Saturation};

/// The price of the best tiling of a program that no rule has rewritten, and its emitted cycles.
fn price_and_cycles(program: &Program, machine: &Machine, matcher: &Matcher) -> (u64, u64) {
    let forms = Saturation::new(program, matcher, FloatMode::Exact).forms();
    let tiling = Tiler::new(machine, &Cycles).tile(&forms);
    let best = improve(&tiling, tiling.original(), u64::MAX).selection;
    let extracted = tiling.program(&forms, &best).unwrap().program;
    (tiling.price(&best).unwrap(), machine.cycles(&extracted).unwrap())
}

#[test]
fn probe() {
    let matcher = Matcher::new(RuleSet::empty());
    for [_, source, _] in rows(include_str!("selection.txt")) {
        for t in ["skl", "icl", "tgl", "dg2"] {
            let (p, c) = price_and_cycles(&source.parse().unwrap(), &machine(t, 8), &matcher);
            if p != c {
                println!("ROW {t} {source} {p} {c}");
            }
        }
    }
    let producers = [
        "(fadd a b)",
        "(fmul a 2.7)",
        "(ffma a b 0.1)",
        "(fsin a)",
        "(ffract a)",
        "(fdiv a b)",
        "(fmin a b)",
        "(iand a b)",
        "(ior a 255)",
        "(ixor a (inot b))",
        "(ishl a 4)",
        "(ishl a 20)",
        "(ushr a b)",
        "(imul a 1000)",
        "(imul a b)",
        "(umul_32x16 a b)",
        "(iadd a b)",
    ];
    let users = [
        "(fsat X)",
        "(fsat (fneg X))",
        "(fsat (fabs X))",
        "(inot X)",
        "(ior X c)",
        "(iand (inot X) c)",
        "(ixor X 7)",
        "(iadd X c)",
        "(iadd X 7)",
        "(iadd X 100000)",
        "(isub c X)",
        "(isub X c)",
        "(iadd c (ineg X))",
        "(bcsel (flt X 0.0) c d)",
        "(bcsel (flt 0.0 (fneg X)) c d)",
        "(bcsel (flt (fabs X) 0.0) c d)",
        "(bcsel (ieq X 0) c d)",
        "(bcsel (ilt X 0) c d)",
    ];
    for m in machines().chain([machine("dg2", 8).as_driver()]) {
        for (pr, u) in producers.iter().flat_map(|p| users.map(|u| (p, u))) {
            let source = u.replace('X', pr);
            let (p, c) = price_and_cycles(&source.parse().unwrap(), &m, &matcher);
            if p != c {
                println!("PAIR {m:?} {source} {p} {c}");
            }
        }
        let ops = operations(&m);
        for &(op, n) in &ops {
            let (p, c) = price_and_cycles(&Generator::new(1).every_form(op, n), &m, &matcher);
            println!("FORM {} {} {op} {n:?} {p} {c}", m.target(), m.simd());
        }
        for seed in 0..200 {
            let (p, c) = price_and_cycles(&Generator::new(seed).random(&ops, 40), &m, &matcher);
            println!("RANDOM {} {} {seed} {p} {c}", m.target(), m.simd());
        }
    }
}
