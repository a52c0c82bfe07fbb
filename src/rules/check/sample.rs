//! Testing an instance on edge and random values.

use fastrand::Rng;

use super::claim::{Claim, Mode, Violation};
use crate::hash::Set;
use crate::ir::{Scalar, Size};
use crate::rules::{Instance, Part};

/// The most combinations of edge values that are tried in order, before random ones.
const MAX_GRID: usize = 1500;
/// The most bits that an instance's variables may have for every value to be tried.
const MAX_EXHAUSTIVE_BITS: u32 = 18;

/// Tries `draws` random values after the edges. Returns whether any met the conditions.
pub(super) fn sample(claim: &Claim, draws: usize) -> Result<bool, Violation> {
    let mut sampler = Sampler::new(claim);
    // The last values that met the conditions: a small change to them often does too.
    let mut admitted: Option<Vec<u64>> = None;
    let grid = sampler.grid();
    let mut values = vec![0; claim.instance.variables.len()];
    for round in 0..grid.iter().product::<usize>() + draws {
        if !sampler.set_to_grid_point(&grid, round, &mut values) {
            sampler.draw(admitted.as_deref().filter(|_| round % 2 == 0), &mut values);
        }
        claim.violation(&values).map_or(Ok(()), Err)?;
        if claim.admits(&values, Mode::Keep) {
            admitted.get_or_insert_default().clone_from(&values);
        }
    }
    Ok(admitted.is_some())
}

/// Tries the given values, and then those that differ from them in one variable. A counterexample
/// over the reals may vanish when it is rounded to floats, while a neighbour does not.
pub(super) fn near(claim: &Claim, centre: &[u64]) -> Option<Violation> {
    let (mut sampler, mut values) = (Sampler::new(claim), centre.to_vec());
    (0..super::DRAWS).find_map(|_| {
        let violation = claim.violation(&values);
        sampler.draw(Some(centre), &mut values);
        violation
    })
}

/// Tries every value, if there are few enough.
pub(super) fn exhaust(claim: &Claim) -> Option<Result<(), Violation>> {
    let sizes = &claim.instance.variables;
    let bits = Some(sizes.iter().map(|size| size.bits()).sum::<u32>())
        .filter(|&b| b <= MAX_EXHAUSTIVE_BITS)?;
    let mut values = vec![0; sizes.len()];
    Some((0..1_u64 << bits).try_for_each(|mut all| {
        for (value, size) in values.iter_mut().zip(sizes) {
            *value = all & size.mask();
            all >>= size.bits();
        }
        claim.violation(&values).map_or(Ok(()), Err)
    }))
}

/// Different random values that meet the conditions.
pub(super) fn admitted(claim: &Claim) -> impl Iterator<Item = Vec<u64>> {
    let (mut sampler, mut seen) = (Sampler::new(claim), Set::default());
    let mut last: Option<Vec<u64>> = None;
    let mut values = vec![0; claim.instance.variables.len()];
    (0..super::DRAWS_WITHOUT_PROOF).filter_map(move |round| {
        sampler.draw(last.as_deref().filter(|_| round % 2 == 0), &mut values);
        let is_new = claim.admits(&values, Mode::Keep) && seen.insert(values.clone());
        is_new.then(|| last.insert(values.clone()).clone())
    })
}

impl Instance {
    /// Up to `count` different values of the variables that meet the conditions, ordinary ones first.
    pub(crate) fn examples(&self, count: usize) -> Vec<Vec<u64>> {
        let claim = Claim::new(self, self.liberties);
        let mut examples: Vec<_> = admitted(&claim).take(16 * count).collect();
        examples.sort_by_cached_key(|values| {
            let is_special = |(index, &bits): (usize, &u64)| {
                let value = Scalar::new(self.variables[index], bits);
                let ordinary = match claim.float_variables[index] {
                    true => {
                        (0.1..10.0).contains(&value.float().abs()) && value.float().abs() != 1.0
                    }
                    false => (2..1 << 15).contains(&bits),
                };
                !ordinary || values[..index].contains(&bits)
            };
            values.iter().enumerate().filter(|&value| is_special(value)).count()
        });
        examples.truncate(count);
        examples
    }
}

struct Sampler<'c> {
    claim: &'c Claim<'c>,
    /// For each variable, its edge values, the most useful first.
    edges: Vec<Vec<u64>>,
    rng: Rng,
}

impl<'c> Sampler<'c> {
    fn new(claim: &'c Claim) -> Self {
        let nodes = || claim.instance.patterns().flat_map(|pattern| &pattern.nodes);
        let edges = (claim.instance.variables.iter().zip(&claim.float_variables))
            .map(|(&size, &float)| {
                let mut edges = if float { float_edges(size) } else { integer_edges(size) };
                for node in nodes().filter(|node| node.size == size) {
                    if let Part::Constant(bits) = node.part {
                        let (above, below) = (bits.wrapping_add(1), bits.wrapping_sub(1));
                        edges.extend([bits, above, below, bits ^ size.sign_bit()]);
                    }
                }
                let (mut seen, mask) = (Set::default(), size.mask());
                edges.iter().map(|bits| bits & mask).filter(|&bits| seen.insert(bits)).collect()
            })
            .collect();
        Sampler { claim, edges, rng: Rng::with_seed(1) }
    }

    /// How many edges of each variable the grid has.
    fn grid(&self) -> Vec<usize> {
        let with_at_most = |most: usize| self.edges.iter().map(move |edges| edges.len().min(most));
        let fits = |&most: &usize| with_at_most(most).fold(1, usize::saturating_mul) <= MAX_GRID;
        with_at_most((1..=64).rev().find(fits).unwrap_or(1)).collect()
    }

    fn set_to_grid_point(&self, grid: &[usize], mut point: usize, values: &mut [u64]) -> bool {
        for ((value, edges), count) in values.iter_mut().zip(&self.edges).zip(grid) {
            *value = edges[point % count];
            point /= count;
        }
        point == 0
    }

    /// Draws every variable, or changes one of those in `near`.
    fn draw(&mut self, near: Option<&[u64]>, values: &mut [u64]) {
        let mut changed = 0..values.len();
        if let Some(near) = near.filter(|near| !near.is_empty()) {
            values.copy_from_slice(near);
            changed.start = self.rng.usize(changed.clone());
            changed.end = changed.start + 1;
        }
        for variable in changed {
            values[variable] =
                self.value(variable, values) & self.claim.instance.variables[variable].mask();
        }
    }

    fn value(&mut self, variable: usize, values: &[u64]) -> u64 {
        let (size, rng) = (self.claim.instance.variables[variable], &mut self.rng);
        let (edges, other) = (&self.edges[variable], values[rng.usize(..values.len())]);
        let float = |x: f64| Scalar::from_float(size, x).bits();
        let (bits, shift) = (size.bits(), rng.u32(..size.bits()));
        match (rng.u8(..10), self.claim.float_variables[variable]) {
            (0..3, _) => edges[rng.usize(..edges.len())],
            (3, _) => rng.u64(..),
            (4, true) => other ^ (rng.u64(..) & size.sign_bit()) ^ rng.u64(..2),
            (5..8, true) => float(f64::from(rng.i32(-24..=24)) / 4.0),
            (_, true) => float((rng.f64() - 0.5) * 8.0),
            (4, false) => [other, !other, other.wrapping_neg()][rng.usize(..3)]
                .wrapping_add_signed(rng.i64(-1..=1)),
            (5 | 6, false) => rng.u64(..=u64::from(bits)) >> rng.u32(..3),
            (7, false) => (1_u64 << shift).wrapping_sub(rng.u64(..2)) ^ rng.u64(..2).wrapping_neg(),
            (8, false) => (size.mask() >> rng.u32(..bits)) << shift,
            (_, false) => (rng.u64(..) & size.mask()) >> shift,
        }
    }
}

fn float_edges(size: Size) -> Vec<u64> {
    let (normal, most, ulp) = (size.min_normal(), size.float_max(), size.epsilon());
    let first = [1.0, 0.0, -0.0, -1.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 2.0, -0.5, 3.0];
    let either_sign =
        [normal * ulp, normal, normal * 1.5, most, 1.0 + ulp, 1.0 - ulp / 2.0, 2.5, 1.0 / ulp];
    let values = first.into_iter().chain(either_sign.into_iter().flat_map(|x| [x, -x]));
    values.chain([0.5, -2.0, 0.1]).map(|x| Scalar::from_float(size, x).bits()).collect()
}

fn integer_edges(size: Size) -> Vec<u64> {
    let least = size.sign_bit();
    let small = [3, 8, 7, 16, 15, 32, 31, 4, 24, 33, 63, 64, 0x80, 0xff, 0x100, 0x8000, 0xffff];
    [1, 0, u64::MAX, least, least - 1, 2, least + 1, u64::MAX - 1]
        .into_iter()
        .chain(small)
        .collect()
}
