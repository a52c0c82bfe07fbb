//! Drivers as judges: made-up ones through the trait and through scripts, and Mesa itself.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use eggshade::{
    CommandDriver, Comparison, Driver, DriverError, Effort, Executable, Invariance,
    OptimizedModule, Optimizer, Options,
};
use serde_json::Value;

use crate::spirv::{blend, bytes_of};
use crate::support::{BINARY, BY_IDS, Run, Scratch, in_crate};

/// A driver that gives the input [`INPUT`], and the `n`th module after it `candidate(n)`.
#[derive(Debug)]
struct Scripted {
    candidate: fn(u64) -> Executable,
    seen: Mutex<Vec<Vec<u32>>>,
}

fn code(instructions: u64, cycles: u64) -> Executable {
    Executable::new(8, instructions, cycles)
}

const INPUT: u64 = 1000;

impl Driver for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn compile(&self, modules: &[&[u32]]) -> Vec<Result<Vec<Executable>, DriverError>> {
        let mut seen = self.seen.lock().unwrap();
        let compile = |words: &&[u32]| {
            seen.push(words.to_vec());
            let number = seen.len() as u64 - 1;
            let mut own = if number == 0 { code(INPUT, INPUT) } else { (self.candidate)(number) };
            own.waves = 4 - own.waves;
            Ok(vec![own])
        };
        modules.iter().map(compile).collect()
    }
}

/// The result for a module, and the modules that the first driver was given.
fn judged(
    words: &[u32],
    candidates: &[fn(u64) -> Executable],
    adjust: impl FnOnce(&mut Options),
) -> (OptimizedModule, Vec<Vec<u32>>) {
    let driver = |&candidate| Arc::new(Scripted { candidate, seen: Mutex::default() });
    let drivers: Vec<Arc<Scripted>> = candidates.iter().map(driver).collect();
    let mut options = Options::default();
    options.drivers = drivers.iter().map(|own| own.clone() as _).collect();
    adjust(&mut options);
    let result = Optimizer::new(options).optimize_spirv(words).unwrap();
    (result, drivers[0].seen.lock().unwrap().clone())
}

#[test]
fn the_best_candidate_that_is_worse_for_no_driver_is_written() {
    let first = |n| code([900, 500, 600][n as usize % 3] + 10 * n, INPUT);
    let second = |n| code(INPUT, INPUT + u64::from(n % 3 == 1));
    let (result, seen) = judged(&blend(), &[first], |_| {});
    assert_eq!(result.words, seen[1]);
    let (result, seen) = judged(&blend(), &[first, second], |_| {});
    assert_eq!(result.words, seen[2]);
    let after = result.drivers.iter().map(|own| (own.after.instructions, own.is_worse));
    assert_eq!(after.collect::<Vec<_>>(), [(620, false), (INPUT, false)]);
}

#[test]
fn the_input_is_kept_if_nothing_else_qualifies() {
    fn with(change: fn(&mut Executable)) -> Executable {
        let mut own = code(10, 10);
        change(&mut own);
        own
    }
    let candidates: [fn(u64) -> Executable; 7] = [
        |_| code(INPUT, INPUT),
        |_| code(INPUT + 1, 10),
        |_| code(10, INPUT + 1),
        |_| with(|own| own.spills = 1),
        |_| with(|own| own.waves = 1),
        |_| with(|own| own.loops = 1),
        |_| with(|own| own.simd = 16),
    ];
    for candidate in candidates {
        let (result, _) = judged(&blend(), &[candidate], |options| options.effort = Effort::Quick);
        assert_eq!(result.words, blend(), "{:?}", candidate(1));
        assert_eq!(result.drivers[0].before, result.drivers[0].after);
        assert_eq!(result.shader.before, result.shader.after);
    }
}

#[test]
fn effort_decides_how_many_candidates_there_are_and_each_is_new() {
    let seen =
        |effort| judged(&blend(), &[|n| code(INPUT - n, INPUT)], |own| own.effort = effort).1;
    let [none, quick, mut default] = [Effort::None, Effort::Quick, Effort::Default].map(seen);
    assert_eq!([none.len(), quick.len(), default.len()], [1, 1 + 4, 1 + 32]);
    assert_eq!(default, seen(Effort::Default));
    default.sort();
    default.dedup();
    assert_eq!(default.len(), 1 + 32);
}

#[test]
fn a_module_is_not_blown_up_for_a_trifle() {
    let calls = "x = step(x, p);".repeat(40);
    let source = format!(
        "fn step(x: f32, p: vec4f) -> f32 {{ return sqrt(abs(cos(x * p.x) + sin(x + p.y) * p.z)); }}
        @fragment fn f(@location(0) p: vec4f) -> @location(0) f32 {{ var x = p.w; {calls} return x; }}"
    );
    let words = eggshade::compile_wgsl(&source).unwrap();
    let result = |gain| judged(&words, &[gain], |options| options.effort = Effort::Quick).0.words;
    assert_eq!(result(|_| code(INPUT - 1, INPUT)), words);
    assert!(result(|_| code(INPUT / 2, INPUT)).len() > words.len() * 3 / 2);
}

#[test]
fn an_isolated_position_is_written_whatever_the_drivers_say() {
    let source = "@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f {
        return vec4f(p.x * p.y * p.w + p.z * p.w * p.x + p.w * p.x * p.x, 0, 0, 1);
    }";
    let words = eggshade::compile_wgsl(source).unwrap();
    let isolate = |options: &mut Options| options.invariance = Invariance::Isolate;
    let (result, _) = judged(&words, &[|_| code(INPUT + 1, INPUT)], isolate);
    assert_ne!(result.words, words);
    assert!(result.drivers[0].is_worse && result.warnings[0].contains("isolated position"));
}

fn with_script(script: &str) -> Scratch {
    Scratch::with([("in.spv", bytes_of(&blend())), ("driver", script.into())])
}

/// Runs `opt` on `in.spv`, and tells whether the result is the input.
fn opt(scratch: &Scratch, flags: &[&str]) -> (Run, bool) {
    let run =
        scratch.run([&["opt", "in.spv", "-o", "out.spv", "--effort", "quick"], flags].concat());
    (run, fs::read(scratch.path("out.spv")).unwrap() == bytes_of(&blend()))
}

#[test]
fn records_totals_and_reports_show_the_figures_of_the_judge() {
    let scratch = with_script(BY_IDS);
    let (run, is_kept) = opt(&scratch, &["--driver", "command:sh driver", "--format", "json"]);
    let words = |name| eggshade::spirv_words(&fs::read(scratch.path(name)).unwrap()).unwrap();
    let [old, new] = ["in.spv", "out.spv"].map(|name| 100_000 / words(name)[3]);
    assert!(!is_kept && new < old);
    let total =
        format!("1 shader, by the driver `command:sh driver`: instructions {old} -> {new} (");
    assert!(run.stderr.starts_with(&total) && run.stderr.contains("[1 helped, 0 hurt]"));
    let record: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(record["drivers"][0]["after"]["cycles_per_lane"], f64::from(new) / 8.0);

    fs::write(scratch.path("run.jsonl"), run.ok()).unwrap();
    for args in [&["run.jsonl"][..], &["in.spv", "out.spv", "--driver", "command:sh driver"]] {
        let report = scratch.run([&["report"], args].concat()).ok();
        assert!(report.contains("Modules are judged by command:sh driver."), "{report}");
        assert!(report.contains(&format!("total instructions in shared programs: {old} -> {new}")));
    }

    let (run, _) = opt(&scratch, &["--format", "json"]);
    let record: Value = serde_json::from_str(&run.stdout).unwrap();
    let [old, new] = ["before", "after"].map(|side| &record["expected"][side]["instructions"]);
    let change = format!("{old} -> {new}");
    assert!(
        run.stderr.starts_with(&format!("1 shader, as expected in Mesa: instructions {change}"))
    );
    fs::write(scratch.path("plain.jsonl"), run.ok()).unwrap();
    for args in [&["plain.jsonl"][..], &["in.spv", "out.spv"]] {
        assert!(scratch.run([&["report"], args].concat()).ok().contains(&change));
    }
    // A driver's count cannot be set against the estimate.
    let mixed = scratch.run(["report", "plain.jsonl", "run.jsonl"]).ok();
    assert!(mixed.contains("total latency") && !mixed.contains("judged by"), "{mixed}");
}

#[test]
fn the_check_names_what_is_worse_or_missing() {
    let (slow, fast) = (blend(), Optimizer::default().optimize_spirv(&blend()).unwrap().words);
    let [slow, fast] = [slow, fast].map(|words| bytes_of(&words));
    let scratch = Scratch::with([
        ("driver", BY_IDS.as_bytes()),
        ("old/x/a.spv", &slow),
        ("old/b.spv", &fast),
        ("old/c.spv", &fast),
        ("new/x/a.spv", &fast),
        ("new/b.spv", &slow),
    ]);
    let run =
        |args: &[&str]| scratch.run([&["report", "--driver", "command:sh driver"], args].concat());
    assert!(run(&["old", "new"]).ok().contains("LOST:   c.spv"));
    assert_eq!(
        run(&["old", "new", "--check"]).fails(1),
        "error: b.spv: it is worse for `command:sh driver`\nerror: c.spv: it is missing from new\n"
    );
    run(&["old/x", "new/x", "--check"]).ok();
    fs::write(scratch.path("driver"), "echo \"$1: too big\" >&2; exit 1").unwrap();
    assert!(run(&["old", "old", "--check"]).fails(1).contains("nothing was checked"));
    assert!(run(&["old", "nowhere"]).fails(1).contains("nowhere: "));
    assert!(run(&["old"]).fails(2).contains("name two modules"));
}

#[test]
fn a_driver_that_fails_is_reported_and_the_input_is_kept() {
    let header = r"printf 'shader\tsimd\tinstructions\tcycles\n'";
    for (script, status, message) in [
        ("echo assertion failed >&2; kill -SEGV $$", 0, "it crashed: assertion failed (signal: 11"),
        (&format!("{header}; exit 3"), 0, "it crashed: exit status: 3"),
        (
            &format!("{header}; echo \"$1: too big\" >&2; exit 1"),
            0,
            "it refused the module: too big",
        ),
        ("echo \"$1: too big\" >&2; exit 1", 0, "it refused the module: too big"),
        ("echo hello", 0, "the header has no column `shader`"),
        ("", 0, "the header has no column `shader`"),
        ("exec yes", 0, "the header has no column `shader`"),
        (
            &format!("{header}; printf '%s\\t8\\t-1\\t2' \"$1\""),
            0,
            "`instructions` must be a count",
        ),
        ("echo no such GPU >&2; exit 2", 1, "it did not start: no such GPU"),
    ] {
        let (run, is_kept) = opt(&with_script(script), &["--driver", "command:sh driver"]);
        let said = run.fails(status);
        assert!(is_kept && said.contains(message), "{script}: {said}");
    }
    let (run, is_kept) = opt(&with_script(""), &["--driver", "command:./absent"]);
    assert!(is_kept && run.fails(1).contains("cannot run `./absent`"));
}

#[test]
fn a_driver_that_hangs_is_stopped_with_its_children() {
    // The child holds a lock for as long as it lives.
    let scratch = with_script("flock lock sleep 1000 & wait");
    let (run, is_kept) =
        opt(&scratch, &["--driver", "command:sh driver", "--driver-timeout", "0.3"]);
    assert!(is_kept && run.fails(0).contains("it timed out after 300ms"));
    fs::File::create(scratch.path("lock")).unwrap().lock().unwrap();
}

#[test]
fn a_crash_on_one_candidate_loses_only_that_one() {
    let script = format!(
        r#"for module; do
            cmp -s "$module" in.spv || [ -e fatal ] || cp "$module" fatal
            if cmp -s "$module" fatal; then kill -ABRT $$; fi
        done
        {BY_IDS}"#
    );
    let scratch = with_script(&script);
    let (run, is_kept) = opt(&scratch, &["--driver", "command:sh driver"]);
    assert!(!is_kept && run.fails(0).contains("a candidate was dropped: the driver"));
    assert_ne!(
        fs::read(scratch.path("out.spv")).unwrap(),
        fs::read(scratch.path("fatal")).unwrap()
    );
}

#[test]
fn a_command_is_split_into_words_and_no_shell_sees_them() {
    let script = format!("printf '%s|' \"$1\" \"$2\" > words; shift 2\n{BY_IDS}");
    let files = [("it's a \"driver\"", script.into_bytes()), ("a 'b\".spv", bytes_of(&blend()))];
    let scratch = Scratch::with(files);
    let spec = r#"command:sh "it's a \"driver\"" '$(touch run); *' ''"#;
    let setup = r#"export TMPDIR="$PWD/t m'p\""; mkdir "$TMPDIR""#;
    let run = scratch.run_after(setup, ["opt", "a 'b\".spv", "-o", "c d.spv", "--driver", spec]);
    assert!(run.fails(0).contains("[1 helped, 0 hurt]"));
    assert_eq!(scratch.text("words"), "$(touch run); *||");
    assert_eq!(scratch.files(""), ["a 'b\".spv", "c d.spv", "it's a \"driver\"", "words"]);
}

#[test]
fn a_driver_that_cannot_apply_is_an_error() {
    let run = |spec| Scratch::new().run(["opt", "-e", "(fneg a)", "--driver", spec]);
    for (spec, message) in
        [("tgl", "expected `vulkan`"), ("command:", "needs a program"), ("command:'a", "quotation")]
    {
        assert!(run(spec).fails(2).contains(message), "{spec}");
    }
    assert!(run("mesa:tgl").fails(1).contains("`--driver` needs SPIR-V"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Mesa"]
fn mesa_judges_every_entry_point_without_a_gpu() {
    let scratch = with_script("");
    let stats = Command::new(env!("CARGO_BIN_EXE_eggshade-stats"))
        .args(["mesa:tgl".as_ref(), scratch.path("in.spv").as_os_str()])
        .output();
    let table = String::from_utf8(stats.unwrap().stdout).unwrap();
    let rows = Executable::read_table(&table).unwrap();
    let narrowest = |entry| rows.iter().find(|(_, own)| own.entry == entry).expect(&table).1;
    let instructions = narrowest(0).instructions + narrowest(1).instructions;

    let (run, _) =
        opt(&scratch, &["--driver", "mesa:tgl", "--driver", "mesa:lnl", "--format", "json"]);
    let record: Value = serde_json::from_str(&run.ok()).unwrap();
    assert_eq!(record["drivers"][0]["before"]["instructions"], instructions);
    let source = "@fragment fn f(@location(0) p: vec4f) -> @location(0) f32 {
        return p.x * p.y * p.w + p.z * p.w * p.x + p.w * p.x * p.x;
    }";
    fs::write(scratch.path("a.wgsl"), source).unwrap();
    let totals = scratch.run(["opt", "a.wgsl", "-o", "a.spv", "--driver", "mesa:lnl"]).fails(0);
    assert!(totals.contains("[1 helped, 0 hurt], cycles"), "{totals}");
    scratch.run(["report", "a.wgsl", "a.spv", "--driver", "mesa:lnl", "--check"]).ok();

    for (spec, message) in
        [("mesa:tlg", "did you mean `tgl`?"), ("vulkan:none such", "no GPU called")]
    {
        let (run, is_kept) = opt(&scratch, &["--driver", spec]);
        assert!(is_kept && run.fails(1).contains(message), "{spec}");
    }
}

/// The newest Mesa for `gpu`, as `benches/run.py mesa` has unpacked it.
fn newest_mesa(gpu: &str) -> CommandDriver {
    let mut harness = Command::new("python3");
    harness
        .arg("-B")
        .arg(in_crate("benches/run.py"))
        .args(["spec", "--gpu", gpu, "--binary", BINARY]);
    Run::of(&mut harness, "").ok().trim().parse().unwrap()
}

fn glsl(source: &str, name: &str) -> Vec<u32> {
    eggshade::compile_source(source.as_bytes(), name, &Default::default()).unwrap().unwrap()
}

#[test]
#[ignore = "needs glslang and the newest Mesa"]
fn the_estimate_counts_as_the_newest_mesa_does() {
    let shader = |expression: &str| {
        let source = format!(
            "#version 450
            layout(location = 0) in vec4 p; layout(location = 0) out vec4 c;
            uint rotate(uint n, int k) {{ return n << k | n >> (32 - k); }}
            void main() {{
                float x = sin(p.x), y = sin(p.y), z = sin(p.z), w = sin(p.w);
                uint n = floatBitsToUint(x), m = floatBitsToUint(y);
                c = vec4(x * y, z * w, cos({expression}), 1);
            }}"
        );
        glsl(&source, "probe.frag")
    };
    let everywhere = [
        "x * z + y",
        "x * z + x * w",
        "fma(x, z, x * w)",
        "fma(x, 2.5, 3.5)",
        "x * 3.0 * z * 5.0",
        "mix(x, y, z)",
        "mix(x, y, step(z, w))",
        "x * step(y, z)",
        "pow(x, 3.0) / sqrt(y)",
        "x - floor(x)",
        "x < z && y < z ? w : x",
        "x < 0.1 && y < 0.2 && z < 0.3 ? w : x",
        "uintBitsToFloat(rotate(n, 7) ^ m)",
        "uintBitsToFloat(n >> (m & 31u))",
    ];
    let on_xe2 = [
        "uintBitsToFloat(n - m + floatBitsToUint(z))",
        "uintBitsToFloat(n + m + 7u)",
        "uintBitsToFloat(7u - (n + m))",
        "uintBitsToFloat(n & m | ~n & floatBitsToUint(z))",
        "uintBitsToFloat(n & 0xff00ff00u | m & 0x00ff00ffu)",
    ];
    let (base, mut wrong) = (shader("x"), Vec::new());
    for (gpu, more) in [("tgl", &[][..]), ("lnl", &on_xe2)] {
        let mut options = Options::default();
        options.target = gpu.parse().unwrap();
        options.simd = options.target.widths()[0];
        let (mesa, optimizer) = (newest_mesa(gpu), Optimizer::new(options));
        let expected = |words: &[u32]| optimizer.estimate_spirv(words).unwrap().instructions;
        for expression in everywhere.iter().chain(more) {
            let words = shader(expression);
            let Comparison { before, after, .. } = Comparison::new(&mesa, &base, &words).unwrap();
            let counts =
                (expected(&words) - expected(&base), after.instructions - before.instructions);
            wrong.extend((counts.0 != counts.1).then_some((gpu, *expression, counts)));
        }
    }
    assert!(wrong.is_empty(), "expected and counted: {wrong:?}");
}

#[test]
#[ignore = "needs glslang and the newest Mesa"]
fn without_a_driver_the_known_kinds_of_harm_are_avoided() {
    let (mesa, mut hurt) = (newest_mesa("tgl"), Vec::new());
    for entry in fs::read_dir(in_crate("tests/modules/regressions")).unwrap() {
        let path = entry.unwrap().path();
        let old = glsl(&fs::read_to_string(&path).unwrap(), path.to_str().unwrap());
        let new = Optimizer::default().optimize_spirv(&old).unwrap().words;
        let Comparison { before, after, .. } = Comparison::new(&mesa, &old, &new).unwrap();
        let is_hurt = after.instructions as f64 > 1.02 * before.instructions as f64
            || after.cycles_per_lane > 1.02 * before.cycles_per_lane;
        hurt.extend(is_hurt.then_some((path, before, after)));
    }
    assert!(hurt.is_empty(), "{hurt:#?}");
}
