//! `eggshade saturate` and `compare`, their exports, and the choice of model and extractor in `opt`.

use std::fs;
use std::sync::Arc;

use eggshade::lab::{CompareExperiment, Schedule};
use eggshade::{Cost, CostModel, Extractor, Op, Options, Program, Step};
use serde_json::{Value, json};

use crate::support::{Run, command, eggshade};

const LIGHT: &str = "tests/shaders/light.sexp";
const GLOW: &str = "tests/shaders/glow.nir";
const FACTOR: &str = "(fadd (fmul a b) (fmul a c))";

/// The JSON that a call prints, without its timings.
fn findings(args: &[&str]) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, _| !key.ends_with("milliseconds"));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut value =
        serde_json::from_str(&eggshade([args, &["--format", "json"]].concat()).ok()).unwrap();
    strip(&mut value);
    value
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn column(list: &Value, key: &str) -> Vec<u64> {
    items(list).iter().map(|item| item[key].as_u64().unwrap()).collect()
}

fn last(run: &Value, key: &str) -> u64 {
    *column(&run["iterations"], key).last().unwrap()
}

/// Runs `saturate` with these rules alone.
fn with_rules(rules: &str, args: &[&str]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, rules).unwrap();
    findings(
        &[&["saturate", "--no-builtin-rules", "--rules", file.path().to_str().unwrap()], args]
            .concat(),
    )
}

#[test]
fn only_the_rules_that_lead_to_the_result_contribute() {
    let rules = "
        (rule regroup (ixor (ixor a b) c) => (ixor a (ixor b c)))
        (rule cancel (ixor a a) => 0)
        (rule drop-zero (ixor a 0) => a)
        (rule detour (iadd a b) => (isub a (ineg b)))
        (rule idle (imul a 1) => a)";
    let growth = with_rules(rules, &["-e", "(iadd (ixor (ixor x y) y) z)"]);
    let run = &growth["runs"][0];
    assert_eq!(column(&run["rules"], "contributed"), [1, 1, 1, 0, 0]);
    let matched: Vec<bool> =
        column(&run["rules"], "matches").iter().map(|&count| count > 0).collect();
    assert_eq!(matched, [true, true, true, true, false]);
    assert_eq!(run["iterations"][0], json!({"nodes": 6, "classes": 6, "best_cost": 6}));
    assert_eq!((last(run, "best_cost"), &run["stops"]), (2, &json!({"saturated": 1})));
}

#[test]
fn a_wrong_rule_is_named_and_gains_nothing() {
    let growth = with_rules("(rule forget (iadd a b) => a)", &["-e", "(iadd x y)"]);
    let run = &growth["runs"][0];
    assert_eq!((&run["rules"][0]["unsound"], last(run, "best_cost")), (&json!(true), 2));
}

#[test]
fn limits_and_backoff_hold_an_exploding_rule() {
    let rules = "(rule regroup (iadd (iadd a b) c) => (iadd a (iadd b c)))";
    let sum = (1..12).fold("x0".to_owned(), |sum, index| format!("(iadd {sum} x{index})"));
    let sweeps = ["--sweep", "scheduler=simple,backoff", "--sweep", "node-limit=100,3000"];
    let growth = with_rules(rules, &[&["-e", &sum, "--iterations", "6"], &sweeps[..]].concat());
    let [small, large, _, held] = items(&growth["runs"]) else { panic!("{growth}") };
    assert_eq!(small["setting"], "scheduler=simple node-limit=100");
    assert!(last(small, "nodes") <= 102 && last(large, "nodes") > 1000, "{growth}");
    assert_eq!([&small["stops"], &large["stops"]], [&json!({"node-limit": 1}); 2]);
    assert_eq!(held["stops"], json!({"iteration-limit": 1}));
    let banned = column(&held["iterations"], "nodes").windows(2).any(|pair| pair[0] == pair[1]);
    assert!(banned && last(held, "nodes") < last(large, "nodes"), "{held}");
    let late = with_rules(rules, &["-e", &sum, "--time-limit", "0"]);
    assert_eq!(late["runs"][0]["stops"], json!({"time-limit": 1}));
}

#[test]
fn leaving_out_a_group_shows_what_it_gains() {
    let growth = findings(&[
        "saturate",
        "-e",
        "(fmul (fexp2 a) (fexp2 b))",
        "--float",
        "fast",
        "--leave-out-groups",
    ]);
    let cost = |setting: &str| {
        last(
            items(&growth["runs"]).iter().find(|run| run["setting"] == setting).unwrap(),
            "best_cost",
        )
    };
    assert!(cost("without powers") > cost("all rules"));
    assert_eq!(cost("without sums"), cost("all rules"));
}

#[test]
fn findings_add_up_and_do_not_depend_on_threads() {
    let both = findings(&["saturate", LIGHT, GLOW, "-j1"]);
    assert_eq!(both, findings(&["saturate", LIGHT, GLOW, "-j3"]));
    for key in ["nodes", "best_cost"] {
        let apart = [LIGHT, GLOW].map(|path| last(&findings(&["saturate", path])["runs"][0], key));
        assert_eq!(last(&both["runs"][0], key), apart[0] + apart[1]);
    }
    let compare = |jobs| findings(&["compare", LIGHT, GLOW, "--models", "cycles", jobs]);
    let comparison = compare("-j1");
    assert_eq!(comparison, compare("-j3"));
    let before = [LIGHT, GLOW].map(|path| {
        findings(&["opt", "--effort", "none", path])["before"]["cycles"].as_u64().unwrap()
    });
    assert_eq!(comparison["input"]["scores"], json!([before[0] + before[1]]));
}

#[test]
fn the_exported_graph_is_read_by_egraph_serialize() {
    let text = eggshade(["saturate", LIGHT, "-e", FACTOR, "--egraph-json", "-"]).ok();
    let graph: egraph_serialize::EGraph = serde_json::from_str(&text).unwrap();
    assert_eq!(graph.root_eclasses.len(), 4);
    assert!(
        graph
            .nodes
            .values()
            .flat_map(|node| &node.children)
            .all(|child| graph.nodes.contains_key(child))
    );
    let root = &graph.classes()[&graph.root_eclasses[3]];
    for op in ["fadd", "fmul", "ffma"] {
        assert!(
            root.nodes.iter().any(|node| graph[node].op == op && graph[node].cost.floor() == 2.0),
            "{op}"
        );
    }
}

#[test]
fn each_region_is_exported_and_compared_again_from_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    eggshade(["saturate", "-e", FACTOR, GLOW, "--egraph-json", path]).ok();
    let regions = findings(&["saturate", "-e", FACTOR, GLOW])["regions"].as_u64().unwrap();
    assert_eq!(fs::read_dir(path).unwrap().count() as u64, regions);
    let found = &findings(&["compare", &format!("{path}/expr-0.json")])["extractors"];
    // Two instructions of 2 cycles, and 1/32 for each operation.
    assert_eq!([&found["local-search"]["cost"], &found["exact"]["cost"]], [4.0625; 2]);
    assert_eq!(
        eggshade(["compare", path, "--format", "json"]).ok().lines().count() as u64,
        regions
    );
}

fn compare_graph(nodes: &str, root: &str) -> Run {
    let graph = format!(r#"{{"nodes": {{{nodes}}}, "root_eclasses": [{root}]}}"#);
    Run::of(&mut command(["compare", "-", "--format", "json"]), graph)
}

#[test]
fn local_search_finds_sharing_in_a_graph_from_a_file() {
    // Each of two classes is cheaper alone than by way of `s`, but together they can share it.
    let nodes = r#""r": {"eclass": "R", "children": ["a", "b"], "cost": 0},
        "a": {"eclass": "A", "cost": 0.003}, "a2": {"eclass": "A", "children": ["s"], "cost": 0},
        "b": {"eclass": "B", "cost": 0.003}, "b2": {"eclass": "B", "children": ["s"], "cost": 0},
        "s": {"eclass": "S", "cost": 0.004}, "never": {"eclass": "S", "cost": 1e30}"#;
    let found: Value = serde_json::from_str(&compare_graph(nodes, r#""R""#).ok()).unwrap();
    let costs =
        ["tree", "greedy", "local-search", "exact"].map(|name| &found["extractors"][name]["cost"]);
    assert_eq!(costs, [0.006, 0.006, 0.004, 0.004]);
}

#[test]
fn a_bad_graph_is_refused_with_its_cause() {
    for (node, root, words) in [
        (r#""children": ["gone"]"#, r#""A""#, r#"the child "gone", whose class is missing"#),
        (r#""children": []"#, r#""B""#, r#"the root class "B" is missing"#),
        (r#""children": ["a"]"#, r#""A""#, "no finite extraction"),
        (r#""cost": -1"#, r#""A""#, r#"the node "a" has the negative cost -1"#),
        (r#""cost": null"#, r#""A""#, "line 1 column"),
        (r#""cost": 1"#, "", "no `root_eclasses`"),
    ] {
        let message = compare_graph(&format!(r#""a": {{"eclass": "A", {node}}}"#), root).fails(1);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn rows_of_regions_add_up_and_record_the_options() {
    let growth =
        findings(&["saturate", LIGHT, GLOW, "--seed", "7", "--sweep", "cost=nodes,cycles"]);
    let run = &growth["runs"][1];
    assert_eq!(
        items(&run["by_region"]).iter().map(|row| last(row, "best_cost")).sum::<u64>(),
        last(run, "best_cost")
    );
    assert_eq!(
        [&run["options"]["cost"], &run["options"]["version"]],
        ["cycles", env!("CARGO_PKG_VERSION")]
    );
    assert!(run["fused"].as_u64() > Some(0), "{run}");

    let flags = ["--models", "cycles", "--extractors", "greedy", "--seed", "7", "--format", "csv"];
    let csv = eggshade([&["compare", LIGHT, GLOW], &flags[..]].concat()).ok();
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let seed = rows[0].iter().position(|&heading| heading == "seed").unwrap();
    assert_eq!(rows.len() as u64, 1 + 2 * growth["regions"].as_u64().unwrap());
    assert!(rows[1..].iter().all(|row| row[seed] == "7"), "{csv}");
}

#[test]
fn graphviz_gets_every_class_and_the_extracted_nodes() {
    let dot =
        eggshade(["saturate", "-e", "(fadd (fmul a 2.5) c)", "--iterations", "0", "--dot", "-"])
            .ok();
    assert_eq!(dot.matches("subgraph cluster_").count(), 5, "{dot}");
    for node in [r#""ffma", style=filled"#, r#""2.5", style=filled"#, r#""fadd", style=solid"#] {
        assert!(dot.contains(node), "{dot}");
    }
}

#[test]
fn names_stay_text_in_pages_and_tables() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.toml"), "format = 1\nname = '=<b>'\nweights.cycles = 1")
        .unwrap();
    fs::write(folder.path().join("a.sexp"), FACTOR).unwrap();
    for subcommand in ["saturate", "compare"] {
        let args =
            [subcommand, "a.sexp", "--cost", "m.toml", "--html", "page.html", "--format", "csv"];
        let csv = Run::of(command(args).current_dir(&folder), "").ok();
        let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
        assert!(page.contains("=&lt;b&gt;") && !page.contains("=<b>"), "{page}");
        assert!(!page.contains("<script") && !page.contains("http"), "{page}");
        assert_eq!(csv.matches("=<b>").count(), csv.matches("'=<b>").count(), "{csv}");
    }
}

#[test]
fn the_exact_extractor_says_whether_it_proved_its_result() {
    let compare =
        |budget| findings(&["compare", LIGHT, "--models", "cycles", "--exact-budget", budget]);
    let (hurried, full) = (compare("0"), compare("100000000"));
    assert_eq!([&hurried["optimality"][0]["proved"], &full["optimality"][0]["proved"]], [0, 1]);
    assert_eq!(hurried["results"][3]["scores"], hurried["results"][2]["scores"]);
    let optimum = full["optimality"][0]["optimum"].as_u64();
    assert!(items(&full["optimality"][0]["prices"]).iter().all(|price| price.as_u64() >= optimum));
}

#[test]
fn a_callers_own_model_is_compared() {
    #[derive(Debug)]
    struct NeverFuse;
    impl CostModel for NeverFuse {
        fn name(&self) -> &str {
            "never-fuse"
        }
        fn price(&self, step: &Step) -> u32 {
            if step.op == Some(Op::Ffma) { 100 } else { 1 }
        }
        fn score(&self, program: &Program, _: &Cost) -> u64 {
            program.opcodes().filter(|&op| op == Op::Ffma).count() as u64
        }
    }
    let mut experiment = CompareExperiment::new(Options::default(), Schedule::default());
    experiment.extractors = vec![Extractor::Exact];
    experiment.add_model(Arc::new(NeverFuse));
    experiment.add_model(eggshade::cost_model("cycles").unwrap());
    let program: Program = "(fadd (fmul a b) c)".parse().unwrap();
    let comparison = experiment.run("sum", &program.into()).unwrap();
    let matrix: Vec<_> = comparison.results.iter().map(|entry| &entry.tally.scores[..]).collect();
    assert_eq!(matrix, [[0, 4], [1, 2]]);
    assert!(comparison.to_string().contains("| cycles, exact: 2 cycles"), "{comparison}");
}

#[test]
fn a_region_that_another_target_lacks_is_left_out_and_counted() {
    let wide = ["compare", "--target", "skl", "-e", "(fadd a 1.0@64)", "-e", FACTOR];
    let comparison = findings(&wide);
    assert_eq!(
        (&comparison["regions"], &comparison["left_out"]),
        (&json!(1), &json!({"unsupported by a target": 1}))
    );
}

#[test]
fn opt_takes_every_model_and_extractor() {
    let models = ["nodes", "instructions", "latency", "registers", "cost/models/example.toml"];
    let choices = models.map(|model| ["--cost", model]).into_iter();
    for choice in choices.chain(["tree", "greedy", "exact"].map(|name| ["--extractor", name])) {
        let record = findings(&[&["opt", "-e", "(fadd (fmul a b) c)"], &choice[..]].concat());
        // A fused instruction needs all three inputs at once.
        let instructions = if choice[1] == "registers" { 2 } else { 1 };
        assert_eq!(record["after"]["instructions"], instructions, "{choice:?}");
    }
}

#[test]
fn latency_balances_a_sum_and_register_pressure_chains_it() {
    let chain = "(fadd (fadd (fadd (fadd (fadd (fadd (fadd a b) c) d) e) f) g) h)";
    let tree = "(fadd (fadd (fadd a b) (fadd c d)) (fadd (fadd e f) (fadd g h)))";
    for (model, given, ideal) in [("latency", chain, tree), ("registers", tree, chain)] {
        let record = |expr| findings(&["opt", "--cost", model, "--float", "fast", "-e", expr]);
        let (found, ideal) = (record(given), record(ideal)["before"][model].as_u64().unwrap());
        let [before, after] = ["before", "after"].map(|side| found[side][model].as_u64().unwrap());
        assert!(after <= ideal + ideal / 4 && after < before, "{model}: {before} -> {after}");
    }
}

#[test]
fn slips_are_pointed_out_and_one_bad_input_stops_nothing() {
    for (args, words) in [
        (["saturate", "--sweep", "sed=1"], "did you mean `seed`?"),
        (["saturate", "--sweep", "seed=x"], "expected a whole number"),
        (["saturate", "--sweep", "seed"], "has no values"),
        (["compare", "--models", "latancy"], "did you mean `latency`?"),
        (["compare", "--models", "cycles@tg"], "did you mean `tgl`?"),
        (["compare", "--extractors", "gready"], "did you mean `greedy`?"),
    ] {
        let message = eggshade([&args[..], &["-e", FACTOR]].concat()).fails(2);
        assert!(message.contains(words), "{message}");
    }
    let run = eggshade(["compare", "-e", "(fadd", "-e", FACTOR]);
    assert!(run.stdout.starts_with("Regions: 1."), "{}", run.stdout);
    assert!(run.fails(1).contains("expr1"));
}
