//! WGSL, which naga turns into SPIR-V.

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// Why naga refuses a WGSL module. It prints with the place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WgslError(String);

/// Compiles all the entry points of a WGSL module to SPIR-V, as the `naga` command does.
pub fn compile_wgsl(source: &str) -> Result<Vec<u32>, WgslError> {
    let refuse =
        |message: String| WgslError(message.trim_start_matches("error: ").trim_end().to_owned());
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| refuse(error.emit_to_string(source)))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator.validate(&module).map_err(|error| refuse(error.emit_to_string(source)))?;
    let defaults = naga::back::PipelineConstants::default();
    let (module, info) =
        naga::back::pipeline_constants::process_overrides(&module, &info, None, &defaults)
            .map_err(|error| refuse(error.to_string()))?;
    // Assumptions need the names. By default naga keeps them only if it has debug assertions.
    let mut options = spv::Options::default();
    options.flags.insert(spv::WriterFlags::DEBUG);
    spv::write_vec(&module, &info, &options, None).map_err(|error| refuse(error.to_string()))
}
