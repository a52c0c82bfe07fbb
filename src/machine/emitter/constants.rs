//! Loads the constants that are not immediates: each once, packed into registers, and `k` and
//! `-k` together wherever a user can negate.

use smallvec::SmallVec;

use super::code::{Code, Origin};
use crate::hash::{Map, Set};
use crate::machine::description::{Opcode, Ty};
use crate::machine::lowering::{Id, Instruction, Layout, Load, Place, Source};

pub(super) fn load(code: &mut Code) {
    let machine = code.graph.machine;
    let order = std::mem::take(&mut code.order);
    let loads: Vec<SmallVec<[(usize, Load); 2]>> =
        order.iter().map(|&id| machine.loads(&code[id]).collect()).collect();
    // A constant that some user cannot negate is loaded with its own sign.
    let fixed = loads.iter().flatten().filter(|(_, load)| !load.negatable);
    let fixed: Set<(u8, u64)> = fixed.map(|(_, load)| load.key()).collect();

    let mut pool = Pool::default();
    for (id, loads) in order.into_iter().zip(loads) {
        for (slot, load) in loads {
            let bytes = load.ty.bytes();
            let signs = [load.bits, load.ty.negate(load.bits)];
            let needed_anyway = signs.into_iter().find(|&bits| fixed.contains(&(bytes, bits)));
            let bits = needed_anyway.unwrap_or(load.key().1);
            let value = pool.find_or_load(code, bits, load.ty);
            let offset = code[value].layout.offset;
            let source = &mut code.graph.instructions[id].sources[slot];
            source.place = Place::Register { value, offset, stride: 0 };
            source.modifiers.negate ^= bits != load.bits;
        }
        code.order.push(id);
    }
}

#[derive(Default)]
struct Pool {
    loaded: Map<(u8, u64), Id>,
    /// The last load, and the bytes of its register that are taken.
    last: Option<(Id, u8)>,
}

impl Pool {
    fn find_or_load(&mut self, code: &mut Code, bits: u64, ty: Ty) -> Id {
        *self.loaded.entry((ty.bytes(), bits)).or_insert_with(|| {
            let slot = ty.bytes().max(4);
            let room = self.last.map(|(last, taken)| (last, taken.next_multiple_of(slot)));
            let room =
                room.filter(|&(_, offset)| u32::from(offset) < code.graph.machine.register_bytes());
            // An integer `mov` copies bits whatever the denormal mode. There are no byte immediates.
            let raw = Ty::raw(ty.bytes().max(2));
            let offset = room.map_or(0, |room| room.1);
            let load = Instruction {
                layout: Layout { width: raw.bytes(), stride: raw.bytes(), offset, fixed: true },
                tied: room.map(|room| room.0),
                ..Instruction::new(Opcode::Mov, raw, [Source::new(Place::Immediate(bits), raw)])
            };
            let id = code.push(load, Origin::Constant);
            code.order.push(id);
            self.last = Some((id, offset + slot));
            id
        })
    }
}
