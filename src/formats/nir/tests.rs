use super::*;
use crate::ir::{Denormals, LinkKind, Program};

fn dump(stage: &str, body: &str) -> String {
    format!("shader: MESA_SHADER_{stage}\nimpl main {{\nblock b0:\n{body}\n}}\n")
}

fn shaders(text: &str) -> Vec<Shader> {
    assert!(is_dump(text));
    read(text, &|_, n| n != Size::B64).unwrap_or_else(|error| panic!("{error}"))
}

fn fragment(body: &str) -> Shader {
    shaders(&dump("FRAGMENT", body)).remove(0)
}

/// Each output as a tree, which shows the shape without the declarations.
fn trees(program: &Program) -> String {
    use crate::ir::Node;
    let mut texts: Vec<String> = Vec::new();
    for (_, node) in program.nodes() {
        texts.push(match node {
            Node::Input(index) => program.inputs[*index].name.clone(),
            Node::Const(bits) => format!("{bits:#x}"),
            Node::Op(operation) => {
                let args: Vec<_> =
                    operation.args().iter().map(|arg| texts[arg.index()].as_str()).collect();
                format!(
                    "({}{} {})",
                    operation.op,
                    if operation.exact { "!" } else { "" },
                    args.join(" ")
                )
            }
        });
    }
    program
        .outputs
        .iter()
        .map(|output| texts[output.value.index()].as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn all_trees(shader: &Shader) -> Vec<String> {
    shader.regions.iter().map(trees).collect()
}

fn inputs(program: &Program) -> Vec<String> {
    program.inputs().map(|(name, ty)| format!("{name} {ty}")).collect()
}

fn links(shader: &Shader) -> Vec<(&str, LinkKind, &str)> {
    let named = shader.links.iter().map(|link| {
        let (from, to) = (&shader.regions[link.from.region], &shader.regions[link.to.region]);
        (
            from.outputs[link.from.index].name.as_str(),
            link.kind,
            to.inputs[link.to.index].name.as_str(),
        )
    });
    named.collect()
}

fn error(body: &str) -> (usize, usize, String) {
    let error = read(&dump("FRAGMENT", body), &|_, _| true).unwrap_err();
    (error.line() - 3, error.column(), error.message().to_owned())
}

const SCALE: &str = "
    con 32    %1 = load_const (0x40000000 = 2.000000)
    div 32x2  %2 = @load_input (%1 (0x40000000)) (base=0, dest_type=float32)  // uv
    div 32    %3 = fmul! %2.y, %1 (2.000000)
                   @store_output (%3, %1 (0x40000000)) (base=0, wrmask=x)";

#[test]
fn every_release_reads_alike() {
    let release_22 = "
        decl_reg vec2 32 r0
        /* preds: */
        vec1 32 con ssa_1 = load_const (0x40000000 = 2.000000)
        vec2 32 div ssa_2 = intrinsic load_input (ssa_1) (base=0, dest_type=float32 /*160*/)\t/* uv */
        r0.y = mov ssa_2.y
        vec1 32 ssa_3 = fmul! r0.y, ssa_1
        intrinsic store_output (ssa_3, ssa_1) (base=0, wrmask=x /*1*/)";
    let release_26 = "
        // 0x1c scale.frag:3:1
        32    %1 = load_const (0x40000000 = 2.000000)
        32x2  %2.uv = @load_input (%1 (0x40000000)) (base=0, dest_type=float32)
        32    %3.x = fmul %2.uv.y, %1 (2.000000) // exact, preserve:nan
                   @store_output (%3.x, %1 (0x40000000)) (base=0, wrmask=x)";
    for body in [SCALE, release_22, release_26] {
        assert_eq!(all_trees(&fragment(body)), ["(fmul! %2.y 0x40000000)"]);
    }
}

#[test]
fn colours_line_ends_and_log_prefixes_change_nothing() {
    let clean = dump("FRAGMENT", SCALE);
    let coloured =
        clean.replace("fmul", "\x1b[1;32mfmul\x1b[0m").replace("shader:", "\x1b[0mshader:");
    let logged: String =
        clean.lines().enumerate().map(|(i, line)| format!("[{i:03}] MESA: {line}\n")).collect();
    let noisy = format!(
        "loading...\n{}\nexit {{\n",
        clean.replace("block b0:", "block b0:\nframe 1: 16 ms")
    );
    for text in [
        coloured,
        logged,
        noisy,
        clean.replace('\n', "\r\n"),
        clean.replace("  ", "\t").trim_end().to_owned(),
    ] {
        assert_eq!(shaders(&text), shaders(&clean), "{text}");
    }
    assert!(!is_dump("; shader: MESA_SHADER_FRAGMENT\n(fadd a b)"));
}

#[test]
fn a_log_gives_the_first_final_form_of_each_shader() {
    for hashes in [["source_blake3: {0x1}", "source_blake3: {0x2}"], ["source_sha1: {0x00}"; 2]] {
        let form = |title: &str, hash: &str, op: &str| {
            let text = dump(&format!("COMPUTE\n{hash}"), &SCALE.replace("fmul!", op));
            format!(
                "NIR ({title}) for compute shader:\n{text}\nNative code\nmul(8) g3<1>F g2<8,8,1>F {{ align1 }};\n"
            )
        };
        let [a, b] = hashes;
        let log = [
            form("from SPIR-V", a, "fdiv"),
            form("SSA form", a, "fmin"),
            form("final form", a, "fadd"),
            form("SSA form", a, "fmin"),
            form("final form", a, "fmax"),
            form("from SPIR-V", b, "fdiv"),
            form("SSA form", b, "fsub"),
        ];
        let found: Vec<_> = shaders(&log.concat()).iter().flat_map(all_trees).collect();
        assert_eq!(found, ["(fadd %2.y 0x40000000)", "(fsub %2.y 0x40000000)"]);
    }
}

#[test]
fn the_stages_of_a_pipeline_may_take_turns_in_a_log() {
    let form = |(title, stage, op): (&str, &str, &str)| {
        format!("NIR ({title}) for a shader:\n{}\n", dump(stage, &SCALE.replace("fmul!", op)))
    };
    let log = [
        ("from SPIR-V", "VERTEX", "fdiv"),
        ("from SPIR-V", "FRAGMENT", "fdiv"),
        ("final form", "VERTEX", "fadd"),
        ("final form", "FRAGMENT", "fsub"),
    ];
    let found: Vec<_> = shaders(&log.map(form).concat()).iter().flat_map(all_trees).collect();
    assert_eq!(found, ["(fadd %2.y 0x40000000)", "(fsub %2.y 0x40000000)"]);
}

#[test]
fn vectors_are_split_and_copies_vanish() {
    let shader = fragment(
        "con 32x16 %1 = @load_ubo_uniform_block_intel
         con 32x2 %2 = load_const (0x00000001, 0x00000002) = (0.000000, 0.000000)
         con 32x2 %3 = vec2 %1.p, %1.a
         con 32x2 %4 = mov %3.yx
         con 32x2 %5 = iadd.nuw %4, %2 (0x1, 0x2).yy
         con 32 %6 = ineg %5.x
         @store_output (%5) ()",
    );
    assert_eq!(all_trees(&shader), ["(iadd %1.a 0x2) (iadd %1.p 0x2)"]);
    assert!(
        shader.regions[0]
            .inputs
            .iter()
            .all(|input| input.uniform && input.ty.kind == crate::ir::Kind::Int)
    );
}

#[test]
fn wide_booleans_are_narrowed_and_integers_are_not() {
    let shader = fragment(
        "32x3 %1 = @load_input
         32 %2 = load_const (0xffffffff)
         32 %3 = load_const (0x00000000)
         32 %4 = flt32 %1.x, %1.y
         32 %5 = @load_front_face
         32 %6 = ieq32 %4, %5
         32 %7 = ixor %6, %2
         32 %8 = b32csel %7, %2, %3
         32 %9 = iadd %8, %2
         32 %10 = iand %4, %1.z
         32 %11 = b2f32 %10
         @store_output (%9, %11) ()",
    );
    let expected = "(iadd (bcsel (ixor (ieq (flt %1.x %1.y) %5) 0x1) 0xffffffff 0x0) 0xffffffff) \
                    (b2f32 (ine (iand (ineg (b2i32 (flt %1.x %1.y))) %1.z) 0x0))";
    assert_eq!(all_trees(&shader), [expected]);
    assert_eq!(inputs(&shader.regions[0]), ["%1.x f32", "%1.y f32", "%5 bool", "%1.z u32"]);
}

#[test]
fn boolean_conversions_are_seen_through() {
    let shader = fragment(
        "32x2 %1 = @load_shared
         1 %2 = b2b1 %1.x
         1 %3 = i2b1 %1.y
         1 %4 = iand %2, %3
         32 %5 = b2b32 %4
         32 %6 = ishl %5, %1.y
         @store_shared (%5, %6) ()",
    );
    let both = "(iand %1.x (ine %1.y 0x0))";
    assert_eq!(all_trees(&shader), [format!("{both} (ishl (ineg (b2i32 {both})) %1.y)")]);
}

#[test]
fn registers_and_phis_merge() {
    let shader = fragment(
        "32 %1 = @decl_reg (num_components=1, num_array_elems=0, bit_size=32, divergent=1)
         32 %2 = load_const (0x00000000)
         32x2 %3 = @load_input
         32 %4 = flt32 %3.x, %2
         32 %5 = fabs %3.y
         @store_reg (%2, %1) (base=0, wrmask=x, legacy_fsat=0)
         if %4  // flatten {
             block b1:
             32 %6 = feq32 %5, %2
             @store_reg (%6, %1) (base=0, wrmask=x, legacy_fsat=0)
         } else {
             block b2:
         }
         block b3:
         32 %7 = phi b1: %5, b2: %2
         32 %8 = @load_reg (%1) (base=0, legacy_fabs=0, legacy_fneg=0)
         32 %9 = @load_reg (%1) (base=0, legacy_fabs=0, legacy_fneg=0)
         32 %10 = iand %8, %9
         @store_reg (%10, %1) (base=0, wrmask=x, legacy_fsat=0)
         32 %11 = @load_reg (%1) (base=0, legacy_fabs=0, legacy_fneg=0)
         32 %12 = b32csel %11, %7, %2
         @store_output (%12) ()",
    );
    let last = "(iand %8 %8) (bcsel (iand %8 %8) %7 0x0)";
    assert_eq!(all_trees(&shader), ["(flt %3.x 0x0) (fabs %3.y)", "(feq %5 0x0)", last]);
    assert_eq!(inputs(&shader.regions[2]), ["%8 bool", "%7 f32"]);
    use LinkKind::*;
    let condition = [("%4", Through, "%8"), ("%4", Through, "%7")];
    let phi = [("%5", Same, "%5"), ("%5", Merge, "%7")];
    let register = [("%6", Merge, "%8"), ("%10", Merge, "%8")];
    assert_eq!(links(&shader), [condition, phi, register].concat());
}

#[test]
fn inputs_depend_on_what_their_loads_need() {
    let shader = fragment(
        "32x2 %1 = @load_input
         32 %2 = fabs %1.x
         32 %3 = fneg %1.y
         32x2 %4 = vec2 %2, %1.y
         32x4 %5 = (float32)tex %4 (coord), 0 (texture)
         32 %6 = unheard_of %5.x
         @store_shared (%3, %1.x) (base=0)
         32 %7 = @load_shared (%1.y) (base=0)
         32 %8 = @load_ssbo (%1.y) (access=none)
         64 %9 = f2f64 %1.x
         32 %10 = f2f32 %9
         32 %11 = ffma %6, %7, %8
         32 %12 = fadd %11, %10
         @store_output (%12) ()",
    );
    let program = &shader.regions[0];
    let depends = program
        .inputs
        .iter()
        .flat_map(|input| input.depends.iter().map(move |&output| (input, output)));
    let depends: Vec<_> =
        depends.map(|(input, output)| (&*input.name, &*program.outputs[output].name)).collect();
    assert_eq!(depends, [("%6", "%2"), ("%7", "%3"), ("%10", "%9")]);
}

#[test]
fn a_block_of_very_many_loads_is_cut() {
    let step = |i: u32| {
        format!(
            "32 %{i} = @load_shared (%0)\n32 %{} = ineg %{i}\n@store_shared (%{0}, %0)\n",
            i + 1
        )
    };
    let body: String = (1..1500).map(|i| step(2 * i)).collect();
    assert_eq!(fragment(&format!("32 %0 = @load_input\n{body}")).regions.len(), 2);
}

#[test]
fn only_what_feeds_the_position_is_invariant() {
    let body = "32x3 %1 = @load_input
        32 %2 = f2i32 %1.x
        32x4 %3 = (float32)txf %2 (coord)
        32 %4 = fneg %3.x
        32 %5 = fabs %1.y
        32 %6 = flt32 %1.y, %1.z
        @store_output (%5) (base=32, io location=VARYING_SLOT_VAR0 slots=1)
        if %6 {
            block b1:
            @store_output (%4) (base=0, io location=VARYING_SLOT_POS slots=1)
        }";
    for (stage, expected) in [("VERTEX", [true, true, false, true]), ("TESS_EVAL", [false; 4])] {
        let program = shaders(&dump(stage, body)).remove(0).regions.remove(0);
        let invariant: Vec<_> =
            program.outputs.iter().map(|output| output.is_invariant(program.stage)).collect();
        assert_eq!(invariant, expected);
    }
}

#[test]
fn a_vertex_has_its_position_in_the_first_slots_unless_it_has_several() {
    let body = "32x2 %1 = @load_input
        32 %2 = fneg %1.x
        32 %3 = fabs %1.y
        @store_urb_vec4_intel (%2) (base=0)
        @store_urb_vec4_intel (%3) (base=4)";
    for (stage, is_second_kept) in
        [("VERTEX", false), ("VERTEX\nview_mask: 0x3", true), ("GEOMETRY", true)]
    {
        let program = shaders(&dump(stage, body)).remove(0).regions.remove(0);
        let invariant = [0, 1].map(|index| program.outputs[index].is_invariant(program.stage));
        assert_eq!(invariant, [true, is_second_kept], "{stage}");
    }
}

#[test]
fn float_controls_only_tighten() {
    let with = |mode: &str| {
        let stage = format!("FRAGMENT\nfloat_controls_execution_mode: {mode}");
        shaders(&dump(&stage, &SCALE.replace('!', ""))).remove(0)
    };
    assert_eq!(with("0x00000000").regions[0].denormals, Denormals::Either);
    assert_eq!(with("0x00000400").regions[0].denormals, Denormals::Keep);
    assert_eq!(with("0x00002000").regions[0].denormals, Denormals::Flush);
    assert_eq!(with("0x0010").regions[0].denormals, Denormals::Flush);
    assert_eq!(all_trees(&with("0x00000080")), ["(fmul! %2.y 0x40000000)"]);
    assert!(with("0x00080000").regions.is_empty(), "rounding toward zero is not modelled");
    assert!(with("0x00000002\nmax_subgroup_size: 32").regions.is_empty(), "the layout is in doubt");
}

#[test]
fn invocation_ids_are_bounded_by_a_fixed_workgroup() {
    let body =
        "32x3 %1 = @load_local_invocation_id\n32 %2 = umin %1.x, %1.y\n@store_shared (%2) ()";
    for (size, expected) in [("24, 2, 1", [23, 1]), ("24, 2, 1 (variable)", [0xffff_ffff; 2])] {
        let shader = shaders(&dump(&format!("COMPUTE\nworkgroup_size: {size}"), body)).remove(0);
        assert_eq!(
            shader.regions[0].inputs.iter().map(|input| input.facts.umax).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn faults_name_their_place() {
    let at = |line, column, message: &str| (line, column, message.to_owned());
    assert_eq!(error("32 %1 = fneg %7"), at(1, 14, "`%7` is not defined"));
    assert_eq!(
        error("32 %1 = undefined\n32 %2 = fadd %1"),
        at(2, 1, "`fadd` takes 2 operand(s), not 1")
    );
    assert_eq!(error("32 %1 = undefined\n32 %1 = undefined"), at(2, 1, "value 1 is defined twice"));
    let narrow = "32 %1 = undefined\n16 %2 = undefined\n32 %3 = fadd %1, %2";
    assert_eq!(error(narrow), at(3, 18, "expected a value of 32 bits here"));
    let swizzle = "32x2 %1 = undefined\n32 %2 = fneg %1.z";
    assert_eq!(error(swizzle), at(2, 14, "`.z` is no swizzle of a value with 2 component(s)"));
    assert_eq!(
        error("8 %1 = load_const (0x100)"),
        at(1, 19, "expected 1 hexadecimal constant(s) of 8 bits")
    );
    let cut =
        read("shader: MESA_SHADER_VERTEX\nimpl main {\nblock b0:\n", &|_, _| true).unwrap_err();
    assert_eq!(
        (cut.line(), cut.message()),
        (2, "the dump is cut short: this function has no closing `}`")
    );
}

#[test]
fn damaged_dumps_never_panic() {
    let text = dump(
        "VERTEX",
        &format!("{SCALE}\ndecl_reg vec2 32 r1[2]\nr1[0 + %3].y = fadd -%3, r1[1].x\nif %3 {{\n}}"),
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut chars: Vec<char> = text.chars().collect();
        for _ in 0..3 {
            let (from, to) = (rng.usize(..chars.len()), rng.usize(..chars.len()));
            chars[to] = if rng.u8(..8) == 0 { 'é' } else { chars[from] };
        }
        refused += usize::from(read(&String::from_iter(chars), &|_, _| true).is_err());
    }
    assert!((1..5000).contains(&refused));
}

#[test]
fn a_shader_with_too_many_paths_between_blocks_is_refused() {
    let start = "32 %0 = undefined\n32 %1 = @decl_reg (num_components=1, bit_size=32)\n";
    let block = |i: u32| {
        let (old, new) = (2 * i, 2 * i + 1);
        format!(
            "block b{i}:\n32 %{old} = @load_reg (%1)\n32 %{new} = ineg %{old}\n@store_output (%{new})\n"
        )
    };
    let body = start.to_owned()
        + &"@store_reg (%0, %1)\n".repeat(4096)
        + &(1..2100).map(block).collect::<String>();
    let error = read(&dump("COMPUTE", &body), &|_, _| true).unwrap_err();
    assert!(error.message().contains("16777216 steps"), "{error}");
}
