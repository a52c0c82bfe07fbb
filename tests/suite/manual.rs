//! Runs the manual's examples.
//!
//! In a `console` block, each line that starts with `$ ` is run by `sh`, and what follows is what it
//! prints, on standard output and standard error together. There, `...` stands for any text. The
//! commands of a page share a folder, which has the crate's `tests`, `rules` and `cost`. With
//! `BLESS=1`, output that no longer matches is replaced. A `sexp` block must be a program.

use std::path::Path;
use std::process::Command;

use eggshade::Program;

use crate::support::{BINARY, Run, assert_snapshot, in_crate};

fn pages() -> Vec<String> {
    let names =
        std::fs::read_dir(in_crate("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages = names.map(|name| format!("docs/{}", name.display()));
    pages.filter(|page| page.ends_with(".md")).chain(["README.md".to_owned()]).collect()
}

#[test]
fn the_examples_print_what_the_manual_says() {
    std::thread::scope(|scope| {
        for page in pages() {
            scope.spawn(move || assert_snapshot(&page, &rerun(&page)));
        }
    });
}

#[test]
fn the_links_lead_somewhere() {
    for page in pages() {
        let text = std::fs::read_to_string(in_crate(&page)).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(in_crate(&page).with_file_name(target).exists(), "{page} links to {target}");
        }
    }
}

/// The page, with the output that its commands give now.
fn rerun(page: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    for data in ["tests", "rules", "cost"] {
        std::os::unix::fs::symlink(in_crate(data), folder.path().join(data)).unwrap();
    }
    let text = std::fs::read_to_string(in_crate(page)).unwrap();
    let pieces = text.split("\n```").map(|piece| match piece.split_once('\n') {
        Some(("console", session)) => {
            let session = format!("\n{session}");
            let examples = session.split("\n$ ").skip(1);
            examples.fold("console".to_owned(), |all, example| all + &run(example, folder.path()))
        }
        Some(("sexp", program)) => {
            program.parse::<Program>().unwrap_or_else(|fault| panic!("{page}: {fault}"));
            piece.to_owned()
        }
        _ => piece.to_owned(),
    });
    pieces.collect::<Vec<_>>().join("\n```")
}

/// A command, which a `\` continues, and its output: as it stands if that is still right.
fn run(example: &str, folder: &Path) -> String {
    let mut ends = example.match_indices('\n').map(|(at, _)| at);
    let end = ends.find(|&at| !example[..at].ends_with('\\')).unwrap_or(example.len());
    let (command, shown) = example.split_at(end);
    let script = format!(
        "exec 2>&1; PATH=$0:$PATH; {}",
        command.replace("cargo run --release -- ", "eggshade ")
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(Path::new(BINARY).parent().unwrap()).current_dir(folder);
    let printed = Run::of(shell.env("NO_COLOR", "1"), "").stdout;
    if matches(shown.trim_matches('\n'), printed.trim_matches('\n')) {
        format!("\n$ {example}")
    } else {
        format!("\n$ {command}\n{printed}").trim_end().to_owned()
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, pattern)) = pattern.split_once("...") else { return pattern == text };
    let (middle, last) = pattern.rsplit_once("...").unwrap_or(("", pattern));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let find_each = |inner| {
        middle.split("...").try_fold(inner, |rest: &str, part| Some(rest.split_once(part)?.1))
    };
    inner.and_then(find_each).is_some()
}

#[test]
fn stale_output_is_noticed() {
    let rerun = |example| run(example, Path::new("."));
    assert_eq!(
        rerun("echo one two three\no... t... three"),
        "\n$ echo one two three\no... t... three"
    );
    assert_eq!(rerun("echo one two\none ...x..."), "\n$ echo one two\none two");
    assert_eq!(rerun("echo one >&2"), "\n$ echo one >&2\none");
}
