//! The operand orders of a left side.
//!
//! The e-graph keeps commuting operands sorted instead of holding both orders, so a pattern has to
//! be tried in each order. Orders that a rule's own symmetry makes redundant are left out.

use super::pattern::{Condition, Instance, Part, Pattern};
use crate::hash::{Map, Set};
use crate::ir::{Op, Size};

/// How many commuting operations of one pattern are tried both ways, counted from the root.
const MAX_SWAPS: usize = 8;

impl Instance {
    /// `left` with its commuting operands in every order that can find a different rewrite.
    pub fn orderings(&self) -> &[Pattern] {
        self.orderings.get_or_init(|| distinct(self))
    }
}

fn distinct(instance: &Instance) -> Vec<Pattern> {
    let left = &instance.left;
    let swappable = |&index: &usize| match &left.nodes[index].part {
        Part::Operation { op, operands, .. } => op.commutes() && operands[0] != operands[1],
        _ => false,
    };
    let swaps: Vec<usize> = (0..left.nodes.len()).rev().filter(swappable).take(MAX_SWAPS).collect();
    let mut shapes = Shapes::default();
    let mut seen = Set::default();
    (0..1_usize << swaps.len())
        .map(|choice| {
            let mut ordering = left.clone();
            for (_, &index) in swaps.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1) {
                if let Part::Operation { operands, .. } = &mut ordering.nodes[index].part {
                    operands.swap(0, 1);
                }
            }
            ordering
        })
        .filter(|ordering| seen.insert(shapes.of_rewrite(ordering, instance)))
        .collect()
}

/// Whether two instances make the same rewrite under the same conditions, whatever their
/// variables are called and in whatever order their commuting operands are written.
pub(super) fn are_equivalent(one: &Instance, other: &Instance) -> bool {
    let mut shapes = Shapes::default();
    let wanted = shapes.of_rewrite(&other.left, other);
    one.orderings().iter().any(|ordering| shapes.of_rewrite(ordering, one) == wanted)
}

#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Variable(usize, Size),
    Constant(u64, Size),
    Operation(Op, Vec<usize>),
}

/// Value numbering of expressions, up to the renaming of variables.
#[derive(Default)]
struct Shapes(Map<Shape, usize>);

impl Shapes {
    /// Equal for two orderings that match the same nodes and build the same right side.
    fn of_rewrite(&mut self, ordering: &Pattern, instance: &Instance) -> Vec<(usize, u8)> {
        let names = variables_in_reading_order(ordering);
        let mut parts: Vec<_> = (instance.conditions.iter())
            .map(|condition| {
                let kind = match condition {
                    Condition::Is(property, _) => *property as u8,
                    Condition::Holds(_) => u8::MAX,
                };
                (self.of(condition.subject(), &names, true), kind)
            })
            .collect();
        parts.sort_unstable();
        parts.push((self.of(ordering, &names, false), 0));
        parts.push((self.of(&instance.right, &names, true), 0));
        parts
    }

    fn of(&mut self, pattern: &Pattern, names: &[usize], sort_operands: bool) -> usize {
        let mut numbers: Vec<usize> = Vec::with_capacity(pattern.nodes.len());
        for node in &pattern.nodes {
            let shape = match &node.part {
                Part::Variable(variable) => {
                    Shape::Variable(names.iter().take_while(|&v| v != variable).count(), node.size)
                }
                Part::Constant(bits) => Shape::Constant(*bits, node.size),
                Part::Operation { op, operands, .. } => {
                    let mut operands: Vec<usize> = operands.iter().map(|&i| numbers[i]).collect();
                    if sort_operands && op.commutes() {
                        operands[..2].sort_unstable();
                    }
                    Shape::Operation(*op, operands)
                }
            };
            let fresh = self.0.len();
            numbers.push(*self.0.entry(shape).or_insert(fresh));
        }
        numbers[pattern.root()]
    }
}

fn variables_in_reading_order(pattern: &Pattern) -> Vec<usize> {
    let mut order = Vec::new();
    let mut pending = vec![pattern.root()];
    while let Some(index) = pending.pop() {
        match &pattern.nodes[index].part {
            Part::Variable(variable) if !order.contains(variable) => order.push(*variable),
            Part::Operation { operands, .. } => pending.extend(operands.iter().rev()),
            _ => {}
        }
    }
    order
}
