use super::*;
use crate::ir::{Op, Size};

fn set(text: &str) -> RuleSet {
    let mut set = RuleSet::empty();
    set.add("test.rules", text).unwrap_or_else(|error| panic!("{error}"));
    set
}

fn fault(text: &str) -> String {
    RuleSet::empty().add("test.rules", text).expect_err(text).to_string()
}

/// The sizes of the variables of each instance that has `op` at its root.
fn sizes(text: &str, op: Op) -> Vec<Vec<u32>> {
    let set = set(text);
    let instances = op.sizes().iter().flat_map(|&n| set.instances(op, n));
    instances.map(|instance| instance.variables.iter().map(|size| size.bits()).collect()).collect()
}

fn constants(pattern: &Pattern) -> Vec<u64> {
    let bits =
        |node: &PatternNode| if let Part::Constant(bits) = node.part { Some(bits) } else { None };
    pattern.nodes.iter().filter_map(bits).collect()
}

#[test]
fn a_rule_has_every_size_that_fits_it() {
    assert_eq!(sizes("(rule r (fadd a 0.0) => a)", Op::Fadd), [[16], [32], [64]]);
    assert_eq!(sizes("(rule r (iand a a) => a)", Op::Iand), [[1], [8], [16], [32], [64]]);
    assert_eq!(sizes("(rule r (iand a 0xffff) => a)", Op::Iand), [[16], [32], [64]]);
    assert_eq!(sizes("(rule r (fmul a 1e30) => a)", Op::Fmul), [[32], [64]]);
    assert_eq!(sizes("(rule r (ishl a@16 k) => a)", Op::Ishl), [[16, 32]]);
    assert_eq!(sizes("(rule r (flt@32 a a) => false)", Op::Flt), [[32]]);
    assert_eq!(sizes("(rule r (ineg@N a) => a (for N 8 64))", Op::Ineg), [[8], [64]]);
    assert_eq!(sizes("(rule r (extract_u8 a 3) => a)", Op::ExtractU8), [[32], [64]]);
    assert_eq!(sizes("(rule r (u2u a) => a)", Op::U2u16), [[16]]);
    assert_eq!(sizes("(rule r (i2f (i2i a)) => (i2f a))", Op::I2f32).len(), 16);
}

#[test]
fn size_words_and_literals_take_their_meaning_from_their_place() {
    let right = |text, op, n| constants(&set(text).instances(op, n)[0].right);
    assert_eq!(
        right("(rule r (ilt a 0) => (ine (ushr a (isub BITS 1)) 0))", Op::Ilt, Size::B16),
        [16, 1, 0]
    );
    assert_eq!(right("(rule r (u2u64 a) => (ishl (u2u a) (BITS a)))", Op::U2u64, Size::B8), [8]);
    assert_eq!(right("(rule r (iabs a) => (imin MIN MAX))", Op::Iabs, Size::B8), [0x80, 0x7f]);
    assert_eq!(right("(rule r (b2f16 c) => (bcsel c 1 0))", Op::B2f16, Size::B32), [0x3c00, 0]);
}

#[test]
fn for_clauses_and_both_directions_multiply() {
    let set = set(
        "(version 1) (RULE r (OP (S a k) (S b k)) <=> (S (OP a b) k) (for OP iand IOR) (for S ishl ushr))",
    );
    assert_eq!(set.rules()[0].variants.len(), 8);
    assert_eq!(set.instances(Op::Ior, Size::B32).len(), 2);
    assert_eq!(set.instances(Op::Ushr, Size::B32).len(), 2);
}

#[test]
fn only_orderings_that_can_find_something_new_are_kept() {
    let count = |text, op| set(text).instances(op, Size::B32)[0].orderings().len();
    assert_eq!(count("(rule r (fadd a 0.0) => a)", Op::Fadd), 2);
    assert_eq!(count("(rule r (fadd a a) => (fmul a 2.0))", Op::Fadd), 1);
    assert_eq!(count("(rule r (iadd (ineg a) (ineg b)) => (ineg (iadd a b)))", Op::Iadd), 1);
    assert_eq!(
        count("(rule r (iadd (ineg a) (ineg b)) => (ineg (iadd a b)) (if (const a)))", Op::Iadd),
        2
    );
    assert_eq!(count("(rule r (iadd (imul a b) (imul a c)) => (imul a (iadd b c)))", Op::Iadd), 4);
    assert_eq!(count("(rule r (iadd (iadd a b) c) => (iadd a (iadd b c)))", Op::Iadd), 4);
}

#[test]
fn a_variable_part_number_is_guarded() {
    let set = set("(rule r (ushr a k) => (extract_u8 a (ushr k 3)))");
    let conditions = &set.instances(Op::Ushr, Size::B32)[0].conditions;
    assert!(matches!(conditions[..], [Condition::Is(Property::Const, _), Condition::Holds(_)]));
}

#[test]
fn faults_name_their_place_and_cause() {
    assert_eq!(
        fault("\n(rule r (fadf a b) => a)"),
        "test.rules: line 2, column 10: unknown opcode `fadf`\n 2 | (rule r (fadf a b) => a)\n   |          ^^^^ did you mean `fadd`?"
    );
    let deep = format!("(rule r {}a{} => a)", "(fneg ".repeat(900), ")".repeat(900));
    for (text, expected) in [
        ("(rule r (fadd a) => a)", "takes 2 operands"),
        ("(rule r (fadd a b) => c)", "`c` does not occur"),
        ("(rule r (fadd a b) <=> (fneg a))", "`b` does not occur"),
        ("(rule r a => (fneg a))", "must be an operation"),
        ("(rule r (fneg a) -> a)", "expected `=>`"),
        ("(rule r (fneg a))", "incomplete"),
        ("(rule r (fadd a@16 b@32) => a)", "is 32, but must be 16"),
        ("(rule r (flt a b) => a)", "but must be 1"),
        ("(rule r (fneg a) => a (if a))", "but must be 1"),
        ("(rule r (fneg a) => a (takes roundng))", "did you mean `rounding`?"),
        ("(rule r (fneg a) => a (if (finit a)))", "did you mean `finite`?"),
        ("(rule r (fneg a@7) => a)", "`@7` is not a size"),
        ("(rule r (F a) => a (for (F G) (fneg)))", "a list of 2 values"),
        ("(rule r (fneg X) => X (for X (fneg X)))", "limit of 400 terms"),
        ("(rule r (extract_u16 a 4) => a)", "a part that no size has"),
        ("(rule r (fneg a) => a) (rule r (fabs a) => a)", "another rule has this name"),
        ("(version 2)", "only version 1"),
        (&deep, "limit of 400 terms"),
    ] {
        assert!(fault(text).contains(expected), "{}", fault(text));
    }
}

#[test]
fn every_fault_of_a_file_is_listed_and_none_of_it_is_added() {
    let mut set = RuleSet::empty();
    let text = "(rule a (fneg x) => y) (rule b (inot (inot x)) => x) (rule c (fneg) => 0)";
    assert_eq!(set.add("f", text).unwrap_err().faults.len(), 2);
    assert!(set.rules().is_empty());
}

#[test]
fn a_users_rule_takes_the_place_of_a_builtin_one_of_its_name() {
    let (mut set, text) = (RuleSet::builtin(), "(rule factor (ineg (ineg a)) => a)");
    set.add("mine", text).unwrap();
    let named = set.rules().iter().filter(|rule| rule.name() == "factor");
    assert_eq!(named.map(Rule::group).collect::<Vec<_>>(), ["mine"]);
    assert!(set.add("more", text).is_err());
}

#[test]
fn rules_and_groups_can_be_switched_off() {
    let mut set = set("(rule add-zero (iadd a 0) => a) (rule twice (iadd a a) => (ishl a 1))");
    assert_eq!(set.instances(Op::Iadd, Size::B32).len(), 2);
    assert!(set.disable("add-zer").unwrap_err().to_string().contains("did you mean `add-zero`?"));
    set.disable("add-zero").unwrap();
    assert_eq!(set.rules()[set.instances(Op::Iadd, Size::B32)[0].rule].name(), "twice");
    for name in ["test", "twice"] {
        set.disable(name).unwrap();
    }
    assert!(set.instances(Op::Iadd, Size::B32).is_empty());
}

#[test]
fn every_file_is_embedded_and_well_formed() {
    let mut set = RuleSet::empty();
    for (group, text) in builtin::FILES {
        set.add(group, text).unwrap_or_else(|error| panic!("{error}"));
    }
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules"));
    for file in folder.into_iter().flatten() {
        let path = file.unwrap().path();
        let embedded =
            builtin::FILES.iter().any(|(group, _)| path.ends_with(format!("{group}.rules")));
        assert!(embedded, "{} is not listed in src/rules/builtin.rs", path.display());
    }
}

#[test]
fn ordered_rewriting_takes_the_first_rule_whose_conditions_hold() {
    let text = "(rule scale (fmul (fmul.once a j) k) => (fmul a (fmul j k)) (if (const j k)))
                (rule positive (fmul a k) => (fadd a k) (if (flt 0.0 k)))";
    let rules = OrderedRules::new(Rule::read("test", text).unwrap(), |_, found, _| !found.exact);
    for (before, after) in [
        ("(fmul -3.0 (fmul -2.0 x))", "(fadd x 6.0)"),
        ("(fmul x y)", "(fmul x y)"),
        ("(fmul (fmul! x 2.0) 3.0)", "(fadd (fmul! x 2.0) 3.0)"),
        (
            "(let t (fmul x -2.0)) (fmin t (fmul t 3.0))",
            "(let t (fmul x -2.0)) (fmin t (fadd t 3.0))",
        ),
    ] {
        assert_eq!(rules.run(before.parse().unwrap()), after.parse().unwrap(), "{before}");
    }
    assert!(fault("(rule r (fneg a) => (fneg.once a))").contains("the side that is searched for"));
}
