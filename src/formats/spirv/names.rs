//! The source's names for the values that a shader loads, such as `light.color.x`.

use spirv::Op as Spv;

use super::binary::{Id, Inst};
use super::flat::{Action, Flat, Operand, Part, Source};
use super::module::Module;
use super::types::Shape;
use crate::ir::looks_like_literal;

/// Names each loaded scalar whose variable or member has a name in the module.
pub(super) fn name_loads(module: &Module, flat: &mut Flat) {
    for source in flat.sources.iter().filter(|source| source.op() == Some(Spv::Load)) {
        let Some((path, ty)) =
            pointer(source, &flat.sources).and_then(|to| place(module, to, &flat.sources))
        else {
            continue;
        };
        if source.results.len() != module.types.cells(ty).len() {
            continue;
        }
        for (cell, &node) in source.results.iter().enumerate() {
            let mut indices = module.types.path_to(ty, cell).into_iter();
            let whole =
                indices.try_fold((path.clone(), ty), |at, index| member(module, at, Some(index)));
            let name = whole.map(|(name, _)| name.trim_start_matches('.').to_owned());
            flat.graph[node].info.name = name.filter(|name| is_plain(name)).map(Into::into);
        }
    }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        && !looks_like_literal(name)
}

/// What makes the pointer that a load or an access chain starts from.
fn pointer<'s, 'a>(user: &Source, sources: &'s [Source<'a>]) -> Option<&'s Source<'a>> {
    sources.get(user.parts().first()?.source()?)
}

/// The name and the type of what a pointer leads to. A block may have no name, and only its members.
fn place(module: &Module, pointer_source: &Source, sources: &[Source]) -> Option<(String, Id)> {
    let (variable, indices) = match &pointer_source.action {
        Action::Copy(_, operands) if pointer_source.op() == Some(Spv::AccessChain) => {
            (pointer(pointer_source, sources)?, operands.get(1..)?)
        }
        _ => (pointer_source, &[][..]),
    };
    let Action::Global(id) = variable.action else { return None };
    let start = (module.name(id).unwrap_or_default(), module.types.pointee(variable.ty?)?);
    indices.iter().try_fold(start, |at, index| match index {
        Operand::Value(value) => match value.parts[..] {
            [Part::Const(_, number)] => member(module, at, Some(number.bits().try_into().ok()?)),
            _ => member(module, at, None),
        },
        _ => None,
    })
}

/// One step into a composite, by an index that may not be constant.
fn member(module: &Module, (path, ty): (String, Id), index: Option<u32>) -> Option<(String, Id)> {
    match module.types.shape(ty) {
        Shape::Struct(members) => {
            let is_its_name =
                |note: &&Inst| note.is(Spv::MemberName) && note.operands().get(1).copied() == index;
            let name = module.notes(ty).iter().find(is_its_name)?.string(2);
            Some((format!("{path}.{name}"), *members.get(index? as usize)?))
        }
        &Shape::Row { element, length } => {
            let is_vector = length.is_some_and(|length| length <= 4)
                && matches!(module.types.shape(element), Shape::Scalar(_));
            let letter =
                index.filter(|_| is_vector).and_then(|index| "xyzw".chars().nth(index as usize));
            let step = letter.map(String::from).or(index.map(|index| index.to_string()));
            Some((format!("{path}.{}", step.as_deref().unwrap_or("i")), element))
        }
        _ => None,
    }
}
