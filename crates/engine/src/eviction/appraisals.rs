//! Which shard should give up keys next.
//!
//! Whoever samples a shard publishes its *priority*: how stale its victims are, times the square
//! root of its size. So eviction goes where the old keys are, and among keys that the policy
//! cannot tell apart, to the fullest shard.

use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use slotwise_store::{ShardId, UnixMillis};

/// While keys are being evicted, a shard is sampled at least this often.
const LIFETIME_MILLIS: i64 = 100;
/// The priority of a shard that has nothing to evict, and of one that was never sampled.
const BARREN: f32 = -1.0;
const UNKNOWN: f32 = f32::INFINITY;

/// By shard. They are packed, since they are read together and seldom written.
pub(super) struct Appraisals {
    priorities: Box<[AtomicU32]>,
    times: Box<[AtomicI64]>,
}

impl Appraisals {
    pub fn new(shards: usize) -> Self {
        Self {
            priorities: (0..shards).map(|_| BARREN.to_bits().into()).collect(),
            times: (0..shards).map(|_| 0.into()).collect(),
        }
    }

    /// `None` if the shard has nothing to evict.
    #[inline]
    pub fn priority(&self, shard: ShardId) -> Option<f32> {
        Some(f32::from_bits(self.priorities[shard.index()].load(Relaxed))).filter(|it| *it >= 0.0)
    }

    /// Only the shard's holder says this, and [`Self::publish`].
    #[inline]
    pub fn set_evictable(&self, shard: ShardId, is_evictable: bool) {
        if self.priority(shard).is_some() != is_evictable {
            let priority = if is_evictable { UNKNOWN } else { BARREN };
            self.priorities[shard.index()].store(priority.to_bits(), Relaxed);
        }
    }

    pub fn publish(&self, shard: ShardId, priority: f32, now: UnixMillis) {
        self.priorities[shard.index()].store(priority.to_bits(), Relaxed);
        self.times[shard.index()].store(now.0, Relaxed);
    }

    fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.priorities.len()).map(ShardId::new)
    }

    /// Of the shards that pass `filter` and have something to evict, the first in priority.
    pub fn first(&self, filter: impl Fn(ShardId) -> bool) -> Option<(ShardId, f32)> {
        let shards = self.shards().filter(|shard| filter(*shard));
        let appraised = shards.filter_map(|shard| Some((shard, self.priority(shard)?)));
        appraised.max_by(|(_, a), (_, b)| a.total_cmp(b))
    }

    pub fn any_evictable(&self) -> bool {
        self.shards().any(|shard| self.priority(shard).is_some())
    }

    /// The shards that are due to be sampled again. The caller sees to that, so that no other does.
    pub fn take_outdated(&self, now: UnixMillis) -> impl Iterator<Item = ShardId> {
        self.shards().filter(move |shard| {
            let time = &self.times[shard.index()];
            let is_outdated = now.0.abs_diff(time.load(Relaxed)) > LIFETIME_MILLIS as u64
                && self.priority(*shard).is_some();
            if is_outdated {
                time.store(now.0, Relaxed);
            }
            is_outdated
        })
    }
}
