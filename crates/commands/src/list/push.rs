//! Adding elements at either end.

use slotwise_store::Write;
use slotwise_store::list::{End, List, ListLimits};

use crate::prelude::*;

pub const COMMANDS: &[Command] = &[
    pusher("lpush", |cx, args| push(cx, args, End::Head)).docs(
        "1.0.0",
        SYNTAX,
        "Adds elements at the head of a list, which is created if it is missing.",
    ),
    pusher("rpush", |cx, args| push(cx, args, End::Tail)).docs(
        "1.0.0",
        SYNTAX,
        "Adds elements at the tail of a list, which is created if it is missing.",
    ),
    pusher("lpushx", |cx, args| push_if_present(cx, args, End::Head)).docs(
        "2.2.0",
        SYNTAX,
        "Adds elements at the head of a list that already exists.",
    ),
    pusher("rpushx", |cx, args| push_if_present(cx, args, End::Tail)).docs(
        "2.2.0",
        SYNTAX,
        "Adds elements at the tail of a list that already exists.",
    ),
];

const SYNTAX: &str = "key element [element ...]";

const fn pusher(name: &'static str, handler: crate::Handler) -> Command {
    const KEYS: &[KeySpec] = &[KeySpec::at(1, RW | INSERT)];
    Command::new(name, -3, handler).flags(WRITE | DENYOOM | FAST).keys(KEYS)
}

pub(super) const fn pushed(end: End) -> Event {
    Event::list(match end {
        End::Head => "lpush",
        End::Tail => "rpush",
    })
}

fn push(cx: &mut Context, args: &mut Args, end: End) -> Result<()> {
    let list = cx.keys.write_or_create(args.key()?)?;
    cx.reply.count(extend(list, end, args.rest(), cx.config.into()));
    Ok(())
}

fn push_if_present(cx: &mut Context, args: &mut Args, end: End) -> Result<()> {
    let list = cx.keys.write(args.key()?)?;
    cx.reply.count(list.map_or(0, |list| extend(list, end, args.rest(), cx.config.into())));
    Ok(())
}

/// Returns the new length.
#[inline]
fn extend(mut list: Write<List>, end: End, elements: Argv, limits: ListLimits) -> usize {
    list.push_all(end, elements.iter(), limits);
    list.changed(pushed(end));
    list.len()
}
