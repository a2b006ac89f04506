//! `used_memory`: the figure that INFO shows and that `maxmemory` is compared with.
//!
//! It is the sum of what the process had allocated when it started, the shards' keys and values,
//! the replication backlog, and the connections with their buffers. Each is counted by its holder, who posts the change
//! here, so any core can read the total without holding a shard. What is fixed for each core,
//! waits to be freed, or is bounded by a limit of its own is left out: evicting keys frees none of
//! that.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use slotwise_store::{Shard, UnixMillis};

use crate::exec::Exec;

/// With no limit set, a shard posts its size only once that has changed by so much.
pub(crate) const COARSE_BYTES: usize = 16 << 10;

/// A sum of shares, each of which its holder keeps up to date.
#[derive(Default)]
pub(crate) struct Total(AtomicUsize);

impl Total {
    #[inline]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    /// Changes a share, which stood at `posted`, if it is off by more than `tolerance`.
    #[inline]
    pub fn post(&self, posted: &mut usize, share: usize, tolerance: usize) {
        if share.abs_diff(*posted) > tolerance {
            self.0.fetch_add(share.wrapping_sub(std::mem::replace(posted, share)), Relaxed);
        }
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub startup: usize,
    pub dataset: Total,
    /// Without the long values that replies share with keys, or with one another.
    pub clients: Total,
    /// The replication stream, up to `repl-backlog-size`.
    pub backlog: Total,
    pub peak: Peak,
}

/// The highest `used_memory` so far, and when that was.
#[derive(Default)]
pub(crate) struct Peak(AtomicUsize, AtomicI64);

impl Peak {
    /// Returns the peak, given that `used` is in use now.
    #[inline]
    pub fn raise_to(&self, used: usize, now: UnixMillis) -> usize {
        match self.0.load(Relaxed) {
            peak if peak >= used => peak,
            _ => {
                self.1.store(now.0, Relaxed);
                self.0.fetch_max(used, Relaxed).max(used)
            }
        }
    }

    pub fn reached_at(&self) -> UnixMillis {
        UnixMillis(self.1.load(Relaxed))
    }
}

impl Ledger {
    /// `used_memory`, as of when each shard was last posted.
    #[inline]
    pub fn used(&self) -> usize {
        self.startup + self.dataset.get() + self.clients.get() + self.backlog.get()
    }
}

impl Exec<'_> {
    /// `used_memory`, to the byte. The command holds every shard.
    pub fn used_memory(&self) -> usize {
        let ledger = &self.core.shared.ledger;
        let dataset: usize = self.bench.keys.shards().map(Shard::used_bytes).sum();
        ledger.startup + dataset + ledger.clients.get() + ledger.backlog.get()
    }
}
