//! Following streams, alone or in a group, and waiting for what comes next.

use slotwise_resp::{Arguments, Mark, parse_i64};
use slotwise_store::UnixMillis;
use slotwise_store::stream::{Entry, Stream, StreamId};

use super::rewrite::Turn;
use super::{
    Member, ids, limit_of, no_key_or_group, reply_each, reply_entry, reply_id, reply_id_and_fields,
};
use crate::prelude::*;
use crate::{Block, FindKeys, FromArg, KeyFlags, Keyword};

pub const COMMANDS: &[Command] = &[XREAD, XREADGROUP];

const fn after_streams(from: usize) -> KeySpec {
    let first_half = FindKeys::Range { last: -1, step: 1, limit: 2 };
    KeySpec::new(FromArg::Keyword("STREAMS", from), first_half, RO | ACCESS)
}

/// Walks the options, since a group or a consumer may be named `streams`.
fn find_keys(argv: Argv, found: &mut dyn FnMut(usize, KeyFlags)) {
    let mut at = 1;
    while let Some(word) = argv.get(at) {
        at += match Keyword::new(word).as_str() {
            "GROUP" => 3,
            "BLOCK" | "COUNT" | "CLAIM" => 2,
            "NOACK" => 1,
            "STREAMS" => {
                let keys = (at + 1..).take((argv.len() - at - 1) / 2);
                return keys.for_each(|index| found(index, KeyFlags::RO | KeyFlags::ACCESS));
            }
            _ => return,
        };
    }
}

/// The arguments of either command.
struct Request<'a> {
    count: usize,
    deadline: Option<UnixMillis>,
    member: Option<Member<'a>>,
    /// How long a pending entry must have been idle to be claimed.
    min_idle: Option<i64>,
    no_ack: bool,
    keys: Argv<'a>,
    starts: Argv<'a>,
}

impl<'a> Request<'a> {
    fn parse(cx: &Context, args: &mut Args<'a>, grouped: bool) -> Result<Self> {
        let (mut count, mut deadline) = (usize::MAX, None);
        let (mut member, mut min_idle, mut no_ack) = (None, None, false);
        loop {
            let word = args.keyword().ok_or(Error::SYNTAX)?;
            match (word.as_str(), args.len()) {
                (option @ "GROUP", 2..) | (option @ "CLAIM", 1..) | (option @ "NOACK", _)
                    if !grouped =>
                {
                    return Err(Error::text(format_args!(
                        "ERR The {option} option is only supported by XREADGROUP. \
                         You called XREAD instead."
                    )));
                }
                ("GROUP", _) => {
                    member = Some(Member { group: args.bytes()?, consumer: args.bytes()? });
                }
                ("CLAIM", _) => match millis(args, "min-idle-time")? {
                    ..0 => return Err(Error::new("ERR min-idle-time must be a positive integer")),
                    millis => min_idle = Some(millis),
                },
                ("NOACK", _) => no_ack = true,
                ("BLOCK", _) => deadline = Some(cx.timeout_in_millis(millis(args, "timeout")?)?),
                ("COUNT", _) => count = limit_of(args.integer()?),
                ("STREAMS", 1..) => break,
                _ => return Err(Error::SYNTAX),
            }
        }
        if !args.len().is_multiple_of(2) {
            return Err(Error::text(format_args!(
                "ERR Unbalanced '{}' list of streams: for each stream key an {} must be specified.",
                cx.command,
                if grouped { "ID or '>'" } else { "ID, '+', or '$'" },
            )));
        }
        let keys = args.several(args.len() / 2)?;
        Ok(Self { count, deadline, member, min_idle, no_ack, keys, starts: args.rest() })
    }

    fn streams(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.keys.iter().zip(self.starts.iter())
    }
}

fn millis(args: &mut Args, what: &str) -> Result<i64> {
    parse_i64(args.bytes()?)
        .ok_or_else(|| Error::text(format_args!("ERR {what} is not an integer or out of range")))
}

/// The reply: for each stream that has something to give, its key and its entries.
struct Sections {
    start: Mark,
    len: usize,
}

impl Sections {
    fn new(reply: &Reply) -> Self {
        Self { start: reply.mark(), len: 0 }
    }

    /// An array of entries is to follow.
    fn add(&mut self, reply: &mut Reply, key: &[u8]) {
        self.len += 1;
        if !reply.is_resp3() {
            reply.array(2);
        }
        reply.bulk(key);
    }

    fn finish(self, reply: &mut Reply) -> Result<()> {
        reply.insert(self.start, |reply| match self.len {
            0 => reply.null_array(),
            len if reply.is_resp3() => reply.map(len),
            len => reply.array(len),
        });
        Ok(())
    }
}

const XREAD: Command = Command::new("xread", -4, xread)
    .flags(READONLY | BLOCKING)
    .keys(&[after_streams(1)])
    .find_keys_with(find_keys)
    .docs(
        "5.0.0",
        "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
        "Reads what follows an ID in each of some streams, and may wait for it.",
    );

enum Start {
    After(StreamId),
    /// `$`
    End,
    /// `+`
    LastEntry,
}

impl Start {
    fn parse(text: &[u8]) -> Result<Self> {
        match text {
            b"$" => Ok(Self::End),
            b"+" => Ok(Self::LastEntry),
            b">" => Err(Error::new(
                "ERR The > ID can be specified only when calling XREADGROUP using the GROUP \
                 <group> <consumer> option.",
            )),
            _ => ids::exact(text).map(Self::After),
        }
    }
}

fn xread(cx: &mut Context, args: &mut Args) -> Result<()> {
    let given = args.rest();
    let request = Request::parse(cx, args, false)?;
    for (key, start) in request.streams() {
        cx.keys.read::<Stream>(key)?;
        Start::parse(start)?;
    }

    let mut sections = Sections::new(cx.reply);
    for (key, start) in request.streams() {
        let Some(log) = cx.keys.read::<Stream>(key)?.map(Stream::log) else { continue };
        let after = match Start::parse(start)? {
            Start::After(id) => Some(id),
            Start::End => None,
            Start::LastEntry => log.last().and_then(|entry| entry.id.predecessor()),
        };
        let mut entries = after.into_iter().flat_map(|id| log.after(id)).peekable();
        if entries.peek().is_some() && !cx.reply.is_over_budget() {
            sections.add(cx.reply, key);
            reply_each(cx.reply, entries.take(request.count), reply_entry);
        }
    }
    let Some(deadline) = request.deadline.filter(|_| sections.len == 0) else {
        return sections.finish(cx.reply);
    };

    // Run again as it is, `$` would pass over the very entry that woke the client.
    let mut pinned = Arguments::from(given.slice(0..given.len() - request.starts.len()));
    for (key, start) in request.streams() {
        if start == b"$" {
            let stream = cx.keys.peek(key).and_then(|item| item.collection::<Stream>().ok());
            pinned.push(&stream.map_or(StreamId::ZERO, |stream| stream.log().last_id()).text());
        } else {
            pinned.push(start);
        }
    }
    cx.block(Block { retry_with: Some(pinned), ..Block::on::<Stream>(request.keys, deadline) })
}

const XREADGROUP: Command = Command::new("xreadgroup", -7, xreadgroup)
    .flags(WRITE | BLOCKING)
    .keys(&[after_streams(4)])
    .find_keys_with(find_keys)
    .docs(
        "5.0.0",
        "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] \
         STREAMS key [key ...] id [id ...]",
        "Delivers a group's next entries to a consumer, or that consumer's pending ones again.",
    );

/// The ID after which to repeat the consumer's pending entries; none for new entries.
fn history_start(text: &[u8]) -> Result<Option<StreamId>> {
    let id = match text {
        b">" => return Ok(None),
        b"$" => '$',
        b"+" => '+',
        // Redis takes the highest ID for `>`.
        _ => return Ok(ids::exact(text)?.successor()),
    };
    Err(Error::text(format_args!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the history \
         of this consumer by specifying a proper ID, or use the > ID to get new messages. The {id} \
         ID would just return an empty result set."
    )))
}

fn xreadgroup(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut request = Request::parse(cx, args, true)?;
    let member = request.member.ok_or(Error::new("ERR Missing GROUP option for XREADGROUP"))?;
    for (key, start) in request.streams() {
        if cx.keys.read::<Stream>(key)?.and_then(|stream| stream.group(member.group)).is_none() {
            return Err(no_key_or_group(key, member.group, " in XREADGROUP with GROUP option"));
        }
        history_start(start)?;
    }

    let (now, mut retry_at) = (cx.keys.now(), UnixMillis::NEVER);
    let mut sections = Sections::new(cx.reply);
    for (key, start) in request.streams() {
        let Some(mut stream) = cx.keys.write::<Stream>(key)? else { continue };
        let history = history_start(start)?;
        member.take_turn(&mut stream, now, cx.rewrite, |turn| {
            let mut delivery = Delivery { request: &request, turn, now };
            if let Some(first) = history {
                sections.add(cx.reply, key);
                delivery.repeat(cx.reply, first);
                // As in Redis, CLAIM is off for the streams that follow, too.
                request.min_idle = None;
            } else {
                let claimable_at = delivery.next_claim();
                retry_at = retry_at.min(claimable_at);
                if claimable_at <= now || delivery.has_new() {
                    sections.add(cx.reply, key);
                    delivery.claim_and_read(cx.reply);
                }
            }
        });
        if cx.reply.is_over_budget() {
            break;
        }
    }
    match request.deadline.filter(|_| sections.len == 0) {
        None => sections.finish(cx.reply),
        Some(deadline) => {
            let block = Block::on::<Stream>(request.keys, deadline);
            cx.block(Block { wakes_on_removal: true, retry_at, ..block })
        }
    }
}

/// The least that a blocked CLAIM waits before it looks again at a group with nothing pending.
const MIN_CLAIM_RETRY_MILLIS: i64 = 100;

/// One stream's share of an XREADGROUP.
struct Delivery<'a, 't> {
    request: &'a Request<'a>,
    turn: &'a mut Turn<'t>,
    now: UnixMillis,
}

impl Delivery<'_, '_> {
    /// Writes the consumer's own pending entries from `first` on.
    fn repeat(&mut self, reply: &mut Reply, first: StreamId) {
        self.turn.is_repeat = true;
        let own = self.turn.group.pending_of(&self.turn.owner, first..=StreamId::MAX);
        let own: Vec<_> =
            own.take(self.request.count).map(|(id, it)| (id, it.deliveries)).collect();
        reply.array(own.len());
        for (id, deliveries) in own {
            if let Some(entry) = self.turn.group.log.get(id) {
                self.turn.assign(id, self.now, deliveries.saturating_add(1));
                reply_entry(reply, entry);
            } else {
                reply.array(2);
                reply_id(reply, id);
                reply.null_array();
            }
        }
    }

    fn has_new(&self) -> bool {
        self.turn
            .group
            .log
            .last()
            .is_some_and(|last| last.id > self.turn.group.progress.last_delivered)
    }

    /// When CLAIM should look for an entry to take, which may be now.
    fn next_claim(&self) -> UnixMillis {
        let Some(min_idle) = self.request.min_idle else { return UnixMillis::NEVER };
        match self
            .turn
            .group
            .pending_by_idleness()
            .find(|(id, _)| self.turn.group.log.get(*id).is_some())
        {
            Some((_, oldest)) => oldest.delivered_at.min(self.now).plus(min_idle),
            // An entry may become pending meanwhile, which wakes nobody.
            None => self.now.plus(min_idle.max(MIN_CLAIM_RETRY_MILLIS)),
        }
    }

    /// Writes the entries that CLAIM takes, and then new ones.
    fn claim_and_read(&mut self, reply: &mut Reply) {
        let (log, mark, mut len) = (self.turn.group.log, reply.mark(), 0);
        let mut taken = false;
        if let Some(min_idle) = self.request.min_idle {
            let idle: Vec<_> = (self.turn.group.pending_by_idleness())
                .map(|(id, pending)| (id, pending.idle(self.now), pending.deliveries))
                .take_while(|(_, idle, _)| *idle >= min_idle)
                .filter_map(|(id, idle, deliveries)| Some((log.get(id)?, idle, deliveries)))
                .take(self.request.count)
                .collect();
            (len, taken) = (idle.len(), !idle.is_empty());
            for (entry, idle, deliveries) in idle {
                self.turn.assign(entry.id, self.now, deliveries.saturating_add(1));
                reply_with_history(reply, entry, idle, deliveries);
            }
        }
        for entry in
            log.after(self.turn.group.progress.last_delivered).take(self.request.count - len)
        {
            len += 1;
            self.turn.group.progress.advance(log, entry.id);
            if !self.request.no_ack {
                self.turn.assign(entry.id, self.now, 1);
                taken = true;
            }
            match self.request.min_idle {
                Some(_) => reply_with_history(reply, entry, 0, 0),
                None => reply_entry(reply, entry),
            }
        }
        if taken {
            self.turn.mark_active(self.now);
        }
        reply.insert(mark, |reply| reply.array(len));
    }
}

/// An entry as CLAIM shows it, with its idle time and its deliveries before this one.
fn reply_with_history(reply: &mut Reply, entry: Entry, idle: i64, deliveries: i64) {
    reply.array(4);
    reply_id_and_fields(reply, entry);
    reply.integer(idle);
    reply.integer(deliveries);
}
