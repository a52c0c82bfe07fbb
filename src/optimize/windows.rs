//! Very large regions are searched in windows, which keeps time linear and memory flat, and lets
//! threads share one region.
//!
//! A window is a run of the program's values. Those are in depth-first order, so a run is mostly
//! one piece of the DAG, and nothing leaves a window and comes back.

use std::ops::Range;

use rayon::prelude::*;

use super::rounds::{Outcome, Scored, Search};
use super::{Statistics, Stop};
use crate::analysis::lasting_facts;
use crate::error::Error;
use crate::hash::Map;
use crate::ir::{Builder, Facts, Input, Kind, Node, Output, Patch, Program, Type, Value};
use crate::precision::Guard;

/// The most values in a window.
const WINDOW: usize = 2000;
/// How often windows are put back as they were before the whole result is given up.
const REPAIRS: usize = 8;

pub(super) fn is_needed(program: &Program) -> bool {
    program.len() > WINDOW
}

pub(super) fn search(search: &Search, input: &Scored) -> Result<Outcome, Error> {
    let whole = &input.program;
    let width = whole.len().div_ceil(whole.len().div_ceil(WINDOW));
    let cutter = Cutter::new(whole);
    let starts: Vec<usize> = (0..whole.len()).step_by(width).collect();
    let windows: Vec<Patch> =
        starts.iter().map(|&start| cutter.cut(start..whole.len().min(start + width))).collect();
    let search_window = |window: &Patch| {
        let search = Search { window: Some(&window.inputs), ..*search };
        Ok(search.rounds(&search.score(window.program.clone())?))
    };
    // An observer must see the windows in order.
    let per_task = if search.observer.is_some() { windows.len() } else { 1 };
    let outcomes: Vec<Outcome> = windows
        .par_iter()
        .with_min_len(per_task)
        .with_max_len(per_task)
        .map(search_window)
        .collect::<Result<_, Error>>()?;

    let (mut statistics, mut stop) = (Statistics::default(), Stop::Saturated);
    for outcome in &outcomes {
        statistics.absorb(outcome.statistics.clone());
        stop = stop.max(outcome.stop);
    }
    let guard = Guard::new(whole, search.options.float);
    let mut parts: Vec<&Program> = outcomes.iter().map(|outcome| &outcome.best.program).collect();
    for _ in 0..REPAIRS {
        let (program, counterparts) = splice(whole, &windows, &parts);
        let breaches = guard.breaches(&program);
        if breaches.is_empty() {
            let best = Some(search.score(program)?).filter(|joined| joined.rank() < input.rank());
            return Ok(Outcome { best: best.unwrap_or_else(|| input.clone()), statistics, stop });
        }
        statistics.rejected += 1;
        for value in
            breaches.iter().flat_map(|breach| guard.blame(breach, whole, &program, &counterparts))
        {
            parts[value.index() / width] = &windows[value.index() / width].program;
        }
    }
    Ok(Outcome { best: input.clone(), statistics, stop })
}

struct Cutter<'a> {
    whole: &'a Program,
    facts: Vec<Facts>,
    uniform: Vec<bool>,
    /// The index of each value's last user; past the end for an output.
    last_use: Vec<usize>,
    kinds: Vec<Kind>,
}

impl<'a> Cutter<'a> {
    fn new(whole: &'a Program) -> Self {
        let mut last_use = vec![0; whole.len()];
        for (value, operation) in whole.operations() {
            operation.args().iter().for_each(|arg| last_use[arg.index()] = value.index());
        }
        whole.outputs.iter().for_each(|output| last_use[output.value.index()] = whole.len());
        Cutter {
            whole,
            facts: lasting_facts(whole),
            uniform: whole.uniform_values(),
            last_use,
            kinds: whole.produced_kinds(),
        }
    }

    fn cut(&self, range: Range<usize>) -> Patch {
        let whole = self.whole;
        let mut builder = Builder::with_modes_of(whole);
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let mut inside: Map<Value, Value> = Map::default();
        // For each value that leaves, the outputs that must have left before it can be known.
        let mut exported: Map<Value, usize> = Map::default();
        for value in range.clone().map(Value::new) {
            let Node::Op(operation) = whole.node(value) else { continue };
            let operation = operation.map_args(|arg| {
                *inside.entry(arg).or_insert_with(|| match whole.constant(arg) {
                    Some(constant) => builder.constant(constant),
                    None => {
                        inputs.push(arg);
                        builder.declare(self.input(arg, &range, &exported))
                    }
                })
            });
            let copy = builder.push(operation);
            inside.insert(value, copy);
            if self.last_use[value.index()] >= range.end {
                let output = Output {
                    kind: self.kinds[value.index()],
                    ..Output::new(format!("o{}", value.index()), copy)
                };
                exported.insert(value, builder.export(output));
                outputs.push(value);
            }
        }
        let (program, _) =
            builder.finish_mapped().expect("a window has no cycle that the whole lacks");
        Patch { program, inputs, outputs }
    }

    /// The input that stands for a value of the whole, given the window's outputs so far.
    fn input(&self, value: Value, range: &Range<usize>, exported: &Map<Value, usize>) -> Input {
        let mut depends = Vec::new();
        // A load can depend on another load, which is not an output of the window.
        let mut pending = vec![value];
        let mut seen = crate::hash::Set::default();
        while let Some(needed) = pending.pop() {
            match exported.get(&needed) {
                Some(&output) => depends.push(output),
                None if range.contains(&needed.index()) => pending
                    .extend(self.whole.predecessors(needed).filter(|&value| seen.insert(value))),
                None => {}
            }
        }
        let ty = Type::new(self.kinds[value.index()], self.whole.size(value));
        let (facts, uniform) =
            (self.facts[value.index()].declarable(ty.kind), self.uniform[value.index()]);
        Input { facts, uniform, depends, ..Input::new(format!("i{}", value.index()), ty) }
    }
}

/// The whole with each window replaced by its part, and the values that stand for the windows' outputs.
fn splice(whole: &Program, windows: &[Patch], parts: &[&Program]) -> (Program, Vec<Option<Value>>) {
    let mut builder = Builder::like(whole);
    let leaf = |(value, node): (Value, &Node)| match node {
        Node::Input(index) => Some(Value::new(*index)),
        _ => whole.constant(value).map(|constant| builder.constant(constant)),
    };
    let mut joined: Vec<Option<Value>> = whole.nodes().map(leaf).collect();
    let earlier = |joined: &[Option<Value>], value: Value| {
        joined[value.index()].expect("windows are in order")
    };
    for (window, part) in windows.iter().zip(parts) {
        let inputs: Vec<Value> =
            window.inputs.iter().map(|&value| earlier(&joined, value)).collect();
        let outputs = builder.inline(part, &inputs);
        window
            .outputs
            .iter()
            .zip(outputs)
            .for_each(|(value, copy)| joined[value.index()] = Some(copy));
    }
    for output in &whole.outputs {
        builder.export(Output { value: earlier(&joined, output.value), ..output.clone() });
    }
    let (program, moved) = builder.finish_mapped().expect("each window kept its own order");
    (program, joined.iter().map(|copy| moved[(*copy)?.index()]).collect())
}
