//! What a caller can ask for.

use std::sync::Arc;
use std::time::Duration;

use crate::cost::{CostModel, Cycles};
use crate::extract::Extractor;
use crate::formats::assumptions::Assumptions;
use crate::formats::host::Precompute;
use crate::ir::Stage;
use crate::judge::Driver;
use crate::machine::{Simd, Target};
use crate::rules::RuleSet;
use crate::saturate::FloatMode;

/// How to optimize. Start from the default and set what differs.
///
/// ```
/// let mut options = eggshade::Options::default();
/// options.float = eggshade::FloatMode::Exact;
/// let result = eggshade::optimize_expr("(fadd (fmul a b) c)", &options)?;
/// assert_eq!(result.after, result.before);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The GPU generation; Tiger Lake by default.
    pub target: Target,
    /// The lanes of a thread; 8 by default. It must be one of the target's
    /// [widths](Target::widths), so set it too for `lnl`.
    pub simd: Simd,
    /// A stage to use instead of the input's own. A SPIR-V module keeps its own.
    pub stage: Option<Stage>,
    /// What may change about float arithmetic.
    pub float: FloatMode,
    /// How positions stay the same from shader to shader. In an [experiment](crate::lab) on a
    /// single e-graph they always keep their bits.
    pub invariance: Invariance,
    /// How long to search.
    pub effort: Effort,
    /// What to minimize; busy cycles by default.
    pub cost: Arc<dyn CostModel>,
    /// How to choose a program from the e-graph.
    pub extractor: Extractor,
    /// The rewrite rules; the built-in ones by default.
    pub rules: RuleSet,
    /// Decides the order of matches and the moves of the search.
    pub seed: u64,
    /// The most e-nodes that rules may grow an e-graph to, whatever the effort. It bounds memory.
    pub node_limit: usize,
    /// The wall-clock time after which no new round starts, for each call. Results then depend on
    /// the machine, and [`Stop::TimeLimit`](crate::Stop::TimeLimit) says so.
    pub time_limit: Option<Duration>,
    /// Whether to fill in [`OptimizedShader::stages`](crate::OptimizedShader::stages).
    pub record_stages: bool,
    /// The compilers that judge a SPIR-V module: the result is worse for none of them. Without any,
    /// an estimate of Mesa is the judge. The [experiments](crate::lab) do not use them.
    pub drivers: Vec<Arc<dyn Driver>>,
    /// What is known about the inputs of SPIR-V modules. A program states its own facts.
    pub assumptions: Assumptions,
    /// Where a SPIR-V module gets a block for the uniform work that the host takes over.
    pub precompute: Option<Precompute>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            target: Target::default(),
            simd: Simd::default(),
            stage: None,
            float: FloatMode::default(),
            invariance: Invariance::default(),
            effort: Effort::default(),
            cost: Arc::new(Cycles),
            extractor: Extractor::default(),
            rules: RuleSet::builtin(),
            seed: 0,
            node_limit: 100_000,
            time_limit: None,
            record_stages: false,
            drivers: Vec::new(),
            assumptions: Assumptions::default(),
            precompute: None,
        }
    }
}

/// How two shaders that compute the same position are kept from getting different ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Invariance {
    /// A position keeps its bits, and so matches a shader that was not optimized too.
    #[default]
    Keep,
    /// A position is optimized apart from the rest of its shader. It matches that of any shader
    /// which was optimized with the same options and the same version of this crate.
    Isolate,
}

crate::names::named!(Invariance, "invariance", { "keep" => Keep, "isolate" => Isolate });

/// How long to search. Budgets count work, not seconds, so results are the same on any machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Rewrite nothing.
    None,
    /// For a compiler that runs while someone waits.
    Quick,
    /// For a build step.
    #[default]
    Default,
    /// For the shaders that matter most.
    Max,
}

crate::names::named!(Effort, "effort", { "none" => None, "quick" => Quick, "default" => Default, "max" => Max });
