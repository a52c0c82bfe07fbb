//! ALU instructions, one component at a time.

use super::{Reader, Target, Vector};
use crate::formats::nir::Fault;
use crate::formats::nir::syntax::Instruction;
use crate::ir::graph::{Def, NodeIds};
use crate::ir::{Kind, Op, Size, Slot};

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Copy,
    /// A copy of a boolean at another size.
    CopyBoolean,
    /// A vector of the sources.
    Gather,
    Op(Op),
    /// The comparison of the source with zero.
    Test(Op),
}

fn meaning(name: &str) -> Option<Meaning> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(match (stem, name) {
        ("mov", _) => Meaning::Copy,
        ("b2b", _) => Meaning::CopyBoolean,
        ("vec", _) => Meaning::Gather,
        ("i2b", _) => Meaning::Test(Op::Ine),
        ("f2b", _) => Meaning::Test(Op::Fneu),
        (_, "b8csel" | "b16csel" | "b32csel") => Meaning::Op(Op::Bcsel),
        (_, "ffma_weak") => Meaning::Op(Op::Ffma),
        // A comparison may end in the size of its boolean.
        _ => Meaning::Op(
            Op::from_name(name).or_else(|| Op::from_name(stem).filter(|op| op.is_comparison()))?,
        ),
    })
}

impl<'a> Reader<'a, '_> {
    pub(super) fn arithmetic(
        &mut self,
        text: &'a str,
        instruction: &Instruction<'a>,
        target: &Target,
    ) -> Result<NodeIds, Fault<'a>> {
        let plain = !instruction.saturate && instruction.sources.iter().all(|source| source.plain);
        let Some(meaning) = meaning(instruction.name).filter(|_| plain) else {
            return self.opaque(instruction, Some(target));
        };
        let width = target.written.len();
        let (arity, source_width) = match meaning {
            Meaning::Gather => (target.shape.components, 1),
            Meaning::Op(op) => (op.arity(), width),
            _ => (1, width),
        };
        if instruction.sources.len() != arity {
            let (name, found) = (instruction.name, instruction.sources.len());
            return Err(Fault::new(
                text,
                format!("`{name}` takes {arity} operand(s), not {found}"),
            ));
        }
        let mut sources = Vec::with_capacity(arity);
        for source in &instruction.sources {
            let vector = self.source(source)?;
            if vector.components.len() != source_width {
                return Err(Fault::new(
                    source.text,
                    format!("expected {source_width} component(s) here"),
                ));
            }
            if matches!(meaning, Meaning::Copy | Meaning::Gather)
                && vector.size != target.shape.size
            {
                return Err(Fault::new(
                    source.text,
                    format!("expected a value of {} bits here", target.shape.size),
                ));
            }
            sources.push(vector);
        }
        match meaning {
            Meaning::Gather => Ok(target
                .written
                .iter()
                .map(|&index| sources[usize::from(index)].components[0])
                .collect()),
            Meaning::Copy | Meaning::CopyBoolean => {
                let copied = sources.remove(0).components;
                copied.iter().for_each(|&id| {
                    self.graph[id].info.condition |= meaning == Meaning::CopyBoolean
                });
                Ok(copied)
            }
            Meaning::Op(op) => self.operation(op, instruction, &sources, target),
            Meaning::Test(op) => {
                let zero = self.constant(sources[0].size, 0);
                sources.push(Vector { components: NodeIds::from_elem(zero, width), ..sources[0] });
                self.operation(op, instruction, &sources, target)
            }
        }
    }

    fn operation(
        &mut self,
        op: Op,
        instruction: &Instruction<'a>,
        sources: &[Vector],
        target: &Target,
    ) -> Result<NodeIds, Fault<'a>> {
        let n = op.shared_size(|index| sources[index].size);
        for ((slot, vector), source) in op.operands().iter().zip(sources).zip(&instruction.sources)
        {
            if slot.size.is_none() && vector.size != n {
                return Err(Fault::new(source.text, format!("expected a value of {n} bits here")));
            }
            vector
                .components
                .iter()
                .for_each(|&id| self.graph[id].info.condition |= slot.kind == Kind::Bool);
        }
        let results = if self.models(op, n, sources, target) {
            let exact =
                instruction.exact || float_sizes(op, n).any(|size| self.header.preserves(size));
            let operation = |(index, &component): (usize, &u8)| {
                let operands = sources.iter().map(|source| source.components[index]).collect();
                let result = self.result(Def::Op(op, operands), target, component);
                (self.graph[result].marks.exact, self.graph[result].info.n) = (exact, n);
                self.graph[result].marks.waived = instruction.waived;
                result
            };
            target.written.iter().enumerate().map(operation).collect()
        } else {
            self.opaque(instruction, Some(target))?
        };
        for &result in &results {
            self.graph[result].info.kind =
                Some(op.result().kind).filter(|&kind| kind != Kind::Uint);
        }
        Ok(results)
    }

    /// Whether the operation can be part of a region.
    fn models(&self, op: Op, n: Size, sources: &[Vector], target: &Target) -> bool {
        let fits = |slot: Slot, size| slot.kind == Kind::Bool || slot.size_at(n) == size;
        let names_a_part = |part: Size| {
            let parts = u64::from(n.bits() / part.bits());
            sources[1]
                .components
                .iter()
                .all(|&id| self.graph.as_constant(id).is_some_and(|index| index.bits() < parts))
        };
        op.sizes().contains(&n)
            && fits(op.result(), target.shape.size)
            && op.operands().iter().zip(sources).all(|(&slot, source)| fits(slot, source.size))
            && op.extracted_size().is_none_or(names_a_part)
            && float_sizes(op, n).all(|size| self.header.models(size))
            && (self.supported)(op, n)
    }
}

/// The sizes of the floats that an operation reads or writes.
fn float_sizes(op: Op, n: Size) -> impl Iterator<Item = Size> {
    let slots = op.operands().iter().copied().chain([op.result()]);
    let halves = op.name().contains("pack_half").then_some(Size::B16);
    slots.filter(|slot| slot.kind == Kind::Float).map(move |slot| slot.size_at(n)).chain(halves)
}
