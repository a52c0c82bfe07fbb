//! GLSL and HLSL, which the `glslang` program turns into SPIR-V.

mod includes;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use spirv::{Capability, Op};

use self::includes::Copies;
use super::spirv::spirv_words;
use crate::ir::Stage;

/// The program's old name and its new one.
const PROGRAMS: [&str; 2] = ["glslangValidator", "glslang"];
/// The file suffixes that name a stage.
pub(crate) const STAGES: [&str; 14] = [
    "vert", "tesc", "tese", "geom", "frag", "comp", "mesh", "task", "rgen", "rint", "rahit",
    "rchit", "rmiss", "rcall",
];
/// The versions of Vulkan to compile for, by their minor number.
const VULKAN: [&str; 3] = ["vulkan1.0", "vulkan1.1", "vulkan1.2"];

/// How [`compile_source`](crate::compile_source) compiles GLSL and HLSL.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceOptions {
    /// The folders in which `#include` looks, in this order.
    pub include_folders: Vec<PathBuf>,
    /// The macros to define, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The function at which the shader starts; `main` by default.
    pub entry: Option<String>,
    /// The stage. By default it is the last suffix of the file's name that names one.
    pub stage: Option<Stage>,
}

/// Why GLSL or HLSL was not compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GlslangError {
    /// Neither the options nor the file's name give a stage.
    #[error("its name does not tell its stage: use `--stage`")]
    NoStage,
    /// The source has no function of this name.
    #[error("it has no function `{0}`: name its entry point with `--entry`")]
    NoEntryPoint(String),
    /// A macro or the entry point has this text in place of a name.
    #[error(
        "{0:?} cannot be a macro or an entry point: it must start with a name, and be one line"
    )]
    NotAName(String),
    /// glslang is missing. It would have been given these arguments.
    #[error(
        "neither `glslangValidator` nor `glslang` is on the PATH. Install glslang, or run `glslangValidator {0} -o shader.spv` where it is and optimize that"
    )]
    NotInstalled(String),
    /// glslang could not be started, or its files could not be written or read.
    #[error("cannot run glslang: {0}")]
    Io(#[from] io::Error),
    /// glslang found a fault in the source, and printed this.
    #[error("glslang does not compile it:\n{0}")]
    Rejected(String),
}

/// Compiles the text of the file at `path` for the oldest version of Vulkan that can run it.
pub(crate) fn compile(
    text: &str,
    path: &Path,
    is_hlsl: bool,
    options: &SourceOptions,
) -> Result<Vec<u32>, GlslangError> {
    let stage = stage_suffix(path, options.stage).ok_or(GlslangError::NoStage)?;
    let entry = options.entry.as_deref().unwrap_or("main");
    let mut flags = vec!["-V", "-S", stage];
    if is_hlsl {
        flags.push("-D");
    }
    if is_hlsl || entry != "main" {
        flags.extend(["-e", checked_name(entry)?, "--source-entrypoint", entry]);
    }
    for define in &options.defines {
        flags.extend(["--define-macro", checked_name(define)?]);
    }
    let copies = Copies::new(text, path, &options.include_folders, is_hlsl)?;
    let module = copies.folder().join("module.spv");

    // The mesh and ray tracing stages need Vulkan 1.2.
    let mut minor = if STAGES[..6].contains(&stage) { 0 } else { 2 };
    loop {
        let output = run(&flags, VULKAN[minor], &copies.main(), &module)?.ok_or_else(|| {
            let folders = options.include_folders.iter().map(|own| format!(" -I{}", own.display()));
            let (flags, folders) = (flags.join(" "), folders.collect::<String>());
            GlslangError::NotInstalled(format!("{flags}{folders} {}", path.display()))
        })?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let has_faults = log.contains("compilation errors");
        // For HLSL this is only a warning, and the module is an empty shader.
        if !has_faults && (log.contains("Entry point not found") || log.contains("Missing entry")) {
            return Err(GlslangError::NoEntryPoint(entry.to_owned()));
        }
        if output.status.success() {
            let words = spirv_words(&std::fs::read(&module)?).map_err(io::Error::other)?;
            if oldest_vulkan(&words) <= minor {
                return Ok(words);
            }
        } else if minor + 1 == VULKAN.len() {
            // glslang complains of any GLSL entry point but `main`, and then accepts it.
            let is_noise = |line: &str| line.is_empty() || line.contains("Source entry point must");
            let lines = log.lines().filter(|line| !is_noise(line));
            let log = copies.with_real_names(&lines.collect::<Vec<_>>().join("\n"));
            return Err(GlslangError::Rejected(log));
        }
        minor += 1;
    }
}

/// The stage as glslang calls it. That of `pbr.vert.frag` and of `pbr.frag.hlsl` is `frag`.
fn stage_suffix(path: &Path, stage: Option<Stage>) -> Option<&'static str> {
    let Some(stage) = stage else {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let mut suffixes = name.split_once('.')?.1.rsplit('.');
        return suffixes.find_map(|suffix| STAGES.into_iter().find(|&known| known == suffix));
    };
    Some(match stage {
        Stage::Vertex => "vert",
        Stage::TessControl => "tesc",
        Stage::TessEval => "tese",
        Stage::Geometry => "geom",
        Stage::Fragment => "frag",
        Stage::Compute => "comp",
    })
}

/// Refuses text that glslang could take for a flag, or would cut short.
fn checked_name(text: &str) -> Result<&str, GlslangError> {
    let starts_with_name = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let is_sound = starts_with_name && !text.contains(['\n', '\r', '\0']);
    if is_sound { Ok(text) } else { Err(GlslangError::NotAName(text.to_owned())) }
}

/// Runs glslang. `None` if it is not installed.
fn run(flags: &[&str], vulkan: &str, source: &Path, module: &Path) -> io::Result<Option<Output>> {
    let mut runs = PROGRAMS.into_iter().map(|program| {
        let mut command = Command::new(program);
        command.args(flags).args(["--quiet", "--target-env", vulkan]);
        command.arg(source).arg("-o").arg(module).output()
    });
    runs.find(|run| !matches!(run, Err(error) if error.kind() == ErrorKind::NotFound)).transpose()
}

/// The minor version of Vulkan that a module's capabilities need. glslang does not check these.
fn oldest_vulkan(words: &[u32]) -> usize {
    // The capabilities follow the five words of the header, and take two words each.
    let pairs = words.get(5..).unwrap_or_default().as_chunks().0.iter();
    let declared = pairs.take_while(|[first, _]| *first == 2 << 16 | Op::Capability as u32);
    let needs = declared.map(|&[_, capability]| match Capability::from_u32(capability) {
        Some(Capability::GroupNonUniform | Capability::VulkanMemoryModel) => 1,
        Some(Capability::RayQueryKHR | Capability::WorkgroupMemoryExplicitLayoutKHR) => 2,
        _ => 0,
    });
    needs.max().unwrap_or_default()
}
