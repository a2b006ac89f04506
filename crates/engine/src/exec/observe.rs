//! Tells those who are interested in keys what a command did to them.

use slotwise_store::{Change, Event, KeyChange, ShardId};

use super::{Exec, Workbench};
use crate::blocking::Waiters;
use crate::slots::SlotLoads;
use crate::tracking::Readers;
use crate::transaction::Watches;

/// Who is interested in one shard's keys. It travels with the shard.
#[derive(Default)]
pub(crate) struct Observers {
    pub watches: Watches,
    pub waiters: Waiters,
    pub readers: Readers,
    pub slot_loads: SlotLoads,
    pub tasks_since_upkeep: usize,
    /// The shard's share of the ledger.
    pub posted_bytes: usize,
    /// The pages of its databases, and whether those of one keep more data out.
    pub page_bytes: usize,
    pub is_full: bool,
}

impl Observers {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.watches.is_empty() && self.waiters.is_empty() && self.readers.keys() == 0
    }
}

impl Workbench {
    #[inline]
    pub fn observers_of(&mut self, key: &[u8]) -> &mut Observers {
        &mut self.observers[self.keys.position_for(key)]
    }

    /// Like [`Self::observers_of`], to add one: from now on changes are logged.
    pub fn observe(&mut self, key: &[u8]) -> &mut Observers {
        self.keys.changes.observed = true;
        self.observers_of(key)
    }
}

impl Exec<'_> {
    pub fn observe_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.bench.changes);
        self.bench.keys.changes.drain_into(&mut changes);
        for change in changes.iter() {
            match change {
                Change::Key(change) => self.key_changed(change),
                Change::Flushed(Some(db)) => {
                    self.slices_replaced(|other| other == db, self.caller.node())
                }
                Change::Flushed(None) => {
                    self.dbs_replaced(|_| true);
                    self.flushed_all();
                }
                Change::Swapped(a, b) => self.dbs_replaced(|other| other == a || other == b),
            }
        }
        self.bench.changes = changes;
    }

    fn key_changed(&mut self, change: KeyChange<'_>) {
        let KeyChange { db, key, modified, wakes, .. } = change;
        if self.bench.keys.changes.journaled && change.event.is_some_and(Event::is_reclaim) {
            self.journal_reclaim(change);
        }
        if modified {
            self.bench.observers_of(key).watches.trip(db, key);
            self.invalidate(change);
            self.bench.keys.note_modified(db, key);
            if self.core.policy.is_writable_replica() {
                self.note_own_deadline(db, key);
            }
        }
        if let Some(event) =
            change.event.filter(|event| self.bench.keys.changes.events.intersects(event.class))
        {
            self.notify(change, event);
        }
        if wakes {
            self.bench.mark_ready(db, key);
        }
    }

    /// The databases that `is_replaced` picks were flushed or swapped.
    pub fn dbs_replaced(&mut self, is_replaced: impl Fn(usize) -> bool) {
        self.slices_replaced(is_replaced, None);
    }

    /// Likewise, on all shards or `only` one.
    fn slices_replaced(&mut self, is_replaced: impl Fn(usize) -> bool, only: Option<ShardId>) {
        self.bench.trip_watches_in(&is_replaced, only);
        self.bench.mark_all_ready(&is_replaced);
        self.invalidate_all();
    }
}
