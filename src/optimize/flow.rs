//! What crosses regions: facts flow down the links, and the duty to keep bits flows up.

use super::Options;
use super::sensitivity::sensitive_values;
use crate::analysis::lasting_facts;
use crate::ir::{Facts, Kind, LinkKind, Node, Op, Port, Program, Shader, Value};
use crate::saturate::FloatMode;

/// An output that reaches an input, and how.
pub(super) type Source = (Port, LinkKind);
/// By region and input.
pub(super) type Sources = Vec<Vec<Vec<Source>>>;
/// A region, and a value of it.
pub(super) type Place = (usize, Value);

/// The value that leaves through an output.
pub(super) fn place_of(regions: &[Program], output: Port) -> Place {
    (output.region, regions[output.region].outputs[output.index].value)
}

/// The regions of a shader, ready to be optimized one by one: their inputs have the facts that
/// earlier regions prove, and the operations that must keep their bits are pinned.
pub(crate) fn prepare(shader: &Shader, options: &Options) -> Vec<Program> {
    let mut regions = shader.regions.clone();
    regions.iter_mut().for_each(|region| region.stage = options.stage.unwrap_or(region.stage));
    let sources = sources(shader);
    carry_facts(&mut regions, &sources);

    let mut duties = Duties {
        levels: regions.iter().map(|region| vec![Duty::None; region.len()]).collect(),
        pending: Vec::new(),
    };
    for (index, region) in regions.iter().enumerate() {
        let kept = region
            .outputs
            .iter()
            .filter(|output| output.precise || output.is_invariant(region.stage));
        kept.for_each(|output| duties.raise(index, output.value, Duty::Whole));
    }
    if options.float != FloatMode::Exact {
        for (region, value) in sensitive_values(&regions, &sources) {
            duties.raise(region, value, Duty::Sensitive);
        }
    }
    duties.spread(&regions, &sources);
    for (region, levels) in regions.iter_mut().zip(&duties.levels) {
        region.mark(|value, operation| {
            (
                operation.exact,
                options.float == FloatMode::Exact || levels[value.index()] != Duty::None,
            )
        });
    }
    regions
}

fn sources(shader: &Shader) -> Sources {
    let depends = |(region, program): (usize, &Program)| {
        let through = |&index: &usize| (Port { region, index }, LinkKind::Through);
        program.inputs.iter().map(|input| input.depends.iter().map(through).collect()).collect()
    };
    let mut sources: Sources = shader.regions.iter().enumerate().map(depends).collect();
    for link in &shader.links {
        sources[link.to.region][link.to.index].push((link.from, link.kind));
    }
    sources
}

fn carry_facts(regions: &mut [Program], sources: &Sources) {
    let mut known: Vec<Vec<Facts>> = Vec::with_capacity(regions.len());
    for (region, sources) in regions.iter_mut().zip(sources) {
        for (input, sources) in region.inputs.iter_mut().zip(sources) {
            for (from, _) in sources.iter().filter(|(_, kind)| *kind == LinkKind::Same) {
                let proved = known
                    .get(from.region)
                    .map(|outputs| &outputs[from.index])
                    .filter(|facts| facts.size == input.ty.size);
                if let Some(both) = proved.and_then(|proved| input.facts.meet(proved)) {
                    input.facts = both.declarable(input.ty.kind);
                }
            }
        }
        let facts = lasting_facts(region);
        known.push(region.outputs.iter().map(|output| facts[output.value.index()]).collect());
    }
}

/// Why a value keeps its bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Duty {
    None,
    /// Its last bit shows in a result. So do those of its operands, back to a step such as
    /// `ffloor`, which absorbs a change in rounding on all but a few inputs.
    Sensitive,
    /// It is precise or invariant, and so is everything that feeds it.
    Whole,
}

struct Duties {
    /// By region and value.
    levels: Vec<Vec<Duty>>,
    pending: Vec<Place>,
}

impl Duties {
    fn raise(&mut self, region: usize, value: Value, duty: Duty) {
        let level = &mut self.levels[region][value.index()];
        if *level < duty {
            *level = duty;
            self.pending.push((region, value));
        }
    }

    fn spread(&mut self, regions: &[Program], sources: &Sources) {
        while let Some((region, value)) = self.pending.pop() {
            let duty = self.levels[region][value.index()];
            let needs: Vec<Place> = match regions[region].node(value) {
                Node::Input(index) => sources[region][*index]
                    .iter()
                    .map(|&(from, _)| place_of(regions, from))
                    .collect(),
                Node::Op(operation) if duty == Duty::Sensitive && operation.op.is_step() => {
                    continue;
                }
                node => node.args().iter().map(|&arg| (region, arg)).collect(),
            };
            for (region, need) in needs {
                // Integers and truths are computed exactly, and pinning would hide them from their loose users.
                let rounds = |op: Op| {
                    (op.result().kind == Kind::Float || op.copies(1))
                        && op.operands() != Op::B2f32.operands()
                };
                if duty == Duty::Whole
                    || regions[region].node(need).operation().is_none_or(|maker| rounds(maker.op))
                {
                    self.raise(region, need, duty);
                }
            }
        }
    }
}
