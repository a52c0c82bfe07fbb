//! The pipeline that every input and every command goes through.

use std::sync::Arc;

use rayon::prelude::*;

use super::candidates::Candidates;
use super::plan::Trials;
use super::stages::Stages;
use super::{
    Observer, Optimized, OptimizedShader, Optimizer, Search, Statistics, Stop, by_drivers,
    by_estimate, isolate,
};
use crate::analysis::lasting_facts;
use crate::error::Error;
use crate::formats::spirv::{Care, Changes, Entry, Reading};
use crate::ir::{Cutter, Patch, Program, Shader, splice};
use crate::judge::{self, Comparison, DriverFailure, Expected, MesaEstimate, Refusal, Scored};
use crate::precision::{self, Protected};
use crate::saturate::FloatMode;

/// The input, as the first stage leaves it.
pub(super) enum Source<'a> {
    Regions(&'a Shader),
    Module(Box<Reading<'a>>),
}

/// A region whose operations are pinned where they must keep their bits.
pub(crate) struct Region {
    /// The number of its entry point, and its own number within that.
    place: (usize, usize),
    pub protected: Protected,
}

/// A region, and what has become of it.
#[derive(Clone)]
pub(crate) struct Proposal {
    pub region: Arc<Region>,
    input: Arc<Scored>,
    /// The best form that the search found, if that is not the input.
    pub candidate: Option<Scored>,
    pub refusal: Option<Refusal>,
    /// What turns the input into the candidate, if only a part was searched.
    patch: Option<Patch>,
    /// The position, if it was optimized apart from the rest.
    pub(super) position: Option<Patch>,
    pub statistics: Statistics,
    stop: Stop,
}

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
}

impl Optimizer {
    pub(crate) fn run(
        &self,
        shader: &Shader,
        observer: Option<&dyn Observer>,
    ) -> Result<Finished, Error> {
        let search = Search { observer, ..self.search() };
        let mut stages = Stages::new(self.options.record_stages);

        let source = self.read(shader)?;
        stages.after_read(&source);
        let regions = self.protect(&source);
        stages.after_protect(&regions);
        let estimate = source.module().map(|_| self.estimate());
        let module = source.module().zip(estimate);
        let proposals = regions.into_iter().map(|region| Proposal::new(search, region));
        let mut proposals: Vec<Proposal> = proposals.collect::<Result<_, _>>()?;
        propose(search, module, proposals.iter_mut().enumerate().collect())?;
        isolate_positions(search, module, &mut proposals)?;
        stages.after_search("propose", &proposals);
        judge_regions(&mut proposals, estimate);
        stages.after_search("judge", &proposals);
        let (proposals, module) = match module {
            Some(module) => write(search, module, proposals)?,
            None => (proposals, Written::default()),
        };
        stages.after_search("write", &proposals);

        let results = proposals.iter().map(|proposal| proposal.result(search));
        let shader = OptimizedShader::of(results.collect::<Result<_, _>>()?);
        let shader = OptimizedShader { stages: stages.text(), ..shader };
        Ok(Finished { shader, proposals, module })
    }

    /// The regions of a shader after the first two stages, for an experiment that does the rest.
    pub(crate) fn protected(&self, shader: &Shader) -> Result<Vec<Program>, Error> {
        let regions = self.protect(&self.read(shader)?).into_iter();
        Ok(regions.map(|region| region.protected.program).collect())
    }

    /// A module is read anew, because the options decide what the reader may fold and unroll.
    fn read<'a>(&self, shader: &'a Shader) -> Result<Source<'a>, Error> {
        let Some(words) = &shader.module else { return Ok(Source::Regions(shader)) };
        let exact = self.options.float == FloatMode::Exact;
        let care = Care { exact, keep_control_flow: isolate::is_wanted(&self.options) };
        let reading = Reading::new(words, &|op, size| self.machine.supports(op, size), care)?;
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
            regions.extend(
                busy.map(|(index, protected)| Region { place: (number, index), protected }),
            );
        }
        regions
    }
}

/// A module, and the estimate by which it is searched.
type Module<'a> = (&'a Reading<'a>, &'a MesaEstimate);

/// Searches regions, which are given with their numbers, in parallel.
pub(super) fn propose(
    search: Search,
    module: Option<Module>,
    proposals: Vec<(usize, &mut Proposal)>,
) -> Result<(), Error> {
    in_parallel(proposals, |region, proposal| {
        let search = Search { region, ..search };
        if module.is_some() || isolate::is_wanted(search.options) {
            return proposal.search_unpinned_part(search, module);
        }
        let outcome = search.optimize(&proposal.input)?;
        proposal.candidate = Some(outcome.best).filter(|best| best.rank() < proposal.input.rank());
        (proposal.statistics, proposal.stop) = (outcome.statistics, outcome.stop);
        Ok(())
    })
}

fn isolate_positions(
    search: Search,
    module: Option<Module>,
    proposals: &mut [Proposal],
) -> Result<(), Error> {
    let wanted = proposals.iter_mut().enumerate().filter(|_| isolate::is_wanted(search.options));
    in_parallel(wanted.collect(), |region, proposal| {
        let search = as_driver(Search { region, ..search }, module);
        let position = isolate::position(search, &proposal.input.program)?;
        proposal.position = position.filter(|patch| proposal.fits(patch, module));
        if let Some(position) = proposal.position.as_mut().filter(|_| module.is_some()) {
            // The driver must not fuse it in one shader and leave it apart in another.
            position
                .program
                .mark(|_, operation| (operation.exact || operation.op.is_float(), false));
        }
        Ok(())
    })
}

fn in_parallel(
    proposals: Vec<(usize, &mut Proposal)>,
    work: impl Fn(usize, &mut Proposal) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let tasks = proposals.into_par_iter().with_max_len(1);
    let results: Vec<_> = tasks.map(|(region, proposal)| work(region, proposal)).collect();
    // In order, so that the same error is reported on any number of threads.
    results.into_iter().collect()
}

/// For a module, the search that counts what the driver will make of a program.
fn as_driver<'a>(search: Search<'a>, module: Option<Module<'a>>) -> Search<'a> {
    module.map_or(search, |(_, model)| Search { machine: &model.machine, model, ..search })
}

pub(super) fn judge_regions(proposals: &mut [Proposal], estimate: Option<&MesaEstimate>) {
    proposals.par_iter_mut().for_each(|proposal| {
        if let Some(candidate) = proposal.accepted() {
            proposal.refusal = judge::region_refusal(&proposal.input, candidate, estimate);
        }
    });
}

/// Writes whole modules from the proposals, and keeps the one that the judge prefers.
fn write(
    search: Search,
    (reading, estimate): Module,
    proposals: Vec<Proposal>,
) -> Result<(Vec<Proposal>, Written), Error> {
    let (before, trials) = (estimate.module(reading.words)?, Trials::of(search.options.effort));
    let searches = vec![proposals];
    let mut candidates = Candidates { search, reading, estimate, searches, obstacle: None };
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
    if let Some(obstacle) = candidates.obstacle.take().filter(|_| words.is_none()) {
        warnings.push(obstacle);
        why = Refusal::Unwritable;
    }
    warnings.extend(comparisons.iter().filter(|own| own.is_worse).map(|own| {
        format!("the isolated position makes the module worse for the driver `{}`", own.name)
    }));
    let expected = [before.figures, after.unwrap_or(before).figures];
    let written = Written { words, warnings, expected, drivers: comparisons, failures };
    Ok((candidates.settle(recipe.as_ref(), why), written))
}

impl<'a> Source<'a> {
    fn module(&self) -> Option<&Reading<'a>> {
        match self {
            Source::Regions(_) => None,
            Source::Module(reading) => Some(reading),
        }
    }

    /// The one shader, or that of each entry point of the module.
    pub(super) fn shaders(&self) -> Vec<(&Shader, Option<&Entry<'a>>)> {
        match self {
            Source::Regions(shader) => vec![(shader, None)],
            Source::Module(reading) => {
                reading.entries.iter().map(|entry| (&entry.shader, Some(entry))).collect()
            }
        }
    }
}

impl Proposal {
    fn new(search: Search, region: Region) -> Result<Proposal, Error> {
        let input = Arc::new(search.score(region.protected.program.clone())?);
        let (candidate, refusal, patch, position, statistics) = Default::default();
        let (region, stop) = (Arc::new(region), Stop::NotRun);
        Ok(Proposal { region, input, candidate, refusal, patch, position, statistics, stop })
    }

    pub(super) fn without_candidate(&self) -> Proposal {
        Proposal { candidate: None, refusal: None, patch: None, ..self.clone() }
    }

    /// The values of its region.
    pub(super) fn size(&self) -> usize {
        self.input.program.len()
    }

    fn fits(&self, patch: &Patch, module: Option<Module>) -> bool {
        module.is_none_or(|(reading, _)| reading.can_write(self.region.place, patch))
    }

    /// Searches only the operations that are not pinned, so that the others stay exactly as they
    /// are written. That is the only way to keep their bits in every driver.
    fn search_unpinned_part(&mut self, own: Search, module: Option<Module>) -> Result<(), Error> {
        let search = as_driver(own, module);
        let whole = &self.input.program;
        let mut part = Cutter::new(whole, lasting_facts(whole))
            .cut(0..whole.len(), |operation| !operation.pinned);
        let is_exact = own.options.float == FloatMode::Exact;
        part.program.mark(|_, operation| (operation.exact, is_exact));

        let input = search.score(part.program.clone())?;
        let outcome = Search { parts: &[&part], ..search }.optimize(&input)?;
        (self.statistics, self.stop) = (outcome.statistics, outcome.stop);
        let patch = Patch { program: outcome.best.program.unpinned(), ..part };
        if patch.program != input.program.unpinned()
            && let Some((candidate, _)) = splice(whole, std::slice::from_ref(&patch))
        {
            self.candidate = Some(own.score(candidate)?);
            self.refusal = (!self.fits(&patch, module)).then_some(Refusal::Unwritable);
            self.patch = Some(patch);
        }
        Ok(())
    }

    fn accepted(&self) -> Option<&Scored> {
        self.candidate.as_ref().filter(|_| self.refusal.is_none())
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.accepted().is_some()
    }

    /// Whether it has a candidate that a real driver may prefer, whatever the estimate expects.
    pub(super) fn is_writable(&self) -> bool {
        self.is_accepted() || self.refusal == Some(Refusal::NoGainInDriver)
    }

    pub(super) fn changes(&self, with_candidate: bool) -> Changes {
        let patch = self.patch.iter().filter(|_| with_candidate);
        let pinned = self.input.program.operations().filter(|(_, operation)| operation.pinned);
        Changes {
            place: self.region.place,
            patches: patch.chain(&self.position).cloned().collect(),
            frozen: pinned.map(|(value, _)| value).collect(),
        }
    }

    /// The program that would be written now, without the pins.
    pub(super) fn program(&self) -> Program {
        let best = self.accepted().unwrap_or(&self.input).program.clone();
        match &self.position {
            Some(position) => isolate::with_position(&self.input.program, &best, position),
            None => best,
        }
        .unpinned()
    }

    fn result(&self, search: Search) -> Result<Optimized, Error> {
        let program = self.program();
        let after = match self.position {
            Some(_) => search.machine.compile(&program)?.cost(),
            None => self.accepted().unwrap_or(&self.input).cost,
        };
        let (original, before) = (self.input.program.clone().unpinned(), self.input.cost);
        let (statistics, stop) = (self.statistics.clone(), self.stop);
        Ok(Optimized { original, program, before, after, statistics, stop })
    }
}
