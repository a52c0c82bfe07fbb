//! What the optimizer promises of any program. Each check takes a string of choices, which picks
//! the options and the program, and panics if the promise is broken.

use std::sync::OnceLock;

use eggshade::lab::bench::Graph;
use eggshade::{
    Assembly, Effort, Error, Extractor, FloatMode, Op, Optimized, Optimizer, Options, Program,
    Scalar, Size, Stage, Type,
};

use crate::generate::{Generated, Sampler, any_program, observing_program, smooth_program};

const SAMPLES: usize = 100;
const MACHINES: [(&str, &str); 8] = [
    ("tgl", "8"),
    ("skl", "8"),
    ("dg2", "8"),
    ("icl", "16"),
    ("skl", "16"),
    ("dg2", "16"),
    ("lnl", "16"),
    ("lnl", "32"),
];

/// The names and sizes of a program's outputs. Their kinds are only guesses, which may change.
pub fn ports(program: &Program) -> Vec<(&str, Size)> {
    program.outputs().map(|(name, ty)| (name, ty.size)).collect()
}

fn optimizer(float: FloatMode, choice: u8) -> &'static Optimizer {
    static ALL: [[OnceLock<Optimizer>; MACHINES.len()]; 3] =
        [const { [const { OnceLock::new() }; _] }; _];
    let machine = usize::from(choice) % MACHINES.len();
    ALL[float as usize][machine].get_or_init(|| {
        let mut options = Options::default();
        options.target = MACHINES[machine].0.parse().unwrap();
        options.simd = MACHINES[machine].1.parse().unwrap();
        options.float = float;
        options.effort = if machine.is_multiple_of(2) { Effort::Default } else { Effort::Quick };
        Optimizer::new(options)
    })
}

/// The result, unless the machine lacks a type, after the checks that hold in every mode.
fn optimize(optimizer: &Optimizer, generated: &Generated) -> Option<Optimized> {
    let mut result = match optimizer.optimize_expr(generated.program.clone()) {
        Err(Error::Unsupported(_)) if generated.has_64_bit_values() => return None,
        result => result.unwrap_or_else(|error| panic!("{error}\n{}", generated.text)),
    };
    // What users get is the printed program.
    result.program = result.program.to_string().parse().unwrap();
    let (before, after) = (&generated.program, &result.program);
    let both = format!("{before}\nbecame\n{after}");
    assert!(result.after.cycles <= result.before.cycles, "dearer:\n{both}");
    assert!(result.statistics.unsound_rules.is_empty(), "{:?}:\n{both}", result.statistics);
    assert!(before.inputs().eq(after.inputs()) && ports(before) == ports(after), "{both}");
    Some(result)
}

/// Compares the bits of the outputs that `is_promised` picks by name, all NaNs counting as one.
fn assert_same_bits(generated: &Generated, after: &Program, is_promised: impl Fn(&str) -> bool) {
    let before = &generated.program;
    let mut sampler = Sampler::new(before);
    for _ in 0..SAMPLES {
        let inputs = sampler.wild();
        if generated.reads_a_nans_bits(&inputs) {
            continue;
        }
        let [want, got] = [before, after].map(|program| program.evaluate(&inputs).unwrap());
        for ((name, _), (want, got)) in before.outputs().zip(want.into_iter().zip(got)) {
            assert!(
                !is_promised(name) || same_bits(name, want, got),
                "at {inputs:x?}, {name} is {got:x?}, not {want:x?}:\n{before}\nbecame\n{after}"
            );
        }
    }
}

/// `name` is that of a generated output, which starts with its type.
fn same_bits(name: &str, a: Scalar, b: Scalar) -> bool {
    a == b || (name.starts_with('f') && a.float().is_nan() && b.float().is_nan())
}

pub fn exact_keeps_every_bit(choices: &[u8]) {
    let [machine, choices @ ..] = choices else { return };
    let generated = any_program(choices);
    let optimizer = optimizer(FloatMode::Exact, *machine);
    let Some(result) = optimize(optimizer, &generated) else { return };
    assert_same_bits(&generated, &result.program, |_| true);
    // The guard would hide a wrong rule, and in this mode it has nothing else to catch.
    assert_eq!(result.statistics.rejected, 0, "the guard struck:\n{}", generated.program);
    assert_code_agrees(&generated, &result.program, optimizer);
}

/// The assembly of `after`, read back and simulated, computes the generated program.
fn assert_code_agrees(generated: &Generated, after: &Program, optimizer: &Optimizer) {
    let (before, text) = (&generated.program, optimizer.assembly(after).unwrap());
    let blame = |fault| -> ! { panic!("{fault}\n{after}\n{text}") };
    let code = Assembly::parse(&text, optimizer.machine()).unwrap_or_else(|fault| blame(fault));
    code.validate().unwrap_or_else(|fault| blame(fault));
    let mut sampler = Sampler::new(before);
    for _ in 0..SAMPLES / 10 {
        let inputs = sampler.wild();
        let named = |name| inputs[before.inputs().position(|(own, _)| own == name).unwrap()];
        let lane: Vec<_> = code.inputs().map(|(name, _)| named(name)).collect();
        let outputs = code.simulate(&[lane]).unwrap_or_else(|fault| blame(fault)).concat();
        if generated.reads_a_nans_bits(&inputs) || may_differ(generated, after) {
            continue;
        }
        for ((name, _), want) in before.outputs().zip(before.evaluate(&inputs).unwrap()) {
            let got = outputs[code.outputs().position(|(own, _)| own == name).expect(name)];
            assert!(
                same_bits(name, want, got),
                "at {inputs:x?}, {name} is {got:x?}, not {want:x?}:\n{after}\n{text}"
            );
        }
    }
}

/// Whether the hardware only approximates some operation, or has operands on which it is undefined.
/// The back end's own tests judge those one at a time.
fn may_differ(generated: &Generated, program: &Program) -> bool {
    use Op::{Fcos, Fdiv, Fexp2, Flog2, Flrp, Fmod, Fpow, Frcp, Frem, Frsq, Fsin, Fsqrt};
    let has_doubles = generated.witness.outputs().any(|(_, ty)| ty == Type::F64);
    program.opcodes().any(|op| {
        matches!(op, Fdiv | Fmod | Frem | Fpow | Flrp)
            || matches!(op, Op::Idiv | Op::Udiv | Op::Irem | Op::Imod | Op::Umod)
            || matches!(op, Op::UbitfieldExtract | Op::IbitfieldExtract | Op::BitfieldInsert)
            || (has_doubles && matches!(op, Frcp | Frsq | Fsqrt | Fexp2 | Flog2 | Fsin | Fcos))
    })
}

fn loose_optimizer(choice: u8) -> &'static Optimizer {
    optimizer(if choice < 160 { FloatMode::Relaxed } else { FloatMode::Fast }, choice)
}

pub fn loose_keeps_what_is_marked(choices: &[u8]) {
    let [options, choices @ ..] = choices else { return };
    let generated = any_program(choices);
    let Some(result) = optimize(loose_optimizer(*options), &generated) else { return };
    assert_same_bits(&generated, &result.program, |name| {
        let is_position = generated.program.stage() == Stage::Vertex && !name.ends_with("varying");
        is_position || name.ends_with("precise")
    });
}

pub fn a_liberty_reaches_no_other_value(choices: &[u8]) {
    let [options, choices @ ..] = choices else { return };
    let generated = observing_program(choices);
    let optimizer = loose_optimizer(*options);
    let is_promised = |name: &str| name.contains("exact");
    assert_same_bits(&generated, &optimize(optimizer, &generated).unwrap().program, is_promised);
    // The guard would hide a wrong union, so one round is also run without it.
    let graph = Graph::saturate(optimizer, &generated.program);
    assert_same_bits(&generated, &graph.extract(Extractor::Greedy).unwrap(), is_promised);
}

pub fn loose_stays_close(choices: &[u8]) {
    /// Beyond this, the sine of a value hardly depends on anything but its rounding.
    const LARGEST: f64 = 100.0;
    let [options, choices @ ..] = choices else { return };
    let generated = smooth_program(choices);
    let after = optimize(loose_optimizer(*options), &generated).unwrap().program;
    let before = &generated.program;
    let mut sampler = Sampler::new(before);
    for _ in 0..SAMPLES {
        let inputs = sampler.tame();
        let values = generated.witness.evaluate(&inputs).unwrap();
        // A difference of large values is only as good as they are.
        let largest = values.iter().map(|value| value.float().abs()).fold(1.0, f64::max);
        let [want, got] = [before, &after].map(|program| program.evaluate(&inputs).unwrap());
        let is_close = |(a, b): (&Scalar, &Scalar)| (a.float() - b.float()).abs() <= 1e-3 * largest;
        assert!(
            largest > LARGEST || want.iter().zip(&got).all(is_close),
            "at {inputs:x?}, {got:x?} is far from {want:x?}:\n{before}\nbecame\n{after}"
        );
    }
}
