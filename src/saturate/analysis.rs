//! The e-class analysis: what is known of each class's value.

use std::cell::Cell;

use egg::{Analysis, DidMerge, Id, Justification, Language};
use smallvec::SmallVec;

use super::{EGraph, ProofLog, Term};
use crate::analysis;
use crate::ir::{Denormals, Facts, Kind, MAX_OPERANDS, Op, Program, Scalar, Size};

#[derive(Debug)]
pub(crate) struct ValueAnalysis {
    /// The facts of each input, and whether it is uniform.
    inputs: Vec<(Facts, bool)>,
    pub denormals: Denormals,
    pub poisoned: Cell<bool>,
    pub proof_log: Option<Box<ProofLog>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassData {
    pub facts: Facts,
    pub uniform: bool,
    pub pinned: bool,
    /// The e-node that the facts come from.
    pub witness: Id,
}

impl ValueAnalysis {
    pub fn new(program: &Program) -> ValueAnalysis {
        let inputs = program.inputs.iter().map(|input| (input.facts, input.uniform)).collect();
        ValueAnalysis {
            inputs,
            denormals: program.denormals,
            poisoned: Cell::new(false),
            proof_log: None,
        }
    }
}

impl Analysis<Term> for ValueAnalysis {
    type Data = ClassData;

    fn make(egraph: &mut EGraph, term: &Term, witness: Id) -> ClassData {
        let (facts, uniform, pinned) = match *term {
            Term::Const { size, bits, pinned } => {
                (Facts::constant(Scalar::new(size, bits)), true, pinned)
            }
            Term::Input { index, pinned } => {
                let (facts, uniform) = egraph.analysis.inputs[index as usize];
                (facts, uniform, pinned)
            }
            Term::Barrier(inner) => {
                let inner = &egraph[inner].data;
                (inner.facts, inner.uniform, !inner.pinned)
            }
            Term::Op { op, exact, operands } => {
                let data: SmallVec<[_; MAX_OPERANDS]> =
                    term.children().iter().map(|&id| &egraph[id].data).collect();
                let facts: SmallVec<[_; MAX_OPERANDS]> =
                    data.iter().map(|data| &data.facts).collect();
                let twins = op.arity() > 1 && egraph.find(operands[0]) == egraph.find(operands[1]);
                let loose = !exact && !data[0].pinned;
                let facts = derive_facts(op, &facts, twins, loose, egraph.analysis.denormals);
                (facts, data.iter().all(|data| data.uniform), data[0].pinned)
            }
        };
        if egraph.analysis.proof_log.is_some() {
            ProofLog::note_node(egraph, term, witness, &facts);
        }
        ClassData { facts, uniform, pinned, witness }
    }

    /// Forms that are equal only up to rounding need not share their float bounds, so a class keeps
    /// those of its oldest node, the nearest to the input. It learns constants and known bits from any.
    fn merge(&mut self, ours: &mut ClassData, theirs: ClassData) -> DidMerge {
        let learnt = |data: &ClassData| (data.facts.known, data.uniform);
        let before = (learnt(ours), learnt(&theirs));
        let rank = |data: &ClassData| (data.facts.as_constant().is_none(), data.witness);
        let other =
            if rank(&theirs) < rank(ours) { std::mem::replace(ours, theirs) } else { theirs };
        let new_bits = other.facts.known & !ours.facts.known;
        if let Some(log) = self.proof_log.as_mut().filter(|_| new_bits != 0) {
            log.note_bits(ours, &other.facts);
        }
        ours.facts.known |= new_bits;
        ours.facts.ones |= other.facts.ones & new_bits;
        if let Some(constant) = ours.facts.as_constant().filter(|_| new_bits != 0) {
            ours.facts = Facts::constant(constant);
        }
        ours.uniform |= other.uniform;
        DidMerge(learnt(ours) != before.0, learnt(ours) != before.1)
    }

    fn pre_union(egraph: &EGraph, a: Id, b: Id, _: &Option<Justification>) {
        if let (Some(a), Some(b)) =
            (egraph[a].data.facts.as_constant(), egraph[b].data.facts.as_constant())
            && a != b
        {
            egraph.analysis.poisoned.set(true);
        }
    }

    fn modify(egraph: &mut EGraph, id: Id) {
        let ClassData { facts, pinned, .. } = &egraph[id].data;
        if let Some(constant) = facts.as_constant() {
            let literal = egraph.add(Term::Const {
                size: constant.size(),
                bits: constant.bits(),
                pinned: *pinned,
            });
            egraph.union(id, literal);
        }
    }
}

/// The facts of a result. `twins` says that the first two operands are one value. The bounds of a
/// `loose` operation leave room for every way in which rules may make it round.
pub(crate) fn derive_facts(
    op: Op,
    operands: &[&Facts],
    twins: bool,
    loose: bool,
    denormals: Denormals,
) -> Facts {
    let n = op.shared_size(|index| operands[index].size);
    if operands.iter().all(|facts| facts.as_constant().is_some()) {
        let bits: SmallVec<[u64; MAX_OPERANDS]> = operands.iter().map(|facts| facts.ones).collect();
        return fold(op, n, &bits, denormals)
            .map_or(Facts::any(op.result().size_at(n)), Facts::constant);
    }
    let facts = analysis::transfer(op, n, operands, twins);
    if loose && matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Ffma | Op::Flrp) {
        with_slack(op, facts, operands, twins)
    } else {
        facts
    }
}

/// The result for constant operands, unless it depends on a denormal mode that is not known.
pub(super) fn fold(op: Op, n: Size, operands: &[u64], denormals: Denormals) -> Option<Scalar> {
    let kept = op.eval(n, operands);
    let is_safe =
        denormals == Denormals::Keep || !op.is_float() || kept == op.eval_flushing(n, operands);
    let result = Scalar::new(op.result().size_at(n), kept);
    // Rules count all NaNs as one, so a second NaN could meet the first in a class, and poison the graph.
    let is_other_nan = op == Op::Fneg && result.float().is_nan();
    (is_safe && !is_other_nan).then_some(result)
}

fn with_slack(op: Op, mut facts: Facts, operands: &[&Facts], twins: bool) -> Facts {
    const ULPS: f64 = 16.0;
    debug_assert_eq!(op.result().kind, Kind::Float);
    if facts.as_constant().is_some() || facts.low > facts.high {
        return facts;
    }
    let relative = ULPS * facts.size.epsilon();
    let same_sign = operands.iter().skip(if twins { 2 } else { 0 }).all(|f| f.low >= 0.0)
        || (op == Op::Fadd && operands.iter().all(|f| f.high <= 0.0));
    // Where terms can cancel, the error is relative to the largest of them, not to the result.
    let can_cancel =
        matches!(op, Op::Fsub | Op::Flrp) || (matches!(op, Op::Fadd | Op::Ffma) && !same_sign);
    let bounds = operands.iter().flat_map(|facts| [facts.low, facts.high]).map(f64::abs);
    let floor = if can_cancel {
        bounds.filter(|&bound| bound < facts.size.float_max()).fold(0.0, f64::max)
    } else {
        0.0
    };
    let widen = |bound: f64, outward: f64| match bound + outward * relative * bound.abs().max(floor)
    {
        _ if bound.abs() >= facts.size.float_max() => bound,
        wider => facts.size.round(wider),
    };
    (facts.low, facts.high) = (widen(facts.low, -1.0), widen(facts.high, 1.0));
    facts.nonzero &= !can_cancel || facts.low > 0.0 || facts.high < 0.0;
    facts
}
