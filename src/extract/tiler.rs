//! Builds the [`Tiling`] of an e-graph. The machine supplies every price, and decides what fuses.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::tiling::{Goal, Tiling};
use crate::cost::{CostModel, Step};
use crate::hash::Map;
use crate::ir::{Node, Op, Operation, Size, Value};
use crate::machine::{Absorbs, Arg, Machine, Price, Query, Traits, Use};
use crate::saturate::Forms;

/// How a class is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Demand {
    /// In a register. For a constant this is free, and the users that need a load pay for it.
    Register,
    /// A constant that is an output, and so has to be loaded.
    Output,
    /// As the source of an instruction that absorbs these operations.
    Source(Absorbs),
    /// As the condition of a select.
    Flag,
}

#[derive(Clone, Copy)]
enum Wanted {
    Class(Value, Demand),
    /// Computed by an instruction that also does the work of this use. Each user has such a goal
    /// of its own, because two users cannot share the fused instruction.
    Fused(Value, Use),
    /// The load of a constant, which all its users share.
    Load,
}

type Needs = SmallVec<[Goal; 8]>;

/// Makes tilings for one machine and model, and remembers the machine's prices between them.
pub(crate) struct Tiler<'a> {
    machine: &'a Machine,
    model: &'a dyn CostModel,
    prices: Map<Query, Option<Price>>,
    fused_prices: Map<(Query, Use), Option<Price>>,
}

impl<'a> Tiler<'a> {
    pub fn new(machine: &'a Machine, model: &'a dyn CostModel) -> Self {
        Tiler { machine, model, prices: Map::default(), fused_prices: Map::default() }
    }

    /// The machine must be able to compile the forms' own program.
    pub fn tile(&mut self, forms: &Forms) -> Tiling {
        let (tiling, wanted, loads) = Default::default();
        let goals = vec![SmallVec::new(); forms.len()];
        let mut work = Work { tiler: self, forms, tiling, wanted, goals, loads, percent: 100 };
        for output in &forms.program.outputs {
            let class = forms.class_of(output.value);
            let demand = forms.constant(class).map_or(Demand::Register, |_| Demand::Output);
            let root = work.goal(class, demand);
            work.tiling.roots.push(root);
        }
        while let Some(&wanted) = work.wanted.get(work.tiling.goals.next_idx()) {
            work.meet(wanted);
        }
        work.tiling
    }
}

struct Work<'t, 'a> {
    tiler: &'t mut Tiler<'a>,
    forms: &'t Forms<'t>,
    tiling: Tiling,
    /// What each goal stands for. Those that `tiling` lacks are the worklist.
    wanted: IndexVec<Goal, Wanted>,
    /// By class.
    goals: Vec<SmallVec<[(Demand, Goal); 2]>>,
    loads: Map<(u8, u64), Goal>,
    /// How much of their price the tiles of the current goal cost.
    percent: u32,
}

impl<'t> Work<'t, '_> {
    fn goal(&mut self, class: Value, demand: Demand) -> Goal {
        let known = &mut self.goals[class.index()];
        known.iter().find(|known| known.0 == demand).map(|known| known.1).unwrap_or_else(|| {
            known.push((demand, self.wanted.next_idx()));
            self.wanted.push(Wanted::Class(class, demand))
        })
    }

    fn meet(&mut self, wanted: Wanted) {
        let load_cycles = self.tiler.machine.load_cycles();
        let class = match wanted {
            Wanted::Class(class, _) | Wanted::Fused(class, _) => Some(class),
            Wanted::Load => None,
        };
        // A flag has to be set in the shader even if its condition is known.
        let is_uniform = class.is_some_and(|class| self.forms.class(class).uniform)
            && !matches!(wanted, Wanted::Class(_, Demand::Flag));
        self.percent = if is_uniform { self.tiler.model.uniform_percent().min(100) } else { 100 };
        match wanted {
            Wanted::Load => self.copy(load_cycles, &[]),
            Wanted::Class(class, Demand::Output) => {
                let constant = self.goal(class, Demand::Register);
                self.copy(load_cycles, &[constant]);
            }
            Wanted::Class(class, Demand::Register) => self.in_register(class),
            Wanted::Class(class, Demand::Source(absorbs)) => self.as_source(class, absorbs),
            Wanted::Class(class, Demand::Flag) => self.in_flag(class),
            Wanted::Fused(class, only_use) => self.fused_into(class, only_use),
        }
        self.tiling.close_goal(class);
    }

    fn in_register(&mut self, class: Value) {
        if let [leaf @ (Node::Const(_) | Node::Input(_))] = *self.forms.nodes(class) {
            let depends = match leaf {
                Node::Input(index) => &self.forms.program.inputs[index].depends[..],
                _ => &[],
            };
            let needs: Needs = depends.iter().map(|&output| self.tiling.roots[output]).collect();
            return self.tiling.push_tile(self.looks_rounded(class).into(), &needs, Some(0));
        }
        let first_tile = self.tiling.tiles.len();
        for (index, operation) in self.operations(class) {
            self.instruction(index, operation, None);
            if self.tiling.tiles.len() == first_tile && self.forms.is_original(class) {
                // A custom target may compile the program's own operation only because of what is
                // known of its operands. The input must stay a solution, so it gets a free tile.
                let needs: Needs =
                    operation.args().iter().map(|&arg| self.goal(arg, Demand::Register)).collect();
                self.free(index, operation, &needs);
            }
            self.fused_user(index, operation);
        }
    }

    fn as_source(&mut self, class: Value, absorbs: Absorbs) {
        let plain = self.goal(class, Demand::Register);
        // The first tile must stand for the input program.
        let first = self.operations(class).next();
        let is_original = first.is_some_and(|(_, first)| self.absorbed(first, absorbs).is_some());
        if !is_original {
            self.copy(0, &[plain]);
        }
        for (index, operation) in self.operations(class) {
            if let Some(beneath) = self.absorbed(operation, absorbs) {
                let needs: Needs =
                    operation.args().iter().map(|&arg| self.source(arg, beneath)).collect();
                self.free(index, operation, &needs);
            }
        }
        if is_original {
            self.copy(0, &[plain]);
        }
    }

    fn in_flag(&mut self, class: Value) {
        let register = self.goal(class, Demand::Register);
        let mut traits = self.operations(class).filter_map(|(_, operation)| self.traits(operation));
        let sets_flag = traits.any(|traits| traits.sets_flag);
        let test = self.tiler.machine.move_cycles(self.forms.class(class).uniform);
        self.copy(if sets_flag { 0 } else { test }, &[register]);
        for (index, operation) in self.operations(class) {
            if operation.op == Op::Inot {
                let flag = self.goal(operation.args()[0], Demand::Flag);
                self.free(index, operation, &[flag]);
            } else if operation.op.is_comparison() && self.is_condition_modifier(operation) {
                let needs = [0, 1].map(|slot| self.fused_source(operation, slot));
                self.free(index, operation, &needs);
            }
        }
    }

    /// Whether a comparison with zero is free as a condition modifier. Another goal chooses the
    /// producer of its operand, so this assumes the first.
    fn is_condition_modifier(&mut self, comparison: &Operation) -> bool {
        let forms = self.forms;
        let is_zero = |slot: usize| forms.constant(comparison.args()[slot]) == Some(0);
        let Some(slot) = (0..2).find(|slot| is_zero(1 - slot)) else { return false };
        let mut only_use = Use { user: self.query(comparison), slot, modifier: None };
        let mut producer = forms.operations(comparison.args()[slot]).next();
        if let Some(modifier) = producer.filter(|first| self.is_modifier(first, only_use)) {
            only_use.modifier = Some(modifier.op);
            producer = forms.operations(modifier.args()[0]).next();
        }
        producer.is_some_and(|producer| self.price(producer, Some(only_use)).is_some())
    }

    /// Adds the tile that emits an operation, alone or fused with its use, if the machine can.
    fn instruction(&mut self, index: u32, operation: &Operation, fused: Option<Use>) {
        let Some(traits) = self.traits(operation) else { return };
        let Some(Price { cycles, instructions, loads }) = self.price(operation, fused) else {
            return;
        };
        let mut needs = Needs::new();
        let mut bytes_left = traits.bytes_at_once;
        for (slot, &class) in operation.args().iter().enumerate() {
            let mut absorbs = traits.absorbs[slot];
            let is_byte = |producer: &Operation| producer.op.extracted_size() == Some(Size::B8);
            if fused.is_some() {
                absorbs = absorbs.when_fused();
            } else if absorbs.byte && self.forms.operations(class).any(is_byte) {
                absorbs.byte = bytes_left > 0;
                absorbs.low_field &= bytes_left > 0;
                bytes_left = bytes_left.saturating_sub(1);
            }
            needs.push(match self.arg(operation, slot) {
                Arg::Flag => self.goal(class, Demand::Flag),
                _ => self.source(class, absorbs),
            });
        }
        for key in loads.iter().filter(|_| self.percent > 0).map(|load| load.key()) {
            needs.push(*self.loads.entry(key).or_insert_with(|| self.wanted.push(Wanted::Load)));
        }
        let step =
            Step { op: Some(operation.op), size: self.size(operation), cycles, instructions };
        self.step(step, &needs, Some(index));
    }

    /// Adds the tiles in which `user` is free, because it fuses with the producer of an operand.
    fn fused_user(&mut self, index: u32, user: &Operation) {
        if self.traits(user).is_none_or(|traits| traits.user_in == 0) {
            return;
        }
        for (slot, &class) in user.args().iter().enumerate() {
            let only_use = Use { user: self.query(user), slot, modifier: None };
            if self.can_fuse(class, only_use) {
                let need = |other| match other == slot {
                    true => self.wanted.push(Wanted::Fused(class, only_use)),
                    false => self.fused_source(user, other),
                };
                let needs: Needs = (0..user.op.arity()).map(need).collect();
                self.free(index, user, &needs);
            }
        }
    }

    /// Adds a tile for each operation of `class` that fuses with this use, at the price of the pair.
    fn fused_into(&mut self, class: Value, only_use: Use) {
        for (index, operation) in self.operations(class) {
            if let Some(inner) = self.fuses_through(operation, only_use) {
                let need = self.wanted.push(Wanted::Fused(operation.args()[0], inner));
                self.free(index, operation, &[need]);
            } else if self.fuses(operation, only_use) {
                self.instruction(index, operation, Some(only_use));
            }
        }
    }

    fn can_fuse(&mut self, class: Value, only_use: Use) -> bool {
        self.operations(class).any(|(_, operation)| {
            self.fuses_through(operation, only_use).is_some() || self.fuses(operation, only_use)
        })
    }

    fn fuses(&mut self, producer: &Operation, only_use: Use) -> bool {
        let user = self.tiler.machine.traits(only_use.user.op, only_use.user.n);
        let traits = user.zip(self.traits(producer));
        traits.is_some_and(|(user, producer)| user.user_in & producer.producer_in != 0)
            && self.price(producer, Some(only_use)).is_some()
    }

    /// The use of the operand of `modifier`, if that can fuse, as in `(fsat (fneg (fmul a b)))`.
    fn fuses_through(&mut self, modifier: &Operation, only_use: Use) -> Option<Use> {
        let inner = Use { modifier: Some(modifier.op), ..only_use };
        (self.is_modifier(modifier, only_use) && self.can_fuse(modifier.args()[0], inner))
            .then_some(inner)
    }

    /// Whether `operation` can be the source modifier of a use that has none yet.
    fn is_modifier(&self, operation: &Operation, Use { user, slot, modifier }: Use) -> bool {
        let absorbs = |traits: Traits| self.absorbed(operation, traits.absorbs[slot]).is_some();
        operation.op.arity() == 1
            && modifier.is_none()
            && self.tiler.machine.traits(user.op, user.n).is_some_and(absorbs)
    }

    fn fused_source(&mut self, user: &Operation, slot: usize) -> Goal {
        let absorbs = self.traits(user).unwrap_or_default().absorbs[slot];
        self.source(user.args()[slot], absorbs.when_fused())
    }

    fn price(&mut self, operation: &Operation, fused: Option<Use>) -> Option<Price> {
        let query @ Query { op, n, args } = self.query(operation);
        let Tiler { machine, prices, fused_prices, .. } = &mut *self.tiler;
        let price = match fused {
            None => prices.entry(query).or_insert_with(|| machine.price(op, n, &args)),
            Some(by) => {
                fused_prices.entry((query, by)).or_insert_with(|| machine.fused_price(query, by))
            }
        };
        price.clone()
    }

    fn query(&self, operation: &Operation) -> Query {
        let args = std::array::from_fn(|slot| self.arg(operation, slot));
        Query { op: operation.op, n: self.size(operation), args }
    }

    fn arg(&self, operation: &Operation, slot: usize) -> Arg {
        let Some(&class) = operation.args().get(slot) else { return Arg::Divergent };
        match self.forms.constant(class) {
            Some(bits) => Arg::Constant(bits),
            None if (operation.op, slot) == (Op::Bcsel, 0) => Arg::Flag,
            None if self.forms.class(class).uniform => Arg::Uniform,
            None => Arg::Divergent,
        }
    }

    /// If a source absorbs this operation, what it can still absorb of that operation's operand.
    fn absorbed(&self, operation: &Operation, absorbs: Absorbs) -> Option<Absorbs> {
        let is_lowest = || self.forms.constant(operation.args()[1]) == Some(0);
        let is_absorbed = match operation.op {
            Op::Fneg if absorbs.float_modifiers => return Some(Absorbs::float_only()),
            Op::Fabs => absorbs.float_modifiers,
            Op::Ineg | Op::Iabs | Op::B2i32 => absorbs.integer_modifiers,
            Op::Inot => absorbs.not,
            Op::ExtractU8 | Op::ExtractI8 => absorbs.byte || (absorbs.low_field && is_lowest()),
            Op::ExtractU16 | Op::ExtractI16 => absorbs.word || (absorbs.low_field && is_lowest()),
            _ => false,
        };
        is_absorbed.then(Absorbs::default)
    }

    fn source(&mut self, class: Value, absorbs: Absorbs) -> Goal {
        let has_choice =
            self.operations(class).any(|(_, producer)| self.absorbed(producer, absorbs).is_some());
        // Users that differ only in what they absorb of other types share a goal.
        let is_float = self.operations(class).any(|(_, producer)| producer.op.is_sign_modifier());
        let absorbs =
            if is_float && absorbs.float_modifiers { Absorbs::float_only() } else { absorbs };
        self.goal(class, if has_choice { Demand::Source(absorbs) } else { Demand::Register })
    }

    /// Whether this is a new constant with a long fraction. It loses ties, so that `3a + 5a` is `8a`
    /// rather than the `7.9999995a` that a detour through a third gives.
    fn looks_rounded(&self, class: Value) -> bool {
        let is_long = |bits: u64| bits.trailing_zeros() < self.forms.class(class).size.bits() / 4;
        !self.forms.is_original(class) && self.forms.constant(class).is_some_and(is_long)
    }

    fn operations(&self, class: Value) -> impl Iterator<Item = (u32, &'t Operation)> + use<'t> {
        (0..).zip(self.forms.operations(class))
    }

    fn size(&self, operation: &Operation) -> Size {
        operation.op.shared_size(|slot| self.forms.class(operation.args()[slot]).size)
    }

    fn traits(&self, operation: &Operation) -> Option<Traits> {
        self.tiler.machine.traits(operation.op, self.size(operation))
    }

    /// Adds the tile of an operation that takes no instruction.
    fn free(&mut self, index: u32, operation: &Operation, needs: &[Goal]) {
        let (op, size) = (Some(operation.op), self.size(operation));
        self.step(Step { op, size, cycles: 0, instructions: 0 }, needs, Some(index));
    }

    /// Adds a tile without an operation: one instruction of so many cycles, or none if that is 0.
    fn copy(&mut self, cycles: u32, needs: &[Goal]) {
        let step = Step { op: None, size: Size::B32, cycles, instructions: 1 };
        if cycles == 0 {
            self.tiling.push_tile(0, needs, None)
        } else {
            self.step(step, needs, None)
        }
    }

    fn step(&mut self, step: Step, needs: &[Goal], node: Option<u32>) {
        let price = self.tiler.model.price(&step).saturating_mul(Tiling::PRICE_UNIT);
        let price = (u64::from(price) * u64::from(self.percent) / 100) as u32;
        // At equal prices, prefer fewer operations, shifts to products, and simple operations to
        // compound ones, whose parts later rules cannot match.
        let tie_break = match step.op {
            None => 0,
            Some(Op::Imul | Op::Imul32x16 | Op::Umul32x16) => 2,
            Some(Op::Flrp | Op::Fpow | Op::Fmod | Op::Frem) if step.instructions > 1 => {
                2 * step.instructions
            }
            Some(_) => 1,
        };
        self.tiling.push_tile(price.saturating_add(tie_break), needs, node);
    }
}
