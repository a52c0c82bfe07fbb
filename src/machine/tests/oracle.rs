//! Compares simulated code with the interpreter.

use fastrand::Rng;

use crate::ir::{Denormals, Input, Kind, Op, Program, Scalar, Size};
use crate::machine::{Assembly, Machine};

/// Whether the code for `op` may differ from the interpreter in rounding.
pub fn approximates(op: Op, n: Size) -> bool {
    use Op::{Fdiv, Flrp, Fmod, Fpow, Frem};
    matches!(op, Fdiv | Fmod | Frem | Fpow | Flrp)
        || n == Size::B64 && op.is_float() && op.is_slow()
}

/// An edge case or a random value of a type.
pub fn sample(kind: Kind, size: Size, rng: &mut Rng) -> Scalar {
    if kind == Kind::Float && size.holds_floats() && rng.u8(..4) > 0 {
        let ordinary = [0.0, 1.0, 0.5, 1.5, 2.5, 255.0, 65519.0, 3e9];
        let tiny = size.min_normal();
        let edges = [&ordinary[..], &[tiny, tiny / 8.0, size.float_max(), f64::INFINITY, f64::NAN]]
            .concat();
        let magnitude =
            if rng.u8(..3) == 0 { edges[rng.usize(..edges.len())] } else { 4.0 * rng.f64() };
        return Scalar::from_float(size, if rng.bool() { magnitude } else { -magnitude });
    }
    let bits = match rng.u8(..6) {
        0 => rng.u64(..3),
        1 => rng.u64(..40),
        2 => (1u64 << rng.u32(..size.bits())).wrapping_add(rng.u64(..3)).wrapping_sub(1),
        3 => size.sign_bit() - rng.u64(..2),
        _ => rng.u64(..) >> rng.u32(..64).saturating_sub(24),
    };
    Scalar::new(size, if rng.u8(..4) == 0 { bits.wrapping_neg() } else { bits })
}

fn sample_input(input: &Input, rng: &mut Rng) -> Scalar {
    let kind = input.ty.kind;
    let mut samples = (0..100).map(|_| input.facts.nearest(sample(kind, input.ty.size, rng), kind));
    samples.find_map(|sample| sample).expect("the facts admit some value")
}

/// Random inputs for each lane.
pub fn sample_lanes(program: &Program, lanes: usize, rng: &mut Rng) -> Vec<Vec<Scalar>> {
    let first: Vec<Scalar> = program.inputs.iter().map(|input| sample_input(input, rng)).collect();
    let mut lane = || {
        let value = |(input, &first): (&Input, _)| {
            if input.uniform { first } else { sample_input(input, rng) }
        };
        program.inputs.iter().zip(&first).map(value).collect()
    };
    (0..lanes).map(|_| lane()).collect()
}

/// Whether the source languages give `op` no meaning on these operands.
fn undefined(op: Op, args: &[Scalar]) -> bool {
    let leaves_word = |offset: Scalar, width: Scalar| offset.bits() + width.bits() > 32;
    match op {
        Op::Idiv | Op::Udiv | Op::Irem | Op::Imod | Op::Umod => args[1].bits() == 0,
        Op::UbitfieldExtract | Op::IbitfieldExtract => leaves_word(args[1], args[2]),
        Op::BitfieldInsert => leaves_word(args[2], args[3]),
        _ => false,
    }
}

/// What the code must give for one output.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Bits(Scalar),
    /// All NaNs count as one.
    Nan,
    /// This value, give or take so much.
    Near(f64, f64),
    Anything,
}

/// Vulkan's bound on the error of an approximated operation, where it gives one.
fn approximation(op: Op, args: &[Scalar], exact: Scalar) -> Expected {
    let (size, result) = (exact.size(), exact.float());
    let [a, b, c] = [0, 1, 2].map(|slot| args.get(slot).map_or(1.0, |arg| arg.float()));
    // Doubles have no transcendentals in Vulkan; they are computed as singles.
    let single = op.is_transcendental() && size == Size::B64;
    let size = if single { Size::B32 } else { size };
    let ordinary = |x: f64| (4.0 * size.min_normal()..size.float_max() / 4.0).contains(&x.abs());
    let error = match op {
        Op::Frcp | Op::Frsq | Op::Fsqrt if result.is_nan() => return Expected::Nan,
        Op::Frcp | Op::Frsq | Op::Fsqrt if a == 0.0 || a.is_infinite() => {
            return Expected::Bits(exact);
        }
        Op::Frcp | Op::Frsq | Op::Fsqrt if ordinary(result) => 2.5 * result,
        _ if ![a, b, c, result].into_iter().all(ordinary) => return Expected::Anything,
        Op::Fdiv => 2.5 * result,
        Op::Flrp => 4.0 * (a.abs() + (a * c).abs() + (b * c).abs()),
        // The quotient's error can carry it across an integer, and the result by a whole `b`.
        Op::Fmod | Op::Frem
            if (a / b - (a / b).round()).abs() > 4.0 * size.epsilon() * (a / b).abs() =>
        {
            4.0 * (a.abs() + b.abs())
        }
        Op::Fpow if a > 0.0 && (b.abs() < 16.0) => {
            (4.0 + 4.0 * b.abs() + 6.0 * (b * a.log2()).abs()) * result
        }
        Op::Fexp2 => (3.0 + 2.0 * a.abs()) * result,
        Op::Flog2 | Op::Fsin | Op::Fcos => {
            4.0 + 3.0 * result.abs() + a.abs() * f64::from(op != Op::Flog2)
        }
        _ => return Expected::Anything,
    };
    Expected::Near(result, error.abs() * size.epsilon())
}

/// What the interpreter says of each output. What follows from an inexact or undefined value is open.
fn expectations(program: &Program, inputs: &[Scalar]) -> Vec<Expected> {
    let flushes = program.denormals == Denormals::Flush;
    let eval = if flushes { Op::eval_flushing } else { Op::eval };
    let trace = program.trace_with(
        |index, _| inputs[index].bits(),
        |_, operation, n, args| eval(operation.op, n, args),
    );
    let mut expected: Vec<Expected> = Vec::with_capacity(trace.len());
    for (value, node) in program.nodes() {
        let exact = program.scalar(value, &trace);
        let Some(operation) = node.operation() else {
            expected.push(Expected::Bits(exact));
            continue;
        };
        let (op, n) = (operation.op, program.shared_size(operation));
        let args: Vec<Scalar> =
            operation.args().iter().map(|&arg| program.scalar(arg, &trace)).collect();
        let bits: Vec<u64> = args.iter().map(|arg| arg.bits()).collect();
        let of = |slot: usize| expected[operation.args()[slot].index()];
        let certain = |slot: usize| match of(slot) {
            Expected::Bits(_) => true,
            Expected::Nan => op.operands()[slot].kind == Kind::Float || op.copies(slot),
            Expected::Near(..) | Expected::Anything => false,
        };
        let is_denormal =
            |slot: usize| op.operands()[slot].kind == Kind::Float && args[slot].is_denormal();
        expected.push(match op {
            _ if !(0..args.len()).all(certain) || undefined(op, &args) => Expected::Anything,
            // The simulator keeps denormal halves.
            _ if flushes && exact.size() == Size::B16 && op.eval(n, &bits) != exact.bits() => {
                Expected::Anything
            }
            Op::Mov => of(0),
            Op::Bcsel => of(if args[0].bits() != 0 { 1 } else { 2 }),
            // An operand may be flushed, but need not be.
            _ if flushes && (0..args.len()).any(is_denormal) => Expected::Anything,
            _ if approximates(op, n) => approximation(op, &args, exact),
            _ if op.result().kind == Kind::Float && exact.float().is_nan() => Expected::Nan,
            _ => Expected::Bits(exact),
        });
    }
    program.outputs.iter().map(|output| expected[output.value.index()]).collect()
}

/// How many results could be compared, or the first that is wrong.
type Outcome = Result<usize, String>;

/// Runs `assembly`, and compares its results with those of `program`.
fn compare(program: &Program, assembly: &Assembly, lanes: &[Vec<Scalar>]) -> Outcome {
    let arrival = |(name, _)| program.inputs().position(|input| input.0 == name).unwrap();
    let arrivals: Vec<usize> = assembly.inputs().map(arrival).collect();
    let ordered: Vec<Vec<Scalar>> =
        lanes.iter().map(|lane| arrivals.iter().map(|&index| lane[index]).collect()).collect();
    let results = assembly.simulate(&ordered).map_err(|fault| fault.to_string())?;

    let mut compared = 0;
    for (inputs, results) in lanes.iter().zip(results) {
        for (expected, (name, _)) in
            expectations(program, inputs).into_iter().zip(program.outputs())
        {
            let got = results[assembly.outputs().position(|output| output.0 == name).unwrap()];
            let right = match expected {
                Expected::Bits(bits) => got == bits,
                Expected::Nan => got.float().is_nan(),
                Expected::Near(value, error) => (got.float() - value).abs() <= error,
                Expected::Anything => continue,
            };
            if !right {
                return Err(format!("{name} is {got:x?}, not {expected:x?}, for {inputs:x?}"));
            }
            compared += 1;
        }
    }
    Ok(compared)
}

/// Validates `text` and runs it for `threads` threads, of which the last is not full.
pub fn check_text(program: &Program, text: &str, machine: &Machine, threads: usize) -> Outcome {
    let assembly = Assembly::parse(text, machine).map_err(|fault| fault.to_string())?;
    assembly.validate().map_err(|fault| fault.to_string())?;
    let (mut rng, width) = (Rng::with_seed(text.len() as u64), machine.simd().lanes() as usize);
    let lanes =
        (0..threads).map(|thread| if thread > 0 && thread + 1 == threads { 3 } else { width });
    lanes.map(|lanes| compare(program, &assembly, &sample_lanes(program, lanes, &mut rng))).sum()
}

/// Compiles `program`, checks the code and its figures, and returns how many results were compared.
#[track_caller]
pub fn check(program: &Program, machine: &Machine, threads: usize) -> usize {
    let compiled = machine.compile(program).unwrap();
    let (text, cost) = (compiled.assembly(program), compiled.cost());
    let context = || format!("{machine:?}\n{program}\n{text}");
    let uncounted = |line: &&str| ["//", "sync", "nop"].iter().any(|start| line.starts_with(start));
    let counted = text.lines().filter(|line| !uncounted(line)).count();
    assert_eq!(counted, cost.instructions as usize, "{}", context());
    assert_eq!(machine.cycles(program), Ok(cost.cycles));
    check_text(program, &text, machine, threads)
        .unwrap_or_else(|fault| panic!("{fault}\n{}", context()))
}
