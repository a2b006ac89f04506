//! The large form of sets and hashes: records of bytes, each found by the name inside it.
//!
//! Records lie in [`cells`] and the dict holds their 32-bit handles. That takes a third less memory
//! than an allocation and a pointer for each, and lets a record be picked by its number.
//! A removal may give the freed handle to another record; nothing else changes a handle.

mod blocks;
mod cells;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use cells::Cells;
pub(crate) use cells::Handle;

use crate::{Dict, Sweep, hash_bytes};

/// How a kind of record is laid out.
pub(crate) trait Layout {
    fn name(record: &[u8]) -> &[u8];
}

/// Records that are nothing but their name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names;

impl Layout for Names {
    #[inline]
    fn name(record: &[u8]) -> &[u8] {
        record
    }
}

/// The result of a search, which saves a change that follows from hashing the name again.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    hash: u64,
    pub(crate) found: Option<Handle>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Table<L> {
    index: Dict<Handle>,
    cells: Cells,
    layout: PhantomData<L>,
}

impl<L: Layout> Table<L> {
    #[inline]
    fn hasher(cells: &Cells) -> impl Fn(&Handle) -> u64 {
        |handle| hash_bytes(L::name(cells.get(*handle)))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.index.len()
    }

    #[inline]
    pub(crate) fn probe(&self, name: &[u8]) -> Probe {
        let hash = hash_bytes(name);
        // The bucket then loads along with its tag, rather than after it.
        self.index.prefetch(hash);
        let found = self.index.find(hash, |handle| L::name(self.get(*handle)) == name);
        Probe { hash, found: found.copied() }
    }

    #[inline]
    pub(crate) fn get(&self, handle: Handle) -> &[u8] {
        self.cells.get(handle)
    }

    /// The caller leaves the record's name as it is.
    pub(crate) fn get_mut(&mut self, handle: Handle) -> &mut [u8] {
        self.cells.get_mut(handle)
    }

    /// Adds the record that `parts` make. It has the name that was probed, which is not in use.
    pub(crate) fn insert(&mut self, probe: Probe, parts: &[&[u8]]) -> Handle {
        let handle = self.cells.push(parts);
        *self.index.insert_unique(probe.hash, handle, Self::hasher(&self.cells))
    }

    /// Replaces a record with one of the same name if that fits its place, and says whether it did.
    #[inline]
    pub(crate) fn overwrite(&mut self, handle: Handle, parts: &[&[u8]]) -> bool {
        self.cells.overwrite(handle, parts)
    }

    /// Drops a record. If another takes its handle, returns the handle that that one had.
    pub(crate) fn remove(&mut self, handle: Handle) -> Option<Handle> {
        let hash = Self::hasher(&self.cells)(&handle);
        self.index.remove(hash, |other| *other == handle, Self::hasher(&self.cells));
        let moved = self.cells.remove(handle)?;
        let hash = Self::hasher(&self.cells)(&handle);
        *self.index.find_mut(hash, |other| *other == moved).expect("all are indexed") = handle;
        Some(moved)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells.iter()
    }

    /// What [`Self::iter`] yields at `index`, in constant time.
    pub(crate) fn nth(&self, index: usize) -> Option<Handle> {
        self.cells.nth(index)
    }

    /// See [`Dict::scan`].
    pub(crate) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(&'a [u8]),
    ) -> u64 {
        self.index.scan(cursor, count, Self::hasher(&self.cells), |handle| visit(self.get(*handle)))
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.index.heap_bytes() + self.cells.heap_bytes()
    }

    /// See [`crate::Collection::renew`].
    pub(crate) fn renew(&mut self, sweep: &mut Sweep) -> bool {
        if self.index.renew(&mut sweep.position) {
            return true;
        }
        while let Some(handle) = self.nth(sweep.member) {
            sweep.member += 1;
            self.cells.renew(handle);
            if !sweep.spend(1, self.get(handle).len()) {
                return true;
            }
        }
        false
    }

    pub(crate) fn recount(&self) -> usize {
        self.index.heap_bytes() + self.cells.recount()
    }
}
