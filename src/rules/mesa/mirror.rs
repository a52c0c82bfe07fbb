//! The variants of a rule that Mesa's matcher needs as rules of their own.
//!
//! It tries both orders of operands that commute, but `a < b`, `b < a`, `a >= b` and `b >= a` are
//! four patterns. So the comparisons on a rule's left are mirrored and negated, and if no rule
//! matches the result, the right side is changed in like ways until the two sides agree.

use rayon::prelude::*;

use super::syntax::{Expr, Word, Written};
use super::weakest::FLAGS;
use crate::hash::Set;
use crate::ir::Op;
use crate::rules::{Checker, Rule, Verdict};

/// A rule that is absent, although its mirror image or its negation is there.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct MissingVariant {
    /// The name of the rule that it is a variant of.
    pub of: String,
    /// `mirrored`, `negated` or `mirrored and negated`.
    pub change: &'static str,
    /// Its line for `nir_opt_algebraic.py`.
    pub mesa: String,
    /// Whether z3 proved it. If not, it was only sampled.
    pub proved: bool,
}

/// A set of changes to an expression, each of which is made wherever it can be.
type Moves = u8;
/// Swaps the operands of `<` and `>=`.
const MIRROR: Moves = 1;
/// Takes the opposite comparison, and the opposite truth.
const NEGATE: Moves = 2;
const SWAP_LOGIC: Moves = 4;
const SWAP_EXTREMES: Moves = 8;
const SWAP_ARMS: Moves = 16;
/// Adds an `inot` around the whole, or removes it.
const INVERT: Moves = 32;

/// The opcodes that a move exchanges.
const OPPOSITES: [(Moves, [&str; 2]); 10] = [
    (NEGATE, ["flt", "fge"]),
    (NEGATE, ["ilt", "ige"]),
    (NEGATE, ["ult", "uge"]),
    (NEGATE, ["feq", "fneu"]),
    (NEGATE, ["ieq", "ine"]),
    (NEGATE, ["bitz", "bitnz"]),
    (SWAP_LOGIC, ["iand", "ior"]),
    (SWAP_EXTREMES, ["fmin", "fmax"]),
    (SWAP_EXTREMES, ["imin", "imax"]),
    (SWAP_EXTREMES, ["umin", "umax"]),
];

const CHANGES: [(Moves, &str); 3] =
    [(MIRROR, "mirrored"), (NEGATE, "negated"), (MIRROR | NEGATE, "mirrored and negated")];

impl Checker {
    /// The mirrored and negated variants of `rules` that hold, and that neither they nor `others`
    /// match. Only rules in Mesa's notation count, and only those of the same group.
    pub fn missing_variants(&self, rules: &[Rule], others: &[Rule]) -> Vec<MissingVariant> {
        let is_matched = |rule: &Rule, left: &Expr| {
            let known = rules.iter().chain(others).filter(|known| known.group == rule.group);
            known.filter_map(|known| known.written.as_ref()).any(|known| matches(&known.left, left))
        };
        let variants = |rule: &Rule| -> Vec<_> {
            let variant = |(moves, change): (Moves, &'static str)| {
                let written = rule.written.as_deref().filter(|own| has_variants(&own.left))?;
                let left = Some(changed_left(&written.left, moves))
                    .filter(|left| !is_matched(rule, left))?;
                Some((change, completed(Written { left, ..written.clone() }, moves)?))
            };
            CHANGES.into_iter().filter_map(variant).collect()
        };
        let found: Vec<_> = rules.par_iter().map(variants).collect();
        let mut distinct: Vec<(&Rule, &'static str, Written)> = Vec::new();
        for (rule, variants) in rules.iter().zip(found) {
            for (change, variant) in variants {
                let mut earlier = distinct.iter().filter(|(other, ..)| other.group == rule.group);
                if !earlier.any(|(.., known)| matches(&known.left, &variant.left)) {
                    distinct.push((rule, change, variant));
                }
            }
        }
        let checked = distinct.par_iter().filter_map(|(rule, change, variant)| {
            let proved = match self.verdict(&variant.claimed("variant").ok()?) {
                Verdict::Proved { .. } => true,
                Verdict::Tested(_) => false,
                _ => return None,
            };
            Some(MissingVariant {
                of: rule.name.clone(),
                change,
                mesa: variant.to_string(),
                proved,
            })
        });
        checked.collect()
    }
}

fn is_comparison(part: &Expr) -> bool {
    part.word().and_then(|word| Op::from_name(&word.name)).is_some_and(Op::is_comparison)
}

/// Comparisons that are scattered over a long idiom are not forgotten together.
fn has_variants(left: &Expr) -> bool {
    is_comparison(left)
        || left.operands().iter().all(is_comparison)
        || left.walk().filter(|part| is_comparison(part)).count() == 1
}

/// Logic on comparisons is negated as a whole: `x < y && y < z` gives `x >= y || y >= z`.
fn changed_left(left: &Expr, moves: Moves) -> Expr {
    let mut changed = moved(left, moves);
    if let Expr::Operation(word, operands) = &mut changed
        && moves & NEGATE != 0
        && operands.iter().all(is_comparison)
    {
        exchange(word, SWAP_LOGIC);
    }
    changed
}

/// The rule with the right side that fits its new left, under the fewest more flags.
fn completed(rule: Written, left_moves: Moves) -> Option<Written> {
    let mut all: Vec<Moves> = (0..2 * INVERT).collect();
    all.sort_by_key(|moves| (moves & INVERT, (moves ^ left_moves).count_ones()));
    let mut seen = Set::default();
    let rights = all.into_iter().map(|moves| moved(&rule.right, moves));
    // A comparison that is turned round may always have the same answer.
    let rights = rights.chain([true, false].map(Expr::Truth));
    let mut rights: Vec<Expr> = rights.filter(|right| seen.insert(right.to_string())).collect();
    rights.sort_by_key(|right| right.walk().count());
    // The status of Mesa's test is about the rule that it was written for.
    let extras: Vec<String> = rule
        .extras
        .iter()
        .filter(|extra| !extra.starts_with("TestStatus") && *extra != "'true'")
        .cloned()
        .collect();
    let mut tried = Set::default();
    let flagged = FLAGS.iter().map(|flags| rule.flagged(flags, false));
    flagged.filter(|flagged| tried.insert(flagged.left.to_string())).find_map(|flagged| {
        let with = |right: &Expr| Written {
            right: right.clone(),
            extras: extras.clone(),
            ..flagged.clone()
        };
        rights.iter().map(with).find(|candidate| Checker::sampling().accepts(candidate))
    })
}

fn exchange(word: &mut Word, moves: Moves) {
    let mut pairs = OPPOSITES.iter().filter(|(own, _)| own & moves != 0);
    if let Some((_, [one, other])) = pairs.find(|(_, pair)| pair.contains(&word.name.as_str())) {
        word.name = if word.name == *one { other } else { one }.to_string();
    }
}

fn moved(expr: &Expr, moves: Moves) -> Expr {
    let moved = expr.changed(&mut |part| match part {
        Expr::Truth(truth) => *truth ^= moves & NEGATE != 0,
        Expr::Operation(word, operands) => {
            exchange(word, moves);
            match Op::from_name(&word.name).filter(|op| op.arity() == operands.len()) {
                Some(op) if op.is_comparison() && !op.commutes() && moves & MIRROR != 0 => {
                    operands.swap(0, 1)
                }
                Some(Op::Bcsel) if moves & SWAP_ARMS != 0 => operands.swap(1, 2),
                _ => {}
            }
        }
        _ => {}
    });
    match moved {
        _ if moves & INVERT == 0 => moved,
        Expr::Operation(word, mut operands) if word.name == "inot" && operands.len() == 1 => {
            operands.remove(0)
        }
        _ => Expr::Operation(Word { name: "inot".to_owned(), ..Word::default() }, vec![moved]),
    }
}

/// Whether a pattern matches wherever another does, leaving aside flags and tests of users.
fn matches(pattern: &Expr, instance: &Expr) -> bool {
    // Each operation that commutes doubles the search, so it is bounded.
    let mut budget = 10_000;
    match_all(vec![(pattern, instance)], Vec::new(), &mut budget)
}

fn match_all<'e>(
    mut pending: Vec<(&'e Expr, &'e Expr)>,
    mut bound: Vec<(&'e str, String)>,
    budget: &mut usize,
) -> bool {
    while let Some((pattern, instance)) = pending.pop() {
        let size_fits = |word: &Word| {
            word.size.is_empty() || instance.word().is_none_or(|own| own.size == word.size)
        };
        match (pattern, instance) {
            (Expr::Variable(word), _) if size_fits(word) && admits(word, instance) => {
                let value = identity(instance);
                match bound.iter().find(|(name, _)| *name == word.name) {
                    Some((_, earlier)) if *earlier != value => return false,
                    _ => bound.push((&word.name, value)),
                }
            }
            (Expr::Operation(word, operands), Expr::Operation(own, own_operands))
                if word.name == own.name
                    && size_fits(word)
                    && operands.len() == own_operands.len() =>
            {
                let pairs = || operands.iter().zip(own_operands);
                if Op::from_name(&word.name).is_some_and(Op::commutes) && *budget > 0 {
                    *budget -= 1;
                    let crossed =
                        [(&operands[0], &own_operands[1]), (&operands[1], &own_operands[0])];
                    let other_way = pending.iter().copied().chain(crossed).chain(pairs().skip(2));
                    if match_all(other_way.collect(), bound.clone(), budget) {
                        return true;
                    }
                }
                pending.extend(pairs());
            }
            _ if pattern.word().is_none() && pattern.to_string() == instance.to_string() => {}
            _ => return false,
        }
    }
    true
}

/// Whether a variable's `#` and predicates let it match. Those of a literal are taken to hold.
fn admits(variable: &Word, instance: &Expr) -> bool {
    instance.word().is_none_or(|own| {
        (!variable.marks.contains('#') || own.marks.contains('#'))
            && variable.predicates.iter().all(|predicate| own.has(predicate))
    })
}

/// The same for two mentions of one value, which may have different marks.
fn identity(expr: &Expr) -> String {
    let plain = expr.changed(&mut |part| {
        if let Expr::Variable(word) | Expr::Operation(word, _) = part {
            *word =
                Word { name: word.name.clone(), swizzle: word.swizzle.clone(), ..Word::default() };
        }
    });
    plain.to_string()
}
