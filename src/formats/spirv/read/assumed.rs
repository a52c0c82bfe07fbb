//! Applies what the caller [knows](crate::formats::spirv::Known) to the values that are read.

use spirv::Op as Spv;

use super::Reader;
use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::flat::{Action, Operand, Part, SourceId, Val};
use crate::formats::spirv::interface::Path;
use crate::formats::spirv::opcodes::Opcode;
use crate::formats::spirv::types::Cell;
use crate::formats::spirv::{MAX_NESTING, Stop};
use crate::ir::graph::Marks;

impl<'a> Reader<'_, 'a> {
    /// Records where the results of a load or a texture instruction come from, and gives them the
    /// facts that are known of that place.
    pub(super) fn note_input(&mut self, source: SourceId) {
        let Action::Copy(inst, operands) = &self.sources[source].action else { return };
        let Some((variable, paths)) = self.places_read(*inst, operands) else { return };
        for (path, &node) in paths.into_iter().zip(&self.sources[source].results) {
            let facts = self.known.facts(variable, &path);
            if let Some(facts) = facts.filter(|facts| facts.size == self.graph.size(node)) {
                self.graph.facts.insert(node, facts);
            }
            self.graph[node].info.place.get_or_insert_with(|| Box::new((variable, path)));
        }
    }

    /// The read-only variable that an instruction reads, and the path to each scalar of its result.
    fn places_read(&self, inst: Inst, operands: &[Operand]) -> Option<(Id, Vec<Path>)> {
        let part = |index: usize| match operands.get(index)? {
            Operand::Value(value) => value.parts.first().copied(),
            _ => None,
        };
        let (types, ty) = (&self.module.types, inst.result()?.0);
        let address = self.address(part(0)?).filter(|_| types.is_data(ty))?;
        let (variable, start) = match inst.op()? {
            Spv::Load => (address.root.filter(|_| address.read_only)?.0, &address.path),
            op if returns_texels(op) => address.image.as_ref().map(|(id, path)| (*id, path))?,
            _ => return None,
        };
        let within = |cell: usize| match inst.op() {
            Some(Spv::Load) => types.path_to(ty, cell).into_iter().map(Some).collect(),
            // All four results are the same channel.
            Some(Spv::ImageGather) => vec![part(2).and_then(super::memory::constant_index)],
            _ => vec![Some(cell as u32)],
        };
        let path = |cell| [start.clone(), within(cell)].concat();
        Some((variable, (0..types.cells(ty).len()).map(path).collect()))
    }

    /// Makes a value keep its bits, if one of these ids is to be kept.
    pub(super) fn keep_if_named(&mut self, ids: &[Id], parts: &[Part]) {
        if ids.iter().any(|&id| self.known.keeps(id)) {
            for node in parts.iter().filter_map(|part| part.node(&self.sources)) {
                let is_computed = self.graph.as_constant(node).is_none();
                self.graph[node].marks.precise |= is_computed;
            }
        }
    }

    /// The value of a specialization constant that is made of ordinary constants alone.
    pub(super) fn specialized(&mut self, inst: Inst<'a>) -> Result<Option<Val>, Stop> {
        let (ty, _) = inst.needed_result()?;
        let op = inst.operands().first().copied().and_then(Spv::from_u32);
        let (op, ids) = match (inst.op(), op) {
            _ if self.depth >= MAX_NESTING || !self.module.types.is_data(ty) => return Ok(None),
            (Some(Spv::SpecConstantComposite), _) => (None, inst.operands()),
            (_, Some(Spv::CompositeExtract | Spv::CompositeInsert | Spv::VectorShuffle)) => {
                return Ok(None);
            }
            (Some(Spv::SpecConstantOp), Some(op)) => (Some(op), &inst.operands()[1..]),
            _ => return Ok(None),
        };
        self.depth += 1;
        let values: Result<Vec<Val>, Stop> = ids.iter().map(|&id| self.value(id, inst)).collect();
        self.depth -= 1;
        let values = values?;
        let mut parts: Vec<Part> = values.iter().flat_map(|value| value.parts.to_vec()).collect();
        let (types, is_constant) =
            (&self.module.types, |part: &Part| matches!(part, Part::Const(..)));
        if !parts.iter().all(is_constant) {
            return Ok(None);
        }
        if let Some(op) = op {
            let values: Vec<&Val> = values.iter().collect();
            let results = self.arithmetic(inst, Opcode::Core(op), &values, Marks::default())?;
            let constant = |(node, cell): (_, &Cell)| {
                Some(Part::Const(cell.scalar()?, self.graph.as_constant(node)?))
            };
            parts =
                results.into_iter().flatten().zip(types.cells(ty)).map_while(constant).collect();
        }
        let cells = parts.iter().map(|part| part.cell(&self.sources, types));
        Ok(cells.eq(types.cells(ty).iter().copied()).then(|| Val { ty, parts: parts.into() }))
    }
}

/// Whether the result is texels or a mean of texels. That of a depth comparison is not.
fn returns_texels(op: Spv) -> bool {
    matches!(
        op,
        Spv::ImageSampleImplicitLod
            | Spv::ImageSampleExplicitLod
            | Spv::ImageSampleProjImplicitLod
            | Spv::ImageSampleProjExplicitLod
            | Spv::ImageFetch
            | Spv::ImageGather
            | Spv::ImageRead
    )
}
