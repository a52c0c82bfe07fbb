//! The integration tests: one binary, with a file per topic.
//!
//! Tests that need an outside program are ignored by default; `cargo test -- --ignored` runs them.

mod accuracy;
mod assumptions;
mod backend;
#[cfg(unix)]
mod builds;
mod cases;
mod cli;
mod differential;
#[cfg(unix)]
mod drivers;
mod experiments;
mod explain;
mod fuzz;
mod generate;
mod interpreter;
mod lavapipe;
mod layout;
mod library;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(unix)]
mod manual;
mod modules;
mod opt;
#[cfg(unix)]
mod output;
mod pipeline;
mod precompute;
mod promises;
mod properties;
mod report;
mod review;
mod rules;
mod saved;
mod source;
mod spirv;
mod stored;
mod suggest;
mod support;
mod surroundings;
mod text;
mod uniforms;
