use fastrand::Rng;

use super::*;
use crate::rules::RuleSet;

const ROOMY: NodeLimits = NodeLimits { all_rules: 2000, total: 4000 };

fn matcher(rules: &str) -> Matcher {
    let mut set = RuleSet::empty();
    set.add("test", rules).unwrap();
    Matcher::new(set)
}

fn grown<'a>(graph: Saturation<'a>, scheduler: Scheduler, limits: NodeLimits) -> Grower<'a> {
    let (mut grower, mut rng) = (Grower::new(graph, scheduler, limits), Rng::with_seed(0));
    while grower.halt().is_none() {
        grower.step(&mut rng);
    }
    grower
}

/// Whether the first two outputs end in one class.
fn are_joined(program: &Program, matcher: &Matcher, mode: FloatMode) -> bool {
    let graph = grown(Saturation::new(program, matcher, mode), Scheduler::Staged, ROOMY).graph;
    let class =
        |output: usize| graph.egraph.find(graph.classes[program.outputs[output].value.index()]);
    class(0) == class(1)
}

#[test]
fn one_rule_matches_in_every_operand_order() {
    let matcher = matcher("(rule absorb (iand a (ior a b)) => a)");
    for left in ["(iand x (ior x y))", "(iand (ior y x) x)", "(iand x (ior y x))"] {
        let program = format!("(output l {left}) (output r x)").parse().unwrap();
        assert!(are_joined(&program, &matcher, FloatMode::Exact), "{left}");
    }
}

#[test]
fn an_inexact_rule_needs_the_mode_and_an_operation_that_is_neither_exact_nor_pinned() {
    let matcher = Matcher::new(RuleSet::builtin());
    let program = |sum: &str| -> Program {
        format!("(output l ({sum} (fmul x y) z)) (output r (ffma x y z))").parse().unwrap()
    };
    assert!(are_joined(&program("fadd"), &matcher, FloatMode::Relaxed));
    assert!(!are_joined(&program("fadd"), &matcher, FloatMode::Exact));
    assert!(!are_joined(&program("fadd!"), &matcher, FloatMode::Fast));
    let mut pinned = program("fadd");
    pinned.mark(|_, _| (false, true));
    assert!(!are_joined(&pinned, &matcher, FloatMode::Fast));
}

#[test]
fn a_condition_is_met_by_a_fact_or_by_the_fast_mode() {
    let matcher = Matcher::new(RuleSet::builtin());
    for (facts, mode, is_joined) in [
        ("", FloatMode::Relaxed, false),
        ("number", FloatMode::Relaxed, true),
        ("", FloatMode::Fast, true),
    ] {
        let text =
            format!("(input x f32 {facts}) (output l (bcsel (fge x y) y x)) (output r (fmin x y))");
        assert_eq!(are_joined(&text.parse().unwrap(), &matcher, mode), is_joined, "{facts} {mode}");
    }
}

#[test]
fn every_scheduler_stops_at_the_node_limit_or_at_saturation() {
    let matcher = Matcher::new(RuleSet::builtin());
    let sum = (0..12).fold("x".to_owned(), |sum, term| format!("(iadd {sum} x{term})"));
    let [endless, small]: [Program; 2] =
        [&sum, "(inot (inot x))"].map(|text| text.parse().unwrap());
    let limits = NodeLimits { all_rules: 100, total: 200 };
    for scheduler in [Scheduler::Staged, Scheduler::Simple, Scheduler::Backoff] {
        let grow = |program| {
            grown(Saturation::new(program, &matcher, FloatMode::Exact), scheduler, limits)
        };
        let grower = grow(&endless);
        assert_eq!(grower.halt(), Some(Halt::NodeLimit));
        // The last match may add the few nodes of one right side.
        assert!((100..210).contains(&grower.graph.nodes()), "{scheduler}");
        assert_eq!(grow(&small).halt(), Some(Halt::Saturated));
    }
}
