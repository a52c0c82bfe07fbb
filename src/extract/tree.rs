//! egg's own extractor. It prices a value once for each use, so it ignores sharing.

use egg::{CostFunction, EGraph, Id, Language};
use index_vec::IndexVec;
use smallvec::SmallVec;

use super::tiling::{Goal, Selection, TileId, Tiling};

/// A tiling as an e-graph has a class for each goal and a node for each tile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Choice {
    /// Creates a class, so that tiles can refer to it before it has a tile of its own.
    Placeholder(Goal),
    Tile(TileId, SmallVec<[Id; 4]>),
}

impl Language for Choice {
    type Discriminant = Option<TileId>;

    fn discriminant(&self) -> Option<TileId> {
        match *self {
            Choice::Placeholder(_) => None,
            Choice::Tile(tile, _) => Some(tile),
        }
    }

    fn matches(&self, other: &Choice) -> bool {
        self == other || self.discriminant().is_some_and(|tile| other.discriminant() == Some(tile))
    }

    fn children(&self) -> &[Id] {
        match self {
            Choice::Placeholder(_) => &[],
            Choice::Tile(_, needs) => needs,
        }
    }

    fn children_mut(&mut self) -> &mut [Id] {
        match self {
            Choice::Placeholder(_) => &mut [],
            Choice::Tile(_, needs) => needs,
        }
    }
}

/// Compared field by field. Depth makes a tile cost more than its needs even if it is free or the
/// sum has saturated, which rules out cycles.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct TreeCost {
    has_placeholder: bool,
    sum: u64,
    depth: u32,
}

impl CostFunction<Choice> for &Tiling {
    type Cost = TreeCost;

    fn cost<C: FnMut(Id) -> TreeCost>(&mut self, choice: &Choice, costs: C) -> TreeCost {
        let tile = choice.discriminant();
        let sum = tile.map_or(0, |tile| Tiling::cost(self, tile).into());
        let own = TreeCost { has_placeholder: tile.is_none(), sum, depth: 0 };
        choice.children().iter().copied().map(costs).fold(own, |own, need| TreeCost {
            has_placeholder: own.has_placeholder || need.has_placeholder,
            sum: own.sum.saturating_add(need.sum),
            depth: own.depth.max(need.depth + 1),
        })
    }
}

pub(super) fn extract(tiling: &Tiling) -> Selection {
    let mut egraph = EGraph::<Choice, ()>::default();
    // egg sweeps the classes in order until nothing changes, so needs should come first.
    let mut classes: IndexVec<Goal, Id> =
        tiling.goals.indices().rev().map(|goal| egraph.add(Choice::Placeholder(goal))).collect();
    classes.reverse();
    for goal in tiling.goals.indices() {
        for tile in tiling.tiles_of(goal) {
            let needs = tiling.needs(tile).iter().map(|&need| classes[need]);
            let node = egraph.add(Choice::Tile(tile, needs.collect()));
            egraph.union(classes[goal], node);
        }
    }
    egraph.rebuild();
    let extractor = egg::Extractor::new(&egraph, tiling);
    let best = |(class, first)| extractor.find_best_node(class).discriminant().unwrap_or(first);
    classes.into_iter().zip(tiling.original()).map(best).collect()
}
