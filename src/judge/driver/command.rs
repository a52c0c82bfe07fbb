//! A driver that is another program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::{Driver, DriverError, Executable};

/// The program that is installed with `eggshade`, and speaks Vulkan.
const STATS_PROGRAM: &str = "eggshade-stats";
/// A program that prints more than this, on both streams together, is stopped.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
/// How much of a program's complaint a message quotes.
const QUOTED_CHARACTERS: usize = 400;

/// A [`Driver`] that runs a program, with the paths of the modules as its last arguments, and reads
/// [the table](Executable::read_table) that it prints.
///
/// It is parsed from what `--driver` takes: `vulkan`, `vulkan:NAME`, `mesa:GPU` or
/// `command:PROGRAM ARGUMENT...`. All but the last run `eggshade-stats`, which must be beside the
/// current program or on the `PATH`.
#[derive(Clone, Debug)]
pub struct CommandDriver {
    name: String,
    program: OsString,
    arguments: Vec<String>,
    timeout: Duration,
}

type Compiled = Result<Vec<Executable>, DriverError>;

impl FromStr for CommandDriver {
    type Err = DriverError;

    fn from_str(spec: &str) -> Result<CommandDriver, DriverError> {
        let (program, arguments) = match spec.split_once(':').unwrap_or((spec, "")) {
            ("vulkan", _) => (stats_program(), vec![spec.to_owned()]),
            ("mesa", gpu) if !gpu.is_empty() => (stats_program(), vec![spec.to_owned()]),
            ("command", line) => match shlex::split(line).as_deref() {
                Some([program, arguments @ ..]) => (program.into(), arguments.to_vec()),
                Some([]) => return Err(DriverError::BadSpec("`command:` needs a program")),
                None => return Err(DriverError::BadSpec("the command ends inside a quotation")),
            },
            _ => {
                let forms =
                    "expected `vulkan`, `vulkan:NAME`, `mesa:GPU` or `command:PROGRAM ARG...`";
                return Err(DriverError::BadSpec(forms));
            }
        };
        Ok(CommandDriver { name: spec.to_owned(), program, arguments, timeout: Self::TIMEOUT })
    }
}

fn stats_program() -> OsString {
    let name = format!("{STATS_PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().map(|own| own.with_file_name(&name));
    beside.ok().filter(|path| path.is_file()).map_or(name.into(), PathBuf::into_os_string)
}

impl Driver for CommandDriver {
    fn name(&self) -> &str {
        &self.name
    }

    fn compile(&self, modules: &[&[u32]]) -> Vec<Compiled> {
        match self.run(modules) {
            Ok(results) => results,
            // One module may have brought it down, so each gets another chance alone.
            Err(DriverError::Crashed(_)) if modules.len() > 1 => {
                modules.chunks(1).flat_map(|module| self.compile(module)).collect()
            }
            Err(error) => vec![Err(error); modules.len()],
        }
    }
}

impl CommandDriver {
    /// The default of [`CommandDriver::with_timeout`].
    pub const TIMEOUT: Duration = Duration::from_secs(90);

    /// Sets how long the program may go without printing a row before it is stopped.
    pub fn with_timeout(self, timeout: Duration) -> CommandDriver {
        CommandDriver { timeout, ..self }
    }

    fn run(&self, modules: &[&[u32]]) -> Result<Vec<Compiled>, DriverError> {
        let scratch = |error: io::Error| {
            DriverError::Unavailable(format!("its temporary files cannot be used: {error}"))
        };
        let folder = tempfile::Builder::new().prefix("eggshade").tempdir().map_err(scratch)?;
        let paths: Vec<PathBuf> =
            (0..modules.len()).map(|number| folder.path().join(format!("{number}.spv"))).collect();
        for (path, words) in paths.iter().zip(modules) {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
            fs::write(path, bytes).map_err(scratch)?;
        }
        // Files, unlike pipes, need no thread to drain them, and no child can hold them open.
        let logs = ["table", "errors"].map(|name| folder.path().join(name));
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(&paths).stdin(Stdio::null());
        command.stdout(File::create(&logs[0]).map_err(scratch)?);
        command.stderr(File::create(&logs[1]).map_err(scratch)?);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.spawn().map_err(|error| {
            DriverError::Unavailable(format!("cannot run `{}`: {error}", self.program.display()))
        })?;
        let status = self.wait(child, &logs, modules.len())?;
        let [table, errors] = logs.map(|path| read_start(&path));
        let (table, errors) = (table.map_err(scratch)?, errors.map_err(scratch)?);
        interpret(status, &table, &errors, &paths)
    }

    /// The status of the program, or `None` if it was stopped for printing too much.
    fn wait(
        &self,
        mut child: Child,
        logs: &[PathBuf; 2],
        modules: usize,
    ) -> Result<Option<ExitStatus>, DriverError> {
        let start = Instant::now();
        let (mut progress, mut printed) = (start, 0);
        let outcome = loop {
            match child.try_wait() {
                Ok(None) => {}
                Ok(status) => return Ok(status),
                Err(error) => break Err(DriverError::Crashed(error.to_string())),
            }
            let [table, errors] =
                logs.each_ref().map(|path| path.metadata().map_or(0, |own| own.len()));
            if table > printed {
                (progress, printed) = (Instant::now(), table);
            }
            if table + errors > MAX_OUTPUT_BYTES {
                break Ok(None);
            } else if progress.elapsed().max(start.elapsed() / modules.max(1) as u32) > self.timeout
            {
                break Err(DriverError::TimedOut(self.timeout));
            }
            let pause = start.elapsed() / 16;
            std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(50)));
        };
        // A script's own children must end too. If it has just ended by itself, all this fails.
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        let _ = child.kill().and_then(|()| child.wait());
        outcome
    }
}

fn read_start(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The result for each path. The status 1 after a table only says that a module was refused.
fn interpret(
    status: Option<ExitStatus>,
    table: &str,
    errors: &str,
    paths: &[PathBuf],
) -> Result<Vec<Compiled>, DriverError> {
    let last_words = errors.lines().rfind(|line| !line.trim().is_empty()).map(quoted);
    let ending = |status: &dyn std::fmt::Display| match &last_words {
        Some(words) => format!("{words} ({status})"),
        None => status.to_string(),
    };
    let Some(status) = status else {
        Executable::read_table(table).map_err(DriverError::Nonsense)?;
        return Err(DriverError::Crashed(ending(&"it would not stop printing")));
    };
    let cause_for = |path: &PathBuf| {
        let label = format!("{}: ", path.display());
        errors.lines().find_map(|line| Some(quoted(line.split_once(&label)?.1)))
    };
    match status.code() {
        Some(0) => {}
        // It has read a module, so it did start, but it stopped at the first that it refused.
        Some(1) if table.is_empty() && paths.iter().any(|path| cause_for(path).is_some()) => {
            let refused = |path| Err(DriverError::Refused(cause_for(path).unwrap_or_default()));
            return Ok(paths.iter().map(refused).collect());
        }
        // A shell reports the signal that ended a program as a status above 128.
        Some(1..=128) if table.is_empty() => return Err(DriverError::Unavailable(ending(&status))),
        Some(1) => {}
        _ => return Err(DriverError::Crashed(ending(&status))),
    }
    let rows = Executable::read_table(table).map_err(DriverError::Nonsense)?;
    let result = |path: &PathBuf| {
        let own = rows.iter().filter(|(name, _)| Path::new(name).file_name() == path.file_name());
        let code: Vec<Executable> = own.map(|&(_, executable)| executable).collect();
        if !code.is_empty() {
            return Ok(code);
        }
        Err(DriverError::Refused(cause_for(path).or(last_words.clone()).unwrap_or_default()))
    };
    Ok(paths.iter().map(result).collect())
}

fn quoted(line: &str) -> String {
    line.trim().chars().filter(|c| !c.is_control()).take(QUOTED_CHARACTERS).collect()
}
