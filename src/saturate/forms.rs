//! [`Forms`], the e-graph's classes as plain data, which is what extraction chooses from.

use std::ops::Range;

use egg::{Id, Language};
use smallvec::SmallVec;

use super::{Saturation, Term};
use crate::hash::Map;
use crate::ir::{Denormals, MAX_OPERANDS, Node, Op, Operation, Program, Size, Value};
use crate::saturate::FloatMode;

/// Sets of nodes that compute the same value. The operands of these nodes are classes, not
/// values of a program, and they may form cycles.
pub(crate) struct Forms<'a> {
    /// The program that they are forms of.
    pub program: &'a Program,
    classes: Vec<Class>,
    nodes: Vec<Node>,
    /// The class of each value of the program.
    class_of: Vec<Value>,
    /// How many classes the program itself computes. They come first.
    originals: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub size: Size,
    pub uniform: bool,
    nodes: Range<u32>,
}

impl Forms<'_> {
    pub fn len(&self) -> usize {
        self.classes.len()
    }

    pub fn class(&self, class: Value) -> &Class {
        &self.classes[class.index()]
    }

    /// The class of a value of the program.
    pub fn class_of(&self, value: Value) -> Value {
        self.class_of[value.index()]
    }

    /// Whether the program itself computes the class.
    pub fn is_original(&self, class: Value) -> bool {
        class.index() < self.originals
    }

    /// The nodes of a class. A leaf stands alone. Where the program computes the class, its own
    /// node is first, so the first nodes never form a cycle below its outputs.
    pub fn nodes(&self, class: Value) -> &[Node] {
        let Range { start, end } = self.class(class).nodes;
        &self.nodes[start as usize..end as usize]
    }

    pub fn operations(&self, class: Value) -> impl Iterator<Item = &Operation> {
        self.nodes(class).iter().filter_map(Node::operation)
    }

    pub fn constant(&self, class: Value) -> Option<u64> {
        match self.nodes(class) {
            &[Node::Const(bits)] => Some(bits),
            _ => None,
        }
    }
}

/// The most products of one class that are fused into a sum. The limit keeps the number of
/// `ffma` nodes linear in the size of the graph.
const MOST_FACTORINGS: usize = 16;

/// What a class of [`Forms`] is made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Leaf(Node, Size),
    Class(Id),
    /// The negation of a class, which the e-graph lacks.
    Negation(Id),
}

impl<'a> Saturation<'a> {
    /// The classes that the program can use, without barriers, and with a fused multiply-add for
    /// each loose sum of a product. Keeping those out of the e-graph halves its size.
    pub fn forms(&self) -> Forms<'a> {
        let forms = Forms {
            program: self.program,
            classes: Vec::new(),
            nodes: Vec::new(),
            class_of: Vec::new(),
            originals: 0,
        };
        let fuses = self.mode != FloatMode::Exact && self.program.denormals != Denormals::Flush;
        let (sources, by_id, by_source) = (Vec::new(), vec![None; self.nodes()], Map::default());
        Collector { saturation: self, fuses, forms, sources, by_id, by_source }.collect()
    }
}

struct Collector<'s, 'a> {
    saturation: &'s Saturation<'a>,
    fuses: bool,
    forms: Forms<'a>,
    /// For each class that has been numbered.
    sources: Vec<Source>,
    by_id: Vec<Option<Value>>,
    by_source: Map<Source, Value>,
}

impl<'a> Collector<'_, 'a> {
    fn collect(mut self) -> Forms<'a> {
        let (program, egraph) = (self.saturation.program, &self.saturation.egraph);
        // The earliest value of a class needs only classes with earlier ones.
        let mut originals: Vec<Option<Operation>> = Vec::new();
        for (value, node) in program.nodes() {
            let class = self.number(self.saturation.classes[value.index()]);
            self.forms.class_of.push(class);
            if class.index() == originals.len() {
                let class_of = |arg| self.forms.class_of(arg);
                originals.push(node.operation().map(|operation| operation.map_args(class_of)));
            }
        }
        self.forms.originals = originals.len();
        while let Some(&source) = self.sources.get(self.forms.len()) {
            let start = self.forms.nodes.len() as u32;
            let (size, uniform) = match source {
                Source::Leaf(leaf, size) => {
                    self.forms.nodes.push(leaf);
                    (size, !matches!(leaf, Node::Input(index) if !program.inputs[index].uniform))
                }
                Source::Class(id) | Source::Negation(id) => {
                    if source == Source::Class(id) {
                        self.operations(id, originals.get(self.forms.len()).copied().flatten());
                    } else {
                        let negation = Operation::new(Op::Fneg, &[self.number(id)]);
                        self.forms.nodes.push(Node::Op(negation));
                    }
                    (egraph[id].data.facts.size, egraph[id].data.uniform)
                }
            };
            let nodes = start..self.forms.nodes.len() as u32;
            self.forms.classes.push(Class { size, uniform, nodes });
        }
        self.forms
    }

    fn operations(&mut self, id: Id, original: Option<Operation>) {
        let class = &self.saturation.egraph[id];
        let own = Value::new(self.forms.len());
        let original_key = original.map(Operation::key);
        self.forms.nodes.extend(original.map(Node::Op));
        let offer = |this: &mut Self, op, exact, args: &[Value]| {
            let mut operation = Operation::new(op, args).marked(exact, class.data.pinned);
            operation.hazards = Some(class.data.hazards);
            if !args.contains(&own) && original_key != Some(operation.key()) {
                this.forms.nodes.push(Node::Op(operation));
            }
        };
        let fuses = self.fuses
            && !class.data.pinned
            && self.saturation.matcher.fuses.contains(&class.data.facts.size);
        for term in &class.nodes {
            let &Term::Op { op, exact, operands } = term else { continue };
            let args: SmallVec<[Value; MAX_OPERANDS]> =
                term.children().iter().map(|&id| self.number(id)).collect();
            offer(self, op, exact, &args);
            if fuses && op == Op::Fadd && !exact {
                for (product, addend) in [(operands[0], args[1]), (operands[1], args[0])] {
                    // `x + 0` is in the class of `x`, and `a * b` needs no `ffma`.
                    let factors =
                        if product == id { SmallVec::new() } else { self.factors(product) };
                    for [a, b] in factors {
                        offer(self, Op::Ffma, false, &[a, b, addend]);
                    }
                }
            }
        }
    }

    /// The ways to write a class as a loose product, looking through a negation.
    fn factors(&mut self, id: Id) -> SmallVec<[[Value; 2]; 8]> {
        let egraph = &self.saturation.egraph;
        let loose = |id: Id, wanted: Op| {
            let terms = egraph[id].nodes.iter().take_while(|term| term.discriminant().is_some());
            let loose = terms.filter_map(move |term| match *term {
                Term::Op { op, exact: false, operands } if op == wanted => Some(operands),
                _ => None,
            });
            loose.take(MOST_FACTORINGS)
        };
        let mut factors: SmallVec<_> =
            loose(id, Op::Fmul).map(|[a, b, ..]| [self.number(a), self.number(b)]).collect();
        if factors.is_empty() {
            for [a, b, ..] in loose(id, Op::Fneg).flat_map(|[negated, ..]| loose(negated, Op::Fmul))
            {
                let (a, b) =
                    if egraph[b].data.facts.as_constant().is_some() { (b, a) } else { (a, b) };
                factors.push([self.negation(a), self.number(b)]);
            }
        }
        factors
    }

    fn negation(&mut self, id: Id) -> Value {
        let egraph = &self.saturation.egraph;
        let negation = egraph.lookup(Term::operation(Op::Fneg, false, [id]));
        match (egraph[id].data.facts.as_constant(), negation) {
            (Some(k), _) => {
                let negated = Node::Const(Op::Fneg.eval(k.size(), &[k.bits()]));
                self.intern(Source::Leaf(negated, k.size()))
            }
            (None, Some(negation)) => self.number(negation),
            (None, None) => self.intern(Source::Negation(id)),
        }
    }

    fn number(&mut self, id: Id) -> Value {
        if let Some(known) = self.by_id[usize::from(id)] {
            return known;
        }
        let egraph = &self.saturation.egraph;
        let mut class = &egraph[id];
        while let Term::Barrier(inner) = class.nodes[0] {
            class = &egraph[inner];
        }
        let number = match class.nodes[0] {
            Term::Const { size, bits, .. } => self.intern(Source::Leaf(Node::Const(bits), size)),
            Term::Input { index, .. } => {
                self.intern(Source::Leaf(Node::Input(index as usize), class.data.facts.size))
            }
            _ => *self.by_id[usize::from(class.id)]
                .get_or_insert_with(|| push(&mut self.sources, Source::Class(class.id))),
        };
        self.by_id[usize::from(id)] = Some(number);
        number
    }

    fn intern(&mut self, source: Source) -> Value {
        *self.by_source.entry(source).or_insert_with(|| push(&mut self.sources, source))
    }
}

fn push(sources: &mut Vec<Source>, source: Source) -> Value {
    sources.push(source);
    Value::new(sources.len() - 1)
}
