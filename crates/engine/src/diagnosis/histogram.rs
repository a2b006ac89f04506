//! How long the calls of one command took.
//!
//! Each core has a histogram for each command that it has run. Only that core adds to it, so a
//! call costs one plain increment, and any thread can read it meanwhile.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::Shared;
use crate::registry::Entry;

/// The narrowest buckets are 8 ns wide, so the calls of a fast command share a few cache lines.
const UNIT_BITS: u32 = 3;
/// Each doubling of the time has 32 buckets, so a figure is at most 3% too high.
const PRECISION_BITS: u32 = 5;
/// They reach 34 seconds. The last also takes all that is longer.
const BUCKETS: usize = 28 << PRECISION_BITS;

#[inline]
fn bucket_of(nanos: u64) -> usize {
    let units = nanos >> UNIT_BITS;
    let shift = (units | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    (((shift as usize) << PRECISION_BITS) + (units >> shift) as usize).min(BUCKETS - 1)
}

/// The least time that belongs in the bucket.
fn start_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    ((bucket - (shift << PRECISION_BITS)) as u64) << shift << UNIT_BITS
}

#[derive(Debug)]
struct Buckets {
    counts: [AtomicU64; BUCKETS],
    /// The counts at the last CONFIG RESETSTAT, which another core may run.
    base: Mutex<Vec<u64>>,
}

#[derive(Debug, Default)]
pub(crate) struct Histogram(OnceLock<Box<Buckets>>);

impl Histogram {
    #[inline]
    pub fn add(&self, nanos: u64) {
        let buckets = self.0.get_or_init(|| {
            let counts = [const { AtomicU64::new(0) }; BUCKETS];
            Box::new(Buckets { counts, base: Mutex::default() })
        });
        let count = &buckets.counts[bucket_of(nanos)];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    pub fn reset(&self) {
        if let Some(buckets) = self.0.get() {
            *buckets.base.lock() = buckets.counts.iter().map(|count| count.load(Relaxed)).collect();
        }
    }
}

/// The sum of some histograms.
#[derive(Default)]
pub(crate) struct Distribution(Vec<u64>);

impl Distribution {
    fn include(&mut self, histogram: &Histogram) {
        let Some(buckets) = histogram.0.get() else { return };
        self.0.resize(BUCKETS, 0);
        let base = buckets.base.lock();
        for (bucket, (sum, count)) in self.0.iter_mut().zip(&buckets.counts).enumerate() {
            *sum += count.load(Relaxed).saturating_sub(base.get(bucket).copied().unwrap_or(0));
        }
    }

    pub fn calls(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The nanoseconds that so many percent of the calls did not exceed.
    pub fn percentile(&self, percent: f64) -> u64 {
        let (rank, mut seen) = ((percent / 100.0 * self.calls() as f64).round().max(1.0) as u64, 0);
        let bucket = self.0.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        bucket.map_or(0, |bucket| start_of(bucket + 1) - 1)
    }

    /// Bounds in microseconds, each twice the one before, and how many calls kept within each.
    /// They are the bounds that Redis reports: 1, 2, 4, 8, 16, 33, 66, 132 and so on.
    pub fn doublings(&self) -> impl Iterator<Item = (u64, u64)> {
        (10..=start_of(BUCKETS).ilog2()).map(|power| {
            let bound = 1 << power;
            let buckets = self.0.iter().take(bucket_of(bound - 1) + 1);
            ((bound + bound / 128 - 1) / 1000, buckets.sum())
        })
    }
}

impl Shared {
    /// The calls of a command on all cores.
    pub(crate) fn latencies(&self, entry: &Entry) -> Distribution {
        let mut sum = Distribution::default();
        let cores = self.stats.iter().filter_map(|stats| stats.of(entry));
        cores.for_each(|counters| sum.include(&counters.latencies));
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(histogram: &Histogram) -> Distribution {
        let mut sum = Distribution::default();
        sum.include(histogram);
        sum
    }

    #[test]
    fn buckets_follow_one_another_with_no_gap() {
        for bucket in 0..BUCKETS {
            assert_eq!(bucket_of(start_of(bucket)), bucket);
            assert_eq!(bucket_of(start_of(bucket + 1) - 1), bucket);
        }
        assert_eq!(bucket_of(u64::MAX), BUCKETS - 1);
    }

    #[test]
    fn percentiles_are_near_those_of_the_sorted_times() {
        let (mut rng, histogram) = (fastrand::Rng::with_seed(1), Histogram::default());
        let mut times: Vec<u64> = (0..1000).map(|_| rng.u64(..1 << 34) >> rng.u8(..30)).collect();
        times.iter().for_each(|nanos| histogram.add(*nanos));
        times.sort();
        let sum = of(&histogram);
        for (percent, rank) in [(0.0, 1), (50.0, 500), (99.9, 999), (100.0, 1000)] {
            let exact = times[rank - 1];
            assert!((exact..exact + exact / 32 + 8).contains(&sum.percentile(percent)));
        }
        for ((_, count), power) in sum.doublings().zip(10..) {
            assert_eq!(count as usize, times.partition_point(|nanos| *nanos < 1 << power));
        }
    }

    #[test]
    fn a_reset_forgets_earlier_calls() {
        let histogram = Histogram::default();
        histogram.add(5_000_000);
        histogram.reset();
        histogram.add(20_000);
        let bounds: Vec<_> = of(&histogram).doublings().take(8).collect();
        assert_eq!(bounds, [(1, 0), (2, 0), (4, 0), (8, 0), (16, 0), (33, 1), (66, 1), (132, 1)]);
        assert_eq!(of(&histogram).calls(), 1);
    }
}
