//! The snapshot file: when it is saved, and what is known of the last save.

mod commands;
mod shutdown;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use commands::COMMANDS;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
pub(crate) use shutdown::{SHUTDOWN, StopOptions};
use slotwise_commands::{Args, Result};
use slotwise_resp::Reply;
use slotwise_store::{ShardId, SlotMap, UnixMillis};

use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};
use crate::restrictions::Restriction;
use crate::snapshot::{RdbOptions, Snapshot, Spool};
use crate::{Core, Shared};

/// How long save points rest after a failure.
const RETRY_MILLIS: i64 = 5000;
/// How often the changes are counted, once a save point's time has passed.
const CHECK_MILLIS: i64 = 250;

pub(crate) struct Saving {
    /// How many changes each core has made, as of the last part that it ran.
    changes: Box<[CachePadded<AtomicU64>]>,
    pub status: Mutex<Status>,
}

#[derive(Default)]
pub(crate) struct Status {
    /// The count of changes that the file holds.
    saved_changes: u64,
    pub saved_at: UnixMillis,
    /// The background save that is running.
    background: Option<Arc<Spool>>,
    /// When the latest background save began, and how long the last to end took.
    pub started_at: UnixMillis,
    pub last_millis: Option<i64>,
    is_scheduled: bool,
    pub saves: u64,
    pub consecutive_failures: u64,
    /// A signal has asked for a last save; if `true`, the server stops even if that fails.
    stop_request: Option<bool>,
}

impl Status {
    pub fn is_saving(&self) -> bool {
        self.background.is_some()
    }
}

impl Saving {
    pub fn new(map: SlotMap, now: UnixMillis) -> Self {
        let status = Status { saved_at: now, ..Status::default() }.into();
        Self { changes: map.shards().map(|_| CachePadded::default()).collect(), status }
    }

    /// Called before the core gives its shards back, so that a cut finds the sum exact.
    #[inline]
    pub fn post_changes(&self, core: ShardId, count: u64) {
        self.changes[core.index()].store(count, Relaxed);
    }

    fn changes(&self) -> u64 {
        self.changes.iter().map(|count| count.load(Relaxed)).sum()
    }

    pub fn reset_statistics(&self) {
        let mut status = self.status.lock();
        (status.saves, status.consecutive_failures) = (0, 0);
    }

    /// Takes the data as it is now to be that of the file, which has just been loaded.
    pub fn forget_changes(&self) {
        self.status.lock().saved_changes = self.changes();
    }
}

impl Shared {
    /// Notes that the file holds the data as it was after so many `changes`.
    fn saved(&self, changes: u64, size: u64) {
        log::info!("Saved the snapshot: {size} bytes");
        let mut status = self.saving.status.lock();
        status.saved_changes = status.saved_changes.max(changes);
        status.saved_at = self.system.now();
        status.consecutive_failures = 0;
        self.restrictions.set(Restriction::SaveFailed, false);
    }

    fn background_save_ended(&self, changes: u64, outcome: io::Result<u64>) {
        match outcome {
            Ok(size) => self.saved(changes, size),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                log::info!("The background save was given up");
            }
            Err(error) => {
                log::warn!("The background save failed: {error}");
                self.saving.status.lock().consecutive_failures += 1;
                self.restrictions.set(Restriction::SaveFailed, true);
            }
        }
        let mut status = self.saving.status.lock();
        status.last_millis = Some(self.system.now().since(status.started_at));
        status.background = None;
    }

    fn abandon_background_save(&self) {
        let spool = self.saving.status.lock().background.clone();
        spool.inspect(|spool| spool.abandon());
    }
}

/// All of these are for commands that hold every shard.
impl Exec<'_> {
    fn changes(&self) -> u64 {
        self.core.shared.saving.post_changes(self.core.id, self.bench.keys.changes.count);
        self.core.shared.saving.changes()
    }

    pub fn unsaved_changes(&self) -> u64 {
        let changes = self.changes();
        changes.saturating_sub(self.core.shared.saving.status.lock().saved_changes)
    }

    /// What hands a snapshot to the disk, to become the snapshot file.
    fn file_writer(&self) -> impl FnOnce(Snapshot) + use<> {
        let (system, settings) = (self.core.shared.system.clone(), &self.core.policy.settings);
        let (path, settings) = (settings.dir.join(&settings.dbfilename), settings.clone());
        move |snapshot| system.write_snapshot(snapshot, path, &settings)
    }

    fn file_options(&mut self) -> RdbOptions {
        RdbOptions { point: self.stream_point(), ..RdbOptions::default() }
    }

    /// Returns `false` if a snapshot is running already.
    fn start_background_save(&mut self) -> bool {
        let options = self.file_options();
        let (changes, format) = (self.changes(), self.rdb_format(options));
        let on_end = move |shared: &Shared, outcome| shared.background_save_ended(changes, outcome);
        let Some(snapshot) = self.start_snapshot(format, on_end) else { return false };
        log::info!("Saving in the background");
        let mut status = self.core.shared.saving.status.lock();
        (status.background, status.started_at) = (Some(snapshot.spool()), self.bench.keys.now());
        status.is_scheduled = false;
        status.saves += 1;
        drop(status);
        self.file_writer()(snapshot);
        true
    }

    /// Saves while every client waits, in place of a background save. Returns whether it worked.
    pub fn save(&mut self) -> bool {
        let options = self.file_options();
        self.save_with(options)
    }

    fn save_with(&mut self, options: RdbOptions) -> bool {
        self.core.shared.abandon_background_save();
        let (changes, format, writer) =
            (self.changes(), self.rdb_format(options), self.file_writer());
        let outcome = self.snapshot_now(format, writer);
        outcome
            .map(|size| self.core.shared.saved(changes, size))
            .inspect_err(|error| log::warn!("The save failed: {error}"))
            .is_ok()
    }

    /// After FLUSHALL, a restart must not bring back what the file holds or is about to.
    pub fn flushed_all(&mut self) {
        self.core.shared.abandon_background_save();
        let is_loading = self.core.shared.is_loading();
        if !self.core.policy.settings.save.is_empty() && !is_loading {
            // The history does not have the running command yet.
            self.save_with(RdbOptions::default());
        }
    }
}

static SAVE_POINT: Entry =
    Entry::errand(declare("save-point", 1, Handler::Ordered(save_point)).on_all_shards());

fn save_point(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    // A client may have saved since this was planned.
    if exec.core.save_chore().is_ok() {
        exec.start_background_save();
    }
    exec.core.chore_done();
    Ok(())
}

impl Core {
    /// The errand that starts a background save, if one is due; or else when to ask again.
    pub(crate) fn save_chore(&self) -> std::result::Result<&'static Entry, UnixMillis> {
        let shared = &self.shared;
        // The cores are stirred when a snapshot or a load ends.
        if self.id != ShardId::FIRST || shared.is_snapshotting() || shared.lacks_data() {
            return Err(UnixMillis::NEVER);
        }
        let status = shared.saving.status.lock();
        if status.is_saving() {
            return Err(UnixMillis::NEVER);
        }
        let unsaved = shared.saving.changes().saturating_sub(status.saved_changes);
        let rested_at = match shared.restrictions.has(Restriction::SaveFailed) {
            true => status.started_at.plus(RETRY_MILLIS),
            false => UnixMillis(0),
        };
        let points = self.policy.settings.save.iter().map(|&(seconds, changes)| {
            let millis = seconds.saturating_mul(1000).try_into().unwrap_or(i64::MAX);
            let earliest = if unsaved >= changes { self.now } else { self.now.plus(CHECK_MILLIS) };
            status.saved_at.plus(millis).max(earliest).max(rested_at)
        });
        match points.min().unwrap_or(UnixMillis::NEVER) {
            due if due <= self.now || status.is_scheduled => Ok(&SAVE_POINT),
            due => Err(due),
        }
    }
}
