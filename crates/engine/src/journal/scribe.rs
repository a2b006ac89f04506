//! Notes what commands change, as they run.

use slotwise_commands::{Flags, Rewrite};
use slotwise_resp::{Arguments, Argv};
use slotwise_script::Propagation;
use slotwise_store::KeyChange;

use super::records::Place;
use super::{Chapter, Milestone, Records};
use crate::exec::{Exec, Workbench};
use crate::order::RoundNumber;
use crate::registry::{Entry, Handler};

#[derive(Default)]
pub(crate) struct Scribe {
    /// It is wanted if there is a journal.
    pub rewrite: Rewrite,
    /// The records of the part that is running.
    pub records: Records,
    /// As in [`Place`].
    pub unit: (u32, u32),
    pub round: Option<RoundNumber>,
    /// Who reads the journal, and who of them a script has asked to leave out.
    pub readers: Propagation,
    pub left_out: Propagation,
}

impl Workbench {
    #[inline]
    pub fn journal_for(&mut self, readers: Propagation) {
        self.scribe.readers = readers;
        self.scribe.rewrite.is_wanted = !readers.is_empty();
        self.keys.changes.journaled = !readers.is_empty();
    }
}

/// The request as a server with no `rename-command` knows it.
#[cold]
fn under_own_name(entry: &Entry, argv: Argv<'_>) -> Arguments {
    let mut request = Arguments::from_iter([entry.container()]);
    request.extend(argv.skip(1));
    request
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
        let mut readers = self.bench.scribe.readers - self.bench.scribe.left_out;
        let is_due = match entry.handler {
            Some(Handler::Data(_)) => has_changed,
            _ if entry.flags.contains(Flags::PUBSUB | Flags::MAY_REPLICATE) => {
                readers.remove(Propagation::AOF);
                // In a cluster, the bus carries messages.
                succeeded && !crate::cluster::is_node(&self.core.policy.settings)
            }
            // A script or a transaction is journaled as the commands that it ran.
            _ => has_changed && entry.flags.contains(Flags::WRITE) && entry.index.is_some(),
        };
        let (place, db) = (self.place(), self.caller.db);
        let Scribe { rewrite, records, .. } = &mut self.bench.scribe;
        if is_due && !readers.is_empty() {
            records.add_writer(self.caller.client);
            if rewrite.is_empty() && self.core.policy.commands.is_renamed {
                records.add(place, db, readers, under_own_name(entry, argv).all());
            } else if rewrite.is_empty() {
                records.add(place, db, readers, argv);
            }
            for (own_db, command) in rewrite.commands() {
                records.add(place, own_db.unwrap_or(db), readers, command);
            }
        }
        if !rewrite.is_empty() {
            rewrite.clear();
        }
    }

    /// Journals the expiry or eviction of a key, or the expiry of some of its fields.
    pub fn journal_reclaim(&mut self, KeyChange { db, key, subkeys, .. }: KeyChange<'_>) {
        let (place, readers) = (self.place(), self.bench.scribe.readers);
        self.bench.scribe.records.add_removal(place, db, readers, key, subkeys);
    }

    /// Appends the round's records so far to the journal, if all earlier rounds are in it. Returns
    /// whether it now has every change. The command holds all shards.
    pub fn hand_in_records(&mut self) -> bool {
        let (shared, Scribe { records, round, .. }) = (&self.core.shared, &mut self.bench.scribe);
        // With one shard, each round is over before the next runs.
        let Some(round) = *round else { return shared.map.shard_count() == 1 };
        let mut stage = shared.stage.lock();
        let is_next = stage.awaited() == round;
        if is_next && !records.is_empty() {
            stage.journal.add(shared, Chapter::of([&*records].into_iter(), None), Vec::new());
            let writers = std::mem::take(&mut records.writers);
            records.clear(0);
            records.writers = writers;
        }
        is_next
    }

    /// Like [`Self::hand_in_records`], unless that would part a transaction.
    pub fn settle_journal(&mut self) -> bool {
        !self.bench.scribe.records.ends_in(self.bench.scribe.unit) && self.hand_in_records()
    }

    /// Puts `milestone` in the journal. The round must have a number, and hold all shards. A cut
    /// is exactly here; the others follow the running unit, so that they part no transaction.
    pub fn journal_milestone(&mut self, milestone: Milestone) {
        let place = self.place();
        self.bench.scribe.records.add_milestone(place, milestone);
        self.bench.scribe.unit.1 += u32::from(matches!(milestone, Milestone::Cut(_)));
    }
}
