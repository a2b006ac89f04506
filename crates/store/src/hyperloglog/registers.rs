//! Registers at a byte each, for unions, and the estimate that they give.
//!
//! The estimator is that of Otmar Ertl's "New cardinality estimation algorithms for HyperLogLog
//! sketches", which Redis uses too.

use std::f64::consts::LN_2;

use super::{Corrupt, HyperLogLog, MAX_RANK, Observation, REGISTERS, dense, sparse};

/// The union of any number of HyperLogLogs.
pub struct Registers {
    ranks: [u8; REGISTERS],
    has_dense_source: bool,
}

impl Default for Registers {
    fn default() -> Self {
        Self { ranks: [0; REGISTERS], has_dense_source: false }
    }
}

impl Registers {
    pub fn merge(&mut self, source: &HyperLogLog) -> Result<(), Corrupt> {
        if source.is_dense() {
            self.has_dense_source = true;
            dense::merge(source.body(), &mut self.ranks);
            return Ok(());
        }
        sparse::for_each_run(source.body(), |run, rank| {
            if rank > 0 {
                self.ranks[run].iter_mut().for_each(|held| *held = rank.max(*held));
            }
        })
    }

    pub fn count(&self) -> i64 {
        // Few ranks occur, so a vector pass for each beats one pass of dependent increments.
        let (min, max) =
            self.ranks.iter().fold((u8::MAX, 0), |(lo, hi), &r| (r.min(lo), r.max(hi)));
        let mut histogram = [0; 64];
        for rank in min..=max {
            histogram[usize::from(rank)] = bytecount::count(&self.ranks, rank);
        }
        estimate(&histogram)
    }

    pub(super) fn ranks(&self) -> &[u8; REGISTERS] {
        &self.ranks
    }

    pub(super) fn has_dense_source(&self) -> bool {
        self.has_dense_source
    }

    pub(super) fn observations(&self) -> impl Iterator<Item = Observation> {
        let all = self.ranks.iter().enumerate().map(|(index, &rank)| Observation { index, rank });
        all.filter(|seen| seen.rank > 0)
    }
}

/// `histogram[rank]` is how many registers hold that rank.
pub(super) fn estimate(histogram: &[usize; 64]) -> i64 {
    let m = REGISTERS as f64;
    let (middle, full) = (&histogram[1..MAX_RANK.into()], histogram[usize::from(MAX_RANK)]);
    let start = m * tau(1.0 - full as f64 / m);
    let halved = middle.iter().rev().fold(start, |z, &registers| (z + registers as f64) / 2.0);
    let z = halved + m * sigma(histogram[0] as f64 / m);
    let count = (0.5 / LN_2 * m * m / z).round();
    // Only forged registers count so high. This is what Redis's conversion then gives.
    if count < i64::MAX as f64 { count as i64 } else { i64::MIN }
}

/// Adds terms to `sum` until they no longer change it.
fn converge(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}

/// The correction for empty registers: x + Σ x^(2^k) · 2^(k-1).
fn sigma(x: f64) -> f64 {
    let (mut power, mut weight) = (x, 0.5);
    // At x = 1 the sum reaches infinity, which makes the estimate 0.
    converge(x, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// The correction for full registers: (1 - x - Σ (1 - x^(2^-k))² · 2^-k) / 3.
fn tau(x: f64) -> f64 {
    if x == 0.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (x, 1.0);
    let sum = converge(1.0 - x, || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root).powi(2) * weight
    });
    sum / 3.0
}
