//! SPIR-V: from words to the regions of a [`Shader`], and with rewritten regions back to words.
//!
//! ```text
//! words ─▶ Module ─▶ Flat, one per entry point ─▶ regions ─▶ (optimizer) ─▶ Rewrite ─▶ words
//!          module    read, connect                ir::regions               write
//! ```
//!
//! Only an entry point with a rewritten region is written anew, as one function. Everything else
//! in the module, known or not, is copied word for word.

mod assumable;
mod binary;
mod connect;
mod flat;
mod grammar;
mod graph;
mod interface;
mod known;
mod layout;
mod module;
mod names;
mod obstacle;
mod opcodes;
mod outline;
mod part;
mod read;
mod specialize;
mod surroundings;
mod types;
mod uniforms;
mod unset;
mod write;

use std::collections::BTreeSet;

use spirv::{Capability, Op as Spv};

pub(crate) use self::binary::in_host_order;
pub use self::binary::spirv_words;
use self::flat::{Flat, Part, Role};
pub(crate) use self::known::Known;
use self::module::{EntryPoint, InstSet, Module};
use self::obstacle::Obstacle;
pub(crate) use self::outline::Outline;
use self::read::Purpose;
pub(crate) use self::specialize::specialize;
pub(crate) use self::surroundings::Surroundings;
use self::uniforms::Uniforms;
use self::write::Rewrite;
pub(crate) use self::write::{Fusion, Hoist, NewModule, Order, Pull, Style, can_express};
use crate::formats::host::{Precompute, PrecomputedBlock};
use crate::ir::graph::NodeId;
use crate::ir::regions::{self, CutError, Region};
use crate::ir::{Builder, Denormals, Dialect, Op, Patch, Port, Shader, Size, Value};

/// The largest id bound, which is also the specification's universal limit.
pub(crate) const MAX_ID_BOUND: u32 = 4_194_303;
/// How deep branches, loops and calls may nest, all counted together. The specification has this
/// limit for one function, and inlining makes one function of them all.
pub(crate) const MAX_NESTING: usize = 1023;
/// The stack that reading and writing get, since both recurse as deep as the module nests.
const STACK_SIZE: usize = 32 << 20;
/// How many statements and scalars reading a module may go through, with every call inlined.
pub(crate) const MAX_INLINED_SIZE: usize = 4_000_000;

/// Whether the target has an operation at a size.
pub(crate) type Supported<'s> = &'s (dyn Fn(Op, Size) -> bool + Sync);

/// Why a SPIR-V module was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("word {offset}: {message}")]
pub struct SpirvError {
    offset: usize,
    message: String,
}

impl SpirvError {
    fn new(offset: usize, message: impl Into<String>) -> SpirvError {
        SpirvError { offset, message: message.into() }
    }

    fn too_large(offset: usize) -> SpirvError {
        let message =
            format!("inlining makes the module larger than the limit of {MAX_INLINED_SIZE} values");
        SpirvError::new(offset, message)
    }

    /// Where the fault is, in words from the start of the module.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// Why an entry point is not read or written.
#[derive(Debug)]
enum Stop {
    Refused(SpirvError),
    /// It may be valid, and is left as it is.
    Unsupported(Obstacle),
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Stop {
        Stop::Unsupported(obstacle)
    }
}

impl From<SpirvError> for Stop {
    fn from(error: SpirvError) -> Stop {
        Stop::Refused(error)
    }
}

impl From<CutError> for Stop {
    fn from(error: CutError) -> Stop {
        match error {
            CutError::Build(fault) => SpirvError::new(0, fault.to_string()).into(),
            CutError::TooLarge => Obstacle::TooManyLinks.into(),
        }
    }
}

impl Stop {
    fn too_deep(offset: usize) -> Stop {
        let message =
            format!("branches, loops and calls nest deeper than the limit of {MAX_NESTING}");
        SpirvError::new(offset, message).into()
    }
}

/// What the reader has to leave as it is, and what it may rely on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Care<'k> {
    pub(crate) known: Option<&'k Known>,
    pub(crate) precompute: Option<Precompute>,
    /// All float arithmetic counts as `precise`.
    pub(crate) exact: bool,
    /// Where there is a position, no loop is unrolled and no `if` flattened, since whether one is
    /// depends on what else it computes.
    pub(crate) keep_control_flow: bool,
}

/// What becomes of one region.
#[derive(Debug)]
pub(crate) struct Changes {
    /// The number of its entry point, and its own number within that.
    pub(crate) place: (usize, usize),
    pub(crate) patch: Option<Patch>,
    /// The position, if it was optimized apart. Its pinned operations are the sensitive ones.
    pub(crate) position: Option<Patch>,
    /// The values that keep their instructions even where a patch replaces an operand.
    pub(crate) frozen: Vec<Value>,
    /// The operations that the host may do, if it has their operands.
    pub(crate) movable: Vec<Value>,
}

/// An entry point that was read.
pub(crate) struct Entry<'a> {
    pub(crate) shader: Shader,
    flat: Flat<'a>,
    regions: Vec<Region>,
    /// Whether values are to be precomputed, and it reads any that the host knows.
    pub(crate) has_host_work: bool,
}

impl Entry<'_> {
    /// Whether it may gain by being written anew even without a patch: the reader has folded what
    /// the caller's facts decide, or it has work that the host can do.
    pub(crate) fn is_informed(&self) -> bool {
        !self.flat.graph.facts.is_empty() || self.has_host_work
    }

    /// Whether its position is made from a local variable that stays in memory.
    pub(crate) fn has_position_in_memory(&self) -> bool {
        let graph = &self.flat.graph;
        let position = graph.nodes.indices().filter(|&id| graph[id].marks.position.is_some());
        let feeds = graph.reachable(position.collect(), |id| graph[id].uses().iter().copied());
        let variables = self.flat.sources.iter().filter(|own| own.role == Role::Variable);
        variables.flat_map(|own| &own.results).any(|&memory| feeds[memory])
    }

    /// Whether a value of a region is only a step inside an instruction, like the comparison in `step`.
    pub(crate) fn is_intermediate(&self, region: usize, value: Value) -> bool {
        self.flat.graph.nodes[self.regions[region].nodes[value.index()]].info.origin.is_none()
    }

    /// The inputs that are derivatives.
    pub(crate) fn derivatives(&self) -> Vec<Port> {
        let is_derivative = |node: NodeId| {
            let source = self.flat.graph.nodes[node].info.origin.and_then(Part::source);
            source
                .and_then(|source| self.flat.sources[source].op())
                .is_some_and(grammar::is_derivative)
        };
        let ports = |(region, own): (usize, &Region)| {
            (0..own.inputs.len())
                .filter(|&index| is_derivative(own.inputs[index]))
                .map(|index| Port { region, index })
                .collect::<Vec<_>>()
        };
        self.regions.iter().enumerate().flat_map(ports).collect()
    }
}

/// A module and the arithmetic of its entry points.
pub(crate) struct Reading<'a> {
    pub(crate) words: &'a [u32],
    module: Module<'a>,
    precompute: Option<Precompute>,
    pub(crate) entries: Vec<Entry<'a>>,
    /// For each entry point that is left as it is, a sentence that says why.
    pub(crate) skipped: Vec<String>,
}

/// The regions of all the entry points of a file.
pub(crate) fn read(bytes: &[u8], supported: Supported) -> Result<Shader, SpirvError> {
    let words = spirv_words(bytes)?;
    let words = in_host_order(&words)?;
    let mut all = Shader { module: Some(words.as_ref().into()), ..Shader::default() };
    for Entry { shader, .. } in Reading::new(&words, supported, Care::default())?.entries {
        let regions = shader.regions.into_iter().zip(shader.frequencies);
        for (region, frequency) in regions.filter(|(region, _)| region.has_operations()) {
            all.regions.push(region);
            all.frequencies.push(frequency);
        }
    }
    Ok(all)
}

impl<'a> Reading<'a> {
    /// Reads words that are [`in_host_order`].
    pub(crate) fn new(
        words: &'a [u32],
        supported: Supported,
        care: Care,
    ) -> Result<Reading<'a>, SpirvError> {
        let module = Module::read(words)?;
        read::check_inlined_size(&module)?;
        let (mut entries, mut skipped, mut work) = (Vec::new(), Vec::new(), 0);
        let obstacle = obstacle(&module);
        let uniforms = care.precompute.map(|_| Uniforms::of(&module));
        for point in &module.entry_points {
            let entry = match obstacle {
                Some(what) => Err(Stop::Unsupported(what)),
                None => on_large_stack(|| {
                    let mut flat =
                        read::read(&module, point, supported, care, Purpose::Optimize, &mut work)?;
                    connect::connect(&mut flat, supported);
                    connect::check_phis(&module, &flat)?;
                    names::name_loads(&module, &mut flat);
                    let has_host_work =
                        uniforms.as_ref().is_some_and(|own| own.mark(&module, &mut flat));
                    let empty = Builder::for_shader(point.stage(), Denormals::Either);
                    let (shader, regions) =
                        regions::cut(&flat.graph, empty.in_dialect(Dialect::Spirv))?;
                    Ok(Entry { shader, flat, regions, has_host_work })
                }),
            };
            match entry {
                Ok(entry) => entries.push(entry),
                Err(Stop::Refused(error)) => return Err(error),
                Err(Stop::Unsupported(what)) => skipped.push(left_alone(point, what)),
            }
        }
        Ok(Reading { words, module, precompute: care.precompute, entries, skipped })
    }

    /// The name of the variable that already has the precomputed block's set and binding.
    pub(crate) fn occupant(&self) -> Option<String> {
        let (module, place) = (&self.module, self.precompute?);
        let mut variables = interface::variables(module);
        variables
            .find(|own| own.descriptor(module) == Some((place.set, place.binding)))?
            .label(module)
    }

    /// The precomputed block of the module as it is, which is empty.
    pub(crate) fn empty_block(&self) -> Option<PrecomputedBlock> {
        let (place, sources) = (self.precompute?, Uniforms::of(&self.module).sources);
        Some(PrecomputedBlock { place, sources, steps: Vec::new(), members: Vec::new() })
    }

    pub(crate) fn outlines(&self) -> impl Iterator<Item = Outline> {
        self.entries.iter().map(|entry| Outline::of(&entry.flat, &self.module.types))
    }

    /// A sentence for each variable that an entry point can read before it is set.
    pub(crate) fn unset_reads(&self, supported: Supported) -> Vec<String> {
        let (module, mut names, mut work) = (&self.module, BTreeSet::new(), 0);
        let was_read = |point: &&EntryPoint| {
            self.entries.iter().any(|entry| entry.flat.function == point.function)
        };
        on_large_stack(|| {
            for point in module.entry_points.iter().filter(was_read) {
                let purpose = Purpose::FindUnsetReads;
                // This reading is larger than the first, so it may pass a limit. It then finds nothing.
                if let Ok(mut flat) =
                    read::read(module, point, supported, Care::default(), purpose, &mut work)
                {
                    connect::connect(&mut flat, supported);
                    names.extend(unset::unset_reads(module, &flat));
                }
            }
        });
        let sentence = |name| {
            format!(
                "the variable `{name}` can be read before it is set, so the result is undefined"
            )
        };
        names.into_iter().map(sentence).collect()
    }

    /// Whether a patch to a region can be written: SPIR-V has its operations, within the module's
    /// capabilities, and it needs no input sooner than that arrives.
    pub(crate) fn can_write(&self, (entry, region): (usize, usize), patch: &Patch) -> bool {
        let entry = &self.entries[entry];
        write::fits(&self.module, &entry.flat.graph, &entry.regions[region], patch)
    }

    /// The module with these changes, whose patches must pass [`Reading::can_write`]. The given
    /// entry points are written anew. On failure, a sentence that says why the module has to stay
    /// as it is.
    pub(crate) fn write(
        &self,
        entries: &[usize],
        changes: &[Changes],
        style: &Style,
    ) -> Result<NewModule, String> {
        let rewrite = |&entry: &usize| {
            let Entry { shader, flat, regions, .. } = &self.entries[entry];
            let mut rewrite = Rewrite::new(flat);
            for change in changes.iter().filter(|change| change.place.0 == entry) {
                let region = change.place.1;
                rewrite.import(&regions[region], &shader.regions[region], change);
            }
            rewrite
        };
        let written = on_large_stack(|| {
            let mut rewrites: Vec<Rewrite> = entries.iter().map(rewrite).collect();
            write::module(&self.module, &mut rewrites, style, self.precompute)
        });
        written.map_err(|what| format!("the module is left as it is: it has {what}"))
    }
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let outcome = thread.expect("a thread can be started").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// What keeps a whole module from being rewritten.
fn obstacle(module: &Module) -> Option<Obstacle> {
    let mut functions: Vec<_> = module.entry_points.iter().map(|point| point.function).collect();
    functions.sort_unstable();
    let preamble = &module.insts[..module.preamble];
    if module.has(Capability::Kernel) || module.has(Capability::Linkage) {
        Some(Obstacle::NotAShader)
    } else if functions.windows(2).any(|pair| pair[0] == pair[1]) {
        Some(Obstacle::SharedEntryFunction)
    } else if preamble.iter().any(|inst| inst.is(Spv::DecorationGroup)) {
        Some(Obstacle::DecorationGroups)
    } else if preamble.iter().any(|&inst| module.set_of(inst) == Some(InstSet::Foreign)) {
        Some(Obstacle::UnknownGlobalInstruction)
    } else {
        None
    }
}

fn left_alone(point: &EntryPoint, what: Obstacle) -> String {
    format!("the entry point `{}` is left as it is: it has {what}", point.name.escape_debug())
}
