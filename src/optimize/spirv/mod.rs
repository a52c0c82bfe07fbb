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

/// The change of a coordinate from one pixel to the next.
const USUAL_DERIVATIVES: (f64, f64) = (1.0 / 1024.0, 1.0 / 256.0);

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
                with_frozen_values(entry, &options).into_par_iter().with_max_len(1).enumerate();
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

/// The regions, with facts carried down, and pins on what is to keep its instructions.
fn with_frozen_values(entry: &Entry, options: &Options) -> Vec<Program> {
    let mut regions = prepare(&entry.shader, options);
    // Sensitivity is judged on values near 1. A derivative is far smaller, and its reciprocal, which
    // often scales a hash to the pixel, far larger.
    let (derivatives, mut per_pixel) = (entry.derivatives(), entry.shader.clone());
    for port in &derivatives {
        let facts = &mut per_pixel.regions[port.region].inputs[port.index].facts;
        (facts.low, facts.high) = USUAL_DERIVATIVES;
    }
    let per_pixel =
        if derivatives.is_empty() { per_pixel.regions } else { prepare(&per_pixel, options) };
    for (index, region) in regions.iter_mut().enumerate() {
        let truths = truths(region);
        // The reader pins what both arms of an `if` have.
        let others = [&entry.shader.regions[index], &per_pixel[index]];
        region.mark(|value, operation| {
            let is_pinned =
                |other: &&Program| other.node(value).operation().is_some_and(|own| own.pinned);
            // Mesa makes a select of this once the weight is plainly a boolean, which drops a NaN.
            let is_choice = operation.op == Op::Flrp && truths[operation.args()[2].index()];
            (operation.exact, operation.pinned || others.iter().any(is_pinned) || is_choice)
        });
    }
    regions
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
        region: Program,
    ) -> Result<(Optimized, Changes), Error> {
        let search = Search { machine: &self.driver.machine, model: self.driver, ..self.search };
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
