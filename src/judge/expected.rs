//! What Mesa is expected to make of a whole module.

use serde::{Deserialize, Serialize};

use super::{MesaEstimate, Refusal, gain, price_of_growth};
use crate::formats::spirv::{Care, Outline, Reading, SpirvError};
use crate::ir::graph::TURNS_OF_A_LOOP;

/// The busy cycles of an instruction that is not arithmetic.
const CYCLES_PER_INSTRUCTION: u64 = 2;

/// The registers of a thread, and the bytes that one value takes in them at the widest SIMD width.
const REGISTERS: u64 = 128;
const BYTES_AT_SIMD32: u64 = 4 * 32;

/// The share of its instructions for which a shader's schedule may be put at risk.
const GAIN_WORTH_A_RISK: f64 = 0.02;

/// An estimate of what Mesa's Intel compiler makes of a SPIR-V module, after its own optimizations.
/// A loop counts once, even if Mesa will unroll it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expected {
    /// Machine instructions, summed over the entry points.
    pub instructions: u64,
    /// The sum of the cycles for which they keep their units busy.
    pub cycles: u64,
    /// The most scalars that are live at once and differ from lane to lane.
    pub registers: u64,
}

/// The estimate of a module, with what the judge needs to compare it.
#[derive(Debug, Default)]
pub(crate) struct ModuleEstimate {
    pub figures: Expected,
    /// The cycles, with the arithmetic that stays in a loop counted for each turn.
    weighted_cycles: u64,
    words: usize,
    /// The register pressure of each basic block.
    pressures: Vec<u64>,
    /// How many values the registers hold at the widest SIMD width.
    capacity: u64,
}

impl MesaEstimate {
    /// Estimates a module in the host's byte order. It sees only the words, so a result is judged
    /// exactly as its input is.
    pub(crate) fn module(&self, words: &[u32]) -> Result<ModuleEstimate, SpirvError> {
        let supported = |op, size| self.machine.supports(op, size);
        let (mut all, mut in_later_turns, mut pressures) = (Expected::default(), 0, Vec::new());
        for outline in Reading::new(words, &supported, Care::default())?.outlines() {
            let arithmetic = self.cost(&outline.arithmetic).unwrap_or_default().1;
            let others = other_instructions(&outline);
            all.instructions += arithmetic.instructions + others;
            all.cycles += arithmetic.cycles + CYCLES_PER_INSTRUCTION * others;
            for (outer_loops, in_loop) in (0..).zip(&outline.in_loops) {
                let later_turns = (TURNS_OF_A_LOOP - 1) * TURNS_OF_A_LOOP.pow(outer_loops);
                in_later_turns +=
                    u64::from(later_turns) * self.cost(in_loop).unwrap_or_default().1.cycles;
            }
            pressures.extend(outline.pressures);
        }
        all.registers = pressures.iter().copied().max().unwrap_or(0);
        let weighted_cycles = all.cycles + in_later_turns;
        let register_bytes = u64::from(self.machine.target().hardware().register_bytes);
        let capacity = REGISTERS * register_bytes / BYTES_AT_SIMD32;
        Ok(ModuleEstimate {
            figures: all,
            weighted_cycles,
            words: words.len(),
            pressures,
            capacity,
        })
    }
}

impl ModuleEstimate {
    /// The pressure that surely fits at the widest SIMD width that the module may get. Each halving of
    /// the width doubles the capacity, and Mesa's scheduler may get by with two thirds of the count.
    fn harmless_pressure(&self) -> u64 {
        let is_in_reach = |capacity: &u64| self.figures.registers * 2 / 3 < *capacity;
        let capacity = [1, 2].map(|times| times * self.capacity).into_iter().find(is_in_reach);
        with_margin(capacity.unwrap_or(4 * self.capacity))
    }

    /// By how many values its blocks pass the input's [harmless pressure](Self::harmless_pressure).
    /// Beyond that a shader may be at the limit of a SIMD width, where any change can tip it over,
    /// even one that lowers the count.
    pub(crate) fn excess_pressure(&self, input: &ModuleEstimate) -> u64 {
        let harmless = input.harmless_pressure();
        self.pressures.iter().map(|pressure| pressure.saturating_sub(harmless)).sum()
    }

    /// Lower is better.
    pub(crate) fn rank(&self, input: &ModuleEstimate) -> (u64, u64, u64) {
        (self.excess_pressure(input), self.figures.instructions, self.weighted_cycles)
    }

    /// Whether it should replace the input, from which it was made by removing work alone. That
    /// raises no pressure, so the pressure need not fall.
    pub(crate) fn gains_by_folding(&self, input: &ModuleEstimate) -> bool {
        self.refusal(input).is_none() || self.is_worth_a_risk(input)
    }

    /// Whether it saves enough to be taken even by a shader that is short of registers, where any
    /// change can upset the schedule.
    pub(crate) fn is_worth_a_risk(&self, input: &ModuleEstimate) -> bool {
        gain(input.figures.instructions as f64, self.figures.instructions as f64)
            >= GAIN_WORTH_A_RISK
    }

    pub(crate) fn is_short_of_registers(&self) -> bool {
        self.figures.registers > with_margin(self.capacity)
    }

    fn has_loops(&self) -> bool {
        self.weighted_cycles > self.figures.cycles
    }

    /// Why it should not replace the input.
    pub(crate) fn refusal(&self, input: &ModuleEstimate) -> Option<Refusal> {
        let saved = gain(input.figures.instructions as f64, self.figures.instructions as f64);
        let in_loops = gain(input.weighted_cycles as f64, self.weighted_cycles as f64);
        // Work that only leaves a loop saves no instruction.
        let gain = if saved == 0.0 && self.has_loops() { in_loops } else { saved };
        if gain <= 0.0 || in_loops < 0.0 {
            Some(Refusal::NoGainInModule)
        } else if self.excess_pressure(input) > 0
            || input.is_short_of_registers() && !self.is_worth_a_risk(input)
        {
            Some(Refusal::Pressure)
        } else {
            (gain <= price_of_growth([input.words, self.words])).then_some(Refusal::Growth)
        }
    }
}

/// Leaves room for the thread's payload, its uniforms and its messages.
fn with_margin(capacity: u64) -> u64 {
    capacity * 7 / 8
}

/// The instructions for all that is not arithmetic, fitted to Mesa's counts.
fn other_instructions(outline: &Outline) -> u64 {
    let Outline { inputs, samples, opaque, phis, bodies, .. } = *outline;
    2 * inputs + 2 * samples + 2 * opaque + phis + 2 * bodies
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: u64, words: usize, pressures: &[u64]) -> ModuleEstimate {
        let figures = Expected { instructions, cycles: 2 * instructions, registers: pressures[0] };
        ModuleEstimate {
            figures,
            weighted_cycles: figures.cycles,
            words,
            pressures: pressures.to_vec(),
            capacity: 32,
        }
    }

    #[test]
    fn work_in_a_loop_counts_for_each_turn() {
        let with_loop = |instructions, weighted_cycles| ModuleEstimate {
            weighted_cycles,
            ..module(instructions, 100, &[10])
        };
        let input = with_loop(100, 1000);
        assert_eq!(with_loop(100, 900).refusal(&input), None);
        assert_eq!(with_loop(90, 1100).refusal(&input), Some(Refusal::NoGainInModule));
        assert_eq!(with_loop(101, 900).refusal(&input), Some(Refusal::NoGainInModule));
    }

    #[test]
    fn a_gain_must_pay_for_its_registers_and_its_size() {
        let (light, heavy) = (module(1000, 100, &[10]), module(1000, 100, &[45, 31, 5]));
        let narrow = module(1000, 100, &[50]);
        for (input, result, refusal) in [
            (&light, module(999, 100, &[20]), None),
            (&light, module(1000, 50, &[5]), Some(Refusal::NoGainInModule)),
            (&light, module(995, 150, &[10]), Some(Refusal::Growth)),
            (&light, module(950, 150, &[10]), None),
            (&light, module(950, 100, &[40]), Some(Refusal::Pressure)),
            (&heavy, module(950, 100, &[28, 25]), None),
            (&heavy, module(990, 100, &[28, 25]), Some(Refusal::Pressure)),
            (&heavy, module(950, 100, &[44, 30]), Some(Refusal::Pressure)),
            // SIMD32 is out of its reach, and SIMD16 has room.
            (&narrow, module(950, 100, &[56]), None),
            (&narrow, module(950, 100, &[57]), Some(Refusal::Pressure)),
        ] {
            assert_eq!(result.refusal(input), refusal, "{result:?}");
        }
    }
}
