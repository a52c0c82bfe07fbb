//! The front door for files: from bytes to shaders, as one machine sees them.

use crate::error::Error;
use crate::formats::source::decode_text;
use crate::formats::{Format, MAX_FILE_BYTES, nir, spirv};
use crate::ir::{Program, Shader};
use crate::machine::Machine;

/// The shaders of a file of any [`Format`]. Only a log holds more than one.
///
/// In a dump or a module, arithmetic on types that the machine lacks is left out of the regions.
///
/// ```
/// let shaders = eggshade::read_shaders(b"(fadd a b)", &eggshade::Machine::default())?;
/// assert_eq!(shaders[0].regions()[0].inputs().len(), 2);
/// # Ok::<(), eggshade::Error>(())
/// ```
pub fn read_shaders(bytes: &[u8], machine: &Machine) -> Result<Vec<Shader>, Error> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    let supported = &|op, n| machine.supports(op, n);
    Ok(match Format::of(bytes) {
        Format::Spirv => vec![spirv::read(bytes, supported)?],
        Format::Text => vec![decode_text(bytes).parse::<Program>()?.into()],
        Format::Nir => nir::read(&decode_text(bytes), supported)?,
    })
}
