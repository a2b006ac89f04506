//! The state that a client's commands leave for its later ones.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_resp::Protocol;
use slotwise_store::ShardId;

use super::{ClientHandle, Connection};
use crate::Core;
use crate::acl::{UserId, Users};
use crate::diagnosis::Monitor;
use crate::pubsub::Subscriptions;
use crate::registry::Entry;
use crate::tracking::Tracking;
use crate::transaction::{Transaction, WatchedKeys};

/// The part of a session that travels with each command, to whichever core runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Caller {
    pub client: ClientHandle,
    pub user: UserId,
    pub db: usize,
    pub protocol: Protocol,
    /// CLIENT NO-TOUCH.
    pub no_touch: bool,
    /// Whether the keys that it reads are noted, for client-side caching.
    pub notes_reads: bool,
    /// For a script or EXEC: whether memory was full when it was admitted.
    pub out_of_memory: bool,
    /// ASKING, which holds for one command or transaction.
    pub is_asking: bool,
    /// READONLY.
    pub reads_replica: bool,
    /// Whether it came to its core's own port, and takes that core for a node of a cluster.
    pub is_on_core_port: bool,
}

impl Caller {
    /// The shard that it takes for the whole server.
    #[inline]
    pub fn node(&self) -> Option<ShardId> {
        self.is_on_core_port.then_some(self.client.core)
    }
}

#[derive(Default)]
pub(crate) struct Session {
    pub caller: Caller,
    pub authenticated: bool,
    /// CLIENT REPLY OFF.
    pub replies_off: bool,
    /// How many commands get no reply, counting the current one.
    pub replies_skipped: u8,
    /// Whether the reply to its latest blocking command is to be dropped.
    pub blocked_reply_muted: bool,
    pub transaction: Option<Box<Transaction>>,
    pub watched: WatchedKeys,
    pub subscriptions: Option<Box<Subscriptions>>,
    pub tracking: Option<Box<Tracking>>,
    pub monitor: Option<Monitor>,
}

impl Session {
    pub fn new(client: ClientHandle, is_on_core_port: bool, users: &Users) -> Self {
        let caller =
            Caller { client, is_on_core_port, user: UserId::DEFAULT_USER, ..Caller::default() };
        Self { caller, authenticated: users.is_open, ..Self::default() }
    }

    #[inline]
    pub fn needs_auth(&self, users: &Users) -> bool {
        !self.authenticated && !users.is_open
    }

    #[inline]
    pub fn is_muted(&self) -> bool {
        self.replies_off || self.replies_skipped > 0
    }

    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.subscriptions.as_ref().is_some_and(|topics| topics.counts() != [0; _])
    }

    /// Whether it can do little but listen, since RESP2 cannot tell a message from a reply.
    #[inline]
    pub fn is_confined(&self) -> bool {
        self.is_subscribed() && self.caller.protocol == Protocol::Resp2
    }

    pub fn notes_reads(&self) -> bool {
        self.tracking.as_ref().is_some_and(|tracking| tracking.notes_reads())
    }

    /// Ends what held for one command only.
    #[inline]
    pub fn command_done(&mut self, command: Option<&Entry>) {
        self.replies_skipped = self.replies_skipped.saturating_sub(1);
        if (self.tracking.is_some() || self.caller.is_asking) && self.transaction.is_none() {
            self.unit_done(command);
        }
    }

    /// Ends what held for one command, or for one whole transaction.
    pub fn unit_done(&mut self, command: Option<&Entry>) {
        self.tracking.iter_mut().for_each(|tracking| tracking.command_done(command));
        self.caller.notes_reads = self.notes_reads();
        self.caller.is_asking &= command.is_some_and(|command| command.name == "asking");
    }
}

impl Core {
    /// Makes the session that of a new connection, and takes back what it left on the shards.
    pub(crate) fn reset_session(&mut self, connection: Connection) {
        self.unwatch_all(connection);
        self.unsubscribe_all(connection);
        self.stop_tracking(connection);
        self.stop_monitoring(connection);
        let Caller { client, is_on_core_port, .. } = self[connection].session.caller;
        self[connection].card.no_evict.store(false, Relaxed);
        self[connection].card.labels.lock().user = None;
        self[connection].session = Session::new(client, is_on_core_port, &self.policy.users);
    }
}
