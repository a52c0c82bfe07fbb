//! The pipeline that every input and every command goes through.

use super::candidates::Candidates;
use super::plan::Trials;
use super::proposal::{Module, Proposal, Source, isolate_positions, judge_regions, propose};
use super::region::Region;
use super::stages::Stages;
use super::{Observer, OptimizedShader, Optimizer, Search, by_drivers, by_estimate, isolate};
use crate::error::Error;
use crate::formats::host::PrecomputedBlock;
use crate::formats::spirv::{self, Care, Entry, Known, Reading, Surroundings};
use crate::ir::{Program, Shader};
use crate::judge::{Comparison, DriverFailure, Expected, Refusal};
use crate::precision;
use crate::rules::Move;
use crate::saturate::FloatMode;

const POSITION_IN_MEMORY: &str = "the position is read from a variable that is indexed dynamically, \
    so it matches only shaders that index that variable too";

/// What the pipeline gives.
pub(crate) struct Finished {
    pub shader: OptimizedShader,
    /// For each region of `shader`.
    pub proposals: Vec<Proposal>,
    pub module: Written,
}

/// What has become of the input, if it is a module.
#[derive(Default)]
pub(crate) struct Written {
    /// The new module, if there is one.
    pub words: Option<Vec<u32>>,
    pub warnings: Vec<String>,
    /// Before and after.
    pub expected: [Expected; 2],
    pub drivers: Vec<Comparison>,
    pub failures: Vec<DriverFailure>,
    pub precomputed: Option<PrecomputedBlock>,
}

impl Optimizer {
    pub(crate) fn run(
        &self,
        shader: &Shader,
        observer: Option<&dyn Observer>,
    ) -> Result<Finished, Error> {
        let search = Search { observer, ..self.search() };
        let mut stages = Stages::new(self.options.record_stages);

        let specialized = self.specialize(shader)?;
        let source = self.read(shader, specialized.as_deref())?;
        stages.after_read(&source);
        let regions = self.protect(&source);
        stages.after_protect(&regions);
        let estimate = source.module().map(|_| self.estimate());
        let module = source.module().zip(estimate);
        let search = Search { model: estimate.map_or(search.model, |own| &*own.model), ..search };
        let proposals = regions.into_iter().map(|region| Proposal::new(search, region));
        let mut proposals: Vec<Proposal> = proposals.collect::<Result<_, _>>()?;
        propose(search, module, proposals.iter_mut().enumerate().collect())?;
        isolate_positions(search, module, &mut proposals)?;
        stages.after_search("propose", &proposals);
        judge_regions(&mut proposals, estimate);
        stages.after_search("judge", &proposals);
        let (proposals, mut module) = match module {
            Some(module) => write(search, module, proposals)?,
            None => (proposals, Written::default()),
        };
        stages.after_search("write", &proposals);
        module.words = module.words.or(specialized.clone());

        let results = proposals.iter().map(|proposal| proposal.result(search));
        let shader = OptimizedShader::of(results.collect::<Result<_, _>>()?);
        let shader = OptimizedShader { stages: stages.text(), ..shader };
        Ok(Finished { shader, proposals, module })
    }

    /// The regions of a shader after the first two stages, for an experiment that does the rest.
    pub(crate) fn protected(&self, shader: &Shader) -> Result<Vec<Program>, Error> {
        let specialized = self.specialize(shader)?;
        let regions = self.protect(&self.read(shader, specialized.as_deref())?).into_iter();
        Ok(regions.map(|region| region.protected.program).collect())
    }

    /// The module with its specialization constants fixed, if any are. It stands in for the input
    /// from here on, since a driver that is given the same values starts from there too.
    fn specialize(&self, shader: &Shader) -> Result<Option<Vec<u32>>, Error> {
        let Some(words) = &shader.module else { return Ok(None) };
        Ok(spirv::specialize(words, &self.options.assumptions)?)
    }

    /// A module is read anew, because the options decide what the reader may fold and unroll.
    fn read<'a>(
        &self,
        shader: &'a Shader,
        specialized: Option<&'a [u32]>,
    ) -> Result<Source<'a>, Error> {
        let Some(words) = specialized.or(shader.module.as_deref()) else {
            return Ok(Source::Regions(shader));
        };
        let care = Care {
            known: Some(&Known::new(words, &self.options.assumptions)?),
            precompute: self.options.precompute,
            exact: self.options.float == FloatMode::Exact,
            keep_control_flow: isolate::is_wanted(&self.options),
        };
        let reading = Reading::new(words, &|op, size| self.machine.supports(op, size), care)?;
        reading.occupant().map_or(Ok(()), |name| Err(Error::BindingInUse(name)))?;
        Ok(Source::Module(Box::new(reading)))
    }

    fn protect(&self, source: &Source) -> Vec<Region> {
        let (mode, stage) = match (source, self.options.float) {
            (Source::Regions(_), mode) => (mode, self.options.stage),
            // The reader has marked the floats as precise, and integers are free to change.
            (Source::Module(_), FloatMode::Exact) => (FloatMode::Relaxed, None),
            (Source::Module(_), mode) => (mode, None),
        };
        let mut regions = Vec::new();
        for (number, (shader, entry)) in source.shaders().into_iter().enumerate() {
            let all = precision::protect(shader, entry, mode, stage).into_iter().enumerate();
            let busy = all.filter(|(_, own)| entry.is_none() || own.program.has_operations());
            let mut surroundings = entry.map(|own| self.surroundings(own)).unwrap_or_default();
            regions.extend(busy.map(|(index, protected)| Region {
                place: (number, index),
                protected,
                surroundings: surroundings.get_mut(index).map(std::mem::take).unwrap_or_default(),
            }));
        }
        regions
    }

    fn surroundings(&self, entry: &Entry) -> Vec<Surroundings> {
        // Precomputing marks its own inputs as uniform, and what it takes leaves every scope.
        let is_on = |wanted: Move| {
            self.options.precompute.is_none() && self.options.rules.moves().any(|own| own == wanted)
        };
        entry.surroundings(is_on(Move::GroupInvariants), is_on(Move::ReuseOuter))
    }
}

/// Writes whole modules from the proposals, and keeps the one that the judge prefers.
fn write(
    search: Search,
    (reading, estimate): Module,
    proposals: Vec<Proposal>,
) -> Result<(Vec<Proposal>, Written), Error> {
    let (before, trials) = (estimate.module(reading.words)?, Trials::of(search.options.effort));
    let searches = vec![proposals];
    let mut candidates =
        Candidates { search, reading, estimate, searches, obstacle: None, takes_folding: false };
    let (mut comparisons, mut failures) = (Vec::new(), Vec::new());
    let (winner, mut why) = if search.options.drivers.is_empty() || search.observer.is_some() {
        by_estimate::choose(&mut candidates, &before, trials)?
    } else {
        let outcome = by_drivers::choose(&mut candidates, trials)?;
        (comparisons, failures) = (outcome.comparisons, outcome.failures);
        (outcome.winner, Refusal::Drivers)
    };
    let (recipe, words) = winner.unzip();
    let after = words.as_ref().and_then(|words| estimate.module(words).ok());

    let unset_reads = reading.unset_reads(&|op, size| search.machine.supports(op, size));
    let mut warnings = [reading.skipped.clone(), unset_reads].concat();
    if isolate::is_wanted(search.options)
        && reading.entries.iter().any(Entry::has_position_in_memory)
    {
        warnings.push(POSITION_IN_MEMORY.to_owned());
    }
    if let Some(obstacle) = candidates.obstacle.take().filter(|_| words.is_none()) {
        warnings.push(obstacle);
        why = Refusal::Unwritable;
    }
    warnings.extend(comparisons.iter().filter(|own| own.is_worse).map(|own| {
        format!("the isolated position makes the module worse for the driver `{}`", own.name)
    }));
    let expected = [before.figures, after.unwrap_or(before).figures];
    let precomputed = candidates.precomputed(recipe.as_ref());
    let written =
        Written { words, warnings, expected, drivers: comparisons, failures, precomputed };
    Ok((candidates.settle(recipe.as_ref(), why), written))
}
