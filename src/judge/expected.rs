//! What Mesa is expected to make of a whole module.

use serde::{Deserialize, Serialize};

use super::{MesaEstimate, Refusal, gain, price_of_growth};
use crate::formats::spirv::{Care, Outline, Reading, SpirvError};

/// The busy cycles of an instruction that is not arithmetic.
const CYCLES_PER_INSTRUCTION: u64 = 2;

/// So many live values fit into the registers at any SIMD width.
const HARMLESS_PRESSURE: u64 = 28;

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
    words: usize,
    /// The register pressure of each basic block, the highest first.
    pressures: Vec<u64>,
}

impl MesaEstimate {
    /// Estimates a module in the host's byte order. It sees only the words, so a result is judged
    /// exactly as its input is.
    pub(crate) fn module(&self, words: &[u32]) -> Result<ModuleEstimate, SpirvError> {
        let supported = |op, size| self.machine.supports(op, size);
        let (mut all, mut pressures) = (Expected::default(), Vec::new());
        for outline in Reading::new(words, &supported, Care::default())?.outlines() {
            let arithmetic = self.cost(&outline.arithmetic).unwrap_or_default().1;
            let others = other_instructions(&outline);
            all.instructions += arithmetic.instructions + others;
            all.cycles += arithmetic.cycles + CYCLES_PER_INSTRUCTION * others;
            pressures.extend(outline.pressures);
        }
        pressures.sort_unstable_by(|a, b| b.cmp(a));
        all.registers = pressures.first().copied().unwrap_or(0);
        Ok(ModuleEstimate { figures: all, words: words.len(), pressures })
    }
}

impl ModuleEstimate {
    /// By how many values its blocks pass the pressure that the input allows.
    ///
    /// Above [`HARMLESS_PRESSURE`], a shader may be at the limit of a SIMD width, where any change
    /// can tip it over. So the highest pressure must fall. The count is too rough to tell which
    /// block limits the driver, so none that comes near the highest may rise.
    pub(crate) fn excess_pressure(&self, input: &ModuleEstimate) -> u64 {
        let highest = input.figures.registers;
        let allowed = |old: u64| old.max(highest * 2 / 3).min(highest.saturating_sub(1));
        let excess =
            |(&new, old): (&u64, u64)| new.saturating_sub(allowed(old).max(HARMLESS_PRESSURE));
        let old = input.pressures.iter().copied().chain(std::iter::repeat(0));
        self.pressures.iter().zip(old).map(excess).sum()
    }

    /// Lower is better.
    pub(crate) fn rank(&self, input: &ModuleEstimate) -> (u64, u64, u64) {
        (self.excess_pressure(input), self.figures.instructions, self.figures.cycles)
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
        self.figures.registers > HARMLESS_PRESSURE
    }

    /// Why it should not replace the input.
    pub(crate) fn refusal(&self, input: &ModuleEstimate) -> Option<Refusal> {
        let (old, new) = (input.figures, self.figures);
        let gain = gain(old.instructions as f64, new.instructions as f64);
        if gain <= 0.0 || new.cycles > old.cycles {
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
        ModuleEstimate { figures, words, pressures: pressures.to_vec() }
    }

    #[test]
    fn a_gain_must_pay_for_its_registers_and_its_size() {
        let (light, heavy) = (module(1000, 100, &[10]), module(1000, 100, &[45, 31, 5]));
        for (input, result, refusal) in [
            (&light, module(999, 100, &[20]), None),
            (&light, module(1000, 50, &[5]), Some(Refusal::NoGainInModule)),
            (&light, module(995, 150, &[10]), Some(Refusal::Growth)),
            (&light, module(950, 150, &[10]), None),
            (&light, module(950, 100, &[40]), Some(Refusal::Pressure)),
            (&heavy, module(950, 100, &[44, 30, 25]), None),
            (&heavy, module(990, 100, &[44, 30, 25]), Some(Refusal::Pressure)),
            (&heavy, module(950, 100, &[44, 38, 5]), Some(Refusal::Pressure)),
            (&heavy, module(950, 100, &[45, 31, 5]), Some(Refusal::Pressure)),
        ] {
            assert_eq!(result.refusal(input), refusal, "{result:?}");
        }
    }
}
