//! Changes of role. They are for commands that hold the gate, and for decrees.

use std::sync::Arc;

use slotwise_config::Settings;
use slotwise_replication::StreamPoint;

use super::{LinkState, LinkStatus};
use crate::Shared;
use crate::exec::Exec;
use crate::message::Delivery;
use crate::restrictions::Restriction;
use crate::shared::Policy;

const DEMOTED: &str =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

/// Hears, under the gate, whether the replica that was asked to take over has done so.
pub(crate) type Handover = fn(&mut Exec<'_>, bool);

impl Policy {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.settings.replicaof.is_some()
    }

    #[inline]
    pub fn is_writable_replica(&self) -> bool {
        self.is_replica() && !self.settings.replica_read_only
    }
}

impl Shared {
    /// Takes the role that the server starts in.
    pub(crate) fn take_first_role(&self) {
        let settings = self.settings();
        if settings.replicaof.is_some() {
            self.take_role(&settings, None);
            self.follow_primary();
        }
    }

    /// Starts a generation, in the role that `settings` give.
    fn take_role(&self, settings: &Settings, handover: Option<Handover>) {
        let primary = settings.replicaof.as_ref();
        let primary = primary.map(|(host, port)| (String::from_utf8_lossy(host).into(), *port));
        self.restrictions.set(Restriction::Replica, primary.is_some());
        if primary.is_none() {
            *self.following.own_deadlines.lock() = Default::default();
        }
        self.tell_link(|state| {
            self.set_link_state(state, LinkState::Connect);
            state.inbox.discard();
            state.generation += 1;
            state.status =
                LinkStatus { all_attempts: state.status.all_attempts, ..Default::default() };
            (state.primary, state.handover) = (primary, handover);
        });
    }

    /// The file that is loaded at the start holds the data at `point`. A primary may have got
    /// further before it stopped, so it goes on under a new id.
    pub(crate) fn resume_history(&self, point: StreamPoint) {
        log::info!("The snapshot is at offset {} of the history {}", point.offset, point.id);
        self.adopt_history(point);
        if self.settings().replicaof.is_none() {
            self.promote_history();
        }
    }
}

impl Exec<'_> {
    /// Makes the server a replica of this primary. Returns `false` if it is one already. With a
    /// `handover`, the other is this one's replica so far, and is asked to take over.
    pub fn follow(&mut self, host: &[u8], port: u16, handover: Option<Handover>) -> bool {
        let present = self.core.policy.settings.replicaof.as_ref();
        if present.is_some_and(|it| it.0.eq_ignore_ascii_case(host) && it.1 == port) {
            return false;
        }
        log::info!("Becoming a replica of {}:{port}", host.escape_ascii());
        self.change_role(Some((host.into(), port)), handover);
        self.follow_primary();
        let waiters = self.core.shared.blocked.waiters.lock();
        let blocked: Vec<_> = waiters.values().map(|waiter| waiter.caller.client).collect();
        drop(waiters);
        for client in blocked {
            self.deliver(Delivery::SeeOff(client));
            self.unblock(client.id, Some(DEMOTED));
        }
        true
    }

    /// Makes the server a primary, unless it is one.
    pub fn promote(&mut self) {
        if self.core.policy.is_replica() {
            log::info!("Becoming a primary, at offset {}", self.core.shared.stream_offset());
            if self.has_diverged() {
                log::warn!(
                    "== CRITICAL == Commands from the old primary have failed here, so this \
                     server's data may differ from that of replicas which resume from it"
                );
            }
            self.change_role(None, None);
            self.own_data();
            self.promote_history();
        }
    }

    /// Whether this is a replica whose data may not be what its offset stands for.
    pub(crate) fn has_diverged(&self) -> bool {
        self.core.policy.is_replica()
            && self.core.shared.following.state.lock().failures.since_full_sync > 0
    }

    fn change_role(&mut self, primary: Option<(Vec<u8>, u16)>, handover: Option<Handover>) {
        self.bench.keys.hides_expired = primary.is_some();
        self.change_policy(|policy| Arc::make_mut(&mut policy.settings).replicaof = primary);
        self.core.shared.take_role(&self.core.policy.settings, handover);
        self.apply_memory_limits();
    }
}
