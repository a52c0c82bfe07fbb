//! The fuzz targets. Each takes any bytes, and panics if eggshade breaks a promise on them.

use std::sync::{Arc, LazyLock};

use eggshade::lab::{CompareExperiment, Schedule, SerializedGraph};
use eggshade::report::{Report, ReportOptions, Results};
use eggshade::{
    Assembly, Assumptions, Diagnostic, Effort, Error, Executable, IntoProgram, Machine, Op,
    Optimizer, Options, Program, Rule, RuleSet, Scalar, Simd, Target, WeightedModel, decode_text,
    read_shaders, spirv_words,
};

use crate::promises;

pub type Fuzz = fn(&[u8]);

/// Rules in Mesa's notation have a name of their own so that they get their own seeds and time.
pub const ALL: &[(&str, Fuzz)] = &[
    ("text", text),
    ("nir", shaders),
    ("spirv", module),
    ("rules", rules),
    ("mesa-rules", rules),
    ("mesa-patch", rules),
    ("infix", infix),
    ("graph", graph),
    ("target", target),
    ("cost-model", cost_model),
    ("assembly", assembly),
    ("results", results),
    ("driver-table", driver_table),
    ("assumptions", assumptions),
    ("pipeline", pipeline),
];

/// A refusal must print, and point into the text.
fn check_refusal(fault: &Diagnostic, text: &str) {
    assert!(fault.line() <= text.lines().count() + 1 && !fault.message().is_empty(), "{fault}");
    assert!(fault.to_string().contains('^'));
}

fn check_round_trip(program: &Program) {
    let printed = program.to_string();
    let read = printed.parse::<Program>().unwrap_or_else(|fault| panic!("{fault}\n{printed}"));
    assert_eq!(words(&read.to_string()), words(&printed));
}

/// Text does not say whether a constant output is signed, so its base may change on the way round.
fn words(text: &str) -> Vec<String> {
    let in_decimal = |word: &str| {
        let number = word.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
        number.map_or_else(|| word.to_owned(), |number| number.to_string())
    };
    let spaced = text.replace(')', " )").replace('@', " @");
    spaced.split_whitespace().map(in_decimal).collect()
}

fn text(bytes: &[u8]) {
    let text = decode_text(bytes);
    match text.parse::<Program>() {
        Ok(program) => check_round_trip(&program),
        Err(fault) => check_refusal(&fault, &text),
    }
}

fn assumptions(bytes: &[u8]) {
    static MODULE: LazyLock<Vec<u32>> =
        LazyLock::new(|| eggshade::compile_wgsl(include_str!("../spirv/lit.wgsl")).unwrap());
    let (text, mut options) = (decode_text(bytes), Options::default());
    if let Err(fault) = options.assumptions.add_file("facts", &text) {
        return check_refusal(&fault, &text);
    }
    options.effort = Effort::None;
    let is_accepted = Assumptions::check(&options.assumptions, [&MODULE[..]]).is_ok();
    assert!(Optimizer::new(options).optimize_spirv(&MODULE).is_ok() || !is_accepted);
}

fn infix(bytes: &[u8]) {
    let text = decode_text(bytes);
    match text.as_ref().into_program() {
        Ok(program) => {
            check_round_trip(&program);
            assert!(program.to_glsl().ends_with(";\n"));
        }
        Err(Error::Text(fault)) => check_refusal(&fault, &text),
        Err(error) => panic!("{error}"),
    }
}

/// A graph is refused, or every extractor finds a solution.
fn graph(bytes: &[u8]) {
    static EXPERIMENT: LazyLock<CompareExperiment> =
        LazyLock::new(|| CompareExperiment::new(Options::default(), Schedule::default()));
    match decode_text(bytes).parse::<SerializedGraph>() {
        Ok(graph) => assert!(
            EXPERIMENT.run_graph("fuzz", &graph).extractors.values().all(|own| own.cost >= 0.0)
        ),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

fn shaders(bytes: &[u8]) {
    match read_shaders(bytes, &Machine::default()) {
        Ok(shaders) => {
            shaders.iter().flat_map(|shader| shader.regions()).for_each(check_round_trip)
        }
        Err(Error::Text(fault)) => check_refusal(&fault, &decode_text(bytes)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// Two files with a form feed between them, or one run's own two sides.
fn results(bytes: &[u8]) {
    let text = decode_text(bytes);
    let sides = match text.split_once('\x0c') {
        Some((before, after)) => (Results::parse(before), Results::parse(after)),
        None => (Results::parse_before(&text), Results::parse(&text)),
    };
    match sides {
        (Ok(before), Ok(after)) => {
            let report = Report::new(&before, &after, &ReportOptions::default()).unwrap();
            assert!(!report.to_html().contains("<script"));
            assert!(!(report.to_string() + &report.to_csv()).is_empty());
        }
        (Err(fault), _) | (_, Err(fault)) => check_refusal(&fault, &text),
    }
}

fn driver_table(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match Executable::read_table(&text) {
        Ok(rows) => assert!(rows.iter().all(|(name, row)| text.contains(name) && row.simd > 0)),
        Err(fault) => check_refusal(&fault, &text),
    }
}

/// A quick optimizer with these rules, whose options `adjust` may change.
fn optimizer(rules: RuleSet, adjust: impl FnOnce(&mut Options)) -> Optimizer {
    let mut options = Options::default();
    (options.effort, options.rules) = (Effort::Quick, rules);
    adjust(&mut options);
    Optimizer::new(options)
}

/// A module is refused, or gives one that can be read again and is no dearer.
fn module(bytes: &[u8]) {
    static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| optimizer(RuleSet::builtin(), |_| {}));
    let Ok(words) = spirv_words(bytes) else { return };
    let Ok(result) = OPTIMIZER.optimize_spirv(&words) else { return };
    assert!(result.shader.after.cycles <= result.shader.before.cycles);
    result.shader.regions.iter().for_each(|region| check_round_trip(&region.original));
    let written: Vec<u8> = result.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    read_shaders(&written, OPTIMIZER.machine()).unwrap_or_else(|error| panic!("{error}"));
}

/// Reads the rules, and applies the first to its own left side where that is a program too.
fn rules(bytes: &[u8]) {
    let (text, mut set) = (decode_text(bytes), RuleSet::empty());
    let faults = set.add_readable("fuzz", &text).unwrap_or_else(|error| error.faults);
    faults.iter().for_each(|fault| check_refusal(fault, &text));
    for rule in set.rules() {
        Rule::read("fuzz", &rule.to_string()).unwrap_or_else(|error| panic!("{error}"));
        for mesa in rule.to_mesa().into_iter().chain(rule.mesa_source()) {
            Rule::read("fuzz", &mesa).unwrap_or_else(|error| panic!("{rule}: {error}"));
        }
    }
    let Some(first) = set.rules().first() else { return };
    let printed = first.to_string();
    let left = printed.split_once(first.name()).and_then(|(_, rest)| rest.split("=>").next());
    if let Ok(program) = left.unwrap_or_default().trim_end_matches('<').parse::<Program>()
        && let Ok(result) = optimizer(set, |_| {}).optimize_expr(program)
    {
        assert!(result.after.cycles <= result.before.cycles);
    }
}

/// Reads a target, and compiles for it each opcode that the file mentions, and a few more.
fn target(bytes: &[u8]) {
    let text = decode_text(bytes);
    let target = match Target::from_toml(&text) {
        Ok(target) => target,
        Err(fault) => return check_refusal(&fault, &text),
    };
    let optimizer = optimizer(RuleSet::empty(), |options| options.target = target);
    let mentioned = Op::ALL.iter().filter(|op| text.contains(op.name()));
    let calls =
        mentioned.map(|op| format!("({op} {})", ["a", "3", "c", "d"][..op.arity()].join(" ")));
    for program in calls.chain([MIXED.to_owned()]) {
        if let Ok(result) = optimizer.optimize_expr(program.as_str()) {
            assert!(optimizer.assembly(&result.program).is_ok());
        }
    }
}

const MIXED: &str = "(bcsel (ilt (imul n 3) m) (fadd (fmul a 0.3) (fneg b)) (fsat (fsqrt a)))";

fn cost_model(bytes: &[u8]) {
    let text = decode_text(bytes);
    match WeightedModel::from_toml(&text) {
        Ok(model) => {
            let optimizer = optimizer(RuleSet::empty(), |options| options.cost = Arc::new(model));
            optimizer.optimize_expr(MIXED).unwrap();
        }
        Err(fault) => check_refusal(&fault, &text),
    }
}

/// Reads, validates and runs the code for the oldest and the newest machine.
fn assembly(bytes: &[u8]) {
    let text = decode_text(bytes);
    for (target, simd) in [("skl", Simd::Eight), ("dg2", Simd::Sixteen), ("lnl", Simd::ThirtyTwo)] {
        let run = || {
            let code = Assembly::parse(&text, &Machine::new(target.parse().unwrap(), simd))?;
            let lane: Vec<_> =
                code.inputs().map(|(_, ty)| Scalar::new(ty.size, 0x4049_0fdb)).collect();
            code.latency();
            // The simulator has to survive illegal code too.
            let (legal, lanes) = (code.validate(), code.simulate(&[&lane, &lane])?);
            assert!(lanes.iter().all(|lane| lane.len() == code.outputs().len()));
            legal
        };
        run().unwrap_or_else(|fault| check_refusal(&fault, &text));
    }
}

/// A generated program through the optimizer, judged by the interpreter and the simulator.
fn pipeline(bytes: &[u8]) {
    let [check, choices @ ..] = bytes else { return };
    match check % 4 {
        1 => promises::loose_keeps_what_is_marked(choices),
        2 => promises::loose_stays_close(choices),
        3 => promises::a_liberty_reaches_no_other_value(choices),
        _ => promises::exact_keeps_every_bit(choices),
    }
}
