//! The choice of a module by real drivers.
//!
//! It is a hill climb. Each round makes a few changes to the leading [`Recipe`], each on its own,
//! and the drivers compile the results. The best becomes the leader, and the other changes that
//! helped are tried again on top of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;

use super::candidates::{Candidates, Recipe, Winner};
use super::plan::Trials;
use super::proposal::Proposal;
use crate::error::Error;
use crate::formats::spirv::{Fusion, Hoist, Order, Pull, Style};
use crate::hash::{Set, hash64};
use crate::judge::{self, Comparison, Driver, DriverError, DriverFailure, Emphasis, Executable};

/// The candidates that go to a driver at once. Starting one takes longer than a small shader does.
const PER_ROUND: usize = 4;

/// A change to a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    None,
    Order(Pull, Hoist),
    Fusion(Fusion),
    Shuffle(u64),
    /// Searches again, if the budget allows it, and becomes a [`Change::Search`].
    NewSearch,
    /// Takes the candidates of a search. One that the estimate refuses replaces no other.
    Search(usize),
    /// Also takes those of the first search from which the estimate expects nothing.
    EveryCandidate,
    /// The same, and the driver must take them as they are.
    EveryCandidateFixed,
    NoCandidate,
    /// Precomputes half as many values, since a driver may keep them all in registers.
    SmallerBlock,
    Region(usize, Option<usize>),
}

/// The changes that are tried first, the most promising at the front.
const OPENING: [Change; 13] = [
    Change::None,
    Change::Fusion(Fusion::Fixed),
    Change::Order(Pull::Reads, Hoist::Freeing),
    Change::EveryCandidate,
    Change::NewSearch,
    Change::EveryCandidateFixed,
    Change::Fusion(Fusion::Apart),
    Change::Order(Pull::Results, Hoist::Freeing),
    Change::Order(Pull::InOrder, Hoist::All),
    Change::NewSearch,
    Change::Order(Pull::InOrder, Hoist::None),
    Change::Order(Pull::Results, Hoist::None),
    Change::NoCandidate,
];

/// The drivers, with what each makes of the input.
struct Panel<'a> {
    drivers: &'a [Arc<dyn Driver>],
    inputs: Vec<Vec<Executable>>,
}

/// What the drivers say of one candidate.
#[derive(Clone)]
struct Verdict {
    comparisons: Vec<Comparison>,
    merit: f64,
    lost_width: bool,
}

pub(super) struct Outcome {
    pub winner: Winner,
    pub comparisons: Vec<Comparison>,
    pub failures: Vec<DriverFailure>,
}

impl<'a> Panel<'a> {
    fn new(drivers: &'a [Arc<dyn Driver>], input: &[u32]) -> Result<Panel<'a>, DriverFailure> {
        let compile = |driver: &Arc<dyn Driver>| judge::compile(&**driver, &[input]).remove(0);
        Ok(Panel { drivers, inputs: drivers.iter().map(compile).collect::<Result<_, _>>()? })
    }

    /// The instructions that the input has for the driver that makes most of it, at all widths.
    fn instructions(&self) -> u64 {
        let sum = |code: &Vec<Executable>| {
            code.iter().fold(0u64, |sum, own| sum.saturating_add(own.instructions))
        };
        self.inputs.iter().map(sum).max().unwrap_or(0)
    }

    /// Whether the other module has lost a loop, and no driver spills more for it.
    fn has_more_loops_than(&self, other: &Panel) -> bool {
        let pairs = self.inputs.iter().zip(&other.inputs);
        let all: Vec<Comparison> = pairs.map(|(old, new)| Comparison::of("", old, new)).collect();
        all.iter().any(|own| own.after.loops < own.before.loops)
            && all.iter().all(|own| own.after.spills <= own.before.spills)
    }

    fn unchanged(&self) -> Vec<Comparison> {
        let pairs = self.drivers.iter().zip(&self.inputs);
        pairs.map(|(driver, code)| Comparison::of(driver.name(), code, code)).collect()
    }

    fn verdicts(&self, input: &[u32], modules: &[&[u32]]) -> Vec<Result<Verdict, DriverFailure>> {
        let blank = Verdict { comparisons: Vec::new(), merit: 0.0, lost_width: false };
        let mut verdicts: Vec<Result<Verdict, DriverFailure>> = vec![Ok(blank); modules.len()];
        let widest = |code: &[Executable]| code.iter().map(|own| own.simd).max();
        for (driver, old) in self.drivers.iter().zip(&self.inputs) {
            for (verdict, new) in verdicts.iter_mut().zip(judge::compile(&**driver, modules)) {
                match (&mut *verdict, new) {
                    (Ok(verdict), Ok(new)) => {
                        verdict.comparisons.push(Comparison::of(driver.name(), old, &new));
                        verdict.lost_width |= widest(&new) < widest(old);
                    }
                    (Ok(_), Err(failure)) => *verdict = Err(failure),
                    (Err(_), _) => {}
                }
            }
        }
        for (verdict, words) in verdicts.iter_mut().zip(modules) {
            if let Ok(verdict) = verdict {
                verdict.merit = judge::merit(&verdict.comparisons, [input.len(), words.len()]);
            }
        }
        verdicts
    }
}

struct Climb<'c, 'a> {
    panel: Panel<'a>,
    candidates: &'c mut Candidates<'a>,
    trials: Trials,
    rng: Rng,
    changes: VecDeque<Change>,
    /// The hashes of the modules so far.
    seen: Set<u64>,
    /// The best recipe so far, which may still be worse than the input.
    leader: Recipe,
    lead: Option<Verdict>,
    /// The best module that is worse for no driver.
    best: Option<(Recipe, Vec<u32>, Verdict)>,
    failures: Vec<DriverFailure>,
}

pub(super) fn choose(candidates: &mut Candidates, trials: Trials) -> Result<Outcome, Error> {
    let (options, input) = (candidates.search.options, candidates.reading.words);
    let panel = match Panel::new(&options.drivers, input) {
        Ok(panel) => panel,
        Err(failure) => {
            let (comparisons, failures) = (Vec::new(), vec![failure]);
            return Ok(Outcome { winner: candidates.fallback(), comparisons, failures });
        }
    };
    // Cycles cannot compare modules with different loops. So where the caller's facts remove a
    // loop, candidates compete with the folded module.
    let folded = candidates.folded().and_then(|words| Panel::new(&options.drivers, &words).ok());
    let Some(folded) = folded.filter(|folded| panel.has_more_loops_than(folded)) else {
        return climb(panel, candidates, trials);
    };
    candidates.takes_folding = true;
    let mut outcome = climb(folded, candidates, trials)?;
    let verdict = outcome.winner.as_ref().map(|(_, words)| panel.verdicts(input, &[words]));
    let verdict = verdict.and_then(|mut all| all.remove(0).ok());
    outcome.comparisons = verdict.map_or(Vec::new(), |own| own.comparisons);
    Ok(outcome)
}

fn climb<'a>(
    panel: Panel<'a>,
    candidates: &mut Candidates<'a>,
    trials: Trials,
) -> Result<Outcome, Error> {
    let (options, input) = (candidates.search.options, candidates.reading.words);
    let mut changes = OPENING.to_vec();
    if options.precompute.is_some() {
        changes.insert(PER_ROUND, Change::SmallerBlock);
    }
    let climb = Climb {
        leader: Recipe {
            forms: candidates.forms(0, Proposal::is_accepted),
            style: Style::default(),
        },
        panel,
        candidates,
        trials,
        rng: Rng::with_seed(options.seed),
        changes: changes.into(),
        seen: Set::from_iter([hash64(input)]),
        lead: None,
        best: None,
        failures: Vec::new(),
    };
    climb.run()
}

impl Climb<'_, '_> {
    fn run(mut self) -> Result<Outcome, Error> {
        let mut left = self.trials.modules_for(self.panel.instructions());
        // Many changes leave a small module as it is. They cost no compilation, but must end too.
        let mut attempts = 4 * left;
        while left > 0 && attempts > 0 && self.can_go_on() {
            let mut round = Vec::new();
            while round.len() < left.min(PER_ROUND) && attempts > 0 {
                attempts -= 1;
                let change = self.next_change()?;
                let recipe = self.changed(change);
                let words = self.candidates.write(&recipe);
                let words = words.filter(|words| self.seen.insert(hash64(&words[..])));
                round.extend(words.map(|words| (change, recipe, words)));
            }
            left -= round.len();
            if !round.is_empty() {
                self.play(round);
            }
        }
        Ok(self.outcome())
    }

    /// A driver that fails on one candidate may still take another, but not after it has hung.
    fn can_go_on(&self) -> bool {
        let is_local = |failure: &DriverFailure| {
            matches!(failure.error, DriverError::Refused(_) | DriverError::Crashed(_))
        };
        let is_late = self.candidates.search.deadline.is_some_and(|end| Instant::now() >= end);
        !is_late && self.candidates.obstacle.is_none() && self.failures.iter().all(is_local)
    }

    fn next_change(&mut self) -> Result<Change, Error> {
        let searches = &self.candidates.searches;
        let may_search = searches.len() < self.trials.searches_for(self.panel.instructions());
        let planned = self.changes.pop_front();
        match planned.or_else(|| (may_search && self.rng.bool()).then_some(Change::NewSearch)) {
            Some(Change::NewSearch) if may_search => {
                let emphasis = self.lead.as_ref().map_or(Emphasis::None, Verdict::remedy);
                self.candidates.search_again(emphasis)?;
                Ok(Change::Search(self.candidates.searches.len() - 1))
            }
            Some(change) => Ok(change),
            None => {
                let region = self.rng.usize(..self.leader.forms.len().max(1));
                let search = self.rng.usize(..=searches.len());
                let form = searches.get(search).and_then(|all| all.get(region));
                let form = form.filter(|own| own.is_writable()).map(|_| search);
                let differs = self.leader.forms.get(region).is_some_and(|&old| old != form);
                Ok(match differs {
                    true => Change::Region(region, form),
                    false => Change::Shuffle(self.rng.u64(..)),
                })
            }
        }
    }

    fn changed(&mut self, change: Change) -> Recipe {
        let Recipe { mut forms, mut style } = self.leader.clone();
        match change {
            Change::None | Change::NewSearch => {}
            Change::Order(pull, hoist) => style.order = Order { pull, hoist },
            Change::Fusion(fusion) => style.fusion = fusion,
            Change::Shuffle(seed) => style.shuffles.push(seed),
            Change::Search(search) => {
                let new = self.candidates.forms(search, Proposal::is_accepted);
                let any = self.candidates.forms(search, Proposal::is_writable);
                for (region, form) in forms.iter_mut().enumerate() {
                    *form = new[region].or(*form).or(any[region]);
                }
            }
            Change::EveryCandidate | Change::EveryCandidateFixed => {
                let all = self.candidates.forms(0, Proposal::is_writable);
                forms.iter_mut().zip(all).for_each(|(form, first)| *form = form.or(first));
                if change == Change::EveryCandidateFixed {
                    style.fusion = Fusion::Fixed;
                }
            }
            Change::NoCandidate => forms.fill(None),
            Change::SmallerBlock => {
                let block = self.candidates.precomputed(Some(&self.leader));
                style.most_precomputed = block.map(|block| block.members.len() / 2);
            }
            Change::Region(region, form) => forms[region] = form,
        }
        Recipe { forms, style }
    }

    fn play(&mut self, round: Vec<(Change, Recipe, Vec<u32>)>) {
        let modules: Vec<&[u32]> = round.iter().map(|(.., words)| &words[..]).collect();
        let verdicts = self.panel.verdicts(self.candidates.reading.words, &modules);
        let mut bar = self.lead.as_ref().map(|lead| lead.merit);
        let mut helpful = Vec::new();
        for ((change, recipe, words), verdict) in round.into_iter().zip(verdicts) {
            let Ok(verdict) = verdict.map_err(|failure| self.note(failure)) else { continue };
            if verdict.merit > *bar.get_or_insert(verdict.merit) {
                helpful.push((verdict.merit, change));
            }
            let best = self.best.as_ref().map_or(0.0, |(.., best)| best.merit);
            if verdict.merit > best && verdict.comparisons.iter().all(Comparison::is_safe) {
                self.best = Some((recipe.clone(), words, verdict.clone()));
            }
            if self.lead.as_ref().is_none_or(|lead| verdict.merit > lead.merit) {
                (self.leader, self.lead) = (recipe, Some(verdict));
            }
        }
        helpful.sort_by(|a, b| a.0.total_cmp(&b.0));
        helpful.into_iter().for_each(|(_, change)| self.changes.push_front(change));
    }

    /// Keeps the first failure of each kind for each driver.
    fn note(&mut self, new: DriverFailure) {
        let kind = |own: &DriverFailure| (own.driver.clone(), std::mem::discriminant(&own.error));
        if self.failures.iter().all(|old| kind(old) != kind(&new)) {
            self.failures.push(new);
        }
    }

    fn outcome(mut self) -> Outcome {
        let (winner, comparisons) = match self.best.take() {
            Some((recipe, words, verdict)) => (Some((recipe, words)), verdict.comparisons),
            None => match self.candidates.fallback() {
                Some((recipe, words)) => {
                    let verdict =
                        self.panel.verdicts(self.candidates.reading.words, &[&words]).remove(0);
                    let verdict = verdict.map_err(|failure| self.note(failure));
                    (Some((recipe, words)), verdict.map_or(Vec::new(), |own| own.comparisons))
                }
                None => (None, self.panel.unchanged()),
            },
        };
        Outcome { winner, comparisons, failures: self.failures }
    }
}

impl Verdict {
    /// What another search should attend to.
    fn remedy(&self) -> Emphasis {
        let any = |test: fn(&Comparison) -> bool| self.comparisons.iter().any(test);
        if self.lost_width || any(|own| own.after.spills > 0 || own.after.waves < own.before.waves)
        {
            Emphasis::Registers
        } else if any(|own| own.after.cycles_per_lane >= own.before.cycles_per_lane) {
            Emphasis::Latency
        } else {
            Emphasis::None
        }
    }
}
