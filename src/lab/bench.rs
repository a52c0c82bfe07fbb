//! What `benches/` needs of the library's insides.

use fastrand::Rng;

use super::schedule::{Schedule, Scheduled};
use crate::error::Error;
use crate::extract::{Extractor, Tiler};
use crate::ir::{Program, Shader};
use crate::optimize::{Optimized, OptimizedShader, Optimizer, Statistics, Stop};
use crate::saturate::{PlainRules, Saturation};

/// An e-graph between the stages of one round.
pub struct Graph<'a> {
    optimizer: &'a Optimizer,
    saturation: Saturation<'a>,
}

impl<'a> Graph<'a> {
    /// Loads a program and grows it for a few iterations.
    pub fn saturate(optimizer: &'a Optimizer, program: &'a Program) -> Self {
        let search = optimizer.search();
        let (saturation, _) =
            Scheduled::new(search.load(program), &search, &Schedule::BRIEF).finish();
        Graph { optimizer, saturation }
    }

    /// Tiles the graph and chooses a program from it.
    pub fn extract(&self, extractor: Extractor) -> Option<Program> {
        let (search, forms) = (self.optimizer.search(), self.saturation.forms());
        let tiling = Tiler::new(search.machine, search.model).tile(&forms);
        let selection = extractor.run(
            &tiling,
            Schedule::BRIEF.sweeps,
            &mut Rng::with_seed(search.options.seed),
        );
        Some(tiling.program(&forms, &selection)?.program)
    }
}

/// The baseline: one egg `Runner` for each region, then egg's tree extractor, and nothing else.
pub struct PlainEgg {
    optimizer: Optimizer,
    rules: PlainRules,
}

impl PlainEgg {
    /// With the rules and the machine of this optimizer.
    pub fn new(optimizer: Optimizer) -> PlainEgg {
        PlainEgg { rules: PlainRules::new(&optimizer.options().rules), optimizer }
    }

    /// The result may cost more than the input, and it keeps no promise about its bits.
    pub fn optimize(&self, shader: &Shader) -> Result<OptimizedShader, Error> {
        let regions = self.optimizer.protected(shader)?.into_iter();
        Ok(OptimizedShader::of(regions.map(|r| self.region(r)).collect::<Result<_, _>>()?))
    }

    fn region(&self, mut original: Program) -> Result<Optimized, Error> {
        original.mark(|_, _| (false, false));
        let search = self.optimizer.search();
        let saturation = search.load(&original);
        let graph =
            Graph { optimizer: &self.optimizer, saturation: saturation.run_plainly(&self.rules) };
        // Once two constants are equal, any program would do.
        let extracted = graph.extract(Extractor::Tree).filter(|_| !graph.saturation.is_poisoned());
        let statistics =
            Statistics { rejected: extracted.is_none().into(), ..Statistics::default() };
        let program = extracted.unwrap_or_else(|| original.clone());
        let before = search.machine.compile(&original)?.cost();
        let after = search.machine.compile(&program)?.cost();
        Ok(Optimized { original, program, before, after, statistics, stop: Stop::RoundLimit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_egg_applies_the_rules_and_their_gates() {
        let plain = PlainEgg::new(Optimizer::default());
        let result = |text: &str| {
            let mut shader = plain.optimize(&text.parse::<Program>().unwrap().into()).unwrap();
            shader.regions.remove(0).program.opcodes().count()
        };
        assert_eq!(result("(ixor (ixor a b) a)"), 0);
        assert_eq!(result("(input a f32 (range 1.0 2.0)) (fabs a)"), 0);
        assert_eq!(result("(fabs a)"), 1);
    }
}
