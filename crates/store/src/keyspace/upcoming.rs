//! Keys that are about to be looked up. Their memory is asked for together, so that the cache misses
//! overlap, and each lookup then starts from what that has found out.

use super::Keyspace;
use crate::db::{Handle, Lead};

/// How many keys are worth prefetching at once. The first miss of each step is waited for in full,
/// and the others add little; many more would not stay in the cache.
pub const PREFETCH_KEYS: usize = 64;

/// A key is known by where its bytes lie, so that no other is taken for it.
struct Announced {
    address: usize,
    len: usize,
    db: usize,
    lead: Lead,
}

#[derive(Default)]
pub(super) struct Upcoming {
    keys: Vec<Announced>,
    /// How many of them have been looked up.
    used: usize,
}

impl Upcoming {
    /// What is known of `key`, if it is the next that was announced.
    #[inline]
    fn take(&mut self, key: &[u8]) -> Option<&Lead> {
        let is_key = |it: &&Announced| (it.address, it.len) == (key.as_ptr().addr(), key.len());
        let next = self.keys.get(self.used).filter(is_key)?;
        self.used += 1;
        Some(&next.lead)
    }
}

impl Keyspace {
    /// Says that `key` will be looked up after those announced so far. Its bytes must stay as they
    /// are until [`Self::forget_announced`], or until a shard is detached.
    #[inline]
    pub fn announce(&mut self, db: usize, key: &[u8]) {
        let (address, lead) = (key.as_ptr().addr(), Lead::new(self.hash(key)));
        self.upcoming.keys.push(Announced { address, len: key.len(), db, lead });
    }

    #[inline]
    pub fn announced(&self) -> usize {
        self.upcoming.keys.len()
    }

    #[inline]
    pub fn forget_announced(&mut self) {
        self.upcoming.keys.clear();
        self.upcoming.used = 0;
    }

    /// Starts loading the announced keys. Each step of a lookup needs the one before, so each is
    /// taken for all the keys in a loop of its own.
    ///
    /// A prefetch that misses the TLB holds up the instructions behind it. So the loops are short,
    /// and spreading the prefetches among the commands would be slower.
    #[inline]
    pub fn prefetch(&mut self) {
        let [shard] = &self.held[..] else { return };
        for keys in self.upcoming.keys.chunk_by_mut(|a, b| a.db == b.db) {
            let Some(db) = shard.dbs.get(keys[0].db) else { continue };
            keys.iter().for_each(|key| db.prefetch_segment(&key.lead));
            keys.iter().for_each(|key| db.prefetch_bucket(&key.lead));
            keys.iter_mut().for_each(|key| db.read_bucket(&mut key.lead));
            keys.iter().for_each(|key| db.prefetch_entry(&key.lead));
        }
    }

    /// The hash of `key`, and its entry in the selected database of this shard, which is opened.
    #[inline(always)]
    pub(super) fn find(&mut self, shard: usize, key: &[u8]) -> (u64, Option<Handle>) {
        let lead = self.upcoming.take(key).copied();
        let lead = lead.unwrap_or_else(|| Lead::new(self.hash(key)));
        debug_assert_eq!(lead.hash, self.hash(key));
        (lead.hash, self.held[shard].db_mut(self.db, self.now).follow(&lead, key))
    }
}
