//! Notes what commands change, as they run.

use slotwise_commands::{Flags, Rewrite};
use slotwise_resp::Argv;
use slotwise_store::KeyChange;

use super::records::Place;
use super::{Milestone, Records};
use crate::exec::Exec;
use crate::registry::{Entry, Handler};

#[derive(Default)]
pub(crate) struct Scribe {
    /// It is wanted if there is a journal.
    pub rewrite: Rewrite,
    /// The records of the part that is running.
    pub records: Records,
    /// As in [`Place`].
    pub unit: (u32, u32),
    /// A script has asked that its writes be left out.
    pub is_muted: bool,
}

impl Exec<'_> {
    fn place(&self) -> Place {
        Place { unit: self.bench.scribe.unit, order: self.order }
    }

    /// Journals a command that has run, if it changed something. `changes` is the keyspace's
    /// count from before, and `succeeded` says whether the command was done without an error.
    #[inline]
    pub fn journal(&mut self, entry: &Entry, argv: Argv<'_>, changes: u64, succeeded: bool) {
        let log = &mut self.bench.keys.changes;
        let has_changed = std::mem::take(&mut log.has_uncounted) || changes != log.count;
        let is_due = match entry.handler {
            Some(Handler::Data(_)) => has_changed,
            // These change what is no key, such as a library of functions.
            Some(Handler::Exclusive(_)) => succeeded && entry.flags.contains(Flags::WRITE),
            // A script or a transaction is journaled as the commands that it ran.
            _ => has_changed && entry.flags.contains(Flags::WRITE) && entry.index.is_some(),
        };
        let (place, db) = (self.place(), self.caller.db);
        let Scribe { rewrite, records, is_muted, .. } = &mut self.bench.scribe;
        if is_due && !*is_muted {
            records.add_writer(self.caller.client);
            if rewrite.is_empty() {
                records.add(place, db, argv);
            }
            rewrite.commands().for_each(|command| records.add(place, db, command));
        }
        if !rewrite.is_empty() {
            rewrite.clear();
        }
    }

    /// Journals the expiry or eviction of a key, or the expiry of some of its fields.
    pub fn journal_reclaim(&mut self, KeyChange { db, key, subkeys, .. }: KeyChange<'_>) {
        let place = self.place();
        self.bench.scribe.records.add_removal(place, db, key, subkeys);
    }

    /// Puts `milestone` in the journal. The round must have a number, and hold all shards. A cut
    /// is exactly here; the others follow the running unit, so that they part no transaction.
    pub fn journal_milestone(&mut self, milestone: Milestone) {
        let place = self.place();
        self.bench.scribe.records.add_milestone(place, milestone);
        self.bench.scribe.unit.1 += u32::from(matches!(milestone, Milestone::Cut(_)));
    }
}
