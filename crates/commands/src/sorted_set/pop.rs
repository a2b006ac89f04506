//! Taking the lowest or highest members, of one set or of the first of several, at once or by
//! waiting.

use slotwise_store::Write;
use slotwise_store::sorted_set::Direction::{self, Ascending, Descending};
use slotwise_store::sorted_set::{Iter, SortedSet};

use super::Listing;
use super::bounds::part_of;
use crate::Block;
use crate::multi_pop::MultiPop;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[ZPOPMIN, ZPOPMAX, BZPOPMIN, BZPOPMAX, ZMPOP, BZMPOP];

const TAKES: u16 = RW | ACCESS | DELETE;

const ZPOPMIN: Command = Command::new("zpopmin", -2, |cx, args| pop(cx, args, Ascending))
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, TAKES)])
    .docs("5.0.0", "key [count]", "Takes the members with the lowest scores.");

const ZPOPMAX: Command = Command::new("zpopmax", -2, |cx, args| pop(cx, args, Descending))
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, TAKES)])
    .docs("5.0.0", "key [count]", "Takes the members with the highest scores.");

fn pop(cx: &mut Context, args: &mut Args, direction: Direction) -> Result<()> {
    let key = args.key()?;
    let (count, listing) = match args.len() {
        0 => (1, Listing::Flat),
        1 => (args.amount()?, Listing::new(true, cx.reply)),
        _ => return Err(Error::SYNTAX),
    };
    match cx.keys.write(key)? {
        Some(set) if count > 0 => take(set, direction, count, |taken| listing.all(cx.reply, taken)),
        _ => cx.reply.array(0),
    }
    Ok(())
}

const BZPOPMIN: Command = Command::new("bzpopmin", -3, |cx, args| pop_or_wait(cx, args, Ascending))
    .flags(WRITE | BLOCKING | FAST)
    .keys(&[KeySpec::range(1, -2, 1, TAKES)])
    .docs(
        "5.0.0",
        "key [key ...] timeout",
        "Takes the lowest member of the first sorted set that has one, waiting if none does.",
    );

const BZPOPMAX: Command =
    Command::new("bzpopmax", -3, |cx, args| pop_or_wait(cx, args, Descending))
        .flags(WRITE | BLOCKING | FAST)
        .keys(&[KeySpec::range(1, -2, 1, TAKES)])
        .docs(
            "5.0.0",
            "key [key ...] timeout",
            "Takes the highest member of the first sorted set that has one, waiting if none does.",
        );

fn pop_or_wait(cx: &mut Context, args: &mut Args, direction: Direction) -> Result<()> {
    let keys = args.several(args.len() - 1)?;
    let deadline = cx.timeout_in_seconds(args.bytes()?)?;
    for key in keys.iter() {
        if let Some(set) = cx.keys.write(key)? {
            cx.reply.array(3);
            cx.reply.bulk(key);
            cx.rewrite.command(direction.pick("ZPOPMIN", "ZPOPMAX")).arg(key);
            take(set, direction, 1, |taken| taken.for_each(|one| Listing::Flat.one(cx.reply, one)));
            return Ok(());
        }
    }
    cx.block(Block::on::<SortedSet>(keys, deadline))
}

const ZMPOP: Command =
    Command::new("zmpop", -4, zmpop).flags(WRITE).keys(&[KeySpec::counted(1, TAKES)]).docs(
        "7.0.0",
        "numkeys key [key ...] <MIN | MAX> [COUNT count]",
        "Takes members from one end of the first sorted set that has any.",
    );

fn zmpop(cx: &mut Context, args: &mut Args) -> Result<()> {
    if !take_from_first(cx, &MultiPop::parse(args, parse_end)?)? {
        cx.reply.null_array();
    }
    Ok(())
}

const BZMPOP: Command = Command::new("bzmpop", -5, bzmpop)
    .flags(WRITE | BLOCKING)
    .keys(&[KeySpec::counted(2, TAKES)])
    .docs(
        "7.0.0",
        "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
        "Takes members from one end of the first sorted set that has any, waiting if none does.",
    );

fn bzmpop(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (timeout, pop) = (args.bytes()?, MultiPop::parse(args, parse_end)?);
    let deadline = cx.timeout_in_seconds(timeout)?;
    if take_from_first(cx, &pop)? {
        return Ok(());
    }
    cx.block(Block::on::<SortedSet>(pop.keys, deadline))
}

fn parse_end(args: &mut Args) -> Result<Direction> {
    match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
        "MIN" => Ok(Ascending),
        "MAX" => Ok(Descending),
        _ => Err(Error::SYNTAX),
    }
}

/// Replies with a key and what it gave; returns false, with no reply, if no key exists.
fn take_from_first(cx: &mut Context, pop: &MultiPop<Direction>) -> Result<bool> {
    for key in pop.keys.iter() {
        if let Some(set) = cx.keys.write::<SortedSet>(key)? {
            cx.reply.array(2);
            cx.reply.bulk(key);
            let count = pop.count.min(set.len());
            cx.rewrite.command(pop.end.pick("ZPOPMIN", "ZPOPMAX")).arg(key).number(count);
            take(set, pop.end, pop.count, |taken| Listing::Pairs.all(cx.reply, taken));
            return Ok(true);
        }
    }
    Ok(false)
}

/// Shows and then removes up to `count` members, those that come first in `direction`.
fn take(mut set: Write<SortedSet>, direction: Direction, count: usize, show: impl FnOnce(Iter)) {
    let ranks = part_of(0..set.len(), 0..count, direction);
    show(set.range(ranks.clone(), direction));
    set.remove_ranks(ranks);
    set.changed(Event::zset(direction.pick("zpopmin", "zpopmax")));
}
