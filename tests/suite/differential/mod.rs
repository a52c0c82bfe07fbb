//! Random compute shaders, run on lavapipe before and after they are optimized.
//!
//! `EGGSHADE_SEEDS=0..1000` chooses the shaders, and `EGGSHADE_SPIRV_VAL` the validator's command.

mod grammar;
mod shader;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use ::spirv::Op;
use eggshade::{Optimizer, Options};
use rayon::prelude::*;

use crate::lavapipe::build_runner;
use crate::spirv::{bytes_of, instructions, push};
use crate::support::{Arbitrary, Run, Scratch};

/// The size of each of the runner's buffers.
const BUFFER_WORDS: usize = 2048;
/// The words of the output that each invocation owns. The second half of them are floats.
const OWN_WORDS: usize = 32;
/// Each module of a seed, and its name once it is optimized.
const MODULES: [[&str; 2]; 2] =
    [["glslang.spv", "glslang.after.spv"], ["spirv-opt.spv", "spirv-opt.after.spv"]];

/// What is tested: it turns a module into one that must compute the same.
type Rewrite<'a> = &'a (dyn Fn(&[u32]) -> Result<Vec<u32>, String> + Sync);

fn optimizer() -> impl Fn(&[u32]) -> Result<Vec<u32>, String> + Sync {
    let mut options = Options::default();
    options.node_limit = 1000;
    options.drivers.push(Arc::new(Arbitrary));
    let optimizer = Optimizer::new(options);
    move |words| match catch_unwind(AssertUnwindSafe(|| optimizer.optimize_spirv(words))) {
        Ok(Ok(module)) if module.warnings.is_empty() => Ok(module.words),
        Ok(Ok(module)) => Err(format!("has a warning: {}", module.warnings.join("; "))),
        Ok(Err(error)) => Err(format!("is refused: {error}")),
        Err(_) => Err("makes the optimizer panic".to_owned()),
    }
}

/// Four input buffers: any words, small numbers, the ends of the integer ranges, and a mixture.
fn inputs(seed: u64) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let word = |index| match if index < 3 * BUFFER_WORDS { index / BUFFER_WORDS } else { index % 3 }
    {
        0 => rng.u32(..),
        1 => rng.u32(..40),
        _ => rng.choice([0, 1, 31, 32, u32::MAX >> 1, 1 << 31, u32::MAX]).unwrap(),
    };
    (0..4 * BUFFER_WORDS).map(word).collect()
}

/// Runs a command line in a folder, and returns its standard output.
fn tool(folder: &Path, words: &[&str], stdin: &[u8]) -> Result<String, String> {
    let mut command = Command::new(words[0]);
    // Lavapipe would spend most of the time in LLVM's optimizer, on a shader that runs four times.
    command.env("GALLIVM_PERF", "nopt").env("MESA_SHADER_CACHE_DISABLE", "true");
    let run = Run::of(command.args(&words[1..]).current_dir(folder), stdin);
    match run.status {
        Some(0) => Ok(run.stdout),
        _ => Err(format!("`{}` fails: {:.2000}", words.join(" "), run.stderr + &run.stdout)),
    }
}

fn validate(folder: &Path, module: &str) -> Result<String, String> {
    let validator = env::var("EGGSHADE_SPIRV_VAL").unwrap_or_else(|_| "spirv-val".to_owned());
    let words = validator.split_whitespace().chain(["--target-env", "vulkan1.3", module]);
    tool(folder, &words.collect::<Vec<_>>(), &[])
}

/// Compares the outputs of two modules on all the input buffers.
fn compare(old: &[u32], new: &[u32]) -> Result<(), String> {
    // The optimizer is free to change the sign of a zero.
    let are_zeros = |at: usize| at % OWN_WORDS >= OWN_WORDS / 2 && (old[at] | new[at]) << 1 == 0;
    let Some(at) = (0..old.len()).find(|&at| old[at] != new[at] && !are_zeros(at)) else {
        return Ok(());
    };
    let (buffer, invocation) = (at / BUFFER_WORDS, at % BUFFER_WORDS / OWN_WORDS);
    Err(format!(
        "on input {buffer}, word {} of invocation {invocation} is {:#x} instead of {:#x}",
        at % OWN_WORDS,
        new[at],
        old[at]
    ))
}

/// Checks one shader in an empty folder, and returns how many of its modules were rewritten.
fn check_in(folder: &Path, seed: u64, runner: &Path, rewrite: Rewrite) -> Result<usize, String> {
    let input = bytes_of(&inputs(seed));
    fs::write(folder.join("shader.comp"), shader::generate(seed)).unwrap();
    fs::write(folder.join("inputs"), &input).unwrap();
    let version = ["spirv1.0", "spirv1.3", "spirv1.5"][seed as usize % 3];
    let compile = ["glslangValidator", "-V", "--target-env", version, "shader.comp"];
    tool(folder, &[&compile[..], &["-o", "glslang.spv"]].concat(), &[])?;
    tool(folder, &["spirv-opt", "-O", "glslang.spv", "-o", "spirv-opt.spv"], &[])?;

    let mut rewritten = 0;
    for [before, after] in MODULES {
        let old = eggshade::spirv_words(&fs::read(folder.join(before)).unwrap()).unwrap();
        let new = rewrite(&old).map_err(|fault| format!("{before} {fault}"));
        let checked = new.and_then(|new| {
            rewritten += usize::from(new != old);
            fs::write(folder.join(after), bytes_of(&new)).unwrap();
            validate(folder, after)
        });
        // If the input is invalid, that is the fault to report.
        checked.or_else(|fault| validate(folder, before).and(Err(fault)))?;
    }

    let run = [&[runner.to_str().unwrap(), "comp"], MODULES.as_flattened()].concat();
    let printed = tool(folder, &run, &input)?;
    let words: Vec<_> = printed.lines().map(|hex| u32::from_str_radix(hex, 16).unwrap()).collect();
    let outputs: Vec<_> = words.chunks(input.len() / 4).collect();
    assert!(outputs.len() == 4 && outputs[0].iter().any(|&word| word != 0));
    for (own, [_, after]) in outputs.chunks(2).zip(MODULES) {
        compare(own[0], own[1]).map_err(|place| format!("{after} differs: {place}"))?;
    }
    // This finds undefined behaviour in the shader, and faults of spirv-opt and of lavapipe.
    compare(outputs[0], outputs[2]).map_err(|place| format!("the two inputs differ: {place}"))?;
    Ok(rewritten)
}

/// As [`check_in`]. A failure's last line is the folder in which its files are kept.
fn check(seed: u64, runner: &Path, rewrite: Rewrite) -> Result<usize, String> {
    let prefix = format!("seed-{seed}-");
    let folder = tempfile::TempDir::with_prefix_in(prefix, env!("CARGO_TARGET_TMPDIR")).unwrap();
    let checked = check_in(folder.path(), seed, runner, rewrite);
    checked.map_err(|fault| format!("seed {seed}: {}\n{}", fault.trim(), folder.keep().display()))
}

fn seeds() -> Range<u64> {
    let text = env::var("EGGSHADE_SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    range.filter(|range| !range.is_empty()).expect("EGGSHADE_SEEDS is a range such as 0..1000")
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn random_shaders_compute_the_same() {
    let (scratch, optimize) = (Scratch::new(), optimizer());
    let runner = build_runner(&scratch);
    let checked = seeds().into_par_iter().map(|seed| {
        check(seed, &runner, &optimize).inspect_err(|fault| println!("{fault}")).map_err(|_| seed)
    });
    let (failed, rewritten): (Vec<u64>, Vec<usize>) = checked.partition_map(Into::into);
    let (modules, rewritten) = (MODULES.len() * rewritten.len(), rewritten.iter().sum::<usize>());
    println!(
        "{} seeds failed; of the others' {modules} modules, {rewritten} were rewritten",
        failed.len()
    );
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // A module that comes back as it was tests only the reader.
    assert!(rewritten * 10 >= modules * 9, "too few modules were rewritten");
}

/// The module with one opcode in place of another.
fn replace_opcode(words: &[u32], old: Op, new: Op) -> Vec<u32> {
    let mut changed = words[..5].to_vec();
    for (opcode, operands) in instructions(words) {
        push(&mut changed, if opcode == old as u32 { new as u32 } else { opcode }, operands);
    }
    changed
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn a_planted_fault_is_caught() {
    let (scratch, optimize) = (Scratch::new(), optimizer());
    let runner = build_runner(&scratch);
    for (old, new, symptom) in [
        (Op::BitwiseXor, Op::BitwiseOr, "glslang.after.spv differs"),
        (Op::IAdd, Op::FAdd, "glslang.after.spv` fails"),
    ] {
        let faulty = |words: &[u32]| Ok(replace_opcode(&optimize(words)?, old, new));
        let fault = (0..6).find_map(|seed| Some(seed).zip(check(seed, &runner, &faulty).err()));
        let (seed, fault) = fault.expect("some seed shows the fault");
        assert!(fault.starts_with(&format!("seed {seed}: ")) && fault.contains(symptom), "{fault}");
        let kept = Path::new(fault.lines().last().unwrap());
        assert_eq!(fs::read_to_string(kept.join("shader.comp")).unwrap(), shader::generate(seed));
        fs::remove_dir_all(kept).unwrap();
    }
}
