//! Moving and copying a value, with its deadline, to another key or database.

use slotwise_store::{Item, KeyMut, Keyspace};

use super::database::ANY_INT;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[RENAME, RENAMENX, COPY, MOVE];

const SAME_KEY: Error = Error::new("ERR source and destination objects are the same");

/// Has `fill` make `key` anew, and `report` fire the command's own events. Those for
/// a value that it replaced come last, as in Redis.
pub(super) fn install(
    keys: &mut Keyspace,
    key: &[u8],
    fill: impl FnOnce(&mut KeyMut),
    report: impl FnOnce(&mut Keyspace),
) {
    let mut target = keys.open(key);
    let old_type = target.item().map(Item::type_name);
    target.delete();
    fill(&mut target);
    let new_type = target.item().map(Item::type_name);
    report(keys);
    if old_type.is_some() {
        keys.notify(key, Event::OVERWRITTEN);
        if old_type != new_type {
            keys.notify(key, Event::TYPE_CHANGED);
        }
    }
}

const RENAME: Command = Command::new("rename", 3, rename)
    .flags(WRITE)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE), KeySpec::at(2, OW | UPDATE)])
    .docs("1.0.0", "key newkey", "Gives a key a new name, replacing any key of that name.");

fn rename(cx: &mut Context, args: &mut Args) -> Result<()> {
    rename_key(cx.keys, args, true)?;
    cx.reply.ok();
    Ok(())
}

const RENAMENX: Command = Command::new("renamenx", 3, renamenx)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE), KeySpec::at(2, OW | INSERT)])
    .docs("1.0.0", "key newkey", "Gives a key a new name, if that name is free.");

fn renamenx(cx: &mut Context, args: &mut Args) -> Result<()> {
    let renamed = rename_key(cx.keys, args, false)?;
    cx.reply.integer(renamed.into());
    Ok(())
}

fn rename_key(keys: &mut Keyspace, args: &mut Args, replaces: bool) -> Result<bool> {
    let (source, target) = (args.key()?, args.key()?);
    if !keys.contains(source) {
        return Err(Error::NO_SUCH_KEY);
    }
    if source == target || (!replaces && keys.contains(target)) {
        return Ok(false);
    }
    let record = keys.open(source).take().ok_or(Error::NO_SUCH_KEY)?;
    let fill = |key: &mut KeyMut| key.put(record);
    install(keys, target, fill, |keys| {
        keys.changed(source, Event::generic("rename_from"));
        keys.changed(target, Event::generic("rename_to"));
    });
    Ok(true)
}

const COPY: Command = Command::new("copy", -3, copy)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RO | ACCESS), KeySpec::at(2, OW | UPDATE)])
    .docs(
        "6.2.0",
        "source destination [DB destination-db] [REPLACE]",
        "Copies a value and its expiry to another key.",
    );

fn copy(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (source, target) = (args.key()?, args.key()?);
    let (mut db, mut replaces) = (cx.keys.db(), false);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "DB" => db = cx.database(args.integer_in(ANY_INT)?)?,
            "REPLACE" => replaces = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if source == target && db == cx.keys.db() {
        return Err(SAME_KEY);
    }
    let copies = cx.keys.lookup(source).is_some()
        && (replaces || !cx.keys.in_db(db, |keys| keys.contains(target)));
    if copies && let Some(record) = cx.keys.peek(source).map(Item::to_record) {
        let report = |keys: &mut Keyspace| keys.changed(target, Event::generic("copy_to"));
        cx.keys.in_db(db, |keys| install(keys, target, |key| key.put(record), report));
    }
    cx.reply.integer(copies.into());
    Ok(())
}

const MOVE: Command = Command::new("move", 3, move_key)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs("1.0.0", "key db", "Moves a key to another database, if it is missing there.");

fn move_key(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.require_databases()?;
    let (key, db) = (args.key()?, cx.database(args.integer_in(ANY_INT)?)?);
    if db == cx.keys.db() {
        return Err(SAME_KEY);
    }
    let moves = cx.keys.contains(key) && !cx.keys.in_db(db, |keys| keys.contains(key));
    if moves && let Some(record) = cx.keys.open(key).take() {
        cx.keys.in_db(db, |keys| keys.open(key).put(record));
        cx.keys.changed(key, Event::generic("move_from"));
        cx.keys.in_db(db, |keys| keys.changed(key, Event::generic("move_to")));
    }
    cx.reply.integer(moves.into());
    Ok(())
}
