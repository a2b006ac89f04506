//! One shard: a slice of every database. It shares nothing, so it can move between threads.

use crate::databases::Databases;
use crate::db::{Census, Db};
use crate::keyspace::Compaction;
use crate::stream::Features;
use crate::{ShardId, SlotMap, UnixMillis};

#[derive(Clone, Copy, Debug, Default)]
pub struct ShardStats {
    pub hits: u64,
    pub misses: u64,
    pub expired_keys: u64,
    pub expired_members: u64,
    pub evicted_keys: u64,
}

pub struct Shard {
    pub(crate) id: ShardId,
    pub(crate) dbs: Databases,
    /// Databases that were flushed while they owed keys to a snapshot.
    pub(crate) flushed: Vec<Db>,
    /// No timer rings before this time.
    pub(crate) next_due: UnixMillis,
    pub(crate) compaction: Compaction,
    /// What each new database starts with, in cluster mode.
    pub(crate) census: Option<Census>,
    pub stats: ShardStats,
}

/// The size of one database, on one shard or summed over several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DbSize {
    pub keys: usize,
    /// Keys that have a deadline.
    pub volatile: usize,
    pub deadline_sum: i128,
    pub with_expiring_members: usize,
    pub features: Features,
}

impl Shard {
    /// A shard for use outside cluster mode.
    pub fn new(id: ShardId) -> Self {
        Self::of(id, SlotMap::new(1), false)
    }

    /// One of the shards of `map`. With `weighs_slots`, it counts the memory of each slot.
    pub fn of(id: ShardId, map: SlotMap, weighs_slots: bool) -> Self {
        Self {
            id,
            census: map.is_clustered().then(|| Census::new(map, weighs_slots)),
            dbs: Databases::default(),
            flushed: Vec::new(),
            next_due: UnixMillis::NEVER,
            compaction: Compaction::default(),
            stats: ShardStats::default(),
        }
    }

    pub fn id(&self) -> ShardId {
        self.id
    }

    /// When keys may next need reclaiming.
    #[inline]
    pub fn next_due(&self) -> UnixMillis {
        self.next_due
    }

    /// How many keys it has, in all databases.
    pub fn keys(&self) -> usize {
        self.dbs.total().keys
    }

    /// Whether the counts of keys by type and length are right, for tests.
    pub fn has_true_sizes(&self) -> bool {
        self.dbs.iter().all(Db::has_true_sizes)
    }

    /// The memory of all keys, values and their indexes.
    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.dbs.total().used_bytes
    }

    /// The part of [`Self::used_bytes`] that does not come from the allocator.
    pub fn slab_bytes(&self) -> usize {
        self.dbs.iter().map(|db| db.entries.block_bytes()).sum()
    }

    /// The size of the slabs' pages that are in use, in all databases.
    #[inline]
    pub fn page_bytes(&self) -> usize {
        self.dbs.total().page_bytes
    }

    /// Whether any one database has so many of [`Self::page_bytes`]; see [`crate::MAX_PAGE_BYTES`].
    pub fn has_db_of(&self, bytes: usize) -> bool {
        self.page_bytes() >= bytes && self.dbs.iter().any(|db| db.entries.page_bytes() >= bytes)
    }

    /// What [`Self::used_bytes`] should be, counted afresh.
    pub fn recount(&self) -> usize {
        self.dbs.iter().map(Db::recount).sum()
    }

    #[inline]
    pub(crate) fn db_mut(&mut self, db: usize, now: UnixMillis) -> &mut Db {
        if db >= self.dbs.len() {
            self.dbs.extend_to(db, || Db::new(now, self.census.clone()));
        }
        self.dbs.open(db)
    }

    /// Notes that a timer was set in `db`.
    #[inline]
    pub(crate) fn timer_set(&mut self, db: usize) {
        if let Some((due, _)) = self.dbs[db].first_timer() {
            self.next_due = self.next_due.min(due);
        }
    }
}
