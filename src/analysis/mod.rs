//! Abstract interpretation: the facts of a result from the facts of its operands.
//!
//! The facts hold whether the machine keeps or flushes denormals, fuses `ffma` or not, and however it
//! approximates a transcendental within Vulkan's bounds. Constant operands are the exception: they
//! are folded by the interpreter. No float operation is credited with known bits unless its result is
//! a constant, since the sign of a zero and the payload of a NaN are not to be relied on.

mod float;
pub(crate) mod hazards;
mod integer;
mod interval;
mod lasting;
pub(crate) mod rounding;
#[cfg(test)]
mod tests;
mod undefined;

use crate::ir::{Facts, Kind, MAX_OPERANDS, Node, Op, Operation, Program, Scalar, Size, Value};
pub(crate) use lasting::{Setting, derive_facts, fold, lasting, lasting_facts};
pub(crate) use undefined::may_be_undefined;

/// What holds of `op`'s result for all operands that satisfy `operands`. `twins` says that the first
/// two are one value, as in a square.
pub(crate) fn transfer(op: Op, n: Size, operands: &[&Facts], twins: bool) -> Facts {
    if let Some(result) = evaluate(op, n, operands) {
        return Facts::constant(result);
    }
    match op {
        Op::Mov => *operands[0],
        Op::Bcsel => select(operands[0].as_constant().map(|truth| truth.bits() != 0), operands),
        Op::Fcsel | Op::FcselGt | Op::FcselGe => select(float::selects(op, operands[0]), operands),
        _ if op.operands()[0].kind == Kind::Float => float::from_floats(op, n, operands, twins),
        _ if op.result().kind == Kind::Float => float::from_integer(op, n, operands[0]),
        _ => integer::transfer(op, n, operands),
    }
}

/// The facts of each value of the program.
pub(crate) fn facts(program: &Program) -> Vec<Facts> {
    facts_by(program, |_, operation, operands, twins| {
        transfer(operation.op, program.shared_size(operation), operands, twins)
    })
}

/// [`facts`] with the caller's own [`transfer`].
fn facts_by(
    program: &Program,
    transfer: impl Fn(Value, &Operation, &[&Facts], bool) -> Facts,
) -> Vec<Facts> {
    let mut facts: Vec<Facts> = Vec::with_capacity(program.len());
    for (value, node) in program.nodes() {
        facts.push(match node {
            Node::Input(index) => program.inputs[*index].facts,
            Node::Const(bits) => Facts::constant(Scalar::new(program.size(value), *bits)),
            Node::Op(operation) => {
                let args = operation.args();
                let operands: [_; MAX_OPERANDS] =
                    std::array::from_fn(|i| &facts[args[i % args.len()].index()]);
                transfer(value, operation, &operands[..args.len()], args.get(1) == args.first())
            }
        });
    }
    facts
}

fn evaluate(op: Op, n: Size, operands: &[&Facts]) -> Option<Scalar> {
    let mut bits = [0; MAX_OPERANDS];
    for (bits, facts) in bits.iter_mut().zip(operands) {
        *bits = facts.as_constant()?.bits();
    }
    Some(Scalar::new(op.result().size_at(n), op.eval(n, &bits)))
}

fn select(condition: Option<bool>, operands: &[&Facts]) -> Facts {
    match condition {
        Some(true) => *operands[1],
        Some(false) => *operands[2],
        None => operands[1].join(operands[2]),
    }
}

/// The facts of a boolean that may have been decided.
fn truth(answer: Option<bool>) -> Facts {
    answer.map_or(Facts::any(Size::B1), |answer| Facts::constant(answer.into()))
}

/// `Some` if the answer is certain to be true, or certain to be false.
fn decide(always: bool, never: bool) -> Option<bool> {
    (always || never).then_some(always)
}
