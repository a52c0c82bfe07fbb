//! What an extractor asks of a machine. Every answer comes from lowering the operation in
//! question, so it cannot disagree with the emitter.

use smallvec::SmallVec;

use super::graph::{Graph, Lowered};
use super::instruction::{Id, Instruction, Place};
use super::lower::{Lowering, stored_bytes};
use crate::ir::{Kind, Op, Size};
use crate::machine::description::{Absorbs, Condition, Machine, Opcode, Traits, Ty};

/// What is known of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    Divergent,
    Uniform,
    Constant(u64),
    /// A boolean that is already in a flag.
    Flag,
}

/// The cost of one operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Price {
    /// Busy cycles, without those of `loads`.
    pub cycles: u32,
    pub instructions: u32,
    /// The constants that are not immediates. Each is loaded once for the whole program.
    pub loads: SmallVec<[Load; 2]>,
}

/// A constant that has to be in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub ty: Ty,
    pub bits: u64,
    /// Whether its user could as well read its negation.
    pub negatable: bool,
}

impl Load {
    /// A size in bytes and bits, the same for two loads that one `mov` serves.
    pub fn key(self) -> (u8, u64) {
        let flip = self.negatable && self.bits & self.ty.sign_bit() != 0;
        (self.ty.bytes(), if flip { self.ty.negate(self.bits) } else { self.bits })
    }
}

impl Machine {
    pub(crate) fn supports(&self, op: Op, n: Size) -> bool {
        self.traits(op, n).is_some()
    }

    pub(crate) fn price(&self, op: Op, n: Size, args: &[Arg]) -> Option<Price> {
        let mut probe = Probe::new(self, op, n, args);
        let live = probe.run()?.1;
        let mut price = Price::default();
        for instruction in
            live.iter().filter(|id| id.index() >= probe.given).map(|&id| &probe.lowering.graph[id])
        {
            let (instructions, cycles) = self.cost_of(instruction);
            price.instructions += instructions;
            price.cycles += cycles;
            for (_, load) in self.loads(instruction) {
                if price.loads.iter().all(|known| known.key() != load.key()) {
                    price.loads.push(load);
                }
            }
        }
        Some(price)
    }

    pub(crate) fn traits(&self, op: Op, n: Size) -> Option<Traits> {
        *self.traits_cell(op, n).get_or_init(|| self.find_traits(op, n))
    }

    /// The cycles of loading one constant.
    pub(crate) fn load_cycles(&self) -> u32 {
        self.move_cycles(true)
    }

    /// The cycles of copying a 32-bit value.
    pub(crate) fn move_cycles(&self, uniform: bool) -> u32 {
        let lanes = if uniform { 1 } else { self.simd().lanes() };
        self.target().timing(Opcode::Mov, Ty::Ud, [Ty::Ud].into_iter(), lanes).1
    }

    /// The sources of `instruction` that are loaded constants.
    pub(crate) fn loads(&self, instruction: &Instruction) -> impl Iterator<Item = (usize, Load)> {
        instruction.sources.iter().enumerate().filter_map(move |(slot, source)| {
            let Place::Pooled(bits) = source.place else { return None };
            let mut negated = instruction.clone();
            negated.sources[slot].modifiers.negate = true;
            Some((slot, Load { ty: source.ty, bits, negatable: self.allows(&negated) }))
        })
    }

    fn find_traits(&self, op: Op, n: Size) -> Option<Traits> {
        let second = if op.extracted_size().is_some() { Arg::Constant(0) } else { Arg::Divergent };
        let args = &[Arg::Divergent, second, Arg::Divergent, Arg::Divergent][..op.arity()];
        let mut plain = Probe::new(self, op, n, args);
        let result = plain.run()?.0;
        let mut traits = Traits::default();
        if let Lowered::Computed(result) = result {
            let result = &plain.lowering.graph[result];
            traits.saturates = self.saturated(result).is_some();
            traits.sets_flag = result.opcode == Opcode::Cmp
                || plain.lowering.graph.tested(result).is_some()
                || self.flags_its_result(result);
        }
        let absorbed = |slots: &[usize], wrap: Op, field: u64| {
            Probe::new(self, op, n, args).absorbed(slots, wrap, field).unwrap_or(0)
        };
        let slots = &[0, 1, 2, 3][..args.len()];
        for &slot in slots {
            let takes = |wrap, field| absorbed(&[slot], wrap, field) == 1;
            traits.absorbs[slot] = Absorbs {
                float_modifiers: takes(Op::Fneg, 0) && takes(Op::Fabs, 0),
                integer_modifiers: takes(Op::Ineg, 0) && takes(Op::Iabs, 0),
                not: takes(Op::Inot, 0),
                byte: takes(Op::ExtractU8, 1),
                word: takes(Op::ExtractU16, 1),
                low_field: takes(Op::ExtractU8, 0),
            };
        }
        traits.bytes_at_once = absorbed(slots, Op::ExtractU8, 1);
        Some(traits)
    }
}

impl Graph<'_> {
    /// The comparison whose result `instruction` only brings to 32 bits.
    fn tested(&self, instruction: &Instruction) -> Option<Id> {
        let source = instruction.sources.first()?;
        let resizes = instruction.opcode == Opcode::Mov && source.is_plain();
        source.value().filter(|&value| resizes && self[value].opcode == Opcode::Cmp)
    }
}

/// One operation on stand-ins for its operands.
struct Probe<'m> {
    lowering: Lowering<'m>,
    op: Op,
    n: Size,
    operands: SmallVec<[Lowered; 4]>,
    /// How many instructions it took to make the operands.
    given: usize,
}

impl<'m> Probe<'m> {
    fn new(machine: &'m Machine, op: Op, n: Size, args: &[Arg]) -> Self {
        let mut lowering = Lowering::new(machine, 7);
        let graph = &mut lowering.graph;
        let operands = args.iter().zip(op.operands()).map(|(&arg, slot)| {
            let size = slot.size.unwrap_or(n);
            if let Arg::Constant(bits) = arg {
                return Lowered::constant(bits, size);
            }
            let value =
                Lowered::Computed(graph.input(Ty::raw(stored_bytes(size)), arg == Arg::Uniform));
            if arg != Arg::Flag {
                return value;
            }
            let mut test = Instruction::new(Opcode::Cmp, Ty::D, [graph.read(value, Ty::D, 0); 2]);
            test.condition = Some(Condition::Eq);
            Lowered::Computed(graph.share(test))
        });
        let operands = operands.collect();
        Self { given: lowering.graph.instructions.len(), lowering, op, n, operands }
    }

    /// The result, and the instructions that it needs.
    fn run(&mut self) -> Option<(Lowered, SmallVec<[Id; 8]>)> {
        let result = self.lowering.lower(self.op, self.n, &self.operands)?;
        let mut live = SmallVec::<[Id; 8]>::new();
        if let Lowered::Computed(result) = result {
            live.push(result);
        }
        let mut next = 0;
        while let Some(&id) = live.get(next) {
            for needed in self.lowering.graph[id].needs() {
                if !live.contains(&needed) {
                    live.push(needed);
                }
            }
            next += 1;
        }
        Some((result, live))
    }

    /// Puts `wrap` on the operands in `slots` and counts how many of those vanish.
    fn absorbed(mut self, slots: &[usize], wrap: Op, field: u64) -> Option<u8> {
        let mut wrapped = SmallVec::<[Lowered; 4]>::new();
        for &slot in slots {
            let size = self.op.operands()[slot].size.unwrap_or(self.n);
            let reads_float = self.op.operands()[slot].kind == Kind::Float;
            let computed = matches!(self.operands[slot], Lowered::Computed(_));
            if computed
                && wrap.sizes().contains(&size)
                && (wrap.result().kind == Kind::Float || !reads_float)
            {
                let args = [self.operands[slot], Lowered::constant(field, size)];
                self.operands[slot] =
                    self.lowering.lower(wrap, size, &args[..wrap.operands().len()])?;
                wrapped.push(self.operands[slot]);
            }
        }
        let live = self.run()?.1;
        Some(
            wrapped
                .iter()
                .filter(|&&term| live.iter().all(|&id| Lowered::Computed(id) != term))
                .count() as u8,
        )
    }
}
