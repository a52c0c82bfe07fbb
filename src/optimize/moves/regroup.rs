//! Computes polynomials with fewer operations, by choosing across all of them at once.
//!
//! First, common factors are taken out. The factor whose cofactor most polynomials have goes first,
//! which turns `(A * B) * v` into `A * (B * v)`. Then the terms or factors that several sums or
//! products have in common become a sum or a product of their own, the most widespread first.
//!
//! Where uniform work is free, a factor whose cofactor is uniform goes first, which turns
//! `A * (B * v)` back into `(A * B) * v`, and the uniform items of a list form a list of their own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use index_vec::{IndexVec, define_index_type};

use super::polynomial::{self, Monomial, Polynomial, Ring};
use crate::hash::Map;
use crate::ir::{Builder, Op, Operation, Program, Value};
use crate::optimize::difference::UniformWork;
use crate::saturate::FloatMode;

/// Of a longer list, only so many items are paired up, and of a longer polynomial no factor is
/// sought. That keeps the time linear in the size of the program.
const MOST_COMPARED: usize = 64;

define_index_type! { struct ListId = u32; }

/// A term of a sum, or a factor of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    Atom(Value),
    List(ListId),
}

/// A part, and whether it is negated. A factor never is.
type Item = (Part, bool);

/// A sum or a product of any length. Its items are sorted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct List {
    ring: Ring,
    is_sum: bool,
    items: Vec<Item>,
}

#[derive(Default)]
struct Lists {
    all: IndexVec<ListId, List>,
    known: Map<List, ListId>,
    /// How many polynomials have each cofactor.
    cofactors: Map<Polynomial, usize>,
    /// For each value of the program, whether it costs nothing.
    free: Vec<bool>,
}

/// The program with the wanted values regrouped, and the counterparts of its values.
pub(super) fn rebuild(
    program: &Program,
    mode: FloatMode,
    uniform: UniformWork,
    expands: bool,
    is_wanted: &dyn Fn(Value) -> bool,
) -> Option<(Program, Vec<Option<Value>>)> {
    let roots = roots(program, polynomial::read(program, mode, expands), is_wanted);
    roots.values().find(|(_, own)| own.iter().map(|term| term.factors.len()).sum::<usize>() > 2)?;
    let mut lists = Lists { free: uniform.free_values(program), ..Lists::default() };
    for (_, cofactor) in roots.values().flat_map(|(_, polynomial)| cofactors(polynomial)) {
        *lists.cofactors.entry(cofactor).or_default() += 1;
    }
    let factor = |(value, (ring, polynomial))| (value, (ring, lists.factored(ring, polynomial)));
    let roots: BTreeMap<Value, (Ring, Item)> = roots.into_iter().map(factor).collect();
    lists.reuse_pairs(program, |value| !roots.contains_key(&value));
    lists.share();

    let mut writer = Writer::new(&lists, roots.values().map(|&(_, item)| item));
    program.rebuild_mapped(|builder, value, operation, copies| match roots.get(&value) {
        Some(&(ring, item)) => {
            let copy = writer.item(ring, item, builder, copies);
            builder.record_hazards(copy, operation.hazards);
            copy
        }
        None => builder.push(operation.map_args(|arg| copies[arg.index()])),
    })
}

/// The wanted polynomials that the outputs need, once those are computed from their atoms.
fn roots(
    program: &Program,
    mut polynomials: Vec<Option<Polynomial>>,
    is_wanted: &dyn Fn(Value) -> bool,
) -> BTreeMap<Value, (Ring, Polynomial)> {
    let (mut is_needed, mut roots) = (vec![false; program.len()], BTreeMap::new());
    program.outputs.iter().for_each(|output| is_needed[output.value.index()] = true);
    for (value, operation) in program.operations().rev() {
        let polynomial = polynomials[value.index()].take().filter(|_| is_wanted(value));
        match Ring::of(operation.op).zip(polynomial) {
            _ if !is_needed[value.index()] => {}
            Some((ring, mut polynomial)) => {
                polynomial.sort_unstable();
                polynomial
                    .iter()
                    .flat_map(|term| &term.factors)
                    .for_each(|atom| is_needed[atom.index()] = true);
                roots.insert(value, (ring, polynomial));
            }
            None => operation.args().iter().for_each(|arg| is_needed[arg.index()] = true),
        }
    }
    roots
}

/// Each atom that several terms have, and the sum of those terms without it.
fn cofactors(polynomial: &Polynomial) -> impl Iterator<Item = (Value, Polynomial)> + use<> {
    let mut found: BTreeMap<Value, Polynomial> = BTreeMap::new();
    let products = polynomial.iter().filter(|term| term.factors.len() > 1);
    for term in products.filter(|_| polynomial.len() <= MOST_COMPARED) {
        for index in
            (0..term.factors.len()).filter(|&i| i == 0 || term.factors[i - 1] != term.factors[i])
        {
            let mut rest = term.clone();
            found.entry(rest.factors.remove(index)).or_default().push(rest);
        }
    }
    found.values_mut().for_each(|cofactor| cofactor.sort_unstable());
    found.into_iter().filter(|(_, cofactor)| cofactor.len() > 1)
}

impl Lists {
    fn is_free(&self, part: Part) -> bool {
        match part {
            Part::Atom(value) => self.free[value.index()],
            Part::List(id) => self.all[id].items.iter().all(|item| self.is_free(item.0)),
        }
    }

    fn list(&mut self, ring: Ring, is_sum: bool, mut items: Vec<Item>) -> Item {
        let free: Vec<Item> = items.iter().copied().filter(|item| self.is_free(item.0)).collect();
        if (2..items.len()).contains(&free.len()) {
            items.retain(|item| !self.is_free(item.0));
            items.push(self.list(ring, is_sum, free));
        }
        if let [only] = items[..] {
            return only;
        }
        items.sort_unstable();
        let list = List { ring, is_sum, items };
        let id = *self.known.entry(list.clone()).or_insert_with(|| self.all.push(list));
        (Part::List(id), false)
    }

    fn factored(&mut self, ring: Ring, mut polynomial: Polynomial) -> Item {
        let mut terms = Vec::new();
        loop {
            let merit = |(_, cofactor): &(Value, Polynomial)| {
                let is_free =
                    |term: &&Monomial| term.factors.iter().all(|atom| self.free[atom.index()]);
                (
                    cofactor.iter().filter(is_free).count(),
                    self.cofactors.get(cofactor).map_or(1, |&count| count),
                    cofactor.len(),
                )
            };
            let Some((factor, cofactor)) = cofactors(&polynomial).max_by_key(merit) else { break };
            polynomial.retain(|term| term.factors.len() == 1 || !term.factors.contains(&factor));
            let (sum, negative) = self.factored(ring, cofactor);
            let (product, _) =
                self.list(ring, false, vec![(Part::Atom(factor), false), (sum, false)]);
            terms.push((product, negative));
        }
        for Monomial { factors, negative } in polynomial {
            let factors = factors.iter().map(|&atom| (Part::Atom(atom), false));
            terms.push((self.list(ring, false, factors.collect()).0, negative));
        }
        self.list(ring, true, terms)
    }

    /// A sum of two values that cannot be taken apart is an atom. Wherever a list has both values
    /// and the program has computed that sum before, the list can use it.
    fn reuse_pairs(&mut self, program: &Program, is_kept: impl Fn(Value) -> bool) {
        let atoms = self.all.iter().filter(|list| list.is_sum).flat_map(|list| &list.items);
        let pair = |&(part, _): &Item| {
            let Part::Atom(value) = part else { return None };
            let sum = program
                .node(value)
                .operation()
                .filter(|own| own.op == Op::Fadd && is_kept(value))?;
            let terms = sum.args().iter().map(|&arg| (Part::Atom(arg), false));
            (!sum.pinned && !sum.exact).then(|| (value, terms.collect::<Vec<Item>>()))
        };
        let pairs: BTreeMap<Value, Vec<Item>> = atoms.filter_map(pair).collect();
        for (value, terms) in pairs.into_iter().take(MOST_COMPARED) {
            let (sum, _) = self.list(Ring::Floats, true, terms.clone());
            let floats =
                self.all.iter_mut().filter(|list| list.is_sum && list.ring == Ring::Floats);
            for list in floats {
                let own = list.items.iter_mut().filter(|item| item.0 == Part::Atom(value));
                own.for_each(|item| item.0 = sum);
                list.items.sort_unstable();
                if list.items.len() > terms.len() {
                    replace(&mut list.items, &terms, (sum, false));
                }
            }
        }
    }

    /// Takes the most widespread pair, and all else that its lists have in common, until no pair is shared.
    fn share(&mut self) {
        type Pair = (bool, Item, Item);
        let mut users: Map<Pair, Vec<ListId>> = Map::default();
        let mut queue: BinaryHeap<(usize, Reverse<Pair>)> = BinaryHeap::new();
        let mut counts: Map<Item, usize> = Map::default();
        self.all
            .iter()
            .flat_map(|list| &list.items)
            .for_each(|&item| *counts.entry(item).or_default() += 1);
        let note =
            |queue: &mut BinaryHeap<_>, users: &mut Map<Pair, Vec<ListId>>, id, pair: Pair| {
                let lists = users.entry(pair).or_default();
                if !lists.contains(&id) {
                    lists.push(id);
                    queue.extend((lists.len() > 1).then_some((lists.len(), Reverse(pair))));
                }
            };
        for (id, list) in self.all.iter_enumerated() {
            let common = list.items.iter().filter(|item| counts[item] > 1).take(MOST_COMPARED);
            let common: Vec<Item> = common.copied().collect();
            for (index, &second) in common.iter().enumerate() {
                common[..index].iter().for_each(|&first| {
                    note(&mut queue, &mut users, id, (list.is_sum, first, second))
                });
            }
        }
        while let Some((count, Reverse(pair @ (is_sum, first, second)))) = queue.pop() {
            let lists = users.entry(pair).or_default();
            let ring = lists.first().map(|&id| self.all[id].ring);
            lists.retain(|&id| {
                Some(self.all[id].ring) == ring
                    && common(&self.all[id].items, &[first, second]).len() == 2
            });
            if lists.len() < count {
                queue.extend((lists.len() > 1).then_some((lists.len(), Reverse(pair))));
                continue;
            }
            let (lists, Some(ring)) = (std::mem::take(lists), ring) else { continue };
            let items = lists.iter().map(|&id| self.all[id].items.clone());
            let shared = items.reduce(|both, items| common(&both, &items)).unwrap_or_default();
            let whole = lists.iter().copied().find(|&id| self.all[id].items == shared);
            let id = whole
                .unwrap_or_else(|| self.all.push(List { ring, is_sum, items: shared.clone() }));
            let new = (Part::List(id), false);
            for &user in lists.iter().filter(|&&user| user != id) {
                replace(&mut self.all[user].items, &shared, new);
                for &other in
                    self.all[user].items.iter().filter(|&&item| item != new).take(MOST_COMPARED)
                {
                    note(&mut queue, &mut users, user, (is_sum, other.min(new), other.max(new)));
                }
            }
            // Other lists may still have a part of what was shared.
            let inner = &shared[..shared.len().min(MOST_COMPARED)];
            for (index, &second) in inner.iter().enumerate() {
                inner[..index]
                    .iter()
                    .for_each(|&first| note(&mut queue, &mut users, id, (is_sum, first, second)));
            }
        }
    }
}

/// The items that two sorted lists both have.
fn common(a: &[Item], b: &[Item]) -> Vec<Item> {
    let mut rest = b.iter().peekable();
    let is_in_b = |item: &&Item| {
        while rest.next_if(|other| other < item).is_some() {}
        rest.next_if_eq(item).is_some()
    };
    a.iter().filter(is_in_b).copied().collect()
}

/// Puts `new` in the place of `old` in a sorted list, if it has them all.
fn replace(items: &mut Vec<Item>, old: &[Item], new: Item) {
    let mut old = old.to_vec();
    old.sort_unstable();
    if common(items, &old) == old {
        let mut old = old.iter().peekable();
        items.retain(|item| old.next_if_eq(&item).is_none());
        items.insert(items.partition_point(|item| *item < new), new);
    }
}

/// Adds lists to a program, each once.
struct Writer<'l> {
    lists: &'l IndexVec<ListId, List>,
    uses: IndexVec<ListId, u32>,
    values: IndexVec<ListId, Option<Value>>,
}

impl<'l> Writer<'l> {
    fn new(lists: &'l Lists, roots: impl Iterator<Item = Item>) -> Self {
        let lists = &lists.all;
        let mut uses: IndexVec<ListId, u32> = lists.iter().map(|_| 0).collect();
        for (part, _) in lists.iter().flat_map(|list| list.items.iter().copied()).chain(roots) {
            if let Part::List(id) = part {
                uses[id] += 1;
            }
        }
        Writer { lists, uses, values: lists.iter().map(|_| None).collect() }
    }

    fn item(
        &mut self,
        ring: Ring,
        (part, negative): Item,
        builder: &mut Builder,
        copies: &[Value],
    ) -> Value {
        let value = match part {
            Part::Atom(value) => copies[value.index()],
            Part::List(id) => match self.values[id] {
                Some(value) => value,
                None => {
                    let list = &self.lists[id];
                    let value = self.fold(list, &list.items, builder, copies);
                    *self.values[id].insert(value)
                }
            },
        };
        let negation = if ring == Ring::Floats { Op::Fneg } else { Op::Ineg };
        if negative { builder.push(Operation::new(negation, &[value])) } else { value }
    }

    /// The sum or the product of some items of a list. A float product that nothing else needs is fused.
    fn fold(
        &mut self,
        list: &List,
        items: &[Item],
        builder: &mut Builder,
        copies: &[Value],
    ) -> Value {
        let (lists, ring) = (self.lists, list.ring);
        let op = match (ring, list.is_sum) {
            (Ring::Floats, true) => Op::Fadd,
            (Ring::Floats, false) => Op::Fmul,
            (Ring::Integers, true) => Op::Iadd,
            (Ring::Integers, false) => Op::Imul,
        };
        let fusable = |&item: &Item| match item.0 {
            Part::List(id)
                if op == Op::Fadd
                    && !lists[id].is_sum
                    && lists[id].items.len() > 1
                    && self.uses[id] == 1 =>
            {
                (Some(&lists[id]), item)
            }
            _ => (None, item),
        };
        let mut items: Vec<(Option<&List>, Item)> = items.iter().map(fusable).collect();
        // Constants go first, so that they fold.
        let is_constant = |(part, _): Item| matches!(part, Part::Atom(atom) if builder.draft.constant(copies[atom.index()]).is_some());
        items.sort_by_key(|&(product, item)| (product.is_some(), !is_constant(item)));
        let mut total = self.item(ring, items[0].1, builder, copies);
        for &(product, item) in &items[1..] {
            let operation =
                match product.and_then(|product| Some((product, product.items.split_last()?))) {
                    Some((product, (&(last, _), rest))) => {
                        let a = self.fold(product, rest, builder, copies);
                        let b = self.item(ring, (last, item.1), builder, copies);
                        Operation::new(Op::Ffma, &[a, b, total])
                    }
                    None => Operation::new(op, &[total, self.item(ring, item, builder, copies)]),
                };
            total = builder.push(operation);
        }
        total
    }
}
