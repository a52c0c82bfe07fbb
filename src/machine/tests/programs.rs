//! Programs to try the back end on.

use fastrand::Rng;

use super::oracle::{approximates, sample};
use crate::ir::{Builder, Denormals, Input, Op, Program, Scalar, Size, Stage, Type, Value};
use crate::machine::Machine;

/// Every opcode at every size that `machine` has.
pub fn operations(machine: &Machine) -> Vec<(Op, Size)> {
    let all = Op::ALL.iter().flat_map(|&op| op.sizes().iter().map(move |&n| (op, n)));
    all.filter(|&(op, n)| machine.supports(op, n)).collect()
}

/// Generates programs from a seed.
pub struct Generator {
    builder: Builder,
    rng: Rng,
    values: Vec<(Value, Size)>,
    inputs: usize,
    outputs: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let denormals = if seed % 4 == 3 { Denormals::Flush } else { Denormals::Keep };
        let builder = Builder::for_shader(Stage::Fragment, denormals);
        Self { builder, rng: Rng::with_seed(seed), values: Vec::new(), inputs: 0, outputs: 0 }
    }

    fn input(&mut self, ty: Type, uniform: bool) -> Value {
        self.inputs += 1;
        let mut input = Input { uniform, ..Input::new(format!("i{}", self.inputs), ty) };
        if self.outputs > 0 && self.rng.u8(..4) == 0 {
            input.depends.push(self.rng.usize(..self.outputs));
        }
        self.builder.declare(input)
    }

    /// An operand: mostly a recent value, else a constant or a new input.
    fn operand(&mut self, ty: Type) -> Value {
        let mut recent = self.values.iter().rev().filter(|value| value.1 == ty.size);
        let reach = if self.rng.bool() { 2 } else { 12 };
        match (self.rng.u8(..8), recent.nth(self.rng.usize(..reach))) {
            (0, _) => self.builder.constant(sample(ty.kind, ty.size, &mut self.rng)),
            (2.., Some(&(value, _))) => value,
            _ => {
                let uniform = self.rng.u8(..4) == 0;
                let value = self.input(ty, uniform);
                self.values.push((value, ty.size));
                value
            }
        }
    }

    fn apply(
        &mut self,
        op: Op,
        n: Size,
        mut operand: impl FnMut(&mut Self, usize, Type) -> Value,
    ) -> Value {
        let slots =
            op.operands().iter().enumerate().map(|(index, slot)| match op.extracted_size() {
                Some(part) if index == 1 => self
                    .builder
                    .constant(Scalar::new(n, self.rng.u64(..u64::from(n.bits() / part.bits())))),
                _ => operand(self, index, Type::new(slot.kind, slot.size_at(n))),
            });
        let operands: Vec<Value> = slots.collect();
        self.builder.op(op, &operands).unwrap()
    }

    fn output(&mut self, value: Value) {
        self.outputs += 1;
        self.builder.output(format!("o{}", self.outputs), value);
    }

    /// `op` on divergent operands, on uniform ones, and with each operand in turn uniform and constant.
    pub fn every_form(mut self, op: Op, n: Size) -> Program {
        for form in 0..2 + 2 * op.arity() {
            let value = self.apply(op, n, |this, index, ty| match form.checked_sub(2) {
                Some(form) if form == 2 * index => {
                    this.builder.constant(sample(ty.kind, ty.size, &mut this.rng))
                }
                Some(form) => this.input(ty, form == 2 * index + 1),
                None => this.input(ty, form == 1),
            });
            self.output(value);
        }
        self.builder.finish().unwrap()
    }

    /// `length` operations drawn from a few of `choices`, so that they often meet.
    pub fn random(mut self, choices: &[(Op, Size)], length: usize) -> Program {
        use Op::*;
        const FOLDING: [Op; 22] = [
            Fneg, Fabs, Fsat, Fadd, Fmul, Ffma, Flt, Feq, Bcsel, Bcsel, Ineg, Iabs, Iadd, Imul,
            Ishl, Inot, Iand, Ior, Ixor, Ilt, ExtractU8, ExtractI16,
        ];
        let size = choices[self.rng.usize(..choices.len())].1;
        let size = if self.rng.bool() { Size::B32 } else { size };
        let near = |&(op, n): &(Op, Size)| FOLDING.contains(&op) && (n == size || n == Size::B1);
        let near: Vec<_> = choices.iter().copied().filter(near).collect();
        let mut menu: Vec<_> = (0..8).map(|_| near[self.rng.usize(..near.len())]).collect();
        menu.extend((0..6).map(|_| choices[self.rng.usize(..choices.len())]));

        for step in 0..length {
            let (op, n) = menu[self.rng.usize(..menu.len())];
            let zero = op.is_comparison() && self.rng.bool();
            let value = self.apply(op, n, |this, index, ty| match (op, index) {
                (_, 1) if zero => this.builder.constant(Scalar::new(ty.size, 0)),
                (Ishl | Imul, 1) if this.rng.bool() => {
                    this.builder.constant(Scalar::new(ty.size, this.rng.u64(..18)))
                }
                _ => this.operand(if ty.size == Size::B1 { Type::BOOL } else { ty }),
            });
            if !approximates(op, n) {
                self.values.push((value, op.result().size_at(n)));
            }
            if step + 3 >= length || self.rng.u8(..5) == 0 {
                self.output(value);
            }
        }
        self.builder.finish().unwrap()
    }
}

/// `width` products that are all needed twice, far apart, so that all are live at once.
pub fn wide(width: usize) -> Program {
    let mut text = String::from("(let s0 x)");
    for i in 0..width {
        text += &format!("(let p{i} (fmul x{i} {i}.5)) (let s{} (fadd s{i} p{i}))\n", i + 1);
    }
    for i in width..2 * width {
        text += &format!("(let s{} (ffma s{i} {i}.3 p{}))\n", i + 1, 2 * width - 1 - i);
    }
    format!("{text}(output result s{})", 2 * width).parse().unwrap()
}
