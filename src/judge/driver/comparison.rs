//! Comparing what a driver makes of two forms of a module.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Driver, DriverFailure, Executable};
use crate::formats::spirv::in_host_order;

/// A driver's figures for a module, summed over its entry points. All but `cycles_per_lane` are for
/// the narrowest SIMD width that both sides of a [`Comparison`] have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Figures {
    /// Machine instructions.
    pub instructions: u64,
    /// The driver's measure of the time that one thread takes.
    pub cycles: u64,
    /// Cycles over lanes, at the width where that is least.
    pub cycles_per_lane: f64,
    /// The values that did not fit into registers.
    pub spills: u64,
    /// How many threads can be resident at once. More is better.
    pub waves: u64,
    /// The loops that were not unrolled.
    pub loops: u64,
}

/// What one driver makes of a module before and after a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The driver's name.
    pub name: String,
    /// The figures before.
    pub before: Figures,
    /// The figures after.
    pub after: Figures,
    /// Whether an entry point has more instructions, cycles per lane or spills, or fewer waves, or
    /// none of its old SIMD widths.
    #[serde(default)]
    pub is_worse: bool,
}

/// The code of an entry point, by its width.
type Widths = BTreeMap<u64, Executable>;

impl Comparison {
    /// Has a driver compile two forms of a module, each in either byte order.
    pub fn new(driver: &dyn Driver, before: &[u32], after: &[u32]) -> Result<Self, DriverFailure> {
        let [before, after] = [before, after].map(|own| in_host_order(own).unwrap_or(own.into()));
        let modules = [&*before, &*after];
        let distinct = &modules[..if before == after { 1 } else { 2 }];
        let code: Vec<_> =
            super::compile(driver, distinct).into_iter().collect::<Result<_, _>>()?;
        Ok(Comparison::of(driver.name(), &code[0], &code[code.len() - 1]))
    }

    pub(crate) fn of(name: &str, before: &[Executable], after: &[Executable]) -> Comparison {
        let (old, new) = (by_entry(before), by_entry(after));
        let (before, after, is_worse) = Default::default();
        let mut all = Comparison { name: name.to_owned(), before, after, is_worse };
        for (entry, old) in &old {
            let new = new.get(entry);
            let width = old.keys().find(|width| new.is_some_and(|new| new.contains_key(width)));
            let [old, new] = [old, new.unwrap_or(old)].map(|side| Figures::at(side, width));
            all.is_worse |= width.is_none()
                || new.instructions > old.instructions
                || new.cycles_per_lane > old.cycles_per_lane
                || new.spills > old.spills
                || new.waves < old.waves;
            all.before.add(&old);
            all.after.add(&new);
        }
        all
    }

    /// Whether it is known to be no worse. A driver counts a loop as if it ran a fixed number of
    /// times, so its cycles say nothing once the loops have changed.
    pub(crate) fn is_safe(&self) -> bool {
        !self.is_worse && self.before.loops == self.after.loops
    }
}

/// A driver may compile an entry point twice at one width, as Adreno's does for binning. Each
/// repetition is compared as if it were an entry point of its own.
fn by_entry(code: &[Executable]) -> BTreeMap<(u64, usize), Widths> {
    let (mut entries, mut counts) = (BTreeMap::<_, Widths>::new(), BTreeMap::new());
    for &own in code {
        let repetition = *counts.entry((own.entry, own.simd)).and_modify(|n| *n += 1).or_insert(0);
        entries.entry((own.entry, repetition)).or_default().insert(own.simd, own);
    }
    entries
}

impl Figures {
    /// At this width, or else at the narrowest.
    fn at(widths: &Widths, width: Option<&u64>) -> Figures {
        let code = width.or(widths.keys().next()).map(|width| widths[width]);
        let Executable { instructions, cycles, spills, waves, loops, .. } =
            code.expect("an entry point has some code");
        let per_lane = widths.values().map(|own| own.cycles as f64 / own.simd.max(1) as f64);
        let cycles_per_lane = per_lane.fold(f64::INFINITY, f64::min);
        Figures { instructions, cycles, cycles_per_lane, spills, waves, loops }
    }

    fn add(&mut self, other: &Figures) {
        self.instructions = self.instructions.saturating_add(other.instructions);
        self.cycles = self.cycles.saturating_add(other.cycles);
        self.cycles_per_lane += other.cycles_per_lane;
        self.spills = self.spills.saturating_add(other.spills);
        self.waves = self.waves.saturating_add(other.waves);
        self.loops = self.loops.saturating_add(other.loops);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worse_means_worse_in_any_one_figure() {
        let code = Executable::new;
        let old = [Executable { waves: 8, ..code(8, 100, 800) }, code(16, 104, 1200)];
        let narrow = |change: fn(&mut Executable)| {
            let mut new = old;
            change(&mut new[0]);
            new.to_vec()
        };
        for (new, is_worse) in [
            (old.to_vec(), false),
            // The wider code is the one that runs best, so the cycles of the narrow one do not count.
            (narrow(|own| own.cycles = 900), false),
            (narrow(|own| own.instructions = 101), true),
            (narrow(|own| own.spills = 1), true),
            (narrow(|own| own.waves = 7), true),
            (vec![old[0]], true),
            (vec![Executable { cycles: 600, ..old[0] }], false),
            (vec![code(16, 104, 1100)], false),
            (vec![code(32, 1, 1)], true),
        ] {
            assert_eq!(Comparison::of("", &old, &new).is_worse, is_worse, "{new:?}");
        }
    }

    #[test]
    fn a_gain_in_one_entry_point_does_not_pay_for_a_loss_in_another() {
        let module = |first, second| {
            [
                Executable::new(8, first, 80),
                Executable { entry: 1, ..Executable::new(8, second, 8) },
            ]
        };
        let both = Comparison::of("", &module(100, 10), &module(50, 11));
        assert_eq!((both.after.instructions, both.after.cycles_per_lane), (61, 11.0));
        assert!(both.is_worse);
    }
}
