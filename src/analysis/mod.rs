//! Abstract interpretation: the facts of a result from the facts of its operands.

use crate::ir::{Facts, MAX_OPERANDS, Op, Scalar, Size};

/// What holds of `op`'s result for all operands that satisfy `operands`.
pub(crate) fn transfer(op: Op, n: Size, operands: &[&Facts]) -> Facts {
    let size = op.result().size_at(n);
    let mut bits = [0; MAX_OPERANDS];
    for (bits, facts) in bits.iter_mut().zip(operands) {
        let Some(constant) = facts.as_constant() else { return Facts::any(size) };
        *bits = constant.bits();
    }
    Facts::constant(Scalar::new(size, op.eval(n, &bits)))
}
