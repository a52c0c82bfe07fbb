//! `eggshade report`. Its statistics are tested in the library.

use std::fs;

use crate::support::{Run, command};

const RUN: &str = r#"{"name": "a", "before": {"cycles": 10}, "after": {"cycles": 8}}"#;
const LOG: &str = "a.shader_test - VS SIMD8 shader: 41 inst, 0 loops, 380 cycles\n";

/// Runs `report` with a log in `old`, in a folder that it also returns.
fn report(args: &[&str], stdin: impl AsRef<[u8]>) -> (Run, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old"), LOG).unwrap();
    (Run::of(command(["report"]).args(args).current_dir(&folder), stdin), folder)
}

#[test]
fn one_run_is_set_against_its_inputs() {
    let (run, folder) = report(&["-", "--html", "page.html"], RUN);
    assert!(run.ok().starts_with("cycles helped:   a: 10 -> 8 (-20.00%)\n"));
    assert!(fs::read_to_string(folder.path().join("page.html")).unwrap().contains("<rect"));
    assert!(report(&["old"], "").0.fails(1).contains("give two logs"));
}

#[test]
fn a_log_from_powershell_is_read() {
    let new = format!("\u{feff}{}", LOG.replace("41", "31").replace('\n', "\r\n"));
    let new: Vec<u8> = new.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = report(&["old", "-", "--changes-only", "--format", "json"], new).0.ok();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["metrics"].as_array().unwrap().len(), 1);
    assert_eq!(json["metrics"][0]["helped"][0]["after"], 31);
}

#[test]
fn slips_are_pointed_out() {
    assert!(
        report(&["old", "old", "-m", "cylces"], "").0.fails(2).contains("did you mean `cycles`?")
    );
    assert!(report(&["old", "-"], RUN).0.stderr.contains("none is on both sides"));
    assert!(report(&["old", "-"], "").0.stderr.contains("stdin has no results"));
    let (run, folder) = report(&["--html", "old", "-"], RUN);
    assert!(run.fails(2).contains("it was kept"));
    assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), LOG);
}
