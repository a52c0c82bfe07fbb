//! `--precompute`, with nothing but Rust.

use eggshade::{
    Error, Invariance, OptimizedModule, Optimizer, Options, Precompute, PrecomputedBlock,
};

use crate::assumptions::LIT;
use crate::support::Scratch;

fn optimize(source: &str, set: impl FnOnce(&mut Options)) -> Result<OptimizedModule, Error> {
    let mut options = Options::default();
    options.precompute = Some(Precompute::at(3, 0));
    set(&mut options);
    Optimizer::new(options).optimize_spirv(&eggshade::compile_wgsl(source).unwrap())
}

fn block(source: &str, set: impl FnOnce(&mut Options)) -> PrecomputedBlock {
    optimize(source, set).unwrap().precomputed.unwrap()
}

fn filled(block: &PrecomputedBlock, floats: &[f32]) -> Vec<f32> {
    let bytes: Vec<u8> = floats.iter().flat_map(|x| x.to_ne_bytes()).collect();
    let block = block.fill(|_| &bytes);
    block.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word)).collect()
}

fn fragment(value: &str) -> String {
    format!(
        "struct U {{ a: vec4f, b: vec4f, m: mat4x4f, n: mat4x4f }} @group(0) @binding(0) var<uniform> u: U;
         @fragment fn main(@location(0) v: vec4f) -> @location(0) vec4f {{ return {value}; }}"
    )
}

#[test]
fn the_search_regroups_toward_uniform_work() {
    let products = block(&fragment("v * u.a * u.b"), |_| {});
    assert_eq!(filled(&products, &[1., 2., 3., 4., 5., 6., 7., 8.]), [5., 12., 21., 32.]);
    let matrices = optimize(&fragment("u.m * (u.n * v)"), |_| {}).unwrap();
    assert_eq!(matrices.precomputed.unwrap().bytes(), 64);
    assert_eq!(matrices.expected_before.instructions - matrices.expected_after.instructions, 16);
}

#[test]
fn the_limit_keeps_the_values_that_save_most() {
    let source = fragment("max(v, u.a + u.b) + min(v, sqrt(u.a))");
    assert_eq!(block(&source, |_| {}).bytes(), 32);
    let small = block(&source, |options| options.precompute.as_mut().unwrap().max_bytes = 31);
    assert_eq!(filled(&small, &[1., 4., 9., 16.]), [1., 2., 3., 4.]);
}

#[test]
fn a_hash_a_phase_and_a_trifle_stay_in_the_shader() {
    for value in [
        "v * fract(sin(u.a * u.b) * 43758.5453)",
        "v * sin(pow(u.a, u.b))",
        "max(v, vec4(u.a.x + u.a.y))",
    ] {
        let module = optimize(&fragment(value), |_| {}).unwrap();
        assert_eq!(module.precomputed.unwrap().bytes(), 0, "{value}");
        assert_eq!(module.words, eggshade::compile_wgsl(&fragment(value)).unwrap());
    }
}

#[test]
fn a_position_moves_only_if_isolated_and_then_alike_in_every_shader() {
    let vertex = |other: &str| {
        format!(
            "struct U {{ m: mat4x4f, n: mat4x4f, a: vec4f }} @group(0) @binding(0) var<uniform> u: U;
             struct Out {{ @builtin(position) position: vec4f, @location(0) other: vec4f }}
             @vertex fn main(@location(0) v: vec4f) -> Out {{ return Out(u.m * u.n * v, {other}); }}"
        )
    };
    assert_eq!(block(&vertex("v"), |_| {}).bytes(), 0);
    let floats: Vec<f32> = (1..=36).map(|n| 1.0 / n as f32).collect();
    let [alone, crowded] = ["v", "v * normalize(sqrt(u.a))"].map(|other| {
        let block = block(&vertex(other), |options| {
            options.invariance = Invariance::Isolate;
            options.precompute.as_mut().unwrap().max_bytes = 64;
        });
        filled(&block, &floats)
    });
    assert_eq!((alone.len(), &alone), (16, &crowded));

    let isolated = |options: &mut Options| {
        options.invariance = Invariance::Isolate;
        options.precompute.as_mut().unwrap().max_bytes = 64;
    };
    let second = "@vertex fn shadow(@location(0) v: vec4f) -> @builtin(position) vec4f { return u.n * u.m * v; }";
    assert_eq!(filled(&block(&(vertex("v") + second), isolated), &floats)[..16], alone);
    let indexed = "@vertex fn indexed(@location(0) v: vec4f) -> @builtin(position) vec4f { var m = u.n * u.m; return m[u32(v.x)]; }";
    let warnings = optimize(&(vertex("v") + indexed), isolated).unwrap().warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains("indexed dynamically")),
        "{warnings:?}"
    );
}

#[test]
fn a_binding_in_use_is_refused() {
    let error =
        optimize(LIT, |options| options.precompute = Some(Precompute::at(0, 1))).unwrap_err();
    assert!(error.to_string().starts_with("`albedo` already has"), "{error}");
}

#[test]
fn the_hosts_code_goes_beside_the_module_and_replaces_no_other_file() {
    let scratch = Scratch::with([("lit.wgsl", LIT), ("mine.h", "int mine;")]);
    let opt = |output, flags: &[&str]| {
        scratch.run([&["opt", "lit.wgsl", "--precompute", "3.0", "-o", output], flags].concat())
    };
    let run = opt("2 lit.spv", &["--format", "json"]);
    assert!(run.stderr.contains("on the host: "), "{}", run.stderr);
    assert!(run.ok().contains(r#""precompute":{"set":3,"binding":0,"bytes":"#));
    assert!(scratch.text("2 lit.h").contains("static inline void precompute_2_lit("));
    opt("2 lit.spv", &[]).ok();
    opt("out/", &["--host", "rust"]).ok();
    assert!(scratch.text("out/lit.rs").contains("let v0_scene_"));
    assert!(opt("mine.spv", &[]).fails(1).contains("mine.h"));
    assert!(scratch.text("mine.h") == "int mine;" && !scratch.path("mine.spv").exists());
    opt("sky.frag", &[]).ok();
    assert!(scratch.text("sky.frag.h").contains("precompute_sky_frag("));
    let again = scratch.run(["opt", "2 lit.spv", "-o", "2 lit.spv", "--precompute", "3.1"]);
    assert!(again.fails(1).contains("2 lit.h"));
    assert!(opt("-", &[]).fails(2).contains("name a file"));
}

#[test]
fn a_cost_model_can_make_uniform_work_free() {
    let program =
        "(input a f32 uniform) (input b f32 uniform) (output y (fadd (fmul x a) (fmul x b)))";
    let mut options = Options::default();
    options.cost = eggshade::cost_model("per-lane").unwrap();
    let scaled = "(input a f32 uniform) (input b f32 uniform) (output y (fmul (fmul x a) b))";
    let result = eggshade::optimize_expr(scaled, &options).unwrap().program.to_string();
    assert!(result.contains("(fmul a b)") || result.contains("(fmul b a)"), "{result}");
    let table =
        crate::support::eggshade(["compare", "-e", program, "--cost", "cycles,per-lane"]).ok();
    assert!(table.contains("per-lane"), "{table}");
}

#[test]
fn a_uniform_branch_moves_with_its_arms() {
    let source = fragment("v * scale()")
        + "fn scale() -> f32 { var s = 0.0; if u.a.x > 1.0 { s = sqrt(u.a.y); } else { s = 1.0 / u.a.z; } return s; }";
    let block = block(&source, |_| {});
    assert_eq!([[2., 9., 4.], [0., 9., 4.]].map(|floats| filled(&block, &floats)[0]), [3.0, 0.25]);
}
