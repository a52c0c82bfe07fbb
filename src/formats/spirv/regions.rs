//! Cuts an entry point's graph into regions, one per scope, and links them.
//!
//! A scope is everything that runs under the same conditions in the same loop, so a region spans
//! the branches and loops inside it, and no rewrite of it can move work into or out of them.

use std::collections::BTreeMap;

use super::flat::{Action, Flat, Part, Source};
use super::grammar::is_sample;
use super::graph::{Def, Graph, Marks, NodeId, ScopeId};
use super::module::Module;
use super::types::Cell;
use super::{Obstacle, Stop, Supported};
use crate::hash::{Map, Set};
use crate::ir::{
    Builder, Denormals, Dialect, Input, Link, LinkKind, Node, Op, Operation, Output, Port, Program,
    Scalar, Shader, Stage, Type, Value,
};

/// How a region's program lies in the graph.
#[derive(Debug, Default)]
pub(super) struct Region {
    pub(super) scope: ScopeId,
    pub(super) inputs: Vec<NodeId>,
    pub(super) outputs: Vec<NodeId>,
    /// The node of each value of the program.
    pub(super) nodes: Vec<NodeId>,
}

struct Draft {
    builder: Builder,
    region: Region,
    values: Map<NodeId, Value>,
    output_of: Map<NodeId, usize>,
}

struct Splitter<'f, 'a> {
    flat: &'f Flat<'a>,
    graph: &'f Graph,
    supported: Supported<'f>,
    stage: Stage,
    live: Vec<bool>,
    /// The ports that reach an invariant output through a pointer, as `OpCopyMemory` lets them.
    copied_invariants: Set<NodeId>,
    influences: Map<NodeId, Vec<NodeId>>,
    drafts: BTreeMap<ScopeId, Draft>,
    /// The links so far, with scopes in the place of regions.
    links: Vec<Link>,
}

pub(super) fn split(
    module: &Module,
    flat: &Flat,
    stage: Stage,
    supported: Supported,
) -> Result<(Shader, Vec<Region>), Stop> {
    let graph = &flat.graph;
    let mut splitter = Splitter {
        flat,
        graph,
        supported,
        stage,
        live: flat.live_nodes(),
        copied_invariants: Set::default(),
        influences: Map::default(),
        drafts: BTreeMap::new(),
        links: Vec::new(),
    };
    for &(node, influence) in &graph.influences {
        splitter.influences.entry(node).or_default().push(influence);
    }
    let live: Vec<NodeId> = (0..graph.nodes.len()).filter(|&node| splitter.live[node]).collect();
    let leaving = splitter.leaving(&live);
    let cannot_merge = |source: &Source| matches!(source.action, Action::Phi(Cell::Opaque(ty), _) if !module.types.can_merge(ty));
    if live.iter().filter_map(|&node| splitter.maker(node)).any(cannot_merge) {
        return Err(Obstacle::ForbiddenPhi.into());
    }
    let is_hidden = |&&node: &&NodeId| graph.nodes[node].marks.invariant && !splitter.is_port(node);
    let mut copied: Vec<NodeId> =
        live.iter().filter(is_hidden).flat_map(|&node| splitter.feeders(node, true)).collect();
    copied.sort_unstable();
    splitter.copied_invariants.extend(&copied);
    live.iter().for_each(|&node| splitter.define(node));
    splitter.export_precise(&live);
    for node in copied {
        splitter.export(node, graph.home(node));
    }
    for node in leaving {
        if splitter.is_port(node)
            && (!graph.nodes[node].args().is_empty() || graph.nodes[node].marks.invariant)
        {
            splitter.export(node, graph.home(node));
        }
    }
    live.iter().for_each(|&node| splitter.link_leaf(node));
    Ok(splitter.finish())
}

impl<'f, 'a> Splitter<'f, 'a> {
    /// The source of a leaf or a token.
    fn maker(&self, node: NodeId) -> Option<&'f Source<'a>> {
        let node = &self.graph.nodes[node];
        let source =
            node.origin.filter(|_| matches!(node.def, Def::Leaf | Def::Token))?.source()?;
        Some(&self.flat.sources[source])
    }

    fn operands(&self, source: &Source) -> Vec<NodeId> {
        source.parts().into_iter().filter_map(|part| self.flat.node(part)).collect()
    }

    /// Whether it is a scalar that varies, of a size that a region can hold.
    fn is_port(&self, node: NodeId) -> bool {
        let node = &self.graph.nodes[node];
        matches!(node.def, Def::Leaf | Def::Op(..))
            && !node.ubiquitous
            && (self.supported)(Op::Mov, node.ty.size)
    }

    /// The nodes that something other than an operation uses.
    fn leaving(&self, live: &[NodeId]) -> Vec<NodeId> {
        let (effects, conditions) = self.flat.roots();
        let effects = effects.into_iter().map(|effect| &self.flat.sources[effect]);
        let users = effects.chain(live.iter().filter_map(|&node| self.maker(node)));
        let mut leaving: Vec<NodeId> = users.flat_map(|user| self.operands(user)).collect();
        leaving.extend(conditions.into_iter().filter_map(|part| self.flat.node(part)));
        leaving.sort_unstable();
        leaving.dedup();
        leaving
    }

    fn draft(&mut self, scope: ScopeId) -> &mut Draft {
        self.drafts.entry(scope).or_insert_with(|| Draft {
            builder: Builder::for_shader(self.stage, Denormals::Either).in_dialect(Dialect::Spirv),
            region: Region { scope, ..Region::default() },
            values: Map::default(),
            output_of: Map::default(),
        })
    }

    fn define(&mut self, id: NodeId) {
        let (node, scope) = (&self.graph.nodes[id], self.graph.home(id));
        if let Def::Op(op, args) = &node.def {
            let args: Vec<Value> = args.iter().map(|&arg| self.value(arg, scope)).collect();
            let draft = self.draft(scope);
            let Marks { exact, in_both_arms, narrow_integer, mediump, .. } = node.marks;
            let operation =
                Operation::new(*op, &args).marked(exact, in_both_arms || narrow_integer);
            let value = draft.builder.push(operation.with_mediump(mediump));
            draft.values.insert(id, value);
        }
    }

    /// A node as a region sees it: a constant, an operation of its own, or an input.
    fn value(&mut self, id: NodeId, scope: ScopeId) -> Value {
        if let Some(&value) = self.draft(scope).values.get(&id) {
            return value;
        }
        let (node, home) = (&self.graph.nodes[id], self.graph.home(id));
        let value = if let Def::Const { value, .. } = node.def {
            self.draft(scope).builder.constant(value)
        } else {
            let index = self.draft(scope).region.inputs.len();
            if home != scope && !node.ubiquitous {
                let from = self.export(id, home);
                self.links.push(Link {
                    from,
                    to: Port { region: scope, index },
                    kind: LinkKind::Same,
                });
            }
            let draft = self.draft(scope);
            draft.region.inputs.push(id);
            draft
                .builder
                .declare(Input { uniform: node.uniform, ..Input::new(format!("x{id}"), node.ty) })
        };
        self.draft(scope).values.insert(id, value);
        value
    }

    fn export(&mut self, id: NodeId, scope: ScopeId) -> Port {
        let (node, value) = (&self.graph.nodes[id], self.value(id, scope));
        let invariant = node.marks.invariant || self.copied_invariants.contains(&id);
        let Draft { builder, region, output_of, .. } = self.draft(scope);
        let index = *output_of.entry(id).or_insert_with(|| {
            region.outputs.push(id);
            let name = node
                .marks
                .position
                .map_or(format!("y{id}"), |number| format!("position{number:04}"));
            let output = Output::new(name, value);
            builder.export(Output {
                kind: node.ty.kind,
                precise: node.marks.precise,
                invariant,
                varying: node.marks.position.is_none(),
                ..output
            })
        });
        Port { region: scope, index }
    }

    /// Makes an output of each precise operation that no other precise operation covers.
    fn export_precise(&mut self, live: &[NodeId]) {
        let precise = || live.iter().copied().filter(|&node| self.graph.nodes[node].marks.precise);
        let covered: Set<NodeId> =
            precise().flat_map(|node| self.graph.nodes[node].args()).copied().collect();
        for node in precise().filter(|node| !covered.contains(node)).collect::<Vec<_>>() {
            self.export(node, self.graph.home(node));
        }
    }

    /// The ports that a leaf is made from, seen through tokens. With `stores`, through memory too.
    fn feeders(&self, leaf: NodeId, stores: bool) -> Vec<NodeId> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![leaf], Set::default());
        while let Some(node) = pending.pop() {
            let maker = self
                .maker(node)
                .filter(|source| stores || !matches!(source.action, Action::Phi(..)));
            let operands = maker.map(|source| self.operands(source)).unwrap_or_default();
            let influences =
                self.influences.get(&node).into_iter().flatten().filter(|_| stores).copied();
            for next in operands.into_iter().chain(influences).filter(|&next| seen.insert(next)) {
                match self.is_port(next) {
                    true => found.extend(self.live[next].then_some(next)),
                    false => pending.push(next),
                }
            }
        }
        found
    }

    /// Links a leaf to what it is made from, and makes it an input of its home if it is none yet.
    fn link_leaf(&mut self, leaf: NodeId) {
        let Some(source) = self.maker(leaf).filter(|_| self.is_port(leaf)) else { return };
        let scope = self.graph.home(leaf);
        let (feeders, value) = (self.feeders(leaf, true), self.value(leaf, scope));
        let &Node::Input(index) = self.draft(scope).builder.draft.node(value) else { return };
        let to = Port { region: scope, index };
        let mut arms = Vec::new();
        if let Action::Phi(_, parts) = &source.action {
            for &part in parts {
                let from = match part {
                    Part::Const(ty, constant) => self.export_constant(constant, ty, scope),
                    Part::Undef(_) => continue,
                    Part::Of(..) => {
                        let arm = self.flat.node(part).expect("a source makes it");
                        arms.push(arm);
                        self.export(
                            arm,
                            if self.is_port(arm) { self.graph.home(arm) } else { scope },
                        )
                    }
                };
                self.links.push(Link { from, to, kind: LinkKind::Merge });
            }
        }
        let influences = self.influences.get(&leaf).cloned().unwrap_or_default();
        let is_texel = source.op().is_some_and(is_sample);
        let kind = if is_texel { LinkKind::Lookup } else { LinkKind::Through };
        for feeder in feeders
            .into_iter()
            .filter(|feeder| !arms.contains(feeder) || influences.contains(feeder))
        {
            let from = self.export(feeder, self.graph.home(feeder));
            self.links.push(Link { from, to, kind });
        }
        let local = self
            .feeders(leaf, false)
            .into_iter()
            .filter(|&feeder| self.graph.home(feeder) == scope)
            .collect::<Vec<_>>();
        let mut depends: Vec<usize> =
            local.into_iter().map(|feeder| self.export(feeder, scope).index).collect();
        depends.sort_unstable();
        self.draft(scope).builder.draft.inputs[index].depends = depends;
    }

    fn export_constant(&mut self, constant: Scalar, ty: Type, scope: ScopeId) -> Port {
        let node =
            self.graph.find_constant(constant).expect("the reader gives each arm of a phi a node");
        let port = self.export(node, scope);
        self.draft(scope).builder.draft.outputs[port.index].kind = ty.kind;
        port
    }

    fn finish(self) -> (Shader, Vec<Region>) {
        let numbers: Map<ScopeId, usize> = self.drafts.keys().copied().zip(0..).collect();
        let renumber = |port: Port| Port { region: numbers[&port.region], ..port };
        let mut links: Vec<Link> = self
            .links
            .iter()
            .map(|link| Link { from: renumber(link.from), to: renumber(link.to), ..*link })
            .collect();
        links.sort_unstable();
        links.dedup();
        let (programs, regions) = self.drafts.into_values().map(Draft::finish).unzip();
        (Shader { regions: programs, links, ..Shader::default() }, regions)
    }
}

impl Draft {
    fn finish(mut self) -> (Program, Region) {
        let (program, moved) =
            self.builder.finish_mapped().expect("a leaf depends only on what runs before it");
        self.region.nodes = vec![NodeId::MAX; program.len()];
        for (&node, value) in &self.values {
            if let Some(value) = moved[value.index()] {
                // Twins from the two arms of a flattened `if` are one value. The earlier stands for both.
                let known = &mut self.region.nodes[value.index()];
                *known = node.min(*known);
            }
        }
        (program, self.region)
    }
}
