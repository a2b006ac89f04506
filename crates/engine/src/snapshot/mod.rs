//! Snapshots without a fork, for any destination.
//!
//! A command that holds every shard makes the *cut*. From then on each core walks its shard in
//! slices, and a write to a key that the walk has not reached encodes the old value first. Both
//! feed a [`Spool`], which the holder of the [`Snapshot`] drains at its own pace: the walk rests
//! while the spool has enough, and writers wait while it is full.

mod format;
mod spool;
mod stream;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use format::{Encoder, Format, RdbOptions};
use parking_lot::Mutex;
use slotwise_commands::{Args, Result};
use slotwise_resp::Reply;
use slotwise_store::{Keeper, SlotMap};
pub(crate) use spool::Spool;
use spool::{Feeder, OnEnd};
pub use stream::Snapshot;

use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// How much one slice of a walk encodes, unless a single value is larger.
const SLICE_BYTES: usize = 64 << 10;
/// How long a command that waits for the consumer sleeps between looks.
const WAIT: Duration = Duration::from_micros(250);

pub(crate) struct Snapshots {
    /// The spool of the latest cut.
    latest: Mutex<Option<Arc<Spool>>>,
    /// For each shard, whether its walk may be unfinished. It goes on after a snapshot has failed,
    /// keeping nothing, since the next cut needs all marks alike.
    unwalked: Box<[AtomicBool]>,
}

impl Snapshots {
    pub fn new(map: SlotMap) -> Self {
        Self { latest: Mutex::default(), unwalked: map.shards().map(|_| false.into()).collect() }
    }

    /// The snapshot that has been cut and has not ended. There is one at most.
    pub fn running(&self) -> Option<Arc<Spool>> {
        self.latest.lock().clone().filter(|spool| !spool.has_ended())
    }
}

impl Shared {
    pub fn is_snapshotting(&self) -> bool {
        self.snapshots.running().is_some()
    }

    pub(crate) fn abandon_snapshot(&self) {
        self.snapshots.running().inspect(|spool| spool.abandon());
    }
}

impl Exec<'_> {
    /// Cuts a snapshot here, unless one is running. The command holds every shard, and hands the
    /// result to a consumer. `on_end` is called once, on any thread, with the consumer's outcome
    /// (the size in bytes), or with `Interrupted` after [`Spool::abandon`].
    pub fn start_snapshot(
        &mut self,
        format: Box<dyn Format>,
        on_end: impl FnOnce(&Shared, io::Result<u64>) + Send + 'static,
    ) -> Option<Snapshot> {
        if self.core.shared.is_snapshotting() {
            return None;
        }
        while self.bench.keys.walk(usize::MAX) {}
        let spool = self.new_spool(Box::new(on_end));
        self.bench.keys.cut(|db| Box::new(spool.feeder(db, format.encoder())));
        spool.close();
        let shared = &self.core.shared;
        *shared.snapshots.latest.lock() = Some(spool.clone());
        shared.snapshots.unwalked.iter().for_each(|flag| flag.store(true, Ordering::Release));
        shared.stir();
        Some(Snapshot::new(spool, format))
    }

    /// Encodes all the data for `consumer` and waits for its outcome, while the command holds every
    /// shard. It needs no cut, so another snapshot may be running.
    pub fn snapshot_now(
        &mut self,
        format: Box<dyn Format>,
        consumer: impl FnOnce(Snapshot),
    ) -> io::Result<u64> {
        let outcome = Arc::new(Mutex::new(None));
        let report = outcome.clone();
        let spool = self.new_spool(Box::new(move |_, result| *report.lock() = Some(result)));
        let (keys, system) = (&self.bench.keys, &self.core.shared.system);
        let feeders: Vec<(usize, Feeder)> = (0..keys.dbs_in_use())
            .filter(|db| keys.size(*db).keys > 0)
            .map(|db| (db, spool.feeder(db, format.encoder())))
            .collect();
        spool.close();
        consumer(Snapshot::new(spool.clone(), format));
        for (db, mut feeder) in feeders {
            // It fails only once the consumer has.
            let _ = keys.try_for_each(db, |item| {
                while !spool.wants_more() {
                    system.sleep(WAIT);
                }
                feeder.keep(item);
                if spool.has_ended() { Err(()) } else { Ok(()) }
            });
            Box::new(feeder).finish();
        }
        loop {
            if let Some(outcome) = outcome.lock().take() {
                return outcome;
            }
            system.sleep(WAIT);
        }
    }

    fn new_spool(&self, on_end: OnEnd) -> Arc<Spool> {
        let keys = &self.bench.keys;
        assert_eq!(keys.shards().len(), self.core.shared.map.shard_count(), "a cut needs all");
        let total = (0..keys.dbs_in_use()).map(|db| keys.size(db).keys).sum();
        Spool::new(&self.core.shared, total, on_end)
    }
}

static WALK: Entry = Entry::errand(declare("walk", 1, Handler::Ordered(walk)));

fn walk(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    if !exec.bench.keys.walk(SLICE_BYTES) {
        exec.core.shared.snapshots.unwalked[exec.core.id.index()].store(false, Ordering::Release);
    }
    exec.core.chore_done();
    Ok(())
}

impl Core {
    /// The errand that walks a slice of this core's shard, if one is wanted now.
    pub(crate) fn walk_chore(&self) -> Option<&'static Entry> {
        let snapshots = &self.shared.snapshots;
        let is_wanted = snapshots.unwalked[self.id.index()].load(Ordering::Acquire)
            && snapshots.running().is_none_or(|spool| spool.wants_more());
        is_wanted.then_some(&WALK)
    }
}
