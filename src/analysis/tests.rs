//! Every transfer function against the interpreter, with denormals kept and flushed.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Some values, and facts that admit them all.
struct Cell {
    values: Vec<u64>,
    facts: Facts,
}

impl Cell {
    /// With `view`, only what an input of that kind could declare.
    fn new(size: Size, values: Vec<u64>, view: Option<Kind>) -> Cell {
        let each = values.iter().map(|&bits| Facts::constant(Scalar::new(size, bits)));
        let facts = each.reduce(|a, b| a.join(&b)).expect("a cell is not empty");
        let facts = match view {
            Some(Kind::Float) if facts.as_constant().is_none() => {
                Facts { known: 0, ones: 0, ..facts.declarable(Kind::Float) }
            }
            Some(kind) => facts.declarable(kind),
            None => facts,
        };
        Cell { values, facts }
    }
}

/// Checks the result of every choice of one value from each cell.
fn check(op: Op, n: Size, cells: &[&Cell], twins: bool) {
    let operands: Vec<&Facts> = cells.iter().map(|cell| &cell.facts).collect();
    let result = transfer(op, n, &operands, twins);
    let flushes = op.is_float() && evaluate(op, n, &operands).is_none();
    let mut bits = [0; MAX_OPERANDS];
    for mut choice in 0..cells.iter().map(|cell| cell.values.len()).product() {
        for (bits, cell) in bits.iter_mut().zip(cells) {
            *bits = cell.values[choice % cell.values.len()];
            choice /= cell.values.len();
        }
        if twins && bits[0] != bits[1] {
            continue;
        }
        for found in [Some(op.eval(n, &bits)), flushes.then(|| op.eval_flushing(n, &bits))]
            .into_iter()
            .flatten()
        {
            let admitted = result.admits(Scalar::new(result.size, found));
            assert!(
                admitted,
                "{op}@{n} of {bits:x?} is {found:#x}, outside\n{result:?}\nfor {operands:#?}"
            );
        }
    }
    assert_eq!(result.size, op.result().size_at(n));
}

/// Splits all values of a size of at most 16 bits, or the first 256 of a larger one, by their `key`.
fn partition(size: Size, view: Option<Kind>, key: impl Fn(u64) -> u64) -> Vec<Cell> {
    let mut values: Vec<u64> = (0..=if size <= Size::B16 { size.mask() } else { 255 }).collect();
    values.sort_by_key(|&bits| key(bits));
    values
        .chunk_by(|&a, &b| key(a) == key(b))
        .map(|cell| Cell::new(size, cell.to_vec(), view))
        .collect()
}

fn byte_partitions(size: Size) -> [Vec<Cell>; 6] {
    [
        partition(size, None, |x| x),
        partition(size, Some(Kind::Uint), |x| x / 11),
        partition(size, Some(Kind::Int), |x| (x + 20) % 256 / 37),
        partition(size, Some(Kind::Bool), |x| x & 0xa7),
        partition(size, None, |x| x & 0x43),
        partition(size, None, |x| x.leading_zeros().into()),
    ]
}

#[test]
fn every_operation_on_bytes_and_booleans() {
    const PAIRINGS: [[usize; 2]; 8] =
        [[1, 0], [3, 0], [0, 2], [1, 1], [2, 2], [3, 4], [4, 3], [5, 5]];
    for n in [Size::B1, Size::B8] {
        for &op in Op::ALL.iter().filter(|op| op.sizes().contains(&n) && op.arity() <= 2) {
            let partitions: Vec<_> =
                op.operands().iter().map(|slot| byte_partitions(slot.size_at(n))).collect();
            for [first, second] in PAIRINGS {
                for a in &partitions[0][first] {
                    match partitions.get(1) {
                        None => check(op, n, &[a], false),
                        Some(other) => {
                            other[second].iter().for_each(|b| check(op, n, &[a, b], false))
                        }
                    }
                }
            }
        }
    }
}

#[test]
fn every_unary_operation_on_halves() {
    let n = Size::B16;
    let in_order = |x: u64| if x < 0x8000 { 0x8000 + x } else { 0xffff - x };
    let partitions = [
        partition(n, Some(Kind::Float), |x| (in_order(x) + 3) / 7),
        partition(n, Some(Kind::Float), |x| x.div_ceil(1024)),
        partition(n, None, |x| in_order(x) / 4099),
        partition(n, Some(Kind::Float), |x| {
            (Scalar::new(n, x).float().fract() == 0.0 && x << 49 != 0).into()
        }),
    ];
    for &op in
        Op::ALL.iter().filter(|op| op.arity() == 1 && op.is_float() && op.sizes().contains(&n))
    {
        partitions.iter().flatten().for_each(|cell| check(op, n, &[cell], false));
    }
}

/// A value for a slot from two random numbers, most often at or next to an edge.
fn sample(kind: Kind, size: Size, (class, random): (u8, u64)) -> u64 {
    let float = |x: f64| Scalar::from_float(size, x).bits();
    let edges = [
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        128.0,
        size.min_normal(),
        size.float_max().sqrt(),
        size.float_max(),
        f64::INFINITY,
    ];
    let edge = edges[(random >> 8) as usize % edges.len()];
    let sign = if random >> 2 & 3 == 0 { size.sign_bit() } else { 0 };
    let bits = match (kind, class) {
        (_, 0) => random,
        (Kind::Float, 1..=3) => float(edge) | sign,
        (Kind::Float, 4) => (float(edge) + random % 3).wrapping_sub(1) | sign,
        (Kind::Float, _) => float((random >> 8) as f64 / 2f64.powi(54)) | sign,
        (_, 1..=3) => random % 34,
        (_, 4) => (random % 5).wrapping_neg(),
        _ => ((1u64 << ((random >> 8) % u64::from(size.bits()))) + random % 3).wrapping_sub(1),
    };
    bits & size.mask()
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_operation_at_every_size(
        seeds in prop::array::uniform4((prop::collection::vec((0..7u8, any::<u64>()), 1..4), any::<bool>())),
    ) {
        for (&op, &n) in Op::ALL.iter().flat_map(|op| op.sizes().iter().map(move |n| (op, n))) {
            let cell = |(slot, (seeds, declared)): (&crate::ir::Slot, &(Vec<_>, bool))| {
                let values = seeds.iter().map(|&seed| sample(slot.kind, slot.size_at(n), seed)).collect();
                Cell::new(slot.size_at(n), values, declared.then_some(slot.kind))
            };
            let cells: Vec<Cell> = op.operands().iter().zip(&seeds).map(cell).collect();
            let mut cells: Vec<&Cell> = cells.iter().collect();
            check(op, n, &cells, false);
            if op.commutes() {
                cells[1] = cells[0];
                check(op, n, &cells, true);
            }
        }
    }
}

#[test]
fn what_should_be_decided_is() {
    let decided = |text: &str| {
        let program: Program = text.parse().unwrap_or_else(|error| panic!("{error}"));
        facts(&program)[program.outputs[0].value.index()]
            .as_constant()
            .map(|truth| truth.bits() != 0)
    };
    for text in [
        "(inot (flt (ffma x x (fmul y y)) 0.0))",
        "(fge 1.0 (ffma (fsat x) 0.5 0.5))",
        "(fge (fmax x 0.0) 0.0)",
        "(flt (u2f32 (iand x 0xff)) 256.0)",
        "(inot (fge (fsin x) 1.01))",
        "(fneu (fadd (fabs x) 1.0) 0.0)",
        "(fge (ior (ushr x 9) 0x3f800000) 1.0)",
        "(feq (fsat (fadd (b2f32 c) 1.0)) 1.0)",
        "(inot (flt x nan))",
        "(ult (f2u32 (fmul (fsat x) 255.0)) 256)",
        "(ieq (iand (iadd (ishl x 4) (imul y 8)) 7) 0)",
        "(ine (ior x 1) (ishl y 1))",
        "(ult (umod x 10) 10)",
        "(ilt (ishr x 24) 128)",
        "(ige (ineg (b2i32 c)) -1)",
        "(ult (bcsel c 3 (extract_u8 x 1)) 256)",
    ] {
        assert_eq!(decided(text), Some(true), "{text}");
    }
    // The hardware's sine may pass 1, and a denormal may be flushed.
    for text in [
        "(input x f32 finite) (fge 1.0 (fsin x))",
        "(input x f32 (range 1e-40 1.0)) (flt 0.0 x)",
        "(fge (fabs x) 0.0)",
    ] {
        assert_eq!(decided(text), None, "{text}");
    }
}
