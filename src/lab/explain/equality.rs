//! Whether two programs are equal: a proof, or values on which they differ.

use std::fmt;

use fastrand::Rng;
use serde::Serialize;

use super::derivation::{Goals, prove};
use super::proof::{Proof, ProofPrinter};
use crate::error::Error;
use crate::ir::{Builder, Input, Kind, Output, Program, Scalar, Value};
use crate::optimize::{IntoProgram, Optimizer};
use crate::precision::{Style, draw};
use crate::saturate::{Budget, FloatMode, Progress, Saturation, Scope};

/// The e-nodes that the search for a proof may make, beyond a few for each value.
const NODES: usize = 20_000;
const ITERATIONS: usize = 40;
/// Ordinary values come first, since they make the more convincing example.
const STYLES: [Style; 5] = [
    Style::Round(100),
    Style::Between(0.25, 2.0),
    Style::Between(-3.0, 3.0),
    Style::Nans,
    Style::Edges,
];
const SAMPLES_PER_STYLE: usize = 400;
/// Floats that differ by less than this fraction are an example only if none differ by more.
const SLIGHT: f64 = 1e-3;

/// What could be found out about two programs. It prints, and serializes, with its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Equality {
    /// Whether they are equal as the float mode means it; `None` if that is still open.
    pub equal: Option<bool>,
    /// The steps from the first program to the second, if any were found.
    pub proof: Option<Proof>,
    /// Values on which their bits differ. If there is also a proof, a liberty causes the difference.
    pub(super) example: Option<Example>,
}

/// Inputs on which two programs differ. All values are literals of the text format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Example {
    /// The name and the value of each input.
    pub inputs: Vec<(String, String)>,
    /// The output that differs.
    pub output: String,
    /// Its value in each program.
    pub values: [String; 2],
    /// Whether the values are so close that rounding may be the only cause.
    pub slight: bool,
}

impl Optimizer {
    /// Tries to show two programs equal by its rules, and to find inputs on which they differ.
    ///
    /// Inputs of the same name are the same, and have the facts that either declares. Outputs are
    /// paired by name, unless each program has only one.
    pub fn explain_equality(
        &self,
        first: impl IntoProgram,
        second: impl IntoProgram,
    ) -> Result<Equality, Error> {
        let mut both = side_by_side(&first.into_program()?, &second.into_program()?)?;
        both.stage = self.options().stage.unwrap_or(both.stage);
        let keeps_bits = |output: &Output| output.precise || output.is_invariant(both.stage);
        let mode = if both.outputs.iter().any(keeps_bits) {
            FloatMode::Exact
        } else {
            self.options().float
        };
        both.mark(|_, operation| (operation.exact, mode == FloatMode::Exact));

        let (proof, example) = (self.find_proof(&both, mode), find_example(&both, mode));
        let allows_difference = |proof: &Proof| {
            !proof.liberties.is_exact() || proof.steps.iter().any(|s| !s.assumptions.is_empty())
        };
        let equal = match (&proof, &example) {
            // A user's rule may be wrong, so a difference refutes a proof that allows none.
            (Some(proof), _) => Some(example.is_none() || allows_difference(proof)),
            (None, Some(example)) if !example.slight || mode == FloatMode::Exact => Some(false),
            (None, _) => None,
        };
        Ok(Equality { equal, proof, example })
    }

    fn find_proof(&self, both: &Program, mode: FloatMode) -> Option<Proof> {
        let options = self.options();
        let mut graph = Saturation::with_proof_log(both, self.search().matcher, mode);
        // The question is whether they are equal, and not which is the more accurate.
        graph.keeps_accuracy = false;
        let budget = Budget { nodes: (NODES + 8 * both.len()).min(options.node_limit) };
        let mut rng = Rng::with_seed(options.seed);
        let mut progress = Progress::Grew;
        for _ in 0..ITERATIONS {
            let mut log = graph.proof_log().filter(|_| !graph.is_poisoned())?.clone();
            let goals: Goals = log.outputs(both).chunks(2).map(|p| (p[0], p[1])).collect();
            let (uses, open) = prove(&log.terms.draft, &log.lemmas, &options.rules, &goals);
            if open.is_empty() {
                let printer = ProofPrinter::new(log.terms, &options.rules);
                return Some(printer.proof(&log.lemmas, &uses));
            }
            if progress != Progress::Grew {
                break;
            }
            progress = graph.iterate(Scope::All, budget, &mut rng);
        }
        None
    }
}

/// One program in which each output of the first is followed by its counterpart in the second.
fn side_by_side(first: &Program, second: &Program) -> Result<Program, Error> {
    let mut builder = Builder::like(first);
    let inputs = second.inputs.iter().map(|input| share(&mut builder, input));
    let inputs: Vec<Value> = inputs.collect::<Result<_, _>>()?;
    builder.draft.inputs.iter_mut().for_each(|input| input.depends.clear());
    let ours = builder.include(first);
    let theirs = builder.inline(second, &inputs);

    let is_single = (first.outputs.len(), second.outputs.len()) == (1, 1);
    let find = |program: &Program, name: &str| {
        let index = program.outputs.iter().position(|output| is_single || output.name == name);
        index.ok_or_else(|| Error::Incomparable(format!("only one has the output `{name}`")))
    };
    second.outputs.iter().try_for_each(|output| find(first, &output.name).map(drop))?;
    for (output, &value) in first.outputs.iter().zip(&ours) {
        let index = find(second, &output.name)?;
        let [a, b] = [value, theirs[index]].map(|value| builder.draft.size(value));
        if a != b {
            let message = format!("`{}` is {a}-bit in one, {b}-bit in the other", output.name);
            return Err(Error::Incomparable(message));
        }
        builder.export(Output { value, ..output.clone() });
        builder.export(Output { value: theirs[index], ..second.outputs[index].clone() });
    }
    Ok(builder.finish_mapped()?.0)
}

/// The builder's input of the same name, which gains the facts of `input`, or else a new one.
fn share(builder: &mut Builder, input: &Input) -> Result<Value, Error> {
    let Some(index) = builder.draft.inputs.iter().position(|known| known.name == input.name) else {
        return Ok(builder.declare(input.clone()));
    };
    let (known, name) = (&mut builder.draft.inputs[index], &input.name);
    if known.ty.size != input.ty.size {
        let (a, b) = (known.ty, input.ty);
        return Err(Error::Incomparable(format!("`{name}` is {a} in one, {b} in the other")));
    }
    let clash = || Error::Incomparable(format!("their facts about `{name}` contradict each other"));
    known.facts = known.facts.meet(&input.facts).ok_or_else(clash)?;
    known.ty.kind = known.ty.kind.max(input.ty.kind);
    Ok(Value::new(index))
}

fn find_example(both: &Program, mode: FloatMode) -> Option<Example> {
    let mut rng = Rng::with_seed(0);
    let constants: Vec<Scalar> = both.nodes().filter_map(|(v, _)| both.constant(v)).collect();
    let mut slight = None;
    for style in STYLES.into_iter().flat_map(|style| [style; SAMPLES_PER_STYLE]) {
        let mut value = |input: &Input| {
            // A comparison may be wrong only at its constant, or next to it.
            let near = constants.get(rng.u32(..=4 * constants.len() as u32) as usize);
            let near = near.filter(|near| style == Style::Edges && near.size() == input.ty.size);
            let bits = near.map(|near| near.bits().wrapping_add(rng.u64(..3)).wrapping_sub(1));
            let near = bits.map(|bits| Scalar::new(input.ty.size, bits));
            near.filter(|&near| input.facts.admits(near)).or_else(|| draw(input, style, &mut rng))
        };
        let Some(values) = both.inputs.iter().map(&mut value).collect::<Option<Vec<_>>>() else {
            continue;
        };
        match compare(both, &values, mode) {
            Some(example) if !example.slight => return Some(example),
            example => slight = slight.or(example),
        }
    }
    slight
}

/// The output that differs most clearly on these inputs.
fn compare(both: &Program, values: &[Scalar], mode: FloatMode) -> Option<Example> {
    let inputs = || both.inputs.iter().zip(values);
    let is_special = |(input, value): (&Input, &Scalar)| {
        input.ty.kind == Kind::Float && !value.float().is_finite()
    };
    if mode == FloatMode::Fast && inputs().any(is_special) {
        return None;
    }
    let trace = both.trace(&values.iter().map(|value| value.bits()).collect::<Vec<_>>());
    let differences = both.outputs.chunks(2).filter_map(|pair| {
        let kind = pair[0].kind.max(pair[1].kind);
        let [a, b] = [0, 1].map(|side| both.scalar(pair[side].value, &trace));
        let (x, y) = (a.float(), b.float());
        let slight = kind == Kind::Float && (x - y).abs() <= SLIGHT * x.abs().min(y.abs()).max(0.1);
        (!a.same_as(b, kind)).then(|| (slight, &pair[0].name, [a, b].map(|v| v.to_literal(kind))))
    });
    let (slight, output, values) = differences.min_by_key(|&(slight, ..)| slight)?;
    let inputs = inputs().map(|(input, v)| (input.name.clone(), v.to_literal(input.ty.kind)));
    Some(Example { inputs: inputs.collect(), output: output.clone(), values, slight })
}

impl fmt::Display for Equality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.equal, &self.proof) {
            (Some(true), Some(proof)) => {
                write!(f, "They are equal, {}.\n{proof}", proof.caveats())?
            }
            (_, Some(proof)) => write!(f, "They differ, so one of these steps is wrong.\n{proof}")?,
            (Some(_), None) => writeln!(f, "They differ.")?,
            (None, None) => writeln!(
                f,
                "Undecided: the rules do not show them equal, and no sample tells them apart{}.",
                if self.example.is_some() { " by more than rounding could" } else { "" }
            )?,
        }
        let Some(Example { inputs, output, values: [a, b], .. }) = &self.example else {
            return Ok(());
        };
        let inputs: String = inputs.iter().map(|(name, x)| format!(" {name}={x}")).collect();
        let place = if inputs.is_empty() { "Always,".to_owned() } else { format!("At{inputs},") };
        let lead = if self.equal == Some(true) { "Their bits can differ. " } else { "" };
        writeln!(f, "{lead}{place} `{output}` is {a} in the first and {b} in the second.")
    }
}
