//! What a region of a module gains from the code around it.

use eggshade::{Optimizer, Options, Program};

/// A fragment shader that has this body.
fn module(body: &str) -> Vec<u32> {
    let source = format!(
        "@group(0) @binding(0) var t: texture_2d<f32>;
        @fragment fn f(@location(0) p: vec4f, @location(1) @interpolate(flat) n: i32) -> @location(0) vec4f {{
            var o = vec4f();
            {body}
            return o;
        }}"
    );
    eggshade::compile_wgsl(&source).unwrap()
}

/// The region with the sine, as it is optimized.
fn region_with_sine(body: &str, disabled: Option<&str>) -> Program {
    let mut options = Options::default();
    disabled.inspect(|name| options.rules.disable(name).unwrap());
    let regions = Optimizer::new(options).optimize_spirv(&module(body)).unwrap().shader.regions;
    let mut with_sine = regions.into_iter().filter(|own| own.original.to_string().contains("fsin"));
    with_sine.next_back().unwrap().program
}

fn has_product(program: &Program, a: &str, b: &str) -> bool {
    let text = program.to_string();
    text.contains(&format!("(fmul {a} {b})")) || text.contains(&format!("(fmul {b} {a})"))
}

#[test]
fn factors_that_do_not_change_in_a_loop_are_multiplied_together() {
    let body = "for (var i = 0; i < n; i++) {
        o.x += sin(textureLoad(t, vec2(i, 0), 0).x * p.x * p.y);
    }";
    assert!(has_product(&region_with_sine(body, None), "p.x", "p.y"));
    assert!(!has_product(&region_with_sine(body, Some("group-invariants")), "p.x", "p.y"));
}

#[test]
fn a_branch_uses_a_product_that_was_computed_in_another_order_before_it() {
    let body = "o.x = (p.x * p.y) * p.z;
        if p.w > 0.0 { o.y = sin(p.x * (p.y * p.z)) + textureLoad(t, vec2(n, 0), 0).x; }";
    assert!(has_product(&region_with_sine(body, None), "p.x", "p.y"));
    assert!(!has_product(&region_with_sine(body, Some("reuse-outer")), "p.x", "p.y"));
}

#[test]
fn a_tree_of_tests_becomes_as_cheap_as_a_chain() {
    let [tree, chain] = ["(a & b) & (c & d)", "((a & b) & c) & d"].map(|tests| {
        module(&format!(
            "let a = p.x < 1.0; let b = p.y < 2.0; let c = p.z < 3.0; let d = p.w < 4.0;
            o = select(p, p.wzyx, {tests});"
        ))
    });
    let optimizer = Optimizer::default();
    let instructions = |words: &[u32]| optimizer.estimate_spirv(words).unwrap().instructions;
    assert_eq!(instructions(&tree), instructions(&chain) + 2);
    assert_eq!(instructions(&optimizer.optimize_spirv(&tree).unwrap().words), instructions(&chain));
}
