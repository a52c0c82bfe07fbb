//! E-matching. Each ordering of each rule is compiled to a short program, and the programs are
//! filed under their root opcode behind a filter on what its operands must hold.

use std::sync::OnceLock;

use egg::Id;
use smallvec::SmallVec;

use super::view::{Heads, View, ViewNode};
use crate::ir::{MAX_OPERANDS, Op, Size};
use crate::rules::{Condition, Instance, Part, Pattern, Property, RuleSet};

/// The rule that takes a fused multiply-add apart. Extraction offers its reverse.
pub(super) const UNFUSE: &str = "unfuse";

/// A rule set, compiled as its opcodes are met.
pub(crate) struct Matcher {
    rules: RuleSet,
    /// By root opcode and shared size.
    searches: Vec<OnceLock<Vec<Search>>>,
    pub(super) fuses: bool,
}

/// One ordering of one instance.
pub(super) struct Search {
    /// An index into the instances of the root opcode.
    pub instance: usize,
    /// What the classes of the root's first operands must hold.
    needs: [Heads; 3],
    /// The registers start with the root's operands.
    steps: Vec<Step>,
    registers: usize,
    /// The register of each variable.
    variables: SmallVec<[usize; 8]>,
    /// Whether it says what its root means for all operands.
    pub is_definition: bool,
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
        let searches =
            std::iter::repeat_with(OnceLock::new).take(Op::ALL.len() * Size::ALL.len()).collect();
        let fuses = rules.rules().iter().any(|rule| rule.name() == UNFUSE);
        Matcher { rules, searches, fuses }
    }

    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    pub(super) fn searches(&self, op: Op, n: Size) -> &[Search] {
        let size = Size::ALL.iter().take_while(|&&size| size != n).count();
        self.searches[op as usize * Size::ALL.len() + size].get_or_init(|| {
            let instances = self.rules.instances(op, n).iter().enumerate();
            let compile = |(index, instance)| {
                Instance::orderings(instance)
                    .iter()
                    .map(move |left| Search::new(index, instance, left))
            };
            instances.flat_map(compile).collect()
        })
    }
}

impl Search {
    fn new(index: usize, instance: &Instance, left: &Pattern) -> Search {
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
                    Heads::CONSTANT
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
        Search {
            instance: index,
            needs,
            is_definition: steps.is_empty() && instance.conditions.is_empty(),
            steps,
            registers: registers.len().max(MAX_OPERANDS),
            variables: variables
                .iter()
                .map(|register| register.expect("the left side binds every variable"))
                .collect(),
        }
    }

    /// Whether it can match a root whose operands hold these heads.
    pub fn may_match(&self, heads: &[Heads; 3]) -> bool {
        heads[0].includes(self.needs[0])
            & heads[1].includes(self.needs[1])
            & heads[2].includes(self.needs[2])
    }

    /// Adds the matches at `root` to `found`. Each node that it looks at takes one unit of `work`.
    pub fn run(&self, view: &View, root: &ViewNode, work: &mut i64, found: &mut Vec<Match>) {
        let mut registers: SmallVec<[Id; 16]> = smallvec::smallvec![root.class; self.registers];
        registers[..MAX_OPERANDS].copy_from_slice(&root.operands);
        Run { search: self, view, registers: &mut registers, work, found }.from(0, Marks::of(root));
    }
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
    registers: &'a mut [Id],
    work: &'a mut i64,
    found: &'a mut Vec<Match>,
}

impl Run<'_> {
    fn from(&mut self, first: usize, marks: Marks) {
        /// More matches of one rule at one node would only crowd out the others.
        const MOST_MATCHES: usize = 64;
        for (index, step) in self.search.steps.iter().enumerate().skip(first) {
            let holds = match *step {
                Step::Same(a, b) => self.registers[a] == self.registers[b],
                Step::Literal(class, bits) => {
                    self.view.constant(self.registers[class]) == Some(bits)
                }
                Step::IsConstant(class, constant) => {
                    self.view.constant(self.registers[class]).is_some() == constant
                }
                Step::Open { class, op, n, into } => {
                    if !self.view.heads(self.registers[class]).includes(Heads::of(op)) {
                        return;
                    }
                    for node in self.view.members(self.registers[class]) {
                        *self.work -= 1;
                        if node.op > op || *self.work < 0 || self.found.len() >= MOST_MATCHES {
                            break;
                        }
                        if (node.op, node.n) == (op, n) {
                            self.registers[into..into + op.arity()]
                                .copy_from_slice(&node.operands[..op.arity()]);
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
        let variables =
            self.search.variables.iter().map(|&register| self.registers[register]).collect();
        self.found.push(Match { variables, marks });
    }
}
