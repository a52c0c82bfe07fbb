//! Running the binary, and finding the tests' data.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use eggshade::{Driver, DriverError, Executable};

pub const BINARY: &str = env!("CARGO_BIN_EXE_eggshade");

/// A driver's script that counts less the more ids a module has, so it prefers any new module.
pub const BY_IDS: &str = r#"printf 'shader\tsimd\tinstructions\tcycles\n'
for module; do
    count=$((100000 / $(od -An -tu4 -j12 -N4 "$module")))
    printf '%s\t8\t%d\t%d\n' "$module" $count $count
done"#;

/// A path below the root of the crate.
pub fn in_crate(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a finished command did.
#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Runs a command with this on its standard input.
    pub fn of(command: &mut Command, stdin: impl AsRef<[u8]>) -> Run {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
        let output = std::thread::scope(|scope| {
            // The command is free not to read it.
            scope.spawn(move || pipe.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The standard error of a run that must have ended with this status.
    #[track_caller]
    pub fn fails(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// The binary, to be run in the root of the crate.
pub fn command<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(BINARY);
    command.args(args).current_dir(in_crate("")).env_remove("CLICOLOR_FORCE");
    command
}

/// Runs the binary with nothing on its standard input.
pub fn eggshade<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Run {
    Run::of(&mut command(args), "")
}

/// Compares a text with the file at `path` in the crate. With `BLESS` set, it writes the file.
#[track_caller]
pub fn assert_snapshot(path: &str, actual: &str) {
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(in_crate(path), actual).unwrap();
    }
    let recorded = std::fs::read_to_string(in_crate(path)).unwrap();
    for (number, (recorded, actual)) in (1..).zip(recorded.lines().zip(actual.lines())) {
        assert_eq!(recorded, actual, "{path}:{number} differs; if that is right, run with BLESS=1");
    }
    assert_eq!(recorded.lines().count(), actual.lines().count(), "{path} has another length");
}

/// A temporary folder in which the binary runs.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn with<'a>(files: impl IntoIterator<Item = (&'a str, impl AsRef<[u8]>)>) -> Scratch {
        let scratch = Scratch::new();
        for (name, content) in files {
            std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
            std::fs::write(scratch.path(name), content).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect(name)
    }

    /// The paths of all that is below one of its folders, in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let root = self.path(folder);
        let entries =
            walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files
            .map(|file| {
                file.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/")
            })
            .collect()
    }

    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Run {
        Run::of(command(args).current_dir(&self.0), "")
    }

    /// Runs the binary in a shell that has run `setup`, such as `ulimit`.
    #[cfg(unix)]
    pub fn run_after<S: AsRef<OsStr>>(
        &self,
        setup: &str,
        args: impl IntoIterator<Item = S>,
    ) -> Run {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\""), BINARY]).args(args);
        Run::of(shell.current_dir(&self.0).env("NO_COLOR", "1"), "")
    }
}

/// A driver that likes every candidate, by a hash of its words, so that any style may be written.
#[derive(Debug)]
pub struct Arbitrary;

impl Driver for Arbitrary {
    fn name(&self) -> &str {
        "arbitrary"
    }

    /// The input comes alone, and the candidates in batches.
    fn compile(&self, modules: &[&[u32]]) -> Vec<Result<Vec<Executable>, DriverError>> {
        let hash = |words: &[u32]| BuildHasherDefault::<DefaultHasher>::new().hash_one(words);
        let count = |words| if modules.len() == 1 { 1000 } else { hash(words) % 500 };
        modules.iter().map(|words| Ok(vec![Executable::new(8, count(words), 1)])).collect()
    }
}
