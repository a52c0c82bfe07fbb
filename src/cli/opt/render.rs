//! A shader's result as text and as JSON.

use eggshade::{Comparison, Cost, Error, Optimized, Optimizer, Statistics, Stop};
use serde::Serialize;

use super::{Emit, Shader, Sides};
use crate::console;

/// Raised when a key of the JSON changes its meaning or goes. New keys may come at any time.
const JSON_VERSION: u32 = 1;

/// The code of each region, under comments that give its cost.
pub fn text(shader: &Shader, optimizer: &Optimizer, emit: Emit) -> Result<String, Error> {
    let comment = if emit == Emit::Program { ";" } else { "//" };
    // A line break in a file's name would end the comment.
    let name = shader.name.replace(char::is_control, " ");
    let mut text =
        format!("{comment} {name}: {}\n", change(&shader.result.before, &shader.result.after));
    for (number, region) in shader.result.regions.iter().enumerate() {
        if shader.result.regions.len() > 1 {
            text += &format!(
                "\n{comment} region {number}: {}\n",
                change(&region.before, &region.after)
            );
        }
        let code = match emit {
            Emit::Asm => optimizer.assembly(&region.program)?,
            Emit::Glsl => region.program.to_glsl(),
            _ => region.program.to_string(),
        };
        text.extend([code.trim_end(), "\n"]);
    }
    Ok(text)
}

fn change(before: &Cost, after: &Cost) -> String {
    let figures = [
        ("instructions", before.instructions, after.instructions),
        ("cycles", before.cycles, after.cycles),
        ("latency", before.latency, after.latency),
        ("registers", before.registers, after.registers),
        ("spills", before.spills, after.spills),
    ];
    let shown = figures.iter().filter(|&&(name, old, new)| name != "spills" || old + new > 0);
    shown.map(|(name, old, new)| format!("{name} {old} -> {new}")).collect::<Vec<_>>().join(", ")
}

#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    name: &'a str,
    target: &'a str,
    simd: u32,
    float: String,
    effort: String,
    milliseconds: f64,
    before: Cost,
    after: Cost,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<Sides>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drivers: Option<&'a [Comparison]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precompute: Option<Block>,
    regions: Vec<Region<'a>>,
}

#[derive(Serialize)]
struct Block {
    set: u32,
    binding: u32,
    bytes: usize,
    /// What the host does to fill it.
    operations: usize,
}

#[derive(Serialize)]
struct Region<'a> {
    before: String,
    after: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    asm: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    asm_before: Option<String>,
    cost_before: Cost,
    cost_after: Cost,
    stop: Stop,
    statistics: &'a Statistics,
}

/// One line.
pub fn json(shader: &Shader, optimizer: &Optimizer, with_assembly: bool) -> Result<String, Error> {
    let options = optimizer.options();
    let regions = shader.result.regions.iter().map(|done| region(done, optimizer, with_assembly));
    Ok(console::json_line(&Record {
        version: JSON_VERSION,
        name: &shader.name,
        target: options.target.name(),
        simd: options.simd.lanes(),
        float: options.float.to_string(),
        effort: options.effort.to_string(),
        milliseconds: shader.time.as_micros() as f64 / 1000.0,
        before: shader.result.before,
        after: shader.result.after,
        expected: shader.expected,
        drivers: shader.expected.map(|_| &shader.drivers[..]),
        precompute: shader.precomputed.as_ref().map(|block| {
            let (set, binding) = block.descriptor();
            Block { set, binding, bytes: block.bytes(), operations: block.operations() }
        }),
        regions: regions.collect::<Result<_, _>>()?,
    }))
}

fn region<'a>(
    done: &'a Optimized,
    optimizer: &Optimizer,
    with_assembly: bool,
) -> Result<Region<'a>, Error> {
    let assembly = |program| with_assembly.then(|| optimizer.assembly(program)).transpose();
    Ok(Region {
        before: done.original.to_string(),
        after: done.program.to_string(),
        asm: assembly(&done.program)?,
        asm_before: assembly(&done.original)?,
        cost_before: done.before,
        cost_after: done.after,
        stop: done.stop,
        statistics: &done.statistics,
    })
}
