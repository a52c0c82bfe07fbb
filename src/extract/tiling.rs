//! The problem that extractors solve, and the way back from a solution to a program.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Builder, MAX_OPERANDS, Node, Op, Output, Program, Scalar, Value};
use crate::saturate::Forms;

/// An index into a tiling's goals.
pub(crate) type Goal = u32;
/// An index into a tiling's tiles.
pub(crate) type TileId = u32;

/// An AND-OR graph. To meet a goal, choose one of its tiles and meet all that the tile needs.
/// A solution meets the roots without a cycle, and pays once for each tile that it uses.
///
/// A goal is a class in a certain place: in a register, as a source with modifiers, in a flag.
/// That turns what the machine gives for free, and the constants that it loads once, into plain sums.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tiling {
    /// The tiles of each goal. Always choosing the first is a solution: the input program.
    pub goals: Vec<Range<TileId>>,
    pub tiles: Vec<Tile>,
    pub needs: Vec<Goal>,
    /// One for each output.
    pub roots: Vec<Goal>,
    /// The class that each goal computes, unless it is a constant's load.
    pub classes: Vec<Option<Value>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub cost: u32,
    /// A range of the tiling's `needs`: operands first.
    pub needs: Range<u32>,
    /// Which of its class's nodes it computes; `None` if it passes on its first need, or is a load.
    pub node: Option<u32>,
}

/// A tile for each goal. Those of goals that the roots do not lead to mean nothing.
pub(crate) type Selection = Vec<TileId>;

/// A program that was extracted from the forms of another.
pub(crate) struct Extracted {
    pub program: Program,
    /// For each value of the other program, the value that takes its place, if one does.
    pub counterparts: Vec<Option<Value>>,
}

impl Tiling {
    /// A cost model's price is scaled by this, and each operation adds a little, to break ties.
    pub const PRICE_UNIT: u32 = 32;

    pub fn tiles_of(&self, goal: Goal) -> Range<TileId> {
        self.goals[goal as usize].clone()
    }

    pub fn cost(&self, tile: TileId) -> u32 {
        self.tiles[tile as usize].cost
    }

    pub fn needs(&self, tile: TileId) -> &[Goal] {
        let Range { start, end } = self.tiles[tile as usize].needs;
        &self.needs[start as usize..end as usize]
    }

    /// The selection that stands for the input program.
    pub fn original(&self) -> Selection {
        self.goals.iter().map(|tiles| tiles.start).collect()
    }

    /// The goals that a selection meets, each after its needs, or `None` if it is no solution.
    pub fn order(&self, selection: &[TileId]) -> Option<Vec<Goal>> {
        let mut done: Vec<Option<bool>> = vec![None; self.goals.len()];
        let mut order = Vec::new();
        let mut stack: Vec<_> = self.roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((goal, leaving)) = stack.pop() {
            let tile = selection[goal as usize];
            match done[goal as usize] {
                Some(true) => {}
                Some(false) if leaving => {
                    done[goal as usize] = Some(true);
                    order.push(goal);
                }
                None if self.tiles_of(goal).contains(&tile) => {
                    done[goal as usize] = Some(false);
                    stack.push((goal, true));
                    stack.extend(self.needs(tile).iter().rev().map(|&need| (need, false)));
                }
                _ => return None,
            }
        }
        Some(order)
    }

    /// The program of a selection, or `None` if that is no solution.
    pub fn program(&self, forms: &Forms, selection: &[TileId]) -> Option<Extracted> {
        let mut builder = Builder::like(forms.program);
        let mut values = vec![Value::default(); self.goals.len()];
        let mut by_class = vec![None; forms.len()];
        for goal in self.order(selection)? {
            let Some(class) = self.classes[goal as usize] else { continue };
            let tile = selection[goal as usize];
            let mut operands: SmallVec<[Value; MAX_OPERANDS]> = self
                .needs(tile)
                .iter()
                .take(MAX_OPERANDS)
                .map(|&need| values[need as usize])
                .collect();
            let value = match self.tiles[tile as usize]
                .node
                .map(|node| forms.nodes(class)[node as usize])
            {
                None => operands[0],
                Some(Node::Input(index)) => Value::new(index),
                Some(Node::Const(bits)) => {
                    builder.constant(Scalar::new(forms.class(class).size, bits))
                }
                Some(Node::Op(operation)) => {
                    // People write `x * 2`, not `2 * x`.
                    if Op::commutes(operation.op) && builder.draft.constant(operands[0]).is_some() {
                        operands.swap(0, 1);
                    }
                    let mut operands = operands.into_iter();
                    builder.push(
                        operation.map_args(|_| operands.next().expect("a need for each operand")),
                    )
                }
            };
            values[goal as usize] = value;
            by_class[class.index()] = Some(value);
        }
        for (output, &root) in forms.program.outputs.iter().zip(&self.roots) {
            builder.export(Output { value: values[root as usize], ..output.clone() });
        }
        let (program, moved) = builder.finish_mapped().ok()?;
        let counterpart = |(value, _)| moved[by_class[forms.class_of(value).index()]?.index()];
        Some(Extracted { program, counterparts: forms.program.nodes().map(counterpart).collect() })
    }
}
