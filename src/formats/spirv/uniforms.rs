//! What the host can know of a module's values: the scalars of its uniform blocks and push
//! constants, and the arithmetic on them.

use smallvec::SmallVec;
use spirv::{Decoration, StorageClass};

use super::binary::Id;
use super::flat::{Action, Flat, Operand, Part, Role};
use super::interface::{self, Variable};
use super::layout;
use super::module::Module;
use super::opcodes::{Opcode, op_of};
use crate::formats::host::{SourceBlock, Work, can_compute};
use crate::ir::graph::{Def, NodeId};
use crate::ir::{MAX_OPERANDS, Op, Size};

/// The blocks whose bytes the host has, in the order of [`crate::PrecomputedBlock::sources`].
pub(super) struct Uniforms {
    pub sources: Vec<SourceBlock>,
    /// Each variable, and the number of its source. Entry points may each have their own variable
    /// for one binding.
    variables: Vec<(Variable, usize)>,
}

impl Uniforms {
    pub fn of(module: &Module) -> Uniforms {
        let is_block = |own: &Variable| match own.class {
            StorageClass::Uniform => {
                module.is_decorated(own.ty, Decoration::Block) && own.descriptor(module).is_some()
            }
            class => class == StorageClass::PushConstant,
        };
        let mut blocks: Vec<Variable> = interface::variables(module).filter(is_block).collect();
        let descriptor =
            |own: &Variable| own.descriptor(module).filter(|_| own.class == StorageClass::Uniform);
        blocks.sort_by_key(|own| (descriptor(own).is_none(), descriptor(own)));
        let mut uniforms = Uniforms { sources: Vec::new(), variables: Vec::new() };
        for aliases in blocks.chunk_by(|a, b| descriptor(a) == descriptor(b)) {
            uniforms.variables.extend(aliases.iter().map(|&own| (own, uniforms.sources.len())));
            let name = aliases[0].label(module).unwrap_or_default();
            uniforms.sources.push(SourceBlock { descriptor: descriptor(&aliases[0]), name });
        }
        uniforms
    }

    /// How the host reads a leaf, if it can.
    pub fn read(&self, module: &Module, flat: &Flat, leaf: NodeId) -> Option<Work> {
        let node = flat.graph.nodes.get(leaf).filter(|node| node.ty.size == Size::B32)?;
        let (id, path): &(Id, _) = node.info.place.as_deref().filter(|_| node.info.ubiquitous)?;
        let &(variable, source) = self.variables.iter().find(|(own, _)| own.id == *id)?;
        let path: Vec<u32> = path.iter().copied().collect::<Option<_>>()?;
        Some(Work::Read { source, offset: layout::offset_of(module, variable.ty, &path)? })
    }

    /// Makes "uniform" mean "known to the host" for the search, to which such values are free.
    /// Returns whether the entry point reads any uniform.
    pub fn mark(&self, module: &Module, flat: &mut Flat) -> bool {
        for id in flat.graph.nodes.indices() {
            let graph = &flat.graph;
            let is_known = match &graph[id].def {
                Def::Const { .. } => true,
                Def::Op(op, args) => {
                    can_compute(*op, op.shared_size(|index| graph.size(args[index])))
                        && args.iter().all(|&arg| graph[arg].uniform)
                }
                _ => match division(flat, id) {
                    Some((_, parts)) => parts.iter().all(|&part| match flat.node(part) {
                        Some(operand) => graph[operand].uniform,
                        None => matches!(part, Part::Const(..)),
                    }),
                    None => self.read(module, flat, id).is_some(),
                },
            };
            let node = &mut flat.graph[id];
            node.uniform = is_known;
            // The two arms will share one precomputed value.
            node.marks.in_both_arms &= !is_known;
        }
        flat.graph.nodes.iter().any(|node| node.uniform && node.info.place.is_some())
    }
}

/// The operation and the operands of a leaf that is an integer division. The graph does not model
/// a division by a variable, since that is undefined for zero, but the host can do it safely.
pub(super) fn division(flat: &Flat, leaf: NodeId) -> Option<(Op, SmallVec<[Part; MAX_OPERANDS]>)> {
    let node = flat.graph.nodes.get(leaf).filter(|node| node.ty.size == Size::B32)?;
    let Some(Part::Of(source, cell)) = node.info.origin else { return None };
    let source = &flat.sources[source as usize];
    let Action::Copy(inst, operands) = &source.action else { return None };
    let op = op_of(Opcode::Core(inst.op()?)).filter(|_| source.role == Role::Opaque)?;
    let part = |operand: &Operand| match operand {
        Operand::Value(value) => value.parts.get(cell as usize).copied(),
        _ => None,
    };
    let is_division = matches!(op, Op::Udiv | Op::Umod | Op::Idiv | Op::Irem | Op::Imod);
    Some((op, operands.iter().map(part).collect::<Option<_>>().filter(|_| is_division)?))
}
