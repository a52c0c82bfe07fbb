//! Finding and reading inputs: files, folders, standard input and `-e`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use eggshade::{
    Error, Format, IntoProgram, MAX_FILE_BYTES, Machine, Program, Shader, SourceOptions, Stage,
};
use walkdir::WalkDir;

use crate::console;
use crate::failure::{Failure, Outcome};

/// What a folder is searched for.
const EXTENSIONS: [&str; 3] = ["sexp", "nir", "spv"];

/// The arguments that name shaders.
#[derive(clap::Args)]
pub struct Inputs {
    /// A file, `-` for standard input, or a folder to search for .sexp, .nir and .spv
    #[arg(value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// A program in the text format, such as '(fadd a b)', or in GLSL's notation, such as 'a + b'
    #[arg(short, long = "expr", value_name = "EXPR", allow_hyphen_values = true)]
    expressions: Vec<String>,
    #[command(flatten)]
    source: SourceFlags,
}

/// The flags for compiling GLSL and HLSL.
#[derive(clap::Args)]
pub struct SourceFlags {
    /// Look for #include files in this folder too; may be repeated
    #[arg(short = 'I', value_name = "DIR", help_heading = SOURCE_HEADING)]
    include_folders: Vec<PathBuf>,
    /// Define a macro; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = SOURCE_HEADING)]
    defines: Vec<String>,
    /// The function at which the shader starts [default: main]
    #[arg(long, value_name = "NAME", help_heading = SOURCE_HEADING)]
    entry: Option<String>,
}

const SOURCE_HEADING: &str = "GLSL and HLSL";

impl SourceFlags {
    pub fn options(&self, stage: Option<Stage>) -> SourceOptions {
        let mut options = SourceOptions::default();
        options.include_folders = self.include_folders.clone();
        options.defines = self.defines.clone();
        options.entry = self.entry.clone();
        options.stage = stage;
        options
    }
}

impl Inputs {
    /// Whether a folder is among them.
    pub fn has_folder(&self) -> bool {
        self.paths.iter().any(|path| path.is_dir())
    }

    /// The inputs, of which there is at least one: the paths in the order given, with a folder's
    /// files sorted by name, then the expressions. `stage` is for those that are shader source.
    pub fn find(&self, stage: Option<Stage>) -> Outcome<Vec<Input>> {
        self.find_outside(None, stage)
    }

    /// As [`Inputs::find`], but a folder without shaders gives its .json files.
    pub fn find_with_graphs(&self, stage: Option<Stage>) -> Outcome<Vec<Input>> {
        let widened = |input: Input| match (
            &input.origin,
            self.paths.iter().find(|path| name_of(path) == input.name),
        ) {
            (Origin::Fault(_), Some(folder)) => {
                search_for(folder, None, &["sexp", "nir", "spv", "json"])
            }
            _ => vec![input],
        };
        Ok(self.find(stage)?.into_iter().flat_map(widened).collect())
    }

    /// As [`Inputs::find`], but a folder's search does not enter the subfolder `results`.
    pub fn find_outside(
        &self,
        results: Option<&Path>,
        stage: Option<Stage>,
    ) -> Outcome<Vec<Input>> {
        if self.paths.iter().filter(|path| is_standard_stream(path)).count() > 1 {
            return Err(Failure::usage("`-` is given twice, but standard input can be read once"));
        }
        let mut inputs = Vec::new();
        for path in &self.paths {
            if path.is_dir() && !is_standard_stream(path) {
                inputs.append(&mut search(path, results));
            } else {
                inputs.push(Input::file(path).compiled_with(self.source.options(stage)));
            }
        }
        inputs.extend(self.expressions.iter().map(|text| Input::expression(text)));
        if self.expressions.len() > 1 {
            let first = inputs.len() - self.expressions.len();
            for (input, number) in inputs[first..].iter_mut().zip(1..) {
                input.name = format!("expr{number}");
                input.relative = PathBuf::from(&input.name);
            }
        }
        if inputs.is_empty() {
            return Err(Failure::usage("no input: name a file or a folder, `-`, or use `-e EXPR`"));
        }
        Ok(inputs)
    }
}

/// One file's worth of input, not yet read.
pub struct Input {
    name: String,
    relative: PathBuf,
    origin: Origin,
    source: SourceOptions,
    /// Its bytes, or why it has none, if they were read ahead.
    kept: OnceLock<Result<Vec<u8>, String>>,
}

enum Origin {
    Path(PathBuf),
    Expression(String),
    /// Why a folder gave no inputs, or an expression no program. It is reported in order with the other inputs' errors.
    Fault(String),
}

impl Input {
    /// A file, or standard input for `-`.
    pub fn file(path: &Path) -> Input {
        let relative = if is_standard_stream(path) { Path::new("stdin") } else { path };
        Input {
            name: name_of(path),
            relative: relative.file_name().unwrap_or_default().into(),
            origin: Origin::Path(path.to_owned()),
            source: SourceOptions::default(),
            kept: OnceLock::new(),
        }
    }

    /// Sets how it is compiled, if it is GLSL or HLSL.
    pub fn compiled_with(self, source: SourceOptions) -> Input {
        Input { source, ..self }
    }

    pub fn expression(text: &str) -> Input {
        let origin = match text.into_program() {
            Ok(program) => {
                // Such a name is allowed, but on a command line it is more likely meant as arithmetic.
                for (name, _) in program.inputs().filter(|(name, _)| name.contains(['*', '+', '/']))
                {
                    console::warning(format_args!("`{name}` is read as the name of one input"));
                }
                let is_text_format = text.parse::<Program>().is_ok_and(|own| own == program);
                Origin::Expression(if is_text_format {
                    text.to_owned()
                } else {
                    program.to_string()
                })
            }
            Err(_) if Format::of(text.as_bytes()) != Format::Text => {
                Origin::Expression(text.to_owned())
            }
            Err(error) => Origin::Fault(error.to_string()),
        };
        Input { origin, ..Input::file(Path::new("expr")) }
    }

    /// What messages and records call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its path below the folder in which it was found, or else its file name.
    pub fn relative(&self) -> &Path {
        &self.relative
    }

    /// Where it is, if it is a file.
    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Path(path) if !is_standard_stream(path) => Some(path),
            _ => None,
        }
    }

    /// Its content, or the SPIR-V that it compiles to if it is shader source. Standard input can
    /// be read only once.
    pub fn bytes(&self) -> Outcome<Vec<u8>> {
        self.kept.get().map_or_else(|| self.read(), |kept| kept.clone().map_err(Failure::Refused))
    }

    /// Reads its [`Input::bytes`] ahead of time. A failure is reported when they are asked for.
    pub fn keep_bytes(&self) -> Option<&[u8]> {
        let message = |failure| match failure {
            Failure::Usage(message) | Failure::Refused(message) => message,
            _ => self.name.clone(),
        };
        self.kept.get_or_init(|| self.read().map_err(message)).as_deref().ok()
    }

    fn read(&self) -> Outcome<Vec<u8>> {
        let bytes = match &self.origin {
            Origin::Path(path) => read_bytes(path)?,
            Origin::Expression(text) => text.clone().into_bytes(),
            Origin::Fault(cause) => return Err(self.refuse(cause)),
        };
        let path = self.path().unwrap_or(Path::new(&self.name));
        let module = eggshade::compile_source(&bytes, path, &self.source);
        let module = module.map_err(|error| self.refuse(error))?;
        Ok(module.map_or(bytes, |words| words.into_iter().flat_map(u32::to_le_bytes).collect()))
    }

    /// Reads its shaders, each with the name that its record gets.
    pub fn shaders(&self, machine: &Machine) -> Outcome<Vec<(String, Shader)>> {
        self.shaders_of(&self.bytes()?, machine)
    }

    /// [`Input::shaders`], for a caller that has read the bytes.
    pub fn shaders_of(&self, bytes: &[u8], machine: &Machine) -> Outcome<Vec<(String, Shader)>> {
        let shaders = eggshade::read_shaders(bytes, machine).map_err(|error| self.refuse(error))?;
        let several = shaders.len() > 1;
        let name =
            |number| if several { format!("{}#{number}", self.name) } else { self.name.clone() };
        Ok((1..).map(name).zip(shaders).collect())
    }

    /// A refusal that names this input.
    pub fn refuse(&self, cause: impl Display) -> Failure {
        Failure::at(&self.name, cause)
    }
}

/// The shaders below a folder, in an order that does not depend on the file system.
pub fn search(folder: &Path, results: Option<&Path>) -> Vec<Input> {
    search_for(folder, results, &EXTENSIONS)
}

fn search_for(folder: &Path, results: Option<&Path>, extensions: &[&str]) -> Vec<Input> {
    let fault =
        |path: &Path, cause: String| Input { origin: Origin::Fault(cause), ..Input::file(path) };
    let is_shader = |path: &Path| {
        path.extension().is_some_and(|own| extensions.iter().any(|e| own.eq_ignore_ascii_case(e)))
    };
    let results = results.and_then(|path| path.canonicalize().ok());
    let is_searched = |entry: &walkdir::DirEntry| {
        // Editors and file managers leave hidden files such as `._a.spv`, which are not shaders.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let holds_results = entry.file_type().is_dir()
            && entry.path().canonicalize().is_ok_and(|own| Some(own) == results);
        entry.depth() == 0 || !(is_hidden || holds_results)
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut inputs = Vec::new();
    for entry in walk.into_iter().filter_entry(is_searched) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_shader(entry.path()) => {
                let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
                inputs.push(Input { relative, ..Input::file(entry.path()) });
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                // A circular link is no error, nor is a broken link that does not name a shader.
                if let Some(cause) = error.io_error().filter(|_| path.is_dir() || is_shader(path)) {
                    inputs.push(fault(path, cause.to_string()));
                }
            }
        }
    }
    if inputs.is_empty() {
        inputs.push(fault(folder, "the folder has no .sexp, .nir or .spv file".to_owned()));
    }
    inputs
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "stdin".to_owned() } else { path.display().to_string() }
}

/// The content of a file, or of standard input for `-`, unless it passes the limit on size.
pub fn read_bytes(path: &Path) -> Outcome<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let (source, length): (Box<dyn Read>, u64) = if is_standard_stream(path) {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            (Box::new(file), length)
        };
        // A pipe or a device reports no length and may never end, so the read is limited too.
        let (limit, mut bytes) = (MAX_FILE_BYTES as u64, Vec::new());
        let mut source = source.take(limit);
        if length <= limit {
            source.read_to_end(&mut bytes)?;
        }
        if length > limit || (source.limit() == 0 && source.into_inner().read(&mut [0])? > 0) {
            return Err(io::Error::other(Error::FileTooLarge.to_string()));
        }
        Ok(bytes)
    };
    read().map_err(|error| Failure::at(name_of(path), error))
}

/// The text of a file, in any of the encodings that `decode_text` reads.
pub fn read_text(path: &Path) -> Outcome<String> {
    Ok(eggshade::decode_text(&read_bytes(path)?).into_owned())
}
