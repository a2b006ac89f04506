//! Notes who has read a key, and tells them when it changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_config::KeyspaceEvents;
use slotwise_resp::{Argv, Protocol};
use slotwise_store::{Garbage, KeyChange};

use super::Tracker;
use crate::Core;
use crate::client::{ClientHandle, ClientId};
use crate::exec::Exec;
use crate::key_table::KeyTable;
use crate::message::Delivery;
use crate::pubsub::Kind;
use crate::registry::Entry;

/// As in Redis, a key is tracked by its name, whichever database it was read in.
const ANY_DB: usize = 0;
/// Stands for the author of a change that no client made.
const NOBODY: ClientId = ClientId(0);

/// From this many on, a key's readers are swept of departed clients before their list grows.
const MIN_READERS_TO_SWEEP: usize = 32;

/// The keys to drop from a cache; `None` is all.
type Keys = Option<Arc<[Box<[u8]>]>>;

/// For each prefix, the keys that the current unit has changed, and who changed each last.
pub(crate) type Broadcasts = BTreeMap<Box<[u8]>, BTreeMap<Box<[u8]>, ClientId>>;

pub(crate) enum Invalidation {
    Own(Keys),
    Redirected(Keys),
    /// The client that was to get it has gone.
    Undeliverable(ClientId),
}

/// For each of a shard's keys, the clients that may have cached it, in order.
#[derive(Default)]
pub(crate) struct Readers {
    table: KeyTable<Vec<ClientId>>,
    items: usize,
}

impl Readers {
    #[inline]
    pub fn keys(&self) -> usize {
        self.table.len()
    }

    pub fn items(&self) -> usize {
        self.items
    }
}

impl Tracker {
    fn delivery(&self, keys: Keys) -> Delivery {
        match &self.redirect {
            None => Delivery::Invalidate(self.client, Invalidation::Own(keys)),
            Some((_, Some(card))) if !card.is_gone.load(Relaxed) => {
                Delivery::Invalidate(card.handle, Invalidation::Redirected(keys))
            }
            Some((id, _)) => Delivery::Invalidate(self.client, Invalidation::Undeliverable(*id)),
        }
    }

    fn hears_from(&self, author: ClientId) -> bool {
        !self.no_loop || author != self.client.id
    }
}

impl Exec<'_> {
    /// Notes that the caller has read the keys of this command.
    #[cold]
    pub fn note_reads(&mut self, entry: &Entry, argv: Argv<'_>) {
        let (reader, total) = (self.caller.client.id, &self.core.shared.tracking.keys);
        entry.find_keys(argv, |index, _| {
            let readers = &mut self.bench.observe(argv.at(index)).readers;
            let clients = readers.table.get_or_default(ANY_DB, argv.at(index));
            if clients.is_empty() {
                total.fetch_add(1, Relaxed);
            }
            let Err(position) = clients.binary_search(&reader) else { return };
            readers.items -= clients.len();
            clients.insert(position, reader);
            // A key that never changes would else keep every client that ever read it.
            if clients.len() >= MIN_READERS_TO_SWEEP && clients.len() == clients.capacity() {
                let audience = self.core.shared.audience.read();
                clients.retain(|id| *id == reader || audience.trackers.contains_key(id));
                clients.reserve(clients.len());
            }
            readers.items += clients.len();
        });
        self.trim_readers();
    }

    /// Invalidates keys of the held shards early, while too many are tracked.
    pub fn trim_readers(&mut self) {
        let limit @ 1.. = self.core.policy.settings.tracking_table_max_keys else { return };
        while self.core.shared.tracking.keys.load(Relaxed) > limit {
            let fullest = self.bench.observers.iter().max_by_key(|shard| shard.readers.keys());
            let victim =
                fullest.and_then(|shard| shard.readers.table.random_key(&mut self.bench.rng));
            let Some(key) = victim.map(<[u8]>::to_vec) else { return };
            self.tell_readers(&key, NOBODY);
        }
    }

    fn tell_readers(&mut self, key: &[u8], author: ClientId) {
        let readers = &mut self.bench.observers_of(key).readers;
        let Some(clients) = readers.table.remove(ANY_DB, key) else { return };
        readers.items -= clients.len();
        self.core.shared.tracking.keys.fetch_sub(1, Relaxed);
        let (audience, keys): (_, Keys) =
            (self.core.shared.audience.read(), Some([key.into()].into()));
        let trackers = clients.iter().filter_map(|id| audience.trackers.get(id));
        for tracker in trackers.filter(|tracker| !tracker.broadcast && tracker.hears_from(author)) {
            self.deliveries.push((self.order, tracker.delivery(keys.clone())));
        }
    }

    /// Invalidates a key that has changed.
    pub fn invalidate(&mut self, change: KeyChange<'_>) {
        let unasked = KeyspaceEvents::EXPIRED | KeyspaceEvents::EVICTED;
        let is_unasked = change.event.is_some_and(|event| unasked.contains(event.class));
        let author = if is_unasked { NOBODY } else { self.caller.client.id };
        self.tell_readers(change.key, author);
        if self.core.shared.has_trackers() {
            let audience = self.core.shared.audience.read();
            for prefix in audience.prefixes_of(change.key) {
                self.bench
                    .broadcasts
                    .entry(prefix.into())
                    .or_default()
                    .insert(change.key.into(), author);
            }
        }
    }

    /// Sends each prefix's listeners the keys that the unit changed, as one message.
    #[cold]
    pub fn send_broadcasts(&mut self) {
        let audience = self.core.shared.audience.read();
        for (prefix, changed) in std::mem::take(&mut self.bench.broadcasts) {
            let all: Arc<[_]> = changed.keys().cloned().collect();
            let listeners = audience
                .topics(Kind::Prefix)
                .get(&prefix)
                .into_iter()
                .flat_map(|topic| topic.listeners());
            for tracker in listeners.filter_map(|client| audience.trackers.get(&client.id)) {
                let heard = changed.iter().filter(|(_, author)| tracker.hears_from(**author));
                let keys = if tracker.no_loop {
                    heard.map(|(key, _)| key.clone()).collect()
                } else {
                    all.clone()
                };
                if !keys.is_empty() {
                    self.deliveries.push((self.order, tracker.delivery(Some(keys))));
                }
            }
        }
    }

    /// Tells every tracking client to drop its whole cache. All shards are held.
    pub fn invalidate_all(&mut self) {
        for tracker in self.core.shared.audience.read().trackers.values() {
            self.deliveries.push((self.order, tracker.delivery(None)));
        }
        for shard in self.bench.observers.iter_mut().filter(|shard| shard.readers.keys() > 0) {
            self.bench.keys.garbage.push(Garbage::new(0, std::mem::take(&mut shard.readers)));
        }
        self.core.shared.tracking.keys.store(0, Relaxed);
    }
}

impl Core {
    pub(crate) fn push_invalidation(&mut self, client: ClientHandle, invalidation: Invalidation) {
        let Some(connection) = self.connection_of(client) else { return };
        let session = &mut self[connection].session;
        let is_resp3 = session.caller.protocol == Protocol::Resp3;
        let (header, keys): (&[&str], _) = match invalidation {
            Invalidation::Own(keys) | Invalidation::Redirected(keys) if is_resp3 => {
                (&["invalidate"], keys)
            }
            Invalidation::Redirected(keys) if session.is_subscribed() => {
                (&["message", "__redis__:invalidate"], keys)
            }
            // Under RESP2 only a subscriber can take a push.
            Invalidation::Own(_) | Invalidation::Redirected(_) => return,
            Invalidation::Undeliverable(id) => {
                session
                    .tracking
                    .iter_mut()
                    .for_each(|tracking| tracking.mode.redirect_broken = true);
                let output = self.output(connection);
                if is_resp3 {
                    output.push(2);
                    output.bulk("tracking-redir-broken");
                    output.integer(id.0 as i64);
                }
                return;
            }
        };
        let output = self.output(connection);
        output.push(header.len() + 1);
        header.iter().for_each(|word| output.bulk(word));
        match keys {
            Some(keys) => output.bulks(keys.iter()),
            None => output.null(),
        }
    }
}
