use super::*;
use crate::ir::{Dialect, Link, LinkKind, Op, Port, Value};
use crate::precision::Guard;
use crate::saturate::FloatMode;

const HASH: &str = "(ffract (fmul (fsin (fmul x 12.9898)) 43758.5453))";

fn prepare(shader: &Shader, options: &Options) -> Vec<Program> {
    Optimizer::new(options.clone()).protected(shader).unwrap()
}

fn program(text: &str) -> Program {
    text.parse().unwrap()
}

fn pinned(region: &Program) -> Vec<Op> {
    region
        .operations()
        .filter(|(_, operation)| operation.pinned)
        .map(|(_, operation)| operation.op)
        .collect()
}

fn pinned_in(text: &str) -> Vec<Op> {
    pinned(&prepare(&program(text).into(), &Options::default())[0])
}

/// The first output of `first` reaches the first input of `second`.
fn linked(first: &str, kind: LinkKind, second: &str) -> Vec<Program> {
    let link = Link { from: Port { region: 0, index: 0 }, to: Port { region: 1, index: 0 }, kind };
    let shader = Shader {
        regions: vec![program(first), program(second)],
        links: vec![link],
        ..Shader::default()
    };
    prepare(&shader, &Options::default())
}

#[test]
fn an_optimizer_can_be_shared_between_threads() {
    let optimizer = Optimizer::default();
    let optimize = || optimizer.optimize_expr("(fadd (fmul a b) (fmul a c))").unwrap().program;
    let elsewhere = std::thread::scope(|scope| scope.spawn(optimize).join().unwrap());
    assert_eq!(elsewhere, optimize());
}

#[test]
fn text_trees_and_builders_are_the_same_program() {
    let text = "(fmul (fadd a 1.0) b)";
    let tree = symbolic_expressions::parser::parse_str(text).unwrap();
    assert_eq!(tree.into_program().unwrap(), program(text));
    assert_eq!(program(text).to_sexps().as_slice().into_program().unwrap(), program(text));

    let mut builder = crate::Builder::new();
    let [a, b] = ["a", "b"].map(|name| builder.input(name, crate::Type::F32));
    let one = builder.constant(1f32);
    let sum = builder.op(Op::Fadd, &[a, one]).unwrap();
    let product = builder.op(Op::Fmul, &[sum, b]).unwrap();
    builder.output("out", product);
    assert_eq!(builder.into_program().unwrap(), program(text));
}

#[test]
fn the_reason_to_stop_is_told() {
    let stop = |change: fn(&mut Options)| {
        let mut options = Options::default();
        change(&mut options);
        optimize_expr("(fneg (fneg a))", &options).unwrap().stop
    };
    assert_eq!(stop(|_| ()), Stop::Saturated);
    assert_eq!(stop(|options| options.effort = Effort::None), Stop::NotRun);
    assert_eq!(
        stop(|options| options.time_limit = Some(std::time::Duration::ZERO)),
        Stop::TimeLimit
    );
}

#[test]
fn a_constant_nan_that_is_found_late_stops_no_search() {
    let text = "(let a (slt x x)) (let b (slt a a)) (let c (slt b b)) (frem b (slt c c))";
    let options = Options { float: FloatMode::Exact, ..Options::default() };
    let result = optimize_expr(text, &options).unwrap();
    assert!(result.program.to_string().ends_with("(output out nan)"), "{}", result.program);
}

#[test]
fn a_hash_is_pinned_back_to_a_step_and_no_further() {
    let cell = "(let x (ffloor (fmul (fadd u 0.5) 8.0)))";
    assert_eq!(pinned_in(&format!("{cell} {HASH}")), [Op::Ffloor, Op::Fmul, Op::Fsin, Op::Fmul]);
}

#[test]
fn ordinary_arithmetic_is_not_pinned() {
    for text in [
        "(ffract (fmul (fadd x 0.5) 8.0))",
        "(fsat (fmul (fmul x y) 100000.0))",
        "(fmul (fadd x y) 1e10)",
        "(iand (fmul x y) 0x80000000)",
    ] {
        assert_eq!(pinned_in(text), [], "{text}");
    }
}

#[test]
fn large_ranges_bit_casts_and_whole_numbers_at_steps_are_pinned() {
    assert_eq!(pinned_in("(input x f32 (range 1e4 1e5)) (ffract (fmul x 0.3))"), [Op::Fmul]);
    assert_eq!(pinned_in("(imul (fmul x y) 747796405)"), [Op::Fmul]);
    assert_eq!(pinned_in("(input x f32 integral) (ffloor (fmul x 0.1))"), [Op::Fmul]);
}

#[test]
fn sensitivity_and_precision_flow_up_every_kind_of_link() {
    for kind in [LinkKind::Same, LinkKind::Merge, LinkKind::Through, LinkKind::Lookup] {
        let first = "(fadd (fmul a b) c)";
        assert_eq!(pinned(&linked(first, kind, HASH)[0]), [Op::Fmul, Op::Fadd]);
        assert_eq!(
            pinned(&linked(first, kind, "(output o (fmul x 2.0) precise)")[0]),
            [Op::Fmul, Op::Fadd]
        );
        assert_eq!(pinned(&linked(first, kind, "(fmul x 2.0)")[0]), []);
    }
}

#[test]
fn hazards_cross_regions() {
    let hazards = |first, second, region: usize| {
        let region = &linked(first, LinkKind::Merge, second)[region];
        region.hazards(region.outputs[0].value).unwrap()
    };
    assert!(hazards("(frcp d)", "(fmul x y)", 1).infinite);
    assert!(!hazards("(fsqrt d)", "(fmul x y)", 1).infinite);
    assert!(hazards("(fadd (fsub a b) e)", "(frcp x)", 0).ordered);
    assert!(!hazards("(fadd (fsub a b) e)", "(fsin x)", 0).ordered);
    assert_eq!(hazards("(fadd (fabs a) 1e-30)", "(frcp x)", 1).span, 101);
}

#[test]
fn compensation_is_pinned_but_not_the_values_that_it_adds() {
    let fast_two_sum = "(let s (fadd a (fsin b))) (fsub (fsin b) (fsub s a))";
    assert_eq!(pinned_in(fast_two_sum), [Op::Fsin, Op::Fadd, Op::Fsub, Op::Fsub]);
    let in_doubles =
        format!("(input a f64) (input c f64) (let b (fmul (fabs c) c)) {fast_two_sum}");
    assert_eq!(pinned_in(&in_doubles), [Op::Fsin, Op::Fadd, Op::Fsub, Op::Fsub]);
    // With a weight of 1 this is a residue too, but by chance.
    assert_eq!(pinned_in("(fsub b (ffma (fsub b a) (fsat t) a))"), []);
}

#[test]
fn a_texture_magnifies_the_error_in_its_coordinates() {
    let (coordinate, contrast) = ("(fadd (fmul a b) 1.0)", "(ffract (fmul x 30.0))");
    assert_eq!(pinned(&linked(coordinate, LinkKind::Lookup, contrast)[0]), [Op::Fmul, Op::Fadd]);
    assert_eq!(pinned(&linked(coordinate, LinkKind::Through, contrast)[0]), []);
    assert_eq!(pinned(&linked(coordinate, LinkKind::Lookup, "(fmul x 2.0)")[0]), []);
}

#[test]
fn a_loop_is_pinned_if_its_turns_magnify_an_error() {
    let pinned_in_loop = |turn: &str| {
        let start = Port { region: 0, index: 0 };
        let shader = Shader {
            regions: vec![program(&format!("(input x f32 (range 0.1 0.9)) {turn}"))],
            links: vec![Link { from: start, to: start, kind: LinkKind::Merge }],
            ..Shader::default()
        };
        pinned(&prepare(&shader, &Options::default())[0]).len()
    };
    // The logistic map is chaotic at a rate of 3.9, and settles at one of 2.5.
    assert_eq!(pinned_in_loop("(fmul (fmul x 3.9) (fsub 1.0 x))"), 3);
    assert_eq!(pinned_in_loop("(fmul (fmul x 2.5) (fsub 1.0 x))"), 0);
}

#[test]
fn one_run_that_ends_in_noise_is_enough() {
    // Few of the runs draw an `x` above 3.
    let scaled = |by| pinned_in(&format!("(ffract (fmul (fmax (fadd x -3.0) 0.0) {by}))"));
    assert!(scaled("1e9").contains(&Op::Fmul));
    assert!(!scaled("1e4").contains(&Op::Fmul));
}

#[test]
fn a_divisor_that_rests_on_its_guard_is_sensitive() {
    let saturation = |guard| {
        let divisor = format!("(fadd (fmax (fadd b -1.0) 0.0) {guard})");
        pinned_in(&format!("(ffract (flrp 1.0 1.0 (fmul a (frcp {divisor}))))"))
    };
    assert!(saturation("1e-10").contains(&Op::Flrp));
    assert_eq!(saturation("0.1"), []);
}

#[test]
fn facts_flow_down_only_to_the_same_value() {
    let second = |kind| linked("(fsat a)", kind, "(fmul x 2.0)")[1].to_string();
    assert!(second(LinkKind::Same).starts_with("(input x f32 (range 0.0 1.0))"));
    assert!(second(LinkKind::Merge).starts_with("(input x f32)"));
}

#[test]
fn bounds_leave_room_for_other_roundings() {
    let facts = |first| linked(first, LinkKind::Same, "(fmul x 2.0)")[1].inputs[0].facts;
    assert!(facts("(fsub 1.0 (fsat a))").low < 0.0);
    assert_eq!(facts("(fsub! 1.0 (fsat a))").low, 0.0);
    assert_eq!(facts("(fmul (fsat a) (fsat b))").low, 0.0);
}

fn passes_guard(before: &str, after: &str, float: FloatMode) -> bool {
    let inputs = "(input a f32) (input b f32) (input c f32)";
    let options = Options { float, ..Options::default() };
    let before = prepare(&program(&format!("{inputs} {before}")).into(), &options).remove(0);
    Guard::new(&before, float).breaches(&program(&format!("{inputs} {after}"))).is_empty()
}

#[test]
fn the_guard_holds_each_mode_to_its_promise() {
    use FloatMode::{Exact, Fast, Relaxed};
    for (before, after, allowed) in [
        ("(fadd a b)", "(fadd b a)", [true, true, true]),
        ("(fadd (fmul a b) c)", "(ffma a b c)", [false, true, true]),
        ("(fadd (fmul a 0.0) (fmul b 0.0))", "0.0", [false, false, true]),
        ("(fmul a b)", "(fmul (fmul a b) 1.001)", [false; 3]),
        // pow(0, y) would be NaN.
        (
            "(fexp2 (fmul (flog2 (fsat a)) (fsub 3.0 (fsat b))))",
            "(let l (flog2 (fsat a))) (fexp2 (fsub (fmul l 3.0) (fmul l (fsat b))))",
            [false; 3],
        ),
    ] {
        assert_eq!(
            [Exact, Relaxed, Fast].map(|mode| passes_guard(before, after, mode)),
            allowed,
            "{after}"
        );
    }
}

#[test]
fn the_guard_blames_only_what_went_astray() {
    let parent = program("(output good (fmul a b)) (output bad (fsqrt (fadd (fabs a) 1.0)))");
    let candidate = program("(output good (fmul a b)) (output bad (fsqrt (fadd (fabs a) 2.0)))");
    let same_places: Vec<_> = (0..parent.len())
        .map(|index| parent.constant(Value::new(index)).is_none().then(|| Value::new(index)))
        .collect();
    let guard = Guard::new(&parent, FloatMode::Relaxed);
    let blamed = guard.blame(&guard.breaches(&candidate)[0], &parent, &candidate, &same_places);
    let ops: Vec<Op> =
        blamed.iter().map(|&value| parent.node(value).operation().unwrap().op).collect();
    assert_eq!(ops, [Op::Fadd]);
}

#[test]
fn no_rewrite_makes_a_cycle_through_a_load() {
    // `u` could be had from `w` for less, but `w` needs the texel that `u` fetches.
    let text = "(input t f32 finite)
        (output u (fadd (fadd (fmul a 3.0) b) c))
        (output w (fadd (fadd (fadd (fmul a 3.0) t) b) c))
        (depends t u)";
    let result =
        optimize_expr(text, &Options { float: FloatMode::Fast, ..Options::default() }).unwrap();
    assert!(result.after.cycles < result.before.cycles);
    assert_eq!(program(&result.program.to_string()), result.program);
}

#[test]
fn a_region_of_several_windows_gains_in_each_and_keeps_its_loads_in_order() {
    const STEPS: usize = 900;
    let step = |i: usize| {
        let next = i + 1;
        format!(
            "(input t{next} f32) (output o{i} (fadd (fmul t{i} s) (fmul t{i} u))) (depends t{next} o{i})\n"
        )
    };
    let options = Options { effort: Effort::Quick, ..Options::default() };
    // Larger factors would magnify an error from each load to the next.
    let factors = "(input s f32 (range 0.0 0.5)) (input u f32 (range 0.0 0.5))".to_owned();
    let text = (0..STEPS).map(step).fold(factors, |text, step| text + &step);
    let result = optimize_expr(text, &options).unwrap();
    assert!(windows::is_needed(&result.original));
    // One product for each step, and a few more for the steps that a border cuts.
    assert!(result.after.instructions < STEPS as u64 + 10, "{:?}", result.after);
    assert_eq!(program(&result.program.to_string()), result.program);
}

#[test]
fn the_guard_tries_both_sides_of_each_comparison() {
    for test in ["(fge a 1e6)", "(flt (ffma a 0.01 -3.0) -70.0)"] {
        let before = format!("(bcsel {test} c 3.0)");
        assert!(!passes_guard(&before, "3.0", FloatMode::Relaxed), "{test}");
    }
    let before = program("(bcsel (ieq (iadd n 5) 900) 7 3)");
    let breaches = Guard::new(&before, FloatMode::Relaxed).breaches(&program("(input n i32) 3"));
    assert!(!breaches.is_empty());
}

#[test]
fn no_bit_of_a_loose_float_is_known_to_a_later_region() {
    let known = |first| linked(first, LinkKind::Same, "(ushr x 31)")[1].inputs[0].facts.known;
    assert_eq!(known("(bcsel c 0.0 (b2f32 d))"), 0);
    assert_ne!(known("(bcsel c 0 1)"), 0);
}

#[test]
fn a_clamp_behind_a_result_that_spirv_leaves_undefined_stays() {
    for (index, is_defined) in [
        ("(f2u32 (fmul (fsat x) 7.0))", false),
        ("(input x f32 (range 0.0 1.0)) (let i (f2u32 (fmul x 7.0)))", true),
        ("(f2u32 (fmin (fmax x 0.0) 7.0))", false),
        ("(input x f32 finite) (let i (f2u32 (fmul (fabs (fsin x)) 7.0)))", false),
        ("(imod n 8)", false),
        ("(imod (iand n 255) 8)", true),
        ("(ushr (iand n 7) m)", true),
    ] {
        let index =
            if index.contains("let") { index.to_owned() } else { format!("(let i {index})") };
        for dialect in [Dialect::Nir, Dialect::Spirv] {
            let mut program = program(&format!("{index} (umin i 7)"));
            program.dialect = dialect;
            let result = optimize_expr(program, &Options::default()).unwrap().program;
            let stays = result.opcodes().any(|op| op == Op::Umin);
            assert_eq!(stays, dialect == Dialect::Spirv && !is_defined, "{result}");
        }
    }
}

#[test]
fn a_large_region_is_given_up_when_its_first_window_gains_nothing() {
    let products = |count: usize| {
        let step = |at| format!("(let s{} (ffma a{at} b{at} s{at}))", at + 1);
        let text = (0..count).map(step).collect::<String>() + &format!("(output y s{count})");
        let options = Options { effort: Effort::Quick, ..Options::default() };
        optimize_expr(text.as_str(), &options).unwrap().statistics.rounds
    };
    assert_eq!(products(4000), products(2000));
}

#[test]
fn a_repeated_region_gets_the_result_of_the_first_under_its_own_names() {
    let regions = ["(fadd (fmul a b) (fmul a c))", "(fadd (fmul x y) (fmul x z))"];
    let regions: Vec<Program> = regions.iter().map(|text| text.parse().unwrap()).collect();
    let shader =
        Shader { regions: regions.clone(), frequencies: vec![1.0; 2], ..Shader::default() };
    let together = Optimizer::default().optimize_shader(&shader).unwrap().regions;
    for (region, result) in regions.into_iter().zip(together) {
        assert_eq!(result.program, optimize_expr(region, &Options::default()).unwrap().program);
        assert!(result.after.cycles < result.before.cycles);
    }
}
