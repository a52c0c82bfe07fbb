//! The weakest flags, and the weakest predicates, under which a rule in Mesa's notation holds.

use super::syntax::{Expr, Word, Written};
use crate::ir::Kind;
use crate::rules::variant::Opcode;
use crate::rules::{Checker, Doubt, Rule, Verdict};

/// The sets of flags, the weakest first.
pub(super) const FLAGS: [&[&str]; 8] = [
    &[],
    &["nsz"],
    &["nnan"],
    &["ninf"],
    &["nsz", "nnan"],
    &["nsz", "ninf"],
    &["nnan", "ninf"],
    &["nsz", "nnan", "ninf"],
];
/// A select has no flags. This says of its users what `nsz` would say of it.
const NSZ_OF_USERS: &str = "is_only_used_as_float_nsz";
/// Each word that is an assumption, and a bit for each thing that it assumes.
const ASSUMPTIONS: [(&str, u8); 7] = [
    ("nsz", 0b0001),
    (NSZ_OF_USERS, 0b0001),
    ("nnan", 0b0010),
    ("is_a_number", 0b0010),
    ("ninf", 0b0100),
    ("is_finite", 0b0110),
    ("contract", INEXACT),
];
const INEXACT: u8 = 0b1111;

impl Checker {
    /// For a rule that was read from Mesa's notation, lines that hold and assume as little as they
    /// can: one with flags such as `nnan`, and one with predicates such as `is_finite`.
    ///
    /// A rule that holds gets only lines that assume less than it does. One that is wrong under
    /// any flags gets none.
    pub fn weakest_marks(&self, rule: &Rule, verdict: &Verdict) -> Vec<String> {
        let has_floats = rule.liberties.denormals || rule.liberties.rounding;
        let Some(written) = rule.written.as_deref().filter(|_| has_floats) else {
            return Vec::new();
        };
        let most = if is_favourable(verdict) { written.assumed().count_ones() } else { u32::MAX };
        let helps = |marked: &Written| marked.assumed().count_ones() < most && self.accepts(marked);
        let bare = written.without_assumptions();
        let flagged =
            FLAGS.iter().flat_map(|flags| [false, true].map(|all| bare.flagged(flags, all)));
        let mut found: Vec<Written> = flagged.into_iter().find(helps).into_iter().collect();
        if found.iter().all(|flagged| flagged.assumed() > 1) {
            found.extend(
                FLAGS[..2]
                    .iter()
                    .find_map(|flags| weakest_predicates(bare.flagged(flags, false), self))
                    .filter(helps),
            );
        }
        if found.is_empty() {
            found.extend(Some(written.with_tilde()).filter(helps));
        }
        found.iter().map(Written::to_string).collect()
    }

    pub(super) fn accepts(&self, written: &Written) -> bool {
        written.claimed("candidate").is_ok_and(|rule| is_favourable(&self.verdict(&rule)))
    }
}

fn is_favourable(verdict: &Verdict) -> bool {
    use Doubt::{Approximate, NoSolver, Transcendental};
    matches!(
        verdict,
        Verdict::Proved { .. } | Verdict::Tested(NoSolver | Transcendental(_) | Approximate)
    )
}

/// Starts with every float variable finite, and asks less of each in turn while the rule holds.
fn weakest_predicates(rule: Written, checker: &Checker) -> Option<Written> {
    let mut names: Vec<&str> = Vec::new();
    for part in rule.left.walk() {
        let slots = part
            .word()
            .and_then(|word| Opcode::from_name(&word.name))
            .map_or(&[][..], |own| own.model().operands());
        for (slot, operand) in slots.iter().zip(part.operands()) {
            if let (Kind::Float, Expr::Variable(word)) = (slot.kind, operand) {
                names.extend((!names.contains(&word.name.as_str())).then_some(word.name.as_str()));
            }
        }
    }
    let with = |predicates: &[Option<&str>]| {
        let mut unmarked: Vec<_> = names.iter().zip(predicates.iter().copied()).collect();
        // A mention takes one predicate, so this is the first that has none.
        let left = rule.left.changed(&mut |part| {
            if let Expr::Variable(word) = part
                && word.predicates.is_empty()
                && let Some((_, predicate)) =
                    unmarked.iter_mut().find(|(name, _)| **name == word.name)
            {
                word.predicates.extend(predicate.take().map(str::to_owned));
            }
        });
        Written { left, ..rule.clone() }
    };
    let mut predicates = vec![Some("is_finite"); names.len()];
    checker.accepts(&with(&predicates)).then_some(())?;
    for index in 0..names.len() {
        for weaker in [None, Some("is_a_number"), Some("is_finite")] {
            predicates[index] = weaker;
            if weaker == Some("is_finite") || checker.accepts(&with(&predicates)) {
                break;
            }
        }
    }
    Some(with(&predicates))
}

/// Whether the operation carries float controls.
fn takes_flags(opcode: &Word) -> bool {
    let own = Opcode::from_name(&opcode.name);
    own.map_or(opcode.name.starts_with('f'), |own| own.model().is_float())
}

impl Written {
    /// The bits of [`ASSUMPTIONS`] that its left side has.
    fn assumed(&self) -> u8 {
        let of_word = |word: &Word| {
            let own = ASSUMPTIONS.iter().filter(|(name, _)| word.has(name));
            own.fold(if word.is_inexact() { INEXACT } else { 0 }, |all, (_, bits)| all | bits)
        };
        self.left.walk().filter_map(Expr::word).map(of_word).fold(0, |all, bits| all | bits)
    }

    fn without_assumptions(&self) -> Written {
        let left = self.left.changed(&mut |part| {
            if let Expr::Variable(word) | Expr::Operation(word, _) = part {
                word.marks.retain(|mark| mark != '~');
                word.predicates.retain(|own| ASSUMPTIONS.iter().all(|(name, _)| name != own));
            }
        });
        Written { left, ..self.clone() }
    }

    fn with_tilde(&self) -> Written {
        let mut marked = self.clone();
        if let Expr::Operation(word, _) = &mut marked.left {
            word.marks = "~".to_owned();
        }
        marked
    }

    /// Adds flags to the root of the left side, and with `all` to its other float operations.
    pub(super) fn flagged(&self, flags: &[&str], all: bool) -> Written {
        let add = |word: &mut Word, flag: &str| {
            if !word.has(flag) {
                word.predicates.push(flag.to_owned());
            }
        };
        let mut left = self.left.changed(&mut |part| match part {
            Expr::Operation(word, _) if all && takes_flags(word) => {
                flags.iter().filter(|&&flag| flag != "nsz").for_each(|flag| add(word, flag))
            }
            _ => {}
        });
        if let Expr::Operation(word, _) = &mut left {
            if takes_flags(word) {
                flags.iter().for_each(|flag| add(word, flag));
            } else if flags.contains(&"nsz") && word.predicates.is_empty() {
                add(word, NSZ_OF_USERS);
            }
        }
        Written { left, ..self.clone() }
    }
}
