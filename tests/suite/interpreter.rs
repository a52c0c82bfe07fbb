//! The interpreter at the edges of each opcode, as Mesa's constant folder defines them.

use eggshade::{Kind, Op, Program, Scalar};

use crate::support::in_crate;

/// The rows of `tests/opcodes.txt`: an expression, and its value.
fn rows() -> Vec<(String, String)> {
    let table = std::fs::read_to_string(in_crate("tests/opcodes.txt")).unwrap();
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
    let split = |row: &str| {
        let (expression, value) = row.split_once(" = ").unwrap_or_else(|| panic!("{row}"));
        (expression.trim().to_owned(), value.trim().to_owned())
    };
    lines.flat_map(|line| line.split(", ")).map(split).collect()
}

#[test]
fn each_row_of_the_table_holds() {
    let mut wrong = Vec::new();
    for (expression, value) in rows() {
        let program: Program = expression.parse().unwrap_or_else(|error| panic!("{error}"));
        let ty = program.outputs().next().unwrap().1;
        let (got, want) = (program.evaluate(&[]).unwrap()[0], Scalar::parse(&value, ty).unwrap());
        if got != want && !(ty.kind == Kind::Float && value == "nan" && got.float().is_nan()) {
            wrong.push(format!("{expression} is {}, not {value}", got.to_literal(ty.kind)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_table_has_every_opcode() {
    let rows = rows();
    let has_row = |op: &&Op| rows.iter().any(|(row, _)| row.starts_with(&format!("({op} ")));
    let missing: Vec<_> = Op::ALL.iter().filter(|op| !has_row(op)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
