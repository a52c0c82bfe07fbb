//! What must keep its bits and why, and the guard that checks each candidate against its input.

mod chaos;
mod flow;
mod frozen;
mod guard;
mod sample;
mod sensitivity;

use crate::formats::spirv::Entry;
use crate::ir::{Program, Shader, Stage, Value};
use crate::saturate::FloatMode;
pub(crate) use guard::Guard;
pub(crate) use sample::{Style, draw};

/// Why a value keeps its bits. Of several reasons, the last in this order is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Guard,
    BothArms,
    Frozen,
    Sensitive,
    Precise,
    Invariant,
    Position,
}

impl Reason {
    pub fn describe(self) -> &'static str {
        match self {
            Reason::Guard => "the guard found a rewritten form inaccurate",
            Reason::BothArms => "both arms of an `if` compute it, and a driver can share that",
            Reason::Frozen => "only the module's own instruction has the same meaning",
            Reason::Sensitive => "its rounding shows in a result",
            Reason::Precise => "feeds a precise value",
            Reason::Invariant => "feeds an invariant output",
            Reason::Position => "feeds the position",
        }
    }
}

/// The regions of a shader, ready to be optimized one by one: their inputs have the facts that
/// earlier regions prove, and the operations that must keep their bits are pinned.
pub(crate) struct Protected {
    pub regions: Vec<Program>,
    /// By region and value. In `exact` mode the other operations are pinned too.
    pub reasons: Vec<Vec<Option<Reason>>>,
}

/// Protects a shader. `module` is its entry point if it is SPIR-V, and `stage` overrides its own.
pub(crate) fn protect(
    shader: &Shader,
    module: Option<&Entry>,
    mode: FloatMode,
    stage: Option<Stage>,
) -> Protected {
    let mut protected = flow::analyze(shader, mode, stage);
    if let Some(entry) = module {
        frozen::freeze(&mut protected, entry, mode);
    }
    for (region, reasons) in protected.regions.iter_mut().zip(&protected.reasons) {
        let is_pinned = |value: Value| mode == FloatMode::Exact || reasons[value.index()].is_some();
        region.mark(|value, operation| (operation.exact, is_pinned(value)));
    }
    protected
}
