//! Cuts the graph into a program for each block, and links the programs.

use super::graph::{Graph, Id, Role};
use super::header::Header;
use crate::hash::{Map, Set};
use crate::ir::{
    BuildError, Builder, Facts, Input, Kind, Link, LinkKind, Op, Output, Port, Scalar, Shader,
    Size, Stage, Type, Value,
};

/// The most nodes that the search for links may visit, over all inputs. It is quadratic at worst.
const MAX_LINK_STEPS: usize = 1 << 24;

#[derive(Debug, thiserror::Error)]
pub(super) enum RegionError {
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(
        "the shader is too large: following its values between blocks takes over {MAX_LINK_STEPS} steps"
    )]
    TooLarge,
}

pub(super) fn shader(graph: &Graph, header: &Header) -> Result<Shader, RegionError> {
    let ids = || 0..graph.nodes.len();
    let uses = |id: Id| graph[id].uses.iter().copied();
    let live = graph.flood(ids().filter(|&id| !graph[id].is_operation()).collect(), uses);
    let writes_positions = matches!(header.stage, Stage::Vertex | Stage::Geometry);
    let invariant =
        graph.flood(if writes_positions { graph.positions.clone() } else { Vec::new() }, uses);
    let mut escapes = vec![false; graph.nodes.len()];
    for user in ids().filter(|&id| live[id]) {
        uses(user).for_each(|used| {
            escapes[used] |= !graph[user].is_operation() || graph[user].block != graph[used].block
        });
    }
    let kinds = kinds(graph);
    let mut walk = Walk { visited: vec![0; graph.nodes.len()], mark: 0, steps: 0 };

    let mut shader = Shader { name: header.name.to_owned(), ..Shader::default() };
    let (mut outputs, mut inputs) = (Map::default(), Vec::new());
    let operations: Vec<Id> = ids().filter(|&id| live[id] && graph[id].is_operation()).collect();
    for (region, block) in
        operations.chunk_by(|&a, &b| graph[a].block == graph[b].block).enumerate()
    {
        let builder = Builder::for_shader(header.stage, header.denormals);
        let mut cut = Cut {
            graph,
            kinds: &kinds,
            builder,
            values: Map::default(),
            inputs: Vec::new(),
            names: Set::default(),
        };
        for &id in block {
            let value = cut.operation(id)?;
            if escapes[id] {
                let output = Output {
                    invariant: invariant[id],
                    varying: !invariant[id],
                    ..Output::new(cut.name(id), value)
                };
                outputs.insert(id, Port { region, index: cut.builder.export(output) });
            }
        }
        for (index, &id) in cut.inputs.iter().enumerate() {
            let here =
                |id: Id| graph[id].block == graph[block[0]].block && graph[id].role != Role::Merge;
            let depends =
                walk.operations_behind(graph, id, here)?.into_iter().map(|id| outputs[&id].index);
            cut.builder.draft.inputs[index].depends = depends.collect();
            inputs.push((id, Port { region, index }));
        }
        shader.regions.push(cut.builder.finish()?);
    }
    for (id, to) in inputs {
        let arms = walk.operations_behind(graph, id, |id| {
            graph[id].role == Role::Merge || graph[id].is_operation()
        })?;
        let kind = |from| match from {
            _ if from == id => LinkKind::Same,
            _ if arms.binary_search(&from).is_ok() => LinkKind::Merge,
            _ if graph.texels.contains(&id) => LinkKind::Lookup,
            _ => LinkKind::Through,
        };
        let link = |from| Link { from: outputs[&from], to, kind: kind(from) };
        shader.links.extend(walk.operations_behind(graph, id, |_| true)?.into_iter().map(link));
    }
    Ok(shader)
}

/// How each value is read: by its users, through any selects and merges, or else as the dump says.
fn kinds(graph: &Graph) -> Vec<Option<Kind>> {
    let mut kinds = vec![None; graph.nodes.len()];
    let mut copies = vec![Vec::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        for (index, &used) in node.uses.iter().enumerate() {
            match node.role {
                _ if matches!(graph[used].role, Role::Constant(_) | Role::Event) => {}
                Role::Operation { op, .. } if !op.copies(index) => {
                    kinds[used] = kinds[used]
                        .max(Some(op.operands()[index].kind).filter(|&kind| kind != Kind::Bool));
                }
                Role::Operation { .. } | Role::Merge => {
                    copies[id].push(used);
                    copies[used].push(id);
                }
                _ => {}
            }
        }
    }
    kinds.iter_mut().zip(&graph.nodes).for_each(|(kind, node)| *kind = kind.or(node.kind));
    let mut known: Vec<Id> = (0..kinds.len()).filter(|&id| kinds[id].is_some()).collect();
    while let Some(id) = known.pop() {
        for &copy in &copies[id] {
            if kinds[copy].is_none() {
                kinds[copy] = kinds[id];
                known.push(copy);
            }
        }
    }
    kinds
}

/// One region while it is built.
struct Cut<'g> {
    graph: &'g Graph,
    kinds: &'g [Option<Kind>],
    builder: Builder,
    values: Map<Id, Value>,
    inputs: Vec<Id>,
    names: Set<String>,
}

impl Cut<'_> {
    fn operation(&mut self, id: Id) -> Result<Value, BuildError> {
        let node = &self.graph[id];
        let Role::Operation { op, n, exact } = node.role else {
            unreachable!("a region is a list of operations")
        };
        let operands = node
            .uses
            .iter()
            .zip(op.operands())
            .map(|(&used, slot)| self.operand(used, slot.size_at(n)));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let value = self.builder.checked(op, &operands, exact)?;
        self.values.insert(id, value);
        Ok(value)
    }

    /// The node's value. Only a boolean is ever wanted at another size, where true is all ones.
    fn operand(&mut self, id: Id, wanted: Size) -> Result<Value, BuildError> {
        let size = self.graph[id].size;
        if let Role::Constant(bits) = self.graph[id].role {
            let bits = if size == wanted || bits == 0 { bits } else { wanted.mask() };
            return Ok(self.builder.constant(Scalar::new(wanted, bits)));
        }
        let mut value = self.values.get(&id).copied().unwrap_or_else(|| self.input(id));
        if size != wanted && size != Size::B1 {
            let zero = self.builder.constant(Scalar::new(size, 0));
            value = self.builder.op(Op::Ine, &[value, zero])?;
        }
        let widen = match wanted {
            Size::B8 => Op::B2i8,
            Size::B16 => Op::B2i16,
            Size::B32 => Op::B2i32,
            _ => Op::B2i64,
        };
        if size != wanted && wanted != Size::B1 {
            value = self.builder.op(widen, &[value])?;
            value = self.builder.op(Op::Ineg, &[value])?;
        }
        Ok(value)
    }

    fn input(&mut self, id: Id) -> Value {
        let node = &self.graph[id];
        let input =
            Input::new(self.name(id), Type::new(self.kinds[id].unwrap_or(Kind::Uint), node.size));
        let facts = self.graph.facts.get(&id).filter(|facts| facts.size == node.size);
        let facts = facts.copied().unwrap_or(Facts::any(node.size));
        let value = self.builder.declare(Input { facts, uniform: node.uniform, ..input });
        self.inputs.push(id);
        self.values.insert(id, value);
        value
    }

    fn name(&mut self, id: Id) -> String {
        let name = self.graph[id].label.to_string();
        // A register of release 22 holds many values under one name.
        if self.names.insert(name.clone()) { name } else { format!("{name}_{id}") }
    }
}

struct Walk {
    /// For each node, the `mark` of the last search that met it.
    visited: Vec<usize>,
    mark: usize,
    steps: usize,
}

impl Walk {
    /// The first operations on the paths back from `start` that stay within `allowed`, in order.
    fn operations_behind(
        &mut self,
        graph: &Graph,
        start: Id,
        allowed: impl Fn(Id) -> bool,
    ) -> Result<Vec<Id>, RegionError> {
        self.mark += 1;
        let (mut found, mut stack) = (Vec::new(), vec![start]);
        while let Some(id) = stack.pop() {
            self.steps += 1;
            if !allowed(id) || std::mem::replace(&mut self.visited[id], self.mark) == self.mark {
                continue;
            }
            if graph[id].is_operation() {
                found.push(id);
            } else {
                stack.extend(&graph[id].uses);
            }
        }
        found.sort_unstable();
        if self.steps > MAX_LINK_STEPS { Err(RegionError::TooLarge) } else { Ok(found) }
    }
}
