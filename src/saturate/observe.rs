//! What experiments see of a saturation, and how they hold rules back. `opt` has no observer.

use std::time::{Duration, Instant};

use super::Saturation;

pub(crate) struct Observer {
    /// By rule, the count of matches from which it is no longer searched for.
    pub caps: Vec<u64>,
    /// By rule, the time spent searching for it and applying it.
    pub times: Vec<Duration>,
}

impl Saturation<'_> {
    /// The observer, which the first call installs.
    pub fn observer(&mut self) -> &mut Observer {
        let rules = self.counts.len();
        self.observer.get_or_insert_with(|| Observer {
            caps: vec![u64::MAX; rules],
            times: vec![Duration::ZERO; rules],
        })
    }

    /// The e-nodes and the classes that the graph has now.
    pub fn size(&self) -> (usize, usize) {
        (self.egraph.total_number_of_nodes(), self.egraph.number_of_classes())
    }

    pub fn is_capped(&self, rule: usize) -> bool {
        self.observer
            .as_ref()
            .is_some_and(|observer| self.counts[rule].matches >= observer.caps[rule])
    }

    pub(super) fn start_clock(&self) -> Option<Instant> {
        self.observer.as_ref().map(|_| Instant::now())
    }

    pub(super) fn stop_clock(&mut self, start: Option<Instant>, rule: usize) {
        if let (Some(observer), Some(start)) = (&mut self.observer, start) {
            observer.times[rule] += start.elapsed();
        }
    }
}
