//! The state that a client's commands leave for its later ones.

use slotwise_config::Settings;
use slotwise_resp::Protocol;

use super::{ClientHandle, Connection};
use crate::Core;
use crate::transaction::{Transaction, WatchedKeys};

/// The part of a session that travels with each command, to whichever core runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Caller {
    pub client: ClientHandle,
    pub db: usize,
    pub protocol: Protocol,
    /// CLIENT NO-TOUCH.
    pub no_touch: bool,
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
}

impl Session {
    pub fn new(client: ClientHandle, settings: &Settings) -> Self {
        let caller = Caller { client, ..Caller::default() };
        Self { caller, authenticated: settings.requirepass.is_none(), ..Self::default() }
    }

    #[inline]
    pub fn needs_auth(&self, settings: &Settings) -> bool {
        !self.authenticated && settings.requirepass.is_some()
    }

    #[inline]
    pub fn is_muted(&self) -> bool {
        self.replies_off || self.replies_skipped > 0
    }
}

impl Core {
    /// Makes the session that of a new connection, and takes back what it left on the shards.
    pub(crate) fn reset_session(&mut self, connection: Connection) {
        self.unwatch_all(connection);
        let client = self[connection].session.caller.client;
        self[connection].session = Session::new(client, &self.policy.settings);
    }
}
