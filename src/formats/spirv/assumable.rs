//! The inputs of a module about which a fact might pay.

use std::collections::{BTreeMap, BTreeSet};

use spirv::StorageClass;

use super::Reading;
use super::flat::Flat;
use super::interface::Variable;
use super::module::Module;
use crate::ir::graph::{Def, NodeId};
use crate::ir::{Kind, Scalar};

/// By the names that `--assume` takes.
#[derive(Default)]
pub(crate) struct Assumable {
    /// The scalars, vectors and images of floats that it reads.
    pub floats: BTreeSet<String>,
    /// The uniforms that are compared with a constant, each with the values worth trying.
    pub tested: BTreeMap<String, BTreeSet<String>>,
}

impl Reading<'_> {
    pub(crate) fn assumable(&self) -> Assumable {
        let mut all = Assumable::default();
        self.entries.iter().for_each(|entry| all.add(&self.module, &entry.flat));
        all
    }
}

impl Assumable {
    fn add(&mut self, module: &Module, flat: &Flat) {
        let (graph, live) = (&flat.graph, flat.graph.live());
        let name = |node: NodeId| {
            let (variable, path) = graph[node].info.place.as_deref()?;
            let variable = Variable::of(module, *variable)?;
            let entry = module.entry_points.iter().find(|own| own.function == flat.function)?;
            let is_shared = module.entry_points.len() > 1 && variable.class == StorageClass::Input;
            let prefix = if is_shared { format!("{}:", entry.name) } else { String::new() };
            Some(prefix + &variable.name_of(module, path)?)
        };
        for (id, node) in graph.nodes.iter_enumerated().filter(|&(id, _)| live[id]) {
            if let Some(name) = name(id).filter(|_| node.ty.kind == Kind::Float) {
                let vector = [".x", ".y", ".z", ".w"].iter().find_map(|end| name.strip_suffix(end));
                self.floats.insert(vector.unwrap_or(&name).to_owned());
            }
            let Def::Op(op, args) = &node.def else { continue };
            for slot in (0..args.len()).filter(|_| op.is_comparison()) {
                let (tested, ty) = (args[slot], graph[args[slot]].ty);
                let Some(constant) = graph.as_constant(args[1 - slot]) else { continue };
                let Some(name) = name(tested).filter(|_| graph[tested].uniform) else { continue };
                let number = |x: u8| match ty.kind {
                    Kind::Float => Scalar::from_float(ty.size, x.into()),
                    _ => Scalar::new(ty.size, x.into()),
                };
                // A test for the most negative integer guards a division, and is no mode.
                let is_guard = ty.kind == Kind::Int && constant.int() == ty.size.signed_min();
                let values =
                    [number(0), number(1)].into_iter().chain((!is_guard).then_some(constant));
                let values = values.map(|own| own.to_literal(ty.kind));
                self.tested.entry(name).or_default().extend(values);
            }
        }
    }
}
