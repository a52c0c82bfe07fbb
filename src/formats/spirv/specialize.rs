//! Turns specialization constants into ordinary ones.

use spirv::{BuiltIn, Decoration, ExecutionMode, Op as Spv};

use super::binary::{self, Id, Inst};
use super::module::Module;
use crate::formats::assumptions::{Assumption, AssumptionError, Assumptions, Claim};
use crate::hash::Map;
use crate::ir::{Kind, Scalar, Type};

pub(super) struct Constant {
    id: Id,
    ty: Type,
    /// Its `SpecId`, and its name if it has one.
    pub names: Vec<String>,
}

pub(super) fn constants(module: &Module) -> impl Iterator<Item = Constant> {
    module.insts[..module.preamble].iter().filter_map(|inst| {
        let (ty, id) = inst.result()?;
        let number = module.decoration(id, Decoration::SpecId)?.to_string();
        let names = [number].into_iter().chain(module.name(id)).collect();
        Some(Constant { id, ty: module.types.cells(ty)[0].scalar()?, names })
    })
}

/// The values that the assumptions give to a module's constants.
pub(super) fn values(
    module: &Module,
    assumptions: &Assumptions,
) -> Result<Map<Id, (Type, Scalar)>, AssumptionError> {
    let mut values = Map::default();
    for Constant { id, ty, names } in constants(module) {
        let mut first: Option<(&Assumption, Scalar)> = None;
        for own in assumptions.constants.iter().filter(|own| names.contains(&own.name)) {
            let Claim::Values(words) = &own.claim else { continue };
            let value = own.value(&words[0], ty)?;
            if (value.bits() == 0 || ty.kind == Kind::Int && value.int() < 0) && is_size(module, id)
            {
                return Err(own.misfit(
                    "it is the size of an array or a workgroup, so it must be at least 1",
                ));
            }
            let &mut (earlier, agreed) = first.get_or_insert((own, value));
            if value != agreed {
                return Err(own.contradicts(earlier));
            }
            values.insert(id, (ty, value));
        }
    }
    Ok(values)
}

fn is_size(module: &Module, constant: Id) -> bool {
    let is_workgroup =
        |id| module.decoration(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
    module.insts[..module.preamble].iter().any(|inst| match (inst.op(), inst.operands()) {
        (Some(Spv::TypeArray), &[_, _, length]) => length == constant,
        (Some(Spv::ExecutionModeId), [_, mode, sizes @ ..]) => {
            *mode == ExecutionMode::LocalSizeId as u32 && sizes.contains(&constant)
        }
        (Some(Spv::SpecConstantComposite), sizes) => {
            sizes.contains(&constant) && inst.result().is_some_and(|(_, id)| is_workgroup(id))
        }
        _ => false,
    })
}

/// The module with its constants fixed, if the assumptions name any. What is computed from them
/// stays a specialization constant, which the reader evaluates.
pub(crate) fn specialize(
    words: &[u32],
    assumptions: &Assumptions,
) -> Result<Option<Vec<u32>>, AssumptionError> {
    // The reader reports what is wrong with a module.
    let module = (!assumptions.constants.is_empty()).then(|| Module::read(words).ok()).flatten();
    let Some(module) = module else { return Ok(None) };
    let values = values(&module, assumptions)?;
    let is_fixed_id = |inst: Inst| {
        inst.is(Spv::Decorate)
            && matches!(*inst.operands(), [id, own, _]
                if own == Decoration::SpecId as u32 && values.contains_key(&id))
    };
    let mut new = module.header.to_vec();
    for &inst in module.insts.iter().filter(|&&inst| !is_fixed_id(inst)) {
        match inst.result().and_then(|(_, id)| values.get(&id)) {
            Some(&(ty, value)) => {
                let (op, literal) = binary::constant_words(ty, value);
                binary::push(&mut new, op as u32, &[&inst.words[1..3], &literal]);
            }
            None => new.extend(inst.words),
        }
    }
    Ok((!values.is_empty()).then_some(new))
}
