//! Copies of a source file and of all that it includes, in a temporary folder.
//!
//! glslang reads neither UTF-16 nor a byte-order mark, takes `#include` in GLSL only after an
//! `#extension` line, and does not look for `<name>` in the include folders. So each `#include` is
//! resolved here, as glslc does it, and made to name a copy. Conditions are left to glslang: an
//! `#include` that cannot be resolved becomes an `#error`, which counts only if it is reached.
//! Every line keeps its number.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::formats::MAX_FILE_BYTES;
use crate::formats::source::decode_text;

/// How deep includes may nest. glslang has no limit, so a circle without a guard would never end.
const MAX_DEPTH: usize = 32;
/// A macro that is defined at that depth. It empties every repeated copy of a file, because glslang
/// goes on after an `#error`, and a file that includes itself twice would be read 2^32 times.
const TOO_DEEP: &str = "EGGSHADE_INCLUDES_TOO_DEEP";
/// The file that glslang is given.
const MAIN: &str = "main.copy";

pub(super) struct Copies {
    folder: TempDir,
    /// The file that is compiled comes first. A file has a copy for each depth at which it is met.
    files: Vec<File>,
}

struct File {
    /// The path by which it was found, which messages show.
    path: PathBuf,
    canonical: PathBuf,
    depth: usize,
}

impl Copies {
    pub(super) fn new(
        text: &str,
        path: &Path,
        include_folders: &[PathBuf],
        is_hlsl: bool,
    ) -> io::Result<Copies> {
        let first = File { path: path.to_owned(), canonical: PathBuf::new(), depth: 0 };
        let mut copies = Copies { folder: tempfile::tempdir()?, files: vec![first] };
        let text = copies.redirect(0, text, include_folders);
        let mut next = 1;
        while let Some(file) = copies.files.get(next) {
            let is_repeat = copies.files[..next].iter().any(|own| own.canonical == file.canonical);
            let mut text = match fs::read(&file.path) {
                _ if file.depth > MAX_DEPTH => format!(
                    "#define {TOO_DEEP}\n#error \"this file is nested too deeply, or includes itself\"\n"
                ),
                Ok(bytes) => copies.redirect(next, &decode_text(&bytes), include_folders),
                Err(error) => format!("#error \"this file cannot be read: {error}\"\n"),
            };
            if is_repeat {
                text = format!("#ifndef {TOO_DEEP}\n#line 1\n{text}\n#endif\n");
            }
            fs::write(copies.folder().join(name_of_copy(next)), text)?;
            next += 1;
        }
        if is_hlsl || copies.files.len() == 1 {
            fs::write(copies.main(), text)?;
        } else {
            // The extension must follow `#version`, so the rest of the text is included after it.
            let (head, rest) = text.split_at(end_of_version(&text));
            let (extension, first) = ("GL_GOOGLE_include_directive", name_of_copy(0));
            let main = format!("{head}\n#extension {extension} : enable\n#include \"{first}\"\n");
            fs::write(copies.main(), main)?;
            fs::write(copies.folder().join(first), "\n".repeat(head.matches('\n').count()) + rest)?;
        }
        Ok(copies)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn main(&self) -> PathBuf {
        self.folder().join(MAIN)
    }

    /// A log of glslang's, with the path of the original in place of each copy's.
    pub(super) fn with_real_names(&self, log: &str) -> String {
        let names = (0..).map(name_of_copy).zip(&self.files);
        names.chain([(MAIN.to_owned(), &self.files[0])]).fold(
            log.to_owned(),
            |log, (name, file)| {
                log.replace(
                    &*self.folder().join(name).to_string_lossy(),
                    &file.path.to_string_lossy(),
                )
            },
        )
    }

    /// The text of a file, with each `#include` naming a copy.
    fn redirect(&mut self, file: usize, text: &str, include_folders: &[PathBuf]) -> String {
        let mut copy = String::new();
        for line in text.lines() {
            let mut line = line.to_owned();
            if let Some((span, name, is_quoted)) = include_in(&line) {
                let name = name.replace('\\', "/");
                let directive = match self.find(file, &name, is_quoted, include_folders) {
                    Ok(index) => format!("#include \"{}\"", name_of_copy(index)),
                    Err(fault) => format!("#error \"the included file {name} {fault}\""),
                };
                line.replace_range(span, &directive);
            }
            copy.extend([&line, "\n"]);
        }
        copy
    }

    /// The index of the file that an `#include` in the file `from` names, or why there is none.
    fn find(
        &mut self,
        from: usize,
        name: &str,
        is_quoted: bool,
        include_folders: &[PathBuf],
    ) -> Result<usize, &'static str> {
        let beside = |file: usize| self.files[file].path.parent().filter(|_| is_quoted);
        // The last of these is where glslang looks, though glslc does not.
        let folders = include_folders.iter().map(PathBuf::as_path);
        let folders = beside(from).into_iter().chain(folders).chain(beside(0));
        let mut paths = folders.map(|folder| folder.join(name));
        let path = paths.find(|path| path.is_file()).ok_or("is not found")?;
        if path.metadata().is_ok_and(|data| data.len() > MAX_FILE_BYTES as u64) {
            return Err("is too large");
        }
        let depth = self.files[from].depth + 1;
        let canonical = path.canonicalize().map_err(|_| "is not found")?;
        let known =
            self.files.iter().position(|own| own.depth == depth && own.canonical == canonical);
        Ok(known.unwrap_or_else(|| {
            self.files.push(File { path, canonical, depth });
            self.files.len() - 1
        }))
    }
}

fn name_of_copy(index: usize) -> String {
    format!("{index}.copy")
}

/// The text after the spaces and comments at its start.
fn after_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// The text after the directive `#name`, if that is the first thing in it.
fn after_directive<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    after_comments(after_comments(text).strip_prefix('#')?).strip_prefix(name)
}

/// Where the `#version` directive ends, before any comment on its line. 0 if there is none.
fn end_of_version(text: &str) -> usize {
    let rest = after_directive(text, "version");
    rest.map_or(0, |rest| text.len() - rest.len() + rest.find(['\n', '/']).unwrap_or(rest.len()))
}

/// The place of a line's `#include`, the name that it gives, and whether that is in quotes.
fn include_in(line: &str) -> Option<(Range<usize>, &str, bool)> {
    let operand = after_comments(after_directive(line, "include")?);
    let is_quoted = operand.starts_with('"');
    let close = if is_quoted { '"' } else { '>' };
    let (name, rest) = operand.strip_prefix(['"', '<'])?.split_once(close)?;
    Some((line.len() - after_comments(line).len()..line.len() - rest.len(), name, is_quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_are_found_only_where_they_are() {
        let pieces = ["#", "include", "version", " ", "\"", "<", ">", "/*", "*/", "//", "\n", "é"];
        let (mut rng, mut found) = (fastrand::Rng::with_seed(1), 0);
        for start in ["", "#include", "#version"].repeat(10_000) {
            let tail = (0..rng.u32(..9)).map(|_| rng.choice(pieces).unwrap());
            let text = start.to_owned() + &tail.collect::<String>();
            let head = &text[..end_of_version(&text)];
            assert!(head.is_empty() || head.contains("version"), "{text}");
            if let Some((span, name, _)) = include_in(&text) {
                let directive = text[span].strip_suffix(['"', '>']).unwrap();
                assert!(directive.starts_with('#') && directive.ends_with(name), "{text}");
                found += 1;
            }
        }
        assert!(found > 100);
    }
}
