//! Publish and subscribe.
//!
//! Who listens to what is one table for all cores. It changes only while all shards are held, so a
//! command that holds any one shard sees it as of its own place in the order. Messages then leave
//! through the ordered stage.

mod candidates;
mod notify;
mod publish;
mod subscribe;
mod volume;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use candidates::candidates;
use hashbrown::HashMap;
use slotwise_commands::{Family, Group};
use slotwise_resp::glob;
use slotwise_store::ShardId;
pub(crate) use subscribe::{Subscriptions, is_subscription};
pub(crate) use volume::Volume;

use crate::client::{ClientHandle, ClientId};
use crate::registry::Handler;
use crate::tracking::Tracker;

pub(crate) const FAMILY: Family<Handler> =
    Family { group: Group::PUBSUB, commands: &[subscribe::COMMANDS, publish::COMMANDS] };

/// What a client can listen to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Channel,
    Pattern,
    ShardChannel,
    /// The keys that start so, for CLIENT TRACKING BCAST.
    Prefix,
}

impl Kind {
    /// Those that SUBSCRIBE and its kin ask for.
    pub const SUBSCRIBED: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

/// The listeners to one topic on one core. A message in transit shares the set.
pub(crate) type Listeners = Arc<BTreeSet<ClientHandle>>;

#[derive(Default)]
pub(crate) struct Topic {
    by_core: Vec<(ShardId, Listeners)>,
}

impl Topic {
    pub fn listeners(&self) -> impl Iterator<Item = &ClientHandle> {
        self.by_core.iter().flat_map(|(_, listeners)| listeners.iter())
    }

    fn count(&self) -> usize {
        self.by_core.iter().map(|(_, listeners)| listeners.len()).sum()
    }
}

#[derive(Default)]
pub(crate) struct Audience {
    /// In order, so that a client hears its patterns in the same order on every run.
    topics: [BTreeMap<Box<[u8]>, Topic>; 4],
    /// The same by client, without prefixes.
    subscribers: BTreeMap<ClientId, (ClientHandle, Subscriptions)>,
    pub trackers: HashMap<ClientId, Tracker>,
}

impl Audience {
    #[inline]
    pub fn topics(&self, kind: Kind) -> &BTreeMap<Box<[u8]>, Topic> {
        &self.topics[kind as usize]
    }

    /// The patterns that match a channel, in order.
    pub fn patterns_of(&self, channel: &[u8]) -> impl Iterator<Item = (&[u8], &Topic)> {
        let found = candidates(self.topics(Kind::Pattern), channel, glob::is_special);
        found.filter(move |(pattern, _)| glob::matches(pattern, channel))
    }

    /// The tracked prefixes that a key has.
    pub fn prefixes_of(&self, key: &[u8]) -> impl Iterator<Item = &[u8]> {
        let found = candidates(self.topics(Kind::Prefix), key, |_| false);
        found.map(|(prefix, _)| prefix).filter(move |prefix| key.starts_with(prefix))
    }

    pub fn join(&mut self, kind: Kind, name: &[u8], client: ClientHandle) {
        if kind != Kind::Prefix {
            let new = || (client, Subscriptions::default());
            self.subscribers.entry(client.id).or_insert_with(new).1.of(kind).insert(name.into());
        }
        let by_core = &mut self.topics[kind as usize].entry(name.into()).or_default().by_core;
        match by_core.iter_mut().find(|(core, _)| *core == client.core) {
            Some((_, listeners)) => _ = Arc::make_mut(listeners).insert(client),
            None => by_core.push((client.core, Arc::new([client].into()))),
        }
    }

    /// Takes a client off all that it has subscribed to.
    pub fn expel(&mut self, client: ClientId) {
        let Some((client, mut subscriptions)) = self.subscribers.remove(&client) else { return };
        for kind in Kind::SUBSCRIBED {
            subscriptions.of(kind).iter().for_each(|name| self.leave(kind, name, client));
        }
    }

    pub fn has_subscribers(&self) -> bool {
        !self.subscribers.is_empty()
    }

    pub fn leave(&mut self, kind: Kind, name: &[u8], client: ClientHandle) {
        if kind != Kind::Prefix
            && let Some((_, subscriptions)) = self.subscribers.get_mut(&client.id)
        {
            subscriptions.of(kind).remove(name);
            if subscriptions.is_empty() {
                self.subscribers.remove(&client.id);
            }
        }
        let Some(Topic { by_core }) = self.topics[kind as usize].get_mut(name) else { return };
        by_core.retain_mut(|(core, listeners)| {
            if *core == client.core {
                Arc::make_mut(listeners).remove(&client);
            }
            !listeners.is_empty()
        });
        if by_core.is_empty() {
            self.topics[kind as usize].remove(name);
        }
    }
}
