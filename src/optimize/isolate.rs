//! `Invariance::Isolate`: a position's arithmetic is optimized apart from all else.
//!
//! The search is deterministic, so equal programs give equal results. What is left to do is to make
//! the program of a position depend on nothing but its expression: not on names, facts, other
//! outputs, or the order of statements and of commuting operands.

use super::{Effort, Invariance, Options, Search};
use crate::error::Error;
use crate::hash::hash64;
use crate::ir::{Builder, Input, Node, Output, Patch, Program, Scalar, Stage, Value};
use crate::precision::protect_alone;
use crate::saturate::FloatMode;

/// How often the colours of values are refined by those of their users and operands.
const REFINEMENTS: usize = 3;

pub(super) fn is_wanted(options: &Options) -> bool {
    options.invariance == Invariance::Isolate
        && options.float != FloatMode::Exact
        && options.effort != Effort::None
}

/// The outputs that are the position, by name. Other invariant outputs keep their bits.
fn positions(region: &Program) -> Vec<&Output> {
    let is_position = |output: &&Output| output.is_invariant(region.stage) && !output.varying;
    let mut outputs: Vec<&Output> = region.outputs.iter().filter(is_position).collect();
    outputs.sort_by(|a, b| a.name.cmp(&b.name));
    outputs.retain(|output| region.node(output.value).operation().is_some());
    outputs
}

/// For each value, a hash of its place in the expressions of `roots`, and of nothing else.
fn colours(region: &Program, roots: &[&Output]) -> Vec<u64> {
    let mut above = vec![0u64; region.len()];
    let mut colours = vec![0u64; region.len()];
    for _ in 0..=REFINEMENTS {
        for (value, node) in region.nodes() {
            let mut below: Vec<u64> = node.args().iter().map(|arg| colours[arg.index()]).collect();
            let own = match node {
                Node::Input(_) => 0,
                Node::Const(bits) => *bits,
                Node::Op(operation) => {
                    below[..if operation.op.commutes() { 2 } else { 0 }].sort_unstable();
                    operation.op as u64
                }
            };
            let words = [own, region.size(value).bits().into(), above[value.index()]];
            colours[value.index()] =
                words.iter().chain(&below).fold(below.len() as u64, |hash, &word| mix(hash, word));
        }
        let mut used = vec![false; region.len()];
        above.fill(0);
        for (root, rank) in roots.iter().zip(1..) {
            (above[root.value.index()], used[root.value.index()]) =
                (mix(above[root.value.index()], rank), true);
        }
        for (value, operation) in region.operations().rev() {
            for (slot, arg) in operation
                .args()
                .iter()
                .enumerate()
                .filter(|_| used[value.index()])
                .collect::<Vec<_>>()
            {
                let slot = if operation.op.commutes() { slot.max(1) } else { slot };
                let user = mix(mix(colours[value.index()], above[value.index()]), slot as u64);
                above[arg.index()] = above[arg.index()].wrapping_add(user);
                used[arg.index()] = true;
            }
        }
    }
    colours
}

fn mix(hash: u64, word: u64) -> u64 {
    let mixed = hash64(&hash).rotate_left(29) ^ hash64(&!word);
    mixed ^ mixed >> 32
}

/// The expressions of the position, numbered depth first.
fn canonical(region: &Program, roots: &[&Output], keeps_uniformity: bool) -> Patch {
    let colours = colours(region, roots);
    let mut builder =
        Builder::for_shader(Stage::Fragment, region.denormals).in_dialect(region.dialect);
    let (mut inputs, mut copies) = (Vec::new(), vec![None; region.len()]);
    for (rank, root) in roots.iter().enumerate() {
        let mut pending = vec![root.value];
        while let Some(&value) = pending.last() {
            let mut args = region.node(value).args().to_vec();
            if region.node(value).operation().is_some_and(|operation| operation.op.commutes()) {
                args[..2].sort_by_key(|arg| colours[arg.index()]);
            }
            if let Some(&missing) = args.iter().find(|arg| copies[arg.index()].is_none()) {
                pending.push(missing);
                continue;
            }
            let mut copied = args
                .iter()
                .filter_map(|arg| copies[arg.index()])
                .collect::<Vec<Value>>()
                .into_iter();
            copies[value.index()].get_or_insert_with(|| match *region.node(value) {
                Node::Const(bits) => builder.constant(Scalar::new(region.size(value), bits)),
                Node::Op(operation) => builder.push(
                    operation
                        .map_args(|_| copied.next().unwrap_or_default())
                        .marked(operation.exact, false),
                ),
                Node::Input(index) => {
                    inputs.push(value);
                    let Input { ty, uniform, .. } = region.inputs[index];
                    let input = Input::new(format!("x{}", inputs.len()), ty);
                    builder.declare(Input { uniform: uniform && keeps_uniformity, ..input })
                }
            });
            pending.pop();
        }
        let output =
            Output::new(format!("y{rank}"), copies[root.value.index()].unwrap_or_default());
        builder.export(Output { kind: root.kind, precise: root.precise, varying: true, ..output });
    }
    let (program, _) = builder.finish_mapped().expect("its inputs depend on nothing");
    Patch { program, inputs, outputs: roots.iter().map(|root| root.value).collect() }
}

/// The position of a region, optimized on its own. `None` if the region does not compute it.
pub(super) fn position(search: Search, region: &Program) -> Result<Option<Patch>, Error> {
    let roots = positions(region);
    if roots.is_empty() {
        return Ok(None);
    }
    let patch = canonical(region, &roots, search.options.precompute.is_some());
    let alone = search.score(protect_alone(&patch.program, search.options.float, None))?;
    // A clock would make the result depend on the rest of the shader.
    let best = Search { deadline: None, parts: &[&patch], ..search }.optimize(&alone)?.best;
    Ok(Some(Patch { program: best.program, ..patch }))
}

/// `optimized`, which is a form of `region`, with that region's `position` as its position. What
/// else uses the old values goes on doing so.
pub(super) fn with_position(region: &Program, optimized: &Program, position: &Patch) -> Program {
    let mut builder = Builder::like(region);
    let old = builder.include(optimized);
    let number = |&value: &Value| match *region.node(value) {
        Node::Input(index) => Value::new(index),
        _ => unreachable!("a position is cut back to the inputs"),
    };
    let inputs: Vec<Value> = position.inputs.iter().map(number).collect();
    let new = builder.inline(&position.program, &inputs);
    for (output, old) in region.outputs.iter().zip(old) {
        let place = position.outputs.iter().position(|&value| value == output.value);
        let is_position = output.is_invariant(region.stage) && !output.varying;
        let value = place.filter(|_| is_position).map_or(old, |place| new[place]);
        builder.export(Output { value, ..output.clone() });
    }
    builder.finish_mapped().map_or_else(|_| optimized.clone(), |(program, _)| program)
}
