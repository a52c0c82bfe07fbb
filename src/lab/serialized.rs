//! The JSON of the `egraph-serialize` crate, which extraction-gym and the e-graph visualizer read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Serialized {
    pub nodes: BTreeMap<String, SerializedNode>,
    #[serde(default)]
    pub root_eclasses: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct SerializedNode {
    #[serde(default)]
    pub op: String,
    /// A node of each class that it needs.
    #[serde(default)]
    pub children: Vec<String>,
    pub eclass: String,
    #[serde(default = "unit_cost")]
    pub cost: f64,
    /// It may not be extracted.
    #[serde(default, skip_serializing)]
    pub subsumed: bool,
}

fn unit_cost() -> f64 {
    1.0
}
