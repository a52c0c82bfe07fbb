//! Summaries of a sample.

use distrs::StudentsT;
use ordered_float::OrderedFloat;
use serde::Serialize;

/// The extremes and the centre of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct Spread {
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) mean: f64,
    pub(super) median: f64,
}

impl Spread {
    /// `None` for an empty sample.
    pub(super) fn of(sample: impl Iterator<Item = f64>) -> Option<Spread> {
        let mut sorted: Vec<f64> = sample.collect();
        sorted.sort_by_key(|&x| OrderedFloat(x));
        let (&min, &max, count) = (sorted.first()?, sorted.last()?, sorted.len());
        let median = sorted[(count - 1) / 2].midpoint(sorted[count / 2]);
        Some(Spread { min, max, mean: mean(&sorted), median })
    }
}

/// A 95% confidence interval for a mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct Interval {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Interval {
    /// Student's interval. `None` for a sample that shader-db deems too small.
    pub(super) fn of(sample: impl Iterator<Item = f64>) -> Option<Interval> {
        const SMALLEST_SAMPLE: usize = 4;
        let sample: Vec<f64> = sample.collect();
        if sample.len() < SMALLEST_SAMPLE {
            return None;
        }
        let (mean, count) = (mean(&sample), sample.len() as f64);
        let variance = sample.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / (count - 1.0);
        let margin = StudentsT::ppf(0.975, count - 1.0) * (variance / count).sqrt();
        Some(Interval { low: mean - margin, high: mean + margin })
    }

    pub(super) fn includes_zero(self) -> bool {
        (self.low..=self.high).contains(&0.0)
    }
}

fn mean(sample: &[f64]) -> f64 {
    sample.iter().sum::<f64>() / sample.len() as f64
}
