//! Finding and reading inputs: files, folders, standard input and `-e`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use eggshade::{Error, MAX_FILE_BYTES, Machine, Shader};
use walkdir::WalkDir;

use crate::failure::{Failure, Outcome};

/// What a folder is searched for.
const EXTENSIONS: [&str; 3] = ["sexp", "nir", "spv"];

/// The arguments that name shaders.
#[derive(clap::Args)]
pub struct Inputs {
    /// A file, `-` for standard input, or a folder to search for .sexp, .nir and .spv
    #[arg(value_name = "INPUT", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// A program in the text format, such as '(fadd a b)'
    #[arg(short, long = "expr", value_name = "EXPR", allow_hyphen_values = true)]
    expressions: Vec<String>,
}

impl Inputs {
    /// Whether a folder is among them.
    pub fn has_folder(&self) -> bool {
        self.paths.iter().any(|path| path.is_dir())
    }

    /// At least one input: the paths as given, a folder's files by name, then the expressions.
    pub fn find(&self) -> Outcome<Vec<Input>> {
        if self.paths.iter().filter(|path| is_standard_stream(path)).count() > 1 {
            return Err(Failure::usage("`-` is given twice, but standard input can be read once"));
        }
        let mut inputs = Vec::new();
        for path in &self.paths {
            if path.is_dir() && !is_standard_stream(path) {
                inputs.append(&mut search(path));
            } else {
                inputs.push(Input::file(path));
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
}

enum Origin {
    Path(PathBuf),
    Expression(String),
    /// A folder that cannot be searched or has nothing, which is reported in its turn.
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
        }
    }

    pub fn expression(text: &str) -> Input {
        let origin = Origin::Expression(text.to_owned());
        Input { name: "expr".to_owned(), relative: "expr".into(), origin }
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

    /// Its content. Standard input gives that only once.
    pub fn bytes(&self) -> Outcome<Vec<u8>> {
        match &self.origin {
            Origin::Path(path) => read_bytes(path),
            Origin::Expression(text) => Ok(text.clone().into_bytes()),
            Origin::Fault(cause) => Err(self.refuse(cause)),
        }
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
fn search(folder: &Path) -> Vec<Input> {
    let fault =
        |path: &Path, cause: String| Input { origin: Origin::Fault(cause), ..Input::file(path) };
    let is_shader = |path: &Path| {
        path.extension().is_some_and(|own| EXTENSIONS.iter().any(|e| own.eq_ignore_ascii_case(e)))
    };
    // Hidden files are editors' and file managers' litter, such as `._a.spv`.
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut inputs = Vec::new();
    for entry in walk.into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_shader(entry.path()) => {
                let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
                inputs.push(Input { relative, ..Input::file(entry.path()) });
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                // A link in a circle, or a broken one to something else, hides no shader.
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

fn name_of(path: &Path) -> String {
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
        // A pipe or a device has no length, and perhaps no end.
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

/// The text of a file, however it was saved.
pub fn read_text(path: &Path) -> Outcome<String> {
    Ok(eggshade::decode_text(&read_bytes(path)?).into_owned())
}
