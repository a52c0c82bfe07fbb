//! The problem that extractors solve, and the way back from a solution to a program.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type, index_vec};
use smallvec::SmallVec;

use crate::ir::{Builder, MAX_OPERANDS, Node, Output, Program, Scalar, Value};
use crate::saturate::Forms;

define_index_type! { pub(crate) struct Goal = u32; }
define_index_type! { pub(crate) struct TileId = u32; }

/// Instruction selection over an e-graph, as an AND-OR graph.
///
/// A *goal* is a class that is wanted in a certain way: in a register, as a source with modifiers,
/// or in a flag. A *tile* is one way to *meet* a goal. It has a cost, and *needs* other goals. A
/// solution meets the roots without a cycle, and pays once for each tile that it uses.
///
/// So what the machine gives for free becomes a plain sum. For `(fadd (fneg a) b)`:
///
/// ```text
/// goal                   tile    cycles   needs
/// sum in a register      add     2        -a as a source, b in a register
/// -a as a source         fneg    0        a in a register
///                        (none)  0        -a in a register
/// -a in a register       mov     2        a in a register
/// ```
#[derive(Clone, Debug, Default)]
pub(crate) struct Tiling {
    /// The tiles of each goal. Always choosing the first is a solution: the input program.
    pub goals: IndexVec<Goal, Range<TileId>>,
    pub tiles: IndexVec<TileId, Tile>,
    pub needs: Vec<Goal>,
    /// One for each output.
    pub roots: Vec<Goal>,
    /// The class that each goal computes, unless it is a constant's load.
    pub classes: IndexVec<Goal, Option<Value>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub cost: u32,
    /// A range of the tiling's `needs`: operands first.
    pub needs: Range<u32>,
    /// Which of its class's nodes it computes; `None` if it passes on its first need, or is a load.
    pub node: Option<u32>,
}

/// A tile for each goal. It is ignored for a goal that the roots do not lead to.
pub(crate) type Selection = IndexVec<Goal, TileId>;

/// A program that was extracted from the forms of another.
pub(crate) struct Extracted {
    pub program: Program,
    /// For each value of the other program, the value that takes its place, if one does.
    pub counterparts: Vec<Option<Value>>,
}

impl Tiling {
    /// A cost model's price is scaled by this, and each operation adds a little, to break ties.
    pub const PRICE_UNIT: u32 = 32;

    /// Adds a tile, which belongs to the goal that is [closed](Tiling::close_goal) next.
    pub fn push_tile(&mut self, cost: u32, needs: &[Goal], node: Option<u32>) {
        let start = self.needs.len() as u32;
        self.needs.extend_from_slice(needs);
        self.tiles.push(Tile { cost, needs: start..self.needs.len() as u32, node });
    }

    /// Adds a goal, whose tiles are those that were pushed since the last one.
    pub fn close_goal(&mut self, class: Option<Value>) {
        let start = self.goals.last().map_or(TileId::new(0), |tiles| tiles.end);
        self.goals.push(start..self.tiles.next_idx());
        self.classes.push(class);
    }

    pub fn tiles_of(&self, goal: Goal) -> impl ExactSizeIterator<Item = TileId> + use<> {
        (self.goals[goal].start.raw()..self.goals[goal].end.raw()).map(TileId::from_raw_unchecked)
    }

    pub fn random_tile(&self, goal: Goal, rng: &mut fastrand::Rng) -> TileId {
        TileId::from_raw(rng.u32(self.goals[goal].start.raw()..self.goals[goal].end.raw()))
    }

    pub fn cost(&self, tile: TileId) -> u32 {
        self.tiles[tile].cost
    }

    pub fn needs(&self, tile: TileId) -> &[Goal] {
        let Range { start, end } = self.tiles[tile].needs;
        &self.needs[start as usize..end as usize]
    }

    /// The selection that stands for the input program.
    pub fn original(&self) -> Selection {
        self.goals.iter().map(|tiles| tiles.start).collect()
    }

    /// The goals that a selection meets, each after its needs, or `None` if it is no solution.
    pub fn order(&self, selection: &Selection) -> Option<Vec<Goal>> {
        let mut done: IndexVec<Goal, Option<bool>> = index_vec![None; self.goals.len()];
        let mut order = Vec::new();
        let mut stack: Vec<_> = self.roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((goal, leaving)) = stack.pop() {
            let tile = selection[goal];
            match done[goal] {
                Some(true) => {}
                Some(false) if leaving => {
                    done[goal] = Some(true);
                    order.push(goal);
                }
                None if self.goals[goal].contains(&tile) => {
                    done[goal] = Some(false);
                    stack.push((goal, true));
                    stack.extend(self.needs(tile).iter().rev().map(|&need| (need, false)));
                }
                _ => return None,
            }
        }
        Some(order)
    }

    /// The sum of the cost model's prices for a selection, or `None` if that is no solution.
    pub fn price(&self, selection: &Selection) -> Option<u64> {
        let price = |&goal| u64::from(self.cost(selection[goal]) / Tiling::PRICE_UNIT);
        Some(self.order(selection)?.iter().map(price).sum())
    }

    /// The program of a selection, or `None` if that is no solution.
    pub fn program(&self, forms: &Forms, selection: &Selection) -> Option<Extracted> {
        let mut builder = Builder::like(forms.program);
        let mut values: IndexVec<Goal, Value> = index_vec![Value::default(); self.goals.len()];
        let mut by_class = vec![None; forms.len()];
        for goal in self.order(selection)? {
            let Some(class) = self.classes[goal] else { continue };
            let tile = selection[goal];
            let mut operands: SmallVec<[Value; MAX_OPERANDS]> =
                self.needs(tile).iter().take(MAX_OPERANDS).map(|&need| values[need]).collect();
            let value = match self.tiles[tile].node.map(|node| forms.nodes(class)[node as usize]) {
                None => operands[0],
                Some(Node::Input(index)) => Value::new(index),
                Some(Node::Const(bits)) => {
                    builder.constant(Scalar::new(forms.class(class).size, bits))
                }
                Some(Node::Op(operation)) => {
                    // People write `x * 2`, not `2 * x`.
                    if operation.op.commutes() && builder.draft.constant(operands[0]).is_some() {
                        operands.swap(0, 1);
                    }
                    let mut operands = operands.into_iter();
                    let next = |_| operands.next().expect("a need for each operand");
                    builder.push(operation.map_args(next))
                }
            };
            values[goal] = value;
            by_class[class.index()] = Some(value);
        }
        for (output, &root) in forms.program.outputs.iter().zip(&self.roots) {
            builder.export(Output { value: values[root], ..output.clone() });
        }
        let (program, moved) = builder.finish_mapped().ok()?;
        let counterpart = |(value, _)| moved[by_class[forms.class_of(value).index()]?.index()];
        Some(Extracted { program, counterparts: forms.program.nodes().map(counterpart).collect() })
    }
}

/// The reverse edges of a tiling, in compressed sparse rows.
pub(super) struct Users {
    starts: IndexVec<Goal, u32>,
    entries: Vec<(Goal, TileId)>,
}

impl Users {
    pub fn of(tiling: &Tiling) -> Users {
        let mut starts: IndexVec<Goal, u32> = index_vec![0; tiling.goals.len() + 1];
        tiling.needs.iter().for_each(|&need| starts[need] += 1);
        tiling.goals.indices().for_each(|goal| starts[goal + 1] += starts[goal]);
        let mut entries = vec![(Goal::new(0), TileId::new(0)); tiling.needs.len()];
        for goal in tiling.goals.indices() {
            for tile in tiling.tiles_of(goal) {
                for &need in tiling.needs(tile) {
                    starts[need] -= 1;
                    entries[starts[need] as usize] = (goal, tile);
                }
            }
        }
        Users { starts, entries }
    }

    /// The tiles that need `goal`, last first, each with the goal that it meets.
    pub fn needing(&self, goal: Goal) -> &[(Goal, TileId)] {
        &self.entries[self.starts[goal] as usize..self.starts[goal + 1] as usize]
    }
}
