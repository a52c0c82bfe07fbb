//! Cost models that are files: the built-in ones under `cost/models`, and users' own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;

use super::{Cost, CostModel, Cycles, Step};
use crate::formats::source::Diagnostic;
use crate::hash::Map;
use crate::ir::{Op, Operation, Program, Size};
use crate::names::UnknownName;

const FORMAT: u32 = 1;
/// The largest weight or price, which keeps extraction's sums from overflowing.
const MAX_WEIGHT: u32 = 10_000;

const BUILTIN: [(&str, &str); 5] = [
    ("nodes", include_str!("../../cost/models/nodes.toml")),
    ("instructions", include_str!("../../cost/models/instructions.toml")),
    ("latency", include_str!("../../cost/models/latency.toml")),
    ("registers", include_str!("../../cost/models/registers.toml")),
    ("per-lane", include_str!("../../cost/models/per-lane.toml")),
];

/// A built-in cost model: `cycles`, `nodes`, `instructions`, `latency`, `registers` or `per-lane`.
pub fn cost_model(name: &str) -> Result<Arc<dyn CostModel>, UnknownName> {
    if name.eq_ignore_ascii_case(Cycles.name()) {
        return Ok(Arc::new(Cycles));
    }
    let names = BUILTIN.map(|(name, _)| name).into_iter().chain([Cycles.name()]);
    let found = BUILTIN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (_, text) = found.ok_or_else(|| UnknownName::new("cost model", name, names))?;
    Ok(Arc::new(WeightedModel::from_toml(text).expect("the built-in models are well formed")))
}

/// A cost model that is a weighted sum of a program's figures, with prices for chosen opcodes.
///
/// ```
/// let text = "
///     format = 1
///     name = 'slow-roots'
///     weights = { cycles = 1, registers = 2 }
///     opcodes = { fsqrt = 40 }";
/// let mut options = eggshade::Options::default();
/// options.cost = std::sync::Arc::new(eggshade::WeightedModel::from_toml(text)?);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WeightedModel {
    name: String,
    weights: Weights,
    guide: Guide,
    uniform_percent: u32,
    /// For one size of operands, or for all.
    opcodes: Map<(Op, Option<Size>), Weight>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    name: String,
    uniform_percent: Option<Spanned<u32>>,
    #[serde(default)]
    weights: Weights,
    #[serde(default)]
    guide: Guide,
    #[serde(default)]
    opcodes: BTreeMap<Spanned<String>, Weight>,
}

/// What is read first, since a file of another format may have other keys.
#[derive(Deserialize)]
struct Header {
    format: Option<Spanned<u32>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Weights {
    /// The price of each operation that `opcodes` does not list.
    operations: Weight,
    instructions: Weight,
    cycles: Weight,
    latency: Weight,
    registers: Weight,
    spills: Weight,
}

/// What extraction adds to a step's price, as a proxy for figures such as latency, which are not sums.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Guide {
    instructions: Weight,
    cycles: Weight,
    /// For loading a constant or setting a flag.
    moves: Weight,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Weight(u32);

impl TryFrom<f64> for Weight {
    type Error = String;

    fn try_from(weight: f64) -> Result<Weight, String> {
        let fits = weight.fract() == 0.0 && (0.0..=MAX_WEIGHT.into()).contains(&weight);
        let refusal =
            || format!("a weight is a whole number from 0 to {MAX_WEIGHT}; scale them all");
        fits.then_some(Weight(weight as u32)).ok_or_else(refusal)
    }
}

impl WeightedModel {
    /// Reads a cost-model file.
    pub fn from_toml(text: &str) -> Result<WeightedModel, Diagnostic> {
        let explain = |error| Diagnostic::from_toml(text, &error);
        let Header { format } = toml::from_str(text).map_err(explain)?;
        if let Some(format) = format.filter(|format| *format.get_ref() != FORMAT) {
            let message = format!("this version reads cost models of format {FORMAT}");
            return Err(Diagnostic::new(text, format.span(), message));
        }
        let File { name, uniform_percent, weights, guide, opcodes: listed, .. } =
            toml::from_str(text).map_err(explain)?;
        let mut opcodes = Map::default();
        for (key, price) in listed {
            if opcodes.insert(opcode(text, &key)?, price).is_some() {
                return Err(Diagnostic::new(text, key.span(), "this opcode is priced twice"));
            }
        }
        if weights == Weights::default() && opcodes.values().all(|price| price.0 == 0) {
            let hint = "give `[weights]` or `[opcodes]` an entry, such as `cycles = 1`";
            let error = Diagnostic::new(text, 0..0, "everything is free in this model");
            return Err(error.with_hint(hint));
        }
        if let Some(percent) = uniform_percent.as_ref().filter(|own| *own.get_ref() > 100) {
            return Err(Diagnostic::new(
                text,
                percent.span(),
                "this is a percentage from 0 to 100",
            ));
        }
        let uniform_percent = uniform_percent.map_or(100, Spanned::into_inner);
        Ok(WeightedModel { name, weights, guide, uniform_percent, opcodes })
    }

    fn operation(&self, op: Op, size: Size) -> u32 {
        let listed = self.opcodes.get(&(op, Some(size))).or_else(|| self.opcodes.get(&(op, None)));
        listed.unwrap_or(&self.weights.operations).0
    }
}

/// Reads `fsqrt` or `fsqrt@16`.
fn opcode(text: &str, key: &Spanned<String>) -> Result<(Op, Option<Size>), Diagnostic> {
    let word = key.get_ref().to_ascii_lowercase();
    let (name, bits) =
        word.split_once('@').map_or((&*word, None), |(name, bits)| (name, Some(bits)));
    let unknown = || UnknownName::new("opcode", name, Op::ALL.iter().map(|op| op.name()));
    let op = Op::from_name(name).ok_or_else(|| Diagnostic::unknown(text, key.span(), unknown()))?;
    let size = |bits: &str| {
        let size = op.sizes().iter().copied().find(|size| size.bits().to_string() == bits);
        size.ok_or_else(|| {
            Diagnostic::new(text, key.span(), format!("`{name}` has no size `{bits}`"))
        })
    };
    Ok((op, bits.map(size).transpose()?))
}

impl CostModel for WeightedModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn price(&self, step: &Step) -> u32 {
        let (weights, guide) = (self.weights, self.guide);
        step.op.map_or(guide.moves.0, |op| self.operation(op, step.size))
            + step.instructions * (weights.instructions.0 + guide.instructions.0)
            + step.cycles * (weights.cycles.0 + guide.cycles.0)
    }

    fn uniform_percent(&self) -> u32 {
        self.uniform_percent
    }

    fn is_additive(&self) -> bool {
        let Weights { latency, registers, spills, .. } = self.weights;
        [latency, registers, spills] == [Weight(0); 3]
    }

    fn score(&self, program: &Program, emitted: &Cost) -> u64 {
        let Weights { instructions, cycles, latency, registers, spills, .. } = self.weights;
        let figures = [
            (emitted.instructions, instructions),
            (emitted.cycles, cycles),
            (emitted.latency, latency),
            (emitted.registers, registers),
            (emitted.spills, spills),
        ];
        let price = |(_, operation): (_, &Operation)| {
            self.operation(operation.op, program.shared_size(operation))
        };
        let operations = program.operations().map(price).map(u64::from);
        operations.chain(figures.map(|(figure, weight)| figure * u64::from(weight.0))).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &str) -> Result<WeightedModel, Diagnostic> {
        WeightedModel::from_toml(&format!("format = 1\r\nname = 'mine'\r\n{body}"))
    }

    #[test]
    fn each_built_in_model_scores_its_own_figure() {
        let program = "(fadd (fneg a) b)".parse().unwrap();
        let emitted = Cost { instructions: 3, cycles: 5, latency: 7, registers: 11, spills: 0 };
        for (name, score) in
            [("nodes", 2), ("instructions", 3), ("cycles", 5), ("latency", 7), ("registers", 11)]
        {
            let model = cost_model(name).unwrap();
            assert_eq!((model.name(), model.score(&program, &emitted)), (name, score));
        }
    }

    #[test]
    fn the_most_specific_price_counts() {
        let model = read(
            "weights = { operations = 1, cycles = 2.0 }\nopcodes = { FSQRT = 40, 'fsqrt@16' = 9 }",
        )
        .unwrap();
        let price = |op, size| model.price(&Step { op, size, cycles: 3, instructions: 1 });
        let sqrt = Some(Op::Fsqrt);
        assert_eq!([sqrt, Some(Op::Fadd), None].map(|op| price(op, Size::B32)), [46, 7, 6]);
        assert_eq!(price(sqrt, Size::B16), 15);
        let program = "(fadd (fsqrt a) b)".parse().unwrap();
        assert_eq!(model.score(&program, &Cost { cycles: 5, ..Cost::default() }), 51);
    }

    #[test]
    fn mistakes_are_reported_at_their_line() {
        for (body, line, words) in [
            ("[weight]", 3, "did you mean `weights`?"),
            ("[weights]\ncylces = 1", 4, "did you mean `cycles`?"),
            ("[opcodes]\nfsqtr = 1", 4, "did you mean `fsqrt`?"),
            ("[opcodes]\n'fsqrt@8' = 1", 4, "no size `8`"),
            ("[opcodes]\nFADD = 1\nfadd = 2", 5, "priced twice"),
            ("[weights]\ncycles = 0.5", 4, "whole number"),
            ("[weights]\ncycles = -1", 4, "whole number"),
            ("", 1, "everything is free"),
        ] {
            let fault = read(body).unwrap_err();
            assert!(fault.line() == line && fault.to_string().contains(words), "{fault}");
        }
        let future = WeightedModel::from_toml("format = 2\nnovelty = 1").unwrap_err();
        assert!(future.message().contains("of format 1"), "{future}");
    }
}
