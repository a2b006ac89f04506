//! SUBSCRIBE and its kin. The session changes at once; an errand then changes the shared table,
//! and the confirmation waits for that.

use std::collections::BTreeSet;

use slotwise_commands::Flags;
use slotwise_commands::prelude::*;

use super::Kind;
use crate::Core;
use crate::client::{Caller, ClientHandle, ClientId, Connection};
use crate::exec::{Exec, Local};
use crate::message::Delivery;
use crate::registry::{Declaration, Entry, Handler, LocalFn, declare};

const KINDS: [Kind; 3] = Kind::SUBSCRIBED;

/// What one client has subscribed to, by [`Kind`].
#[derive(Default)]
pub(crate) struct Subscriptions([BTreeSet<Box<[u8]>>; KINDS.len()]);

impl Subscriptions {
    pub(super) fn of(&mut self, kind: Kind) -> &mut BTreeSet<Box<[u8]>> {
        &mut self.0[kind as usize]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(BTreeSet::is_empty)
    }

    pub fn counts(&self) -> [usize; KINDS.len()] {
        self.0.each_ref().map(BTreeSet::len)
    }

    /// The count in a confirmation, in which channels and patterns go together.
    fn count_with(&self, kind: Kind) -> usize {
        let [channels, patterns, shard_channels] = self.counts();
        if kind == Kind::ShardChannel { shard_channels } else { channels + patterns }
    }
}

/// Whether it is SUBSCRIBE or one of its kin, whose replies are pushes.
pub(crate) fn is_subscription(entry: &Entry) -> bool {
    entry.flags.contains(Flags::PUBSUB | Flags::NOSCRIPT)
}

/// `kind joins name...`, of which the first two are one byte each.
static CHANGE: Entry = Entry::errand(
    declare("change-subscriptions", -3, Handler::Ordered(change_table))
        .flags(MAY_REPLICATE)
        .on_all_shards(),
);

fn change_table(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (kind, joins) = (KINDS[usize::from(args.bytes()?[0])], args.bytes()? == [1]);
    let (mut audience, client) = (exec.core.shared.audience.write(), exec.caller.client);
    for name in args {
        if joins { audience.join(kind, name, client) } else { audience.leave(kind, name, client) }
    }
    Ok(())
}

impl Exec<'_> {
    /// Unsubscribes everybody from the shard channels that `has_left` picks. All shards are held.
    pub fn end_shard_channels(&mut self, has_left: impl Fn(&[u8]) -> bool) {
        let mut audience = self.core.shared.audience.write();
        let topics = &mut audience.topics[Kind::ShardChannel as usize];
        for (name, topic) in topics.extract_if(.., |name, _| has_left(name)) {
            let gone = |client: &ClientHandle| Delivery::ChannelGone(*client, name.clone());
            self.deliveries.extend(topic.listeners().map(|client| (self.order, gone(client))));
        }
    }
}

/// `id...`, each of eight bytes.
static EXPEL: Entry = Entry::errand(
    declare("expel-listeners", -2, Handler::Ordered(expel)).flags(MAY_REPLICATE).on_all_shards(),
);

fn expel(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let mut audience = exec.core.shared.audience.write();
    for id in args.filter_map(|id| id.first_chunk()) {
        audience.expel(ClientId(u64::from_ne_bytes(*id)));
    }
    Ok(())
}

impl Core {
    /// Takes clients off the table, before the running command's reply. The core of one that is
    /// being killed would do so too, but a PUBLISH may come first.
    pub(crate) fn expel_listeners(&mut self, clients: impl Iterator<Item = ClientId>) {
        let ids: Vec<_> = clients.map(|id| id.0.to_ne_bytes()).collect();
        if !ids.is_empty() {
            self.run_errand(&EXPEL, Caller::default(), ids.iter().map(|id| &id[..]));
        }
    }

    pub(crate) fn channel_gone(&mut self, client: ClientHandle, name: &[u8]) {
        let Some(connection) = self.connection_of(client) else { return };
        let Some(subscriptions) = &mut self[connection].session.subscriptions else { return };
        if subscriptions.of(Kind::ShardChannel).remove(name) {
            let count = subscriptions.count_with(Kind::ShardChannel);
            confirm(self.output(connection), "sunsubscribe", Some(name), count);
            // In case the slot is back, and the client has subscribed again meanwhile.
            self.change_subscriptions(connection, Kind::ShardChannel, false, &[name]);
        }
    }

    fn change_subscriptions(
        &mut self,
        connection: Connection,
        kind: Kind,
        joins: bool,
        names: &[&[u8]],
    ) {
        if !names.is_empty() {
            let header: [&[u8]; 2] = [&[kind as u8], &[joins.into()]];
            let caller = self[connection].session.caller;
            self.run_errand(&CHANGE, caller, header.into_iter().chain(names.iter().copied()));
        }
    }

    pub(crate) fn unsubscribe_all(&mut self, connection: Connection) {
        if self[connection].session.subscriptions.take().is_some_and(|it| !it.is_empty()) {
            self.expel_listeners([self[connection].card.handle.id].into_iter());
        }
    }
}

fn confirm(reply: &mut Reply, command: &str, name: Option<&[u8]>, count: usize) {
    reply.push(3);
    reply.bulk(command);
    reply.bulk_or_null(name);
    reply.count(count);
}

/// Joins or leaves each of the topics, and confirms each. To leave none is to leave all.
fn change(
    local: &mut Local<'_>,
    kind: Kind,
    joins: bool,
    args: &mut Args<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let command = local.entry.name;
    let mut confirm = |name, count| confirm(reply, command, name, count);
    let subscriptions = local.session().subscriptions.get_or_insert_default();
    let all = args.peek().is_none().then(|| subscriptions.of(kind).clone());
    let mut names: Vec<&[u8]> = args.collect();
    names.extend(all.iter().flatten().map(|name| &**name));
    if names.is_empty() {
        confirm(None, subscriptions.count_with(kind));
    }
    names.retain(|&name| {
        let topics = subscriptions.of(kind);
        let is_change = if joins { topics.insert(name.into()) } else { topics.remove(name) };
        confirm(Some(name), subscriptions.count_with(kind));
        is_change
    });
    local.core.change_subscriptions(local.connection(), kind, joins, &names);
    Ok(())
}

const fn subscription(name: &'static str, arity: i32, handler: LocalFn) -> Declaration {
    declare(name, arity, Handler::Local(handler)).flags(PUBSUB | NOSCRIPT | LOADING | STALE)
}

const SHARD_CHANNELS: &[KeySpec] = &[KeySpec::range(1, -1, 1, NOT_KEY)];

pub(super) const COMMANDS: &[Declaration] = &[
    subscription("subscribe", -2, |local, args, reply| {
        change(local, Kind::Channel, true, args, reply)
    })
    .flags(DENYOOM)
    .docs("2.0.0", "channel [channel ...]", "Listens to channels."),
    subscription("unsubscribe", -1, |local, args, reply| {
        change(local, Kind::Channel, false, args, reply)
    })
    .docs("2.0.0", "[channel [channel ...]]", "Stops listening to these channels, or to all."),
    subscription("psubscribe", -2, |local, args, reply| {
        change(local, Kind::Pattern, true, args, reply)
    })
    .flags(DENYOOM)
    .docs("2.0.0", "pattern [pattern ...]", "Listens to the channels that match patterns."),
    subscription("punsubscribe", -1, |local, args, reply| {
        change(local, Kind::Pattern, false, args, reply)
    })
    .docs("2.0.0", "[pattern [pattern ...]]", "Stops listening to these patterns, or to all."),
    subscription("ssubscribe", -2, |local, args, reply| {
        change(local, Kind::ShardChannel, true, args, reply)
    })
    .flags(DENYOOM)
    .keys(SHARD_CHANNELS)
    .docs("7.0.0", "shardchannel [shardchannel ...]", "Listens to shard channels."),
    subscription("sunsubscribe", -1, |local, args, reply| {
        change(local, Kind::ShardChannel, false, args, reply)
    })
    .keys(SHARD_CHANNELS)
    .docs(
        "7.0.0",
        "[shardchannel [shardchannel ...]]",
        "Stops listening to these shard channels, or to all.",
    ),
];
