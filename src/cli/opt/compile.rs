//! Shader source to SPIR-V: WGSL through naga, GLSL and HLSL through `glslangValidator`.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use eggshade::{Format, Stage};

use crate::failure::Outcome;
use crate::input::Input;

const GLSLANG: &str = "glslangValidator";
/// The extensions from which glslang tells the stage.
const STAGES: [&str; 14] = [
    "vert", "tesc", "tese", "geom", "frag", "comp", "mesh", "task", "rgen", "rint", "rahit",
    "rchit", "rmiss", "rcall",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Wgsl,
    Glsl,
    Hlsl,
}

impl Language {
    /// By the extension; without one that tells, by what only that language has.
    fn of(path: Option<&Path>, text: &str) -> Option<Language> {
        let extension =
            path.and_then(Path::extension).map(|own| own.to_string_lossy().to_lowercase());
        let starts_line = |words: &[&str]| {
            text.lines().any(|line| words.iter().any(|word| line.trim_start().starts_with(word)))
        };
        match extension.as_deref() {
            Some("sexp" | "nir") => None,
            Some("wgsl") => Some(Language::Wgsl),
            Some("hlsl") => Some(Language::Hlsl),
            Some(own) if own == "glsl" || STAGES.contains(&own) => Some(Language::Glsl),
            _ if starts_line(&["#version"]) => Some(Language::Glsl),
            _ if starts_line(&["@vertex", "@fragment", "@compute"]) => Some(Language::Wgsl),
            _ => None,
        }
    }
}

/// The module that an input compiles to, if it is shader source. Otherwise its bytes.
pub fn to_spirv(input: &Input, bytes: Vec<u8>, stage: Option<Stage>) -> Outcome<Vec<u8>> {
    if Format::of(&bytes) != Format::Text {
        return Ok(bytes);
    }
    let text = eggshade::decode_text(&bytes);
    match Language::of(input.path(), &text) {
        None => Ok(bytes),
        Some(Language::Wgsl) => {
            let words = eggshade::compile_wgsl(&text).map_err(|error| input.refuse(error))?;
            Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
        }
        Some(language) => {
            glslang(input, &text, language, stage).map_err(|cause| input.refuse(cause))
        }
    }
}

/// The stage as glslang calls it: from `--stage`, or from a name such as `a.frag` or `a.frag.hlsl`.
fn stage_name(path: Option<&Path>, stage: Option<Stage>) -> Option<&'static str> {
    let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
    let named =
        || name.split('.').skip(1).find_map(|part| STAGES.into_iter().find(|&known| known == part));
    match stage {
        Some(Stage::Vertex) => Some("vert"),
        Some(Stage::TessControl) => Some("tesc"),
        Some(Stage::TessEval) => Some("tese"),
        Some(Stage::Geometry) => Some("geom"),
        Some(Stage::Fragment) => Some("frag"),
        Some(_) => Some("comp"),
        None => named(),
    }
}

fn glslang(
    input: &Input,
    text: &str,
    language: Language,
    stage: Option<Stage>,
) -> Result<Vec<u8>, String> {
    let stage =
        stage_name(input.path(), stage).ok_or("its name does not tell its stage: use `--stage`")?;
    let mut flags = vec!["-V", "-S", stage];
    if language == Language::Hlsl {
        flags.extend(["-D", "-e", "main"]);
    }
    // Mesh and ray tracing shaders need SPIR-V 1.4, and subgroup operations 1.3.
    if !STAGES[..6].contains(&stage) {
        flags.extend(["--target-env", "vulkan1.2"]);
    } else if text.contains("GL_KHR_shader_subgroup")
        || text.contains("Wave") && language == Language::Hlsl
    {
        flags.extend(["--target-env", "vulkan1.1"]);
    }
    let folder =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    // A copy, because glslang reads neither UTF-16 nor a byte-order mark.
    let (source, module) = (folder.path().join("source"), folder.path().join("module.spv"));
    std::fs::write(&source, text)
        .map_err(|error| format!("cannot write a temporary file: {error}"))?;
    let includes = input.path().and_then(|path| {
        Some(format!("-I{}", std::path::absolute(path).ok()?.parent()?.display()))
    });
    let run = Command::new(GLSLANG)
        .args(&flags)
        .args(includes)
        .arg(&source)
        .arg("-o")
        .arg(&module)
        .output();
    let output = run.map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!(
            "`{GLSLANG}` is not on the PATH. Install glslang, or run `{GLSLANG} {} {} -o shader.spv` where it is and optimize that",
            flags.join(" "),
            input.name()
        ),
        _ => format!("cannot run `{GLSLANG}`: {error}"),
    })?;
    std::fs::read(&module).ok().filter(|_| output.status.success()).ok_or_else(|| {
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            .replace(&*source.to_string_lossy(), input.name());
        format!(
            "`{GLSLANG}` does not compile it:\n{}",
            log.trim().trim_start_matches(input.name()).trim()
        )
    })
}
