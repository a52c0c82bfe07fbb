//! The limits of `docs/limits.md`: past one, a quick refusal that names it; below it, a result.
//!
//! The system enforces the caps, and counts CPU time, so a busy machine fails no test.

use eggshade::lab::{CompareExperiment, SaturateExperiment, Schedule};
use eggshade::proof::Checker;
use eggshade::{Effort, Machine, Optimizer, Options, Program, RuleSet, Sexp, Shader, read_shaders};

use crate::spirv::{self as modules, bytes_of};
use crate::support::{Run, Scratch};

/// Runs the binary with at most this much memory, and a few seconds of CPU time.
fn capped(scratch: &Scratch, mebibytes: u64, args: &[&str]) -> Run {
    let caps = format!("ulimit -c 0; ulimit -t 10; ulimit -d {}", mebibytes << 10);
    scratch.run_after(&caps, [args, &["-j", "1"]].concat())
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, args: &[&str], limit: &str) {
    let message = capped(&Scratch::with([("FILE", content)]), 128, args).fails(1);
    assert!(message.contains(limit) && message.len() < 2000, "{message}");
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

#[test]
fn the_cap_on_memory_is_real() {
    let run = capped(&Scratch::new(), 32, &["opt", "/dev/zero"]);
    assert!(run.stderr.contains("memory"), "{run:?}");
}

#[test]
fn file_size() {
    const LIMIT: &str = "larger than the limit of 256 MiB";
    let scratch = Scratch::new();
    let sparse = std::fs::File::create(scratch.path("huge")).unwrap();
    sparse.set_len(eggshade::MAX_FILE_BYTES as u64 + 1).unwrap();
    for args in [
        &["opt", "huge"][..],
        &["report", "huge"],
        &["opt", "-e", "a", "--rules", "huge"],
        &["opt", "-e", "a", "--target", "huge"],
        &["opt", "-e", "a", "--cost", "huge"],
    ] {
        assert!(capped(&scratch, 32, args).fails(1).contains(LIMIT), "{args:?}");
    }
    assert!(capped(&scratch, 600, &["opt", "/dev/zero"]).fails(1).contains(LIMIT));
}

#[test]
fn text_length() {
    assert_refused("a ".repeat(9 << 20), &["opt", "FILE"], "longer than the limit of 16 MiB");
}

#[test]
fn nesting() {
    const LIMIT: &str = "deeper than the limit of 1000";
    assert_refused(nested("(fneg ", "a", ")", 1001), &["opt", "FILE"], LIMIT);
    assert_refused("(".repeat(1 << 22), &["opt", "FILE"], LIMIT);
}

#[test]
fn rules() {
    let args = ["opt", "-e", "a", "--rules", "FILE"];
    let deep = format!("(rule r {} => a)", nested("(ineg ", "a", ")", 900));
    assert_refused(deep, &args, "400");
    let loops: String = (0..30).map(|n| format!("(for K{n} 1 2 3)")).collect();
    assert_refused(format!("(rule r (iadd a 0) => a {loops})"), &args, "1024");
    let sum = (0..7).fold("a".to_owned(), |sum, n| format!("(iadd {sum} (u2u32 b{n}))"));
    assert_refused(format!("(rule r {sum} => a)"), &args, "limit of 1024 combinations of sizes");
    assert_refused(nested("(('ineg', ", "a", "), a)", 100_000), &args, "100");
}

#[test]
fn targets_and_cost_models() {
    for flag in ["--target", "--cost"] {
        let args = ["opt", "-e", "(isub a b)", flag, "FILE"];
        assert_refused(format!("a = {}", nested("[", "", "]", 100_000)), &args, "recurs");
    }
    let heavy = "format = 1\nname = 'x'\n[weights]\ncycles = 10001";
    assert_refused(heavy, &["opt", "-e", "a", "--cost", "FILE"], "from 0 to 10000");

    let circular = "isub = 'x = isub a b; isub x x'".to_owned();
    let thirty_times = |ops: &[&str]| {
        let steps: String = (0..30).map(|n| format!("x{n} = {} a b; ", ops[1])).collect();
        format!("{} = '{steps}{} a b'\n", ops[0], ops[1])
    };
    let chain = ["isub", "imax", "imin", "umax", "umin", "ixor", "iadd"];
    for recipes in [circular, chain.windows(2).map(thirty_times).collect()] {
        assert_refused(
            format!("format = 1\nname = 'x'\ninherits = 'tgl'\n[lower]\n{recipes}"),
            &["opt", "-e", "(isub a b)", "--target", "FILE"],
            "`isub` pass the limit of 16 nested calls or 10000 steps",
        );
    }
}

#[test]
fn dumps() {
    // Each derivative is an input, and is made from all the ones before it.
    let link = |n: usize| {
        let (last, slope, negated) = (2 * n, 2 * n + 1, 2 * n + 2);
        format!(
            "32 %{slope} = @ddx (%{})\n32 %{negated} = fneg %{slope}\n@store_output (%{negated}, %0)\n",
            last.saturating_sub(1)
        )
    };
    let body: String = (0..6000).map(link).collect();
    let dump =
        format!("shader: MESA_SHADER_FRAGMENT\nimpl main {{\n32 %0 = @load_input\n{body}}}\n");
    assert_refused(dump, &["opt", "FILE"], "over 16777216 steps");
}

#[test]
fn results() {
    let deep = format!(
        "{{\"name\": \"a\", \"after\": {{\"cycles\": {}}}}}",
        nested("[", "", "]", 100_000)
    );
    assert_refused(deep, &["report", "FILE"], "recursion limit");
    let metrics: Vec<_> = (0..20_000).map(|n| format!("1 m{n}")).collect();
    let log = format!("a - FS shader: {}", metrics.join(", "));
    assert_refused(log, &["report", "FILE", "FILE"], "limit of 256 metrics");
}

#[test]
fn the_node_limit_bounds_an_exploding_rule() {
    let rules = "(rule grow (iadd a b) => (iadd (iadd a 1) (iadd b -1)))
        (rule spread (iadd a b) => (iadd (ixor a b) (ishl (iand a b) 1)))
        (rule turn (iadd (iadd a b) c) => (iadd a (iadd b c)))";
    let sum = (1..30).fold("x0".to_owned(), |sum, n| format!("(iadd {sum} x{n})"));
    let scratch = Scratch::with([("wild.rules", rules)]);
    let args =
        ["opt", "-e", &sum, "--rules", "wild.rules", "--format", "json", "--node-limit", "200"];
    let record: serde_json::Value =
        serde_json::from_str(&capped(&scratch, 64, &args).ok()).unwrap();
    let nodes = record["regions"][0]["statistics"]["nodes"].as_u64().unwrap();
    // The last rewrite may finish its right side.
    assert!((190..=210).contains(&nodes), "{nodes}");
}

/// Runs `work` on a stack of the size that Rust gives a new thread.
fn on_a_small_stack(work: impl FnOnce() + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(2 << 20);
    pool.build().unwrap().install(work);
}

fn quick() -> Optimizer {
    let mut options = Options::default();
    options.effort = Effort::Quick;
    Optimizer::new(options)
}

#[test]
fn the_deepest_text_and_a_long_chain_fit_a_small_stack() {
    let links = (0..10_000).map(|n| format!("(let x{} (fadd x{n} x{n}))", n + 1));
    for text in [nested("(fsin ", "a", ")", 1000), links.collect::<String>() + "x10000"] {
        on_a_small_stack(|| {
            let optimizer = quick();
            let result = optimizer.optimize_expr(&text).unwrap();
            assert!(result.after.cycles <= result.before.cycles);
            assert!(result.program.to_string().parse::<Program>().is_ok());
            assert!(optimizer.assembly(&result.original).unwrap().lines().count() >= 1000);
        });
    }
}

#[test]
fn the_experiments_fit_a_small_stack() {
    let deepest = nested("(fsin ", "(fadd (fmul a b) c)", ")", 998);
    let shader: Shader = deepest.parse::<Program>().unwrap().into();
    on_a_small_stack(|| {
        let (optimizer, schedule) = (quick(), Schedule::default());
        let options = || optimizer.options().clone();
        assert!(optimizer.explain(&shader).unwrap()[0].to_string().contains("ffma"));
        let growth = SaturateExperiment::new(options(), schedule.clone()).run(&shader).unwrap();
        assert!(growth.to_html().contains("<svg"));
        let mut compare = CompareExperiment::new(options(), schedule);
        compare.add_model(options().cost);
        assert!(compare.run("deep", &shader).unwrap().to_csv().contains("cycles"));
        let suggestions = optimizer.suggest(&[shader], &Checker::sampling(), 1);
        assert!(!suggestions.to_string().is_empty());
    });
}

#[test]
fn the_largest_rule_fits_a_small_stack() {
    let left = nested("(ineg ", "a", ")", 396);
    on_a_small_stack(|| {
        let mut options = Options::default();
        options.rules = RuleSet::empty();
        options.rules.add("deep", &format!("(rule undo {left} => a)")).unwrap();
        assert_eq!(Checker::sampling().verdict(&options.rules.rules()[0]).name(), "tested");
        let result = eggshade::optimize_expr(&left, &options).unwrap();
        assert!(result.program.to_string().ends_with("(output out a)"), "{}", result.program);
    });
}

#[test]
fn a_callers_tree_is_refused_however_deep() {
    on_a_small_stack(|| {
        let word = |word: &str| Sexp::String(word.to_owned());
        let tree = (0..200_000).fold(word("a"), |tree, _| Sexp::List(vec![word("fneg"), tree]));
        let error = quick().optimize_expr(&tree).unwrap_err();
        // Its own destructor recurses.
        std::mem::forget(tree);
        assert!(error.to_string().contains("limit of 1000"), "{error}");
    });
}

#[test]
fn deeply_nested_branches_of_a_dump_fit_a_small_stack() {
    const DEPTH: usize = 5000;
    let branch =
        |n| format!("if %{n} {{\nblock b{n}:\n1 %{} = inot %{n}\n@demote_if (%{})\n", n + 1, n + 1);
    let body = (0..DEPTH).map(branch).collect::<String>() + &"}\n".repeat(DEPTH);
    let dump =
        format!("shader: MESA_SHADER_VERTEX\nimpl main {{\n1 %0 = @load_front_face\n{body}}}\n");
    on_a_small_stack(|| {
        let shaders = read_shaders(dump.as_bytes(), &Machine::default()).unwrap();
        assert_eq!(quick().optimize_shader(&shaders[0]).unwrap().regions.len(), DEPTH);
    });
}

/// A compute shader that is a chain of `depth` functions, each of which calls the next `calls` times.
fn call_chain(depth: u32, calls: u32) -> Vec<u32> {
    use spirv::Op;
    const VOID: u32 = 1;
    const SIGNATURE: u32 = 2;
    let function = |level: u32| 10 * (level + 1);
    let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, function(depth), 0];
    let mut push = |op: Op, operands: &[u32]| modules::push(&mut words, op as u32, operands);
    push(Op::Capability, &[spirv::Capability::Shader as u32]);
    push(Op::MemoryModel, &[0, spirv::MemoryModel::GLSL450 as u32]);
    push(Op::EntryPoint, &[spirv::ExecutionModel::GLCompute as u32, function(0), u32::from(b'm')]);
    push(Op::TypeVoid, &[VOID]);
    push(Op::TypeFunction, &[SIGNATURE, VOID]);
    for level in 0..depth {
        push(Op::Function, &[VOID, function(level), 0, SIGNATURE]);
        push(Op::Label, &[function(level) + 1]);
        for call in (0..calls).filter(|_| level + 1 < depth) {
            push(Op::FunctionCall, &[VOID, function(level) + 2 + call, function(level + 1)]);
        }
        push(Op::Return, &[]);
        push(Op::FunctionEnd, &[]);
    }
    words
}

#[test]
fn modules() {
    let mut unbounded = call_chain(1, 0);
    unbounded[3] = u32::MAX;
    for (words, limit) in [
        (unbounded, "limit of 4194303"),
        (call_chain(20_000, 1), "limit of 1023"),
        (call_chain(60, 2), "limit of 4000000"),
    ] {
        let scratch = Scratch::with([("a.spv", bytes_of(&words))]);
        let message = capped(&scratch, 128, &["opt", "a.spv", "-o", "b.spv"]).fails(1);
        assert!(message.contains(limit), "{message}");
        assert_eq!(scratch.files(""), ["a.spv"]);
    }
    let deepest = call_chain(1022, 1);
    on_a_small_stack(|| assert_eq!(quick().optimize_spirv(&deepest).unwrap().words, deepest));
}
