//! A database's part in a snapshot: each entry that was there at the cut is given to a keeper once,
//! as it was then, by the walk or else just before it changes.
//!
//! Every entry carries a one-bit mark, which equals the database's own unless the entry is *owed*.
//! So a cut only flips the database's mark, and a walk must end before the next cut.

use super::{Db, Entry, Handle};
use crate::Item;

/// Takes the keys of one database of one shard, for a snapshot.
pub trait Keeper: Send {
    /// Takes a key, and returns how many bytes that came to.
    fn keep(&mut self, item: Item<'_>) -> usize;

    /// Whether the snapshot was given up, so that keys need not be kept.
    fn is_abandoned(&self) -> bool;

    /// There are no more keys.
    fn finish(self: Box<Self>);
}

pub(super) struct Capture {
    keeper: Box<dyn Keeper>,
    /// No entry before this position of the dict is owed.
    cursor: u64,
    owed: usize,
}

/// How many entries ahead of the current one are loaded into the cache.
const LOOK_AHEAD: usize = 12;
/// What passing an entry counts for in a walk's budget, besides the bytes that it comes to.
const ENTRY_COST: usize = 8;

impl Db {
    /// Owes every entry to `keeper`.
    pub(crate) fn cut(&mut self, keeper: Box<dyn Keeper>) {
        assert!(self.capture.is_none(), "a snapshot began before the last one ended");
        self.entries.flip_mark();
        self.capture = Some(Box::new(Capture { keeper, cursor: 0, owed: self.len() }));
    }

    pub(crate) fn is_captured(&self) -> bool {
        self.capture.is_some()
    }

    /// To be called before an entry changes or goes.
    #[inline]
    pub(crate) fn preserve(&mut self, handle: Option<Handle>) {
        if self.capture.is_some()
            && let Some(handle) = handle
        {
            self.settle(handle);
        }
    }

    /// Gives the entry to the keeper if it is owed, and returns how many bytes that came to.
    #[inline(never)]
    fn settle(&mut self, handle: Handle) -> usize {
        let Some(capture) = &mut self.capture else { return 0 };
        if !self.entries.mark(handle) {
            return 0;
        }
        capture.owed -= 1;
        capture.keeper.keep(Item::new(self.entries.get(handle)))
    }

    /// Settles owed entries until `budget`, in bytes, is spent or the capture is over.
    pub(crate) fn walk(&mut self, budget: &mut usize) {
        let mut handles = Vec::new();
        while let Some(capture) = &self.capture {
            if capture.owed == 0 {
                return self.end_capture();
            }
            let (segment, next) = self.dict.segment_from(capture.cursor).expect("a key is owed");
            handles.clear();
            handles.extend(segment);
            for (index, handle) in handles.iter().enumerate() {
                if *budget == 0 {
                    return;
                }
                self.look_ahead(&handles, index);
                // Only an owed entry may use the budget up, so that each walk gets somewhere.
                *budget = match self.settle(*handle) {
                    0 => budget.saturating_sub(ENTRY_COST).max(1),
                    bytes => budget.saturating_sub(bytes + ENTRY_COST),
                };
            }
            self.capture.iter_mut().for_each(|capture| capture.cursor = next);
            if *budget <= ENTRY_COST {
                *budget = 0;
                return;
            }
        }
    }

    /// Ends the capture of a database that is about to be dropped, if nobody wants its keys.
    pub(crate) fn release_if_abandoned(&mut self) {
        if self.capture.as_ref().is_some_and(|capture| capture.keeper.is_abandoned()) {
            self.end_capture();
        }
    }

    fn end_capture(&mut self) {
        self.capture.take().into_iter().for_each(|capture| capture.keeper.finish());
    }

    /// Like [`Self::iter`], but faster for a visitor that reads each entry.
    pub(crate) fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(Entry<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut cursor, mut handles) = (0, Vec::new());
        while let Some((segment, next)) = self.dict.segment_from(cursor) {
            handles.clear();
            handles.extend(segment);
            for (index, handle) in handles.iter().enumerate() {
                self.look_ahead(&handles, index);
                visit(self.entries.get(*handle))?;
            }
            cursor = next;
        }
        Ok(())
    }

    #[inline]
    fn look_ahead(&self, handles: &[Handle], index: usize) {
        handles.get(index + LOOK_AHEAD).inspect(|handle| self.entries.prefetch(**handle));
    }
}
