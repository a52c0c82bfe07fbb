//! Prices for extraction. Each comes from lowering and fusing the operations in question, on
//! stand-ins for their operands, so there is no second table that could disagree with the emitter.

use smallvec::SmallVec;

use super::graph::{Graph, Lowered};
use super::instruction::{Id, Instruction, Place};
use super::lower::{Lowering, stored_bytes};
use crate::ir::{Kind, MAX_OPERANDS, Op, Size};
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

/// An opcode at the size `n`, with what is known of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub op: Op,
    pub n: Size,
    pub args: [Arg; MAX_OPERANDS],
}

/// The use of a value as operand number `slot` of `user`, perhaps through a `modifier` such as `fneg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub user: Query,
    pub slot: usize,
    pub modifier: Option<Op>,
}

/// The cost of one operation, or of a fused pair.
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
        let mut probe = Probe::new(self);
        let operands = probe.operands(op, n, args);
        probe.finish(op, n, &operands)?;
        probe.lowering.graph.fuse();
        Some(probe.price())
    }

    /// The price of `producer` together with its only user, if the emitter fuses them. If the user
    /// is a comparison that becomes a condition modifier, that is the producer's own price.
    pub(crate) fn fused_price(&self, producer: Query, only_use: Use) -> Option<Price> {
        let Use { user: Query { op, n, args }, slot, modifier } = only_use;
        let mut probe = Probe::new(self);
        let operands = probe.operands(producer.op, producer.n, &producer.args);
        let produced = probe.lowering.lower(producer.op, producer.n, &operands)?;
        let (mut operands, size) = (probe.operands(op, n, &args), op.operands()[slot].size_at(n));
        operands[slot] = match modifier {
            Some(modifier) => probe.lowering.lower(modifier, size, &[produced])?,
            None => produced,
        };
        let (produced, result) = (produced.id()?, probe.finish(op, n, &operands)?.id()?);
        let graph = &mut probe.lowering.graph;
        if let Some(comparison) = graph.comparison(result) {
            graph.condition_modifier(&graph[comparison]).filter(|found| found.0 == produced)?;
            return self.price(producer.op, producer.n, &producer.args);
        }
        let was_live = graph.uses()[produced] > 0;
        graph.fuse();
        (was_live && graph.uses()[produced] == 0).then(|| probe.price())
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
        self.busy_cycles(Opcode::Mov, Ty::Ud, [Ty::Ud].into_iter(), lanes)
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
        let with_second = |second| [Arg::Divergent, second, Arg::Divergent, Arg::Divergent];
        let args = with_second(op.extracted_size().map_or(Arg::Divergent, |_| Arg::Constant(0)));
        let mut traits = Traits::default();
        // A product or a shift by a constant can fuse where one by a variable cannot.
        for form in [args, with_second(Arg::Constant(1))] {
            let mut probe = Probe::new(self);
            let operands = probe.operands(op, n, &form);
            match probe.finish(op, n, &operands) {
                Some(Lowered::Computed(id)) => {
                    let graph = &probe.lowering.graph;
                    self.note_fusions(&graph[id], &mut traits);
                    let sets_flag =
                        graph.comparison(id).is_some() || self.flags_its_result(&graph[id]);
                    traits.sets_flag |= sets_flag && form == args;
                }
                None if form == args => return None,
                _ => {}
            }
        }
        let absorbed = |slots: &[usize], wrap: Op, field: u64| {
            Probe::new(self).absorbed(Query { op, n, args }, slots, wrap, field).unwrap_or(0)
        };
        let slots = &[0, 1, 2, 3][..op.arity()];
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
    /// The `cmp` that computes the boolean `id`, looking through a change of its size.
    fn comparison(&self, id: Id) -> Option<Id> {
        let source = self[id].sources.first()?;
        let resizes = self[id].opcode == Opcode::Mov && source.is_plain();
        let value = if resizes { source.value()? } else { id };
        (self[value].opcode == Opcode::Cmp).then_some(value)
    }
}

type Operands = SmallVec<[Lowered; MAX_OPERANDS]>;

/// A tiny program of one or two operations, whose operands are stand-ins.
struct Probe<'m> {
    lowering: Lowering<'m>,
    /// The comparisons that stand in for flags, which are not part of the price.
    flags: SmallVec<[Id; 2]>,
}

impl<'m> Probe<'m> {
    fn new(machine: &'m Machine) -> Self {
        Self { lowering: Lowering::new(machine, 7), flags: SmallVec::new() }
    }

    fn operands(&mut self, op: Op, n: Size, args: &[Arg]) -> Operands {
        let pairs = args.iter().zip(op.operands());
        pairs.map(|(&arg, slot)| self.stand_in(arg, slot.size_at(n))).collect()
    }

    fn stand_in(&mut self, arg: Arg, size: Size) -> Lowered {
        if let Arg::Constant(bits) = arg {
            return Lowered::constant(bits, size);
        }
        let graph = &mut self.lowering.graph;
        let mut id = graph.input(Ty::raw(stored_bytes(size)), arg == Arg::Uniform);
        if arg == Arg::Flag {
            let source = graph.read(Lowered::Computed(id), Ty::D, 0);
            let test = Instruction::new(Opcode::Cmp, Ty::D, [source; 2]);
            id = graph.share(Instruction { condition: Some(Condition::Eq), ..test });
            self.flags.push(id);
        }
        Lowered::Computed(id)
    }

    /// Lowers the last operation, and makes its result the output.
    fn finish(&mut self, op: Op, n: Size, operands: &[Lowered]) -> Option<Lowered> {
        let result = self.lowering.lower(op, n, operands)?;
        self.lowering.graph.output(result);
        Some(result)
    }

    fn price(&self) -> Price {
        let (graph, mut price) = (&self.lowering.graph, Price::default());
        let uses = graph.uses();
        let is_paid = |id: &Id| uses[*id] > 0 && !graph[*id].opcode.is_pseudo();
        for id in uses.indices().rev().filter(is_paid).filter(|id| !self.flags.contains(id)) {
            let (instructions, cycles) = graph.machine.cost_of(&graph[id]);
            price.instructions += instructions;
            price.cycles += cycles;
            for (_, load) in graph.machine.loads(&graph[id]) {
                if price.loads.iter().all(|known| known.key() != load.key()) {
                    price.loads.push(load);
                }
            }
        }
        price
    }

    /// Applies `wrap` to the operands in `slots`, and counts how many of those need no instruction.
    fn absorbed(mut self, query: Query, slots: &[usize], wrap: Op, field: u64) -> Option<u8> {
        let Query { op, n, args } = query;
        let (mut operands, mut wrapped) = (self.operands(op, n, &args), Operands::new());
        for &slot in slots {
            let (size, kind) = (op.operands()[slot].size_at(n), op.operands()[slot].kind);
            let fits = kind != Kind::Float || wrap.result().kind == Kind::Float;
            if fits && operands[slot].id().is_some() && wrap.sizes().contains(&size) {
                let args = [operands[slot], Lowered::constant(field, size)];
                operands[slot] = self.lowering.lower(wrap, size, &args[..wrap.arity()])?;
                wrapped.push(operands[slot]);
            }
        }
        self.finish(op, n, &operands)?;
        let uses = self.lowering.graph.uses();
        Some(wrapped.iter().filter(|term| term.id().is_none_or(|id| uses[id] == 0)).count() as u8)
    }
}
