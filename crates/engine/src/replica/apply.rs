//! Applies the primary's stream.
//!
//! The first core makes a round of each batch, whose parts run on all cores. A round takes its
//! stamps in one step and a batch holds only whole units, so a reader sees a prefix of the stream
//! that parts no transaction. The stream waits whenever a writer would.

use std::collections::VecDeque;

use slotwise_replication::link::Batch;
use slotwise_store::{ShardId, UnixMillis};

use crate::client::{Caller, ClientHandle};
use crate::diagnosis::UserData;
use crate::journal::{Failure, Replaying};
use crate::message::Body;
use crate::restrictions::{HOLD_MILLIS, Restriction};
use crate::{Core, Relay, Shared};

/// The link is not read while so much of the stream waits to be applied.
const MAX_UNAPPLIED_BYTES: usize = 1 << 20;
/// What a batch counts for besides its bytes, so that tiny ones are bounded too.
const BATCH_BYTES: usize = 4 << 10;
/// How soon it looks again at an AOF that has failed.
const DISK_RETRY_MILLIS: i64 = 100;
/// No more failed commands than this are logged in a second.
const LOGGED_PER_SECOND: u32 = 10;

#[derive(Default)]
pub(super) struct Inbox {
    /// Each with whether it needs the gate.
    batches: VecDeque<(Batch, bool)>,
    /// The weight of those, and of the batches whose rounds are in flight.
    unapplied: usize,
    /// Whether the link's task waits for a round to end.
    pub is_watched: bool,
}

fn weight(batch: &Batch) -> usize {
    batch.bytes.len() + BATCH_BYTES
}

impl Inbox {
    pub fn has_room(&self) -> bool {
        self.unapplied < MAX_UNAPPLIED_BYTES
    }

    pub fn is_drained(&self) -> bool {
        self.unapplied == 0
    }

    pub fn discard(&mut self) {
        self.unapplied -= self.batches.drain(..).map(|(batch, _)| weight(&batch)).sum::<usize>();
    }

    pub fn add(&mut self, shared: &Shared, batch: Batch, needs_gate: bool) {
        if self.batches.is_empty() {
            shared.send(ShardId::FIRST, Body::Stir);
        }
        self.unapplied += weight(&batch);
        self.batches.push_back((batch, needs_gate));
    }
}

/// Whether the batch changes the libraries of functions, which planning reads.
pub(super) fn needs_gate(batch: &Batch) -> bool {
    let name = |request: &std::ops::Range<usize>| batch.arguments.all().at(request.start);
    let mut names = batch.commands.iter().map(|command| name(&command.request));
    names.any(|name| name.eq_ignore_ascii_case(b"FUNCTION") || name.eq_ignore_ascii_case(b"SCRIPT"))
}

/// Commands of the stream that could not be applied.
#[derive(Default)]
pub(super) struct Failures {
    pub count: u64,
    pub since_full_sync: u64,
    pub latest: Option<String>,
    /// A second of the clock, and how many were logged in it.
    logged: (i64, u32),
}

impl Shared {
    fn note_failure(&self, Failure { name, message, .. }: Failure) {
        let (settings, second) = (self.settings(), self.system.now().0 / 1000);
        let name = name.escape_debug();
        let stops = match settings.propagation_error_behavior {
            "panic" => true,
            "panic-on-replicas" => settings.replica_read_only,
            _ => false,
        };
        let failures = &mut self.following.state.lock().failures;
        let logged = if failures.logged.0 == second { failures.logged.1 } else { 0 };
        if logged < LOGGED_PER_SECOND || stops {
            failures.logged = (second, logged + 1);
            log::warn!(
                "== CRITICAL == A command from the primary has failed, so this replica's data may \
                 differ from the primary's until the next full sync: {name}: {}",
                UserData(&message)
            );
        }
        assert!(!stops, "stopping, as propagation-error-behavior says");
        failures.count += 1;
        failures.since_full_sync += 1;
        failures.latest = Some(format!("{name}: {message}"));
    }
}

impl Core {
    /// Plans what a replica's first core has to do. Returns when to look again, unless stirred.
    #[cold]
    pub(crate) fn plan_following(&mut self) -> UnixMillis {
        if self.id != ShardId::FIRST || !self.policy.is_replica() {
            return UnixMillis::NEVER;
        }
        if let Some(until) = self.stream_held_until() {
            return until;
        }
        while self.plan_batch(false) {}
        if matches!(self.shared.following.state.lock().inbox.batches.front(), Some((_, true))) {
            // It is planned when the decrees have run. A spare one does no harm.
            self.shared.decree(|_| {});
        }
        self.plan_own_deadlines()
    }

    fn stream_held_until(&self) -> Option<UnixMillis> {
        let (restrictions, policy) = (&self.shared.restrictions, &self.policy);
        let lacks_disk = restrictions.has(Restriction::AofFailed)
            && !policy.settings.replica_ignore_disk_write_errors;
        match () {
            () if policy.writes_paused_until > self.now => Some(policy.writes_paused_until),
            () if restrictions.are_writers_held() => Some(self.now.plus(HOLD_MILLIS)),
            () => lacks_disk.then(|| self.now.plus(DISK_RETRY_MILLIS)),
        }
    }

    /// The decrees have run. If the next batch needs the gate, it opens it when it is done.
    pub(crate) fn pass_gate_to_stream(&mut self) -> bool {
        self.stirred();
        self.stream_held_until().is_none() && self.plan_batch(true)
    }

    /// Plans the next batch, if whether it needs the gate is as `holds_gate` says.
    fn plan_batch(&mut self, holds_gate: bool) -> bool {
        let mut state = self.shared.following.state.lock();
        let next = state.inbox.batches.pop_front_if(|(_, needs_gate)| *needs_gate == holds_gate);
        let client = state.card.as_ref().map_or(ClientHandle::default(), |card| card.handle);
        drop(state);
        let Some((batch, _)) = next else { return false };
        let (shared, weight) = (self.shared.clone(), weight(&batch));
        let report = move |failures: Vec<Failure>| {
            failures.into_iter().for_each(|failure| shared.note_failure(failure));
            let mut state = shared.following.state.lock();
            state.inbox.unapplied -= weight;
            let is_watched = std::mem::take(&mut state.inbox.is_watched);
            drop(state);
            if is_watched {
                shared.tell_link(|_| {});
            }
            if holds_gate {
                shared.open_gate();
            }
        };
        let caller = Caller { client, ..Caller::default() };
        let mut round =
            self.replay_round(batch.arguments, batch.commands, caller, Replaying::new(report));
        round.relay = Some(Relay { bytes: batch.bytes.into(), db: batch.db });
        self.rounds.seal(round);
        true
    }
}
