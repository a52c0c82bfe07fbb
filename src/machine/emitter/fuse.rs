//! Merges an instruction into its only user. Every merge keeps the bits of the result.

use smallvec::SmallVec;

use super::code::Code;
use crate::machine::description::{Modifiers, Opcode, Ty};
use crate::machine::lowering::{Graph, Id, Instruction, Place, Source};

pub(super) fn fuse(code: &mut Code) {
    let uses = code.uses();
    for index in (0..code.len()).filter(|&index| uses[index] > 0) {
        let (fuser, user) = (Fuser { graph: &code.graph, uses: &uses }, &code[Id(index as u32)]);
        let fused = match user.opcode {
            _ if user.layout.pinned => None,
            Opcode::Mov if user.saturate => fuser.saturation(user),
            Opcode::Add => fuser.integer_mad(user),
            Opcode::Not => fuser.negated_logic(user).or_else(|| fuser.truth_table(user)),
            Opcode::And | Opcode::Or | Opcode::Xor => fuser.truth_table(user),
            _ => None,
        };
        if let Some(fused) = fused.filter(|fused| lies_alike(fused, user)) {
            code.graph.instructions[index] = fused;
        }
    }
}

/// Whether the users of `old` can read `new` just as they read `old`.
fn lies_alike(new: &Instruction, old: &Instruction) -> bool {
    new.uniform == old.uniform && new.layout == old.layout
}

struct Fuser<'g> {
    graph: &'g Graph<'g>,
    uses: &'g [u32],
}

impl Fuser<'_> {
    /// The instruction whose whole result `source` is the only use of.
    fn private_producer(&self, source: &Source) -> Option<&Instruction> {
        let value = source.value().filter(|value| self.uses[value.index()] == 1)?;
        let producer = &self.graph[value];
        let bytes = source.ty.bytes();
        (producer.layout.width == bytes && producer.ty.bytes() == bytes).then_some(producer)
    }

    fn saturation(&self, clamp: &Instruction) -> Option<Instruction> {
        let source = clamp.sources[0];
        let mut producer = self.private_producer(&source)?.clone();
        if source.modifiers.abs || source.ty != clamp.ty || !clamp.ty.is_float() {
            return None;
        }
        if source.modifiers.negate {
            // This can change the sign of a zero, which the clamp then drops.
            let negated = match producer.opcode {
                _ if producer.saturate => return None,
                Opcode::Mul => 1,
                Opcode::Add | Opcode::Mad => 2,
                _ => return None,
            };
            producer.sources[..negated].iter_mut().for_each(negate);
        }
        self.graph.machine.saturated(&producer)
    }

    /// `a * b + c`, where `b` is 16 bits or the product is a short left shift.
    fn integer_mad(&self, sum: &Instruction) -> Option<Instruction> {
        if !self.graph.machine.fuses_integer_mad() || !sum.wraps() || sum.ty.bytes() != 4 {
            return None;
        }
        [(0, 1), (1, 0)].into_iter().find_map(|(product, addend)| {
            let (product, mut addend) = (sum.sources[product], sum.sources[addend]);
            let producer = self.private_producer(&product).filter(|_| product.ty.bytes() == 4)?;
            let (mut wide, mut short) = factors(producer).filter(|_| !product.modifiers.abs)?;
            match short.place {
                _ if !product.modifiers.negate => {}
                Place::Immediate(bits) => {
                    let negated = i16::try_from(-short.ty.integer(bits)).ok()?;
                    short = Source::new(Place::Immediate(u64::from(negated as u16)), Ty::W);
                }
                _ => negate(&mut wide),
            }
            if let Place::Immediate(bits) = addend.place {
                addend.place = Place::Pooled(bits);
            }
            let mad = Instruction::new(Opcode::Mad, sum.ty, [addend, wide, short]);
            self.graph.folded(mad).filter(|mad| self.graph.machine.weigh(mad).0 == 1)
        })
    }

    /// De Morgan's laws.
    fn negated_logic(&self, not: &Instruction) -> Option<Instruction> {
        let source = not.sources[0];
        let mut logic = self.private_producer(&source).filter(|_| source.is_plain())?.clone();
        let inverted;
        (logic.opcode, inverted) = match logic.opcode {
            _ if source.ty.bytes() != not.ty.bytes() => return None,
            Opcode::And => (Opcode::Or, 2),
            Opcode::Or => (Opcode::And, 2),
            Opcode::Xor => (Opcode::Xor, 1),
            _ => return None,
        };
        for source in &mut logic.sources[..inverted] {
            match &mut source.place {
                _ if source.ty.bytes() != logic.ty.bytes() => return None,
                Place::Immediate(bits) | Place::Pooled(bits) => *bits ^= source.ty.mask(),
                Place::Register { .. } => source.modifiers.invert ^= true,
            }
        }
        self.graph.machine.allows(&logic).then_some(logic)
    }

    /// A `bfn` for logic whose private logic operands bring it to no more than three values.
    fn truth_table(&self, logic: &Instruction) -> Option<Instruction> {
        if !self.graph.machine.fuses_logic() || logic.ty.bytes() != 4 {
            return None;
        }
        [[true, true], [true, false], [false, true]].into_iter().find_map(|absorb| {
            let mut leaves = Leaves::default();
            let mut columns = SmallVec::<[u8; 3]>::new();
            let mut absorbed = false;
            for (source, absorb) in logic.sources.iter().zip(absorb) {
                let is_logic = |inner: &&Instruction| {
                    (inner.opcode.is_logic() || inner.opcode == Opcode::Bfn)
                        && inner.ty.bytes() == 4
                };
                let inner = self.private_producer(source).filter(is_logic).filter(|_| absorb);
                absorbed |= inner.is_some();
                columns.push(match inner {
                    Some(inner) => {
                        let sources = inner.sources.iter().map(|source| leaves.column(source));
                        inverted(
                            source,
                            apply(inner, &sources.collect::<Option<SmallVec<[u8; 3]>>>()?),
                        )
                    }
                    None => leaves.column(source)?,
                });
            }
            let sources = [0, 1, 2].map(|slot| *leaves.0.get(slot).unwrap_or(&leaves.0[0]));
            let table = apply(logic, &columns);
            let bfn = Instruction { table, ..Instruction::new(Opcode::Bfn, Ty::Ud, sources) };
            (absorbed && self.graph.machine.allows(&bfn)).then_some(bfn)
        })
    }
}

fn negate(source: &mut Source) {
    match &mut source.place {
        Place::Immediate(bits) | Place::Pooled(bits) => *bits = source.ty.negate(*bits),
        Place::Register { .. } => source.modifiers.negate ^= true,
    }
}

/// The wide and the 16-bit factor of an integer product.
fn factors(product: &Instruction) -> Option<(Source, Source)> {
    let [wide, short] = *product.sources.as_slice() else { return None };
    match (product.opcode, short.place) {
        _ if !product.wraps() || wide.ty.bytes() != 4 => None,
        (Opcode::Mul, _) if short.ty.bytes() == 2 => Some((wide, short)),
        (Opcode::Shl, Place::Immediate(count @ ..16)) => {
            Some((wide, Source::new(Place::Immediate(1 << count), Ty::Uw)))
        }
        _ => None,
    }
}

/// The sources of a `bfn` in the making.
#[derive(Default)]
struct Leaves(SmallVec<[Source; 3]>);

impl Leaves {
    /// The column of the truth table that `source` has. A constant would need a load.
    fn column(&mut self, source: &Source) -> Option<u8> {
        source.value().filter(|_| source.ty.bytes() == 4)?;
        let leaf = Source { place: source.place, ty: Ty::Ud, modifiers: Modifiers::NONE };
        let slot = self.0.iter().position(|known| *known == leaf).unwrap_or(self.0.len());
        let column = *[0xaa, 0xcc, 0xf0].get(slot)?;
        if slot == self.0.len() {
            self.0.push(leaf);
        }
        Some(inverted(source, column))
    }
}

fn inverted(source: &Source, column: u8) -> u8 {
    if source.modifiers.invert { !column } else { column }
}

/// The column of the result of `logic`, from those of its sources.
fn apply(logic: &Instruction, columns: &[u8]) -> u8 {
    match logic.opcode {
        Opcode::Not => !columns[0],
        Opcode::And => columns[0] & columns[1],
        Opcode::Or => columns[0] | columns[1],
        Opcode::Xor => columns[0] ^ columns[1],
        _ => (0..8).fold(0, |result, row| {
            let entry = (0..3).fold(0, |entry, slot| entry | (columns[slot] >> row & 1) << slot);
            result | (logic.table >> entry & 1) << row
        }),
    }
}
