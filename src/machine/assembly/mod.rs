//! Assembly that is parsed back from text, and checked without any code of instruction selection.

mod arithmetic;
mod hazards;
mod message;
mod operand;
mod parse;
mod regions;
mod simulate;
mod validate;

use std::fmt;

use super::emitter::syntax::Line;
use super::emitter::{Unsupported, latency};
use crate::formats::source::{Diagnostic, Span};
use crate::ir::{Denormals, Program, Scalar, Type};
use crate::machine::description::Machine;

/// Straight-line Gen assembly in the syntax of `iga64`, with comments that mark where its inputs
/// arrive and its outputs leave.
///
/// ```
/// use eggshade::{Assembly, Machine, Program, Scalar};
///
/// let program: Program = "(fsat (ffma a a 0.25))".parse()?;
/// let assembly = Assembly::compile(&program, &Machine::default())?;
/// assembly.validate()?;
/// let lanes = assembly.simulate(&[[Scalar::from(0.5f32)], [Scalar::from(3.0f32)]])?;
/// assert_eq!(lanes, [[Scalar::from(0.5f32)], [Scalar::from(1.0f32)]]);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Assembly {
    machine: Machine,
    text: String,
    lines: Vec<Line>,
    /// Where each of `lines` is in `text`.
    spans: Vec<Span>,
    inputs: Vec<(String, Type)>,
    outputs: Vec<(String, Type)>,
    denormals: Denormals,
}

impl Assembly {
    /// The code for `program` as it stands, with no rewriting.
    pub fn compile(program: &Program, machine: &Machine) -> Result<Assembly, Unsupported> {
        let text = machine.compile(program)?.assembly(program);
        Ok(Assembly::parse(&text, machine).expect("what is printed can be read"))
    }

    /// Reads code for `machine`, as eggshade prints it or as `iga64` disassembles it.
    pub fn parse(text: &str, machine: &Machine) -> Result<Assembly, Diagnostic> {
        parse::parse(text, machine)
    }

    /// The names and types of the inputs, in the order in which they arrive.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.inputs.iter().map(|(name, ty)| (name.as_str(), *ty))
    }

    /// The names and types of the outputs, in the order in which they leave.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.outputs.iter().map(|(name, ty)| (name.as_str(), *ty))
    }

    /// Checks the hardware's rules on types, modifiers, immediates and regions, most of which
    /// `iga64` does not, and returns the first violation.
    pub fn validate(&self) -> Result<(), Diagnostic> {
        validate::validate(self)
    }

    /// Runs one thread, given the inputs of each lane, and returns the outputs of each lane.
    ///
    /// Lanes beyond those given are switched off, and a uniform input is taken from the first.
    /// A missing scoreboard wait, or a read of something that was never written, is an error.
    pub fn simulate(&self, lanes: &[impl AsRef<[Scalar]>]) -> Result<Vec<Vec<Scalar>>, Diagnostic> {
        hazards::check(self)?;
        simulate::simulate(self, &lanes.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// The cycles that one thread takes by Mesa's model, which also covers `send`.
    pub fn latency(&self) -> u64 {
        latency(&self.lines, self.machine.target())
    }

    /// Visits each line, and reports the first error of `visit` at its line.
    fn each_line(
        &self,
        mut visit: impl FnMut(&Line) -> Result<(), String>,
    ) -> Result<(), Diagnostic> {
        self.lines.iter().zip(&self.spans).try_for_each(|(line, span)| {
            visit(line).map_err(|fault| Diagnostic::new(&self.text, span.clone(), fault))
        })
    }
}

impl fmt::Display for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Fails with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if let false = $condition {
            return Err(format!($($message)*));
        }
    };
}

use require;
