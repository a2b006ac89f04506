//! Acknowledging, releasing and listing a group's pending entries.

use std::ops::RangeInclusive;

use slotwise_store::UnixMillis;
use slotwise_store::stream::{self, Pending, Stream, StreamId};

use super::{ids, no_key_or_group, reply_each, reply_id, write_counted};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XACK, XNACK, XPENDING];

const XACK: Command = Command::new("xack", -4, xack)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs("5.0.0", "key group id [id ...]", "Takes entries off a group's pending list.");

fn xack(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let mut stream = write_counted(cx.keys, key)?;
    let acknowledged = match stream.as_mut().and_then(|stream| stream.group_mut(name)) {
        Some(mut group) => ids::all_exact(args.rest())?.filter(|id| group.acknowledge(*id)).count(),
        None => 0,
    };
    if let Some(stream) = stream.as_mut().filter(|_| acknowledged > 0) {
        stream.altered();
    }
    cx.reply.count(acknowledged);
    Ok(())
}

const XNACK: Command =
    Command::new("xnack", -7, xnack).flags(WRITE | FAST).keys(&[KeySpec::at(1, RW | UPDATE)]).docs(
        "8.8.0",
        "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
        "Gives pending entries back, for any consumer to claim at once.",
    );

fn xnack(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let missing = || no_key_or_group(key, name, "");
    let mut stream = cx.keys.write::<Stream>(key)?.ok_or_else(missing)?;
    let mut group = stream.group_mut(name).ok_or_else(missing)?;

    let recount: fn(i64) -> i64 = match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
        "SILENT" => |deliveries| (deliveries - 1).max(0),
        "FAIL" => |deliveries| deliveries,
        "FATAL" => |_| i64::MAX,
        _ => return Err(Error::new("ERR mode must be SILENT, FAIL, or FATAL")),
    };
    let (mut ids, mut retry_count, mut force) = (None, None, false);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "IDS" if args.peek().is_some() => {
                let count =
                    args.integer_or(1..=i32::MAX.into(), "ERR numids must be a positive integer")?;
                let mismatch = Error::new("ERR number of IDs doesn't match numids");
                ids = Some(args.several(count as usize).or(Err(mismatch))?);
            }
            "RETRYCOUNT" if args.peek().is_some() => match args.integer()? {
                ..0 => return Err(Error::new("ERR Invalid RETRYCOUNT value, must be >= 0")),
                count => retry_count = Some(count),
            },
            "FORCE" => force = true,
            _ => {
                return Err(Error::concat(&[b"ERR Unrecognized XNACK option '", word.given, b"'"]));
            }
        }
    }
    let ids = ids.ok_or(Error::new("ERR syntax error, expected IDS keyword"))?;

    let mut released = 0;
    for id in ids::all_exact(ids)? {
        let deliveries = match group.pending(id) {
            Some(pending) => pending.deliveries,
            None if force && group.log.get(id).is_some() => 0,
            None => continue,
        };
        group.release(id, retry_count.unwrap_or(recount(deliveries)));
        released += 1;
    }
    drop(group);
    if released > 0 {
        stream.wake();
    }
    cx.reply.count(released);
    Ok(())
}

const XPENDING: Command = Command::new("xpending", -3, xpending)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs(
        "5.0.0",
        "key group [[IDLE min-idle-time] start end count [consumer]]",
        "Sums up or lists a group's pending entries.",
    );

fn xpending(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, now) = (args.key()?, args.bytes()?, cx.keys.now());
    let listing = if args.peek().is_none() { None } else { Some(Listing::parse(args)?) };
    let group = cx.keys.read::<Stream>(key)?.and_then(|stream| stream.group(name));
    let group = group.ok_or_else(|| no_key_or_group(key, name, ""))?;
    let Some(listing) = listing else {
        summarize(cx.reply, group);
        return Ok(());
    };
    match listing.consumer {
        Some(owner) => listing.reply(cx.reply, group.pending_of(owner, listing.ids.clone()), now),
        None => listing.reply(cx.reply, group.pending_in(listing.ids.clone()), now),
    }
    Ok(())
}

fn summarize(reply: &mut Reply, group: &stream::Group) {
    reply.array(4);
    reply.count(group.pending_len());
    for edge in
        [group.pending_in(StreamId::ALL).next(), group.pending_in(StreamId::ALL).next_back()]
    {
        reply.bulk_or_null(edge.map(|(id, _)| id.text()).as_deref());
    }
    if group.pending_len() == 0 {
        return reply.null_array();
    }
    let owners = group.consumers().filter(|(_, consumer)| consumer.pending_len() > 0);
    reply_each(reply, owners, |reply, (name, consumer)| {
        reply.array(2);
        reply.bulk(name);
        reply.bulk_integer(consumer.pending_len());
    });
}

struct Listing<'a> {
    min_idle: i64,
    ids: RangeInclusive<StreamId>,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self> {
        if !(3..=6).contains(&args.len()) {
            return Err(Error::SYNTAX);
        }
        let min_idle = if args.accept("IDLE") { args.integer()? } else { 0 };
        let (start, end, count) = (args.bytes()?, args.bytes()?, args.integer()?.max(0) as usize);
        Ok(Self { min_idle, ids: ids::range(start, end)?, count, consumer: args.next() })
    }

    fn reply<'p>(
        &self,
        reply: &mut Reply,
        pending: impl Iterator<Item = (StreamId, &'p Pending)>,
        now: UnixMillis,
    ) {
        let idle = pending.filter(|(_, pending)| pending.is_claimable(self.min_idle, now));
        reply_each(reply, idle.take(self.count), |reply, (id, pending)| {
            let idle = if pending.owner.is_some() { pending.idle(now) } else { -1 };
            reply_pending(reply, id, pending, idle);
        });
    }
}

/// A row of ID, owner, `time` and deliveries.
pub fn reply_pending(reply: &mut Reply, id: StreamId, pending: &Pending, time: i64) {
    // Each row repeats the name of its owner, which may be long.
    if reply.is_over_budget() {
        return;
    }
    reply.array(4);
    reply_id(reply, id);
    reply.bulk(pending.owner.as_deref().unwrap_or_default());
    reply.integer(time);
    reply.integer(pending.deliveries);
}
