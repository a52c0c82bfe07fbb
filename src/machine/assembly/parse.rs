//! Reads assembly a line at a time.

use super::operand::{self, number};
use super::regions::in_bounds;
use super::{Assembly, message, require};
use crate::formats::source::Diagnostic;
use crate::ir::{Denormals, Kind, Type};
use crate::machine::description::{Condition, Hardware, Machine, Opcode, REGISTERS, TypeClass};
use crate::machine::emitter::syntax::{
    Annotation, FLAG_LANES, FLAG_NAMES, Line, Marker, Operand, Pipe, Region, Spilled, Statement,
    TokenUse,
};
use crate::names::UnknownName;

/// Instruction options that change neither a result nor its timing.
const IDLE_OPTIONS: [&str; 5] = ["Compacted", "NoCompact", "AccWrEn", "NoDDChk", "NoDDClr"];
const EXAMPLE: &str = "mov (8|M0) r2.0<1>:f r1.0<1;1,0>:f";

pub(super) fn parse(text: &str, machine: &Machine) -> Result<Assembly, Diagnostic> {
    let mut assembly = Assembly {
        machine: machine.clone(),
        text: text.to_owned(),
        lines: Vec::new(),
        spans: Vec::new(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        denormals: Denormals::Keep,
    };
    let mut start = 0;
    for whole in text.split_inclusive('\n') {
        let line = whole.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.trim_end();
        let at = start + whole.len() - line.len();
        let span = at..at + if code.is_empty() { line.trim_end().len() } else { code.len() };
        start += whole.len();

        let read = match code {
            "" => assembly.read_comment(comment),
            _ => read_code(code, comment, machine.target().hardware()),
        };
        if let Some(line) = read.map_err(|fault| Diagnostic::new(text, span.clone(), fault))? {
            assembly.lines.push(line);
            assembly.spans.push(span);
        }
    }
    Ok(assembly)
}

impl Assembly {
    /// The mark that a comment is, if it is one.
    fn read_comment(&mut self, comment: &str) -> Result<Option<Line>, String> {
        let words: Vec<&str> = comment.split_whitespace().collect();
        let mark = match words[..] {
            ["denormals:", mode] => {
                self.denormals =
                    mode.parse().map_err(|unknown: UnknownName| unknown.to_string())?;
                return Ok(None);
            }
            [way @ ("in" | "out"), name, region, ref rest @ ..] if region.contains('<') => {
                let region = operand::region(region)?;
                in_bounds(
                    &region,
                    self.machine.simd().lanes() as u8,
                    self.machine.register_bytes(),
                )?;
                let ports = if way == "in" { &mut self.inputs } else { &mut self.outputs };
                ports.push((name.to_owned(), port_type(&region, rest == ["bool"])));
                (if way == "in" { Marker::In } else { Marker::Out })(ports.len() - 1, region)
            }
            [way @ ("spill" | "fill"), slot, range]
                if let Some((first, last)) = range.split_once("..") =>
            {
                let register = |word: &str| number::<u8>(word.trim_start_matches('r'));
                let (slot, first, last) = (number(slot)?, register(first)?, register(last)?);
                let is_range = first <= last && u32::from(last) < REGISTERS;
                require!(is_range, "`{range}` is no range of registers");
                let spilled = Spilled { slot, first, count: last - first + 1 };
                if way == "spill" { Marker::Spill(spilled) } else { Marker::Fill(spilled) }
            }
            _ => return Ok(None),
        };
        Ok(Some(Line::Marker(mark)))
    }
}

fn port_type(region: &Region, boolean: bool) -> Type {
    let kind = match region.ty.class() {
        _ if boolean => return Type::BOOL,
        TypeClass::Float => Kind::Float,
        TypeClass::Signed => Kind::Int,
        TypeClass::Unsigned => Kind::Uint,
    };
    Type::new(kind, region.ty.size())
}

fn read_code(code: &str, comment: &str, hardware: &Hardware) -> Result<Option<Line>, String> {
    let (code, options) = match code.strip_suffix('}') {
        Some(code) => code.split_once('{').ok_or("this `}` has no `{`")?,
        None => (code, ""),
    };
    let words: Vec<&str> = code.split_whitespace().collect();
    let (prefix, words) = match words.split_first() {
        Some((first, rest)) if first.starts_with('(') => (first.trim_matches(['(', ')']), rest),
        _ => ("", words.as_slice()),
    };
    Ok(Some(match *words {
        [label] if label.ends_with(':') => return Ok(None),
        ["nop"] => Line::Nop,
        ["sync.nop", "null"] => Line::Sync(annotation(options)?),
        [name, size, ref operands @ ..] if name.starts_with("send") => Line::Message(
            message::read(name, execution_size(size, hardware)?.0, operands, comment)?,
        ),
        [name, size, ref operands @ ..] => Line::Statement(Statement {
            accumulator_option: options.contains("AccWrEn"),
            annotation: annotation(options)?,
            ..statement(prefix, name, size, operands, hardware)?
        }),
        _ => return Err(format!("expected an instruction, such as `{EXAMPLE}`")),
    }))
}

fn statement(
    prefix: &str,
    name: &str,
    size: &str,
    words: &[&str],
    hardware: &Hardware,
) -> Result<Statement, String> {
    let flag = |word| flag(word, hardware);
    let (opcode, table) = match name.strip_prefix("bfn.") {
        Some(table) => (Opcode::Bfn, operand::truth_table(table)?),
        None => (Opcode::parse_real(name)?, 0),
    };
    let (no_mask, predicate) = match prefix.strip_prefix('W') {
        Some(rest) => (true, rest.trim_start_matches('&')),
        None => (false, prefix),
    };
    let predicate = match predicate {
        "" => None,
        _ => Some((flag(predicate.trim_start_matches('~'))?, predicate.starts_with('~'))),
    };
    let (condition, words) = match words.split_first() {
        Some((first, rest)) if first.starts_with('(') && !first.starts_with("(sat)") => {
            let (name, register) = first[1..].split_once(')').unwrap_or((first, ""));
            (Some((Condition::parse(name)?, flag(register)?)), rest)
        }
        _ => (None, words),
    };
    let arity = opcode.arity();
    require!(words.len() == arity + 1, "`{name}` takes a destination and {arity} sources");
    let (lanes, first_lane) = execution_size(size, hardware)?;
    let statement = Statement {
        opcode,
        table,
        no_mask,
        lanes,
        first_lane,
        predicate,
        condition,
        saturate: words[0].starts_with("(sat)"),
        destination: operand::destination(words[0].trim_start_matches("(sat)"))?,
        sources: words[1..].iter().map(|word| operand::source(word)).collect::<Result<_, _>>()?,
        accumulator_option: false,
        annotation: Annotation::default(),
        purpose: None,
    };
    let regions = statement.sources.iter().filter_map(Operand::region);
    regions
        .chain([&statement.destination])
        .try_for_each(|region| in_bounds(region, lanes, hardware.register_bytes))?;
    for flag in statement.read_flag().into_iter().chain(statement.written_flag()) {
        require!(
            statement.flag_lanes(flag).end <= u32::from(flag / 2 + 1) * 2 * FLAG_LANES,
            "these lanes run past the end of the flag register"
        );
    }
    Ok(statement)
}

/// Reads `(LANES|MFIRST)`.
fn execution_size(word: &str, hardware: &Hardware) -> Result<(u8, u8), String> {
    let parts = word.trim_matches(['(', ')']).split_once("|M");
    let (lanes, first) =
        parts.ok_or_else(|| format!("expected lanes such as `(8|M0)`, found `{word}`"))?;
    let (lanes, first) = (number::<u8>(lanes)?, number::<u8>(first)?);
    let most = hardware.most_lanes();
    require!(
        lanes.is_power_of_two() && u32::from(first) + u32::from(lanes) <= most,
        "`{word}` is not within {most} lanes"
    );
    Ok((lanes, first))
}

fn flag(word: &str, hardware: &Hardware) -> Result<u8, String> {
    let index = FLAG_NAMES[..2 * usize::from(hardware.flag_registers)]
        .iter()
        .position(|&name| name == word);
    index.map(|index| index as u8).ok_or_else(|| format!("`{word}` is no flag"))
}

fn annotation(options: &str) -> Result<Annotation, String> {
    let mut annotation = Annotation::default();
    for option in options.split(',').map(str::trim).filter(|option| !option.is_empty()) {
        if let Some((pipe, distance)) = option.split_once('@') {
            let earlier = annotation.distance.replace((Pipe::parse(pipe)?, number(distance)?));
            require!(earlier.is_none(), "an instruction has one distance at most");
        } else if let Some(token) = option.strip_prefix('$') {
            let (token, usage) = token.split_at(token.find('.').unwrap_or(token.len()));
            let earlier = annotation.token.replace((number(token)?, TokenUse::parse(usage)?));
            require!(earlier.is_none(), "an instruction has one token at most");
        } else {
            require!(IDLE_OPTIONS.contains(&option), "the option `{option}` is not modelled");
        }
    }
    Ok(annotation)
}
