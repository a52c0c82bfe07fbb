//! Which rules is Mesa missing?
//!
//! Whatever the optimizer can still gain on Mesa's optimized NIR, Mesa has no rule for. So the corpus
//! is cut into small trees and each shape is optimized once, smallest first, which makes a win
//! minimal if it holds no smaller one. A win's constants are generalized, the rewrite is applied
//! to the whole corpus as Mesa would apply it, and the best are proved.

mod cuts;
mod generalize;
mod idea;
mod rewrite;

use std::cmp::Reverse;
use std::fmt;

use ordered_float::OrderedFloat;
use rayon::prelude::*;
use serde::Serialize;

use crate::hash::{Map, Set};
use crate::ir::{Operation, Program, Shader, Value, Waived};
use crate::judge::MesaEstimate;
use crate::machine::Machine;
use crate::optimize::{Optimizer, Search};
use crate::rules::{Checker, Doubt, OrderedRules, Verdict};
use cuts::{Family, MOST_OPERATIONS, Shape, each_cut, families};
use generalize::Win;
use idea::Idea;
use rewrite::{Rewrite, Sizes, saves_an_instruction};

/// The shapes of each size that are optimized, the most widespread first.
const SHAPES_PER_SIZE: usize = 2000;
/// The wins that are generalized, for each suggestion that is asked for and at the least.
const WINS_PER_SUGGESTION: usize = 20;
const FEWEST_WINS: usize = 400;
/// The near twins that are given with a rule.
const MOST_TWINS: usize = 3;

/// Rules for `nir_opt_algebraic.py`, best first. It prints as a file that `rules check` reads,
/// and serializes as `eggshade suggest --format json` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestions {
    shaders: usize,
    /// On the machine as Mesa's code generator uses it.
    cycles: u64,
    rules: Vec<Suggestion>,
}

/// A rule, and what it alone does to the corpus.
#[derive(Clone, Debug, Serialize)]
struct Suggestion {
    /// A line for `nir_opt_algebraic.py`.
    mesa: String,
    /// Whether z3 proved that line. If there was no z3, it was only sampled.
    proved: bool,
    /// The shaders that it makes cheaper.
    helped: usize,
    /// The shaders that it makes dearer, as when it needs a constant that nothing else loads.
    hurt: usize,
    /// The places where it applies.
    sites: usize,
    /// The cycles that it saves in all.
    cycles: u64,
    /// A case from the corpus, as two programs in the text format.
    example: [String; 2],
    /// Lines that carry the same idea to other signs and contexts. The figures leave them out.
    twins: Vec<String>,
}

impl Optimizer {
    /// Up to `count` rules that would have helped Mesa on a corpus of its optimized NIR.
    ///
    /// If the checker has z3, only proved rules are given.
    pub fn suggest(&self, shaders: &[Shader], checker: &Checker, count: usize) -> Suggestions {
        let machine = self.machine().as_driver();
        let corpus = Corpus::new(shaders, self, &machine);
        let mut wins = minimal_wins(Search { machine: &machine, ..self.search() }, &corpus);
        wins.truncate(FEWEST_WINS.max(count.saturating_mul(WINS_PER_SUGGESTION)));

        let measure = |win: &Win| corpus.measure(win.generalize(&machine)?);
        let mut effects: Vec<Effect> = wins.par_iter().filter_map(measure).collect();
        // Mesa has a rule for what the estimate of it does anyway, which at most runs too early.
        let estimate = MesaEstimate::new(self.machine(), self.options().cost.clone());
        effects.sort_by_cached_key(|effect| {
            let [left, right] = effect.rewrite.example();
            let is_new = estimate.is_better(&right, &left);
            Reverse((is_new, OrderedFloat(effect.merit()), effect.cycles))
        });

        let (mut rules, mut claimed) = (Vec::<(Idea, Suggestion)>::new(), Set::default());
        for effect in effects {
            let idea = effect.rewrite.idea();
            let twin = rules.iter().position(|(known, _)| idea.is_twin_of(known));
            let has_room =
                twin.map_or(rules.len() < count, |twin| rules[twin].1.twins.len() < MOST_TWINS);
            // A rule that mostly applies where a better one does adds nothing to that one.
            let news = effect.roots.iter().filter(|&root| !claimed.contains(root)).count();
            if has_room
                && 2 * news > effect.roots.len()
                && let Some(suggestion) = effect.to_suggestion(checker)
            {
                claimed.extend(effect.roots);
                match twin {
                    Some(twin) => rules[twin].1.twins.push(suggestion.mesa),
                    None => rules.push((idea, suggestion)),
                }
            }
        }
        let rules = rules.into_iter().map(|(_, suggestion)| suggestion).collect();
        let cycles = corpus.regions.iter().map(|region| region.cycles).sum();
        Suggestions { shaders: shaders.len(), cycles, rules }
    }
}

/// The most promising first.
fn minimal_wins(search: Search, corpus: &Corpus) -> Vec<Win> {
    let regions: Vec<_> = corpus.regions.iter().map(|r| (r.shader, &r.program)).collect();
    let families = families(&regions);
    let (mut wins, mut won) = (Vec::new(), Set::<Shape>::default());
    for size in 1..=MOST_OPERATIONS {
        let is_minimal = |family: &&Family| {
            let ((region, cut), mut holds_a_win) = (&family.examples[0], false);
            each_cut(&cut.program(region), |part| holds_a_win |= won.contains(&part.shape()));
            !holds_a_win
        };
        let of_size = families.iter().filter(|family| family.examples[0].1.operations() == size);
        let tried: Vec<&Family> = of_size.filter(is_minimal).take(SHAPES_PER_SIZE).collect();
        let found: Vec<_> = tried.par_iter().map(|family| optimize(search, family)).collect();
        for (family, win) in tried.into_iter().zip(found) {
            if let Some(win) = win {
                won.insert(family.shape.clone());
                wins.push((family.shaders, family.cuts as u64 * win.cycles, win));
            }
        }
    }
    wins.sort_by_key(|&(shaders, cycles, _)| Reverse((shaders, cycles)));
    wins.into_iter().map(|(.., win)| win).collect()
}

fn optimize(search: Search, family: &Family) -> Option<Win> {
    let mut programs = family.examples.each_ref().map(|(region, cut)| cut.program(region)).to_vec();
    programs.dedup();
    programs.into_iter().find_map(|left| {
        let input = search.score(super::protected(&left, search.options)).ok()?;
        let best = search.optimize(&input).ok()?.best;
        let cycles = input.cost.cycles.saturating_sub(best.cost.cycles);
        let right = best.program.unpinned();
        (cycles > 0 && saves_an_instruction([&left, &right], search.machine)).then_some(Win {
            left,
            right,
            cycles,
        })
    })
}

struct Corpus<'s> {
    machine: &'s Machine,
    regions: Vec<Region>,
}

struct Region {
    shader: usize,
    program: Program,
    uses: Vec<u32>,
    cycles: u64,
}

/// What a rewrite does to the corpus.
struct Effect {
    rewrite: Rewrite,
    /// The region and the root of each site.
    roots: Vec<(usize, Value)>,
    helped: usize,
    hurt: usize,
    cycles: u64,
}

impl<'s> Corpus<'s> {
    /// Leaves out the regions that the machine cannot run.
    fn new(shaders: &[Shader], optimizer: &Optimizer, machine: &'s Machine) -> Self {
        let prepare = |shader: &Shader| {
            let mut shader = shader.clone();
            // Mesa applies its inexact rules where only infinities, NaNs or signs are preserved.
            let is_exact = |_, operation: &Operation| (!operation.waives(Waived::ROUNDING), false);
            shader.regions.iter_mut().for_each(|region| region.mark(is_exact));
            optimizer.protected(&shader).unwrap_or_default()
        };
        let prepared: Vec<_> = shaders.par_iter().map(prepare).collect();
        let all =
            (0..).zip(prepared).flat_map(|(n, regions)| regions.into_iter().map(move |r| (n, r)));
        let region = |(shader, mut program): (usize, Program)| {
            // A rule gets no credit for rounding what must keep its bits.
            program.mark(|_, operation| (operation.exact || operation.pinned, false));
            // Nor does it for the constant folding that every pass does.
            let program = OrderedRules::new(Vec::new(), |_, _, _| true).run(program);
            let cycles = machine.cycles(&program).ok()?;
            Some(Region { shader, uses: program.use_counts(), program, cycles })
        };
        Corpus { machine, regions: all.filter_map(region).collect() }
    }

    /// `None` unless it does more good than harm.
    fn measure(&self, rewrite: Rewrite) -> Option<Effect> {
        // Mesa keeps a rule that is marked `~` away from exact operations.
        let rules = OrderedRules::new(vec![rewrite.rule()?], |_, operation, liberties| {
            !(operation.exact && liberties.rounding)
        });
        let (mut roots, mut gains) = (Vec::new(), Map::<usize, i64>::default());
        for (number, region) in self.regions.iter().enumerate() {
            let sites = rules.sites(&region.program, &region.uses);
            if !sites.is_empty() {
                let after = self.machine.cycles(&rules.pass(&region.program)?).ok()?;
                *gains.entry(region.shader).or_default() += region.cycles as i64 - after as i64;
                roots.extend(sites.iter().map(|&root| (number, root)));
            }
        }
        let count = |sign: i64| gains.values().filter(|gain| gain.signum() == sign).count();
        let (helped, hurt, cycles) = (count(1), count(-1), gains.values().sum::<i64>());
        (helped > hurt && cycles > 0).then_some(Effect {
            rewrite,
            roots,
            helped,
            hurt,
            cycles: cycles as u64,
        })
    }
}

impl Effect {
    /// A short rule is easier to review than a deep one, and more likely to match in other shaders.
    fn merit(&self) -> f64 {
        (self.helped - self.hurt) as f64 / self.rewrite.length().pow(2) as f64
    }

    /// The line names a size only if the rule cannot be shown to hold at all of them.
    fn to_suggestion(&self, checker: &Checker) -> Option<Suggestion> {
        let (mesa, proved) = [Sizes::None, self.rewrite.sizes].into_iter().find_map(|sizes| {
            let (mesa, rule) = Rewrite { sizes, ..self.rewrite.clone() }.for_mesa()?;
            match checker.verdict(&rule) {
                Verdict::Proved { up_to: None } => Some((mesa, true)),
                Verdict::Tested(Doubt::NoSolver) => Some((mesa, false)),
                _ => None,
            }
        })?;
        let Effect { helped, hurt, cycles, .. } = *self;
        let (sites, example) =
            (self.roots.len(), self.rewrite.example().map(|side| side.to_string()));
        Some(Suggestion { mesa, proved, helped, hurt, sites, cycles, example, twins: Vec::new() })
    }
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Suggestions { shaders, cycles, rules } = self;
        writeln!(f, "# shaders: {shaders}, cycles: {cycles}, rules: {}", rules.len())?;
        for (rank, Suggestion { mesa, proved, helped, hurt, sites, cycles, twins, .. }) in
            (1..).zip(rules)
        {
            let verdict = if *proved { "proved" } else { "sampled, not proved" };
            write!(f, "\n# {rank}. helped: {helped}, hurt: {hurt}, sites: {sites}, ")?;
            writeln!(f, "cycles saved: {cycles}; {verdict}\n{mesa}")?;
            if !twins.is_empty() {
                writeln!(f, "# The same idea in other shapes:\n{}", twins.join("\n"))?;
            }
        }
        Ok(())
    }
}
