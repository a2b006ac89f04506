//! Changing a list anywhere along its length.

use slotwise_store::list::{End, List};

use super::{parse_directed, resolve_index, resolve_range};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[LINSERT, LSET, LREM, LTRIM];

const LINSERT: Command = Command::new("linsert", 5, linsert)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | INSERT)])
    .docs(
        "2.2.0",
        "key <BEFORE | AFTER> pivot element",
        "Adds an element next to the first occurrence of another in a list.",
    );

fn linsert(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let side = match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
        "BEFORE" => End::Head,
        "AFTER" => End::Tail,
        _ => return Err(Error::SYNTAX),
    };
    let (pivot, element) = (args.bytes()?, args.bytes()?);
    match cx.keys.write::<List>(key)? {
        Some(mut list) if let Some(index) = list.position(pivot) => {
            list.insert(index, side, element, cx.config.into());
            list.changed(Event::list("linsert"));
            cx.reply.count(list.len());
        }
        Some(_) => cx.reply.integer(-1),
        None => cx.reply.integer(0),
    }
    Ok(())
}

const LSET: Command = Command::new("lset", 4, lset)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs("1.0.0", "key index element", "Overwrites the element at a position in a list.");

fn lset(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut list = cx.keys.write::<List>(args.key()?)?.ok_or(Error::NO_SUCH_KEY)?;
    let index = resolve_index(args.integer()?, list.len());
    list.set(index.ok_or(Error::new("ERR index out of range"))?, args.bytes()?, cx.config.into());
    list.changed(Event::list("lset"));
    cx.reply.ok();
    Ok(())
}

const LREM: Command =
    Command::new("lrem", 4, lrem).flags(WRITE).keys(&[KeySpec::at(1, RW | DELETE)]).docs(
        "1.0.0",
        "key count element",
        "Removes occurrences of an element from a list: the first few, the last few, or all.",
    );

fn lrem(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, (from, count), element) = (args.key()?, parse_directed(args)?, args.bytes()?);
    let mut removed = 0;
    if let Some(mut list) = cx.keys.write::<List>(key)? {
        let limit = if count == 0 { usize::MAX } else { count };
        removed = list.remove(element, from, limit, cx.config.into());
        if removed > 0 {
            list.changed(Event::list("lrem"));
        }
    }
    cx.reply.count(removed);
    Ok(())
}

const LTRIM: Command = Command::new("ltrim", 4, ltrim)
    .flags(WRITE)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .docs("1.0.0", "key start stop", "Keeps only the elements between two positions in a list.");

fn ltrim(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, start, stop) = (args.key()?, args.integer()?, args.integer()?);
    if let Some(mut list) = cx.keys.write::<List>(key)? {
        let len = list.len();
        let kept = resolve_range(start, stop, len);
        list.shorten(End::Head, kept.start, cx.config.into());
        list.shorten(End::Tail, len - kept.end, cx.config.into());
        list.changed(Event::list("ltrim"));
    }
    cx.reply.ok();
    Ok(())
}
