//! Where `opt` puts its results: standard output, one file, or a folder that mirrors the inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use eggshade::PrecomputedBlock;

use super::host::Language;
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
    host_code: Option<(PathBuf, String)>,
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
        Destination::File(File {
            path,
            content: None,
            host_code: None,
            is_shared: inputs.len() > 1,
            overwritten,
        })
    }

    /// Takes the result of one input. `extension` suits a file that holds it. If it is a
    /// module, the code that fills its block goes beside it.
    pub fn take(
        &mut self,
        input: &Input,
        content: &[u8],
        extension: &str,
        block: Option<(Language, &PrecomputedBlock)>,
    ) -> Outcome {
        let host_code = |module: &Path, name: &Path| match block.filter(|_| extension == MODULE) {
            Some((language, block)) => language.file(block, input, module, name).map(Some),
            None => Ok(None),
        };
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
                let code =
                    host_code(file.path, file.path.file_name().unwrap_or_default().as_ref())?;
                file.overwritten.take_if(|own| own.name() == input.name());
                file.content.get_or_insert_default().extend_from_slice(content);
                file.host_code = code;
                Ok(())
            }
            Destination::Folder(folder) => {
                let path = folder.place(input, extension)?;
                let code = host_code(&path, path.strip_prefix(folder.path).unwrap_or(&path))?;
                write_with_code(&path, content, code)
            }
        }
    }

    /// Writes what has been gathered. If every input was refused, an old file stays.
    pub fn finish(self) -> Outcome {
        match self {
            Destination::File(File { overwritten: Some(input), content: Some(_), .. }) => {
                Err(input.refuse("it gave no result, so it was not overwritten"))
            }
            Destination::File(File { path, content: Some(content), host_code, .. }) => {
                write_with_code(path, &content, host_code)
            }
            _ => Ok(()),
        }
    }
}

/// The code goes first, since the module is useless without it.
fn write_with_code(path: &Path, content: &[u8], code: Option<(PathBuf, String)>) -> Outcome {
    code.into_iter().try_for_each(|(beside, code)| write_whole(&beside, code))?;
    write_whole(path, content)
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
