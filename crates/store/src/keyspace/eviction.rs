//! Chooses keys to evict, a batch at a time: it ranks a sample of some hundreds from all of a
//! shard's databases, and the stalest one in `maxmemory-samples` are the victims.

use slotwise_config::{EvictionPolicy, Ranking};

use super::{Item, KeyMut, Keyspace, Place};
use crate::databases::Tally;
use crate::db::Handle;
use crate::{Defragmenter, Event, Shard};

/// The most keys in a sample, besides one for each database. A segment of the dict fits.
const SAMPLE_LEN: usize = 1024;
/// How many entries ahead of the one being ranked are loaded into the cache.
const LOOK_AHEAD: usize = 24;

/// Slabs are compacted when their holes have grown by this share of the shard, and this minimum.
const WASTE_DIVISOR: usize = 32;
const MIN_WASTE: usize = 256 << 10;
/// How many slab pages compaction looks at after one batch, at most.
const PAGES_PER_BATCH: usize = 64;

/// A candidate's staleness, then random bits to settle ties, then its place in the sample. It is
/// inverted, so that the stalest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u64);

impl Rank {
    const PLACE_BITS: u32 = 20;

    #[inline]
    fn new(staleness: f32, luck: u32, place: usize) -> Self {
        let rest = luck << Self::PLACE_BITS | place as u32;
        Self(!(u64::from(staleness.to_bits()) << 32 | u64::from(rest)))
    }

    fn staleness(self) -> f32 {
        f32::from_bits((!self.0 >> 32) as u32)
    }

    fn place(self) -> usize {
        !self.0 as usize % (1 << Self::PLACE_BITS)
    }
}

/// A batch. Its handles hold only until the next command, and its buffers are kept for reuse.
#[derive(Default)]
pub(super) struct Sample {
    handles: Vec<Handle>,
    /// For each database, where its handles end.
    ends: Vec<usize>,
    ranks: Vec<Rank>,
    key: Vec<u8>,
}

#[inline]
fn candidates(tally: Tally, policy: EvictionPolicy) -> usize {
    match policy {
        EvictionPolicy::NoEviction => 0,
        _ if policy.is_volatile() => tally.volatile,
        _ => tally.keys,
    }
}

/// Victims leave holes all over a shard's slabs. Writes fill them, unless those now go to another
/// shard or have another size: then only compaction frees the memory that they need.
#[derive(Default)]
pub(crate) struct Compaction {
    pass: Option<Defragmenter>,
    /// The least waste since the last pass.
    least_waste: usize,
}

impl Shard {
    /// Goes on with a pass, or starts one if need be, fast enough to keep up with `freed`.
    fn compact(&mut self, freed: usize) {
        let waste = self.slab_waste();
        let least = self.compaction.least_waste.min(waste);
        self.compaction.least_waste = least;
        let is_due = waste - least > (self.used_bytes() / WASTE_DIVISOR).max(MIN_WASTE);
        let pass = self.compaction.pass.take().or_else(|| is_due.then(|| Defragmenter::new(false)));
        let Some(mut pass) = pass else { return };
        for _ in 0..PAGES_PER_BATCH {
            if !pass.step(self, 0) {
                self.compaction.least_waste = self.slab_waste();
                return;
            }
            if self.slab_waste() + 2 * freed < waste {
                break;
            }
        }
        self.compaction.pass = Some(pass);
    }

    /// How many of its keys `policy` may evict.
    #[inline]
    pub fn evictable_keys(&self, policy: EvictionPolicy) -> usize {
        candidates(self.dbs.total(), policy)
    }
}

impl Keyspace {
    /// Tells the adaptive policy its time; see [`crate::TURNOVER_TICKS`].
    pub fn set_turnover(&mut self, turnover: u16) {
        self.usage.set_turnover(turnover);
    }

    /// Whether the policy needs to hear of every change, through [`Self::note_modified`].
    #[inline]
    pub fn ranks_by_modification(&self) -> bool {
        self.usage.ranking == Ranking::Modification
    }

    /// Notes that a key has changed, under a policy that goes by that.
    #[inline]
    pub fn note_modified(&mut self, db: usize, key: &[u8]) {
        if self.ranks_by_modification() {
            let (shard, hash) = (self.position_for(key), self.hash(key));
            let db = self.held[shard].db_mut(db, self.now);
            if let Some(handle) = db.find(hash, key) {
                db.entries.set_usage(handle, self.usage.fresh);
            }
        }
    }

    /// A key's counter of uses, if the policy keeps one.
    pub fn frequency(&self, item: Item<'_>) -> Option<u8> {
        self.usage.ranking.counts_uses().then(|| self.usage.count(item.0.usage()))
    }

    /// Evicts from one batch of the held shard at `shard`, the stalest first, until `bytes` are
    /// freed or the next victim is less stale than `threshold`. Returns the staleness of the least
    /// stale victim that the batch offered, or 0 if it offered none.
    pub fn evict(&mut self, shard: usize, bytes: usize, threshold: f32) -> f32 {
        let mut sample = std::mem::take(&mut self.sample);
        self.draw(shard, &mut sample);
        let Sample { handles, ends, ranks, key } = &mut sample;
        let victims = ranks.len().div_ceil(self.settings.maxmemory_samples);
        if victims < ranks.len() {
            ranks.select_nth_unstable(victims);
            ranks.truncate(victims);
        }
        ranks.sort_unstable();
        let (selected, mut freed) = (self.db, 0);
        for rank in ranks.iter().take_while(|rank| rank.staleness() >= threshold) {
            if freed >= bytes {
                break;
            }
            self.db = ends.partition_point(|end| *end <= rank.place());
            freed += self.evict_entry(shard, handles[rank.place()], key);
        }
        self.db = selected;
        self.held[shard].compact(freed);
        let staleness = ranks.last().map_or(0.0, |rank| rank.staleness());
        key.clear();
        key.shrink_to(SAMPLE_LEN);
        self.sample = sample;
        staleness
    }

    /// Samples each database by its share of the candidates, and ranks them.
    fn draw(&mut self, shard: usize, Sample { handles, ends, ranks, .. }: &mut Sample) {
        let (policy, usage) = (self.settings.maxmemory_policy, &mut self.usage);
        let total = self.held[shard].evictable_keys(policy).max(1);
        handles.clear();
        ends.clear();
        ranks.clear();
        for db in self.held[shard].dbs.iter_mut() {
            let first = handles.len();
            match (SAMPLE_LEN * candidates(Tally::of(db), policy)).div_ceil(total) {
                0 => {}
                wanted if policy.is_volatile() => db.sample_timed(wanted, handles),
                wanted => db.sample_keys(wanted, &mut usage.rng, handles),
            }
            ends.push(handles.len());
            handles[first..].iter().take(LOOK_AHEAD).for_each(|handle| db.prefetch_handle(*handle));
            for place in first..handles.len() {
                handles.get(place + LOOK_AHEAD).inspect(|handle| db.prefetch_handle(**handle));
                let entry = db.entries.get(handles[place]);
                if !policy.is_volatile() || entry.deadline().is_some() {
                    let staleness = usage.staleness(entry.usage(), || entry.deadline());
                    ranks.push(Rank::new(staleness, usage.rng.u32(..), place));
                }
            }
        }
    }

    /// Returns how many bytes that freed. `key` is scratch space.
    fn evict_entry(&mut self, shard: usize, handle: Handle, key: &mut Vec<u8>) -> usize {
        let db = self.held[shard].dbs.open(self.db);
        let (before, lazily) = (db.used_bytes(), self.settings.lazyfree_lazy_eviction);
        db.entries.get(handle).key().clone_into(key);
        let place = Place { shard, hash: self.hash(key), handle: Some(handle) };
        let mut key = KeyMut { keys: self, key, place };
        key.delete_freeing(lazily);
        key.changed(Event::EVICTED);
        self.held[shard].stats.evicted_keys += 1;
        before.saturating_sub(self.db_at(shard).used_bytes())
    }
}

impl KeyMut<'_> {
    /// Gives the key the use that it had elsewhere: whichever of the two the policy keeps.
    pub fn restore_usage(&mut self, idle_seconds: Option<u64>, frequency: Option<u8>) {
        let usage = &self.keys.usage;
        let bits = match usage.ranking.counts_uses() {
            true => frequency.map(|count| usage.with_count(count)),
            false => idle_seconds.map(|seconds| usage.idle_for(seconds)),
        };
        if let Some((handle, bits)) = self.place.handle.zip(bits) {
            self.db().entries.set_usage(handle, bits);
        }
    }
}
