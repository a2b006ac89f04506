//! Counts the connections' memory, and closes the largest when it passes `maxmemory-clients`.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::prelude::*;

use crate::Core;
use crate::client::{Card, Client, Connection};
use crate::commands::{OWN, on_or_off};
use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};

/// Buffers count in whole pages, so that small requests and replies post nothing.
const PAGE: usize = 4096;
const CONNECTION_BYTES: usize = size_of::<Client>() + size_of::<Card>();

/// What a client has posted.
#[derive(Default)]
pub(crate) struct ClientShare {
    total: usize,
    /// Without the long values that its replies only refer to.
    own: usize,
    /// How much of the send in progress is such values.
    pub shared_in_send: usize,
}

impl ClientShare {
    #[inline]
    pub fn has_buffers(&self) -> bool {
        self.total > CONNECTION_BYTES
    }
}

impl Core {
    /// Posts what the client's buffers hold, as its card shows.
    #[inline]
    pub(crate) fn count_client(&mut self, connection: Connection) {
        let client = &self[connection];
        let buffers = client.buffered() + client.unsent();
        if buffers >= PAGE || client.share.total != CONNECTION_BYTES {
            self.recount_client(connection, buffers);
        }
    }

    fn recount_client(&mut self, connection: Connection, buffers: usize) {
        let client = &self[connection];
        let shared = client.output.shared_len() + client.share.shared_in_send;
        let counted = |buffers: usize| CONNECTION_BYTES + buffers / PAGE * PAGE;
        let has_grown = counted(buffers) > client.share.total;
        self.post_client(
            connection,
            counted(buffers),
            counted(buffers - shared.min(client.unsent())),
        );
        if has_grown {
            self.evict_clients();
        }
    }

    /// Takes a client that is closing off the totals.
    pub(crate) fn uncount_client(&mut self, connection: Connection) {
        self.post_client(connection, 0, 0);
    }

    fn post_client(&mut self, connection: Connection, total: usize, own: usize) {
        let mut share = std::mem::take(&mut self[connection].share);
        self.shared.eviction.client_bytes.post(&mut share.total, total, 0);
        self.shared.ledger.clients.post(&mut share.own, own, 0);
        self[connection].share = share;
    }

    /// Closes clients on any core, the largest first, until the rest fit their limit.
    pub(super) fn evict_clients(&mut self) {
        let limit = self.policy.memory_limits.clients;
        if limit == 0 || self.shared.eviction.client_bytes.get() <= limit {
            return;
        }
        // The total includes clients that are already being closed. The roster does not.
        let cards = self.shared.cards().into_iter();
        let mut sized: Vec<_> = cards.map(|card| (card.memory(), card)).collect();
        let mut total: usize = sized.iter().map(|(size, _)| size).sum();
        sized.retain(|(_, card)| !card.no_evict.load(Relaxed) && !card.standing.is_replica());
        sized.sort_by_key(|(size, _)| Reverse(*size));
        for (size, card) in sized {
            if total <= limit {
                break;
            }
            total -= size;
            if !card.is_gone.swap(true, Relaxed) {
                let address = &card.peer.address;
                log::info!("Evicting client {address}: its {size} bytes pass maxmemory-clients");
                self.stats().core.evicted_clients.add(1);
                self.shared.disconnect(card.handle);
            }
        }
    }
}

impl Card {
    fn memory(&self) -> usize {
        self.status.lock().memory()
    }
}

pub(crate) const NO_EVICT: Declaration = declare("client|no-evict", 3, Handler::Local(no_evict))
    .flags(ADMIN | OWN)
    .docs("7.0.0", "<ON | OFF>", "Keeps this connection open whatever maxmemory-clients says.");

fn no_evict(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.client().card.no_evict.store(on_or_off(args)?, Relaxed);
    reply.ok();
    Ok(())
}
