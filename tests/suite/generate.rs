//! Random programs and random inputs, for the property tests and the fuzzer alike.
//!
//! A program is a function of a string of bytes, so proptest can shrink it and libFuzzer can steer it.

use std::fmt::Write;
use std::sync::LazyLock;

use eggshade::{Builder, EvalError, Kind, Op, Program, Scalar, Size, Type};
use fastrand::Rng;

const MAX_STEPS: usize = 40;

const FLOATS: &[&str] = &[
    "0.0", "1.0", "-1.0", "2.0", "0.5", "-0.0", "3.0", "0.25", "-2.0", "0.1", "255.0", "4.0",
    "inf", "-inf", "nan", "1e-40", "3e38", "1e-5",
];
/// The first `FLOATS` are ordinary numbers.
const TAME_FLOATS: usize = 10;
const INTEGERS: &[i64] = &[
    0,
    1,
    -1,
    2,
    3,
    4,
    5,
    7,
    8,
    15,
    16,
    24,
    31,
    32,
    33,
    0x7f,
    0x80,
    0xff,
    0x100,
    0xff00,
    0x7fff,
    0xffff,
    -2,
    -16,
    0x7fff_ffff,
    -0x8000_0000,
    0x3f80_0000,
    i64::MIN,
];
const FLOAT_FACTS: &[&str] = &[
    "",
    "",
    "",
    " finite",
    " number",
    " nonzero",
    " (range 0.0 1.0)",
    " (range 0.5 4.0)",
    " (range -2.0 -0.0 nan)",
    " finite integral",
    " uniform",
];
const INTEGER_FACTS: &[&str] =
    &["", "", "", " nonzero", " (range 0 100)", " (range 1 7)", " (bits 0x3 0x0)", " uniform"];

/// What shaders mostly hold, and so what rules mostly match.
const COMMON: &str = "fadd fadd fadd fmul fmul fmul ffma fneg fneg fabs fsat fmin fmax fsub frcp \
    fsqrt ffloor flt fge feq fneu bcsel bcsel b2f32 b2i32 iadd iadd imul ineg iand iand ior ixor inot \
    ishl ishr ushr ieq ine ilt ult imin umax extract_u8 u2f32 f2i32 u2u16 u2u32";

/// Shapes that are continuous and finite for all finite operands.
const SMOOTH: &[&str] = &[
    "(fadd _ _)",
    "(fadd _ _)",
    "(fadd _ _)",
    "(fmul _ _)",
    "(fmul _ _)",
    "(fmul _ _)",
    "(fsub _ _)",
    "(ffma _ _ _)",
    "(flrp _ _ _)",
    "(fneg _)",
    "(fabs _)",
    "(fsat _)",
    "(fmin _ _)",
    "(fmax _ _)",
    "(fdiv _ (fadd (fabs _) 0.5))",
    "(frcp (fadd (fabs _) 1.0))",
    "(fsqrt (fadd (fabs _) 0.5))",
    "(frsq (fadd (fabs _) 0.5))",
    "(flog2 (fadd (fabs _) 0.5))",
    "(fexp2 (fsat _))",
    "(fsin _)",
];

/// A random program.
pub struct Generated {
    pub text: String,
    pub program: Program,
    /// The same inputs, with every value as an output.
    pub witness: Program,
    /// The outputs of `witness` that are floats whose bits an integer operation reads.
    punned: Vec<usize>,
}

impl Generated {
    /// Whether some value or literal has 64 bits, which not every machine can compute with.
    pub fn has_64_bit_values(&self) -> bool {
        self.witness.outputs().any(|(_, ty)| ty.size == Size::B64) || self.text.contains("@64")
    }

    /// Whether the results depend on which NaN some value is, which nothing promises.
    pub fn reads_a_nans_bits(&self, inputs: &[Scalar]) -> bool {
        let values = self.witness.evaluate(inputs).unwrap();
        self.punned.iter().any(|&index| values[index].float().is_nan())
    }
}

/// Any opcodes at any sizes, with facts and marks.
pub fn any_program(bytes: &[u8]) -> Generated {
    let mut draft = Draft { bytes, ..Draft::default() };
    let stage = draft.pick(&["fragment", "fragment", "compute", "vertex"]);
    writeln!(draft.text, "(stage {stage})").unwrap();
    draft.finish(Draft::any_step)
}

/// 32-bit float arithmetic in which rounding errors stay small.
pub fn smooth_program(bytes: &[u8]) -> Generated {
    Draft { bytes, tame: true, ..Draft::default() }.finish(Draft::smooth_step)
}

/// Floats whose sign of zero or last bit a liberty may change. `?` is a condition.
const CHANGEABLE: &[&str] = &[
    "(bcsel ? 0.0 -1.0)",
    "(bcsel ? -1.0 0.0)",
    "(bcsel ? -0.0 1.0)",
    "(bcsel ? 0.0 _)",
    "(bcsel ? nan _)",
    "(b2f32 ?)",
    "(fneg _)",
    "(fneg _)",
    "(fabs _)",
    "(fsign _)",
    "(fmul _ 0.0)",
    "(fmul _ -1.0)",
    "(fadd _ 0.0)",
    "(fsub _ _)",
    "(fmul _ _)",
    "(fmin _ 0.0)",
];
/// The ways to see what a liberty did to a float.
const OBSERVERS: &[&str] = &[
    "(ilt _ 0)",
    "(ushr _ 31)",
    "(ieq _ 0)",
    "(ine (iand _ 0x80000000) 0)",
    "(flt (ior (iand _ 0x80000000) 0x3f800000) 0.0)",
    "(flt (frcp _) 0.0)",
    "(flt 0.0 (fdiv 1.0 _))",
    "(flt (frsq _) 0.0)",
];

/// Floats that are chosen by conditions and then observed, beside outputs named `exact` that share
/// the conditions but that no liberty touches.
pub fn observing_program(bytes: &[u8]) -> Generated {
    const CONDITIONS: [&str; 2] = ["(fge x0 100.0)", "(flt x1 -50.0)"];
    let text = "(input x0 f32 number)\n(input x1 f32 finite)\n".to_owned();
    let mut draft = Draft { bytes, text, values: vec![(Type::F32, false); 2], ..Draft::default() };
    let mut last = "(bcsel ? 0.0 -1.0)".to_owned();
    for step in 0..1 + draft.below(4) {
        let shape =
            draft.pick(CHANGEABLE).replace('_', &last).replace('?', draft.pick(&CONDITIONS));
        writeln!(draft.text, "(let v{step} {shape})").unwrap();
        last = format!("v{step}");
        let observer = draft.pick(OBSERVERS).replace('_', &last);
        writeln!(draft.text, "(output seen{step} {observer})").unwrap();
    }
    for (index, condition) in CONDITIONS.iter().enumerate() {
        writeln!(draft.text, "(output f32_exact{index} (bcsel {condition} 7.0 3.0))").unwrap();
        writeln!(draft.text, "(output u32_exact{index} (bcsel {condition} 0 0xbf800000))").unwrap();
    }
    let program: Program = draft.text.parse().unwrap();
    Generated { text: draft.text, witness: program.clone(), program, punned: Vec::new() }
}

struct Signature {
    op: Op,
    operands: Vec<Type>,
    result: Type,
}

/// Every opcode at every size, found by asking the builder, so that a new opcode is covered at once.
static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    const SIZES: [u32; 5] = [32, 16, 64, 8, 1];
    let signatures = |&op: &Op| {
        let names = ["a", "b", "c", "d"][..op.arity()].join(" ");
        let call = if extracts(op) { format!("({op} a 0)") } else { format!("({op} {names})") };
        let plain: Program = call.parse().unwrap();
        let kinds: Vec<Kind> = plain.inputs().map(|(_, ty)| ty.kind).collect();
        let kind = plain.outputs().next().unwrap().1.kind;
        (0..SIZES.len().pow(op.arity() as u32)).filter_map(move |number| {
            let size = |index: usize| SIZES[number / SIZES.len().pow(index as u32) % SIZES.len()];
            let operand = |index| type_of(*kinds.get(index).unwrap_or(&Kind::Uint), size(index));
            let operands: Vec<Type> = (0..op.arity()).map(operand).collect();
            let mut builder = Builder::new();
            let zeros: Vec<_> =
                operands.iter().map(|ty| builder.constant(Scalar::new(ty.size, 0))).collect();
            let value = builder.op(op, &zeros).ok()?;
            builder.output("out", value);
            let size = builder.finish().unwrap().outputs().next()?.1.size;
            Some(Signature { op, operands, result: type_of(kind, size.bits()) })
        })
    };
    Op::ALL.iter().flat_map(signatures).collect()
});

fn extracts(op: Op) -> bool {
    op.name().starts_with("extract_")
}

/// The generator tells only floats from integers.
fn type_of(kind: Kind, bits: u32) -> Type {
    match (kind, bits) {
        (_, 1) => Type::BOOL,
        (_, 8) => Type::U8,
        (Kind::Float, 16) => Type::F16,
        (Kind::Float, 32) => Type::F32,
        (Kind::Float, _) => Type::F64,
        (_, 16) => Type::U16,
        (_, 32) => Type::U32,
        _ => Type::U64,
    }
}

#[derive(Default)]
struct Draft<'a> {
    /// The choices not yet made. Past the end, each choice is the first.
    bytes: &'a [u8],
    tame: bool,
    text: String,
    /// The type of each value `xN`, and whether it is still without a user.
    values: Vec<(Type, bool)>,
    punned: Vec<usize>,
}

impl Draft<'_> {
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.bytes.split_off_first().copied().unwrap_or(0)) % count
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn any_step(&mut self) -> (Type, String) {
        let op = if self.one_in(4) {
            self.pick(Op::ALL)
        } else {
            Op::from_name(self.pick(&COMMON.split_whitespace().collect::<Vec<_>>())).unwrap()
        };
        let sizes: Vec<_> = SIGNATURES.iter().filter(|signature| signature.op == op).collect();
        // Mostly 32 bits, or the size of the last value, so that chains form.
        let last = self.values.last().map(|(ty, _)| ty.size);
        let chained = sizes.iter().find(|own| own.operands.last().map(|ty| ty.size) == last);
        let signature = match self.below(8) {
            7 => self.pick(&sizes),
            3.. => chained.unwrap_or(&sizes[0]),
            _ => sizes[0],
        };
        let (mut operands, mut result) = (signature.operands.clone(), signature.result);
        if matches!(op, Op::Bcsel | Op::Mov) {
            result = type_of(self.pick(&[Kind::Float, Kind::Uint]), result.size.bits());
            operands.iter_mut().rev().take(2).for_each(|ty| *ty = result);
        }
        let mut words: Vec<String> = operands.iter().map(|&ty| self.operand(ty)).collect();
        if op == Op::PackHalf2x16Split {
            self.punned.extend(
                words.iter().filter_map(|word| word.strip_prefix('x')?.parse::<usize>().ok()),
            );
        }
        if extracts(op) {
            let part = if op.name().ends_with('8') { 8 } else { 16 };
            words[1] = self.below(result.size.bits() as usize / part).to_string();
        }
        let mark = if self.one_in(12) { "!" } else { "" };
        (result, format!("({op}{mark} {})", words.join(" ")))
    }

    fn smooth_step(&mut self) -> (Type, String) {
        let mut pieces = self.pick(SMOOTH).split('_');
        let first = pieces.next().unwrap().to_owned();
        (Type::F32, pieces.fold(first, |text, piece| text + &self.operand(Type::F32) + piece))
    }

    fn operand(&mut self, ty: Type) -> String {
        let puns = !self.tame && self.one_in(24);
        let fits = |own: Type| own == ty || (puns && own.size == ty.size);
        let recent: Vec<usize> =
            (0..self.values.len()).rev().filter(|&index| fits(self.values[index].0)).collect();
        let index = match self.below(10) {
            0..=1 => return self.literal(ty),
            choice if choice == 2 || recent.is_empty() => self.input(ty),
            3..=6 => self.pick(&recent[..recent.len().min(2)]),
            _ => self.pick(&recent),
        };
        if self.values[index].0.kind == Kind::Float && ty.kind != Kind::Float {
            self.punned.push(index);
        }
        self.values[index].1 = false;
        format!("x{index}")
    }

    fn literal(&mut self, ty: Type) -> String {
        match ty.kind {
            Kind::Bool => self.pick(&["false", "true"]).to_owned(),
            Kind::Float if self.tame => self.pick(&FLOATS[..TAME_FLOATS]).to_owned(),
            Kind::Float => format!("{}@{}", self.pick(FLOATS), ty.size),
            _ => format!(
                "{:#x}@{}",
                Scalar::new(ty.size, self.pick(INTEGERS) as u64).bits(),
                ty.size
            ),
        }
    }

    fn input(&mut self, ty: Type) -> usize {
        let facts = match ty.kind {
            _ if self.tame => self.pick(&["", " finite", " uniform"]),
            Kind::Bool => "",
            Kind::Float => self.pick(FLOAT_FACTS),
            _ => self.pick(INTEGER_FACTS),
        };
        writeln!(self.text, "(input x{} {ty}{facts})", self.values.len()).unwrap();
        self.values.push((ty, false));
        self.values.len() - 1
    }

    fn finish(mut self, step: fn(&mut Self) -> (Type, String)) -> Generated {
        for _ in 0..MAX_STEPS {
            let (ty, expression) = step(&mut self);
            writeln!(self.text, "(let x{} {expression})", self.values.len()).unwrap();
            let shared = self.one_in(16);
            self.values.push((ty, true));
            if shared {
                self.output("shared", self.values.len() - 1);
            }
            if self.bytes.is_empty() {
                break;
            }
        }
        let lets = self.text.lines().filter(|line| !line.starts_with("(output")).map(str::to_owned);
        let all = (0..self.values.len()).map(|index| format!("(output o{index} x{index})"));
        let witness = lets.chain(all).collect::<String>().parse().unwrap();
        for index in 0..self.values.len() {
            if self.values[index].1 {
                self.output("o", index);
            }
        }
        let program = self.text.parse().unwrap_or_else(|error| panic!("{error}\n{}", self.text));
        Generated { text: self.text, program, witness, punned: self.punned }
    }

    fn output(&mut self, stem: &str, index: usize) {
        // An output's name tells how to compare it, since a select has no type of its own.
        let ty = self.values[index].0;
        let mark = ["", "", "", "varying", "varying", "precise"][index % 6];
        writeln!(self.text, "(output {ty}_{stem}{index}{mark} x{index} {mark})").unwrap();
    }
}

/// Draws inputs that a program's facts allow.
pub struct Sampler<'a> {
    program: &'a Program,
    /// The numbers that the program mentions, near which its behaviour changes.
    words: Vec<String>,
    rng: Rng,
}

impl<'a> Sampler<'a> {
    pub fn new(program: &'a Program) -> Sampler<'a> {
        let text = program.to_string();
        let words = text.split([' ', '(', ')', '\n', '@']).map(str::to_owned);
        let words = words.filter(|word| Scalar::parse(word, Type::F64).is_ok()).collect();
        Sampler { program, words, rng: Rng::with_seed(1) }
    }

    /// Edge values and random ones.
    pub fn wild(&mut self) -> Vec<Scalar> {
        self.draw(false)
    }

    /// The same, but with floats from 0.25 to 2 where the facts allow.
    pub fn tame(&mut self) -> Vec<Scalar> {
        self.draw(true)
    }

    fn draw(&mut self, tame: bool) -> Vec<Scalar> {
        const TAME_TRIES: usize = 20;
        let inputs: Vec<_> = self.program.inputs().collect();
        let mut values: Vec<_> = inputs.iter().map(|&(_, ty)| self.value(ty, tame)).collect();
        let mut tries = vec![0; values.len()];
        while let Err(EvalError::Unfit(name)) = self.program.evaluate(&values) {
            let index = inputs.iter().position(|&(own, _)| own == name).unwrap();
            tries[index] += 1;
            assert!(tries[index] < 10_000, "found no value that fits the facts of `{name}`");
            values[index] = self.value(inputs[index].1, tame && tries[index] < TAME_TRIES);
        }
        values
    }

    fn value(&mut self, ty: Type, tame: bool) -> Scalar {
        let (rng, size) = (&mut self.rng, ty.size);
        let is_float = ty.kind == Kind::Float;
        let mentioned = rng.choice(&self.words).and_then(|word| Scalar::parse(word, ty).ok());
        let nudged =
            |value: Scalar, by: i64| Scalar::new(size, value.bits().wrapping_add_signed(by));
        match (rng.u8(..8), mentioned) {
            _ if is_float && tame => Scalar::from_float(size, 0.25 + 1.75 * rng.f64_inclusive()),
            (0, Some(value)) => nudged(value, rng.i64(-1..=1)),
            (0..=1, _) => Scalar::new(size, rng.u64(..)),
            (2..=4, _) if is_float => Scalar::parse(rng.choice(FLOATS).unwrap(), ty).unwrap(),
            (5, _) if is_float => extreme(size, rng),
            _ if is_float => Scalar::from_float(size, 8.0 * rng.f64_inclusive() - 4.0),
            (2..=4, _) => Scalar::new(size, *rng.choice(INTEGERS).unwrap() as u64),
            (5, _) => nudged(Scalar::new(size, 1 << (size.bits() - 1)), rng.i64(-1..=1)),
            _ => Scalar::new(size, rng.u64(..70)),
        }
    }
}

/// One of the smallest denormals or of the largest finite floats, of either sign.
fn extreme(size: Size, rng: &mut Rng) -> Scalar {
    let (step, sign) = (rng.u64(1..4), rng.u64(..2) << (size.bits() - 1));
    let infinity = Scalar::from_float(size, f64::INFINITY).bits();
    Scalar::new(size, sign | if rng.bool() { step } else { infinity - step })
}
