//! Turning one setting into several.

use std::str::FromStr;
use std::sync::Arc;

use super::{SaturateExperiment, Schedule, Setting};
use crate::cost::{CostModel, cost_model};
use crate::names::UnknownName;
use crate::optimize::{Optimizer, Options};

const OPTIONS: [&str; 12] = [
    "iterations",
    "growth",
    "node-limit",
    "scheduler",
    "effort",
    "sweeps",
    "seed",
    "float",
    "cost",
    "extractor",
    "target",
    "simd",
];

impl SaturateExperiment {
    /// Tries each value of an option in each setting. The options are `iterations`, `growth`,
    /// `node-limit`, `scheduler`, `effort`, `sweeps`, `seed`, `float`, `cost`, `extractor`, `target` and
    /// `simd`. A target that lacks the setting's SIMD width gets the nearest that it has, unless
    /// `simd` is swept too.
    pub fn sweep(self, option: &str, values: &[&str]) -> Result<SaturateExperiment, UnknownName> {
        if values.is_empty() {
            return Ok(self);
        }
        let mut settings = Vec::new();
        for setting in &self.settings {
            for value in values {
                let change = |options: &mut Options, schedule: &mut _| {
                    set(options, schedule, option, value)?;
                    if option == "target" && !setting.sweeps("simd") {
                        options.simd = options.target.width_near(options.simd);
                    }
                    Ok(())
                };
                settings.push(setting.varied(&format!("{option}={value}"), change)?);
            }
        }
        Ok(SaturateExperiment { settings })
    }

    /// A sweep of `cost` whose models need not be built in.
    pub fn sweep_models(self, models: &[Arc<dyn CostModel>]) -> SaturateExperiment {
        let with = |setting: &Setting, model: &Arc<dyn CostModel>| {
            let options = Options { cost: model.clone(), ..setting.optimizer.options().clone() };
            setting.with(&format!("cost={}", model.name()), options, setting.schedule.clone())
        };
        let all = self
            .settings
            .iter()
            .flat_map(|setting| models.iter().map(move |model| with(setting, model)));
        let settings: Vec<Setting> = all.collect();
        if settings.is_empty() { self } else { SaturateExperiment { settings } }
    }

    /// Follows each setting with one for each group of rules, in which that group is left out.
    pub fn leave_out_each_group(self) -> SaturateExperiment {
        let mut settings = Vec::new();
        for setting in &self.settings {
            settings.extend(setting.varied("all rules", |_, _| Ok(())));
            let mut groups: Vec<&str> =
                setting.optimizer.options().rules.rules().iter().map(|rule| rule.group()).collect();
            groups.sort_unstable();
            groups.dedup();
            for group in groups {
                let without = setting
                    .varied(&format!("without {group}"), |options, _| options.rules.disable(group));
                settings.push(without.expect("a rule's group can be disabled"));
            }
        }
        SaturateExperiment { settings }
    }
}

impl Setting {
    fn sweeps(&self, option: &str) -> bool {
        self.label.split(' ').any(|part| part.split_once('=').is_some_and(|(own, _)| own == option))
    }

    fn varied(
        &self,
        label: &str,
        change: impl FnOnce(&mut Options, &mut Schedule) -> Result<(), UnknownName>,
    ) -> Result<Setting, UnknownName> {
        let (mut options, mut schedule) = (self.optimizer.options().clone(), self.schedule.clone());
        change(&mut options, &mut schedule)?;
        Ok(self.with(label, options, schedule))
    }

    fn with(&self, label: &str, options: Options, schedule: Schedule) -> Setting {
        let label = format!("{} {label}", self.label).trim_start().to_owned();
        Setting { label, optimizer: Optimizer::new(options), schedule }
    }
}

fn set(
    options: &mut Options,
    schedule: &mut Schedule,
    option: &str,
    value: &str,
) -> Result<(), UnknownName> {
    match option {
        "iterations" => schedule.iterations = count(value)?,
        "growth" => schedule.growth = Some(count(value)?),
        // A bound on growth would hide the effect.
        "node-limit" => (options.node_limit, schedule.growth) = (count(value)?, None),
        "scheduler" => schedule.scheduler = value.parse()?,
        "effort" => options.effort = value.parse()?,
        "sweeps" => schedule.sweeps = count(value)?,
        "seed" => options.seed = count(value)?,
        "float" => options.float = value.parse()?,
        "cost" => options.cost = cost_model(value)?,
        "extractor" => options.extractor = value.parse()?,
        "target" => options.target = value.parse()?,
        "simd" => options.simd = value.parse()?,
        _ => return Err(UnknownName::new("option to sweep", option, OPTIONS)),
    }
    Ok(())
}

fn count<T: FromStr>(value: &str) -> Result<T, UnknownName> {
    let hint = Some("expected a whole number".to_owned());
    value.parse().map_err(|_| UnknownName { what: "value", name: value.to_owned(), hint })
}
