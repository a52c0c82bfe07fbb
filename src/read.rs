//! The front door for files: from bytes to shaders, as one machine sees them.

use crate::cost::target::Machine;
use crate::error::Error;
use crate::formats;
use crate::ir::Shader;

/// The shaders of a file of any [`Format`](crate::Format). Only a log holds more than one.
///
/// In a dump or a module, arithmetic on types that the machine lacks is left out of the regions.
///
/// ```
/// let shaders = eggshade::read_shaders(b"(fadd a b)", &eggshade::Machine::default())?;
/// assert_eq!(shaders[0].regions()[0].inputs().len(), 2);
/// # Ok::<(), eggshade::Error>(())
/// ```
pub fn read_shaders(bytes: &[u8], machine: &Machine) -> Result<Vec<Shader>, Error> {
    formats::read(bytes, &|op, n| machine.supports(op, n))
}
