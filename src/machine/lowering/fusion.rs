//! The table of what may fuse. The emitter applies it, and [`super::price`] tries it for extraction.
//!
//! A fusion merges a *producer* into its only *user*, and never changes the bits of the result.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::graph::Graph;
use super::instruction::{Id, Instruction, Place, Source};
use crate::machine::description::{
    Ability, Condition, Machine, Modifiers, Opcode, Traits, Ty, TypeClass,
};

struct Fusion {
    /// Whether an instruction can be the user, and whether it can be the producer.
    user: fn(&Machine, &Instruction) -> bool,
    producer: fn(&Machine, &Instruction) -> bool,
    /// The instruction that replaces the user, if the operands allow one.
    merge: fn(&Fuser, &Instruction) -> Option<Instruction>,
}

/// The first row that applies is taken.
const FUSIONS: [Fusion; 4] = [
    // `mov.sat (add a b)` becomes `add.sat a b`.
    Fusion {
        user: |_, user| user.opcode == Opcode::Mov && user.saturate && user.ty.is_float(),
        producer: |machine, producer| machine.saturated(producer).is_some(),
        merge: saturation,
    },
    // `add c (mul a 3)` becomes `mad c a 3`.
    Fusion {
        user: |machine, user| {
            user.opcode == Opcode::Add
                && is_32_bit_integer(user)
                && machine.offers(Opcode::Mad, Ty::D)
        },
        producer: |_, producer| factors(producer).is_some(),
        merge: integer_mad,
    },
    // `not (and a b)` becomes `or ~a ~b`.
    Fusion {
        user: |_, user| user.opcode == Opcode::Not,
        producer: |_, producer| producer.opcode.is_logic() && producer.opcode != Opcode::Not,
        merge: de_morgan,
    },
    // `or (and a b) c` becomes `bfn.0xF8 a b c`.
    Fusion {
        user: |machine, user| {
            user.opcode.is_logic() && is_32_bit_integer(user) && machine.offers(Opcode::Bfn, Ty::Ud)
        },
        producer: |_, producer| {
            (producer.opcode.is_logic() || producer.opcode == Opcode::Bfn)
                && is_32_bit_integer(producer)
        },
        merge: truth_table,
    },
];

fn is_32_bit_integer(instruction: &Instruction) -> bool {
    instruction.wraps() && instruction.ty.bytes() == 4
}

impl Graph<'_> {
    /// Applies [`FUSIONS`] to each live instruction. A fused producer stays in the graph, unused.
    pub fn fuse(&mut self) {
        let uses = self.uses();
        for id in uses.indices().filter(|&id| uses[id] > 0) {
            let user = &self[id];
            let mut rows = FUSIONS.iter().filter(|row| (row.user)(self.machine, user));
            let fused =
                rows.find_map(|row| (row.merge)(&Fuser { graph: self, uses: &uses, row }, user));
            // Other instructions already rely on the layout of the user's result.
            let fits = |new: &Instruction| new.uniform == user.uniform && new.layout == user.layout;
            if let Some(fused) = fused.filter(|fused| !user.layout.fixed && fits(fused)) {
                self.instructions[id] = fused;
            }
        }
    }

    /// The producer that can stand in for a `comparison` with zero, and its condition modifier:
    /// `cmp.lt (add a b) 0` becomes `add.lt a b`. This gives only the flag, not the boolean. It is
    /// no row of [`FUSIONS`], because it changes the producer, which may have other users.
    pub fn condition_modifier(&self, comparison: &Instruction) -> Option<(Id, Condition)> {
        let (source, condition) = (comparison.sources[0], comparison.condition?);
        let producer = &self[source.value()?];
        let equality = matches!(condition, Condition::Eq | Condition::Ne);
        let same_reading = source.ty == producer.ty
            || equality
                && !source.ty.is_float()
                && !producer.ty.is_float()
                && source.ty.bytes() == producer.ty.bytes();
        let sign_is_clear =
            source.is_plain() || equality || source.ty.is_float() && !source.modifiers.abs;
        let fits = comparison.sources[1].place == Place::Immediate(0)
            && same_reading
            && sign_is_clear
            && producer.uniform == comparison.uniform
            && producer.condition.is_none()
            && self.machine.flags_its_result(producer);
        let condition = if source.modifiers.negate { condition.mirrored() } else { condition };
        fits.then_some((source.value()?, condition))
    }
}

impl Machine {
    /// Records the rows of [`FUSIONS`] in which `instruction` can be the user or the producer.
    pub(super) fn note_fusions(&self, instruction: &Instruction, traits: &mut Traits) {
        for (index, row) in FUSIONS.iter().enumerate() {
            traits.user_in |= u8::from((row.user)(self, instruction)) << index;
            traits.producer_in |= u8::from((row.producer)(self, instruction)) << index;
        }
    }

    /// Whether it has `opcode` for `ty`. Mesa does not use integer `mad` or `bfn`.
    fn offers(&self, opcode: Opcode, ty: Ty) -> bool {
        !self.is_driver() && self.target().spec(opcode).is_some_and(|spec| spec.types.contains(&ty))
    }

    /// `instruction` with its float result clamped, if it can do that itself.
    fn saturated(&self, instruction: &Instruction) -> Option<Instruction> {
        let mut clamped = match instruction.predicate {
            Some(_) if instruction.copies_bits() => {
                instruction.retyped(TypeClass::Float.sized(instruction.ty.bytes())?)
            }
            _ => instruction.clone(),
        };
        clamped.saturate = true;
        let whole = clamped.layout.width == clamped.ty.bytes();
        (whole && clamped.ty.is_float() && self.allows(&clamped)).then_some(clamped)
    }

    /// Whether `instruction` can set a flag by comparing the value that it writes with zero.
    pub(super) fn flags_its_result(&self, instruction: &Instruction) -> bool {
        let Instruction { opcode, ty, layout, .. } = *instruction;
        // The flag is taken before the result is converted or cut to size.
        let alike = |source: &Source| {
            source.ty.is_float() == ty.is_float()
                && source.ty.bytes() <= ty.bytes()
                && (source.ty.class() != TypeClass::Unsigned || !source.modifiers.negate)
        };
        self.target().spec(opcode).is_some_and(|spec| spec.can(Ability::Flag))
            && !instruction.multiplies_integers()
            && (ty.is_float() || ty.bytes() == 4)
            && layout.width == ty.bytes()
            && instruction.sources.iter().all(alike)
    }
}

/// An attempt to apply one row.
struct Fuser<'g> {
    graph: &'g Graph<'g>,
    uses: &'g IndexVec<Id, u32>,
    row: &'g Fusion,
}

impl Fuser<'_> {
    /// The producer of `source`, if it fits the row, is read whole and has no other use.
    fn producer(&self, source: &Source) -> Option<&Instruction> {
        let producer = &self.graph[source.value().filter(|&value| self.uses[value] == 1)?];
        let is_whole = [producer.layout.width, producer.ty.bytes()] == [source.ty.bytes(); 2];
        (is_whole && (self.row.producer)(self.graph.machine, producer)).then_some(producer)
    }
}

fn saturation(fuser: &Fuser, clamp: &Instruction) -> Option<Instruction> {
    let source = clamp.sources[0];
    let mut producer = fuser.producer(&source)?.clone();
    if source.modifiers.abs || source.ty != clamp.ty {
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
    fuser.graph.machine.saturated(&producer)
}

fn integer_mad(fuser: &Fuser, sum: &Instruction) -> Option<Instruction> {
    [(0, 1), (1, 0)].into_iter().find_map(|(product, addend)| {
        let (product, mut addend) = (sum.sources[product], sum.sources[addend]);
        let producer = fuser.producer(&product).filter(|_| product.ty.bytes() == 4)?;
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
        fuser.graph.folded(mad).filter(|mad| fuser.graph.machine.cost_of(mad).0 == 1)
    })
}

fn de_morgan(fuser: &Fuser, not: &Instruction) -> Option<Instruction> {
    let source = not.sources[0];
    let mut logic = fuser.producer(&source)?.clone();
    let is_extended = |source: &Source| source.ty.bytes() != not.ty.bytes();
    let inverted;
    (logic.opcode, inverted) = match logic.opcode {
        _ if !source.is_plain() || is_extended(&source) => return None,
        Opcode::And => (Opcode::Or, 2),
        Opcode::Or => (Opcode::And, 2),
        xor => (xor, 1),
    };
    for source in &mut logic.sources[..inverted] {
        match source.place {
            _ if is_extended(source) => return None,
            Place::Immediate(ref mut bits) | Place::Pooled(ref mut bits) => {
                *bits ^= source.ty.mask()
            }
            Place::Register { .. } => source.modifiers.invert ^= true,
        }
    }
    fuser.graph.machine.allows(&logic).then_some(logic)
}

/// Merges the producers of both operands, or else of one, if that leaves at most three sources.
fn truth_table(fuser: &Fuser, logic: &Instruction) -> Option<Instruction> {
    [[true, true], [true, false], [false, true]].into_iter().find_map(|merges| {
        let (mut leaves, mut columns, mut has_merged) = (Leaves::default(), Columns::new(), false);
        for (source, merges) in logic.sources.iter().zip(merges) {
            columns.push(match fuser.producer(source).filter(|_| merges) {
                Some(inner) => {
                    has_merged = true;
                    let sources = inner.sources.iter().map(|source| leaves.column(source));
                    inverted(source, apply(inner, &sources.collect::<Option<Columns>>()?))
                }
                None => leaves.column(source)?,
            });
        }
        let sources = [0, 1, 2].map(|slot| *leaves.0.get(slot).unwrap_or(&leaves.0[0]));
        let table = apply(logic, &columns);
        let bfn = Instruction { table, ..Instruction::new(Opcode::Bfn, Ty::Ud, sources) };
        (has_merged && fuser.graph.machine.allows(&bfn)).then_some(bfn)
    })
}

fn negate(source: &mut Source) {
    match &mut source.place {
        Place::Immediate(bits) | Place::Pooled(bits) => *bits = source.ty.negate(*bits),
        Place::Register { .. } => source.modifiers.negate ^= true,
    }
}

/// The 32-bit and the 16-bit factor of an integer product. A shift by less than 16 counts as one.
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

/// A column of a truth table is one byte: bit `i` is the value in row `i`.
type Columns = SmallVec<[u8; 3]>;

/// The distinct sources of a `bfn`, as they are found.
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
