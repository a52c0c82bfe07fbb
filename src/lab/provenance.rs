//! What an experiment was run with, so that its results can be told apart and made again.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::schedule::Schedule;
use crate::hash::hash64;
use crate::optimize::Options;
use crate::report::Cell;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The version and every option, by name.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Provenance(Map<String, Value>);

impl Provenance {
    pub fn of(options: &Options, schedule: &Schedule) -> Provenance {
        let rules: Vec<String> = options.rules.rules().iter().map(ToString::to_string).collect();
        let all = [
            ("version", json!(VERSION)),
            ("target", json!(options.target.name())),
            ("simd", json!(options.simd.lanes())),
            ("stage", json!(options.stage)),
            ("float", json!(options.float)),
            ("effort", json!(options.effort)),
            ("seed", json!(options.seed)),
            ("node_limit", json!(options.node_limit)),
            ("time_limit", json!(options.time_limit.map(|limit| limit.as_secs_f64()))),
            ("rules", json!(rules.len())),
            ("rules_hash", json!(format!("{:016x}", hash64(&rules)))),
            ("max_iterations", json!(schedule.iterations)),
            ("growth", json!(schedule.growth)),
            ("scheduler", json!(schedule.scheduler)),
            ("sweeps", json!(schedule.sweeps)),
        ];
        Provenance(all.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Provenance {
        self.0.insert(name.to_owned(), json!(value));
        self
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.0.values().map(|value| match value {
            Value::Null => Cell::text(""),
            Value::String(text) => Cell::text(text),
            number => Cell::number(number),
        })
    }
}

impl std::fmt::Display for Provenance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let set = self.0.iter().filter(|(_, value)| !value.is_null());
        let pairs: Vec<_> = set
            .map(|(name, value)| format!("{name}={}", value.to_string().trim_matches('"')))
            .collect();
        f.write_str(&pairs.join(", "))
    }
}
