//! The text format; `docs/text-format.md` defines it.

mod declare;
mod literal;
mod print;
mod read;
mod terms;

pub(crate) use literal::{Literal, parse_size};
pub(crate) use print::{operand_kind, spell, stated_facts};
