//! Keeps mediump values mediump on their way through new instructions.
//!
//! The writer makes phis, selects and composites where the module had variables and vectors. Without
//! `RelaxedPrecision` on them, a driver would widen each mediump value that passes through.

use spirv::{Decoration, Op as Spv};

use crate::formats::spirv::binary::Id;
use crate::hash::{Map, Set};
use crate::ir::{Scalar, Type};

#[derive(Debug, Default)]
pub(super) struct Precisions {
    /// The ids that have `RelaxedPrecision`.
    mediump: Set<Id>,
    /// The constants that a half holds exactly, which may go through either precision.
    halves: Set<Id>,
}

impl Precisions {
    pub(super) fn note(&mut self, id: Id, decoration: &[u32]) {
        self.mediump.extend((decoration[0] == Decoration::RelaxedPrecision as u32).then_some(id));
    }

    pub(super) fn note_constant(&mut self, id: Id, ty: Type, value: Scalar) {
        self.halves.extend((ty == Type::F32 && value.fits_a_half()).then_some(id));
    }

    /// The undecorated instructions of a function that move mediump values and nothing wider.
    pub(super) fn mediump_moves(&self, mut function: &[u32]) -> Vec<Id> {
        let mut moves: Vec<(Id, Vec<Id>)> = Vec::new();
        while let Some(&first) = function.first() {
            let (words, rest) = function.split_at((first >> 16) as usize);
            let moved = match Spv::from_u32(first & 0xffff) {
                Some(Spv::CompositeExtract) => Some(vec![words[3]]),
                Some(Spv::CompositeConstruct) => Some(words[3..].to_vec()),
                Some(Spv::Select) => Some(words[4..].to_vec()),
                Some(Spv::Phi) => Some(words[3..].iter().copied().step_by(2).collect()),
                _ => None,
            };
            moves.extend(moved.map(|moved| (words[2], moved)));
            function = rest;
        }
        moves.retain(|(id, _)| !self.mediump.contains(id));

        // Phis form cycles, so both kinds of value are followed forwards until nothing changes.
        let mut users: Map<Id, Vec<Id>> = moves.iter().map(|(id, _)| (*id, Vec::new())).collect();
        let (mut narrow, mut wide) = (Vec::new(), Vec::new());
        for (id, moved) in moves.iter().flat_map(|(id, all)| all.iter().map(move |one| (*id, one)))
        {
            match users.get_mut(moved) {
                Some(users) => users.push(id),
                None if self.mediump.contains(moved) => narrow.push(id),
                None if self.halves.contains(moved) => {}
                None => wide.push(id),
            }
        }
        let [narrow, wide] = [narrow, wide].map(|mut pending| {
            let mut reached = Set::default();
            while let Some(id) = pending.pop() {
                pending.extend(users[&id].iter().filter(|_| !reached.contains(&id)));
                reached.insert(id);
            }
            reached
        });
        let ids = moves.into_iter().map(|(id, _)| id);
        ids.filter(|id| narrow.contains(id) && !wide.contains(id)).collect()
    }
}
