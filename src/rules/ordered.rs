//! Ordered, destructive rewriting of a [`Program`], as Mesa's `nir_opt_algebraic` does it.
//!
//! Saturation keeps every form and chooses later. Here the first rule that matches an operation
//! replaces it, whether or not that pays. So the order of the rules matters, and a rule can ask
//! that nothing else uses a value: `(fneg (fmul.once a b)) => (fmul (fneg a) b)`.

use smallvec::{SmallVec, smallvec};

use super::{Condition, Instance, Liberties, Part, Pattern, Property, Rule, RuleSet};
use crate::analysis::transfer;
use crate::ir::{Builder, Facts, Node, Op, Operation, Program, Scalar, Size, Value, Waived};

/// Rules may undo each other, so [`OrderedRules::run`] stops after this many passes.
const MAX_PASSES: usize = 8;

/// Whether a rule with these liberties may match an operation, for instance one that is exact.
type Filter = fn(&Program, &Operation, Liberties) -> bool;

/// A list of rules, of which the first that matches is applied.
#[derive(Debug)]
pub(crate) struct OrderedRules {
    rules: RuleSet,
    may_match: Filter,
    analyses: bool,
}

impl OrderedRules {
    /// No analysis is run, so a condition such as `(finite a)` holds only for constants.
    pub fn new(rules: Vec<Rule>, may_match: Filter) -> OrderedRules {
        OrderedRules { rules: RuleSet::of(rules), may_match, analyses: false }
    }

    /// As Mesa applies them. The float controls of the matched operations say which liberties a
    /// rule may take, and whether it may assume that there is no NaN or infinity.
    pub fn like_mesa(rules: Vec<Rule>) -> OrderedRules {
        let may_match: Filter = |_, operation, liberties| {
            (!liberties.rounding || operation.waives(Waived::ROUNDING))
                && (!liberties.signed_zero || operation.waives(Waived::SIGNED_ZERO))
        };
        OrderedRules { analyses: true, ..OrderedRules::new(rules, may_match) }
    }

    /// Adds the facts of the values that have none yet.
    fn analyse(&self, program: &Program, facts: &mut Vec<Facts>) {
        let end = if self.analyses { program.len() } else { 0 };
        for value in (facts.len()..end).map(Value::new) {
            facts.push(match program.node(value) {
                Node::Input(index) => program.inputs[*index].facts,
                Node::Const(bits) => Facts::constant(Scalar::new(program.size(value), *bits)),
                Node::Op(own) => derived(
                    own.op,
                    program.shared_size(own),
                    own.args().iter().map(|arg| arg.index()),
                    facts,
                ),
            });
        }
    }

    /// The operations of `program` that some rule matches. `uses` are its use counts.
    pub fn sites(&self, program: &Program, uses: &[u32]) -> Vec<Value> {
        self.each_site(program, uses).collect()
    }

    fn each_site(&self, program: &Program, uses: &[u32]) -> impl Iterator<Item = Value> {
        let mut facts = Vec::new();
        self.analyse(program, &mut facts);
        let matches = move |&(value, root): &(Value, &Operation)| {
            let site = Site { program, uses, facts: &facts, original: (program, root) };
            self.first_match(&site, value).is_some()
        };
        program.operations().filter(matches).map(|(value, _)| value)
    }

    /// Repeats [`OrderedRules::pass`] until nothing changes.
    pub fn run(&self, mut program: Program) -> Program {
        self.run_in_place(&mut program);
        program
    }

    /// [`OrderedRules::run`], which returns whether it has changed anything.
    pub fn run_in_place(&self, program: &mut Program) -> bool {
        for passes in 0..MAX_PASSES {
            // Looking is much quicker than a pass, which copies the program.
            let is_constant = |arg: &Value| program.constant(*arg).is_some();
            let has_work = program.operations().any(|(_, own)| own.args().iter().all(is_constant))
                || self.each_site(program, &program.use_counts()).next().is_some();
            let Some(next) = has_work.then(|| self.pass(program)).flatten() else {
                return passes > 0;
            };
            *program = next;
        }
        true
    }

    /// Folds or rewrites each operation at most once, operands first. `None` if nothing changes.
    pub fn pass(&self, program: &Program) -> Option<Program> {
        self.observed_pass(program, |_| {})
    }

    /// [`OrderedRules::pass`], which tells `applied` the index of each rule that it applies.
    pub fn observed_pass(
        &self,
        program: &Program,
        mut applied: impl FnMut(usize),
    ) -> Option<Program> {
        let (old_uses, mut uses, mut changed) = (program.use_counts(), Vec::new(), false);
        let mut facts = Vec::new();
        let next = program.rebuild(|builder, value, operation, copies| {
            let copy = builder.push_folded(operation.map_args(|arg| copies[arg.index()]));
            self.analyse(&builder.draft, &mut facts);
            let site = Site {
                program: &builder.draft,
                uses: &uses,
                facts: &facts,
                original: (program, &operation),
            };
            let result = self.first_match(&site, copy).map_or(copy, |(instance, variables)| {
                applied(instance.rule);
                // As in Mesa, the new operations have the float controls of the old.
                let (exact, waived) = (operation.exact && self.analyses, operation.waived);
                let push = |builder: &mut Builder, new: Operation| {
                    builder.push_folded(new.marked(exact, false).waiving(waived))
                };
                instance.right.instantiate(builder, &variables, push)
            });
            changed |= result != copy || builder.draft.constant(copy).is_some();
            uses.resize(builder.draft.len(), 0);
            uses[result.index()] += old_uses[value.index()];
            result
        });
        next.filter(|_| changed)
    }

    /// The first rule that matches at `root`, and the values of its variables.
    fn first_match(&self, site: &Site, root: Value) -> Option<(&Instance, SmallVec<[Value; 8]>)> {
        let operation = site.program.node(root).operation()?;
        let instances = self.rules.instances(operation.op, site.program.shared_size(operation));
        let has_shape = |own: &&Instance| has_shape(own, own.left.root(), site.program, root);
        instances.iter().filter(has_shape).find_map(|instance| {
            let mut attempt = Attempt {
                site,
                instance,
                may_match: self.may_match,
                pending: smallvec![(instance.left.root(), root)],
                matched: smallvec![None; instance.left.nodes.len()],
            };
            attempt.complete().then(|| (instance, attempt.variables()))
        })
    }
}

/// Whether a value has the opcodes and constants of a node of a left side. Nearly all rules fail this
/// test, which is far cheaper than an [`Attempt`].
#[inline]
fn has_shape(instance: &Instance, node: usize, program: &Program, value: Value) -> bool {
    match (&instance.left.nodes[node].part, program.node(value)) {
        (&Part::Variable(variable), own) => instance
            .constness(variable)
            .is_none_or(|wanted| wanted == matches!(own, Node::Const(_))),
        (Part::Constant(wanted), Node::Const(bits)) => wanted == bits,
        (Part::Operation { op, operands, .. }, Node::Op(own)) if *op == own.op => {
            operands_have_shape(instance, operands, program, own)
        }
        _ => false,
    }
}

fn operands_have_shape(
    instance: &Instance,
    nodes: &[usize],
    program: &Program,
    own: &Operation,
) -> bool {
    let args = own.args();
    let fits = |slot: usize, arg: usize| has_shape(instance, nodes[slot], program, args[arg]);
    match nodes.len() {
        1 => fits(0, 0),
        arity => {
            (fits(0, 0) && fits(1, 1) || own.op.commutes() && fits(0, 1) && fits(1, 0))
                && (2..arity).all(|slot| fits(slot, slot))
        }
    }
}

/// The facts of an operation whose operands are these of `facts`.
fn derived(op: Op, n: Size, operands: impl Iterator<Item = usize>, facts: &[Facts]) -> Facts {
    let indices: SmallVec<[usize; 4]> = operands.collect();
    let operands: SmallVec<[&Facts; 4]> = indices.iter().map(|&index| &facts[index]).collect();
    transfer(op, n, &operands, indices.get(1) == indices.first())
}

/// Where the rules are tried.
struct Site<'a> {
    /// The program as rewritten so far, and the use counts of its values.
    program: &'a Program,
    uses: &'a [u32],
    /// Empty if no analysis is run.
    facts: &'a [Facts],
    /// The program and the root operation as they were before this pass.
    original: (&'a Program, &'a Operation),
}

/// A backtracking search for a match of one left side.
struct Attempt<'a> {
    site: &'a Site<'a>,
    instance: &'a Instance,
    may_match: Filter,
    /// The nodes of the left side that have yet to match, each with its value.
    pending: SmallVec<[(usize, Value); 8]>,
    /// The value that each node of the left side has matched.
    matched: SmallVec<[Option<Value>; 16]>,
}

impl Attempt<'_> {
    /// Matches all that is pending, and checks the conditions. A failure changes nothing.
    fn complete(&mut self) -> bool {
        let (instance, program) = (self.instance, self.site.program);
        let Some((index, value)) = self.pending.pop() else {
            return instance.conditions.iter().all(|condition| self.holds(condition));
        };
        let (node, rest) = (&instance.left.nodes[index], self.pending.len());
        let earlier = self.matched[index].replace(value);
        let found = match (&node.part, program.node(value)) {
            _ if earlier.is_some() => earlier == Some(value) && self.complete(),
            _ if node.size != program.size(value) => false,
            (Part::Variable(_), _) => self.complete(),
            (Part::Constant(wanted), Node::Const(bits)) => wanted == bits && self.complete(),
            (Part::Operation { op, operands, .. }, Node::Op(operation))
                if *op == operation.op
                    && (self.may_match)(program, operation, instance.liberties) =>
            {
                (0..=usize::from(op.commutes())).any(|first| {
                    let mut args = SmallVec::<[Value; 4]>::from_slice(operation.args());
                    args.swap(0, first);
                    self.pending.truncate(rest);
                    self.pending.extend(operands.iter().copied().zip(args));
                    self.complete()
                })
            }
            _ => false,
        };
        if !found {
            self.matched[index] = earlier;
            self.pending.truncate(rest);
            self.pending.push((index, value));
        }
        found
    }

    fn variables(&self) -> SmallVec<[Value; 8]> {
        let mut variables = smallvec![Value::default(); self.instance.variables.len()];
        for (node, &value) in self.instance.left.nodes.iter().zip(&self.matched) {
            if let (&Part::Variable(variable), Some(value)) = (&node.part, value) {
                variables[variable] = value;
            }
        }
        variables
    }

    fn holds(&self, condition: &Condition) -> bool {
        let subject = condition.subject();
        match condition {
            Condition::Is(Property::UsedOnce, _) => {
                let value = self.instance.left.find(subject).and_then(|node| self.matched[node]);
                // A value that this pass has only just made has no count yet.
                value.is_some_and(|value| self.site.uses.get(value.index()) <= Some(&1))
            }
            Condition::Is(Property::Shared, _) => self.is_shared(),
            _ if condition.is_of_accuracy() => true,
            Condition::Is(Property::Variable | Property::Divergent, _) => {
                self.constant(subject).is_none()
            }
            _ => match self.constant(subject) {
                Some(value) => condition.holds_for(value),
                None => !self.site.facts.is_empty() && self.is_known(condition),
            },
        }
    }

    /// Whether the analysis shows a condition, given what the matched operations need not preserve.
    fn is_known(&self, condition: &Condition) -> bool {
        let matched = self
            .instance
            .left
            .nodes
            .iter()
            .zip(&self.matched)
            .filter(|(node, _)| node.op().is_some());
        let operations =
            matched.filter_map(|(_, value)| self.site.program.node((*value)?).operation());
        let all_waive = |control| operations.clone().all(|operation| operation.waives(control));
        let (variables, subject) = (self.variables(), condition.subject());
        let mut facts: Vec<Facts> = Vec::new();
        for (node, is_float) in
            subject.nodes.iter().zip(subject.floats(condition.is_about_a_float()))
        {
            let mut own = match &node.part {
                &Part::Variable(variable) => self.site.facts[variables[variable].index()],
                &Part::Constant(bits) => Facts::constant(Scalar::new(node.size, bits)),
                Part::Operation { op, n, operands } => {
                    derived(*op, *n, operands.iter().copied(), &facts)
                }
            };
            if is_float && own.as_constant().is_none() {
                own.nan &= !all_waive(Waived::NAN);
                if all_waive(Waived::INFINITY) {
                    let most = node.size.float_max();
                    (own.low, own.high) = (own.low.clamp(-most, most), own.high.clamp(-most, most));
                }
            }
            facts.push(own);
        }
        let known = facts[subject.root()];
        match condition {
            Condition::Holds(_) => known.as_constant().is_some_and(|truth| truth.bits() != 0),
            Condition::Is(Property::Number, _) => !known.nan,
            Condition::Is(Property::Finite | Property::Ordinary, _) => known.is_finite(),
            Condition::Is(Property::Nonzero, _) => known.nonzero,
            Condition::Is(Property::Integral, _) => known.integral,
            Condition::Is(..) => false,
        }
    }

    /// The value of an expression, if all its variables have matched constants.
    fn constant(&self, expression: &Pattern) -> Option<Scalar> {
        let variables = self.variables();
        let mut bits: SmallVec<[u64; 8]> = smallvec![0; variables.len()];
        for node in &expression.nodes {
            if let Part::Variable(variable) = node.part {
                bits[variable] = self.site.program.constant(variables[variable])?.bits();
            }
        }
        Some(Scalar::new(expression.size(), expression.evaluate(&bits, Op::eval)))
    }

    /// Whether another operation has the root's opcode and all the operands that `shared` names.
    fn is_shared(&self) -> bool {
        let (left, (program, root)) = (&self.instance.left, self.site.original);
        let Part::Operation { operands, .. } = &left.nodes[left.root()].part else { return false };
        let is_named = |slot: usize| {
            self.instance.conditions.iter().any(|condition| {
                matches!(condition, Condition::Is(Property::Shared, _))
                    && left.find(condition.subject()) == Some(operands[slot])
            })
        };
        program.operations().any(|(_, other)| {
            let agrees = |slot: usize| other.args()[slot] == root.args()[slot] || !is_named(slot);
            other.op == root.op && other != root && (0..operands.len()).all(agrees)
        })
    }
}
