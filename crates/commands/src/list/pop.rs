//! Taking elements from either end, of one list or of the first of several, at once or by waiting.

use slotwise_store::Write;
use slotwise_store::list::{End, List, ListLimits};

use super::{parse_end, reply_elements};
use crate::Block;
use crate::multi_pop::MultiPop;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[LPOP, RPOP, BLPOP, BRPOP, LMPOP, BLMPOP];

const TAKES: u16 = RW | ACCESS | DELETE;

pub(super) const fn popped(end: End) -> Event {
    Event::list(match end {
        End::Head => "lpop",
        End::Tail => "rpop",
    })
}

const LPOP: Command = Command::new("lpop", -2, |cx, args| pop(cx, args, End::Head))
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, TAKES)])
    .docs("1.0.0", "key [count]", "Takes elements from the head of a list.");

const RPOP: Command = Command::new("rpop", -2, |cx, args| pop(cx, args, End::Tail))
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, TAKES)])
    .docs("1.0.0", "key [count]", "Takes elements from the tail of a list.");

fn pop(cx: &mut Context, args: &mut Args, end: End) -> Result<()> {
    let key = args.key()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.amount()?),
        _ => return Err(Error::arity(cx.command)),
    };
    match (cx.keys.write(key)?, count) {
        (None, None) => cx.reply.null(),
        (None, Some(_)) => cx.reply.null_array(),
        (Some(_), Some(0)) => cx.reply.array(0),
        (Some(list), _) => take(list, end, count, cx.reply, cx.config.into()),
    }
    Ok(())
}

const BLPOP: Command = Command::new("blpop", -3, |cx, args| pop_or_wait(cx, args, End::Head))
    .flags(WRITE | BLOCKING)
    .keys(&[KeySpec::range(1, -2, 1, TAKES)])
    .docs(
        "2.0.0",
        "key [key ...] timeout",
        "Takes the head of the first list that has one, waiting if none does.",
    );

const BRPOP: Command = Command::new("brpop", -3, |cx, args| pop_or_wait(cx, args, End::Tail))
    .flags(WRITE | BLOCKING)
    .keys(&[KeySpec::range(1, -2, 1, TAKES)])
    .docs(
        "2.0.0",
        "key [key ...] timeout",
        "Takes the tail of the first list that has one, waiting if none does.",
    );

fn pop_or_wait(cx: &mut Context, args: &mut Args, end: End) -> Result<()> {
    let keys = args.several(args.len() - 1)?;
    FirstOf { keys, end, count: None }.take_or_wait(cx, args.bytes()?)
}

const LMPOP: Command =
    Command::new("lmpop", -4, lmpop).flags(WRITE).keys(&[KeySpec::counted(1, TAKES)]).docs(
        "7.0.0",
        "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
        "Takes elements from one end of the first list that has any.",
    );

fn lmpop(cx: &mut Context, args: &mut Args) -> Result<()> {
    if !FirstOf::parse(args)?.take(cx)? {
        cx.reply.null_array();
    }
    Ok(())
}

const BLMPOP: Command = Command::new("blmpop", -5, blmpop)
    .flags(WRITE | BLOCKING)
    .keys(&[KeySpec::counted(2, TAKES)])
    .docs(
        "7.0.0",
        "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
        "Takes elements from one end of the first list that has any, waiting if none does.",
    );

fn blmpop(cx: &mut Context, args: &mut Args) -> Result<()> {
    let timeout = args.bytes()?;
    FirstOf::parse(args)?.take_or_wait(cx, timeout)
}

/// A pop from the first of `keys` that exists.
struct FirstOf<'a> {
    keys: Argv<'a>,
    end: End,
    count: Option<usize>,
}

impl<'a> FirstOf<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self> {
        let MultiPop { keys, end, count } = MultiPop::parse(args, parse_end)?;
        Ok(Self { keys, end, count: Some(count) })
    }

    /// Replies with the key and what it gave; returns false, with no reply, if no key exists.
    fn take(&self, cx: &mut Context) -> Result<bool> {
        for key in self.keys.iter() {
            if let Some(list) = cx.keys.write::<List>(key)? {
                cx.reply.array(2);
                cx.reply.bulk(key);
                cx.rewrite.command(if self.end == End::Head { "LPOP" } else { "RPOP" }).arg(key);
                if let Some(count) = self.count {
                    cx.rewrite.number(count.min(list.len()));
                }
                take(list, self.end, self.count, cx.reply, cx.config.into());
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_or_wait(&self, cx: &mut Context, timeout: &[u8]) -> Result<()> {
        let deadline = cx.timeout_in_seconds(timeout)?;
        if self.take(cx)? { Ok(()) } else { cx.block(Block::on::<List>(self.keys, deadline)) }
    }
}

/// Moves elements into the reply: an array of up to `count`, or without a count just one.
#[inline]
fn take(
    mut list: Write<List>,
    end: End,
    count: Option<usize>,
    reply: &mut Reply,
    limits: ListLimits,
) {
    let elements = &mut *list;
    let taken = count.map_or(1, |count| count.min(elements.len()));
    if count.is_some() {
        reply.array(taken);
    }
    reply_elements(reply, elements, end, 0, taken);
    elements.shorten(end, taken, limits);
    list.changed(popped(end));
}
