//! The small shaders of `tests/modules`, from SPIR-V to SPIR-V. To add a case, add a file.
//!
//! Each must be accepted without a warning, and stay valid. Comments of the form `KEY: WORDS` ask for more:
//!
//! | Key | Meaning |
//! |---|---|
//! | `glslang`, `flags` | More arguments for glslang, and for `eggshade opt` |
//! | `prepare` | Passes of `spirv-opt` to run first |
//! | `in` | The words of binding 0: floats, or integers such as `5u`. Words 32 to 47 are 1.25, 1.5, ... |
//! | `want` | `INDEX=VALUE` or `INDEX=VALUE~TOLERANCE`, in binding 1 after a run on lavapipe |
//! | `has`, `lacks` | A regular expression that the disassembled result does, or does not, match |
//! | `warns` | A regular expression that a warning must match |
//! | `must` | `rewrite`: the module changes |
//!
//! In the disassembly, the line of a `RelaxedPrecision` instruction ends in `; mediump`.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex_lite::Regex;

use crate::spirv::bytes_of;
use crate::support::{Run, Scratch, in_crate};

struct Case<'c> {
    text: String,
    scratch: &'c Scratch,
}

impl Case<'_> {
    fn lines(&self, key: &str) -> Vec<&str> {
        let comments = self
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("; ")));
        comments.filter_map(|comment| comment.strip_prefix(key)?.strip_prefix(": ")).collect()
    }

    fn words(&self, key: &str) -> Vec<&str> {
        self.lines(key).into_iter().flat_map(str::split_whitespace).collect()
    }

    fn check(&self, source: &Path) -> Result<(), String> {
        let source = source.to_str().unwrap();
        if source.ends_with(".spvasm") {
            self.tool("spirv-as", &["--target-env", "vulkan1.3", source, "-o", "before.spv"])?;
        } else {
            let flags = ["-V", "--target-env", "vulkan1.1", source, "-o", "before.spv"];
            self.tool("glslangValidator", &[&flags, &self.words("glslang")[..]].concat())?;
        }
        if let passes @ [_, ..] = &self.words("prepare")[..] {
            self.tool("spirv-opt", &[passes, &["before.spv", "-o", "before.spv"]].concat())?;
        }
        let flags = [&["opt", "before.spv", "-o", "after.spv", "-q"], &self.words("flags")[..]];
        let Run { status, stderr, .. } = self.scratch.run(flags.concat());
        let warnings = self.lines("warns");
        let is_expected = match warnings[..] {
            [] => stderr.is_empty(),
            _ => warnings.iter().all(|pattern| Regex::new(pattern).unwrap().is_match(&stderr)),
        };
        require(status == Some(0) && is_expected, format!("opt said `{stderr}`"))?;

        let modules = ["before.spv", "after.spv"];
        for module in modules {
            self.tool("spirv-val", &["--target-env", "vulkan1.3", module])?;
            self.check_values(module)?;
        }
        let listing = self.disassembly()?;
        for (key, wanted) in [("has", true), ("lacks", false)] {
            for pattern in self.lines(key) {
                let found = Regex::new(pattern).unwrap().is_match(&listing);
                require(found == wanted, format!("it fails `{key}: {pattern}`\n{listing}"))?;
            }
        }
        let [before, after] = modules.map(|module| fs::read(self.scratch.path(module)).unwrap());
        require(before != after || !self.words("must").contains(&"rewrite"), "it was not rewritten")
    }

    fn disassembly(&self) -> Result<String, String> {
        let text = self.tool("spirv-dis", &["--no-indent", "after.spv"])?;
        let annotate = |line: &str| {
            let id = line.split_once(" = ").map_or("none", |(id, _)| id);
            let is_mediump = text.contains(&format!("OpDecorate {id} RelaxedPrecision"));
            format!("{line}{}\n", if is_mediump { " ; mediump" } else { "" })
        };
        Ok(text.lines().map(annotate).collect())
    }

    fn check_values(&self, module: &str) -> Result<(), String> {
        if self.words("want").is_empty() {
            return Ok(());
        }
        let integer = |word: &str| {
            let digits = word.strip_suffix('u')?;
            let hexadecimal =
                digits.strip_prefix("0x").map(|digits| u32::from_str_radix(digits, 16));
            Some(hexadecimal.unwrap_or_else(|| digits.parse()).unwrap())
        };
        let bits =
            |word: &str| integer(word).unwrap_or_else(|| word.parse::<f32>().unwrap().to_bits());
        let mut input: Vec<u32> = self.words("in").into_iter().map(bits).collect();
        input.resize(32, 0);
        input.extend((0..16u8).map(|step| (1.25 + f32::from(step) / 4.0).to_bits()));
        let mut runner = Command::new(self.scratch.path("run"));
        let output =
            Run::of(runner.arg("comp").arg(self.scratch.path(module)), bytes_of(&input)).ok();
        let output: Vec<&str> = output.split_whitespace().collect();
        for want in self.words("want") {
            let fields: Vec<&str> = want.split(['=', '~']).collect();
            let found =
                u32::from_str_radix(output[fields[0].parse::<usize>().unwrap()], 16).unwrap();
            let [float, right] = [found, bits(fields[1])].map(f32::from_bits);
            let tolerance = fields.get(2).map_or(1e-3 * right.abs(), |text| text.parse().unwrap());
            let is_right = match integer(fields[1]) {
                Some(right) => found == right,
                None => float == right || right.is_finite() && (float - right).abs() <= tolerance,
            };
            require(is_right, format!("{module} gives {float} ({found:#x}) for `{want}`"))?;
        }
        Ok(())
    }

    fn tool(&self, program: &str, args: &[&str]) -> Result<String, String> {
        let run = Run::of(Command::new(program).args(args).current_dir(self.scratch.path("")), "");
        require(run.status == Some(0), format!("{program}: {}{}", run.stdout, run.stderr))?;
        Ok(run.stdout)
    }
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn every_small_shader_meets_its_comments() {
    let scratch = Scratch::new();
    let mut compiler = Command::new("cc");
    compiler.arg(in_crate("tests/spirv/run.c")).arg("-o").arg(scratch.path("run")).arg("-lvulkan");
    Run::of(&mut compiler, "").ok();

    let entries = walkdir::WalkDir::new(in_crate("tests/modules")).sort_by_file_name();
    let files = entries.into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let (mut checked, mut failures) = (0, Vec::new());
    for file in files {
        let case = Case { text: fs::read_to_string(file.path()).unwrap(), scratch: &scratch };
        let failure = case.check(file.path()).err();
        failures.extend(failure.map(|why| format!("{}: {why}", file.path().display())));
        checked += 1;
    }
    assert!(checked > 0 && failures.is_empty(), "{}", failures.join("\n"));
}
