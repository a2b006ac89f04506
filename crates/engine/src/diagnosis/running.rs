//! What each thread is running, for the report of a crash.

use std::cell::Cell;

use slotwise_store::ShardId;

use crate::Core;
use crate::registry::Entry;

thread_local! {
    static COMMAND: Cell<Option<&'static Entry>> = const { Cell::new(None) };
    static SHARDS: Cell<Option<(ShardId, usize)>> = const { Cell::new(None) };
}

/// These tell of the calling thread. They take no lock, and allocate nothing.
impl Core {
    /// The name of the command or errand; in a script or transaction, of the innermost.
    pub fn running_command() -> Option<&'static str> {
        COMMAND.get().map(|entry| entry.name)
    }

    /// The first of the shards that it holds, and how many those are.
    pub fn held_shards() -> Option<(ShardId, usize)> {
        SHARDS.get()
    }
}

pub(crate) struct Running;

impl Running {
    /// Returns the command that was noted before.
    #[inline]
    pub(crate) fn note_command(entry: Option<&'static Entry>) -> Option<&'static Entry> {
        COMMAND.replace(entry)
    }

    #[inline]
    pub(crate) fn note_shards(shards: Option<(ShardId, usize)>) {
        SHARDS.set(shards);
    }
}
