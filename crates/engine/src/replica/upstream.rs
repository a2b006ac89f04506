//! The engine as the task that keeps the link sees it. That task may wait for several of these
//! futures at once, but no other task may.

use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use parking_lot::Mutex;
use slotwise_config::Settings;
use slotwise_replication::link::{Batch, Greeting, Progress};
use slotwise_replication::{ReplicationId, StreamPoint};
use slotwise_store::UnixMillis;

use super::apply::{Inbox, needs_gate};
use super::{LinkState, LinkStatus, State};
use crate::exec::Exec;
use crate::journal::Position;
use crate::{Peer, Shared};

/// How many points of the stream are remembered until the AOF is synced up to them.
const MAX_UNSYNCED_POINTS: usize = 1024;

/// One generation's primary.
pub struct Upstream {
    pub(super) shared: Arc<Shared>,
    generation: u64,
    pub host: String,
    pub port: u16,
    durability: Mutex<Durability>,
}

/// How much of the stream the AOF has synced.
#[derive(Default)]
struct Durability {
    synced: Option<u64>,
    /// Once the journal is synced up to a position, the stream is up to its offset.
    unsynced: VecDeque<(Position, u64)>,
}

impl Shared {
    /// Waits until the server is a replica.
    pub async fn upstream(self: &Arc<Self>) -> Upstream {
        let found = self.until(|state| Some((state.generation, state.primary.clone()?)));
        let (generation, (host, port)) = found.await;
        Upstream { shared: self.clone(), generation, host, port, durability: Mutex::default() }
    }

    async fn until<T>(&self, mut look: impl FnMut(&mut State) -> Option<T>) -> T {
        poll_fn(|context| {
            let mut state = self.following.state.lock();
            let found = look(&mut state);
            if found.is_none() {
                state.waker = Some(context.waker().clone());
            }
            found.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The result of a decree.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        decree: impl FnOnce(&mut Exec<'_>) -> T + Send + 'static,
    ) -> T {
        let answer = Arc::new(Mutex::new(None));
        let slot = answer.clone();
        self.decree(move |exec| {
            let result = decree(exec);
            exec.core.shared.tell_link(|_| *slot.lock() = Some(result));
        });
        self.until(|_| answer.lock().take()).await
    }
}

impl Upstream {
    pub fn settings(&self) -> Arc<Settings> {
        self.shared.settings()
    }

    pub fn status(&self) -> LinkStatus {
        self.shared.link_status()
    }

    pub fn now(&self) -> UnixMillis {
        self.shared.system.now()
    }

    /// Waits until the role changes. From then on, the other futures may never be ready.
    pub async fn replaced(&self) {
        self.shared.until(|state| (state.generation != self.generation).then_some(())).await;
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> Option<R> {
        let mut state = self.shared.following.state.lock();
        (state.generation == self.generation).then(|| change(&mut state))
    }

    pub(super) async fn ask<T: Send + 'static>(
        &self,
        decree: impl FnOnce(&mut Exec<'_>) -> T + Send + 'static,
    ) -> T {
        let generation = self.generation;
        let answer = self.shared.ask(move |exec| {
            let is_current = exec.core.shared.following.state.lock().generation == generation;
            is_current.then(|| decree(exec))
        });
        match answer.await {
            Some(answer) => answer,
            None => pending().await,
        }
    }

    pub fn set_state(&self, new: LinkState) {
        self.change(|state| {
            self.shared.set_link_state(state, new);
            let status = &mut state.status;
            (status.snapshot_len, status.snapshot_read) = (None, 0);
            status.attempts += u64::from(new == LinkState::Connecting);
            status.all_attempts += u64::from(new == LinkState::Connecting);
        });
    }

    /// What to tell the primary, once all that an earlier connection brought is applied.
    pub async fn greeting(&self) -> Greeting {
        self.applied_until(Inbox::is_drained).await;
        *self.durability.lock() = Durability::default();
        // Behind the gate, the history has all that was written before the role changed.
        let offer = self.ask(|exec| exec.core.shared.stream_point()).await;
        let settings = self.settings();
        let port = match settings.replica_announce_port {
            0 if settings.tls_replication && settings.tls_port != 0 => settings.tls_port,
            0 => settings.port,
            announced => announced,
        };
        Greeting {
            user: settings.masteruser.clone(),
            password: settings.masterauth.clone(),
            port,
            address: settings.replica_announce_ip.clone(),
            offer,
            hands_over: self.change(|state| state.handover.is_some()) == Some(true),
        }
    }

    /// The primary has answered PSYNC, which ends a handover either way.
    pub async fn answered(&self, accepts: bool) {
        if let Some(handover) = self.change(|state| state.handover.take()).flatten() {
            self.ask(move |exec| handover(exec, accepts)).await;
        }
    }

    /// The stream goes on where the data is, under this id.
    pub async fn resume(&self, id: ReplicationId) {
        self.ask(move |exec| exec.core.shared.continue_history(id)).await;
    }

    pub async fn has_keys(&self) -> bool {
        self.ask(|exec| {
            let keys = &exec.bench.keys;
            (0..keys.dbs_in_use()).any(|db| keys.size(db).keys > 0)
        })
        .await
    }

    /// The stream flows from `point` on, over this connection.
    pub fn came_up(&self, peer: Peer, point: StreamPoint) {
        self.change(|state| {
            state.card = Some(self.shared.enrol_link(peer));
            state.status.read_offset = point.offset;
            self.shared.set_link_state(state, LinkState::Connected);
        });
    }

    /// Whether CLIENT KILL has picked the link.
    pub fn is_killed(&self) -> bool {
        let is_gone = |state: &mut State| Some(state.card.as_ref()?.is_gone.load(Relaxed));
        self.change(is_gone).flatten() == Some(true)
    }

    /// So many bytes have come from the primary.
    pub fn heard(&self, bytes: usize) {
        self.shared.stats[0].core.replication_input_bytes.add(bytes as u64);
        let now = self.now();
        self.change(|state| {
            state.status.last_contact = now;
            if let Some(card) = &state.card {
                let status = &mut *card.status.lock();
                status.last_active = now;
                status.traffic.reads += 1;
                status.traffic.input_bytes += bytes as u64;
            }
        });
    }

    pub fn snapshot_begins(&self, len: Option<u64>) {
        self.change(|state| state.status.snapshot_len = len);
    }

    pub fn snapshot_grew(&self, bytes: usize) {
        self.change(|state| state.status.snapshot_read += bytes as u64);
    }

    /// Has the batch applied after those before it.
    pub fn apply(&self, batch: Batch) {
        let needs_gate = needs_gate(&batch);
        self.change(|state| {
            state.status.read_offset = batch.end;
            if let Some(card) = &state.card {
                let status = &mut *card.status.lock();
                status.caller.db = batch.db;
                status.traffic.commands += batch.commands.len() as u64;
            }
            state.inbox.add(&self.shared, batch, needs_gate);
        });
    }

    /// Whether the cores keep up, so that more may be read.
    pub fn has_room(&self) -> bool {
        self.shared.following.state.lock().inbox.has_room()
    }

    /// Waits for a `test` that only the end of a round can make true.
    async fn applied_until(&self, test: impl Fn(&Inbox) -> bool) {
        let look = |state: &mut State| {
            let holds = test(&state.inbox);
            state.inbox.is_watched |= !holds;
            holds.then_some(())
        };
        self.shared.until(look).await;
    }

    pub async fn room(&self) {
        self.applied_until(Inbox::has_room).await;
    }

    /// Waits until the offset that has been applied is another.
    pub async fn applied_more(&self, than: u64) {
        self.applied_until(|_| self.shared.stream_offset() != than).await;
    }

    pub fn progress(&self) -> Progress {
        let applied = self.shared.stream_offset();
        let Durability { synced, unsynced } = &mut *self.durability.lock();
        if !self.settings().appendonly || !self.shared.is_link_up() {
            (*synced, *unsynced) = Default::default();
            return Progress { applied, synced: None };
        }
        let (end, kept) = self.shared.stage.lock().journal.sync_state();
        if unsynced.back().is_none_or(|(_, offset)| *offset < applied) {
            unsynced.truncate(MAX_UNSYNCED_POINTS - 1);
            unsynced.push_back((end, applied));
        }
        while let Some((_, offset)) = unsynced.pop_front_if(|(end, _)| *end <= kept) {
            *synced = Some(offset);
        }
        Progress { applied, synced: *synced }
    }
}
