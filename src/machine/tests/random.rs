//! Emitted code computes its program.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::oracle::check;
use super::programs::{Generator, operations, wide};
use super::{machine, machines};
use crate::ir::{Op, Size};

#[test]
fn every_opcode_computes_what_the_interpreter_does() {
    for (seed, machine) in (0..).zip(machines()) {
        for (op, n) in operations(&machine) {
            let compared = check(&Generator::new(seed).every_form(op, n), &machine, 6);
            assert!(compared > 0, "nothing of {op}@{n:?} was compared");
        }
    }
}

#[test]
fn every_opcode_is_supported_wherever_its_types_exist() {
    for machine in machines() {
        let wide_types = machine.target().hardware().wide_types;
        for (op, n) in Op::ALL.iter().flat_map(|&op| op.sizes().iter().map(move |&n| (op, n))) {
            let mut slots = op.operands().iter().copied().chain([op.result()]);
            let has_types = wide_types || slots.all(|slot| slot.size_at(n) != Size::B64);
            assert_eq!(machine.supports(op, n), has_types, "{op}@{n:?} on {machine:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, max_shrink_iters: 20, ..ProptestConfig::default() })]

    #[test]
    fn random_programs_compute_what_the_interpreter_does(length in 1..60usize, seed: u64) {
        for machine in machines().chain([machine("tgl", 8).as_driver()]) {
            check(&Generator::new(seed).random(&operations(&machine), length), &machine, 2);
        }
    }
}

#[test]
fn values_that_do_not_fit_leave_and_arrive_again() {
    let program = wide(296);
    for machine in machines() {
        assert!(check(&program, &machine, 1) > 0);
        let cost = machine.compile(&program).unwrap().cost();
        let fit = 127 / u64::from(4 * machine.simd().lanes() / machine.register_bytes());
        assert!((296 - fit..296 - fit + 8).contains(&cost.spills), "{cost:?} on {machine:?}");
        assert!(cost.registers <= 127);
    }
}

#[test]
fn long_random_programs_survive_register_and_flag_pressure() {
    for (seed, machine) in (0..).zip(machines()) {
        assert!(check(&Generator::new(seed).random(&operations(&machine), 1500), &machine, 1) > 0);
    }
}
