//! The tiler's prices agree with the cycles of the emitted code.

use super::programs::{Generator, operations};
use super::{machine, machines};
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
fn a_producer_and_its_user_cost_what_they_are_priced_at() {
    let matcher = Matcher::new(RuleSet::empty());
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
    for machine in machines().chain([machine("dg2", 8).as_driver()]) {
        for source in producers.iter().flat_map(|made| users.map(|user| user.replace('X', made))) {
            let (price, cycles) = price_and_cycles(&source.parse().unwrap(), &machine, &matcher);
            assert_eq!(price, cycles, "{source} on {machine:?}");
        }
    }
}

/// The tiling misses what several operations share, such as the reciprocal of two divisions.
#[test]
fn random_programs_cost_about_what_they_are_priced_at() {
    let matcher = Matcher::new(RuleSet::empty());
    for machine in machines() {
        let operations = operations(&machine);
        let programs = (0..200).map(|seed| Generator::new(seed).random(&operations, 40));
        let (prices, cycles): (Vec<u64>, Vec<u64>) =
            programs.map(|program| price_and_cycles(&program, &machine, &matcher)).unzip();
        let [price, cycles] = [prices, cycles].map(|all| all.into_iter().sum::<u64>());
        assert!(price.abs_diff(cycles) <= cycles / 20, "{price} and {cycles} on {machine:?}");
    }
}
