//! Measures the call tree, so that one that is too large is refused before any of it is inlined.

use spirv::Op as Spv;

use crate::formats::spirv::binary::{Id, Inst};
use crate::formats::spirv::module::Module;
use crate::formats::spirv::{MAX_INLINED_SIZE, SpirvError};
use crate::hash::{Map, Set};

/// Checks that the entry points, with every call inlined, are within [`MAX_INLINED_SIZE`].
/// An instruction counts as its operands and the scalars of its result.
pub(in crate::formats::spirv) fn check_inlined_size(module: &Module) -> Result<(), SpirvError> {
    let callee = |inst: &Inst| {
        let function = *inst.operands().first().filter(|_| inst.is(Spv::FunctionCall))?;
        module.functions.contains_key(&function).then_some(function)
    };
    let (mut sizes, mut entered) = (Map::<Id, usize>::default(), Set::default());
    let mut total = 0usize;
    for point in &module.entry_points {
        // A function is on the stack twice: first to push its callees, then to add up their sizes.
        let mut pending = vec![(point.function, false)];
        while let Some((function, callees_are_done)) = pending.pop() {
            let insts = &module.insts[module.functions[&function].clone()];
            if callees_are_done {
                let size = |inst: &Inst| {
                    // A recursive call has no size yet. The reader refuses it later.
                    let inlined = callee(inst).and_then(|callee| sizes.get(&callee));
                    let scalars = inst.result().map_or(0, |(ty, _)| module.types.cells(ty).len());
                    inlined.unwrap_or(&0).saturating_add(1 + inst.operands().len() + scalars)
                };
                sizes.insert(function, insts.iter().map(size).fold(0, usize::saturating_add));
            } else if entered.insert(function) {
                pending.push((function, true));
                pending.extend(insts.iter().filter_map(callee).map(|callee| (callee, false)));
            }
        }
        total = total.saturating_add(sizes[&point.function]);
        if total > MAX_INLINED_SIZE {
            let start = module.insts[module.functions[&point.function].start];
            return Err(SpirvError::too_large(start.offset));
        }
    }
    Ok(())
}
