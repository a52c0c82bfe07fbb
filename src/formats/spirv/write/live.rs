//! Dead-code elimination: finds the module's instructions and the new graph nodes that must be
//! written.

use spirv::Op as Spv;

use super::Rewrite;
use crate::formats::spirv::binary::Id;
use crate::formats::spirv::flat::{Action, Flat, Operand, Part, Role, Source, SourceId, Val};
use crate::formats::spirv::module::Module;
use crate::formats::spirv::opcodes::{Opcode, op_of};
use crate::formats::spirv::types::Cell;
use crate::hash::{Map, Set};
use crate::ir::graph::{Def, NodeId, NodeIds, ScopeId};
use crate::ir::{Op, Scalar};

/// Where the value of a cell comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ref {
    /// An instruction of the module.
    Part(Part),
    /// A constant, which takes the type that its user wants.
    Const(Scalar),
    /// A new scalar instruction for this node.
    Node(NodeId),
    /// Any load of this leaf.
    ReadOnly(NodeId),
    /// A load of this node's value from the precomputed block.
    Precomputed(NodeId),
}

impl Ref {
    pub(super) fn constant(self) -> Option<Scalar> {
        match self {
            Ref::Const(value) | Ref::Part(Part::Const(_, value)) => Some(value),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Live {
    pub(super) sources: Set<SourceId>,
    pub(super) read_only_leaves: Set<NodeId>,
    pub(super) precomputed: Set<NodeId>,
    /// The nodes that become scalar instructions, in order, by the source that they follow.
    pub(super) nodes: Map<SourceId, Vec<NodeId>>,
}

impl Rewrite<'_, '_> {
    /// Where the value of a node comes from. A node that was not rewritten comes from its original
    /// instruction.
    fn node_ref(&self, id: NodeId) -> Ref {
        let node = &self.graph.nodes[id];
        let is_load = |part: Part| {
            part.source().is_some_and(|source| self.flat.sources[source].role == Role::ReadOnly)
        };
        match (&node.def, node.info.origin) {
            _ if self.precomputed.contains_key(&id) => Ref::Precomputed(id),
            _ if self.scalarized.contains(&id) => Ref::Node(id),
            (&Def::Const { value, .. }, _) => Ref::Const(value),
            (Def::Opaque(_), Some(part)) if is_load(part) => Ref::ReadOnly(id),
            (_, Some(part)) => Ref::Part(part),
            (_, None) => Ref::Node(id),
        }
    }

    /// The node that a reference stands for, if there is one.
    pub(super) fn node_of(&self, cell: Ref) -> Option<NodeId> {
        match cell {
            Ref::Part(part) => self.flat.node(part),
            Ref::Const(_) => None,
            Ref::Node(node) | Ref::ReadOnly(node) | Ref::Precomputed(node) => Some(node),
        }
    }

    /// The rewritten value of a node, for a user in the region `within`. Users in the node's own
    /// region keep the old value: they were either not rewritten, or rewritten in terms of it.
    fn current(&self, mut node: NodeId, mut within: Option<ScopeId>) -> NodeId {
        // The replacement may be an input of the region, which an outer region has replaced too.
        while let Some(&new) =
            self.replacements.get(&node).filter(|_| within != Some(self.graph.home(node)))
        {
            (within, node) = (Some(self.graph.home(node)), new);
        }
        node
    }

    pub(super) fn part_ref(&self, part: Part, within: Option<ScopeId>) -> Ref {
        let Some(old) = self.flat.node(part) else { return Ref::Part(part) };
        let new = self.current(old, within);
        let is_written_anew = self.precomputed.contains_key(&new) || self.scalarized.contains(&new);
        if new != old || is_written_anew { self.node_ref(new) } else { Ref::Part(part) }
    }

    /// The region whose old values a node uses.
    fn region_of_node(&self, id: NodeId) -> Option<ScopeId> {
        let is_loose_operation = self.graph[id].is_operation() && !self.frozen.contains(&id);
        is_loose_operation.then(|| self.graph.home(id))
    }

    /// What a node uses once the changes are made.
    pub(super) fn operand_nodes(&self, id: NodeId) -> NodeIds {
        let within = self.region_of_node(id);
        self.graph[id].uses().iter().map(|&used| self.current(used, within)).collect()
    }

    /// Likewise, what the effects and the branches use.
    pub(super) fn root_nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.graph.roots.iter().map(|&root| self.current(root, None))
    }

    /// The region that an arithmetic source belongs to. A frozen source belongs to none, so it uses
    /// the rewritten values of its operands.
    pub(super) fn region_of(&self, source: &Source) -> Option<ScopeId> {
        let homes = source.results.iter().map(|&node| self.graph.home(node));
        let is_frozen = source.results.iter().any(|node| self.frozen.contains(node));
        homes.max().filter(|_| source.role == Role::Arithmetic && !is_frozen)
    }

    /// The opcode and the operands to write for a node. The reader splits `a - b` and `a / b` into
    /// a negation or a reciprocal and a second operation. They are recombined here, because on some
    /// drivers a division is more accurate than a reciprocal.
    pub(super) fn opcode_and_operands(&self, id: NodeId) -> (Op, Vec<Ref>) {
        let (node, home) = (&self.graph.nodes[id], self.graph.home(id));
        let Def::Op(op, args) = &node.def else {
            unreachable!("only operations are written as scalars")
        };
        let refer = |arg: NodeId| self.node_ref(self.current(arg, self.region_of_node(id)));
        let inverse = |arg: NodeId, wanted: Op| match &self.graph.nodes[arg].def {
            _ if self.precomputed.contains_key(&arg) => None,
            Def::Op(found, inner) if *found == wanted && self.graph.home(arg) == home => {
                Some(refer(inner[0]))
            }
            Def::Const { value, .. } if wanted == Op::Frcp => {
                self.graph.divisors.get(value).map(|&divisor| Ref::Const(divisor))
            }
            _ => None,
        };
        let joined = |wanted, joined| {
            let found = |(kept, other): (usize, usize)| {
                Some((joined, vec![refer(args[kept]), inverse(args[other], wanted)?]))
            };
            [(0, 1), (1, 0)].into_iter().find_map(found)
        };
        match op {
            Op::Fadd if !node.marks.exact => joined(Op::Fneg, Op::Fsub),
            Op::Fmul if !node.marks.exact => joined(Op::Frcp, Op::Fdiv),
            Op::Iadd => joined(Op::Ineg, Op::Isub),
            _ => None,
        }
        .unwrap_or_else(|| (*op, args.iter().map(|&arg| refer(arg)).collect()))
    }

    /// The count of a shift that may be out of range, and the mask that it needs.
    ///
    /// The graph's shifts wrap their counts, as NIR's do, and rewrites rely on that: `x << (n & 31)`
    /// becomes `x << n`. SPIR-V leaves such a shift undefined, so the module's own shifts are masked
    /// as well as new ones. Hardware masks by itself, and drivers drop the mask again.
    pub(super) fn unmasked_shift<'s>(&self, source: &'s Source) -> Option<(&'s Val, Scalar)> {
        let Action::Copy(inst, operands) = &source.action else { return None };
        let is_shift = matches!(op_of(Opcode::Core(inst.op()?))?, Op::Ishl | Op::Ishr | Op::Ushr);
        let [_, Operand::Value(count)] = &operands[..] else { return None };
        let mask = u64::from(self.graph.size(*source.results.first()?).bits() - 1);
        let is_small =
            |&node: &NodeId| self.graph.as_constant(node).is_some_and(|k| k.bits() <= mask);
        let is_in_range = |part: &Part| match (part, self.flat.node(*part)) {
            (Part::Const(_, count), _) => count.bits() <= mask,
            (_, Some(node)) => match &self.graph.nodes[node].def {
                Def::Op(Op::Iand | Op::Umin, args) => args.iter().any(is_small),
                _ => false,
            },
            _ => false,
        };
        let unsafe_count = count.parts.iter().find(|part| !is_in_range(part))?;
        let size = match *unsafe_count {
            Part::Const(ty, _) | Part::Undef(Cell::Scalar(ty)) => ty.size,
            part => self.graph.size(self.flat.node(part)?),
        };
        (is_shift && source.role == Role::Arithmetic).then(|| (count, Scalar::new(size, mask)))
    }

    pub(super) fn live(&self) -> Live {
        let (effects, conditions) = self.flat.roots();
        let mut pending: Vec<Ref> =
            conditions.into_iter().map(|part| self.part_ref(part, None)).collect();
        pending.extend(effects.into_iter().map(|effect| Ref::Part(Part::of(effect, 0))));
        let (mut live, mut nodes) = (Live::default(), Set::default());
        while let Some(needed) = pending.pop() {
            match needed {
                Ref::Part(part) => {
                    if let Some(source) =
                        part.source().filter(|&source| live.sources.insert(source))
                    {
                        let source = &self.flat.sources[source];
                        let within = self.region_of(source);
                        pending.extend(
                            source.parts().into_iter().map(|part| self.part_ref(part, within)),
                        );
                    }
                }
                Ref::Node(node) if nodes.insert(node) => {
                    live.nodes.entry(self.graph.nodes[node].info.time).or_default().push(node);
                    pending.extend(self.opcode_and_operands(node).1);
                }
                Ref::ReadOnly(leaf) => drop(live.read_only_leaves.insert(leaf)),
                Ref::Precomputed(node) => drop(live.precomputed.insert(node)),
                Ref::Node(_) | Ref::Const(_) => {}
            }
        }
        live.nodes.values_mut().for_each(|nodes| nodes.sort_unstable());
        live
    }
}

/// Scalar phis that are written as one vector phi.
#[derive(Clone, Copy, Debug)]
pub(super) struct VectorPhi {
    pub(super) first: SourceId,
    pub(super) lanes: usize,
    pub(super) ty: Id,
}

/// Finds the phis whose operands are whole vectors, such as texels. Mesa needs no moves for such a
/// vector phi, but does not form one from scalar phis.
pub(super) fn vector_phis(flat: &Flat, module: &Module) -> Map<SourceId, VectorPhi> {
    let mut vectors: Map<SourceId, VectorPhi> = Map::default();
    let mut joins: Vec<&Vec<SourceId>> = flat.joins.iter().collect();
    joins.sort_by_key(|phis| phis.first());
    for (phis, &first) in joins.into_iter().flat_map(|phis| phis.iter().map(move |phi| (phis, phi)))
    {
        // The type of the vector that starts with a part, and its lanes.
        let whole = |part: Part| {
            let number = part.source().filter(|&source| part == Part::of(source, 0))?;
            if let Some(vector) = vectors.get(&number).filter(|vector| vector.first == number) {
                return Some((
                    vector.ty,
                    (0..vector.lanes).map(|lane| Part::of(number + lane, 0)).collect::<Vec<_>>(),
                ));
            }
            let source = &flat.sources[number];
            let ty = source
                .ty
                .filter(|&ty| module.definition(ty).is_some_and(|inst| inst.is(Spv::TypeVector)))?;
            let is_written = matches!(source.action, Action::Copy(..))
                && matches!(source.role, Role::Opaque | Role::Effect);
            (is_written && module.types.is_data(ty)).then(|| {
                (ty, (0..source.results.len()).map(|lane| Part::of(number, lane)).collect())
            })
        };
        let arms: Option<Vec<(Id, Vec<Part>)>> =
            flat.sources[first].parts().into_iter().map(whole).collect();
        let Some(arms @ [(ty, cells), ..]) = arms.as_deref() else { continue };
        let vector = VectorPhi { first, lanes: cells.len(), ty: *ty };
        let fits = |lane: usize| {
            phis.binary_search(&(first + lane)).is_ok()
                && flat.sources[first + lane]
                    .parts()
                    .into_iter()
                    .eq(arms.iter().map(|(_, cells)| cells[lane]))
        };
        if arms.iter().all(|(ty, _)| *ty == vector.ty) && (0..vector.lanes).all(fits) {
            vectors.extend((0..vector.lanes).map(|lane| (first + lane, vector)));
        }
    }
    vectors
}
