//! The server's history: how rounds extend it, and what a change of role does to it.
//!
//! A primary records the journal from its first replica on. A replica records its primary's bytes
//! as they came, and never its own writes, so that offsets agree along a chain.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use slotwise_replication::{Backlog, History, ReplicationId, StreamPoint};
use slotwise_script::Propagation;

use super::replicas::{Phase, Replica};
use super::{Mode, State};
use crate::Shared;
use crate::exec::Exec;
use crate::journal::{Passage, write_select};

/// The primary's bytes for a round of replayed commands.
#[derive(Clone, Debug, Default)]
pub struct Relay {
    pub bytes: Bytes,
    /// The database that they leave selected.
    pub db: usize,
}

pub(super) fn random_id() -> ReplicationId {
    let mut entropy = [0; _];
    getrandom::getrandom(&mut entropy).expect("the kernel has random bytes");
    ReplicationId::of_entropy(entropy)
}

impl State {
    /// Appends a round's commands.
    pub(crate) fn record(&mut self, shared: &Shared, passage: &Passage) {
        if shared.primary.mode() != Mode::Recording {
            return;
        }
        if let Some(db) = passage.first_db.filter(|db| self.history.db != Some(*db)) {
            let mut select = Vec::new();
            write_select(&mut select, db);
            self.history.append(&select);
        }
        self.history.db = passage.last_db;
        self.extend(shared, &passage.bytes);
        shared.primary.written_to.store(self.history.offset(), Ordering::Relaxed);
    }

    pub(crate) fn relay(&mut self, shared: &Shared, Relay { bytes, db }: &Relay) {
        if shared.primary.mode() == Mode::Relaying {
            self.history.db = Some(*db);
            self.extend(shared, bytes);
        }
    }

    pub(super) fn extend(&mut self, shared: &Shared, bytes: &[u8]) {
        self.history.append(bytes);
        self.stream_changed(shared);
    }

    /// Tells those who follow the stream, and frees what nobody needs.
    pub(super) fn stream_changed(&mut self, shared: &Shared) {
        shared.primary.offset.store(self.history.offset(), Ordering::Release);
        let is_due =
            |replica: &&mut Replica| replica.is_hungry && matches!(replica.phase, Phase::Online);
        self.replicas.iter_mut().filter(is_due).for_each(|replica| replica.wake(shared));
        self.enforce_limits(shared);
        self.trim(shared);
    }

    /// What is kept only for slow replicas does not count towards `maxmemory`: evicting keys for
    /// it would add to the stream, and so to that.
    pub(super) fn trim(&mut self, shared: &Shared) {
        let size = self.settings.repl_backlog_size;
        self.history.trim(size, self.replicas.iter().filter_map(|replica| replica.given).min());
        let counted = self.history.backlog().map_or(0, Backlog::memory).min(size);
        shared.ledger.backlog.post(&mut self.posted_bytes, counted, 0);
    }

    pub(super) fn replace_history(&mut self, shared: &Shared, history: History) {
        self.drop_replicas(shared, |it| it.given.map(|_| "the data that it copies is replaced"));
        (self.history, self.asked_at) = (history, None);
        self.stream_changed(shared);
    }

    /// The replicas come back at once, resume, and so learn the name.
    fn rename_history(&mut self, shared: &Shared, id: ReplicationId) {
        self.drop_replicas(shared, |it| it.given.map(|_| "the history has a new id"));
        self.history.rename(id);
    }
}

/// The calls of the link to a primary.
impl Shared {
    /// The end of the history, unless it is not recorded.
    pub(crate) fn stream_point(&self) -> Option<StreamPoint> {
        self.primary.state.lock().history.point()
    }

    #[inline]
    pub(crate) fn stream_offset(&self) -> u64 {
        self.primary.offset.load(Ordering::Acquire)
    }

    /// From now on only a primary's bytes extend the history.
    pub(crate) fn follow_primary(&self) {
        let mut state = self.primary.state.lock();
        state.is_upstream_up = false;
        self.primary.set_mode(Mode::Relaying);
    }

    /// A replica takes on replicas of its own only while it is in step with its primary.
    pub(crate) fn set_upstream_up(&self, is_up: bool) {
        self.primary.state.lock().is_upstream_up = is_up;
    }

    /// The data is about to be replaced, and then belongs to no history. Its offset is 0, since
    /// Sentinel promotes the replica with the highest.
    pub(crate) fn forget_history(&self) {
        let mut state = self.primary.state.lock();
        state.drop_replicas(self, |_| Some("this server needs a full sync itself"));
        state.replace_history(self, History::new(random_id(), 0));
    }

    /// The data is that of another server at `point`.
    pub(crate) fn adopt_history(&self, point: StreamPoint) {
        let mut state = self.primary.state.lock();
        self.primary.set_mode(Mode::Relaying);
        state.replace_history(self, History::from_point(point));
    }

    /// The primary goes on from where the history ends, and calls it `id`.
    pub(crate) fn continue_history(&self, id: ReplicationId) {
        let mut state = self.primary.state.lock();
        if id != state.history.id() {
            state.rename_history(self, id);
        }
    }

    /// The server's own writes extend the history from now on, under a new name. No round may be
    /// in flight.
    pub(crate) fn promote_history(&self) {
        let mut state = self.primary.state.lock();
        state.rename_history(self, random_id());
        state.needed_at = self.system.now();
        state.history.db = None;
        let is_recorded = state.history.backlog().is_some();
        self.primary.set_mode(if is_recorded { Mode::Recording } else { Mode::Off });
        self.watch_replicas();
    }
}

impl Exec<'_> {
    /// Where the data is in the history, if that is known. The command holds all shards.
    pub fn stream_point(&mut self) -> Option<StreamPoint> {
        // A primary's bytes join the history only once their whole round has run.
        let is_settled = self.core.shared.primary.mode() != Mode::Off
            && !self.bench.keys.is_replaying()
            && !self.has_diverged()
            && self.settle_journal();
        self.core.shared.stream_point().filter(|_| is_settled)
    }
}

/// For a command that holds the gate, and may have writes before and after it in its round.
impl Exec<'_> {
    pub fn follow_primary(&mut self) {
        self.hand_in_records();
        self.core.shared.follow_primary();
        self.bench.journal_for(self.bench.scribe.readers - Propagation::REPLICAS);
    }

    pub fn promote_history(&mut self) {
        self.core.shared.promote_history();
        if self.core.shared.primary.mode() == Mode::Recording {
            self.bench.journal_for(self.bench.scribe.readers | Propagation::REPLICAS);
        }
    }
}
