//! The extractors on an e-graph from a file, whatever its language.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::time::Instant;

use fastrand::Rng;
use ordered_float::OrderedFloat;
use serde::Serialize;

use crate::extract::{self, Extractor, Goal, Selection, Tiling};
use crate::hash::Map;
use crate::lab::milliseconds;
use crate::lab::provenance::VERSION;
use crate::lab::serialized::Serialized;
use crate::report::{Cell, Table, printable};

/// Extractors count in whole numbers. This is what the dearest node that can matter then costs.
const RESOLUTION: f64 = (1 << 20) as f64;

/// An e-graph in the JSON of the `egraph-serialize` crate, checked and ready to extract from.
///
/// ```
/// use eggshade::lab::{CompareExperiment, Schedule, SerializedGraph};
///
/// let graph: SerializedGraph = r#"{"root_eclasses": ["sum"], "nodes": {
///     "x": {"op": "x", "eclass": "x", "cost": 2},
///     "twice": {"op": "+", "eclass": "sum", "children": ["x", "x"], "cost": 1}}}"#.parse()?;
/// let experiment = CompareExperiment::new(Default::default(), Schedule::default());
/// assert_eq!(experiment.run_graph("sum", &graph).extractors["greedy"].cost, 3.0);
/// # Ok::<(), eggshade::lab::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct SerializedGraph {
    tiling: Tiling,
    /// The file's own cost of each tile.
    costs: Vec<f64>,
    classes: usize,
    nodes: usize,
}

/// Why a text is not an e-graph that can be extracted from.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// It is not JSON, or lacks a field.
    #[error("this is not an egraph-serialize file: {0}")]
    Malformed(String),
    /// There is nothing to extract.
    #[error("the graph has no `root_eclasses`")]
    NoRoots,
    /// A root names a class that has no node.
    #[error("the root class {0:?} is missing: no node belongs to it")]
    MissingRoot(String),
    /// A node, and a child of it that is neither a node nor a class.
    #[error("the node {0:?} has the child {1:?}, whose class is missing")]
    MissingChild(String, String),
    /// A node, and its cost.
    #[error("the node {0:?} has the negative cost {1}")]
    NegativeCost(String, f64),
    /// Every way to compute this root leads into a cycle.
    #[error("the root class {0:?} has no finite extraction: each choice leads into a cycle")]
    NoFiniteExtraction(String),
}

/// What each extractor made of one graph. It prints as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GraphComparison {
    /// What the caller called the graph.
    pub name: String,
    /// Its e-classes.
    pub classes: usize,
    /// Its e-nodes.
    pub nodes: usize,
    /// By the extractor's name.
    pub extractors: BTreeMap<String, GraphExtraction>,
    version: &'static str,
    options: GraphOptions,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct GraphOptions {
    pub seed: u64,
    pub sweeps: u32,
    pub exact_budget: u64,
}

/// One extractor's result on one graph.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GraphExtraction {
    /// The cost of the DAG, in which a shared node counts once.
    pub cost: f64,
    /// The time that extraction took.
    pub milliseconds: f64,
    /// Whether the exact extractor showed that none is cheaper.
    pub proved: bool,
}

/// A node that may be extracted. Classes are numbered.
struct Choice {
    class: usize,
    needs: Vec<usize>,
    cost: f64,
}

impl std::str::FromStr for SerializedGraph {
    type Err = GraphError;

    fn from_str(text: &str) -> Result<SerializedGraph, GraphError> {
        let file: Serialized = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| GraphError::Malformed(printable(&error.to_string())))?;
        let mut classes: Map<&str, usize> = Map::default();
        for node in file.nodes.values() {
            let next = classes.len();
            classes.entry(&node.eclass).or_insert(next);
        }
        let mut choices = Vec::new();
        for (id, node) in &file.nodes {
            if node.cost < 0.0 {
                return Err(GraphError::NegativeCost(id.clone(), node.cost));
            }
            let class_of = |child: &String| {
                let class = file.nodes.get(child).map_or(child, |node| &node.eclass);
                classes
                    .get(class.as_str())
                    .copied()
                    .ok_or_else(|| GraphError::MissingChild(id.clone(), child.clone()))
            };
            let needs = node.children.iter().map(class_of).collect::<Result<_, _>>()?;
            let choice = Choice { class: classes[node.eclass.as_str()], needs, cost: node.cost };
            choices.extend((!node.subsumed).then_some(choice));
        }
        let first_choices = cheapest_trees(&choices, classes.len());
        let mut goals = vec![None; classes.len()];
        // Needs come after their users, as they do in the tiling of a program.
        for (goal, &choice) in first_choices.iter().rev().enumerate() {
            goals[choices[choice].class] = Some(Goal::new(goal));
        }
        let root = |name: &String| {
            let class =
                classes.get(name.as_str()).ok_or_else(|| GraphError::MissingRoot(name.clone()))?;
            goals[*class].ok_or_else(|| GraphError::NoFiniteExtraction(name.clone()))
        };
        let roots: Vec<Goal> = file.root_eclasses.iter().map(root).collect::<Result<_, _>>()?;
        if roots.is_empty() {
            return Err(GraphError::NoRoots);
        }
        let tiling = Tiling { roots, ..Tiling::default() };
        let mut graph = SerializedGraph {
            tiling,
            costs: Vec::new(),
            classes: classes.len(),
            nodes: file.nodes.len(),
        };
        graph.add_tiles(&choices, &first_choices, &goals);
        graph.scale_costs();
        Ok(graph)
    }
}

/// For each class that has a finite term, the choice at the root of its cheapest tree. Each comes
/// after those that it needs.
fn cheapest_trees(choices: &[Choice], classes: usize) -> Vec<usize> {
    let mut users = vec![Vec::new(); classes];
    let mut ready = BinaryHeap::new();
    let mut pending: Vec<(usize, f64)> =
        choices.iter().map(|choice| (choice.needs.len(), choice.cost)).collect();
    for (index, choice) in choices.iter().enumerate() {
        choice.needs.iter().for_each(|&need| users[need].push(index));
        ready
            .extend(choice.needs.is_empty().then_some(Reverse((OrderedFloat(choice.cost), index))));
    }
    let (mut order, mut is_met) = (Vec::new(), vec![false; classes]);
    while let Some(Reverse((cost, index))) = ready.pop() {
        if std::mem::replace(&mut is_met[choices[index].class], true) {
            continue;
        }
        order.push(index);
        for &user in &users[choices[index].class] {
            let (unmet, sum) = &mut pending[user];
            (*unmet, *sum) = (*unmet - 1, *sum + cost.0);
            ready.extend((*unmet == 0).then_some(Reverse((OrderedFloat(*sum), user))));
        }
    }
    order
}

impl SerializedGraph {
    /// Leaves out the choices that need their own class, or one without a finite term.
    fn add_tiles(&mut self, choices: &[Choice], first_choices: &[usize], goals: &[Option<Goal>]) {
        let mut of_class = vec![Vec::new(); goals.len()];
        choices.iter().enumerate().for_each(|(index, choice)| of_class[choice.class].push(index));
        for &first in first_choices.iter().rev() {
            let others = of_class[choices[first].class].iter().filter(|&&other| other != first);
            for choice in [&first].into_iter().chain(others).map(|&index| &choices[index]) {
                let goal = |&need: &usize| goals[need].filter(|_| need != choice.class);
                if let Some(needs) = choice.needs.iter().map(goal).collect::<Option<Vec<_>>>() {
                    self.tiling.push_tile(0, &needs, None);
                    self.costs.push(choice.cost);
                }
            }
            self.tiling.close_goal(None);
        }
    }

    /// A node that costs more than a whole solution cannot matter, and so does not set the scale.
    fn scale_costs(&mut self) {
        let whole = self.cost(&self.tiling.original());
        let dearest = self.costs.iter().copied().filter(|&cost| cost <= whole).fold(0.0, f64::max);
        // A power of two keeps whole numbers whole.
        let scale = libm::exp2(libm::floor(libm::log2(RESOLUTION / dearest))).min(f64::MAX);
        for (tile, &cost) in self.tiling.tiles.iter_mut().zip(&self.costs) {
            let scaled = if cost > whole {
                (whole * scale).ceil() + RESOLUTION
            } else {
                (cost * scale).round()
            };
            tile.cost = (scaled as u32).min(u32::MAX / 2);
        }
    }

    fn cost(&self, selection: &Selection) -> f64 {
        let goals = self.tiling.order(selection).expect("every extractor gives a solution");
        goals.iter().map(|&goal| self.costs[selection[goal].index()]).sum()
    }

    pub(super) fn compare(
        &self,
        name: &str,
        extractors: &[Extractor],
        options: GraphOptions,
    ) -> GraphComparison {
        let run = |&extractor: &Extractor| {
            let (start, rng) = (Instant::now(), &mut Rng::with_seed(options.seed));
            let mut searched = || extract::search_from_scratch(&self.tiling, options.sweeps, rng);
            let (selection, proved) = match extractor {
                Extractor::LocalSearch => (searched(), false),
                Extractor::Exact => {
                    let optimum = extract::improve(&self.tiling, searched(), options.exact_budget);
                    (optimum.selection, optimum.proved)
                }
                _ => (extractor.run(&self.tiling, options.sweeps, rng), false),
            };
            let milliseconds = milliseconds(start.elapsed());
            (
                extractor.to_string(),
                GraphExtraction { cost: self.cost(&selection), milliseconds, proved },
            )
        };
        let (name, extractors) = (name.to_owned(), extractors.iter().map(run).collect());
        GraphComparison {
            name,
            classes: self.classes,
            nodes: self.nodes,
            extractors,
            version: VERSION,
            options,
        }
    }
}

impl GraphComparison {
    /// A row for each graph and extractor.
    pub fn to_csv(graphs: &[GraphComparison]) -> String {
        let headings = [
            "graph",
            "classes",
            "nodes",
            "extractor",
            "cost",
            "milliseconds",
            "proved",
            "version",
            "seed",
            "sweeps",
            "exact_budget",
        ];
        let mut table = Table::new(headings);
        for graph in graphs {
            let GraphOptions { seed, sweeps, exact_budget } = graph.options;
            for (extractor, found) in &graph.extractors {
                let lead = [
                    Cell::text(&graph.name),
                    Cell::number(graph.classes),
                    Cell::number(graph.nodes),
                ];
                let figures = [
                    Cell::text(extractor),
                    Cell::number(found.cost),
                    Cell::number(format_args!("{:.2}", found.milliseconds)),
                ];
                let options = [
                    Cell::text(found.proved),
                    Cell::text(graph.version),
                    Cell::number(seed),
                    Cell::number(sweeps),
                    Cell::number(exact_budget),
                ];
                table.push(lead.into_iter().chain(figures).chain(options));
            }
        }
        table.to_csv()
    }
}

impl fmt::Display for GraphComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["extractor", "cost", "ms", ""]);
        for extractor in Extractor::ALL {
            let Some(found) = self.extractors.get(extractor.as_str()) else { continue };
            // The sum of many costs has noise in its last digits.
            let cost = Cell::number((found.cost * 1e6).round() / 1e6);
            let time = Cell::number(format_args!("{:.1}", found.milliseconds));
            table.push([
                Cell::text(extractor),
                cost,
                time,
                Cell::text(if found.proved { "optimal" } else { "" }),
            ]);
        }
        write!(
            f,
            "{}: {} classes, {} nodes\n{table}",
            printable(&self.name),
            self.classes,
            self.nodes
        )
    }
}
