use crate::cost::target::{Machine, Simd, Target};
use crate::ir::{Op, Size};

#[test]
fn every_opcode_is_lowered_wherever_its_types_exist() {
    for name in Target::NAMES {
        let machine = Machine::new(name.parse().unwrap(), Simd::Sixteen);
        for (op, n) in Op::ALL.iter().flat_map(|&op| op.sizes().iter().map(move |&n| (op, n))) {
            let wide =
                op.operands().iter().chain([&op.result()]).any(|slot| slot.size_at(n) == Size::B64);
            assert_eq!(machine.supports(op, n), !wide || name == "skl", "{op}@{n:?} on {name}");
        }
    }
}
