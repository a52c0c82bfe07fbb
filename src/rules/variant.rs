//! Rules whose opcodes are settled, but not yet their sizes.

use smallvec::SmallVec;

use super::Property;
use crate::formats::source::Span;
use crate::formats::text::Literal;
use crate::ir::{Kind, MAX_OPERANDS, Op, Size};

/// One direction of a rule, for one choice in each of its `for` clauses.
#[derive(Clone, Debug, Default)]
pub(super) struct Variant {
    /// Operands precede their users. Every other index here points into this list.
    pub terms: Vec<Term>,
    pub variables: Vec<String>,
    pub left: usize,
    pub right: usize,
    /// A term without a property is a boolean that must hold.
    pub conditions: Vec<(Option<Property>, usize)>,
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub head: Head,
    /// From `@32`.
    pub size: Option<Size>,
    pub operands: SmallVec<[usize; MAX_OPERANDS]>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Head {
    Variable(usize),
    /// A literal, and how its user reads it.
    Literal(Literal, Kind),
    /// `MIN`, the least signed integer.
    Least,
    /// `MAX`, the greatest signed integer.
    Greatest,
    /// `BITS`; with an operand, that operand's size.
    Bits,
    Operation(Opcode),
}

/// An opcode, or a family of conversions such as `u2u` that differ in the size of their result.
#[derive(Clone, Copy, Debug)]
pub(super) enum Opcode {
    Fixed(Op),
    /// Named by its 32-bit member.
    Conversion(Op),
}

impl Opcode {
    const CONVERSIONS: [&str; 9] = ["b2f", "b2i", "f2f", "f2i", "f2u", "i2f", "i2i", "u2f", "u2u"];

    pub fn from_name(name: &str) -> Option<Opcode> {
        if Self::CONVERSIONS.contains(&name) {
            return Op::from_name(&format!("{name}32")).map(Opcode::Conversion);
        }
        Op::from_name(name).map(Opcode::Fixed)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Op::ALL.iter().map(|op| op.name()).chain(Self::CONVERSIONS)
    }

    pub fn name(self) -> &'static str {
        match self {
            Opcode::Fixed(op) => op.name(),
            Opcode::Conversion(op) => op.name().trim_end_matches("32"),
        }
    }

    /// An opcode with the same operands and the same kind of result.
    pub fn model(self) -> Op {
        let (Opcode::Fixed(op) | Opcode::Conversion(op)) = self;
        op
    }

    /// The opcode that this is when its result has the given size.
    pub fn at(self, result: Size) -> Option<Op> {
        match self {
            Opcode::Fixed(op) => Some(op),
            Opcode::Conversion(_) => Op::from_name(&format!("{}{result}", self.name())),
        }
    }

    pub fn includes(self, op: Op) -> bool {
        match self {
            Opcode::Fixed(own) => own == op,
            Opcode::Conversion(_) => {
                op.name().starts_with(self.name())
                    && op.result().size.and_then(|s| self.at(s)) == Some(op)
            }
        }
    }
}

impl Variant {
    /// The terms of the expression at `root`, each before its operands.
    pub fn walk(&self, root: usize) -> impl Iterator<Item = usize> {
        let mut pending = vec![root];
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            pending.extend(self.terms[term].operands.iter().rev());
            Some(term)
        })
    }

    pub fn opcode(&self, term: usize) -> Option<Opcode> {
        match self.terms[term].head {
            Head::Operation(opcode) => Some(opcode),
            _ => None,
        }
    }

    /// The kind of the expression at `root`. A variable has the kind that its users read.
    pub fn kind(&self, root: usize) -> Kind {
        let term = &self.terms[root];
        match term.head {
            Head::Operation(Opcode::Fixed(op @ (Op::Bcsel | Op::Mov))) => {
                let arms = term.operands.iter().enumerate().filter(|&(index, _)| op.copies(index));
                arms.map(|(_, &arm)| self.kind(arm)).max().unwrap_or(Kind::Uint)
            }
            Head::Operation(opcode) => opcode.model().result().kind,
            Head::Literal(literal, read) => literal.kind().unwrap_or(read),
            Head::Variable(variable) => self.reading_of(variable),
            Head::Least | Head::Greatest | Head::Bits => Kind::Int,
        }
    }

    /// The expression at `root` in the rule language.
    pub fn spell(&self, root: usize) -> String {
        let term = &self.terms[root];
        let head = self.spell_head(term);
        if term.operands.is_empty() {
            return head;
        }
        let operands: Vec<_> = term.operands.iter().map(|&operand| self.spell(operand)).collect();
        format!("({head} {})", operands.join(" "))
    }

    pub fn spell_head(&self, term: &Term) -> String {
        let word = match term.head {
            Head::Variable(variable) => self.variables[variable].clone(),
            Head::Literal(literal, kind) => spell_literal(literal, kind),
            Head::Least => "MIN".to_owned(),
            Head::Greatest => "MAX".to_owned(),
            Head::Bits => "BITS".to_owned(),
            Head::Operation(opcode) => opcode.name().to_owned(),
        };
        term.size.map_or(word.clone(), |size| format!("{word}@{size}"))
    }

    fn reading_of(&self, variable: usize) -> Kind {
        let is_it =
            |term: usize| matches!(self.terms[term].head, Head::Variable(v) if v == variable);
        let uses = (0..self.terms.len()).filter_map(|user| {
            let slots = self.opcode(user)?.model().operands();
            let read =
                slots.iter().zip(&self.terms[user].operands).filter(|&(_, &term)| is_it(term));
            read.map(|(slot, _)| slot.kind).max()
        });
        uses.max().unwrap_or(Kind::Uint)
    }
}

fn spell_literal(literal: Literal, read_as: Kind) -> String {
    let size = literal.size.unwrap_or(Size::B64);
    let [value, bits] = [read_as, Kind::Uint].map(|kind| literal.read_as(kind, size).ok());
    let Some(value) = value else { return String::new() };
    match literal.kind() {
        Some(kind) if read_as != Kind::Float || kind == Kind::Float => value.to_literal(kind),
        _ if read_as != Kind::Float => value.to_literal(Kind::Uint),
        _ if Some(value) != bits || value.bits() == 0 => value.to_literal(Kind::Float),
        _ => format!("{:#x}", value.bits()),
    }
}
