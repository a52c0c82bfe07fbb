//! SPIR-V in, SPIR-V out.
//!
//! A driver will compile the result, so a region is rewritten only if that beats what the driver
//! would have made of it. Values that keep their bits are not handed to the search at all: they
//! keep the module's own instructions, which is the only way to keep their bits in every driver.

mod driver;
mod habits;

use rayon::prelude::*;

use self::driver::{Driver, truths};
use super::isolate::{self, apply_to_outputs};
use super::patch::{apply, loose_part};
use super::rounds::Scored;
use super::{Optimized, OptimizedShader, Optimizer, Options, Search, prepare};
use crate::formats::spirv::{Care, Changes, Entry, Reading, in_host_order};
use crate::ir::{Op, Patch, Program};
use crate::{Error, FloatMode};

/// An optimized SPIR-V module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptimizedModule {
    /// The module, in the byte order of the input. With nothing to gain, it is the input.
    pub words: Vec<u32>,
    /// The regions of all its entry points, as they were and as they were written.
    pub shader: OptimizedShader,
    /// A sentence for each part of the module that had to be left as it is, which says why.
    pub warnings: Vec<String>,
}

impl Optimizer {
    /// Optimizes a SPIR-V module of either byte order, in parallel on the current rayon pool.
    ///
    /// ```no_run
    /// let words = eggshade::spirv_words(&std::fs::read("shader.spv")?)?;
    /// let better = eggshade::Optimizer::default().optimize_spirv(&words)?.words;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn optimize_spirv(&self, words: &[u32]) -> Result<OptimizedModule, Error> {
        let native = in_host_order(words)?;
        let exact = self.options.float == FloatMode::Exact;
        let care = Care { exact, keep_control_flow: isolate::is_wanted(&self.options) };
        let reading = Reading::new(&native, &|op, n| self.machine.supports(op, n), care)?;
        let driver = Driver::new(&self.machine, &*self.options.cost);
        let work = Work { search: self.search(), driver: &driver, reading: &reading };
        // The reader has marked the floats as precise, and integers are free to change.
        let float = if exact { FloatMode::Relaxed } else { self.options.float };
        let options = Options { float, stage: None, ..self.options.clone() };
        let (mut regions, mut changes) = (Vec::new(), Vec::new());
        for entry in &reading.entries {
            let prepared =
                prepare(&entry.shader, &options).into_par_iter().with_max_len(1).enumerate();
            let done: Vec<_> =
                prepared.map(|(index, region)| work.region(entry, index, region)).collect();
            let (mut records, mut changed) = (Vec::new(), Vec::new());
            for outcome in done {
                let (record, change) = outcome?;
                records.push(record);
                changed.push(change);
            }
            regions.append(&mut records);
            changes.push(changed);
        }
        regions.retain(|region| region.original.opcodes().next().is_some());
        let mut warnings = reading.skipped.clone();
        let is_changed = changes.iter().flatten().any(|change| !change.patches.is_empty());
        let written = is_changed
            .then(|| reading.write(&changes).map_err(|why| warnings.push(why)).ok())
            .flatten();
        if written.is_none() {
            regions.iter_mut().for_each(|region| {
                (region.program, region.after) = (region.original.clone(), region.before)
            });
        }
        let in_order = |word: u32| if words[0] == native[0] { word } else { word.swap_bytes() };
        let words = written
            .map_or_else(|| words.to_vec(), |written| written.into_iter().map(in_order).collect());
        Ok(OptimizedModule { words, shader: OptimizedShader::of(regions), warnings })
    }
}

struct Work<'w> {
    search: Search<'w>,
    driver: &'w Driver<'w>,
    reading: &'w Reading<'w>,
}

impl Work<'_> {
    fn region(
        &self,
        entry: &Entry,
        index: usize,
        mut region: Program,
    ) -> Result<(Optimized, Changes), Error> {
        let search = Search { machine: &self.driver.machine, model: self.driver, ..self.search };
        let read = &entry.shader.regions[index];
        let truths = truths(&region);
        region.mark(|value, operation| {
            let is_in_both_arms = read.node(value).operation().is_some_and(|read| read.pinned);
            // Mesa makes a select of this, once the weight is plainly a boolean. We may not.
            let is_choice = operation.op == Op::Flrp && truths[operation.args()[2].index()];
            (operation.exact, operation.pinned || is_in_both_arms || is_choice)
        });
        let pinned =
            region.operations().filter(|(_, operation)| operation.pinned).map(|(value, _)| value);
        let mut changes = Changes { patches: Vec::new(), frozen: pinned.collect() };
        let original = self.search.score(region)?;
        let mut best = original.clone();
        let fits = |patch: &Patch| self.reading.can_write(entry, index, patch);

        let mut loose = loose_part(&original.program);
        let exact = self.search.options.float == FloatMode::Exact;
        loose.program.mark(|_, operation| (operation.exact, exact));
        let done = search.optimize(loose.program.clone())?;
        let patch = Patch { program: done.program.clone(), ..loose };
        let is_new = patch.program != done.original && fits(&patch);
        if let Some(whole) = is_new.then(|| apply(&original.program, &patch)).flatten() {
            if tune!("SHOW", 0) == 1 {
                eprintln!(
                    "region {index}: {:?} {:?}\n{}\n--\n{}",
                    self.driver.cost(&original.program),
                    self.driver.cost(&whole),
                    self.driver.compile(&original.program),
                    self.driver.compile(&whole)
                );
            }
            let whole = self.search.score(whole)?;
            if whole.rank() <= original.rank()
                && self.driver.prefers(&whole.program, &original.program)
            {
                best = whole;
                changes.patches.push(patch);
            }
        }
        if isolate::is_wanted(self.search.options)
            && let Some(mut position) = search.isolated_position(&original.program)?.filter(fits)
        {
            // The driver must not fuse it in one shader and leave it apart in another.
            position
                .program
                .mark(|_, operation| (operation.exact || operation.op.is_float(), false));
            best = self.with_position(&original.program, best.program, &position)?;
            changes.patches.push(position);
        }
        Ok((done.standing_for(original, best), changes))
    }

    /// `optimized`, whose pinned values are those of `original`, with the position replaced.
    fn with_position(
        &self,
        original: &Program,
        optimized: Program,
        position: &Patch,
    ) -> Result<Scored, Error> {
        let input = |value| {
            optimized
                .nodes()
                .find(|(_, node)| *node == original.node(value))
                .map(|(found, _)| found)
        };
        let output = |value| {
            original
                .outputs
                .iter()
                .position(|output| output.value == value)
                .map(|at| optimized.outputs[at].value)
        };
        let inputs = position.inputs.iter().copied().map(input).collect::<Option<_>>();
        let outputs = position.outputs.iter().copied().map(output).collect::<Option<_>>();
        let moved = inputs.zip(outputs).map(|(inputs, outputs)| Patch {
            program: position.program.clone(),
            inputs,
            outputs,
        });
        self.search.score(
            moved.and_then(|patch| apply_to_outputs(&optimized, &patch)).unwrap_or(optimized),
        )
    }
}
