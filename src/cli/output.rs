//! Writing files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::input::is_standard_stream;

/// Replaces the file at `path` in one step, so that a full disk or an interruption leaves what was
/// there. It makes missing folders, and `-` is standard output.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Outcome {
    if is_standard_stream(path) {
        return console::write(bytes);
    }
    replace(path, bytes.as_ref()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::at(format_args!("cannot write {}", path.display()), error),
    })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A device or a pipe is written in place. For a folder, this gives the system's error.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    // A symbolic link is kept, and its target is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // `create_new` follows the umask. By default, only its owner can read a temporary file.
    let mut draft = tempfile::Builder::new()
        .prefix(".eggshade")
        .make_in(folder, |at| fs::File::create_new(at))?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_data()?;
    draft.persist(&path).map(drop).map_err(|failed| failed.error)
}
