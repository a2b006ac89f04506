//! What a primary does as time passes: pings, timeouts, and the start of whatever has become due.

use std::sync::Arc;

use slotwise_config::Settings;
use slotwise_replication::History;
use slotwise_store::{ShardId, UnixMillis};

use super::history::random_id;
use super::replicas::Phase;
use super::{Mode, State, millis};
use crate::Shared;
use crate::exec::Exec;
use crate::message::Body;
use crate::restrictions::Restriction;

/// How often the watch looks, while there are replicas.
const WATCH_MILLIS: i64 = 100;
/// A replica whose snapshot has yet to begin gets a newline this often, so that it goes on waiting.
const REASSURE_MILLIS: i64 = 1000;
const PING: &[u8] = b"*1\r\n$4\r\nping\r\n";

impl Shared {
    /// Has the watch look now.
    pub(super) fn watch_replicas(&self) {
        self.send(ShardId::FIRST, Body::Watch);
    }

    pub(crate) fn configure_primary(&self, settings: Arc<Settings>) {
        let mut state = self.primary.state.lock();
        state.settings = settings;
        state.trim(self);
        state.judge_health(self);
        if self.primary.mode() != Mode::Off {
            self.watch_replicas();
        }
    }

    /// Keeps pings out of the stream until then, so that only a write moves the offset.
    pub(crate) fn quiet_stream_until(&self, until: UnixMillis) {
        self.primary.state.lock().quiet_until = until;
    }
}

impl State {
    /// Returns when to look again.
    pub(super) fn watch(&mut self, shared: &Shared) -> UnixMillis {
        let now = shared.system.now();
        self.forget_gone(shared);
        self.drop_silent_replicas(shared, now);
        self.enforce_limits(shared);
        self.judge_health(shared);
        self.keep_alive(shared, now);
        self.waiters.retain(|(_, waiter)| !waiter.is_settled());
        self.act_if_due(shared, now);
        match self.replicas.is_empty() && self.failover.is_none() && self.stop.is_none() {
            true if self.is_acting => UnixMillis::NEVER,
            true => self.backlog_expiry(shared),
            false => now.plus(WATCH_MILLIS),
        }
    }

    /// Asks for a decree, if there is something to do that needs one.
    pub(super) fn act_if_due(&mut self, shared: &Shared, now: UnixMillis) {
        let is_due = self.is_sync_due(shared, now)
            || self.is_failover_due(now)
            || self.is_stop_due(shared, now)
            || self.backlog_expiry(shared) <= now;
        if is_due && !std::mem::replace(&mut self.is_acting, true) {
            shared.decree(act);
        }
    }

    fn drop_silent_replicas(&mut self, shared: &Shared, now: UnixMillis) {
        let timeout = millis(self.settings.repl_timeout);
        self.drop_replicas(shared, |replica| {
            let reason = match replica.phase {
                Phase::Receiving(_) if !replica.is_hungry => {
                    "it takes no more of its snapshot; see repl-timeout"
                }
                Phase::Loading => "it has not acknowledged its snapshot; see repl-timeout",
                Phase::Online if replica.acknowledges() => "it has fallen silent; see repl-timeout",
                _ => return None,
            };
            (now.since(replica.heard_at) > timeout).then_some(reason)
        });
    }

    fn keep_alive(&mut self, shared: &Shared, now: UnixMillis) {
        for replica in &mut self.replicas {
            let is_waiting = match &replica.phase {
                Phase::Waiting(_) => true,
                Phase::Receiving(place) => !place.transfer.is_marked && !place.transfer.has_begun(),
                Phase::Loading | Phase::Online => false,
            };
            if is_waiting
                && replica.outbox.is_empty()
                && now.since(replica.reassured_at) >= REASSURE_MILLIS
            {
                replica.outbox.push(b'\n');
                replica.reassured_at = now;
                replica.wake(shared);
            }
        }
        let is_due = now.since(self.pinged_at) >= millis(self.settings.repl_ping_replica_period);
        if is_due && !self.replicas.is_empty() && !self.holds_writers && self.may_prompt(shared) {
            self.pinged_at = now;
            self.extend(shared, PING);
        }
    }

    /// Whether the stream may be given a command that is no write.
    pub(super) fn may_prompt(&self, shared: &Shared) -> bool {
        shared.primary.mode() == Mode::Recording && self.quiet_until <= shared.system.now()
    }

    /// A replica keeps its backlog, which it needs if it is promoted.
    fn backlog_expiry(&self, shared: &Shared) -> UnixMillis {
        let is_idle = self.replicas.is_empty() && shared.primary.mode() == Mode::Recording;
        match self.settings.repl_backlog_ttl {
            ttl @ 1.. if is_idle => self.needed_at.plus(millis(ttl)),
            _ => UnixMillis::NEVER,
        }
    }

    /// Makes writers wait while a failover or a shutdown lets the replicas catch up.
    pub(super) fn hold_or_release_writers(&mut self, shared: &Shared) {
        let holds = self.failover.is_some() || self.stop.is_some();
        shared.restrictions.hold_writers(&mut self.holds_writers, holds);
        shared.restrictions.set(Restriction::FailingOver, self.failover.is_some());
        shared.stir();
        shared.watch_replicas();
    }
}

/// Each step judges again whether it is due, now that every write is in the history.
pub(super) fn act(exec: &mut Exec<'_>) {
    let shared = exec.core.shared.clone();
    exec.settle_journal();
    exec.stop_if_due();
    exec.fail_over_if_due();
    exec.start_full_sync();
    let mut state = shared.primary.state.lock();
    if state.backlog_expiry(&shared) <= shared.system.now() {
        log::info!(
            "Freeing the replication backlog, which no replica has needed for repl-backlog-ttl"
        );
        shared.primary.set_mode(Mode::Off);
        let history = History::new(random_id(), state.history.offset());
        state.replace_history(&shared, history);
    }
    state.is_acting = false;
    shared.watch_replicas();
}
