//! E-matching. Each ordering of each rule is compiled to a short program, and the programs are
//! filed under their root opcode with a filter on the opcodes of its operands.

use std::sync::OnceLock;

use egg::Id;
use index_vec::IndexVec;
use smallvec::SmallVec;

use super::view::{Heads, View, ViewNode};
use crate::ir::{Kind, MAX_OPERANDS, Op, Size};
use crate::rules::{Condition, Instance, Part, Pattern, RuleSet};

/// A rule set. The rules for an opcode are compiled when they are first needed.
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
    /// For each search, the opcodes that the classes of the root's first operands must contain.
    /// They have a vector of their own, so that they can be scanned quickly.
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
        let all = self.needs.iter().zip(&self.searches);
        all.filter_map(move |(needs, search)| fits(needs).then_some(search))
    }
}

/// The program that matches one instance of a rule, with one order of its commuting operands.
pub(super) struct Search {
    /// An index into the instances of the root opcode.
    pub instance: usize,
    /// The registers start with the root's operands.
    checks: Vec<Check>,
    registers: usize,
    /// The register of each variable.
    variables: SmallVec<[Register; 8]>,
    /// Whether it matches its root opcode on any operands, as `(fsub a b) => ...` does.
    pub is_definition: bool,
    /// Whether the right side has fewer operations than the left.
    pub is_shrinking: bool,
}

index_vec::define_index_type! { struct Register = u32; }

/// An instruction of a backtracking matcher, as in egg. Its operands are registers.
#[derive(Clone, Copy, Debug)]
enum Check {
    /// For each such node of the class, its operands go to the registers from `into`.
    Open { class: Register, op: Op, n: Size, into: Register },
    /// The two registers hold one class.
    Same(Register, Register),
    /// The class is the constant with these bits.
    Literal(Register, u64),
    /// The class is a constant, or is not.
    IsConstant(Register, bool),
}

/// The strictest exact mark among the operations that a match covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Marks {
    None,
    /// An exact comparison must keep its result for NaN, but its operands may still round differently.
    Comparison,
    Arithmetic,
}

impl Marks {
    fn of(node: &ViewNode) -> Marks {
        match node.exact {
            false => Marks::None,
            true if node.op.is_comparison() => Marks::Comparison,
            true if node.op == Op::Bcsel => Marks::Arithmetic,
            // Integer operations and `b2f` never round, so an exact mark on them blocks no rule.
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
        let mut checks = Vec::new();
        let mut variables: SmallVec<[Option<Register>; 8]> =
            smallvec::smallvec![None; instance.variables.len()];
        // The node of the pattern that each register stands for. The registers that an `Open` fills
        // are tested before the next `Open`, so that a match fails early.
        let mut registers: IndexVec<Register, usize> = operands.iter().copied().collect();
        let (mut checked, mut opened) = (0, 0);
        while opened < registers.len() {
            let is_test = checked < registers.len();
            let register = Register::new(if is_test { checked } else { opened });
            *(if is_test { &mut checked } else { &mut opened }) += 1;
            let need = match (&left.nodes[registers[register]].part, is_test) {
                (&Part::Constant(bits), true) => {
                    checks.push(Check::Literal(register, bits));
                    Heads::literal(bits)
                }
                (&Part::Variable(variable), true) => {
                    let first = *variables[variable].get_or_insert(register);
                    let constant = instance.constness(variable);
                    let constness = constant.map(|constant| Check::IsConstant(register, constant));
                    let same = (first != register).then_some(Check::Same(first, register));
                    checks.extend(same.or(constness));
                    if constant == Some(true) { Heads::CONSTANT } else { continue }
                }
                (&Part::Operation { op, n, ref operands }, false) => {
                    checks.push(Check::Open { class: register, op, n, into: registers.next_idx() });
                    registers.extend(operands);
                    Heads::of(op)
                }
                _ => continue,
            };
            if register < operands.len().min(needs.len()) {
                needs[register.index()] = need;
            }
        }
        let search = Search {
            instance: index,
            is_shrinking: operations(instance, &instance.right) < operations(instance, left),
            is_definition: checks.is_empty()
                && instance.conditions.iter().all(Condition::is_of_accuracy),
            checks,
            registers: registers.len(),
            variables: variables.iter().map(|at| at.expect("the left side binds it")).collect(),
        };
        (needs, search)
    }

    /// Adds the matches at `root` to `scratch.found`.
    pub fn run(&self, view: &View, root: &ViewNode, scratch: &mut Scratch) {
        if scratch.registers.len() < self.registers + MAX_OPERANDS {
            scratch.registers.resize(self.registers + MAX_OPERANDS, root.class);
        }
        scratch.registers.raw[..MAX_OPERANDS].copy_from_slice(&root.operands);
        Run { search: self, view, scratch }.from(0, Marks::of(root));
    }
}

/// What the searches of one iteration share.
#[derive(Default)]
pub(super) struct Scratch {
    registers: IndexVec<Register, Id>,
    /// How many more nodes they may look at.
    pub work: i64,
    pub found: Vec<Match>,
}

/// How many operations of a side are neither sign modifiers nor constant.
fn operations(instance: &Instance, side: &Pattern) -> usize {
    let mut is_constant: Vec<bool> = Vec::with_capacity(side.nodes.len());
    let mut count = 0;
    for node in &side.nodes {
        is_constant.push(match &node.part {
            Part::Constant(_) => true,
            &Part::Variable(variable) => instance.constness(variable) == Some(true),
            Part::Operation { op, operands, .. } => {
                let folds = operands.iter().all(|&operand| is_constant[operand]);
                count += usize::from(!folds && !op.is_sign_modifier());
                folds
            }
        });
    }
    count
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
        for (index, check) in self.search.checks.iter().enumerate().skip(first) {
            let holds = match *check {
                Check::Same(a, b) => self.scratch.registers[a] == self.scratch.registers[b],
                Check::Literal(class, bits) => {
                    self.view.constant(self.scratch.registers[class]) == Some(bits)
                }
                Check::IsConstant(class, constant) => {
                    self.view.constant(self.scratch.registers[class]).is_some() == constant
                }
                Check::Open { class, op, n, into } => {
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
                            // Whatever follows these registers is filled by a later check.
                            let registers = &mut self.scratch.registers.raw[into.index()..];
                            registers[..MAX_OPERANDS].copy_from_slice(&node.operands);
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
            self.search.variables.iter().map(|&at| self.scratch.registers[at]).collect();
        self.scratch.found.push(Match { variables, marks });
    }
}
