//! Building and walking programs without text. `docs/embed.rs` has a test of its own.

use eggshade::{
    Attribute, BuildError, Builder, Definition, Denormals, Fact, Op, Optimizer, Program, Scalar,
    Size, Stage, Type,
};

#[test]
fn the_builder_states_all_that_the_text_format_can() -> Result<(), BuildError> {
    let mut builder = Builder::new();
    builder.stage(Stage::Vertex);
    builder.denormals(Denormals::Flush);
    let mut inputs = Vec::new();
    for (name, ty, facts) in [
        ("a", Type::F32, &[Fact::Finite, Fact::Nonzero, Fact::Integral, Fact::Uniform][..]),
        ("b", Type::F32, &[Fact::RangeOrNan(0f32.into(), 1f32.into())]),
        ("c", Type::F32, &[Fact::Number]),
        ("i", Type::I32, &[Fact::Range((-2).into(), 9.into()), Fact::Nonzero]),
        ("u", Type::U32, &[Fact::Bits(3u32.into(), 1u32.into())]),
    ] {
        let input = builder.input(name, ty);
        facts.iter().try_for_each(|&fact| builder.assume(input, fact))?;
        inputs.push(input);
    }
    let sum = builder.exact_op(Op::Fadd, &inputs[..2])?;
    builder.output("p", sum);
    builder.output("q", inputs[2]);
    builder.attribute("p", Attribute::Precise)?;
    builder.attribute("p", Attribute::Invariant)?;
    builder.attribute("q", Attribute::Varying)?;
    builder.depends(inputs[2], "p")?;
    let text = "(stage vertex) (denormals flush)
        (input a f32 finite nonzero integral uniform) (input b f32 (range 0.0 1.0 nan))
        (input c f32 number) (input i i32 (range -2 9) nonzero) (input u u32 (bits 0x3 0x1))
        (output p (fadd! a b) precise invariant) (output q c varying) (depends c p)";
    let program = builder.finish()?;
    assert!(program.to_string().split_whitespace().eq(text.split_whitespace()), "{program}");
    assert_eq!(program.denormals(), Denormals::Flush);
    Ok(())
}

#[test]
fn a_statement_that_cannot_hold_is_refused() {
    let mut builder = Builder::new();
    let (x, one) = (builder.input("x", Type::F32), builder.constant(1f32));
    let range = |low: f32, high: f32| Fact::Range(low.into(), high.into());
    let half = Scalar::from_float(Size::B16, 1.0);
    builder.assume(x, range(0.2, 0.8)).unwrap();
    for (value, fact, error) in [
        (one, Fact::Finite, BuildError::NotAnInput),
        (x, Fact::Range(half, half), BuildError::FactSize(Type::F32)),
        (x, range(f32::NAN, 1.0), BuildError::EmptyRange(Type::F32)),
        (x, Fact::Bits(1u32.into(), 2u32.into()), BuildError::OutsideMask),
        (x, Fact::Integral, BuildError::Contradiction("x".to_owned())),
    ] {
        assert_eq!(builder.assume(value, fact), Err(error));
    }
    assert_eq!(builder.depends(x, "y"), Err(BuildError::NoSuchOutput("y".to_owned())));
    builder.output("y", x);
    builder.depends(x, "y").unwrap();
    assert_eq!(builder.finish(), Err(BuildError::Cycle("x".to_owned())));
}

#[test]
fn a_walk_sees_enough_to_copy_a_program() -> Result<(), BuildError> {
    let text = "(input unused u8) (input h f16) (let s (fadd! (f2f32 (fmul h 3.0)) x))
        (output p (fmul s s)) (output q (flt s 0.0)) (output r x)";
    let program: Program = text.parse().unwrap();
    let (mut builder, mut copies) = (Builder::new(), Vec::new());
    let inputs: Vec<_> = program.inputs().map(|(name, ty)| builder.input(name, ty)).collect();
    for value in program.values() {
        copies.push(match program.definition(value) {
            Definition::Input(index) => inputs[index],
            Definition::Constant(constant) => builder.constant(constant),
            Definition::Operation { op, operands, exact, .. } => {
                let operands: Vec<_> = operands.iter().map(|at| copies[at.index()]).collect();
                if exact { builder.exact_op(op, &operands)? } else { builder.op(op, &operands)? }
            }
        });
    }
    for ((name, ty), value) in program.outputs().zip(program.output_values()) {
        assert_eq!(program.size(value), ty.size);
        builder.output(name, copies[value.index()]);
    }
    assert_eq!(builder.finish()?, program);

    let result = Optimizer::default().optimize_expr(&program).unwrap().program;
    assert!(result.inputs().eq(program.inputs()) && result.outputs().eq(program.outputs()));
    Ok(())
}

#[test]
fn the_steps_of_an_explanation_are_data() {
    let program: Program =
        "(output u (fadd (fmul a b) c)) (output v t) (depends t u)".parse().unwrap();
    let proof = Optimizer::default().explain(&program.into()).unwrap().remove(0).proof;
    let [step] = &proof.steps[..] else { panic!("{proof}") };
    assert_eq!((step.rule.as_deref(), step.backwards), (Some("unfuse"), true));
    assert!(step.liberties.rounding);
    let opcode = |value| match proof.expressions.definition(value) {
        Definition::Operation { op, .. } => op,
        leaf => panic!("{leaf:?}"),
    };
    assert!(proof.expressions.output_values().map(opcode).eq([Op::Fadd, Op::Ffma]));
}
