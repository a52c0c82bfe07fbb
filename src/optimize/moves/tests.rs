use fastrand::Rng;

use super::*;
use crate::ir::Scalar;
use crate::optimize::{Options, optimize_expr};
use crate::precision::{Guard, protect_alone};

fn sum(op: &str, terms: impl IntoIterator<Item = String>) -> String {
    terms.into_iter().reduce(|sum, term| format!("({op} {sum} {term})")).unwrap()
}

fn instructions(text: &str, disabled: &[&str]) -> u64 {
    let mut options = Options::default();
    disabled.iter().for_each(|name| options.rules.disable(name).unwrap());
    optimize_expr(text, &options).unwrap().after.instructions
}

#[test]
fn shuffled_sums_share_their_common_terms() {
    for op in ["fadd", "iadd"] {
        let mut rng = Rng::with_seed(1);
        let output = |own: usize| {
            let mut terms: Vec<String> = (0..48).map(|term| format!("x{term}")).collect();
            // The first two floats of a sum may cancel, so they stay together. These pairs are disjoint.
            terms.rotate_left(2 * own);
            terms.push(format!("own{own}"));
            rng.shuffle(&mut terms[2..]);
            format!("(output o{own} {})", sum(op, terms))
        };
        let text: String = (0..4).map(output).collect();
        assert_eq!(instructions(&text, &[]), 47 + 4, "{op}");
        assert!(instructions(&text, &["regroup", "expand"]) > 80);
    }
}

#[test]
fn a_matrix_chain_is_multiplied_from_the_vector() {
    let entry = |i: usize, k: usize| sum("fadd", (0..3).map(|j| format!("(fmul a{i}{j} b{j}{k})")));
    let row = |i: usize| sum("fadd", (0..3).map(|k| format!("(fmul {} v{k})", entry(i, k))));
    let text: String = (0..3).map(|i| format!("(output o{i} {})", row(i))).collect();
    assert_eq!(instructions(&text, &[]), 2 * 9);
}

/// A few outputs over a few inputs, so that they have much in common.
fn random_polynomials(ops: &[&str], rng: &mut Rng) -> Program {
    let mut names: Vec<String> = (0..5).map(|index| format!("x{index}")).collect();
    let mut text = String::new();
    for index in 0..rng.u32(4..30) {
        let op = rng.choice(ops).unwrap();
        let arity = crate::ir::Op::from_name(op).unwrap().arity();
        let mut pick = |_| names[rng.usize(..names.len()).max(rng.usize(..5))].clone();
        let args: Vec<String> = (0..arity).map(&mut pick).collect();
        text += &format!("(let v{index} ({op} {}))", args.join(" "));
        names.push(format!("v{index}"));
    }
    let outputs = names.iter().rev().take(4).map(|name| format!("(output o{name} {name})"));
    (text + &outputs.collect::<String>()).parse().unwrap()
}

#[test]
fn regrouping_keeps_integers_exact_and_floats_accurate() {
    let (mut rng, mut changed) = (Rng::with_seed(1), 0);
    let integers = ["iadd", "iadd", "isub", "imul", "imul", "ineg"];
    let floats = ["fadd", "fadd", "fsub", "fmul", "fmul", "ffma", "fneg"];
    for (turn, ops) in [&integers[..], &floats].into_iter().cycle().take(1200).enumerate() {
        let program = protect_alone(&random_polynomials(ops, &mut rng), FloatMode::Relaxed, None);
        let uniform = if turn % 8 < 4 { UniformWork::Counts } else { UniformWork::Free };
        let rebuilt =
            regroup::rebuild(&program, FloatMode::Relaxed, uniform, turn % 4 < 2, &|_| true);
        let Some((form, _)) = rebuilt else { continue };
        let breaches = Guard::new(&program, FloatMode::Relaxed).breaches(&form);
        assert!(breaches.is_empty(), "{program}\nbecame\n{form}");
        changed += usize::from(form.len() != program.len());
    }
    assert!(changed > 300, "{changed}");
}

#[test]
fn the_steps_of_a_bit_reversal_may_come_in_any_order() {
    let masks = [0x5555_5555u32, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0x0000_ffff];
    let mut rng = Rng::with_seed(1);
    for steps in [5, 5, 5, 4] {
        let mut order = [0, 1, 2, 3, 4];
        rng.shuffle(&mut order);
        let step = |(index, &level): (usize, &usize)| {
            let (mask, by, next) = (masks[level], 1 << level, index + 1);
            format!(
                "(let x{next} (ior (ishl (iand x{index} {mask}) {by}) (iand (ushr x{index} {by}) {mask})))"
            )
        };
        let text =
            order[..steps].iter().enumerate().map(step).collect::<String>() + &format!("x{steps}");
        let result = optimize_expr(text, &Options::default()).unwrap();
        let inputs = [Scalar::from(0x1234_5679u32)];
        assert_eq!(result.program.evaluate(&inputs), result.original.evaluate(&inputs));
        assert_eq!(result.after.instructions == 1, steps == 5, "{}", result.program);
    }
}

/// Shifts, masks and sums of two inputs, with constants that keep their fields apart now and then.
fn random_bit_arithmetic(rng: &mut Rng) -> Program {
    let masks = [1u32, 0xff, 0x5555_5555, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0xffff_0000];
    let mut text = "(input v0 u32) (input v1 u32)".to_owned();
    let last = rng.usize(3..12);
    for index in 2..=last {
        let (a, b) = (index - 1, rng.usize(..index));
        let (count, mask) = (1 << rng.u32(..5), rng.choice(masks).unwrap());
        let value = match rng.u32(..4) {
            0 => {
                format!(
                    "({} v{a} {count})",
                    rng.choice(["ishl", "ushr", "ishr", "urol", "imul"]).unwrap()
                )
            }
            1 => format!("({} v{b} {mask})", rng.choice(["iand", "iand", "imul"]).unwrap()),
            2 => format!("(iand ({} v{b} {count}) {mask})", rng.choice(["ushr", "ishr"]).unwrap()),
            _ => format!("({} v{a} v{b})", rng.choice(["iadd", "isub", "ior", "ixor"]).unwrap()),
        };
        text += &format!("(let v{index} {value})");
    }
    format!("{text} v{last}").parse().unwrap()
}

#[test]
fn gathering_keeps_every_bit() {
    let (mut rng, mut counts) = (Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let program = random_bit_arithmetic(&mut rng);
        let Some((form, _)) = bits::rebuild(&program, &|_| true) else { continue };
        for inputs in
            [[u32::MAX; 2], [rng.u32(..), rng.u32(..)], [!(1 << rng.u32(..32)), rng.u32(..)]]
        {
            let inputs = inputs.map(Scalar::from);
            assert_eq!(
                form.evaluate(&inputs),
                program.evaluate(&inputs),
                "{program}\nbecame\n{form}"
            );
        }
        counts += usize::from(form.opcodes().any(|op| op == crate::ir::Op::BitCount));
    }
    assert!(counts > 10, "{counts}");
}

#[test]
fn a_long_polynomial_is_evaluated_in_parallel_if_latency_counts() {
    let horner = (0..7).rev().fold("c7".to_owned(), |rest, k| format!("(ffma {rest} x c{k})"));
    let options = Options { cost: crate::cost_model("latency").unwrap(), ..Options::default() };
    let result =
        optimize_expr(format!("(input x f32 (range -1.0 1.0)) {horner}"), &options).unwrap();
    assert!(3 * result.after.latency < 2 * result.before.latency, "{}", result.program);
}
