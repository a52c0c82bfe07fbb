//! What the pipeline knows of each region, and the steps that propose and judge a candidate for it.

use std::sync::Arc;

use rayon::prelude::*;

use super::region::Region;
use super::{Optimized, Search, Statistics, Stop, isolate};
use crate::analysis::lasting_facts;
use crate::error::Error;
use crate::formats::spirv::{Changes, Entry, Reading};
use crate::hash::{Map, hash64};
use crate::ir::{Cutter, Patch, Program, Shader, splice};
use crate::judge::{self, MesaEstimate, Refusal, Scored};
use crate::saturate::FloatMode;

/// The input, as the first stage leaves it.
pub(super) enum Source<'a> {
    Regions(&'a Shader),
    Module(Box<Reading<'a>>),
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

/// A module, and the estimate by which it is searched.
pub(super) type Module<'a> = (&'a Reading<'a>, &'a MesaEstimate);

/// Searches regions, which are given with their numbers, in parallel.
pub(super) fn propose(
    search: Search,
    module: Option<Module>,
    proposals: Vec<(usize, &mut Proposal)>,
) -> Result<(), Error> {
    let (mut firsts, repeats) = without_repeats(search, proposals);
    let tasks = firsts.iter_mut().map(|(region, proposal)| (*region, &mut **proposal));
    in_parallel(tasks.collect(), |region, proposal| {
        let search = Search { region, ..search };
        if module.is_some() || isolate::is_wanted(search.options) {
            return proposal.search_unpinned_part(search, module);
        }
        let outcome = search.optimize(&proposal.input)?;
        proposal.candidate = Some(outcome.best).filter(|best| best.rank() < proposal.input.rank());
        (proposal.statistics, proposal.stop) = (outcome.statistics, outcome.stop);
        Ok(())
    })?;
    repeats
        .into_iter()
        .try_for_each(|(first, repeat)| repeat.adopt(firsts[first].1, search, module))
}

type Numbered<'p> = Vec<(usize, &'p mut Proposal)>;

/// The regions to search, and those that differ from one of them only in names, each with the index
/// of that one. A function that is inlined under several branches gives such repeats.
fn without_repeats<'p>(search: Search, all: Numbered<'p>) -> (Numbered<'p>, Numbered<'p>) {
    let (mut firsts, mut repeats): (Numbered, Numbered) = Default::default();
    let mut by_hash: Map<u64, usize> = Map::default();
    for (region, proposal) in all {
        let first = *by_hash
            .entry(hash64(&proposal.input.program.nodes().collect::<Vec<_>>()))
            .or_insert(firsts.len());
        // An observer has to see each region's own rounds.
        match firsts.get(first).filter(|_| search.observer.is_none()) {
            Some((_, first_one)) if proposal.repeats(first_one) => repeats.push((first, proposal)),
            _ => firsts.push((region, proposal)),
        }
    }
    (firsts, repeats)
}

pub(super) fn isolate_positions(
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
            position.program.mark(|_, operation| {
                (operation.exact || operation.op.is_float(), operation.pinned)
            });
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
            let (new, old) = (&candidate.program, &proposal.input.program);
            let gains_nearby = |own| proposal.region.gains_in_surroundings(own, new, old);
            let refusal = judge::region_refusal(&proposal.input, candidate, estimate);
            let gains_after_all =
                refusal == Some(Refusal::NoGainInDriver) && estimate.is_some_and(gains_nearby);
            proposal.refusal = refusal.filter(|_| !gains_after_all);
        }
    });
}

impl<'a> Source<'a> {
    pub(super) fn module(&self) -> Option<&Reading<'a>> {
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
    pub(super) fn new(search: Search, region: Region) -> Result<Proposal, Error> {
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
        let whole = &self.input.program;
        let in_loop = module.filter(|_| self.region.is_in_loop()).map(|(_, own)| own.in_loop());
        let search = as_driver(own, module);
        let search = in_loop.as_ref().map_or(search, |model| Search { model, ..search });
        let seen = self.region.in_surroundings(whole);
        let mut part = Cutter::new(&seen, lasting_facts(&seen))
            .cut(0..seen.len(), |operation| !operation.pinned);
        if module.is_some() && own.options.precompute.is_some() {
            // What is made from a value that stays in the shader stays there too.
            let known = whole.uniform_values_except(|value| !self.region.protected.can_move(value));
            let inputs = part.program.inputs.iter_mut().zip(&part.inputs);
            inputs.for_each(|(input, value)| input.uniform = known[value.index()]);
        }
        let is_exact = own.options.float == FloatMode::Exact;
        part.program.mark(|_, operation| (operation.exact, is_exact));

        let input = search.score(part.program.clone())?;
        let outcome = Search { parts: &[&part], ..search }.optimize(&input)?;
        (self.statistics, self.stop) = (outcome.statistics, outcome.stop);
        let [old, patch] = [input.program, outcome.best.program].map(|program| {
            Patch { program: program.unpinned(), ..part.clone() }.within(whole.len())
        });
        if patch.program != old.program
            && let Some((candidate, _)) = splice(whole, std::slice::from_ref(&patch))
        {
            self.candidate = Some(own.score(candidate)?);
            self.refusal = (!self.fits(&patch, module)).then_some(Refusal::Unwritable);
            self.patch = Some(patch);
        }
        Ok(())
    }

    fn repeats(&self, other: &Proposal) -> bool {
        let (own, theirs) = (&self.region.protected, &other.region.protected);
        own.program.clone().named_like(&theirs.program).is_some_and(|same| same == theirs.program)
            && self.region.surroundings == other.region.surroundings
            && own
                .program
                .operations()
                .all(|(value, _)| own.can_move(value) == theirs.can_move(value))
    }

    /// Takes what the search has found for a region that it [repeats](Proposal::repeats).
    fn adopt(
        &mut self,
        first: &Proposal,
        search: Search,
        module: Option<Module>,
    ) -> Result<(), Error> {
        (self.statistics, self.stop) = (first.statistics.clone(), first.stop);
        let found =
            first.candidate.clone().and_then(|own| own.program.named_like(&self.input.program));
        self.candidate = found.map(|program| search.score(program)).transpose()?;
        self.patch.clone_from(&first.patch);
        let fits = self.patch.as_ref().is_none_or(|patch| self.fits(patch, module));
        self.refusal = (!fits).then_some(Refusal::Unwritable);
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
        let (protected, values) = (&self.region.protected, || self.input.program.operations());
        Changes {
            place: self.region.place,
            patch: self.patch.clone().filter(|_| with_candidate),
            position: self.position.clone(),
            frozen: values().filter(|(_, own)| own.pinned).map(|(value, _)| value).collect(),
            movable: values()
                .map(|(value, _)| value)
                .filter(|&own| protected.can_move(own))
                .collect(),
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

    pub(super) fn result(&self, search: Search) -> Result<Optimized, Error> {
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
