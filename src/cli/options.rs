//! The flags that several subcommands share, and the library's options that they stand for.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use eggshade::{
    CommandDriver, CostModel, Diagnostic, Driver, Effort, Extractor, FloatMode, Machine, Optimizer,
    Options, RuleSet, Simd, Stage, Target, UnknownName, WeightedModel,
};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::input::{name_of, read_text};

#[derive(clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineFlags {
    /// The GPU generation: skl, icl, tgl, dg2, lnl, or a file that describes one
    #[arg(long, value_name = "NAME|FILE", default_value = "tgl")]
    target: String,
    /// The lanes per thread: 8 or 16, and on lnl 16 or 32 [default: the target's narrowest]
    #[arg(long, value_name = "LANES")]
    simd: Option<Simd>,
}

impl MachineFlags {
    pub fn machine(&self) -> Outcome<Machine> {
        let target = name_or_file(&self.target, Target::from_str, Target::from_toml)?;
        let simd = self.simd.unwrap_or(target.widths()[0]);
        let machine = Machine::new(target, simd);
        machine.check_width().map_err(Failure::usage)?;
        Ok(machine)
    }
}

/// The value of a flag that takes a built-in name or a file. A built-in name comes first, so a
/// file that happens to have that name is not read.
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
    /// Switch off rules or groups, as `eggshade rules list` names them, or the moves gather-bits,
    /// expand, regroup, chain-tests, group-invariants and reuse-outer
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    disable: Vec<String>,
    /// Use only the rules of `--rules`
    #[arg(long)]
    no_builtin_rules: bool,
}

impl RuleFlags {
    pub fn rules(&self) -> Outcome<RuleSet> {
        self.applied_to(if self.no_builtin_rules { RuleSet::empty() } else { RuleSet::builtin() })
    }

    fn applied_to(&self, mut rules: RuleSet) -> Outcome<RuleSet> {
        self.rule_files.iter().try_for_each(|path| add_rules(&mut rules, path))?;
        for name in &self.disable {
            rules.disable(name.trim())?;
        }
        Ok(rules)
    }
}

/// Adds the rules of a file, with a warning for each that is skipped.
pub fn add_rules(rules: &mut RuleSet, path: &Path) -> Outcome {
    let (name, count) = (name_of(path), rules.rules().len());
    for fault in rules.add_readable(&name, &read_text(path)?).map_err(Failure::refused)? {
        console::warning(format_args!("{name}: skipped the rule at {fault}"));
    }
    if rules.rules().len() == count {
        console::warning(format_args!("{name} has no rules"));
    }
    Ok(())
}

/// The flags of every subcommand that grows e-graphs.
#[derive(clap::Args)]
pub struct SearchFlags {
    /// What may change: exact (nothing), relaxed (rounding), or fast (also NaN and infinity)
    #[arg(long, value_name = "MODE", default_value_t)]
    float: FloatMode,
    /// The stage, in place of the input's own: vertex, tess-control, tess-eval, geometry, fragment
    /// or compute
    #[arg(long)]
    stage: Option<Stage>,
    /// Seeds the search's random choices
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,
    /// Stop searching a shader after this long. Results that it cuts short vary from run to run
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl SearchFlags {
    /// The options, with these rules in place of the built-in ones.
    pub fn options_from(&self, rules: RuleSet) -> Outcome<Options> {
        self.options_with(self.rules.applied_to(rules)?)
    }

    pub fn options(&self) -> Outcome<Options> {
        self.options_with(self.rules.rules()?)
    }

    fn options_with(&self, rules: RuleSet) -> Outcome<Options> {
        let (machine, mut options) = (self.machine.machine()?, Options::default());
        options.target = machine.target().clone();
        options.simd = machine.simd();
        options.stage = self.stage;
        options.float = self.float;
        options.rules = rules;
        options.seed = self.seed;
        options.time_limit = self.time_limit;
        Ok(options)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Optimization")]
pub struct Flags {
    /// How hard to search: none, quick, default or max
    #[arg(long, value_name = "LEVEL", default_value_t)]
    effort: Effort,
    /// What to minimize: cycles, instructions, nodes, latency, registers, per-lane, or a
    /// cost-model file
    #[arg(long, value_name = "NAME|FILE", default_value = "cycles")]
    cost: String,
    /// How to choose from the e-graph: tree, greedy, local-search or exact
    #[arg(long, value_name = "NAME", default_value_t)]
    extractor: Extractor,
    /// The most nodes that an e-graph may grow to
    #[arg(long, value_name = "N", default_value_t = Options::default().node_limit)]
    node_limit: usize,
    #[command(flatten)]
    search: SearchFlags,
}

impl Flags {
    pub fn options(&self) -> Outcome<Options> {
        let mut options = self.search.options()?;
        options.effort = self.effort;
        options.cost = cost_model(&self.cost)?;
        options.extractor = self.extractor;
        options.node_limit = self.node_limit;
        Ok(options)
    }

    pub fn optimizer(&self) -> Outcome<Optimizer> {
        self.options().map(Optimizer::new)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drivers")]
pub struct DriverFlags {
    /// Let a real compiler judge modules: vulkan, vulkan:NAME, mesa:GPU (such as mesa:tgl), or
    /// 'command:PROGRAM ARG...'; may be repeated
    #[arg(long = "driver", value_name = "SPEC")]
    drivers: Vec<CommandDriver>,
    /// Stop a driver that takes longer than this for one module [default: 90]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    driver_timeout: Option<Duration>,
}

impl DriverFlags {
    pub fn drivers(&self) -> Vec<Arc<dyn Driver>> {
        let timeout = self.driver_timeout.unwrap_or(CommandDriver::TIMEOUT);
        self.drivers.iter().map(|own| Arc::new(own.clone().with_timeout(timeout)) as _).collect()
    }
}

/// A built-in cost model, or the one in a file.
pub fn cost_model(word: &str) -> Outcome<Arc<dyn CostModel>> {
    name_or_file(word, eggshade::cost_model, |text| Ok(Arc::new(WeightedModel::from_toml(text)?)))
}

fn seconds(word: &str) -> Result<Duration, &'static str> {
    let number = word.strip_suffix('s').unwrap_or(word).parse().ok();
    number.and_then(|n| Duration::try_from_secs_f64(n).ok()).ok_or("expected seconds, such as 0.5")
}
