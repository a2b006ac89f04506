//! What other cores can see of a client. Its own core updates the card before it sends replies.

use parking_lot::Mutex;
use slotwise_store::UnixMillis;

use super::{Caller, Client, ClientHandle};
use crate::Peer;
use crate::registry::Entry;

pub(crate) struct Card {
    pub handle: ClientHandle,
    pub peer: Peer,
    pub connected_at: UnixMillis,
    pub labels: Mutex<Labels>,
    pub status: Mutex<Status>,
}

/// What the client has said about itself.
#[derive(Default)]
pub(crate) struct Labels {
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Status {
    pub caller: Caller,
    pub last_command: Option<&'static Entry>,
    pub last_active: UnixMillis,
    pub paused: bool,
    /// How many commands its open transaction has queued.
    pub queued: Option<usize>,
    pub watched: usize,
    pub buffered_input: usize,
    pub unsent_output: usize,
    pub commands: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
}

impl Card {
    pub(super) fn new(handle: ClientHandle, peer: Peer, now: UnixMillis) -> Self {
        let status = Mutex::new(Status { last_active: now, ..Status::default() });
        Self { handle, peer, connected_at: now, labels: Mutex::default(), status }
    }
}

impl Client {
    #[inline]
    pub(crate) fn update_card(&self) {
        *self.card.status.lock() = Status {
            caller: self.session.caller,
            last_command: self.last_command,
            last_active: self.last_active,
            paused: self.paused,
            queued: self.session.transaction.as_ref().map(|transaction| transaction.len()),
            watched: self.session.watched.len(),
            buffered_input: self.buffered(),
            unsent_output: self.unsent(),
            commands: self.commands,
            input_bytes: self.input_bytes,
            output_bytes: self.output_bytes,
        };
    }
}
