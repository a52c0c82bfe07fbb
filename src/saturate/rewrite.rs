//! One iteration: find matches in a seeded order and apply them while the budget lasts.

use egg::Id;
use fastrand::Rng;
use smallvec::SmallVec;

use super::analysis::fold;
use super::matcher::{Marks, Match, Scratch};
use super::view::{View, ViewNode};
use super::{Saturation, Term};
use crate::ir::{Kind, MAX_OPERANDS, Op, Scalar, Size};
use crate::rules::{Instance, Part};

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
                    if !self.may_fire(instance, &found, root.pinned) {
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
        let right = self.instantiate(instance, found, root.pinned, view, scope);
        self.counts[instance.rule].new_nodes += (self.nodes() - nodes) as u64;
        let Some(right) =
            right.filter(|&right| self.egraph.find(right) != self.egraph.find(root.class))
        else {
            return false;
        };
        let (ours, theirs) = (&self.egraph[root.class].data.facts, &self.egraph[right].data.facts);
        if ours.meet(theirs).is_none() {
            return false;
        }
        self.note_match(instance, found, root, true);
        self.counts[instance.rule].unions += 1;
        self.egraph.union(root.class, right)
    }

    fn instantiate(
        &mut self,
        instance: &Instance,
        found: &Match,
        pinned: bool,
        view: &View,
        scope: Scope,
    ) -> Option<Id> {
        let right = &instance.right;
        // Constants are folded first, so that their arithmetic never enters the graph.
        let mut constants: SmallVec<[Option<u64>; 16]> = SmallVec::new();
        let mut classes: SmallVec<[Option<Id>; 16]> = SmallVec::new();
        for node in &right.nodes {
            let (constant, class) = match &node.part {
                &Part::Variable(variable) => {
                    (view.constant(found.variables[variable]), Some(found.variables[variable]))
                }
                &Part::Constant(bits) => (Some(bits), None),
                Part::Operation { op, n, operands } => {
                    let bits: Option<SmallVec<[u64; MAX_OPERANDS]>> =
                        operands.iter().map(|&i| constants[i]).collect();
                    let folded =
                        bits.as_ref().and_then(|bits| fold(*op, *n, bits, self.program.denormals));
                    if instance.liberties.rounding
                        && bits.is_some_and(|bits| leaves_range(*op, *n, &bits))
                    {
                        return None;
                    }
                    (folded.map(Scalar::bits), None)
                }
            };
            constants.push(constant);
            classes.push(class);
        }
        let class_of = |this: &mut Self, classes: &[Option<Id>], index: usize| {
            let literal = constants[index].map(|bits| Term::Const {
                size: right.nodes[index].size,
                bits,
                pinned,
            });
            classes[index].unwrap_or_else(|| this.egraph.add(literal.expect("operands come first")))
        };
        for (index, node) in right.nodes.iter().enumerate() {
            if let (Part::Operation { op, operands, .. }, None) = (&node.part, constants[index]) {
                let operands = operands.iter().map(|&operand| class_of(self, &classes, operand));
                let term = Term::operation(*op, inherits_mark(*op, found.marks), operands);
                let must_exist = scope == Scope::Frugal && index != right.root() && *op != Op::Fneg;
                classes[index] = Some(if must_exist {
                    self.egraph.lookup(term)?
                } else {
                    self.egraph.add(term)
                });
            }
        }
        Some(class_of(self, &classes, right.root()))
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
                || matches!(
                    op,
                    Op::Fmin | Op::Fmax | Op::Fsat | Op::Fcsel | Op::FcselGt | Op::FcselGe
                )
        }
        Marks::Arithmetic => op == Op::Bcsel || (op.is_float() && !op.is_sign_modifier()),
    }
}
