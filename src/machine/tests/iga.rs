//! Emitted code survives Intel's assembler: it is silent, and what it disassembles still computes
//! the program.

use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use super::machines;
use super::oracle::check_text;
use super::programs::{Generator, operations, wide};
use crate::ir::Program;
use crate::machine::{Machine, Target};

/// The newest `iga64`, as `benches/run.py mesa` has unpacked it. Debian 12's is older than Xe2.
fn newest_iga64() -> Command {
    let harness = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/run.py");
    let output = Command::new("python3").arg("-B").arg(harness).arg("iga64").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut words = str::from_utf8(&output.stdout).unwrap().lines();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

fn iga64(machine: &Machine, arguments: &[&str], folder: &Path) -> String {
    let is_xe2 = machine.target().platform() == "2";
    let mut command = if is_xe2 { newest_iga64() } else { Command::new("iga64") };
    command.arg(format!("-p={}", machine.target().platform())).args(arguments).current_dir(folder);
    let output = command.output().expect("iga64 is installed");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{machine:?}: {complaints:.3000}");
    String::from_utf8(output.stdout).unwrap()
}

/// Sends `programs` through `iga64` together, and returns how many results were compared.
fn round_trip(programs: &[Program], machine: &Machine) -> usize {
    let compile = |program| machine.compile(program).unwrap().assembly(program);
    let texts: Vec<String> = programs.iter().map(compile).collect();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("code.asm"), texts.concat()).unwrap();
    assert_eq!(iga64(machine, &["-a", "-Wall", "code.asm", "-o", "code.krn"], folder.path()), "");
    let disassembly = iga64(machine, &["-d", "-Xprint-hex-floats", "code.krn"], folder.path());

    // The binary has lost the markers, so each instruction is put back between them.
    let mut instructions = disassembly.lines().filter(|line| !line.ends_with(':'));
    let mut compared = 0;
    for (program, text) in programs.iter().zip(&texts) {
        let lines = text
            .lines()
            .map(|line| if line.starts_with("//") { line } else { instructions.next().unwrap() });
        let again = lines.collect::<Vec<_>>().join("\n");
        compared += check_text(program, &again, machine, 1)
            .unwrap_or_else(|fault| panic!("{fault}\n{machine:?}\n{program}\n{again}"));
    }
    assert_eq!(instructions.next(), None);
    compared
}

#[test]
#[ignore = "needs iga64, both Debian 12's and the newest"]
fn every_opcode_and_random_programs_survive_iga64() {
    for machine in machines() {
        let operations = operations(&machine);
        let single = operations.iter().map(|&(op, n)| Generator::new(1).every_form(op, n));
        let random = (0..150).map(|seed| Generator::new(seed).random(&operations, 40));
        let programs: Vec<Program> = single.chain(random).chain([wide(150)]).collect();
        assert!(round_trip(&programs, &machine) > programs.len());
    }
}

/// Set `EGGSHADE_SHADERS` to try another folder than the project's samples, and `EGGSHADE_TARGET`
/// to try only one target.
#[test]
#[ignore = "needs iga64, both Debian 12's and the newest"]
fn every_region_of_real_shaders_survives_iga64() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders");
    let folder = std::env::var_os("EGGSHADE_SHADERS").map_or(samples, PathBuf::from);
    let paths =
        WalkDir::new(folder).sort_by_file_name().into_iter().map(|e| e.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|e| e == "nir" || e == "sexp"));
    let files: Vec<Vec<u8>> = paths.map(|path| std::fs::read(path).unwrap()).collect();
    let only = std::env::var("EGGSHADE_TARGET").ok().map(|name| name.parse::<Target>().unwrap());
    let is_chosen =
        |own: &Machine| only.as_ref().is_none_or(|only| only.name() == own.target().name());
    for machine in machines().filter(is_chosen) {
        let shaders = files.iter().flat_map(|bytes| crate::read_shaders(bytes, &machine).unwrap());
        let regions: Vec<Program> = shaders.flat_map(|shader| shader.regions().to_vec()).collect();
        let compared = round_trip(&regions, &machine);
        println!("{machine:?}: {} regions, {compared} results", regions.len());
        assert!(compared > 0);
    }
}
