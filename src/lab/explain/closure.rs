//! Proof-producing congruence closure, after Nieuwenhuis and Oliveras. From all logged lemmas it
//! picks the few that an equality needs.

use crate::hash::{Map, Set};
use crate::ir::{Operation, Program, Value};

/// A lemma, by its index, and the direction in which a proof uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::lab) struct Use {
    pub lemma: usize,
    pub backwards: bool,
}

/// Why two terms were joined.
#[derive(Clone, Copy)]
enum Reason {
    /// The lemma of this index, whose left side is `from`.
    Lemma { index: usize, from: Value },
    /// Their operands are equal, perhaps with the first two swapped.
    Congruence { swapped: bool },
}

pub(super) struct Closure<'t> {
    terms: &'t Program,
    class: Vec<Value>,
    /// The terms of each class.
    members: Vec<Vec<Value>>,
    /// The operations that use each term.
    users: Vec<Vec<Value>>,
    /// One term for each combination of an opcode and operand classes.
    signatures: Map<Operation, Value>,
    /// The proof forest: each term's parent and the reason for their union. The path between two
    /// terms of a class is the first proof that was found for their equality.
    forest: Vec<Option<(Value, Reason)>>,
}

impl<'t> Closure<'t> {
    pub fn new(terms: &'t Program) -> Self {
        let values = || (0..terms.len()).map(Value::new);
        let mut closure = Closure {
            terms,
            class: values().collect(),
            members: values().map(|value| vec![value]).collect(),
            users: vec![Vec::new(); terms.len()],
            signatures: Map::default(),
            forest: vec![None; terms.len()],
        };
        for (value, operation) in terms.operations() {
            operation.args().iter().for_each(|arg| closure.users[arg.index()].push(value));
            closure.signatures.insert(operation.key(), value);
        }
        closure
    }

    pub fn are_equal(&self, a: Value, b: Value) -> bool {
        self.class[a.index()] == self.class[b.index()]
    }

    /// The representative of the term's class.
    pub fn class(&self, term: Value) -> Value {
        self.class[term.index()]
    }

    /// The terms that are equal to this one.
    pub fn members(&self, term: Value) -> &[Value] {
        &self.members[self.class(term).index()]
    }

    fn operation(&self, user: Value) -> &'t Operation {
        self.terms.node(user).operation().expect("a user is an operation")
    }

    /// Merges the two sides of the lemma of this index, and all terms that become congruent.
    pub fn assume(&mut self, index: usize, from: Value, to: Value) {
        let mut pending = vec![(from, to, Reason::Lemma { index, from })];
        while let Some((a, b, reason)) = pending.pop() {
            if self.are_equal(a, b) {
                continue;
            }
            let size = |term: Value| self.members(term).len();
            let (small, large) = if size(a) <= size(b) { (a, b) } else { (b, a) };
            self.hang(small, large, reason);
            let class = self.class[large.index()];
            let moved = std::mem::take(&mut self.members[self.class[small.index()].index()]);
            moved.iter().for_each(|member| self.class[member.index()] = class);
            for &user in moved.iter().flat_map(|member| &self.users[member.index()]) {
                let signature = self.operation(user).map_args(|arg| self.class[arg.index()]).key();
                let twin = *self.signatures.entry(signature).or_insert(user);
                if !self.are_equal(user, twin) {
                    let [a, b] = [user, twin].map(|term| self.operation(term).args()[0]);
                    let swapped = !self.are_equal(a, b);
                    pending.push((user, twin, Reason::Congruence { swapped }));
                }
            }
            self.members[class.index()].extend(moved);
        }
    }

    /// Makes `term` the root of its tree, and hangs that tree from `parent`.
    fn hang(&mut self, mut term: Value, parent: Value, reason: Reason) {
        let mut edge = (parent, reason);
        while let Some((above, reason)) = self.forest[term.index()].replace(edge) {
            (term, edge) = (above, (term, reason));
        }
    }

    /// The edges from one term to an equal one.
    fn path(&self, from: Value, to: Value) -> Vec<(Value, Value, Reason)> {
        let climb = |start: Value| {
            let edge = |term: Value| self.forest[term.index()].map(|(up, why)| (term, up, why));
            std::iter::successors(edge(start), |&(_, above, _)| edge(above)).collect::<Vec<_>>()
        };
        let (mut up, mut down) = (climb(from), climb(to));
        while up.last().zip(down.last()).is_some_and(|(ours, theirs)| ours.0 == theirs.0) {
            up.pop();
            down.pop();
        }
        up.extend(down.into_iter().rev().map(|(below, above, why)| (above, below, why)));
        up
    }

    /// The lemmas that turn the first of each pair of equal terms into the second, in the order
    /// of rewriting. One that is needed in several places is listed once.
    pub fn explain(&self, goals: &[(Value, Value)]) -> Vec<Use> {
        let edges = |&(from, to): &(Value, Value)| self.path(from, to);
        let mut pending: Vec<_> = goals.iter().flat_map(edges).rev().collect();
        let (mut uses, mut done) = (Vec::new(), Set::default());
        while let Some((start, end, reason)) = pending.pop() {
            match reason {
                _ if !done.insert((start.min(end), start.max(end))) => {}
                Reason::Lemma { index, from } => {
                    uses.push(Use { lemma: index, backwards: from != start });
                }
                Reason::Congruence { swapped } => {
                    let mut ends = self.operation(end).args().to_vec();
                    if swapped {
                        ends.swap(0, 1);
                    }
                    let operands = self.operation(start).args().iter().copied().zip(ends);
                    pending.extend(operands.flat_map(|pair| edges(&pair)).rev());
                }
            }
        }
        uses
    }
}
