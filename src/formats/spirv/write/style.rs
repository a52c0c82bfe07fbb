//! The choices in writing a function that leave its meaning as it is. Drivers make different code
//! of each.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style {
    /// The most values that are precomputed, if that is fewer than the block may hold.
    pub most_precomputed: Option<usize>,
    pub order: Order,
    /// Each seed puts a random stretch of some blocks into a random [`Order`].
    pub shuffles: Vec<u64>,
    pub fusion: Fusion,
}

/// How the instructions of a basic block are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Order {
    pub pull: Pull,
    pub hoist: Hoist,
}

/// Which instructions are written first, each after the operands that it still lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Pull {
    /// All, in the order of the input.
    #[default]
    InOrder,
    /// Those that nothing in the block uses, so that each value is computed just before its use.
    Results,
    /// Reads of textures and memory, so that their waits overlap.
    Reads,
}

/// Which instructions are written as soon as their operands are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hoist {
    None,
    /// Those that end as many live ranges as they start.
    #[default]
    Freeing,
    All,
}

/// How new products and sums are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Fusion {
    /// With `Fma` where the search chose it. The driver may still regroup them.
    #[default]
    Fused,
    /// Without `Fma`, so that the driver chooses what to fuse.
    Apart,
    /// With `Fma` and `NoContraction`, so that the driver takes them as they are.
    Fixed,
}
