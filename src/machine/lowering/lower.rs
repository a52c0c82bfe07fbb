//! Turns one operation into machine instructions by following its recipes.

use smallvec::SmallVec;

use super::graph::{Graph, Lowered};
use super::instruction::{Id, Instruction, Layout, Source};
use crate::hash::Set;
use crate::ir::{Kind, Op, Size, Slot};
use crate::machine::description::{
    Atom, Machine, MachineStep, Modifiers, Opcode, Operand, Precondition, Recipe, RecipeStep, Ty,
    TypeClass, TypeName,
};

/// How deep recipes may call each other. It stops a target file whose recipes form a loop.
pub(crate) const MAX_DEPTH: u32 = 16;
/// How many steps one operation may take. The longest built-in lowering takes about 600.
pub(crate) const MAX_STEPS: u32 = 10_000;

/// The bytes that a value of `size` takes in a register, where a boolean is 0 or -1 in 32 bits.
pub(crate) fn stored_bytes(size: Size) -> u8 {
    if size == Size::B1 { 4 } else { (size.bits() / 8) as u8 }
}

impl Lowered {
    pub fn id(self) -> Option<Id> {
        if let Self::Computed(id) = self { Some(id) } else { None }
    }

    pub fn constant(bits: u64, size: Size) -> Self {
        let bits = if size == Size::B1 && bits != 0 { u32::MAX.into() } else { bits };
        Self::Constant { bits, bytes: stored_bytes(size) }
    }
}

/// Builds a [`Graph`] an operation at a time.
pub(crate) struct Lowering<'m> {
    pub graph: Graph<'m>,
    /// Values that are known to fit a 16-bit type, with that type.
    pub narrow: Set<(Id, Ty)>,
    /// Whether a recipe for the last operation was abandoned for passing `MAX_DEPTH` or `MAX_STEPS`.
    pub met_a_limit: bool,
    depth: u32,
    steps: u32,
}

/// The state of one use of a recipe.
struct Frame {
    /// The size of the operation and of its result, in bytes.
    bytes: u8,
    result_bytes: u8,
    n: Size,
    variables: SmallVec<[Lowered; 8]>,
}

impl Frame {
    fn ty(&self, name: TypeName) -> Option<Ty> {
        match name {
            TypeName::Fixed(ty) => Some(ty),
            TypeName::Sized(class) => class.sized(self.bytes),
        }
    }

    fn term(&self, atom: Atom, bytes: u8) -> Option<Lowered> {
        if let Atom::Variable(index) = atom {
            return Some(self.variables[index]);
        }
        Some(Lowered::Constant { bits: atom.literal(bytes, 8 * u32::from(self.bytes))?, bytes })
    }
}

impl<'m> Lowering<'m> {
    pub fn new(machine: &'m Machine, capacity: usize) -> Self {
        let graph = Graph::new(machine, capacity);
        Self { graph, narrow: Set::default(), met_a_limit: false, depth: 0, steps: 0 }
    }

    /// The value of `op` at size `n`, or nothing if the machine cannot compute it.
    pub fn lower(&mut self, op: Op, n: Size, operands: &[Lowered]) -> Option<Lowered> {
        let target = self.graph.machine.target();
        let mut sizes =
            op.operands().iter().copied().chain([op.result()]).map(|s| s.size.unwrap_or(n));
        if self.depth == 0 {
            (self.steps, self.met_a_limit) = (0, false);
        }
        self.met_a_limit |= self.depth > MAX_DEPTH;
        if self.depth > MAX_DEPTH || !target.hardware().wide_types && sizes.any(|s| s == Size::B64)
        {
            return None;
        }
        if let Some(constant) = folded(op, n, operands) {
            return Some(constant);
        }
        self.depth += 1;
        let mut recipes = target.recipes(op, n).iter();
        let result = recipes.find_map(|recipe| self.follow(recipe, op, n, operands));
        self.depth -= 1;
        result
    }

    fn follow(
        &mut self,
        recipe: &Recipe,
        op: Op,
        n: Size,
        operands: &[Lowered],
    ) -> Option<Lowered> {
        let (preconditions, steps) = match recipe {
            Recipe::Via(ty) => return self.via(*ty, op, n, operands),
            Recipe::Steps(preconditions, steps) => (preconditions, steps),
        };
        let result_bytes = stored_bytes(op.result().size.unwrap_or(n));
        let mut frame =
            Frame { bytes: stored_bytes(n), result_bytes, n, variables: operands.into() };
        let hold = |operands: &[Lowered]| preconditions.iter().all(|&p| self.holds(p, operands));
        if !hold(&frame.variables) {
            op.commutes().then(|| frame.variables.swap(0, 1))?;
            hold(&frame.variables).then_some(())?;
        }
        for step in steps {
            self.spend()?;
            let value = match step {
                RecipeStep::Operation { op, size, operands } => {
                    self.call(*op, *size, operands, &frame)
                }
                RecipeStep::Machine(step) => self.instruction(step, &frame),
            };
            frame.variables.push(value?);
        }
        frame.variables.pop().filter(|&result| self.graph.width(result) == result_bytes)
    }

    fn spend(&mut self) -> Option<()> {
        self.steps += 1;
        self.met_a_limit |= self.steps > MAX_STEPS;
        (self.steps <= MAX_STEPS).then_some(())
    }

    fn holds(&self, precondition: Precondition, operands: &[Lowered]) -> bool {
        match precondition {
            Precondition::NotDriver => !self.graph.machine.is_driver(),
            Precondition::Constant(index) => matches!(operands[index], Lowered::Constant { .. }),
            Precondition::Fits(index, short) => match operands[index] {
                Lowered::Computed(value) => self.narrow.contains(&(value, short)),
                Lowered::Constant { bits, bytes } => {
                    short.integer(bits & short.mask()) as u64 & Ty::raw(bytes).mask() == bits
                }
            },
        }
    }

    /// Converts the operands to `ty`, applies `op` there, and converts the result back.
    fn via(&mut self, ty: Ty, op: Op, n: Size, operands: &[Lowered]) -> Option<Lowered> {
        self.spend()?;
        let there = Some(ty.size()).filter(|&there| there != n)?;
        let conversion = |to: Size| {
            let family = match ty.class() {
                TypeClass::Float => "f2f",
                TypeClass::Signed => "i2i",
                TypeClass::Unsigned => "u2u",
            };
            Op::from_name(&format!("{family}{}", to.bits()))
        };
        let mut converted = SmallVec::<[Lowered; 4]>::from(operands);
        for (operand, slot) in converted.iter_mut().zip(op.operands()) {
            if slot.size.is_none() {
                *operand = self.lower(conversion(there)?, n, &[*operand])?;
            }
        }
        let result = self.lower(op, there, &converted)?;
        match op.result().size {
            Some(_) => Some(result),
            None => self.lower(conversion(n)?, there, &[result]),
        }
    }

    fn call(
        &mut self,
        op: Op,
        size: Option<Size>,
        args: &[Operand],
        frame: &Frame,
    ) -> Option<Lowered> {
        let pairs = || args.iter().zip(op.operands());
        let inferred = pairs().find_map(|(operand, slot)| match (operand.atom, operand.view) {
            _ if slot.size.is_some() => None,
            (_, Some((ty, _))) => Some(frame.ty(ty)?.size()),
            (Atom::Variable(i), None) => Some(Ty::raw(self.graph.width(frame.variables[i])).size()),
            _ => None,
        });
        let n = match op.sizes() {
            [only] => *only,
            _ => size.or(inferred).unwrap_or(frame.n),
        };
        let mut terms = SmallVec::<[Lowered; 4]>::new();
        for (operand, slot) in pairs() {
            let float = slot.kind == Kind::Float || matches!(operand.atom, Atom::Float(_));
            let class = if float { TypeClass::Float } else { TypeClass::Signed };
            let ty = class.sized(stored_bytes(slot.size.unwrap_or(n)))?;
            let source = self.source(operand, ty, frame).filter(|s| s.ty.bytes() == ty.bytes())?;
            terms.push(self.graph.modified(source, Modifiers::NONE)?);
        }
        op.sizes().contains(&n).then(|| self.lower(op, n, &terms))?
    }

    /// `operand` as a source without modifiers. It has the type `ty` unless it names another.
    fn source(&mut self, operand: &Operand, ty: Ty, frame: &Frame) -> Option<Source> {
        let (ty, offset) = match operand.view {
            None => (ty, 0),
            Some((name, field)) => {
                let Lowered::Constant { bits: field @ ..8, .. } = frame.term(field, 4)? else {
                    return None;
                };
                let ty = frame.ty(name)?;
                (ty, field as u8 * ty.bytes())
            }
        };
        let term = frame.term(operand.atom, ty.bytes())?;
        let width = self.graph.width(term);
        let fits =
            if operand.view.is_some() { offset + ty.bytes() <= width } else { ty.bytes() == width };
        let source = fits.then(|| self.graph.read(term, ty, offset))?;
        if operand.modifiers == Modifiers::NONE {
            return Some(source);
        }
        let modified = self.graph.modified(source, operand.modifiers)?;
        Some(self.graph.read(modified, ty, 0))
    }

    fn instruction(&mut self, step: &MachineStep, frame: &Frame) -> Option<Lowered> {
        let ty = frame.ty(step.ty)?;
        self.graph.machine.target().spec(step.opcode).filter(|spec| spec.types.contains(&ty))?;
        let sources = step.sources.iter().map(|operand| self.source(operand, ty, frame));
        let sources = sources.collect::<Option<SmallVec<[Source; 3]>>>()?;
        let mut instruction = Instruction::new(step.opcode, ty, sources);
        instruction.condition = step.condition;
        instruction.saturate = step.saturate;
        match step.predicate.map(|index| frame.variables[index]) {
            Some(Lowered::Constant { bits, .. }) => {
                instruction.opcode = Opcode::Mov;
                instruction.sources.remove(usize::from(bits != 0));
            }
            Some(Lowered::Computed(boolean)) => {
                instruction.uniform &= self.graph[boolean].uniform;
                instruction.predicate = Some(self.graph.predicate(boolean, instruction.uniform)?);
            }
            None => {}
        }
        if let Some((field, base)) = step.field {
            let base = base.map(|variable| frame.variables[variable]);
            self.tie(&mut instruction, field, base, frame.result_bytes)?;
        }
        if step.overwritten {
            // The steps that follow write into the same registers, so it must have all their lanes.
            let is_uniform = |&term: &Lowered| self.graph.read(term, Ty::Ub, 0).stride() == 0;
            instruction.uniform &= frame.variables.iter().all(is_uniform);
        }
        if step.overwritten || step.field.is_some() {
            let instruction = self.graph.legalize(instruction)?;
            return Some(Lowered::Computed(self.graph.push(instruction)));
        }
        self.graph.compute(instruction)
    }

    /// Makes `instruction` write one field of a value of `width` bytes, and keep the rest of `base`.
    fn tie(
        &self,
        instruction: &mut Instruction,
        field: u8,
        base: Option<Lowered>,
        width: u8,
    ) -> Option<()> {
        let offset = field * instruction.ty.bytes();
        if let Some(Lowered::Computed(base)) = base {
            let Instruction { layout, uniform, .. } = self.graph[base];
            (layout.width == width && layout.stride == width).then_some(())?;
            (instruction.uniform || !uniform).then_some(())?;
            instruction.tied = Some(base);
            instruction.uniform = uniform;
        }
        instruction.layout = Layout { width, stride: width, offset, fixed: true };
        (offset < width && width <= 4 * instruction.ty.bytes()).then_some(())
    }
}

/// `op` on constants, unless it is float arithmetic, whose result depends on the denormal mode.
fn folded(op: Op, n: Size, operands: &[Lowered]) -> Option<Lowered> {
    let mut bits = SmallVec::<[u64; 4]>::new();
    for (operand, Slot { kind, size }) in operands.iter().zip(op.operands()) {
        let Lowered::Constant { bits: constant, .. } = *operand else { return None };
        (*kind != Kind::Float || op.is_sign_modifier()).then_some(())?;
        bits.push(if size.unwrap_or(n) == Size::B1 { constant & 1 } else { constant });
    }
    Some(Lowered::constant(op.eval(n, &bits), op.result().size.unwrap_or(n)))
}
