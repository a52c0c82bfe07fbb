//! The facts about a module's inputs that would pay most.
//!
//! Each is found by trial: the module is optimized with it, and the estimates are compared.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;

use crate::error::Error;
use crate::formats::spirv::{Care, Reading, in_host_order};
use crate::optimize::{Effort, Optimizer, Options};

/// What is tried for floats, the weakest first. A stronger claim is listed only if it saves more.
const CLAIMS: [&str; 3] = ["finite", "0..", "0..1"];
/// The trials of one claim may go through about so many instructions in all.
const INSTRUCTIONS_PER_CLAIM: u64 = 4_000;
/// The same for values, whose trials do not search.
const INSTRUCTIONS_FOR_VALUES: u64 = 400_000;
const MOST_LISTED: usize = 8;
/// Nobody can vouch for a longer list of facts at a glance.
const MOST_AT_ONCE: usize = 6;

/// Facts that pay if they are given together. It prints as flags for a shell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UsefulFacts {
    /// Each as [`Assumptions::assume`](crate::Assumptions::assume) takes it.
    pub assume: Vec<String>,
    /// The instructions that Mesa is expected to save by them.
    pub instructions: u64,
}

impl fmt::Display for UsefulFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Unlike most punctuation, these mean nothing to a shell after the start of a word.
        let is_plain =
            |fact: &str| fact.chars().all(|c| c.is_ascii_alphanumeric() || "_.=-:".contains(c));
        let quoted = |fact: &String| match shlex::try_quote(fact) {
            Ok(quoted) if !is_plain(fact) => format!("--assume {quoted}"),
            _ => format!("--assume {fact}"),
        };
        f.write_str(&self.assume.iter().map(quoted).collect::<Vec<_>>().join(" "))
    }
}

/// Optimizes one module at one effort, with further facts.
struct Trials<'a> {
    options: Options,
    words: &'a [u32],
    /// The instructions without further facts.
    instructions: u64,
}

impl Optimizer {
    /// The facts that would make a SPIR-V module cheapest, the best first. Only the caller can tell
    /// which of them are true.
    pub fn useful_facts(&self, words: &[u32]) -> Result<Vec<UsefulFacts>, Error> {
        let words = &in_host_order(words)?;
        let supported = |op, size| self.machine().supports(op, size);
        let mut assumable = Reading::new(words, &supported, Care::default())?.assumable();
        assumable.floats.retain(|name| !name.contains(char::is_control));
        assumable.tested.retain(|name, _| !name.contains(char::is_control));

        let folding = Trials::new(self.options(), Effort::None, words)?;
        let most = (INSTRUCTIONS_FOR_VALUES / folding.instructions.max(1) / 3) as usize;
        let tested: Vec<_> = assumable.tested.iter().take(most).collect();
        let best_value = |(name, values): (&String, &std::collections::BTreeSet<String>)| {
            let all = values.iter().rev().map(|value| folding.run(vec![format!("{name}={value}")]));
            all.max_by_key(|own| own.instructions)
        };
        let mut found: Vec<UsefulFacts> = tested.into_par_iter().filter_map(best_value).collect();

        let searching = Trials::new(self.options(), self.options().effort, words)?;
        let mut saved = 0;
        for claim in CLAIMS {
            let all = searching
                .run(assumable.floats.iter().map(|name| format!("{name}={claim}")).collect());
            if all.instructions > saved {
                let fewest = searching.fewest(all, saved);
                if fewest.assume.len() <= MOST_AT_ONCE {
                    saved = fewest.instructions;
                    found.push(fewest);
                }
            }
        }
        found.retain(|own| own.instructions > 0);
        found.sort_by_key(|own| std::cmp::Reverse(own.instructions));
        found.truncate(MOST_LISTED);
        Ok(found)
    }
}

impl<'a> Trials<'a> {
    fn new(options: &Options, effort: Effort, words: &'a [u32]) -> Result<Trials<'a>, Error> {
        let options = Options { effort, drivers: Vec::new(), ..options.clone() };
        let module = Optimizer::new(options.clone()).optimize_spirv(words)?;
        Ok(Trials { options, words, instructions: module.expected_after.instructions })
    }

    /// Facts that contradict the caller's own save nothing.
    fn run(&self, assume: Vec<String>) -> UsefulFacts {
        let mut options = self.options.clone();
        let is_read = assume.iter().all(|fact| options.assumptions.assume(fact).is_ok());
        let module =
            is_read.then(|| Optimizer::new(options).optimize_spirv(self.words).ok()).flatten();
        let left = module.map_or(self.instructions, |own| own.expected_after.instructions);
        UsefulFacts { assume, instructions: self.instructions.saturating_sub(left) }
    }

    /// Drops facts, in ever smaller runs, as long as the others save more than `floor` and at least
    /// half of what all did.
    fn fewest(&self, mut best: UsefulFacts, floor: u64) -> UsefulFacts {
        let least = best.instructions.div_ceil(2).max(floor + 1);
        let mut trials = (INSTRUCTIONS_PER_CLAIM / self.instructions.max(1)).clamp(4, 32);
        let (mut length, mut start) = (best.assume.len() / 2, 0);
        while length > 0 && trials > 0 && best.assume.len() > 1 {
            let mut fewer = best.assume.clone();
            fewer.drain(start..fewer.len().min(start + length));
            trials -= 1;
            match self.run(fewer) {
                trial if trial.instructions >= least => best = trial,
                _ => start += length,
            }
            if start >= best.assume.len() || length >= best.assume.len() {
                (length, start) = (length.min(best.assume.len()) / 2, 0);
            }
        }
        best
    }
}
