//! Cutting a part out of a program, and splicing another form of it back in.

use std::ops::Range;

use super::{
    Builder, Facts, Hazards, Input, Kind, Node, Operation, Output, Program, Scalar, Type, Value,
};
use crate::hash::Map;

/// A program that computes some values of a larger one, the *whole*, from others.
#[derive(Clone, Debug)]
pub(crate) struct Patch {
    pub program: Program,
    /// The value of the whole that each input is.
    pub inputs: Vec<Value>,
    /// The value of the whole that each output replaces.
    pub outputs: Vec<Value>,
}

impl Patch {
    /// The patch for the first `values` of its whole, without the outputs beyond those.
    pub fn within(mut self, values: usize) -> Patch {
        let outputs = self.outputs.partition_point(|output| output.index() < values);
        if outputs < self.outputs.len() {
            self.outputs.truncate(outputs);
            self.program.outputs.truncate(outputs);
            let copy = self.program.rebuild(|builder, _, operation, copies| {
                builder.push(operation.map_args(|arg| copies[arg.index()]))
            });
            self.program = copy.expect("a copy has no cycle");
        }
        self
    }
}

/// Cuts patches out of one program.
pub(crate) struct Cutter<'a> {
    whole: &'a Program,
    facts: Vec<Facts>,
    uniform: Vec<bool>,
    kinds: Vec<Kind>,
}

impl<'a> Cutter<'a> {
    /// `facts` has what is known of each value. An input of a patch keeps those facts.
    pub fn new(whole: &'a Program, facts: Vec<Facts>) -> Self {
        Cutter { whole, facts, uniform: whole.uniform_values(), kinds: whole.produced_kinds() }
    }

    /// The operations that have their index in `range` and are `wanted`.
    ///
    /// The patch is also cut wherever mediump and full precision meet: the value leaves as an
    /// output and comes back as an input. No rewrite can then mix the two.
    pub fn cut(&self, range: Range<usize>, wanted: impl Fn(&Operation) -> bool) -> Patch {
        let whole = self.whole;
        let inside = |value: Value| {
            whole
                .node(value)
                .operation()
                .filter(|own| range.contains(&value.index()) && wanted(own))
        };
        let mut outputs: Vec<Value> = whole.outputs.iter().map(|output| output.value).collect();
        for (user, operation) in whole.operations() {
            let side = |value: Value| inside(value).map(|own| own.mediump);
            outputs.extend(operation.args().iter().filter(|&&arg| side(arg) != side(user)));
        }
        outputs.retain(|&value| inside(value).is_some());
        outputs.sort_unstable();
        outputs.dedup();

        let (mut builder, mut inputs) = (Builder::with_modes_of(whole), Vec::new());
        // The copy of each value, as operations of each precision see it.
        let mut copies: Map<(Value, bool), Value> = Map::default();
        // For each value, the outputs of the patch that must leave before it can be an input.
        let mut waits: Vec<Vec<usize>> = vec![Vec::new(); range.end];
        for value in range.clone().map(Value::new) {
            let mut depends: Vec<usize> = outputs.binary_search(&value).into_iter().collect();
            for before in whole.predecessors(value).filter(|_| inside(value).is_none()) {
                depends.extend(&waits[before.index()]);
            }
            depends.sort_unstable();
            depends.dedup();
            waits[value.index()] = depends;
            let Some(operation) = inside(value) else { continue };
            let mediump = operation.mediump;
            let copy = operation.map_args(|arg| {
                *copies.entry((arg, mediump)).or_insert_with(|| match whole.constant(arg) {
                    Some(constant) => builder.constant(constant),
                    None => {
                        let depends = waits[arg.index()].clone();
                        let input = self.input(format!("x{}", inputs.len()), arg);
                        inputs.push(arg);
                        builder.declare(Input { mediump, depends, ..input })
                    }
                })
            });
            copies.insert((value, mediump), builder.push(copy.with_mediump(false)));
        }
        for &value in &outputs {
            let copy = copies[&(value, inside(value).is_some_and(|own| own.mediump))];
            let output = Output::new(format!("y{}", value.index()), copy);
            builder.export(Output { kind: self.kinds[value.index()], varying: true, ..output });
        }
        let (program, _) = builder.finish_mapped().expect("a part of a program has no cycle");
        Patch { program, inputs, outputs }
    }

    fn input(&self, name: String, value: Value) -> Input {
        let ty = Type::new(self.kinds[value.index()], self.whole.size(value));
        let facts = self.facts[value.index()].declarable(ty.kind);
        let hazards = self.whole.hazards(value).unwrap_or(Hazards::OF_INPUT);
        Input { facts, hazards, uniform: self.uniform[value.index()], ..Input::new(name, ty) }
    }
}

impl Program {
    /// The work that differs from lane to lane. The uniform values that it needs are inputs.
    pub(crate) fn per_lane_part(&self) -> Program {
        let (uniform, kinds) = (self.uniform_values(), self.produced_kinds());
        let mut builder = Builder::with_modes_of(self);
        let mut copies: Vec<Option<Value>> = vec![None; self.len()];
        for (value, operation) in self.operations().filter(|(own, _)| !uniform[own.index()]) {
            let copy = operation.map_args(|arg| {
                *copies[arg.index()].get_or_insert_with(|| match *self.node(arg) {
                    Node::Const(bits) => builder.constant(Scalar::new(self.size(arg), bits)),
                    Node::Input(index) => {
                        builder.declare(Input { depends: Vec::new(), ..self.inputs[index].clone() })
                    }
                    Node::Op(_) => {
                        let ty = Type::new(kinds[arg.index()], self.size(arg));
                        let input = Input::new(format!("uniform {}", arg.index()), ty);
                        builder.declare(Input { uniform: true, ..input })
                    }
                })
            });
            copies[value.index()] = Some(builder.push(copy));
        }
        for output in self.outputs.iter().filter(|own| !uniform[own.value.index()]) {
            if let Some(value) = copies[output.value.index()] {
                builder.export(Output { value, ..output.clone() });
            }
        }
        builder.finish_mapped().map(|(program, _)| program).unwrap_or_default()
    }
}

/// A value of the patch with this number, or of the whole for `None`.
type Place = (Option<usize>, Value);

/// The whole with the patches in the place of the values that they compute, and the counterpart
/// there of each value that remains. `None` if a value would depend on itself.
pub(crate) fn splice(whole: &Program, patches: &[Patch]) -> Option<(Program, Vec<Option<Value>>)> {
    let mut replaced: Vec<Option<Place>> = vec![None; whole.len()];
    for (number, patch) in patches.iter().enumerate() {
        for (old, new) in patch.outputs.iter().zip(&patch.program.outputs) {
            replaced[old.index()] = Some((Some(number), new.value));
        }
    }
    // An input of a patch may be the output of a patch, and is then followed again.
    let follow = |mut place: Place| loop {
        let next = match place {
            (None, value) => replaced[value.index()],
            (Some(number), value) => match *patches[number].program.node(value) {
                Node::Input(index) => Some((None, patches[number].inputs[index])),
                _ => None,
            },
        };
        let Some(next) = next else { return place };
        place = next;
    };
    let mediump: Vec<_> = patches.iter().map(|patch| patch.program.mediump_values()).collect();
    let mut builder = Builder::like(whole);
    // A place has `None` here while its operands are being copied.
    let mut copies: Map<Place, Option<Value>> = Map::default();
    for output in &whole.outputs {
        let root = follow((None, output.value));
        let mut pending = vec![root];
        while let Some(&place @ (owner, value)) = pending.last() {
            let program = owner.map_or(whole, |number| &patches[number].program);
            let copy_of = |arg: Value| copies.get(&follow((owner, arg))).copied().flatten();
            let missing = program.node(value).args().iter().filter(|&&arg| copy_of(arg).is_none());
            let waiting = pending.len();
            pending.extend(missing.map(|&arg| follow((owner, arg))));
            if pending.len() > waiting {
                copies.insert(place, None).is_none().then_some(())?;
                continue;
            }
            let copy = match *program.node(value) {
                Node::Input(index) => Value::new(index),
                Node::Const(bits) => builder.constant(Scalar::new(program.size(value), bits)),
                Node::Op(operation) => {
                    let is_mediump =
                        operation.mediump || owner.is_some_and(|own| mediump[own][value.index()]);
                    let copy = operation.map_args(|arg| copy_of(arg).unwrap_or_default());
                    builder.push(copy.with_mediump(is_mediump))
                }
            };
            copies.insert(place, Some(copy));
            pending.pop();
        }
        builder.export(Output { value: copies[&root]?, ..output.clone() });
    }
    let (program, moved) = builder.finish_mapped().ok()?;
    let counterpart = |(value, _)| moved[(*copies.get(&follow((None, value)))?)?.index()];
    Some((program, whole.nodes().map(counterpart).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::lasting_facts;
    use crate::ir::Op;

    #[test]
    fn a_patch_waits_for_what_the_rest_computes_from_it() {
        let whole: Program = "(fadd (fsin (fmul a b)) c)".parse().unwrap();
        let cutter = Cutter::new(&whole, lasting_facts(&whole));
        let mut patch = cutter.cut(0..whole.len(), |operation| operation.op != Op::Fsin);
        assert_eq!(patch.program.opcodes().collect::<Vec<_>>(), [Op::Fmul, Op::Fadd]);
        assert_eq!(patch.program.inputs[2].depends, [0]);
        assert_eq!(splice(&whole, std::slice::from_ref(&patch)).unwrap().0, whole);

        // The sine's operand cannot be computed from the sine.
        patch.program.outputs[0].value = patch.program.outputs[1].value;
        assert!(splice(&whole, &[patch]).is_none());
    }

    #[test]
    fn cutting_anywhere_and_splicing_gives_the_program_back() {
        let whole: Program =
            "(let p (fmul a b)) (output x (fadd p 1.0)) (output y (fsub (fabs p) c))"
                .parse()
                .unwrap();
        let cutter = Cutter::new(&whole, lasting_facts(&whole));
        for border in 0..whole.len() {
            let halves = [0..border, border..whole.len()].map(|range| cutter.cut(range, |_| true));
            assert_eq!(splice(&whole, &halves).unwrap().0, whole);
        }
    }
}
