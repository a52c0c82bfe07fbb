//! The names by which users refer to a module's variables and their parts.
//!
//! | Name | What it names |
//! |---|---|
//! | `u.lights[2].color.x` | One scalar. The block may go by its variable's name or its type's |
//! | `u.lights.color` | That member of every element |
//! | `mode` | A member of a block whose variable has no name |
//! | `0.1`, `push_constant`, `location.2` | A variable by its set and binding, or by its location |
//! | `main:color` | An input of one entry point |
//! | `0.1.16`, `push_constant.16` | The scalar at that byte offset |

use spirv::{Decoration, Op as Spv, StorageClass};

use super::binary::Id;
use super::layout;
use super::module::Module;
use super::types::Shape;

/// Indices into a variable. `None` stands for any index.
pub(super) type Path = Vec<Option<u32>>;

/// Types that nest deeper are not looked into. That also ends the walk of a malformed one.
pub(super) const MAX_DEPTH: usize = 16;
/// An image is taken for a vector of so many channels.
const CHANNELS: u32 = 4;

/// A variable of a module's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variable {
    pub id: Id,
    pub class: StorageClass,
    /// The type that it points to.
    pub ty: Id,
}

/// The part of a variable that a name stands for.
#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub path: Path,
    pub ty: Id,
}

/// How a type is made of others.
pub(super) enum Parts<'m> {
    Members(&'m [Id]),
    /// A vector or an image, with the type and the number of its components.
    Components(Id, u32),
    /// An array or a matrix.
    Elements(Id, Option<u32>),
    None,
}

pub(super) fn parts<'m>(module: &'m Module, ty: Id) -> Parts<'m> {
    let inner = |ty: Id, op| module.definition(ty).filter(|inst| inst.is(op))?.operand(1).ok();
    let image = inner(ty, Spv::TypeSampledImage).unwrap_or(ty);
    match (module.types.shape(ty), inner(image, Spv::TypeImage)) {
        (_, Some(channel)) => Parts::Components(channel, CHANNELS),
        (Shape::Struct(members), _) => Parts::Members(members),
        (&Shape::Row { element, length: Some(n) }, _) if inner(ty, Spv::TypeVector).is_some() => {
            Parts::Components(element, n)
        }
        (&Shape::Row { element, length }, _) => Parts::Elements(element, length),
        _ => Parts::None,
    }
}

/// The uniforms, push constants, inputs and images.
pub(super) fn inputs(module: &Module) -> Vec<Variable> {
    let is_input =
        |own: &Variable| module.definition(own.id).is_some_and(|inst| module.is_read_only(inst));
    variables(module).filter(is_input).collect()
}

pub(super) fn variables(module: &Module) -> impl Iterator<Item = Variable> {
    let all = module.insts[..module.preamble].iter().filter(|inst| inst.is(Spv::Variable));
    all.filter_map(|inst| Variable::of(module, inst.result()?.1))
}

impl Variable {
    pub fn of(module: &Module, id: Id) -> Option<Variable> {
        let inst = module.definition(id).filter(|inst| inst.is(Spv::Variable))?;
        let class = StorageClass::from_u32(inst.operand(0).ok()?)?;
        Some(Variable { id, class, ty: module.types.pointee(inst.result()?.0)? })
    }

    /// Its descriptor set and binding.
    pub fn descriptor(self, module: &Module) -> Option<(u32, u32)> {
        let set = module.decoration(self.id, Decoration::DescriptorSet);
        set.zip(module.decoration(self.id, Decoration::Binding))
    }

    /// The name that it has even in a stripped module.
    fn address(self, module: &Module) -> Option<String> {
        // The `x` of a location would be ambiguous for a variable that starts in its middle.
        let is_first = module.decoration(self.id, Decoration::Component).is_none_or(|own| own == 0);
        let location = module.decoration(self.id, Decoration::Location).filter(|_| is_first);
        match self.class {
            StorageClass::PushConstant => Some("push_constant".to_owned()),
            StorageClass::Input | StorageClass::Output => Some(format!("location.{}", location?)),
            _ => self.descriptor(module).map(|(set, binding)| format!("{set}.{binding}")),
        }
    }

    /// Its own name, or else that of its block, or else its address.
    pub fn label(self, module: &Module) -> Option<String> {
        module.name(self.id).or_else(|| self.block_name(module)).or_else(|| self.address(module))
    }

    fn block_name(self, module: &Module) -> Option<String> {
        let block = match parts(module, self.ty) {
            Parts::Elements(element, _) => element,
            _ => self.ty,
        };
        let marks = [Decoration::Block, Decoration::BufferBlock];
        module.name(block).filter(|_| marks.iter().any(|&mark| module.is_decorated(block, mark)))
    }

    /// The parts of it that a name stands for.
    pub fn select(self, module: &Module, name: &str) -> Vec<Selection> {
        let in_entry =
            module.entry_points.iter().filter(|point| point.interface.contains(&self.id));
        let mut rests =
            in_entry.filter_map(|point| name.strip_prefix(&point.name)?.strip_prefix(':'));
        let (name, own) = (rests.next().unwrap_or(name), module.name(self.id));
        let (dotted, mut found) = (format!(".{name}"), Vec::new());
        let labels = [own.clone(), self.block_name(module), self.address(module)];
        let rests = labels.iter().flatten().filter_map(|label| after(name, label));
        let is_bare = own.is_none() && matches!(parts(module, self.ty), Parts::Members(_));
        for rest in rests.chain(is_bare.then_some(&*dotted)) {
            descend(module, Selection { path: vec![], ty: self.ty }, rest, &mut found);
        }
        let at_offset = self.address(module).and_then(|address| {
            let offset = name.strip_prefix(&address)?.strip_prefix('.')?.parse().ok()?;
            let (path, ty) = layout::scalar_at(module, self.ty, offset)?;
            Some(Selection { path: path.into_iter().map(Some).collect(), ty })
        });
        found.extend(at_offset);
        found
    }

    /// A name for a part of it, which [`Variable::select`] reads back.
    pub fn name_of(self, module: &Module, path: &[Option<u32>]) -> Option<String> {
        self.spelled(module, path).or_else(|| {
            let indices: Vec<u32> = path.iter().copied().collect::<Option<_>>()?;
            let offset = layout::offset_of(module, self.ty, &indices)?;
            let is_scalar = layout::scalar_at(module, self.ty, offset)?.0 == indices;
            is_scalar.then_some(format!("{}.{offset}", self.address(module)?))
        })
    }

    fn spelled(self, module: &Module, path: &[Option<u32>]) -> Option<String> {
        let (mut name, mut ty) = (String::new(), self.ty);
        for &index in path {
            ty = match parts(module, ty) {
                Parts::Members(members) => {
                    match module.member_name(ty, index?) {
                        Some(member) => name += &format!(".{member}"),
                        None if members.len() == 1 => {}
                        None => return None,
                    }
                    *members.get(index? as usize)?
                }
                Parts::Components(component, _) => {
                    name += &format!(".{}", "xyzw".chars().nth(index? as usize)?);
                    component
                }
                Parts::Elements(element, _) => {
                    name.extend(index.map(|index| format!("[{index}]")));
                    element
                }
                Parts::None => return None,
            };
        }
        let is_bare = module.name(self.id).is_none() && self.block_name(module).is_some();
        match name.strip_prefix('.').filter(|_| is_bare) {
            Some(member) => Some(member.to_owned()),
            None => Some(self.label(module)? + &name),
        }
    }

    /// Its name and those of the members in it, for suggestions.
    pub fn names(self, module: &Module) -> Vec<String> {
        const MOST_PARTS: usize = 4096;
        let (mut paths, mut next) = (vec![(Path::new(), self.ty)], 0);
        while let Some((path, ty)) = paths.get(next).filter(|_| paths.len() < MOST_PARTS).cloned() {
            let longer = |index, ty| ([&path[..], &[index]].concat(), ty);
            match parts(module, ty) {
                _ if path.len() >= MAX_DEPTH => {}
                Parts::Members(members) => {
                    paths.extend((0..).zip(members).map(|(index, &ty)| longer(Some(index), ty)))
                }
                Parts::Elements(element, _) => paths.push(longer(None, element)),
                Parts::Components(..) | Parts::None => {}
            }
            next += 1;
        }
        paths.iter().filter_map(|(path, _)| self.name_of(module, path)).collect()
    }
}

/// What follows `start` in a name, if a step of the name ends there.
fn after<'n>(name: &'n str, start: &str) -> Option<&'n str> {
    name.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Follows the `rest` of a name from a selection.
fn descend(module: &Module, from: Selection, rest: &str, found: &mut Vec<Selection>) {
    if rest.is_empty() {
        return found.push(from);
    } else if from.path.len() >= MAX_DEPTH {
        return;
    }
    let mut step = |index: Option<u32>, ty: Id, rest: &str| {
        let path = [&from.path[..], &[index]].concat();
        descend(module, Selection { path, ty }, rest, found)
    };
    let subscript = rest.strip_prefix('[').and_then(|inner| inner.split_once(']'));
    let subscript = subscript.and_then(|(index, rest)| Some((index.parse::<u32>().ok()?, rest)));
    match (parts(module, from.ty), subscript) {
        (Parts::Members(members), _) => {
            let named = (0..).zip(members).find_map(|(index, &ty)| {
                match module.member_name(from.ty, index) {
                    Some(name) => Some((index, ty, after(rest.strip_prefix('.')?, &name)?)),
                    // WGSL compilers wrap each uniform in a block with one nameless member.
                    None => (members.len() == 1).then_some((index, ty, rest)),
                }
            });
            named.into_iter().for_each(|(index, ty, rest)| step(Some(index), ty, rest));
        }
        (Parts::Components(ty, length), Some((index, rest))) if index < length => {
            step(Some(index), ty, rest)
        }
        (Parts::Components(ty, length), None) => {
            let place = |letter| "xyzw".find(letter).or("rgba".find(letter)).map(|at| at as u32);
            let letters = rest.strip_prefix('.').unwrap_or_default().chars();
            let indices = letters.map(|letter| place(letter).filter(|&index| index < length));
            let swizzle: Vec<u32> = indices.collect::<Option<_>>().unwrap_or_default();
            swizzle.into_iter().for_each(|index| step(Some(index), ty, ""));
        }
        (Parts::Elements(ty, length), Some((index, rest))) if length.is_none_or(|n| index < n) => {
            step(Some(index), ty, rest)
        }
        (Parts::Elements(ty, _), None) => step(None, ty, rest),
        _ => {}
    }
}
