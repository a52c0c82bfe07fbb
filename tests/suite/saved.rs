//! Files as people save them give the same result as clean ones.

use crate::support::{Scratch, in_crate};

/// The text in each way that an editor or a shell may have saved it.
fn saved_forms(text: &str, comment: Option<&str>) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let mut forms = vec![
        ("CRLF", crlf.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        ("colours", format!("\x1b[1;32m{}\x1b[m", text.replace(' ', "\x1b[0m ")).into()),
        ("byte-order mark", marked.clone().into()),
        ("UTF-16 LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("tabs", text.replace("  ", "\t").replace(" (", "\t(").replace(" = ", "\t=\t").into()),
        ("no final newline", text.trim_end().into()),
        ("blank lines", format!("\n\n{}\n", text.replace('\n', " \n\n")).into()),
    ];
    if let Some(comment) = comment {
        forms.push(("UTF-8 comment", format!("{comment} Größe 色 ✓\n{text}").into()));
        forms.push((
            "Latin-1 comment",
            [comment.as_bytes(), b" Gr\xf6\xdfe\n", text.as_bytes()].concat(),
        ));
    }
    forms
}

/// Runs `args`, in which `FILE` is the file, on each form, and expects output that has `mark`.
#[track_caller]
fn assert_all_alike(text: &str, comment: Option<&str>, args: &[&str], mark: &str) {
    const NAME: &str = "mein Ordner/größe 色.txt";
    let args = || args.iter().map(|&arg| if arg == "FILE" { NAME } else { arg });
    let clean = Scratch::with([(NAME, text)]).run(args()).ok();
    assert!(clean.contains(mark), "{clean}");
    for (form, bytes) in saved_forms(text, comment) {
        let run = Scratch::with([(NAME, bytes)]).run(args());
        assert_eq!(
            (run.stdout.as_str(), run.status),
            (clean.as_str(), Some(0)),
            "{form}: {}",
            run.stderr
        );
    }
}

fn sample(path: &str) -> String {
    std::fs::read_to_string(in_crate(path)).unwrap()
}

#[test]
fn programs() {
    let args = ["opt", "FILE", "--effort", "none"];
    assert_all_alike(&sample("tests/shaders/light.sexp"), Some(";"), &args, "(fsqrt ");
}

#[test]
fn spellings_within_programs() {
    let read = |text: &str| text.parse::<eggshade::Program>().unwrap();
    let clean = read("(stage vertex) (input a f16 finite) (output o (ffma a 1.0 0.5) precise)");
    for (one, half) in [("1.", ".5"), ("1.0f", "0.5F"), ("+1", "5E-1"), ("0X3C00", ".5f")] {
        let text =
            format!("(STAGE Vertex)(Input a F16 FINITE)(OUTPUT o(FFMA a {one} {half})PRECISE)");
        assert_eq!(read(&text), clean, "{text}");
    }
}

#[test]
fn dumps() {
    let (dump, args) = (sample("tests/shaders/glow.nir"), ["opt", "FILE", "--effort", "none"]);
    assert_all_alike(&dump, Some("vkcube:"), &args, "(fsqrt ");
    let coloured = format!(
        "\x1b[33mWARNING\x1b[0m: slow\n{}done\n",
        dump.replace("fmul", "\x1b[1mfmul\x1b[m")
    );
    let run = |text| Scratch::with([("FILE", text)]).run(args).ok();
    assert_eq!(run(&coloured), run(&dump));
}

#[test]
fn rules() {
    let rules = "; Mine.\n(rule undo-xor\n  (ixor (ixor a b) b) => a)\n";
    let args = ["opt", "-e", "(ixor y (ixor x y))", "--no-builtin-rules", "--rules", "FILE"];
    assert_all_alike(rules, Some(";"), &args, "(output out x)");
}

#[test]
fn targets() {
    let args = ["opt", "-e", "(flrp a b c)", "--emit", "asm", "--target", "FILE"];
    assert_all_alike(&sample("cost/skl.toml"), Some("#"), &args, "lrp ");
}

#[test]
fn cost_models() {
    let model = "format = 1\nname = \"mine\"\n\n[weights]\ncycles = 1\n\n[opcodes]\nffma = 100\n";
    let args = ["opt", "-e", "(ffma a b c)", "--cost", "FILE"];
    assert_all_alike(model, Some("#"), &args, "(fadd ");
}

#[test]
fn results() {
    let json = "{\"name\": \"a\", \"before\": {\"cycles\": 20}, \"after\": {\"cycles\": 15}}\n";
    assert_all_alike(json, Some("warning:"), &["report", "FILE"], "20 -> 15");
    let log = "a.shader_test - FS SIMD8 shader: 41 inst, 200 cycles, 0:2 spills:fills\n";
    assert_all_alike(log, Some("warning:"), &["report", "FILE", "FILE"], "200 -> 200");
}

#[test]
fn what_cannot_be_read_names_the_cause() {
    let unmarked: Vec<u8> = "(fadd a b)".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (&unmarked[..], "UTF-16 with a byte-order mark"),
        (b"\x89PNG\r\n\x1a\n", "this is not text"),
        (b"(fadd a 0,5)", "`0,5` is not a number"),
        (b"", "expected an expression"),
    ] {
        let message = Scratch::with([("a", bytes)]).run(["opt", "a"]).fails(1);
        assert!(message.contains(cause), "{message}");
    }
}
