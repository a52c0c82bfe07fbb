//! What must hold for every program, tried on seeded random ones. `PROPTEST_CASES` tries more.

use eggshade::Program;
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::generate::{any_program, smooth_program};
use crate::promises;

/// Runs `property` on random strings of choices, and shrinks one on which it panics.
pub fn for_random_choices(cases: u32, property: impl Fn(&[u8])) {
    let mut config = Config::default();
    config.cases = if std::env::var_os("PROPTEST_CASES").is_some() { config.cases } else { cases };
    (config.rng_seed, config.failure_persistence) = (RngSeed::Fixed(1), None);
    config.max_shrink_iters = 300;
    let outcome = TestRunner::new(config).run(&vec(any::<u8>(), 8..160), |choices| {
        property(&choices);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn a_printed_program_reads_back() {
    for_random_choices(1000, |choices| {
        for generated in [any_program(choices), smooth_program(choices)] {
            let printed = generated.program.to_string();
            assert_eq!(printed.parse::<Program>().as_ref(), Ok(&generated.program), "{printed}");
        }
    });
}

#[test]
fn exact_mode_never_changes_a_bit() {
    for_random_choices(400, promises::exact_keeps_every_bit);
}

#[test]
fn looser_modes_stay_close_and_cost_no_more() {
    for_random_choices(150, promises::loose_stays_close);
}

#[test]
fn looser_modes_keep_what_is_precise_or_invariant() {
    for_random_choices(200, promises::loose_keeps_what_is_marked);
}

#[test]
fn a_liberty_changes_no_value_that_does_not_depend_on_it() {
    for_random_choices(150, promises::a_liberty_reaches_no_other_value);
}
