//! The flags that state what is known about the inputs of modules.

use std::path::PathBuf;

use eggshade::{Assumptions, Format};
use rayon::prelude::*;

use crate::failure::{Failure, Outcome};
use crate::input::{Input, name_of, read_text};

#[derive(clap::Args)]
#[command(next_help_heading = "What the engine knows")]
pub struct AssumptionFlags {
    /// A fact about a uniform, push constant, input or image: NAME=VALUE, NAME=LOW..HIGH or
    /// NAME=finite; may be repeated
    #[arg(long, value_name = "FACT")]
    assume: Vec<String>,
    /// Read such facts from a file, one on each line; may be repeated
    #[arg(long = "assumptions", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fix a specialization constant, by its id or its name; may be repeated
    #[arg(long, value_name = "ID=VALUE")]
    specialize: Vec<String>,
    /// Keep the bits of all that feeds this output or named variable; may be repeated
    #[arg(long, value_name = "NAME")]
    keep: Vec<String>,
}

impl AssumptionFlags {
    /// The assumptions, checked against all the inputs before any result is written.
    pub fn for_inputs(&self, inputs: &[Input]) -> Outcome<Assumptions> {
        let assumptions = self.read()?;
        if assumptions.is_empty() {
            return Ok(assumptions);
        }
        let module = |input: &Input| {
            let bytes = input.keep_bytes().filter(|bytes| Format::of(bytes) == Format::Spirv)?;
            eggshade::spirv_words(bytes).ok()
        };
        let modules: Vec<Vec<u32>> = inputs.par_iter().filter_map(module).collect();
        // Without any module, the reason why each input is none is the more useful message.
        if !modules.is_empty() {
            assumptions.check(modules.iter().map(Vec::as_slice)).map_err(Failure::usage)?;
        }
        Ok(assumptions)
    }

    fn read(&self) -> Outcome<Assumptions> {
        let mut all = Assumptions::default();
        for path in &self.files {
            let name = name_of(path);
            all.add_file(&name, &read_text(path)?).map_err(|fault| Failure::at(&name, fault))?;
        }
        let malformed = |flag: &str, value: &str, fault: eggshade::Diagnostic| {
            Failure::usage(format_args!("`{flag} {value}`: {}", fault.message()))
        };
        for fact in &self.assume {
            all.assume(fact).map_err(|fault| malformed("--assume", fact, fault))?;
        }
        for own in &self.specialize {
            all.specialize(own).map_err(|fault| malformed("--specialize", own, fault))?;
        }
        self.keep.iter().for_each(|name| all.keep(name));
        Ok(all)
    }
}

/// Refuses an input that is no module, if an option is set that only a module can take.
pub fn require_module(input: &Input, bytes: &[u8], options: &eggshade::Options) -> Outcome {
    let flags = [
        ("`--driver`", !options.drivers.is_empty()),
        ("`--precompute`", options.precompute.is_some()),
        ("`--assume`, `--specialize` or `--keep`", !options.assumptions.is_empty()),
    ];
    match flags.iter().find(|(_, is_set)| *is_set && Format::of(bytes) != Format::Spirv) {
        Some((flag, _)) => {
            Err(input.refuse(format_args!("{flag} needs SPIR-V, WGSL, GLSL or HLSL as its input")))
        }
        None => Ok(()),
    }
}
