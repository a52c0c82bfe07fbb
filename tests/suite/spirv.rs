//! SPIR-V modules, with nothing but Rust: what is kept, what is refused, and `Invariance::Isolate`.

use std::sync::Arc;

use ::spirv::{Decoration, ExecutionMode, Op};
use eggshade::{
    Driver, DriverError, Effort, Error, Executable, Invariance, OptimizedModule, Optimizer,
    Options, Program, Scalar,
};

use crate::support::{Run, Scratch, command, in_crate};

pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The opcode and the operands of each instruction.
pub fn instructions(words: &[u32]) -> Vec<(u32, &[u32])> {
    let (mut rest, mut all) = (&words[5..], Vec::new());
    while let Some(first) = rest.first() {
        let (own, later) = rest.split_at((first >> 16) as usize);
        all.push((first & 0xffff, &own[1..]));
        rest = later;
    }
    all
}

pub fn count(words: &[u32], op: Op) -> usize {
    instructions(words).iter().filter(|(opcode, _)| *opcode == op as u32).count()
}

fn optimize(words: &[u32]) -> Result<OptimizedModule, Error> {
    Optimizer::default().optimize_spirv(words)
}

pub fn blend() -> Vec<u32> {
    eggshade::compile_wgsl(include_str!("../spirv/blend.wgsl")).unwrap()
}

/// A fragment shader in the making, with four float inputs and an output.
struct Assembly {
    /// The execution modes and decorations, and the functions.
    notes: Vec<u32>,
    code: Vec<u32>,
    bound: u32,
}

const MAIN: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const BOOL: u32 = 4;
const SIGNATURE: u32 = 5;
const OUTPUT: u32 = 8;
const INPUTS: [u32; 4] = [9, 10, 11, 12];
/// No instruction has this opcode.
const UNKNOWN: u32 = 0x7ff0;

pub fn push(words: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | opcode);
    words.extend(operands);
}

impl Assembly {
    fn new() -> Assembly {
        let mut assembly = Assembly { notes: Vec::new(), code: Vec::new(), bound: 13 };
        assembly.begin(MAIN);
        assembly
    }

    fn fresh(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn add(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op as u32, operands);
    }

    fn value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.add(op, &[&[ty, id], operands].concat());
        id
    }

    fn begin(&mut self, function: u32) {
        let label = self.fresh();
        self.add(Op::Function, &[VOID, function, 0, SIGNATURE]);
        self.add(Op::Label, &[label]);
    }

    fn end(&mut self) {
        self.add(Op::Return, &[]);
        self.add(Op::FunctionEnd, &[]);
    }

    /// `a*b*d + c*d*a + d*a*a`, which factors in a way that Mesa does not find, and the ids of its operations.
    fn gain(&mut self) -> (u32, std::ops::Range<u32>) {
        let [a, b, c, d] = INPUTS.map(|input| self.value(Op::Load, FLOAT, &[input]));
        let terms = [[a, b, d], [c, d, a], [d, a, a]].map(|[x, y, z]| {
            let product = self.value(Op::FMul, FLOAT, &[x, y]);
            self.value(Op::FMul, FLOAT, &[product, z])
        });
        let sum = terms
            .into_iter()
            .reduce(|sum, term| self.value(Op::FAdd, FLOAT, &[sum, term]))
            .unwrap();
        (sum, d + 1..self.bound)
    }

    fn words(&self) -> Vec<u32> {
        let mut words = vec![::spirv::MAGIC_NUMBER, 0x0001_0400, 0, self.bound, 0];
        let mut add = |op: Op, operands: &[u32]| push(&mut words, op as u32, operands);
        add(Op::Capability, &[1]);
        add(Op::MemoryModel, &[0, 1]);
        add(
            Op::EntryPoint,
            &[&[4, MAIN, u32::from_le_bytes(*b"main"), 0, OUTPUT], &INPUTS[..]].concat(),
        );
        words.extend(&self.notes);
        let mut add = |op: Op, operands: &[u32]| push(&mut words, op as u32, operands);
        add(Op::TypeVoid, &[VOID]);
        add(Op::TypeFloat, &[FLOAT, 32]);
        add(Op::TypeBool, &[BOOL]);
        add(Op::TypeFunction, &[SIGNATURE, VOID]);
        add(Op::TypePointer, &[6, 1, FLOAT]);
        add(Op::TypePointer, &[7, 3, FLOAT]);
        add(Op::Variable, &[7, OUTPUT, 3]);
        INPUTS.iter().for_each(|&input| add(Op::Variable, &[6, input, 1]));
        [&words[..], &self.code].concat()
    }
}

/// A module that stores [`Assembly::gain`], with notes that may name its operations.
fn gain_with(notes: impl FnOnce(&mut Vec<u32>, std::ops::Range<u32>)) -> Vec<u32> {
    let mut assembly = Assembly::new();
    let (sum, operations) = assembly.gain();
    assembly.add(Op::Store, &[OUTPUT, sum]);
    assembly.end();
    notes(&mut assembly.notes, operations);
    assembly.words()
}

fn decorated(decoration: &[u32]) -> Vec<u32> {
    gain_with(|notes, ids| {
        ids.for_each(|id| push(notes, Op::Decorate as u32, &[&[id], decoration].concat()))
    })
}

#[test]
fn a_rewritten_module_reads_back_cheaper_and_equal() {
    let words = gain_with(|_, _| {});
    let module = optimize(&words).unwrap();
    assert_eq!((module.shader.before.instructions, module.shader.after.instructions), (8, 4));
    let read = |words: &[u32]| {
        eggshade::read_shaders(&bytes_of(words), &Default::default()).unwrap()[0].regions()[0]
            .clone()
    };
    let (before, after) = (read(&words), read(&module.words));
    assert_eq!(after.opcodes().count(), 4);
    let at_three = |program: &Program| program.evaluate(&[Scalar::from(3.0f32); 4]).unwrap();
    assert_eq!(at_three(&after), at_three(&before));
}

#[test]
fn an_instruction_that_is_kept_takes_the_rewritten_operands() {
    for kept in ["fract(sin(step(0.5, gain) + p.z) * 43758.5453)", "smoothstep(p.y, p.z, gain)"] {
        let source = format!(
            "@fragment fn f(@location(0) p: vec4f) -> @location(0) f32 {{
                let gain = p.x * p.y * p.w + p.z * p.w * p.x + p.w * p.x * p.x;
                return {kept};
            }}"
        );
        let result = optimize(&eggshade::compile_wgsl(&source).unwrap()).unwrap();
        let written = optimize(&result.words).unwrap().shader.before.instructions;
        assert!(written < result.shader.before.instructions, "{kept}");
        assert_eq!(written, result.shader.after.instructions, "{kept}");
    }
}

#[test]
fn every_entry_point_is_inlined_and_rewritten() {
    let (words, module) = (blend(), optimize(&blend()).unwrap());
    assert_eq!(module.warnings, [""; 0]);
    assert_eq!([Op::Function, Op::FunctionCall].map(|op| count(&module.words, op)), [2, 0]);
    assert_eq!(count(&module.words, Op::EntryPoint), count(&words, Op::EntryPoint));
    assert!(module.shader.after.cycles < module.shader.before.cycles);
}

#[test]
fn nothing_to_gain_comes_back_word_for_word() {
    let mut options = Options::default();
    options.effort = Effort::None;
    assert_eq!(Optimizer::new(options).optimize_spirv(&blend()).unwrap().words, blend());
    // The driver fuses this itself.
    let mut assembly = Assembly::new();
    let [a, b, c, _] = INPUTS.map(|input| assembly.value(Op::Load, FLOAT, &[input]));
    let product = assembly.value(Op::FMul, FLOAT, &[a, b]);
    let sum = assembly.value(Op::FAdd, FLOAT, &[product, c]);
    assembly.add(Op::Store, &[OUTPUT, sum]);
    assembly.end();
    let module = optimize(&assembly.words()).unwrap();
    assert_eq!((module.words, module.shader.after), (assembly.words(), module.shader.before));
}

#[test]
fn the_byte_order_is_kept() {
    let swapped = |words: &[u32]| words.iter().map(|word| word.swap_bytes()).collect::<Vec<_>>();
    let words = gain_with(|_, _| {});
    assert_eq!(
        optimize(&swapped(&words)).unwrap().words,
        swapped(&optimize(&words).unwrap().words)
    );
}

#[test]
fn marks_and_float_controls_keep_the_arithmetic() {
    let modes = [
        ExecutionMode::DenormFlushToZero,
        ExecutionMode::SignedZeroInfNanPreserve,
        ExecutionMode::RoundingModeRTZ,
    ];
    let with_mode = |mode, bits| {
        gain_with(|notes, _| push(notes, Op::ExecutionMode as u32, &[MAIN, mode as u32, bits]))
    };
    let invariant = gain_with(|notes, _| {
        push(notes, Op::Decorate as u32, &[OUTPUT, Decoration::Invariant as u32])
    });
    let marked = [
        decorated(&[Decoration::NoContraction as u32]),
        decorated(&[Decoration::FPFastMathMode as u32, 7]),
        invariant,
    ];
    for words in marked.into_iter().chain(modes.map(|mode| with_mode(mode, 32))) {
        assert_eq!(optimize(&words).unwrap().words, words);
    }
    for words in [with_mode(modes[0], 16), decorated(&[Decoration::FPFastMathMode as u32, 0x7000f])]
    {
        assert_ne!(optimize(&words).unwrap().words, words);
    }
}

/// The module with an `FPFastMathDefault` that grants every liberty to floats of this size.
fn with_fast_math_default(words: &[u32], bits: u32) -> Vec<u32> {
    let all = instructions(words);
    let find = |op: Op, test: &dyn Fn(&[u32]) -> bool| {
        all.iter().find(|(opcode, own)| *opcode == op as u32 && test(own)).map(|(_, own)| *own)
    };
    let main = find(Op::EntryPoint, &|_| true).unwrap()[1];
    let declared = find(Op::TypeFloat, &|own| own[1] == bits).map(|own| own[0]);
    let [float, uint, flags] = [declared.unwrap_or(words[3]), words[3] + 1, words[3] + 2];
    let mut result = [&words[..3], &[flags + 1, 0]].concat();
    push(&mut result, Op::Capability as u32, &[::spirv::Capability::Float16 as u32]);
    for &(opcode, operands) in &all {
        if opcode == Op::Function as u32 {
            if declared.is_none() {
                push(&mut result, Op::TypeFloat as u32, &[float, bits]);
            }
            push(&mut result, Op::TypeInt as u32, &[uint, 32, 0]);
            push(&mut result, Op::Constant as u32, &[uint, flags, 0x7000f]);
        }
        push(&mut result, opcode, operands);
        if opcode == Op::EntryPoint as u32 {
            let mode = [main, ExecutionMode::FPFastMathDefault as u32, float, flags];
            push(&mut result, Op::ExecutionModeId as u32, &mode);
        }
    }
    result
}

#[test]
fn a_fast_math_default_for_one_size_leaves_the_others_without_liberties() {
    let [halves, singles] =
        [16, 32].map(|bits| with_fast_math_default(&gain_with(|_, _| {}), bits));
    assert_eq!(optimize(&halves).unwrap().words, halves);
    assert_ne!(optimize(&singles).unwrap().words, singles);
}

#[test]
fn an_isolated_position_is_shielded_under_a_fast_math_default() {
    let source = "@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f {
        return vec4f(p.x * p.y * p.w + p.z * p.w * p.x + p.w * p.x * p.x, 0, 0, 1);
    }";
    let words = with_fast_math_default(&eggshade::compile_wgsl(source).unwrap(), 32);
    let mut options = Options::default();
    options.invariance = Invariance::Isolate;
    let after = Optimizer::new(options).optimize_spirv(&words).unwrap().words;
    let all = instructions(&after);
    let products: Vec<_> = all.iter().filter(|(opcode, _)| *opcode == Op::FMul as u32).collect();
    assert!((1..6).contains(&products.len()));
    for (_, product) in products {
        let no_flags = [product[1], Decoration::FPFastMathMode as u32, 0];
        assert!(all.contains(&(Op::Decorate as u32, &no_flags)));
    }
}

#[test]
fn a_branch_between_floats_keeps_the_sign_of_its_zero_in_exact_mode() {
    let source = "@fragment fn f(@location(0) @interpolate(flat) n: u32) -> @location(0) f32 {
        var x = 0.0;
        if n > 3 { x = -1.0; }
        return x;
    }";
    let mut options = Options::default();
    options.float = eggshade::FloatMode::Exact;
    let result = Optimizer::new(options).optimize_spirv(&eggshade::compile_wgsl(source).unwrap());
    let region = &result.unwrap().shader.regions[0];
    assert_eq!(region.program.evaluate(&[Scalar::from(0u32)]).unwrap()[0].bits(), 0);
    assert_eq!(region.program, region.original);
}

#[test]
fn new_operations_are_as_relaxed_as_the_old() {
    // In `relaxed` the sum would not be factored, since it might overflow a half.
    let mut options = eggshade::Options::default();
    options.float = eggshade::FloatMode::Fast;
    let optimizer = Optimizer::new(options);
    let relaxed =
        |words: &[u32]| count(&optimizer.optimize_spirv(words).unwrap().words, Op::Decorate);
    assert_eq!(relaxed(&decorated(&[Decoration::RelaxedPrecision as u32])), 4);
    assert_eq!(relaxed(&gain_with(|_, _| {})), 0);
}

#[test]
fn an_unknown_instruction_survives_with_its_operands() {
    let mut assembly = Assembly::new();
    let ((sum, _), result) = (assembly.gain(), assembly.fresh());
    push(&mut assembly.code, UNKNOWN, &[FLOAT, result, sum, 0xdead_beef]);
    assembly.add(Op::Store, &[OUTPUT, result]);
    assembly.end();
    let words = optimize(&assembly.words()).unwrap().words;
    let all = instructions(&words);
    let at = all.iter().position(|(opcode, _)| *opcode == UNKNOWN).unwrap();
    assert!(count(&words, Op::FMul) < 6);
    assert_eq!(all[at].1[2..], [sum, 0xdead_beef]);
    assert_eq!((all[at - 1].0, all[at - 1].1[1]), (Op::CopyObject as u32, sum));
    assert_eq!(all[at + 1], (Op::Store as u32, &[OUTPUT, all[at].1[1]][..]));
}

fn refusal(words: &[u32]) -> (usize, String) {
    match optimize(words) {
        Err(Error::Spirv(error)) => (error.offset(), error.to_string()),
        other => panic!("{} words gave {other:?}", words.len()),
    }
}

#[test]
fn every_truncation_is_refused_at_a_word() {
    let words = blend();
    for length in 0..words.len() {
        let (offset, message) = refusal(&words[..length]);
        assert!(offset <= length && message.starts_with(&format!("word {offset}: ")), "{message}");
    }
}

#[test]
fn corruption_is_named() {
    let words = gain_with(|_, _| {});
    let store = words.len() - 5;
    let with = |at: usize, word| refusal(&[&words[..at], &[word], &words[at + 1..]].concat()).1;
    assert_eq!(
        with(store + 2, 999),
        format!("word {store}: OpStore uses %999, which is not defined")
    );
    assert_eq!(
        with(store, Op::Store as u32),
        format!("word {store}: OpStore has a word count of 0")
    );
    assert_eq!(with(store - 3, FLOAT), format!("word {}: OpFAdd defines %3 again", store - 5));
    assert_eq!(with(1, 7), "word 1: 0x00000007 is not a SPIR-V version");
    assert_eq!(with(3, u32::MAX), "word 3: the id bound 4294967295 is above the limit of 4194303");
}

#[test]
fn an_id_is_known_only_in_its_own_function() {
    let bytes = std::fs::read(in_crate("tests/fuzz/inputs/spirv/id-of-another-function")).unwrap();
    let (_, message) = refusal(&eggshade::spirv_words(&bytes).unwrap());
    assert_eq!(message, "word 130: OpTypePointer uses %5 outside the function that defines it");
}

#[test]
fn no_changed_word_panics() {
    let mut options = Options::default();
    options.effort = Effort::Quick;
    let (optimizer, words, mut rng) =
        (Optimizer::new(options), blend(), fastrand::Rng::with_seed(5));
    let attempt = |_: &u32| {
        let (mut words, at) = (words.clone(), rng.usize(5..words.len()));
        words[at] = if words[at] > 0xffff {
            words[at] & !0xffff | rng.u32(..256)
        } else {
            rng.u32(..words[3])
        };
        optimizer.optimize_spirv(&words).is_err()
    };
    let refused = (0..400).filter(attempt).count();
    assert!((100..400).contains(&refused), "{refused}");
}

#[test]
fn a_bad_module_leaves_no_file() {
    let bytes = bytes_of(&blend());
    let scratch = Scratch::with([("cut.spv", &bytes[..402])]);
    assert!(
        scratch.run(["opt", "cut.spv", "-o", "out.spv"]).fails(1).contains("cut.spv: word 100: ")
    );
    assert_eq!(scratch.files(""), ["cut.spv"]);
}

fn nested(depth: usize) -> Vec<u32> {
    let mut assembly = Assembly::new();
    let a = assembly.value(Op::Load, FLOAT, &[INPUTS[0]]);
    let condition = assembly.value(Op::IsNan, BOOL, &[a]);
    let mut merges = Vec::new();
    for _ in 0..depth {
        let (inner, merge) = (assembly.fresh(), assembly.fresh());
        assembly.add(Op::SelectionMerge, &[merge, 0]);
        assembly.add(Op::BranchConditional, &[condition, inner, merge]);
        assembly.add(Op::Label, &[inner]);
        merges.push(merge);
    }
    let (sum, _) = assembly.gain();
    let slope = assembly.value(Op::DPdx, FLOAT, &[a]);
    let total = assembly.value(Op::FAdd, FLOAT, &[sum, slope]);
    assembly.add(Op::Store, &[OUTPUT, total]);
    for &merge in merges.iter().rev() {
        assembly.add(Op::Branch, &[merge]);
        assembly.add(Op::Label, &[merge]);
    }
    assembly.end();
    assembly.words()
}

/// A driver to which only products cost anything.
#[derive(Debug)]
struct CountsProducts;

impl Driver for CountsProducts {
    fn name(&self) -> &str {
        "counts-products"
    }

    fn compile(&self, modules: &[&[u32]]) -> Vec<Result<Vec<Executable>, DriverError>> {
        let code = |words| Executable::new(8, count(words, Op::FMul) as u64, 1);
        modules.iter().map(|words| Ok(vec![code(words)])).collect()
    }
}

#[test]
fn nesting_has_a_limit_that_fits_a_small_stack() {
    let on_small_stack = std::thread::Builder::new().stack_size(2 << 20).spawn(|| {
        // Without a driver, the gain would not pay for the phis.
        let mut options = Options::default();
        options.effort = Effort::Quick;
        options.drivers.push(Arc::new(CountsProducts));
        let words = Optimizer::new(options).optimize_spirv(&nested(1021)).unwrap().words;
        assert_eq!(count(&words, Op::SelectionMerge), 1021);
        assert!(count(&words, Op::FMul) <= 2);
        // The arithmetic and the derivative are still under all their guards.
        let place =
            |op: Op| instructions(&words).iter().rposition(|(opcode, _)| *opcode == op as u32);
        assert!(
            place(Op::BranchConditional)
                < instructions(&words).iter().position(|(opcode, _)| *opcode == Op::FMul as u32)
        );
        assert!(place(Op::BranchConditional) < place(Op::DPdx));
        assert!(refusal(&nested(5000)).1.ends_with("nest deeper than the limit of 1023"));
    });
    on_small_stack.unwrap().join().unwrap();
}

#[test]
fn growth_from_inlining_has_a_limit() {
    let mut assembly = Assembly::new();
    for _ in 0..40 {
        let callee = assembly.fresh();
        (0..2).for_each(|_| _ = assembly.value(Op::FunctionCall, VOID, &[callee]));
        assembly.end();
        assembly.begin(callee);
    }
    assembly.end();
    assert!(refusal(&assembly.words()).1.ends_with("larger than the limit of 4000000 values"));
}

#[test]
fn glsl_without_glslang_says_what_to_run() {
    let run = Run::of(command(["opt", "tests/shaders/glow.frag"]).env("PATH", ""), "");
    assert!(
        run.fails(1)
            .contains("run `glslangValidator -V -S frag tests/shaders/glow.frag -o shader.spv`")
    );
}

#[test]
fn wgsl_is_compiled_and_its_errors_are_placed() {
    let source = std::fs::read(in_crate("tests/spirv/blend.wgsl")).unwrap();
    let scratch = Scratch::with([("a.wgsl", &source[..]), ("bad.wgsl", b"fn f() { let x = ; }")]);
    assert!(
        scratch
            .run(["opt", "a.wgsl", "-o", "a.spv", "--format", "json"])
            .ok()
            .contains("\"regions\":[{")
    );
    assert_eq!(
        std::fs::read(scratch.path("a.spv")).unwrap(),
        bytes_of(&optimize(&blend()).unwrap().words)
    );
    assert!(scratch.run(["opt", "a.spv", "--emit", "asm"]).ok().contains("(8|M0)"));
    assert!(scratch.run(["opt", "bad.wgsl"]).fails(1).contains(":1:18"));
}

#[test]
fn an_isolated_position_is_the_same_whatever_else_is_computed() {
    let plain =
        "(stage vertex) (input p f32) (input q f32) (input r f32) (input s f32) (input t f32)
        (let blend (fadd (fadd (fmul p q) (fmul p r)) (fmul p s)))
        (output x (fadd (fmul blend t) (fmul (fmul q 3.0) (fmul t 5.0))))
        (output y (fadd (fmul (fadd blend q) s) (fmul r s)))";
    // The same inputs in another order and under other names, and outputs that share its products.
    let busy = "(stage vertex) (input e f32 finite) (input d f32) (input c f32) (input b f32 uniform) (input a f32)
        (let twin (fmul b a))
        (output fog (fadd (fmul twin e) (fmul twin d)) varying)
        (let sum (fadd (fmul a d) (fadd twin (fmul c a))))
        (output y (fadd (fmul c d) (fmul (fadd sum b) d)))
        (output light (fmul (fmul e 5.0) (fsqrt sum)) varying)
        (output x (fadd (fmul sum e) (fmul (fmul b 3.0) (fmul e 5.0))))";
    let mut options = Options::default();
    options.invariance = Invariance::Isolate;
    let [plain, busy] = [plain, busy].map(|text| eggshade::optimize_expr(text, &options).unwrap());
    assert!(plain.after.instructions + 4 <= plain.before.instructions, "{}", plain.program);
    let (mut rng, mut moved) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..200 {
        let mut inputs = [(); 5].map(|()| Scalar::from(rng.f32() * 4.0 - 2.0));
        let position = plain.program.evaluate(&inputs).unwrap();
        moved += usize::from(position != plain.original.evaluate(&inputs).unwrap());
        inputs.reverse();
        let all = busy.program.evaluate(&inputs).unwrap();
        assert_eq!([all[3], all[1]], position[..]);
    }
    assert!(moved > 20, "the rounding must show, or agreement proves nothing");
}

#[test]
fn the_manual_lists_every_reason_to_leave_code_as_it_is() {
    let code = include_str!("../../src/formats/spirv/obstacle.rs");
    let reasons = code.split("#[error(\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    let (_, table) = include_str!("../../docs/spirv.md").split_once("| Reason | Note |\n").unwrap();
    let rows = table.lines().skip(1).map_while(|row| row.strip_prefix("| ")?.split(" |").next());
    assert_eq!(rows.collect::<Vec<_>>(), reasons.collect::<Vec<_>>());
}
