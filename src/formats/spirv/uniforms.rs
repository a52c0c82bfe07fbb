//! What the host can know of a module's values: the scalars of its uniform blocks and push
//! constants, and the arithmetic on them.

use smallvec::SmallVec;
use spirv::{Decoration, StorageClass};

use super::binary::Id;
use super::flat::{Action, End, Flat, Operand, Part, Role, Step};
use super::interface::{self, Variable};
use super::layout;
use super::module::Module;
use super::opcodes::{Opcode, op_of};
use super::types::Cell;
use crate::formats::host::{SourceBlock, Work, can_compute};
use crate::hash::Map;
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
        let hidden = hidden_operations(flat);
        for id in flat.graph.nodes.indices() {
            let graph = &flat.graph;
            let is_known = match &graph[id].def {
                Def::Const { .. } => true,
                Def::Op(op, args) => {
                    can_compute(*op, op.shared_size(|index| graph.size(args[index])))
                        && args.iter().all(|&arg| graph[arg].uniform)
                }
                _ => match hidden.get(&id) {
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

/// An opcode and its operands.
pub(super) type Hidden = (Op, SmallVec<[Part; MAX_OPERANDS]>);

/// The leaves that are operations to the host. The graph has no division by a variable, since that
/// may be undefined, and it has a phi where the host can do both arms and select.
pub(super) fn hidden_operations(flat: &Flat) -> Map<NodeId, Hidden> {
    let divisions = flat.graph.nodes.indices().filter_map(|id| Some((id, division(flat, id)?)));
    let mut all: Map<NodeId, Hidden> = divisions.collect();
    for step in flat.body.with_inner().flat_map(|body| &body.steps) {
        let Step::If { condition, arms, merge, .. } = step else { continue };
        let [End::Jump(then), End::Jump(otherwise)] = [arms[0].end, arms[1].end] else { continue };
        for phi in flat.joins[*merge].iter().map(|&phi| &flat.sources[phi]) {
            let (parts, node) = (phi.parts(), phi.results[0]);
            if [then.join, otherwise.join] == [*merge; 2]
                && parts.len() == 2
                && matches!(phi.action, Action::Phi(Cell::Scalar(ty), _) if can_compute(Op::Bcsel, ty.size))
            {
                let operands = [*condition, parts[then.index], parts[otherwise.index]];
                all.insert(node, (Op::Bcsel, operands[..].into()));
            }
        }
    }
    all
}

fn division(flat: &Flat, leaf: NodeId) -> Option<Hidden> {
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
