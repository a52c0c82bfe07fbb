//! Finds the loops that magnify a rounding error with every turn, as a fractal's iteration does.
//!
//! One turn of such a loop looks harmless, so the gains of [`sensitivity`](super::sensitivity) miss
//! it. Here each cycle of values is run twice from nearly the same start, to see if the two part.

use fastrand::Rng;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::links::{Place, Source, Sources, carried};
use crate::analysis::rounding::{SLACK, visible_magnification};
use crate::ir::{Kind, MAX_OPERANDS, Node, Program, Scalar, Size, Value};

/// How many turns a loop is taken to make.
const TURNS: usize = 32;
/// A loop whose values pass this magnitude has left, or has nothing left to show.
const ESCAPED: f64 = 1e4;

/// Values that all feed each other round a loop, in the order of the shader.
pub(super) struct Cycle {
    steps: Vec<Step>,
}

struct Step {
    place: Place,
    /// For an operation, the step of each operand that is on the cycle. For an input, those of the
    /// values that it may stand for.
    feeders: Vec<Option<usize>>,
    /// Whether it is a float that arrives from another turn or region.
    is_carried: bool,
}

/// The cycles that carry floats.
pub(super) fn cycles(regions: &[Program], sources: &Sources) -> Vec<Cycle> {
    let feeders = |(region, value): Place| -> Vec<Place> {
        match regions[region].node(value) {
            Node::Input(index) => carried(regions, &sources[region][*index]).collect(),
            node => node.args().iter().map(|&arg| (region, arg)).collect(),
        }
    };
    let leads_back = |(region, inputs): (usize, &Vec<Vec<_>>)| {
        let mut links = inputs.iter().flatten();
        links.any(|(from, kind): &Source| kind.carries_the_value() && from.region >= region)
    };
    if !sources.iter().enumerate().any(leads_back) {
        return Vec::new();
    }
    let values = |(region, program): (usize, &Program)| {
        (0..program.len()).map(move |index| (region, Value::new(index)))
    };
    let places: Vec<Place> = regions.iter().enumerate().flat_map(values).collect();
    let number = |place: Place| places.partition_point(|&other| other < place) as u32;
    let edges = places
        .iter()
        .zip(0..)
        .flat_map(|(&place, to)| feeders(place).into_iter().map(move |from| (number(from), to)));
    let mut cycles = Vec::new();
    for component in kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges)) {
        let mut members: Vec<Place> = component.iter().map(|node| places[node.index()]).collect();
        members.sort_unstable();
        let step = |&place: &Place| {
            let region = &regions[place.0];
            let feeders = feeders(place).into_iter().map(|from| members.binary_search(&from).ok());
            match *region.node(place.1) {
                Node::Input(index) => Step {
                    place,
                    feeders: feeders.filter(Option::is_some).collect(),
                    is_carried: region.inputs[index].ty.kind == Kind::Float,
                },
                _ => Step { place, feeders: feeders.collect(), is_carried: false },
            }
        };
        if members.len() > 1 {
            let steps: Vec<Step> = members.iter().map(step).collect();
            cycles.extend(steps.iter().any(|step| step.is_carried).then_some(Cycle { steps }));
        }
    }
    cycles
}

impl Cycle {
    pub fn carried(&self) -> impl Iterator<Item = Place> {
        self.steps.iter().filter(|step| step.is_carried).map(|step| step.place)
    }

    /// Whether the turns make a rounding error visible, from the values of one run of the shader.
    pub fn is_chaotic(&self, regions: &[Program], traces: &[Vec<u64>], rng: &mut Rng) -> bool {
        let scalar = |(region, value): Place| regions[region].scalar(value, &traces[region]);
        let mut twins: Vec<[Scalar; 2]> =
            self.steps.iter().map(|step| [scalar(step.place); 2]).collect();
        for turn in 0..TURNS {
            let (mut apart, mut scale): (f64, f64) = (0.0, 1.0);
            for (index, step) in self.steps.iter().enumerate() {
                let (region, value) = (&regions[step.place.0], step.place.1);
                let size = region.size(value);
                let nudge = SLACK * size.epsilon();
                twins[index] = match region.node(value).operation() {
                    Some(operation) => [0, 1].map(|twin| {
                        let mut bits = [0; MAX_OPERANDS];
                        for (slot, (&arg, feeder)) in
                            operation.args().iter().zip(&step.feeders).enumerate()
                        {
                            bits[slot] = feeder
                                .map_or(scalar((step.place.0, arg)), |feeder| twins[feeder][twin])
                                .bits();
                        }
                        Scalar::new(size, operation.op.eval(region.shared_size(operation), &bits))
                    }),
                    None if turn == 0 && step.is_carried => {
                        let start = twins[index][0];
                        let factor = if rng.bool() { 1.0 + nudge } else { 1.0 - nudge };
                        [start, Scalar::from_float(size, start.float() * factor)]
                    }
                    None => {
                        let arm = step.feeders[rng.u32(..step.feeders.len() as u32) as usize];
                        twins[arm.unwrap_or(index)].map(|twin| Scalar::new(size, twin.bits()))
                    }
                };
                if step.is_carried {
                    let [a, b] = twins[index].map(Scalar::float);
                    if !(a.abs() < ESCAPED && b.abs() < ESCAPED) {
                        return false;
                    }
                    (apart, scale) = (apart.max((a - b).abs() / nudge), scale.max(a.abs()));
                }
            }
            if apart / scale > visible_magnification(Size::B32) {
                return true;
            }
        }
        false
    }
}
