//! The flags that several subcommands share, and the library's options that they stand for.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use eggshade::{Diagnostic, Machine, RuleSet, Simd, Target, UnknownName};

use crate::failure::{Failure, Outcome};
use crate::input::read_text;

#[derive(clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineFlags {
    /// The GPU generation: skl, icl, tgl, dg2, or a file that describes one
    #[arg(long, value_name = "NAME|FILE", default_value = "tgl")]
    target: String,
    /// The lanes per thread: 8 or 16
    #[arg(long, value_name = "LANES", default_value_t)]
    simd: Simd,
}

impl MachineFlags {
    pub fn machine(&self) -> Outcome<Machine> {
        Ok(Machine::new(
            name_or_file(&self.target, Target::from_str, Target::from_toml)?,
            self.simd,
        ))
    }
}

/// The value of a flag that takes a built-in name or a file. A name wins, so a stray file changes
/// nothing.
pub fn name_or_file<T>(
    word: &str,
    named: impl FnOnce(&str) -> Result<T, UnknownName>,
    read: impl FnOnce(&str) -> Result<T, Diagnostic>,
) -> Outcome<T> {
    let path = Path::new(word);
    match named(word) {
        Err(_) if path.is_file() || word.contains(['.', '/', '\\']) => {
            read(&read_text(path)?).map_err(|fault| Failure::at(word, fault))
        }
        known => Ok(known?),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleFlags {
    /// Add the rules of a file; may be repeated
    #[arg(long = "rules", value_name = "FILE")]
    rule_files: Vec<PathBuf>,
    /// Switch off rules or groups of them, by the names that `eggshade rules list` shows
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    disable: Vec<String>,
    /// Use only the rules of `--rules`
    #[arg(long)]
    no_builtin_rules: bool,
}

impl RuleFlags {
    pub fn rules(&self) -> Outcome<RuleSet> {
        let mut rules = if self.no_builtin_rules { RuleSet::empty() } else { RuleSet::builtin() };
        for path in &self.rule_files {
            rules.add(&path.display().to_string(), &read_text(path)?).map_err(Failure::refused)?;
        }
        for name in &self.disable {
            rules.disable(name.trim())?;
        }
        Ok(rules)
    }
}
