//! Nothing is lost: a file is written whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::Scratch;

const PROGRAM: &str = "(fadd (fmul a b) c)";

#[test]
fn the_output_may_be_the_input() {
    let scratch = Scratch::with([("a.sexp", PROGRAM)]);
    fs::set_permissions(scratch.path("a.sexp"), Permissions::from_mode(0o640)).unwrap();
    symlink("a.sexp", scratch.path("link.sexp")).unwrap();
    scratch.run(["opt", "a.sexp", "-o", "link.sexp"]).ok();
    assert!(scratch.text("a.sexp").contains("ffma") && scratch.path("link.sexp").is_symlink());
    assert_eq!(fs::metadata(scratch.path("a.sexp")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(scratch.files(""), ["a.sexp", "link.sexp"]);
}

#[test]
fn a_refused_input_overwrites_nothing() {
    let scratch = Scratch::with([("good.sexp", PROGRAM), ("bad.sexp", "(fadd"), ("old", "old")]);
    for output in ["old", "new", "bad.sexp"] {
        scratch.run(["opt", "bad.sexp", "-o", output]).fails(1);
    }
    assert!(
        scratch
            .run(["opt", "good.sexp", "bad.sexp", "-o", "./bad.sexp"])
            .fails(1)
            .contains("not overwritten")
    );
    assert_eq!([scratch.text("old"), scratch.text("bad.sexp")], ["old", "(fadd"]);
    assert_eq!(scratch.files(""), ["bad.sexp", "good.sexp", "old"]);
}

/// A limit on the size of files strikes in the middle of the write: as an error, like a full disk,
/// if its signal is ignored, and otherwise by killing the process.
#[test]
fn a_failed_or_interrupted_write_leaves_the_old_file() {
    let long: String = (0..200).map(|n| format!("(output o{n} (fneg x{n}))")).collect();
    let scratch = Scratch::with([("a.sexp", &long)]);
    let args = ["opt", "a.sexp", "-o", "a.sexp", "--effort", "none"];

    let message = scratch.run_after("trap '' XFSZ; ulimit -f 1", args).fails(1);
    assert!(message.starts_with("error: cannot write a.sexp: "), "{message}");
    assert_eq!((scratch.text("a.sexp"), scratch.files("").len()), (long.clone(), 1));

    assert_eq!(scratch.run_after("ulimit -c 0; ulimit -f 1", args).status, None);
    assert_eq!(scratch.text("a.sexp"), long);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_an_error() {
    let message = Scratch::new().run_after("exec >/dev/full", ["opt", "-e", PROGRAM]).fails(1);
    assert!(message.starts_with("error: standard output: No space left"), "{message}");
}

#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    let scratch = Scratch::new();
    let run = scratch
        .run_after("mkfifo pipe; (timeout 60 cat pipe &)", ["opt", "-e", PROGRAM, "-o", "pipe"]);
    assert!(run.ok().contains("ffma") && !scratch.path("pipe").is_file());
}
