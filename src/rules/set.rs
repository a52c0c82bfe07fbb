//! A set of rules, and its index by root opcode.

use std::fmt;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use super::mesa::{self, LibertySource};
use super::sizes::Sizing;
use super::{Instance, Move, Rule, builtin, orderings, read};
use crate::formats::source::Diagnostic;
use crate::hash::Set;
use crate::ir::{Op, Size};
use crate::names::UnknownName;

/// The rules that an optimizer applies.
///
/// ```
/// let mut rules = eggshade::RuleSet::empty();
/// rules.add("mine.rules", "(rule twice (iadd a a) => (ishl a 1))")?;
/// assert_eq!(rules.rules()[0].name(), "twice");
/// rules.disable("mine")?;
/// assert!(rules.rules().is_empty());
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone)]
pub struct RuleSet {
    rules: Vec<Rule>,
    /// The names and groups that were switched off, which may be named again.
    disabled: Vec<String>,
    /// By root opcode and shared size, each made when it is first asked for.
    instances: Vec<OnceLock<Vec<Instance>>>,
}

/// Everything that is wrong with a file of rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct RuleError {
    /// The file's name.
    pub file: String,
    /// At least one fault, in the order of the file.
    pub faults: Vec<Diagnostic>,
}

impl RuleError {
    /// A file that is not rules at all would otherwise have a fault on every line.
    const MAX_FAULTS: usize = 20;

    fn new(file: &str, mut faults: Vec<Diagnostic>) -> RuleError {
        faults.sort_by_key(Diagnostic::line);
        faults.truncate(RuleError::MAX_FAULTS);
        RuleError { file: file.to_owned(), faults }
    }
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> =
            self.faults.iter().map(|fault| format!("{}: {fault}", self.file)).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl RuleSet {
    /// No rules.
    pub fn empty() -> RuleSet {
        RuleSet::of(Vec::new())
    }

    /// The rules that come with eggshade.
    pub fn builtin() -> RuleSet {
        static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
            let rules = builtin::FILES.iter().flat_map(|(group, text)| read::rules(group, text));
            let rules =
                rules.map(|read| read.unwrap_or_else(|fault| panic!("a built-in rule: {fault}")).0);
            rules.map(|rule| Rule { builtin: true, ..rule }).collect()
        });
        RuleSet::of(RULES.clone())
    }

    pub(super) fn of(rules: Vec<Rule>) -> RuleSet {
        let instances = vec![OnceLock::new(); Op::SIZED_COUNT];
        RuleSet { rules, disabled: Vec::new(), instances }
    }

    /// Adds the rules of a file, as a group named by the stem of `file`. On an error it adds none.
    /// A rule with the name of a built-in one takes its place.
    ///
    /// The file is in the rule language or in Mesa's notation. Mesa's marks do not say all that a
    /// rule changes, so such a rule is sampled and gets the liberties and conditions that it needs.
    pub fn add(&mut self, file: &str, text: &str) -> Result<(), RuleError> {
        self.extend(read_file(file, text, LibertySource::Sampling, &self.rules)?.whole(file)?);
        Ok(())
    }

    /// As [`RuleSet::add`], but it passes over the rules that a [`RuleFile`] skips, and returns why.
    pub fn add_readable(&mut self, file: &str, text: &str) -> Result<Vec<Diagnostic>, RuleError> {
        let read = read_file(file, text, LibertySource::Sampling, &self.rules)?;
        self.extend(read.rules);
        Ok(read.skipped)
    }

    fn extend(&mut self, rules: Vec<Rule>) {
        // A later release may give a built-in rule the name of one that a user has stored.
        self.rules.retain(|known| rules.iter().all(|new| new.name != known.name));
        self.rules.extend(rules);
        self.instances.fill(OnceLock::new());
    }

    /// Removes the rule, the group or the move of this name.
    pub fn disable(&mut self, name: &str) -> Result<(), UnknownName> {
        let names = self.rules.iter().flat_map(|rule| [rule.name(), rule.group()]);
        let names = names.chain(self.moves().map(|own| own.name()));
        let known: Vec<_> = names.chain(self.disabled.iter().map(String::as_str)).collect();
        if !known.contains(&name) {
            return Err(UnknownName::new("rule or group", name, known));
        }
        self.disabled.push(name.to_owned());
        for rule in self.rules.extract_if(.., |rule| rule.name == name || rule.group == name) {
            self.disabled.extend([rule.name, rule.group]);
        }
        self.instances.fill(OnceLock::new());
        Ok(())
    }

    /// The rules, in the order in which they were added.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The moves that go with these rules.
    pub(crate) fn moves(&self) -> impl Iterator<Item = Move> {
        let has = |group: &&str| self.rules.iter().any(|rule| rule.builtin && rule.group == *group);
        let is_on = move |own: &Move| {
            !self.disabled.iter().any(|name| name == own.name()) && own.groups().iter().all(has)
        };
        Move::ALL.into_iter().filter(is_on)
    }

    /// The instances whose left side has this opcode and shared size at its root.
    pub(crate) fn instances(&self, op: Op, n: Size) -> &[Instance] {
        self.instances[op.sized_index(n)].get_or_init(|| {
            let mut instances = Vec::new();
            for (index, rule) in self.rules.iter().enumerate() {
                let rooted = (rule.variants.iter()).filter(|variant| {
                    variant.opcode(variant.left).is_some_and(|root| root.includes(op))
                });
                for sizing in rooted.flat_map(Sizing::infer) {
                    instances
                        .extend(sizing.instances(index, rule.liberties, |o, s| (o, s) == (op, n)));
                }
            }
            instances
        })
    }

    /// Extraction fuses products into sums, which amounts to using two rules: one that takes an
    /// `ffma` apart, and one that moves an `fneg` into a product. This finds the one with the
    /// given root among [`RuleSet::instances`], by what it does and not by its name.
    pub(crate) fn fusion_instance(&self, root: Op, n: Size) -> Option<usize> {
        static MODELS: LazyLock<RuleSet> = LazyLock::new(|| {
            let text = "(rule split (ffma a b c) => (fadd (fmul a b) c))
                        (rule negate (fneg (fmul a b)) => (fmul (fneg a) b))";
            RuleSet::of(Rule::read("fusion", text).expect("these rules are well formed"))
        });
        let model = MODELS.instances(root, n).first()?;
        self.instances(root, n).iter().position(|own| orderings::are_equivalent(own, model))
    }
}

impl Default for RuleSet {
    fn default() -> RuleSet {
        RuleSet::builtin()
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rules.iter().map(Rule::name)).finish()
    }
}

/// The rules of a file, and what was passed over.
///
/// In Mesa's notation, a word that eggshade does not know costs one rule and not the whole file.
/// The file may also be a diff or a commit's email.
///
/// ```
/// let file = eggshade::RuleFile::read("mine.py", "(('imul', a, 1), a), (('umadd', a, 0), a),")?;
/// assert_eq!(file.rules.len(), 1);
/// assert_eq!(file.skipped[0].message(), "unknown opcode `umadd`");
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuleFile {
    /// Of a patch, those that it adds or changes.
    pub rules: Vec<Rule>,
    /// The other rules that a patch shows.
    pub context: Vec<Rule>,
    /// The place of each rule that could not be read, and the reason.
    pub skipped: Vec<Diagnostic>,
}

impl RuleFile {
    /// Each rule has the liberties that it declares, for a [`Checker`](super::Checker) to test.
    /// A file with faults and no rule is an error.
    pub fn read(file: &str, text: &str) -> Result<RuleFile, RuleError> {
        read_file(file, text, LibertySource::Marks, &[])
    }

    fn whole(self, file: &str) -> Result<Vec<Rule>, RuleError> {
        if self.skipped.is_empty() {
            Ok(self.rules)
        } else {
            Err(RuleError::new(file, self.skipped))
        }
    }
}

fn read_file(
    file: &str,
    text: &str,
    source: LibertySource,
    known: &[Rule],
) -> Result<RuleFile, RuleError> {
    let group = Path::new(file).file_stem().map_or(file.into(), |stem| stem.to_string_lossy());
    let mut names: Set<String> =
        known.iter().filter(|rule| !rule.builtin).map(|rule| rule.name.clone()).collect();
    let (mut read, mut faults) = (RuleFile::default(), Vec::new());
    if mesa::is_mesa(text) {
        let mesa::Contents { rules, context, skipped, wrong } = mesa::read(&group, text, source);
        if let Some(twin) = rules.iter().find(|rule| names.contains(&rule.name)) {
            faults.push(Diagnostic::new(
                text,
                0..0,
                format!("another rule has the name `{}`", twin.name),
            ));
        }
        faults
            .extend(wrong.into_iter().chain(skipped.iter().filter(|_| rules.is_empty()).cloned()));
        read = RuleFile { rules, context, skipped };
    } else {
        for rule in read::rules(&group, text) {
            let checked = rule.and_then(|(rule, name)| {
                if !names.insert(rule.name.clone()) {
                    return Err(Diagnostic::new(text, name, "another rule has this name"));
                }
                rule.check_sizes(text).map(|()| rule)
            });
            checked.map_or_else(|fault| faults.push(fault), |rule| read.rules.push(rule));
            if faults.len() == RuleError::MAX_FAULTS {
                break;
            }
        }
    }
    if faults.is_empty() { Ok(read) } else { Err(RuleError::new(file, faults)) }
}

impl Rule {
    /// The rules of a file in the rule language or in Mesa's notation, each with the liberties that
    /// it declares, for a [`Checker`](super::Checker) to test.
    pub fn read(file: &str, text: &str) -> Result<Vec<Rule>, RuleError> {
        RuleFile::read(file, text)?.whole(file)
    }

    /// For each direction and each choice in the `for` clauses, the instance nearest to this width.
    pub(crate) fn instances_near(&self, width: Size) -> impl Iterator<Item = Instance> {
        let distance = move |instance: &Instance| {
            let sizes = instance.variables.iter().copied().chain([instance.width()]);
            sizes.map(|size| size.bits().abs_diff(width.bits())).sum::<u32>()
        };
        self.instances()
            .filter_map(move |(_, instances)| instances.into_iter().min_by_key(distance))
    }

    /// Finds a variant that fits no size. `text` is what the rule was read from.
    pub(super) fn check_sizes(&self, text: &str) -> Result<(), Diagnostic> {
        for variant in self.variants.iter() {
            let sizing =
                Sizing::infer(variant).map_err(|(span, why)| Diagnostic::new(text, span, why))?;
            if sizing.instances(0, self.liberties, |_, _| true).is_empty() {
                let span = variant.terms[variant.left].span.clone();
                return Err(Diagnostic::new(
                    text,
                    span,
                    "the rule extracts a part that no size has",
                ));
            }
        }
        Ok(())
    }

    /// The instances of each variant, smallest first.
    pub(super) fn instances(&self) -> impl Iterator<Item = (&super::Variant, Vec<Instance>)> {
        self.variants.iter().map(|variant| {
            let sizings = Sizing::infer(variant).into_iter();
            (variant, sizings.flat_map(|s| s.instances(0, self.liberties, |_, _| true)).collect())
        })
    }
}
