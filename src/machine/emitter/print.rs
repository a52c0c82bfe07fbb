//! Prints assembly in the syntax of `iga64`.

use std::fmt::{self, Display, Formatter, Write};

use super::syntax::{
    Annotation, FLAG_NAMES, Line, Marker, Operand, Region, Register, Spilled, Statement,
};
use crate::ir::{Kind, Program, Scalar, Size, Value};
use crate::machine::description::{Machine, Opcode, Ty, TypeClass};

/// The column at which the comment on an instruction starts.
const COMMENT_COLUMN: usize = 84;

pub(super) struct Listing<'l> {
    pub lines: &'l [Line],
    pub program: &'l Program,
    pub machine: &'l Machine,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (target, program) = (self.machine.target(), self.program);
        let (simd, platform) = (self.machine.simd(), target.platform());
        writeln!(f, "// {target} at SIMD{simd}; assemble with iga64 -a -p={platform}")?;
        writeln!(f, "// denormals: {}", program.denormals)?;
        let prefix = program.value_prefix();
        let mut text = String::new();
        for line in self.lines {
            match line {
                Line::Statement(statement) => {
                    text.clear();
                    write!(text, "{statement}")?;
                    write!(f, "{text:COMMENT_COLUMN$} // ")?;
                    self.explain(statement, &prefix, f)?;
                }
                Line::Sync(annotation) => write!(f, "sync.nop null {{{annotation}}}")?,
                Line::Nop => f.write_str("nop")?,
                Line::Marker(mark) => self.mark(mark, f)?,
                Line::Message(_) => unreachable!("no message is emitted"),
            }
            f.write_char('\n')?;
        }
        Ok(())
    }
}

impl Listing<'_> {
    fn mark(&self, mark: &Marker, f: &mut Formatter<'_>) -> fmt::Result {
        let typed = |region: Region, kind: Kind| {
            let class = match kind {
                Kind::Float => TypeClass::Float,
                Kind::Uint => TypeClass::Unsigned,
                Kind::Int | Kind::Bool => TypeClass::Signed,
            };
            let ty = class.sized(region.ty.bytes()).unwrap_or(region.ty);
            let note = if kind == Kind::Bool { " bool" } else { "" };
            format!("{}{note}", Printed(Region { ty, ..region }, Form::Source))
        };
        match *mark {
            Marker::In(index, region) => {
                let input = &self.program.inputs[index];
                write!(f, "// in {} {}", input.name, typed(region, input.ty.kind))
            }
            Marker::Out(index, region) => {
                let output = &self.program.outputs[index];
                write!(f, "// out {} {}", output.name, typed(region, output.kind))
            }
            Marker::Spill(spilled) => write!(f, "// spill {spilled}"),
            Marker::Fill(spilled) => write!(f, "// fill {spilled}"),
        }
    }

    /// Says which operation of the program `statement` belongs to.
    fn explain(&self, statement: &Statement, prefix: &str, f: &mut Formatter<'_>) -> fmt::Result {
        let operation = |value: Value| Some((value, self.program.node(value).operation()?));
        match (statement.purpose.and_then(operation), statement.sources[0]) {
            (Some((value, operation)), _) => {
                write!(f, "{prefix}{} = {}", value.index(), operation.op)
            }
            (None, Operand::Immediate(bits, Ty::Ud)) if (bits as i32).unsigned_abs() >= 1 << 23 => {
                write!(f, "constant, as a float {:?}", Scalar::new(Size::B32, bits).float() as f32)
            }
            (None, _) => f.write_str("constant"),
        }
    }
}

impl Display for Spilled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} r{}..r{}", self.slot, self.first, self.first + (self.count - 1))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.no_mask, self.predicate) {
            (false, None) => {}
            (true, None) => f.write_str("(W) ")?,
            (no_mask, Some((flag, inverted))) => {
                let (mask, not) =
                    (if no_mask { "W&" } else { "" }, if inverted { "~" } else { "" });
                write!(f, "({mask}{not}{}) ", FLAG_NAMES[usize::from(flag)])?;
            }
        }
        f.write_str(self.opcode.name())?;
        if self.opcode == Opcode::Bfn {
            write!(f, ".{:#04X}", self.table)?;
        }
        write!(f, " ({}|M{}) ", self.lanes, self.first_lane)?;
        if let Some((condition, flag)) = self.condition {
            write!(f, "({}){} ", condition.name(), FLAG_NAMES[usize::from(flag)])?;
        }
        f.write_str(if self.saturate { "(sat)" } else { "" })?;
        Printed(self.destination, Form::Stride).fmt(f)?;
        for (slot, source) in self.sources.iter().enumerate() {
            let form = match (self.sources.len(), slot) {
                (3, 2) => Form::Stride,
                (3, _) => Form::Rows,
                _ => Form::Source,
            };
            operand(source, form, f)?;
        }
        match (self.accumulator_option, self.annotation == Annotation::default()) {
            (false, true) => Ok(()),
            (false, false) => write!(f, " {{{}}}", self.annotation),
            (true, true) => f.write_str(" {AccWrEn}"),
            (true, false) => write!(f, " {{AccWrEn,{}}}", self.annotation),
        }
    }
}

fn operand(operand: &Operand, form: Form, f: &mut Formatter<'_>) -> fmt::Result {
    match *operand {
        // A float in decimal would be rounded again as it is read.
        Operand::Immediate(bits, ty) if ty.is_float() || ty.integer(bits).abs() > 0xffff => {
            write!(f, " {bits:#X}:{}", ty.name())
        }
        Operand::Immediate(bits, ty) => write!(f, " {}:{}", ty.integer(bits), ty.name()),
        Operand::Region(region, modifiers) => {
            let marks =
                [(modifiers.invert, "~"), (modifiers.negate, "-"), (modifiers.abs, "(abs)")];
            f.write_char(' ')?;
            marks.iter().filter(|mark| mark.0).try_for_each(|mark| f.write_str(mark.1))?;
            Printed(region, form).fmt(f)
        }
    }
}

/// How much of a region an operand spells out.
#[derive(Clone, Copy)]
enum Form {
    /// `<V;W,H>`
    Source,
    /// `<V;H>`
    Rows,
    /// `<H>`
    Stride,
}

/// A region whose lanes are evenly spaced, in one of the forms.
struct Printed(Region, Form);

impl Display for Printed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Region { register, start, vertical: stride, ty, .. } = self.0;
        match register {
            Register::Null => f.write_str("null")?,
            Register::Accumulator => write!(f, "acc0.{start}")?,
            Register::General(number) => write!(f, "r{number}.{start}")?,
        }
        match self.1 {
            Form::Source => write!(f, "<{stride};1,0>")?,
            Form::Rows if stride == 0 => f.write_str("<0;0>")?,
            // A row must stay within a register.
            Form::Rows => write!(f, "<{};{stride}>", if ty.bytes() == 8 { 4 } else { 8 })?,
            Form::Stride => write!(f, "<{stride}>")?,
        }
        write!(f, ":{}", ty.name())
    }
}

impl Display for Annotation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some((pipe, distance)) = self.distance {
            let separator = if self.token.is_some() { "," } else { "" };
            write!(f, "{}@{distance}{separator}", pipe.name())?;
        }
        self.token.map_or(Ok(()), |(token, usage)| write!(f, "${token}{}", usage.name()))
    }
}
