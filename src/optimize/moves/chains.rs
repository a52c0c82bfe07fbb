//! Puts the tests of a conjunction or a disjunction into one chain, which Mesa computes with one
//! instruction for each test: `(p && q) && (r && s)` becomes `((p && q) && r) && s`.

use crate::ir::{Dialect, Operation, Program, Value};
use crate::judge::{is_connective, is_own_test};

/// The program with the wanted values as chains, and the counterparts of its values.
pub(super) fn rebuild(
    program: &Program,
    is_wanted: &dyn Fn(Value) -> bool,
) -> Option<(Program, Vec<Option<Value>>)> {
    let loose_op = |value: Value| {
        let operation = program.node(value).operation().filter(|own| !own.pinned)?;
        is_connective(program, value).then_some(operation.op)
    };
    // Our own back end gains nothing by a chain.
    program
        .operations()
        .find(|&(value, _)| program.dialect == Dialect::Spirv && loose_op(value).is_some())?;
    let (uses, mut is_inner) = (program.use_counts(), vec![false; program.len()]);
    for (user, operation) in program.operations().filter(|&(user, _)| loose_op(user).is_some()) {
        for &arg in operation.args() {
            is_inner[arg.index()] = uses[arg.index()] == 1 && loose_op(arg) == loose_op(user);
        }
    }
    program.rebuild_mapped(|builder, value, operation, copies| {
        if loose_op(value).is_none() || is_inner[value.index()] || !is_wanted(value) {
            return builder.push(operation.map_args(|arg| copies[arg.index()]));
        }
        let (mut leaves, mut pending) = (Vec::new(), operation.args().to_vec());
        while let Some(next) = pending.pop() {
            match is_inner[next.index()] {
                true => pending.extend(program.node(next).args()),
                false => leaves.push(next),
            }
        }
        // What is no test of its own can only start the chain.
        leaves.sort_by_key(|&leaf| (is_own_test(program, &uses, leaf), leaf));
        let link = |chain, leaf: &Value| {
            builder.push(Operation::new(operation.op, &[chain, copies[leaf.index()]]))
        };
        leaves[1..].iter().fold(copies[leaves[0].index()], link)
    })
}
