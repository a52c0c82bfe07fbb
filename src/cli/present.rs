//! How the experiments show their findings: as text, JSON or CSV, and as a page.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Outcome};
use crate::input::is_standard_stream;
use crate::{console, output};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum TableFormat {
    /// For people
    #[default]
    Text,
    /// For programs: one object
    Json,
    /// For spreadsheets: the main table
    Csv,
}

/// The arguments that choose the output.
#[derive(clap::Args)]
pub struct Presentation {
    /// What to print
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: TableFormat,
    /// Also write a self-contained page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Presentation {
    pub fn write_page<T>(&self, findings: &T, to_html: fn(&T) -> String) -> Outcome {
        self.html.as_deref().map_or(Ok(()), |path| export(path, "html", &to_html(findings)))
    }

    /// For findings that are not summed, and have no page. In JSON each is a line.
    pub fn show_each<T: Display + serde::Serialize>(
        &self,
        all: &[T],
        to_csv: fn(&[T]) -> String,
    ) -> Outcome {
        if self.html.is_some() {
            console::warning("a page has only shaders, and leaves out graphs from files");
        }
        console::print(match self.format {
            TableFormat::Text => all.iter().map(T::to_string).collect::<Vec<_>>().join("\n"),
            TableFormat::Json => all.iter().map(console::json_line).collect(),
            TableFormat::Csv => to_csv(all),
        })
    }

    pub fn show<T: Display + serde::Serialize>(
        &self,
        findings: &T,
        to_csv: fn(&T) -> String,
        to_html: fn(&T) -> String,
    ) -> Outcome {
        // The page comes first, so that a closed pipe does not lose it.
        let page = self.write_page(findings, to_html);
        if self.html.as_deref().is_some_and(is_standard_stream) {
            return page;
        }
        page.and(console::print(match self.format {
            TableFormat::Text => findings.to_string(),
            TableFormat::Json => console::json_line(findings),
            TableFormat::Csv => to_csv(findings),
        }))
    }
}

/// Writes a file, unless it would replace one of another kind. In `--html a.nir b.nir`, the page's
/// name was forgotten, and `a.nir` must not be overwritten.
pub fn export(path: &Path, extension: &str, content: &str) -> Outcome {
    let is_named_so = path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if !is_named_so && path.is_file() {
        let mut opening = [0; 8];
        let read = File::open(path).and_then(|mut file| file.read(&mut opening)).unwrap_or(0);
        if !content.as_bytes().starts_with(&opening[..read]) {
            let cause = format!("exists and is not a .{extension} file, so it was kept");
            return Err(Failure::usage(format!("{} {cause}", path.display())));
        }
    }
    output::write_whole(path, content)
}
