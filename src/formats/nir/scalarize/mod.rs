//! Turns the lines of a dump into a graph of scalars. Copies, vectors and swizzles leave no trace.

mod arithmetic;
mod registers;

use smallvec::smallvec;

use self::registers::Register;
use super::Fault;
use super::graph::{Graph, Id, Ids, Label, Node, Role};
use super::header::Header;
use super::intrinsics::{self, Access, Memory};
use super::log::Dump;
use super::syntax::{self, Components, Destination, Instruction, Line, Name, Shape, Source};
use crate::hash::{Map, Set};
use crate::ir::{Op, Size};

/// The most operands and results of opaque instructions in one region. An input may depend on every
/// output before it, so a longer block is cut to keep that from being quadratic.
const MAX_OPAQUE_VALUES: usize = 4096;

pub(super) fn graph<'a>(
    dump: &Dump<'a>,
    header: &Header,
    supported: &dyn Fn(Op, Size) -> bool,
) -> Result<Graph, Fault<'a>> {
    let (graph, function) = Default::default();
    let (block, memories, opaque_values) = Default::default();
    let mut reader = Reader { header, supported, graph, function, block, memories, opaque_values };
    for lines in &dump.functions {
        lines.iter().try_for_each(|line| reader.line(line))?;
        reader.finish_function()?;
    }
    Ok(reader.graph)
}

struct Reader<'a, 'r> {
    header: &'r Header<'r>,
    supported: &'r dyn Fn(Op, Size) -> bool,
    graph: Graph,
    function: Function<'a>,
    block: usize,
    /// For each memory, an event that uses every write to it.
    memories: Map<Memory, Id>,
    /// Counts toward [`MAX_OPAQUE_VALUES`].
    opaque_values: usize,
}

#[derive(Default)]
struct Function<'a> {
    values: Map<u32, Vector<'a>>,
    registers: Map<Name, Register>,
    /// Each phi's components and sources, which may be defined further down.
    phis: Vec<(Ids, Vec<Source<'a>>)>,
    /// The open branches and loops, each an event that uses whatever decides that its body runs.
    scopes: Vec<Id>,
    loops: Vec<Id>,
    /// The branch or loop that has ended, or the loop that has begun, just before this block.
    joined: Option<Id>,
    /// The addresses of what may be the position.
    position_addresses: Set<Id>,
}

/// A value of the dump. After `b2b32` and its kin, `size` is not that of the nodes.
#[derive(Clone)]
struct Vector<'a> {
    size: Size,
    components: Ids,
    label: &'a str,
}

/// Where an instruction's results go.
struct Target {
    name: Name,
    shape: Shape,
    uniform: bool,
    written: Components,
}

impl Target {
    fn label(&self, component: u8) -> Label {
        let letter = syntax::alphabet(self.shape.components).as_bytes()[usize::from(component)];
        Label { name: self.name, component: (self.shape.components > 1).then_some(letter.into()) }
    }
}

impl<'a> Reader<'a, '_> {
    fn line(&mut self, text: &'a str) -> Result<(), Fault<'a>> {
        match syntax::line(text)? {
            Line::Block => self.start_region(),
            Line::If(condition) => {
                let condition = self.source(&condition)?.components[0];
                self.graph[condition].condition = true;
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
                    self.graph[exited].uses.push(cause);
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
        self.block += 1;
        self.opaque_values = 0;
    }

    fn open_scope(&mut self, condition: Option<Id>) -> Id {
        let uses = condition.into_iter().chain(self.function.scopes.last().copied()).collect();
        let scope = self.graph.add(Node::new(Role::Event, Size::B1, None, uses));
        self.function.scopes.push(scope);
        scope
    }

    fn finish_function(&mut self) -> Result<(), Fault<'a>> {
        for (merges, sources) in std::mem::take(&mut self.function.phis) {
            for source in &sources {
                let arms = self.source(source)?.components;
                merges.iter().zip(arms).for_each(|(&merge, arm)| self.graph[merge].uses.push(arm));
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
    fn result(&mut self, role: Role, uses: Ids, target: &Target, component: u8) -> Id {
        let node = Node::new(role, target.shape.size, Some(self.block), uses);
        self.graph.add(Node { uniform: target.uniform, label: target.label(component), ..node })
    }

    fn constants(&mut self, values: Vec<u64>, target: &Target) -> Ids {
        values
            .into_iter()
            .map(|bits| self.result(Role::Constant(bits), Ids::new(), target, 0))
            .collect()
    }

    fn phi(&mut self, instruction: &Instruction<'a>, target: &Target) -> Ids {
        let choice: Ids = self.function.joined.into_iter().collect();
        let merge = |&component: &u8| self.result(Role::Merge, choice.clone(), target, component);
        let merges: Ids = target.written.iter().map(merge).collect();
        self.function.phis.push((merges.clone(), instruction.sources.to_vec()));
        merges
    }

    fn opaque(
        &mut self,
        instruction: &Instruction<'a>,
        target: Option<&Target>,
    ) -> Result<Ids, Fault<'a>> {
        let mut operands = Ids::new();
        for source in &instruction.sources {
            operands.extend(self.source(source)?.components);
        }
        let position = intrinsics::touches_position(instruction, self.header)
            || operands.iter().any(|operand| self.function.position_addresses.contains(operand));
        let event = self.event(operands, intrinsics::access(instruction));
        let results = target.map_or_else(Ids::new, |target| self.opaque_results(event, target));
        if position && instruction.name.starts_with("deref_") {
            self.function.position_addresses.extend(results.iter().copied());
        } else if position {
            self.graph.positions.extend(self.function.scopes.last().into_iter().chain([&event]));
        }
        if intrinsics::is_sample(instruction) {
            self.graph.texels.extend(results.iter().copied());
        }
        for (component, &result) in results.iter().enumerate() {
            self.graph[result].kind = intrinsics::kind(instruction);
            let facts = intrinsics::facts(
                instruction.name,
                component,
                self.graph[result].size,
                self.header,
            );
            self.graph.facts.extend(facts.map(|facts| (result, facts)));
        }
        Ok(results)
    }

    fn opaque_results(&mut self, event: Id, target: &Target) -> Ids {
        self.opaque_values += target.written.len();
        target
            .written
            .iter()
            .map(|&component| self.result(Role::Opaque, smallvec![event], target, component))
            .collect()
    }

    /// Adds an event that follows its operands, and the earlier writes to the memory that it touches.
    fn event(&mut self, mut uses: Ids, access: Option<Access>) -> Id {
        uses.retain(|&mut used| !matches!(self.graph[used].role, Role::Constant(_)));
        self.opaque_values += uses.len();
        let event = self.graph.add(Node::new(Role::Event, Size::B1, Some(self.block), uses));
        let Some(Access { memory, reads, writes }) = access else { return event };
        let everything = Node::new(Role::Event, Size::B1, None, Ids::new());
        let all_writes = *self.memories.entry(memory).or_insert_with(|| self.graph.add(everything));
        let last_write = self.graph[all_writes].uses.last().copied();
        if let Some(last) = last_write
            .filter(|&last| (reads || writes) && self.graph[last].block == Some(self.block))
        {
            self.graph[event].uses.push(last);
        }
        // What goes through private memory is a variable by another name.
        if reads && memory == Memory::Private {
            self.graph[event].uses.push(all_writes);
        }
        if writes && !self.graph[event].uses.is_empty() {
            self.graph[all_writes]
                .uses
                .extend(self.function.scopes.last().copied().into_iter().chain([event]));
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
