//! The fuzzer: one binary for all targets, of which `FUZZ_TARGET` names one. `run` starts it.

#![no_main]

#[path = "../suite/generate.rs"]
mod generate;
#[path = "../suite/promises.rs"]
mod promises;
mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Fuzz> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = targets::ALL.iter().find(|&&(own, _)| own == name);
    target.expect("FUZZ_TARGET names a folder of tests/fuzz/inputs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
