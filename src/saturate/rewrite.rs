//! One iteration: find matches in a seeded order and apply them while the budget lasts.

use egg::Id;
use fastrand::Rng;
use smallvec::SmallVec;

use super::analysis::may_join;
use super::matcher::{Marks, Match, Scratch};
use super::view::{View, ViewNode};
use super::{EGraph, Saturation, Term, reads_float};
use crate::analysis::fold;
use crate::ir::{Kind, MAX_OPERANDS, Op, Scalar, Size};
use crate::rules::{Instance, Part, Pattern};

/// Which matches an iteration applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Those of rules that expand an opcode, such as `fsub` or `ffma`, into simpler ones.
    Definitions,
    All,
    /// Those that shrink an expression, or build it from values that the graph already has. They
    /// are the ones that find sharing, and add few nodes.
    Frugal,
}

/// What an iteration may spend. It is checked after every match.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The most that [`Saturation::nodes`] may reach.
    pub nodes: usize,
}

/// How an iteration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It tried every match, and none merged two classes.
    Saturated,
    Grew,
    OutOfBudget,
}

/// The nodes that matching may look at, for each node of the budget.
const WORK_PER_NODE: i64 = 400;
/// What applying a match counts as.
const WORK_PER_MATCH: i64 = 20;

impl Saturation<'_> {
    pub fn iterate(&mut self, scope: Scope, budget: Budget, rng: &mut Rng) -> Progress {
        let view = View::of(&self.egraph);
        let mut roots: Vec<&ViewNode> = view.nodes.iter().collect();
        for index in 1..roots.len() {
            // `Rng::shuffle` draws differently on 32-bit hosts.
            roots.swap(index, rng.u32(..=index as u32) as usize);
        }
        let mut scratch = Scratch::default();
        scratch.work = WORK_PER_NODE.saturating_mul(budget.nodes.try_into().unwrap_or(i64::MAX));
        let mut progress = Progress::Saturated;
        'roots: for root in roots {
            let instances = self.matcher.rules().instances(root.op, root.n);
            for search in self.matcher.searches(root.op, root.n).at(&view, root) {
                if scope == Scope::Definitions && !search.is_definition {
                    continue;
                }
                let instance = &instances[search.instance];
                let start = self.start_clock();
                if self.permits(instance.liberties, root.pinned) && !self.is_capped(instance.rule) {
                    search.run(&view, root, &mut scratch);
                }
                let scope = if search.is_shrinking { Scope::All } else { scope };
                for found in scratch.found.drain(..) {
                    scratch.work -= WORK_PER_MATCH;
                    if self.nodes() >= budget.nodes {
                        progress = Progress::OutOfBudget;
                        break 'roots;
                    }
                    if !self.may_fire(instance, &found, root) {
                        self.note_match(instance, &found, root, false);
                    } else if self.apply(instance, &found, root, &view, scope) {
                        progress = Progress::Grew;
                    }
                }
                self.stop_clock(start, instance.rule);
            }
            if scratch.work < 0 {
                progress = Progress::OutOfBudget;
                break;
            }
        }
        self.egraph.rebuild();
        progress
    }

    /// Adds the right side to the class of `root`. Returns whether that merged two classes.
    fn apply(
        &mut self,
        instance: &Instance,
        found: &Match,
        root: &ViewNode,
        view: &View,
        scope: Scope,
    ) -> bool {
        self.counts[instance.rule].matches += 1;
        if self.matcher.is_unsound(instance.rule) {
            return false;
        }
        let nodes = self.nodes();
        let right = self.instantiate(instance, found, root, view, scope);
        self.counts[instance.rule].new_nodes += (self.nodes() - nodes) as u64;
        if self.egraph[root.class].data.hazards.ordered {
            (nodes..self.nodes())
                .for_each(|new| self.egraph[Id::from(new)].data.hazards.ordered = true);
        }
        let Some(right) =
            right.filter(|&right| self.egraph.find(right) != self.egraph.find(root.class))
        else {
            return false;
        };
        if !may_join(&self.egraph, root.class, right) {
            return false;
        }
        self.note_match(instance, found, root, true);
        self.counts[instance.rule].unions += 1;
        self.egraph.union(root.class, right)
    }

    /// The class of the right side, unless it must not be built.
    fn instantiate(
        &mut self,
        instance: &Instance,
        found: &Match,
        root: &ViewNode,
        view: &View,
        scope: Scope,
    ) -> Option<Id> {
        let (right, float) = (&instance.right, self.egraph[root.class].data.float);
        // A select has the type of its arms, and a rule for the other type only looks as if it fits.
        if let Part::Operation { op, .. } = right.nodes[right.root()].part
            && root.op.is_copy()
            && !op.is_copy()
            && float != (op.result().kind == Kind::Float)
        {
            return None;
        }
        // Constants are folded first, so that their arithmetic never enters the graph.
        let mut constants: SmallVec<[Option<u64>; 16]> = SmallVec::new();
        for node in &right.nodes {
            constants.push(match &node.part {
                &Part::Variable(variable) => view.constant(found.variables[variable]),
                &Part::Constant(bits) => Some(bits),
                Part::Operation { op, n, operands } => {
                    let observes = |(index, &operand): (usize, &usize)| {
                        let is_float = matches!(right.nodes[operand].part,
                            Part::Variable(variable) if self.egraph[found.variables[variable]].data.float);
                        constants[operand].is_some_and(|bits| {
                            let constant = Scalar::new(right.nodes[operand].size, bits);
                            observes_liberty(*op, index, constant, is_float)
                        })
                    };
                    if !root.pinned && operands.iter().enumerate().any(observes) {
                        return None;
                    }
                    let bits: Option<SmallVec<[u64; MAX_OPERANDS]>> =
                        operands.iter().map(|&i| constants[i]).collect();
                    let leaves = |bits: &SmallVec<_>| leaves_range(*op, *n, bits);
                    if instance.liberties.rounding && bits.as_ref().is_some_and(leaves) {
                        return None;
                    }
                    bits.and_then(|bits| fold(*op, *n, &bits, self.program.denormals)).map(Scalar::bits)
                }
            });
        }
        let built = Built { right, constants, found, pinned: root.pinned, scope };
        built.class(&mut self.egraph, right.root(), float)
    }
}

/// A right side that is being added to the graph.
struct Built<'r> {
    right: &'r Pattern,
    /// By node, its bits if it folds.
    constants: SmallVec<[Option<u64>; 16]>,
    found: &'r Match,
    pinned: bool,
    scope: Scope,
}

impl Built<'_> {
    /// The class of a node that its user reads as a float, or not.
    fn class(&self, egraph: &mut EGraph, index: usize, float: bool) -> Option<Id> {
        let node = &self.right.nodes[index];
        match (&node.part, self.constants[index]) {
            (&Part::Variable(variable), constant)
                if constant.is_none()
                    || egraph[self.found.variables[variable]].data.float == float =>
            {
                Some(self.found.variables[variable])
            }
            (Part::Operation { op, operands, .. }, None) => {
                let mut classes = [Id::from(0); MAX_OPERANDS];
                for (slot, &operand) in operands.iter().enumerate() {
                    classes[slot] = self.class(egraph, operand, reads_float(*op, slot, float))?;
                }
                let term = Term::operation(*op, inherits_mark(*op, self.found.marks), classes);
                let must_exist =
                    self.scope == Scope::Frugal && index != self.right.root() && *op != Op::Fneg;
                if must_exist { egraph.lookup(term) } else { Some(egraph.add(term)) }
            }
            (_, bits) => {
                Some(egraph.add(Term::constant(Scalar::new(node.size, bits?), float, self.pinned)))
            }
        }
    }
}

/// Whether `op` would tell this constant operand from one that a liberty lets stand in its place.
/// `c ? 0.0 : -1.0` is in one class with `c ? -0.0 : -1.0`. If a rule read the sign bits of their
/// arms, or took their reciprocals, it would conclude from one form what the other contradicts.
fn observes_liberty(op: Op, index: usize, constant: Scalar, is_float: bool) -> bool {
    match op {
        Op::Frcp | Op::Frsq | Op::Fpow if index == 0 => constant.float() == 0.0,
        Op::Fdiv if index == 1 => constant.float() == 0.0,
        _ => is_float && !reads_float(op, index, true),
    }
}

/// Whether ordinary float constants overflow or underflow together. To bring them together would
/// be more than a change of rounding: `(x * 1e-30) * 1e-30` is not `x * 0`.
fn leaves_range(op: Op, n: Size, operands: &[u64]) -> bool {
    let is_normal = |&bits: &u64| {
        (n.min_normal()..=n.float_max()).contains(&Scalar::new(n, bits).float().abs())
    };
    let is_left = |result: u64| match op {
        Op::Fmul | Op::Fdiv | Op::Frcp | Op::Fexp2 => !is_normal(&result),
        _ => Scalar::new(n, result).float().is_infinite(),
    };
    matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Frcp | Op::Fexp2)
        && operands.iter().all(is_normal)
        && is_left(op.eval(n, operands))
}

/// Whether a new operation is exact, so that later rules respect the marks of the matched ones.
fn inherits_mark(op: Op, marks: Marks) -> bool {
    match marks {
        Marks::None => false,
        // A rule may replace a comparison with `fmin`, `fsat` or `fcsel`. Their result for NaN then
        // stands for the comparison's, so it must be kept too.
        Marks::Comparison => {
            (op.is_comparison() && op.operands()[0].kind == Kind::Float)
                || op.clamps()
                || (op.selects() && op.is_float())
        }
        Marks::Arithmetic => op == Op::Bcsel || (op.is_float() && !op.is_sign_modifier()),
    }
}
