//! A database's keys by slot, in cluster mode. The dict keeps a slot's keys side by side, at no
//! cost in memory, and the census counts them.

use super::{Db, Entry, hasher};
use crate::alloc::{alloc_size, prefetch};
use crate::dict::{group_of, hash_in_group};
use crate::{Slot, SlotMap, hash_bytes};

/// Slots times this, the golden ratio of their number, are the dict's groups. So any range of slots
/// is spread evenly over the dict.
const SPREAD: usize = 10_125;
const UNSPREAD: usize = 13_125;
const _: () = assert!(SPREAD * UNSPREAD % Slot::COUNT == 1);

#[inline]
fn group(slot: Slot) -> usize {
    slot.index() * SPREAD % Slot::COUNT
}

/// The hash of a key in a database that has a census.
#[inline]
pub(crate) fn hash_in_slot(key: &[u8], slot: Slot) -> u64 {
    hash_in_group(hash_bytes(key), group(slot))
}

#[derive(Clone)]
pub(crate) struct Census {
    map: SlotMap,
    /// Whether it keeps `bytes`.
    weighs: bool,
    /// By a slot's rank on its shard. They are empty until there is a key.
    keys: Vec<u32>,
    bytes: Vec<usize>,
}

impl Census {
    pub fn new(map: SlotMap, weighs: bool) -> Self {
        Self { map, weighs, keys: Vec::new(), bytes: Vec::new() }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        alloc_size(size_of_val(&self.keys[..])) + alloc_size(size_of_val(&self.bytes[..]))
    }

    #[inline]
    fn rank(&self, hash: u64) -> usize {
        self.map.rank(Slot::wrapping(group_of(hash) * UNSPREAD))
    }

    /// Starts loading the count that a new key with this `hash` would raise.
    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        prefetch(self.keys.as_ptr().wrapping_add(self.rank(hash)));
    }

    /// Notes a change in the keys and bytes of the slot that `hash` is in.
    #[inline]
    pub(super) fn note(&mut self, hash: u64, keys: i32, before: usize, after: usize) {
        if keys == 0 && !self.weighs {
            return;
        }
        if self.keys.is_empty() {
            self.keys = vec![0; self.map.slots_per_shard()];
            self.bytes = vec![0; if self.weighs { self.keys.len() } else { 0 }];
        }
        let rank = self.rank(hash);
        self.keys[rank] = self.keys[rank].wrapping_add_signed(keys);
        self.bytes.get_mut(rank).into_iter().for_each(|bytes| *bytes = *bytes + after - before);
    }
}

/// These are for a slot of the database's own shard. With no census, every slot is empty.
impl Db {
    /// How many keys the slot has, and their memory if that is counted.
    pub(crate) fn slot_size(&self, slot: Slot) -> (usize, usize) {
        self.census.as_ref().map_or((0, 0), |Census { map, keys, bytes, .. }| {
            let rank = map.rank(slot);
            (keys.get(rank).map_or(0, |keys| *keys as usize), bytes.get(rank).map_or(0, |it| *it))
        })
    }

    pub(crate) fn in_slot(&self, slot: Slot) -> impl Iterator<Item = Entry<'_>> {
        let handles = self.dict.group(group(slot), hasher(&self.entries, true));
        handles.take(self.slot_size(slot).0).map(|handle| self.entries.get(*handle))
    }
}
