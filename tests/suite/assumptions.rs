//! `--assume`, `--specialize` and `--keep`, with nothing but Rust.

use ::spirv::Op;
use eggshade::{AssumptionError, Assumptions, OptimizedModule, Optimizer, Options};

use crate::spirv::{bytes_of, count, instructions};
use crate::support::Scratch;

pub const LIT: &str = include_str!("../spirv/lit.wgsl");

/// A shader with the uniforms `u.a`, `u.b` and `u.c`, the input `v` and the texel `t`.
fn shader(body: &str) -> Vec<u32> {
    let source = format!(
        "struct U {{ a: f32, b: f32, c: f32, list: array<vec4f, 4>, n: u32 }}
         @group(0) @binding(2) var<uniform> u: U;
         @group(0) @binding(3) var image: texture_2d<f32>;
         @fragment fn main(@location(1) v: vec4f) -> @location(0) vec4f {{
             let t = textureLoad(image, vec2u(u.n), 0);
             {body}
         }}"
    );
    eggshade::compile_wgsl(&source).unwrap()
}

fn assuming(lines: &str) -> Assumptions {
    let mut assumptions = Assumptions::default();
    assumptions.add_file("facts", &lines.replace(';', "\n")).unwrap();
    assumptions
}

fn optimize(words: &[u32], facts: &str) -> OptimizedModule {
    let mut options = Options::default();
    options.assumptions = assuming(facts);
    options.assumptions.check([words]).unwrap();
    Optimizer::new(options).optimize_spirv(words).unwrap()
}

fn has(module: &OptimizedModule, op: eggshade::Op) -> bool {
    module.shader.regions.iter().any(|region| region.program.opcodes().any(|own| own == op))
}

#[test]
fn a_fact_opens_the_nan_gate() {
    // This is a minimum unless `v.y` is NaN.
    let words = shader("return vec4(select(v.y, v.x, v.x < v.y));");
    assert_eq!(optimize(&words, "").words, words);
    assert_eq!(optimize(&words, "v.z=finite").words, words);
    let informed = optimize(&words, "v=finite");
    assert!(has(&informed, eggshade::Op::Fmin));
    assert_eq!(count(&informed.words, Op::Select), 0);
}

#[test]
fn a_fact_opens_the_accuracy_gate() {
    // `v * 3 - u.a * 3` is one instruction for each lane, but cancels where `v` is near `u.a`.
    let words = shader("return (v - u.a) * 3.0;");
    assert_eq!(optimize(&words, "v=finite; u.a=finite").words, words);
    let apart = optimize(&words, "v=10..20; u.a=0..1");
    assert!(apart.expected_after.instructions < apart.expected_before.instructions);
    assert!(has(&apart, eggshade::Op::Ffma) && apart.words != words);
}

#[test]
fn facts_reach_texels_inputs_and_array_elements_by_any_of_their_names() {
    for (value, enough, too_little) in [
        ("t", "image=0..1", "image.rgb=0..1"),
        ("t", "0.3=0..1", "image=-2..2"),
        ("v", "location.1=0..1", "v.x=0..1"),
        ("u.list[u.n]", "u.list=0..1", "u.list[0]=0..1"),
        ("u.list[2]", "u.list[2]=0..1", "u.list[1]=0..1"),
        ("vec4(u.list[1].y)", "0.2.36=0..1", "0.2.32=0..1"),
    ] {
        let words = shader(&format!("let x = {value}; return max(x, vec4(-1.0));"));
        let maxima = |facts| has(&optimize(&words, facts), eggshade::Op::Fmax);
        assert_eq!((maxima(enough), maxima(too_little)), (false, true), "{enough}");
    }
}

#[test]
fn a_known_value_removes_its_dead_branch_and_leaves_the_interface() {
    let body = "var x = v; if u.a > 0.5 || u.n == 2u { for (var i = 0.0; i < u.b; i += 1.0) { x = sin(x + t); } } return x;";
    let words = shader(body);
    assert_eq!(count(&optimize(&words, "u.a=0").words, Op::LoopMerge), 1);
    let folded = optimize(&words, "u.a=0..0.25; u.n=3..").words;
    assert_eq!(count(&folded, Op::LoopMerge) + count(&folded, Op::ImageFetch), 0);
    let interface = |words| {
        let mut all = instructions(words);
        all.retain(|&(op, _)| {
            op == Op::EntryPoint as u32
                || op == Op::MemberDecorate as u32
                || op == Op::Decorate as u32
        });
        all
    };
    assert_eq!(interface(&folded), interface(&words));
}

#[test]
fn a_list_gives_each_scalar_its_own_value() {
    let words = shader("if u.list[2].y > u.list[2].z { return t; } return v;");
    let fetches = |facts| count(&optimize(&words, facts).words, Op::ImageFetch);
    assert_eq!((fetches("u.list[2]=0,1,2,3"), fetches("u.list[2].zy=1,2")), (0, 1));
}

#[test]
fn a_kept_variable_keeps_its_instructions() {
    let words = shader(
        "var near = select(v.y, v.x, v.x < v.y); var far = select(v.w, v.z, v.z > v.w);
         return vec4(near, far, 0.0, 0.0);",
    );
    let rewritten = |flags| {
        let module = optimize(&words, &format!("v=finite; {flags}"));
        [eggshade::Op::Fmin, eggshade::Op::Fmax].map(|op| has(&module, op))
    };
    assert_eq!(rewritten(""), [true, true]);
    assert_eq!(rewritten("--keep near"), [false, true]);
    assert_eq!(rewritten("--keep far"), [true, false]);
    assert_eq!(rewritten("--keep location.0"), [false, false]);
}

#[test]
fn wrong_assumptions_say_what_is_wrong() {
    let words = shader("return v * u.a;");
    for (facts, message) in [
        (
            "u.lst=1",
            "facts, line 1: unknown uniform, input or image `u.lst`; did you mean `u.list`?",
        ),
        ("list=1", "did you mean `u.list`?"),
        ("u.list[4]=1", "unknown"),
        (
            "u.list=0..1; u.list[2].y=2",
            "`u.list[2].y=2` (facts, line 2) contradicts `u.list=0..1` (facts, line 1)",
        ),
        ("u.a=1; 0.2.0=2", "contradicts"),
        ("u.a=finite; u.a=nan", "contradicts"),
        ("--keep u.a", "unknown output or variable"),
        ("u.n=0.5", "`0.5` is not an integer"),
        ("u.n=-1", "`-1` is outside the type"),
        ("v=1,2,3", "it gives 3 values for 4"),
        ("--specialize 7=1", "unknown specialization constant `7`"),
        ("--keep nothing", "unknown output or variable"),
    ] {
        let error: AssumptionError = assuming(facts).check([&words[..]]).unwrap_err();
        assert!(error.to_string().contains(message), "{facts}: {error}");
    }
}

#[test]
fn in_a_batch_a_name_must_be_in_some_module() {
    let other = bytes_of(&shader("return v;"));
    let lit = bytes_of(&eggshade::compile_wgsl(LIT).unwrap());
    let scratch = Scratch::with([("in/lit.spv", lit), ("in/other.spv", other)]);
    let error = scratch.run(["opt", "in", "-o", "out", "--assume", "scene.mod=0"]).fails(2);
    assert!(
        error.contains("did you mean `scene.mode`?") && !scratch.path("out").exists(),
        "{error}"
    );
    scratch.run(["opt", "in", "-o", "out", "--assume", "scene.mode=0"]).ok();
    assert_eq!(scratch.files("out").len(), 2);
    let error = scratch.run(["opt", "-e", "(fadd a b)", "--assume", "a=0"]).fails(1);
    assert!(error.contains("needs SPIR-V"), "{error}");
}

#[test]
fn explain_lists_flags_that_save_what_it_says() {
    let words = eggshade::compile_wgsl(LIT).unwrap();
    let facts = Optimizer::default().useful_facts(&words).unwrap();
    assert_eq!(facts[0].to_string(), "--assume scene.mode=0");
    let plain = optimize(&words, "").expected_after.instructions;
    for own in &facts {
        let informed = optimize(&words, &own.to_string()).expected_after.instructions;
        assert!(informed < plain, "{own}");
    }
    let text = Scratch::with([("lit.wgsl", LIT)]).run(["explain", "lit.wgsl"]).ok();
    assert!(text.contains("  --assume scene.mode=0  # saves"), "{text}");
}

#[test]
fn an_input_of_several_entry_points_needs_the_name_of_one() {
    let entry = |name| {
        format!(
            "@fragment fn {name}(@location(0) v: f32) -> @location(0) f32 {{ return max(v, -1.0); }}"
        )
    };
    let words = eggshade::compile_wgsl(&(entry("first") + &entry("second"))).unwrap();
    let error = assuming("v=0..1").check([&words[..]]).unwrap_err();
    assert!(error.to_string().ends_with("as in `first:v`"), "{error}");
    let regions = optimize(&words, "second:location.0=0..1").shader.regions;
    assert_eq!(regions.iter().map(|own| own.program.opcodes().count()).collect::<Vec<_>>(), [1, 0]);
}
