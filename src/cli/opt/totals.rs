//! The lines of totals at the end of a run: one for each source of figures.

use eggshade::OptimizedShader;

use super::{Shader, Sides};

#[derive(Default)]
pub struct Totals {
    pub shaders: usize,
    groups: Vec<Group>,
    /// The bytes of each precomputed block, and the operations that fill it.
    blocks: Vec<(usize, usize)>,
}

/// The shaders whose figures have one source.
struct Group {
    source: Source,
    /// For each shader, its instructions and its cycles, each before and after.
    figures: Vec<[[f64; 2]; 2]>,
}

#[derive(PartialEq)]
enum Source {
    BackEnd,
    Estimate,
    Driver(String),
}

impl Totals {
    pub fn add(&mut self, shader: &Shader) {
        self.shaders += 1;
        self.blocks.extend(shader.precomputed.iter().map(|own| (own.bytes(), own.operations())));
        for driver in &shader.drivers {
            let sides = [driver.before, driver.after];
            let figures =
                [sides.map(|own| own.instructions as f64), sides.map(|own| own.cycles_per_lane)];
            self.push(Source::Driver(driver.name.clone()), figures);
        }
        let (source, figures) = match (shader.expected, &shader.result) {
            _ if !shader.drivers.is_empty() => return,
            (Some(Sides { before, after }), _) => (
                Source::Estimate,
                [[before.instructions, after.instructions], [before.cycles, after.cycles]],
            ),
            (None, OptimizedShader { before, after, .. }) => (
                Source::BackEnd,
                [[before.instructions, after.instructions], [before.cycles, after.cycles]],
            ),
        };
        self.push(source, figures.map(|sides| sides.map(|figure| figure as f64)));
    }

    fn push(&mut self, source: Source, figures: [[f64; 2]; 2]) {
        match self.groups.iter_mut().find(|group| group.source == source) {
            Some(group) => group.figures.push(figures),
            None => self.groups.push(Group { source, figures: vec![figures] }),
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.groups.iter().map(Group::line).chain(self.host_share())
    }

    fn host_share(&self) -> Option<String> {
        let (bytes, operations) =
            self.blocks.iter().copied().reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        Some(match self.blocks.iter().filter(|(bytes, _)| *bytes > 0).count() {
            0 => "on the host: nothing that fits the limit was worth moving".to_owned(),
            count => {
                let blocks =
                    if count == 1 { "a block".to_owned() } else { format!("{count} blocks") };
                format!("on the host: {operations} operations fill {blocks} of {bytes} bytes")
            }
        })
    }
}

impl Group {
    fn line(&self) -> String {
        let (count, plural) = (self.figures.len(), if self.figures.len() == 1 { "" } else { "s" });
        let (whose, cycles) = match &self.source {
            Source::BackEnd => (String::new(), "cycles"),
            Source::Estimate => (", as expected in Mesa".to_owned(), "cycles"),
            Source::Driver(name) => (format!(", by the driver `{name}`"), "cycles per lane"),
        };
        let (instructions, cycles) = (self.total("instructions", 0), self.total(cycles, 1));
        format!("{count} shader{plural}{whose}: {instructions}, {cycles}")
    }

    fn total(&self, name: &str, which: usize) -> String {
        let pairs = || self.figures.iter().map(|figures| figures[which]);
        let [before, after] = [0, 1].map(|side| pairs().map(|pair| pair[side]).sum::<f64>());
        let percent = 100.0 * (after - before) / before.max(1.0);
        let total = format!("{name} {before:.0} -> {after:.0} ({percent:+.1}%)");
        if self.source == Source::BackEnd {
            return total;
        }
        let helped = pairs().filter(|[old, new]| new < old).count();
        let hurt = pairs().filter(|[old, new]| new > old).count();
        // One large shader can dominate a sum, so the geometric mean is given too.
        let logarithms = pairs().map(|[old, new]| (new / old).ln()).filter(|own| own.is_finite());
        let mean = 100.0 * (logarithms.sum::<f64>() / pairs().len() as f64).exp_m1();
        let mean = if pairs().len() > 1 { format!("mean {mean:+.1}%, ") } else { String::new() };
        format!("{total} [{mean}{helped} helped, {hurt} hurt]")
    }
}
