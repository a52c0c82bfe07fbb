//! Runs the cases of `tests/cases/*.toml` through the binary. To add one, add a table to a file:
//!
//! ```toml
//! [[case]]
//! name = "fuse"
//! program = "(fadd (fmul a b) c)"
//! flags = ["--target", "skl"]   # more arguments for `eggshade opt`
//! same = "close"                # within 0.1% on tame inputs; by default, the same bits on all
//! ops = { ffma = 1, fadd = 0 }  # how often these opcodes occur in the result
//! instructions = 1              # the most that its code may have
//! at = [[{ a = "2", b = "3", c = "inf" }, { out = "inf" }]]  # what it gives for these inputs
//! near = [[{ a = 2.0, b = 3.0, c = 0.1 }, { out = [6.1, 1e-6] }]]  # the same, with a tolerance
//! ```
//!
//! With `same = "unchecked"`, only the listed inputs are tried.

use std::collections::BTreeMap;

use eggshade::{Cost, Kind, Op, Program, Scalar};
use serde::Deserialize;

use crate::generate::Sampler;
use crate::promises::ports;
use crate::support::{Run, command, in_crate};

const SAMPLES: usize = 1000;

type Named<T> = BTreeMap<String, T>;
type Values = Named<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    program: String,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    same: Same,
    #[serde(default)]
    ops: BTreeMap<String, usize>,
    instructions: Option<u64>,
    #[serde(default)]
    at: Vec<(Values, Values)>,
    #[serde(default)]
    near: Vec<(Named<f64>, Named<[f64; 2]>)>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Same {
    #[default]
    Bits,
    Close,
    Unchecked,
}

impl Same {
    fn holds(self, kind: Kind, a: Scalar, b: Scalar) -> bool {
        let (x, y) = (a.float(), b.float());
        let close = x == y
            || ((x - y).is_finite() && (x - y).abs() <= (1e-3 * x.abs().max(y.abs())).max(1e-4));
        a == b
            || (kind == Kind::Float
                && ((x.is_nan() && y.is_nan()) || (self == Same::Close && close)))
    }
}

#[derive(Deserialize)]
struct Record {
    before: Cost,
    after: Cost,
    regions: [Region; 1],
}

#[derive(Deserialize)]
struct Region {
    after: String,
}

impl Case {
    /// The first way in which the optimizer fails this case.
    fn fault(&self) -> Option<String> {
        let run =
            Run::of(command(["opt", "-", "--format", "json"]).args(&self.flags), &self.program);
        if run.status != Some(0) || !run.stderr.is_empty() {
            return Some(run.stderr);
        }
        let record: Record = serde_json::from_str(&run.stdout).unwrap();
        let after: Program = record.regions[0].after.parse().unwrap();
        let fault = self.costly(&record).or_else(|| self.misshapen(&after));
        let fault =
            fault.or_else(|| self.wrong_at_a_point(&after)).or_else(|| self.far_at_a_point(&after));
        let fault = fault.or_else(|| self.unlike(&after))?;
        Some(format!("{fault} in\n{after}"))
    }

    fn costly(&self, Record { before, after, .. }: &Record) -> Option<String> {
        let too_long = self.instructions.is_some_and(|most| after.instructions > most);
        (too_long || after.cycles > before.cycles).then(|| format!("{before:?} became {after:?}"))
    }

    fn misshapen(&self, after: &Program) -> Option<String> {
        self.ops.iter().find_map(|(name, &expected)| {
            let op = Op::from_name(name).expect(name);
            let found = after.opcodes().filter(|&own| own == op).count();
            (found != expected).then(|| format!("{found} {op}, not {expected},"))
        })
    }

    fn wrong_at_a_point(&self, after: &Program) -> Option<String> {
        self.at.iter().find_map(|(inputs, outputs)| {
            let values = after.inputs().map(|(name, ty)| Scalar::parse(&inputs[name], ty).unwrap());
            let results = after.evaluate(&values.collect::<Vec<_>>()).unwrap();
            outputs.iter().find_map(|(name, literal)| {
                let ((_, ty), &got) =
                    after.outputs().zip(&results).find(|((own, _), _)| own == name).expect(name);
                let agrees = Same::Bits.holds(ty.kind, got, Scalar::parse(literal, ty).unwrap());
                (!agrees)
                    .then(|| format!("at {inputs:?}, {name} is {:#x}, not {literal},", got.bits()))
            })
        })
    }

    fn far_at_a_point(&self, after: &Program) -> Option<String> {
        self.near.iter().find_map(|(inputs, outputs)| {
            let values = after.inputs().map(|(name, ty)| Scalar::from_float(ty.size, inputs[name]));
            let results = after.evaluate(&values.collect::<Vec<_>>()).unwrap();
            outputs.iter().find_map(|(name, &[exact, tolerance])| {
                let got =
                    results[after.outputs().position(|(own, _)| own == name).expect(name)].float();
                let is_near = (got - exact).abs() <= tolerance;
                (!is_near).then(|| format!("at {inputs:?}, {name} is {got}, far from {exact},"))
            })
        })
    }

    fn unlike(&self, after: &Program) -> Option<String> {
        let before: Program = self.program.parse().unwrap();
        assert!(before.inputs().eq(after.inputs()) && ports(&before) == ports(after), "{after}");
        let mut sampler = Sampler::new(&before);
        (0..SAMPLES).take_while(|_| self.same != Same::Unchecked).find_map(|_| {
            let inputs = if self.same == Same::Close { sampler.tame() } else { sampler.wild() };
            let [want, got] = [&before, after].map(|program| program.evaluate(&inputs).unwrap());
            let mut pairs = before.outputs().zip(want.into_iter().zip(got));
            let agrees = pairs.all(|((_, ty), (want, got))| self.same.holds(ty.kind, want, got));
            (!agrees).then(|| format!("a difference at {inputs:x?}"))
        })
    }
}

#[test]
fn every_case_passes() {
    let (mut count, mut faults) = (0, Vec::new());
    for entry in std::fs::read_dir(in_crate("tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        let file: File = toml::from_str(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        count += file.case.len();
        faults.extend(
            file.case.iter().filter_map(|case| Some(format!("{}: {}", case.name, case.fault()?))),
        );
    }
    assert!(
        count > 0 && faults.is_empty(),
        "{} of {count} failed:\n{}",
        faults.len(),
        faults.join("\n")
    );
}

#[test]
fn each_kind_of_expectation_can_fail() {
    for (expectation, fault) in [
        ("same = 'close'\nops = { fadd = 1 }", "0 fadd, not 1"),
        ("same = 'close'\ninstructions = 0", "became"),
        ("at = [[{ a = '2', b = '3', c = '4' }, { out = '11.0' }]]", "not 11.0"),
        ("near = [[{ a = 2.0, b = 3.0, c = 4.0 }, { out = [11.0, 0.5] }]]", "far from 11"),
        ("same = 'bits'", "a difference at"),
    ] {
        let text = format!("name = 'planted'\nprogram = '(fadd (fmul a b) c)'\n{expectation}");
        let found = toml::from_str::<Case>(&text).unwrap().fault();
        assert!(
            found.as_ref().is_some_and(|found| found.contains(fault)),
            "{expectation}: {found:?}"
        );
    }
}
