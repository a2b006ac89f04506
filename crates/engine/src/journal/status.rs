//! What the engine and the AOF's keeper know of each other, besides the journal itself: the
//! keeper's status, and its order for a new base.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use slotwise_commands::{Args, Result};
use slotwise_resp::Reply;
use slotwise_script::Propagation;
use slotwise_store::{ShardId, UnixMillis};

use super::Milestone;
use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};
use crate::restrictions::Restriction;
use crate::snapshot::{RdbOptions, Spool};
use crate::{Core, Shared};

#[derive(Clone, Debug, Default)]
pub struct AofStatus {
    /// Why writes are refused.
    pub write_error: Option<String>,
    /// The bytes of the live files: now, and after the start or the latest rewrite.
    pub size: u64,
    pub base_size: u64,
    pub unwritten: usize,
    pub is_syncing: bool,
    /// Whether the AOF was switched on, and its first rewrite is not over.
    pub lacks_base: bool,
    /// BGREWRITEAOF was called, and the keeper has yet to act.
    pub is_rewrite_asked: bool,
    pub rewrite_began: Option<UnixMillis>,
    pub last_rewrite_millis: Option<i64>,
    pub rewrites: u64,
    pub last_rewrite_failed: bool,
    /// Since the last that succeeded, or CONFIG RESETSTAT.
    pub rewrite_failures: u64,
}

/// The keeper's wish for a snapshot, whose cut the journal is to show.
pub struct BaseOrder {
    pub number: u64,
    pub path: PathBuf,
    /// Otherwise it is written as commands.
    pub is_rdb: bool,
}

#[derive(Default)]
pub(crate) struct Aof {
    pub status: AofStatus,
    /// It waits here while another snapshot runs.
    order: Option<BaseOrder>,
    spool: Option<Arc<Spool>>,
    /// The number of the latest order to end, and the size of its base.
    outcome: Option<(u64, io::Result<u64>)>,
}

impl Shared {
    pub fn change_aof_status<R>(&self, change: impl FnOnce(&mut AofStatus) -> R) -> R {
        let status = &mut self.aof.lock().status;
        let result = change(status);
        if self.restrictions.has(Restriction::AofFailed) != status.write_error.is_some() {
            self.restrictions.set(Restriction::AofFailed, status.write_error.is_some());
        }
        result
    }

    pub fn order_base(&self, order: BaseOrder, now: UnixMillis) {
        let mut aof = self.aof.lock();
        aof.order = Some(order);
        (aof.status.is_rewrite_asked, aof.status.rewrite_began) = (false, Some(now));
        aof.status.rewrites += 1;
        self.stir();
    }

    /// The outcome of the order with this number, once it is known. The keeper is woken for it.
    pub fn take_base(&self, number: u64) -> Option<io::Result<u64>> {
        self.aof.lock().outcome.take_if(|(ended, _)| *ended == number).map(|(_, outcome)| outcome)
    }

    pub fn cancel_base(&self) {
        let mut aof = self.aof.lock();
        let (_, spool) = (aof.order.take(), aof.spool.take());
        drop(aof);
        spool.inspect(|spool| spool.abandon());
    }

    /// Whether stopping now would lose data that the AOF is yet to hold. That is logged.
    pub(crate) fn must_finish_base(&self) -> bool {
        let must = self.aof.lock().status.lacks_base && !self.is_loading();
        if must {
            log::warn!("Not shutting down, since the AOF's first base is not complete; FORCE does");
        }
        must
    }

    /// Whether a rewrite is under way, and whether one waits for another snapshot to end.
    pub(crate) fn rewrite_state(&self) -> (bool, bool) {
        let (is_snapshotting, aof) = (self.is_snapshotting(), self.aof.lock());
        let AofStatus { is_rewrite_asked, rewrite_began, lacks_base, .. } = aof.status;
        let waits = is_snapshotting && (is_rewrite_asked || aof.order.is_some());
        let runs = !waits && (is_rewrite_asked || rewrite_began.is_some());
        (runs, waits || (lacks_base && !runs))
    }
}

static CUT_BASE: Entry =
    Entry::errand(declare("cut-base", 1, Handler::Ordered(cut_base)).on_all_shards());

fn cut_base(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.core.chore_done();
    let shared = exec.core.shared.clone();
    // A client may have begun a save since this was planned. None can now, as all shards are held.
    let is_free = !shared.is_snapshotting();
    let mut aof = shared.aof.lock();
    let Some(BaseOrder { number, path, is_rdb }) = aof.order.take_if(|_| is_free) else {
        return Ok(());
    };
    let on_end = move |shared: &Shared, outcome| {
        let mut aof = shared.aof.lock();
        (aof.outcome, aof.spool) = (Some((number, outcome)), None);
        shared.system.wake_keeper();
    };
    let options = RdbOptions { is_aof_base: true, ..RdbOptions::default() };
    let format = if is_rdb { exec.rdb_format(options) } else { exec.plain_format() };
    let snapshot = exec.start_snapshot(format, on_end).expect("no other is running");
    aof.spool = Some(snapshot.spool());
    drop(aof);
    if exec.bench.scribe.readers.contains(Propagation::AOF) {
        exec.journal_milestone(Milestone::Cut(number));
    }
    let mut settings = (*exec.core.policy.settings).clone();
    settings.rdb_save_incremental_fsync = settings.aof_rewrite_incremental_fsync;
    shared.system.write_snapshot(snapshot, path, &settings);
    Ok(())
}

impl Core {
    /// The errand that cuts the AOF's new base, if that is ordered and can be done now.
    pub(crate) fn base_chore(&self) -> Option<&'static Entry> {
        let is_due = self.id == ShardId::FIRST
            && !self.shared.is_snapshotting()
            && !self.shared.is_replacing_data()
            && self.shared.aof.lock().order.is_some();
        is_due.then_some(&CUT_BASE)
    }
}
