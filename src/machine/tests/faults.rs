//! Code that is broken on purpose is caught.

use super::oracle::check_text;
use super::{machine, narrowest, rows};
use crate::ir::{Program, Scalar};
use crate::machine::{Assembly, Machine};

/// What the checks say of the code for `source` once `damage` has been done to it.
fn verdict(source: &str, target: &str, damage: impl Fn(&str) -> String) -> String {
    let (program, machine): (Program, _) = (source.parse().unwrap(), narrowest(target));
    let text = Assembly::compile(&program, &machine).unwrap().to_string();
    check_text(&program, &text, &machine, 2).expect("the code is right to begin with");
    check_text(&program, &damage(&text), &machine, 2).expect_err(&text)
}

#[test]
fn swapped_mad_operands_give_a_wrong_result() {
    let swap = |text: &str| {
        let line = text.lines().find(|line| line.starts_with("mad")).unwrap();
        let mut words: Vec<&str> = line.split_whitespace().collect();
        words.swap(3, 4);
        text.replace(line, &words.join(" "))
    };
    assert!(verdict("(ffma a b c)", "tgl", swap).starts_with("out is "));
}

#[test]
fn an_inverted_predicate_gives_a_wrong_result() {
    let fault =
        verdict("(bcsel (flt a b) c d)", "skl", |text| text.replace("(f0.1) sel", "(~f0.1) sel"));
    assert!(fault.starts_with("out is "), "{fault}");
}

#[test]
fn a_dropped_accumulator_product_is_caught() {
    let fault = verdict("(umul_high a b)", "icl", |text| text.replace("\nmul ", "\n// "));
    assert!(fault.contains("needs a product in the accumulator"), "{fault}");
}

#[test]
fn a_constant_load_must_ignore_the_execution_mask() {
    let fault =
        verdict("(ffma a b 0.1)", "tgl", |text| text.replace("(W) mov (1|M0)", "mov (1|M4)"));
    assert!(fault.contains("never written"), "{fault}");
}

/// Each wait in turn is dropped. That most are then missed also shows that few are needless.
#[test]
fn a_dropped_wait_is_caught() {
    let source = "(let n (f2i32 (fsin (fmul a b)))) (fdiv (i2f32 (iadd n (ixor n k))) (fadd (fsqrt a) (fexp2 b)))";
    for target in ["tgl", "dg2", "lnl"] {
        let text =
            Assembly::compile(&source.parse().unwrap(), &narrowest(target)).unwrap().to_string();
        let mut dropped = 0;
        for line in text.lines().filter(|line| line.contains('@') || line.contains(".dst")) {
            let options = line.split(['{', '}']).nth(1).unwrap();
            for wait in options.split(',').filter(|option| option.contains(['@', '.'])) {
                let fault =
                    verdict(source, target, |text| text.replace(line, &line.replace(wait, "")));
                assert!(fault.contains("missing scoreboard wait"), "{fault}");
                dropped += 1;
            }
        }
        assert!(dropped >= 8, "{text}");
    }
}

#[test]
fn waits_must_be_near_enough_in_the_right_pipe_and_cover_overwriting() {
    let run = |target, code: &str| {
        let text = format!("// in a r1.0<1;1,0>:f\n{}", code.replace("; ", "\n"));
        let lanes =
            Assembly::parse(&text, &narrowest(target)).unwrap().simulate(&[[Scalar::from(1f32)]]);
        lanes.map(drop).map_err(|fault| (fault.line(), fault.message().to_owned()))
    };
    let missing = |line, what: &str| Err((line, format!("missing scoreboard wait: {what} yet")));
    let (first, second) = ("mov (8|M0) r2<1>:f r1<1;1,0>:f", "mov (8|M0) r3<1>:d r1<1;1,0>:d");
    let user = "mov (8|M0) r4<1>:d r2<1;1,0>:d";
    assert_eq!(run("tgl", &format!("{first}; {second}; {user} {{@2}}")), Ok(()));
    assert_eq!(
        run("tgl", &format!("{first}; {second}; {user} {{@3}}")),
        missing(4, "r2 may not have been written")
    );
    assert_eq!(run("dg2", &format!("{first}; {second}; {user} {{F@1}}")), Ok(()));
    assert_eq!(
        run("dg2", &format!("{first}; {second}; {user} {{@1}}")),
        missing(4, "r2 may not have been written")
    );
    let (math, clobber) = ("math.inv (8|M0) r2<1>:f r1<1;1,0>:f {$3}", "mov (8|M0) r1<1>:f 0.0:f");
    assert_eq!(run("tgl", &format!("{math}; {clobber} {{$3.src}}")), Ok(()));
    assert_eq!(run("tgl", &format!("{math}; {clobber}")), missing(3, "r1 may not have been read"));
    assert_eq!(
        run("dg2", &format!("{second}; {clobber}")),
        missing(3, "r1 may not have been read")
    );
    assert_eq!(run("skl", &format!("{first}; {user}")), Ok(()));

    let (math, double) = ("math.inv (8|M0) r2<1>:f r1<1;1,0>:f", "mov (8|M0) r2<1>:df 0.0:df");
    for (producer, right, wrong) in [(math, "M@1", "F@1"), (double, "L@1", "F@1")] {
        assert_eq!(run("lnl", &format!("{producer}; {user} {{{right}}}")), Ok(()));
        assert_eq!(
            run("lnl", &format!("{producer}; {user} {{{wrong}}}")),
            missing(3, "r2 may not have been written")
        );
    }
    let test = "cmp (8|M0) (lt)f2.1 null<1>:f r1<1;1,0>:f 0.0:f";
    let select =
        |ty: &str| format!("{test}; (f2.1) sel (8|M0) r3<1>:{ty} r1<1;1,0>:{ty} r1<1;1,0>:{ty}");
    assert_eq!(run("lnl", &select("f")), Ok(()));
    assert_eq!(run("lnl", &(select("d") + " {F@1}")), Ok(()));
    assert_eq!(run("lnl", &select("d")), missing(3, "f2 may not have been written"));
}

#[test]
fn an_illegal_region_is_caught() {
    let fault = verdict("(u2u16 (iadd a b))", "tgl", |text| {
        text.replace("<2;1,0>:uw", "<1;1,0>:ud").replace("<2>:uw", "<1>:uw")
    });
    assert!(fault.contains("a narrow result needs a stride of 4 bytes"), "{fault}");
}

/// Most of these `iga64` accepts, or silently changes.
#[test]
fn the_validator_names_each_broken_rule() {
    for [target, code, cause] in rows(include_str!("illegal.txt")) {
        let verdict = Assembly::parse(&code.replace("; ", "\n"), &machine(target, 16))
            .and_then(|code| code.validate());
        let fault = verdict.expect_err(code);
        assert!(fault.message().contains(cause), "{code}: {fault}");
    }
}

#[test]
fn damaged_text_is_refused_or_run_without_a_panic() {
    damage_text(&machine("dg2", 16));
    damage_text(&machine("lnl", 32));
}

fn damage_text(machine: &Machine) {
    let source = "(output x (bcsel (flt a 0.5) (fsin a) (ffma a 2.7 -0.5))) (output y (ixor (iand (umul_high i j) i) j))";
    let text = Assembly::compile(&source.parse().unwrap(), machine).unwrap().to_string();
    let (mut rng, alphabet) =
        (fastrand::Rng::with_seed(1), b"0123456789<>;,.:(){}|@$~-rfdubwqM \n");
    let mut refused = 0;
    for _ in 0..3000 {
        let mut bytes = text.clone().into_bytes();
        for _ in 0..2 {
            let (at, byte) = (rng.usize(..bytes.len()), alphabet[rng.usize(..alphabet.len())]);
            bytes.splice(at..at + rng.usize(..2), [byte]);
        }
        let outcome = Assembly::parse(str::from_utf8(&bytes).unwrap(), machine).and_then(|code| {
            let zeros: Vec<Scalar> = code.inputs().map(|(_, ty)| Scalar::new(ty.size, 0)).collect();
            code.latency();
            code.validate().and(code.simulate(&[zeros]))
        });
        refused += usize::from(outcome.is_err());
    }
    assert!((1000..3000).contains(&refused), "{refused}");
}
