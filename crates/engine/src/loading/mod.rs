//! Loading: the state in which clients get LOADING, and its progress.
//!
//! Whoever reads the files calls [`Shared::begin_loading`], gives each RDB to a [`Loader`], and
//! calls [`Shared::end_loading`]. In between nothing expires, is evicted or is saved.

mod loader;
mod parcel;
mod reload;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use loader::{LoadError, Loader, Source};
use parcel::Parcel;
use parking_lot::Mutex;
pub(crate) use reload::RELOAD;
use slotwise_store::{SlotMap, UnixMillis};

use crate::Shared;
use crate::restrictions::Restriction;

/// How often progress is logged.
const REPORT_MILLIS: i64 = 2000;

pub(crate) struct Loading {
    /// For each shard, the keys that wait to be stored.
    parcels: Box<[Mutex<VecDeque<Parcel>>]>,
    /// The memory of the parcels that are waiting or being stored.
    parcel_bytes: AtomicUsize,
    /// What a shard has found wrong with a parcel.
    fault: Mutex<Option<LoadError>>,
    pub progress: Mutex<Progress>,
}

/// Of the load that is running, or else of the last.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub started_at: UnixMillis,
    reported_at: UnixMillis,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
    /// What the file says of the memory that its writer used.
    pub writer_memory: u64,
    /// Of an RDB. The keys that commands make are not counted.
    pub keys_loaded: u64,
    pub keys_expired: u64,
    pub commands_replayed: u64,
}

impl Progress {
    pub fn percent(&self) -> f64 {
        100.0 * self.loaded_bytes as f64 / self.total_bytes.max(1) as f64
    }

    /// At the pace so far.
    pub fn seconds_left(&self, now: UnixMillis) -> u64 {
        let left = self.total_bytes.saturating_sub(self.loaded_bytes) as f64;
        let millis = now.since(self.started_at) as f64 * left / self.loaded_bytes.max(1) as f64;
        if self.loaded_bytes == 0 { 1 } else { (millis / 1000.0).ceil() as u64 }
    }
}

impl Loading {
    pub fn new(map: SlotMap) -> Self {
        Self {
            parcels: map.shards().map(|_| Mutex::default()).collect(),
            parcel_bytes: 0.into(),
            fault: Mutex::default(),
            progress: Mutex::default(),
        }
    }

    /// Forgets a load that has broken off. The caller holds every shard.
    pub fn discard_parcels(&self) {
        self.parcels.iter().for_each(|parcels| parcels.lock().clear());
        self.parcel_bytes.store(0, Ordering::Release);
        *self.fault.lock() = None;
    }
}

impl Shared {
    #[inline]
    pub(crate) fn is_loading(&self) -> bool {
        self.restrictions.has(Restriction::Loading)
    }

    /// Whether expiry and eviction must wait: for a load to end, or like writers for a buffer that
    /// they would add to. The cores are stirred when they may go on.
    #[inline]
    pub(crate) fn suspends_reclaiming(&self) -> bool {
        self.is_loading() || self.restrictions.are_writers_held()
    }

    /// Begins to load files of this size in all, while no client's command is under way.
    pub fn begin_loading(&self, total_bytes: u64) {
        let now = self.system.now();
        *self.loading.progress.lock() =
            Progress { started_at: now, reported_at: now, total_bytes, ..Progress::default() };
        self.restrictions.set(Restriction::Loading, true);
    }

    /// Counts more bytes of the files as loaded. A [`Loader`] does this for what it takes.
    pub fn note_loaded(&self, bytes: u64) {
        let (mut progress, now) = (self.loading.progress.lock(), self.system.now());
        progress.loaded_bytes += bytes;
        if now.since(progress.reported_at) >= REPORT_MILLIS {
            progress.reported_at = now;
            let (percent, left) = (progress.percent(), progress.seconds_left(now));
            log::info!("Loading: {percent:.0}% done, about {left} s left");
        }
    }

    /// Lets clients at the data, all of which has reached the shards.
    pub fn end_loading(&self) {
        let Progress { started_at, keys_loaded, keys_expired, commands_replayed, .. } =
            *self.loading.progress.lock();
        let seconds = self.system.now().since(started_at) as f64 / 1000.0;
        let counts = match (keys_loaded, commands_replayed) {
            (_, 0) => format!("keys loaded: {keys_loaded}, expired: {keys_expired}"),
            (0, _) => format!("commands replayed: {commands_replayed}"),
            _ => format!("keys in the base: {keys_loaded}, commands replayed: {commands_replayed}"),
        };
        log::info!("Loaded in {seconds:.3} s; {counts}");
        self.saving.forget_changes();
        self.restrictions.set(Restriction::Loading, false);
        self.stir();
    }
}
