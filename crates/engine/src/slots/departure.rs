//! What a slot leaves behind when it goes: keys, blocked clients, listeners and statistics.

use slotwise_commands::{Error, Flags};
use slotwise_resp::{Arguments, Argv};
use slotwise_store::Slot;

use super::{NodeRef, Refusal, View};
use crate::blocking::Waiter;
use crate::exec::Exec;
use crate::registry::{Entry, REGISTRY};

/// So many names are copied at a time while a slot is emptied.
pub(super) const KEYS_PER_BATCH: usize = 1024;

/// These need all shards.
impl Exec<'_> {
    pub fn holds_keys(&self) -> bool {
        self.bench.keys.size(0).keys > 0
    }

    pub fn keys_in_slot(&self, slot: Slot) -> usize {
        self.bench.keys.slot_len(slot)
    }

    /// Deletes the keys of a slot that went to another node. It is journaled, but is no event.
    pub fn drop_slot(&mut self, slot: Slot) {
        for _ in 0..self.keys_in_slot(slot).div_ceil(KEYS_PER_BATCH) {
            let items = self.bench.keys.in_slot(slot).take(KEYS_PER_BATCH);
            let names: Arguments = items.map(|item| item.key()).collect();
            self.drop_keys(names.all());
            self.bench.scribe.unit.1 += 1;
        }
    }

    /// Deletes keys with no event, as an UNLINK for the journal.
    pub(super) fn drop_keys(&mut self, names: Argv<'_>) {
        let changes = self.bench.keys.changes.count;
        for name in names.iter() {
            let mut key = self.bench.keys.open(name);
            if key.delete_freeing(true) {
                key.modified();
            }
        }
        self.observe_changes();
        if self.bench.scribe.rewrite.is_wanted {
            let unlink = REGISTRY.find(b"unlink").expect("it is declared");
            let command: Arguments = [&b"UNLINK"[..]].into_iter().chain(names.iter()).collect();
            self.journal(unlink, command.all(), changes, true);
        }
    }

    /// Journals what has changed since the count was `changes` as this command, in a unit of its own.
    pub(super) fn journal_as(&mut self, entry: &Entry, argv: Argv<'_>, changes: u64) {
        if self.bench.scribe.rewrite.is_wanted {
            self.journal(entry, argv, changes, true);
            self.bench.scribe.unit.1 += 1;
        }
    }

    /// Ends what cannot go on under the `new` view.
    pub(super) fn see_off(&mut self, old: &View, new: &View) {
        let waiters: Vec<_> = self.core.shared.blocked.waiters.lock().values().cloned().collect();
        for waiter in waiters {
            if let Some(refusal) = refusal_of(&waiter, new)
                && let Error::Reply(message) = self.core.refusal_for(&waiter.caller, refusal)
            {
                self.unblock(waiter.caller.client.id, Some(&String::from_utf8_lossy(&message)));
            }
        }
        let has_left = |slot: Slot| old.is_of_my_shard(slot) && !new.is_of_my_shard(slot);
        if Slot::all().any(has_left) {
            self.end_shard_channels(|channel| has_left(Slot::of(channel)));
            Slot::all().filter(|slot| has_left(*slot)).for_each(|slot| self.forget_load(slot));
        }
    }
}

/// Why the write that a client waits for would never come here.
fn refusal_of(waiter: &Waiter, view: &View) -> Option<Refusal> {
    let slot = Slot::of(waiter.block.keys.all().get(0)?);
    let reads_replica = waiter.caller.reads_replica && !waiter.entry.flags.contains(Flags::WRITE);
    match view.owner(slot) {
        _ if !view.is_up => Some(Refusal::Down),
        _ if view.is_importing(slot) => None,
        None => Some(Refusal::Unserved),
        Some(NodeRef::MYSELF) => None,
        Some(owner) if reads_replica && view.primary == Some(owner) => None,
        Some(owner) => Some(Refusal::Moved(slot, owner)),
    }
}
