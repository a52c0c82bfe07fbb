//! The source's names for the values that a shader loads, such as `light.color.x`.

use super::flat::Flat;
use super::interface::Variable;
use super::module::Module;
use crate::ir::looks_like_literal;

/// Names each scalar that is read from a variable or a member which has a name in the module.
pub(super) fn name_loads(module: &Module, flat: &mut Flat) {
    for node in flat.graph.nodes.iter_mut() {
        let Some((variable, path)) = node.info.place.as_deref() else { continue };
        let name = Variable::of(module, *variable).and_then(|own| own.name_of(module, path));
        // The text format has no brackets in its names.
        let name = name.map(|name| name.replace('[', ".").replace(']', ""));
        node.info.name = name.filter(|name| is_plain(name)).map(Into::into);
    }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        && !looks_like_literal(name)
}
