//! What must keep its bits and why, and the guard that checks each candidate against its input.

mod chaos;
mod compensation;
mod flow;
mod frozen;
mod guard;
mod hazards;
mod links;
mod phases;
mod sample;
mod sensitivity;
mod terms;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::formats::spirv::Entry;
use crate::ir::{Program, Shader, Stage, Value};
use crate::saturate::FloatMode;
pub(crate) use guard::Guard;
pub(crate) use sample::{Style, draw};

/// Why a value keeps its bits. Of several reasons, the last in this order is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Guard,
    BothArms,
    Frozen,
    Radicand,
    Compensation,
    Phase,
    Sensitive,
    Precise,
    Invariant,
    Position,
}

impl Reason {
    fn describe(self) -> &'static str {
        match self {
            Reason::Guard => "the guard found a rewritten form inaccurate",
            Reason::BothArms => "both arms of an `if` compute it, and a driver can share that",
            Reason::Frozen => "only the module's own instruction has the same meaning",
            Reason::Sensitive => "its rounding shows in a result",
            Reason::Compensation => "it is part of a sum whose rounding is its purpose",
            Reason::Phase => "it is the phase of a wave, and the host's power is not the GPU's",
            Reason::Radicand => "rounded otherwise, it could be negative under a root",
            Reason::Precise => "feeds a precise value",
            Reason::Invariant => "feeds an invariant output",
            Reason::Position => "feeds the position",
        }
    }
}

/// A region that can be optimized on its own: its inputs have the facts that earlier regions
/// prove, and the operations that must keep their bits are pinned.
pub(crate) struct Protected {
    pub program: Program,
    /// By value. In `exact` mode the other operations are pinned too.
    reasons: Vec<Option<Reason>>,
}

impl Protected {
    /// Whether the host may compute a value, with its operations as they are written. It cannot
    /// match the bits of a GPU, but it does keep the order of a sum.
    pub fn can_move(&self, value: Value) -> bool {
        self.program.node(value).operation().is_none_or(|own| !own.pinned || !own.op.is_float())
            || matches!(
                self.reasons[value.index()],
                Some(Reason::Compensation | Reason::Radicand | Reason::BothArms)
            )
    }

    /// The reasons of its operations, and of `blamed` more that the guard pinned during the search.
    pub fn kept(&self, blamed: usize) -> Kept {
        let reasons =
            self.program.operations().filter_map(|(value, _)| self.reasons[value.index()]);
        let mut counts = BTreeMap::new();
        for reason in reasons.chain(std::iter::repeat_n(Reason::Guard, blamed)) {
            *counts.entry(reason.describe()).or_default() += 1;
        }
        Kept(counts)
    }
}

/// For each reason to keep bits, how many operations it applies to. It prints a line for each.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Kept(BTreeMap<&'static str, usize>);

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(reason, &count)| {
            writeln!(f, "kept: {reason} ({count} operation{})", if count == 1 { "" } else { "s" })
        })
    }
}

/// Protects a shader. `module` is its entry point if it is SPIR-V, and `stage` overrides its own.
pub(crate) fn protect(
    shader: &Shader,
    module: Option<&Entry>,
    mode: FloatMode,
    stage: Option<Stage>,
) -> Vec<Protected> {
    let derivatives = module.map(Entry::derivatives).unwrap_or_default();
    let sources = links::sources(shader);
    let mut regions = flow::analyze(shader, &sources, &derivatives, mode, stage);
    if let Some(entry) = module {
        frozen::freeze(&mut regions, entry);
        if entry.has_host_work {
            frozen::keep_phases(&mut regions, &sources);
        }
    }
    let pin = |Protected { mut program, reasons }| {
        let is_pinned = |value: Value| mode == FloatMode::Exact || reasons[value.index()].is_some();
        program.mark(|value, operation| (operation.exact, is_pinned(value)));
        (program, reasons)
    };
    let (mut programs, reasons): (Vec<_>, Vec<_>) = regions.into_iter().map(pin).unzip();
    if mode == FloatMode::Relaxed {
        hazards::mark(&mut programs, &sources);
    }
    programs
        .into_iter()
        .zip(reasons)
        .map(|(program, reasons)| Protected { program, reasons })
        .collect()
}

/// Protects a program that is a shader of its own.
pub(crate) fn protect_alone(program: &Program, mode: FloatMode, stage: Option<Stage>) -> Program {
    protect(&program.clone().into(), None, mode, stage).remove(0).program
}
