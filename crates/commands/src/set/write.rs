//! Commands that add and remove members.

use slotwise_store::set::{Limits, Set};

use crate::prelude::*;

pub const COMMANDS: &[Command] = &[SADD, SMOVE, SPOP, SREM];

const SADD: Command = Command::new("sadd", -3, sadd)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | INSERT)])
    .docs("1.0.0", "key member [member ...]", "Adds members to a set, and counts the new ones.");

fn sadd(cx: &mut Context, args: &mut Args) -> Result<()> {
    let added = add(cx, args.key()?, args.rest())?;
    cx.reply.count(added);
    Ok(())
}

#[inline]
fn add(cx: &mut Context, key: &[u8], members: Argv) -> Result<usize> {
    let limits = Limits::from(cx.config);
    let create = || Set::expecting(members.at(0), members.len(), limits);
    let mut guard = cx.keys.open(key).collection_or(create)?;
    let set = &mut *guard;
    set.reserve(members.len(), limits);
    let added = members.iter().filter(|member| set.insert(member, limits)).count();
    if added > 0 {
        guard.changed(Event::set("sadd"));
    }
    Ok(added)
}

const SREM: Command = Command::new("srem", -3, srem)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .docs("1.0.0", "key member [member ...]", "Takes members out of a set.");

fn srem(cx: &mut Context, args: &mut Args) -> Result<()> {
    let removed = remove(cx, args.key()?, args.rest())?;
    cx.reply.count(removed);
    Ok(())
}

fn remove(cx: &mut Context, key: &[u8], members: Argv) -> Result<usize> {
    let Some(mut set) = cx.keys.write::<Set>(key)? else { return Ok(0) };
    let removed = members.iter().filter(|member| set.remove(member)).count();
    if removed > 0 {
        set.changed(Event::set("srem"));
    }
    Ok(removed)
}

const SMOVE: Command = Command::new("smove", 4, smove)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE), KeySpec::at(2, RW | INSERT)])
    .docs("1.0.0", "source destination member", "Takes a member out of one set and into another.");

fn smove(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (source, destination, member) = (args.key()?, args.key()?, args.rest());
    let present = cx.keys.write::<Set>(source)?.map(|set| set.contains(member.at(0)));
    if present.is_some() {
        // A destination of another type is refused before the source changes.
        cx.keys.write::<Set>(destination)?;
    }
    let present = present == Some(true);
    if present && source != destination {
        remove(cx, source, member)?;
        add(cx, destination, member)?;
    }
    cx.reply.integer(present.into());
    Ok(())
}

const SPOP: Command = Command::new("spop", -2, spop)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE)])
    .tips(&["nondeterministic_output"])
    .docs("1.0.0", "key [count]", "Takes members out of a set at random, and lists them.");

fn spop(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.amount()?),
        _ => return Err(Error::SYNTAX),
    };
    let set = cx.keys.write::<Set>(key)?;
    let popped = set.as_ref().map_or(0, |set| set.len().min(count.unwrap_or(1)));
    match count {
        Some(_) => cx.reply.set(popped),
        None if popped == 0 => cx.reply.null(),
        None => {}
    }
    if let Some(mut set) = set.filter(|_| popped > 0) {
        let empties = count.is_some() && popped == set.len();
        cx.rewrite.command(if empties { "DEL" } else { "SREM" }).arg(key);
        set.pop(popped, cx.rng, |member| {
            cx.rewrite.args((!empties).then_some(&member));
            cx.reply.bulk(member);
        });
        set.changed(Event::set("spop"));
    }
    Ok(())
}
