//! `eggshade-stats` compiles SPIR-V modules with a Vulkan driver, and prints its statistics.
//!
//! It is a program of its own so that a driver which crashes or hangs cannot take the optimizer
//! with it. All the crate's `unsafe` code is here.

mod device;
#[cfg(target_os = "linux")]
mod i915;
mod interface;
#[cfg(target_os = "linux")]
mod null_device;
mod pipeline;
mod statistics;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use ash::vk;
use clap::Parser;

use device::{Device, Wanted};
use interface::Interface;
use pipeline::Pipeline;

const EXAMPLES: &str = "\
Examples:
  eggshade-stats mesa:tgl shader.spv     Mesa's figures for Tiger Lake, without a GPU
  eggshade-stats vulkan *.spv            Those of this machine's GPU

The exit status is 1 if a module was refused, and 2 if the device cannot be used.";

/// Compile SPIR-V modules with a Vulkan driver, and print its statistics
#[derive(Parser)]
#[command(name = "eggshade-stats", version, after_help = EXAMPLES)]
struct Args {
    /// `vulkan`, `vulkan:NAME` for the GPU with NAME in its name, or `mesa:GPU` for a null device
    device: String,
    /// The modules
    modules: Vec<PathBuf>,
    /// Write the driver's NIR and assembly into this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("`{0}` is no device; expected `vulkan`, `vulkan:NAME` or `mesa:GPU`")]
    UnknownDevice(String),
    #[error("{0}")]
    NoDevice(String),
    #[error("cannot load Vulkan: {0}")]
    Loader(#[from] ash::LoadingError),
    #[error("the driver answered {0:?}")]
    Vulkan(#[from] vk::Result),
    #[error("the driver reports no instruction count, only: {0}")]
    NoInstructionCount(String),
    #[error("{0}")]
    Module(&'static str),
    #[error(transparent)]
    Spirv(#[from] eggshade::SpirvError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn main() -> ExitCode {
    run(&Args::parse()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "eggshade-stats: {error}");
        ExitCode::from(2)
    })
}

fn run(args: &Args) -> Result<ExitCode, Error> {
    let device = Device::open(&match args.device.split_once(':') {
        None if args.device == "vulkan" => Wanted::Named(""),
        Some(("vulkan", name)) => Wanted::Named(name),
        #[cfg(target_os = "linux")]
        Some(("mesa", gpu)) => Wanted::DrivenBy(null_device::install(gpu)?),
        #[cfg(not(target_os = "linux"))]
        Some(("mesa", _)) => return Err(Error::NoDevice("a null device needs Linux".to_owned())),
        _ => return Err(Error::UnknownDevice(args.device.clone())),
    })?;
    let columns = statistics::COLUMNS.map(|(column, _)| column).join("\t");
    writeln!(io::stdout(), "shader\tentry\tstage\tsimd\t{columns}\tcompile_ms")?;
    let mut status = ExitCode::SUCCESS;
    for path in &args.modules {
        match rows(&device, path, args.dump.as_deref()) {
            Ok(rows) => io::stdout().write_all(rows.as_bytes())?,
            Err(error) => {
                writeln!(io::stderr(), "eggshade-stats: {}: {error}", path.display())?;
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

/// A line for each entry point of a module, at each SIMD width.
fn rows(device: &Device, path: &Path, dump: Option<&Path>) -> Result<String, Error> {
    let interface = Interface::read(eggshade::spirv_words(&std::fs::read(path)?)?)?;
    let mut rows = String::new();
    for (number, entry) in interface.entries.iter().enumerate() {
        let start = Instant::now();
        let pipeline = Pipeline::compile(device, &interface, entry, dump.is_some())?;
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        for executable in statistics::executables(device, pipeline.handle)? {
            let figures = executable.figures()?.map(|figure| figure.to_string()).join("\t");
            let (name, stage, simd) = (path.display(), entry.stage_name, executable.simd);
            rows += &format!("{name}\t{number}\t{stage}\t{simd}\t{figures}\t{milliseconds:.2}\n");
            if let Some(folder) = dump {
                executable.dump(&folder.join(path.file_name().unwrap_or_default()))?;
            }
        }
    }
    Ok(rows)
}
