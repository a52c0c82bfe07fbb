//! Turns the lines of a dump into a graph of scalars. Copies, vectors and swizzles leave no trace.

mod arithmetic;
mod registers;

use smallvec::smallvec;

use self::registers::Register;
use super::Fault;
use super::graph::{Graph, mark_position, node};
use super::header::Header;
use super::intrinsics::{self, Access, Memory};
use super::log::Dump;
use super::syntax::{self, Components, Destination, Instruction, Line, Name, Shape, Source};
use crate::hash::{Map, Set};
use crate::ir::graph::{Def, NodeId, NodeIds, ROOT_SCOPE, Scope, ScopeId, ScopeKind};
use crate::ir::{Op, Scalar, Size, Stage};

/// The most operands and results of opaque instructions in one region. An input may depend on every
/// output before it, so a longer block is cut to keep that from being quadratic.
const MAX_OPAQUE_VALUES: usize = 4096;

pub(super) fn graph<'a>(
    dump: &Dump<'a>,
    header: &Header,
    supported: &dyn Fn(Op, Size) -> bool,
) -> Result<Graph, Fault<'a>> {
    let mut reader = Reader {
        header,
        supported,
        graph: Graph::new(),
        function: Function::default(),
        block: ROOT_SCOPE,
        memories: Map::default(),
        positions: Vec::new(),
        opaque_values: 0,
    };
    for lines in &dump.functions {
        lines.iter().try_for_each(|line| reader.line(line))?;
        reader.finish_function()?;
    }
    let Reader { mut graph, positions, .. } = reader;
    // A dump has no dead code but arithmetic that became unused while it was read.
    graph.roots = graph.nodes.indices().filter(|&id| !graph[id].is_operation()).collect();
    if matches!(header.stage, Stage::Vertex | Stage::Geometry) {
        mark_position(&mut graph, positions);
    }
    Ok(graph)
}

struct Reader<'a, 'r> {
    header: &'r Header<'r>,
    supported: &'r dyn Fn(Op, Size) -> bool,
    graph: Graph,
    function: Function<'a>,
    block: ScopeId,
    /// For each memory, an event that uses every write to it.
    memories: Map<Memory, NodeId>,
    /// The events that may write the position.
    positions: Vec<NodeId>,
    /// Counts toward [`MAX_OPAQUE_VALUES`].
    opaque_values: usize,
}

#[derive(Default)]
struct Function<'a> {
    values: Map<u32, Vector<'a>>,
    registers: Map<Name, Register>,
    /// Each phi's components and sources, which may be defined further down.
    phis: Vec<(NodeIds, Vec<Source<'a>>)>,
    /// The open branches and loops, each an event that uses whatever decides that its body runs.
    /// The event's own scope is the parent of the blocks in that body.
    scopes: Vec<NodeId>,
    loops: Vec<NodeId>,
    /// The branch or loop that has ended, or the loop that has begun, just before this block.
    joined: Option<NodeId>,
    /// The addresses of what may be the position.
    position_addresses: Set<NodeId>,
}

/// A value of the dump. After `b2b32` and its kin, `size` is not that of the nodes.
#[derive(Clone)]
struct Vector<'a> {
    size: Size,
    components: NodeIds,
    label: &'a str,
}

/// Where an instruction's results go.
struct Target {
    name: Name,
    shape: Shape,
    uniform: bool,
    written: Components,
}

impl<'a> Reader<'a, '_> {
    fn line(&mut self, text: &'a str) -> Result<(), Fault<'a>> {
        match syntax::line(text)? {
            Line::Block => self.start_region(),
            Line::If(condition) => {
                let condition = self.source(&condition)?.components[0];
                self.graph[condition].info.condition = true;
                self.open_scope(Some(condition));
            }
            Line::Loop => {
                let scope = self.open_scope(None);
                self.function.loops.push(scope);
                self.function.joined = Some(scope);
            }
            Line::End => {
                self.function.joined = self.function.scopes.pop();
                self.function.loops.pop_if(|scope| Some(*scope) == self.function.joined);
            }
            Line::Jump => {
                if let (Some(&exited), Some(&cause)) =
                    (self.function.loops.last(), self.function.scopes.last())
                {
                    self.graph[exited].add_uses([cause]);
                }
            }
            Line::Register { number, shape, array } => {
                self.declare_register(Name::Register(number), shape, array)
            }
            Line::Instruction(instruction) => self.instruction(text, &instruction)?,
            Line::Other => {}
        }
        Ok(())
    }

    fn start_region(&mut self) {
        self.block = self.new_scope(ScopeKind::Block);
        self.opaque_values = 0;
    }

    fn new_scope(&mut self, kind: ScopeKind) -> ScopeId {
        let parent = self.function.scopes.last().map_or(ROOT_SCOPE, |&open| self.graph[open].scope);
        self.graph.scopes.push(Scope { parent, kind })
    }

    /// Opens a branch on this condition, or a loop.
    fn open_scope(&mut self, condition: Option<NodeId>) -> NodeId {
        let scope = self.new_scope(condition.map_or(ScopeKind::Loop, |_| ScopeKind::Branch));
        let uses = condition.into_iter().chain(self.function.scopes.last().copied()).collect();
        let event = self.graph.nodes.push(node(Def::Event(uses), Size::B1, scope));
        self.function.scopes.push(event);
        event
    }

    fn add_influence(&mut self, node: NodeId, influence: Option<NodeId>) {
        if let Some(influence) = influence {
            self.graph.influences.entry(node).or_default().push(influence);
        }
    }

    fn finish_function(&mut self) -> Result<(), Fault<'a>> {
        for (merges, sources) in std::mem::take(&mut self.function.phis) {
            for source in &sources {
                let arms = self.source(source)?.components;
                merges.iter().zip(arms).for_each(|(&merge, arm)| self.graph[merge].add_uses([arm]));
            }
        }
        self.function = Function::default();
        self.start_region();
        Ok(())
    }

    fn instruction(
        &mut self,
        text: &'a str,
        instruction: &Instruction<'a>,
    ) -> Result<(), Fault<'a>> {
        if self.opaque_values > MAX_OPAQUE_VALUES {
            self.start_region();
        }
        let target = instruction
            .destination
            .as_ref()
            .map(|destination| self.target(destination))
            .transpose()?;
        let results = match (instruction.name, &target) {
            ("decl_reg", Some(target)) => self.decl_reg(text, instruction, target)?,
            ("load_const", Some(target)) => {
                self.constants(instruction.constants(target.shape)?, target)
            }
            // Any value will do.
            ("undefined", Some(target)) => self.constants(vec![0; target.written.len()], target),
            ("phi", Some(target)) => self.phi(instruction, target),
            _ => match self.register_access(instruction, target.as_ref())? {
                Some(results) => results,
                None => match target.as_ref().filter(|_| !instruction.intrinsic) {
                    Some(target) => self.arithmetic(text, instruction, target)?,
                    None => self.opaque(instruction, target.as_ref())?,
                },
            },
        };
        match (&instruction.destination, target) {
            (Some(Destination::Value { number, label, .. }), Some(target)) => {
                if results.len() != target.written.len() {
                    return Err(Fault::new(
                        text,
                        "the result has another number of components than declared",
                    ));
                }
                let vector = Vector { size: target.shape.size, components: results, label };
                if self.function.values.insert(*number, vector).is_some() {
                    return Err(Fault::new(text, format!("value {number} is defined twice")));
                }
            }
            (Some(Destination::Register { register, index }), Some(target)) => {
                let index = index.as_ref().map(|index| self.source(index)).transpose()?;
                let address = index.map(|index| index.components).unwrap_or_default();
                self.store(register, &target.written, &results, &address)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn target(&self, destination: &Destination<'a>) -> Result<Target, Fault<'a>> {
        Ok(match *destination {
            Destination::Value { number, shape, uniform, .. } => Target {
                name: Name::Value(number),
                shape,
                uniform,
                written: (0..shape.components as u8).collect(),
            },
            Destination::Register { ref register, .. } => {
                let shape = self.register(register)?.shape;
                let written = swizzle(register, register.suffix, shape.components)?;
                Target { name: register.name, shape, uniform: false, written }
            }
        })
    }

    /// The components that a source names, after its swizzle.
    fn source(&mut self, source: &Source<'a>) -> Result<Vector<'a>, Fault<'a>> {
        let loaded;
        let whole = match source.name {
            Name::Value(number) => self.function.values.get(&number).ok_or_else(|| {
                Fault::new(source.text, format!("`{}` is not defined", source.text))
                    .hint("is a line missing?")
            })?,
            Name::Register(_) => {
                let shape = self.register(source)?.shape;
                let written = (0..shape.components as u8).collect();
                let components = self
                    .load(source, &Target { name: source.name, shape, uniform: false, written })?;
                loaded = Vector { size: shape.size, components, label: "" };
                &loaded
            }
        };
        let suffix = source.suffix.strip_prefix(whole.label).unwrap_or(source.suffix);
        let picked = swizzle(source, suffix, whole.components.len())?;
        Ok(Vector {
            components: picked.iter().map(|&index| whole.components[usize::from(index)]).collect(),
            ..*whole
        })
    }

    /// Adds the node for one component of an instruction's result.
    fn result(&mut self, def: Def, target: &Target, component: u8) -> NodeId {
        let letter = syntax::alphabet(target.shape.components).as_bytes()[usize::from(component)];
        let mut node = node(def, target.shape.size, self.block);
        (node.uniform, node.info.name) = (target.uniform, target.name);
        node.info.component = (target.shape.components > 1).then_some(letter.into());
        self.graph.nodes.push(node)
    }

    fn constant(&mut self, size: Size, bits: u64) -> NodeId {
        let def = Def::Const { value: Scalar::new(size, bits), rounded: false };
        self.graph.nodes.push(node(def, size, self.block))
    }

    fn constants(&mut self, values: Vec<u64>, target: &Target) -> NodeIds {
        values.into_iter().map(|bits| self.constant(target.shape.size, bits)).collect()
    }

    fn phi(&mut self, instruction: &Instruction<'a>, target: &Target) -> NodeIds {
        let phi = |&component: &u8| self.result(Def::Phi(NodeIds::new()), target, component);
        let phis: NodeIds = target.written.iter().map(phi).collect();
        phis.iter().for_each(|&phi| self.add_influence(phi, self.function.joined));
        self.function.phis.push((phis.clone(), instruction.sources.to_vec()));
        phis
    }

    fn opaque(
        &mut self,
        instruction: &Instruction<'a>,
        target: Option<&Target>,
    ) -> Result<NodeIds, Fault<'a>> {
        let mut operands = NodeIds::new();
        for source in &instruction.sources {
            operands.extend(self.source(source)?.components);
        }
        let position = intrinsics::touches_position(instruction, self.header)
            || operands.iter().any(|operand| self.function.position_addresses.contains(operand));
        let event = self.event(operands, intrinsics::access(instruction));
        let results = target.map_or_else(NodeIds::new, |target| self.opaque_results(event, target));
        if position && instruction.name.starts_with("deref_") {
            self.function.position_addresses.extend(results.iter().copied());
        } else if position {
            self.positions.extend(self.function.scopes.last().into_iter().chain([&event]));
        }
        for (component, &result) in results.iter().enumerate() {
            self.graph[result].marks.texel = intrinsics::is_sample(instruction);
            self.graph[result].info.kind = intrinsics::kind(instruction);
            let facts = intrinsics::facts(
                instruction.name,
                component,
                self.graph.size(result),
                self.header,
            );
            self.graph.facts.extend(facts.map(|facts| (result, facts)));
        }
        Ok(results)
    }

    fn opaque_results(&mut self, event: NodeId, target: &Target) -> NodeIds {
        self.opaque_values += target.written.len();
        target
            .written
            .iter()
            .map(|&component| self.result(Def::Opaque(smallvec![event]), target, component))
            .collect()
    }

    /// Adds an event that follows its operands, and the earlier writes to the memory that it touches.
    fn event(&mut self, mut uses: NodeIds, access: Option<Access>) -> NodeId {
        uses.retain(|&mut used| self.graph.as_constant(used).is_none());
        self.opaque_values += uses.len();
        let event = self.graph.nodes.push(node(Def::Event(uses), Size::B1, self.block));
        let Some(Access { memory, reads, writes }) = access else { return event };
        let empty = node(Def::Event(NodeIds::new()), Size::B1, ROOT_SCOPE);
        let all_writes =
            *self.memories.entry(memory).or_insert_with(|| self.graph.nodes.push(empty));
        let last_write = self.graph[all_writes].uses().last().copied();
        let last_here =
            last_write.filter(|&last| (reads || writes) && self.graph[last].scope == self.block);
        self.graph[event].add_uses(last_here);
        // Private memory holds variables, so a read may see any write, even a later one in a loop.
        let sees_all = reads && memory == Memory::Private;
        self.add_influence(event, sees_all.then_some(all_writes));
        if writes && (sees_all || !self.graph[event].uses().is_empty()) {
            let branch = self.function.scopes.last().copied();
            self.graph[all_writes].add_uses(branch.into_iter().chain([event]));
        }
        event
    }
}

/// The components that a suffix such as `.xy` picks; all of them if it is empty.
fn swizzle<'a>(source: &Source<'a>, suffix: &str, width: usize) -> Result<Components, Fault<'a>> {
    match suffix.strip_prefix('.') {
        None => Ok((0..width as u8).collect()),
        Some(letters) => syntax::components(letters, width).ok_or_else(|| {
            Fault::new(
                source.text,
                format!("`{suffix}` is no swizzle of a value with {width} component(s)"),
            )
        }),
    }
}
