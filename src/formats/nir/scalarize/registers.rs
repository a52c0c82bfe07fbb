//! Registers. Within a block, a register is the value stored last. Elsewhere it is a phi of all stores.

use smallvec::smallvec;

use super::{Reader, Target, swizzle};
use crate::formats::nir::Fault;
use crate::formats::nir::graph::node;
use crate::formats::nir::intrinsics::{Access, Memory};
use crate::formats::nir::syntax::{self, Instruction, Name, Shape, Source};
use crate::ir::graph::{Def, NodeId, NodeIds, ScopeId};

pub(super) struct Register {
    pub shape: Shape,
    /// One for each component, or none for an array, which is treated as memory.
    cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
struct Cell {
    merge: NodeId,
    /// The value that it holds, and the block in which that is so.
    held: Option<(NodeId, ScopeId)>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn declare_register(&mut self, name: Name, shape: Shape, array: bool) {
        let cell = |_| Cell {
            merge: self.graph.nodes.push(node(Def::Phi(NodeIds::new()), shape.size, self.block)),
            held: None,
        };
        let cells = (0..if array { 0 } else { shape.components }).map(cell).collect();
        self.function.registers.insert(name, Register { shape, cells });
    }

    pub(super) fn decl_reg(
        &mut self,
        text: &'a str,
        instruction: &Instruction,
        target: &Target,
    ) -> Result<NodeIds, Fault<'a>> {
        let number = |key| instruction.attribute(key).unwrap_or_default();
        let shape = Shape::new(number("bit_size"), number("num_components"));
        let shape = shape.ok_or_else(|| {
            Fault::new(text, "expected the register's `num_components` and `bit_size`")
        })?;
        self.declare_register(target.name, shape, !matches!(number("num_array_elems"), "" | "0"));
        Ok(self.constants(vec![0], target))
    }

    pub(super) fn register(&self, source: &Source<'a>) -> Result<&Register, Fault<'a>> {
        let register = self.function.registers.get(&source.name);
        register.ok_or_else(|| {
            Fault::new(source.text, format!("`{}` is not a declared register", source.text))
        })
    }

    /// The results of `load_reg` or `store_reg`, and `None` for any other instruction.
    pub(super) fn register_access(
        &mut self,
        instruction: &Instruction<'a>,
        target: Option<&Target>,
    ) -> Result<Option<NodeIds>, Fault<'a>> {
        let modified = || {
            ["legacy_fabs=1", "legacy_fneg=1", "legacy_fsat=1"]
                .iter()
                .any(|m| instruction.details.contains(m))
        };
        match (instruction.name, &instruction.sources[..], target) {
            ("load_reg", [register], Some(target)) => {
                let mut loaded = self.load(register, target)?;
                if modified() {
                    let event = self.event(loaded, None);
                    loaded = self.opaque_results(event, target);
                }
                Ok(Some(loaded))
            }
            ("store_reg", [value, register], None) => {
                let shape = self.register(register)?.shape;
                let mut values = self.source(value)?.components;
                let all = swizzle(register, "", shape.components)?;
                let mask = instruction
                    .attribute("wrmask")
                    .map_or(Some(all.clone()), |mask| syntax::components(mask, all.len()));
                let mask = mask.filter(|_| values.len() == all.len());
                let mask = mask.ok_or_else(|| {
                    Fault::new(value.text, "the value or the write mask does not fit the register")
                })?;
                if modified() {
                    let event = self.event(values, None);
                    values = self.opaque_results(
                        event,
                        &Target { name: Name::Register(0), shape, uniform: false, written: all },
                    );
                }
                let written: NodeIds =
                    mask.iter().map(|&component| values[usize::from(component)]).collect();
                self.store(register, &mask, &written, &[])?;
                Ok(Some(NodeIds::new()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn load(
        &mut self,
        register: &Source<'a>,
        target: &Target,
    ) -> Result<NodeIds, Fault<'a>> {
        let Register { shape, cells } = self.register(register)?;
        if *shape != target.shape {
            return Err(Fault::new(
                register.text,
                "the register has another size than the value read from it",
            ));
        }
        let mut cells = cells.clone();
        if cells.is_empty() {
            let event = self.event(
                NodeIds::new(),
                Some(Access { memory: Memory::Private, reads: true, writes: false }),
            );
            return Ok(self.opaque_results(event, target));
        }
        for (component, cell) in (0..).zip(&mut cells) {
            if cell.held.is_none_or(|(_, block)| block != self.block) {
                cell.held = Some((
                    self.result(Def::Phi(smallvec![cell.merge]), target, component),
                    self.block,
                ));
            }
        }
        let values = cells.iter().filter_map(|cell| Some(cell.held?.0)).collect();
        self.function.registers.entry(register.name).and_modify(|register| register.cells = cells);
        Ok(values)
    }

    pub(super) fn store(
        &mut self,
        register: &Source<'a>,
        mask: &[u8],
        values: &[NodeId],
        address: &[NodeId],
    ) -> Result<(), Fault<'a>> {
        if self.register(register)?.cells.is_empty() {
            let operands = values.iter().chain(address).copied().collect();
            self.event(
                operands,
                Some(Access { memory: Memory::Private, reads: false, writes: true }),
            );
        } else if let Some(register) = self.function.registers.get_mut(&register.name) {
            for (&component, &value) in mask.iter().zip(values) {
                let cell = &mut register.cells[usize::from(component)];
                cell.held = Some((value, self.block));
                self.graph[cell.merge].add_uses([value]);
                let branch = self.function.scopes.last();
                self.graph.influences.entry(cell.merge).or_default().extend(branch);
            }
        }
        Ok(())
    }
}
