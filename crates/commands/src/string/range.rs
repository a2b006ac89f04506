//! Parts of a string.

use slotwise_store::{KeyMut, Str};

use super::READS_VALUE;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[STRLEN, GETRANGE, SUBSTR, APPEND, SETRANGE];

fn length(string: Option<Str>) -> usize {
    string.map_or(0, |string| string.bytes().len())
}

const STRLEN: Command = Command::new("strlen", 2, strlen)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("2.2.0", "key", "Gives the length of a string in bytes.");

fn strlen(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(length(cx.keys.read_string(args.key()?)?));
    Ok(())
}

const GETRANGE: Command = Command::new("getrange", 4, getrange)
    .flags(READONLY)
    .keys(READS_VALUE)
    .docs("2.4.0", "key start end", "Reads a string from one offset to another, both included.");

const SUBSTR: Command = Command::new("substr", 4, getrange).flags(READONLY).keys(READS_VALUE).docs(
    "1.0.0",
    "key start end",
    "The older name of GETRANGE.",
);

fn getrange(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, start, end) = (args.key()?, args.integer()?, args.integer()?);
    let bytes = cx.keys.read_string(key)?.map_or(&[][..], Str::bytes);
    // An offset before the start means the first byte, for `end` too.
    let position = |offset: i64| match offset {
        ..0 => bytes.len().saturating_add_signed(offset as isize),
        _ => offset as usize,
    };
    let is_backwards = end < start && start < 0;
    let part = bytes.get(position(start)..bytes.len().min(position(end) + 1));
    cx.reply.bulk(part.filter(|_| !is_backwards).unwrap_or_default());
    Ok(())
}

/// Writes `part` at `offset`, padding with zeros up to there, and returns the string's length.
fn write_at(key: &mut KeyMut, offset: usize, part: &[u8], max_len: usize) -> Result<usize> {
    let end = offset + part.len();
    if end > max_len {
        return Err(Error::STRING_TOO_LONG);
    }
    let string = key.edit_string(end)?;
    string[offset..end].copy_from_slice(part);
    Ok(string.len())
}

const APPEND: Command = Command::new("append", 3, append)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | INSERT)])
    .docs("2.0.0", "key value", "Adds bytes to the end of a string.");

fn append(cx: &mut Context, args: &mut Args) -> Result<()> {
    let max_len = cx.max_string_len();
    let (mut key, part) = (cx.keys.open(args.key()?), args.bytes()?);
    let new_len = if key.exists() {
        let old_len = length(key.string()?);
        write_at(&mut key, old_len, part, max_len)?
    } else {
        key.update_string(part);
        part.len()
    };
    key.changed(Event::string("append"));
    cx.reply.count(new_len);
    Ok(())
}

const SETRANGE: Command = Command::new("setrange", 4, setrange)
    .growth(Growth::ToOffset(8))
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs("2.2.0", "key offset value", "Overwrites part of a string, padding it with zeros.");

fn setrange(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (name, offset, part) = (args.key()?, args.integer()?, args.bytes()?);
    let offset = usize::try_from(offset).or(Err(Error::new("ERR offset is out of range")))?;
    let max_len = cx.max_string_len();
    let mut key = cx.keys.open(name);
    let mut len = length(key.string()?);
    if !part.is_empty() {
        len = write_at(&mut key, offset, part, max_len)?;
        key.changed(Event::string("setrange"));
    }
    cx.reply.count(len);
    Ok(())
}
