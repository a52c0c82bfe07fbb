//! The rules of a whole Mesa source tree.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::fault::Fault;
use super::patch::Code;
use super::python;
use super::syntax::{Expr, Word, Written};
use crate::hash::Set;
use crate::rules::Rule;

const SCRIPT: &str = "nir_opt_algebraic.py";

/// The algebraic rules that a Mesa source tree enables for Tiger Lake.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MesaTree {
    /// What its `VERSION` file says, if it has one.
    pub version: Option<String>,
    /// How many rules the tree has for all drivers, with its loops expanded.
    pub total: usize,
    /// How many of them Tiger Lake enables.
    pub enabled: usize,
    /// Those that are enabled.
    pub rules: Vec<MesaRule>,
    all: Vec<Expanded>,
}

/// One of Mesa's rules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MesaRule {
    /// Its pass and its number there, from 1, as in `nir_opt_algebraic_late:17`.
    pub name: String,
    /// The rule in Mesa's notation.
    pub text: String,
    /// Whether it is marked with `~` or `contract`, or matches a float of medium precision.
    pub inexact: bool,
    /// `XFAIL` or `UNSUPPORTED`, if the tree says that its own test of the rule does not pass.
    pub status: Option<String>,
    /// The rule with the liberties that its marks claim, or why the rule language cannot express it.
    pub rule: Result<Rule, String>,
}

/// Why the rules of a tree could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MesaError {
    /// The folder is not Mesa's source.
    #[error("{} has no src/compiler/nir/{SCRIPT}", .0.display())]
    NotMesa(PathBuf),
    /// Python did not start.
    #[error("cannot run python3: {0}")]
    Python(#[from] std::io::Error),
    /// The tree's script failed, or gave something other than rules.
    #[error("{SCRIPT} could not be expanded: {0}")]
    Script(String),
}

/// A line of what `expand.py` prints.
#[derive(Clone, Debug, serde::Deserialize)]
struct Expanded {
    phase: String,
    number: usize,
    rule: String,
    /// Its tests of driver options.
    tests: Vec<String>,
    enabled: bool,
    status: Option<String>,
}

impl MesaTree {
    /// Has `python3` expand the tree's `nir_opt_algebraic.py`. **This runs the tree's code.**
    pub fn load(source: &Path) -> Result<MesaTree, MesaError> {
        let folders = [source.join("src/compiler/nir"), source.to_owned()];
        let folder = folders.into_iter().find(|folder| folder.join(SCRIPT).is_file());
        let output = Command::new("python3")
            .args(["-I", "-c", include_str!("expand.py")])
            .arg(folder.ok_or_else(|| MesaError::NotMesa(source.to_owned()))?)
            .stdin(Stdio::null())
            .output()?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let cause = complaint.lines().last().unwrap_or("Python failed");
            return Err(MesaError::Script(cause.to_owned()));
        }
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let all: Vec<Expanded> = lines
            .collect::<Result<_, _>>()
            .map_err(|error| MesaError::Script(error.to_string()))?;
        if all.is_empty() {
            return Err(MesaError::Script("it defines no rules".to_owned()));
        }
        let rules: Vec<_> = all.iter().filter(|line| line.enabled).map(MesaRule::read).collect();
        let version =
            std::fs::read_to_string(source.join("VERSION")).ok().map(|text| text.trim().to_owned());
        Ok(MesaTree { version, total: all.len(), enabled: rules.len(), rules, all })
    }

    /// The rules that an older tree does not have in the same pass and under the same options,
    /// whichever drivers enable them.
    pub fn changes_since(&self, older: &MesaTree) -> Vec<MesaRule> {
        let known: Set<_> =
            older.all.iter().map(|old| (&old.phase, &old.rule, &old.tests)).collect();
        let new =
            self.all.iter().filter(|new| !known.contains(&(&new.phase, &new.rule, &new.tests)));
        new.map(MesaRule::read).collect()
    }
}

impl MesaRule {
    fn read(line: &Expanded) -> MesaRule {
        let name = format!("{}:{}", line.phase, line.number);
        let tuple = python::read(&Code::of(&line.rule)).pop().map(|entry| entry.tuple);
        let tuple = tuple.unwrap_or_else(|| Err(Fault::new(0..0, "this is not a rule")));
        let written = tuple.and_then(|tuple| Written::read(&tuple, &line.rule));
        let is_marked = written
            .iter()
            .flat_map(|own| own.left.walk())
            .filter_map(Expr::word)
            .any(Word::is_inexact);
        let extras = line.tests.iter().map(|test| format!("'{test}'")).collect();
        let rule = written.and_then(|written| Written { extras, ..written }.claimed(&name));
        let rule = rule
            .map(|rule| Rule { group: line.phase.clone(), ..rule })
            .map_err(|fault| fault.message);
        let inexact = is_marked || rule.as_ref().is_ok_and(|rule| rule.liberties.rounding);
        MesaRule { name, inexact, status: line.status.clone(), text: line.rule.clone(), rule }
    }
}
