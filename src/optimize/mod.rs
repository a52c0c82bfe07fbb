//! The optimizer: its entry points, the [pipeline] behind them, and the search of one region.

mod by_drivers;
mod by_estimate;
mod candidates;
mod difference;
mod expr;
mod isolate;
mod moves;
mod options;
mod pipeline;
mod plan;
mod proposal;
mod refine;
mod region;
mod restore;
mod result;
mod rounds;
mod stages;
#[cfg(test)]
mod tests;
mod windows;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::cost::PerLane;
use crate::error::Error;
use crate::formats::spirv::in_host_order;
use crate::ir::{Program, Shader};
use crate::judge::{Expected, MesaEstimate};
use crate::machine::{Machine, Unsupported};
use crate::saturate::Matcher;
pub use expr::IntoProgram;
pub(crate) use moves::Moved;
pub use options::{Effort, Invariance, Options};
pub(crate) use plan::Plan;
pub(crate) use proposal::Proposal;
pub use result::{Optimized, OptimizedModule, OptimizedShader, Statistics, Stop};
pub(crate) use rounds::{Observer, Round, Search};

/// Optimizes one expression or program. To optimize many, keep an [`Optimizer`].
pub fn optimize_expr(expr: impl IntoProgram, options: &Options) -> Result<Optimized, Error> {
    Optimizer::new(options.clone()).optimize_expr(expr)
}

/// Options with their rules loaded. It is `Send + Sync`, and calls do not affect each other.
pub struct Optimizer {
    options: Options,
    machine: Machine,
    matcher: Matcher,
    /// Made for the first module.
    estimate: OnceLock<MesaEstimate>,
}

impl Optimizer {
    /// Rules are compiled when their opcodes are first met, so this is quick.
    pub fn new(options: Options) -> Optimizer {
        let machine = Machine::new(options.target.clone(), options.simd);
        let matcher = Matcher::new(options.rules.clone());
        Optimizer { options, machine, matcher, estimate: OnceLock::new() }
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The machine that it optimizes for.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Optimizes one expression or program.
    pub fn optimize_expr(&self, expr: impl IntoProgram) -> Result<Optimized, Error> {
        Ok(self.optimize_shader(&expr.into_program()?.into())?.regions.remove(0))
    }

    /// Optimizes each region of a shader, in parallel on the current rayon pool. For a shader that
    /// was read from SPIR-V, the result is what [`Optimizer::optimize_spirv`] would write.
    pub fn optimize_shader(&self, shader: &Shader) -> Result<OptimizedShader, Error> {
        Ok(self.run(shader, None)?.shader)
    }

    /// Optimizes a SPIR-V module of either byte order, in parallel on the current rayon pool.
    ///
    /// ```no_run
    /// let words = eggshade::spirv_words(&std::fs::read("shader.spv")?)?;
    /// let better = eggshade::Optimizer::default().optimize_spirv(&words)?.words;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn optimize_spirv(&self, words: &[u32]) -> Result<OptimizedModule, Error> {
        let native = in_host_order(words)?;
        let shader = Shader { module: Some(native.as_ref().into()), ..Shader::default() };
        let pipeline::Finished { shader, module, .. } = self.run(&shader, None)?;
        let pipeline::Written { words: new, warnings, expected, drivers, failures, precomputed } =
            module;
        let in_order = |&word: &u32| if words[0] == native[0] { word } else { word.swap_bytes() };
        let words = new.as_deref().unwrap_or(&native).iter().map(in_order).collect();
        let [expected_before, expected_after] = expected;
        Ok(OptimizedModule {
            words,
            shader,
            warnings,
            expected_before,
            expected_after,
            drivers,
            failures,
            precomputed,
        })
    }

    /// What Mesa is expected to make of a SPIR-V module of either byte order.
    pub fn estimate_spirv(&self, words: &[u32]) -> Result<Expected, Error> {
        self.machine.check_width().map_err(Unsupported::from)?;
        Ok(self.estimate().module(&in_host_order(words)?)?.figures)
    }

    /// The Gen assembly of a program, as `iga64` reads it.
    pub fn assembly(&self, program: &Program) -> Result<String, Error> {
        Ok(self.machine.compile(program)?.assembly(program))
    }

    fn estimate(&self) -> &MesaEstimate {
        self.estimate.get_or_init(|| {
            let model = self.options.cost.clone();
            match self.options.precompute {
                Some(_) => MesaEstimate::new(&self.machine, Arc::new(PerLane(model))),
                None => MesaEstimate::new(&self.machine, model),
            }
        })
    }

    /// A search whose time limit starts now.
    pub(crate) fn search(&self) -> Search<'_> {
        let deadline = self.options.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Search {
            options: &self.options,
            machine: &self.machine,
            model: &*self.options.cost,
            matcher: &self.matcher,
            deadline,
            observer: None,
            region: 0,
            parts: &[],
        }
    }
}

impl Default for Optimizer {
    fn default() -> Optimizer {
        Optimizer::new(Options::default())
    }
}

impl fmt::Debug for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Optimizer").field(&self.options).finish()
    }
}
