//! Taking over pending entries from other consumers.

use slotwise_resp::parse_i64;
use slotwise_store::UnixMillis;
use slotwise_store::stream::StreamId;

use super::rewrite::Turn;
use super::{Member, ids, no_key_or_group, reply_each, reply_entry, reply_id, write_counted};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XCLAIM, XAUTOCLAIM];

/// The terms on which entries change hands.
struct Claim {
    now: UnixMillis,
    min_idle: i64,
    delivered_at: UnixMillis,
    deliveries: Option<i64>,
    /// Take an entry that is not pending, too.
    force: bool,
    just_id: bool,
}

#[derive(PartialEq, Eq)]
enum Outcome {
    Claimed,
    Left,
    /// The stream no longer has the entry, so it is no longer pending.
    Gone,
}

impl Claim {
    fn new(now: UnixMillis, min_idle: i64) -> Self {
        Self { now, min_idle, delivered_at: now, deliveries: None, force: false, just_id: false }
    }

    /// Claims `id` if the terms allow, and then writes it.
    fn attempt(&self, turn: &mut Turn, id: StreamId, reply: &mut Reply) -> Outcome {
        let Some(entry) = turn.group.log.get(id) else {
            turn.acknowledge(id);
            return Outcome::Gone;
        };
        let before = match turn.group.pending(id) {
            Some(pending) if pending.is_claimable(self.min_idle, self.now) => pending.deliveries,
            None if self.force => 1,
            _ => return Outcome::Left,
        };
        let deliveries = self.deliveries.unwrap_or(before.saturating_add((!self.just_id).into()));
        turn.assign(id, self.delivered_at, deliveries);
        turn.mark_active(self.now);
        if self.just_id {
            reply_id(reply, id)
        } else {
            reply_entry(reply, entry)
        }
        Outcome::Claimed
    }
}

/// An integer, or an error that names `what` it was for.
fn integer(args: &mut Args, what: &str, command: &str) -> Result<i64> {
    parse_i64(args.bytes()?)
        .ok_or_else(|| Error::text(format_args!("ERR Invalid {what} argument for {command}")))
}

const XCLAIM: Command = Command::new("xclaim", -6, xclaim)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .tips(&["nondeterministic_output"])
    .docs(
        "5.0.0",
        "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] \
         [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
        "Hands the named pending entries to a consumer.",
    );

fn xclaim(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, now) = (args.key()?, cx.keys.now());
    let member = Member { group: args.bytes()?, consumer: args.bytes()? };
    let stream = write_counted(cx.keys, key)?.filter(|it| it.group(member.group).is_some());
    let mut stream = stream.ok_or_else(|| no_key_or_group(key, member.group, ""))?;

    let mut claim = Claim::new(now, integer(args, "min-idle-time", "XCLAIM")?);
    let ids = args.several(args.clone().take_while(|text| ids::exact(text).is_ok()).count())?;
    let mut last_id = StreamId::ZERO;
    while let Some(word) = args.keyword() {
        let has_value = args.peek().is_some();
        let mut value = |option| integer(args, option, "XCLAIM");
        match word.as_str() {
            "FORCE" => claim.force = true,
            "JUSTID" => claim.just_id = true,
            "IDLE" if has_value => claim.delivered_at.0 = now.0.wrapping_sub(value("IDLE option")?),
            "TIME" if has_value => claim.delivered_at.0 = value("TIME option")?,
            "RETRYCOUNT" if has_value => {
                claim.deliveries = Some(value("RETRYCOUNT option")?).filter(|count| *count >= 0);
            }
            "LASTID" if has_value => last_id = ids::exact(args.bytes()?)?,
            _ => {
                return Err(Error::concat(&[
                    b"ERR Unrecognized XCLAIM option '",
                    word.given,
                    b"'",
                ]));
            }
        }
    }
    // The client's clock may be off, which is no reason to refuse.
    if !(UnixMillis(0)..=now).contains(&claim.delivered_at) {
        claim.delivered_at = now;
    }

    let (mark, ids) = (cx.reply.mark(), ids::all_exact(ids)?);
    let claimed = member.take_turn(&mut stream, now, cx.rewrite, |turn| {
        let progress = &mut turn.group.progress;
        progress.last_delivered = progress.last_delivered.max(last_id);
        ids.filter(|id| claim.attempt(turn, *id, cx.reply) == Outcome::Claimed).count()
    });
    cx.reply.insert(mark, |reply| reply.array(claimed));
    Ok(())
}

const XAUTOCLAIM: Command = Command::new("xautoclaim", -6, xautoclaim)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .tips(&["nondeterministic_output"])
    .docs(
        "6.2.0",
        "key group consumer min-idle-time start [COUNT count] [JUSTID]",
        "Scans a group's pending entries, and hands the idle ones to a consumer.",
    );

/// How many pending entries XAUTOCLAIM looks at for each that it may return.
const ATTEMPTS_PER_ENTRY: usize = 10;
const MAX_COUNT: i64 = i64::MAX / 16;

fn xautoclaim(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, now) = (args.key()?, cx.keys.now());
    let member = Member { group: args.bytes()?, consumer: args.bytes()? };
    // The lookup counts even if the arguments are bad, but their errors come first.
    let stream = write_counted(cx.keys, key);
    let mut claim = Claim::new(now, integer(args, "min-idle-time", "XAUTOCLAIM")?);
    let (start, mut count) = (ids::range_start(args.bytes()?)?, 100);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "COUNT" => count = args.integer_or(1..=MAX_COUNT, "ERR COUNT must be > 0")? as usize,
            "JUSTID" => claim.just_id = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let stream = stream?.filter(|stream| stream.group(member.group).is_some());
    let mut stream = stream.ok_or_else(|| no_key_or_group(key, member.group, ""))?;

    let first_from =
        |turn: &Turn, id| turn.group.pending_in(id..=StreamId::MAX).next().map(|(id, _)| id);
    let (mark, mut claimed, mut gone) = (cx.reply.mark(), 0, Vec::new());
    let cursor = member.take_turn(&mut stream, now, cx.rewrite, |turn| {
        let mut cursor = first_from(turn, start);
        for _ in 0..count * ATTEMPTS_PER_ENTRY {
            let Some(id) = cursor.filter(|_| claimed + gone.len() < count) else { break };
            match claim.attempt(turn, id, cx.reply) {
                Outcome::Claimed => claimed += 1,
                Outcome::Gone => gone.push(id),
                Outcome::Left => {}
            }
            cursor = id.successor().and_then(|next| first_from(turn, next));
        }
        cursor
    });
    cx.reply.insert(mark, |reply| {
        reply.array(3);
        reply_id(reply, cursor.unwrap_or(StreamId::ZERO));
        reply.array(claimed);
    });
    reply_each(cx.reply, gone, reply_id);
    Ok(())
}
