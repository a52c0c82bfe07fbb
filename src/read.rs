//! Reading files: shader source becomes SPIR-V, and any other format becomes shaders.

use std::path::Path;

use crate::error::Error;
use crate::formats::glslang::{self, SourceOptions};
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

/// Compiles a file to SPIR-V if it is WGSL, GLSL or HLSL. `None` means that it is not, and is for
/// [`read_shaders`] as it is. GLSL and HLSL need `glslang` on the `PATH`.
///
/// The language follows from the extension of `path`, or else from a line that only one language
/// has. The path also gives the stage and the place of includes. The file need not exist.
///
/// ```no_run
/// let mut options = eggshade::SourceOptions::default();
/// options.defines.push("LIGHTS=4".to_owned());
/// let module = eggshade::compile_source(&std::fs::read("pbr.frag")?, "pbr.frag", &options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn compile_source(
    bytes: &[u8],
    path: impl AsRef<Path>,
    options: &SourceOptions,
) -> Result<Option<Vec<u32>>, Error> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::FileTooLarge);
    }
    if Format::of(bytes) != Format::Text {
        return Ok(None);
    }
    let (path, text) = (path.as_ref(), decode_text(bytes));
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let starts_line = |word| text.lines().any(|line| line.trim_start().starts_with(word));
    let glslang = |is_hlsl| Ok(Some(glslang::compile(&text, path, is_hlsl, options)?));
    let refuse = |message| Err(Error::FileKind(message));
    match extension.as_str() {
        "sexp" | "nir" => Ok(None),
        "wgsl" if text.trim().is_empty() => refuse("the file is empty"),
        "wgsl" => wgsl(&text),
        "hlsl" => glslang(true),
        own if own == "glsl" || glslang::STAGES.contains(&own) => glslang(false),
        "slang" => refuse("Slang is not read: compile it with `slangc -target spirv` first"),
        "spvasm" => refuse("SPIR-V assembly is not read: assemble it with `spirv-as` first"),
        _ if starts_line("#version") => glslang(false),
        _ if ["@vertex", "@fragment", "@compute"].into_iter().any(starts_line) => wgsl(&text),
        "spv" if bytes.is_empty() => refuse("the file is empty, so it is not a SPIR-V module"),
        // `opt a.sexp -o b.spv` writes a program, and that reads back.
        "spv" if !text.trim_start().starts_with(['(', ';']) => {
            refuse("this is not a SPIR-V module: the magic number is missing")
        }
        _ => Ok(None),
    }
}

#[cfg(feature = "wgsl")]
fn wgsl(text: &str) -> Result<Option<Vec<u32>>, Error> {
    Ok(Some(crate::formats::wgsl::compile_wgsl(text)?))
}

#[cfg(not(feature = "wgsl"))]
fn wgsl(_: &str) -> Result<Option<Vec<u32>>, Error> {
    Err(Error::FileKind("WGSL is not read, since eggshade was built without its `wgsl` feature"))
}
