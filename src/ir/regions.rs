//! The region cutter: from a [`Graph`] to a [`Shader`] with one program for each scope.
//!
//! A region holds the operations of one scope, so no rewrite of it can move work into or out of a
//! branch or a loop. A value that anything else needs becomes an output, and what the operations
//! read becomes an input. Links then record which outputs each input is made from.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::graph::{Def, Graph, Marks, NodeId, ScopeId};
use super::{
    BuildError, Builder, Facts, Input, Link, LinkKind, Node, Operation, Output, Port, Program,
    Shader, Value,
};
use crate::hash::{Map, Set};

/// The most nodes that the search for links may visit, over all inputs. It is quadratic at worst.
const MAX_LINK_STEPS: usize = 1 << 24;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CutError {
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(
        "the shader is too large: following its values between blocks takes over {MAX_LINK_STEPS} steps"
    )]
    TooLarge,
}

/// Where a region's program lies in the graph.
#[derive(Debug)]
pub(crate) struct Region {
    pub scope: ScopeId,
    pub inputs: Vec<NodeId>,
    pub outputs: Vec<NodeId>,
    /// The node of each value of the program.
    pub nodes: Vec<NodeId>,
}

/// How a reader names the inputs and outputs of its regions.
pub(crate) trait Names: Sized {
    fn input(graph: &Graph<Self>, node: NodeId) -> String;

    fn output(graph: &Graph<Self>, node: NodeId) -> String {
        Self::input(graph, node)
    }
}

/// Cuts a graph into regions, each of which starts as a copy of the builder `empty`.
pub(crate) fn cut<T: Names>(
    graph: &Graph<T>,
    empty: Builder,
) -> Result<(Shader, Vec<Region>), CutError> {
    let mut cutter = Cutter {
        graph,
        empty,
        live: graph.live(),
        stored_invariants: Set::default(),
        drafts: BTreeMap::new(),
        links: Vec::new(),
        visits: index_vec![0; graph.nodes.len()],
        walks: 0,
        steps: 0,
    };
    let live: Vec<NodeId> = graph.nodes.indices().filter(|&node| cutter.live[node]).collect();
    let outputs = cutter.outputs(&live)?;
    let mut leaving: Set<NodeId> = outputs.iter().copied().collect();
    for &user in live.iter().filter(|&&node| graph[node].is_operation()) {
        let is_foreign = |used: &&NodeId| graph.home(**used) != graph.home(user);
        leaving.extend(graph[user].uses().iter().filter(is_foreign));
    }
    for &node in live.iter().filter(|&&node| graph[node].is_operation()) {
        cutter.value(node, graph.home(node))?;
        if leaving.contains(&node) {
            cutter.export(node, graph.home(node))?;
        }
    }
    for node in outputs {
        cutter.export(node, graph.home(node))?;
    }
    let mut inputs: Vec<(NodeId, ScopeId)> = Vec::new();
    for (&scope, draft) in &cutter.drafts {
        let homeless = draft.region.inputs.iter().filter(|&&node| !graph[node].in_region);
        inputs.extend(homeless.map(|&node| (node, scope)));
    }
    let held = live.iter().filter(|&&node| graph[node].in_region && !graph[node].is_operation());
    inputs.extend(held.map(|&node| (node, graph.home(node))));
    inputs.into_iter().try_for_each(|(node, scope)| cutter.link(node, scope))?;
    cutter.finish()
}

struct Cutter<'g, T> {
    graph: &'g Graph<T>,
    empty: Builder,
    live: IndexVec<NodeId, bool>,
    /// The values that reach an invariant output through memory.
    stored_invariants: Set<NodeId>,
    drafts: BTreeMap<ScopeId, Draft>,
    /// The links so far, with the numbers of scopes in the place of regions.
    links: Vec<Link>,
    /// For each node, the number of the last walk that met it.
    visits: IndexVec<NodeId, u32>,
    walks: u32,
    steps: usize,
}

/// A region while it is built.
struct Draft {
    builder: Builder,
    region: Region,
    values: Map<NodeId, Value>,
    output_of: Map<NodeId, usize>,
    names: Set<String>,
}

/// The edges that a walk follows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Follow {
    Everything,
    /// The arms of phis, which hand on a value as it is.
    Arms,
    /// The other uses, which must be computed earlier in the same run of a scope.
    Operands,
}

impl<T: Names> Cutter<'_, T> {
    /// The nodes that must be outputs of their regions, even if no other region reads them.
    fn outputs(&mut self, live: &[NodeId]) -> Result<Vec<NodeId>, CutError> {
        let graph = self.graph;
        let precise = || live.iter().copied().filter(|&node| graph[node].marks.precise);
        let covered: Set<&NodeId> = precise().flat_map(|node| graph[node].uses()).collect();

        let mut stored = Vec::new();
        for &node in live {
            if graph[node].marks.invariant && !graph[node].in_region {
                stored.extend(self.sources(node, Follow::Everything)?);
            }
        }
        stored.sort_unstable();
        self.stored_invariants.extend(&stored);

        let consumers = live.iter().map(|&node| &graph[node]).filter(|node| !node.is_operation());
        let mut consumed: Vec<NodeId> =
            consumers.flat_map(|node| node.uses()).chain(&graph.roots).copied().collect();
        consumed.retain(|&node| {
            graph[node].is_operation() || graph[node].in_region && graph[node].marks.invariant
        });
        consumed.sort_unstable();
        Ok(precise().filter(|node| !covered.contains(node)).chain(stored).chain(consumed).collect())
    }

    fn draft(&mut self, scope: ScopeId) -> &mut Draft {
        self.drafts.entry(scope).or_insert_with(|| Draft {
            builder: self.empty.clone(),
            region: Region { scope, inputs: Vec::new(), outputs: Vec::new(), nodes: Vec::new() },
            values: Map::default(),
            output_of: Map::default(),
            names: Set::default(),
        })
    }

    /// A node as a region sees it: a constant, an operation of its own, or an input.
    fn value(&mut self, id: NodeId, scope: ScopeId) -> Result<Value, CutError> {
        if let Some(&value) = self.draft(scope).values.get(&id) {
            return Ok(value);
        }
        let (node, home) = (&self.graph[id], self.graph.home(id));
        let value = match &node.def {
            Def::Const { value, .. } => self.draft(scope).builder.constant(*value),
            Def::Op(op, args) if home == scope => {
                let args = args.iter().map(|&arg| self.value(arg, scope));
                let args = args.collect::<Result<Vec<_>, _>>()?;
                let Marks { exact, in_both_arms, narrow_integer, mediump, .. } = node.marks;
                let builder = &mut self.draft(scope).builder;
                builder.check(*op, &args)?;
                let operation =
                    Operation::new(*op, &args).marked(exact, in_both_arms || narrow_integer);
                builder.push(operation.with_mediump(mediump).waiving(node.marks.waived))
            }
            _ => {
                let index = self.draft(scope).region.inputs.len();
                if home != scope && node.in_region {
                    let (from, to) =
                        (self.export(id, home)?, Port { region: scope.index(), index });
                    self.links.push(Link { from, to, kind: LinkKind::Same });
                }
                let facts = self.graph.facts.get(&id).filter(|facts| facts.size == node.ty.size);
                let facts = facts.unwrap_or(&Facts::any(node.ty.size)).declarable(node.ty.kind);
                let name = T::input(self.graph, id);
                let draft = self.draft(scope);
                let input = Input::new(draft.unique(name, id), node.ty);
                draft.region.inputs.push(id);
                draft.builder.declare(Input { facts, uniform: node.uniform, ..input })
            }
        };
        self.draft(scope).values.insert(id, value);
        Ok(value)
    }

    fn export(&mut self, id: NodeId, scope: ScopeId) -> Result<Port, CutError> {
        let (graph, value) = (self.graph, self.value(id, scope)?);
        let Marks { precise, invariant, position, .. } = graph[id].marks;
        let invariant = invariant || self.stored_invariants.contains(&id);
        let draft = self.draft(scope);
        if !draft.output_of.contains_key(&id) {
            let output = Output::new(draft.unique(T::output(graph, id), id), value);
            let output = Output { precise, invariant, varying: position.is_none(), ..output };
            draft.output_of.insert(id, draft.builder.export(output));
            draft.region.outputs.push(id);
        }
        Ok(Port { region: scope.index(), index: draft.output_of[&id] })
    }

    /// The values of regions that a node is made from, seen through the nodes that have no region.
    fn sources(&mut self, start: NodeId, follow: Follow) -> Result<Vec<NodeId>, CutError> {
        let (graph, mut found, mut pending) = (self.graph, Vec::new(), vec![start]);
        self.walks += 1;
        while let Some(node) = pending.pop() {
            let is_phi = matches!(graph[node].def, Def::Phi(_));
            let (uses, influences) = match follow {
                Follow::Everything => (graph[node].uses(), graph.influences_on(node)),
                Follow::Arms if is_phi => (graph[node].uses(), &[][..]),
                Follow::Operands if !is_phi => (graph[node].uses(), &[][..]),
                _ => continue,
            };
            self.steps += uses.len() + influences.len();
            for &next in uses.iter().chain(influences) {
                if std::mem::replace(&mut self.visits[next], self.walks) == self.walks {
                    continue;
                } else if !graph[next].in_region {
                    pending.push(next);
                } else if self.live[next] {
                    found.push(next);
                }
            }
        }
        if self.steps > MAX_LINK_STEPS { Err(CutError::TooLarge) } else { Ok(found) }
    }

    /// Makes a phi or an opaque value an input of a region, and links it to its sources.
    fn link(&mut self, id: NodeId, scope: ScopeId) -> Result<(), CutError> {
        let (graph, value) = (self.graph, self.value(id, scope)?);
        let &Node::Input(index) = self.draft(scope).builder.draft.node(value) else {
            unreachable!("only operations and constants are not inputs")
        };
        let to = Port { region: scope.index(), index };
        let arms = match &graph[id].def {
            Def::Phi(arms) if graph[id].in_region => arms.to_vec(),
            _ => self.sources(id, Follow::Arms)?,
        };
        for &arm in &arms {
            let from =
                self.export(arm, if graph[arm].in_region { graph.home(arm) } else { scope })?;
            if graph.as_constant(arm).is_some() {
                self.draft(scope).builder.draft.outputs[from.index].kind = graph[id].ty.kind;
            }
            self.links.push(Link { from, to, kind: LinkKind::Merge });
        }

        let mut only_arms: Set<NodeId> = arms.into_iter().collect();
        graph.influences_on(id).iter().for_each(|influence| _ = only_arms.remove(influence));
        let sources = self.sources(id, Follow::Everything)?;
        let kind = if graph[id].marks.texel { LinkKind::Lookup } else { LinkKind::Through };
        for &source in sources.iter().filter(|source| !only_arms.contains(source)) {
            let from = self.export(source, graph.home(source))?;
            self.links.push(Link { from, to, kind });
        }

        if sources.iter().any(|&source| graph.home(source) == scope) {
            let operands = self.sources(id, Follow::Operands)?;
            let draft = self.draft(scope);
            let local = operands.iter().filter(|&&operand| graph.home(operand) == scope);
            let depends = &mut draft.builder.draft.inputs[index].depends;
            depends.extend(local.map(|operand| draft.output_of[operand]));
            depends.sort_unstable();
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(Shader, Vec<Region>), CutError> {
        let numbers: Map<usize, usize> =
            self.drafts.keys().map(|scope| scope.index()).zip(0..).collect();
        for port in self.links.iter_mut().flat_map(|link| [&mut link.from, &mut link.to]) {
            port.region = numbers[&port.region];
        }
        self.links.sort_unstable();
        self.links.dedup();
        let frequencies = self.graph.frequencies();
        let frequencies = self.drafts.keys().map(|&scope| frequencies[scope]).collect();
        let finished = self.drafts.into_values().map(Draft::finish);
        let (programs, regions) = finished.collect::<Result<_, _>>()?;
        let shader =
            Shader { regions: programs, frequencies, links: self.links, ..Shader::default() };
        Ok((shader, regions))
    }
}

impl Draft {
    /// A NIR register holds many values under one name, so later ones get their node's number too.
    fn unique(&mut self, mut name: String, node: NodeId) -> String {
        while !self.names.insert(name.clone()) {
            name = format!("{name}_{}", node.index());
        }
        name
    }

    fn finish(mut self) -> Result<(Program, Region), BuildError> {
        self.builder.infer_output_kinds();
        let (program, moved) = self.builder.finish_mapped()?;
        // Twins from the two arms of a flattened `if` are one value. The earlier stands for both.
        let mut values: Vec<(Value, NodeId)> = (self.values.into_iter())
            .filter_map(|(node, value)| Some((moved[value.index()]?, node)))
            .collect();
        values.sort_unstable();
        values.dedup_by_key(|(value, _)| *value);
        self.region.nodes = values.into_iter().map(|(_, node)| node).collect();
        Ok((program, self.region))
    }
}
