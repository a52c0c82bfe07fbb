//! Where `opt` puts its results: standard output, one file, or a folder that mirrors the inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Args, Emit};
use crate::console;
use crate::failure::{Failure, Outcome};
use crate::input::{Input, is_standard_stream};
use crate::output::write_whole;

/// The extension of SPIR-V modules, which cannot be concatenated like other results.
const MODULE: &str = "spv";

pub enum Destination<'a> {
    Stream,
    File(File<'a>),
    Folder(Folder<'a>),
}

/// Gathers all results, to write them at once.
pub struct File<'a> {
    path: &'a Path,
    content: Option<Vec<u8>>,
    is_shared: bool,
    /// The input that writing this file would overwrite, until it has given its result.
    overwritten: Option<&'a Input>,
}

pub struct Folder<'a> {
    path: &'a Path,
    /// The inputs' relative paths. The inputs may be in this folder, so none may get another's result.
    reserved: BTreeSet<&'a Path>,
    written: BTreeSet<PathBuf>,
}

impl<'a> Destination<'a> {
    pub fn new(args: &'a Args, inputs: &'a [Input]) -> Destination<'a> {
        let Some(path) = args.output.as_deref().filter(|path| !is_standard_stream(path)) else {
            return Destination::Stream;
        };
        let ends_like_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let is_for_records = path.extension().is_some_and(|own| own == "json" || own == "jsonl");
        let is_for_modules = inputs.len() > 1 && args.emit == Some(Emit::Spirv);
        let mirrors =
            (args.inputs.has_folder() || is_for_modules) && !is_for_records && !path.exists();
        if path.is_dir() || ends_like_folder || mirrors {
            let reserved = inputs.iter().map(Input::relative).collect();
            return Destination::Folder(Folder { path, reserved, written: BTreeSet::new() });
        }
        let real = |path: &Path| path.canonicalize().ok();
        let overwritten = real(path).and_then(|own| {
            inputs.iter().find(|input| input.path().and_then(real).as_ref() == Some(&own))
        });
        Destination::File(File { path, content: None, is_shared: inputs.len() > 1, overwritten })
    }

    /// Takes the result of one input. `extension` suits a file that holds it.
    pub fn take(&mut self, input: &Input, content: &[u8], extension: &str) -> Outcome {
        match self {
            Destination::Stream => console::write(content),
            Destination::File(file) if file.is_shared && extension == MODULE => {
                let path = file.path.display();
                file.content = None;
                Err(Failure::usage(format_args!(
                    "a module needs a file of its own: use `-o {path}/`"
                )))
            }
            Destination::File(file) => {
                file.overwritten.take_if(|own| own.name() == input.name());
                file.content.get_or_insert_default().extend_from_slice(content);
                Ok(())
            }
            Destination::Folder(folder) => write_whole(&folder.place(input, extension)?, content),
        }
    }

    /// Writes what has been gathered. If every input was refused, an old file stays.
    pub fn finish(self) -> Outcome {
        match self {
            Destination::File(File { overwritten: Some(input), content: Some(_), .. }) => {
                Err(input.refuse("it gave no result, so it was not overwritten"))
            }
            Destination::File(File { path, content: Some(content), .. }) => {
                write_whole(path, content)
            }
            _ => Ok(()),
        }
    }
}

impl Folder<'_> {
    /// `a.nir` gives `a.sexp`, or `a.nir.sexp` if that name is another input's or result's.
    fn place(&mut self, input: &Input, extension: &str) -> Outcome<PathBuf> {
        let own = input.relative();
        let keeps_name = own.extension().is_some_and(|old| old.eq_ignore_ascii_case(extension));
        let names = if keeps_name {
            vec![own.to_owned()]
        } else {
            vec![own.with_extension(extension), own.with_added_extension(extension)]
        };
        let mut free =
            names.into_iter().filter(|name| keeps_name || !self.reserved.contains(&**name));
        let name = free.find(|name| self.written.insert(name.clone())).ok_or_else(|| {
            input.refuse(format_args!(
                "another input's result has this name in {}",
                self.path.display()
            ))
        })?;
        Ok(self.path.join(name))
    }
}
