//! SPIR-V in, SPIR-V out.
//!
//! A driver will compile the result, so a region is rewritten only if that beats what the driver
//! would have made of it. Values that keep their bits are not handed to the search at all: they
//! keep the module's own instructions, which is the only way to keep their bits in every driver.

mod driver;
mod mesa_rewrites;

use rayon::prelude::*;

use self::driver::Driver;
use super::isolate::{self, apply_to_outputs};
use super::patch::{apply, loose_part};
use super::rounds::Scored;
use super::{Optimized, OptimizedShader, Optimizer, Search};
use crate::error::Error;
use crate::formats::spirv::{Care, Changes, Entry, Reading, in_host_order};
use crate::ir::{Patch, Program};
use crate::precision::protect;
use crate::saturate::FloatMode;

/// An entry point is rewritten for one instruction in so many. Below that, the gain is less than
/// what a new shape can cost in the driver's unrolling and register allocation.
const WORTH_REWRITING: u64 = 50;
/// With this many regions, one loop that the driver now unrolls can cost more than all the arithmetic,
/// so the bar is higher.
const MANY_REGIONS: usize = 100;
const WORTH_REWRITING_MANY: u64 = 10;

/// An optimized SPIR-V module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptimizedModule {
    /// The module, in the byte order of the input. With nothing to gain, it is the input.
    pub words: Vec<u32>,
    /// The regions of all its entry points, as they were and as they were written.
    pub shader: OptimizedShader,
    /// A sentence for each part of the module that had to be left as it is, which says why,
    /// and for each variable that can be read before it is set.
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
        let supported = |op, size| self.machine.supports(op, size);
        let reading = Reading::new(&native, &supported, care)?;
        let driver = Driver::new(&self.machine, &*self.options.cost);
        let work = Work { search: self.search(), driver: &driver, reading: &reading };
        // The reader has marked the floats as precise, and integers are free to change.
        let float = if exact { FloatMode::Relaxed } else { self.options.float };
        let (mut regions, mut changes) = (Vec::new(), Vec::new());
        for entry in &reading.entries {
            let protected = protect(&entry.shader, Some(entry), float, None);
            let prepared = protected.regions.into_par_iter().with_max_len(1).enumerate();
            let done: Vec<_> =
                prepared.map(|(index, region)| work.region(entry, index, region)).collect();
            let mut outcomes = done.into_iter().collect::<Result<Vec<Outcome>, _>>()?;
            let size: u64 = outcomes.iter().map(|outcome| outcome.record.before.instructions).sum();
            let saving =
                outcomes.iter().fold(0u64, |sum, outcome| sum.saturating_add(outcome.saving));
            let busy = outcomes.iter().filter(|outcome| outcome.record.before.instructions > 0);
            let worth =
                if busy.count() < MANY_REGIONS { WORTH_REWRITING } else { WORTH_REWRITING_MANY };
            if saving < size.div_ceil(worth) {
                for outcome in &mut outcomes {
                    outcome.changes.patches.clear();
                    undo(&mut outcome.record);
                }
            }
            let (records, changed): (Vec<_>, Vec<_>) =
                outcomes.into_iter().map(|outcome| (outcome.record, outcome.changes)).unzip();
            regions.extend(records);
            changes.push(changed);
        }
        regions.retain(|region| region.original.opcodes().next().is_some());
        let mut warnings = [reading.skipped.clone(), reading.unset_reads(&supported)].concat();
        let is_changed = changes.iter().flatten().any(|change| !change.patches.is_empty());
        let written = is_changed
            .then(|| reading.write(&changes).map_err(|why| warnings.push(why)).ok())
            .flatten();
        if written.is_none() {
            regions.iter_mut().for_each(undo);
        }
        let in_order = |word: u32| if words[0] == native[0] { word } else { word.swap_bytes() };
        let words = written
            .map_or_else(|| words.to_vec(), |written| written.into_iter().map(in_order).collect());
        Ok(OptimizedModule { words, shader: OptimizedShader::of(regions), warnings })
    }
}

fn undo(record: &mut Optimized) {
    (record.program, record.after) = (record.original.clone(), record.before);
}

/// What became of one region.
struct Outcome {
    record: Optimized,
    changes: Changes,
    /// The instructions that the driver is expected to save; the maximum if it has to be written.
    saving: u64,
}

struct Work<'w> {
    search: Search<'w>,
    driver: &'w Driver<'w>,
    reading: &'w Reading<'w>,
}

impl Work<'_> {
    fn region(&self, entry: &Entry, index: usize, region: Program) -> Result<Outcome, Error> {
        let search = Search { machine: &self.driver.machine, model: self.driver, ..self.search };
        let pinned =
            region.operations().filter(|(_, operation)| operation.pinned).map(|(value, _)| value);
        let mut changes = Changes { patches: Vec::new(), frozen: pinned.collect() };
        let original = self.search.score(region)?;
        let (mut best, mut saving) = (original.clone(), 0);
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
                && let Some(saved) = self.driver.saving(&whole.program, &original.program)
            {
                (best, saving) = (whole, saved);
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
            saving = u64::MAX;
        }
        Ok(Outcome { record: done.standing_for(original, best), changes, saving })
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
