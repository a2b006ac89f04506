//! The replicas: how far each has got, and when one is dropped.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_store::UnixMillis;

use super::transfer::Place;
use super::{State, Wishes, millis};
use crate::Shared;
use crate::client::{Card, ClientId};
use crate::message::Body;
use crate::restrictions::Restriction;

pub(super) enum Phase {
    /// For a snapshot, since then.
    Waiting(UnixMillis),
    Receiving(Place),
    /// It has been sent a snapshot whose end it knows by a mark. It would miss that if more
    /// followed, so the stream waits for its first acknowledgement.
    Loading,
    Online,
}

pub(super) struct Replica {
    pub card: Arc<Card>,
    pub wishes: Wishes,
    pub phase: Phase,
    /// What it is to be sent before all else.
    pub outbox: Vec<u8>,
    /// How much of the stream it has been given. Absent while it needs none kept.
    pub given: Option<u64>,
    /// How much it has said that it has applied, and how much it has synced to its AOF.
    pub applied: Option<u64>,
    pub synced: Option<u64>,
    /// Whether its core must be told when there is more for it.
    pub is_hungry: bool,
    /// When it last sent something, or took a chunk of its snapshot.
    pub heard_at: UnixMillis,
    pub bytes_heard: u64,
    /// When it was last told that its snapshot is still to come.
    pub reassured_at: UnixMillis,
    over_soft_limit: Option<UnixMillis>,
}

impl Replica {
    pub fn new(card: Arc<Card>, wishes: Wishes, now: UnixMillis) -> Self {
        Self {
            card,
            wishes,
            phase: Phase::Waiting(now),
            outbox: Vec::new(),
            given: None,
            applied: None,
            synced: None,
            is_hungry: false,
            heard_at: now,
            bytes_heard: 0,
            reassured_at: now,
            over_soft_limit: None,
        }
    }

    /// Where it says that it listens, or else where it has connected from.
    pub fn host(&self) -> &str {
        self.wishes.host.as_deref().unwrap_or_else(|| {
            let address = &self.card.peer.address;
            address.rsplit_once(':').map_or(&**address, |(host, _)| host).trim_matches(['[', ']'])
        })
    }

    pub fn is_online(&self) -> bool {
        matches!(self.phase, Phase::Loading | Phase::Online)
    }

    /// Whether it will ever say how far it has got.
    pub fn acknowledges(&self) -> bool {
        !self.wishes.is_old && !self.wishes.is_snapshot_only
    }

    /// In seconds.
    pub fn lag(&self, now: UnixMillis) -> u64 {
        now.since(self.heard_at).max(0) as u64 / 1000
    }

    pub fn wake(&mut self, shared: &Shared) {
        self.is_hungry = false;
        shared.send(self.card.handle.core, Body::Feed);
    }

    /// The memory that is held for its sake, with the stream at `offset`.
    pub fn buffered(&self, offset: u64) -> usize {
        let unsent = self.given.map_or(0, |given| (offset - given) as usize);
        match &self.phase {
            Phase::Receiving(place) => unsent + place.transfer.old_values(),
            _ => unsent,
        }
    }
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.wishes.port {
            0 => f.write_str(&self.card.peer.address),
            port => write!(f, "{}:{port}", self.host()),
        }
    }
}

impl State {
    pub(super) fn replica(&mut self, id: ClientId) -> Option<&mut Replica> {
        self.replicas.iter_mut().find(|replica| replica.card.handle.id == id)
    }

    /// Closes the connection of each replica for which `reason` gives one.
    pub(super) fn drop_replicas(
        &mut self,
        shared: &Shared,
        mut reason: impl FnMut(&mut Replica) -> Option<&'static str>,
    ) {
        let count = self.replicas.len();
        self.replicas.retain_mut(|replica| {
            let Some(reason) = reason(replica) else { return true };
            log::warn!("Dropping the replica {replica}: {reason}");
            shared.disconnect(replica.card.handle);
            false
        });
        if self.replicas.len() < count {
            self.replicas_changed(shared);
        }
    }

    /// Forgets the replicas whose connections are closing.
    pub(super) fn forget_gone(&mut self, shared: &Shared) {
        let gone = self.replicas.extract_if(.., |replica| replica.card.is_gone.load(Relaxed));
        if gone.inspect(|replica| log::info!("The replica {replica} has gone")).count() > 0 {
            self.replicas_changed(shared);
        }
    }

    fn replicas_changed(&mut self, shared: &Shared) {
        self.needed_at = shared.system.now();
        self.trim(shared);
        self.judge_health(shared);
        shared.watch_replicas();
    }

    /// Drops those that are past `client-output-buffer-limit`. A limit below the backlog's size
    /// would save no memory, and would drop a replica that has just resumed.
    pub(super) fn enforce_limits(&mut self, shared: &Shared) {
        let (limit, offset) =
            (self.settings.client_output_buffer_limit.replica, self.history.offset());
        let free = self.settings.repl_backlog_size;
        let is_over =
            |bytes: usize, limit: usize| limit > 0 && bytes >= limit.max(free.saturating_add(1));
        let count = self.replicas.len();
        self.drop_replicas(shared, |replica| {
            let bytes = replica.buffered(offset);
            let now = is_over(bytes, limit.soft).then(|| shared.system.now());
            replica.over_soft_limit = now.map(|now| replica.over_soft_limit.unwrap_or(now));
            let time_over = now.zip(replica.over_soft_limit).map(|(now, since)| now.since(since));
            let is_late = time_over.is_some_and(|time| time > millis(limit.soft_seconds));
            (is_late || is_over(bytes, limit.hard))
                .then_some("it is too far behind; see client-output-buffer-limit")
        });
        self.counts.dropped_at_limit += (count - self.replicas.len()) as u64;
    }

    /// How many replicas count for `min-replicas-to-write`, if that is in force.
    pub(super) fn healthy_replicas(&self, now: UnixMillis) -> Option<usize> {
        let (wanted, max_lag) =
            (self.settings.min_replicas_to_write, self.settings.min_replicas_max_lag);
        let is_healthy =
            |it: &&Replica| it.is_online() && it.acknowledges() && it.lag(now) <= max_lag;
        (wanted > 0 && max_lag > 0).then(|| self.replicas.iter().filter(is_healthy).count())
    }

    /// Has writes refused for as long as too few replicas are healthy.
    pub(super) fn judge_health(&self, shared: &Shared) {
        let healthy = self.healthy_replicas(shared.system.now());
        let are_few = self.settings.replicaof.is_none()
            && healthy.is_some_and(|healthy| healthy < self.settings.min_replicas_to_write);
        if shared.restrictions.has(Restriction::FewReplicas) != are_few {
            shared.restrictions.set(Restriction::FewReplicas, are_few);
        }
    }
}
