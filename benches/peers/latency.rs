//! Prints the latency of each file of disassembled Gen code, or why it cannot be read.
//!
//! `benches/run.py latency` sets these figures beside Mesa's own.

use std::error::Error;

use eggshade::{Assembly, Machine, Target};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let target: Target = args.next().ok_or("usage: latency TARGET FILE...")?.parse()?;
    let widest = *target.widths().last().ok_or("the target has no width")?;
    let machine = Machine::new(target, widest);
    for path in args {
        match Assembly::parse(&std::fs::read_to_string(&path)?, &machine) {
            Ok(code) => println!("{}", code.latency()),
            Err(fault) => println!("{}", fault.message()),
        }
    }
    Ok(())
}
