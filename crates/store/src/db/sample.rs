//! Candidates for eviction. A hand sweeps the dict, or the timers, so that every key is looked at
//! once in each turn, in an order that has nothing to do with its use.

use super::{Db, Handle};

/// A prime above any number of timers, so that steps of it visit each timer once.
const TIMER_STRIDE: u64 = 2_654_435_761;

impl Db {
    /// Adds up to `wanted` entries, all different, from the next segment of the dict.
    pub(crate) fn sample_keys(
        &mut self,
        wanted: usize,
        rng: &mut fastrand::Rng,
        sample: &mut Vec<Handle>,
    ) {
        // A segment may hold the keys of one hash tag alone, which are often used together.
        if self.census.is_some() {
            return self.dict.sweep(&mut self.hand, wanted, sample);
        }
        let Some((segment, next)) =
            self.dict.segment_from(self.hand).or_else(|| self.dict.segment_from(0))
        else {
            return;
        };
        let first = sample.len();
        sample.extend(segment);
        self.hand = next;
        if let Some(surplus @ 1..) = (sample.len() - first).checked_sub(wanted) {
            let len = surplus + wanted;
            sample[first..].rotate_left(rng.usize(..len));
            sample.truncate(first + wanted);
        }
    }

    /// Adds up to `wanted` entries that have timers, all different. Some may have one only for
    /// their members.
    pub(crate) fn sample_timed(&mut self, wanted: usize, sample: &mut Vec<Handle>) {
        let len = self.timers.len();
        sample.extend((0..wanted.min(len)).map(|_| {
            self.hand = (self.hand + TIMER_STRIDE) % len as u64;
            self.timers.entry_at(self.hand as usize)
        }));
    }

    /// Starts loading an entry that is about to be read.
    #[inline]
    pub(crate) fn prefetch_handle(&self, handle: Handle) {
        self.entries.prefetch(handle);
    }
}
