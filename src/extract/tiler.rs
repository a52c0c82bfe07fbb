//! Makes the [`Tiling`] of some forms, from what the machine says of each operation.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::tiling::{Goal, Tiling};
use crate::cost::{CostModel, Step};
use crate::hash::Map;
use crate::ir::{Kind, MAX_OPERANDS, Node, Op, Operation, Size, Value};
use crate::machine::{Absorbs, Arg, Machine, Price, Traits};
use crate::saturate::Forms;

/// Where a class is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// In a register; or nowhere, for a constant, whose users see to its load.
    Register,
    /// A constant that leaves the program.
    Output,
    /// As the source of an instruction that absorbs these operations.
    Source(Absorbs),
    Flag,
    /// Computed by an instruction that also does its user's work.
    Inside(Fusion),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fusion {
    Saturate,
    /// The comparison with zero that a select tests.
    Condition,
    IntegerMad,
    Logic,
}

#[derive(Clone, Copy)]
enum Wanted {
    Class(Value, Place),
    Load,
}

type Needs = SmallVec<[Goal; 8]>;

/// Makes tilings for one machine and model, and remembers the machine's prices between them.
pub(crate) struct Tiler<'a> {
    machine: &'a Machine,
    model: &'a dyn CostModel,
    prices: Map<(Op, Size, [Arg; MAX_OPERANDS]), Option<Price>>,
}

impl<'a> Tiler<'a> {
    pub fn new(machine: &'a Machine, model: &'a dyn CostModel) -> Self {
        Tiler { machine, model, prices: Map::default() }
    }

    /// The machine must be able to compile the forms' own program.
    pub fn tile(&mut self, forms: &Forms) -> Tiling {
        let goals = vec![SmallVec::new(); forms.len()];
        let mut work = Work {
            tiler: self,
            forms,
            tiling: Tiling::default(),
            wanted: IndexVec::new(),
            goals,
            loads: Map::default(),
        };
        for output in &forms.program.outputs {
            let class = forms.class_of(output.value);
            let root = work.goal(
                class,
                if forms.constant(class).is_some() { Place::Output } else { Place::Register },
            );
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
    /// For each goal; those that `tiling` lacks are still to do.
    wanted: IndexVec<Goal, Wanted>,
    /// By class.
    goals: Vec<SmallVec<[(Place, Goal); 2]>>,
    loads: Map<(u8, u64), Goal>,
}

impl<'t> Work<'t, '_> {
    fn goal(&mut self, class: Value, place: Place) -> Goal {
        let known = &mut self.goals[class.index()];
        known.iter().find(|known| known.0 == place).map(|known| known.1).unwrap_or_else(|| {
            known.push((place, self.wanted.next_idx()));
            self.wanted.push(Wanted::Class(class, place))
        })
    }

    fn meet(&mut self, wanted: Wanted) {
        let load_cycles = self.tiler.machine.load_cycles();
        match wanted {
            Wanted::Load => self.copy(load_cycles, &[]),
            Wanted::Class(class, Place::Output) => {
                let constant = self.goal(class, Place::Register);
                self.copy(load_cycles, &[constant]);
            }
            Wanted::Class(class, Place::Register) => self.in_register(class),
            Wanted::Class(class, Place::Source(absorbs)) => self.as_source(class, absorbs),
            Wanted::Class(class, Place::Flag) => self.in_flag(class),
            Wanted::Class(class, Place::Inside(fusion)) => {
                for (index, operation) in self.operations(class) {
                    if self.fuses(operation, fusion) {
                        self.instruction(index, operation, fusion == Fusion::IntegerMad);
                    }
                }
            }
        }
        self.tiling.close_goal(if let Wanted::Class(class, _) = wanted {
            Some(class)
        } else {
            None
        });
    }

    fn in_register(&mut self, class: Value) {
        if let [leaf @ (Node::Const(_) | Node::Input(_))] = *self.forms.nodes(class) {
            let program = self.forms.program;
            let depends = if let Node::Input(index) = leaf {
                &program.inputs[index].depends[..]
            } else {
                &[]
            };
            let needs: Needs = depends.iter().map(|&output| self.tiling.roots[output]).collect();
            return self.tiling.push_tile(self.looks_rounded(class).into(), &needs, Some(0));
        }
        let first_tile = self.tiling.tiles.len();
        for (index, operation) in self.operations(class) {
            self.instruction(index, operation, false);
            if self.tiling.tiles.len() == first_tile && self.forms.is_original(class) {
                // A user's target may have code for the program's own operation, and none for the
                // same one on other operands. The back end prices it; here it only has to stay.
                let needs: Needs =
                    operation.args().iter().map(|&arg| self.goal(arg, Place::Register)).collect();
                self.free(index, operation, &needs);
            }

            let machine = self.tiler.machine;
            let is_word = self.forms.class(class).size == Size::B32;
            let fusion = match operation.op {
                Op::Fsat => Fusion::Saturate,
                Op::Iadd if is_word && machine.fuses_integer_mad() => Fusion::IntegerMad,
                Op::Iand | Op::Ior | Op::Ixor if is_word && machine.fuses_logic() => Fusion::Logic,
                _ => continue,
            };
            self.fused(index, operation, fusion);
        }
    }

    fn as_source(&mut self, class: Value, absorbs: Absorbs) {
        let plain = self.goal(class, Place::Register);
        let is_original = self
            .operations(class)
            .next()
            .is_some_and(|(_, first)| self.absorbed(first, absorbs).is_some());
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
        let register = self.goal(class, Place::Register);
        let sets_flag =
            self.operations(class).any(|(_, operation)| self.fuses(operation, Fusion::Condition));
        let test = self.tiler.machine.move_cycles(self.forms.class(class).uniform);
        self.copy(if sets_flag { 0 } else { test }, &[register]);
        for (index, operation) in self.operations(class) {
            match *operation.args() {
                [negated] if operation.op == Op::Inot => {
                    let flag = self.goal(negated, Place::Flag);
                    self.free(index, operation, &[flag]);
                }
                [a, b]
                    if operation.op.is_comparison()
                        && (self.is_zero(a, operation) || self.is_zero(b, operation)) =>
                {
                    let tested = if self.is_zero(a, operation) { b } else { a };
                    let is_float = operation.op.is_float();
                    let flags = |maker: &Operation| {
                        self.fuses(maker, Fusion::Condition)
                            && (maker.op.result().kind == Kind::Float) == is_float
                    };
                    if self.operations(tested).next().is_some_and(|(_, maker)| flags(maker)) {
                        let needs = [a, b].map(|arg| self.goal(arg, Place::Register));
                        self.free(index, operation, &needs);
                    }
                }
                _ => {}
            }
        }
    }

    /// The tile that spends instructions on an operation, if the machine has them.
    fn instruction(&mut self, index: u32, operation: &Operation, must_be_single: bool) {
        let (op, n) = (operation.op, self.shared_size(operation));
        let Some(traits) = self.traits(operation) else { return };
        let mut args = [Arg::Divergent; MAX_OPERANDS];
        let mut needs = Needs::new();
        let mut bytes_left = traits.bytes_at_once;
        for (slot, &class) in operation.args().iter().enumerate() {
            let constant = self.forms.constant(class);
            if (op, slot, constant) == (Op::Bcsel, 0, None) {
                args[slot] = Arg::Flag;
                needs.push(self.goal(class, Place::Flag));
                continue;
            }
            let variable =
                if self.forms.class(class).uniform { Arg::Uniform } else { Arg::Divergent };
            args[slot] = constant.map_or(variable, Arg::Constant);
            let mut absorbs = traits.absorbs[slot];
            if absorbs.byte
                && self
                    .operations(class)
                    .any(|(_, maker)| maker.op.extracted_size() == Some(Size::B8))
            {
                (absorbs.byte, absorbs.low_field) =
                    (bytes_left > 0, absorbs.low_field && bytes_left > 0);
                bytes_left = bytes_left.saturating_sub(1);
            }
            needs.push(self.source(class, absorbs));
        }
        let machine = self.tiler.machine;
        let price = self
            .tiler
            .prices
            .entry((op, n, args))
            .or_insert_with(|| machine.price(op, n, &args[..op.arity()]));
        let Some(price) = price.as_ref().filter(|price| !must_be_single || price.instructions == 1)
        else {
            return;
        };
        for load in &price.loads {
            needs.push(
                *self.loads.entry(load.key()).or_insert_with(|| self.wanted.push(Wanted::Load)),
            );
        }
        let step =
            Step { op: Some(op), size: n, cycles: price.cycles, instructions: price.instructions };
        self.step(step, &needs, Some(index));
    }

    /// The tiles in which the maker of one operand does this operation too.
    fn fused(&mut self, index: u32, operation: &Operation, fusion: Fusion) {
        // An instruction with three sources has room for one short immediate.
        let is_wide = |class| {
            self.forms.constant(class).is_some_and(|bits| i16::try_from(bits as i32).is_err())
        };
        if operation.args().iter().any(|&arg| is_wide(arg)) {
            return;
        }
        for (slot, &inner) in operation.args().iter().enumerate() {
            if self.operations(inner).any(|(_, maker)| self.fuses(maker, fusion)) {
                let place = |at| if at == slot { Place::Inside(fusion) } else { Place::Register };
                let needs: Needs = operation
                    .args()
                    .iter()
                    .enumerate()
                    .map(|(at, &arg)| self.goal(arg, place(at)))
                    .collect();
                self.free(index, operation, &needs);
            }
        }
    }

    fn fuses(&self, maker: &Operation, fusion: Fusion) -> bool {
        let constant = |slot: usize| self.forms.constant(maker.args()[slot]);
        match fusion {
            Fusion::Saturate => self.traits(maker).is_some_and(|traits| traits.saturates),
            Fusion::Condition => self.traits(maker).is_some_and(|traits| traits.sets_flag),
            Fusion::IntegerMad if maker.op == Op::Ishl => {
                constant(1).is_some_and(|count| count < 16)
            }
            Fusion::IntegerMad => matches!(maker.op, Op::Imul | Op::Imul32x16 | Op::Umul32x16),
            Fusion::Logic => {
                matches!(maker.op, Op::Iand | Op::Ior | Op::Ixor)
                    && [0, 1].iter().all(|&slot| constant(slot).is_none_or(|bits| bits < 1 << 15))
            }
        }
    }

    /// If a source absorbs this operation, what it can still absorb of that operation's operand.
    fn absorbed(&self, operation: &Operation, absorbs: Absorbs) -> Option<Absorbs> {
        let nothing = Absorbs::default();
        let is_lowest = || self.forms.constant(operation.args()[1]) == Some(0);
        let is_absorbed = match operation.op {
            Op::Fneg => {
                return absorbs
                    .float_modifiers
                    .then_some(Absorbs { float_modifiers: true, ..nothing });
            }
            Op::Fabs => absorbs.float_modifiers,
            Op::Ineg | Op::Iabs | Op::B2i32 => absorbs.integer_modifiers,
            Op::Inot => absorbs.not,
            Op::ExtractU8 | Op::ExtractI8 => absorbs.byte || (absorbs.low_field && is_lowest()),
            Op::ExtractU16 | Op::ExtractI16 => absorbs.word || (absorbs.low_field && is_lowest()),
            _ => false,
        };
        is_absorbed.then_some(nothing)
    }

    fn source(&mut self, class: Value, absorbs: Absorbs) -> Goal {
        let has_choice =
            self.operations(class).any(|(_, maker)| self.absorbed(maker, absorbs).is_some());
        // Users that differ only in what they absorb of other types share a goal.
        let is_float = self.operations(class).any(|(_, maker)| maker.op.is_sign_modifier());
        let absorbs = if is_float && absorbs.float_modifiers {
            Absorbs { float_modifiers: true, ..Absorbs::default() }
        } else {
            absorbs
        };
        self.goal(class, if has_choice { Place::Source(absorbs) } else { Place::Register })
    }

    /// Whether this is a new constant with a long fraction. It loses ties, so that `3a + 5a` is `8a`
    /// rather than the `7.9999995a` that a detour through a third gives.
    fn looks_rounded(&self, class: Value) -> bool {
        let is_long = |bits: u64| bits.trailing_zeros() < self.forms.class(class).size.bits() / 4;
        !self.forms.is_original(class) && self.forms.constant(class).is_some_and(is_long)
    }

    fn is_zero(&self, class: Value, comparison: &Operation) -> bool {
        let ignored =
            if comparison.op.is_float() { self.forms.class(class).size.sign_bit() } else { 0 };
        self.forms.constant(class).is_some_and(|bits| bits & !ignored == 0)
    }

    fn operations(&self, class: Value) -> impl Iterator<Item = (u32, &'t Operation)> + use<'t> {
        (0..).zip(self.forms.operations(class))
    }

    fn shared_size(&self, operation: &Operation) -> Size {
        operation.op.shared_size(|slot| self.forms.class(operation.args()[slot]).size)
    }

    fn traits(&self, operation: &Operation) -> Option<Traits> {
        self.tiler.machine.traits(operation.op, self.shared_size(operation))
    }

    /// The tile of an operation that takes no instruction.
    fn free(&mut self, index: u32, operation: &Operation, needs: &[Goal]) {
        let step = Step {
            op: Some(operation.op),
            size: self.shared_size(operation),
            cycles: 0,
            instructions: 0,
        };
        self.step(step, needs, Some(index));
    }

    /// A tile that is no operation: one instruction of so many cycles, or nothing at all.
    fn copy(&mut self, cycles: u32, needs: &[Goal]) {
        match cycles {
            0 => self.tiling.push_tile(0, needs, None),
            _ => {
                self.step(Step { op: None, size: Size::B32, cycles, instructions: 1 }, needs, None)
            }
        }
    }

    fn step(&mut self, step: Step, needs: &[Goal], node: Option<u32>) {
        let price = self.tiler.model.price(&step).saturating_mul(Tiling::PRICE_UNIT);
        // Of equal forms, prefer few operations, plain ones that later rules can see into, and shifts.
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
