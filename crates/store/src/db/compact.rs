//! Moves a database's entries and values, for [`crate::Defragmenter`].

use super::{Db, Handle, hasher};
use crate::{Sweep, Value};

impl Db {
    /// Empties a sparse page into the others of its class, and counts the entries that moved.
    pub(crate) fn evacuate(&mut self, page: u32) -> usize {
        let moves = self.entries.evacuate(page);
        let moved = moves.iter().map(|(_, to)| to);
        let hashes: Vec<u64> = moved.map(hasher(&self.entries, self.census.is_some())).collect();
        hashes.iter().for_each(|hash| self.dict.prefetch(*hash));
        for (&(from, to), hash) in moves.iter().zip(hashes) {
            self.repoint(hash, from, to);
            if let Some(position) = self.entries.get(to).timer_position() {
                self.timers.repoint(position, to);
            }
        }
        moves.len()
    }

    /// See [`crate::Dict::renew`].
    pub(crate) fn renew_index(&mut self, position: &mut u64) -> bool {
        self.dict.renew(position)
    }

    /// The size of the entry's value, if that lies in the allocator.
    pub(crate) fn movable_bytes(&self, handle: Handle) -> Option<usize> {
        self.entries.get(handle).value().map(Value::heap_bytes)
    }

    /// Allocates the entry's value again, or a part of it. Returns whether more of it remains.
    pub(crate) fn renew_value(&mut self, handle: Handle, sweep: &mut Sweep) -> bool {
        self.entries.renew_long_key(handle);
        let Some(value) = self.entries.value_mut(handle) else { return false };
        let (before, remains) = (value.heap_bytes(), value.renew(sweep));
        let after = value.heap_bytes();
        let hash = hasher(&self.entries, self.census.is_some())(&handle);
        self.resized(hash, before, after);
        remains
    }

    pub(crate) fn dict_and_timer_bytes(&self) -> (usize, usize) {
        (self.dict_bytes(), self.timers.heap_bytes())
    }
}
