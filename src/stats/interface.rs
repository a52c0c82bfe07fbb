//! What a pipeline has to know about a module: its entry points and its descriptors.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};

use ash::vk::{DescriptorType, ShaderStageFlags};
use spirv::{Decoration, Dim, ExecutionModel, MAGIC_NUMBER, Op, StorageClass};

use super::Error;

const HEADER_WORDS: usize = 5;
/// The descriptors that an array without a length is given.
const UNSIZED_LENGTH: u32 = 16;
const MALFORMED: Error = Error::Module("it is not valid SPIR-V");

pub struct Interface {
    /// In the host's byte order.
    pub words: Vec<u32>,
    pub entries: Vec<Entry>,
    /// By set and binding.
    pub descriptors: BTreeMap<(u32, u32), Descriptor>,
}

pub struct Entry {
    pub name: CString,
    pub stage: ShaderStageFlags,
    pub stage_name: &'static str,
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub kind: DescriptorType,
    pub count: u32,
}

/// What the declarations so far say about each id.
#[derive(Default)]
struct Ids {
    /// The first operand of a decoration, or 0.
    decorations: HashMap<(u32, Decoration), u32>,
    constants: HashMap<u32, u32>,
    /// The descriptors that a value of a type needs, or that a pointer type points to.
    types: HashMap<u32, Descriptor>,
}

impl Interface {
    pub fn read(mut words: Vec<u32>) -> Result<Interface, Error> {
        if words.first() == Some(&MAGIC_NUMBER.swap_bytes()) {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        let is_module = words.first() == Some(&MAGIC_NUMBER);
        let mut rest = words.get(HEADER_WORDS..).filter(|_| is_module).ok_or(MALFORMED)?;
        let (mut ids, mut entries, mut descriptors) = (Ids::default(), Vec::new(), BTreeMap::new());
        while let Some(&first) = rest.first() {
            let operands = rest.get(1..(first >> 16) as usize).ok_or(MALFORMED)?;
            rest = &rest[1 + operands.len()..];
            match (Op::from_u32(first & 0xffff), operands) {
                (Some(Op::EntryPoint), [model, _, name @ ..]) => entries.push(entry(*model, name)?),
                (Some(Op::Variable), &[ty, id, class, ..]) => {
                    if let Some((place, new)) = ids.variable(ty, id, class)? {
                        let known = descriptors.entry(place).or_insert(new);
                        *known = shared(*known, new)?;
                    }
                }
                (Some(op), _) => ids.declare(op, operands),
                (None, _) => {}
            }
        }
        if entries.is_empty() {
            return Err(Error::Module("it has no entry point"));
        }
        Ok(Interface { words, entries, descriptors })
    }
}

fn entry(model: u32, name: &[u32]) -> Result<Entry, Error> {
    let (stage, stage_name) = match ExecutionModel::from_u32(model) {
        Some(ExecutionModel::Vertex) => (ShaderStageFlags::VERTEX, "VS"),
        Some(ExecutionModel::Fragment) => (ShaderStageFlags::FRAGMENT, "FS"),
        Some(ExecutionModel::GLCompute) => (ShaderStageFlags::COMPUTE, "CS"),
        _ => return Err(Error::Module("only vertex, fragment and compute shaders compile alone")),
    };
    let bytes: Vec<u8> = name.iter().flat_map(|word| word.to_le_bytes()).collect();
    let name = CStr::from_bytes_until_nul(&bytes).map_err(|_| MALFORMED)?.to_owned();
    Ok(Entry { name, stage, stage_name })
}

/// The descriptor for two variables with one binding. HLSL gives a texture and its sampler the same.
fn shared(a: Descriptor, b: Descriptor) -> Result<Descriptor, Error> {
    let combined = DescriptorType::COMBINED_IMAGE_SAMPLER;
    let is_part =
        |kind| [DescriptorType::SAMPLER, DescriptorType::SAMPLED_IMAGE, combined].contains(&kind);
    let kind = match (a.kind, b.kind) {
        (a, b) if a == b => a,
        (a, b) if is_part(a) && is_part(b) => combined,
        _ => return Err(Error::Module("it has two kinds of descriptor on one binding")),
    };
    Ok(Descriptor { kind, count: a.count.max(b.count) })
}

impl Ids {
    fn declare(&mut self, op: Op, operands: &[u32]) {
        let one = |kind| Some(Descriptor { kind, count: 1 });
        let array = |element: u32, length: u32| {
            let element = self.types.get(&element)?;
            Some(Descriptor { count: element.count.saturating_mul(length), ..*element })
        };
        let descriptor = match (op, operands) {
            (Op::Decorate, &[id, decoration, ref rest @ ..]) => {
                let value = rest.first().copied().unwrap_or(0);
                self.decorations.extend(Decoration::from_u32(decoration).map(|d| ((id, d), value)));
                None
            }
            (Op::Constant | Op::SpecConstant, &[_, id, value, ..]) => {
                self.constants.insert(id, value);
                None
            }
            (Op::TypeImage, &[_, _, dimensions, _, _, _, sampled, ..]) => {
                one(match (Dim::from_u32(dimensions), sampled == 2) {
                    (Some(Dim::DimSubpassData), _) => DescriptorType::INPUT_ATTACHMENT,
                    (Some(Dim::DimBuffer), true) => DescriptorType::STORAGE_TEXEL_BUFFER,
                    (Some(Dim::DimBuffer), false) => DescriptorType::UNIFORM_TEXEL_BUFFER,
                    (_, true) => DescriptorType::STORAGE_IMAGE,
                    (_, false) => DescriptorType::SAMPLED_IMAGE,
                })
            }
            (Op::TypeSampledImage, &[_, image]) => match self.types.get(&image) {
                Some(image) if image.kind == DescriptorType::UNIFORM_TEXEL_BUFFER => Some(*image),
                _ => one(DescriptorType::COMBINED_IMAGE_SAMPLER),
            },
            (Op::TypeSampler, [_]) => one(DescriptorType::SAMPLER),
            (Op::TypeStruct, &[id, ..]) => {
                let is_storage = self.decorations.contains_key(&(id, Decoration::BufferBlock));
                one(match is_storage {
                    true => DescriptorType::STORAGE_BUFFER,
                    false => DescriptorType::UNIFORM_BUFFER,
                })
            }
            (Op::TypeArray, &[_, element, length]) => {
                array(element, self.constants.get(&length).copied().unwrap_or(UNSIZED_LENGTH))
            }
            (Op::TypeRuntimeArray, &[_, element]) => array(element, UNSIZED_LENGTH),
            (Op::TypePointer, &[_, _, pointee]) => array(pointee, 1),
            _ => None,
        };
        self.types.extend(descriptor.map(|descriptor| (operands[0], descriptor)));
    }

    /// The set, the binding and the descriptor of a variable, if it has a binding.
    fn variable(&self, ty: u32, id: u32, class: u32) -> Result<Option<Bound>, Error> {
        let decoration = |wanted| self.decorations.get(&(id, wanted)).copied();
        let Some(binding) = decoration(Decoration::Binding) else { return Ok(None) };
        let unknown = Error::Module("it has a descriptor that needs an extension");
        let mut descriptor = *self.types.get(&ty).ok_or(unknown)?;
        if class == StorageClass::StorageBuffer as u32 {
            descriptor.kind = DescriptorType::STORAGE_BUFFER;
        }
        Ok(Some(((decoration(Decoration::DescriptorSet).unwrap_or(0), binding), descriptor)))
    }
}

type Bound = ((u32, u32), Descriptor);

#[cfg(test)]
mod tests {
    use super::*;

    fn module() -> Vec<u32> {
        let source = "
            @group(0) @binding(1) var<uniform> scale: vec4f;
            @group(2) @binding(0) var<storage, read_write> data: array<vec4f>;
            @group(1) @binding(3) var picture: texture_2d<f32>;
            @group(1) @binding(4) var nearest: sampler;
            @compute @workgroup_size(1) fn fill() { data[0] = scale; }
            @fragment fn draw() -> @location(0) vec4f {
                return textureSample(picture, nearest, scale.xy);
            }";
        eggshade::compile_wgsl(source).unwrap()
    }

    #[test]
    fn the_layout_has_every_entry_point_and_binding() {
        let interface = Interface::read(module()).unwrap();
        let entries = interface.entries.iter().map(|entry| (&*entry.name, entry.stage_name));
        assert_eq!(entries.collect::<Vec<_>>(), [(c"fill", "CS"), (c"draw", "FS")]);
        let expected = [
            ((0, 1), DescriptorType::UNIFORM_BUFFER),
            ((1, 3), DescriptorType::SAMPLED_IMAGE),
            ((1, 4), DescriptorType::SAMPLER),
            ((2, 0), DescriptorType::STORAGE_BUFFER),
        ];
        assert!(interface.descriptors.iter().map(|(&place, own)| (place, own.kind)).eq(expected));
    }

    #[test]
    fn a_damaged_module_is_read_or_refused_without_a_panic() {
        let (words, mut rng) = (module(), fastrand::Rng::with_seed(1));
        let is_refused = |_: &u32| {
            let mut damaged = words.clone();
            damaged[rng.usize(..words.len())] = rng.u32(..8) << 16 | rng.u32(..80);
            Interface::read(damaged).is_err()
        };
        assert!((1..20_000).contains(&(0..20_000).filter(is_refused).count()));
    }
}
