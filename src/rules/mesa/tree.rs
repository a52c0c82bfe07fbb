//! The rules of a whole Mesa source tree.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Translation, TranslationError, python};
use crate::rules::Rule;

const SCRIPT: &str = "nir_opt_algebraic.py";

/// The algebraic rules that a Mesa source tree enables for Tiger Lake.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MesaTree {
    /// How many rules the tree has for all drivers, with its loops expanded.
    pub total: usize,
    /// How many of them Tiger Lake enables.
    pub enabled: usize,
    /// Those that are enabled and use only opcodes that eggshade has.
    pub rules: Vec<MesaRule>,
}

/// One of Mesa's rules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MesaRule {
    /// Its pass and its number there, from 1, as in `nir_opt_algebraic_late:17`.
    pub name: String,
    /// The rule in Mesa's notation.
    pub text: String,
    /// Whether it is marked with `~`.
    pub inexact: bool,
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
#[derive(serde::Deserialize)]
struct Expanded {
    phase: String,
    rule: Option<String>,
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
        let mut tree = MesaTree { total: 0, enabled: 0, rules: Vec::new() };
        let (mut last_phase, mut number) = (String::new(), 0);
        for line in serde_json::Deserializer::from_slice(&output.stdout).into_iter() {
            let Expanded { phase, rule } =
                line.map_err(|error| MesaError::Script(error.to_string()))?;
            number = if phase == last_phase { number + 1 } else { 1 };
            tree.total += 1;
            tree.enabled += usize::from(rule.is_some());
            tree.rules.extend(rule.and_then(|text| MesaRule::read(&phase, number, text)));
            last_phase = phase;
        }
        if tree.total == 0 {
            return Err(MesaError::Script("it defines no rules".to_owned()));
        }
        Ok(tree)
    }
}

impl MesaRule {
    /// `None` if the rule has an opcode that eggshade lacks.
    fn read(phase: &str, number: usize, text: String) -> Option<MesaRule> {
        let name = format!("{phase}:{number}");
        let translation = match python::read(&text) {
            Ok(entries) => match Translation::of(entries.first()?, name.clone()) {
                Err(TranslationError::Opcode(..)) => return None,
                translation => translation.map_err(|error| error.diagnostic(&text)),
            },
            Err(fault) => Err(fault),
        };
        let rule =
            translation.map_err(|fault| fault.message().to_owned()).and_then(|t| t.claimed());
        let rule = rule.map(|rule| Rule { group: phase.to_owned(), ..rule });
        Some(MesaRule { name, inexact: text.contains("'~"), text, rule })
    }
}
