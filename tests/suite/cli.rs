//! What every subcommand shares, and `eval`.

use std::process::Stdio;

use crate::support::{Run, command, eggshade};

#[test]
fn eval_prints_each_output_with_its_bits() {
    let program = "(input n u16) (output sum (ffma a b 1.0)) (output next (iadd n 1))";
    let run = Run::of(&mut command(["eval", "-", "a=2", "b=.25", "n=0xffff"]), program);
    assert_eq!(run.ok(), "sum = 1.5 ; f32 0x3fc00000\nnext = 0 ; i16 0x0000\n");
    assert_eq!(
        eggshade(["eval", "-e", "(flt a 0)", "a=-1", "--format", "json"]).ok(),
        "{\"name\":\"out\",\"type\":\"bool\",\"value\":\"true\",\"bits\":\"0x1\"}\n"
    );
}

#[test]
fn eval_names_what_is_wrong_with_its_values() {
    let program = "(input depth f32 finite) (input n u8) (output o (fmul depth (u2f32 n)))";
    let message = |status, values: &[&str]| {
        eggshade([&["eval", "-e", program], values].concat()).fails(status)
    };
    assert_eq!(message(2, &["n=1"]), "error: no value for `depth` (f32); add NAME=VALUE\n");
    assert_eq!(message(2, &["dept=1"]), "error: unknown input `dept`; did you mean `depth`?\n");
    assert_eq!(message(2, &["n=1.5"]), "error: `n` is u8: `1.5` is not an integer\n");
    assert_eq!(message(2, &["n=1", "n=2"]), "error: `n` is given twice\n");
    assert_eq!(message(2, &["n"]), "error: expected NAME=VALUE, found `n`\n");
    assert!(message(1, &["n=1", "depth=inf"]).contains("`depth` does not fit"));
}

#[test]
fn every_subcommand_has_help_with_an_example() {
    let help = eggshade(["--help"]).ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"eval"), "{help}");
    for name in names.into_iter().filter(|&name| name != "help") {
        let help = eggshade([name, "--help"]).ok();
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("eggshade {name}")), "{help}");
    }
}

#[test]
fn completions_know_the_subcommands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(eggshade(["completions", shell]).ok().contains("eval"), "{shell}");
    }
}

#[test]
fn no_color_wins_over_forced_colour() {
    let stderr = |no_color| {
        let mut command = command(["eval", "-e", "("]);
        Run::of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color), "").fails(1)
    };
    assert!(stderr("").contains('\x1b'));
    assert!(!stderr("1").contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error() {
    for args in [&["completions", "bash"][..], &["eval", "-e", "1.0"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
    }
}
