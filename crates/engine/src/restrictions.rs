//! States of the server in which some commands are refused or must wait. They share one word, so
//! that planning tests for all of them at once.

use std::sync::atomic::{AtomicU32, Ordering};

use slotwise_commands::{Error, Flags, Result};
use slotwise_resp::ArgRange;

use crate::Core;
use crate::order::Lane;
use crate::plan::Planner;
use crate::registry::Entry;

/// How long a writer that is held back waits before it asks again.
pub(crate) const HOLD_MILLIS: i64 = 1;

pub(crate) const LOADING: Error = Error::new("LOADING Redis is loading the dataset in memory");
pub(crate) const DATABASE_FULL: &str = "OOM command not allowed when a database is at its size limit on one shard. Delete keys, or \
     restart with more shards.";
const FEW_REPLICAS: &str = "NOREPLICAS Not enough good replicas to write.";
const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently \
    unable to persist to disk. Commands that may modify the data set are disabled, because this \
    instance is configured to report errors during writes if RDB snapshotting fails \
    (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB \
    error.";
const SAVE_FAILED_FOR_SCRIPT: &str = "MISCONF Redis is configured to save RDB snapshots, but it's \
    currently unable to persist to disk. Writable scripts are blocked. Use 'no-writes' flag for \
    read only scripts.";
const AOF_FAILED_FOR_SCRIPT: &str = "MISCONF Redis is configured to persist data to AOF, but it's \
    currently unable to persist to disk. Writable scripts are blocked. Use 'no-writes' flag for \
    read only scripts. AOF error: ";

#[derive(Clone, Copy)]
pub(crate) enum Restriction {
    Loading = 1 << 0,
    /// The last background save failed, and no save has succeeded since.
    SaveFailed = 1 << 1,
    AofFailed = 1 << 2,
    Replica = 1 << 3,
    /// Fewer are healthy than `min-replicas-to-write`.
    FewReplicas = 1 << 5,
    /// FAILOVER needs the stream to stand still, so not even a read deletes an expired key.
    FailingOver = 1 << 6,
    /// MIGRATE has keys on their way.
    Migrating = 1 << 7,
}

/// The bits from this one up count the shards on which a database is full.
const ONE_FULL: u32 = 1 << 8;
/// And from this one up, the buffers that are holding writers back.
const ONE_HOLD: u32 = 1 << 18;

#[derive(Default)]
pub(crate) struct Restrictions(AtomicU32);

impl Restrictions {
    #[inline]
    pub fn any(&self) -> bool {
        self.0.load(Ordering::Acquire) != 0
    }

    pub fn has(&self, restriction: Restriction) -> bool {
        self.0.load(Ordering::Acquire) & restriction as u32 != 0
    }

    pub fn set(&self, restriction: Restriction, holds: bool) {
        match holds {
            true => self.0.fetch_or(restriction as u32, Ordering::AcqRel),
            false => self.0.fetch_and(!(restriction as u32), Ordering::AcqRel),
        };
    }

    /// Makes writers wait, unstamped, while a buffer `is_full`. `holds` is the buffer's own note.
    pub fn hold_writers(&self, holds: &mut bool, is_full: bool) {
        self.count(ONE_HOLD, holds, is_full);
    }

    fn count(&self, one: u32, is_counted: &mut bool, counts: bool) {
        match (std::mem::replace(is_counted, counts), counts) {
            (false, true) => _ = self.0.fetch_add(one, Ordering::AcqRel),
            (true, false) => _ = self.0.fetch_sub(one, Ordering::AcqRel),
            _ => {}
        }
    }

    pub fn is_a_database_full(&self) -> bool {
        self.0.load(Ordering::Acquire) % ONE_HOLD >= ONE_FULL
    }

    pub fn are_writers_held(&self) -> bool {
        self.0.load(Ordering::Acquire) >= ONE_HOLD
    }
}

impl Core {
    /// Notes whether one of the shard's databases is about to run out of handles.
    #[cold]
    pub(crate) fn pages_changed(&self, Lane { shard, observers, .. }: &mut Lane) {
        observers.page_bytes = shard.page_bytes();
        let is_full = shard.has_db_of(self.shared.system.database_ceiling());
        self.shared.restrictions.count(ONE_FULL, &mut observers.is_full, is_full);
    }

    /// The error for a write, if the disk has failed. A script asks before its first write.
    pub(crate) fn disk_error(&self) -> Option<String> {
        let settings = &self.policy.settings;
        let is_refused = self.shared.restrictions.has(Restriction::SaveFailed)
            && settings.stop_writes_on_bgsave_error
            && !settings.save.is_empty();
        is_refused.then(|| SAVE_FAILED.into()).or_else(|| {
            Some(format!("MISCONF Errors writing to the AOF file: {}", self.aof_error()?))
        })
    }

    /// The error for a write, if too few replicas would get it. A script asks before its first.
    pub(crate) fn replicas_error(&self) -> Option<&'static str> {
        self.shared.restrictions.has(Restriction::FewReplicas).then_some(FEW_REPLICAS)
    }

    fn aof_error(&self) -> Option<String> {
        let has_failed = self.shared.restrictions.has(Restriction::AofFailed);
        has_failed.then(|| self.shared.aof.lock().status.write_error.clone())?
    }

    /// Refuses a script whose flags say that it may write, if the disk or the replicas have failed.
    pub(crate) fn check_disk_for_script(&self) -> Result<()> {
        match (self.disk_error(), self.aof_error()) {
            (None, _) => self.replicas_error().map_or(Ok(()), |error| Err(Error::new(error))),
            (_, None) => Err(Error::new(SAVE_FAILED_FOR_SCRIPT)),
            (_, Some(cause)) => Err(Error::text(format_args!("{AOF_FAILED_FOR_SCRIPT}{cause}"))),
        }
    }
}

impl Planner<'_> {
    /// Refuses the command if a restriction says so. Gives `false` if its client was parked.
    #[cold]
    pub fn passes_restrictions(&mut self, entry: &Entry, request: ArgRange) -> Result<bool> {
        let (flags, common_flags) = self.unit_of(entry, request).flags();
        // PING fails too, so that health checks notice.
        if (flags.contains(Flags::WRITE) || entry.name == "ping")
            && let Some(error) = self.core.disk_error()
        {
            return Err(Error::text(error));
        }
        if let Some(error) = self.core.replicas_error().filter(|_| flags.contains(Flags::WRITE)) {
            return Err(Error::new(error));
        }
        let restrictions = &self.core.shared.restrictions;
        if restrictions.has(Restriction::Replica) {
            self.core.check_role(flags, common_flags)?;
        }
        if restrictions.has(Restriction::Loading) && !common_flags.contains(Flags::LOADING) {
            return Err(LOADING);
        }
        if flags.contains(Flags::DENYOOM) && restrictions.is_a_database_full() {
            return Err(Error::new(DATABASE_FULL));
        }
        let must_wait = restrictions.are_writers_held()
            && flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE);
        if must_wait {
            self.pause_until(self.core.now.plus(HOLD_MILLIS));
        }
        Ok(!must_wait)
    }
}
