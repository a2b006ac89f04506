//! Moving an element from one list to another, or around the same list.

use slotwise_store::list::{End, List, ListLimits};

use super::parse_end;
use super::pop::popped;
use super::push::pushed;
use crate::Block;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[LMOVE, BLMOVE, RPOPLPUSH, BRPOPLPUSH];

const KEYS: &[KeySpec] = &[KeySpec::at(1, RW | ACCESS | DELETE), KeySpec::at(2, RW | INSERT)];

const LMOVE: Command = Command::new("lmove", 5, lmove).flags(WRITE | DENYOOM).keys(KEYS).docs(
    "6.2.0",
    "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
    "Moves an element from an end of one list to an end of another.",
);

const BLMOVE: Command =
    Command::new("blmove", 6, lmove).flags(WRITE | DENYOOM | BLOCKING).keys(KEYS).docs(
        "6.2.0",
        "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
        "Moves an element from an end of one list to an end of another, waiting for one.",
    );

fn lmove(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (keys, from, to) = (args.several(2)?, parse_end(args)?, parse_end(args)?);
    transfer(cx, keys, (from, to), args.next())
}

const RPOPLPUSH: Command = Command::new("rpoplpush", 3, rpoplpush)
    .flags(WRITE | DENYOOM)
    .keys(KEYS)
    .docs("1.2.0", "source destination", "Moves the tail of one list to the head of another.");

const BRPOPLPUSH: Command =
    Command::new("brpoplpush", 4, rpoplpush).flags(WRITE | DENYOOM | BLOCKING).keys(KEYS).docs(
        "2.2.0",
        "source destination timeout",
        "Moves the tail of one list to the head of another, waiting for one.",
    );

fn rpoplpush(cx: &mut Context, args: &mut Args) -> Result<()> {
    transfer(cx, args.several(2)?, (End::Tail, End::Head), args.next())
}

/// `keys` are the source and the destination. With a `timeout`, a missing source is waited for.
fn transfer(
    cx: &mut Context,
    keys: Argv,
    (from, to): (End, End),
    timeout: Option<&[u8]>,
) -> Result<()> {
    let deadline = timeout.map(|timeout| cx.timeout_in_seconds(timeout)).transpose()?;
    let (source, destination, limits) = (keys.at(0), keys.at(1), ListLimits::from(cx.config));
    let Some(element) = cx.keys.write::<List>(source)?.and_then(|list| list.peek(from)) else {
        match deadline {
            Some(deadline) if cx.can_block => {
                return cx.block(Block::on::<List>(keys.slice(0..1), deadline));
            }
            _ => cx.reply.null(),
        }
        return Ok(());
    };

    // The destination goes first: it may be of the wrong type, and its event comes first.
    let mut list = cx.keys.write_or_create::<List>(destination)?;
    if source == destination {
        list.shorten(from, 1, limits);
    }
    list.push(to, &element, limits);
    list.changed(pushed(to));
    drop(list);
    if let Some(mut list) = cx.keys.write::<List>(source)? {
        if source != destination {
            list.shorten(from, 1, limits);
        }
        list.changed(popped(from));
        // A move is one change.
        list.discount();
    }
    if deadline.is_some() {
        let ends = [from, to].map(|end| if end == End::Head { "LEFT" } else { "RIGHT" });
        cx.rewrite.command("LMOVE").args(keys.iter()).args(ends);
    }
    cx.reply.bulk(element);
    Ok(())
}
