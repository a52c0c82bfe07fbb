//! Replays explanations from their printed text, with a matcher and a congruence closure that
//! share no code with the ones that found the proof.

use fastrand::Rng;

use super::Explanation;
use super::proof::{Proof, ProofStep};
use crate::analysis::derive_facts;
use crate::ir::{Builder, Facts, Node, Operation, Program, Scalar, Value};
use crate::optimize::{Effort, Optimizer, Options};
use crate::precision::{Style, draw};
use crate::rules::{Instance, Move, Part, Pattern, RuleSet};
use crate::saturate::{FloatMode, instantiate};

/// The terms of a proof, read back from its text.
struct Replay {
    terms: Builder,
    /// The declarations of the inputs, and the names so far.
    preamble: String,
    rules: RuleSet,
}

impl Replay {
    fn new(program: &Program) -> Replay {
        let text = program.to_string();
        let inputs: Vec<_> = text.lines().filter(|line| line.starts_with("(input ")).collect();
        Replay {
            terms: Builder::like(program),
            preamble: inputs.concat(),
            rules: RuleSet::builtin(),
        }
    }

    /// The two sides, or why the step is wrong.
    fn step(&mut self, step: &ProofStep) -> Result<(Value, Value), String> {
        step.lets
            .iter()
            .for_each(|(name, value)| self.preamble += &format!("(let {name} {value})"));
        let known = step.facts.iter().map(|(term, _)| term);
        let expressions = [&step.from, &step.to].into_iter().chain(known).chain(&step.conditions);
        let output = |(index, text): (usize, &String)| {
            // A property is no expression, but its subject is.
            let words = ["(number ", "(finite ", "(ordinary ", "(nonzero ", "(integral "];
            let subject = words.iter().find_map(|word| text.strip_prefix(word)?.strip_suffix(')'));
            format!("(output o{index} {})", subject.unwrap_or(text))
        };
        let text = self.preamble.clone() + &expressions.enumerate().map(output).collect::<String>();
        let terms = self.terms.include(&text.parse().map_err(|error| format!("{error}"))?);
        let (left, right) =
            if step.backwards { (terms[1], terms[0]) } else { (terms[0], terms[1]) };
        let (known, subjects) = terms[2..].split_at(step.facts.len());
        let holds = match &step.rule {
            Some(name) if Move::ALL.iter().any(|own| own.name() == name) => {
                self.agree(step, left, right)
            }
            Some(name) => self.rewrites(name, step, left, right) && self.are_true(step, subjects),
            None => self.decides(step, known, left, right),
        };
        holds.then_some((terms[0], terms[1])).ok_or_else(|| format!("does not replay: {step:#?}"))
    }

    fn rewrites(&mut self, name: &str, step: &ProofStep, left: Value, right: Value) -> bool {
        let Some(&root) = self.terms.draft.node(left).operation() else { return false };
        let instances = self.rules.instances(root.op, self.terms.draft.shared_size(&root));
        let is_named = |instance: &&Instance| {
            self.rules.rules()[instance.rule].name() == name && instance.liberties == step.liberties
        };
        instances.iter().filter(is_named).any(|instance| {
            let unbound = vec![vec![None; instance.variables.len()]];
            let found =
                bind(&self.terms.draft, &instance.left, instance.left.root(), left, unbound);
            found.into_iter().any(|bound| {
                let bound: Vec<Value> = bound.into_iter().flatten().collect();
                instantiate(&mut self.terms, &instance.right, &bound, true) == right
            })
        })
    }

    /// Whether the two sides of a move agree on samples. Floats do so in most, but for rounding.
    fn agree(&self, step: &ProofStep, left: Value, right: Value) -> bool {
        let (terms, mut rng) = (&self.terms.draft, Rng::with_seed(1));
        let agrees = |_: &usize| {
            let value = |input| draw(input, Style::Between(0.5, 2.0), &mut rng).unwrap().bits();
            let trace = terms.trace(&terms.inputs.iter().map(value).collect::<Vec<_>>());
            let [a, b] = [left, right].map(|side| terms.scalar(side, &trace));
            a == b
                || (step.liberties.rounding
                    && (a.float() - b.float()).abs() < 1e-3 * a.float().abs().max(1.0))
        };
        (0..16).filter(agrees).count() >= if step.liberties.rounding { 12 } else { 16 }
    }

    /// Whether the conditions that are said to hold do so on samples.
    fn are_true(&self, step: &ProofStep, subjects: &[Value]) -> bool {
        let (terms, mut rng) = (&self.terms.draft, Rng::with_seed(1));
        let samples = if subjects.is_empty() { 0 } else { 16 };
        (0..samples).all(|_| {
            let value = |input| draw(input, Style::Between(-3.0, 3.0), &mut rng).unwrap().bits();
            let trace = terms.trace(&terms.inputs.iter().map(value).collect::<Vec<_>>());
            step.conditions.iter().zip(subjects).all(|(condition, &subject)| {
                let value = Facts::constant(terms.scalar(subject, &trace));
                match condition.split(' ').next().unwrap() {
                    "(number" => !value.nan,
                    "(finite" => value.is_finite(),
                    "(nonzero" => value.nonzero || value.nan,
                    "(integral" => value.integral || value.nan,
                    _ => value.ones == 1,
                }
            })
        })
    }

    /// Whether the printed facts make `left` the constant `right`.
    fn decides(&self, step: &ProofStep, known: &[Value], left: Value, right: Value) -> bool {
        let terms = &self.terms.draft;
        let facts = |term: Value| {
            let stated = known.iter().zip(&step.facts).filter(|(known, _)| **known == term);
            let declared = stated.map(|(_, (_, words))| {
                let program: Program = format!("(input x {words}) x").parse().unwrap();
                program.inputs[0].facts
            });
            let all = declared.chain(terms.constant(term).map(Facts::constant));
            all.fold(Facts::any(terms.size(term)), |both, one| both.meet(&one).unwrap())
        };
        let derived = terms.node(left).operation().map(|operation| {
            let args = operation.args();
            let operands: Vec<Facts> = args.iter().map(|&arg| facts(arg)).collect();
            let operands: Vec<&Facts> = operands.iter().collect();
            derive_facts(operation.op, &operands, args.first() == args.get(1), terms.denormals)
        });
        let constant: Option<Scalar> = derived.and_then(|facts| facts.as_constant());
        constant.or(facts(left).as_constant()).is_some_and(|k| terms.constant(right) == Some(k))
    }

    /// Replays each step, and checks that together they join the two programs.
    fn check(first: &Program, second: &Program, proof: &Proof) -> Result<(), String> {
        let mut replay = Replay::new(first);
        let goals = std::iter::zip(replay.terms.include(first), replay.terms.include(second));
        let steps: Vec<_> = proof.steps.iter().map(|s| replay.step(s)).collect::<Result<_, _>>()?;
        let sides: Vec<_> = steps.iter().flat_map(|&(from, to)| [from, to]).collect();
        let class = close(&replay.terms.draft, steps);
        let is_joined = goals.into_iter().all(|(a, b)| class[a.index()] == class[b.index()]);
        is_joined.then_some(()).ok_or("the steps do not reach the result")?;
        assert_eq!(sides, replay.terms.include(&proof.expressions), "{proof}");
        Ok(())
    }
}

type Bindings = Vec<Option<Value>>;

/// The ways to extend each of the bindings so that the node of the pattern is `term`.
fn bind(
    terms: &Program,
    pattern: &Pattern,
    node: usize,
    term: Value,
    mut all: Vec<Bindings>,
) -> Vec<Bindings> {
    match (&pattern.nodes[node].part, terms.node(term)) {
        _ if pattern.nodes[node].size != terms.size(term) => Vec::new(),
        (&Part::Variable(variable), _) => {
            all.retain_mut(|bound| *bound[variable].get_or_insert(term) == term);
            all
        }
        (Part::Constant(wanted), Node::Const(bits)) if wanted == bits => all,
        (Part::Operation { op, operands, .. }, Node::Op(operation)) if *op == operation.op => {
            let in_order = |swapped: bool| {
                let mut args = operation.args().to_vec();
                args.swap(0, usize::from(swapped));
                let pairs = operands.iter().zip(args);
                pairs.fold(all.clone(), |all, (&node, arg)| bind(terms, pattern, node, arg, all))
            };
            [in_order(false), in_order(op.commutes())].concat()
        }
        _ => Vec::new(),
    }
}

/// The class of each term, by merging until nothing changes.
fn close(terms: &Program, mut equal: Vec<(Value, Value)>) -> Vec<Value> {
    let mut class: Vec<Value> = (0..terms.len()).map(Value::new).collect();
    while !equal.is_empty() {
        for (a, b) in equal.drain(..) {
            let (old, new) = (class[a.index()], class[b.index()]);
            class.iter_mut().filter(|class| **class == old).for_each(|class| *class = new);
        }
        let mut seen = crate::hash::Map::<Operation, Value>::default();
        for (term, operation) in terms.operations() {
            let twin = *seen.entry(operation.map_args(|a| class[a.index()]).key()).or_insert(term);
            equal.extend((class[twin.index()] != class[term.index()]).then_some((twin, term)));
        }
    }
    class
}

fn explain(text: &str, float: FloatMode) -> Explanation {
    let optimizer = Optimizer::new(Options { float, ..Options::default() });
    optimizer.explain(&text.parse::<Program>().unwrap().into()).unwrap().remove(0)
}

fn replay(explanation: &Explanation) -> Result<(), String> {
    Replay::check(&explanation.original, &explanation.program, &explanation.proof)
}

/// The programs of the case files, and a whole shader.
fn programs() -> Vec<String> {
    let files = [
        include_str!("../../../tests/cases/core.toml"),
        include_str!("../../../tests/cases/pitfalls.toml"),
    ];
    let cases = files.map(|file| file.parse::<toml::Table>().unwrap()["case"].clone());
    let cases = cases.iter().flat_map(|cases| cases.as_array().unwrap());
    let programs = cases.filter_map(|case| case.get("program")?.as_str());
    let others = [
        include_str!("../../../tests/shaders/light.sexp"),
        "(fsub c (fmul a b))",
        "(fsub (fmul a 3.0) (fmul (fadd b 1.0) 0.25))",
        "(fmul (fmul a (fadd 1.0 2.0)) 4.0)",
        "(bcsel (flt (fsat a) 2.0) b c)",
        "(iadd (iadd (isub a a) 1) b)",
        "(input a u32 (range 0 9)) (ior (ushr a 4) b)",
    ];
    programs.chain(others).map(str::to_owned).collect()
}

#[test]
fn every_step_replays_and_the_steps_reach_the_result() {
    let mut steps = 0;
    for text in programs() {
        for float in [FloatMode::Exact, FloatMode::Relaxed, FloatMode::Fast] {
            let explanation = explain(&text, float);
            assert_eq!(replay(&explanation), Ok(()), "{explanation}");
            assert!(float != FloatMode::Exact || explanation.proof.liberties.is_exact());
            steps += explanation.proof.steps.len();
        }
    }
    assert!(steps > 200, "only {steps} steps were replayed");
}

#[test]
fn the_replay_notices_a_wrong_proof() {
    let honest = explain("(fmul (fmul a (fadd 1.0 2.0)) 4.0)", FloatMode::Relaxed);
    let forgeries: [fn(&mut Vec<ProofStep>); 4] = [
        |steps| drop(steps.pop()),
        |steps| steps.iter_mut().for_each(|step| step.backwards ^= true),
        |steps| steps.iter_mut().for_each(|step| step.rule = Some("factor".to_owned())),
        |steps| steps.iter_mut().for_each(|step| step.to = step.to.replace("12.0", "13.0")),
    ];
    for forge in forgeries {
        let mut forged = honest.clone();
        forge(&mut forged.proof.steps);
        assert!(replay(&forged).is_err(), "{forged}");
    }
}

#[test]
fn a_region_of_many_windows_is_explained() {
    let link = |i: usize| format!("(let x{} (fmax (fsub (fmul x{i} 0.5) (fmul b 0.5)) c))", i + 1);
    let text = (0..700).map(link).collect::<String>() + "(output out x700)";
    let optimizer = Optimizer::new(Options { effort: Effort::Quick, ..Options::default() });
    let explanation = &optimizer.explain(&text.parse::<Program>().unwrap().into()).unwrap()[0];
    assert!(explanation.after.cycles < explanation.before.cycles);
    assert_eq!(explanation.unexplained, [""; 0]);
}

#[test]
fn the_proof_of_an_equality_replays() {
    let first: Program = "(fmul (fadd a b) (fsub c 1.0))".parse().unwrap();
    let second = "(input a f32) (input b f32) (fsub (ffma a c (fmul b c)) (fadd b a))";
    let second: Program = second.parse().unwrap();
    let equality = Optimizer::default().explain_equality(&first, &second).unwrap();
    assert_eq!(equality.equal, Some(true));
    assert_eq!(Replay::check(&first, &second, &equality.proof.unwrap()), Ok(()));
}
