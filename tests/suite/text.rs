//! The text format: what it refuses, word for word, and that it reads back what it prints.

use eggshade::Program;

use crate::support::{assert_snapshot, in_crate};

/// To add a case, append `--- PROGRAM` to the file and run the test with `BLESS=1`.
#[test]
fn each_fault_has_its_message() {
    const PATH: &str = "tests/diagnostics.txt";
    let recorded = std::fs::read_to_string(in_crate(PATH)).unwrap();
    let entries = recorded.lines().filter_map(|line| line.strip_prefix("--- ")).map(|program| {
        let fault = program.replace("\\n", "\n").replace("\\t", "\t").parse::<Program>();
        format!("--- {program}\n{}\n", fault.expect_err(program))
    });
    assert_snapshot(PATH, &entries.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_printed_program_declares_inputs_and_names_what_is_shared() {
    let text = "(stage vertex) (input n u16 (range 1 9)) (let s (fadd! a 1))
        (output pos (fmul s s) precise) (output k (u2f32 (iadd n 0x10)) varying)";
    let printed = "(stage vertex)\n(input n u16 (range 1 9))\n(input a f32)\n(let v2 (fadd! a 1.0))\n\
        (output pos (fmul v2 v2) precise)\n(output k (u2f32 (iadd n 16)) varying)";
    assert_eq!(text.parse::<Program>().unwrap().to_string(), printed);
}

#[test]
fn a_graph_prints_in_linear_size() {
    let doublings = (0..200).map(|n| format!("(let x{} (fadd x{n} x{n}))", n + 1));
    let program: Program = (doublings.collect::<String>() + "x200").parse().unwrap();
    assert_eq!(program.to_string().lines().count(), 201);
}
