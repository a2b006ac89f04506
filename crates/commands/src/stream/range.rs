//! Reading entries by their IDs.

use slotwise_store::stream::Stream;

use super::{ids, reply_each, reply_entry};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XLEN, XRANGE, XREVRANGE];

const XLEN: Command = Command::new("xlen", 2, xlen)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("5.0.0", "key", "Counts the entries of a stream.");

fn xlen(cx: &mut Context, args: &mut Args) -> Result<()> {
    let stream = cx.keys.read::<Stream>(args.key()?)?;
    cx.reply.count(stream.map_or(0, |stream| stream.log().len()));
    Ok(())
}

const XRANGE: Command = Command::new("xrange", -4, |cx, args| range(cx, args, false))
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("5.0.0", "key start end [COUNT count]", "Reads a range of entries, oldest first.");

const XREVRANGE: Command = Command::new("xrevrange", -4, |cx, args| range(cx, args, true))
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("5.0.0", "key end start [COUNT count]", "Reads a range of entries, newest first.");

fn range(cx: &mut Context, args: &mut Args, reverse: bool) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let ids = if reverse { ids::range(to, from)? } else { ids::range(from, to)? };
    let mut count = usize::MAX;
    while args.accept("COUNT") {
        count = args.integer()?.max(0) as usize;
    }
    args.end()?;
    match cx.keys.read::<Stream>(key)?.map(Stream::log) {
        None => cx.reply.array(0),
        Some(_) if count == 0 => cx.reply.null_array(),
        Some(log) if reverse => reply_each(cx.reply, log.range_rev(ids).take(count), reply_entry),
        Some(log) => reply_each(cx.reply, log.range(ids).take(count), reply_entry),
    }
    Ok(())
}
