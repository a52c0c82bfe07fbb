//! What a rule in Mesa's notation stands for. That depends on what it is wanted for.

use std::sync::Arc;

use super::fault::Fault;
use super::predicates::PROFITABILITY;
use super::syntax::{Expr, Written};
use super::translate::{Translation, without_once};
use crate::rules::{Liberties, Rule, read};

/// What is made of a rule's marks.
#[derive(Clone, Copy)]
struct Reading {
    liberties: Liberties,
    /// Whether every float on the left must be finite.
    only_finite: bool,
    /// Whether `ninf` asks for finite values, which the analysis and `--float fast` can grant.
    is_applied: bool,
    counts_uses: bool,
}

impl Written {
    /// With `~`, a rule claims what Vulkan allows by default. Without, it claims the same bits while
    /// denormals are kept.
    pub(super) fn claimed(&self, name: &str) -> Result<Rule, Fault> {
        let lanes = Translation::lanes(self)?;
        self.rule(name, &lanes, marked(&lanes))
    }

    /// The rule with the fewest liberties and conditions that pass sampling, from its marks up.
    /// The inner error says that there is none.
    pub(super) fn observed(&self, name: &str) -> Result<Result<Rule, Fault>, Fault> {
        let lanes = Translation::lanes(self)?;
        let marked = Reading { is_applied: true, ..marked(&lanes) };
        let loose = Liberties { rounding: true, signed_zero: true, denormals: false };
        let mut fault = String::new();
        for liberties in
            [marked.liberties, Liberties { signed_zero: true, ..marked.liberties }, loose]
        {
            for only_finite in [false, true] {
                let rule = self.rule(name, &lanes, Reading { liberties, only_finite, ..marked })?;
                match rule.counterexample() {
                    Some(example) => {
                        fault = format!("this rule is wrong in every float mode; {example}")
                    }
                    None => return Ok(Ok(rule)),
                }
            }
        }
        Ok(Err(Fault::new(self.span.clone(), fault)))
    }

    fn rule(&self, name: &str, lanes: &[Translation], reading: Reading) -> Result<Rule, Fault> {
        let (mut texts, mut variants) = (Vec::new(), Vec::new());
        for (number, lane) in lanes.iter().enumerate() {
            let suffix = if number == 0 { String::new() } else { format!("/{number}") };
            let text = format!("(rule {name}{suffix} {})", body(lane, reading));
            let read = read::rules("", &text).next().expect("the text has a rule");
            let checked = read.and_then(|(rule, _)| rule.check_sizes(&text).map(|()| rule));
            let rule = checked.map_err(|fault| Fault::new(self.span.clone(), fault.message()))?;
            variants.extend_from_slice(&rule.variants);
            texts.push(text);
        }
        Ok(Rule {
            name: name.to_owned(),
            group: String::new(),
            text: texts.join("\n"),
            liberties: reading.liberties,
            variants: variants.into(),
            builtin: false,
            written: Some(Arc::new(self.clone())),
        })
    }
}

fn marked(lanes: &[Translation]) -> Reading {
    let any = |test: fn(&Translation) -> bool| lanes.iter().any(test);
    let (inexact, has_floats) = (any(|lane| lane.inexact), any(|lane| lane.has_floats));
    let rounding = inexact && has_floats;
    let signed_zero = rounding || any(|lane| lane.ignores_zero_sign);
    let liberties = Liberties { rounding, signed_zero, denormals: has_floats && !rounding };
    Reading { liberties, only_finite: inexact, is_applied: false, counts_uses: false }
}

/// What follows the name in the rule language.
fn body(lane: &Translation, reading: Reading) -> String {
    let mut conditions = lane.conditions.clone();
    if reading.only_finite && !lane.floats.is_empty() {
        conditions.push(format!("(finite {})", lane.floats.join(" ")));
    }
    conditions.extend(lane.not_infinite.iter().map(|float| match reading.is_applied {
        true => format!("(finite {float})"),
        false => format!("(fneu (fabs {float}) inf)"),
    }));
    let clause = |word, items: String| {
        if items.is_empty() { items } else { format!(" ({word} {items})") }
    };
    let left = if reading.counts_uses { lane.left.clone() } else { without_once(&lane.left) };
    let takes = clause("takes", reading.liberties.names().join(" "));
    format!("{left} => {}{}{takes}", lane.right, clause("if", conditions.join(" ")))
}

impl Rule {
    /// The line of `nir_opt_algebraic.py` that it was read from, with any loop around it expanded.
    pub fn mesa_source(&self) -> Option<String> {
        self.written.as_ref().map(ToString::to_string)
    }

    /// The rule as Mesa's matcher sees it: it counts uses, and only its marks say what it changes.
    pub(crate) fn for_ordered_rewriting(&self) -> Rule {
        let ordered = self.written.as_ref().and_then(|written| {
            let lanes = Translation::lanes(written).ok()?;
            let marked = marked(&lanes);
            let signed_zero = lanes.iter().any(|lane| lane.ignores_zero_sign);
            let liberties = Liberties { signed_zero, ..marked.liberties };
            let reading =
                Reading { liberties, only_finite: false, is_applied: true, counts_uses: true };
            written.rule(&self.name, &lanes, reading).ok()
        });
        Rule { group: self.group.clone(), ..ordered.unwrap_or_else(|| self.clone()) }
    }

    /// Its tests of users and of shape that ordered rewriting takes to be true.
    pub(crate) fn untested_predicates(&self) -> Vec<&str> {
        let words =
            self.written.iter().flat_map(|written| written.left.walk()).filter_map(Expr::word);
        let predicates = words.flat_map(|word| &word.predicates).map(String::as_str);
        predicates.filter(|predicate| PROFITABILITY.contains(predicate)).collect()
    }
}
