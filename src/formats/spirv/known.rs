//! What [`Assumptions`] say about one module.

use std::collections::BTreeSet;

use spirv::{Op as Spv, StorageClass};

use super::binary::{Id, in_host_order};
use super::interface::{self, MAX_DEPTH, Parts, Path, Selection, Variable};
use super::module::Module;
use super::specialize;
use crate::formats::assumptions::{Assumption, AssumptionError, Assumptions, Claim};
use crate::hash::{Map, Set};
use crate::ir::{Fact, Facts, Kind, Scalar, Type};
use crate::names::UnknownName;

/// The most scalars that one assumption may be about. The elements of an array count once.
const MAX_SCALARS: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Known {
    /// For each variable, facts about its scalars.
    facts: Map<Id, Vec<ScalarFacts>>,
    /// The variables and values that keep their bits.
    kept: Set<Id>,
}

#[derive(Debug)]
struct ScalarFacts {
    path: Path,
    facts: Facts,
    /// The number of the assumption that says so.
    assumption: usize,
}

impl Known {
    pub(crate) fn new(words: &[u32], assumptions: &Assumptions) -> Result<Known, AssumptionError> {
        // The reader reports what is wrong with a module.
        let module = (!assumptions.is_empty()).then(|| Module::read(words).ok()).flatten();
        module.map_or(Ok(Known::default()), |module| Known::of(&module, assumptions))
    }

    fn of(module: &Module, assumptions: &Assumptions) -> Result<Known, AssumptionError> {
        let (mut known, inputs) = (Known::default(), interface::inputs(module));
        for (assumption, own) in assumptions.facts.iter().enumerate() {
            let is_named_input = |variable: &&Variable| {
                variable.class == StorageClass::Input
                    && !variable.select(module, &own.name).is_empty()
            };
            if let [first, _, ..] = inputs.iter().filter(is_named_input).collect::<Vec<_>>()[..] {
                let entry =
                    module.entry_points.iter().find(|own| own.interface.contains(&first.id));
                let example = format!("{}:{}", entry.map_or("main", |own| &own.name), own.name);
                return Err(own.misfit(format!(
                    "it names several inputs; give the entry point, as in `{example}`"
                )));
            }
            for &variable in &inputs {
                for (path, facts) in scalar_facts(module, variable, own)? {
                    let earlier = known.facts.entry(variable.id).or_default();
                    let is_rival = |other: &&ScalarFacts| {
                        let mut pairs = path.iter().zip(&other.path);
                        pairs.all(|(a, b)| a.is_none() || b.is_none() || a == b)
                            && !are_compatible(&facts, &other.facts)
                    };
                    if let Some(rival) = earlier.iter().find(is_rival) {
                        return Err(own.contradicts(&assumptions.facts[rival.assumption]));
                    }
                    earlier.push(ScalarFacts { path, facts, assumption });
                }
            }
        }
        known.kept = assumptions.kept.iter().flat_map(|name| kept_ids(module, name)).collect();
        Ok(known)
    }

    /// What holds of a scalar of a variable. In `path`, `None` is an index that is not constant.
    pub(super) fn facts(&self, variable: Id, path: &[Option<u32>]) -> Option<Facts> {
        let covers = |own: &&ScalarFacts| {
            own.path.len() == path.len()
                && own.path.iter().zip(path).all(|(own, index)| own.is_none() || own == index)
        };
        let all = self.facts.get(&variable)?.iter().filter(covers).map(|own| own.facts);
        all.reduce(|a, b| a.meet(&b).unwrap_or(a))
    }

    pub(super) fn keeps(&self, id: Id) -> bool {
        self.kept.contains(&id)
    }
}

fn are_compatible(a: &Facts, b: &Facts) -> bool {
    let admits = |a: &Facts, b: &Facts| b.as_constant().is_none_or(|value| a.admits(value));
    a.meet(b).is_some() && admits(a, b) && admits(b, a)
}

/// What an assumption says of each scalar of a variable that it names.
fn scalar_facts(
    module: &Module,
    variable: Variable,
    assumption: &Assumption,
) -> Result<Vec<(Path, Facts)>, AssumptionError> {
    let list = match &assumption.claim {
        Claim::Values(values) if values.len() > 1 => Some(values.len()),
        _ => None,
    };
    let mut selections = variable.select(module, &assumption.name);
    // A variable and its block may have the same name.
    let mut seen = Set::default();
    selections.retain(|own| seen.insert(own.path.clone()));
    if selections.is_empty() {
        return Ok(Vec::new());
    }
    let scalars = scalars(module, selections, list.is_some())
        .ok_or_else(|| assumption.misfit(format!("it names more than {MAX_SCALARS} scalars")))?;
    if scalars.is_empty() {
        return Err(
            assumption.misfit("what it names holds no numbers that the module computes with")
        );
    } else if let Some(given) = list.filter(|&given| given != scalars.len()) {
        return Err(assumption.misfit(format!("it gives {given} values for {}", scalars.len())));
    }
    let facts = |(index, (path, ty))| Ok((path, claimed(assumption, index, ty)?));
    scalars.into_iter().enumerate().map(facts).collect()
}

/// The scalars in some selections, in order, unless they are too many. `one_by_one` lists each
/// element of an array, where else one path stands for them all.
fn scalars(module: &Module, from: Vec<Selection>, one_by_one: bool) -> Option<Vec<(Path, Type)>> {
    let mut pending: Vec<(Path, Id)> =
        from.into_iter().rev().map(|own| (own.path, own.ty)).collect();
    let (mut found, mut visited) = (Vec::new(), 0);
    while let Some((path, ty)) = pending.pop() {
        let each = |ty: Id, length: u32| {
            (0..length.min(MAX_SCALARS as u32 + 1)).map(|index| (Some(index), ty)).collect()
        };
        let members: Vec<(Option<u32>, Id)> = match interface::parts(module, ty) {
            _ if path.len() >= MAX_DEPTH => Vec::new(),
            Parts::Members(members) => (0..).map(Some).zip(members.iter().copied()).collect(),
            Parts::Components(ty, length) => each(ty, length),
            Parts::Elements(ty, Some(length)) if one_by_one => each(ty, length),
            Parts::Elements(ty, _) => vec![(None, ty)],
            Parts::None => {
                found.extend(module.types.cells(ty)[0].scalar().map(|ty| (path.clone(), ty)));
                Vec::new()
            }
        };
        visited += members.len();
        if found.len() > MAX_SCALARS || visited > MAX_SCALARS * MAX_DEPTH {
            return None;
        }
        let longer = |(index, ty)| ([&path[..], &[index]].concat(), ty);
        pending.extend(members.into_iter().rev().map(longer));
    }
    Some(found)
}

/// What an assumption says of the scalar that has this number among those it names.
fn claimed(assumption: &Assumption, index: usize, ty: Type) -> Result<Facts, AssumptionError> {
    let (any, size) = (Facts::any(ty.size), ty.size);
    let fact = match &assumption.claim {
        Claim::Finite => Fact::Finite,
        Claim::Values(values) => {
            return Ok(Facts::constant(assumption.value(&values[index % values.len()], ty)?));
        }
        Claim::Range(low, high) => {
            let [least, most] = match ty.kind {
                Kind::Float => [any.low, any.high].map(|x| Scalar::from_float(size, x)),
                Kind::Int => [any.smin, any.smax].map(|x| Scalar::new(size, x as u64)),
                _ => [any.umin, any.umax].map(|x| Scalar::new(size, x)),
            };
            let bound = |word: &Option<String>, open| {
                word.as_ref().map_or(Ok(open), |word| assumption.value(word, ty))
            };
            match (bound(low, least)?, bound(high, most)?) {
                (low, high) if low == high && ty.kind != Kind::Float => {
                    return Ok(Facts::constant(low));
                }
                (low, high) => Fact::Range(low, high),
            }
        }
    };
    fact.for_type(ty).map_err(|cause| assumption.misfit(cause))
}

/// The variables, parameters and values that a name to keep stands for. A member stands for its
/// whole variable.
fn kept_ids(module: &Module, name: &str) -> Vec<Id> {
    let is_named = |own: &Variable| !own.select(module, name).is_empty();
    let named = named_values(module).filter(|(_, own)| own == name).map(|(id, _)| id);
    written_variables(module).filter(is_named).map(|own| own.id).chain(named).collect()
}

fn written_variables(module: &Module) -> impl Iterator<Item = Variable> {
    let all = module.insts.iter().filter(|&&inst| !module.is_read_only(inst));
    all.filter_map(|inst| Variable::of(module, inst.result()?.1))
}

fn named_values(module: &Module) -> impl Iterator<Item = (Id, String)> {
    let values = module.insts[module.preamble..].iter().filter(|inst| !inst.is(Spv::Function));
    values.filter_map(|inst| inst.result()).filter_map(|(_, id)| Some((id, module.name(id)?)))
}

impl Assumptions {
    /// Checks that each name is in at least one of these modules, and that all that is said of it
    /// fits. Modules that cannot be read are passed over.
    pub fn check<'m>(
        &self,
        modules: impl IntoIterator<Item = &'m [u32]>,
    ) -> Result<(), AssumptionError> {
        let mut facts = Missing::of(self.facts.iter().map(|own| &*own.name));
        let mut constants = Missing::of(self.constants.iter().map(|own| &*own.name));
        let mut kept = Missing::of(self.kept.iter().map(String::as_str));
        for words in modules.into_iter().filter_map(|words| in_host_order(words).ok()) {
            let Ok(module) = &Module::read(&words) else { continue };
            Known::of(module, self)?;
            specialize::values(module, self)?;
            let inputs = interface::inputs(module);
            facts.look_in(
                |name| inputs.iter().any(|own| !own.select(module, name).is_empty()),
                inputs.iter().flat_map(|own| own.names(module)),
            );
            let own: Vec<String> =
                specialize::constants(module).flat_map(|own| own.names).collect();
            constants.look_in(|name| own.iter().any(|own| own == name), own.iter().cloned());
            let variables = written_variables(module).flat_map(|own| own.names(module));
            kept.look_in(
                |name| !kept_ids(module, name).is_empty(),
                variables.chain(named_values(module).map(|(_, name)| name)),
            );
        }
        facts.check("uniform, input or image", &self.facts)?;
        constants.check("specialization constant", &self.constants)?;
        kept.check("output or variable", &[])
    }
}

/// The names that no module has had so far, and those that the modules do have.
struct Missing<'a> {
    names: Vec<&'a str>,
    others: BTreeSet<String>,
}

impl<'a> Missing<'a> {
    fn of(names: impl Iterator<Item = &'a str>) -> Missing<'a> {
        Missing { names: names.collect(), others: BTreeSet::new() }
    }

    fn look_in(&mut self, has: impl Fn(&str) -> bool, others: impl Iterator<Item = String>) {
        self.names.retain(|name| !has(name));
        self.others.extend(others.take_while(|_| !self.names.is_empty()));
    }

    fn check(self, what: &'static str, all: &[Assumption]) -> Result<(), AssumptionError> {
        let Some(name) = self.names.first() else { return Ok(()) };
        let mut unknown = UnknownName::new(what, name, self.others.iter().map(String::as_str));
        // A member is easily given without its variable, or with another's.
        let last = |name: &str| name.rsplit('.').next().map(str::to_owned);
        if let Some(whole) = self.others.iter().find(|other| last(other) == last(name)) {
            unknown.hint = Some(format!("did you mean `{whole}`?"));
        }
        let origin = all.iter().find(|own| own.name == *name).and_then(|own| own.origin.clone());
        Err(AssumptionError::Unknown(unknown, origin))
    }
}
