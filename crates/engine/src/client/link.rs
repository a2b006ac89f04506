//! A replica's link to its primary, as CLIENT LIST and CLIENT KILL see it. No core serves it, so it
//! is only a card.

use std::sync::Arc;

use super::{Card, ClientHandle, Connection};
use crate::{Peer, Shared};

/// No core has so many connections.
const NO_CONNECTION: Connection = Connection(u32::MAX);

impl Card {
    pub fn is_link_to_primary(&self) -> bool {
        self.handle.connection == NO_CONNECTION
    }
}

impl Shared {
    /// Puts the link on the roster, whatever `maxclients` is.
    pub(crate) fn enrol_link(&self, peer: Peer) -> Arc<Card> {
        let mut roster = self.clients.lock();
        roster.last_id.0 += 1;
        let handle =
            ClientHandle { connection: NO_CONNECTION, id: roster.last_id, ..Default::default() };
        let card = Arc::new(Card::new(handle, peer, self.system.now()));
        card.labels.lock().user = Some(b"(superuser)"[..].into());
        roster.cards.insert(handle.id, card.clone());
        card
    }
}
