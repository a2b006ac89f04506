//! A lookup taken in steps, ahead of time. The database may change before the last of them.

use super::slab::Era;
use super::{Db, Handle};

/// What is known so far about where a key is.
#[derive(Clone, Copy)]
pub(crate) struct Lead {
    pub hash: u64,
    /// The first entry that a lookup would have compared, and when that was.
    candidate: Option<(Handle, Era)>,
}

impl Lead {
    #[inline]
    pub fn new(hash: u64) -> Self {
        Self { hash, candidate: None }
    }
}

impl Db {
    #[inline]
    pub(crate) fn prefetch_segment(&self, lead: &Lead) {
        self.dict.prefetch_segment(lead.hash);
    }

    #[inline]
    pub(crate) fn prefetch_bucket(&self, lead: &Lead) {
        self.dict.prefetch(lead.hash);
    }

    #[inline]
    pub(crate) fn read_bucket(&self, lead: &mut Lead) {
        lead.candidate = self.dict.candidate(lead.hash).map(|handle| (*handle, self.entries.era()));
    }

    /// For the database whose bucket was just read.
    #[inline]
    pub(crate) fn prefetch_entry(&self, lead: &Lead) {
        match lead.candidate {
            Some((handle, _)) => self.entries.prefetch(handle),
            None => self.census.iter().for_each(|census| census.prefetch(lead.hash)),
        }
    }

    /// Finds a key, as [`Self::find`] does. An entry leaves the dict only to be freed, so within
    /// one era the candidate is still in it.
    #[inline(always)]
    pub(crate) fn follow(&self, lead: &Lead, key: &[u8]) -> Option<Handle> {
        if let Some((handle, era)) = lead.candidate
            && era == self.entries.era()
            && self.entries.get(handle).key() == key
        {
            debug_assert_eq!(Some(handle), self.find(lead.hash, key));
            return Some(handle);
        }
        self.find(lead.hash, key)
    }
}
