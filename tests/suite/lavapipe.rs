//! Modules from glslang, checked by `spirv-val` and run on lavapipe before and after.

use std::path::PathBuf;
use std::process::Command;

use ::spirv::{Decoration, Op};

use crate::spirv::{blend, bytes_of, count, instructions};
use crate::support::{BY_IDS, Run, Scratch, in_crate};

/// The floats that each of the runner's 64 invocations may write.
const SLOTS: usize = 16;

/// Compiles `run.c` into a folder, and returns the program's path.
pub fn build_runner(scratch: &Scratch) -> PathBuf {
    let runner = scratch.path("run");
    Run::of(Command::new("cc").arg(source("run.c")).arg("-o").arg(&runner).arg("-lvulkan"), "")
        .ok();
    runner
}

struct Bench(Scratch);

impl Bench {
    fn new() -> Bench {
        Bench(Scratch::with([("driver", BY_IDS)]))
    }

    fn with_runner() -> Bench {
        let bench = Bench::new();
        build_runner(&bench.0);
        bench
    }

    fn tool(&self, program: &str, args: &[&str]) {
        Run::of(Command::new(program).args(args).current_dir(self.0.path("")), "").ok();
    }

    /// Makes `before.spv`.
    fn compile(&self, name: &str, flags: &[&str]) {
        self.tool(
            "glslangValidator",
            &[&["-V", source(name).to_str().unwrap(), "-o", "before.spv"], flags].concat(),
        );
    }

    fn words(&self, file: &str) -> Vec<u32> {
        eggshade::spirv_words(&std::fs::read(self.0.path(file)).unwrap()).unwrap()
    }

    /// Makes `after.spv`, which must be valid and new. The estimate would find some too risky.
    fn optimize(&self, flags: &[&str]) {
        let call = ["opt", "before.spv", "-o", "after.spv", "-q", "--effort", "quick"];
        let run = self.0.run([&call, &["--driver", "command:sh driver"][..], flags].concat());
        assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
        self.tool("spirv-val", &["--target-env", "vulkan1.3", "after.spv"]);
        assert_ne!(self.words("before.spv"), self.words("after.spv"), "nothing was rewritten");
    }

    fn run(&self, stage: &str, file: &str) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(7);
        let input: Vec<u32> = (0..1024).map(|_| (0.25 + 1.75 * rng.f32()).to_bits()).collect();
        let text = Run::of(
            Command::new(self.0.path("run")).arg(stage).arg(self.0.path(file)),
            bytes_of(&input),
        )
        .ok();
        let output: Vec<f32> = text
            .lines()
            .map(|line| f32::from_bits(u32::from_str_radix(line, 16).unwrap()))
            .collect();
        assert!(
            output.iter().filter(|x| x.to_bits() != 0).count() >= 64,
            "{file} wrote too little"
        );
        output
    }

    /// The outputs that `is_exact` picks keep their bits. The others stay within a relative error.
    fn compare(&self, stage: &str, tolerance: f32, is_exact: impl Fn(usize) -> bool) {
        let (before, after) = (self.run(stage, "before.spv"), self.run(stage, "after.spv"));
        for (index, (old, new)) in before.into_iter().zip(after).enumerate() {
            let is_close =
                !is_exact(index % SLOTS) && (old - new).abs() <= tolerance * old.abs().max(1.0);
            assert!(
                old.to_bits() == new.to_bits() || is_close,
                "output {} of {}: {old} became {new}",
                index % SLOTS,
                index / SLOTS
            );
        }
    }
}

fn source(name: &str) -> PathBuf {
    in_crate("tests/spirv").join(name)
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn control_flow_computes_the_same_however_it_was_compiled() {
    let bench = Bench::with_runner();
    for flags in [&["--target-env", "spirv1.0", "-g"][..], &["--target-env", "spirv1.6"]] {
        bench.compile("control.comp", flags);
        bench.optimize(&[]);
        bench.compare("comp", 1e-4, |_| false);
    }
    bench.compile("control.comp", &[]);
    bench.tool("spirv-opt", &["-O", "before.spv", "-o", "before.spv"]);
    bench.optimize(&[]);
    bench.compare("comp", 1e-4, |_| false);
    std::fs::write(bench.0.path("before.spv"), bytes_of(&blend())).unwrap();
    bench.optimize(&[]);
    bench.compare("comp", 1e-4, |_| false);
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn integers_keep_their_bits_and_halves_their_values() {
    let bench = Bench::with_runner();
    bench.compile("integers.comp", &[]);
    for target in ["skl", "tgl", "dg2"] {
        bench.optimize(&["--target", target]);
        bench.compare("comp", 0.0, |_| true);
    }
    bench.compile("halves.comp", &[]);
    bench.optimize(&[]);
    bench.compare("comp", 4e-3, |_| false);
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn precise_values_and_hashes_keep_their_bits() {
    let bench = Bench::with_runner();
    bench.compile("precise.comp", &[]);
    for mode in ["exact", "relaxed", "fast"] {
        bench.optimize(&["--float", mode]);
        // glslang does not mark a call such as `dot`, even within a precise expression.
        bench.compare("comp", 1e-5, |slot| mode == "exact" || !(4..8).contains(&slot));
    }
    bench.compile("hash.comp", &[]);
    bench.optimize(&[]);
    bench.compare("comp", 1e-5, |slot| slot < 2);
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn a_position_keeps_its_bits_or_is_isolated() {
    let bench = Bench::with_runner();
    let position = |file| {
        bench.run("vert", file).chunks(SLOTS).map(|own| own[..4].to_vec()).collect::<Vec<_>>()
    };
    let [plain, other] = [&[][..], &["-DOTHER"]].map(|flags| {
        bench.compile("position.vert", flags);
        bench.optimize(&[]);
        bench.compare("vert", 1e-5, |slot| slot < 4);
        bench.optimize(&["--invariance", "isolate"]);
        bench.compare("vert", 1e-5, |_| false);
        assert_ne!(position("after.spv"), position("before.spv"), "the position was not rewritten");
        position("after.spv")
    });
    assert_eq!(plain, other);
}

#[test]
#[ignore = "needs glslang and spirv-tools"]
fn all_but_the_arithmetic_is_intact_in_every_stage() {
    let bench = Bench::new();
    for name in ["strip.geom", "trace.rgen", "triangle.mesh", "features.frag"] {
        bench.compile(name, &["--target-env", "vulkan1.2"]);
        bench.optimize(&[]);
        let (before, after) = (bench.words("before.spv"), bench.words("after.spv"));
        let (old, new) = (instructions(&before), instructions(&after));
        let globals =
            &old[..old.iter().position(|(opcode, _)| *opcode == Op::Function as u32).unwrap()];
        let is_note = |opcode: u32| opcode == Op::Name as u32 || opcode == Op::Decorate as u32;
        let declares = |id, &(opcode, words): &(u32, &[u32])| match Op::from_u32(opcode) {
            Some(Op::Variable | Op::SpecConstant) => words[1] == id,
            op => op.is_some_and(Op::is_type) && words[0] == id,
        };
        let is_global = |id| globals.iter().any(|global| declares(id, global));
        for instruction in
            globals.iter().filter(|&&(opcode, words)| !is_note(opcode) || is_global(words[0]))
        {
            assert!(new.contains(instruction), "{name} lost {instruction:?}");
        }
        for op in [
            Op::EmitVertex,
            Op::TraceRayKHR,
            Op::RayQueryProceedKHR,
            Op::SetMeshOutputsEXT,
            Op::DPdx,
            Op::Kill,
            Op::GroupNonUniformFAdd,
        ] {
            assert_eq!(count(&after, op), count(&before, op), "{name}: {op:?}");
        }
    }
    let after = bench.words("after.spv");
    let all = instructions(&after);
    let sampled =
        all.iter().find(|(opcode, _)| *opcode == Op::ImageSampleImplicitLod as u32).unwrap().1[2];
    assert!(all.contains(&(Op::Decorate as u32, &[sampled, Decoration::NonUniform as u32])));
}

#[test]
#[ignore = "needs glslang and spirv-tools"]
fn glsl_and_hlsl_go_through_glslang() {
    let bench = Bench(Scratch::with([("bad.frag", "#version 450\nvoid main() { nothing(); }")]));
    for name in ["tint.frag.hlsl", "trace.rgen"] {
        bench.0.run(["opt", source(name).to_str().unwrap(), "-o", "after.spv"]).ok();
        bench.tool("spirv-val", &["--target-env", "vulkan1.3", "after.spv"]);
    }
    assert!(bench.0.run(["opt", "bad.frag"]).fails(1).contains("bad.frag:2: 'nothing'"));
}
