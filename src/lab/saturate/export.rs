//! The e-graph for other tools: Graphviz, and the JSON of the `egraph-serialize` crate.

use super::SaturateExperiment;
use crate::error::Error;
use crate::extract::{Goal, Selection, TileId, Tiler, Tiling};
use crate::hash::Set;
use crate::ir::{Kind, Node, Scalar, Shader, Size, Value};
use crate::lab::schedule::Scheduled;
use crate::lab::serialized::{Serialized, SerializedNode};
use crate::report::printable;
use crate::saturate::Forms;

/// Grown e-graphs, those of all regions side by side.
#[derive(Clone, Debug, Default)]
pub struct ExportedGraph {
    regions: usize,
    /// Graphviz statements.
    statements: Vec<String>,
    serialized: Serialized,
}

impl SaturateExperiment {
    /// Grows the graphs of the first setting, and adds them to `graph`.
    pub fn export(&self, shader: &Shader, graph: &mut ExportedGraph) -> Result<(), Error> {
        self.each_graph(shader, |forms, tiling, selection| graph.add(forms, tiling, selection))
    }

    /// As [`SaturateExperiment::export`], but each region's graph is one of its own.
    pub fn export_regions(&self, shader: &Shader) -> Result<Vec<ExportedGraph>, Error> {
        let mut graphs = Vec::new();
        self.each_graph(shader, |forms, tiling, selection| {
            let mut graph = ExportedGraph::default();
            graph.add(forms, tiling, selection);
            graphs.push(graph);
        })?;
        Ok(graphs)
    }

    fn each_graph(
        &self,
        shader: &Shader,
        mut take: impl FnMut(&Forms, &Tiling, &Selection),
    ) -> Result<(), Error> {
        let setting = &self.settings[0];
        let search = setting.optimizer.search();
        let mut tiler = Tiler::new(search.machine, search.model);
        for region in setting.optimizer.protected(shader)? {
            search.machine.compile(&region)?;
            let (grown, _) =
                Scheduled::new(search.load(&region), &search, &setting.schedule).finish();
            let forms = grown.forms();
            let tiling = tiler.tile(&forms);
            take(&forms, &tiling, &setting.select(&search, &forms, &tiling));
        }
        Ok(())
    }
}

impl ExportedGraph {
    /// For Graphviz: a dotted box for each class, with the extracted nodes filled.
    pub fn to_dot(&self) -> String {
        let statements: String = self.statements.iter().map(|line| format!("  {line}\n")).collect();
        format!(
            "digraph egraph {{\n  compound=true\n  node [shape=box, fillcolor=palegreen]\n{statements}}}\n"
        )
    }

    /// For extraction-gym and the e-graph visualizer: the very problem that the extractors solve.
    ///
    /// A class is a value in one place (a register, a source with modifiers, a flag) or a constant's
    /// load, so what the machine gives for free and what it loads once are both in the costs.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.serialized).expect("the keys are strings") + "\n"
    }

    fn add(&mut self, forms: &Forms, tiling: &Tiling, selection: &Selection) {
        self.draw(forms, &chosen_nodes(tiling, selection));
        self.serialize(forms, tiling);
        self.regions += 1;
    }

    fn draw(&mut self, forms: &Forms, chosen: &Set<(Value, u32)>) {
        let region = self.regions;
        let name = |class: Value| format!("r{region}c{}", class.index());
        let edge = |from: &str, to: Value, slot: String| {
            format!(
                "{from} -> {0}n0 [lhead=cluster_{0}, taillabel=\"{slot}\", labelfontsize=9]",
                name(to)
            )
        };
        let mut edges = Vec::new();
        for class in (0..forms.len()).map(Value::new) {
            self.statements.push(format!("subgraph cluster_{} {{ style=dotted", name(class)));
            for (index, node) in (0..).zip(forms.nodes(class)) {
                let (id, label) =
                    (format!("{}n{index}", name(class)), quoted(&label(forms, class, node)));
                let style = if chosen.contains(&(class, index)) { "filled" } else { "solid" };
                self.statements.push(format!("  {id} [label={label}, style={style}]"));
                let is_ordered = |count| {
                    count > 2 || (count == 2 && node.operation().is_some_and(|o| !o.op.commutes()))
                };
                let slot = |at: usize| {
                    if is_ordered(node.args().len()) { at.to_string() } else { String::new() }
                };
                edges.extend(
                    node.args().iter().enumerate().map(|(at, &arg)| edge(&id, arg, slot(at))),
                );
            }
            self.statements.push("}".to_owned());
        }
        for (index, output) in forms.program.outputs.iter().enumerate() {
            let id = format!("r{region}o{index}");
            self.statements.push(format!("{id} [label={}, shape=plain]", quoted(&output.name)));
            edges.push(edge(&id, forms.class_of(output.value), String::new()));
        }
        self.statements.append(&mut edges);
    }

    fn serialize(&mut self, forms: &Forms, tiling: &Tiling) {
        let class_name = |goal: Goal| format!("{}.{}", self.regions, goal.index());
        let node_name = |goal, index: usize| format!("{}.{index}", class_name(goal));
        let op = |goal: Goal, tile: TileId| match (tiling.classes[goal], tiling.tiles[tile].node) {
            (Some(class), Some(node)) => label(forms, class, &forms.nodes(class)[node as usize]),
            (Some(_), None) => "use".to_owned(),
            (None, _) => "load".to_owned(),
        };
        for goal in tiling.goals.indices() {
            let mut add = |index, op, needs: &[Goal], cost: u32| {
                let children = needs.iter().map(|&need| node_name(need, 0)).collect();
                let cost = f64::from(cost) / f64::from(Tiling::PRICE_UNIT);
                let node = SerializedNode {
                    op,
                    children,
                    eclass: class_name(goal),
                    cost,
                    subsumed: false,
                };
                self.serialized.nodes.insert(node_name(goal, index), node);
            };
            // The format has no empty class. One that needs itself cannot be met either.
            if tiling.goals[goal].is_empty() {
                add(0, "unsupported".to_owned(), &[goal], 0);
            }
            for (index, tile) in tiling.tiles_of(goal).enumerate() {
                add(index, op(goal, tile), tiling.needs(tile), tiling.cost(tile));
            }
        }
        self.serialized.root_eclasses.extend(tiling.roots.iter().map(|&root| class_name(root)));
    }
}

/// Each class that a selection computes, with the index of its node.
fn chosen_nodes(tiling: &Tiling, selection: &Selection) -> Set<(Value, u32)> {
    let node = |goal: Goal| Some((tiling.classes[goal]?, tiling.tiles[selection[goal]].node?));
    tiling.order(selection).into_iter().flatten().filter_map(node).collect()
}

fn label(forms: &Forms, class: Value, node: &Node) -> String {
    match *node {
        Node::Input(index) => forms.program.inputs[index].name.clone(),
        Node::Op(operation) => {
            format!("{}{}", operation.op.name(), if operation.exact { "!" } else { "" })
        }
        Node::Const(bits) => {
            // A class has no type. Small integers, of either sign, are denormals or NaNs as floats.
            let constant = Scalar::new(forms.class(class).size, bits);
            let is_float = constant.size().holds_floats()
                && !constant.is_denormal()
                && !constant.float().is_nan();
            let kind = if is_float && bits != 0 { Kind::Float } else { Kind::Int };
            constant.to_literal(if constant.size() == Size::B1 { Kind::Bool } else { kind })
        }
    }
}

/// A Graphviz string that shows just this text: labels expand backslashes and HTML entities.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    )
}
