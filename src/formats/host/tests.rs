//! The generated C and Rust against the interpreter, for every operation that the host can do.

use std::path::Path;
use std::process::Command;

use super::*;
use crate::ir::Kind;

const FLOATS: [f32; 14] =
    [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.75, 0.1, 1e-40, 3e9, -3e9, 5e9, f32::INFINITY, f32::NAN];
/// The last is a signalling NaN.
const INTEGERS: [u32; 7] = [1, 7, 33, u32::MAX, -5i32 as u32, i32::MAX as u32, 0x7f80_0001];
const OPERANDS: usize = 3;

/// Each operation on three words of one block, or on whether they are zero.
fn every_operation() -> PrecomputedBlock {
    let step = |work, ty| Step { work, ty, name: Some("int */ \n#é".to_owned()) };
    let read = |at: usize| step(Work::Read { source: 0, offset: 4 * at as u32 }, Type::U32);
    let mut steps: Vec<Step> = (0..OPERANDS).map(read).collect();
    steps.push(step(Work::Const(Scalar::from(0u32)), Type::U32));
    let truths = steps.len();
    steps.extend(
        (0..OPERANDS).map(|at| step(Work::Op(Op::Ine, [at, OPERANDS][..].into()), Type::BOOL)),
    );
    for (&op, n) in Op::ALL.iter().flat_map(|op| op.sizes().iter().map(move |&n| (op, n))) {
        if can_compute(op, n) {
            let operand =
                |at: usize| at + if op.operands()[at].size_at(n) == Size::B1 { truths } else { 0 };
            let ty = Type::new(op.result().kind, op.result().size_at(n));
            steps.push(step(Work::Op(op, (0..op.arity()).map(operand).collect()), ty));
        }
    }
    for constant in [-1.5e-7, f32::NEG_INFINITY] {
        steps.push(step(Work::Const(constant.into()), Type::U32));
        steps.push(step(Work::Op(Op::Fsub, [0, steps.len() - 1][..].into()), Type::F32));
    }
    steps.push(step(Work::Read { source: 0, offset: 4 * OPERANDS as u32 - 1 }, Type::U32));
    let members = (truths..steps.len()).collect();
    let sources =
        [Some((0, 1)), None].map(|descriptor| SourceBlock { descriptor, name: "fn".to_owned() });
    PrecomputedBlock { place: Precompute::at(3, 0), sources: sources.into(), steps, members }
}

/// Compiles and runs a program that reads `in.bin` and writes blocks to its standard output.
fn check(files: [(&str, &str); 2], compiler: &[&str]) {
    let (block, folder) = (every_operation(), tempfile::tempdir().unwrap());
    let words: Vec<u32> = FLOATS.map(f32::to_bits).into_iter().chain(INTEGERS).collect();
    let n = words.len();
    let cases = (0..n.pow(3)).flat_map(|case| [case % n, case / n % n, case / n / n]);
    let input: Vec<u8> = cases.flat_map(|index| words[index].to_ne_bytes()).collect();
    std::fs::write(folder.path().join("in.bin"), &input).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let run = |program: &Path, args: &[&str]| {
        let done = Command::new(program).args(args).current_dir(&folder).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        done.stdout
    };
    run(compiler[0].as_ref(), &compiler[1..]);
    let output = run(&folder.path().join("main"), &[]);
    assert_eq!(output.len(), n.pow(3) * block.bytes());
    for (case, actual) in input.chunks(4 * OPERANDS).zip(output.chunks(block.bytes())) {
        let expected = block.fill(|_| case);
        let pairs = expected.as_chunks().0.iter().zip(actual.as_chunks().0);
        for (step, (&a, &b)) in block.members.iter().map(|&step| &block.steps[step]).zip(pairs) {
            let (x, y) = (f32::from_ne_bytes(a), f32::from_ne_bytes(b));
            let same_float = step.ty.kind == Kind::Float && (x == y || x.is_nan() && y.is_nan());
            assert!(
                a == b || same_float,
                "{:?} of {case:02x?}: {x} or {a:?}, not {y} or {b:?}",
                step.work
            );
        }
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn the_c_computes_what_the_library_does() {
    let main = r#"#include <stdio.h>
        #include "all.h"
        #include "all.h"
        int main(void) {
            char in[12], out[PRECOMPUTE_ALL_BYTES];
            for (FILE *file = fopen("in.bin", "rb"); fread(in, sizeof in, 1, file);) {
                precompute_all(in, sizeof in, NULL, 0, out);
                fwrite(out, sizeof out, 1, stdout);
            }
        }"#;
    let compiler = "cc -std=c99 -pedantic -Wall -Wextra -Werror -O1 -fsanitize=undefined,float-cast-overflow \
                    -fno-sanitize-recover=all main.c -lm -o main";
    let compiler: Vec<&str> = compiler.split_whitespace().collect();
    check([("all.h", &every_operation().to_c("all")), ("main.c", main)], &compiler);
}

#[test]
#[ignore = "needs rustc"]
fn the_rust_computes_what_the_library_does() {
    let main = r#"mod all;
        fn main() {
            assert_eq!((all::SET, all::BINDING), (3, 0));
            let input = std::fs::read("in.bin").unwrap();
            let blocks: Vec<u8> = input.chunks(12).flat_map(|case| all::precompute(case, &[])).collect();
            std::io::Write::write_all(&mut std::io::stdout(), &blocks).unwrap();
        }"#;
    let compiler = ["rustc", "--edition=2021", "-Dwarnings", "main.rs"];
    check([("all.rs", &every_operation().to_rust()), ("main.rs", main)], &compiler);
}
