//! Finds the operands of periodic functions that grow exponentially with an input.
//!
//! Inputs of order 1 can make `pow(a, b)` so large that its last bits decide a sine. That is too
//! rare for a few runs to meet, so it is read from the facts instead.

use super::links::{Place, Sources, carried};
use crate::analysis::hazards::largest;
use crate::analysis::lasting_facts;
use crate::analysis::rounding::visible_magnification;
use crate::ir::{Node, Op, Program};

pub(super) fn exponential_phases(regions: &[Program], sources: &Sources) -> Vec<Place> {
    let mut found = Vec::new();
    let mut may_be_huge: Vec<Vec<bool>> = Vec::with_capacity(regions.len());
    for (index, region) in regions.iter().enumerate() {
        let mut facts = None;
        let mut here: Vec<bool> = Vec::with_capacity(region.len());
        for (value, node) in region.nodes() {
            let grows = match node {
                Node::Const(_) => false,
                Node::Input(input) => carried(regions, &sources[index][*input])
                    .any(|(from, source)| from < index && may_be_huge[from][source.index()]),
                Node::Op(operation) => {
                    let (op, args) = (operation.op, operation.args());
                    if op.is_periodic() && here[args[0].index()] {
                        found.push((index, args[0]));
                    }
                    match op {
                        Op::Fexp2 => true,
                        Op::Fpow => region.constant(args[1]).is_none(),
                        Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma | Op::Fneg | Op::Fabs => {
                            args.iter().any(|arg| here[arg.index()])
                        }
                        _ => false,
                    }
                }
            };
            let mut is_unbounded = || {
                let facts = facts.get_or_insert_with(|| lasting_facts(region));
                largest(&facts[value.index()]) > visible_magnification(region.size(value))
            };
            here.push(grows && is_unbounded());
        }
        may_be_huge.push(here);
    }
    found
}
