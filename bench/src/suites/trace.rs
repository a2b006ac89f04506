//! Seeded traces of key numbers, and the miss ratio of a look-aside cache that is fed one.

use std::num::NonZeroUsize;

use anyhow::Result;
use lru::LruCache;

const REQUESTS: usize = 4_000_000;
/// These fill the cache, and are not scored.
const WARM_UP: usize = 1_500_000;
/// Keys are read this many at a time; then those that missed are written.
const BATCH: usize = 100;
const RANKS: u32 = 2_000_000;
const ZIPF_EXPONENT: f64 = 0.99;
/// The end of each period is a scan of keys that are never read again.
const SCAN_PERIOD: u32 = 800_000;
const SCAN_LEN: u32 = 200_000;
/// A new key becomes the hottest this often, and every other key drops one rank.
const DRIFT_PERIOD: u32 = 10;

#[derive(Clone, Copy)]
pub enum Trace {
    Zipf,
    Scans,
    Drift,
}

impl Trace {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zipf => "trace zipf",
            Self::Scans => "trace scans",
            Self::Drift => "trace drift",
        }
    }

    pub fn keys(self) -> Vec<u32> {
        let mut rng = fastrand::Rng::with_seed(1);
        let ranks = Zipf::new(RANKS);
        let key = |time: u32| match self {
            Self::Scans if time % SCAN_PERIOD >= SCAN_PERIOD - SCAN_LEN => RANKS + time,
            Self::Zipf | Self::Scans => ranks.draw(&mut rng),
            Self::Drift => RANKS + time / DRIFT_PERIOD - ranks.draw(&mut rng),
        };
        (0..REQUESTS as u32).map(key).collect()
    }
}

/// The running total of the ranks' weights.
struct Zipf(Vec<f64>);

impl Zipf {
    fn new(ranks: u32) -> Self {
        let mut total = 0.0;
        let add = |rank| {
            total += f64::from(rank).powf(-ZIPF_EXPONENT);
            total
        };
        Self((1..=ranks).map(add).collect())
    }

    fn draw(&self, rng: &mut fastrand::Rng) -> u32 {
        let point = rng.f64() * self.0[self.0.len() - 1];
        self.0.partition_point(|&total| total < point) as u32
    }
}

pub trait Cache {
    /// Reads `keys`, then writes those that were missing. Returns how many those were.
    fn serve(&mut self, keys: &[u32]) -> Result<usize>;

    fn miss_percent(&mut self, trace: &[u32]) -> Result<f64> {
        let mut play = |keys: &[u32]| -> Result<usize> {
            keys.chunks(BATCH).map(|batch| self.serve(batch)).sum()
        };
        let (warm_up, scored) = trace.split_at(WARM_UP);
        play(warm_up)?;
        Ok(100.0 * play(scored)? as f64 / scored.len() as f64)
    }
}

pub struct ExactLru(LruCache<u32, ()>);

impl ExactLru {
    pub fn new(keys: NonZeroUsize) -> Self {
        Self(LruCache::new(keys))
    }
}

impl Cache for ExactLru {
    fn serve(&mut self, keys: &[u32]) -> Result<usize> {
        let missing: Vec<u32> = keys.iter().copied().filter(|k| self.0.get(k).is_none()).collect();
        for &key in &missing {
            self.0.put(key, ());
        }
        Ok(missing.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_drawn_by_their_weight() {
        let (zipf, mut rng, mut drawn) = (Zipf::new(10), fastrand::Rng::with_seed(0), [0.0; 10]);
        (0..200_000).for_each(|_| drawn[zipf.draw(&mut rng) as usize] += 1.0);
        for (rank, count) in (1..).zip(drawn) {
            let expected = drawn[0] / f64::from(rank).powf(ZIPF_EXPONENT);
            assert!((count / expected - 1.0).abs() < 0.05, "rank {rank}: {drawn:?}");
        }
    }

    #[test]
    fn the_simulation_reads_a_whole_batch_before_it_writes() {
        let mut lru = ExactLru::new(NonZeroUsize::new(2).unwrap());
        let misses = [&[1, 1, 2][..], &[3, 1], &[1, 3], &[2]].map(|keys| lru.serve(keys).unwrap());
        assert_eq!(misses, [3, 1, 0, 1]);
    }
}
