//! Real compilers as judges of SPIR-V modules.

mod command;
mod comparison;
mod table;

use std::fmt::Debug;
use std::time::Duration;

pub use command::CommandDriver;
pub use comparison::{Comparison, Figures};

use crate::formats::source::Diagnostic;

/// A compiler that tells what it makes of SPIR-V modules. With one in
/// [`Options::drivers`](crate::Options::drivers), no module is written that is worse for it.
///
/// ```
/// use eggshade::{Driver, DriverError, Executable};
///
/// #[derive(Debug)]
/// struct BySize;
///
/// impl Driver for BySize {
///     fn name(&self) -> &str {
///         "size"
///     }
///
///     fn compile(&self, modules: &[&[u32]]) -> Vec<Result<Vec<Executable>, DriverError>> {
///         let count = |words: &[u32]| Executable::new(1, words.len() as u64, words.len() as u64);
///         modules.iter().map(|words| Ok(vec![count(words)])).collect()
///     }
/// }
///
/// let mut options = eggshade::Options::default();
/// options.drivers.push(std::sync::Arc::new(BySize));
/// ```
pub trait Driver: Debug + Send + Sync {
    /// What records and messages call it.
    fn name(&self) -> &str;

    /// The code for each module, which is in the host's byte order. Results are reproducible if the
    /// same module always gives the same figures.
    fn compile(&self, modules: &[&[u32]]) -> Vec<Result<Vec<Executable>, DriverError>>;
}

/// A driver's statistics for one entry point at one SIMD width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Executable {
    /// The number of the entry point in its module.
    pub entry: u64,
    /// The lanes of a thread.
    pub simd: u64,
    /// Machine instructions.
    pub instructions: u64,
    /// The driver's measure of the time that one thread takes.
    pub cycles: u64,
    /// The values that did not fit into registers.
    pub spills: u64,
    /// How many threads can be resident at once. More is better.
    pub waves: u64,
    /// The loops that were not unrolled.
    pub loops: u64,
}

impl Executable {
    /// The other fields are 0.
    pub fn new(simd: u64, instructions: u64, cycles: u64) -> Executable {
        Executable { entry: 0, simd, instructions, cycles, spills: 0, waves: 0, loops: 0 }
    }
}

/// Why a driver gave no figures for a module. A text is the driver's own explanation, if any.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DriverError {
    /// The text that should name a driver does not.
    #[error("{0}")]
    BadSpec(&'static str),
    /// It cannot be used at all, whatever the module.
    #[error("it did not start{}", because(.0))]
    Unavailable(String),
    /// It does not compile this module.
    #[error("it refused the module{}", because(.0))]
    Refused(String),
    /// It ended abnormally.
    #[error("it crashed{}", because(.0))]
    Crashed(String),
    /// It made no progress for this long, and was stopped.
    #[error("it timed out after {0:?}, and was stopped")]
    TimedOut(Duration),
    /// What it printed is no table of statistics.
    #[error("it printed no table of statistics: {0}")]
    Nonsense(Diagnostic),
}

fn because(cause: &str) -> String {
    if cause.is_empty() { String::new() } else { format!(": {cause}") }
}

/// A driver that gave no figures for a module, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the driver `{driver}` gave no figures, since {error}")]
#[non_exhaustive]
pub struct DriverFailure {
    /// Its name.
    pub driver: String,
    /// What went wrong.
    pub error: DriverError,
}

/// Calls a driver, and makes sure of one result for each module, none of them empty.
pub(crate) fn compile(
    driver: &dyn Driver,
    modules: &[&[u32]],
) -> Vec<Result<Vec<Executable>, DriverFailure>> {
    let mut results = driver.compile(modules);
    results.resize(modules.len(), Ok(Vec::new()));
    let failure = |error| DriverFailure { driver: driver.name().to_owned(), error };
    let checked = results.into_iter().map(|result| match result {
        Ok(code) if code.is_empty() => Err(failure(DriverError::Refused(String::new()))),
        result => result.map_err(failure),
    });
    checked.collect()
}
