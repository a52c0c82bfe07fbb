//! Instruction selection: lowers each operation, then runs the passes that look at several.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::code::{Code, Origin};
use super::unsupported::Unsupported;
use super::{constants, flags};
use crate::hash::Map;
use crate::ir::{Node, Op, Program, Size, Value};
use crate::machine::description::{Machine, Ty};
use crate::machine::lowering::{Id, Lowered, Lowering, stored_bytes};

pub(super) fn select<'m>(program: &Program, machine: &'m Machine) -> Result<Code<'m>, Unsupported> {
    machine.check_width()?;
    let mut code = lower(program, machine)?;
    code.graph.fuse();
    flags::order_and_allocate(&mut code);
    constants::load(&mut code);
    Ok(code)
}

fn lower<'m>(program: &Program, machine: &'m Machine) -> Result<Code<'m>, Unsupported> {
    let target = || machine.target().name().to_owned();
    let capacity = program.len() + program.outputs.len();
    let mut lowering = Lowering::new(machine, capacity);
    let (mut origins, mut depends) = (IndexVec::with_capacity(capacity), Map::default());
    let mut terms: Vec<Lowered> = Vec::with_capacity(program.len());
    let narrow = narrow_factors(program);

    let mut outputs: Vec<usize> = (0..program.outputs.len()).collect();
    outputs.sort_by_key(|&output| program.outputs[output].value);
    let mut outputs = outputs.into_iter().peekable();
    let mut exits = vec![Id::new(0); program.outputs.len()];

    for (value, node) in program.nodes() {
        let size = program.size(value);
        if size == Size::B64 && !machine.target().hardware().wide_types {
            return Err(Unsupported::Size { target: target(), size });
        }
        let term = match node {
            Node::Const(bits) => Lowered::constant(*bits, size),
            Node::Input(index) => {
                let input = &program.inputs[*index];
                let id = lowering.graph.input(Ty::raw(stored_bytes(size)), input.uniform);
                origins.push(Origin::Input(*index));
                if !input.depends.is_empty() {
                    depends.insert(id, input.depends.iter().map(|&output| exits[output]).collect());
                }
                Lowered::Computed(id)
            }
            Node::Op(operation) => {
                let (op, size) = (operation.op, program.shared_size(operation));
                let operands: SmallVec<[Lowered; 4]> =
                    operation.args().iter().map(|arg| terms[arg.index()]).collect();
                let term = lowering.lower(op, size, &operands);
                origins.resize(lowering.graph.instructions.len(), Origin::Value(value));
                term.ok_or_else(|| match lowering.met_a_limit {
                    true => Unsupported::Recipes { target: target(), op, size },
                    false => Unsupported::Operation { target: target(), op, size },
                })?
            }
        };
        if let (Lowered::Computed(id), Some(types)) = (term, narrow.get(&value)) {
            lowering.narrow.extend(types.iter().map(|&ty| (id, ty)));
        }
        while let Some(output) = outputs.next_if(|&output| program.outputs[output].value == value) {
            exits[output] = lowering.graph.output(term);
            origins.push(Origin::Output(output));
        }
        terms.push(term);
    }
    Ok(Code { graph: lowering.graph, origins, order: Vec::new(), flags: Map::default(), depends })
}

/// The 16-bit types that are known to hold each factor of a 32-bit product.
fn narrow_factors(program: &Program) -> Map<Value, SmallVec<[Ty; 2]>> {
    let products = program
        .operations()
        .filter(|&(value, operation)| operation.op == Op::Imul && program.size(value) == Size::B32);
    let mut factors = products.flat_map(|(_, operation)| operation.args()).peekable();
    if factors.peek().is_none() {
        return Map::default();
    }
    let facts = crate::analysis::facts(program);
    let types = |factor: &Value| {
        let facts = &facts[factor.index()];
        let unsigned = u16::try_from(facts.umax).is_ok();
        let signed = i16::try_from(facts.smin).is_ok() && i16::try_from(facts.smax).is_ok();
        (*factor, unsigned.then_some(Ty::Uw).into_iter().chain(signed.then_some(Ty::W)).collect())
    };
    factors.map(types).collect()
}
