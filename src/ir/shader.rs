//! Whole shaders: regions of arithmetic and the links between them.

use std::sync::Arc;

use super::Program;

/// The arithmetic of a shader, one [`Program`] per region.
///
/// What a region does not model (loads, textures, phis, unknown opcodes) takes its outputs and
/// supplies its inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shader {
    /// What the dump calls it, if anything.
    pub(crate) name: String,
    /// In an order where a `Same` link always leads to a later region.
    pub(crate) regions: Vec<Program>,
    /// For each region, an estimate of how often it runs in one invocation.
    pub(crate) frequencies: Vec<f64>,
    pub(crate) links: Vec<Link>,
    /// The SPIR-V that it was read from, in the host's byte order. The optimizer then works on that,
    /// so the regions are only for show, and have no links.
    pub(crate) module: Option<Arc<[u32]>>,
}

impl Shader {
    /// The name that its file gives it, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The regions.
    pub fn regions(&self) -> &[Program] {
        &self.regions
    }
}

impl From<Program> for Shader {
    fn from(program: Program) -> Shader {
        Shader { regions: vec![program], frequencies: vec![1.0], ..Shader::default() }
    }
}

/// An input or an output of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Port {
    pub(crate) region: usize,
    pub(crate) index: usize,
}

/// An output of one region reaches an input of another, or of the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Link {
    pub(crate) from: Port,
    pub(crate) to: Port,
    pub(crate) kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum LinkKind {
    /// The input is that very value.
    Same,
    /// The input is that value on some paths: a phi, a variable or a parameter.
    Merge,
    /// The input is a texel, and it is a coordinate.
    Lookup,
    /// The input is some other function of it: a load, a derivative, a value chosen by a branch.
    Through,
}

impl LinkKind {
    pub(crate) fn carries_the_value(self) -> bool {
        matches!(self, LinkKind::Same | LinkKind::Merge)
    }
}
