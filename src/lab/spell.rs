//! Writing single values of a program as expressions of the text format.

use crate::formats::text::{format_literal, operand_kind};
use crate::ir::{Kind, Node, Program, Size, Value};

/// `value`, read as `kind`, down to the values that `name` has a word for. The caller's names must
/// keep the expression shallow. Exact marks are left out.
pub(super) fn spell(
    program: &Program,
    value: Value,
    kind: Kind,
    name: &mut dyn FnMut(Value) -> Option<String>,
) -> String {
    operand(program, value, kind, false, name)
}

fn operand(
    program: &Program,
    value: Value,
    kind: Kind,
    size_is_clear: bool,
    name: &mut dyn FnMut(Value) -> Option<String>,
) -> String {
    if let Some(word) = name(value) {
        return word;
    }
    let size = program.size(value);
    match program.node(value) {
        Node::Input(index) => program.inputs[*index].name.clone(),
        Node::Const(_) => {
            let constant = program.constant(value).expect("it is a constant");
            let literal = format_literal(constant, kind);
            let is_plain = size_is_clear || matches!(size, Size::B1 | Size::B32);
            if is_plain { literal } else { format!("{literal}@{size}") }
        }
        Node::Op(operation) => {
            let slots = || operation.op.operands().iter().zip(operation.args());
            let has_sized_fellow =
                slots().any(|(slot, &arg)| slot.size.is_none() && program.constant(arg).is_none());
            let mut text = format!("({}", operation.op);
            for (index, (slot, &arg)) in slots().enumerate() {
                let kind = operand_kind(operation, index, kind);
                let size_is_clear = slot.size.is_some() || has_sized_fellow;
                text = text + " " + &operand(program, arg, kind, size_is_clear, name);
            }
            text + ")"
        }
    }
}
