use crate::rules::{Checker, Rule, RuleSet};

fn claimed(text: &str) -> Vec<String> {
    let rules = Rule::read("m.py", text).unwrap_or_else(|error| panic!("{error}"));
    rules.iter().map(Rule::to_string).collect()
}

fn observed(text: &str) -> String {
    let mut set = RuleSet::empty();
    set.add("m.py", text).map_or_else(|error| error.to_string(), |()| set.rules()[0].to_string())
}

#[test]
fn marks_sizes_and_predicates_become_claims() {
    for (mesa, expected) in [
        (
            "(('~fadd', ('fmul(is_used_once)', a, 7.0), a), ('fmul', a, 8.0)),",
            "(fadd (fmul a 7.0) a) => (fmul a 8.0) (if (finite a (fmul a 7.0) (fadd (fmul a 7.0) a))) (takes rounding signed-zero)",
        ),
        (
            "((\"imul@32\", 'x(is_not_const)', '#k(is_odd)'), ('imul', k, x), '!options->lower_x && ' + f(y))",
            "(imul@32 x k) => (imul k x) (if (variable x) (const k) (ieq (iand k 1) 1))",
        ),
        (
            "(('fabs(nsz)', 'a@16(is_not_negative)'), a)",
            "(fabs a@16) => a (if (inot (flt a 0.0))) (takes signed-zero denormals)",
        ),
        ("(('iabs', 'a(is_not_negative)'), a)", "(iabs a) => a (if (ige a 0))"),
        (
            "(('iadd(only_lower_8_bits_used)', a, 256), a)",
            "(iand (iadd a 256) 0xff) => (iand a 0xff)",
        ),
        ("(('bfi', 0xffffffff << 4, a, 0), ('ishl', a, 4))", "(bfi 0xfffffff0 a 0) => (ishl a 4)"),
        ("(('iand', 'a@bool', True), a)", "(iand a@1 true) => a"),
        ("(('iand', a, ~0), ('ior', a, (1 << 4) - 0x10))", "(iand a -1) => (ior a 0)"),
        (
            "((ignore_exact('fneu', a, NAN)), ('!flt', -1e-5, 1 / 4))",
            "(fneu a nan) => (flt -1e-5 0.25) (takes denormals)",
        ),
        ("(('fabs', 0x3c00), '1.0@16')", "(fabs 0x3c00) => 1.0@16 (takes denormals)"),
    ] {
        assert_eq!(claimed(mesa), [format!("(rule m:1 {expected})")]);
    }
}

#[test]
fn a_pasted_list_is_read_with_its_comments_and_brackets() {
    let text = "\u{feff}# Mine; (all of them)\r\nlate.extend([\r\n  (('ineg', ('ineg', a)), a), (('mov', a), a), # two\r\n\t(('inot',\r\n  ('inot', a)),\r\n   a, 'options->x'),\r\n])";
    let rules = Rule::read("my rules.py", text).unwrap();
    assert_eq!(
        rules.iter().map(Rule::name).collect::<Vec<_>>(),
        ["my-rules:3", "my-rules:3.2", "my-rules:4"]
    );
}

#[test]
fn loops_and_variables_are_expanded() {
    let text = include_str!("../../../tests/fuzz/inputs/mesa-rules/python");
    let rules = Rule::read("m", text).unwrap();
    assert_eq!(
        rules.iter().flat_map(Rule::mesa_source).collect::<Vec<_>>(),
        [
            "(('iand', 'a@8', 255), a, 'true', TestStatus.XFAIL),",
            "(('iand', 'a@16', 0xffff), a, 'true', TestStatus.XFAIL),",
            "(('fmin', a, a), ('fcanonicalize', a)),",
            "(('fmax', a, a), ('fcanonicalize', a)),",
            "(('unpack_32_2x16', ('pack_32_2x16', 'a.yx')), ('vec2', 'a.y', 'a.x')),",
        ]
    );
}

#[test]
fn the_opcodes_and_flags_of_newer_releases_have_their_meanings() {
    for (right, wrong) in [
        ("(('fmulz', a, 0.0), 0.0)", "(('fmulz', a, b), ('fmul', a, b))"),
        (
            "(('ffmaz', 0.0, a, -0.0), 0.0)",
            "(('ffmaz(nnan)', a, b, 1.0), ('ffma_weak', a, b, 1.0))",
        ),
        ("(('fneo', a, a), False)", "(('fequ', a, b), ('feq', a, b))"),
        ("(('fgeu', a, NAN), True)", "(('fltu', a, NAN), False)"),
        ("(('fsub(nnan)', a, a), 0.0)", "(('fsub(ninf)', a, a), 0.0)"),
        ("(('frcp(contract)', ('frcp', a)), a)", "(('frcp(preserve_sz)', ('frcp', a)), a)"),
        (
            "(('ilt', ('iadd(no_signed_wrap)', a, 1), a), False)",
            "(('ilt', ('iadd', a, 1), a), False)",
        ),
        ("(('unpack_32_4x8.y', ('pack_32_4x8', a)), 'a.y')", "(('vec2', a, b), ('vec2', a, 0))"),
        ("(('i2f32', 'a@1'), ('bcsel', a, -1.0, 0.0))", "(('i2i8', 'a@1'), ('b2i8', a))"),
        ("(('bitnz', ('ishl', 1, a), a), True)", "(('bitfield_select', a, b, 0), b)"),
        (
            "(('fsat(nsz)', 'a(is_a_number_zero_to_one)'), a)",
            "(('fsat(nsz)', 'a(is_zero_to_one)'), a)",
        ),
    ] {
        let verdict = |text| Checker::sampling().verdict(&Rule::read("m", text).unwrap()[0]).name();
        assert_eq!([verdict(right), verdict(wrong)], ["tested", "refuted"], "{right}");
    }
}

#[test]
fn a_rule_is_checked_against_its_marks() {
    let verdict = |text| Checker::sampling().verdict(&Rule::read("m", text).unwrap()[0]).name();
    assert_eq!(verdict("(('fmul', a, 0.0), 0.0)"), "refuted");
    assert_eq!(verdict("(('fmul(nsz)', a, 0.0), 0.0)"), "refuted");
    assert_eq!(verdict("(('fmul(nsz,nnan)', a, 0.0), 0.0)"), "tested");
    assert_eq!(verdict("(('~fmul', a, 0.0), 0.0)"), "tested");
    assert_eq!(verdict("(('~fmul', a, 0.0), a)"), "refuted");
}

#[test]
fn an_applied_rule_gets_the_liberties_that_it_really_takes() {
    for (mesa, ending) in [
        (
            "(('~fadd', ('fmul', a, 7.0), a), ('fmul', a, 8.0))",
            "8.0) (takes rounding signed-zero))",
        ),
        ("(('~fmul', a, 0.0), 0.0)", "(if (finite a (fmul a 0.0))) (takes rounding signed-zero))"),
        ("(('fadd', a, 0.0), a)", "a (takes signed-zero denormals))"),
        (
            "(('bcsel', ('flt', b, a), b, a), ('fmin', a, b))",
            "(if (finite b a)) (takes signed-zero denormals))",
        ),
        ("(('fdiv', a, b), ('fmul', a, ('frcp', b)))", "(frcp b)) (takes rounding signed-zero))"),
        ("(('~iadd', a, 0), a)", "=> a)"),
    ] {
        assert!(observed(mesa).ends_with(ending), "{}", observed(mesa));
    }
}

#[test]
fn faults_name_their_place_and_cause() {
    for (mesa, expected) in [
        (
            "(('iadd', a, 1), a)",
            "wrong in every float mode; the values differ: a@32 = 1, left 2, right 1",
        ),
        ("\n(('fmull', a, b), a)", "line 2, column 3: unknown opcode `fmull`"),
        ("(('fneg', 'a(is_finit)'), a)", "did you mean `is_finite`?"),
        ("(('ineg', ('iadd(only_lower_8_bits_used)', a, b)), a)", "a rule cannot see"),
        ("(('fneg', a), a, when('a > 0'))", "C code"),
        ("(('fneg', 'a) (b'), a)", "expected a name"),
        ("(('fneg', a, b), a)", "takes 1 operand"),
        ("(('fneg', a), b)", "`b` does not occur"),
        ("(('fneg', a), a", "expected `)`, found the end"),
        ("(('fneg', a), a,\n(('fabs', a), a))", "line 2, column 1: expected `)`"),
        ("(('ineg', 1 << 200), a)", "not a constant"),
        ("for op in ops():\n  ((op, a), a)", "line 1, column 11: Python must run this: `ops`"),
        ("x.extend(variants(a))", "Python must run this"),
        ("if flag():\n  (('mov', a), a)", "Python must run this"),
        ("for i in range(9999):\n for j in range(9999): k = i", "limit on work"),
        ("x = a\nfor i in range(999): x = ('mov', x)\n(x, a)", "Python must run this"),
        ("+ ((op, a), a),", "`op` is not defined in these lines"),
        ("@@ -1 +1 @@\n+  ('ineg', b), 'options->x'),", "only a part of this rule"),
        ("@@ -1 +1 @@\n+ (('ineg', b),\n   ('iadd',", "only a part of this rule"),
        (&"(".repeat(5000), "limit of 100"),
    ] {
        assert!(observed(mesa).contains(expected), "{}", observed(mesa));
    }
}

#[test]
fn rules_print_in_the_notation_where_it_has_words_for_them() {
    let printed = |body| Rule::read("f", &format!("(rule r {body})")).unwrap()[0].to_mesa();
    for (body, expected) in [
        ("(fadd a 0) => a (takes signed-zero)", "(('fadd(nsz)', a, 0.0), a),"),
        (
            "(fmul@32 x k) => (fdiv x (frcp k)) (if (const k) (flt 0.0 k)) (takes rounding)",
            "(('~fmul@32', 'x', '#k(is_a_number_gt_zero)'), ('fdiv', 'x', ('frcp', 'k'))),",
        ),
        (
            "(OP a a) => T (if (number a)) (for (OP T) (feq true) (fneu false))",
            "(('feq', 'a(is_a_number)', a), True),\n(('fneu', 'a(is_a_number)', a), False),",
        ),
    ] {
        assert_eq!(printed(body).as_deref(), Some(expected));
    }
    assert_eq!(printed("(imax a b) => a (if (ige a b))"), None);
    assert_eq!(printed("(imax a MIN) => a"), None);
    assert_eq!(printed("(imax a b.c) => (imax b.c a)"), None);
}

#[test]
fn what_is_printed_of_the_builtin_rules_reads_back_and_holds() {
    for rule in RuleSet::builtin().rules().iter().step_by(7) {
        for read in rule.to_mesa().iter().flat_map(|text| Rule::read("m", text).unwrap()) {
            assert_eq!(read.counterexample(), None, "{rule}\n{read}");
        }
    }
}
