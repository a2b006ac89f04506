//! `maxmemory`: one budget for all shards.
//!
//! A core that holds a shard evicts from it between units, if memory is over the limit and that
//! shard's keys are about as stale as any (`slice`, `appraisals`). What is left over, any core
//! hands to the stalest shard as an errand. Planning refuses what would grow when nothing can be
//! evicted, and holds it back while eviction lags (`admit`). `clients` counts and bounds the
//! connections' buffers.

mod admit;
mod appraisals;
mod clients;
mod slice;

use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};

pub(crate) use admit::OUT_OF_MEMORY;
use appraisals::Appraisals;
pub(crate) use clients::{ClientShare, NO_EVICT};
pub(crate) use slice::EVICT;
use slotwise_config::{Budget, Settings};
use slotwise_store::{TURNOVER_TICKS, UnixMillis};

use crate::System;
use crate::ledger::Total;

/// A `maxmemory-clients` below this would leave no room to correct it.
const MIN_CLIENTS_LIMIT: usize = 128 << 10;
/// Writers wait once memory is so far over the limit: this share of it, or else the minimum.
const LAG_DIVISOR: usize = 64;
const MIN_LAG_BYTES: usize = 256 << 10;
/// The binary places that the turnover keeps below one tick.
const TURNOVER_FRACTION_BITS: u32 = 32;

/// `maxmemory` and `maxmemory-clients` in bytes. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MemoryLimits {
    /// What the setting comes to, and what is enforced: a replica may leave that to its primary.
    pub maxmemory: usize,
    pub total: usize,
    pub clients: usize,
}

impl MemoryLimits {
    pub fn of(settings: &Settings, system: &dyn System) -> Self {
        let total = match settings.maxmemory {
            Budget::Bytes(bytes) => bytes,
            share => share.bytes(system.memory_ceiling() as u64),
        };
        let clients = match settings.maxmemory_clients.bytes(total) {
            0 => 0,
            bytes => (bytes as usize).max(MIN_CLIENTS_LIMIT),
        };
        let is_ignored = settings.replicaof.is_some() && settings.replica_ignore_maxmemory;
        let maxmemory = total as usize;
        Self { maxmemory, total: if is_ignored { 0 } else { maxmemory }, clients }
    }
}

/// What the cores share of eviction. Only a server with a limit touches it.
pub(crate) struct Eviction {
    appraisals: Appraisals,
    /// The lowest that memory has been after a slice, since the limit was set. While a lowered
    /// limit is still far off, writers wait only for what they have added to this.
    low_water: AtomicUsize,
    turnover: AtomicU64,
    /// Since when memory has been over the limit, or 0.
    exceeded_since: AtomicI64,
    exceeded_millis: AtomicI64,
    /// The memory of all connections, as `maxmemory-clients` counts it.
    client_bytes: Total,
}

impl Eviction {
    pub fn new(shards: usize) -> Self {
        Self {
            appraisals: Appraisals::new(shards),
            low_water: usize::MAX.into(),
            turnover: 0.into(),
            exceeded_since: 0.into(),
            exceeded_millis: 0.into(),
            client_bytes: Total::default(),
        }
    }

    fn is_lagging(&self, used: usize, limit: usize) -> bool {
        let allowance = (limit / LAG_DIVISOR).max(MIN_LAG_BYTES);
        used.saturating_sub(allowance) > limit.max(self.low_water.load(Relaxed))
    }

    /// Advances the adaptive policy's clock, since the data has grown, and reads it.
    fn turn_over(&self, growth: usize, limit: usize) -> u16 {
        if growth > 0 {
            let ticks = (growth as u128 * u128::from(TURNOVER_TICKS)) << TURNOVER_FRACTION_BITS;
            self.turnover.fetch_add((ticks / limit as u128) as u64, Relaxed);
        }
        (self.turnover.load(Relaxed) >> TURNOVER_FRACTION_BITS) as u16
    }

    #[inline]
    fn note_level(&self, is_over: bool, now: UnixMillis) {
        if is_over == (self.exceeded_since.load(Relaxed) != 0) {
            return;
        }
        let since = self.exceeded_since.swap(if is_over { now.0 } else { 0 }, Relaxed);
        if since != 0 {
            self.exceeded_millis.fetch_add(now.since(UnixMillis(since)).max(0), Relaxed);
        }
    }

    /// For how many milliseconds memory has been over the limit: in all, and this time.
    pub fn exceeded_millis(&self, now: UnixMillis) -> (i64, i64) {
        let current = match self.exceeded_since.load(Relaxed) {
            0 => 0,
            since => now.since(UnixMillis(since)).max(0),
        };
        (self.exceeded_millis.load(Relaxed) + current, current)
    }

    pub fn reset_statistics(&self) {
        self.exceeded_since.store(0, Relaxed);
        self.exceeded_millis.store(0, Relaxed);
    }
}
