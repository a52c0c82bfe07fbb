//! The pipeline that every input and every command goes through.

use rayon::prelude::*;

use super::isolate;
use super::stages::Stages;
use super::{Observer, Optimized, OptimizedShader, Optimizer, Search, Statistics, Stop};
use crate::analysis::lasting_facts;
use crate::error::Error;
use crate::formats::spirv::{Care, Changes, Entry, Reading};
use crate::ir::{Cutter, Patch, Program, Shader, splice};
use crate::judge::{self, MesaEstimate, Refusal, Scored};
use crate::precision::{self, Protected};
use crate::saturate::FloatMode;

/// The input, as the first stage leaves it.
pub(super) enum Source<'a> {
    Regions(&'a Shader),
    Module(Reading<'a>),
}

/// A region whose operations are pinned where they must keep their bits.
pub(crate) struct Region {
    /// The number of its entry point, and its own number within that.
    place: (usize, usize),
    pub protected: Protected,
}

/// A region, and what has become of it.
pub(crate) struct Proposal {
    pub region: Region,
    input: Scored,
    /// The best form that the search found, if that is not the input.
    pub candidate: Option<Scored>,
    pub refusal: Option<Refusal>,
    /// What turns the input into the candidate, if only a part was searched.
    patch: Option<Patch>,
    /// The position, if it was optimized apart from the rest.
    position: Option<Patch>,
    pub statistics: Statistics,
    stop: Stop,
}

/// What the pipeline gives.
pub(crate) struct Finished {
    pub shader: OptimizedShader,
    /// For each region of `shader`.
    pub proposals: Vec<Proposal>,
    /// The new module, if the input is one and has changed.
    pub words: Option<Vec<u32>>,
    pub warnings: Vec<String>,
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
        let estimate = source.module().map(|_| MesaEstimate::new(search.machine, search.model));
        let mut proposals = propose(search, &source, estimate.as_ref(), regions)?;
        stages.after_search("propose", &proposals);
        judge(&mut proposals, estimate.as_ref());
        stages.after_search("judge", &proposals);
        let (words, warnings) = self.write(&source, &mut proposals);
        stages.after_search("write", &proposals);

        let results = proposals.iter().map(|proposal| proposal.result(search));
        let shader = OptimizedShader::of(results.collect::<Result<_, _>>()?);
        let shader = OptimizedShader { stages: stages.text(), ..shader };
        Ok(Finished { shader, proposals, words, warnings })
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
        Ok(Source::Module(Reading::new(words, &|op, size| self.machine.supports(op, size), care)?))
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

    /// The new module, if there is one, and the warnings about the old.
    fn write(
        &self,
        source: &Source,
        proposals: &mut [Proposal],
    ) -> (Option<Vec<u32>>, Vec<String>) {
        let Some(reading) = source.module() else { return (None, Vec::new()) };
        let unset_reads = reading.unset_reads(&|op, size| self.machine.supports(op, size));
        let mut warnings = [reading.skipped.clone(), unset_reads].concat();
        let changes: Vec<Changes> = proposals.iter().map(Proposal::changes).collect();
        let words = reading.write(&changes).unwrap_or_else(|why| {
            warnings.push(why);
            for proposal in proposals {
                (proposal.refusal, proposal.position) = (Some(Refusal::Unwritable), None);
            }
            None
        });
        (words, warnings)
    }
}

/// Searches each region, in parallel.
fn propose(
    search: Search,
    source: &Source,
    estimate: Option<&MesaEstimate>,
    regions: Vec<Region>,
) -> Result<Vec<Proposal>, Error> {
    let proposal = |(number, region): (usize, Region)| {
        let search = Search { region: number, ..search };
        let input = search.score(region.protected.program.clone())?;
        let (candidate, refusal, patch, position, statistics) = Default::default();
        let stop = Stop::NotRun;
        let mut proposal =
            Proposal { region, input, candidate, refusal, patch, position, statistics, stop };
        if source.module().is_some() || isolate::is_wanted(search.options) {
            proposal.search_unpinned_part(search, source.module(), estimate)?;
        } else {
            let outcome = search.optimize(&proposal.input)?;
            proposal.candidate =
                Some(outcome.best).filter(|best| best.rank() < proposal.input.rank());
            (proposal.statistics, proposal.stop) = (outcome.statistics, outcome.stop);
        }
        Ok(proposal)
    };
    let proposals: Vec<_> =
        regions.into_par_iter().with_max_len(1).enumerate().map(proposal).collect();
    // In order, so that the same error is reported on any number of threads.
    proposals.into_iter().collect()
}

fn judge(proposals: &mut [Proposal], estimate: Option<&MesaEstimate>) {
    for entry in proposals.chunk_by_mut(|a, b| a.region.place.0 == b.region.place.0) {
        let pairs: Vec<_> = entry.iter().map(|own| (&own.input, own.accepted())).collect();
        let has_position = entry.iter().any(|proposal| proposal.position.is_some());
        let refusals = judge::refusals(&pairs, estimate, has_position);
        for (proposal, refusal) in entry.iter_mut().zip(refusals) {
            proposal.refusal = proposal.refusal.or(refusal);
        }
    }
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
    /// Searches only the operations that are not pinned, so that the others stay exactly as they
    /// are written. That is the only way to keep their bits in every driver.
    fn search_unpinned_part(
        &mut self,
        own: Search,
        module: Option<&Reading>,
        estimate: Option<&MesaEstimate>,
    ) -> Result<(), Error> {
        let search = estimate.map_or(own, |model| Search { machine: &model.machine, model, ..own });
        let fits =
            |patch: &Patch| module.is_none_or(|module| module.can_write(self.region.place, patch));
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
            self.refusal = (!fits(&patch)).then_some(Refusal::Unwritable);
            self.patch = Some(patch);
        }
        if isolate::is_wanted(own.options) {
            self.position = isolate::position(search, whole)?.filter(fits);
        }
        if let Some(position) = self.position.as_mut().filter(|_| module.is_some()) {
            // The driver must not fuse it in one shader and leave it apart in another.
            position
                .program
                .mark(|_, operation| (operation.exact || operation.op.is_float(), false));
        }
        Ok(())
    }

    fn accepted(&self) -> Option<&Scored> {
        self.candidate.as_ref().filter(|_| self.refusal.is_none())
    }

    fn changes(&self) -> Changes {
        let patch = self.patch.iter().filter(|_| self.refusal.is_none());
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
