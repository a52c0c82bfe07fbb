//! Optimizes files with plain egg, and prints each shader's costs as `opt --format json` does.

use eggshade::lab::bench::PlainEgg;
use eggshade::{Machine, Optimizer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let plain = PlainEgg::new(Optimizer::default());
    for name in std::env::args().skip(1) {
        for shader in eggshade::read_shaders(&std::fs::read(&name)?, &Machine::default())? {
            let result = plain.optimize(&shader)?;
            let (before, after) = (result.before, result.after);
            let poisoned: u64 = result.regions.iter().map(|r| r.statistics.rejected).sum();
            let regions = result.regions.len();
            let record = serde_json::json!({
                "name": name, "before": before, "after": after, "regions": regions, "poisoned": poisoned,
            });
            println!("{record}");
        }
    }
    Ok(())
}
