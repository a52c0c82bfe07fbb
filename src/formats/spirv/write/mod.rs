//! Writes rewritten entry points, and puts them into a copy of the module.

mod block;
mod control;
mod declarations;
mod expand;
mod live;
mod precision;
mod precompute;
mod rewrite;
mod rotations;
mod scalars;
mod schedule;
mod style;
mod values;

use spirv::Op as Spv;

use self::control::Function;
use self::declarations::Declarations;
pub(crate) use self::expand::can_express;
pub(super) use self::rewrite::{Rewrite, fits};
pub(crate) use self::style::{Fusion, Hoist, Order, Pull, Style};
use super::binary::{self, BOUND_WORD, Id, Inst, VERSION_WORD};
use super::module::{Module, is_note};
use super::{MAX_ID_BOUND, Obstacle};
use crate::formats::host::{Precompute, PrecomputedBlock};
use crate::hash::{Map, Set};

/// From this version on, an entry point lists every global variable that it uses.
const VERSION_1_4: u32 = 0x0001_0400;

/// A module that has been written.
pub(crate) struct NewModule {
    pub words: Vec<u32>,
    pub precomputed: Option<PrecomputedBlock>,
}

pub(super) fn module(
    module: &Module,
    rewrites: &mut [Rewrite],
    style: &Style,
    place: Option<Precompute>,
) -> Result<NewModule, Obstacle> {
    let mut declarations = Declarations::new(module);
    let room = style.most_precomputed.unwrap_or(usize::MAX);
    let precomputed = place.map(|place| precompute::precompute(module, rewrites, place, room));
    let block = precomputed.as_ref().filter(|block| block.bytes() > 0);
    declarations.precomputed = block.map(|block| block::declare(&mut declarations, block));
    let mut written = Map::default();
    for rewrite in &*rewrites {
        let function = control::function(rewrite, &mut declarations, style)?;
        declarations.relax_moves(&function.words);
        written.insert(rewrite.flat.function, function);
    }
    if declarations.bound > MAX_ID_BOUND {
        return Err(Obstacle::OutOfIds);
    }
    let inlined = inlined_functions(module, &written);
    let replaced =
        inlined.iter().flat_map(|function| &module.insts[module.functions[function].clone()]);
    let mut removed: Set<Id> = replaced
        .filter_map(|&inst| defined_id(inst))
        .filter(|id| !written.contains_key(id))
        .collect();

    let mut words = module.header.to_vec();
    words[BOUND_WORD] = declarations.bound;
    for &inst in &module.insts[..module.preamble] {
        declarations.flush_before(Some(inst), &mut words);
        let lists_globals = inst.is(Spv::EntryPoint) && module.header[VERSION_WORD] >= VERSION_1_4;
        if lists_globals && written.contains_key(&inst.operands()[1]) {
            let added = declarations.precomputed;
            binary::push(&mut words, inst.opcode(), &[inst.operands(), added.as_slice()]);
        } else if !(is_note(inst) && removed.contains(&inst.operands()[0])) {
            words.extend(inst.words);
        }
    }
    declarations.flush_before(None, &mut words);
    let mut next = module.preamble;
    while let Some(&inst) = module.insts.get(next) {
        match inst.result().filter(|(_, id)| inst.is(Spv::Function) && inlined.contains(id)) {
            Some((_, function)) => {
                words.extend(written.get(&function).into_iter().flat_map(|new| &new.words));
                next = module.functions[&function].end;
            }
            None => {
                words.extend(inst.words);
                next += 1;
            }
        }
    }
    words.extend(declarations.functions);
    // An id that an unknown instruction needs can be redefined once, if its old definition is
    // removed.
    if !written.values().flat_map(|function| &function.pinned).all(|id| removed.remove(id)) {
        return Err(Obstacle::UnknownInstructionCopied);
    }
    Ok(NewModule { words, precomputed })
}

fn defined_id(inst: Inst) -> Option<Id> {
    if inst.is(Spv::Label) {
        inst.operands().first().copied()
    } else {
        inst.result().map(|(_, id)| id)
    }
}

/// The rewritten functions, and the inlined ones that are now dead.
fn inlined_functions(module: &Module, written: &Map<Id, Function>) -> Set<Id> {
    let reachable = |mut pending: Vec<Id>| {
        let mut found = Set::default();
        while let Some(function) = pending.pop() {
            if let Some(range) = module.functions.get(&function).filter(|_| found.insert(function))
            {
                let calls =
                    module.insts[range.clone()].iter().filter(|inst| inst.is(Spv::FunctionCall));
                pending.extend(calls.filter_map(|call| call.operands().first()));
            }
        }
        found
    };
    let inlined = reachable(written.keys().copied().collect());
    let others = module.functions.keys().filter(|function| !inlined.contains(function));
    let extended =
        module.insts[..module.preamble].iter().filter(|&&inst| module.set_of(inst).is_some());
    let named = extended
        .flat_map(|inst| inst.operands().iter().skip(2))
        .filter(|id| !written.contains_key(id));
    let needed = reachable(others.chain(named).copied().collect());
    inlined
        .into_iter()
        .filter(|function| written.contains_key(function) || !needed.contains(function))
        .collect()
}
