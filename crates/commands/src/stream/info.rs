//! XINFO: the state of a stream, its groups and their consumers.

use slotwise_store::Keyspace;
use slotwise_store::stream::{self, Log, Progress, Stream, StreamId};

use super::pending::reply_pending;
use super::{limit_of, no_group, reply_each, reply_entry, reply_id};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XINFO, STREAM, GROUPS, CONSUMERS];

const XINFO: Command = Command::container("xinfo").docs("5.0.0", "", "Describes a stream.");

const KEY: &[KeySpec] = &[KeySpec::at(2, RO | ACCESS)];

/// How much of each list FULL shows without COUNT.
const DEFAULT_COUNT: usize = 10;

/// What Redis reports of a stream that no idempotent producer has used, as none here can.
const IDEMPOTENCE: [(&str, usize); 6] = [
    ("idmp-duration", 100),
    ("idmp-maxsize", 100),
    ("pids-tracked", 0),
    ("iids-tracked", 0),
    ("iids-added", 0),
    ("iids-duplicates", 0),
];

fn open<'a>(keys: &'a mut Keyspace, key: &[u8]) -> Result<&'a Stream> {
    keys.read(key)?.ok_or(Error::NO_SUCH_KEY)
}

/// Writes the name of a map's field, for its value to follow.
fn field<'r>(reply: &'r mut Reply, name: &str) -> &'r mut Reply {
    reply.bulk(name);
    reply
}

fn id_field(reply: &mut Reply, name: &str, id: StreamId) {
    reply_id(field(reply, name), id);
}

/// Three fields of a group.
fn progress_fields(reply: &mut Reply, progress: Progress, log: &Log) {
    id_field(reply, "last-delivered-id", progress.last_delivered);
    let entries_read = progress.entries_read.map(u64::cast_signed);
    for (name, value) in [("entries-read", entries_read), ("lag", progress.lag(log))] {
        match value {
            Some(value) => field(reply, name).integer(value),
            None => field(reply, name).null(),
        }
    }
}

const STREAM: Command = Command::new("xinfo|stream", -3, stream).flags(READONLY).keys(KEY).docs(
    "5.0.0",
    "key [FULL [COUNT count]]",
    "Shows a stream's counters and ends, or with FULL its entries and groups.",
);

fn stream(cx: &mut Context, args: &mut Args) -> Result<()> {
    let stream = open(cx.keys, args.key()?)?;
    let full = match args.len() {
        0 => None,
        1 if args.accept("FULL") => Some(DEFAULT_COUNT),
        3 if args.accept("FULL") && args.accept("COUNT") => match args.integer()? {
            ..0 => Some(DEFAULT_COUNT),
            count => Some(limit_of(count)),
        },
        _ => return Err(Error::BadSubcommand),
    };

    let (reply, log) = (&mut *cx.reply, stream.log());
    reply.map(IDEMPOTENCE.len() + if full.is_some() { 9 } else { 10 });
    field(reply, "length").count(log.len());
    field(reply, "radix-tree-keys").count(log.node_count());
    field(reply, "radix-tree-nodes").count(log.node_count() + 1);
    id_field(reply, "last-generated-id", log.last_id());
    id_field(reply, "max-deleted-entry-id", log.max_deleted_id());
    field(reply, "entries-added").integer(log.entries_added().cast_signed());
    id_field(reply, "recorded-first-entry-id", log.first_id());
    IDEMPOTENCE.into_iter().for_each(|(name, value)| field(reply, name).count(value));

    if let Some(count) = full {
        reply_each(field(reply, "entries"), log.range(StreamId::ALL).take(count), reply_entry);
        field(reply, "groups").array(stream.groups().len());
        stream.groups().for_each(|(name, group)| full_group(reply, name, group, log, count));
        return Ok(());
    }
    field(reply, "groups").count(stream.groups().len());
    for (name, entry) in [("first-entry", log.first()), ("last-entry", log.last())] {
        match entry {
            Some(entry) => reply_entry(field(reply, name), entry),
            None => field(reply, name).null(),
        }
    }
    Ok(())
}

fn full_group(reply: &mut Reply, name: &[u8], group: &stream::Group, log: &Log, count: usize) {
    reply.map(8);
    field(reply, "name").bulk(name);
    progress_fields(reply, group.progress, log);
    field(reply, "pel-count").count(group.pending_len());
    field(reply, "nacked-count").count(group.released_len());
    let pending = group.pending_in(StreamId::ALL).take(count);
    reply_each(field(reply, "pending"), pending, |reply, (id, pending)| {
        reply_pending(reply, id, pending, pending.delivered_at.0);
    });
    field(reply, "consumers").array(group.consumers().len());
    for (name, consumer) in group.consumers() {
        reply.map(5);
        field(reply, "name").bulk(name);
        field(reply, "seen-time").integer(consumer.seen_at.0);
        field(reply, "active-time").integer(consumer.active_at.map_or(-1, |time| time.0));
        field(reply, "pel-count").count(consumer.pending_len());
        let pending = group.pending_of(name, StreamId::ALL).take(count);
        reply_each(field(reply, "pending"), pending, |reply, (id, pending)| {
            reply.array(3);
            reply_id(reply, id);
            reply.integer(pending.delivered_at.0);
            reply.integer(pending.deliveries);
        });
    }
}

const GROUPS: Command = Command::new("xinfo|groups", 3, groups).flags(READONLY).keys(KEY).docs(
    "5.0.0",
    "key",
    "Lists a stream's groups, and how far behind each is.",
);

fn groups(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (stream, reply) = (open(cx.keys, args.key()?)?, &mut *cx.reply);
    reply.array(stream.groups().len());
    for (name, group) in stream.groups() {
        reply.map(6);
        field(reply, "name").bulk(name);
        field(reply, "consumers").count(group.consumers().len());
        field(reply, "pending").count(group.pending_len());
        progress_fields(reply, group.progress, stream.log());
    }
    Ok(())
}

const CONSUMERS: Command = Command::new("xinfo|consumers", 4, consumers)
    .flags(READONLY)
    .keys(KEY)
    .tips(&["nondeterministic_output"])
    .docs("5.0.0", "key group", "Lists a group's consumers, and how long each has been idle.");

fn consumers(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, now, reply) = (args.key()?, args.bytes()?, cx.keys.now(), &mut *cx.reply);
    let group = open(cx.keys, key)?.group(name).ok_or_else(|| no_group(key, name))?;
    reply.array(group.consumers().len());
    for (name, consumer) in group.consumers() {
        let since = |time| now.since(time).max(0);
        reply.map(4);
        field(reply, "name").bulk(name);
        field(reply, "pending").count(consumer.pending_len());
        field(reply, "idle").integer(since(consumer.seen_at));
        field(reply, "inactive").integer(consumer.active_at.map_or(-1, since));
    }
    Ok(())
}
