//! What other cores can see of a client. Its own core updates the card before it sends replies.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use slotwise_store::UnixMillis;

use super::{Caller, Client, ClientHandle};
use crate::Peer;
use crate::acl::DEFAULT_NAME;
use crate::primary::Standing;
use crate::registry::Entry;
use crate::tracking::Mode;

pub(crate) struct Card {
    pub handle: ClientHandle,
    pub peer: Peer,
    pub connected_at: UnixMillis,
    /// Whether it has closed, or been killed.
    pub is_gone: AtomicBool,
    /// CLIENT NO-EVICT.
    pub no_evict: AtomicBool,
    pub standing: Standing,
    pub labels: Mutex<Labels>,
    pub status: Mutex<Status>,
}

/// What the client has said about itself.
#[derive(Default)]
pub(crate) struct Labels {
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    /// Whom it has logged in as. Unlike the status, this is never behind.
    pub user: Option<Arc<[u8]>>,
}

impl Labels {
    pub fn user(&self) -> &[u8] {
        self.user.as_deref().unwrap_or(DEFAULT_NAME)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Status {
    pub caller: Caller,
    pub last_command: Option<&'static Entry>,
    pub last_active: UnixMillis,
    pub paused: bool,
    pub is_monitor: bool,
    /// How many commands its open transaction has queued.
    pub queued: Option<usize>,
    pub watched: usize,
    pub buffered_input: usize,
    pub unsent_output: usize,
    pub transaction_bytes: usize,
    /// How many channels, patterns and shard channels it listens to.
    pub subscriptions: [usize; 3],
    pub tracking: Option<Mode>,
    pub traffic: Traffic,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub commands: u64,
    pub reads: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
}

impl Status {
    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; _]
    }

    /// The memory of the connection and its buffers.
    pub fn memory(&self) -> usize {
        size_of::<Client>() + size_of::<Card>() + self.buffered_input + self.unsent_output
    }
}

impl Card {
    pub(super) fn new(handle: ClientHandle, peer: Peer, now: UnixMillis) -> Self {
        let status = Mutex::new(Status { last_active: now, ..Status::default() });
        Self {
            handle,
            peer,
            connected_at: now,
            is_gone: false.into(),
            no_evict: false.into(),
            standing: Standing::default(),
            labels: Mutex::default(),
            status,
        }
    }
}

impl Client {
    #[inline]
    pub(crate) fn update_card(&mut self, now: UnixMillis) {
        self.last_active = now;
        let session = &self.session;
        *self.card.status.lock() = Status {
            caller: self.session.caller,
            last_command: self.last_command,
            last_active: self.last_active,
            paused: self.paused,
            is_monitor: session.monitor.is_some(),
            queued: self.session.transaction.as_ref().map(|transaction| transaction.len()),
            watched: self.session.watched.len(),
            buffered_input: self.buffered(),
            unsent_output: self.unsent(),
            transaction_bytes: session.transaction.as_ref().map_or(0, |queued| queued.size()),
            subscriptions: session.subscriptions.as_ref().map_or([0; _], |topics| topics.counts()),
            tracking: session.tracking.as_ref().map(|tracking| tracking.mode),
            traffic: self.traffic,
        };
    }
}
