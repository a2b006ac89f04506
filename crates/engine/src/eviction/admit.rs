//! Decides whether there is memory for a unit, once and before it is stamped.

use slotwise_commands::{Category, Error, Flags};
use slotwise_config::EvictionPolicy;
use slotwise_resp::ArgRange;

use crate::Core;
use crate::plan::{MAX_RUN, Planned, Planner};
use crate::registry::Entry;
use crate::transaction::is_exec;

pub(crate) const OUT_OF_MEMORY: &str = "OOM command not allowed when used memory > 'maxmemory'.";

/// A request is taken to add this many times its own size.
const GROWTH_PER_REQUEST_BYTE: usize = 2;

enum Room {
    Enough,
    /// It depends on the client's commands that have yet to run.
    Unsure,
    /// Eviction has fallen behind.
    Coming,
    None,
}

/// Whether the command may add data: by itself, or through those that it runs.
#[inline]
fn may_grow(entry: &Entry) -> bool {
    entry.flags.contains(Flags::DENYOOM)
        || (entry.group.category == Category::SCRIPTING
            && entry.flags.contains(Flags::SKIP_MONITOR))
        || is_exec(entry)
}

impl Planner<'_> {
    /// What becomes of a request that cannot be planned for want of memory.
    #[inline]
    pub fn check_memory(&mut self, entry: &Entry, request: ArgRange) -> Option<Planned> {
        if !self.core.has_memory_limit() || !may_grow(entry) {
            return None;
        }
        let room = self.room(entry.most_growth(self.round.batch.arguments.argv(request.clone())));
        self.session().caller.out_of_memory = matches!(room, Room::None);
        match room {
            Room::Enough => None,
            Room::Unsure => Some(Planned::NotYet),
            Room::Coming if !self.unit_of(entry, request.clone()).any(|it, _| may_grow(it)) => None,
            Room::Coming => {
                // It counts as queued, so that its input is not read without end meanwhile.
                self.core[self.connection].plannable = true;
                self.core.awaiting_room.push(self.core[self.connection].card.handle);
                Some(Planned::NotYet)
            }
            Room::None => {
                let is_denied = self.unit_of(entry, request).any(|entry, argv| {
                    entry.flags.contains(Flags::DENYOOM)
                        || self.core.scripts.denies_oom(entry, argv)
                });
                is_denied.then(|| self.refuse(Some(entry), Error::new(OUT_OF_MEMORY)))
            }
        }
    }

    /// Whether there is room for a request that may add `growth` besides its arguments.
    #[inline]
    fn room(&self, growth: usize) -> Room {
        let (core, ledger) = (&self.core, &self.core.shared.ledger);
        let (used, limit) = (ledger.used(), core.policy.memory_limits.total);
        let brought = self.round.batch.arguments.size() * GROWTH_PER_REQUEST_BYTE;
        // The rest of its run may be just like it.
        if growth.saturating_mul(MAX_RUN).saturating_add(used + brought) <= limit {
            return Room::Enough;
        }
        if core.shared.eviction.appraisals.any_evictable() {
            // Behind a closed gate nothing is evicted until this command has run.
            let waits = core.shared.eviction.is_lagging(used, limit) && core.gate.is_open();
            return if waits { Room::Coming } else { Room::Enough };
        }
        // A cache that has given up its last key to connections' buffers still takes writes.
        let policy = core.policy.settings.maxmemory_policy;
        let is_cache = policy != EvictionPolicy::NoEviction && !policy.is_volatile();
        let forgiven = if is_cache { ledger.clients.get() } else { 0 };
        match () {
            () if !self.round.run_is_empty() => Room::Unsure,
            () if used.saturating_sub(forgiven) > limit => Room::None,
            () => Room::Enough,
        }
    }
}

impl Core {
    /// Lets the writers that wait for eviction try again.
    pub(super) fn retry_writers(&mut self) {
        for client in std::mem::take(&mut self.awaiting_room) {
            if let Some(connection) = self.connection_of(client) {
                self[connection].plannable = false;
                self.queue_if_plannable(connection);
            }
        }
    }
}
