//! The back end, checked by the validator, the simulator and `iga64`.

mod faults;
mod iga;
mod oracle;
mod programs;
mod random;
mod selection;
mod targets;
mod tiling;

use crate::machine::{Machine, Target};

/// Every built-in target at each of its widths.
fn machines() -> impl Iterator<Item = Machine> {
    let widths = |name: &'static str| {
        let target: Target = name.parse().unwrap();
        target.widths().to_vec().into_iter().map(move |simd| Machine::new(target.clone(), simd))
    };
    Target::NAMES.iter().copied().flat_map(widths)
}

fn machine(target: &str, simd: u32) -> Machine {
    Machine::new(target.parse().unwrap(), simd.to_string().parse().unwrap())
}

fn narrowest(target: &str) -> Machine {
    machines().find(|machine| machine.target().name() == target).unwrap()
}

/// The rows of a table whose three columns are separated by ` | `.
fn rows(table: &str) -> impl Iterator<Item = [&str; 3]> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split(" | ").collect::<Vec<_>>().try_into().expect(line))
}
