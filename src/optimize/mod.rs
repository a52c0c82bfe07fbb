//! The optimizer: the whole-shader passes, then rounds of saturation, extraction and the guard
//! for each region.

mod expr;
mod isolate;
mod options;
mod patch;
mod plan;
mod refine;
mod result;
mod rounds;
mod spirv;
#[cfg(test)]
mod tests;
mod windows;

use std::fmt;
use std::time::Instant;

use rayon::prelude::*;

pub use self::spirv::OptimizedModule;
use crate::error::Error;
use crate::ir::{Program, Shader};
use crate::machine::Machine;
use crate::precision::protect;
use crate::saturate::Matcher;
pub use expr::IntoProgram;
pub use options::{Effort, Invariance, Options};
pub use result::{Optimized, OptimizedShader, Statistics, Stop};
pub(crate) use rounds::{Round, Search};

/// The [protected](protect) regions of a shader.
pub(crate) fn prepare(shader: &Shader, options: &Options) -> Vec<Program> {
    protect(shader, None, options.float, options.stage).regions
}

/// Optimizes one expression or program. To optimize many, keep an [`Optimizer`].
pub fn optimize_expr(expr: impl IntoProgram, options: &Options) -> Result<Optimized, Error> {
    Optimizer::new(options.clone()).optimize_expr(expr)
}

/// Options with their rules loaded. It is `Send + Sync`, and calls do not affect each other.
pub struct Optimizer {
    options: Options,
    machine: Machine,
    matcher: Matcher,
}

impl Optimizer {
    /// Rules are compiled when their opcodes are first met, so this is quick.
    pub fn new(options: Options) -> Optimizer {
        let machine = Machine::new(options.target.clone(), options.simd);
        Optimizer { machine, matcher: Matcher::new(options.rules.clone()), options }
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
        let search = self.search();
        let shader = expr.into_program()?.into();
        if isolate::is_wanted(&self.options) {
            return Ok(search.optimize_isolated(&shader)?.remove(0));
        }
        search.optimize(prepare(&shader, &self.options).remove(0))
    }

    /// Optimizes each region of a shader, in parallel on the current rayon pool.
    pub fn optimize_shader(&self, shader: &Shader) -> Result<OptimizedShader, Error> {
        let search = self.search();
        if isolate::is_wanted(&self.options) {
            return search.optimize_isolated(shader).map(OptimizedShader::of);
        }
        let regions = prepare(shader, &self.options).into_par_iter().with_max_len(1);
        let results: Vec<_> = regions.map(|region| search.optimize(region)).collect();
        Ok(OptimizedShader::of(results.into_iter().collect::<Result<_, _>>()?))
    }

    /// The Gen assembly of a program, as `iga64` reads it.
    pub fn assembly(&self, program: &Program) -> Result<String, Error> {
        Ok(self.machine.compile(program)?.assembly(program))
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
            window: None,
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
