//! Shader source as an input: WGSL, GLSL and HLSL, with includes, macros and entry points.

use std::process::Command;

use ::spirv::{ExecutionModel, Op};
use eggshade::{Error, GlslangError, SourceOptions, compile_source};

use crate::spirv::{count, instructions};
use crate::support::{Run, Scratch, command, in_crate};

/// A fragment shader that writes `x * VALUE`, with these lines before it.
fn fragment(head: &str) -> String {
    let rest = "layout(location = 0) in float x;\nlayout(location = 0) out float y;";
    format!("#version 450\n{head}\n{rest}\nvoid main() {{ y = x * VALUE; }}\n")
}

/// The constant that the shader in these arguments multiplies by.
#[track_caller]
fn factor(scratch: &Scratch, args: &str) -> String {
    let printed = scratch.run(["opt", "--effort", "none"].into_iter().chain(args.split(' '))).ok();
    let product = printed.split_once("(fmul ").expect(&printed).1;
    product.split([' ', ')']).nth(1).unwrap().to_owned()
}

fn compile(source: &str, name: &str, entry: Option<&str>) -> Result<Vec<u32>, Error> {
    let mut options = SourceOptions::default();
    options.entry = entry.map(str::to_owned);
    compile_source(source.as_bytes(), name, &options).map(|words| words.expect("it is source"))
}

/// The operands of the module's `OpEntryPoint`.
fn entry_point(words: &[u32]) -> &[u32] {
    instructions(words).iter().find(|(opcode, _)| *opcode == Op::EntryPoint as u32).unwrap().1
}

const COMMANDS: [&str; 5] = ["opt", "saturate", "compare", "explain", "suggest --sample"];

#[test]
fn every_command_takes_wgsl() {
    let source = "@fragment fn main(@location(0) v: vec3f) -> @location(0) f32 {
        return v.x * v.y + v.x * v.z;
    }";
    let scratch = Scratch::with([("a.wgsl", source)]);
    let module = eggshade::compile_wgsl(source).unwrap();
    std::fs::write(scratch.path("a.spv"), crate::spirv::bytes_of(&module)).unwrap();
    for command in COMMANDS {
        scratch.run(command.split(' ').chain(["a.wgsl"])).ok();
    }
    let explain = |file| scratch.run(["explain", file]).ok();
    assert_eq!(explain("a.wgsl"), explain("a.spv"));
    assert!(scratch.run(["eval", "a.wgsl"]).fails(2).contains("no value for"));
}

#[test]
#[ignore = "needs glslang"]
fn every_command_takes_glsl_and_hlsl_with_their_flags() {
    let hlsl = "#include <value.h>\nfloat ps(float x : X) : SV_Target { return x * VALUE; }";
    let glsl = fragment("#include <value.h>").replace("main", "ps");
    let header = "#define VALUE (BASE + 1.0)";
    let scratch = Scratch::with([("a.glsl", &*glsl), ("a.hlsl", hlsl), ("lib/value.h", header)]);
    for file in ["a.glsl", "a.hlsl"] {
        let args = format!("{file} -I lib -DBASE=6.0 --entry ps --stage fragment");
        assert_eq!(factor(&scratch, &args), "7.0");
        for command in COMMANDS {
            scratch.run(command.split(' ').chain(args.split(' '))).ok();
        }
        let eval = || ["eval"].into_iter().chain(args.split(' '));
        let unbound = scratch.run(eval()).fails(2);
        let binding = format!("{}=2", unbound.split('`').nth(1).unwrap());
        assert!(scratch.run(eval().chain([&*binding])).ok().contains(" = 14.0 "));
    }
}

#[test]
#[ignore = "needs glslang"]
fn an_include_is_looked_for_beside_its_file_and_then_in_each_folder() {
    let scratch = Scratch::with([
        ("src/quoted.frag", &*fragment("#include \"value.h\" // why")),
        ("src/angled.frag", &fragment("  #  include <value.h>")),
        ("src/nested.frag", &fragment("#include \"deep\\outer.h\"")),
        ("src/second.frag", &fragment("#include \"other.h\"")),
        ("src/unused.frag", &fragment("#if 0\n#include \"none.h\"\n#endif\n#include \"a.h\"")),
        ("src/value.h", "#define VALUE 3.0"),
        ("src/deep/outer.h", "#include \"value.h\""),
        ("src/deep/value.h", "#define VALUE 4.0"),
        ("src/a.h", "#ifndef A\n#define A\n#include \"b.h\"\n#endif"),
        ("src/b.h", "#include \"a.h\"\n#define VALUE 8.0"),
        ("one/value.h", "#define VALUE 5.0"),
        ("two/value.h", "#define VALUE 6.0"),
        ("two/other.h", "#include \"value.h\""),
    ]);
    for (file, value) in [
        ("quoted", "3.0"),
        ("angled", "5.0"),
        ("nested", "4.0"),
        ("second", "6.0"),
        ("unused", "8.0"),
    ] {
        assert_eq!(factor(&scratch, &format!("src/{file}.frag -I one -Itwo")), value, "{file}");
    }
}

#[test]
#[ignore = "needs glslang"]
fn source_and_includes_may_be_saved_as_on_windows() {
    let main = fragment("#include \"a.h\"\n#include \"b.h\"").replace("450", "450 /* a\nb */");
    let main = format!("\u{feff}/* Old:\n#version 110\n*/\n{main}").replace('\n', "\r\n");
    let wide = "\u{feff}#define VALUE BASE".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = "\u{feff}#define BASE \\\r\n 9.0\r\n";
    let scratch =
        Scratch::with([("A.FRAG", main.into()), ("a.h", Vec::from(marked)), ("b.h", wide)]);
    assert_eq!(factor(&scratch, "A.FRAG"), "9.0");
}

#[test]
#[ignore = "needs glslang"]
fn an_error_names_its_own_file_and_line() {
    let scratch = Scratch::with([
        ("plain.frag", &*fragment("")),
        ("after.frag", &format!("// One\n{}", fragment("#include \"lib/empty.h\""))),
        ("inside.frag", &fragment("#include \"lib/bad.h\"")),
        ("missing.frag", &fragment("#include \"none.h\"")),
        ("circle.frag", &fragment("#include \"lib/self.h\"")),
        ("a.frag.hlsl", "\n#include \"lib/bad.h\""),
        ("lib/empty.h", ""),
        ("lib/bad.h", "#include \"empty.h\"\n\nfloat f() { return nothing; }"),
        ("lib/self.h", "#include \"self.h\"\n#include \"self.h\""),
    ]);
    for (file, message) in [
        ("plain.frag", "ERROR: plain.frag:5: 'VALUE'"),
        ("after.frag", "ERROR: after.frag:6: 'VALUE'"),
        ("inside.frag", "ERROR: lib/bad.h:3: 'nothing'"),
        ("a.frag.hlsl", "ERROR: lib/bad.h:3: 'nothing'"),
        ("missing.frag", "missing.frag:2: '#error' : the included file none.h is not found"),
        ("circle.frag", "lib/self.h:2: '#error' : this file is nested too deeply"),
    ] {
        let printed = scratch.run(["opt", file]).fails(1);
        assert!(printed.contains(message) && !printed.contains(".copy"), "{printed}");
    }
}

#[test]
#[ignore = "needs glslang"]
fn the_entry_point_must_exist_and_keeps_its_name() {
    let hlsl = "float ps(float x : X) : SV_Target { return x * x; }";
    let glsl = fragment("#define VALUE x").replace("main", "ps");
    for (source, name) in [(hlsl, "a.frag.hlsl"), (&glsl, "a.frag")] {
        for (entry, missing) in [(None, "main"), (Some("vs"), "vs")] {
            let fault = compile(source, name, entry).unwrap_err();
            assert!(
                matches!(fault, Error::Glslang(GlslangError::NoEntryPoint(own)) if own == missing)
            );
        }
        let words = compile(source, name, Some("ps")).unwrap();
        assert_eq!(entry_point(&words)[2].to_le_bytes(), *b"ps\0\0");
        assert_eq!(count(&words, Op::FMul), 1);
    }
}

#[test]
#[ignore = "needs glslang"]
fn the_stage_is_the_last_suffix_that_names_one() {
    for (name, model) in [
        ("pbr.vert.frag", ExecutionModel::Fragment),
        ("pbr.frag.vert.glsl", ExecutionModel::Vertex),
        ("a.frag/comp.vert", ExecutionModel::Vertex),
    ] {
        let words = compile(&fragment("#define VALUE x"), name, None).unwrap();
        assert_eq!(entry_point(&words)[0], model as u32, "{name}");
    }
}

#[test]
#[ignore = "needs glslang and spirv-tools"]
fn the_version_is_the_oldest_that_has_what_the_shader_uses() {
    let hlsl = |body| format!("float main(float x : X) : SV_Target {{ return {body}; }}");
    let vote =
        "#extension GL_KHR_shader_subgroup_vote : enable\n#define VALUE float(subgroupAny(x > 0))";
    for (source, name, minor, vulkan) in [
        (hlsl("QuadReadAcrossX(x)"), "a.frag.hlsl", 3, "vulkan1.1"),
        (hlsl("x /* Wave */"), "a.frag.hlsl", 0, "vulkan1.0"),
        (fragment(vote), "a.frag", 3, "vulkan1.1"),
        (fragment("#define VALUE x // GL_KHR_shader_subgroup"), "a.frag", 0, "vulkan1.0"),
    ] {
        let words = compile(&source, name, None).unwrap();
        assert_eq!(words[1].to_be_bytes(), [0, 1, minor, 0], "{source}");
        let mut validator = Command::new("spirv-val");
        Run::of(validator.args(["--target-env", vulkan, "-"]), crate::spirv::bytes_of(&words)).ok();
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs glslang"]
fn glslang_is_found_under_its_new_name() {
    let found = Run::of(Command::new("sh").args(["-c", "command -v glslangValidator"]), "").ok();
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(found.trim(), scratch.path("glslang")).unwrap();
    Run::of(command(["opt", "tests/shaders/glow.frag"]).env("PATH", scratch.path("")), "").ok();
}

#[test]
fn a_macro_or_an_entry_point_cannot_become_a_flag() {
    for flag in ["-D=", "-D=-o", "-DA=1\n#error", "--entry=-o", "--entry="] {
        let run = Run::of(&mut command(["opt", "tests/shaders/glow.frag", flag]), "");
        assert!(run.fails(1).contains("cannot be a macro or an entry point"), "{flag}");
    }
}

#[test]
fn a_file_of_another_kind_is_told_what_it_is() {
    for (name, content, message) in [
        ("a.spv", "", "a.spv: the file is empty"),
        ("a.spv", "\x03\x02", "a.spv: this is not a SPIR-V module"),
        ("a.wgsl", "\n", "a.wgsl: the file is empty"),
        ("a.slang", "float4 main() { return 1; }", "a.slang: Slang is not read"),
        ("a.spvasm", "OpCapability Shader", "a.spvasm: SPIR-V assembly is not read"),
        ("a.glsl", "#version 450", "a.glsl: its name does not tell its stage"),
    ] {
        let scratch = Scratch::with([(name, content)]);
        for command in ["opt", "explain", "eval"] {
            assert!(scratch.run([command, name]).fails(1).contains(message), "{command} {name}");
        }
    }
    let run = Scratch::with([("a.rules", "")]).run(["opt", "-e", "a", "--rules", "a.rules"]);
    assert_eq!((run.status, &*run.stderr), (Some(0), "warning: a.rules has no rules\n"));
}

#[test]
fn arithmetic_is_not_taken_for_a_name() {
    let opt = |text| Run::of(&mut command(["opt", "-e", text]), "");
    for text in ["a*b+c", "a-b", "a*(b+c)", "x<y", "a * b"] {
        assert!(opt(text).ok().contains("(output out (f"), "{text}");
        let from_a_file = Run::of(&mut command(["opt", "-"]), text);
        assert!(from_a_file.fails(1).contains("write the opcode first"), "{text}");
    }
    assert!(opt("(fadd a*b c)").stderr.contains("`a*b` is read as the name of one input"));
    // Names with such characters have always been allowed in a program.
    for text in ["(fadd light-dir.x %5)", "(input a-b f32) a-b", "1e-3"] {
        let run = opt(text);
        assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{text}");
    }
}

#[test]
fn results_below_the_input_folder_are_not_read_again() {
    let light = std::fs::read(in_crate("tests/shaders/light.sexp")).unwrap();
    let scratch = Scratch::with([("dir/a.sexp", &light), ("dir/deep/out/b.sexp", &light)]);
    for results in ["dir/out/", "dir/out", "./dir/deep/../out/"] {
        scratch.run(["opt", "dir", "-o", results, "--effort", "none"]).ok();
        assert_eq!(scratch.files("dir/out"), ["a.sexp", "deep/out/b.sexp"]);
    }
}

#[test]
#[ignore = "needs glslang"]
fn glsl_is_written_with_the_names_of_the_source() {
    let source = "#version 450
        layout(binding = 0) uniform Light { float gain; vec3 color; } light;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out float shade;
        void main() { shade = light.color.z * uv.y; }";
    let mut opt = command(["opt", "-", "--stage", "fragment", "--emit", "glsl"]);
    let text = Run::of(&mut opt, source).ok();
    assert!(text.contains("light_color_z * uv_y"), "{text}");
}
