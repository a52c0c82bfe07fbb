//! How experiments time rules and hold them back. `opt` has no meter.

use std::time::{Duration, Instant};

use super::Saturation;

pub(crate) struct Meter {
    /// By rule, the count of matches from which it is no longer searched for.
    pub caps: Vec<u64>,
    /// By rule, the time spent searching for it and applying it.
    times: Vec<Duration>,
}

impl Saturation<'_> {
    /// The meter, which the first call installs.
    pub fn meter(&mut self) -> &mut Meter {
        let rules = self.counts.len();
        self.meter.get_or_insert_with(|| Meter {
            caps: vec![u64::MAX; rules],
            times: vec![Duration::ZERO; rules],
        })
    }

    /// The time spent on a rule, if there is a meter.
    pub fn time_of(&self, rule: usize) -> Duration {
        self.meter.as_ref().map_or(Duration::ZERO, |meter| meter.times[rule])
    }

    /// The e-nodes and the classes that the graph has now.
    pub fn size(&self) -> (usize, usize) {
        (self.egraph.total_number_of_nodes(), self.egraph.number_of_classes())
    }

    pub fn is_capped(&self, rule: usize) -> bool {
        self.meter.as_ref().is_some_and(|meter| self.counts[rule].matches >= meter.caps[rule])
    }

    pub(super) fn start_clock(&self) -> Option<Instant> {
        self.meter.as_ref().map(|_| Instant::now())
    }

    pub(super) fn stop_clock(&mut self, start: Option<Instant>, rule: usize) {
        if let (Some(meter), Some(start)) = (&mut self.meter, start) {
            meter.times[rule] += start.elapsed();
        }
    }
}
