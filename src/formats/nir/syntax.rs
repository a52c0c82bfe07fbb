//! Reads one line of a function, as any Mesa since release 22 prints it.
//!
//! ```text
//! vec1 32 div ssa_5 = fadd! ssa_3.x, r2              release 22
//! div 32    %5 = fadd! %3.x, %4 (1.000000)           23.2 to 25
//! div 32    %5 = fadd %3.x, %4 (1.000000) // exact   26
//! ```

use smallvec::SmallVec;

use super::{Fault, log};
use crate::ir::{Size, Waived};

/// The widest vector of NIR.
const MAX_COMPONENTS: usize = 16;

/// Component numbers, from a swizzle or a write mask.
pub(super) type Components = SmallVec<[u8; MAX_COMPONENTS]>;

/// What a line of a function says.
#[expect(
    clippy::large_enum_variant,
    reason = "one line exists at a time, and most are instructions"
)]
pub(super) enum Line<'a> {
    Block,
    If(Source<'a>),
    Loop,
    /// The `}` of a branch or loop. `} else {` is not one.
    End,
    /// `break`, `continue` or another jump.
    Jump,
    /// A register as release 22 declares it.
    Register {
        number: u32,
        shape: Shape,
        array: bool,
    },
    Instruction(Instruction<'a>),
    /// A comment, a declaration or somebody else's output.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub size: Size,
    pub components: usize,
}

impl Shape {
    /// The shape with these two numbers, if NIR has it.
    pub fn new(bits: &str, components: &str) -> Option<Shape> {
        let components =
            components.parse().ok().filter(|count| (1..=MAX_COMPONENTS).contains(count))?;
        Some(Shape { size: Size::from_bits(bits.parse().ok()?)?, components })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Value(u32),
    Register(u32),
}

pub(super) enum Destination<'a> {
    /// `label` is the name of the source variable, which a debug build appends to every mention.
    Value { number: u32, label: &'a str, shape: Shape, uniform: bool },
    /// A register of release 22. `index` is the value inside its brackets.
    Register { register: Source<'a>, index: Option<Source<'a>> },
}

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub name: Name,
    /// What follows the name: a label, a swizzle or both, each after a dot.
    pub suffix: &'a str,
    /// Whether it is written without the `-x`, `abs(x)` and `x[i]` of release 22.
    pub plain: bool,
}

pub(super) struct Instruction<'a> {
    pub destination: Option<Destination<'a>>,
    /// The opcode or intrinsic, without `@`, `!` or flags.
    pub name: &'a str,
    pub intrinsic: bool,
    pub exact: bool,
    pub waived: Waived,
    pub saturate: bool,
    pub sources: SmallVec<[Source<'a>; 4]>,
    /// What follows the name; for an intrinsic, what follows its sources.
    pub details: &'a str,
}

impl<'a> Instruction<'a> {
    /// The value of an intrinsic's `key=value`.
    pub fn attribute(&self, key: &str) -> Option<&'a str> {
        self.details
            .split([' ', ',', '(', ')'])
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// The components of a `load_const`.
    pub fn constants(&self, shape: Shape) -> Result<Vec<u64>, Fault<'a>> {
        let bits = |word: &str| match word {
            "true" => Some(shape.size.mask()),
            "false" => Some(0),
            _ => u64::from_str_radix(word.strip_prefix("0x")?, 16)
                .ok()
                .filter(|&bits| bits <= shape.size.mask()),
        };
        let list = self.details.split(')').next().unwrap_or_default();
        let words = list
            .trim_start_matches([' ', '('])
            .split(',')
            .map(|item| item.split_whitespace().next());
        let values: Option<Vec<u64>> = words.map(|word| bits(word?)).collect();
        values.filter(|values| values.len() == shape.components).ok_or_else(|| {
            let (count, bits) = (shape.components, shape.size.bits());
            Fault::new(
                self.details,
                format!("expected {count} hexadecimal constant(s) of {bits} bits"),
            )
        })
    }
}

/// The components that letters such as `xy` name in a vector of `width` components.
pub(super) fn components(letters: &str, width: usize) -> Option<Components> {
    let component = |letter| {
        alphabet(width).find(letter).filter(|&index| index < width).map(|index| index as u8)
    };
    letters
        .chars()
        .map(component)
        .collect::<Option<_>>()
        .filter(|_| (1..=MAX_COMPONENTS).contains(&letters.len()))
}

/// The names of the components of a vector of `width` components.
pub(super) fn alphabet(width: usize) -> &'static str {
    if width > 4 { "abcdefghijklmnop" } else { "xyzw" }
}

pub(super) fn line(text: &str) -> Result<Line<'_>, Fault<'_>> {
    let (code, comment) = text.split_once("//").unwrap_or((text, ""));
    let code = code.trim_end();
    let bare = code.strip_prefix("con ").or_else(|| code.strip_prefix("div ")).unwrap_or(code);
    let (word, rest) = first_word(bare);
    Ok(match word {
        "block" if rest.contains(':') => Line::Block,
        "if" if log::opens_scope(text) => match sources(rest).pop() {
            Some(condition) => Line::If(condition),
            None => return Err(Fault::new(text, "this `if` has no condition")),
        },
        "loop" if log::opens_scope(text) => Line::Loop,
        _ if word.starts_with('}') && !log::opens_scope(text) => Line::End,
        "break" | "continue" | "return" | "halt" => Line::Jump,
        "decl_reg" => register(rest)?,
        "" | "}" | "decl_var" | "/*" => Line::Other,
        _ => instruction(code, comment)?,
    })
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// Reads `vec2 32 r4[8]`.
fn register(text: &str) -> Result<Line<'_>, Fault<'_>> {
    let (words, name) = text.rsplit_once(char::is_whitespace).unwrap_or((text, text));
    match sources(name).first() {
        Some(&Source { name: Name::Register(number), .. }) => {
            Ok(Line::Register { number, shape: shape(words)?, array: name.contains('[') })
        }
        _ => Err(Fault::new(text, "expected a register, such as `vec1 32 r0`")),
    }
}

fn instruction<'a>(code: &'a str, comment: &str) -> Result<Line<'a>, Fault<'a>> {
    let (destination, operation) = match code.split_once(" = ") {
        Some((left, right)) if !left.contains('(') && !sources(left).is_empty() => {
            (Some(destination(left)?), right)
        }
        _ => (None, code),
    };
    let (mut word, mut details) = first_word(operation);
    let intrinsic = word == "intrinsic" || word.starts_with('@');
    if word == "intrinsic" {
        (word, details) = first_word(details);
    }
    let name = word.trim_start_matches('@').split(['!', '.']).next().unwrap_or(word);
    let mut operands = details;
    if intrinsic {
        (operands, details) = split_group(details);
        if sources(operands).is_empty() && operands.contains('=') {
            // With no sources, the only group holds the attributes.
            details = operands;
        }
    }
    let sources = if name == "deref_var" { SmallVec::new() } else { sources(operands) };
    if destination.is_none() && !intrinsic && sources.is_empty() && name != "call" {
        return Ok(Line::Other);
    }
    let exact = word.contains('!')
        || ["exact", "no-", "preserve:"].iter().any(|mark| comment.contains(mark));
    let saturate = word.contains(".sat");
    Ok(Line::Instruction(Instruction {
        destination,
        name,
        intrinsic,
        exact,
        waived: if exact && !word.contains('!') { waived(comment) } else { Waived::default() },
        saturate,
        sources,
        details,
    }))
}

/// The float controls that a comment such as `no-contract, preserve:sz,inf` does not ask for.
fn waived(comment: &str) -> Waived {
    let controls: [(&[&str], Waived); 4] = [
        (&["exact", "no"], Waived::ROUNDING),
        (&["sz"], Waived::SIGNED_ZERO),
        (&["inf"], Waived::INFINITY),
        (&["nan"], Waived::NAN),
    ];
    let is_asked = |words: &[&str]| {
        comment.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
    };
    controls.into_iter().filter(|(words, _)| !is_asked(words)).map(|(_, control)| control).collect()
}

/// Splits the text after its first balanced parentheses.
fn split_group(text: &str) -> (&str, &str) {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        byte == b')' && depth == 0
    });
    text.split_at(end.map_or(text.len(), |end| end + 1))
}

fn destination(text: &str) -> Result<Destination<'_>, Fault<'_>> {
    let mut names = sources(text).into_iter();
    match names.next() {
        Some(Source { name: Name::Value(number), suffix: label, .. }) => {
            let words =
                text.trim_end().rsplit_once(char::is_whitespace).map_or(text, |(words, _)| words);
            let uniform = words.split_whitespace().any(|word| word == "con");
            Ok(Destination::Value { number, label, shape: shape(words)?, uniform })
        }
        Some(register) => Ok(Destination::Register { register, index: names.next() }),
        None => Err(Fault::new(text, "expected a value's name before `=`")),
    }
}

/// Reads `32x4` or `vec4 32`, with or without `con` or `div`.
fn shape(text: &str) -> Result<Shape, Fault<'_>> {
    let mut words = text.split_whitespace().filter(|word| !matches!(*word, "con" | "div"));
    let first = words.next().unwrap_or_default();
    let (bits, components) = match first.strip_prefix("vec") {
        Some(components) => (words.next().unwrap_or_default(), components),
        None => first.split_once('x').unwrap_or((first, "1")),
    };
    Shape::new(bits, components)
        .ok_or_else(|| Fault::new(text, "expected a size, such as `32`, `32x4` or `vec4 32`"))
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '@' | '#')
}

/// Every value and register that the text mentions, in order.
fn sources(text: &str) -> SmallVec<[Source<'_>; 4]> {
    let starts = text.match_indices(['%', 's', 'r']).map(|(start, _)| text.split_at(start));
    // After `->` comes the name of a field, which may look like anything.
    let starts = starts.filter(|(before, _)| !before.ends_with(|c| in_name(c) || c == '>'));
    starts
        .filter_map(|(before, rest)| {
            source(rest, before.ends_with('-') || before.ends_with("abs("))
        })
        .collect()
}

fn source(text: &str, modified: bool) -> Option<Source<'_>> {
    let (digits, name): (_, fn(u32) -> Name) =
        match text.strip_prefix('%').or_else(|| text.strip_prefix("ssa_")) {
            Some(digits) => (digits, Name::Value),
            None => (text.strip_prefix('r')?, Name::Register),
        };
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let name = name(digits[..digits.len() - rest.len()].parse().ok()?);
    if rest.starts_with(|c| in_name(c) && c != '.') {
        return None;
    }
    let tail = after_annotation(rest);
    let suffix = if tail.starts_with('.') {
        &tail[..tail.find(|c| !in_name(c)).unwrap_or(tail.len())]
    } else {
        ""
    };
    Some(Source {
        text: &text[..text.len() - rest.len()],
        name,
        suffix,
        plain: !modified && !rest.starts_with('['),
    })
}

/// Skips what may stand between a name and its swizzle: a constant's value or a register's index.
fn after_annotation(text: &str) -> &str {
    // Bounds the search, so that a line of many unclosed brackets is still read in linear time.
    const LONGEST: usize = 1024;
    let close = [(" (", b')'), (" /*", b'/'), ("[", b']')]
        .into_iter()
        .find(|(open, _)| text.starts_with(open));
    let end = close.and_then(|(open, close)| {
        Some(
            open.len()
                + text.bytes().skip(open.len()).take(LONGEST).position(|byte| byte == close)?,
        )
    });
    end.map_or(text, |end| &text[end + 1..])
}
