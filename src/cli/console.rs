//! Standard output and standard error. Nothing else prints, because `println!` panics on a closed
//! pipe and would tear the progress bar.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::builder::styling::AnsiColor;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::{Failure, Outcome};

/// Draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// The values of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Layout {
    /// For people
    #[default]
    Text,
    /// For programs: an object per line
    Json,
}

/// Writes a result to standard output as it is.
pub fn write(bytes: impl AsRef<[u8]>) -> Outcome {
    let written = BARS.suspend(|| {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush())
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::at("standard output", error),
    })
}

/// Writes a result to standard output, and ends its last line.
pub fn print(text: impl Display) -> Outcome {
    let text = text.to_string();
    write(if text.ends_with('\n') { text } else { text + "\n" })
}

/// A record as one line of JSON.
pub fn json_line(record: &impl serde::Serialize) -> String {
    serde_json::to_string(record).expect("a record's keys are strings") + "\n"
}

impl Failure {
    /// Prints the reason, and gives the exit status.
    pub fn report(&self) -> ExitCode {
        if let Failure::Usage(message) | Failure::Refused(message) = self {
            error(message);
        }
        ExitCode::from(match self {
            Failure::ClosedPipe => 0,
            Failure::Refused(_) | Failure::Reported => 1,
            Failure::Usage(_) => 2,
        })
    }
}

pub fn error(message: impl Display) {
    labelled("error", AnsiColor::Red, message);
}

pub fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow, message);
}

fn labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = colour.on_default().bold();
    note(format_args!("{style}{label}:{style:#} {message}"));
}

/// Writes a line to standard error. `anstream` drops the colours for a file or for `NO_COLOR`.
pub fn note(message: impl Display) {
    // If standard error is gone, there is nowhere to say so.
    let _ = BARS.suspend(|| anstream::stderr().write_all(format!("{message}\n").as_bytes()));
}

/// A bar for this many steps, which vanishes when it is dropped. One step gets none.
pub fn progress(steps: usize) -> ProgressBar {
    if steps < 2 {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
    let style = style.expect("the template is well formed").progress_chars("=> ");
    BARS.add(ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}
