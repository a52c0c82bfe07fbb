//! The e-class analysis: what is known of each class's value.

use std::cell::Cell;

use egg::{Analysis, DidMerge, Id, Justification, Language};
use smallvec::SmallVec;

use super::{EGraph, ProofLog, Term};
use crate::analysis::{Setting, hazards, lasting};
use crate::ir::{
    Denormals, Dialect, Exactness, Facts, Hazards, Input, Kind, MAX_OPERANDS, Program, Scalar, Size,
};

#[derive(Debug)]
pub(crate) struct ValueAnalysis {
    /// The facts and hazards of each input, whether it is uniform, and whether it is a float.
    inputs: Vec<(Facts, Hazards, bool, bool)>,
    pub denormals: Denormals,
    pub dialect: Dialect,
    pub poisoned: Cell<bool>,
    pub proof_log: Option<Box<ProofLog>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassData {
    /// True of every form of the class; see [`lasting`].
    pub facts: Facts,
    pub hazards: Hazards,
    pub float: bool,
    /// It is a float, or has some of the bits of one.
    pub has_float_bits: bool,
    pub uniform: bool,
    pub pinned: bool,
    /// The e-node that the facts come from.
    pub witness: Id,
}

impl ValueAnalysis {
    pub fn new(program: &Program) -> ValueAnalysis {
        let known = |input: &Input| {
            let narrow = input.mediump || input.ty.size == Size::B16;
            let hazards = Hazards { narrow, ..input.hazards };
            (input.facts, hazards, input.uniform, input.ty.kind == Kind::Float)
        };
        ValueAnalysis {
            inputs: program.inputs.iter().map(known).collect(),
            denormals: program.denormals,
            dialect: program.dialect,
            poisoned: Cell::new(false),
            proof_log: None,
        }
    }
}

/// Whether a rule may join these classes. Their facts must agree. And an integer operation never
/// joins a loose float, whose other forms may differ from it in the sign of a zero.
pub(super) fn may_join(egraph: &EGraph, a: Id, b: Id) -> bool {
    let (a, b) = (&egraph[a].data, &egraph[b].data);
    let is_integer_operation = |data: &ClassData| {
        let is_leaf = egraph.id_to_node(data.witness).discriminant().is_none();
        !data.has_float_bits && !is_leaf && data.facts.as_constant().is_none()
    };
    let is_mixed = (a.float && is_integer_operation(b)) || (b.float && is_integer_operation(a));
    (a.pinned || !is_mixed) && a.facts.meet(&b.facts).is_some()
}

impl Analysis<Term> for ValueAnalysis {
    type Data = ClassData;

    fn make(egraph: &mut EGraph, term: &Term, witness: Id) -> ClassData {
        let (facts, hazards, float, uniform, pinned) = match *term {
            Term::Const { size, bits, float, pinned } => {
                let constant = Scalar::new(size, bits);
                (Facts::constant(constant), hazards::of_constant(constant), float, true, pinned)
            }
            Term::Input { index, pinned } => {
                let (facts, hazards, uniform, float) = egraph.analysis.inputs[index as usize];
                (facts, hazards, float, uniform, pinned)
            }
            Term::Barrier(inner) => {
                let inner = &egraph[inner].data;
                // The guard may have pinned it since its hazards were found.
                let exactness = inner.hazards.exactness.max(Exactness::Unrounded);
                let hazards = Hazards { exactness, ..inner.hazards };
                (inner.facts, hazards, inner.float, inner.uniform, !inner.pinned)
            }
            Term::Op { op, exact, operands } => {
                let data: SmallVec<[_; MAX_OPERANDS]> =
                    term.children().iter().map(|&id| &egraph[id].data).collect();
                let facts: SmallVec<[_; MAX_OPERANDS]> =
                    data.iter().map(|data| &data.facts).collect();
                let twins = op.arity() > 1 && egraph.find(operands[0]) == egraph.find(operands[1]);
                let float = match op.is_copy() {
                    true => data.iter().rev().take(2).any(|arm| arm.float),
                    false => op.result().kind == Kind::Float,
                };
                let (ValueAnalysis { denormals, dialect, .. }, pinned) =
                    (&egraph.analysis, data[0].pinned);
                let setting = Setting {
                    denormals: *denormals,
                    dialect: *dialect,
                    twins,
                    exact,
                    pinned,
                    float,
                };
                let facts = lasting(op, &facts, setting);
                let known: SmallVec<[_; MAX_OPERANDS]> =
                    data.iter().map(|data| (&data.facts, data.hazards)).collect();
                let hazards = hazards::derive(op, &known, &facts);
                (facts, hazards, float, data.iter().all(|data| data.uniform), pinned)
            }
        };
        if egraph.analysis.proof_log.is_some() {
            ProofLog::note_node(egraph, term, witness, &facts);
        }
        let passes_bits = term.discriminant().is_none_or(|op| !op.is_step());
        let inherits = term.children().iter().any(|&id| egraph[id].data.has_float_bits);
        let has_float_bits = float || (passes_bits && inherits);
        ClassData { facts, hazards, float, has_float_bits, uniform, pinned, witness }
    }

    /// Forms that are equal only up to rounding need not share their float bounds, so a class keeps
    /// the bounds and the hazards of its oldest node, the nearest to the input. It learns a constant from any form, and
    /// single bits too unless it is a loose float, whose forms need not share them.
    fn merge(&mut self, ours: &mut ClassData, theirs: ClassData) -> DidMerge {
        let learnt = |data: &ClassData| (data.facts.known, data.uniform);
        let before = (learnt(ours), learnt(&theirs));
        let rank = |data: &ClassData| (data.facts.as_constant().is_none(), data.witness);
        let other =
            if rank(&theirs) < rank(ours) { std::mem::replace(ours, theirs) } else { theirs };
        let shares_bits = ours.pinned || !(ours.float || other.float);
        let new_bits = if shares_bits { other.facts.known & !ours.facts.known } else { 0 };
        if let Some(log) = self.proof_log.as_mut().filter(|_| new_bits != 0) {
            log.note_bits(ours, &other.facts);
        }
        ours.facts.known |= new_bits;
        ours.facts.ones |= other.facts.ones & new_bits;
        if let Some(constant) = ours.facts.as_constant().filter(|_| new_bits != 0) {
            ours.facts = Facts::constant(constant);
        }
        ours.uniform |= other.uniform;
        ours.hazards.ordered |= other.hazards.ordered;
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
        let ClassData { ref facts, float, pinned, .. } = egraph[id].data;
        if let Some(constant) = facts.as_constant() {
            let literal = egraph.add(Term::constant(constant, float, pinned));
            egraph.union(id, literal);
        }
    }
}
