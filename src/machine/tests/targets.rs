//! Users' own target files.

use super::oracle::check;
use super::programs::{Generator, operations};
use crate::machine::{Machine, Simd, Target};

const HEAD: &str = "format = 1\nname = \"mine\"\ninherits = \"tgl\"\n";

fn mine(rest: &str) -> Machine {
    Machine::new(Target::from_toml(&format!("{HEAD}{rest}")).unwrap(), Simd::Eight)
}

#[test]
fn a_target_changes_what_it_inherits() {
    let machine = mine(
        "remove = [\"rol\"]\n[timing]\nmath.busy = [10, 1]\n[lower]\nfsqrt = \"r = frsq a; frcp r\"\n",
    );
    let cost = |source: &str| machine.compile(&source.parse().unwrap()).unwrap().cost();
    assert_eq!((machine.target().name(), machine.target().platform()), ("mine", "12p1"));
    assert_eq!(cost("(fsqrt a)").cycles, 22);
    assert_eq!(cost("(urol a 3)").instructions, 3);
    assert!(check(&"(urol a b)".parse().unwrap(), &machine, 2) > 0);
}

#[test]
fn registers_flags_and_tokens_come_from_the_file() {
    let keys =
        "[hardware]\nwidths = [16, 32]\nregister_bytes = 64\nflag_registers = 1\ntokens = 2\n";
    let machine = Machine::new(mine(keys).target().clone(), Simd::ThirtyTwo);
    let roots =
        "(output x (fsqrt a)) (output y (fsqrt b)) (output z (fsqrt (bcsel (flt a b) c d)))";
    let program = roots.parse().unwrap();
    let text = machine.compile(&program).unwrap().assembly(&program);
    assert!(text.contains("(32|M0)") && text.contains("$1") && !text.contains("$2"), "{text}");
    for seed in 0..20 {
        assert!(check(&Generator::new(seed).random(&operations(&machine), 60), &machine, 2) > 0);
    }
}

#[test]
fn a_file_that_inherits_nothing_needs_no_newer_keys() {
    let shared = include_str!("../../../cost/gen.toml");
    let newer = ["widths", "register_bytes", "flag_", "bank_bits", "tokens", "free_packing"];
    let older = shared.lines().filter(|line| !newer.iter().any(|key| line.starts_with(key)));
    let text =
        format!("name = \"old\"\nplatform = \"11\"\n{}", older.collect::<Vec<_>>().join("\n"));
    assert_eq!(Target::from_toml(&text).unwrap().widths(), [Simd::Eight, Simd::Sixteen]);
}

#[test]
fn a_file_as_windows_saves_it_is_read() {
    let text = format!("\u{feff}{HEAD}[lower]\nfsqrt = \"\"\"\n\tr = frsq a\n\tfrcp r\"\"\"")
        .replace('\n', "\r\n");
    assert_eq!(Target::from_toml(&text).unwrap().name(), "mine");
}

#[test]
fn recipes_that_never_end_are_refused() {
    let machine = mine(
        "[lower]\nfadd = [\"fsub a b\", \"fsub b a\", \"via hf\"]\nfsub = [\"fadd a b\", \"fadd b a\", \"via f\"]\n",
    );
    let refusal = machine.compile(&"(fadd a b)".parse().unwrap()).err().unwrap();
    assert!(refusal.to_string().starts_with("mine's recipes for a 32-bit `fadd` pass the limit"));
    let without = mine("[lower]\nfadd = []\n");
    let refusal = without.compile(&"(fadd a b)".parse().unwrap()).err().unwrap();
    assert_eq!(refusal.to_string(), "mine has no way to compute a 32-bit `fadd`");
}

#[test]
fn faults_in_a_target_file_are_placed_and_explained() {
    let cases = [
        ("platfrom = \"9\"", 4, "did you mean `platform`?"),
        ("platform = \"1\\n2\"", 4, "must be one word"),
        ("[hardware]\nlate_byte = true", 5, "did you mean `late_bytes`?"),
        ("[hardware]\nscoreboard = \"two-pipe\"", 5, "did you mean `two-pipes`?"),
        ("[hardware]\nimmediates = \"two\"", 5, "invalid type"),
        ("[hardware]\nwidths = [64]", 5, "unknown SIMD width `64`"),
        ("[hardware]\nwidths = []", 4, "one width or more"),
        ("[hardware]\nwidths = [32]", 4, "needs registers of 64 bytes"),
        ("[hardware]\nregister_bytes = 0", 4, "is 32 or 64"),
        ("[hardware]\nflag_registers = 5", 4, "from 1 to 4"),
        ("[hardware]\ntokens = 0", 4, "from 1 to 32"),
        ("[timing]\nmath.latncy = [1, 1, 1]", 5, "did you mean `latency`?"),
        ("[instructions]\nadd.can = [\"saturat\"]", 5, "did you mean `saturate`?"),
        ("[instructions]\nrndx = { types = [] }", 5, "did you mean `rndd`?"),
        ("[lower]\nfsqr = \"mov a\"", 5, "did you mean `fsqrt`?"),
        ("[lower]\n\"fadd @24\" = \"mov a\"", 5, "`24` is not a size"),
        ("[lower]\nfadd = \"addd:F a b\"", 5, "unknown instruction `addd`"),
        ("[lower]\nfadd = \"add:F a\"", 5, "`add` takes 2 operands, not 1"),
        ("[lower]\nfadd = \"add:F a c\"", 5, "`c` is neither an operand nor set"),
        ("[lower]\nflt = \"cmp:F a b\"", 5, "take a condition"),
        ("[lower]\nfadd = 3", 5, "a recipe or a list of recipes"),
        ("[lower", 4, "]"),
    ];
    for (rest, line, cause) in cases {
        let fault = Target::from_toml(&format!("{HEAD}{rest}")).unwrap_err();
        assert!(fault.line() == line && fault.to_string().contains(cause), "{fault}");
    }
    let fault = |text: &str| Target::from_toml(text).unwrap_err().to_string();
    assert!(fault("format = 2").contains("of format 1"));
    assert!(fault("name = \"x\"").contains("missing field `format`"));
    assert!(fault("format = 1\ninherits = \"tlg\"").contains("did you mean `tgl`?"));
    assert!(fault("format = 1\ninherits = \"gen\"").contains("missing field `name`"));
}
