//! PUBLISH, PUBSUB, and a message's way to its listeners. It is encoded once for all of them.

use slotwise_commands::prelude::*;
use slotwise_resp::{Blob, glob};
use slotwise_store::ShardId;

use super::{Kind, Listeners, Topic};
use crate::Core;
use crate::client::Ending;
use crate::exec::Exec;
use crate::message::Delivery;
use crate::registry::{Declaration, ExecFn, Handler, declare};

impl Exec<'_> {
    /// Sends a message on a channel or shard channel, and returns how many will get it.
    pub(crate) fn publish(&mut self, kind: Kind, channel: &[u8], message: &[u8]) -> usize {
        self.publish_from(None, kind, channel, message)
    }

    /// News of a key of the shard `origin` does not reach the clients on other cores' own ports,
    /// since a cluster-aware client listens on them all.
    pub(super) fn publish_from(
        &mut self,
        origin: Option<ShardId>,
        kind: Kind,
        channel: &[u8],
        message: &[u8],
    ) -> usize {
        let (audience, mut receivers) = (self.core.shared.audience.read(), 0);
        let limit = self.core.policy.settings.client_output_buffer_limit.pubsub.hard;
        let mut send = |topic: &Topic, elements: &[&[u8]]| {
            receivers += topic.count();
            if !self.core.published.is_heard(topic) {
                return;
            }
            let mut body = Reply::default();
            elements.iter().for_each(|element| body.bulk(element));
            let (len, body) = (elements.len(), Blob::new(body.into_bytes()));
            for (core, to) in &topic.by_core {
                let (to, body, is_foreign) =
                    (to.clone(), body.clone(), origin.is_some_and(|it| it != *core));
                let push = Delivery::Message { core: *core, to, len, body, is_foreign };
                self.deliveries.push((self.order, push));
            }
            self.core.published.add(body.len(), limit, self.deliveries);
        };
        if let Some(topic) = audience.topics(kind).get(channel) {
            let label: &[u8] = if kind == Kind::Channel { b"message" } else { b"smessage" };
            send(topic, &[label, channel, message]);
        }
        if kind == Kind::Channel {
            for (pattern, topic) in audience.patterns_of(channel) {
                send(topic, &[b"pmessage", pattern, channel, message]);
            }
        }
        receivers
    }
}

impl Core {
    /// Writes a push of `len` elements, encoded in `body`, to each of these clients.
    pub(crate) fn push_message(
        &mut self,
        to: &Listeners,
        len: usize,
        body: &Blob,
        is_foreign: bool,
    ) {
        for client in to.iter() {
            // After a RESET, it no longer expects what was still on its way.
            if let Some(connection) = self.connection_of(*client)
                && self[connection].session.subscriptions.is_some()
                && self[connection].ending != Ending::Now
                && !(is_foreign && self[connection].session.caller.is_on_core_port)
            {
                let output = self.output(connection);
                output.push(len);
                output.raw_blob(body);
            }
        }
    }
}

fn publish(exec: &mut Exec<'_>, kind: Kind, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (channel, message) = (args.bytes()?, args.bytes()?);
    exec.publish_on_bus(kind, channel, message);
    reply.count(exec.publish(kind, channel, message));
    Ok(())
}

fn channels(exec: &mut Exec<'_>, kind: Kind, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let pattern = args.next();
    args.end().map_err(|_| Error::BadSubcommand)?;
    let audience = exec.core.shared.audience.read();
    let names = audience.topics(kind).keys();
    let found: Vec<_> =
        names.filter(|name| pattern.is_none_or(|pattern| glob::matches(pattern, name))).collect();
    reply.bulks(found.iter());
    Ok(())
}

fn listeners(
    exec: &mut Exec<'_>,
    kind: Kind,
    args: &mut Args<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let audience = exec.core.shared.audience.read();
    reply.array(args.len() * 2);
    for channel in args {
        reply.bulk(channel);
        reply.count(audience.topics(kind).get(channel).map_or(0, Topic::count));
    }
    Ok(())
}

fn patterns(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.count(exec.core.shared.audience.read().topics(Kind::Pattern).len());
    Ok(())
}

const fn pubsub(name: &'static str, arity: i32, handler: ExecFn) -> Declaration {
    declare(name, arity, Handler::Ordered(handler)).flags(PUBSUB | LOADING | STALE)
}

pub(super) const COMMANDS: &[Declaration] = &[
    pubsub("publish", 3, |exec, args, reply| publish(exec, Kind::Channel, args, reply))
        .flags(FAST | MAY_REPLICATE)
        .docs("2.0.0", "channel message", "Sends a message to the listeners of a channel."),
    pubsub("spublish", 3, |exec, args, reply| publish(exec, Kind::ShardChannel, args, reply))
        .flags(FAST | MAY_REPLICATE)
        .keys(&[KeySpec::at(1, NOT_KEY)])
        .docs(
            "7.0.0",
            "shardchannel message",
            "Sends a message to the listeners of a shard channel.",
        ),
    Declaration::container("pubsub").docs("2.8.0", "", "Shows who listens to what."),
    pubsub("pubsub|channels", -2, |exec, args, reply| channels(exec, Kind::Channel, args, reply))
        .docs("2.8.0", "[pattern]", "Lists the channels that have listeners."),
    pubsub("pubsub|shardchannels", -2, |exec, args, reply| {
        channels(exec, Kind::ShardChannel, args, reply)
    })
    .docs("7.0.0", "[pattern]", "Lists the shard channels that have listeners."),
    pubsub("pubsub|numsub", -2, |exec, args, reply| listeners(exec, Kind::Channel, args, reply))
        .docs("2.8.0", "[channel [channel ...]]", "Counts the listeners of channels."),
    pubsub("pubsub|shardnumsub", -2, |exec, args, reply| {
        listeners(exec, Kind::ShardChannel, args, reply)
    })
    .docs(
        "7.0.0",
        "[shardchannel [shardchannel ...]]",
        "Counts the listeners of shard channels.",
    ),
    pubsub("pubsub|numpat", 2, patterns).docs(
        "2.8.0",
        "",
        "Counts the patterns that have listeners.",
    ),
];
