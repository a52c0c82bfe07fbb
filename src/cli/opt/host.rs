//! The flags for precomputing, and the host's code that goes beside a module.

use std::path::Path;

use eggshade::{Precompute, PrecomputedBlock};

#[derive(clap::Args)]
#[command(next_help_heading = "Precomputing")]
pub struct PrecomputeFlags {
    /// Move uniform work to the host, into a new uniform block at this place, such as 3.0
    #[arg(long, value_name = "SET.BINDING", value_parser = descriptor)]
    precompute: Option<Precompute>,
    /// The language of the function that fills the block, which is written beside the module
    #[arg(long, value_enum, default_value_t, ignore_case = true, requires = "precompute")]
    pub host: Language,
    /// The most bytes that the block may have
    #[arg(long, value_name = "BYTES", requires = "precompute", default_value_t = Precompute::at(0, 0).max_bytes)]
    precompute_limit: usize,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Language {
    #[default]
    C,
    Rust,
}

impl PrecomputeFlags {
    pub fn precompute(&self) -> Option<Precompute> {
        let mut place = self.precompute?;
        place.max_bytes = self.precompute_limit;
        Some(place)
    }
}

fn descriptor(word: &str) -> Result<Precompute, &'static str> {
    let numbers =
        word.split_once('.').and_then(|(set, binding)| set.parse().ok().zip(binding.parse().ok()));
    let place = numbers.map(|(set, binding)| Precompute::at(set, binding));
    place.ok_or("expected a descriptor set and a binding, such as 3.0")
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::C => "h",
            Language::Rust => "rs",
        }
    }

    /// The code for the module that is written to `path`.
    pub fn code(self, block: &PrecomputedBlock, path: &Path) -> String {
        match self {
            Language::C => block.to_c(&path.file_stem().unwrap_or_default().to_string_lossy()),
            Language::Rust => block.to_rust(),
        }
    }
}
