//! E-matching. Each ordering of each rule is compiled to a short program, and the programs are
//! filed under their root opcode behind a filter on what its operands must hold.

use std::sync::OnceLock;

use egg::Id;
use smallvec::SmallVec;

use super::view::{Heads, View, ViewNode};
use crate::ir::{Kind, MAX_OPERANDS, Op, Size};
use crate::rules::{Condition, Instance, Part, Pattern, Property, RuleSet};

/// A rule set, compiled as its opcodes are met.
pub(crate) struct Matcher {
    rules: RuleSet,
    /// By root opcode and shared size.
    searches: Vec<OnceLock<Searches>>,
    /// By rule: whether sampling refutes it.
    refuted: Vec<OnceLock<bool>>,
    /// The sizes at which a rule takes an `ffma` apart, so that extraction may offer the reverse.
    pub(super) fuses: Vec<Size>,
}

/// The searches that start at one opcode.
pub(super) struct Searches {
    /// For each, what the classes of the root's first operands must hold. Apart, to be scanned quickly.
    needs: Vec<[Heads; 3]>,
    searches: Vec<Search>,
}

impl Searches {
    /// Those that can match at `root`.
    pub fn at(&self, view: &View, root: &ViewNode) -> impl Iterator<Item = &Search> {
        let heads = [0, 1, 2].map(|slot| view.heads(root.operands[slot]));
        let fits = move |needs: &[Heads; 3]| {
            (0..3).fold(true, |fits, slot| fits & heads[slot].includes(needs[slot]))
        };
        self.needs
            .iter()
            .zip(&self.searches)
            .filter(move |(needs, _)| fits(needs))
            .map(|(_, search)| search)
    }
}

/// One ordering of one instance.
pub(super) struct Search {
    /// An index into the instances of the root opcode.
    pub instance: usize,
    /// The registers start with the root's operands.
    steps: Vec<Step>,
    registers: usize,
    /// The register of each variable.
    variables: SmallVec<[usize; 8]>,
    /// Whether it says what its root means for all operands.
    pub is_definition: bool,
    /// Whether the right side has fewer operations than the left.
    pub is_shrinking: bool,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// For each such node of the class, its operands go to the registers from `into`.
    Open {
        class: usize,
        op: Op,
        n: Size,
        into: usize,
    },
    Same(usize, usize),
    Literal(usize, u64),
    IsConstant(usize, bool),
}

/// The most exacting mark among the operations that a match covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Marks {
    None,
    /// An exact comparison protects its answer, not its operands.
    Comparison,
    Arithmetic,
}

impl Marks {
    fn of(node: &ViewNode) -> Marks {
        match node.exact {
            false => Marks::None,
            true if node.op.is_comparison() => Marks::Comparison,
            true if node.op == Op::Bcsel => Marks::Arithmetic,
            // No liberty could change an integer or a converted truth, so those hold nothing back.
            true if !node.op.is_float() || node.op.operands()[0].kind == Kind::Bool => Marks::None,
            true => Marks::Arithmetic,
        }
    }
}

/// A match of a left side.
pub(super) struct Match {
    pub variables: SmallVec<[Id; 8]>,
    pub marks: Marks,
}

impl Matcher {
    pub fn new(rules: RuleSet) -> Matcher {
        let searches = std::iter::repeat_with(OnceLock::new).take(Op::SIZED_COUNT).collect();
        let splits = |&n: &Size| rules.fusion_instance(Op::Ffma, n).is_some();
        let fuses = Op::Ffma.sizes().iter().copied().filter(splits).collect();
        Matcher { refuted: vec![OnceLock::new(); rules.rules().len()], rules, searches, fuses }
    }

    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    /// Whether a rule is known to be wrong. The built-in ones are proved; a user's is sampled the
    /// first time that it matches, which finds more than the guard's few inputs could.
    pub fn is_unsound(&self, rule: usize) -> bool {
        let written = &self.rules.rules()[rule];
        *self.refuted[rule]
            .get_or_init(|| !written.is_builtin() && written.is_refuted_by_sampling())
    }

    pub(super) fn searches(&self, op: Op, n: Size) -> &Searches {
        self.searches[op.sized_index(n)].get_or_init(|| {
            let instances = self.rules.instances(op, n).iter().enumerate();
            let compile = |(index, instance)| {
                Instance::orderings(instance)
                    .iter()
                    .map(move |left| Search::new(index, instance, left))
            };
            let (needs, searches) = instances.flat_map(compile).unzip();
            Searches { needs, searches }
        })
    }
}

impl Search {
    fn new(index: usize, instance: &Instance, left: &Pattern) -> ([Heads; 3], Search) {
        let Part::Operation { operands, .. } = &left.nodes[left.root()].part else {
            unreachable!("the root of a left side is an operation")
        };
        let mut needs = [Heads::default(); 3];
        let mut steps = Vec::new();
        let mut variables: SmallVec<[Option<usize>; 8]> =
            smallvec::smallvec![None; instance.variables.len()];
        // The node of the pattern that each register stands for. Checks on the registers that a
        // step fills come before the next step that opens a class.
        let mut registers: Vec<usize> = operands.to_vec();
        let (mut checked, mut opened) = (0, 0);
        while opened < registers.len() {
            let is_check = checked < registers.len();
            let register = if is_check { checked } else { opened };
            *(if is_check { &mut checked } else { &mut opened }) += 1;
            let need = match (&left.nodes[registers[register]].part, is_check) {
                (&Part::Constant(bits), true) => {
                    steps.push(Step::Literal(register, bits));
                    Heads::literal(bits)
                }
                (&Part::Variable(variable), true) => {
                    let first = *variables[variable].get_or_insert(register);
                    let constant = demanded_constness(instance, variable);
                    let check = constant.map(|constant| Step::IsConstant(register, constant));
                    steps.extend(if first == register {
                        check
                    } else {
                        Some(Step::Same(first, register))
                    });
                    if constant == Some(true) { Heads::CONSTANT } else { continue }
                }
                (&Part::Operation { op, n, ref operands }, false) => {
                    steps.push(Step::Open { class: register, op, n, into: registers.len() });
                    registers.extend(operands);
                    Heads::of(op)
                }
                _ => continue,
            };
            if register < operands.len().min(needs.len()) {
                needs[register] = need;
            }
        }
        let search = Search {
            instance: index,
            is_shrinking: operations(instance, &instance.right) < operations(instance, left),
            is_definition: steps.is_empty() && instance.conditions.is_empty(),
            steps,
            registers: registers.len(),
            variables: variables
                .iter()
                .map(|register| register.expect("the left side binds every variable"))
                .collect(),
        };
        (needs, search)
    }

    /// Adds the matches at `root` to `scratch.found`.
    pub fn run(&self, view: &View, root: &ViewNode, scratch: &mut Scratch) {
        if scratch.registers.len() < self.registers + MAX_OPERANDS {
            scratch.registers.resize(self.registers + MAX_OPERANDS, root.class);
        }
        scratch.registers[..MAX_OPERANDS].copy_from_slice(&root.operands);
        Run { search: self, view, scratch }.from(0, Marks::of(root));
    }
}

/// What the searches of one iteration share.
#[derive(Default)]
pub(super) struct Scratch {
    registers: Vec<Id>,
    /// How many more nodes they may look at.
    pub work: i64,
    pub found: Vec<Match>,
}

/// The operations of a side that are not free and do not fold.
fn operations(instance: &Instance, side: &Pattern) -> usize {
    let mut is_constant: Vec<bool> = Vec::with_capacity(side.nodes.len());
    let mut count = 0;
    for node in &side.nodes {
        is_constant.push(match &node.part {
            Part::Constant(_) => true,
            &Part::Variable(variable) => demanded_constness(instance, variable) == Some(true),
            Part::Operation { op, operands, .. } => {
                let folds = operands.iter().all(|&operand| is_constant[operand]);
                count += usize::from(!folds && !op.is_sign_modifier());
                folds
            }
        });
    }
    count
}

/// Whether a condition says that this variable is a constant, or that it is not.
fn demanded_constness(instance: &Instance, variable: usize) -> Option<bool> {
    instance.conditions.iter().find_map(|condition| match condition {
        Condition::Is(property @ (Property::Const | Property::Variable), subject)
            if subject.nodes[subject.root()].part == Part::Variable(variable) =>
        {
            Some(*property == Property::Const)
        }
        _ => None,
    })
}

struct Run<'a> {
    search: &'a Search,
    view: &'a View,
    scratch: &'a mut Scratch,
}

impl Run<'_> {
    fn from(&mut self, first: usize, marks: Marks) {
        /// More matches of one rule at one node would only crowd out the others.
        const MOST_MATCHES: usize = 64;
        for (index, step) in self.search.steps.iter().enumerate().skip(first) {
            let holds = match *step {
                Step::Same(a, b) => self.scratch.registers[a] == self.scratch.registers[b],
                Step::Literal(class, bits) => {
                    self.view.constant(self.scratch.registers[class]) == Some(bits)
                }
                Step::IsConstant(class, constant) => {
                    self.view.constant(self.scratch.registers[class]).is_some() == constant
                }
                Step::Open { class, op, n, into } => {
                    if !self.view.heads(self.scratch.registers[class]).includes(Heads::of(op)) {
                        return;
                    }
                    for node in self.view.members(self.scratch.registers[class]) {
                        self.scratch.work -= 1;
                        if node.op > op
                            || self.scratch.work < 0
                            || self.scratch.found.len() >= MOST_MATCHES
                        {
                            break;
                        }
                        if (node.op, node.n) == (op, n) {
                            // Whatever follows these registers is filled by a later step.
                            self.scratch.registers[into..into + MAX_OPERANDS]
                                .copy_from_slice(&node.operands);
                            self.from(index + 1, marks.max(Marks::of(node)));
                        }
                    }
                    false
                }
            };
            if !holds {
                return;
            }
        }
        let variables = self
            .search
            .variables
            .iter()
            .map(|&register| self.scratch.registers[register])
            .collect();
        self.scratch.found.push(Match { variables, marks });
    }
}
