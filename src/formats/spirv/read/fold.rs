//! Adds operations to the graph, folding what every driver folds.

use crate::analysis::rounding::{Estimate, Estimates, ulp, visible_magnification};
use crate::analysis::{Setting, lasting};
use crate::formats::spirv::Supported;
use crate::formats::spirv::graph::GraphBuilder;
use crate::formats::spirv::opcodes::is_total;
use crate::ir::graph::{Def, Marks, NodeId};
use crate::ir::{Denormals, Dialect, Facts, Kind, Op, Scalar, Size};

/// Why an instruction could not be translated to graph operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The sizes of its operands do not fit.
    Malformed,
    /// The target lacks the operation, or its result may be undefined, or it magnifies the rounding
    /// error of a folded constant. The instruction is copied instead.
    Opaque,
}

/// Translates one instruction to graph operations.
pub(super) struct Folder<'g> {
    pub(super) graph: &'g mut GraphBuilder,
    pub(super) supported: Supported<'g>,
    pub(super) marks: Marks,
    pub(super) failure: Option<Failure>,
}

impl Folder<'_> {
    /// A float constant of the size of `like`.
    pub(super) fn float(&mut self, x: f64, like: NodeId) -> NodeId {
        self.graph.constant(Scalar::from_float(self.graph.size(like), x), false)
    }

    pub(super) fn exact_op(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        let was_exact = std::mem::replace(&mut self.marks.exact, true);
        let node = self.op(op, args);
        self.marks.exact = was_exact;
        node
    }

    pub(super) fn op(&mut self, op: Op, args: &[NodeId]) -> NodeId {
        if args.len() != op.arity() {
            return self.malformed();
        }
        let n = op.shared_size(|index| self.graph.size(args[index]));
        let fits = op
            .operands()
            .iter()
            .zip(args)
            .all(|(slot, &arg)| slot.size_at(n) == self.graph.size(arg));
        if !fits || !op.sizes().contains(&n) {
            return self.malformed();
        }
        if !(self.supported)(op, n) || !is_total(op, |index| self.graph.as_constant(args[index])) {
            self.failure.get_or_insert(Failure::Opaque);
        }
        let simpler = if self.marks.precise {
            None
        } else {
            self.fold(op, n, args).or_else(|| self.simplify(op, args))
        };
        simpler.unwrap_or_else(|| {
            let node = self.graph.intern(op, args, self.marks);
            self.pass_on_facts(node, op, args);
            node
        })
    }

    /// Derives a result's facts from the caller's, so that the branches which they decide can go.
    fn pass_on_facts(&mut self, node: NodeId, op: Op, args: &[NodeId]) {
        let graph = &mut *self.graph;
        // The result may turn out to feed a hash, which magnifies the GPU's own error.
        let is_approximate = op.may_round() && op.is_slow();
        let is_informed = args.iter().any(|arg| graph.facts.contains_key(arg));
        if !is_informed || is_approximate || self.failure.is_some() {
            return;
        }
        let facts_of = |&arg: &NodeId| {
            let facts = match graph[arg].def {
                Def::Const { value, rounded: false } => Facts::constant(value),
                _ => graph.facts.get(&arg).copied().unwrap_or(Facts::any(graph.size(arg))),
            };
            if op.may_round() && graph[arg].ty.kind == Kind::Float {
                facts.as_float()
            } else {
                facts
            }
        };
        let operands: Vec<Facts> = args.iter().map(facts_of).collect();
        let setting = Setting {
            denormals: Denormals::Either,
            dialect: Dialect::Spirv,
            twins: args.len() > 1 && args[0] == args[1],
            exact: false,
            pinned: false,
            float: graph[node].ty.kind == Kind::Float,
        };
        let facts = lasting(op, &operands.iter().collect::<Vec<_>>(), setting);
        if facts != Facts::any(facts.size) {
            graph.facts.insert(node, facts);
        }
    }

    pub(super) fn malformed(&mut self) -> NodeId {
        self.failure = Some(Failure::Malformed);
        self.graph.constant(Scalar::from(0u32), false)
    }

    fn fold(&mut self, op: Op, n: Size, args: &[NodeId]) -> Option<NodeId> {
        let constants = args.iter().map(|&arg| match self.graph.nodes[arg].def {
            Def::Const { value, rounded } => Some((value, rounded)),
            _ => None,
        });
        let constants: Vec<(Scalar, bool)> = constants.collect::<Option<_>>()?;
        // Another compiler's value of a folded constant may differ in its last place.
        let estimate = |&(value, rounded): &(Scalar, bool)| {
            let error = if rounded { ulp(value.size(), value.float()) } else { 0.0 };
            Estimate { error, ..Estimate::exactly(value) }
        };
        let operands: Estimates = constants.iter().map(estimate).collect();
        let Estimate { computed: result, error, .. } = Estimate::of(op, n, &operands);
        let is_float = op.result().kind == Kind::Float;
        let visible = visible_magnification(result.size())
            * ulp(result.size(), result.float().abs().max(1.0));
        // Drivers disagree on what is undefined, such as the power of a negative number.
        let is_undefined = is_float
            && (!result.float().is_finite() || op == Op::Fpow && constants[0].0.float() <= 0.0);
        let inherited = constants.iter().any(|&(_, rounded)| rounded);
        let is_sensitive = is_undefined || (inherited && error > visible);
        if is_sensitive {
            self.failure.get_or_insert(Failure::Opaque);
        }
        if op == Op::Frcp {
            self.graph.divisors.insert(result, constants[0].0);
        }
        let rounded = (is_float || op == Op::Bcsel) && inherited && !op.is_integral()
            || is_float && rounds(op, &constants, result);
        Some(self.graph.constant(result, rounded))
    }

    /// Identities that change at most the sign of a zero.
    fn simplify(&mut self, op: Op, args: &[NodeId]) -> Option<NodeId> {
        let constant = |index: usize| self.graph.as_constant(args[index]);
        let other_than = |wanted: &dyn Fn(Scalar) -> bool| {
            (0..2).find(|&index| constant(index).is_some_and(wanted)).map(|index| args[1 - index])
        };
        let inner = |wanted| match &self.graph.nodes[args[0]].def {
            Def::Op(found, inner)
                if *found == wanted && !self.graph.nodes[args[0]].marks.precise =>
            {
                Some(inner[0])
            }
            _ => None,
        };
        match op {
            Op::Fneg | Op::Ineg | Op::Inot => inner(op),
            Op::Fadd => other_than(&|k| k.float() == 0.0),
            Op::Fmul => other_than(&|k| k.float() == 1.0).or_else(|| {
                let negated = (0..2).find(|&index| self.is_float(args[index], -1.0))?;
                Some(self.op(Op::Fneg, &[args[1 - negated]]))
            }),
            Op::Ffma if self.is_float(args[2], 0.0) => Some(self.op(Op::Fmul, &args[..2])),
            Op::Ffma
                if args[..2].iter().all(|&arg| self.graph.as_constant(arg).is_some())
                    || args[..2]
                        .iter()
                        .any(|&arg| self.is_float(arg, 1.0) || self.is_float(arg, -1.0)) =>
            {
                let product = self.op(Op::Fmul, &args[..2]);
                Some(self.op(Op::Fadd, &[product, args[2]]))
            }
            Op::Iadd | Op::Ixor => other_than(&|k| k.bits() == 0),
            Op::Imul => other_than(&|k| k.bits() == 1),
            Op::Iand => other_than(&|k| k.int() == -1),
            Op::Ior => other_than(&|k| k.bits() == 0),
            Op::Bcsel if args[1] == args[2] => Some(args[1]),
            Op::Bcsel => {
                constant(0).map(|condition| args[if condition.bits() == 0 { 2 } else { 1 }])
            }
            _ => None,
        }
    }

    pub(super) fn is_float(&self, node: NodeId, x: f64) -> bool {
        self.graph.as_constant(node).is_some_and(|constant| constant.float() == x)
    }
}

/// Whether a folded float differs from the true result.
fn rounds(op: Op, operands: &[(Scalar, bool)], result: Scalar) -> bool {
    if op.operands().iter().any(|slot| slot.kind != Kind::Float || slot.size.is_some()) {
        return false;
    }
    let wide: Vec<u64> = operands.iter().map(|(value, _)| value.float().to_bits()).collect();
    result.size() == Size::B64
        || op.result().size.is_none() && f64::from_bits(op.eval(Size::B64, &wide)) != result.float()
}
