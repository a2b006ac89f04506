//! Holds back writes to the keys that are on their way, since the target would miss them.

use hashbrown::{HashMap, HashSet};
use slotwise_commands::{Flags, Scope};
use slotwise_resp::{ArgRange, Argv};
use slotwise_store::Slot;

use crate::Core;
use crate::plan::{Planner, Unit};
use crate::registry::Entry;
use crate::restrictions::{HOLD_MILLIS, Restriction};
use crate::transaction::is_exec;

/// The keys that are on their way, in whichever database.
#[derive(Default)]
pub(crate) struct Held {
    keys: HashSet<Box<[u8]>>,
    /// How many of them each slot has.
    slots: HashMap<Slot, usize>,
}

impl Held {
    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Adds all of `keys`, unless one is held already.
    pub(super) fn try_add(&mut self, keys: Argv<'_>) -> bool {
        if keys.iter().any(|key| self.keys.contains(key)) {
            return false;
        }
        for key in keys.iter().filter(|key| self.keys.insert((*key).into())) {
            *self.slots.entry(Slot::of(key)).or_default() += 1;
        }
        true
    }

    pub(super) fn remove(&mut self, keys: Argv<'_>) {
        for key in keys.iter().filter(|key| self.keys.remove(*key)) {
            self.slots.entry(Slot::of(key)).and_modify(|count| *count -= 1);
        }
        self.slots.retain(|_, count| *count > 0);
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

impl Core {
    /// Whether a command could change a key that is on its way.
    #[inline]
    pub(crate) fn would_disturb_migration(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        self.shared.restrictions.has(Restriction::Migrating) && self.reaches_held_key(entry, argv)
    }

    #[cold]
    fn reaches_held_key(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        let is_script = self.scripts.may_write(entry, argv);
        if !is_script && !entry.flags.contains(Flags::WRITE) {
            return false;
        }
        // SORT reads anywhere, but writes only the key that it names.
        let mut reaches = (entry.scope(argv) != Scope::Keys && entry.key_specs.is_empty())
            || self.scripts.is_wide(entry, argv, &self.policy.settings);
        let held = self.shared.slots.migrations.held.read();
        Unit::Command(entry, argv).for_each_key(|key| {
            reaches |= match is_script {
                true => held.slots.contains_key(&Slot::of(key)),
                false => held.keys.contains(key),
            };
        });
        reaches
    }
}

impl Planner<'_> {
    /// Parks the client, if its command must wait for a migration.
    #[cold]
    pub fn waits_for_migration(&mut self, entry: &Entry, request: ArgRange) -> bool {
        let core = &*self.core;
        let is_queued = core[self.connection].session.transaction.is_some() && !is_exec(entry);
        let disturbs = |entry: &Entry, argv: Argv<'_>| core.would_disturb_migration(entry, argv);
        let must_wait = !is_queued && self.unit_of(entry, request).any(disturbs);
        if must_wait {
            self.pause_until(self.core.now.plus(HOLD_MILLIS));
        }
        must_wait
    }
}
