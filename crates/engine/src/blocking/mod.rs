//! Blocked clients.
//!
//! A command that blocks leaves a waiter on each of its keys. Right after the unit that readies a
//! key, whoever holds the shard runs the command again. Being served, timing out and disconnecting
//! race for the waiter's lock, and only the first *settles* it, so no element is lost or doubled.

mod serve;
mod sync;
mod wait;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hashbrown::HashMap;
use parking_lot::Mutex;
pub(crate) use serve::Waiters;
use slotwise_commands::Block;
use slotwise_resp::Arguments;
pub(crate) use wait::Waiting;

use crate::client::{Caller, Card, ClientId};
use crate::registry::Entry;

/// Waiters are served in the order of their tickets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Ticket(u64);

pub(crate) struct Waiter {
    ticket: Ticket,
    pub caller: Caller,
    /// Absent if the client was killed before it began to wait.
    card: Option<Arc<Card>>,
    pub entry: &'static Entry,
    /// The request to run again.
    argv: Arguments,
    /// How long its first try took. The call is counted when the wait is over.
    nanos: u64,
    /// Whether its user had lost the right to it when it was due, so that it is no call.
    is_refused: AtomicBool,
    pub block: Block,
    settled: Mutex<bool>,
    keepers: sync::Keepers,
}

impl Waiter {
    /// Whether its client has been killed, though that client's core may not have heard yet.
    fn is_abandoned(&self) -> bool {
        self.card.as_ref().is_none_or(|card| card.is_gone.load(Ordering::Relaxed))
    }
}

/// The waiters that are not settled.
#[derive(Default)]
pub(crate) struct BlockedClients {
    last_ticket: AtomicU64,
    pub waiters: Mutex<HashMap<ClientId, Arc<Waiter>>>,
}

impl BlockedClients {
    fn next_ticket(&self) -> Ticket {
        Ticket(self.last_ticket.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Settles the waiter if it is not yet, and if `attempt` then says so. Returns whether it did.
    fn settle(&self, waiter: &Waiter, attempt: impl FnOnce() -> bool) -> bool {
        let mut settled = waiter.settled.lock();
        let settles = !*settled && attempt();
        if settles {
            *settled = true;
            self.waiters.lock().remove(&waiter.caller.client.id);
        }
        settles
    }
}
