//! The keys of one slot, in cluster mode. Its shard must be held.

use super::{Item, Keyspace};
use crate::db::{Db, hash_in_slot};
use crate::{Slot, hash_bytes};

/// A key whose slot was worked out while its command was planned. It is known by where its bytes
/// lie, so that no other key is taken for it.
#[derive(Clone, Copy)]
pub(super) struct KnownKey {
    address: usize,
    len: usize,
    slot: Slot,
}

impl Keyspace {
    /// Spares working out the slot of `key` again. Its bytes must stay as they are until another
    /// key is named, or a shard is detached.
    #[inline]
    pub fn expect(&mut self, key: &[u8], slot: Slot) {
        self.known = Some(KnownKey { address: key.as_ptr().addr(), len: key.len(), slot });
    }

    #[inline(always)]
    pub(super) fn hash(&self, key: &[u8]) -> u64 {
        if self.map.is_clustered() { self.hash_by_slot(key) } else { hash_bytes(key) }
    }

    #[inline(never)]
    fn hash_by_slot(&self, key: &[u8]) -> u64 {
        let known =
            self.known.filter(|it| (it.address, it.len) == (key.as_ptr().addr(), key.len()));
        debug_assert!(known.is_none_or(|known| known.slot == Slot::of(key)));
        hash_in_slot(key, known.map_or_else(|| Slot::of(key), |known| known.slot))
    }

    fn db_of(&self, slot: Slot) -> Option<&Db> {
        self.held[self.position_of(self.map.owner(slot))?].dbs.get(self.db)
    }

    /// How many keys the slot has, with those that have expired but are not yet reclaimed.
    pub fn slot_len(&self, slot: Slot) -> usize {
        self.db_of(slot).map_or(0, |db| db.slot_size(slot).0)
    }

    /// The memory of the slot's keys and values, if the shards were made to count it.
    pub fn slot_bytes(&self, slot: Slot) -> usize {
        self.db_of(slot).map_or(0, |db| db.slot_size(slot).1)
    }

    /// The keys that [`Self::slot_len`] counts.
    pub fn in_slot(&self, slot: Slot) -> impl Iterator<Item = Item<'_>> {
        self.db_of(slot).into_iter().flat_map(move |db| db.in_slot(slot)).map(Item)
    }
}
