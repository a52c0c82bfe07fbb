//! Ordered, destructive rewriting of a [`Program`], as Mesa's `nir_opt_algebraic` does it.
//!
//! Saturation keeps every form and chooses later. Here the first rule that matches an operation
//! replaces it, whether or not that pays. So the order of the rules matters, and a rule can ask
//! that nothing else uses a value: `(fneg (fmul.once a b)) => (fmul (fneg a) b)`.

use smallvec::{SmallVec, smallvec};

use super::{Condition, Instance, Liberties, Part, Pattern, Property, Rule, RuleSet};
use crate::ir::{Builder, Node, Op, Operation, Program, Scalar, Value};

/// Rules may undo each other, so [`OrderedRules::run`] stops after this many passes.
const MAX_PASSES: usize = 8;

/// Whether a rule with these liberties may match an operation, for instance one that is exact.
type Filter = fn(&Program, &Operation, Liberties) -> bool;

/// A list of rules, of which the first that matches is applied.
///
/// No analysis is run, so a condition such as `(finite a)` holds only for constants.
#[derive(Debug)]
pub(crate) struct OrderedRules {
    rules: RuleSet,
    may_match: Filter,
}

impl OrderedRules {
    pub fn new(rules: Vec<Rule>, may_match: Filter) -> OrderedRules {
        OrderedRules { rules: RuleSet::of(rules), may_match }
    }

    /// The operations of `program` that some rule matches. `uses` are its use counts.
    pub fn sites(&self, program: &Program, uses: &[u32]) -> Vec<Value> {
        let matches = |&(value, root): &(Value, &Operation)| {
            self.first_match(&Site { program, uses, original: (program, root) }, value).is_some()
        };
        program.operations().filter(matches).map(|(value, _)| value).collect()
    }

    /// Repeats [`OrderedRules::pass`] until nothing changes.
    pub fn run(&self, mut program: Program) -> Program {
        for _ in 0..MAX_PASSES {
            let Some(next) = self.pass(&program) else { break };
            program = next;
        }
        program
    }

    /// Folds or rewrites each operation at most once, operands first. `None` if nothing changes.
    pub fn pass(&self, program: &Program) -> Option<Program> {
        let (old_uses, mut uses, mut changed) = (program.use_counts(), Vec::new(), false);
        let next = program.rebuild(|builder, value, operation, copies| {
            let copy = builder.push_folded(operation.map_args(|arg| copies[arg.index()]));
            let site =
                Site { program: &builder.draft, uses: &uses, original: (program, &operation) };
            let result = self.first_match(&site, copy).map_or(copy, |(right, variables)| {
                right.instantiate(builder, &variables, Builder::push_folded)
            });
            changed |= result != copy || builder.draft.constant(copy).is_some();
            uses.resize(builder.draft.len(), 0);
            uses[result.index()] += old_uses[value.index()];
            result
        });
        next.filter(|_| changed)
    }

    /// The right side of the first rule that matches at `root`, and the values of its variables.
    fn first_match(&self, site: &Site, root: Value) -> Option<(&Pattern, SmallVec<[Value; 8]>)> {
        let operation = site.program.node(root).operation()?;
        let instances = self.rules.instances(operation.op, site.program.shared_size(operation));
        instances.iter().find_map(|instance| {
            let mut attempt = Attempt {
                site,
                instance,
                may_match: self.may_match,
                pending: smallvec![(instance.left.root(), root)],
                matched: smallvec![None; instance.left.nodes.len()],
            };
            attempt.complete().then(|| (&instance.right, attempt.variables()))
        })
    }
}

/// Where the rules are tried.
struct Site<'a> {
    /// The program as rewritten so far, and the use counts of its values.
    program: &'a Program,
    uses: &'a [u32],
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
            _ => self.constant(subject).is_some_and(|value| condition.holds_for(value)),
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
