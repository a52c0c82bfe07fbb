//! Modules that were optimized with facts or with a precomputed block, run on lavapipe.

use std::process::Command;
use std::sync::Arc;

use eggshade::{Effort, OptimizedModule, Optimizer, Options, Precompute};
use fastrand::Rng;

use crate::lavapipe::build_runner;
use crate::spirv::{bytes_of, count};
use crate::support::{Arbitrary, Run, Scratch, in_crate};

/// The words of one input of the runner. Its second half is the block at binding 3.
const WORDS: usize = 2048;

struct Runner(Scratch);

impl Runner {
    fn new() -> Runner {
        let scratch = Scratch::new();
        build_runner(&scratch);
        Runner(scratch)
    }

    fn tool(&self, program: &str, args: &[&str], stdin: &[u8]) -> String {
        Run::of(Command::new(program).args(args).current_dir(self.0.path("")), stdin).ok()
    }

    fn glsl(&self, flags: &[&str]) -> Vec<u32> {
        let source = in_crate("tests/spirv/layouts.comp");
        self.tool(
            "glslangValidator",
            &[&["-V", source.to_str().unwrap(), "-o", "m.spv"], flags].concat(),
            b"",
        );
        eggshade::spirv_words(&std::fs::read(self.0.path("m.spv")).unwrap()).unwrap()
    }

    fn run(&self, words: &[u32], input: &[u8]) -> Vec<f32> {
        std::fs::write(self.0.path("m.spv"), bytes_of(words)).unwrap();
        self.tool(
            "spirv-val",
            &["--target-env", "vulkan1.3", "--scalar-block-layout", "m.spv"],
            b"",
        );
        let text = self.tool(self.0.path("run").to_str().unwrap(), &["comp", "m.spv"], input);
        text.lines().map(|line| f32::from_bits(u32::from_str_radix(line, 16).unwrap())).collect()
    }

    /// Runs both modules on each input, with the block filled by the library.
    fn compare(&self, old: &[u32], new: &OptimizedModule, inputs: &[Vec<u32>], what: &str) {
        let with_block = |input: &Vec<u32>| {
            let mut bytes = bytes_of(input);
            let block =
                new.precomputed.as_ref().map(|block| block.fill(|_| &bytes)).unwrap_or_default();
            bytes[2 * WORDS..][..block.len()].copy_from_slice(&block);
            bytes
        };
        let input: Vec<u8> = inputs.iter().flat_map(with_block).collect();
        let (before, after) = (self.run(old, &input), self.run(&new.words, &input));
        assert!(before.iter().any(|&x| x != 0.0), "nothing was written by {what}");
        for (index, (a, b)) in before.into_iter().zip(after).enumerate() {
            assert!(
                (a - b).abs() <= 1e-3 * a.abs().max(1.0),
                "output {index}: {a} became {b} in {what}"
            );
        }
    }
}

fn floats(rng: &mut Rng) -> Vec<u32> {
    (0..WORDS).map(|_| (0.25 + 1.75 * rng.f32()).to_bits()).collect()
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn the_host_reads_every_layout() {
    let (runner, mut rng) = (Runner::new(), Rng::with_seed(1));
    for flags in [
        ["-DLAYOUT=std140", "-g"],
        ["-DLAYOUT=std430", "-g0"],
        ["-DLAYOUT=scalar", "--target-env=spirv1.6"],
    ] {
        let flags: Vec<&str> = flags[..1].iter().copied().chain(flags[1].split('=')).collect();
        let (words, mut options) = (runner.glsl(&flags), Options::default());
        options.precompute = Some(Precompute::at(0, 3));
        let new = Optimizer::new(options).optimize_spirv(&words).unwrap();
        assert!(new.precomputed.as_ref().unwrap().bytes() >= 48);
        assert_eq!(count(&new.words, ::spirv::Op::UDiv), 0);
        runner.compare(&words, &new, &[floats(&mut rng), floats(&mut rng)], flags[0]);
    }
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn specialized_constants_fold_and_mean_what_the_driver_would_make_of_them() {
    let runner = Runner::new();
    let (words, mut options) = (runner.glsl(&["-DLAYOUT=std140"]), Options::default());
    let mut empty = options.assumptions.clone();
    empty.specialize("6=0").unwrap();
    assert!(empty.check([&words[..]]).unwrap_err().to_string().contains("at least 1"));
    options
        .assumptions
        .add_file("", "--specialize 4=2 --specialize 6=1 --specialize SHARPEN=true")
        .unwrap();
    let new = Optimizer::new(options).optimize_spirv(&words).unwrap();
    assert_eq!(
        count(&new.words, ::spirv::Op::SpecConstant) + count(&new.words, ::spirv::Op::Select),
        0
    );
    std::fs::write(runner.0.path("m.spv"), bytes_of(&words)).unwrap();
    runner.tool(
        "spirv-opt",
        &["--set-spec-const-default-value", "4:2 5:true", "m.spv", "-o", "m.spv"],
        b"",
    );
    let expected = eggshade::spirv_words(&std::fs::read(runner.0.path("m.spv")).unwrap()).unwrap();
    runner.compare(&expected, &new, &[floats(&mut Rng::with_seed(2))], "layouts.comp");
}

/// A random expression of bounded values. Its comparisons are of inputs, so rounding cannot tip them.
fn expression(rng: &mut Rng, depth: u32) -> String {
    let leaf = |rng: &mut Rng| match rng.u32(..8) {
        0 => format!("{:?}", rng.choice([0.0, 0.5, 1.0, 2.0]).unwrap()),
        1 | 2 => format!("x[i + {}u]", 64 * rng.u32(1..4)),
        _ => format!("u.f[{}].{}", rng.u32(..2), rng.choice(["x", "y", "z", "w"]).unwrap()),
    };
    let test = condition(rng);
    let Some(depth) = depth.checked_sub(1) else { return format!("id({})", leaf(rng)) };
    let (a, b) = (expression(rng, depth), expression(rng, depth.saturating_sub(1)));
    match rng.u32(..12) {
        0 | 1 => format!("({a} + {b})"),
        2 => format!("({a} - {b})"),
        3 | 4 => format!("({a} * {b})"),
        5 => format!("({a} / (1.0 + abs({b})))"),
        6 => format!("min({a}, {b})"),
        7 => format!("max({a}, {b})"),
        8 => format!("mix({a}, {b}, saturate(id({})))", leaf(rng)),
        9 => format!("sqrt(1.0 + abs({a}))"),
        10 => format!("select({a}, {b}, {test})"),
        _ => format!("({a} + f32(u.n.{} & 3u))", rng.choice(["x", "y"]).unwrap()),
    }
}

fn condition(rng: &mut Rng) -> String {
    let relation = rng.choice(["<", "<=", "==", "!=", ">"]).unwrap();
    match rng.u32(..3) {
        0 => format!("(u.n.{} {relation} {}u)", rng.choice(["x", "y"]).unwrap(), rng.u32(..4)),
        1 => format!("(u.f[0].x {relation} u.f[1].y)"),
        _ => format!(
            "(u.f[{}].x {relation} {:?})",
            rng.u32(..2),
            rng.choice([0.0, 0.5, 1.0]).unwrap()
        ),
    }
}

fn shader(rng: &mut Rng) -> String {
    let statement = |slot| {
        let (first, test, second) = (expression(rng, 3), condition(rng), expression(rng, 3));
        let update = match slot % 3 {
            0 => format!("if {test} {{ y[i + 1024u] = 1.0; s += {second}; }}"),
            1 => format!("for (var k = 0u; k < u.n.y; k++) {{ s += {second}; }}"),
            _ => format!("if {test} {{ s = {second}; }}"),
        };
        format!("{{ var s = {first}; {update} y[16u * i + {slot}u] = s; }}\n")
    };
    format!(
        "struct U {{ f: array<vec4f, 2>, n: vec2u }}
         @group(0) @binding(0) var<storage> x: array<f32>;
         @group(0) @binding(1) var<storage, read_write> y: array<f32>;
         @group(0) @binding(2) var<uniform> u: U;
         fn id(a: f32) -> f32 {{ return a; }}
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{\n{}}}",
        (0..6).map(statement).collect::<String>()
    )
}

/// Random facts about each uniform, and inputs that satisfy them, often at their bounds.
fn facts(rng: &mut Rng) -> (String, Vec<Vec<u32>>) {
    let mut inputs: Vec<Vec<u32>> = (0..16).map(|_| floats(rng)).collect();
    let mut text = String::new();
    for word in 0..10 {
        let is_float = word < 8;
        let bounds = if is_float {
            [-2.0, -0.5, 0.0, 0.5, 1.0, 2.0]
        } else {
            [0.0, 0.0, 1.0, 2.0, 3.0, 5.0f32]
        };
        let first = rng.usize(..bounds.len());
        let [low, high] = [first, if rng.bool() { first } else { rng.usize(first..bounds.len()) }]
            .map(|at| bounds[at]);
        text += &match rng.u32(..6) {
            0 => String::new(),
            1 => format!("0.2.{}=finite\n", 4 * word),
            _ if low == high => format!("0.2.{}={low}\n", 4 * word),
            _ => format!("0.2.{}={low}..{high}\n", 4 * word),
        };
        for input in &mut inputs {
            let x = [low, high, low + (high - low) * rng.f32()][rng.usize(..3)];
            input[word] = if is_float { x.to_bits() } else { x as u32 };
        }
    }
    (text, inputs)
}

#[test]
#[ignore = "needs spirv-tools and lavapipe"]
fn results_agree_on_all_inputs_that_satisfy_the_facts() {
    let runner = Runner::new();
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let (source, (facts, inputs)) = (shader(&mut rng), facts(&mut rng));
        let (words, mut options) = (eggshade::compile_wgsl(&source).unwrap(), Options::default());
        options.effort = Effort::Quick;
        options.precompute = (seed % 3 > 0).then_some(Precompute::at(0, 3));
        options.assumptions.add_file("facts", if seed % 3 < 2 { &facts } else { "" }).unwrap();
        options.drivers.extend((seed % 2 == 0).then(|| Arc::new(Arbitrary) as _));
        let new = Optimizer::new(options).optimize_spirv(&words).unwrap();
        assert!(new.words != words && new.warnings.is_empty(), "seed {seed}: {:?}", new.warnings);
        runner.compare(&words, &new, &inputs, &format!("seed {seed}:\n{source}\n{facts}"));
    }
}
