//! Operations on whole databases. They cover the shards that are held, which should be all.

use super::{Garbage, Item, Keyspace};
use crate::db::Db;
use crate::sizes::{SizedType, Sizes};
use crate::stream::Features;
use crate::{DbSize, ShardId};

/// A SCAN cursor is a shard's number above a cursor into its dict.
const CURSOR_SHARD_SHIFT: u32 = 32;
/// How many expired keys RANDOMKEY reclaims before it settles for one of them.
const RANDOM_KEY_TRIES: usize = 10_000;

impl Keyspace {
    /// Runs `work` with these operations narrowed to [`Self::node`], if there is one.
    pub fn on_node<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.is_narrowed = true;
        let result = work(self);
        self.is_narrowed = false;
        result
    }

    fn only_shard(&self) -> Option<ShardId> {
        self.node.filter(|_| self.is_narrowed)
    }

    fn slices(&self, db: usize) -> impl Iterator<Item = &Db> {
        self.slices_on(self.only_shard(), db)
    }

    fn slices_on(&self, only: Option<ShardId>, db: usize) -> impl Iterator<Item = &Db> {
        let shards = self.held.iter().filter(move |shard| only.is_none_or(|id| id == shard.id()));
        shards.filter_map(move |shard| shard.dbs.get(db))
    }

    /// One more than the highest database that may have keys.
    pub fn dbs_in_use(&self) -> usize {
        self.held.iter().map(|shard| shard.dbs.len()).max().unwrap_or(0)
    }

    /// Counts the keys of `db`, including expired ones that are not yet reclaimed.
    pub fn size(&self, db: usize) -> DbSize {
        self.size_on(self.only_shard(), db)
    }

    /// Likewise, on all the shards that are held or `only` one.
    pub fn size_on(&self, only: Option<ShardId>, db: usize) -> DbSize {
        self.slices_on(only, db).fold(DbSize::default(), |sum, db| DbSize {
            keys: sum.keys + db.len(),
            volatile: sum.volatile + db.deadlines().0,
            deadline_sum: sum.deadline_sum + db.deadlines().1,
            with_expiring_members: sum.with_expiring_members + db.with_expiring_members,
            features: sum.features.replace(Features::default(), db.features),
        })
    }

    /// The lengths of a database's keys of one type, each rounded down to a power of two, and how
    /// many keys have each.
    pub fn sizes(&self, db: usize, kind: SizedType) -> Vec<(u64, u64)> {
        Sizes::sum(self.slices(db).map(|db| &db.sizes), kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        let items = self.slices(self.db).flat_map(Db::iter).map(Item);
        items.filter(|item| !item.is_expired(self.now))
    }

    /// The keys of `db`, including expired ones that are not yet reclaimed.
    pub fn names(&self, db: usize) -> impl Iterator<Item = &[u8]> {
        self.slices(db).flat_map(Db::iter).map(|entry| Item(entry).key())
    }

    /// The shard in which a scan goes on. Cursor 0 starts in the first, and may need them all.
    pub fn shard_of_cursor(cursor: u64) -> ShardId {
        ShardId::new((cursor >> CURSOR_SHARD_SHIFT).min(u16::MAX.into()) as usize)
    }

    /// Visits about `count` keys from `cursor` on, and returns the next cursor, 0 at the end.
    pub fn scan<'a>(
        &'a self,
        mut cursor: u64,
        count: usize,
        mut visit: impl FnMut(Item<'a>),
    ) -> u64 {
        let (mut seen, only) = (0, self.only_shard());
        let is_within = |cursor| match (only, Self::shard_of_cursor(cursor)) {
            (Some(only), shard) => shard == only,
            (None, shard) => shard.index() < self.map.shard_count(),
        };
        if let (0, Some(only)) = (cursor, only) {
            cursor = (only.index() as u64) << CURSOR_SHARD_SHIFT;
        }
        while is_within(cursor)
            && let Some(position) = self.position_of(Self::shard_of_cursor(cursor))
        {
            let base = cursor >> CURSOR_SHARD_SHIFT << CURSOR_SHARD_SHIFT;
            if let Some(db) = self.held[position].dbs.get(self.db).filter(|db| db.len() > 0) {
                if seen >= count {
                    break;
                }
                let next = db.scan(cursor - base, count - seen, |entry| {
                    seen += 1;
                    if !Item(entry).is_expired(self.now) {
                        visit(Item(entry));
                    }
                });
                if next != 0 {
                    return base + next;
                }
            }
            cursor = base + (1 << CURSOR_SHARD_SHIFT);
        }
        if is_within(cursor) { cursor } else { 0 }
    }

    pub fn random_key(&mut self, rng: &mut fastrand::Rng) -> Option<Vec<u8>> {
        let mut tries = 1..RANDOM_KEY_TRIES;
        loop {
            let mut rank = rng.choice(0..self.size(self.db).keys)?;
            let mut slices = self.slices(self.db);
            let db =
                slices.find(|db| rank.checked_sub(db.len()).map(|rest| rank = rest).is_none())?;
            let key = db.random(rng)?.key().to_vec();
            drop(slices);
            if tries.next().is_none() || self.contains(&key) {
                return Some(key);
            }
        }
    }

    /// Empties one database, or all. With `lazily`, the memory is freed in the background.
    pub fn flush(&mut self, db: Option<usize>, lazily: bool) {
        let only = self.only_shard();
        for shard in self.held.iter_mut().filter(|shard| only.is_none_or(|id| id == shard.id())) {
            let all = shard.dbs.numbers();
            for number in db.map_or(all.clone(), |db| db..all.end.min(db + 1)) {
                let empty = Db::new(self.now, shard.census.clone());
                let old = std::mem::replace(shard.dbs.open(number), empty);
                self.changes.count += old.len() as u64;
                if old.is_captured() {
                    shard.flushed.push(old);
                } else if lazily && old.len() > 0 {
                    self.garbage.push(Garbage::new(old.len(), old));
                }
            }
        }
        self.changes.flushed(db);
    }

    /// The caller checks both against the `databases` setting.
    pub fn swap_dbs(&mut self, a: usize, b: usize) {
        for shard in &mut self.held {
            shard.db_mut(a.max(b), self.now);
            shard.dbs.swap(a, b);
        }
        self.changes.count += 1;
        if a != b {
            self.changes.swapped(a, b);
        }
    }
}
