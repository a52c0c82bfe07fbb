//! What must hold for every program, tried on seeded random ones. `PROPTEST_CASES` tries more.

use eggshade::Program;
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::generate::{Sampler, any_program, smooth_program};

/// Runs `property` on random strings of choices, and shrinks one on which it panics.
fn for_random_choices(cases: u32, property: impl Fn(&[u8])) {
    let mut config = Config::default();
    config.cases = if std::env::var_os("PROPTEST_CASES").is_some() { config.cases } else { cases };
    (config.rng_seed, config.failure_persistence) = (RngSeed::Fixed(1), None);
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
            Sampler::new(&generated.program).wild();
        }
    });
}
