//! Mesa computes `a < b && c < d` without an `and`, if only a flag needs the result: the second
//! comparison runs under the flag that the first has set. That works along a chain of tests, but not
//! across a tree of them, and our own back end does not do it at all.

use crate::ir::{Op, Program, Size, Value};

/// Whether a value is a conjunction or a disjunction of booleans.
pub(crate) fn is_connective(program: &Program, value: Value) -> bool {
    let is_logic =
        program.node(value).operation().is_some_and(|own| matches!(own.op, Op::Iand | Op::Ior));
    is_logic && program.size(value) == Size::B1
}

/// Whether a value is a comparison that only one other needs. `uses` are the program's use counts.
pub(crate) fn is_own_test(program: &Program, uses: &[u32], value: Value) -> bool {
    uses[value.index()] == 1
        && program.node(value).operation().is_some_and(|own| own.op.is_comparison())
}

/// How many connectives need no instruction.
pub(super) fn free_connectives(program: &Program) -> u64 {
    let uses = program.use_counts();
    // For each value, the connectives that are free if it is computed in a flag.
    let mut free: Vec<u64> = Vec::with_capacity(program.len());
    let mut is_only_tested = vec![true; program.len()];
    for (value, node) in program.nodes() {
        let op = node.operation().map(|own| own.op);
        for (slot, arg) in node.args().iter().enumerate() {
            is_only_tested[arg.index()] &= op == Some(Op::Bcsel) && slot == 0;
        }
        let own_operands = node.args().iter().filter(|arg| uses[arg.index()] == 1);
        let before = own_operands.map(|arg| free[arg.index()]).max().unwrap_or(0);
        let has_test = || node.args().iter().any(|&arg| is_own_test(program, &uses, arg));
        free.push(match op {
            _ if is_connective(program, value) => before + u64::from(has_test()),
            Some(Op::Inot) => before,
            _ => 0,
        });
    }
    free.into_iter()
        .zip(is_only_tested)
        .filter_map(|(free, is_tested)| is_tested.then_some(free))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_chain_that_ends_in_a_flag_is_free() {
        let tests =
            "(let p (flt a 1.0)) (let q (flt b 1.0)) (let r (flt c 1.0)) (let s (flt d 1.0))";
        for (text, free) in [
            ("(bcsel (iand (ior (iand p q) r) s) a b)", 3),
            ("(bcsel (iand (iand p q) (iand r s)) a b)", 1),
            ("(b2f32 (iand p q))", 0),
        ] {
            assert_eq!(
                free_connectives(&format!("{tests} {text}").parse().unwrap()),
                free,
                "{text}"
            );
        }
    }
}
