//! The back end, judged by the validator, the simulator and `iga64`.

mod faults;
mod iga;
mod judge;
mod programs;
mod random;
mod selection;
mod targets;

use crate::machine::{Machine, Simd, Target};

/// Every built-in target at both widths.
fn machines() -> impl Iterator<Item = Machine> {
    let widths = |name: &'static str| {
        [Simd::Eight, Simd::Sixteen].map(|simd| Machine::new(name.parse().unwrap(), simd))
    };
    Target::NAMES.iter().copied().flat_map(widths)
}

fn machine(target: &str, simd: u32) -> Machine {
    Machine::new(target.parse().unwrap(), simd.to_string().parse().unwrap())
}
