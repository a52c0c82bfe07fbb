//! A compiler that embeds eggshade: its own IR goes in and comes back, without any text.
//!
//!     cargo run --example embed

use eggshade::{Builder, Definition, Denormals, Fact, Op, Optimizer, Program, Size, Type, Value};

/// The toy IR is straight-line SSA on 32-bit floats. An operand is an instruction's position.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Instruction {
    /// Reads a parameter.
    Parameter(usize),
    Constant(f32),
    Add(usize, usize),
    Multiply(usize, usize),
    MultiplyAdd(usize, usize, usize),
    Max(usize, usize),
}

#[derive(Clone, Debug, PartialEq)]
struct Function {
    /// The range of each parameter, where the compiler knows one.
    parameters: Vec<Option<(f32, f32)>>,
    body: Vec<Instruction>,
    results: Vec<usize>,
}

fn to_program(function: &Function) -> Result<Program, eggshade::BuildError> {
    let mut builder = Builder::new();
    builder.denormals(Denormals::Either);
    let mut parameters = Vec::new();
    for (index, &range) in function.parameters.iter().enumerate() {
        let input = builder.input(format!("parameter{index}"), Type::F32);
        if let Some((low, high)) = range {
            builder.assume(input, Fact::Range(low.into(), high.into()))?;
        }
        parameters.push(input);
    }
    let mut values: Vec<Value> = Vec::new();
    for instruction in &function.body {
        values.push(match *instruction {
            Instruction::Parameter(index) => parameters[index],
            Instruction::Constant(x) => builder.constant(x),
            Instruction::Add(a, b) => builder.op(Op::Fadd, &[values[a], values[b]])?,
            Instruction::Multiply(a, b) => builder.op(Op::Fmul, &[values[a], values[b]])?,
            Instruction::Max(a, b) => builder.op(Op::Fmax, &[values[a], values[b]])?,
            Instruction::MultiplyAdd(a, b, c) => {
                builder.op(Op::Ffma, &[values[a], values[b], values[c]])?
            }
        });
    }
    for (index, &result) in function.results.iter().enumerate() {
        builder.output(format!("result{index}"), values[result]);
    }
    builder.finish()
}

/// `None` if the program has an opcode or a size that the toy IR lacks.
fn to_function(program: &Program, original: &Function) -> Option<Function> {
    // Each value becomes one instruction, so a value's index is its instruction's position.
    let instruction = |value| match program.definition(value) {
        _ if program.size(value) != Size::B32 => None,
        Definition::Input(index) => Some(Instruction::Parameter(index)),
        Definition::Constant(x) => Some(Instruction::Constant(f32::from_bits(x.bits() as u32))),
        Definition::Operation { op, operands, .. } => {
            let at = |operand: usize| operands[operand].index();
            match op {
                Op::Fadd => Some(Instruction::Add(at(0), at(1))),
                Op::Fmul => Some(Instruction::Multiply(at(0), at(1))),
                Op::Fmax => Some(Instruction::Max(at(0), at(1))),
                Op::Ffma => Some(Instruction::MultiplyAdd(at(0), at(1), at(2))),
                _ => None,
            }
        }
    };
    Some(Function {
        parameters: original.parameters.clone(),
        body: program.values().map(instruction).collect::<Option<_>>()?,
        results: program.output_values().map(Value::index).collect(),
    })
}

fn optimize(function: &Function, optimizer: &Optimizer) -> Result<Function, eggshade::Error> {
    let result = optimizer.optimize_expr(to_program(function)?)?;
    Ok(to_function(&result.program, function).unwrap_or_else(|| function.clone()))
}

/// `max(light, 0) * 0.5 + ambient`, with this range for `light`.
fn shade(light: Option<(f32, f32)>) -> Function {
    use Instruction::*;
    let body = vec![
        Parameter(0),
        Constant(0.0),
        Max(0, 1),
        Constant(0.5),
        Multiply(2, 3),
        Parameter(1),
        Add(4, 5),
    ];
    Function { parameters: vec![light, None], body, results: vec![6] }
}

fn main() -> Result<(), eggshade::Error> {
    let (optimizer, function) = (Optimizer::default(), shade(Some((0.25, 1.0))));
    println!("before: {:?}", function.body);
    println!("after:  {:?}", optimize(&function, &optimizer)?.body);
    for region in optimizer.explain(&to_program(&function)?.into())? {
        for step in region.proof.steps {
            let rule = step.rule.as_deref().unwrap_or("the analysis");
            println!("by {rule}, exact: {}", step.liberties.is_exact());
        }
    }
    Ok(())
}

#[test]
fn the_product_is_fused_and_a_range_removes_the_maximum() {
    use Instruction::*;
    main().unwrap();
    let optimized = |light| optimize(&shade(light), &Optimizer::default()).unwrap();
    let bounded = optimized(Some((0.25, 1.0)));
    assert_eq!(bounded.body, [Parameter(0), Constant(0.5), Parameter(1), MultiplyAdd(0, 1, 2)]);
    assert_eq!(bounded.results, [3]);
    assert!(optimized(None).body.iter().any(|instruction| matches!(instruction, Max(..))));
}
